#include "inference/upstream/child_command.h"

#include <ctype.h>

#include "lib/plan/plan.h"

#define SPARE_HTTP_THREADS 4

void words_add(struct words *words, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    words->items = xreallocarray(words->items, words->count + 2, sizeof *words->items);
    words->items[words->count++] = xvasprintf(format, args);
    words->items[words->count] = NULL;
    va_end(args);
}

void words_release(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct words){0};
}

static void add_text(struct words *arguments, const char *flag, const char *value)
{
    words_add(arguments, "%s", flag);
    words_add(arguments, "%s", value);
}

static void add_number(struct words *arguments, const char *flag, int64_t value)
{
    words_add(arguments, "%s", flag);
    words_add(arguments, "%lld", (long long)value);
}

/* The engine's own names, such as "Vulkan0", can be passed on. NVIDIA's cards are chosen by
 * CUDA_VISIBLE_DEVICES, in the order of the split. */
static void add_gpus(const struct load_settings *settings, struct words *arguments)
{
    struct buf names = {0}, split = {0};
    bool all_named = true;
    for (int i = 0; i < settings->n_gpus; i++) {
        all_named &=
            isalpha((unsigned char)settings->gpus[i][0]) && !strpbrk(settings->gpus[i], "-:");
        buf_printf(&names, "%s%s", i ? "," : "", settings->gpus[i]);
        buf_printf(&split, "%s%g", i ? "," : "", settings->split[i]);
    }
    if (all_named)
        add_text(arguments, "--device", settings->n_gpus ? names.data : "none");
    add_number(arguments, "--n-gpu-layers", settings->n_gpus ? settings->gpu_layers : 0);
    if (settings->n_gpus)
        add_text(arguments, "--tensor-split", split.data);
    if (settings->n_gpus && settings->cpu_expert_layers)
        add_number(arguments, "--n-cpu-moe", settings->cpu_expert_layers);
    buf_release(&names);
    buf_release(&split);
}

void child_add_arguments(const struct card *card, const struct load_settings *settings,
                         struct words *arguments)
{
    int batch = MAX(settings->micro_batch, settings->parallel);
    add_text(arguments, "--model", card->path);
    add_text(arguments, "--host", CHILD_SOCKET_NAME);
    add_number(arguments, "--ctx-size", MAX(settings->cache_tokens, settings->context));
    add_number(arguments, "--parallel", settings->parallel);
    add_number(arguments, "--batch-size", batch);
    add_number(arguments, "--ubatch-size", batch);
    add_number(arguments, "--threads", settings->threads);
    add_text(arguments, "--cache-type-k", kv_type_name(settings->kv_type));
    add_text(arguments, "--cache-type-v", kv_type_name(settings->kv_type));
    add_number(arguments, "--cache-ram", settings->host_cache_bytes / MIB);
    add_text(arguments, "--flash-attn", "on");
    add_gpus(settings, arguments);
    static const char *const switches[] = {"--kv-unified", "--jinja", "--no-slots", "--offline"};
    for (size_t i = 0; i < ARRAY_LEN(switches); i++)
        words_add(arguments, "%s", switches[i]);
    if (settings->embedding)
        words_add(arguments, "--embedding");
}

void child_add_variables(const struct load_settings *settings, struct words *variables)
{
    /* The last three keep its memory to what lib/plan has counted. */
    static const char *const fixed[] = {
        "LLAMA_ARG_UI=0",      "LLAMA_ARG_WEBUI=0",   "LLAMA_ARG_PREFILL_ASSISTANT=0",
        "GGML_NO_BACKTRACE=1", "MALLOC_ARENA_MAX=1",  "LLAMA_ARG_FIT=off",
        "LLAMA_ARG_REPACK=0",  "LLAMA_ARG_SWA_FULL=1"};
    for (size_t i = 0; i < ARRAY_LEN(fixed); i++)
        words_add(variables, "%s", fixed[i]);
    words_add(variables, "LLAMA_ARG_CTX_CHECKPOINTS=%d", PLAN_STATE_CHECKPOINTS);
    words_add(variables, "LLAMA_ARG_THREADS_HTTP=%d", settings->parallel + SPARE_HTTP_THREADS);
    words_add(variables, settings->n_gpus ? "LLAMA_ARG_MMAP=0" : "GGML_DISABLE_VULKAN=1");
}
