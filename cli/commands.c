/* Every subcommand, in the order that help lists them. */
#include "cli/command.h"

extern const struct command serve_command;
extern const struct command status_command;
extern const struct command logs_command;
extern const struct command bench_command;
extern const struct command model_add_command;
extern const struct command model_set_command;
extern const struct command model_remove_command;
extern const struct command model_retry_command;
extern const struct command model_unload_command;
extern const struct command model_list_command;
extern const struct command model_pull_command;
extern const struct command model_fit_command;
extern const struct command doctor_command;
extern const struct command key_add_command;
extern const struct command key_revoke_command;
extern const struct command key_list_command;
extern const struct command admin_link_command;
extern const struct command admin_reset_command;

/* clang-format off */
const struct command *const cli_commands[] = {
    &serve_command,
    &status_command,
    &logs_command,
    &doctor_command,
    &bench_command,
    &model_add_command,
    &model_set_command,
    &model_remove_command,
    &model_retry_command,
    &model_unload_command,
    &model_list_command,
    &model_pull_command,
    &model_fit_command,
    &key_add_command,
    &key_revoke_command,
    &key_list_command,
    &admin_link_command,
    &admin_reset_command,
    NULL,
};
/* clang-format on */
