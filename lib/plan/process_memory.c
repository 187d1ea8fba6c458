#include "lib/plan/process_memory.h"

#include "lib/common/children.h"

int64_t process_anonymous_bytes(int pid)
{
    struct pids family = process_family(pid);
    int64_t bytes = 0;
    for (size_t i = 0; i < family.count; i++)
        bytes += process_figure(family.items[i], "status", "RssAnon:", 0) * KIB;
    free(family.items);
    return bytes;
}
