/* Linked into every program of a coverage build. gcov writes its counts in exit(), which a process
 * that ends by _exit() or by a signal never calls. Only SIGKILL still loses them. */
#include "lib/common/base.h"

#include <signal.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): gcov and the linker choose these names. */
void __gcov_dump(void);
_Noreturn void __real__exit(int status);
_Noreturn void __wrap__exit(int status);

void __wrap__exit(int status)
{
    __gcov_dump();
    __real__exit(status);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Writing the counts may wait for a lock that the interrupted code holds; SIGALRM ends that. */
static void dump_and_die(int number)
{
    alarm(2);
    __gcov_dump();
    raise(number);
}

__attribute__((constructor)) static void catch_deadly_signals(void)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGABRT};
    struct sigaction dump = {.sa_handler = dump_and_die, .sa_flags = SA_RESETHAND}, inherited;
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        if (sigaction(numbers[i], NULL, &inherited) == 0 && inherited.sa_handler == SIG_DFL)
            sigaction(numbers[i], &dump, NULL);
}
