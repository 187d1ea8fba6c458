/* kennel-watchdog: makes the processes match the job files. */
#include "lib/common/data_lock.h"
#include "lib/common/data_reserve.h"
#include "lib/common/data_swap.h"
#include "lib/common/file.h"
#include "lib/common/log.h"
#include "lib/common/paths.h"
#include "watchdog/keeper.h"
#include "watchdog/supervisor.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const char usage[] = "Usage: kennel-watchdog [--data DIR]\n"
                            "Runs the jobs of DIR/jobs.d. `kennel serve` starts it.";

/* Jobs read nothing, and no pipe of ours may land on the number of a closed standard stream. */
static void settle_standard_streams(void)
{
    int null;
    do
        null = open("/dev/null", O_RDWR);
    while (null >= 0 && null <= STDERR_FILENO);
    if (null >= 0) {
        dup2(null, STDIN_FILENO);
        close(null);
    }
}

static int create_folders(const char *data_dir, struct err *err)
{
    static const char *const names[] = {"jobs.d", "logs", "run/jobs", "run/requests"};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < ARRAY_LEN(names); i++) {
        char *path = xasprintf("%s/%s", data_dir, names[i]);
        rc = folder_create(path, err);
        free(path);
    }
    return rc;
}

static int take_data_dir(const char *data_dir, struct err *err)
{
    bool is_new = !is_folder(data_dir);
    if (folder_create(data_dir, err) < 0 || data_lock_take(data_dir, err) < 0 ||
        data_swap_settle(data_dir, err) < 0)
        return -1;
    if (is_new)
        chmod(data_dir, 0700);
    /* All that run/ holds is about processes that are gone. It may be a mount, which stays. */
    struct err ignored;
    char *run = xasprintf("%s/run", data_dir);
    file_remove_tree(run, &ignored);
    free(run);
    data_reserve_use(data_dir);
    return create_folders(data_dir, err);
}

int main(int argc, char **argv)
{
    if (argc == 2 && (str_eq(argv[1], "--help") || str_eq(argv[1], "--version"))) {
        puts(str_eq(argv[1], "--help") ? usage : "kennel-watchdog " KENNEL_VERSION);
        return 0;
    }
    if (argc != 1 && !(argc == 3 && str_eq(argv[1], "--data"))) {
        fprintf(stderr, "%s\n", usage);
        return 2;
    }
    settle_standard_streams();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});

    struct err err;
    char *data_dir = data_dir_resolve(argc == 3 ? argv[2] : NULL), *bin = bin_dir();
    int status = EXIT_NO_RETRY;
    if (take_data_dir(data_dir, &err) < 0) {
        log_error("%s", err.message);
    } else {
        sigset_t signals;
        keeper_split(&signals);
        status = supervise((struct spec_places){data_dir, bin}, &signals);
    }
    free(bin);
    free(data_dir);
    return status;
}
