/* The newest frames of a model's run. A frame is a few lines, each a label with or without the
 * statistics of a tensor. Numbers stay numbers until a frame is printed, and a full ring reuses the
 * memory of its oldest frame. Use a ring from one thread at a time. */
#pragma once

#include "base/buffer.h"

typedef struct {
    size_t label_start, label_length; /* within the frame's labels */
    bool measured;                    /* false for a line that is only text */
    firstfault_stats stats;
} ring_line;

typedef struct {
    ring_line *items;
    size_t count, capacity;
    buffer labels;
} ring_frame;

/* Zero-initialise it and set `limit`. Memory is taken as frames arrive. */
typedef struct {
    size_t limit;    /* the most frames kept */
    size_t kept;     /* how many there are now */
    ring_frame open; /* the frame being written, which is not yet one of them */
    ring_frame *items;
    size_t count, capacity, oldest;
} frame_ring;

/* Adds a line to the open frame; `stats` is NULL for plain text. False when out of memory. */
bool ring_add_line(frame_ring *ring, const char *label, size_t length,
                   const firstfault_stats *stats);

/* Keeps the open frame, in place of the oldest if need be. False when out of memory. */
bool ring_close_frame(frame_ring *ring);

/* A kept frame: 0 is the oldest, and `index` is below ring->kept. */
const ring_frame *ring_frame_at(const frame_ring *ring, size_t index);

/* Forgets the kept frames, or the lines of the open one. */
void ring_clear(frame_ring *ring);
void ring_clear_open(frame_ring *ring);
void ring_free(frame_ring *ring);

/* Appends "MIN MAX " as transformers prints it: a NaN spoils both, and an infinity takes part. */
void ring_write_range(buffer *out, const firstfault_stats *stats);

/* Appends one line of a frame, with no newline. */
void ring_write_line(buffer *out, const ring_frame *frame, size_t index);
