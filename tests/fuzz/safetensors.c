/* A checkpoint's weights: {"config", "header", "index"?, "extra_bytes"?}. Every tensor that is
 * accepted can be read, and every one that is planned has the size that the plan says. */
#include "models/convert/layout.h"
#include "tests/fuzz/support/fuzz.h"

#define DATA_BYTES 512

static void write_weights(const struct json *input)
{
    static const char data[DATA_BYTES];
    struct buf header = {0}, file = {0};
    json_print(&header, json_get(input, "header"));
    uint64_t declared_len = header.len + (uint64_t)json_int(input, "extra_bytes", 0);
    buf_add(&file, &declared_len, sizeof declared_len);
    buf_add(&file, header.data, header.len);
    buf_add(&file, data, sizeof data);
    fuzz_file(SAFETENSORS_SINGLE, file.data, file.len);
    fuzz_json_file(SAFETENSORS_INDEX, json_get(input, "index"));
    buf_release(&header);
    buf_release(&file);
}

static void read_values(const struct stored_tensor *tensor, int64_t count)
{
    float *values = xcalloc(count, sizeof *values);
    REQUIRE(safetensors_read(tensor, 0, count, values, &(struct err){0}) == 0);
    free(values);
}

static int64_t count_values(const struct stored_tensor *tensor)
{
    return tensor->bytes / (tensor->type == STORED_F32 ? 4 : 2);
}

static void plan(const struct json *config, const struct safetensors *files)
{
    struct err err = {0};
    struct gguf_context *gguf = gguf_init_empty();
    struct checkpoint checkpoint = {.config = json_copy(config)};
    struct hyperparameters figures;
    struct layout layout = {0};
    bool planned = architecture_read(&checkpoint, &figures, gguf, &err) == 0 &&
                   layout_plan(&layout, &figures, files, GGML_TYPE_Q8_0, &err) == 0;
    if (!planned)
        require_explained(&err);
    for (size_t i = 0; planned && i < layout.count; i++) {
        const struct planned_tensor *tensor = &layout.tensors[i];
        REQUIRE(tensor->values ||
                (tensor->source->type != STORED_OTHER &&
                 count_values(tensor->source) == tensor->n_rows * tensor->n_columns));
        REQUIRE(!tensor->interleaved_rows || tensor->n_rows % tensor->interleaved_rows == 0);
    }
    layout_release(&layout);
    checkpoint_release(&checkpoint);
    gguf_free(gguf);
}

FUZZ_JSON_TARGET(input)
{
    struct err err = {0};
    struct safetensors files = {0};
    write_weights(input);
    if (safetensors_open(&files, fuzz_folder(), &err) == 0) {
        for (size_t i = 0; i < files.count; i++)
            if (files.tensors[i].type != STORED_OTHER)
                read_values(&files.tensors[i], count_values(&files.tensors[i]));
        plan(json_get(input, "config"), &files);
    } else {
        require_explained(&err);
    }
    safetensors_close(&files);
}
