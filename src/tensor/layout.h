/* Turns an array of any strides into runs of adjacent values. Statistics do not depend on the
 * order of the values, so the axes are flipped, sorted and joined to follow memory. */
#pragma once

#include "tensor/kernel.h"

enum { TENSOR_MAX_DIMS = 64 };

typedef struct {
    uint64_t size, stride; /* the stride is in bytes */
} layout_axis;

typedef struct {
    const float_format *format;
    const unsigned char *data; /* the lowest address */
    uint64_t count;            /* the values to read; 0 for an empty array */
    uint64_t repeats;          /* how often axes of stride 0 repeat each of them */
    uint64_t span;             /* bytes from `data` to the end of the last value */
    size_t axis_count;
    layout_axis axes[TENSOR_MAX_DIMS + 1]; /* innermost first; a complex dtype adds one */
} tensor_layout;

/* Checks the array. Reads none of its values. */
firstfault_status layout_init(tensor_layout *layout, const firstfault_array *array,
                              firstfault_error *err);

typedef void run_visitor(void *context, value_run run);

/* Visits the values numbered from `first` up to `end`, which is at most layout->count. Long runs
 * are visited where they lie; scattered values are packed into a few KiB of stack first. */
void layout_walk(const tensor_layout *layout, uint64_t first, uint64_t end, run_visitor *visit,
                 void *context);
