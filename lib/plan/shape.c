#include "lib/plan/shape.h"

#include "lib/common/fields.h"

#define MAX_FIGURE (16 * 1024 * 1024)
#define MAX_LAYERS 1024
#define MAX_BYTES (INT64_C(16384) * GIB)

/* The limits are far above any model, and keep the plan's products within 64 bits. */
#define FIGURE(member, max) FIELD_WITHIN(struct model_shape, member, FIELD_INT, 0, max)
#define SIZE(member) FIELD_WITHIN(struct model_shape, member, FIELD_INT64, 0, MAX_BYTES)
static const struct field fields[] = {
    FIGURE(n_layers, MAX_LAYERS),
    FIGURE(n_embedding, MAX_FIGURE),
    FIGURE(n_feed_forward, MAX_FIGURE),
    FIGURE(n_heads, 4096),
    FIGURE(n_kv_heads, 4096),
    FIGURE(head_size, 16384),
    FIGURE(n_vocab, MAX_FIGURE),
    FIGURE(n_experts, 4096),
    FIGURE(n_experts_used, 4096),
    FIGURE(trained_context, INT32_MAX),
    SIZE(weight_bytes),
    SIZE(expert_bytes),
    SIZE(input_bytes),
    SIZE(output_bytes),
    SIZE(cache_token_bytes),
    SIZE(state_bytes),
    SIZE(vocabulary_bytes),
    SIZE(compute_token_bytes),
    FIELD(struct model_shape, is_encoder, FIELD_BOOL),
    FIELD(struct model_shape, tied_output, FIELD_BOOL),
    {0},
};

struct json *model_shape_to_json(const struct model_shape *shape)
{
    struct json *json = json_new_object();
    fields_to_json(fields, shape, json);
    return json;
}

int model_shape_from_json(const struct json *json, struct model_shape *shape, struct err *err)
{
    *shape = (struct model_shape){0};
    if (json_type(json) != JSON_OBJECT)
        return fail_invalid(err, "a model's shape must be an object");
    return fields_from_json(fields, shape, json, err);
}
