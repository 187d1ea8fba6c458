#include "lib/plan/shape.h"

#define MAX_FIGURE (16 * 1024 * 1024)
#define MAX_LAYERS 1024
#define MAX_BYTES (INT64_C(16384) * GIB)

/* The limits are far above any model, and keep the plan's products within 64 bits. */
static const struct {
    const char *key;
    size_t offset;
    int max;
} figures[] = {
    {"n_layers", offsetof(struct model_shape, n_layers), MAX_LAYERS},
    {"n_embedding", offsetof(struct model_shape, n_embedding), MAX_FIGURE},
    {"n_feed_forward", offsetof(struct model_shape, n_feed_forward), MAX_FIGURE},
    {"n_heads", offsetof(struct model_shape, n_heads), 4096},
    {"n_kv_heads", offsetof(struct model_shape, n_kv_heads), 4096},
    {"head_size", offsetof(struct model_shape, head_size), 16384},
    {"n_vocab", offsetof(struct model_shape, n_vocab), MAX_FIGURE},
    {"n_experts", offsetof(struct model_shape, n_experts), 4096},
    {"n_experts_used", offsetof(struct model_shape, n_experts_used), 4096},
    {"trained_context", offsetof(struct model_shape, trained_context), INT32_MAX},
};

static const struct {
    const char *key;
    size_t offset;
} sizes[] = {
    {"weight_bytes", offsetof(struct model_shape, weight_bytes)},
    {"expert_bytes", offsetof(struct model_shape, expert_bytes)},
    {"input_bytes", offsetof(struct model_shape, input_bytes)},
    {"output_bytes", offsetof(struct model_shape, output_bytes)},
    {"cache_token_bytes", offsetof(struct model_shape, cache_token_bytes)},
    {"state_bytes", offsetof(struct model_shape, state_bytes)},
    {"vocabulary_bytes", offsetof(struct model_shape, vocabulary_bytes)},
    {"compute_token_bytes", offsetof(struct model_shape, compute_token_bytes)},
};

struct json *model_shape_to_json(const struct model_shape *shape)
{
    struct json *json = json_new_object();
    const char *base = (const char *)shape;
    for (size_t i = 0; i < ARRAY_LEN(figures); i++)
        json_set_int(json, figures[i].key, *(const int *)(base + figures[i].offset));
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++)
        json_set_int(json, sizes[i].key, *(const int64_t *)(base + sizes[i].offset));
    json_set_bool(json, "is_encoder", shape->is_encoder);
    json_set_bool(json, "tied_output", shape->tied_output);
    return json;
}

int model_shape_from_json(const struct json *json, struct model_shape *shape, struct err *err)
{
    *shape = (struct model_shape){0};
    if (json_type(json) != JSON_OBJECT)
        return fail_invalid(err, "a model's shape must be an object");
    char *base = (char *)shape;
    for (size_t i = 0; i < ARRAY_LEN(figures); i++) {
        int *figure = (int *)(base + figures[i].offset);
        if (json_read_int(json, figures[i].key, 0, figures[i].max, figure, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        int64_t *size = (int64_t *)(base + sizes[i].offset);
        if (json_read_int64(json, sizes[i].key, 0, MAX_BYTES, size, err) < 0)
            return -1;
    }
    if (json_read_bool(json, "is_encoder", &shape->is_encoder, err) < 0)
        return -1;
    return json_read_bool(json, "tied_output", &shape->tied_output, err);
}
