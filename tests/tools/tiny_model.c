/* Writes a small GGUF with seeded random weights, so that tests need no download.
 *
 * Channel 0 of the residual stream holds a constant that no layer writes to. The output matrix
 * turns it into a large negative logit for every token but the 95 printable ASCII bytes, so N
 * tokens of any reply are N such characters, and no reply ends by itself. */
#include <getopt.h>
#include <ggml.h>
#include <gguf.h>
#include <llama.h>
#include <math.h>
#include <stdio.h>

#include "lib/common/log.h"
#include "lib/common/units.h"

static const char usage[] =
    "usage: tiny_model [OPTION]... OUT.gguf\n"
    "  --arch llama|qwen2|qwen3|granite|bert|mamba   (llama)\n"
    "  --type f32|f16|q8_0|q4_k        of the matrices (q8_0); q4_k needs a width of 256\n"
    "  --fim                           add Qwen's six markers for filling in the middle\n"
    "  --any-token                     ban no token, so that it can learn to end a reply\n"
    "  --template TEXT                 the chat template, with Qwen's and Llama 3's marks\n"
    "  --seed N (1)  --layers N (2)  --width N (64, a multiple of 64)  --context N (8192)\n"
    "  --experts N                     a mixture of N experts, for llama (0)\n"
    "  --pre NAME                      its pre-tokenizer (qwen2)\n"
    "  --vocab N                       pad the vocabulary to N tokens\n";

#define HEAD_SIZE 32
#define MAMBA_KERNEL 4
#define MAMBA_STATE 16
#define MAMBA_RANK 32
#define N_BYTES 256

struct model {
    const char *arch, *template, *pre;
    enum ggml_type type;
    bool fim, any_token, encoder;
    int64_t seed, n_layers, width, context, n_experts, n_vocab;
    uint64_t random;
    struct gguf_context *file;
    struct ggml_context *tensors;
};

static const char *const merges[] = {"Ġ Ġ",  "ĠĠ ĠĠ",   "d e", "de f", "r e", "re t", "u r",
                                     "ur n", "ret urn", "i n", "in t", "s e", "l f",  "se lf"};
static const char *const controls[] = {"<|endoftext|>", "<|im_start|>", "<|im_end|>"};
static const char *const markers[] = {"<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>",
                                      "<|fim_pad|>",    "<|repo_name|>",  "<|file_sep|>"};
static const char *const llama_controls[] = {"<|start_header_id|>", "<|end_header_id|>",
                                             "<|eot_id|>"};
/* Each is a token only if the template holds it. */
static const char *const other_controls[] = {
    "<|start|>", "<|channel|>",  "<|message|>",  "<|end|>", "<|call|>",   "<|return|>", "<|turn>",
    "<turn|>",   "<|tool_call>", "<tool_call|>", "<|\"|>",  "<|channel>", "<channel|>"};
static const char *const qwen_marks[] = {"<tool_call>", "</tool_call>", "<think>", "</think>"};
static const char chat_template[] =
    "{% for message in messages %}"
    "{{ '<|im_start|>' + message['role'] + '\n' + message['content'] + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}";

/* GPT-2 spells each byte as a visible character: itself, or the next one from U+0100 on. */
static char *spell_byte(int byte, int *n_moved)
{
    bool visible = (byte > ' ' && byte < 127) || (byte > 160 && byte != 173);
    int code = visible ? byte : 256 + (*n_moved)++;
    return code < 128 ? xasprintf("%c", code)
                      : xasprintf("%c%c", 0xC0 | code >> 6, 0x80 | (code & 63));
}

static char *spell_merge(const char *merge)
{
    int first = (int)strcspn(merge, " ");
    return xasprintf("%.*s%s", first, merge, merge + first + 1);
}

