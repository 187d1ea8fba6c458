/* Handing work to Kennel's other programs. */
#include "cli/command.h"
#include "lib/common/file.h"
#include "lib/common/paths.h"

#include <strings.h>
#include <unistd.h>

static bool looks_like_path(const char *typed)
{
    const char *extension = strrchr(typed, '.');
    bool is_gguf = extension && strcasecmp(extension, ".gguf") == 0 && !strchr(typed, ':');
    return typed[0] == '.' || is_gguf || file_exists(typed);
}

char *cli_model_source(const char *typed)
{
    const char *home = getenv("HOME");
    if (str_starts_with(typed, "~/") && !str_empty(home))
        return xasprintf("%s%s", home, typed + 1); /* a shell leaves --model=~/x as it is */
    if (!looks_like_path(typed))
        return xasprintf("%s", typed);
    while (str_starts_with(typed, "./"))
        typed += 1 + strspn(typed + 1, "/");
    return path_absolute(typed);
}

int cli_exec(const char *const *argv, struct err *err)
{
    char *bin = bin_dir(), *program = xasprintf("%s/%s", bin, argv[0]);
    execv(program, (char *const *)argv);
    err_set_errno(err, "cannot run %s, which belongs beside kennel", program);
    free(program);
    free(bin);
    return -1;
}
