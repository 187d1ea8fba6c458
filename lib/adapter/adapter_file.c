#include "lib/adapter/adapter_file.h"

#include "lib/adapter/gguf_index.h"
#include "lib/common/split_name.h"
#include "lib/common/units.h"

#include <inttypes.h>
#include <math.h>
#include <sodium.h>
#include <strings.h>

#define fail_file(err, ...) fail_as((err), ERR_MODEL_INVALID, __VA_ARGS__)
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define DIGEST_BYTES ((ADAPTER_DIGEST_SIZE - 1) / 2)
#define CHUNK_BYTES (34 * 2048) /* a whole number of blocks of every type */

/* Each block holds one floating-point number, which is infinite or NaN if all of the exponent's
 * bits are set in the 16 at `exponent_at`. */
static const struct tensor_type {
    uint32_t number;
    int block_values, block_bytes, exponent_at;
    uint16_t exponent_bits;
} tensor_types[] = {
    {0, 1, 4, 2, 0x7F80},   /* F32 */
    {1, 1, 2, 0, 0x7C00},   /* F16 */
    {8, 32, 34, 0, 0x7C00}, /* Q8_0 */
    {30, 1, 2, 0, 0x7F80},  /* BF16 */
};

struct base_model {
    struct gguf_index *parts;
    size_t n_parts;
};

char *adapter_path(const char *data_dir, const char *name)
{
    return xasprintf("%s/adapters/%s/adapter.gguf", data_dir, name);
}

static const char *const task_names[N_ADAPTER_TASKS] = {"completion", "edit"};

const char *adapter_task_name(enum adapter_task task)
{
    return task_names[task];
}

int adapter_task_parse(const char *name, enum adapter_task *task, struct err *err)
{
    int index = str_index(task_names, N_ADAPTER_TASKS, name);
    if (index < 0)
        return fail_invalid(err, "there is no task \"%.100s\"" REMEDY "use completion or edit",
                            name);
    *task = index;
    return 0;
}

int adapter_check_name(const char *name, struct err *err)
{
    if (str_empty(name) || strlen(name) >= ADAPTER_NAME_SIZE || strchr("._-", *name) ||
        name[strspn(name, NAME_CHARACTERS)])
        return fail_invalid(err,
                            "an adapter's name is 1 to %d letters, digits, dots, dashes and "
                            "underscores, and starts with a letter or a digit",
                            ADAPTER_NAME_SIZE - 1);
    if (strcasecmp(name, ADAPTER_NONE) == 0 || strcasecmp(name, "latest") == 0)
        return fail_invalid(err, "MODEL:%s has a meaning of its own" REMEDY "choose another name",
                            name);
    return 0;
}

static int open_base(const char *path, struct base_model *base, struct err *err)
{
    int rc = 0;
    for (int i = 1; rc == 0 && i <= split_name_parse(path).n_parts; i++) {
        char *part = split_name_of_part(path, i);
        rc = gguf_index_read(part, ARRAY_PUSH(base->parts, base->n_parts), err);
        free(part);
    }
    return rc < 0 ? fail_within(err, "reading the model") : 0;
}

static void close_base(struct base_model *base)
{
    for (size_t i = 0; i < base->n_parts; i++)
        gguf_index_release(&base->parts[i]);
    free(base->parts);
}

static const struct index_tensor *find_weight(const struct base_model *base, const char *name,
                                              const struct gguf_index **part)
{
    for (size_t i = 0; i < base->n_parts; i++) {
        const struct index_tensor *tensor = gguf_index_tensor(&base->parts[i], name);
        *part = &base->parts[i];
        if (tensor)
            return tensor;
    }
    return NULL;
}

typedef bool chunk_fn(void *context, const unsigned char *bytes, size_t len);

/* False if the range is not all there, or `visit` refuses a chunk. */
static bool read_range(const struct gguf_index *index, int64_t start, int64_t len, chunk_fn *visit,
                       void *context)
{
    unsigned char *chunk = xmalloc(CHUNK_BYTES);
    bool good = fseeko(index->file, start, SEEK_SET) == 0;
    for (; good && len > 0; len -= CHUNK_BYTES) {
        size_t count = (size_t)MIN(len, CHUNK_BYTES);
        good = fread(chunk, 1, count, index->file) == count && visit(context, chunk, count);
    }
    free(chunk);
    return good;
}

static bool add_to_hash(void *state, const unsigned char *bytes, size_t len)
{
    return crypto_generichash_update(state, bytes, len) == 0;
}