/* Token i is byte i; then come the merges, the control tokens and the padding. */
static void add_vocabulary(struct model *model)
{
    char **tokens = NULL;
    size_t count = 0;
    for (int byte = 0, n_moved = 0; byte < N_BYTES; byte++)
        *ARRAY_PUSH(tokens, count) = spell_byte(byte, &n_moved);
    for (size_t i = 0; i < ARRAY_LEN(merges); i++)
        *ARRAY_PUSH(tokens, count) = spell_merge(merges[i]);
    size_t first_control = count;
    for (size_t i = 0; i < ARRAY_LEN(controls); i++)
        *ARRAY_PUSH(tokens, count) = xstrdup(controls[i]);
    for (size_t i = 0; model->fim && i < ARRAY_LEN(markers); i++)
        *ARRAY_PUSH(tokens, count) = xstrdup(markers[i]);
    for (size_t i = 0; model->template && i < ARRAY_LEN(llama_controls); i++)
        *ARRAY_PUSH(tokens, count) = xstrdup(llama_controls[i]);
    for (size_t i = 0; model->template && i < ARRAY_LEN(other_controls); i++)
        if (strstr(model->template, other_controls[i]))
            *ARRAY_PUSH(tokens, count) = xstrdup(other_controls[i]);
    size_t end_of_controls = count;
    for (size_t i = 0; model->template && i < ARRAY_LEN(qwen_marks); i++)
        *ARRAY_PUSH(tokens, count) = xstrdup(qwen_marks[i]);
    size_t end_of_marks = count;
    for (size_t i = count; i < (size_t)model->n_vocab; i++)
        *ARRAY_PUSH(tokens, count) = xasprintf("pad%zu", i);
    model->n_vocab = (int64_t)count;

    int32_t *types = xcalloc(count, sizeof(*types));
    for (size_t i = 0; i < count; i++) {
        types[i] = i < first_control || i >= end_of_marks ? LLAMA_TOKEN_TYPE_NORMAL
                   : i < end_of_controls                  ? LLAMA_TOKEN_TYPE_CONTROL
                                                          : LLAMA_TOKEN_TYPE_USER_DEFINED;
    }
    struct gguf_context *file = model->file;
    gguf_set_val_str(file, "tokenizer.ggml.model", "gpt2");
    gguf_set_val_str(file, "tokenizer.ggml.pre", model->pre);
    gguf_set_arr_str(file, "tokenizer.ggml.tokens", (const char **)tokens, count);
    gguf_set_arr_data(file, "tokenizer.ggml.token_type", GGUF_TYPE_INT32, types, count);
    gguf_set_arr_str(file, "tokenizer.ggml.merges", (const char **)merges, ARRAY_LEN(merges));
    gguf_set_val_u32(file, "tokenizer.ggml.bos_token_id", first_control);
    gguf_set_val_u32(file, "tokenizer.ggml.eos_token_id", first_control + 2);
    gguf_set_val_bool(file, "tokenizer.ggml.add_bos_token", false);
    if (model->encoder)
        gguf_set_val_u32(file, "tokenizer.ggml.token_type_count", 2);
    else
        gguf_set_val_str(file, "tokenizer.chat_template",
                         model->template ? model->template : chat_template);
    for (size_t i = 0; i < count; i++)
        free(tokens[i]);
    free(tokens);
    free(types);
}

static const char *key(const struct model *model, const char *name)
{
    static char text[128];
    snprintf(text, sizeof(text), "%s.%s", model->arch, name);
    return text;
}

