#include "tensor/layout.h"

#include <inttypes.h>

#include "base/error.h"

enum {
    PACKED_BYTES = 4096,
    SHORTEST_DIRECT_BYTES = 1024, /* a shorter run does not repay the kernel's set-up */
};

static firstfault_status check_array(const firstfault_array *array, bool *empty,
                                     firstfault_error *err)
{
    if (array == NULL || (array->ndim > 0 && array->shape == NULL))
        return error_set(err, FIRSTFAULT_ERR_ARGUMENT, NULL, "the array or its shape is NULL");
    if (float_format_of(array->dtype) == NULL)
        return error_set(err, FIRSTFAULT_ERR_ARGUMENT, NULL, "%d is not a dtype",
                         (int)array->dtype);
    if (array->ndim > TENSOR_MAX_DIMS)
        return error_set(err, FIRSTFAULT_ERR_LIMIT, NULL,
                         "the array has %zu dimensions, and the limit is %d", array->ndim,
                         TENSOR_MAX_DIMS);
    *empty = false;
    for (size_t i = 0; i < array->ndim; i++) {
        if (array->shape[i] < 0)
            return error_set(err, FIRSTFAULT_ERR_ARGUMENT, NULL,
                             "dimension %zu of the array has size %" PRId64, i, array->shape[i]);
        *empty |= array->shape[i] == 0;
    }
    if (array->data == NULL && !*empty)
        return error_set(err, FIRSTFAULT_ERR_ARGUMENT, NULL,
                         "the array has elements, but its data is NULL");
    return FIRSTFAULT_OK;
}

/* Inserts an axis in order of stride. False if the array cannot fit in the address space. */
static bool add_axis(tensor_layout *layout, uint64_t size, int64_t step)
{
    uint64_t stride = step < 0 ? -(uint64_t)step : (uint64_t)step, reach, values;
    if (__builtin_mul_overflow(layout->count * layout->repeats, size, &values) ||
        __builtin_mul_overflow(size - 1, stride, &reach) ||
        __builtin_add_overflow(layout->span, reach, &layout->span) || layout->span > INT64_MAX ||
        values > INT64_MAX)
        return false;
    if (reach == 0) {
        layout->repeats *= size;
        return true;
    }
    if (step < 0)
        layout->data = (const unsigned char *)((uintptr_t)layout->data - reach);
    layout->count *= size;
    size_t at = layout->axis_count++;
    for (; at > 0 && layout->axes[at - 1].stride > stride; at--)
        layout->axes[at] = layout->axes[at - 1];
    layout->axes[at] = (layout_axis){size, stride};
    return true;
}

/* Joins each axis to the one inside it where it simply carries on from there. */
static void join_axes(tensor_layout *layout)
{
    if (layout->axis_count == 0)
        layout->axes[layout->axis_count++] = (layout_axis){1, layout->format->width};
    layout_axis *last = layout->axes;
    for (size_t i = 1; i < layout->axis_count; i++) {
        if (layout->axes[i].stride == last->size * last->stride)
            last->size *= layout->axes[i].size;
        else
            *++last = layout->axes[i];
    }
    layout->axis_count = (size_t)(last - layout->axes) + 1;
}

firstfault_status layout_init(tensor_layout *layout, const firstfault_array *array,
                              firstfault_error *err)
{
    bool empty;
    firstfault_status status = check_array(array, &empty, err);
    if (status != FIRSTFAULT_OK)
        return status;
    layout->format = float_format_of(array->dtype);
    layout->data = array->data;
    layout->count = empty ? 0 : 1;
    layout->repeats = 1;
    layout->span = layout->count * layout->format->width;
    layout->axis_count = 0;
    if (empty)
        return FIRSTFAULT_OK;

    unsigned width = layout->format->width;
    bool fits = add_axis(layout, dtype_size(array->dtype) / width, width);
    for (size_t i = array->ndim; fits && i-- > 0;) {
        /* In row-major order, an axis steps over all that the later ones span. */
        int64_t step = array->strides != NULL ? array->strides[i] : (int64_t)layout->span;
        fits = add_axis(layout, (uint64_t)array->shape[i], step);
    }
    if (!fits)
        return error_set(err, FIRSTFAULT_ERR_LIMIT, NULL,
                         "the array's shape and strides reach past 2^63 values or bytes");
    join_axes(layout);
    return FIRSTFAULT_OK;
}

typedef struct {
    const float_format *format;
    run_visitor *visit;
    void *context;
    size_t count;
    _Alignas(64) unsigned char values[PACKED_BYTES];
} value_packer;

static void flush(value_packer *packer)
{
    if (packer->count > 0)
        packer->visit(packer->context, (value_run){packer->format, packer->values, packer->count});
    packer->count = 0;
}

KERNEL_INLINE void pack(unsigned width, value_packer *packer, const unsigned char *row,
                        uint64_t count, uint64_t stride)
{
    for (uint64_t done = 0, taken; done < count; done += taken) {
        size_t room = PACKED_BYTES / width - packer->count;
        taken = count - done < room ? count - done : room;
        unsigned char *to = packer->values + packer->count * width;
        if (stride == width)
            memcpy(to, row + done * width, taken * width);
        else
            for (size_t i = 0; i < taken; i++)
                memcpy(to + i * width, row + (done + i) * stride, width);
        packer->count += taken;
        if (taken == room)
            flush(packer);
    }
}

/* Steps the outer axes to the next row, as an odometer does, and returns its offset. */
static uint64_t next_row(const tensor_layout *layout, uint64_t *index, uint64_t offset)
{
    for (size_t i = 1; i < layout->axis_count; i++) {
        if (++index[i] < layout->axes[i].size)
            return offset + layout->axes[i].stride;
        offset -= (layout->axes[i].size - 1) * layout->axes[i].stride;
        index[i] = 0;
    }
    return offset;
}

void layout_walk(const tensor_layout *layout, uint64_t first, uint64_t end, run_visitor *visit,
                 void *context)
{
    if (first >= end)
        return;
    const layout_axis inner = layout->axes[0];
    const unsigned width = layout->format->width;
    uint64_t index[TENSOR_MAX_DIMS + 1], offset = 0;
    uint64_t column = first % inner.size, rows = first / inner.size;
    for (size_t i = 1; i < layout->axis_count; i++) {
        index[i] = rows % layout->axes[i].size;
        rows /= layout->axes[i].size;
        offset += index[i] * layout->axes[i].stride;
    }
    bool direct = inner.stride == width &&
                  (layout->axis_count == 1 || inner.size * width >= SHORTEST_DIRECT_BYTES);
    value_packer packer; /* not an initialiser, which would clear the values on every call */
    packer.format = layout->format;
    packer.visit = visit;
    packer.context = context;
    packer.count = 0;
    for (uint64_t left = end - first, count; left > 0; left -= count, column = 0) {
        const unsigned char *row = layout->data + offset + column * inner.stride;
        count = inner.size - column < left ? inner.size - column : left;
        if (direct)
            visit(context, (value_run){layout->format, row, count});
        else
            KERNEL_FOR_WIDTH(width, pack, &packer, row, count, inner.stride);
        offset = next_row(layout, index, offset);
    }
    flush(&packer);
}
