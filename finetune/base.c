#include "finetune/base.h"

#include "finetune/transpose.h"
#include "lib/common/job_report.h"
#include "lib/common/split_name.h"
#include "lib/common/units.h"

#include <fcntl.h>
#include <ggml-alloc.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LAYERS 512

static const char *projection_name(enum projection projection)
{
    static const char *const names[N_PROJECTIONS] = {"attn_q",   "attn_k", "attn_v",  "attn_output",
                                                     "ffn_gate", "ffn_up", "ffn_down"};
    return names[projection];
}

struct ggml_context *base_new_context(size_t n_tensors)
{
    return ggml_init((struct ggml_init_params){n_tensors * ggml_tensor_overhead(), NULL, true});
}

ggml_backend_buffer_t base_allocate(struct ggml_context *tensors, ggml_backend_t gpu,
                                    const char *what, struct err *err)
{
    ggml_backend_buffer_type_t type =
        gpu ? ggml_backend_get_default_buffer_type(gpu) : ggml_backend_cpu_buffer_type();
    int64_t bytes = (int64_t)ggml_backend_alloc_ctx_tensors_from_buft_size(tensors, type);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors_from_buft(tensors, type);
    if (!buffer)
        err_set(err, ERR_OUT_OF_MEMORY, "cannot allocate %s for %s", format_size(bytes).text, what);
    return buffer;
}

static int map_part(struct base_part *part, const char *path, struct err *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot open %s", path);
    struct stat status = {0};
    fstat(fd, &status);
    void *map = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, fd, 0);
    close(fd);
    if (map == MAP_FAILED)
        return fail_as(err, ERR_OUT_OF_MEMORY, "cannot map the model's %s",
                       format_size(status.st_size).text);
    part->map = map;
    part->map_bytes = status.st_size;
    return 0;
}

static size_t offset_of(const struct base_part *part, int64_t index)
{
    return gguf_get_data_offset(part->gguf) + gguf_get_tensor_offset(part->gguf, index);
}

static int place_tensors(struct base_part *part, ggml_backend_t gpu, struct err *err)
{
    part->buffer = gpu ? base_allocate(part->tensors, gpu, "the model's weights", err)
                       : ggml_backend_cpu_buffer_from_ptr(part->map, part->map_bytes);
    if (!part->buffer)
        return -1;
    for (int64_t i = 0; i < gguf_get_n_tensors(part->gguf); i++) {
        const char *name = gguf_get_tensor_name(part->gguf, i);
        struct ggml_tensor *tensor = ggml_get_tensor(part->tensors, name);
        if (offset_of(part, i) + ggml_nbytes(tensor) > part->map_bytes)
            return fail_as(err, ERR_MODEL_INVALID, "the model's file ends inside %s", name);
        if (gpu)
            ggml_backend_tensor_set(tensor, part->map + offset_of(part, i), 0, ggml_nbytes(tensor));
        else
            ggml_backend_tensor_alloc(part->buffer, tensor, part->map + offset_of(part, i));
        job_report_progress();
    }
    return 0;
}

static int add_part(struct base *base, const char *path, ggml_backend_t gpu, struct err *err)
{
    struct base_part *part = ARRAY_PUSH(base->parts, base->n_parts);
    part->gguf = gguf_init_from_file(path, (struct gguf_init_params){true, &part->tensors});
    if (!part->gguf)
        return fail_as(err, ERR_MODEL_INVALID, "cannot read %s as a GGUF", path);
    if (gguf_get_n_tensors(part->gguf) == 0)
        return 0;
    return map_part(part, path, err) < 0 ? -1 : place_tensors(part, gpu, err);
}

static int add_parts(struct base *base, const char *first_path, ggml_backend_t gpu, struct err *err)
{
    int rc = 0;
    for (int part = 1; rc == 0 && part <= split_name_parse(first_path).n_parts; part++) {
        char *path = split_name_of_part(first_path, part);
        rc = add_part(base, path, gpu, err);
        free(path);
    }
    return rc;
}

/* NULL if there is none. */
static struct ggml_tensor *find_tensor(const struct base *base, const char *name,
                                       const char **host_data)
{
    for (const struct base_part *part = base->parts; part < base->parts + base->n_parts; part++) {
        int64_t index = gguf_find_tensor(part->gguf, name);
        if (index < 0)
            continue;
        if (host_data)
            *host_data = part->map + offset_of(part, index);
        return ggml_get_tensor(part->tensors, name);
    }
    return NULL;
}

static int64_t find_key(const struct base *base, const char *name)
{
    char key[128];
    snprintf(key, sizeof(key), "%s.%s", base->architecture->name, name);
    return gguf_find_key(base->parts[0].gguf, key);
}

