#include "lib/common/offline.h"

#include <strings.h>

bool is_offline(void)
{
    static const char *const noes[] = {"", "0", "false", "no", "off"};
    const char *value = getenv("KENNEL_OFFLINE");
    for (size_t i = 0; value && i < ARRAY_LEN(noes); i++)
        if (strcasecmp(value, noes[i]) == 0)
            return false;
    return value != NULL;
}

int offline_check(const char *action, const char *remedy, struct err *err)
{
    if (!is_offline())
        return 0;
    return fail_as(
        err, ERR_FORBIDDEN,
        "cannot %s, because --offline (KENNEL_OFFLINE) forbids all outbound traffic" REMEDY "%s",
        action, remedy);
}