static int digest_range(const struct gguf_index *index, int64_t start, int64_t len,
                        char digest[ADAPTER_DIGEST_SIZE], struct err *err)
{
    crypto_generichash_state state;
    unsigned char hash[DIGEST_BYTES];
    if (sodium_init() < 0)
        return fail(err, "libsodium cannot start");
    crypto_generichash_init(&state, NULL, 0, sizeof hash);
    if (!read_range(index, start, len, add_to_hash, &state))
        return fail_file(err, "the file is cut short; copy it again");
    crypto_generichash_final(&state, hash, sizeof hash);
    sodium_bin2hex(digest, ADAPTER_DIGEST_SIZE, hash, sizeof hash);
    return 0;
}

/* Models that have no such weights in F32 share the digest of nothing. */
static int digest_base(const struct base_model *base, char digest[ADAPTER_DIGEST_SIZE],
                       struct err *err)
{
    const struct gguf_index *part = base->parts;
    const struct index_tensor *norm = find_weight(base, "blk.0.attn_norm.weight", &part);
    if (!norm || norm->type != tensor_types[0].number || norm->offset > (uint64_t)part->file_bytes)
        return digest_range(part, 0, 0, digest, err);
    return digest_range(part, part->data_start + (int64_t)norm->offset, 4 * norm->shape[0], digest,
                        err);
}

int adapter_base_digest(const char *model_path, char digest[ADAPTER_DIGEST_SIZE], struct err *err)
{
    struct base_model base = {0};
    int rc = open_base(model_path, &base, err) < 0 ? -1 : digest_base(&base, digest, err);
    close_base(&base);
    return rc;
}

static int check_kind(const struct gguf_index *adapter, struct err *err)
{
    const struct index_key *alpha = gguf_index_key(adapter, "adapter.lora.alpha");
    if (!str_eq(gguf_index_text(adapter, "general.type"), "adapter") ||
        !str_eq(gguf_index_text(adapter, "adapter.type"), "lora"))
        return fail_file(err, "the GGUF is not a LoRA adapter; add a whole model with `kennel "
                              "model add`");
    if (gguf_index_key(adapter, "adapter.alora.invocation_tokens"))
        return fail_file(err, "it is an activated LoRA, and only plain ones are served");
    if (alpha && (alpha->type != INDEX_F32 || !isfinite(alpha->f32)))
        return fail_file(err, "its adapter.lora.alpha is damaged; copy the file again");
    if (adapter->file_bytes > ADAPTER_MAX_BYTES)
        return fail_as(err, ERR_TOO_LARGE,
                       "it has %s, and the limit is %s" REMEDY "merge it into the model",
                       format_size(adapter->file_bytes).text, format_size(ADAPTER_MAX_BYTES).text);
    if (adapter->n_tensors == 0)
        return fail_file(err, "it has no tensors, so it would change nothing");
    return 0;
}

static int check_origin(const struct gguf_index *adapter, const struct base_model *base,
                        struct err *err)
{
    const char *made_for = gguf_index_text(adapter, "general.architecture");
    const char *architecture = gguf_index_text(base->parts, "general.architecture");
    if (!str_eq(made_for, architecture))
        return fail_file(err,
                         "it was made for another model, of the architecture \"%s\" and not \"%s\"",
                         made_for, architecture);
    char digest[ADAPTER_DIGEST_SIZE];
    const char *trained_on = gguf_index_text(adapter, ADAPTER_BASE_KEY);
    if (digest_base(base, digest, err) < 0)
        return -1;
    if (*trained_on && !str_eq(trained_on, digest))
        return fail_file(err, "it was trained on another model, whose weights differ from this "
                              "one's; use it with that model, or train it again");
    return 0;
}

/* In ggml's order, a is [inputs, rank] and b is [rank, outputs]. The token embeddings' are
 * [rank, tokens] and [rank, width]. */
static bool shapes_match(const struct index_tensor *weight, const struct index_tensor *a,
                         const struct index_tensor *b)
{
    const int64_t *w = weight->shape, rank = b->shape[0];
    bool is_table = str_eq(weight->name, "token_embd.weight");
    const int64_t a_shape[] = {is_table ? rank : w[0], is_table ? w[1] : rank, w[2], w[3]};
    const int64_t b_shape[] = {rank, is_table ? w[0] : w[1], w[2], w[3]};
    return rank > 0 && w[1] > 1 && memcmp(a->shape, a_shape, sizeof a_shape) == 0 &&
           memcmp(b->shape, b_shape, sizeof b_shape) == 0;
}

static const struct index_tensor *find_half(const struct gguf_index *adapter, const char *weight,
                                            char half)
{
    char name[128];
    snprintf(name, sizeof name, "%s.lora_%c", weight, half);
    return gguf_index_tensor(adapter, name);
}

