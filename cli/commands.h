/* Every command. Each is defined in its own cli/cmd_NAME.c. */
#pragma once

#include "cli/command.h"

extern const struct command record_command, import_command, report_command, advise_command,
    try_command, diff_command, sweep_command, sql_command, export_command, top_command,
    list_command, rm_command, doctor_command, demo_command;
