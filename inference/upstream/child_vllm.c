/* A plan as the command line and environment of `vllm serve`. */
#include <stdio.h>

#include "inference/diagnosis.h"
#include "inference/upstream/child_kind.h"
#include "lib/card/architecture.h"
#include "lib/card/vllm.h"
#include "lib/common/file.h"
#include "lib/plan/oom.h"
#include "lib/plan/vllm.h"
#include "lib/worker/task.h"

#define FLAGS_VARIABLE "KENNEL_VLLM_FLAGS"
#define BLANKS " \t\n"
/* What is computed again for a keystroke is on average half a block. A CPU takes no smaller one. */
#define CPU_BLOCK_TOKENS 32

static void add_plan(const struct child_plan *plan, struct words *arguments)
{
    const struct load_settings *settings = plan->settings;
    struct vllm_split split = vllm_split_over(&plan->card->shape, settings->n_gpus);
    int n_sequences = settings->parallel + 1; /* the last is kept for completions */
    words_add_number(arguments, "--max-model-len", settings->context);
    words_add_number(arguments, "--max-num-seqs", n_sequences);
    words_add_number(arguments, "--max-num-batched-tokens",
                     MAX(settings->micro_batch, n_sequences));
    words_add_number(arguments, "--kv-cache-memory-bytes",
                     vllm_cache_bytes(&plan->card->shape, settings));
    /* With the cache's size given, this is only how much of the card it insists on finding free. */
    words_add_flag(arguments, "--gpu-memory-utilization", "0.01");
    words_add_number(arguments, "--tensor-parallel-size", split.tensor);
    words_add_number(arguments, "--pipeline-parallel-size", split.pipeline);
    if (plan->fp8)
        words_add_flag(arguments, "--quantization", "fp8");
    if (!settings->n_gpus) {
        words_add_number(arguments, "--block-size", CPU_BLOCK_TOKENS);
        words_add(arguments, "--enforce-eager");
    }
    const struct architecture *architecture = architecture_find(plan->card->architecture);
    if (architecture && architecture->is_trainable) {
        words_add(arguments, "--enable-lora");
        words_add_number(arguments, "--max-loras", VLLM_ADAPTERS_AT_ONCE);
        words_add_number(arguments, "--max-lora-rank", VLLM_MAX_ADAPTER_RANK);
    }
}

static void add_arguments(const struct child_plan *plan, struct words *arguments)
{
    static const char *const fixed[] = {
        ("--uds=" CHILD_SOCKET_NAME),
        "--scheduling-policy=priority",
        "--generation-config=vllm",                     /* Kennel sends the model's own defaults */
        "--structured-outputs-config.backend=guidance", /* which compiles nothing ahead */
        "--enable-prefix-caching",
        "--enable-prompt-tokens-details",
        "--disable-uvicorn-access-log",
    };
    words_add_flag(arguments, "--served-model-name", plan->card->name);
    words_add_number(arguments, "--max-logprobs", TASK_MAX_LOGPROBS);
    for (size_t i = 0; i < ARRAY_LEN(fixed); i++)
        words_add(arguments, "%s", fixed[i]);
    add_plan(plan, arguments);
    for (const char *at = getenv(FLAGS_VARIABLE); at && *(at += strspn(at, BLANKS));) {
        int len = (int)strcspn(at, BLANKS);
        words_add(arguments, "%.*s", len, at);
        at += len;
    }
}

