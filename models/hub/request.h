/* One GET from the hub, through its redirects. */
#pragma once

#include "models/hub/connection.h"
#include "models/progress.h"

struct hub_reply {
    long status;
    int64_t range_start; /* of a 206 */
    char etag[256];
    char link[2048];
    long retry_after_s;
    /* What tells one refusal from another. */
    char error_code[64], error_message[200];
    bool has_hub_headers;
};

struct hub_request {
    const char *url;
    const char *repository; /* for messages */
    int64_t from;           /* asks for the bytes from here on... */
    const char *if_range;   /* ...provided that the file still has this ETag; may be empty */
    /* Gets the body of a successful reply, whose headers are in `reply`; -1 ends the request. */
    int (*on_bytes)(struct hub_request *request, const char *bytes, size_t len, struct err *err);
    void *context;
    struct progress *progress; /* NULL for a probe, which is never tried again */

    struct hub_reply reply;
    bool may_pass; /* after a failure: trying again may help */
};

/* The token goes to the endpoint's own origin alone. The hub's 401, 403 and 404 are
 * ERR_HUB_REFUSED, and whatever else goes wrong on the way is ERR_NETWORK. */
int hub_get(struct hub *hub, struct hub_request *request, struct err *err);

/* After failure number `n_failures` in a row: false to give up, else true once it is time to try
 * again. */
bool hub_wait_to_retry(const struct hub_request *request, int n_failures, int max_failures,
                       const struct err *err);
