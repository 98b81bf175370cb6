#include "report/gpu_table.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/array.h"
#include "base/text.h"
#include "base/wrap.h"

enum { CELL_SIZE = 64, NAME_COLUMNS = 18, WIDE = 100 };

static const double GIB = 1024.0 * 1024 * 1024;

/* An unknown reading is a dash, never a zero. */
static const char *cell(char text[CELL_SIZE], double value, int decimals, const char *unit)
{
    if (isnan(value))
        return "-";
    snprintf(text, CELL_SIZE, "%.*f%s", decimals, value, unit);
    return text;
}

#define CELL(...) cell((char[CELL_SIZE]){0}, __VA_ARGS__)

static const char *pair(char text[CELL_SIZE], const char *first, const char *second)
{
    bool neither = strcmp(first, "-") == 0 && strcmp(second, "-") == 0;
    snprintf(text, CELL_SIZE, "%s/%s", first, second);
    return neither ? "-" : text;
}

#define PAIR(...) pair((char[CELL_SIZE]){0}, __VA_ARGS__)

static void put_name(buffer *out, const char *name)
{
    static const char *const brands[] = {"NVIDIA ", "GeForce "};
    for (size_t i = 0; i < COUNT_OF(brands); i++)
        name += text_starts_with(name, brands[i]) ? strlen(brands[i]) : 0;
    char cut[NAME_COLUMNS + 1];
    text_clean(cut, sizeof cut, name, strlen(name));
    buffer_printf(out, "%s%*s", cut, NAME_COLUMNS - (int)wrap_width(cut), "");
}

static void put_health(buffer *out, const gpu_monitor *monitor, size_t position, report_style style)
{
    cause_id fault = gpu_monitor_fault(monitor, (int)position);
    size_t warnings = gpu_monitor_warning_count(monitor, (int)position);
    if (fault != CAUSE_NONE)
        buffer_printf(out, "%s%s", report_pen(style, INK_FAULT), cause_name(fault));
    else if (gpu_monitor_node(monitor)->devices[position].state != GPU_ANSWERING)
        buffer_printf(out, "%sunknown", report_pen(style, INK_WARNING));
    else if (warnings > 0)
        buffer_printf(out, "%s%zu warning%s", report_pen(style, INK_WARNING), warnings,
                      warnings == 1 ? "" : "s");
    else
        buffer_printf(out, "%sok", report_pen(style, INK_GOOD));
    buffer_printf(out, "%s\n", report_pen(style, INK_PLAIN));
}

#define READINGS " %4s %11s %5s %8s %7s %3s  "

static void put_row(buffer *out, const gpu_monitor *monitor, size_t position, report_style style)
{
    const gpu_device *device = &gpu_monitor_node(monitor)->devices[position];
    const double *values = device->sample.values;
    buffer_printf(out, "%3d  ", device->index);
    if (style.width >= WIDE)
        buffer_printf(out, "%-12.12s  ", device->id.uuid);
    put_name(out, device->id.name);
    buffer_printf(
        out, READINGS, CELL(values[GPU_UTILIZATION], 0, "%"),
        PAIR(CELL(values[GPU_MEMORY_USED] / GIB, 1, ""),
             CELL(values[GPU_MEMORY_TOTAL] / GIB, 0, "")),
        CELL(values[GPU_TEMPERATURE], 0, " C"),
        PAIR(CELL(values[GPU_POWER], 0, ""), CELL(values[GPU_POWER_LIMIT], 0, "")),
        PAIR(CELL(values[GPU_ECC_CORRECTED], 0, ""), CELL(values[GPU_ECC_UNCORRECTED], 0, "")),
        CELL(device->last_xid > 0 ? (double)device->last_xid : NAN, 0, ""));
    put_health(out, monitor, position, style);
}

static void put_time_of_day(buffer *out, double when)
{
    time_t seconds = (time_t)when;
    struct tm local = {0};
    localtime_r(&seconds, &local);
    buffer_printf(out, "%02d:%02d:%02d", local.tm_hour, local.tm_min, local.tm_sec);
}

void gpu_table(buffer *out, const gpu_monitor *monitor, report_style style)
{
    const gpu_node *node = gpu_monitor_node(monitor);
    if (node->count == 0)
        return;
    char host[sizeof node->host];
    text_clean(host, sizeof host, node->host, strlen(node->host));
    buffer_printf(out, "%s%s%s  ", report_pen(style, INK_BOLD), host, report_pen(style, INK_PLAIN));
    put_time_of_day(out, node->time);
    if (node->driver_version[0] != '\0')
        buffer_printf(out, "  driver %s", node->driver_version);
    cause_id fault = gpu_monitor_fault(monitor, GPU_WHOLE_NODE);
    if (fault != CAUSE_NONE)
        buffer_printf(out, "  %s%s%s", report_pen(style, INK_FAULT), cause_name(fault),
                      report_pen(style, INK_PLAIN));
    buffer_printf(out, "\n%sGPU  %s%-*s" READINGS "HEALTH%s\n", report_pen(style, INK_DIM),
                  style.width >= WIDE ? "UUID          " : "", NAME_COLUMNS, "NAME", "UTIL",
                  "MEMORY GiB", "TEMP", "POWER W", "ECC C/U", "XID", report_pen(style, INK_PLAIN));
    for (size_t i = 0; gpu_seek_watched(node, &i); i++)
        put_row(out, monitor, i, style);
}

void gpu_change_line(buffer *out, const gpu_change *change, report_style style)
{
    const finding *item = change->finding;
    bool fault = item->role == ROLE_CAUSE;
    report_ink ink = change->cleared ? INK_GOOD : fault ? INK_FAULT : INK_WARNING;
    const char *label = change->cleared ? "cleared" : fault ? cause_name(item->cause) : "warning";
    put_time_of_day(out, (double)time(NULL));
    buffer_printf(out, " %s%s%s %s\n", report_pen(style, ink), label, report_pen(style, INK_PLAIN),
                  item->summary);
}
