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
extern const struct command engine_install_command;
extern const struct command alias_set_command;
extern const struct command alias_remove_command;
extern const struct command alias_list_command;
extern const struct command doctor_command;
extern const struct command source_add_command;
extern const struct command source_set_command;
extern const struct command source_refresh_command;
extern const struct command source_remove_command;
extern const struct command source_list_command;
extern const struct command source_files_command;
extern const struct command source_search_command;
extern const struct command exclusion_add_command;
extern const struct command exclusion_remove_command;
extern const struct command exclusion_list_command;
extern const struct command exclusion_check_command;
extern const struct command forge_add_command;
extern const struct command forge_set_command;
extern const struct command forge_show_command;
extern const struct command forge_pick_command;
extern const struct command forge_webhook_command;
extern const struct command forge_remove_command;
extern const struct command forge_list_command;
extern const struct command finetune_start_command;
extern const struct command finetune_stop_command;
extern const struct command finetune_resume_command;
extern const struct command finetune_remove_command;
extern const struct command finetune_list_command;
extern const struct command finetune_activate_command;
extern const struct command finetune_rollback_command;
extern const struct command finetune_export_command;
extern const struct command finetune_import_command;
extern const struct command eval_command;
extern const struct command evaluation_list_command;
extern const struct command evaluation_show_command;
extern const struct command evaluation_remove_command;
extern const struct command model_place_command;
extern const struct command worker_command;
extern const struct command host_add_command;
extern const struct command host_list_command;
extern const struct command host_revoke_command;
extern const struct command host_forget_command;
extern const struct command login_command;
extern const struct command key_add_command;
extern const struct command key_revoke_command;
extern const struct command key_list_command;
extern const struct command key_give_command;
extern const struct command person_add_command;
extern const struct command person_set_command;
extern const struct command person_invite_command;
extern const struct command person_disable_command;
extern const struct command person_enable_command;
extern const struct command person_remove_command;
extern const struct command person_list_command;
extern const struct command group_add_command;
extern const struct command group_set_command;
extern const struct command group_remove_command;
extern const struct command group_list_command;
extern const struct command grant_set_command;
extern const struct command grant_list_command;
extern const struct command audit_command;
extern const struct command admin_link_command;
extern const struct command admin_reset_command;
extern const struct command backup_command;
extern const struct command restore_command;

/* clang-format off */
const struct command *const cli_commands[] = {
    &serve_command,
    &status_command,
    &logs_command,
    &doctor_command,
    &bench_command,
    &model_add_command,
    &model_set_command,
    &model_place_command,
    &model_remove_command,
    &model_retry_command,
    &model_unload_command,
    &model_list_command,
    &model_pull_command,
    &model_fit_command,
    &engine_install_command,
    &alias_set_command,
    &alias_remove_command,
    &alias_list_command,
    &source_add_command,
    &source_set_command,
    &source_refresh_command,
    &source_remove_command,
    &source_list_command,
    &source_files_command,
    &source_search_command,
    &exclusion_add_command,
    &exclusion_remove_command,
    &exclusion_list_command,
    &exclusion_check_command,
    &forge_add_command,
    &forge_set_command,
    &forge_show_command,
    &forge_pick_command,
    &forge_webhook_command,
    &forge_remove_command,
    &forge_list_command,
    &finetune_start_command,
    &finetune_stop_command,
    &finetune_resume_command,
    &finetune_remove_command,
    &finetune_list_command,
    &finetune_activate_command,
    &finetune_rollback_command,
    &finetune_export_command,
    &finetune_import_command,
    &eval_command,
    &evaluation_list_command,
    &evaluation_show_command,
    &evaluation_remove_command,
    &worker_command,
    &host_add_command,
    &host_list_command,
    &host_revoke_command,
    &host_forget_command,
    &login_command,
    &key_add_command,
    &key_revoke_command,
    &key_list_command,
    &key_give_command,
    &person_add_command,
    &person_set_command,
    &person_invite_command,
    &person_disable_command,
    &person_enable_command,
    &person_remove_command,
    &person_list_command,
    &group_add_command,
    &group_set_command,
    &group_remove_command,
    &group_list_command,
    &grant_set_command,
    &grant_list_command,
    &audit_command,
    &admin_link_command,
    &admin_reset_command,
    &backup_command,
    &restore_command,
    NULL,
};
/* clang-format on */
