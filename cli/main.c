#include <string.h>

#include "command.h"
#include "help.h"
#include "output.h"

static const cli_command *const commands[] = {&run_command, &why_command, &doctor_command,
                                              &monitor_command, &scan_command};

int main(int argc, char **argv)
{
    if (argc < 2) {
        cli_complain("no command given (see 'firstfault --help')");
        return EXIT_TROUBLE;
    }
    const char *word = argv[1];
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        return help_print_overview(commands, COUNT_OF(commands));
    if (strcmp(word, "--version") == 0) {
        buffer text = {0};
        buffer_printf(&text, "firstfault %s\n", firstfault_version());
        return cli_emit(stdout, &text);
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (commands[i] != NULL && strcmp(word, commands[i]->name) == 0)
            return commands[i]->run(argc - 2, argv + 2);
    cli_complain("unknown %s '%s' (see 'firstfault --help')", word[0] == '-' ? "option" : "command",
                 word);
    return EXIT_TROUBLE;
}
