#include "watchdog/keeper.h"

#include "lib/common/children.h"
#include "lib/common/log.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void block_signals(sigset_t *signals)
{
    static const int always[] = {SIGCHLD, SIGTERM, SIGINT, SIGQUIT, SIGNAL_KEEPER_DIED};
    sigemptyset(signals);
    for (size_t i = 0; i < ARRAY_LEN(always); i++)
        sigaddset(signals, always[i]);
    struct sigaction on_hangup;
    if (sigaction(SIGHUP, NULL, &on_hangup) == 0 && on_hangup.sa_handler != SIG_IGN)
        sigaddset(signals, SIGHUP); /* unless this is run under nohup */
    sigprocmask(SIG_BLOCK, signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

/* Reaps whatever ends, as PID 1 must, until that is the supervisor. */
static int wait_for(pid_t supervisor, const sigset_t *signals)
{
    for (;;) {
        int status, number = sigwaitinfo(signals, NULL);
        if (number > 0 && number != SIGCHLD && number != SIGNAL_KEEPER_DIED)
            kill(supervisor, number);
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == supervisor)
                return status;
    }
}

static _Noreturn void keep(pid_t supervisor, const sigset_t *signals)
{
    int status = wait_for(supervisor, signals);
    if (WIFEXITED(status))
        _exit(WEXITSTATUS(status));
    children_kill_all();
    log_error("the watchdog was killed by signal %d, and its jobs with it", WTERMSIG(status));
    _exit(128 + WTERMSIG(status));
}

/* A signal to the keeper's group must not kill both, and no job may prompt on the terminal. A new
 * session would do both, but the scheduler would then disregard the `nice` that Kennel was given.
 */
static void leave_terminal_and_group(void)
{
    int terminal = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (terminal >= 0) {
        ioctl(terminal, TIOCNOTTY);
        close(terminal);
    }
    setpgid(0, 0);
}

void keeper_split(sigset_t *signals)
{
    block_signals(signals);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t keeper = getpid(), supervisor = fork();
    if (supervisor < 0)
        die(EXIT_FAILURE, "cannot start a process: %s", strerror(errno));
    if (supervisor > 0)
        keep(supervisor, signals);

    leave_terminal_and_group();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGNAL_KEEPER_DIED);
    if (getppid() != keeper)
        _exit(EXIT_FAILURE);
}
