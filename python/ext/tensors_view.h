/* Finds the host memory behind a Python array, and checks that it is really there. */
#pragma once

#include "binding.h"

#include "tensor/layout.h"
#include "tensors_dlpack.h"

typedef enum {
    VIEW_ERROR = -1, /* a Python exception is set */
    VIEW_NONE,       /* the kernel cannot read this object as it is; no exception is set */
    VIEW_OK,
} view_result;

/* Each fills in `layout`, and sets `*owner` to a new reference that keeps its memory alive. */

/* A dense CPU torch.Tensor or Parameter of a floating-point or complex dtype. Subclasses, whose
 * storage need not be their value, give VIEW_NONE. A lazily negated or conjugated tensor is read
 * as it is stored, which swaps the signs of its infinities. */
view_result view_of_tensor(PyObject *tensor, tensor_layout *layout, PyObject **owner);

/* A "dltensor" capsule, or an object with the buffer protocol. `dtype`, if not NULL, says what
 * the items of a buffer really are. */
view_result view_of_array(PyObject *array, const firstfault_dtype *dtype, tensor_layout *layout,
                          PyObject **owner);

/* Lets other threads run while `bytes` are read, if that takes long enough to repay the risk of
 * waiting to get the interpreter back. Pass the result to view_take_interpreter. */
PyThreadState *view_leave_interpreter(double bytes);
void view_take_interpreter(PyThreadState *state);

static inline double view_bytes(const tensor_layout *layout)
{
    return (double)layout->count * layout->format->width;
}

/* The steps that those two share. Strides are in elements, and NULL for row-major order. */
view_result view_of_dlpack(const dlpack_tensor *tensor, tensor_layout *layout);
view_result view_of_elements(const void *data, firstfault_dtype dtype, size_t ndim,
                             const int64_t *shape, const int64_t *element_strides,
                             tensor_layout *layout);

/* VIEW_NONE, having cleared whatever the array raised; VIEW_ERROR for an interrupt or no memory. */
view_result view_refused(void);