static double number(const struct base *base, const char *name, double fallback)
{
    const struct gguf_context *gguf = base->parts[0].gguf;
    int64_t key = find_key(base, name);
    if (key >= 0 && gguf_get_kv_type(gguf, key) == GGUF_TYPE_UINT32)
        return MIN(gguf_get_val_u32(gguf, key), (uint32_t)INT_MAX);
    if (key >= 0 && gguf_get_kv_type(gguf, key) == GGUF_TYPE_FLOAT32)
        return gguf_get_val_f32(gguf, key);
    return fallback;
}

static const char *text_at(const struct base *base, int64_t key, const char *fallback)
{
    const struct gguf_context *gguf = base->parts[0].gguf;
    bool is_text = key >= 0 && gguf_get_kv_type(gguf, key) == GGUF_TYPE_STRING;
    return is_text ? gguf_get_val_str(gguf, key) : fallback;
}

static struct base_rope read_rope(const struct base *base)
{
    const char *scaling = text_at(base, find_key(base, "rope.scaling.type"), "linear");
    double factor = number(base, "rope.scaling.factor", number(base, "rope.scale_linear", 0));
    return (struct base_rope){
        .n_dims = (int)number(base, "rope.dimension_count", base->head_size),
        .mode =
            base->architecture->rotates_neighbours ? GGML_ROPE_TYPE_NORMAL : GGML_ROPE_TYPE_NEOX,
        .original_context = (int)number(base, "rope.scaling.original_context_length",
                                        number(base, "context_length", 0)),
        .base = (float)number(base, "rope.freq_base", 10000),
        .scale = factor > 0 && !str_eq(scaling, "none") ? (float)(1 / factor) : 1,
        .yarn_mix = str_eq(scaling, "yarn") ? 1 : 0,
        .magnitude = (float)number(base, "rope.scaling.attn_factor", 1),
        .divisors = find_tensor(base, "rope_freqs.weight", NULL),
    };
}

/* As in libllama, 0 stands for none. */
static float multiplier(const struct base *base, const char *name, double otherwise)
{
    double value = base->architecture->has_multipliers ? number(base, name, 0) : 0;
    return (float)(value > 0 ? value : otherwise);
}

static int read_figures(struct base *base, struct err *err)
{
    const char *name =
        text_at(base, gguf_find_key(base->parts[0].gguf, "general.architecture"), "");
    base->architecture = architecture_find(name);
    if (!base->architecture || !base->architecture->is_trainable)
        return fail_as(err, ERR_MODEL_INVALID, "the architecture \"%s\" cannot be trained", name);
    base->n_layers = (int)number(base, "block_count", 0);
    base->n_embedding = (int)number(base, "embedding_length", 0);
    base->n_heads = (int)number(base, "attention.head_count", 0);
    base->n_kv_heads = (int)number(base, "attention.head_count_kv", base->n_heads);
    if (base->n_layers < 1 || base->n_layers > MAX_LAYERS || base->n_heads < 1 ||
        base->n_kv_heads < 1 || base->n_heads % base->n_kv_heads != 0)
        return fail_as(err, ERR_MODEL_INVALID, "the model has %d layers, and %d heads over %d",
                       base->n_layers, base->n_heads, base->n_kv_heads);
    int usual_head_size = base->n_embedding / base->n_heads;
    base->head_size = (int)number(base, "attention.key_length", usual_head_size);
    base->epsilon = (float)number(base, "attention.layer_norm_rms_epsilon", 1e-5);
    base->rope = read_rope(base);
    base->embedding_scale = multiplier(base, "embedding_scale", 1);
    base->score_scale = multiplier(base, "attention.scale", 1 / sqrt(base->head_size));
    base->residual_scale = multiplier(base, "residual_scale", 1);
    base->logit_scale = 1 / multiplier(base, "logit_scale", 1);
    return 0;
}

/* Looks up tensors, and keeps the first complaint. */
struct binder {
    struct base *base;
    char prefix[16];
    struct err *err;
    int rc;
};

static struct ggml_tensor *optional(struct binder *binder, const char *name, const char *kind)
{
    char full[GGML_MAX_NAME];
    snprintf(full, sizeof(full), "%s%s.%s", binder->prefix, name, kind);
    return find_tensor(binder->base, full, NULL);
}

/* An `n_rows` of 0 takes any. */
static struct ggml_tensor *required(struct binder *binder, const char *name, int64_t width,
                                    int64_t n_rows)
{
    struct ggml_tensor *tensor = optional(binder, name, "weight");
    if (tensor && tensor->ne[0] == width && (!n_rows || ggml_nrows(tensor) == n_rows))
        return tensor;
    if (binder->rc == 0)
        binder->rc = fail_as(binder->err, ERR_MODEL_INVALID,
                             "the model's %s%s.weight is missing or has an unexpected shape",
                             binder->prefix, name);
    return NULL;
}

