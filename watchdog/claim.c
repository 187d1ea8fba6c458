#include "watchdog/claim.h"

#include <strings.h>

static const char *common_gpu(char *const *ours, char *const *theirs)
{
    for (; ours && *ours; ours++)
        for (char *const *other = theirs; other && *other; other++)
            if (strcasecmp(*ours, *other) == 0)
                return *ours;
    return NULL;
}

enum claim_verdict claim_judge(struct claim wanted, struct claim held, const char **gpu)
{
    *gpu = common_gpu(wanted.gpus, held.gpus);
    if (!*gpu || (wanted.shared && held.shared))
        return CLAIM_FREE;
    return held.low_priority && !wanted.low_priority ? CLAIM_EVICT : CLAIM_WAIT;
}
