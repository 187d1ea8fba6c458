#include "models/convert/writer.h"

#include <float.h>
#include <math.h>

#include "lib/common/file.h"
#include "models/disk.h"

#define CHUNK_VALUES (256 * KIB)
#define LARGEST_F16 65504.0f

static size_t row_bytes(const struct planned_tensor *tensor)
{
    return ggml_row_size(tensor->type, tensor->n_columns);
}

int64_t writer_declare_tensors(struct gguf_context *gguf, const struct layout *layout)
{
    struct ggml_context *context = ggml_init((struct ggml_init_params){
        .mem_size = layout->count * ggml_tensor_overhead(), .no_alloc = true});
    size_t bytes = 0;
    for (size_t i = 0; i < layout->count; i++) {
        const struct planned_tensor *planned = &layout->tensors[i];
        struct ggml_tensor *tensor =
            planned->is_vector
                ? ggml_new_tensor_1d(context, planned->type, planned->n_rows)
                : ggml_new_tensor_2d(context, planned->type, planned->n_columns, planned->n_rows);
        gguf_add_tensor(gguf, ggml_set_name(tensor, planned->name));
        bytes += GGML_PAD(ggml_nbytes(tensor), GGUF_DEFAULT_ALIGNMENT);
    }
    ggml_free(context);
    return (int64_t)(gguf_get_meta_size(gguf) + bytes);
}

static int emit(struct gguf_output *output, const void *bytes, size_t len, struct err *err)
{
    if (output->progress) {
        digest_add(&output->digest, bytes, len);
        progress_advance(output->progress, (int64_t)len);
    }
    file_write_behind(output->fd, output->n_bytes += (int64_t)len, len);
    return disk_write(output->fd, output->path, bytes, len, err);
}

int writer_write_header(struct gguf_output *output, const struct gguf_context *gguf,
                        struct err *err)
{
    size_t len = gguf_get_meta_size(gguf);
    void *header = xmalloc(len);
    gguf_get_meta_data(gguf, header);
    int rc = emit(output, header, len, err);
    free(header);
    return rc;
}

static int check_range(const struct planned_tensor *tensor, const float *values, int64_t count,
                       struct err *err)
{
    /* A Q8_0 block keeps its scale, a 127th of its largest value, in F16. */
    float limit = tensor->type == GGML_TYPE_F32   ? FLT_MAX
                  : tensor->type == GGML_TYPE_F16 ? LARGEST_F16
                                                  : 127 * LARGEST_F16;
    for (int64_t i = 0; i < count; i++)
        if (!(fabsf(values[i]) <= limit))
            return fail_as(err, ERR_MODEL_INVALID, "%s holds the value %g" REMEDY "%s",
                           tensor->source->name, values[i],
                           isfinite(values[i])
                               ? "add :F32 to the model's name to keep it"
                               : "the checkpoint is damaged, or its training diverged");
    return 0;
}

/* Where a row of the GGUF lies in the checkpoint. */
static int64_t source_row(const struct planned_tensor *tensor, int64_t row)
{
    int64_t head_size = tensor->interleaved_rows;
    if (!head_size)
        return row;
    int64_t in_head = row % head_size;
    return row - in_head + in_head % 2 * (head_size / 2) + in_head / 2;
}

static int make_second_type(const struct planned_tensor *tensor, float *values, int64_t count,
                            struct err *err)
{
    int64_t width = tensor->n_columns;
    float *types = xcalloc(2 * width, sizeof *types);
    int rc = safetensors_read(tensor->token_types, 0, 2 * width, types, err);
    for (int64_t i = 0; i < count; i++)
        values[i] += types[width + i % width] - types[i % width];
    free(types);
    return rc;
}

static int write_rows(struct gguf_output *output, const struct planned_tensor *tensor,
                      int64_t first, int64_t n_rows, bool is_repeat, struct err *err)
{
    int64_t n_columns = tensor->n_columns;
    float *values = xcalloc(n_rows * n_columns, sizeof *values);
    char *encoded = xcalloc(n_rows, row_bytes(tensor));
    int rc = safetensors_read(tensor->source, (tensor->first_row + first) * n_columns,
                              n_rows * n_columns, values, err);
    if (rc == 0 && is_repeat)
        rc = make_second_type(tensor, values, n_rows * n_columns, err);
    if (rc == 0)
        rc = check_range(tensor, values, n_rows * n_columns, err);
    for (int64_t row = 0; row < n_rows && rc == 0; row++)
        ggml_quantize_chunk(tensor->type, values + source_row(tensor, row) * n_columns,
                            encoded + row * row_bytes(tensor), 0, 1, n_columns, NULL);
    if (rc == 0)
        rc = emit(output, encoded, n_rows * row_bytes(tensor), err);
    free(encoded);
    free(values);
    return rc;
}

int writer_write_tensor(struct gguf_output *output, const struct planned_tensor *tensor,
                        struct err *err)
{
    static const char padding[GGUF_DEFAULT_ALIGNMENT];
    size_t bytes = tensor->n_rows * row_bytes(tensor);
    /* A chunk holds whole heads, since rows move within their head. */
    int64_t unit = MAX(tensor->interleaved_rows, 1);
    int64_t chunk_rows = MAX(CHUNK_VALUES / (unit * tensor->n_columns), 1) * unit;

    if (tensor->values && emit(output, tensor->values, bytes, err) < 0)
        return -1;
    int n_copies = tensor->token_types ? 2 : 1;
    int64_t n_rows = tensor->source ? tensor->n_rows / n_copies : 0;
    for (int copy = 0; copy < n_copies; copy++)
        for (int64_t row = 0; row < n_rows; row += chunk_rows)
            if (write_rows(output, tensor, row, MIN(chunk_rows, n_rows - row), copy > 0, err) < 0)
                return -1;
    return emit(output, padding, GGML_PAD(bytes, GGUF_DEFAULT_ALIGNMENT) - bytes, err);
}
