#include "lib/common/paths.h"

#include "lib/common/file.h"
#include "lib/common/log.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

char *data_dir_resolve(const char *flag)
{
    const char *chosen = flag ? flag : getenv("KENNEL_DATA");
    if (!str_empty(chosen))
        return path_absolute(chosen);
    const char *data_home = getenv("XDG_DATA_HOME"), *home = getenv("HOME");
    if (!str_empty(data_home))
        return xasprintf("%s/kennel", data_home);
    if (str_empty(home))
        die(EXIT_NO_RETRY, "HOME is not set; name a data directory with --data");
    return xasprintf("%s/.local/share/kennel", home);
}

char *bin_dir(void)
{
    char program[PATH_MAX] = {0};
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        die(EXIT_NO_RETRY, "cannot read /proc/self/exe (%s); mount /proc", strerror(errno));
    return path_folder(program);
}

char *shipped_path(const char *name)
{
    char *bin = bin_dir(), *prefix = path_folder(bin);
    char *path = xasprintf("%s/share/kennel/%s", prefix, name);
    free(prefix);
    free(bin);
    return path;
}
