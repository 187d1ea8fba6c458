#include "webgui/admin/health.h"

#include "lib/common/units.h"
#include "webgui/records/metrics.h"

enum level { ERROR, WARNING, N_LEVELS };
static const char *const levels[N_LEVELS] = {"error", "warning"};

enum kind { DEVICE, MODEL, ENDPOINT, ALIAS, HOST, DEGRADED, SOURCE, JOB, SET_UP, N_KINDS };
static const char *const kinds[N_KINDS] = {"device",   "model",  "endpoint", "alias", "host",
                                           "degraded", "source", "job",      "set_up"};

struct findings {
    struct json *problems[N_LEVELS];
};

PRINTF_LIKE(5, 6)
static void add(struct findings *found, enum level level, enum kind kind, const char *subject,
                const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *message = xvasprintf(format, args);
    va_end(args);
    struct json *problem = json_push_object(found->problems[level]);
    json_set_str(problem, "level", levels[level]);
    json_set_str(problem, "kind", kinds[kind]);
    json_set_str(problem, "subject", subject);
    json_set_str(problem, "message", message);
    free(message);
}

static bool has(const struct json *object, const char *key, const char *text)
{
    return str_eq(json_str(object, key, NULL), text);
}

static const char *name_of(const struct json *object)
{
    return json_str(object, "name", "");
}

static bool has_a_machine(const struct json *model, const struct json *hosts)
{
    JSON_EACH (host, hosts)
        JSON_EACH (replica, has(host, "state", "lost") ? NULL : json_get(host, "models"))
            if (has(replica, "model", name_of(model)))
                return true;
    return json_bool(json_get(model, "placement"), "on_server", true);
}

static void judge_model(struct findings *found, const struct json *model, const struct json *hosts)
{
    const char *name = name_of(model);
    enum kind kind = json_get(model, "endpoint") ? ENDPOINT : MODEL;
    if (has(model, "phase", "failed"))
        add(found, ERROR, kind, name, "%s has failed", name);
    else if (has(model, "phase", "out of memory"))
        add(found, ERROR, kind, name, "%s ran out of memory", name);
    else if (json_get(model, "cause") && has(model, "phase", "waiting"))
        add(found, ERROR, kind, name, "%s cannot reach its endpoint", name);
    else if (json_get(model, "cause"))
        add(found, ERROR, kind, name, "%s failed its last request", name);
    else if (has(model, "phase", "waiting") && json_get(model, "path") &&
             !has_a_machine(model, hosts))
        add(found, ERROR, MODEL, name, "%s has no host that may run it", name);
    else if (json_bool(model, "degraded", false))
        add(found, WARNING, DEGRADED, name, "%s is working with lower settings", name);
    else if (json_bool(model, "stand_in", false))
        add(found, WARNING, DEGRADED, name, "%s stands in for a default that the hub refused",
            name);
}

/* One that cannot move still answers from where it is. */
static void judge_alias(struct findings *found, const struct json *alias)
{
    bool answers = json_get(alias, "pending") && json_get(alias, "target");
    if (json_get(alias, "error"))
        add(found, answers ? WARNING : ERROR, ALIAS, name_of(alias), "the alias %s %s",
            name_of(alias), answers ? "cannot move" : "does not work");
}

static void judge_host(struct findings *found, const struct json *host)
{
    const char *name = name_of(host);
    if (has(host, "state", "lost")) {
        add(found, WARNING, HOST, name, "the host %s is out of contact", name);
        return;
    }
    if (json_get(host, "gpu_error"))
        add(found, WARNING, HOST, name, "the host %s cannot use a GPU", name);
    JSON_EACH (replica, json_get(host, "models"))
        if (has(replica, "phase", "failed"))
            add(found, WARNING, HOST, name, "%s has failed on the host %s",
                json_str(replica, "model", ""), name);
    JSON_EACH (adapter, json_get(host, "missing_adapters"))
        if (json_get(adapter, "error"))
            add(found, WARNING, HOST, name, "the host %s cannot fetch the adapter %s", name,
                name_of(adapter));
}

static void judge_source(struct findings *found, const struct json *source)
{
    if (json_get(source, "error") || json_get(json_get(source, "index"), "error"))
        add(found, WARNING, SOURCE, name_of(source), "the source %s could not be %s",
            name_of(source), json_get(source, "error") ? "read" : "indexed");
}

