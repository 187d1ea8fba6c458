#include "lib/engine/dry_run.h"

#include "lib/common/split_name.h"
#include "lib/engine/engine.h"
#include "lib/engine/params.h"

#include <gguf.h>
#include <math.h>
#include <stdio.h>

#define PROBE_TOKENS 512
#define PROBE_CELLS 16384 /* enough for the log's two decimals of a MiB to give a cell's bytes */

/* What libllama builds for each token and each merge: strings, hash nodes and buckets, and the
 * copies in the GGUF's metadata, whose pages the heap keeps. */
#define TOKEN_BYTES 200
#define MERGE_BYTES 150
#define LONGEST_INLINE_STRING 15 /* libstdc++ gives a longer one a block of its own */
#define STRING_COPIES 4

static int64_t array_length(const struct gguf_context *file, const char *key)
{
    int64_t index = gguf_find_key(file, key);
    bool is_array = index >= 0 && gguf_get_kv_type(file, index) == GGUF_TYPE_ARRAY;
    return is_array ? (int64_t)gguf_get_arr_n(file, index) : 0;
}

static int64_t table_bytes(const struct gguf_context *file, const char *key, int64_t entry_bytes)
{
    int64_t count = array_length(file, key), index = gguf_find_key(file, key), bytes = 0;
    for (int64_t i = 0; i < count && gguf_get_arr_type(file, index) == GGUF_TYPE_STRING; i++) {
        int64_t len = (int64_t)strlen(gguf_get_arr_str(file, index, (size_t)i));
        bytes += entry_bytes + (len > LONGEST_INLINE_STRING ? STRING_COPIES * (len + 16) : 0);
    }
    return bytes;
}

/* ARCHITECTURE.NAME, or the largest value where each layer has its own; 0 if there is none. */
static int figure(const struct gguf_context *file, const char *architecture, const char *name)
{
    char key[256];
    snprintf(key, sizeof(key), "%s.%s", architecture, name);
    int64_t index = gguf_find_key(file, key), count = array_length(file, key);
    if (index < 0)
        return 0;
    enum gguf_type type = count ? gguf_get_arr_type(file, index) : gguf_get_kv_type(file, index);
    if (type != GGUF_TYPE_UINT32 && type != GGUF_TYPE_INT32)
        return 0;
    const int32_t *values = count ? gguf_get_arr_data(file, index) : gguf_get_val_data(file, index);
    int largest = 0;
    for (int64_t i = 0; i < MAX(count, 1); i++)
        largest = MAX(largest, values[i]);
    return largest;
}

static void read_figures(const struct gguf_context *file, const char *architecture,
                         struct model_shape *shape)
{
    shape->n_heads = figure(file, architecture, "attention.head_count");
    int n_kv_heads = figure(file, architecture, "attention.head_count_kv");
    int head_size = figure(file, architecture, "attention.key_length");
    shape->n_kv_heads = n_kv_heads ? n_kv_heads : shape->n_heads;
    shape->head_size = head_size ? head_size : shape->n_embedding / MAX(shape->n_heads, 1);
    shape->n_experts = figure(file, architecture, "expert_count");
    shape->n_experts_used = figure(file, architecture, "expert_used_count");

    int dense = figure(file, architecture, "feed_forward_length");
    int expert = figure(file, architecture, "expert_feed_forward_length");
    int64_t routed = (int64_t)shape->n_experts_used * (expert ? expert : dense);
    shape->n_feed_forward = (int)CLAMP(routed, dense, INT32_MAX);
    shape->vocabulary_bytes = table_bytes(file, "tokenizer.ggml.tokens", TOKEN_BYTES) +
                              table_bytes(file, "tokenizer.ggml.merges", MERGE_BYTES);
}

static void add_tensors(const struct gguf_context *file, struct model_shape *shape)
{
    for (int64_t i = 0; i < gguf_get_n_tensors(file); i++) {
        const char *name = gguf_get_tensor_name(file, i);
        int64_t bytes = (int64_t)gguf_get_tensor_size(file, i);
        shape->weight_bytes += bytes;
        if (strstr(name, "_exps.") || strstr(name, "_chexps."))
            shape->expert_bytes += bytes;
        else if (str_eq(name, "output.weight"))
            shape->output_bytes = bytes;
        else if (strstr(name, "_embd.weight") && !str_starts_with(name, "blk."))
            shape->input_bytes += bytes;
    }
}

static struct gguf_context *open_gguf(const char *path, struct err *err)
{
    struct gguf_context *file =
        gguf_init_from_file(path, (struct gguf_init_params){.no_alloc = true});
    if (!file)
        err_set(err, ERR_MODEL_INVALID, "%s is not a GGUF file that can be read", path);
    return file;
}

static int add_later_parts(const char *first_path, struct model_shape *shape, struct err *err)
{
    for (int part = 2; part <= split_name_parse(first_path).n_parts; part++) {
        char *path = split_name_of_part(first_path, part);
        struct gguf_context *file = open_gguf(path, err);
        free(path);
        if (!file)
            return -1;
        add_tensors(file, shape);
        gguf_free(file);
    }
    return 0;
}

/* In MiB: the C API has no call for these, so they come from the log. */
struct buffers {
    double compute, cache, state;
    bool has_memory;
};

