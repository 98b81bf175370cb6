/* The verdict for people: the answer first, and all of it on one screen. */
#pragma once

#include "base/buffer.h"
#include "verdict/verdict.h"

typedef struct {
    bool colour;
    unsigned width; /* columns to wrap at */
    bool complete;  /* list every finding, though that takes more than a screen */
} report_style;

#define REPORT_PLAIN ((report_style){.width = 100})

void report_text(buffer *out, const firstfault_verdict *verdict, report_style style);
