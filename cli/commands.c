#include "cli/commands.h"

/* A command that is not linked in is a NULL row. */
#pragma weak record_command
#pragma weak import_command
#pragma weak report_command
#pragma weak advise_command
#pragma weak diff_command
#pragma weak sweep_command
#pragma weak sql_command
#pragma weak export_command
#pragma weak top_command
#pragma weak list_command
#pragma weak rm_command
#pragma weak doctor_command

const struct command *const commands[] = {&record_command, &import_command, &report_command,
                                          &advise_command, &diff_command,   &sweep_command,
                                          &sql_command,    &export_command, &top_command,
                                          &list_command,   &rm_command,     &doctor_command};

const size_t command_count = COUNT_OF(commands);
