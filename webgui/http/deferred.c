#include "webgui/http/deferred.h"

void deferred_begin(struct deferred *deferred, struct http_call *call)
{
    http_hold(call, &deferred->call);
}

void deferred_reply(struct deferred *deferred, int status, struct json *body)
{
    if (deferred->call)
        http_reply_json(deferred->call, status, body);
    else
        json_free(body);
    deferred->call = NULL;
}

void deferred_reply_saved(struct deferred *deferred, int status, struct json *body,
                          const struct err *write_error)
{
    if (!write_error) {
        deferred_reply(deferred, status, body);
        return;
    }
    struct err why;
    err_set(&why, write_error->code, "the change holds until Kennel stops, but was not saved: %s",
            write_error->message);
    deferred_fail(deferred, &why);
    json_free(body);
}

void deferred_fail(struct deferred *deferred, const struct err *err)
{
    if (deferred->call)
        http_fail(deferred->call, err);
    deferred->call = NULL;
}
