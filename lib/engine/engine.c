#include "lib/engine/engine.h"

#include "lib/common/buf.h"
#include "lib/kernels/kernels.h"

#include <llama.h>
#include <pthread.h>

#define COMPLAINTS_MAX (8 * KIB)

/* The engine's log callback is global, and a GPU back end may call it from a thread of its own. */
static struct {
    pthread_mutex_t lock;
    struct buf line, errors, warnings, complaints;
    enum ggml_log_level level;
    engine_log_fn *watch;
    void *context;
} heard = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void take_line(const char *line)
{
    struct buf *kept = heard.level == GGML_LOG_LEVEL_ERROR  ? &heard.errors
                       : heard.level == GGML_LOG_LEVEL_WARN ? &heard.warnings
                                                            : NULL;
    if (kept && *line && kept->len < COMPLAINTS_MAX)
        buf_printf(kept, "%s\n", line);
    if (heard.watch)
        heard.watch(heard.context, line);
}

static void hear(enum ggml_log_level level, const char *text, void *unused)
{
    (void)unused;
    pthread_mutex_lock(&heard.lock);
    if (level != GGML_LOG_LEVEL_CONT)
        heard.level = level;
    buf_add_str(&heard.line, text);
    for (char *end; heard.line.len && (end = strchr(heard.line.data, '\n'));) {
        *end = '\0';
        take_line(heard.line.data);
        buf_consume(&heard.line, (size_t)(end - heard.line.data) + 1);
    }
    pthread_mutex_unlock(&heard.lock);
}

const char *engine_start(bool use_gpus)
{
    llama_log_set(hear, NULL);
    /* ggml would start a debugger on a failed assertion, and bury the cause in its output. */
    setenv("GGML_NO_BACKTRACE", "1", 0);
    if (!use_gpus)
        setenv("GGML_DISABLE_VULKAN", "1", 1);
    llama_backend_init();
    /* MKL would open 175 MiB more at the first large batch, and exit if those files are missing. */
    ggml_backend_reg_t blas = ggml_backend_reg_by_name("BLAS");
    if (blas)
        ggml_backend_unload(blas);
    /* A libllama whose back ends are separate files has none until they are looked for. */
    if (!ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU))
        ggml_backend_load_all();
    return kernels_register();
}

void engine_watch_log(engine_log_fn *watch, void *context)
{
    pthread_mutex_lock(&heard.lock);
    heard.watch = watch;
    heard.context = context;
    pthread_mutex_unlock(&heard.lock);
}

const char *engine_complaints(void)
{
    pthread_mutex_lock(&heard.lock);
    buf_truncate(&heard.complaints, 0);
    buf_printf(&heard.complaints, "%s%s", buf_str(&heard.errors), buf_str(&heard.warnings));
    pthread_mutex_unlock(&heard.lock);
    return buf_str(&heard.complaints);
}

void engine_forget_complaints(void)
{
    pthread_mutex_lock(&heard.lock);
    buf_truncate(&heard.errors, 0);
    buf_truncate(&heard.warnings, 0);
    pthread_mutex_unlock(&heard.lock);
}
