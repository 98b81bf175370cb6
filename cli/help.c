#include "help.h"

#include <string.h>

#include "base/wrap.h"

enum { WIDTH = 80, HELP_COLUMN = 26 };

void help_usage(buffer *out, const cli_command *command)
{
    buffer_printf(out, "firstfault %s [OPTIONS]", command->name);
    if (command->operands != NULL)
        buffer_printf(out, " %s", command->operands);
}

void help_overview(buffer *out)
{
    buffer_puts(out, "firstfault: " HELP_TAGLINE "\n\n"
                     "Usage: firstfault COMMAND [OPTIONS]\n\nCommands:\n");
    for (const cli_command *const *command = cli_commands; *command != NULL; command++) {
        buffer_printf(out, "  %-10s", (*command)->name);
        wrap_paragraph(out, (*command)->summary, 12, WIDTH);
    }
    buffer_puts(out, "\nOptions:\n"
                     "  --help              this text; after a command, that command's options\n"
                     "  --version           the version\n"
                     "  --man               the man page: firstfault --man | man -l -\n"
                     "  --completion SHELL  a completion script for bash, zsh or fish\n"
                     "\nExamples:\n"
                     "  firstfault run -- torchrun --nproc-per-node 8 train.py\n"
                     "  firstfault why slurm-1234.out\n\n");
    wrap_paragraph(out, HELP_EXIT_STATUS, 0, WIDTH);
}

static void describe_option(buffer *out, const cli_option *option)
{
    size_t start = out->length;
    buffer_printf(out, "  --%s %s", option->name, option->value != NULL ? option->value : "");
    size_t used = out->length - start;
    bool fits = used + 2 <= HELP_COLUMN;
    buffer_printf(out, "%s%*s", fits ? "" : "\n", (int)(HELP_COLUMN - (fits ? used : 0)), "");
    wrap_paragraph(out, option->help, HELP_COLUMN, WIDTH);
}

void help_command(buffer *out, const cli_command *command)
{
    buffer_puts(out, "Usage: ");
    help_usage(out, command);
    buffer_puts(out, "\n\n");
    wrap_paragraph(out, command->details, 0, WIDTH);
    buffer_puts(out, "\nOptions:\n");
    for (const cli_option *option = command->options; option->name != NULL; option++)
        describe_option(out, option);
    buffer_puts(out, "\nExamples:\n");
    for (const char *line = command->examples; *line != '\0';) {
        size_t length = strcspn(line, "\n");
        buffer_printf(out, "  %.*s\n", (int)length, line);
        line += length + (line[length] == '\n');
    }
}
