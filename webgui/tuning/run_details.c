#include "webgui/tuning/run_details.h"

#include "lib/common/file.h"
#include "lib/training/verdict_file.h"
#include "webgui/core/background.h"
#include "webgui/core/config.h"
#include "webgui/http/deferred.h"

#define MAX_POINTS 300
#define MAX_FILE_BYTES (256 * MIB)

struct json *run_history_points(const char *lines, size_t max_points)
{
    size_t n_lines = 0, n_summed = 0;
    for (const char *at = lines; (at = strchr(at, '\n')); at++)
        n_lines++;
    size_t per_point = (n_lines + max_points - 1) / max_points;
    struct json *points = json_new_array();
    double sum = 0;
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1) {
        struct err err;
        struct json *step = json_parse(lines, end - lines, &err);
        sum += json_number(step, "loss", 0);
        n_summed += step != NULL;
        if (step && (n_summed == per_point || !strchr(end + 1, '\n'))) {
            struct json *point = json_push_object(points);
            json_set_int(point, "step", json_int(step, "step", 0));
            json_set_number(point, "loss", sum / n_summed);
            sum = n_summed = 0;
        }
        json_free(step);
    }
    return points;
}

struct details {
    struct deferred deferred;
    char *history_path, *verdict_path;
    struct json *reply;
};

/* A run that has yet to write a file has nothing to show from it. */
static void read_files(void *context)
{
    struct details *details = context;
    struct buf history = {0};
    struct err err;
    file_read(details->history_path, MAX_FILE_BYTES, &history, &err);
    json_set(details->reply, "history", run_history_points(buf_str(&history), MAX_POINTS));
    struct json *verdict = json_parse_file(details->verdict_path, MAX_FILE_BYTES, &err);
    const struct json *examples = json_get(verdict, "examples");
    json_set(details->reply, "examples", examples ? json_copy(examples) : json_new_array());
    json_free(verdict);
    buf_release(&history);
}

static void send_details(void *context)
{
    struct details *details = context;
    deferred_reply(&details->deferred, 200, details->reply);
    free(details->history_path);
    free(details->verdict_path);
    free(details);
}

void run_reply_with_details(struct http_call *call, const struct run *run)
{
    struct details *details = xcalloc(1, sizeof *details);
    details->history_path = run_path(config.data_dir, run->name, RUN_HISTORY);
    details->verdict_path = run_path(config.data_dir, run->name, EVAL_VERDICT);
    details->reply = run_to_json(run);
    deferred_begin(&details->deferred, call);
    run_in_background(read_files, send_details, details);
}
