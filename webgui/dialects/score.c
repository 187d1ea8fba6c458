/* The routes of kennel-eval. A line is scored by two fills with one prompt, built as for an editor:
 * the first gives the suggestion and is timed, and the second, from that cache, the true line's
 * loss. They have the lowest priority, and are no part of anyone's usage. With a "source", the
 * prompt has what retrieval finds there in files other than the line's own. Another engine gives
 * no loss, and so gets only the first. With "edit", the prefix is a whole next-edit prompt, which
 * gets only its reply. */
#include "lib/common/clock.h"
#include "lib/prompt/fill.h"
#include "lib/worker/protocol.h"
#include "webgui/dialects/answer.h"
#include "webgui/dialects/dialects.h"
#include "webgui/dialects/models.h"
#include "webgui/http/http.h"
#include "webgui/queue/queue.h"
#include "webgui/retrieval/retrieval.h"

#define MAX_LINE_TOKENS 64
#define MAX_EDIT_TOKENS 4096
/* Lines that are scored side by side share their steps, and should leave slots for people. */
#define CPU_AT_ONCE 8
#define GPU_AT_ONCE 32
/* A token's loss is capped, so that an impossible one leaves the figures finite. */
#define MAX_TOKEN_LOSS 100.0

struct scoring {
    struct http_call *call;
    char model[128];
    struct task task; /* until it is submitted with the true line */
    char *line;       /* NULL where no loss can be had */
    struct retrieval retrieval;
    int64_t began_us, latency_us;
    struct run *run;
    struct answer answer;
};

static void scoring_free(void *context)
{
    struct scoring *scoring = context;
    if (scoring->run)
        run_cancel(scoring->run);
    task_release(&scoring->task);
    retrieval_release(&scoring->retrieval);
    free(scoring->line);
    answer_release(&scoring->answer);
    free(scoring);
}

static struct json *describe_score(const struct scoring *scoring)
{
    const struct choice *suggested = &scoring->answer.choices[0];
    const struct json *tokens = scoring->line ? suggested[1].logprobs : NULL;
    double loss = 0;
    JSON_EACH (token, tokens)
        loss += MIN(-json_number(token, "logprob", -MAX_TOKEN_LOSS), MAX_TOKEN_LOSS);
    struct json *body = json_new_object();
    json_set(body, "loss", scoring->line ? json_new_number(loss) : NULL);
    json_set_int(body, "tokens", (int64_t)json_count(tokens));
    json_set_str(body, "text", buf_str(&suggested->text));
    json_set_bool(body, "stopped", suggested->reason == FINISH_END);
    json_set_number(body, "latency_ms", (double)scoring->latency_us / 1000);
    json_set_number(body, "retrieval_ms", scoring->retrieval.took_ms);
    return retrieval_report(&scoring->retrieval, body);
}

static void receive(void *context, const struct result *result);

static void submit(struct scoring *scoring, struct task *task)
{
    struct err err;
    answer_add_choices(&scoring->answer, 1, true);
    scoring->run = queue_submit(scoring->model, task, (struct sink){receive, scoring}, &err);
    if (scoring->run)
        return;
    http_fail(scoring->call, &err);
    scoring_free(scoring);
}

static void receive(void *context, const struct result *result)
{
    struct scoring *scoring = context;
    answer_add(&scoring->answer, scoring->answer.n_choices - 1, result);
    if (!result_is_last(result))
        return;
    scoring->run = NULL;
    bool has_suggested = result->type == RESULT_DONE && scoring->answer.n_choices == 1;
    if (has_suggested)
        scoring->latency_us = monotonic_us() - scoring->began_us;
    if (has_suggested && scoring->line) {
        scoring->task.reference = xstrdup(scoring->line);
        submit(scoring, &scoring->task);
        return;
    }
    if (result->type == RESULT_DONE)
        http_reply_json(scoring->call, 200, describe_score(scoring));
    else
        http_fail(scoring->call, result->error);
    scoring_free(scoring);
}