static void add_figures(const struct model *model)
{
    struct gguf_context *file = model->file;
    uint32_t n_heads = model->width / HEAD_SIZE;
    gguf_set_val_str(file, "general.architecture", model->arch);
    gguf_set_val_str(file, "general.name", "tiny");
    gguf_set_val_u32(file, "general.file_type",
                     model->type == GGML_TYPE_F32    ? LLAMA_FTYPE_ALL_F32
                     : model->type == GGML_TYPE_F16  ? LLAMA_FTYPE_MOSTLY_F16
                     : model->type == GGML_TYPE_Q4_K ? LLAMA_FTYPE_MOSTLY_Q4_K_S
                                                     : LLAMA_FTYPE_MOSTLY_Q8_0);
    gguf_set_val_u32(file, key(model, "context_length"), model->context);
    gguf_set_val_u32(file, key(model, "embedding_length"), model->width);
    gguf_set_val_u32(file, key(model, "feed_forward_length"), 2 * model->width);
    gguf_set_val_u32(file, key(model, "block_count"), model->n_layers);
    gguf_set_val_u32(file, key(model, "attention.head_count"), n_heads);
    if (model->encoder) {
        gguf_set_val_f32(file, key(model, "attention.layer_norm_epsilon"), 1e-12f);
        gguf_set_val_bool(file, key(model, "attention.causal"), false);
        gguf_set_val_u32(file, key(model, "pooling_type"), LLAMA_POOLING_TYPE_MEAN);
        return;
    }
    gguf_set_val_u32(file, key(model, "attention.head_count_kv"), n_heads / 2);
    gguf_set_val_f32(file, key(model, "attention.layer_norm_rms_epsilon"), 1e-6f);
    gguf_set_val_f32(file, key(model, "rope.freq_base"), 20);
    if (str_eq(model->arch, "granite")) {
        gguf_set_val_f32(file, key(model, "attention.scale"), 0.1f);
        gguf_set_val_f32(file, key(model, "embedding_scale"), 3);
        gguf_set_val_f32(file, key(model, "residual_scale"), 0.6f);
        gguf_set_val_f32(file, key(model, "logit_scale"), 1.5f);
    }
    if (str_eq(model->arch, "mamba")) {
        gguf_set_val_u32(file, key(model, "ssm.conv_kernel"), MAMBA_KERNEL);
        gguf_set_val_u32(file, key(model, "ssm.inner_size"), 2 * model->width);
        gguf_set_val_u32(file, key(model, "ssm.state_size"), MAMBA_STATE);
        gguf_set_val_u32(file, key(model, "ssm.time_step_rank"), MAMBA_RANK);
    }
    if (model->n_experts) {
        gguf_set_val_u32(file, key(model, "expert_count"), model->n_experts);
        gguf_set_val_u32(file, key(model, "expert_used_count"), MIN(model->n_experts, 2));
    }
}

/* Uniform, with a mean of 0 and a deviation of 1 (SplitMix64). */
static float next_weight(struct model *model)
{
    uint64_t bits = model->random += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return ((float)(bits >> 40) / 0x1p23f - 1) * 1.7320508f;
}

enum kind {
    NORM,
    QUERY_NORM,
    DECAY,
    BIAS,
    EMBEDDINGS,
    READS,
    QUERIES,
    VALUES,
    WRITES,
    ROUTER,
    OUTPUT
};

static void fill_row(struct model *model, enum kind kind, int64_t index, float *row, int64_t len)
{
    /* Sharp attention, with a low base for RoPE, makes each token depend on its position and on far
     * tokens, which keeps the text from looping. */
    float gain = kind == QUERIES || kind == OUTPUT ? 3 : kind == VALUES ? 2 : 1;
    float mean = kind == NORM ? 1 : kind == QUERY_NORM ? 3 : kind == DECAY ? -1 : 0;
    float scale = kind == EMBEDDINGS ? 1 : kind <= BIAS ? 0.1f : gain / sqrtf((float)len);
    for (int64_t i = 0; i < len; i++)
        row[i] = mean + scale * next_weight(model);
    if (model->encoder || kind <= BIAS)
        return;
    bool banned = kind == OUTPUT && !model->any_token && (index < ' ' || index > '~');
    if (banned || (kind == WRITES && index == 0))
        memset(row, 0, (size_t)len * sizeof(*row));
    if (kind != WRITES)
        row[0] = kind == EMBEDDINGS ? 2 : banned ? -50 : 0;
}

/* `rows` is 1 for a vector, and `depth` is 1 for all but the experts. */
static void add_tensor(struct model *model, int layer, const char *name, enum kind kind,
                       int64_t len, int64_t rows, int64_t depth)
{
    bool plain =
        kind <= BIAS || kind == ROUTER || strstr(name, "position") || strstr(name, "types");
    enum ggml_type type = plain ? GGML_TYPE_F32 : model->type;
    struct ggml_tensor *tensor = ggml_new_tensor_3d(model->tensors, type, len, rows, depth);
    if (layer < 0)
        ggml_set_name(tensor, name);
    else
        ggml_format_name(tensor, "blk.%d.%s", layer, name);
    tensor->data = xmalloc(ggml_nbytes(tensor));
    float *row = xcalloc((size_t)len, sizeof(*row));
    for (int64_t i = 0; i < rows * depth; i++) {
        fill_row(model, kind, i % rows, row, len);
        ggml_quantize_chunk(type, row, (char *)tensor->data + i * tensor->nb[1], 0, 1, len, NULL);
    }
    free(row);
    gguf_add_tensor(model->file, tensor);
}

