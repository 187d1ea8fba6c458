#include "models/hub/probe.h"

#include "lib/card/model_source.h"
#include "models/hub/listing.h"

#define PROBE_STALL_S 10L

static int ask(struct hub *hub, const char *source_text, struct err *err)
{
    struct model_source source;
    if (model_source_parse(source_text, &source, err) < 0)
        return -1;
    if (source.kind != SOURCE_HUB)
        return fail_invalid(err, "%s is on this disk" REMEDY "name a repository", source_text);
    struct hub_listing listing = {0};
    hub->stall_s = MIN(hub->stall_s, PROBE_STALL_S);
    int rc = hub_list(hub, source.location, NULL, &listing, err);
    hub_listing_release(&listing);
    return rc;
}

struct json *hub_probe(const char *data_dir, const char *source_text)
{
    struct hub hub;
    struct err err;
    struct origin origin;
    bool ok = hub_open(&hub, data_dir, &err) == 0 && ask(&hub, source_text, &err) == 0;
    char *endpoint = hub.endpoint && origin_parse(hub.endpoint, &origin)
                         ? xasprintf("%s://%s", origin.secure ? "https" : "http", origin.host)
                         : xstrdup("HF_ENDPOINT");

    struct json *result = json_new_object();
    json_set_str(result, "endpoint", endpoint);
    json_set_bool(result, "ok", ok);
    if (!ok) {
        json_set_str(result, "code", err_code_name(err.code));
        json_set_str(result, "message", err.message);
    }
    free(endpoint);
    hub_close(&hub);
    return result;
}
