#include "formats/json.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"

enum { MAX_DEPTH = 64 };

/* To json-c a NULL value is JSON's null. */
static bool attach(json_object *parent, const char *key, json_object *value)
{
    bool attached = parent != NULL && (key != NULL ? json_object_object_add(parent, key, value)
                                                   : json_object_array_add(parent, value)) == 0;
    if (!attached)
        json_object_put(value);
    return attached;
}

json_object *json_put_child(json_object *parent, const char *key, json_object *child)
{
    return child != NULL && attach(parent, key, child) ? child : NULL;
}

bool json_put_text(json_object *parent, const char *key, const char *text)
{
    if (text == NULL)
        return attach(parent, key, NULL);
    char *clean = text_clean_copy(text, strlen(text));
    bool ok = clean != NULL && json_put_child(parent, key, json_object_new_string(clean)) != NULL;
    free(clean);
    return ok;
}

bool json_put_count(json_object *parent, const char *key, int64_t count)
{
    if (count < 0)
        return attach(parent, key, NULL);
    return json_put_child(parent, key, json_object_new_int64(count)) != NULL;
}

bool json_put_number(json_object *parent, const char *key, double number)
{
    if (!isfinite(number))
        return attach(parent, key, NULL);
    char digits[32]; /* 16 digits keep a Unix time's microseconds, and print 0.1 as 0.1 */
    snprintf(digits, sizeof digits, "%.16g", number);
    char *comma = strchr(digits, ','); /* the host program may have set a locale */
    if (comma != NULL)
        *comma = '.';
    return json_put_child(parent, key, json_object_new_double_s(number, digits)) != NULL;
}

bool json_put_flag(json_object *parent, const char *key, bool flag)
{
    return json_put_child(parent, key, json_object_new_boolean(flag)) != NULL;
}

json_object *json_keep_if(bool ok, json_object *object)
{
    if (!ok)
        json_object_put(object);
    return ok ? object : NULL;
}

json_object *json_get_child(const json_object *parent, const char *key, json_type type)
{
    json_object *child = NULL;
    json_object_object_get_ex(parent, key, &child);
    return json_object_is_type(child, type) ? child : NULL;
}

const char *json_get_text(const json_object *parent, const char *key)
{
    return json_object_get_string(json_get_child(parent, key, json_type_string));
}

int64_t json_get_count(const json_object *parent, const char *key)
{
    const json_object *child = json_get_child(parent, key, json_type_int);
    int64_t count = child != NULL ? json_object_get_int64(child) : -1;
    return count < 0 ? -1 : count;
}

double json_get_number(const json_object *parent, const char *key)
{
    const json_object *child = json_get_child(parent, key, json_type_double);
    if (child == NULL)
        child = json_get_child(parent, key, json_type_int);
    return child != NULL ? json_object_get_double(child) : NAN;
}

bool json_get_flag(const json_object *parent, const char *key)
{
    return json_object_get_boolean(json_get_child(parent, key, json_type_boolean));
}

size_t json_length(const json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

firstfault_status json_parse(const char *text, size_t length, const char *name, json_object **out,
                             firstfault_error *err)
{
    if (length > INT_MAX)
        return error_set(err, FIRSTFAULT_ERR_LIMIT, NULL, "%s is too large to read as JSON", name);
    json_tokener *tokener = json_tokener_new_ex(MAX_DEPTH);
    if (tokener == NULL)
        return error_no_memory(err);
    json_object *document = json_tokener_parse_ex(tokener, text, (int)length);
    enum json_tokener_error problem = json_tokener_get_error(tokener);
    size_t stopped_at = json_tokener_get_parse_end(tokener);
    json_tokener_free(tokener);
    if (document == NULL)
        return error_set(err, FIRSTFAULT_ERR_FORMAT, NULL, "%s is not valid JSON: %s at byte %zu",
                         name,
                         problem == json_tokener_continue  ? "it is cut short"
                         : problem == json_tokener_success ? "it holds only null"
                                                           : json_tokener_error_desc(problem),
                         stopped_at);
    *out = document;
    return FIRSTFAULT_OK;
}

void json_write(buffer *out, json_object *document, bool indented)
{
    int flags = JSON_C_TO_STRING_NOSLASHESCAPE |
                (indented ? JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED : 0);
    const char *text = document != NULL ? json_object_to_json_string_ext(document, flags) : NULL;
    if (text == NULL)
        out->failed = true;
    else
        buffer_printf(out, "%s\n", text);
}
