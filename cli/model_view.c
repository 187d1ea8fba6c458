#include "cli/model_view.h"

#include "cli/admin_api.h"
#include "cli/meter.h"
#include "cli/table.h"
#include "lib/common/clock.h"
#include "lib/common/units.h"

#include <stdio.h>

#define POLL_MS 100
/* Less than this between two reports is ordinary, and not worth a word. */
#define NOTABLE_SILENCE_MS 5000

static bool is_in_phase(const struct json *model, const char *phase)
{
    return str_eq(json_str(model, "phase", ""), phase);
}

static bool is_under_way(const struct json *model)
{
    return is_in_phase(model, "downloading") || is_in_phase(model, "converting") ||
           is_in_phase(model, "loading") || is_in_phase(model, "test batch");
}

static bool is_usable(const struct json *model)
{
    return is_in_phase(model, "serving") || is_in_phase(model, "idle");
}

static double progress_of(const struct json *model)
{
    double progress = json_number(model, "progress", 0);
    return CLAMP(progress, 0, 1);
}

static void add_phase(struct buf *out, const struct json *model)
{
    buf_add_str(out, json_str(model, "phase", ""));
    if (is_under_way(model))
        buf_printf(out, " %d%%", (int)(progress_of(model) * 100));
    if (json_bool(model, "degraded", false))
        buf_add_str(out, " (degraded)");
}

static void add_size_cell(struct table *table, int64_t bytes)
{
    table_cell(table, "%s", bytes > 0 ? format_size(bytes).text : "");
}

static void add_model(struct table *table, const struct json *model)
{
    struct buf roles = {0}, phase = {0};
    JSON_EACH (role, json_get(model, "roles"))
        buf_printf(&roles, "%s%s", roles.len ? "," : "", json_as_str(role, ""));
    add_phase(&phase, model);
    table_row(table);
    table_cell(table, "%s", json_str(model, "name", ""));
    table_cell(table, "%s", buf_str(&roles));
    table_cell(table, "%s", buf_str(&phase));
    table_cell(table, "%.0d", (int)json_int(model, "context", 0));
    add_size_cell(table, json_int(model, "planned_bytes", 0));
    add_size_cell(table, json_int(model, "used_bytes", 0));
    int64_t planned_on_gpu = json_int(model, "planned_gpu_bytes", 0);
    add_size_cell(table, json_int(model, "used_gpu_bytes", planned_on_gpu));
    table_cell(table, "%.0d", (int)json_int(model, "warm_people", 0));
    table_cell(table, "%s", json_str(model, "device", ""));
    buf_release(&phase);
    buf_release(&roles);

    const char *message = is_usable(model) ? "" : json_str(model, "message", "");
    const char *error = json_str(model, "error", "");
    if (!strstr(error, message))
        table_remark(table, message);
    if (str_eq(error, message) || !strstr(message, error))
        table_remark(table, error);
    JSON_EACH (note, json_get(model, "notes"))
        table_remark(table, json_as_str(note, NULL));
}

void cli_print_models(const struct json *models)
{
    if (!json_first(models)) {
        puts("No models. Add one with `kennel model add NAME_OR_PATH`.");
        return;
    }
    struct table table = {0};
    table_heading(&table, "MODEL\tROLES\tPHASE\tCONTEXT\tPLANNED\tUSED\tON GPU\tPEOPLE\tDEVICE");
    JSON_EACH (model, models)
        add_model(&table, model);
    table_print(&table);
}

static void show_progress(struct meter *meter, const struct json *model)
{
    int64_t rate = json_int(model, "bytes_per_second", 0), eta_ms = json_int(model, "eta_ms", 0);
    int64_t silence_ms = json_int(model, "since_progress_ms", 0);
    const char *phase = json_str(model, "phase", "");
    struct buf text = {0};
    add_phase(&text, model);
    if (silence_ms >= NOTABLE_SILENCE_MS)
        buf_printf(&text, ", no progress for %s", format_duration(silence_ms).text);
    else if (rate > 0 && eta_ms > 0)
        buf_printf(&text, ", %s/s, %s left", format_size(rate).text, format_duration(eta_ms).text);
    meter_show(meter, phase, progress_of(model), is_under_way(model) ? text.data : NULL,
               json_str(model, "message", phase));
    buf_release(&text);
}

static const struct json *find_model(const struct json *status, const char *name)
{
    JSON_EACH (model, json_get(status, "models"))
        if (str_eq(json_str(model, "name", ""), name))
            return model;
    return NULL;
}

/* 1 while the wait goes on. */
static int look(struct meter *meter, const struct json *status, const char *name, struct err *err)
{
    const struct json *model = find_model(status, name);
    if (!model)
        return fail(err, "%s was removed before it was ready", name);
    if (is_in_phase(model, "failed"))
        return fail(err, "%s", json_str(model, "error", "it has failed; see `kennel status`"));
    if (!is_usable(model)) {
        show_progress(meter, model);
        return 1;
    }
    meter_erase(meter);
    printf("%s is ready.\n", name);
    JSON_EACH (note, json_get(model, "notes"))
        puts(json_as_str(note, ""));
    return 0;
}

int cli_wait_for_model(const char *data_dir, const char *name, struct err *err)
{
    struct meter meter = {0};
    fflush(stdout);
    for (;; sleep_ms(POLL_MS)) {
        struct json *status = cli_status(data_dir, err);
        int rc = status ? look(&meter, status, name, err) : -1;
        json_free(status);
        if (rc <= 0) {
            meter_erase(&meter);
            return rc;
        }
    }
}
