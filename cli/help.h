/* Help text, made from the command table. */
#pragma once

#include "cli/command.h"

#include <stdio.h>

void help_print_overview(FILE *out);
void help_print_command(FILE *out, const struct command *command);
