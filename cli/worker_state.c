#include "cli/worker_state.h"

#include "lib/common/clock.h"
#include "lib/common/data_lock.h"
#include "lib/common/file.h"
#include "lib/common/units.h"
#include "lib/join/join.h"

/* The agent writes after every poll, and the longest time-out of one is two minutes. */
#define STALE_MS 150000

bool is_worker_data_dir(const char *data_dir)
{
    char *path = xasprintf("%s/%s", data_dir, JOIN_SETTINGS_FILE);
    bool exists = file_exists(path);
    free(path);
    return exists;
}

static int judge(const struct json *state, bool ready, struct err *err)
{
    int64_t age_ms = wall_ms() - json_int(state, "time_ms", 0);
    if (age_ms > STALE_MS)
        return fail(err, "the agent has been silent for %s" REMEDY "see `kennel logs kennel-agent`",
                    format_duration(age_ms).text);
    if (ready && !json_bool(state, "in_contact", false))
        return fail(err, "this host is not in contact with its server: %s",
                    json_str(state, "error", ""));
    if (ready && !json_bool(state, "settled", false))
        return fail(err, "this host is still fetching or loading its models");
    return 0;
}

int worker_state_check(const char *data_dir, bool ready, struct err *err)
{
    struct json *state =
        data_lock_is_held(data_dir) ? join_file_read(data_dir, JOIN_STATE_FILE) : NULL;
    int rc = state ? judge(state, ready, err)
                   : fail(err, "no agent is running on %s" REMEDY "start one with `kennel worker`",
                          data_dir);
    json_free(state);
    return rc;
}

struct json *worker_state_json(const char *data_dir)
{
    struct err why;
    struct json *status = json_new_object(),
                *settings = join_file_read(data_dir, JOIN_SETTINGS_FILE);
    bool ready = worker_state_check(data_dir, true, &why) == 0;
    json_set_bool(status, "ready", ready);
    struct json *worker = json_set_object(status, "worker");
    json_set_str(worker, "name", json_str(settings, "name", ""));
    json_set_str(worker, "server", json_str(settings, "url", ""));
    json_set_str(worker, "message", ready ? "it is in contact" : why.message);
    json_free(settings);
    return status;
}
