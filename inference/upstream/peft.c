#include "inference/upstream/peft.h"

#include <ggml.h>
#include <gguf.h>
#include <stdio.h>

#include "lib/card/architecture.h"
#include "lib/card/vllm.h"
#include "lib/common/file.h"
#include "lib/common/log.h"
#include "lib/plan/vllm.h"

#define MAX_CONFIG_BYTES MIB

static const struct module {
    const char *ours, *theirs;
    bool is_rotated;
} modules[] = {
    {"attn_q", "self_attn.q_proj", true}, {"attn_k", "self_attn.k_proj", true},
    {"attn_v", "self_attn.v_proj"},       {"attn_output", "self_attn.o_proj"},
    {"ffn_gate", "mlp.gate_proj"},        {"ffn_up", "mlp.up_proj"},
    {"ffn_down", "mlp.down_proj"},
};

struct export
{
    int interleaved_rows; /* the head's size, where the GGUF has reordered the rotated rows */
    bool has_plain_mlp;
    float alpha; /* 0 for a scale of 1 */
    struct json *header;
    struct buf values;
};

static const struct module *module_of(const struct export *export, const char *name, long *layer)
{
    char *rest = NULL;
    *layer = str_starts_with(name, "blk.") ? strtol(name + strlen("blk."), &rest, 10) : 0;
    for (const struct module *module = modules; rest && module < modules + ARRAY_LEN(modules);
         module++) {
        char lead[32];
        snprintf(lead, sizeof lead, ".%s.weight.", module->ours);
        if (str_starts_with(rest, lead) &&
            (export->has_plain_mlp || !str_starts_with(module->ours, "ffn")))
            return module;
    }
    return NULL;
}

/* PEFT has one scale for all tensors, and the engine one for each rank, so B takes it in. */
static void add_rows(struct export *export, const struct ggml_tensor *tensor, int head, float scale)
{
    float *row = xcalloc(tensor->ne[0], sizeof *row);
    for (int64_t i = 0; i < tensor->ne[1]; i++) {
        int64_t from = head ? i - i % head + i % (head / 2) * 2 + i % head / (head / 2) : i;
        const char *stored = (const char *)tensor->data + from * tensor->nb[1];
        if (tensor->type == GGML_TYPE_F32)
            memcpy(row, stored, tensor->ne[0] * sizeof *row);
        else
            ggml_get_type_traits(tensor->type)->to_float(stored, row, tensor->ne[0]);
        for (int64_t j = 0; j < tensor->ne[0]; j++)
            row[j] *= scale;
        buf_add(&export->values, row, tensor->ne[0] * sizeof *row);
    }
    free(row);
}

static int add_tensor(struct export *export, const struct ggml_tensor *tensor, struct err *err)
{
    long layer;
    const struct module *module = module_of(export, tensor->name, &layer);
    if (!module)
        return fail(err, "vLLM has no place for its %s", tensor->name);
    bool is_b = str_ends_with(tensor->name, "_b");
    char name[128];
    snprintf(name, sizeof name, "base_model.model.model.layers.%ld.%s.lora_%c.weight", layer,
             module->theirs, is_b ? 'B' : 'A');
    struct json *entry = json_set_object(export->header, name);
    struct json *shape = json_set_array(entry, "shape"),
                *range = json_set_array(entry, "data_offsets");
    json_set_str(entry, "dtype", "F32");
    json_push(shape, json_new_int(tensor->ne[1]));
    json_push(shape, json_new_int(tensor->ne[0]));
    json_push(range, json_new_int((int64_t) export->values.len));
    add_rows(export, tensor, is_b && module->is_rotated ? export->interleaved_rows : 0,
             is_b && export->alpha ? export->alpha / (float)tensor->ne[0] : 1);
    json_push(range, json_new_int((int64_t) export->values.len));
    return 0;
}

static int write_weights(const struct export *export, const char *folder, struct err *err)
{
    struct buf file = {0};
    uint64_t header_len = 0;
    buf_add(&file, &header_len, sizeof header_len);
    json_print(&file, export->header);
    while (file.len % sizeof header_len)
        buf_add_char(&file, ' ');
    header_len = file.len - sizeof header_len;
    memcpy(file.data, &header_len, sizeof header_len);
    buf_add(&file, export->values.data, export->values.len);
    char *path = xasprintf("%s/adapter_model.safetensors", folder);
    int rc = file_publish(path, file.data, file.len, PUBLISH_VOLATILE, err);
    free(path);
    buf_release(&file);
    return rc;
}

static int write_config(int rank, const char *folder, struct err *err)
{
    struct json *config = json_new_object(), *targets = json_set_array(config, "target_modules");
    json_set_str(config, "peft_type", "LORA");
    json_set_int(config, "r", rank);
    json_set_int(config, "lora_alpha", rank);
    for (size_t i = 0; i < ARRAY_LEN(modules); i++)
        json_push(targets, json_new_str(strchr(modules[i].theirs, '.') + 1));
    char *path = xasprintf("%s/adapter_config.json", folder);
    int rc = json_publish(path, config, PUBLISH_VOLATILE, err);
    free(path);
    json_free(config);
    return rc;
}

