#include "cli/commands.h"

const struct command *const commands[] = {&record_command, &import_command, &report_command,
                                          &advise_command, &diff_command,   &sweep_command,
                                          &sql_command,    &export_command, &top_command,
                                          &list_command,   &rm_command,     &doctor_command};

const size_t command_count = COUNT_OF(commands);