static void add_variables(const struct child_plan *plan, struct words *variables)
{
    static const char *const fixed[] = {
        "VLLM_NO_USAGE_STATS=1", "DO_NOT_TRACK=1", "HF_HUB_OFFLINE=1",
        "VLLM_ALLOW_RUNTIME_LORA_UPDATING=1", "VLLM_SERVER_DEV_MODE=0",
        /* Its processes talk through sockets in the private folder, and over the loopback. */
        "VLLM_RPC_BASE_PATH=/proc/self/cwd", "VLLM_HOST_IP=127.0.0.1", "GLOO_SOCKET_IFNAME=lo",
        "NCCL_SOCKET_IFNAME=lo",
        /* The watchdog tells a stall from a long start. */
        "VLLM_ENGINE_READY_TIMEOUT_S=3600", "PYTHONUNBUFFERED=1", "NO_COLOR=1"};
    static const char *const caches[][2] = {{"VLLM_CACHE_ROOT", "vllm"},
                                            {"VLLM_CONFIG_ROOT", "config"},
                                            {"TRITON_CACHE_DIR", "triton"},
                                            {"FLASHINFER_WORKSPACE_BASE", "flashinfer"},
                                            {"CUDA_CACHE_PATH", "cuda"}};
    for (size_t i = 0; i < ARRAY_LEN(fixed); i++)
        words_add(variables, "%s", fixed[i]);
    for (size_t i = 0; i < ARRAY_LEN(caches); i++)
        words_add(variables, "%s=%s/engines/cache/%s", caches[i][0], plan->data_dir, caches[i][1]);
    if (plan->settings->n_gpus)
        return;
    words_add(variables, "VLLM_CPU_OMP_THREADS_BIND=nobind");
    words_add(variables,
              "VLLM_ENABLE_V1_MULTIPROCESSING=0"); /* a process less, with no cores to bind */
    words_add(variables, "OMP_NUM_THREADS=%d", plan->settings->threads);
}

/* It runs tools of its Python environment, such as ninja, by their names. */
static void add_search_path(const char *program, struct words *variables)
{
    char *bin = path_folder(program);
    const char *inherited = getenv("PATH");
    words_add(variables, "PATH=%s:%s", bin, str_empty(inherited) ? "/usr/bin:/bin" : inherited);
    free(bin);
}

static int command(const struct child_plan *plan, struct words *arguments, struct words *variables,
                   struct err *err)
{
    char *named = vllm_path(plan->data_dir), *program = path_absolute(named);
    char *weights = vllm_weights_folder(plan->data_dir, plan->card);
    int rc = 0;
    if (!vllm_is_present(plan->data_dir))
        rc = fail(err, "there is no vLLM at %s" REMEDY VLLM_REMEDY, program);
    else if (!weights)
        rc = fail(err,
                  "vLLM reads safetensors, and those of %.300s are gone" REMEDY
                  "put them back, or set the engine to auto",
                  plan->card->source);
    if (rc == 0) {
        words_add(arguments, "%s", program);
        words_add_flag(arguments, "serve", weights);
        add_arguments(plan, arguments);
        add_variables(plan, variables);
        add_search_path(program, variables);
    }
    free(weights);
    free(program);
    free(named);
    return rc;
}

/* Each of its processes ends with a traceback, and only the first of them names the cause. */
static const char *find_cause(const char *log)
{
    const char *found = strstr(log, "Error: ");
    if (!found)
        found = strcasestr(log, "error: ");
    while (found && found > log && !strchr(" \n", found[-1]))
        found--;
    return found ? found : "it gave no reason";
}

static void diagnose(const char *log, const char *model, struct model_status *status)
{
    if (oom_recognize(log, NULL)) {
        diagnose_engine_failure(log, "loading it in vLLM", model, status);
        return;
    }
    const char *cause = find_cause(log);
    status->phase = PHASE_FAILED;
    err_set(&status->failure, ERR_MODEL_FAILED, "vLLM could not load %s (%.*s)", model,
            (int)strcspn(cause, "\n"), cause);
    err_advise(&status->failure,
               "`kennel logs` has its last lines; Kennel is tested with vLLM " VLLM_VERSION
               ", and `kennel model set NAME --engine kennel` serves the model without it");
}

static const struct milestone milestones[] = {
    {"", "vLLM is starting Python", 0, 0.15},
    {"non-default args", "vLLM is reading the model's settings", 0.15, 0.3},
    {"Initializing a V1 LLM engine", "vLLM is starting its workers", 0.3, 0.4},
    {"Loading safetensors", "vLLM is reading the weights", 0.4, 0.55},
    {"Loading weights took", "vLLM is preparing the model", 0.55, 0.6},
    {"torch.compile", "vLLM is compiling the model, which is quicker the next time", 0.6, 0.75},
    {"KV cache size", "vLLM is warming up", 0.75, 0.8},
    {"Capturing CUDA graphs", "vLLM is capturing CUDA graphs", 0.8, 0.95},
    {"init engine", "vLLM is starting its server", 0.95, 0.99},
    {0},
};

const struct child_kind vllm_child = {"vllm",     "VLLM_API_KEY", command,
                                      milestones, diagnose,       .stop_wait_ms = 3000};
