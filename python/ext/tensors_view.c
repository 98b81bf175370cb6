/* Arrays that come by DLPack or the buffer protocol. */
#include "tensors_view.h"

#include "base/array.h"

#if Py_LIMITED_API < 0x030B0000
/* These joined the limited API in Python 3.11, just as 3.10 already has them. */
typedef struct {
    void *buf;
    PyObject *obj;
    Py_ssize_t len, itemsize;
    int readonly, ndim;
    char *format;
    Py_ssize_t *shape, *strides, *suboffsets;
    void *internal;
} Py_buffer;

enum { PyBUF_RECORDS_RO = 0x001c };
PyAPI_FUNC(int) PyObject_GetBuffer(PyObject *exporter, Py_buffer *view, int flags);
PyAPI_FUNC(void) PyBuffer_Release(Py_buffer *view);
#endif

_Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "a buffer's shape is read as int64_t");

static const struct {
    firstfault_dtype dtype;
    uint8_t dlpack_code;
    const char *buffer_format;
} dtypes[] = {
    {FIRSTFAULT_F32, DLPACK_FLOAT, "f"},           {FIRSTFAULT_BF16, DLPACK_BFLOAT},
    {FIRSTFAULT_F16, DLPACK_FLOAT, "e"},           {FIRSTFAULT_F64, DLPACK_FLOAT, "d"},
    {FIRSTFAULT_F8_E4M3FN, DLPACK_F8_E4M3FN},      {FIRSTFAULT_F8_E5M2, DLPACK_F8_E5M2},
    {FIRSTFAULT_COMPLEX128, DLPACK_COMPLEX, "Zd"}, {FIRSTFAULT_COMPLEX64, DLPACK_COMPLEX, "Zf"},
    {FIRSTFAULT_COMPLEX32, DLPACK_COMPLEX},
};

PyThreadState *view_leave_interpreter(double bytes)
{
    const double least_bytes = 64 << 10;
    return bytes >= least_bytes ? PyEval_SaveThread() : NULL;
}

void view_take_interpreter(PyThreadState *state)
{
    if (state != NULL)
        PyEval_RestoreThread(state);
}

static view_result view_of_bytes(const firstfault_array *array, tensor_layout *layout)
{
    return layout_init(layout, array, NULL) == FIRSTFAULT_OK ? VIEW_OK : VIEW_NONE;
}

view_result view_of_elements(const void *data, firstfault_dtype dtype, size_t ndim,
                             const int64_t *shape, const int64_t *element_strides,
                             tensor_layout *layout)
{
    int64_t strides[TENSOR_MAX_DIMS];
    if (ndim > TENSOR_MAX_DIMS)
        return VIEW_NONE;
    for (size_t i = 0; element_strides != NULL && i < ndim; i++)
        if (__builtin_mul_overflow(element_strides[i], dtype_size(dtype), &strides[i]))
            return VIEW_NONE;
    return view_of_bytes(
        &(firstfault_array){data, dtype, ndim, shape, element_strides != NULL ? strides : NULL},
        layout);
}

view_result view_of_dlpack(const dlpack_tensor *tensor, tensor_layout *layout)
{
    bool on_host = tensor->device_type == DLPACK_CPU || tensor->device_type == DLPACK_CUDA_HOST ||
                   tensor->device_type == DLPACK_ROCM_HOST;
    const char *data = tensor->data != NULL ? (char *)tensor->data + tensor->byte_offset : NULL;
    for (size_t i = 0; on_host && tensor->lanes == 1 && i < COUNT_OF(dtypes); i++)
        if (tensor->code == dtypes[i].dlpack_code &&
            tensor->bits == 8 * dtype_size(dtypes[i].dtype))
            return view_of_elements(data, dtypes[i].dtype, (size_t)tensor->ndim, tensor->shape,
                                    tensor->strides, layout);
    return VIEW_NONE;
}

static const firstfault_dtype *dtype_of_format(const char *format)
{
    if (format == NULL)
        return NULL;
    format += strspn(format, "@=<^"); /* each means this machine's byte order */
    for (size_t i = 0; i < COUNT_OF(dtypes); i++)
        if (dtypes[i].buffer_format != NULL && strcmp(format, dtypes[i].buffer_format) == 0)
            return &dtypes[i].dtype;
    return NULL;
}

static view_result view_of_buffer(PyObject *memory, const firstfault_dtype *dtype,
                                  tensor_layout *layout)
{
    Py_buffer view;
    if (PyObject_GetBuffer(memory, &view, PyBUF_RECORDS_RO) != 0)
        return VIEW_ERROR;
    if (dtype == NULL)
        dtype = dtype_of_format(view.format);
    view_result result = VIEW_NONE;
    if (dtype != NULL && (size_t)view.itemsize == dtype_size(*dtype))
        result = view_of_bytes(&(firstfault_array){view.buf, *dtype, (size_t)view.ndim,
                                                   (const int64_t *)view.shape,
                                                   (const int64_t *)view.strides},
                               layout);
    PyBuffer_Release(&view);
    return result;
}

view_result view_of_array(PyObject *array, const firstfault_dtype *dtype, tensor_layout *layout,
                          PyObject **owner)
{
    view_result result;
    if (PyCapsule_IsValid(array, "dltensor")) {
        /* The capsule is left unconsumed, so its own destructor releases the array. */
        *owner = Py_NewRef(array);
        result = view_of_dlpack(PyCapsule_GetPointer(array, "dltensor"), layout);
    } else {
        *owner = PyMemoryView_FromObject(array); /* holds the export while it lives */
        result = *owner != NULL ? view_of_buffer(*owner, dtype, layout) : VIEW_ERROR;
    }
    if (result == VIEW_OK)
        return result;
    Py_CLEAR(*owner);
    return view_refused();
}

view_result view_refused(void)
{
    if (PyErr_Occurred() != NULL &&
        (!PyErr_ExceptionMatches(PyExc_Exception) || PyErr_ExceptionMatches(PyExc_MemoryError)))
        return VIEW_ERROR;
    PyErr_Clear();
    return VIEW_NONE;
}
