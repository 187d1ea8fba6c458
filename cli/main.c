/* kennel: the one command that people type. */
#include "cli/command.h"

#include <stdio.h>

static int run(const struct invocation *call, struct err *err)
{
    if (flag_value(call, "--version")) {
        puts("kennel " KENNEL_VERSION);
        return 0;
    }
    bool asked_for_help = flag_value(call, "--help") != NULL;
    if (asked_for_help || !call->command) {
        cli_print_help(call->command);
        return asked_for_help ? 0 : EXIT_USAGE;
    }
    if (flag_value(call, "--offline"))
        setenv("KENNEL_OFFLINE", "1", 1);
    int status = call->command->run(call, err);
    if (status == 0 && (fflush(stdout) != 0 || ferror(stdout)))
        return fail_errno(err, "cannot write the output");
    return status;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0); /* in a pipe too, results keep their place among progress */
    struct invocation call = {0};
    struct err err = {0};
    bool understood = invocation_parse(&call, argc, argv, &err) == 0;
    int status = understood ? run(&call, &err) : -1;
    if (status < 0) {
        fflush(stdout);
        fprintf(stderr, "kennel: %s\n", err.message);
        status = understood ? EXIT_FAILURE : EXIT_USAGE;
    }
    invocation_release(&call);
    return status;
}
