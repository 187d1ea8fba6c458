#include "lib/plan/settings.h"

static const char *const kv_type_names[N_KV_TYPES] = {"f16", "q8_0", "q4_0"};

static const struct {
    const char *key;
    size_t offset;
    int min, max;
} numbers[] = {
    {"context", offsetof(struct load_settings, context), 1, 1 << 22},
    {"cache_tokens", offsetof(struct load_settings, cache_tokens), 0, 1 << 23},
    {"parallel", offsetof(struct load_settings, parallel), 1, 256},
    {"micro_batch", offsetof(struct load_settings, micro_batch), 1, 1 << 22},
    {"max_outputs", offsetof(struct load_settings, max_outputs), 1, 1 << 22},
    {"threads", offsetof(struct load_settings, threads), 0, 1024},
    {"gpu_layers", offsetof(struct load_settings, gpu_layers), 0, 4096},
    {"cpu_expert_layers", offsetof(struct load_settings, cpu_expert_layers), 0, 4096},
};

const char *kv_type_name(enum kv_type type)
{
    return kv_type_names[type];
}

struct json *load_settings_to_json(const struct load_settings *settings)
{
    struct json *json = json_new_object();
    const char *base = (const char *)settings;
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        json_set_int(json, numbers[i].key, *(const int *)(base + numbers[i].offset));
    json_set_str(json, "kv_type", kv_type_name(settings->kv_type));
    json_set_int(json, "host_cache_bytes", settings->host_cache_bytes);
    json_set_bool(json, "embedding", settings->embedding);
    struct json *gpus = json_set_array(json, "gpus"), *split = json_set_array(json, "split");
    for (int i = 0; i < settings->n_gpus; i++) {
        json_push(gpus, json_new_str(settings->gpus[i]));
        json_push(split, json_new_number(settings->split[i]));
    }
    return json;
}

static int read_kv_type(const struct json *json, enum kv_type *type, struct err *err)
{
    const char *name = kv_type_name(*type);
    if (json_read_str(json, "kv_type", &name, err) < 0)
        return -1;
    int index = str_index(kv_type_names, N_KV_TYPES, name);
    if (index < 0)
        return fail_invalid(err, "\"kv_type\" must be f16, q8_0 or q4_0");
    *type = (enum kv_type)index;
    return 0;
}

/* Without a "split", the GPUs share the layers equally. */
static int read_gpus(const struct json *json, struct load_settings *settings, struct err *err)
{
    const struct json *gpus = NULL, *split = NULL;
    if (json_read_typed(json, "gpus", JSON_ARRAY, &gpus, err) < 0 ||
        json_read_typed(json, "split", JSON_ARRAY, &split, err) < 0)
        return -1;
    if (!gpus)
        return 0;
    if (json_count(gpus) > MAX_GPUS || (split && json_count(split) != json_count(gpus)))
        return fail_invalid(err, "\"gpus\" takes at most %d ids, and \"split\" a share for each",
                            MAX_GPUS);
    const struct json *share = json_first(split);
    settings->n_gpus = 0;
    JSON_EACH (gpu, gpus) {
        const char *id = json_as_str(gpu, "");
        double part = split ? json_as_number(share, -1) : 1;
        if (!*id || strlen(id) >= sizeof(settings->gpus[0]) || part < 0)
            return fail_invalid(err, "each GPU needs an id, and a share that is not negative");
        STR_COPY(settings->gpus[settings->n_gpus], id);
        settings->split[settings->n_gpus++] = part;
        share = share ? json_next(share) : NULL;
    }
    return 0;
}

int load_settings_from_json(const struct json *json, struct load_settings *settings,
                            struct err *err)
{
    if (json_type(json) != JSON_OBJECT)
        return fail_invalid(err, "a model's settings must be an object");
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        int *number = (int *)((char *)settings + numbers[i].offset);
        if (json_read_int(json, numbers[i].key, numbers[i].min, numbers[i].max, number, err) < 0)
            return -1;
    }
    if (json_read_int64(json, "host_cache_bytes", 0, JSON_INT_MAX, &settings->host_cache_bytes,
                        err) < 0 ||
        json_read_bool(json, "embedding", &settings->embedding, err) < 0 ||
        read_kv_type(json, &settings->kv_type, err) < 0)
        return -1;
    return read_gpus(json, settings, err);
}
