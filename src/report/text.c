#include "report/text.h"

void report_text(buffer *out, const firstfault_verdict *verdict, report_style style)
{
    (void)style;
    const finding *answer = &verdict->answer;
    buffer_printf(out, "firstfault: %s (rank %d)\n  %s\n", cause_name(answer->cause), answer->rank,
                  answer->summary);
    for (size_t i = 0; i < verdict->findings.count; i++) {
        const finding *item = &verdict->findings.items[i];
        buffer_printf(out, "  %s: %s\n", finding_role_name(item->role),
                      item->text ? item->text : "");
    }
}