static void bind_layer(struct binder *binder, struct base_layer *layer)
{
    const struct base *base = binder->base;
    int64_t width = base->n_embedding, queries = (int64_t)base->n_heads * base->head_size;
    int64_t keys = (int64_t)base->n_kv_heads * base->head_size;
    const struct ggml_tensor *gate = required(binder, "ffn_gate", width, 0);
    int64_t inner = gate ? gate->ne[1] : 0;
    const int64_t shapes[N_PROJECTIONS][2] = {{width, queries}, {width, keys},  {width, keys},
                                              {queries, width}, {width, inner}, {width, inner},
                                              {inner, width}};
    for (int p = 0; p < N_PROJECTIONS; p++) {
        const char *name = projection_name(p);
        layer->projections[p].weights = required(binder, name, shapes[p][0], shapes[p][1]);
        layer->projections[p].bias = optional(binder, name, "bias");
    }
    layer->attention_norm = required(binder, "attn_norm", width, 1);
    layer->feed_forward_norm = required(binder, "ffn_norm", width, 1);
    if (base->architecture->norms_heads) {
        layer->query_norm = required(binder, "attn_q_norm", base->head_size, 1);
        layer->key_norm = required(binder, "attn_k_norm", base->head_size, 1);
    }
}

static int bind_tensors(struct base *base, struct err *err)
{
    struct binder binder = {base, .err = err};
    base->embeddings = required(&binder, "token_embd", base->n_embedding, 0);
    if (!base->embeddings)
        return -1;
    find_tensor(base, base->embeddings->name, &base->embedding_rows);
    base->n_vocab = (int)base->embeddings->ne[1];
    base->output_norm = required(&binder, "output_norm", base->n_embedding, 1);
    const char *output = optional(&binder, "output", "weight") ? "output" : "token_embd";
    base->output.weights = required(&binder, output, base->n_embedding, base->n_vocab);
    base->output.bias = optional(&binder, "output", "bias");
    base->layers = xcalloc(base->n_layers, sizeof(*base->layers));
    for (int i = 0; i < base->n_layers; i++) {
        snprintf(binder.prefix, sizeof(binder.prefix), "blk.%d.", i);
        bind_layer(&binder, &base->layers[i]);
    }
    return binder.rc;
}

/* Every layer's projections, and then the output. */
static struct frozen *frozen_at(struct base *base, int index)
{
    int layer = index / N_PROJECTIONS;
    return layer < base->n_layers ? &base->layers[layer].projections[index % N_PROJECTIONS]
                                  : &base->output;
}

static int add_transposes(struct base *base, ggml_backend_t gpu, struct err *err)
{
    int count = base->n_layers * N_PROJECTIONS + 1;
    base->transposes = base_new_context(count);
    for (int i = 0; i < count; i++)
        frozen_at(base, i)->transposed =
            transpose_new(base->transposes, frozen_at(base, i)->weights);
    base->transposes_buffer = base_allocate(base->transposes, gpu, "the transposed weights", err);
    if (!base->transposes_buffer)
        return -1;
    for (int i = 0; i < count; i++) {
        const struct frozen *frozen = frozen_at(base, i);
        const char *rows = NULL;
        find_tensor(base, frozen->weights->name, &rows);
        transpose_fill(frozen->transposed, frozen->weights, rows);
        job_report_progress();
    }
    return 0;
}

int base_load(struct base *base, const char *path, ggml_backend_t gpu, struct err *err)
{
    *base = (struct base){0};
    if (add_parts(base, path, gpu, err) < 0 || read_figures(base, err) < 0 ||
        bind_tensors(base, err) < 0 || adapter_base_digest(path, base->digest, err) < 0)
        return -1;
    return add_transposes(base, gpu, err);
}

void base_release(struct base *base)
{
    ggml_backend_buffer_free(base->transposes_buffer);
    ggml_free(base->transposes);
    for (size_t i = 0; i < base->n_parts; i++) {
        struct base_part *part = &base->parts[i];
        ggml_backend_buffer_free(part->buffer);
        ggml_free(part->tensors);
        gguf_free(part->gguf);
        if (part->map)
            munmap(part->map, part->map_bytes);
    }
    free(base->parts);
    free(base->layers);
    *base = (struct base){0};
}

void base_embed(const struct base *base, int32_t token, float *out)
{
    const struct ggml_tensor *table = base->embeddings;
    transpose_read_floats(table->type, base->embedding_rows + token * table->nb[1], out,
                          table->ne[0]);
    for (int64_t i = 0; i < table->ne[0]; i++)
        out[i] *= base->embedding_scale;
}

void *base_function_of(ggml_backend_t backend, const char *name)
{
    ggml_backend_reg_t entry = ggml_backend_dev_backend_reg(ggml_backend_get_device(backend));
    return ggml_backend_reg_get_proc_address(entry, name);
}

void base_set_threads(ggml_backend_t backend, int threads)
{
    ggml_backend_set_n_threads_t set = base_function_of(backend, "ggml_backend_set_n_threads");
    if (set)
        set(backend, threads);
}
