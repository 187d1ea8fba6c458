#include "webgui/dialects/metering.h"

#include "lib/common/clock.h"
#include "lib/common/hash.h"
#include "lib/common/language.h"
#include "webgui/access/access.h"
#include "webgui/access/allowance.h"
#include "webgui/http/call.h"
#include "webgui/records/acceptance.h"
#include "webgui/records/activity.h"
#include "webgui/records/metrics.h"
#include "webgui/records/usage.h"
#include "webgui/typing/flight.h"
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
    struct task_usage accepted;
    int n_generated[TASK_MAX_CHOICES];
    struct offering offering;
    struct offer *last_offer; /* NULL unless it is an editor's suggestion */
    bool kept_last;
};

/* By the hash of a user and a path. Two that meet here cost an estimate one sample. */
static struct offer offers[16384];

static const char *usage_kind(const struct task *task)
{
    static const char *const kinds[N_TASK_KINDS] = {[TASK_FILL] = "completion",
                                                    [TASK_RAW] = "completion",
                                                    [TASK_CHAT] = "chat",
                                                    [TASK_EMBED] = "embedding"};
    bool only_warms_cache = task->max_tokens == 0 && task->kind != TASK_EMBED;
    return only_warms_cache ? NULL : kinds[task->kind];
}

static void record_usage(const struct usage_record *record)
{
    usage_add(record);
    metrics_add(record);
    activity_add(record);
}

/* The model's name is the client's own text until it has been found, so it is no label. */
static void record_refusal(const struct caller *caller, const char *model, const char *kind)
{
    char language[LANGUAGE_SIZE];
    language_name(NULL, NULL, language);
    if (kind)
        record_usage(
            &(struct usage_record){"", caller->name, model, language, kind, USAGE_REFUSED});
}

void metering_note_refusal(const struct http_call *call, const struct err *err)
{
    /* These come before the caller is known, if at all. */
    bool is_early =
        err->code == ERR_METHOD || err->code == ERR_UNAUTHORIZED || err->code == ERR_FORBIDDEN;
    bool is_stranger = call->caller.kind == CALLER_ANONYMOUS && (is_early || access_needs_keys());
    if (call->route && !call->is_metered && !is_stranger)
        record_refusal(&call->caller, "", call->route->usage);
}

/* What a run that has no DONE is known to have taken. */
static struct task_usage tokens_so_far(const struct metered_run *metered)
{
    struct task_usage tokens = {metered->accepted.prompt_tokens, metered->accepted.cached_tokens};
    for (size_t i = 0; i < TASK_MAX_CHOICES; i++)
        tokens.completion_tokens += metered->n_generated[i];
    return tokens;
}

/* Records the request, and frees it. */
static void settle(struct metered_run *metered, enum usage_outcome outcome,
                   struct task_usage tokens)
{
    int64_t n_read = MAX((int64_t)tokens.prompt_tokens - tokens.cached_tokens, 0);
    allowance_end(&metered->caller, metered->kind ? n_read + tokens.completion_tokens : 0);
    struct usage_record record = {
        .id = metered->id,
        .user = metered->caller.name,
        .model = metered->model,
        .language = metered->language,
        .kind = metered->kind,
        .outcome = outcome,
        .tokens = tokens,
        .offered = offering_end(&metered->offering, metered->last_offer, outcome == USAGE_ANSWERED,
                                monotonic_ms()),
        .kept_last = metered->kept_last,
    };
    if (outcome == USAGE_ANSWERED) {
        record.total_ms = (double)(monotonic_us() - metered->began_us) / 1000;
        record.first_token_ms = CLAMP(record.total_ms - tokens.decode_ms, 0, record.total_ms);
    }
    if (record.kind)
        record_usage(&record);
    free(metered);
}

static void cancel_metered(struct run *run)
{
    struct metered_run *metered = CONTAINER_OF(run, struct metered_run, run);
    run_cancel(metered->inner);
    settle(metered, USAGE_CANCELLED, tokens_so_far(metered));
}

/* An engine that does not count as it goes sends about a token a piece. */
static void count_piece(struct metered_run *metered, const struct result *result)
{
    int *n_generated = &metered->n_generated[CLAMP(result->index, 0, TASK_MAX_CHOICES - 1)];
    *n_generated = result->n_generated ? result->n_generated : *n_generated + 1;
    if (result->type == RESULT_TEXT && result->index == 0)
        offering_add_text(&metered->offering, result->text);
}

static void pass_result(void *context, const struct result *result)
{
    struct metered_run *metered = context;
    struct sink sink = metered->sink;
    metered->skipped |= result_is_skip(result);
    if (result->type == RESULT_ACCEPTED)
        metered->accepted = result->usage;
    else if (result->type == RESULT_DONE)
        settle(metered, metered->skipped ? USAGE_CANCELLED : USAGE_ANSWERED, result->usage);
    else if (result->type == RESULT_ERROR)
        settle(metered, USAGE_FAILED, tokens_so_far(metered));
    else if (result->type == RESULT_TEXT || result->type == RESULT_REASONING ||
             result->type == RESULT_CALL)
        count_piece(metered, result);
    sink.receive(sink.context, result);
}

static void follow_offer(struct metered_run *metered, const struct task *task)
{
    if (task->kind != TASK_FILL || task_is_exact(task) || !metered->kind)
        return;
    uint64_t place = str_hash(str_hash(0, task->user), span_of(task->fill.path).text);
    metered->last_offer = &offers[place % ARRAY_LEN(offers)];
    metered->kept_last =
        offering_begin(&metered->offering, metered->last_offer, task->fill.prefix, monotonic_ms());
}

/* A prefix keeps a name or an address from ever meeting a key's number. */
static char *user_of(const struct caller *caller)
{
    if (caller->key_id)
        return xasprintf("key %" PRId64, caller->key_id);
    return xasprintf("%s %s", caller->kind == CALLER_ANONYMOUS ? "address" : "person",
                     caller->name);
}

struct run *metering_start(struct metering_request request, struct task *task, struct sink sink,
                           struct err *err)
{
    const struct caller *caller = http_caller(request.call);
    request.call->is_metered = true;
    if (task_check(task, err) < 0 || allowance_begin(caller, err) < 0) {
        record_refusal(caller, request.model->name, usage_kind(task));
        task_release(task);
        return NULL;
    }
    typing_take_apart(request.model, task);
    struct metered_run *metered = xmalloc(sizeof *metered);
    *metered = (struct metered_run){.run.cancel = cancel_metered,
                                    .sink = sink,
                                    .caller = *caller,
                                    .kind = usage_kind(task),
                                    .began_us = monotonic_us()};
    STR_COPY(metered->id, request.id);
    STR_COPY(metered->model, request.model->name);
    language_name(task->fill.language, task->fill.path, metered->language);
    free(task->user);
    task->user = user_of(caller);

    struct sink through = {pass_result, metered};
    if (request.is_excluded) {
        struct suggestion nothing = {.reason = FINISH_EXCLUDED};
        metered->inner = flight_replay(&nothing, task->n_choices, through);
        task_release(task);
    } else {
        follow_offer(metered, task);
        metered->inner =
            retrieval_submit(caller, request.model, request.retrieval, task, through, err);
    }
    if (metered->inner)
        return &metered->run;
    settle(metered, USAGE_FAILED, (struct task_usage){0});
    return NULL;
}
