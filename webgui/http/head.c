#include "webgui/http/head.h"

#include "lib/common/units.h"

#include <strings.h>

/* What libmicrohttpd takes for each header, cookie and query parameter, besides its text. */
#define FIELD_BYTES 64

struct survey {
    size_t bytes;
    const char *length;
    const char *problem;
};

static int refuse_size(const char *what, int status, struct err *err)
{
    err_set(err, ERR_TOO_LARGE,
            "the request's %s over the limit of %s, in which each header, cookie and query "
            "parameter counts %d bytes more; send less",
            what, format_size(HEAD_MAX_BYTES).text, FIELD_BYTES);
    return status;
}

int head_check_target(const char *uri, struct err *err)
{
    size_t bytes = 0;
    for (const char *at = uri; *at; at++)
        bytes += *at == '&' ? FIELD_BYTES + 1 : 1;
    return bytes > HEAD_MAX_BYTES ? refuse_size("address is", MHD_HTTP_URI_TOO_LONG, err) : 0;
}

static enum MHD_Result survey_field(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    struct survey *survey = context;
    survey->bytes += FIELD_BYTES;
    if (kind != MHD_HEADER_KIND || !value)
        return MHD_YES;
    if (strcasecmp(name, "Cookie") == 0)
        survey->bytes += strlen(value); /* it is parsed in a copy */
    /* libmicrohttpd would wait for the connection's end. */
    if (strcasecmp(name, "Transfer-Encoding") == 0 && strcasecmp(value, "chunked") != 0)
        survey->problem = "the only Transfer-Encoding that Kennel reads is \"chunked\"";
    /* It would believe the first, and a proxy may have believed the other. */
    if (strcasecmp(name, "Content-Length") == 0) {
        if (survey->length && !str_eq(survey->length, value))
            survey->problem = "the request has two different Content-Lengths; send one";
        survey->length = value;
    }
    return MHD_YES;
}

int head_check(struct MHD_Connection *connection, struct err *err)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE);
    struct survey survey = {.bytes = info ? info->header_size : 0};
    MHD_get_connection_values(connection, MHD_HEADER_KIND | MHD_COOKIE_KIND | MHD_GET_ARGUMENT_KIND,
                              survey_field, &survey);
    if (survey.bytes > HEAD_MAX_BYTES)
        return refuse_size("headers are", MHD_HTTP_REQUEST_HEADER_FIELDS_TOO_LARGE, err);
    if (!survey.problem)
        return 0;
    err_set(err, ERR_INVALID_REQUEST, "%s", survey.problem);
    return MHD_HTTP_BAD_REQUEST;
}