static struct task line_task(const struct json *body, const struct adapter *adapter)
{
    bool edits = json_bool(body, "edit", false);
    struct task task = task_new(edits ? TASK_RAW : TASK_FILL);
    task.user = xstrdup("evaluation");
    task.background = true;
    task.sampling.temperature = 0;
    task.max_tokens = MAX_LINE_TOKENS;
    adapters_apply(adapter, &task);
    if (edits) {
        task_add_text(&task, json_str(body, "prefix", ""));
        task.max_tokens += (int)MIN(strlen(json_str(body, "line", "")) / 2, MAX_EDIT_TOKENS);
        return task;
    }
    task.fill.path = xstrdup(json_str(body, "path", NULL));
    task.fill.prefix = xstrdup(json_str(body, "prefix", ""));
    task.fill.suffix = xstrdup(json_str(body, "suffix", ""));
    task_add_stop(&task, "\n");
    return task;
}

/* The model that the body names; or NULL, and the call has been refused. */
static const struct model *named_model(struct http_call *call, const struct json **body,
                                       const struct adapter **adapter)
{
    struct err err;
    *body = http_json(call, &err);
    enum role role = json_bool(*body, "edit", false) ? ROLE_EDIT : ROLE_COMPLETION;
    const struct model *model =
        *body ? models_resolve(json_str(*body, "model", NULL), role, NULL, adapter, &err) : NULL;
    if (model && retrieval_check_model(model, &err) == 0)
        return model;
    http_fail(call, &err);
    return NULL;
}

static void suggest(void *context)
{
    struct scoring *scoring = context;
    if (scoring->task.kind == TASK_FILL)
        fill_anchor_at_line(&scoring->task.fill);
    struct task suggestion = task_copy(&scoring->task);
    scoring->run = NULL;
    submit(scoring, &suggestion);
}

static void retrieve_and_suggest(struct scoring *scoring, const struct model *model)
{
    struct err err;
    scoring->run =
        retrieval_add_to_fill(model, &scoring->retrieval, &scoring->task, suggest, scoring, &err);
    if (scoring->run)
        return;
    http_fail(scoring->call, &err);
    scoring_free(scoring);
}

static void post_score(struct http_call *call)
{
    const struct json *body;
    const struct adapter *adapter;
    const struct model *model = named_model(call, &body, &adapter);
    if (!model)
        return;
    struct scoring *scoring = xcalloc(1, sizeof *scoring);
    scoring->call = call;
    struct err ignored;
    STR_COPY(scoring->model, model->name);
    scoring->task = line_task(body, adapter);
    scoring->line =
        scoring->task.kind == TASK_FILL && fleet_check_takes_adapters(model, &ignored) == 0
            ? xstrdup(json_str(body, "line", ""))
            : NULL;
    scoring->retrieval.source = json_str(body, "source", NULL);
    scoring->retrieval.without_file = json_str(body, "path", NULL);
    scoring->began_us = monotonic_us();
    http_on_close(call, scoring_free, scoring);
    if (scoring->retrieval.source)
        retrieve_and_suggest(scoring, model);
    else
        suggest(scoring);
}

static void post_resolve(struct http_call *call)
{
    const struct json *body;
    const struct adapter *adapter;
    const struct model *model = named_model(call, &body, &adapter);
    if (!model)
        return;
    struct json *reply = json_new_object();
    json_set_str(reply, "model", model->name);
    bool is_rival =
        adapter && (adapter->facts.task == ADAPTER_EDITS || !json_bool(body, "edit", false));
    json_set_str(reply, "adapter", is_rival ? adapter->name : NULL);
    json_set_int(reply, "at_once", model->planned_gpu_bytes ? GPU_AT_ONCE : CPU_AT_ONCE);
    http_reply_json(call, 200, reply);
}

const struct route score_routes[] = {
    {"POST", WORKER_RESOLVE_PATH, ACCESS_WORKER, post_resolve, NULL, NULL},
    {"POST", WORKER_SCORE_PATH, ACCESS_WORKER, post_score, NULL, NULL},
    {0},
};
