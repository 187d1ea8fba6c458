/* What the parser says about a line that it does not understand. */
#pragma once

#include "cli/command.h"

/* The flags that every command takes. */
extern const struct flag cli_common_flags[];

/* Whether the command's name is `group` and a second word. */
bool cli_is_in_group(const struct command *command, const char *group);
/* Both return -1, and suggest what was probably meant. `command` may be NULL. */
int cli_fail_unknown_command(const char *name, struct err *err);
int cli_fail_unknown_flag(const struct command *command, const char *word, struct err *err);
