#include "help.h"

/* Writes `text` so that roff reads none of it as a request, and a command can be pasted. */
static void put_escaped(buffer *out, const char *text)
{
    for (const char *at = text; *at != '\0'; at++) {
        if (*at == '.' && (at == text || at[-1] == '\n'))
            buffer_puts(out, "\\&");
        const char *escape = *at == '\\'   ? "\\e"
                             : *at == '-'  ? "\\-"
                             : *at == '\'' ? "\\(aq"
                             : *at == '`'  ? "\\(ga"
                                           : NULL;
        if (escape != NULL)
            buffer_puts(out, escape);
        else if (*at != '\n' || at[1] != '\0')
            buffer_append(out, at, 1);
    }
}

static void put_usage(buffer *out, const cli_command *command)
{
    buffer usage = {0};
    help_usage(&usage, command);
    put_escaped(out, buffer_text(&usage));
    out->failed |= usage.failed;
    buffer_free(&usage);
}

static void put_command(buffer *out, const cli_command *command)
{
    buffer_printf(out, ".SS %s\n", command->name);
    put_escaped(out, command->details);
    for (const cli_option *option = command->options; option->name != NULL; option++) {
        buffer_puts(out, "\n.TP\n\\fB\\-\\-");
        put_escaped(out, option->name);
        buffer_printf(out, "\\fR \\fI%s\\fR\n", option->value != NULL ? option->value : "");
        put_escaped(out, option->help);
    }
    buffer_puts(out, "\n.PP\nExamples:\n.RS\n.nf\n");
    put_escaped(out, command->examples);
    buffer_puts(out, "\n.fi\n.RE\n");
}

void help_man_page(buffer *out)
{
    buffer_puts(out, ".TH FIRSTFAULT 1 \"\" \"firstfault " FIRSTFAULT_VERSION "\"\n"
                     ".SH NAME\nfirstfault \\- " HELP_TAGLINE "\n.SH SYNOPSIS\n.nf\n");
    for (const cli_command *const *command = cli_commands; *command != NULL; command++) {
        put_usage(out, *command);
        buffer_puts(out, "\n");
    }
    buffer_puts(out, ".fi\n.SH DESCRIPTION\n"
                     "Every command gathers findings and ranks them into one verdict: the cause, "
                     "the rank, step and layer where they are known, the evidence, and what to "
                     "do.\n.SH COMMANDS\n");
    for (const cli_command *const *command = cli_commands; *command != NULL; command++)
        put_command(out, *command);
    buffer_puts(out, ".SH EXIT STATUS\n" HELP_EXIT_STATUS "\n"
                     ".SH ENVIRONMENT\n.TP\n.B NO_COLOR\nTurns colour off on a terminal.\n");
}
