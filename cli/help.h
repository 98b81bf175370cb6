/* The commands' tables as text: --help, the man page and shell completion. */
#pragma once

#include "base/buffer.h"
#include "command.h"

#define HELP_TAGLINE "name the first fault of a GPU training job"
#define HELP_EXIT_STATUS                                                                           \
    "run exits as its command did (128+N for signal N). The others exit with 0 for no fault, 1 "   \
    "for a fault, and 2 when they could not do their job."

/* "firstfault why [OPTIONS] PATH..." */
void help_usage(buffer *out, const cli_command *command);

void help_overview(buffer *out);
void help_command(buffer *out, const cli_command *command);
void help_man_page(buffer *out);

/* Returns false for a shell other than bash, zsh and fish. */
bool help_completion(buffer *out, const char *shell);
