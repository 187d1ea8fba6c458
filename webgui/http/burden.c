#include "webgui/http/burden.h"

#include "lib/common/units.h"
#include "webgui/http/call.h"

static int64_t total_bytes;

int burden_admit(struct http_call *call, struct err *err)
{
    struct http_origin *origin = call->origin;
    size_t limit = origin->max_connections - origin->max_connections / 8;
    if (!call_is_editors(call))
        return 0;
    if (origin->n_editors >= limit)
        return fail_as(err, ERR_OVERLOADED,
                       "the server has its limit of %zu editors' requests open; try again soon",
                       limit);
    origin->n_editors++;
    call->is_burden = true;
    return 0;
}

void burden_release(struct http_call *call)
{
    burden_add(call, -call->burden_bytes);
    call->origin->n_editors -= call->is_burden;
    call->is_burden = false;
}

void burden_add(struct http_call *call, int64_t bytes)
{
    if (!call->is_burden)
        return;
    call->burden_bytes += bytes;
    total_bytes += bytes;
}

int burden_check(const struct http_call *call, struct err *err)
{
    if (total_bytes <= BURDEN_MAX_BYTES || call->burden_bytes <= BURDEN_LIGHT_BYTES)
        return 0;
    return fail_as(err, ERR_OVERLOADED,
                   "the requests in progress hold their limit of %s; try again soon, or send less",
                   format_size(BURDEN_MAX_BYTES).text);
}
