/* The newest frames of a model's run. A frame is a few lines, each a label with or without the
 * range of a tensor. Numbers stay numbers until a frame is printed, and a full ring reuses the
 * memory of its oldest frame. Use a ring from one thread at a time. */
#pragma once

#include "base/buffer.h"

/* The least and greatest absolute value, as transformers takes them: an infinity takes part, and
 * one NaN makes both NaN. */
typedef struct {
    double least, greatest;
} value_range;

value_range value_range_of(const firstfault_stats *stats);

/* Appends "LEAST GREATEST ", each in 8 columns. */
void value_range_write(buffer *out, value_range range);

typedef struct {
    size_t label_start, label_length; /* within the frame's labels */
    bool measured;                    /* false for a line that is only text */
    value_range range;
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

/* Adds a line to the open frame; `range` is NULL for plain text. False when out of memory. */
bool ring_add_line(frame_ring *ring, const char *label, size_t length, const value_range *range);

/* Keeps the open frame, in place of the oldest if need be. False when out of memory. */
bool ring_close_frame(frame_ring *ring);

/* A kept frame: 0 is the oldest, and `index` is below ring->kept. */
const ring_frame *ring_frame_at(const frame_ring *ring, size_t index);

/* Forgets the kept frames. */
void ring_clear(frame_ring *ring);
void ring_free(frame_ring *ring);

/* Appends the frame's lines, with a newline between them. */
void ring_write_frame(buffer *out, const ring_frame *frame);
