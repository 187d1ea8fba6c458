#include "webgui/retrieval/settings.h"

#include "lib/common/units.h"
#include "lib/prompt/fill.h"
#include "webgui/core/config.h"
#include "webgui/retrieval/retrieval.h"

#define CPU_FILL_TOKENS 512
#define GPU_FILL_TOKENS 2048
#define MAX_FILL_TOKENS 8192
#define CPU_CHAT_TOKENS 1024
#define GPU_CHAT_TOKENS 4096
#define UNKNOWN_CONTEXT 4096

struct retrieval_settings retrieval_settings = {
    .for_completions = true,
    .wait_ms = 250,
    .pause_ms = 3000,
};

int retrieval_start(struct err *err)
{
    struct retrieval_settings *settings = &retrieval_settings;
    const char *tokens = getenv("KENNEL_RETRIEVAL_TOKENS");
    if (!str_empty(tokens) &&
        parse_int(tokens, 1, MAX_FILL_TOKENS, &settings->fill_tokens, err) < 0)
        return fail_within(err, "KENNEL_RETRIEVAL_TOKENS");
    if (env_bool("KENNEL_RETRIEVAL", &settings->for_completions, err) < 0 ||
        env_duration("KENNEL_RETRIEVAL_WAIT", &settings->wait_ms, err) < 0)
        return -1;
    return env_duration("KENNEL_RETRIEVAL_PAUSE", &settings->pause_ms, err);
}

int retrieval_context(const struct model *model)
{
    return model->context > 0 ? model->context : UNKNOWN_CONTEXT;
}

static bool is_on_gpu(const struct model *model)
{
    return model->status.on_gpu || model->planned_gpu_bytes > 0;
}

int retrieval_fill_budget(const struct model *model)
{
    int usual = is_on_gpu(model) ? GPU_FILL_TOKENS : CPU_FILL_TOKENS;
    int wanted = retrieval_settings.fill_tokens ? (int)retrieval_settings.fill_tokens : usual;
    return MIN(wanted, (int)fill_snippet_tokens(retrieval_context(model)));
}

int retrieval_chat_budget(const struct model *model)
{
    int usual = is_on_gpu(model) ? GPU_CHAT_TOKENS : CPU_CHAT_TOKENS;
    return MIN(usual, retrieval_context(model) / 4);
}
