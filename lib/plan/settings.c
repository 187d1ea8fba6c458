#include "lib/plan/settings.h"

#include "lib/common/fields.h"

static const char *const kv_type_names[N_KV_TYPES] = {"f16", "q8_0", "q4_0"};

#define SETTING(member, type, min, max)                                                            \
    FIELD_WITHIN(struct load_settings, member, FIELD_##type, min, max)
static const struct field fields[] = {
    SETTING(context, INT, 1, 1 << 22),
    SETTING(cache_tokens, INT, 0, 1 << 23),
    SETTING(parallel, INT, 1, 256),
    FIELD(struct load_settings, separate, FIELD_BOOL),
    SETTING(short_slots, INT, 0, 255),
    SETTING(short_context, INT, 0, 1 << 22),
    SETTING(micro_batch, INT, 1, 1 << 22),
    SETTING(max_outputs, INT, 1, 1 << 22),
    SETTING(threads, INT, 0, 1024),
    SETTING(gpu_layers, INT, 0, 4096),
    SETTING(cpu_expert_layers, INT, 0, 4096),
    SETTING(host_cache_bytes, INT64, 0, JSON_INT_MAX),
    SETTING(adapter_bytes, INT64, 0, JSON_INT_MAX),
    FIELD(struct load_settings, embedding, FIELD_BOOL),
    {0},
};

static void add_pool(struct cache_layout *layout, int n_slots, int context, int64_t n_cells)
{
    n_cells = MIN(n_cells, INT32_MAX / MAX_SLOT_POOLS);
    layout->pools[layout->n_pools++] =
        (struct slot_pool){layout->n_slots, n_slots, context, (int)n_cells};
    layout->n_slots += n_slots;
    layout->n_cells += (int)n_cells;
}

static void add_separate_slots(struct cache_layout *layout, int n_slots, int context)
{
    int64_t n_cells = (int64_t)(context + CELL_PADDING - 1) / CELL_PADDING * CELL_PADDING;
    if (n_slots > 0)
        add_pool(layout, n_slots, context, n_slots * n_cells);
}

struct cache_layout load_settings_layout(const struct load_settings *settings)
{
    struct cache_layout layout = {.separate = settings->separate && !settings->embedding};
    if (!layout.separate) {
        add_pool(&layout, settings->parallel, settings->context,
                 MAX(settings->cache_tokens, settings->context));
        return layout;
    }
    bool are_shorter = settings->short_context > 0 && settings->short_context < settings->context;
    int n_short = are_shorter ? MIN(settings->short_slots, settings->parallel - 1) : 0;
    add_separate_slots(&layout, settings->parallel - n_short, settings->context);
    add_separate_slots(&layout, n_short, settings->short_context);
    return layout;
}

int cache_layout_pool_of(const struct cache_layout *layout, int slot)
{
    int pool = layout->n_pools - 1;
    while (slot < layout->pools[pool].first_slot)
        pool--;
    return pool;
}

bool load_settings_swap(const struct load_settings *settings)
{
    return !settings->embedding &&
           (settings->n_gpus == 0 || settings->separate || settings->parallel == 1);
}

const char *kv_type_name(enum kv_type type)
{
    return kv_type_names[type];
}

struct json *load_settings_to_json(const struct load_settings *settings)
{
    struct json *json = json_new_object();
    fields_to_json(fields, settings, json);
    json_set_str(json, "kv_type", kv_type_name(settings->kv_type));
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
    if (fields_from_json(fields, settings, json, err) < 0 ||
        read_kv_type(json, &settings->kv_type, err) < 0)
        return -1;
    return read_gpus(json, settings, err);
}
