/* Which job may have which GPU. Pure. */
#pragma once

#include "lib/common/base.h"

struct claim {
    char *const *gpus; /* ends with NULL; may be NULL */
    bool shared, low_priority;
};

enum claim_verdict {
    CLAIM_FREE,  /* the holder is not in the way */
    CLAIM_WAIT,  /* the holder keeps the GPU until it ends */
    CLAIM_EVICT, /* the holder must yield */
};

/* Unless the verdict is CLAIM_FREE, *gpu is one that both want. */
enum claim_verdict claim_judge(struct claim wanted, struct claim held, const char **gpu);
