#include "finetune/lora.h"

#include "lib/common/file.h"
#include "lib/corpus/holes.h"

#include <math.h>

static void fill_uniform(float *values, size_t count, float bound, uint64_t *dice)
{
    for (size_t i = 0; i < count; i++)
        values[i] = bound * ((float)(corpus_dice(dice) >> 40) / (1 << 23) - 1);
}

struct lora lora_new(const struct base *base, int rank, uint64_t seed)
{
    struct lora lora = {rank, .places = xcalloc(base->n_layers, sizeof(*lora.places))};
    for (int layer = 0; layer < base->n_layers; layer++) {
        for (int p = 0; p < N_PROJECTIONS; p++) {
            const int64_t *shape = base->layers[layer].projections[p].weights->ne;
            lora.places[layer][p] =
                (struct lora_place){lora.n_values, lora.n_values + shape[0] * rank};
            lora.n_values += (shape[0] + shape[1]) * rank;
        }
    }
    lora.values = xcalloc(lora.n_values, sizeof(*lora.values));
    for (int layer = 0; layer < base->n_layers; layer++) {
        for (int p = 0; p < N_PROJECTIONS; p++) {
            struct lora_place place = lora.places[layer][p];
            size_t count = place.b - place.a;
            fill_uniform(lora.values + place.a, count, sqrtf((float)rank / (float)count), &seed);
        }
    }
    return lora;
}

void lora_release(struct lora *lora)
{
    free(lora->places);
    free(lora->values);
    *lora = (struct lora){0};
}

struct adapter_file {
    struct gguf_context *gguf;
    struct ggml_context *tensors;
    struct buf data;
};

static void add_tensor(struct adapter_file *file, struct ggml_tensor *tensor, const float *values)
{
    gguf_add_tensor(file->gguf, tensor);
    buf_add(&file->data, values, ggml_nbytes(tensor));
    while (file->data.len % GGUF_DEFAULT_ALIGNMENT != 0)
        buf_add_char(&file->data, '\0');
}

static void add_pair(struct adapter_file *file, const struct lora *lora, struct lora_place place,
                     const struct ggml_tensor *weights)
{
    int64_t n_in = weights->ne[0], n_out = weights->ne[1];
    struct ggml_tensor *a = ggml_new_tensor_2d(file->tensors, GGML_TYPE_F32, n_in, lora->rank);
    add_tensor(file, ggml_format_name(a, "%s.lora_a", weights->name), lora->values + place.a);

    float *rank_first = xcalloc(n_out * lora->rank, sizeof(*rank_first));
    for (int64_t i = 0; i < n_out * lora->rank; i++)
        rank_first[i % n_out * lora->rank + i / n_out] = lora->values[place.b + i];
    struct ggml_tensor *b = ggml_new_tensor_2d(file->tensors, GGML_TYPE_F32, lora->rank, n_out);
    add_tensor(file, ggml_format_name(b, "%s.lora_b", weights->name), rank_first);
    free(rank_first);
}

int lora_write(const struct lora *lora, const struct base *base, const char *base_name,
               enum adapter_task task, const char *path, struct err *err)
{
    struct adapter_file file = {gguf_init_empty(),
                                .tensors = base_new_context(2UL * N_PROJECTIONS * base->n_layers)};
    gguf_set_val_str(file.gguf, "general.type", "adapter");
    gguf_set_val_str(file.gguf, "general.architecture", base->architecture->name);
    gguf_set_val_u32(file.gguf, "general.base_model.count", 1);
    gguf_set_val_str(file.gguf, "general.base_model.0.name", base_name);
    gguf_set_val_str(file.gguf, ADAPTER_BASE_KEY, base->digest);
    gguf_set_val_str(file.gguf, ADAPTER_TASK_KEY, adapter_task_name(task));
    gguf_set_val_str(file.gguf, "adapter.type", "lora");
    /* libllama scales by alpha over the rank. */
    gguf_set_val_f32(file.gguf, "adapter.lora.alpha", (float)lora->rank);
    for (int layer = 0; layer < base->n_layers; layer++)
        for (int p = 0; p < N_PROJECTIONS; p++)
            add_pair(&file, lora, lora->places[layer][p],
                     base->layers[layer].projections[p].weights);

    size_t header_len = gguf_get_meta_size(file.gguf);
    char *bytes = xmalloc(header_len + file.data.len);
    gguf_get_meta_data(file.gguf, bytes);
    memcpy(bytes + header_len, buf_str(&file.data), file.data.len);
    int rc = file_publish(path, bytes, header_len + file.data.len, PUBLISH_DURABLE, err);
    free(bytes);
    buf_release(&file.data);
    ggml_free(file.tensors);
    gguf_free(file.gguf);
    return rc;
}
