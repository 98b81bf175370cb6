#include "tensor/ring.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "tensor/number.h"

value_range value_range_of(const firstfault_stats *stats)
{
    if (stats->nans > 0)
        return (value_range){NAN, NAN};
    if (stats->pos_infs + stats->neg_infs > 0)
        return (value_range){fmin(stats->abs_min, INFINITY), INFINITY};
    return (value_range){stats->abs_min, stats->abs_max};
}

void value_range_write(buffer *out, value_range range)
{
    buffer_printf(out, "%8s %8s ", number_scientific(range.least).text,
                  number_scientific(range.greatest).text);
}

bool ring_add_line(frame_ring *ring, const char *label, size_t length, const value_range *range)
{
    ring_frame *frame = &ring->open;
    if (!ARRAY_MAKE_ROOM(frame))
        return false;
    ring_line line = {frame->labels.length, length, range != NULL};
    if (range != NULL)
        line.range = *range;
    buffer_append(&frame->labels, label, length);
    if (frame->labels.failed) {
        frame->labels.failed = false; /* the lines before this one are intact */
        return false;
    }
    frame->items[frame->count++] = line;
    return true;
}

bool ring_close_frame(frame_ring *ring)
{
    if (ring->kept == ring->count && ring->count < ring->limit) {
        /* The ring turns only once it has all its slots, so the new one goes at the end. */
        if (!ARRAY_MAKE_ROOM(ring))
            return false;
        ring->items[ring->count++] = (ring_frame){0};
    }
    if (ring->count > 0) {
        ring_frame *slot = &ring->items[(ring->oldest + ring->kept) % ring->count], spare = *slot;
        *slot = ring->open;
        ring->open = spare;
        if (ring->kept < ring->count)
            ring->kept++;
        else
            ring->oldest = (ring->oldest + 1) % ring->count;
    }
    ring->open.count = 0;
    buffer_truncate(&ring->open.labels, 0);
    return true;
}

const ring_frame *ring_frame_at(const frame_ring *ring, size_t index)
{
    return &ring->items[(ring->oldest + index) % ring->count];
}

void ring_clear(frame_ring *ring)
{
    ring->kept = ring->oldest = 0;
}

static void free_frame(ring_frame *frame)
{
    free(frame->items);
    buffer_free(&frame->labels);
}

void ring_free(frame_ring *ring)
{
    for (size_t i = 0; i < ring->count; i++)
        free_frame(&ring->items[i]);
    free_frame(&ring->open);
    free(ring->items);
    *ring = (frame_ring){.limit = ring->limit};
}

void ring_write_frame(buffer *out, const ring_frame *frame)
{
    for (size_t i = 0; i < frame->count; i++) {
        const ring_line *line = &frame->items[i];
        buffer_puts(out, i > 0 ? "\n" : "");
        if (line->measured)
            value_range_write(out, line->range);
        buffer_append(out, buffer_text(&frame->labels) + line->label_start, line->label_length);
    }
}
