#include "webgui/tuning/chore.h"

#include <stdio.h>
#include <unistd.h>

#include "lib/common/fields.h"
#include "webgui/fleet/verdict.h"
#include "webgui/records/events.h"
#include "webgui/tuning/tuning.h"

#define POLL_MS 100
#define MAX_CRASHES 3
#define MAX_REPORT_BYTES MIB

static const struct field trouble_fields[] = {
    FIELD(struct trouble, code, FIELD_CHARS),
    FIELD(struct trouble, cause, FIELD_CHARS),
    FIELD(struct trouble, remedy, FIELD_CHARS),
    {0},
};

void trouble_set(struct trouble *trouble, const struct err *err, const char *remedy)
{
    STR_COPY(trouble->code, err_code_name(err->code));
    STR_COPY(trouble->cause, err->message);
    STR_COPY(trouble->remedy, remedy);
}

struct json *trouble_to_json(const struct trouble *trouble)
{
    if (!trouble->cause[0])
        return json_new_null();
    struct json *json = json_new_object();
    fields_to_json(trouble_fields, trouble, json);
    return json;
}

void trouble_from_json(const struct json *json, struct trouble *trouble)
{
    struct err err;
    *trouble = (struct trouble){0};
    fields_from_json(trouble_fields, trouble, json, &err);
}

void chore_init(struct chore *chore, const char *template, const char *name, char *report_path)
{
    *chore = (struct chore){.template = template};
    chore->report_path = report_path;
    derived_job_init(&chore->job, template, name);
}

void chore_release(struct chore *chore)
{
    unlink(chore->report_path);
    free(chore->report_path);
    json_free(chore->report);
}

bool chore_is_idle(const struct chore *chore)
{
    return chore->job.state == DERIVED_NONE;
}

int chore_start(struct chore *chore, const char *const *arguments, struct json *keys,
                struct err *err)
{
    unlink(chore->report_path);
    json_free(chore->report);
    chore->report = NULL;
    struct json *words = json_new_array();
    json_push(words, json_new_str("--data"));
    json_push(words, json_new_str("%DATA%"));
    for (; *arguments; arguments++)
        json_push(words, json_new_str(*arguments));
    tuning_step_within(POLL_MS);
    return derived_job_write(&chore->job, chore->template, words, keys, err);
}

void chore_stop(struct chore *chore)
{
    if (chore->job.state != DERIVED_ACTIVE)
        return;
    derived_job_drop(&chore->job);
    tuning_step_soon();
}

static void read_report(struct chore *chore)
{
    struct err err;
    struct json *report = json_parse_file(chore->report_path, MAX_REPORT_BYTES, &err);
    if (!report)
        return;
    json_free(chore->report);
    chore->report = report;
    double progress = json_number(report, "progress", 0);
    if (progress > chore->best_progress) {
        chore->best_progress = progress;
        chore->crashes = 0;
    }
}

/* Fills *trouble, and returns whether another start may go better. */
static bool judge_failure(const struct chore *chore, const struct json *status,
                          struct trouble *trouble)
{
    trouble_from_json(chore->report, trouble);
    if (trouble->cause[0])
        return false;
    char program[32];
    snprintf(program, sizeof program, "kennel-%s", chore->template);
    const struct json *exit = json_get(status, "last_exit");
    struct verdict verdict = verdict_of_exit(exit, NULL, program);
    if (json_type(exit) == JSON_NULL) {
        verdict.kind = VERDICT_FAILED;
        STR_COPY(verdict.cause, json_str(status, "error", "its job did not start"));
    }
    bool lacked_memory = verdict.kind == VERDICT_OUT_OF_MEMORY;
    STR_COPY(trouble->code, err_code_name(lacked_memory ? ERR_OUT_OF_MEMORY : ERR_INTERNAL));
    STR_COPY(trouble->cause, verdict.cause);
    snprintf(trouble->remedy, sizeof trouble->remedy, "%ssee `kennel logs %s`",
             lacked_memory ? "free some memory and try again; for more, " : "", chore->job.name);
    return verdict.kind != VERDICT_FAILED && !lacked_memory;
}

static enum chore_news take_end(struct chore *chore, struct trouble *trouble)
{
    const struct json *status = derived_job_status(&chore->job);
    bool succeeded = str_eq(json_str(status, "state", NULL), "done");
    struct trouble found;
    chore_stop(chore);
    if (!succeeded && judge_failure(chore, status, &found) && ++chore->crashes < MAX_CRASHES) {
        event_add(EVENT_WARNING, "crashed", NULL, NULL, "%s: %s; starting it again",
                  chore->job.name, found.cause);
        return CHORE_NO_NEWS;
    }
    chore->crashes = 0;
    chore->best_progress = 0;
    if (succeeded)
        return CHORE_EXITED;
    *trouble = found;
    return CHORE_FAILED;
}

enum chore_news chore_follow(struct chore *chore, struct trouble *trouble)
{
    if (chore_is_idle(chore))
        return CHORE_NO_NEWS;
    tuning_step_within(POLL_MS);
    derived_job_follow(&chore->job);
    read_report(chore);
    if (chore->job.state != DERIVED_ACTIVE || !derived_job_has_ended(&chore->job))
        return CHORE_NO_NEWS;
    return take_end(chore, trouble);
}