static double logged(const char *line, const char *lead)
{
    const char *at = strstr(line, lead);
    return at ? strtod(at + strlen(lead), NULL) : 0;
}

static void hear_buffers(void *context, const char *line)
{
    struct buffers *buffers = context;
    /* Back ends on the CPU share one compute buffer, and each reports it. */
    buffers->compute = fmax(buffers->compute, logged(line, "compute buffer size ="));
    buffers->cache += logged(line, "llama_kv_cache: size =");
    buffers->state += logged(line, "llama_memory_recurrent: size =");
}

static int measure(struct llama_model *model, struct llama_context_params params, int cells,
                   struct buffers *buffers)
{
    params.n_ctx = (uint32_t)cells;
    engine_watch_log(hear_buffers, buffers);
    struct llama_context *context = llama_init_from_model(model, params);
    engine_watch_log(NULL, NULL);
    if (!context)
        return -1;
    buffers->has_memory = llama_get_memory(context) != NULL;
    llama_free(context);
    return 0;
}

static int measure_buffers(struct llama_model *model, struct llama_context_params params,
                           struct model_shape *shape)
{
    struct buffers shallow = {0}, deep = {0};
    if (measure(model, params, PROBE_TOKENS, &shallow) < 0 ||
        (shallow.has_memory && measure(model, params, PROBE_CELLS, &deep) < 0))
        return -1;
    shape->is_encoder = !shallow.has_memory;
    shape->compute_token_bytes = (int64_t)ceil(shallow.compute * MIB / PROBE_TOKENS);
    shape->cache_token_bytes = llround(deep.cache * MIB / PROBE_CELLS);
    shape->state_bytes = (int64_t)ceil(deep.state * MIB);
    return 0;
}

static int refuse(const char *path, struct err *err)
{
    const char *reason = engine_complaints();
    return fail_as(err, ERR_MODEL_INVALID, "the engine cannot load %s: %.*s", path,
                   (int)strcspn(reason, "\n"), reason);
}

static int read_shape(const char *path, struct llama_model *model,
                      struct llama_context_params params, struct model_shape *shape,
                      struct err *err)
{
    struct gguf_context *file = open_gguf(path, err);
    if (!file)
        return -1;
    char architecture[64] = "";
    llama_model_meta_val_str(model, "general.architecture", architecture, sizeof(architecture));
    shape->n_layers = llama_model_n_layer(model);
    shape->n_embedding = llama_model_n_embd(model);
    shape->n_vocab = llama_vocab_n_tokens(llama_model_get_vocab(model));
    shape->trained_context = llama_model_n_ctx_train(model);
    read_figures(file, architecture, shape);
    add_tensors(file, shape);
    int rc = add_later_parts(path, shape, err);
    gguf_free(file);
    if (rc == 0 && measure_buffers(model, params, shape) < 0)
        rc = refuse(path, err);
    shape->tied_output = !shape->output_bytes && !shape->is_encoder;
    if (shape->tied_output)
        shape->output_bytes = shape->input_bytes;
    return rc;
}

int dry_run_shape(const char *path, struct model_shape *shape, struct err *err)
{
    *shape = (struct model_shape){0};
    struct load_settings settings = {
        .context = PROBE_TOKENS, .micro_batch = PROBE_TOKENS, .parallel = 1, .threads = 1};
    struct engine_params params;
    if (engine_params_fill(&params, &settings, err) < 0)
        return -1;
    params.model.no_alloc = true;
    params.model.use_mmap = false; /* libllama aborts on no_alloc with a mapping */
    engine_forget_complaints();
    struct llama_model *model = llama_model_load_from_file(path, params.model);
    if (!model)
        return refuse(path, err);
    int rc = read_shape(path, model, params.contexts[0], shape, err);
    llama_model_free(model);
    return rc;
}

int dry_run_estimate(const char *path, struct model_shape *shape, struct err *err)
{
    struct gguf_context *file = open_gguf(path, err);
    if (!file)
        return -1;
    int64_t key = gguf_find_key(file, "general.architecture");
    bool is_named = key >= 0 && gguf_get_kv_type(file, key) == GGUF_TYPE_STRING;
    const char *architecture = is_named ? gguf_get_val_str(file, key) : "";
    *shape = (struct model_shape){.n_layers = figure(file, architecture, "block_count"),
                                  .n_embedding = figure(file, architecture, "embedding_length"),
                                  .n_vocab = (int)array_length(file, "tokenizer.ggml.tokens"),
                                  .trained_context = figure(file, architecture, "context_length")};
    read_figures(file, architecture, shape);
    add_tensors(file, shape);
    /* As if every layer had a state in F32, beside its attention. */
    double state = (double)sizeof(float) * shape->n_layers *
                   figure(file, architecture, "ssm.inner_size") *
                   figure(file, architecture, "ssm.state_size");
    shape->state_bytes = (int64_t)fmin(state, (double)JSON_INT_MAX);
    shape->tied_output = !shape->output_bytes;
    if (shape->tied_output)
        shape->output_bytes = shape->input_bytes;
    int rc = add_later_parts(path, shape, err);
    gguf_free(file);
    return rc;
}
