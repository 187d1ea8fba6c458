#include "lib/common/job_call.h"

#include "lib/common/clock.h"
#include "lib/common/job_report.h"

/* People's requests go first, so a call may wait long on a busy server. */
#define CALL_TIMEOUT_MS (30 * 60 * 1000)
#define SERVER_PATIENCE_MS 30000
#define MODEL_PATIENCE_MS (INT64_C(30) * 60 * 1000)
#define RETRY_MS 500

static int64_t patience_ms(enum err_code code)
{
    if (code == ERR_MODEL_NOT_READY || code == ERR_OVERLOADED)
        return MODEL_PATIENCE_MS;
    return code == ERR_NETWORK || code == ERR_WORKER_LOST ? SERVER_PATIENCE_MS : 0;
}

struct json *job_call_server(struct server_client *server, const char *path, struct json *body,
                             struct err *err)
{
    struct json *reply;
    int64_t first_failure_ms = 0;
    job_report_waiting();
    while (!(reply = server_call(server, "POST", path, body, CALL_TIMEOUT_MS, err))) {
        if (!first_failure_ms)
            first_failure_ms = monotonic_ms();
        if (monotonic_ms() - first_failure_ms >= patience_ms(err->code))
            break;
        sleep_ms(RETRY_MS);
    }
    job_report_progress();
    json_free(body);
    return reply;
}
