#include "help.h"

#include "output.h"

int help_print_overview(const cli_command *const *commands, size_t count)
{
    buffer text = {0};
    for (size_t i = 0; i < count; i++)
        if (commands[i] != NULL)
            buffer_printf(&text, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
    return cli_emit(stdout, &text);
}

int help_print_command(const cli_command *command)
{
    buffer text = {0};
    for (const cli_option *option = command->options; option->name != NULL; option++)
        buffer_printf(&text, "  --%s  %s\n", option->name, option->help);
    return cli_emit(stdout, &text);
}