/* What a derived job's failure means is told by its model, source or run. */
static void judge_job(struct findings *found, const struct json *job)
{
    bool fails =
        json_get(job, "error") || has(job, "state", "failed") || has(job, "state", "backoff");
    if (fails && !str_starts_with(name_of(job), "kennel-"))
        add(found, WARNING, JOB, name_of(job), "the job %s is in error", name_of(job));
}

static void judge_all(struct findings *found, const struct json *status)
{
    JSON_EACH (device, json_get(status, "devices"))
        if (has(device, "kind", "gpu") && str_empty(json_str(device, "backend", NULL)))
            add(found, ERROR, DEVICE, json_str(device, "id", ""), "Kennel cannot use the GPU %s",
                name_of(device));
    JSON_EACH (model, json_get(status, "models"))
        judge_model(found, model, json_get(status, "hosts"));
    JSON_EACH (alias, json_get(status, "aliases"))
        judge_alias(found, alias);
    JSON_EACH (host, json_get(status, "hosts"))
        judge_host(found, host);
    JSON_EACH (source, json_get(status, "sources"))
        judge_source(found, source);
    JSON_EACH (job, json_get(status, "jobs"))
        judge_job(found, job);
    JSON_EACH (warning, json_get(status, "warnings"))
        add(found, WARNING, SET_UP, json_str(warning, "kind", ""), "%s",
            json_str(warning, "message", ""));
}

static void describe_progress(const struct json *model, struct buf *out)
{
    int64_t eta_ms = json_int(model, "eta_ms", 0);
    buf_printf(out, "%s is %s%s", name_of(model),
               has(model, "phase", "test batch") ? "running its " : "",
               json_str(model, "phase", ""));
    if (!has(model, "phase", "waiting"))
        buf_printf(out, ": %d%%", (int)(100 * json_number(model, "progress", 0)));
    if (eta_ms)
        buf_printf(out, ", about %s left", format_duration(eta_ms).text);
}

/* Gives the level, and says in `out` the one thing that matters most. */
static const char *summarise(const struct json *problems, const struct json *status,
                             struct buf *out)
{
    const struct json *worst = json_first(problems), *coming = NULL;
    size_t n_serving = 0;
    JSON_EACH (model, json_get(status, "models")) {
        n_serving += has(model, "phase", "serving");
        if (!coming && !has(model, "phase", "serving") && !has(model, "phase", "idle"))
            coming = model;
    }
    if (coming && !has(worst, "level", levels[ERROR])) {
        describe_progress(coming, out);
        return "busy";
    }
    if (worst) {
        size_t n_more = json_count(problems) - 1;
        buf_add_str(out, json_str(worst, "message", ""));
        if (n_more)
            buf_printf(out, " (and %zu more problem%s)", n_more, n_more == 1 ? "" : "s");
        return json_str(worst, "level", "");
    }
    if (!json_first(json_get(status, "models"))) {
        bool is_choosing = !json_bool(status, "ready", true);
        buf_add_str(out, is_choosing ? "Kennel is choosing its models"
                                     : "Kennel is running, and has no model yet");
        return is_choosing ? "busy" : "empty";
    }
    if (n_serving)
        buf_printf(out, "all is well: %zu %s serving", n_serving,
                   n_serving == 1 ? "model is" : "models are");
    else
        buf_add_str(out, "all is well: every model is idle, and loads on demand");
    return "ok";
}

struct json *health_judge(const struct json *status)
{
    struct json *health = json_new_object();
    struct findings found = {{json_set_array(health, "problems"), json_new_array()}};
    judge_all(&found, status);
    JSON_EACH (problem, found.problems[WARNING])
        json_push(found.problems[ERROR], json_copy(problem));
    json_free(found.problems[WARNING]);

    struct buf summary = {0};
    json_set_str(health, "level", summarise(json_get(health, "problems"), status, &summary));
    json_set_str(health, "summary", buf_str(&summary));
    buf_release(&summary);
    return health;
}

void health_add_metrics(const struct json *health, struct buf *out)
{
    metrics_print_heading(out, "kennel_problems", "gauge", "What `kennel status` finds wrong.");
    for (enum level level = 0; level < N_LEVELS; level++)
        for (enum kind kind = 0; kind < N_KINDS; kind++) {
            size_t count = 0;
            JSON_EACH (problem, json_get(health, "problems"))
                count += has(problem, "level", levels[level]) && has(problem, "kind", kinds[kind]);
            buf_printf(out, "kennel_problems{level=\"%s\",kind=\"%s\"} %zu\n", levels[level],
                       kinds[kind], count);
        }
}