/* Checks the pair that `tensor` is a half of, and returns its rank. */
static int check_pair(const struct gguf_index *adapter, const struct base_model *base,
                      const struct index_tensor *tensor, struct err *err)
{
    if (!str_ends_with(tensor->name, ".lora_a") && !str_ends_with(tensor->name, ".lora_b"))
        return fail_file(err, "its tensor %s is no part of a LoRA adapter", tensor->name);
    char name[sizeof tensor->name];
    STR_COPY(name, tensor->name);
    name[strlen(name) - MIN(strlen(name), strlen(".lora_a"))] = '\0';
    const struct gguf_index *part;
    const struct index_tensor *weight = find_weight(base, name, &part);
    const struct index_tensor *a = find_half(adapter, name, 'a'),
                              *b = find_half(adapter, name, 'b');
    if (!a || !b)
        return fail_file(err, "it has only one of the two tensors for %s", name);
    if (!weight)
        return fail_file(err, "it changes %s, which matches no tensor of this model", name);
    if (!shapes_match(weight, a, b))
        return fail_file(err,
                         "it was made for another model: its %s is %" PRId64 " by %" PRId64
                         ", and this model's is %" PRId64 " by %" PRId64,
                         name, a->shape[0], b->shape[1], weight->shape[0], weight->shape[1]);
    if (b->shape[0] > ADAPTER_MAX_RANK)
        return fail_file(err, "its rank is %" PRId64 ", and the limit is %d", b->shape[0],
                         ADAPTER_MAX_RANK);
    return (int)b->shape[0];
}

static bool is_finite(void *context, const unsigned char *bytes, size_t len)
{
    const struct tensor_type *type = context;
    for (size_t at = type->exponent_at; at + 1 < len; at += type->block_bytes)
        if (((bytes[at] | bytes[at + 1] << 8) & type->exponent_bits) == type->exponent_bits)
            return false;
    return true;
}

static int check_values(const struct gguf_index *adapter, const struct index_tensor *tensor,
                        struct err *err)
{
    struct tensor_type type = {0};
    for (size_t i = 0; i < ARRAY_LEN(tensor_types); i++)
        if (tensor_types[i].number == tensor->type)
            type = tensor_types[i];
    if (!type.block_values || tensor->shape[0] % type.block_values)
        return fail_file(err, "its tensor %s is not F32, F16, BF16 or Q8_0", tensor->name);
    double bytes = (double)type.block_bytes / type.block_values;
    for (int i = 0; i < INDEX_MAX_DIMENSIONS; i++)
        bytes *= (double)tensor->shape[i];
    double start = (double)adapter->data_start + (double)tensor->offset;
    if (start + bytes > (double)adapter->file_bytes)
        return fail_file(err, "the file is cut short at %" PRId64 " bytes, before the end of %s",
                         adapter->file_bytes, tensor->name);
    uint64_t end = tensor->offset + (uint64_t)bytes, alignment = (uint64_t)adapter->alignment;
    if (tensor->next_offset && tensor->next_offset != (end + alignment - 1) / alignment * alignment)
        return fail_file(err, "its header misplaces what follows %s; copy the file again",
                         tensor->name);
    if (!read_range(adapter, (int64_t)start, (int64_t)bytes, is_finite, &type))
        return fail_file(err, "its tensor %s is damaged: not all of it is finite numbers",
                         tensor->name);
    return 0;
}

static int check_against(const struct gguf_index *adapter, const struct base_model *base,
                         struct adapter_facts *facts, struct err *err)
{
    if (check_origin(adapter, base, err) < 0)
        return -1;
    *facts = (struct adapter_facts){.bytes = adapter->file_bytes};
    const char *task = gguf_index_text(adapter, ADAPTER_TASK_KEY);
    if (*task && adapter_task_parse(task, &facts->task, err) < 0)
        return fail_file(err, "it is for the task \"%.100s\", which only a newer Kennel knows",
                         task);
    for (size_t i = 0; i < adapter->n_tensors; i++) {
        int rank = check_pair(adapter, base, &adapter->tensors[i], err);
        if (rank < 0 || check_values(adapter, &adapter->tensors[i], err) < 0)
            return -1;
        facts->rank = MAX(facts->rank, rank);
    }
    return digest_range(adapter, 0, adapter->file_bytes, facts->digest, err);
}

int adapter_check(const char *path, const char *model_path, struct adapter_facts *facts,
                  struct err *err)
{
    struct gguf_index adapter;
    struct base_model base = {0};
    bool good = gguf_index_read(path, &adapter, err) == 0 && check_kind(&adapter, err) == 0 &&
                open_base(model_path, &base, err) == 0 &&
                check_against(&adapter, &base, facts, err) == 0;
    close_base(&base);
    gguf_index_release(&adapter);
    return good ? 0 : -1;
}