static void add_vector(struct model *model, int layer, const char *name, int64_t len)
{
    add_tensor(model, layer, name, str_ends_with(name, ".bias") ? BIAS : NORM, len, 1, 1);
}

static void add_attention(struct model *model, int layer)
{
    int64_t width = model->width, kv_width = model->encoder ? width : width / 2;
    add_tensor(model, layer, "attn_q.weight", QUERIES, width, width, 1);
    add_tensor(model, layer, "attn_k.weight", READS, width, kv_width, 1);
    add_tensor(model, layer, "attn_v.weight", VALUES, width, kv_width, 1);
    add_tensor(model, layer, "attn_output.weight", WRITES, width, width, 1);
    if (model->encoder || str_eq(model->arch, "qwen2")) {
        add_vector(model, layer, "attn_q.bias", width);
        add_vector(model, layer, "attn_k.bias", kv_width);
        add_vector(model, layer, "attn_v.bias", kv_width);
    } else if (str_eq(model->arch, "qwen3")) {
        add_tensor(model, layer, "attn_q_norm.weight", QUERY_NORM, HEAD_SIZE, 1, 1);
        add_vector(model, layer, "attn_k_norm.weight", HEAD_SIZE);
    }
}

static void add_decoder_layer(struct model *model, int layer)
{
    int64_t width = model->width, depth = MAX(model->n_experts, 1);
    bool mixed = model->n_experts > 0;
    add_vector(model, layer, "attn_norm.weight", width);
    add_attention(model, layer);
    add_vector(model, layer, "ffn_norm.weight", width);
    if (mixed)
        add_tensor(model, layer, "ffn_gate_inp.weight", ROUTER, width, depth, 1);
    add_tensor(model, layer, mixed ? "ffn_gate_exps.weight" : "ffn_gate.weight", READS, width,
               2 * width, depth);
    add_tensor(model, layer, mixed ? "ffn_up_exps.weight" : "ffn_up.weight", READS, width,
               2 * width, depth);
    add_tensor(model, layer, mixed ? "ffn_down_exps.weight" : "ffn_down.weight", WRITES, 2 * width,
               width, depth);
}

static void add_mamba_layer(struct model *model, int layer)
{
    int64_t width = model->width, inner = 2 * width;
    add_vector(model, layer, "attn_norm.weight", width);
    add_tensor(model, layer, "ssm_in.weight", READS, width, 2 * inner, 1);
    add_tensor(model, layer, "ssm_conv1d.weight", BIAS, MAMBA_KERNEL, inner, 1);
    add_vector(model, layer, "ssm_conv1d.bias", inner);
    add_tensor(model, layer, "ssm_x.weight", READS, inner, MAMBA_RANK + 2 * MAMBA_STATE, 1);
    add_tensor(model, layer, "ssm_dt.weight", READS, MAMBA_RANK, inner, 1);
    add_vector(model, layer, "ssm_dt.bias", inner);
    add_tensor(model, layer, "ssm_a", DECAY, MAMBA_STATE, inner, 1);
    add_vector(model, layer, "ssm_d", inner);
    add_tensor(model, layer, "ssm_out.weight", WRITES, inner, width, 1);
}

static void add_encoder_layer(struct model *model, int layer)
{
    static const char *const vectors[] = {"attn_output.bias",         "attn_output_norm.weight",
                                          "attn_output_norm.bias",    "ffn_down.bias",
                                          "layer_output_norm.weight", "layer_output_norm.bias"};
    int64_t width = model->width;
    add_attention(model, layer);
    add_tensor(model, layer, "ffn_up.weight", READS, width, 2 * width, 1);
    add_vector(model, layer, "ffn_up.bias", 2 * width);
    add_tensor(model, layer, "ffn_down.weight", WRITES, 2 * width, width, 1);
    for (size_t i = 0; i < ARRAY_LEN(vectors); i++)
        add_vector(model, layer, vectors[i], width);
}

