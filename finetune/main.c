/* kennel-finetune: trains an adapter. */
#include "finetune/train.h"
#include "lib/common/file.h"
#include "lib/common/job_report.h"
#include "lib/common/log.h"
#include "lib/common/paths.h"

#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <unistd.h>

static const char usage[] =
    "usage: kennel-finetune [--data DIR] train RUN\n"
    "\n"
    "Trains or resumes the run that DIR/adapters/RUN/settings.json describes.\n"
    "`kennel finetune` has the server run this program.\n";

static volatile sig_atomic_t stop_asked;

static void ask_to_stop(int signal_number)
{
    stop_asked = signal_number;
}

/* The kernel kills the largest process, which may be a model that serves. A run can resume. */
static void volunteer_for_the_oom_killer(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write_all(fd, "1000", 4) < 0)
        log_warning(
            "cannot set oom_score_adj, so a lack of memory may end a model before this run");
    if (fd >= 0)
        close(fd);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"data", required_argument, NULL, 'd'}, {"help", no_argument, NULL, 'h'}, {0}};
    const char *data_flag = NULL;
    int option;
    while ((option = getopt_long(argc, argv, "", options, NULL)) == 'd')
        data_flag = optarg;
    if (option != -1 || argc - optind != 2 || !str_eq(argv[optind], "train")) {
        fputs(usage, option == 'h' ? stdout : stderr);
        return option == 'h' ? 0 : EXIT_NO_RETRY;
    }

    job_start();
    volunteer_for_the_oom_killer();
    struct sigaction on_stop = {.sa_handler = ask_to_stop, .sa_flags = SA_RESTART};
    sigaction(SIGTERM, &on_stop, NULL);
    sigaction(SIGINT, &on_stop, NULL);
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is an error, like a full disk */
    job_report_ready();
    char *data_dir = data_dir_resolve(data_flag);
    int rc = train_run(data_dir, argv[optind + 1], &stop_asked);
    free(data_dir);
    return rc < 0 ? EXIT_NO_RETRY : 0;
}
