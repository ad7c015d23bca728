#include "client/cli/command_table.h"

extern const struct command score_command, diagnose_command, contracts_command, version_add_command,
    version_list_command, import_command, recompute_command, amend_command, retract_command,
    show_command, list_command, log_command, gate_command, report_command, array_put_command,
    array_share_command, array_get_command, array_list_command, array_drop_command,
    token_add_command, token_list_command, token_revoke_command, status_command, verify_command,
    backup_command, restore_command, stop_command;

const struct command *const command_table[] = {
    /* Score */
    &score_command,
    &diagnose_command,
    &contracts_command,
    /* Recover old scores */
    &version_add_command,
    &version_list_command,
    &import_command,
    &recompute_command,
    &amend_command,
    &retract_command,
    /* Trace and publish */
    &show_command,
    &list_command,
    &log_command,
    &gate_command,
    &report_command,
    /* Operate */
    &array_put_command,
    &array_share_command,
    &array_get_command,
    &array_list_command,
    &array_drop_command,
    &token_add_command,
    &token_list_command,
    &token_revoke_command,
    &status_command,
    &verify_command,
    &backup_command,
    &restore_command,
    &stop_command,
    nullptr,
};
