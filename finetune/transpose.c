#include "finetune/transpose.h"

#include "lib/common/base.h"

#include <ggml-backend.h>

#define STRIP_ROWS 32 /* a block of Q8_0 */

struct ggml_tensor *transpose_new(struct ggml_context *context, const struct ggml_tensor *weights)
{
    enum ggml_type type = weights->type == GGML_TYPE_F32 ? GGML_TYPE_F32 : GGML_TYPE_F16;
    if (ggml_is_quantized(weights->type) && weights->ne[1] % STRIP_ROWS == 0)
        type = GGML_TYPE_Q8_0;
    return ggml_new_tensor_2d(context, type, weights->ne[1], weights->ne[0]);
}

void transpose_read_floats(enum ggml_type type, const void *in, float *out, int64_t count)
{
    if (type == GGML_TYPE_F32)
        memcpy(out, in, count * sizeof(float));
    else
        ggml_get_type_traits(type)->to_float(in, out, count);
}

/* Stores each column of a strip of floats as part of a row of `transposed`. */
static void write_strip(const struct ggml_tensor *transposed, char *out, const float *strip,
                        int n_rows)
{
    int64_t width = transposed->ne[1];
    ggml_from_float_t from_floats = ggml_get_type_traits(transposed->type)->from_float_ref;
    for (int64_t column = 0; column < width; column++, out += transposed->nb[1]) {
        float values[STRIP_ROWS];
        for (int row = 0; row < n_rows; row++)
            values[row] = strip[row * width + column];
        if (transposed->type == GGML_TYPE_F32)
            memcpy(out, values, n_rows * sizeof(float));
        else
            from_floats(values, out, n_rows);
    }
}

void transpose_fill(struct ggml_tensor *transposed, const struct ggml_tensor *weights,
                    const char *rows)
{
    bool in_place = ggml_backend_buffer_is_host(transposed->buffer);
    char *out = in_place ? transposed->data : xmalloc(ggml_nbytes(transposed));
    float *strip = xcalloc(STRIP_ROWS * weights->ne[0], sizeof(*strip));
    for (int64_t first = 0; first < weights->ne[1]; first += STRIP_ROWS) {
        int n_rows = (int)MIN(weights->ne[1] - first, STRIP_ROWS);
        transpose_read_floats(weights->type, rows + first * weights->nb[1], strip,
                              n_rows * weights->ne[0]);
        write_strip(transposed, out + ggml_row_size(transposed->type, first), strip, n_rows);
    }
    free(strip);
    if (!in_place) {
        ggml_backend_tensor_set(transposed, out, 0, ggml_nbytes(transposed));
        free(out);
    }
}
