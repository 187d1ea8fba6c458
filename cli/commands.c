/* Every subcommand, in the order that help lists them. */
#include "cli/command.h"

extern const struct command serve_command;

const struct command *const cli_commands[] = {
    &serve_command,
    NULL,
};
