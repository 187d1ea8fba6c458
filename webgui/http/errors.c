/* What each error code is over HTTP. */
#include "lib/common/remedy.h"
#include "webgui/http/http.h"

static const int statuses[N_ERR_CODES] = {
    [ERR_INTERNAL] = 500,        [ERR_INVALID_REQUEST] = 400, [ERR_CONTEXT_LENGTH] = 400,
    [ERR_TOO_LARGE] = 413,       [ERR_UNAUTHORIZED] = 401,    [ERR_FORBIDDEN] = 403,
    [ERR_NOT_FOUND] = 404,       [ERR_METHOD] = 405,          [ERR_CONFLICT] = 409,
    [ERR_RATE_LIMITED] = 429,    [ERR_OVERLOADED] = 503,      [ERR_TIMEOUT] = 504,
    [ERR_MODEL_NOT_FOUND] = 404, [ERR_MODEL_NOT_READY] = 503, [ERR_MODEL_FAILED] = 503,
    [ERR_MODEL_INVALID] = 400,   [ERR_WORKER_LOST] = 503,     [ERR_OUT_OF_MEMORY] = 503,
    [ERR_DISK_FULL] = 507,       [ERR_NETWORK] = 502,         [ERR_HUB_REFUSED] = 502,
    [ERR_UPSTREAM] = 502,
};

int http_status_of(enum err_code code)
{
    return statuses[code];
}

static const char *error_type(int status)
{
    switch (status) {
    case 401:
        return "authentication_error";
    case 403:
        return "permission_error";
    case 429:
        return "rate_limit_error";
    default:
        return status < 500 ? "invalid_request_error" : "server_error";
    }
}

struct json *http_error_body(const struct err *err)
{
    struct json *body = json_new_object(), *error = json_set_object(body, "error");
    json_set_str(error, "message", err->message);
    json_set_str(error, "type", error_type(http_status_of(err->code)));
    json_set_str(error, "param", NULL);
    json_set_str(error, "code", err_code_name(err->code));
    if (err->action)
        json_set(error, "action", remedy_action_to_json(err));
    return body;
}
