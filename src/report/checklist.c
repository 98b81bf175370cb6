#include "report/checklist.h"

#include <stdio.h>
#include <string.h>

#include "base/wrap.h"
#include "report/text.h"

enum { STATE_COLUMNS = 10, NAME_COLUMNS = 13 };

/* A paragraph behind two columns. It is coloured afterwards, since colour would count as width. */
static void write_row(buffer *out, const char *mark, report_ink ink, const char *name,
                      const char *text, report_style style)
{
    buffer row = {0};
    buffer_printf(&row, "%*s%s", STATE_COLUMNS, "", name);
    wrap_paragraph(&row, text, row.length, style.width);
    out->failed |= row.failed;
    buffer_printf(out, "  %s%-*s%s%s", report_pen(style, ink), STATE_COLUMNS - 2, mark,
                  report_pen(style, INK_PLAIN), row.failed ? "" : row.data + STATE_COLUMNS);
    buffer_free(&row);
}

static void write_finding(buffer *out, const finding *item, report_style style)
{
    const char *summary = item->summary != NULL ? item->summary : item->text;
    write_row(out, "", INK_PLAIN, "- ", summary, style);
    if (item->text != NULL && strcmp(item->text, summary) != 0)
        write_row(out, "", INK_PLAIN, "  saw: ", item->text, style);
    if (item->advice[0] != NULL)
        write_row(out, "", INK_PLAIN, "  try: ", item->advice[0], style);
}

void report_checklist(buffer *out, const doctor_report *report, const firstfault_verdict *verdict,
                      report_style style)
{
    static const report_ink inks[CHECK_STATES] = {[CHECK_OK] = INK_GOOD,
                                                  [CHECK_WARNING] = INK_WARNING,
                                                  [CHECK_FAULT] = INK_FAULT,
                                                  [CHECK_SKIPPED] = INK_DIM};
    const finding *next = report->findings.items;
    for (size_t i = 0; i < report->checks.count; i++) {
        const check_result *result = &report->checks.items[i];
        char name[32];
        snprintf(name, sizeof name, "%-*s", NAME_COLUMNS, result->name);
        write_row(out, check_state_name(result->state), inks[result->state], name, result->seen,
                  style);
        for (size_t j = 0; j < result->finding_count; j++)
            write_finding(out, next++, style);
    }
    /* Every finding has been shown under its check, so the answer stands alone. */
    firstfault_verdict answer = *verdict;
    answer.findings.count = 0;
    buffer_puts(out, "\n");
    report_text(out, &answer, style);
}
