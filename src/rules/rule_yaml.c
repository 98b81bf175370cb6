#include "rules/rule_yaml.h"

#include <stdarg.h>

#include "base/error.h"

firstfault_status rule_yaml_open(rule_yaml *reader, const char *name, const char *text,
                                 size_t length, firstfault_error *err)
{
    *reader = (rule_yaml){.name = name, .text = text, .length = length, .err = err};
    bool has_bom = length >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0;
    reader->cursor = has_bom ? text + 3 : text;
    if (!yaml_parser_initialize(&reader->parser))
        return error_no_memory(err);
    yaml_parser_set_input_string(&reader->parser, (const unsigned char *)text, length);
    return FIRSTFAULT_OK;
}

void rule_yaml_close(rule_yaml *reader)
{
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
}

firstfault_status rule_yaml_refuse(const rule_yaml *reader, size_t line, const char *fmt, ...)
{
    char what[400];
    va_list args;
    va_start(args, fmt);
    vsnprintf(what, sizeof what, fmt, args);
    va_end(args);
    return error_set(reader->err, FIRSTFAULT_ERR_FORMAT, NULL, "%s:%zu: %s", reader->name, line,
                     what);
}

static firstfault_status describe_syntax_error(const rule_yaml *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    if (parser->error == YAML_MEMORY_ERROR)
        return error_no_memory(reader->err);
    size_t line = parser->problem_mark.line + 1;
    if (parser->error == YAML_READER_ERROR) /* a bad byte has an offset, but no line */
        for (size_t i = 0; i < parser->problem_offset && i < reader->length; i++)
            line += reader->text[i] == '\n';
    if (parser->context == NULL)
        return rule_yaml_refuse(reader, line, "not valid YAML: %s", parser->problem);
    return rule_yaml_refuse(reader, line, "not valid YAML: %s, %s that starts on line %zu",
                            parser->problem, parser->context, parser->context_mark.line + 1);
}

firstfault_status rule_yaml_next(rule_yaml *reader)
{
    yaml_event_delete(&reader->event);
    if (!yaml_parser_parse(&reader->parser, &reader->event))
        return describe_syntax_error(reader);
    if (reader->event.type == YAML_ALIAS_EVENT)
        return rule_yaml_refuse(reader, rule_yaml_line(reader),
                                "aliases are not supported; quote a text that starts with *");
    const char *text = rule_yaml_scalar(reader);
    if (text != NULL && strlen(text) != reader->event.data.scalar.length)
        return rule_yaml_refuse(reader, rule_yaml_line(reader), "a text holds a NUL character");
    return FIRSTFAULT_OK;
}

firstfault_status rule_yaml_expect(rule_yaml *reader, yaml_event_type_t type, const char *wanted)
{
    firstfault_status status = rule_yaml_next(reader);
    if (status == FIRSTFAULT_OK && reader->event.type != type)
        return rule_yaml_refuse(reader, rule_yaml_line(reader), "expected %s", wanted);
    return status;
}

const char *rule_yaml_scalar(const rule_yaml *reader)
{
    const yaml_event_t *event = &reader->event;
    return event->type == YAML_SCALAR_EVENT ? (const char *)event->data.scalar.value : NULL;
}

size_t rule_yaml_line(const rule_yaml *reader)
{
    return reader->event.start_mark.line + 1;
}

bool rule_yaml_is_cut_by_comment(rule_yaml *reader)
{
    const yaml_event_t *event = &reader->event;
    if (event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return false;
    /* A mark counts characters, not bytes. Events come in order, so the cursor only moves on. */
    const char *at = reader->cursor, *end = reader->text + reader->length;
    for (; at < end && reader->cursor_index < event->end_mark.index; reader->cursor_index++)
        for (at++; at < end && (*at & 0xC0) == 0x80;)
            at++;
    reader->cursor = at;
    return end - at > 2 && at[0] == ' ' && at[1] == '#' && at[2] != ' ';
}
