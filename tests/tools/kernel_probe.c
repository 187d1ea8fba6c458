/* Runs a model through libllama, with our kernels unless KENNEL_KERNELS is off, and prints what
 * happened as JSON. `placement` computes nothing, and prints the scheduler's log instead.
 *
 *   kernel_probe outputs|stops|placement MODEL.gguf [GPU_LAYERS]
 *
 * PROBE_CACHE_TYPE is the KV cache's type, such as q8_0. */
#include <llama.h>
#include <stdio.h>

#include "lib/common/log.h"
#include "lib/kernels/kernels.h"

#define PROMPT_TOKENS 25

struct probe {
    struct llama_model *model;
    struct llama_context *context;
    bool is_encoder;

    int n_asked, stop_at;
};

static void hear(__attribute__((unused)) enum ggml_log_level level, const char *text, void *stream)
{
    if (stream)
        fputs(text, stream);
}

static bool stop_when_due(void *context)
{
    struct probe *probe = context;
    return ++probe->n_asked == probe->stop_at;
}

/* Adds n_tokens to each of the first n_sequences, token by token, so that their cells alternate. */
static int decode(const struct probe *probe, int n_sequences, int first, int n_tokens)
{
    struct llama_batch batch = llama_batch_init(n_sequences * n_tokens, 0, 1);
    for (int i = 0; i < n_sequences * n_tokens; i++, batch.n_tokens++) {
        batch.pos[i] = first + i / n_sequences;
        batch.token[i] = 'a' + (first + i * i) % 26;
        batch.n_seq_id[i] = 1;
        batch.seq_id[i][0] = i % n_sequences;
        batch.logits[i] = true;
    }
    int status = (probe->is_encoder ? llama_encode : llama_decode)(probe->context, batch);
    llama_batch_free(batch);
    return status;
}

/* The last token's logits of the lower-case letters, or the start of the first embedding. */
static void print_step(const struct probe *probe, int n_sequences, int first, int n_tokens)
{
    if (decode(probe, n_sequences, first, n_tokens) != 0)
        die(1, "decoding failed");
    const float *values = probe->is_encoder ? llama_get_embeddings_seq(probe->context, 0)
                                            : llama_get_logits_ith(probe->context, -1) + 'a';
    for (int i = 0; i < 26; i++)
        printf("%s%g", n_sequences > 1 && i == 0 ? "" : ",", values[i]);
}

static void print_outputs(struct probe *probe)
{
    printf("\"prompt\":[");
    print_step(probe, 2, 0, PROMPT_TOKENS);
    printf("],\"steps\":[");
    print_step(probe, 2, PROMPT_TOKENS, 3);
    print_step(probe, 1, PROMPT_TOKENS + 3, 1);
    printf("]");
}

/* Stops a prompt at the second asking, by each callback in turn. */
static void print_stops(struct probe *probe)
{
    probe->stop_at = 2;
    kernels_set_between_ops(stop_when_due, probe);
    printf("\"between_ops\":%d,", decode(probe, 2, 0, PROMPT_TOKENS));
    kernels_set_between_ops(NULL, NULL);
    probe->n_asked = 0;
    llama_set_abort_callback(probe->context, stop_when_due, probe);
    printf("\"abort\":%d,", decode(probe, 2, 0, PROMPT_TOKENS));
}

static void load_model(struct probe *probe, const char *path, const char *gpu_layers)
{
    static ggml_backend_dev_t gpus[2];
    gpus[0] = gpu_layers ? ggml_backend_dev_by_name("Vulkan0") : NULL;
    if (gpu_layers && !gpus[0])
        die(77, "there is no Vulkan device");
    kernels_set_gpus(gpus, gpu_layers ? 1 : 0);
    struct llama_model_params params = llama_model_default_params();
    params.devices = gpus;
    params.n_gpu_layers = gpu_layers ? atoi(gpu_layers) : 0;
    params.use_extra_bufts = false;
    probe->model = llama_model_load_from_file(path, params);
    if (!probe->model)
        die(1, "cannot load %s", path);
    char architecture[16];
    llama_model_meta_val_str(probe->model, "general.architecture", architecture,
                             sizeof(architecture));
    probe->is_encoder = str_eq(architecture, "bert");
}

static void make_context(struct probe *probe)
{
    struct llama_context_params params = llama_context_default_params();
    params.n_seq_max = params.n_threads = params.n_threads_batch = 2;
    params.kv_unified = true;
    params.embeddings = probe->is_encoder;
    params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_ENABLED;
    for (enum ggml_type type = 0; type <= GGML_TYPE_Q8_0; type++)
        if (str_eq(getenv("PROBE_CACHE_TYPE"), ggml_type_name(type)))
            params.type_k = params.type_v = type;

    probe->context = llama_init_from_model(probe->model, params);
    if (!probe->context)
        die(1, "cannot make a context");
}

int main(int argc, char **argv)
{
    if (argc < 3)
        die(2, "usage: kernel_probe outputs|stops|placement MODEL.gguf [GPU_LAYERS]");
    static struct probe probe;
    bool wants_placement = str_eq(argv[1], "placement");
    if (wants_placement)
        setenv("GGML_SCHED_DEBUG", "2", 1);
    llama_log_set(hear, wants_placement ? stdout : NULL);
    if (ggml_backend_reg_by_name("BLAS"))
        ggml_backend_unload(ggml_backend_reg_by_name("BLAS"));
    const char *kernels = kernels_register();
    load_model(&probe, argv[2], argv[3]);
    make_context(&probe);
    if (!wants_placement) {
        printf("{\"kernels\":\"%s\",", kernels ? kernels : "");
        if (str_eq(argv[1], "stops"))
            print_stops(&probe);
        print_outputs(&probe);
        puts("}");
    }
    llama_free(probe.context);
    llama_model_free(probe.model);
    return 0;
}
