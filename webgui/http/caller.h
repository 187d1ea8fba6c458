/* Who is behind a call. */
#pragma once

#include "lib/common/base.h"

enum caller_kind {
    CALLER_ANONYMOUS,
    CALLER_KEY,
    CALLER_WORKER,
    CALLER_HOST,
    CALLER_METRICS,
    CALLER_USER, /* signed in to the UI, as are the next two; each may do more */
    CALLER_VIEWER,
    CALLER_ADMIN,
};

/* Holds no pointer, so it copies by assignment. */
struct caller {
    enum caller_kind kind;
    char name[128];    /* the key's name, the person's, "admin", or else the address */
    char address[48];  /* the client's, as a trusted proxy gives it */
    int64_t key_id;    /* of the key that calls, or logged in; for CALLER_HOST, its join token's */
    int64_t person_id; /* 0 for a service's key, a token, or nobody */
    bool by_single_sign_on; /* through the proxy, which keeps their session */
};
