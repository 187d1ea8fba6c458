#include "cli/admin_api.h"

#include "cli/table.h"
#include "lib/common/clock.h"
#include "lib/common/data_lock.h"
#include "lib/common/server_client.h"

#include <stdio.h>

#define CALL_TIMEOUT_MS 30000
#define GLANCE_TIMEOUT_MS 5000
#define STARTUP_WAIT_MS 10000

/* `kennel serve & kennel model add ...` should work, so a server that is on its way is awaited. The
 * probe is a GET, because a change that may have arrived must not be sent twice. */
static void await_web_process(struct server_client *client, const char *data_dir)
{
    int64_t deadline_ms = monotonic_ms() + STARTUP_WAIT_MS;
    for (; data_lock_is_held(data_dir) && monotonic_ms() < deadline_ms; sleep_ms(50)) {
        struct err err = {0};
        json_free(server_call(client, "GET", "/health", NULL, GLANCE_TIMEOUT_MS, &err));
        if (err.code != ERR_NETWORK)
            return;
    }
}

struct json *cli_ask(const char *data_dir, struct admin_request request, struct err *err)
{
    struct server_client *client = server_client_new(data_dir, AS_ADMIN);
    if (!request.impatient)
        await_web_process(client, data_dir);
    char *name = url_escape(request.name ? request.name : "");
    char *path = xasprintf("/admin/api%s%s%s%s", request.route, request.name ? "/" : "", name,
                           request.suffix ? request.suffix : "");
    int timeout_ms = request.impatient ? GLANCE_TIMEOUT_MS : CALL_TIMEOUT_MS;
    struct json *reply = server_call(client, request.method, path, request.body, timeout_ms, err);
    if (!reply && err->code == ERR_NETWORK && data_lock_is_held(data_dir))
        err_set(err, ERR_NETWORK,
                "the watchdog on %s is running, but its web process does not answer" REMEDY
                "see `kennel "
                "logs web`",
                data_dir);
    free(path);
    free(name);
    server_client_free(client);
    return reply;
}

int cli_tell(const char *data_dir, struct admin_request request, struct err *err)
{
    struct json *reply = cli_ask(data_dir, request, err);
    int rc = reply ? 0 : -1;
    json_free(reply);
    return rc;
}

struct json *cli_status(const char *data_dir, struct err *err)
{
    struct admin_request request = {.method = "GET", .route = "/status"};
    struct json *status = cli_ask(data_dir, request, err);
    return status || err->code != ERR_NETWORK ? status : cli_ask(data_dir, request, err);
}

int cli_list(const struct invocation *call, struct admin_request request, const char *member,
             void (*print)(const struct json *list), struct err *err)
{
    struct json *reply = cli_ask(call->data_dir, request, err);
    if (!reply)
        return -1;
    (flag_value(call, "--json") ? cli_print_json : print)(json_get(reply, member));
    json_free(reply);
    return 0;
}

int cli_print_secret(const struct invocation *call, struct admin_request request,
                     const char *member, const char *advice, struct err *err)
{
    struct json *reply = cli_ask(call->data_dir, request, err);
    if (!reply)
        return -1;
    fprintf(stderr, "%s\n", advice);
    puts(json_str(reply, member, ""));
    json_free(reply);
    return 0;
}

void cli_put_text(struct json *body, const char *key, const struct invocation *call,
                  const char *flag)
{
    if (flag_value(call, flag))
        json_set_str(body, key, flag_value(call, flag));
}

void cli_put_list(struct json *body, const char *key, const struct invocation *call,
                  const char *flag)
{
    struct json *list = flag_value(call, flag) ? json_set_array(body, key) : NULL;
    for (size_t i = 0; i < call->n_flags; i++) {
        if (!str_eq(call->flags[i].flag->name, flag))
            continue;
        for (const char *at = call->flags[i].value; *(at += strspn(at, ", "));) {
            size_t len = strcspn(at, ", ");
            json_push(list, json_new_strn(at, len));
            at += len;
        }
    }
}

int cli_put_numbers(struct json *body, const struct invocation *call,
                    const struct number_flag *numbers, struct err *err)
{
    for (const struct number_flag *each = numbers; each->flag; each++) {
        int64_t number = -1;
        int rc = each->is_duration ? flag_duration(call, each->flag, &number, err)
                                   : flag_int(call, each->flag, 0, INT32_MAX, &number, err);
        if (rc < 0)
            return -1;
        if (number >= 0)
            json_set_int(body, each->key, number);
    }
    return 0;
}
