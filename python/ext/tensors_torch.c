/* PyTorch tensors, read with no link to libtorch. */
#include "tensors_view.h"

enum { STORAGE, DATA_PTR, NBYTES, IS_CPU, DTYPE, SIZE, STRIDE, NAME_COUNT };

/* Filled in once the program has imported PyTorch, and kept for good. */
static struct {
    PyObject *tensor_type, *parameter_type;
    const dlpack_exchange_api *exchange; /* NULL in releases that lack it */
    PyObject *names[NAME_COUNT];
} torch;

static const dlpack_exchange_api *find_exchange(PyObject *tensor_type)
{
    PyObject *capsule = PyObject_GetAttrString(tensor_type, "__dlpack_c_exchange_api__");
    const dlpack_exchange_api *api =
        capsule != NULL ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    PyErr_Clear();
    return api != NULL && api->major == DLPACK_MAJOR && api->describe != NULL ? api : NULL;
}

static PyObject *loaded_class(const char *module_name, const char *name)
{
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), module_name);
    return module != NULL ? PyObject_GetAttrString(module, name) : NULL;
}

static bool find_torch(void)
{
    static const char *const names[NAME_COUNT] = {[STORAGE] = "untyped_storage",
                                                  [DATA_PTR] = "data_ptr",
                                                  [NBYTES] = "nbytes",
                                                  [IS_CPU] = "is_cpu",
                                                  [DTYPE] = "dtype",
                                                  [SIZE] = "size",
                                                  [STRIDE] = "stride"};
    for (size_t i = 0; i < NAME_COUNT; i++)
        if (torch.names[i] == NULL) {
            torch.names[i] = PyUnicode_InternFromString(names[i]);
            if (torch.names[i] == NULL)
                return false;
        }
    if (torch.tensor_type == NULL)
        torch.tensor_type = loaded_class("torch", "Tensor");
    if (torch.tensor_type == NULL)
        return false;
    torch.exchange = find_exchange(torch.tensor_type);
    torch.parameter_type = loaded_class("torch.nn.parameter", "Parameter");
    return torch.parameter_type != NULL;
}

static PyObject *call(PyObject *object, int method)
{
    return PyObject_CallMethodObjArgs(object, torch.names[method], NULL);
}

static bool call_for_number(PyObject *object, int method, uintptr_t *out)
{
    PyObject *number = call(object, method);
    *out = number != NULL ? PyLong_AsSize_t(number) : 0;
    Py_XDECREF(number);
    return PyErr_Occurred() == NULL;
}

/* Returns how many there were, or -1. */
static Py_ssize_t call_for_sizes(PyObject *tensor, int method, int64_t *out)
{
    PyObject *sizes = call(tensor, method);
    Py_ssize_t count = sizes != NULL ? PyTuple_Size(sizes) : -1;
    for (Py_ssize_t i = 0; i < count && i < TENSOR_MAX_DIMS; i++)
        out[i] = PyLong_AsLongLong(PyTuple_GetItem(sizes, i));
    Py_XDECREF(sizes);
    return PyErr_Occurred() == NULL ? count : -1;
}

static bool is_cpu_float(PyObject *tensor, firstfault_dtype *dtype)
{
    PyObject *is_cpu = PyObject_GetAttr(tensor, torch.names[IS_CPU]);
    PyObject *type = is_cpu == Py_True ? PyObject_GetAttr(tensor, torch.names[DTYPE]) : NULL;
    PyObject *text = type != NULL ? PyObject_Str(type) : NULL;
    const char *name = text != NULL ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    const char *dot = name != NULL ? strchr(name, '.') : NULL; /* "torch.float32" */
    bool known = dot != NULL && dtype_parse(dot + 1, dtype);
    Py_XDECREF(text);
    Py_XDECREF(type);
    Py_XDECREF(is_cpu);
    return known;
}

static view_result describe_by_methods(PyObject *tensor, tensor_layout *layout)
{
    int64_t shape[TENSOR_MAX_DIMS], strides[TENSOR_MAX_DIMS];
    firstfault_dtype dtype;
    uintptr_t data;
    if (!is_cpu_float(tensor, &dtype) || !call_for_number(tensor, DATA_PTR, &data))
        return VIEW_NONE;
    Py_ssize_t ndim = call_for_sizes(tensor, SIZE, shape);
    if (ndim < 0 || call_for_sizes(tensor, STRIDE, strides) != ndim)
        return VIEW_NONE;
    return view_of_elements((const void *)data, dtype, (size_t)ndim, shape, strides, layout);
}

static view_result describe(PyObject *tensor, tensor_layout *layout)
{
    dlpack_tensor description;
    if (torch.exchange == NULL)
        return describe_by_methods(tensor, layout);
    if (torch.exchange->describe(tensor, &description) != 0)
        return VIEW_NONE;
    return view_of_dlpack(&description, layout);
}

/* PyTorch gives out a pointer even when the storage has been freed or shrunk, as FSDP does, or
 * never had any memory. For a slice of such a tensor the pointer is small, but not NULL. */
static bool lies_within(const tensor_layout *layout, PyObject *storage)
{
    uintptr_t start = (uintptr_t)layout->data, base, size;
    if (layout->count == 0)
        return true;
    return call_for_number(storage, DATA_PTR, &base) && call_for_number(storage, NBYTES, &size) &&
           base != 0 && start >= base && start - base <= size &&
           layout->span <= size - (start - base);
}

view_result view_of_tensor(PyObject *tensor, tensor_layout *layout, PyObject **owner)
{
    PyObject *type = (PyObject *)Py_TYPE(tensor);
    if ((torch.parameter_type == NULL && !find_torch()) ||
        (type != torch.tensor_type && type != torch.parameter_type) ||
        describe(tensor, layout) != VIEW_OK)
        return view_refused();
    *owner = call(tensor, STORAGE);
    if (*owner != NULL && lies_within(layout, *owner))
        return VIEW_OK;
    Py_CLEAR(*owner);
    return view_refused();
}
