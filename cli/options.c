/* Not getopt_long: it accepts abbreviations, so adding an option could break a user's script. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"
#include "help.h"
#include "output.h"

static const cli_option *find_option(const cli_command *command, const char *word, size_t length)
{
    for (const cli_option *option = command->options; option->name != NULL; option++)
        if (length == strlen(option->name) + 2 && word[1] == '-' &&
            strncmp(word + 2, option->name, length - 2) == 0)
            return option;
    return NULL;
}

static bool store_number(const cli_option *option, const char *value, void *field)
{
    bool whole = option->kind == OPTION_INTEGER;
    char *end;
    errno = 0;
    double number = whole ? (double)strtol(value, &end, 10) : strtod(value, &end);
    if (end == value || *end != '\0' || errno != 0 ||
        !(number >= option->min && number <= option->max)) {
        cli_complain("--%s takes a %snumber from %.15g to %.15g, not '%s'", option->name,
                     whole ? "whole " : "", option->min, option->max, value);
        return false;
    }
    if (whole)
        *(long *)field = (long)number;
    else
        *(double *)field = number;
    return true;
}

static bool store(const cli_option *option, const char *value, void *settings)
{
    void *field = (char *)settings + option->offset;
    if ((option->kind == OPTION_FLAG) != (value == NULL)) {
        cli_complain("--%s %s", option->name, value == NULL ? "needs a value" : "takes no value");
        return false;
    }
    switch (option->kind) {
    case OPTION_FLAG:
        *(bool *)field = true;
        return true;
    case OPTION_TEXT:
        *(const char **)field = value;
        return true;
    case OPTION_LIST:
        if (string_list_add(field, value))
            return true;
        cli_complain("out of memory");
        return false;
    default:
        return store_number(option, value, field);
    }
}

bool cli_parse(const cli_command *command, int *argc, char **argv, void *settings, int *exit_status)
{
    int operands = 0;
    bool options_ended = false;
    *exit_status = EXIT_TROUBLE;
    for (int i = 0; i < *argc; i++) {
        char *word = argv[i];
        if (options_ended || word[0] != '-' || word[1] == '\0') {
            argv[operands++] = word;
            options_ended |= command->wraps_command;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            buffer help = {0};
            help_command(&help, command);
            *exit_status = cli_emit(stdout, &help);
            return false;
        } else {
            size_t length = strcspn(word, "=");
            const cli_option *option = find_option(command, word, length);
            if (option == NULL) {
                cli_complain("unknown option %.*s (see 'firstfault %s --help')", (int)length, word,
                             command->name);
                return false;
            }
            const char *value = word[length] == '=' ? word + length + 1 : NULL;
            if (value == NULL && option->kind != OPTION_FLAG && i + 1 < *argc &&
                strcmp(argv[i + 1], "--") != 0)
                value = argv[++i];
            if (!store(option, value, settings))
                return false;
        }
    }
    if (operands > 0 && command->operands == NULL) {
        cli_complain("%s takes no operand, but got '%s'", command->name, argv[0]);
        return false;
    }
    argv[operands] = NULL;
    *argc = operands;
    return true;
}
