#include "eval/scorer.h"

#include "lib/common/job_call.h"
#include "lib/worker/protocol.h"

#include <ctype.h>
#include <stdio.h>

int scorer_resolve(struct server_client *server, const char *name, enum adapter_task task,
                   struct contestant *contestant, struct err *err)
{
    struct json *body = json_new_object();
    json_set_str(body, "model", name);
    json_set_bool(body, "edit", task == ADAPTER_EDITS);
    struct json *reply = job_call_server(server, WORKER_RESOLVE_PATH, body, err);
    if (!reply)
        return -1;
    STR_COPY(contestant->adapter, json_str(reply, "adapter", NULL));
    contestant->at_once = (int)json_int(reply, "at_once", 1);
    snprintf(contestant->name, sizeof contestant->name, "%s:%s", json_str(reply, "model", ""),
             json_str(reply, "adapter", ADAPTER_NONE));
    json_free(reply);
    return 0;
}

static char *copy_trimmed(const char *text, size_t len)
{
    for (; len > 0 && isspace((unsigned char)*text); len--)
        text++;
    while (len > 0 && isspace((unsigned char)text[len - 1]))
        len--;
    return xstrndup(text, len);
}

static struct attempt mark(const struct json *reply, const struct question *question)
{
    const char *text = json_str(reply, "text", "");
    struct hole hole = question->hole;
    char *suggested = copy_trimmed(text, strlen(text));
    char *expected = copy_trimmed(question->file->text + hole.start, hole.end - hole.start);
    struct attempt attempt = {
        .text = xstrdup(text),
        .lacks_loss = json_type(json_get(reply, "loss")) != JSON_NUMBER,
        .n_tokens = (int)json_int(reply, "tokens", 0),
        .latency_ms = json_number(reply, "latency_ms", 0),
        .retrieval_ms = json_number(reply, "retrieval_ms", 0),
        .values = {[MEASURE_LOSS] = json_number(reply, "loss", 0),
                   [MEASURE_EXACT_MATCH] = str_eq(suggested, expected),
                   [MEASURE_SIMILARITY] = eval_edit_similarity(suggested, expected),
                   [MEASURE_STOP] = json_bool(reply, "stopped", false)}};
    for (size_t i = 0; i < question->needs.count; i++)
        attempt.n_needs_met += need_is_met(question->needs.items[i], json_get(reply, "retrieved"));
    free(expected);
    free(suggested);
    return attempt;
}

int scorer_ask(struct server_client *server, const struct contestant *contestant,
               const struct question *question, struct attempt *attempt, struct err *err)
{
    const char *text = question->file->text;
    struct hole hole = question->hole;
    struct json *body = json_new_object();
    json_set_str(body, "model", contestant->name);
    json_set_str(body, "source", contestant->source);
    json_set_str(body, "path", question->file->path);
    json_set(body, "prefix", json_new_strn(text + question->top, hole.start - question->top));
    json_set(body, "line", json_new_strn(text + hole.start, hole.end - hole.start));
    if (question->is_edit)
        json_set_bool(body, "edit", true);
    else
        json_set(body, "suffix", json_new_strn(text + hole.end, question->bottom - hole.end));
    struct json *reply = job_call_server(server, WORKER_SCORE_PATH, body, err);
    if (!reply)
        return fail_within(err, "scoring %s", contestant->name);
    *attempt = mark(reply, question);
    json_free(reply);
    return 0;
}
