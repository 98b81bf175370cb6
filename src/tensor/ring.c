#include "tensor/ring.h"

#include <stdlib.h>

#include "base/array.h"
#include "tensor/number.h"
#include "tensor/stats.h"

bool ring_add_line(frame_ring *ring, const char *label, size_t length,
                   const firstfault_stats *stats)
{
    ring_frame *frame = &ring->open;
    if (!ARRAY_MAKE_ROOM(frame))
        return false;
    ring_line line = {frame->labels.length, length, stats != NULL, stats ? *stats : STATS_EMPTY};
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
    ring_clear_open(ring);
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

void ring_clear_open(frame_ring *ring)
{
    ring->open.count = 0;
    buffer_truncate(&ring->open.labels, 0);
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

void ring_write_range(buffer *out, const firstfault_stats *stats)
{
    double least = stats->abs_min, greatest = stats->abs_max;
    if (stats->nans > 0) {
        least = greatest = NAN;
    } else if (stats->pos_infs + stats->neg_infs > 0) {
        least = fmin(least, INFINITY);
        greatest = INFINITY;
    }
    buffer_printf(out, "%8s %8s ", number_scientific(least).text, number_scientific(greatest).text);
}

void ring_write_line(buffer *out, const ring_frame *frame, size_t index)
{
    const ring_line *line = &frame->items[index];
    if (line->measured)
        ring_write_range(out, &line->stats);
    buffer_append(out, buffer_text(&frame->labels) + line->label_start, line->label_length);
}
