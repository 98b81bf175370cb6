/* --help, from the commands' tables. Both functions return the exit status. */
#pragma once

#include "command.h"

int help_print_overview(const cli_command *const *commands, size_t count);
int help_print_command(const cli_command *command);
