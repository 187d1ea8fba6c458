#include "webgui/dialects/metering.h"

#include "lib/common/clock.h"
#include "lib/common/language.h"
#include "webgui/access/keys.h"
#include "webgui/records/activity.h"
#include "webgui/records/metrics.h"
#include "webgui/records/usage.h"
#include "webgui/typing/typing.h"

#include <inttypes.h>

struct metered_run {
    struct run run, *inner;
    struct sink sink;
    struct caller caller;
    char id[64], model[128], language[LANGUAGE_SIZE];
    const char *kind; /* NULL for what is not counted, such as tokenising */
    int64_t began_us;
    bool skipped;
};

static const char *usage_kind(const struct task *task)
{
    static const char *const kinds[N_TASK_KINDS] = {[TASK_FILL] = "completion",
                                                    [TASK_RAW] = "completion",
                                                    [TASK_CHAT] = "chat",
                                                    [TASK_EMBED] = "embedding"};
    bool only_warms_cache = task->max_tokens == 0 && task->kind != TASK_EMBED;
    return only_warms_cache ? NULL : kinds[task->kind];
}

static struct key *key_of(const struct caller *caller)
{
    return caller->kind == CALLER_KEY ? keys_find_by_id(caller->key_id) : NULL;
}

/* Records the request, and frees it. `tokens` may be NULL. */
static void settle(struct metered_run *metered, enum usage_outcome outcome,
                   const struct task_usage *tokens)
{
    struct key *key = key_of(&metered->caller);
    if (key)
        key_end_request(key);
    struct usage_record record = {
        .id = metered->id,
        .user = metered->caller.name,
        .model = metered->model,
        .language = metered->language,
        .kind = metered->kind,
        .outcome = outcome,
    };
    if (tokens) {
        record.tokens = *tokens;
        record.total_ms = (double)(monotonic_us() - metered->began_us) / 1000;
        record.first_token_ms = CLAMP(record.total_ms - tokens->decode_ms, 0, record.total_ms);
    }
    if (record.kind) {
        usage_add(&record);
        metrics_add(&record);
        activity_add(&record);
    }
    free(metered);
}

static void cancel_metered(struct run *run)
{
    struct metered_run *metered = CONTAINER_OF(run, struct metered_run, run);
    run_cancel(metered->inner);
    settle(metered, USAGE_CANCELLED, NULL);
}

static void pass_result(void *context, const struct result *result)
{
    struct metered_run *metered = context;
    struct sink sink = metered->sink;
    metered->skipped |= result_is_skip(result);
    if (result->type == RESULT_DONE && metered->skipped)
        settle(metered, USAGE_CANCELLED, NULL);
    else if (result->type == RESULT_DONE)
        settle(metered, USAGE_ANSWERED, &result->usage);
    else if (result->type == RESULT_ERROR)
        settle(metered, USAGE_FAILED, NULL);
    sink.receive(sink.context, result);
}

/* A prefix keeps a name or an address from ever meeting a key's number. */
static char *user_of(const struct caller *caller)
{
    if (caller->kind == CALLER_KEY)
        return xasprintf("key %" PRId64, caller->key_id);
    return xasprintf("%s %s", caller->kind == CALLER_ANONYMOUS ? "address" : "person",
                     caller->name);
}

struct run *metering_start(const struct caller *caller, const struct model *model, const char *id,
                           struct task *task, struct retrieval *retrieval, struct sink sink,
                           struct err *err)
{
    struct key *key = key_of(caller);
    if (task_check(task, err) < 0 || (key && key_begin_request(key, monotonic_ms(), err) < 0)) {
        task_release(task);
        return NULL;
    }
    typing_take_apart(model, task);
    struct metered_run *metered = xmalloc(sizeof *metered);
    *metered = (struct metered_run){.run.cancel = cancel_metered,
                                    .sink = sink,
                                    .caller = *caller,
                                    .kind = usage_kind(task),
                                    .began_us = monotonic_us()};
    STR_COPY(metered->id, id);
    STR_COPY(metered->model, model->name);
    language_name(task->fill.language, task->fill.path, metered->language);
    free(task->user);
    task->user = user_of(caller);

    metered->inner =
        retrieval_submit(caller, model, retrieval, task, (struct sink){pass_result, metered}, err);
    if (metered->inner)
        return &metered->run;
    settle(metered, USAGE_FAILED, NULL);
    return NULL;
}