static void add_tensors(struct model *model)
{
    int64_t width = model->width;
    add_tensor(model, -1, "token_embd.weight", EMBEDDINGS, width, model->n_vocab, 1);
    if (model->encoder) {
        add_tensor(model, -1, "token_types.weight", READS, width, 2, 1);
        add_tensor(model, -1, "position_embd.weight", READS, width, model->context, 1);
        add_vector(model, -1, "token_embd_norm.weight", width);
        add_vector(model, -1, "token_embd_norm.bias", width);
    } else {
        add_vector(model, -1, "output_norm.weight", width);
        add_tensor(model, -1, "output.weight", OUTPUT, width, model->n_vocab, 1);
    }
    for (int layer = 0; layer < model->n_layers; layer++)
        (model->encoder                 ? add_encoder_layer
         : str_eq(model->arch, "mamba") ? add_mamba_layer
                                        : add_decoder_layer)(model, layer);
}

static int64_t number(int64_t min, int64_t max)
{
    struct err err;
    int64_t value;
    if (parse_int(optarg, min, max, &value, &err) < 0)
        die(2, "%s", err.message);
    return value;
}

static size_t choice(const char *const *names, size_t count)
{
    int index = str_index(names, count, optarg);
    if (index < 0)
        die(2, "\"%s\" is not a choice; see --help", optarg);
    return (size_t)index;
}

static void read_option(struct model *model, int option)
{
    static const char *const archs[] = {"llama", "qwen2", "qwen3", "granite", "bert", "mamba"};
    static const char *const type_names[] = {"f32", "f16", "q8_0", "q4_k"};
    static const enum ggml_type types[] = {GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_Q8_0,
                                           GGML_TYPE_Q4_K};
    switch (option) {
    case 'a':
        model->arch = archs[choice(archs, ARRAY_LEN(archs))];
        break;
    case 't':
        model->type = types[choice(type_names, ARRAY_LEN(type_names))];
        break;
    case 'A':
        model->any_token = true;
        break;
    case 'f':
        model->fim = true;
        break;
    case 'T':
        model->template = optarg;
        break;
    case 'p':
        model->pre = optarg;
        break;
    case 's':
        model->seed = number(0, INT32_MAX);
        break;
    case 'l':
        model->n_layers = number(1, 256);
        break;
    case 'w':
        model->width = number(64, 8192);
        break;
    case 'c':
        model->context = number(16, 1 << 20);
        break;
    case 'e':
        model->n_experts = number(0, 256);
        break;
    case 'v':
        model->n_vocab = number(0, 1 << 20);
        break;
    default:
        fputs(usage, option == 'h' ? stdout : stderr);
        exit(option == 'h' ? 0 : 2);
    }
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"arch", 1, NULL, 'a'},     {"type", 1, NULL, 't'},
                                            {"fim", 0, NULL, 'f'},      {"any-token", 0, NULL, 'A'},
                                            {"template", 1, NULL, 'T'}, {"seed", 1, NULL, 's'},
                                            {"layers", 1, NULL, 'l'},   {"width", 1, NULL, 'w'},
                                            {"context", 1, NULL, 'c'},  {"experts", 1, NULL, 'e'},
                                            {"vocab", 1, NULL, 'v'},    {"pre", 1, NULL, 'p'},
                                            {"help", 0, NULL, 'h'},     {0}};
    struct model model = {.arch = "llama",
                          .pre = "qwen2",
                          .type = GGML_TYPE_Q8_0,
                          .seed = 1,
                          .n_layers = 2,
                          .width = 64,
                          .context = 8192};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;)
        read_option(&model, option);
    if (optind != argc - 1 || model.width % 64 || (model.n_experts && !str_eq(model.arch, "llama")))
        read_option(&model, '?');

    model.encoder = str_eq(model.arch, "bert");
    model.random = (uint64_t)model.seed;
    model.file = gguf_init_empty();
    size_t room = ggml_tensor_overhead() * (size_t)(16 * model.n_layers + 8);
    model.tensors = ggml_init((struct ggml_init_params){.mem_size = room, .no_alloc = true});
    add_figures(&model);
    add_vocabulary(&model);
    add_tensors(&model);
    if (!gguf_write_to_file(model.file, argv[optind], false))
        die(1, "cannot write %s", argv[optind]);

    for (struct ggml_tensor *tensor = ggml_get_first_tensor(model.tensors); tensor;
         tensor = ggml_get_next_tensor(model.tensors, tensor))
        free(tensor->data);
    ggml_free(model.tensors);
    gguf_free(model.file);
    return 0;
}
