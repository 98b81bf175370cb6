/* The frame ring of DebugUnderflowOverflow. */
#include "tensors.h"

#include "tensor/ring.h"

typedef struct {
    PyObject base;
    frame_ring ring;
} ring_object;

static frame_ring *ring_of(PyObject *self)
{
    return &((ring_object *)self)->ring;
}

static PyObject *py_ring_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    Py_ssize_t limit;
    PyObject *self = PyArg_ParseTuple(args, "n", &limit) ? PyType_GenericAlloc(type, 0) : NULL;
    if (self != NULL)
        ring_of(self)->limit = (size_t)limit;
    return self;
}

static void py_ring_dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    ring_free(ring_of(self));
    PyObject_Free(self);
    Py_DECREF(type);
}

/* A line is a str, or (label, least, greatest, ...) as tensor_range makes it. */
static bool add_line(frame_ring *ring, PyObject *line)
{
    value_range range;
    PyObject *label = line, *faults;
    bool measured = !PyUnicode_Check(line);
    if (measured && !PyArg_Parse(line, "(UddO)", &label, &range.least, &range.greatest, &faults))
        return false;
    Py_ssize_t length;
    const char *text = PyUnicode_AsUTF8AndSize(label, &length);
    if (text == NULL)
        return false;
    return ring_add_line(ring, text, (size_t)length, measured ? &range : NULL) ||
           PyErr_NoMemory() != NULL;
}

static PyObject *py_ring_add(PyObject *self, PyObject *lines)
{
    bool ok = true;
    for (Py_ssize_t i = 0; ok && i < PyTuple_Size(lines); i++)
        ok = add_line(ring_of(self), PyTuple_GetItem(lines, i));
    if (!ring_close_frame(ring_of(self)) && ok)
        return PyErr_NoMemory();
    return ok ? Py_NewRef(Py_None) : NULL;
}

static PyObject *py_ring_clear(PyObject *self, PyObject *Py_UNUSED(ignored))
{
    ring_clear(ring_of(self));
    Py_RETURN_NONE;
}

static Py_ssize_t py_ring_length(PyObject *self)
{
    return (Py_ssize_t)ring_of(self)->kept;
}

static PyObject *py_ring_item(PyObject *self, Py_ssize_t index)
{
    if (index < 0 || index >= py_ring_length(self))
        return PyErr_Format(PyExc_IndexError, "frame index out of range");
    buffer text = {0};
    ring_write_frame(&text, ring_frame_at(ring_of(self), (size_t)index));
    return text_to_python(&text);
}

static PyObject *py_tensor_range(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *label, *tensor;
    if (!PyArg_ParseTuple(args, "UO", &label, &tensor))
        return NULL;
    firstfault_stats stats;
    view_result result = stats_of_tensor(tensor, 0, &stats);
    if (result != VIEW_OK || stats.count == 0)
        return no_answer(result);
    value_range range = value_range_of(&stats);
    int faults = (stats.nans > 0) | (stats.pos_infs + stats.neg_infs > 0) << 1;
    return Py_BuildValue("Oddi", label, range.least, range.greatest, faults);
}

static PyObject *py_format_range(PyObject *Py_UNUSED(module), PyObject *args)
{
    value_range range;
    if (!PyArg_ParseTuple(args, "dd", &range.least, &range.greatest))
        return NULL;
    buffer text = {0};
    value_range_write(&text, range);
    return text_to_python(&text);
}

static PyMethodDef methods[] = {
    {"add", py_ring_add, METH_VARARGS, "(*lines): keep a frame."},
    {"clear", py_ring_clear, METH_NOARGS, "(): forget every frame."},
    {NULL},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "(limit): the newest frames, each formatted when it is read."},
    {Py_tp_new, py_ring_new},
    {Py_tp_dealloc, py_ring_dealloc},
    {Py_tp_methods, methods},
    {Py_sq_length, py_ring_length},
    {Py_sq_item, py_ring_item},
    {0},
};

static PyType_Spec specification = {"firstfault._core.FrameRing", sizeof(ring_object),
                                    .flags = Py_TPFLAGS_DEFAULT, .slots = slots};

static PyMethodDef functions[] = {
    {"tensor_range", py_tensor_range, METH_VARARGS,
     "(label, tensor): (label, least, greatest, 1 for NaN | 2 for Inf); None if empty or unread."},
    {"format_range", py_format_range, METH_VARARGS, "(least, greatest): the start of a line."},
    {NULL},
};

int bind_tensors_ring(PyObject *module)
{
    PyObject *type = PyType_FromSpec(&specification);
    int status = PyModule_AddObjectRef(module, "FrameRing", type);
    Py_XDECREF(type);
    return status != 0 ? status : PyModule_AddFunctions(module, functions);
}
