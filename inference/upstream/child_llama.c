/* A plan as llama-server's command line and environment. */
#include <ctype.h>
#include <unistd.h>

#include "inference/diagnosis.h"
#include "inference/upstream/child_kind.h"
#include "lib/card/engine.h"
#include "lib/common/file.h"
#include "lib/common/paths.h"
#include "lib/plan/oom.h"
#include "lib/plan/plan.h"

#define SPARE_HTTP_THREADS 4
#define KERNELS_FILE "kennel-kernels.so"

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
        words_add_flag(arguments, "--device", settings->n_gpus ? names.data : "none");
    words_add_number(arguments, "--n-gpu-layers", settings->n_gpus ? settings->gpu_layers : 0);
    if (settings->n_gpus)
        words_add_flag(arguments, "--tensor-split", split.data);
    if (settings->n_gpus && settings->cpu_expert_layers)
        words_add_number(arguments, "--n-cpu-moe", settings->cpu_expert_layers);
    buf_release(&names);
    buf_release(&split);
}

static void add_arguments(const struct card *card, const struct load_settings *settings,
                          struct words *arguments)
{
    int batch = MAX(settings->micro_batch, settings->parallel);
    words_add_flag(arguments, "--model", card->path);
    words_add_flag(arguments, "--host", CHILD_SOCKET_NAME);
    words_add_number(arguments, "--ctx-size", MAX(settings->cache_tokens, settings->context));
    words_add_number(arguments, "--parallel", settings->parallel);
    words_add_number(arguments, "--batch-size", batch);
    words_add_number(arguments, "--ubatch-size", batch);
    words_add_number(arguments, "--threads", settings->threads);
    words_add_flag(arguments, "--cache-type-k", kv_type_name(settings->kv_type));
    words_add_flag(arguments, "--cache-type-v", kv_type_name(settings->kv_type));
    words_add_number(arguments, "--cache-ram", settings->host_cache_bytes / MIB);
    words_add_flag(arguments, "--flash-attn", "on");
    add_gpus(settings, arguments);
    static const char *const switches[] = {"--kv-unified", "--jinja", "--no-slots", "--offline"};
    for (size_t i = 0; i < ARRAY_LEN(switches); i++)
        words_add(arguments, "%s", switches[i]);
    if (settings->embedding)
        words_add(arguments, "--embedding");
}

/* Options whose flags come and go between releases. A server passes over a variable that it does
 * not know, where an unknown flag would stop it. */
static void add_variables(const struct load_settings *settings, struct words *variables)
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

static void prepend(struct words *variables, const char *name, const char *value)
{
    const char *inherited = getenv(name);
    words_add(variables, "%s=%s%s%s", name, value, str_empty(inherited) ? "" : ":",
              inherited ? inherited : "");
}

/* The packaged server needs its own C++ runtime, and has no vector kernels but Kennel's. Those are
 * named without their folder, since LD_PRELOAD is split at spaces. */
static void add_packaged_variables(const char *program, struct words *variables)
{
    char *bin = path_folder(program), *kernels = shipped_path(KERNELS_FILE);
    char *shared = path_folder(kernels), *folders = xasprintf("%s:%s/../lib:%s", bin, bin, shared);
    prepend(variables, "LD_LIBRARY_PATH", folders);
    if (file_exists(kernels))
        prepend(variables, "LD_PRELOAD", KERNELS_FILE);
    free(folders);
    free(shared);
    free(kernels);
    free(bin);
}

static int command(const struct child_plan *plan, struct words *arguments, struct words *variables,
                   struct err *err)
{
    char *named = llama_server_path(), *program = path_absolute(named);
    int rc = access(program, X_OK) < 0 ? fail_errno(err, "cannot run %s", program) : 0;
    if (rc < 0)
        err_set(err, err->code, "%s" REMEDY "%s", err->message,
                llama_server_is_packaged()
                    ? "build Kennel again with a network, or start it with --llama-server FILE"
                    : "name a llama-server in --llama-server or " LLAMA_SERVER_VARIABLE);
    words_add(arguments, "%s", program);
    add_arguments(plan->card, plan->settings, arguments);
    add_variables(plan->settings, variables);
    if (llama_server_is_packaged())
        add_packaged_variables(program, variables);
    free(program);
    free(named);
    return rc;
}

/* llama-server gives up with status 1 on a model that it cannot load, and says why. */
static void diagnose(const char *log, const char *model, struct model_status *status)
{
    const char *error = strcasestr(log, "error");
    while (error && error > log && error[-1] != '\n')
        error--;
    diagnose_engine_failure(error && !oom_recognize(log, NULL) ? error : log,
                            "loading it in llama-server", model, status);
    if (status->phase == PHASE_FAILED)
        err_set(&status->failure, status->failure.code,
                "%s" REMEDY "check the file, or start Kennel with --llama-server FILE, naming a "
                "newer one; `kennel logs` has its last lines",
                err_cause(&status->failure).text);
}

static const struct milestone milestones[] = {{"", "llama-server is reading the weights", 0, 0.99},
                                              {0}};

const struct child_kind llama_server_child = {"llama-server", "LLAMA_API_KEY", command, milestones,
                                              .diagnose = diagnose};