/* Granite 4's feed-forward block has other names, and one matrix for two. */
static bool has_plain_mlp(const struct peft_place *place)
{
    struct err ignored;
    char *weights = vllm_weights_folder(place->data_dir, place->card);
    char *path = xasprintf("%s/config.json", weights ? weights : "");
    struct json *config = weights ? json_parse_file(path, MAX_CONFIG_BYTES, &ignored) : NULL;
    bool is_plain = !json_get(config, "shared_intermediate_size");
    json_free(config);
    free(path);
    free(weights);
    return is_plain;
}

/* The file has passed adapter_check(). */
static int export_file(const struct peft_place *place, const char *path, const char *folder,
                       struct err *err)
{
    struct ggml_context *tensors = NULL;
    struct gguf_context *gguf =
        gguf_init_from_file(path, (struct gguf_init_params){.ctx = &tensors});
    if (!gguf)
        return fail(err, "its file cannot be read");
    const struct architecture *architecture = architecture_find(place->card->architecture);
    int64_t alpha_key = gguf_find_key(gguf, "adapter.lora.alpha");
    struct export export = {
        architecture && architecture->rotates_neighbours ? place->card->shape.head_size : 0,
        has_plain_mlp(place), alpha_key < 0 ? 0 : gguf_get_val_f32(gguf, alpha_key),
        .header = json_new_object()};
    int rc =
        architecture && architecture->is_trainable
            ? 0
            : fail(err, "Kennel gives vLLM adapters only for %s", architecture_names(true).text);
    for (int64_t i = 0; rc == 0 && i < gguf_get_n_tensors(gguf); i++)
        rc = add_tensor(&export, ggml_get_tensor(tensors, gguf_get_tensor_name(gguf, i)), err);
    if (rc == 0)
        rc = folder_create(folder, err) < 0 ? -1 : write_weights(&export, folder, err);
    json_free(export.header);
    buf_release(&export.values);
    gguf_free(gguf);
    ggml_free(tensors);
    return rc;
}

static int tell(const struct peft_place *place, const char *route, const char *digest,
                const char *folder, struct err *err)
{
    struct json *body = json_new_object();
    json_set_str(body, "lora_name", digest);
    json_set_str(body, "lora_path", folder);
    int rc = wire_post(place->wire, route, body, err);
    json_free(body);
    return rc;
}

static int load(const struct peft_place *place, const struct task *task, struct err *err)
{
    struct adapter_facts facts;
    char *path = adapter_path(place->data_dir, task->adapter), *folder = NULL;
    int rc = adapter_check(path, place->card->path, &facts, err);
    if (rc == 0 && !str_eq(facts.digest, task->adapter_digest))
        rc = fail(err, "its file has changed since it was added");
    else if (rc == 0 && facts.rank > VLLM_MAX_ADAPTER_RANK)
        rc = fail(err, "its rank is %d, and vLLM has room for %d", facts.rank,
                  VLLM_MAX_ADAPTER_RANK);
    if (rc == 0) {
        folder = xasprintf("%s/%s", place->folder, facts.digest);
        if (export_file(place, path, folder, err) < 0 ||
            write_config(facts.rank, folder, err) < 0 ||
            tell(place, "/load_lora_adapter", facts.digest, folder, err) < 0)
            rc = -1;
    }
    free(folder);
    free(path);
    return rc;
}

static void drop_oldest(struct peft_set *set, const struct peft_place *place)
{
    struct err ignored;
    const char *digest = set->digests[--set->count];
    char *folder = xasprintf("%s/%s", place->folder, digest);
    tell(place, "/unload_lora_adapter", digest, folder, &ignored);
    file_remove_tree(folder, &ignored);
    free(folder);
}

int peft_hold(struct peft_set *set, const struct peft_place *place, const struct task *task,
              struct err *err)
{
    if (!task->adapter)
        return 0;
    int at = 0;
    while (at < set->count && !str_eq(set->digests[at], task->adapter_digest))
        at++;
    if (at == set->count) {
        if (adapter_check_name(task->adapter, err) < 0 || load(place, task, err) < 0)
            return fail_as(err, ERR_MODEL_FAILED,
                           "the adapter %s cannot be served: %s" REMEDY
                           "roll it back, or set the model's engine to kennel",
                           task->adapter, err->message);
        log_info("vLLM has loaded the adapter %s", task->adapter);
        if (set->count == PEFT_MAX_LOADED)
            drop_oldest(set, place);
        at = set->count++;
    }
    memmove(set->digests + 1, set->digests, at * sizeof *set->digests);
    STR_COPY(set->digests[0], task->adapter_digest);
    return 0;
}
