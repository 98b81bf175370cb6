#include "rules/explain.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/wrap.h"
#include "rules/cuda_error.h"
#include "rules/rule.h"
#include "rules/xid.h"

enum { WIDTH = 80, LABEL_WIDTH = 12, MAX_MESSAGES = 6, MAX_WORD = 100 };

static void add_field(buffer *out, const char *label, const char *text)
{
    if (text == NULL)
        return;
    buffer_printf(out, "  %-*s", LABEL_WIDTH - 2, label);
    wrap_paragraph(out, text, LABEL_WIDTH, WIDTH);
}

static void add_action(buffer *out, cause_id cause)
{
    const cause_info *info = cause_describe(cause);
    char action[128];
    snprintf(action, sizeof action, "%s: %s", action_name(info->action),
             action_meaning(info->action));
    add_field(out, "Look at", blame_name(info->blame));
    add_field(out, "Action", action);
}

static void add_cause(buffer *out, cause_id cause)
{
    add_field(out, "Cause", cause_name(cause));
    add_action(out, cause);
}

static void explain_causes(buffer *out)
{
    for (cause_id cause = 0; cause < CAUSE_COUNT; cause++) {
        const cause_info *info = cause_describe(cause);
        buffer_printf(out, "%-22s %-9s", info->name, action_name(info->action));
        wrap_paragraph(out, info->meaning, 32, WIDTH);
    }
}

/* The first example of each of the first few rules that give the cause. */
static firstfault_status add_messages(buffer *out, cause_id cause, firstfault_error *err)
{
    rule_set *set = NULL;
    firstfault_status status = rules_load(NULL, 0, &set, err);
    for (size_t i = 0, shown = 0; set != NULL && i < set->rules.count && shown < MAX_MESSAGES;
         i++) {
        const rule *item = &set->rules.items[i];
        if (item->cause != cause || !item->has_finding || item->role > ROLE_SYMPTOM)
            continue;
        buffer_printf(out, "  %-*s", LABEL_WIDTH - 2, shown++ == 0 ? "Seen as" : "");
        wrap_shorten(out, rule_example_line(rule_text_at(set, item->examples, 0)->text).text,
                     WIDTH - LABEL_WIDTH);
        buffer_puts(out, "\n");
    }
    rules_destroy(set);
    return status;
}

static firstfault_status explain_cause(cause_id cause, buffer *out, firstfault_error *err)
{
    const cause_info *info = cause_describe(cause);
    buffer_printf(out, "%s: ", info->name);
    wrap_paragraph(out, info->meaning, 2, WIDTH);
    add_action(out, cause);
    add_field(out, "Try", info->advice);
    return add_messages(out, cause, err);
}

static void explain_xid(int number, const xid_info *xid, buffer *out)
{
    buffer_printf(out, "Xid %d: ", number);
    wrap_paragraph(out, xid->meaning, 2, WIDTH);
    add_field(out, "Origin",
              xid->hardware ? "the hardware or its firmware" : "no proof of broken hardware");
    if (xid->role == ROLE_CAUSE)
        add_cause(out, xid->cause);
    add_field(out, "Try", xid->advice);
}

static void explain_cuda_error(const cuda_error_info *error, buffer *out)
{
    buffer_printf(out, "CUDA error %d: ", error->number);
    wrap_paragraph(out, error->message, 2, WIDTH);
    add_field(out, "Runtime", error->runtime_name);
    add_field(out, "Driver", error->driver_name);
    add_field(out, "Sticky",
              error->sticky ? "yes: only a new process can use the GPU again" : "no");
    if (error->cause != CAUSE_NONE) {
        add_cause(out, error->cause);
        add_field(out, "Try", cause_describe(error->cause)->advice);
    } else {
        add_field(out, "Cause", "this error alone names none; look at the lines before it");
    }
}

/* What follows `prefix` and any punctuation, as the "79" of "Xid: 79"; else `word` itself. */
static const char *after(const char *word, const char *prefix)
{
    if (strncasecmp(word, prefix, strlen(prefix)) != 0)
        return word;
    word += strlen(prefix);
    return word + strspn(word, " :=-_");
}

static const cuda_error_info *cuda_error_called(const char *word)
{
    const char *rest = after(after(word, "cuda"), "error");
    const cuda_error_info *error = cuda_error_find(word, strlen(word));
    return error != NULL ? error : cuda_error_find(rest, strlen(rest));
}

static bool explain_numbers(const char *word, buffer *out)
{
    const char *digits = after(word, "xid");
    bool is_number = strlen(digits) <= 4 && strspn(digits, "0123456789") == strlen(digits);
    int number = is_number ? (int)strtol(digits, NULL, 10) : 0;
    const xid_info *xid = xid_describe(number);
    const cuda_error_info *error = cuda_error_called(word);
    if (xid != NULL)
        explain_xid(number, xid, out);
    if (xid != NULL && error != NULL)
        buffer_puts(out, "\n");
    if (error != NULL)
        explain_cuda_error(error, out);
    return xid != NULL || error != NULL;
}

firstfault_status explain_word(const char *word, buffer *out, firstfault_error *err)
{
    char lower[MAX_WORD] = {0};
    for (size_t i = 0; word[i] != '\0' && i + 1 < sizeof lower; i++)
        lower[i] = (char)tolower((unsigned char)word[i]);
    cause_id cause = CAUSE_NONE;
    firstfault_status status = FIRSTFAULT_OK;
    if (strcmp(lower, "causes") == 0)
        explain_causes(out);
    else if (cause_from_name(lower, &cause))
        status = explain_cause(cause, out, err);
    else if (!explain_numbers(lower, out))
        return error_set(err, FIRSTFAULT_ERR_ARGUMENT,
                         "a word such as gpu.oom, xid79, cuda700 or cudaErrorIllegalAddress; "
                         "`causes` lists every cause",
                         "\"%.100s\" is no cause, Xid or CUDA error that this version knows", word);
    return status == FIRSTFAULT_OK ? buffer_status(out, err) : status;
}
