/* A run as the API shows it. */
#include <inttypes.h>

#include "lib/common/units.h"
#include "webgui/adapters/adapters.h"
#include "webgui/core/config.h"
#include "webgui/tuning/run.h"

struct standing {
    const char *state;
    double progress;
    int64_t eta_ms;
    struct buf message;
};

static void stand_training(const struct run *run, struct standing *out)
{
    const struct run_status *training = &run->training;
    if (!run->trainer.report || training->phase == RUN_PREPARING) {
        out->state = "preparing";
        buf_add_str(&out->message, "loading the model and the files");
        return;
    }
    out->state = "training";
    out->eta_ms = training->eta_ms;
    buf_printf(&out->message, "step %d", training->step);
    if (training->steps > 0)
        buf_printf(&out->message, " of %s%d", run->order.settings.steps ? "" : "about ",
                   training->steps);
    if (training->loss > 0)
        buf_printf(&out->message, ", loss %.3f, %.0f tokens/s", training->loss,
                   training->tokens_per_second);
}

static void stand_evaluating(const struct json *report, struct standing *out)
{
    out->state = "evaluating";
    out->progress = json_number(report, "progress", 0);
    out->eta_ms = json_int(report, "eta_ms", 0);
    buf_add_str(&out->message, "comparing base and tuned");
    if (json_int(report, "lines", 0) > 0)
        buf_printf(&out->message, ": line %" PRId64 " of %" PRId64,
                   json_int(report, "lines_done", 0), json_int(report, "lines", 0));
}

static void stand_wanted(const struct run *run, struct standing *out)
{
    if (run->waiting_for[0] || (!run_is_at_work(run) && run->training.phase != RUN_DONE)) {
        out->state = "queued";
        buf_printf(&out->message, "waiting for %s",
                   run->waiting_for[0] ? run->waiting_for : "its turn");
    } else if (run->training.phase == RUN_DONE) {
        stand_evaluating(run->judge.report, out);
    } else {
        stand_training(run, out);
    }
}

static struct standing standing_of(const struct run *run)
{
    struct standing out = {.progress = run->training.progress};
    if (run->course == COURSE_WANTED) {
        stand_wanted(run, &out);
    } else if (run->course == COURSE_STOPPED) {
        out.state = run_is_at_work(run) ? "stopping" : "stopped";
        buf_printf(&out.message, "%s at step %d", out.state, run->training.step);
    } else if (run->course == COURSE_FAILED) {
        out.state = "failed";
        buf_printf(&out.message, "%s%s%s", run->trouble.cause, run->trouble.remedy[0] ? "; " : "",
                   run->trouble.remedy);
    } else {
        out.state = "done";
        out.progress = 1;
        buf_add_str(&out.message, json_str(run->verdict, "reason", ""));
    }
    return out;
}

static void add_training(struct json *json, const struct run_status *training)
{
    json_set_int(json, "step", training->step);
    json_set_int(json, "steps", training->steps);
    json_set_number(json, "loss", training->loss);
    json_set_int(json, "tokens", training->tokens);
    json_set_number(json, "tokens_per_second", training->tokens_per_second);
    json_set_int(json, "elapsed_ms", training->elapsed_ms);
    json_set_int(json, "used_bytes", training->used_bytes);
    /* The trainer's own counts allow for files that two sources share. */
    if (training->train_files > 0) {
        json_set_int(json, "train_files", training->train_files);
        json_set_int(json, "held_out_files", training->held_out_files);
    }
}

static void add_outcome(struct json *json, const struct run *run)
{
    static const char *const keys[] = {"verdict", "base", "tuned", "difference", "lines", "files"};
    for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
        const struct json *value = json_get(run->verdict, keys[i]);
        json_set(json, keys[i], value ? json_copy(value) : NULL);
    }
    const struct adapter *adapter = adapters_find(run->name);
    char *path = adapter ? run_path(config.data_dir, run->name, RUN_ADAPTER) : NULL;
    json_set_str(json, "adapter_path", path);
    json_set_bool(json, "active", adapter && adapters_active(adapter->model) == adapter);
    json_set(json, "error", trouble_to_json(&run->trouble));
    free(path);
}

struct json *run_to_json(const struct run *run)
{
    struct standing standing = standing_of(run);
    struct json *json = json_new_object(), *order = run_order_to_json(&run->order);
    json_set_str(json, "name", run->name);
    json_set_str(json, "model", run->order.settings.model);
    json_set_str(json, "state", standing.state);
    json_set_str(json, "message", buf_str(&standing.message));
    json_set_number(json, "progress", standing.progress);
    json_set_int(json, "eta_ms", standing.eta_ms);
    json_set_int(json, "created_ms", run->created_ms);
    json_set_int(json, "finished_ms", run->finished_ms);
    json_set_str(json, "device", run_device(&run->order.settings));
    JSON_EACH (member, order)
        json_set(json, json_key(member), json_copy(member));
    add_training(json, &run->training);
    add_outcome(json, run);
    json_free(order);
    buf_release(&standing.message);
    return json;
}

struct json *runs_to_json(void)
{
    struct json *list = json_new_array();
    RUN_EACH (run)
        if (!run->removed)
            json_push(list, run_to_json(run));
    return list;
}
