/* The arithmetic and text of the headroom report. Python holds each census as opaque bytes. */
#include "tensors.h"

#include "tensor/headroom.h"

static PyObject *census_to_python(const headroom_census *census)
{
    return PyBytes_FromStringAndSize((const char *)census, sizeof *census);
}

static int census_from_python(PyObject *bytes, void *census)
{
    if (!PyBytes_Check(bytes) || PyBytes_Size(bytes) != sizeof(headroom_census))
        return PyErr_Format(PyExc_TypeError, "expected a census") != NULL;
    memcpy(census, PyBytes_AsString(bytes), sizeof(headroom_census));
    return 1;
}

static PyObject *py_tensor_census(PyObject *Py_UNUSED(module), PyObject *tensor)
{
    tensor_layout layout;
    PyObject *owner;
    view_result result = view_of_tensor(tensor, &layout, &owner);
    if (result != VIEW_OK)
        return no_answer(result);
    PyThreadState *state = view_leave_interpreter(view_bytes(&layout));
    headroom_census census = headroom_measure(&layout);
    view_take_interpreter(state);
    Py_DECREF(owner);
    return census_to_python(&census);
}

static PyObject *py_census_limits(PyObject *Py_UNUSED(module), PyObject *name)
{
    firstfault_dtype dtype;
    double limits[HEADROOM_LIMITS];
    headroom_limits(limits);
    PyObject *list = dtype_from_python(name, &dtype) ? PyList_New(HEADROOM_LIMITS) : NULL;
    for (size_t i = 0; list != NULL && i < HEADROOM_LIMITS; i++) {
        PyObject *limit =
            PyLong_FromUnsignedLongLong(float_format_ceiling(float_format_of(dtype), limits[i]));
        if (limit == NULL || PyList_SetItem(list, i, limit) != 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *py_make_census(PyObject *Py_UNUSED(module), PyObject *args)
{
    headroom_census census;
    PyObject *below;
    if (!PyArg_ParseTuple(args, "O&O!", stats_from_python, &census.stats, &PyList_Type, &below))
        return NULL;
    for (size_t i = 0; i < HEADROOM_LIMITS; i++) {
        PyObject *count = PyList_GetItem(below, i);
        if (count == NULL || !PyArg_Parse(count, "k", &census.below[i]))
            return NULL;
    }
    return census_to_python(&census);
}

static PyObject *py_merge_census(PyObject *Py_UNUSED(module), PyObject *args)
{
    headroom_census total, part;
    if (!PyArg_ParseTuple(args, "O&O&", census_from_python, &total, census_from_python, &part))
        return NULL;
    headroom_merge(&total, &part);
    return census_to_python(&total);
}

/* The row borrows its names from the tuple. */
static bool row_from_python(PyObject *tuple, headroom_row *row)
{
    int is_parameter, is_gradient, is_extra;
    if (!PyArg_ParseTuple(tuple, "sspppO&O&", &row->module, &row->tensor, &is_parameter,
                          &is_gradient, &is_extra, dtype_from_python, &row->dtype,
                          census_from_python, &row->census))
        return false;
    static const headroom_kind kinds[2][2] = {
        {HEADROOM_ACTIVATION, HEADROOM_ACTIVATION_GRADIENT},
        {HEADROOM_PARAMETER, HEADROOM_PARAMETER_GRADIENT},
    };
    row->kind = kinds[is_parameter][is_gradient];
    row->is_extra_output = is_extra;
    return true;
}

/* The fields of HeadroomRow. */
static PyObject *row_to_python(const headroom_row *row, const float_format *planned)
{
    const firstfault_stats *stats = &row->census.stats;
    headroom_outlook outlook = headroom_assess(row, planned);
    return Py_BuildValue("sssssdddkkkkkk", row->module, row->tensor, headroom_kind_name(row->kind),
                         float_format_of(row->dtype)->name, headroom_status_name(outlook.status),
                         stats->abs_max, stats->min_nonzero, outlook.headroom, stats->count,
                         tensor_stats_nonfinite(stats), stats->zeros, outlook.overflows,
                         outlook.flushed, outlook.subnormals);
}

static PyObject *make_report(PyObject *tuples, headroom_row *rows, const float_format *planned,
                             size_t most_rows)
{
    size_t count = (size_t)PyTuple_Size(tuples);
    PyObject *assessed = PyList_New(count);
    for (size_t i = 0; assessed != NULL && i < count; i++) {
        bool parsed = row_from_python(PyTuple_GetItem(tuples, i), &rows[i]);
        PyObject *fields = parsed ? row_to_python(&rows[i], planned) : NULL;
        if (fields == NULL || PyList_SetItem(assessed, i, fields) != 0)
            Py_CLEAR(assessed);
    }
    if (assessed == NULL)
        return NULL;
    buffer text = {0};
    headroom_write(&text, rows, count, planned, most_rows);
    return Py_BuildValue("NN", text_to_python(&text), assessed);
}

static PyObject *py_headroom_report(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *tuples, *name;
    Py_ssize_t most_rows;
    firstfault_dtype dtype = 0;
    if (!PyArg_ParseTuple(args, "O!On", &PyTuple_Type, &tuples, &name, &most_rows) ||
        (name != Py_None && !dtype_from_python(name, &dtype)))
        return NULL;
    headroom_row *rows = PyMem_Calloc((size_t)PyTuple_Size(tuples), sizeof *rows);
    if (rows == NULL)
        return PyErr_NoMemory();
    PyObject *report =
        make_report(tuples, rows, name != Py_None ? float_format_of(dtype) : NULL, most_rows);
    PyMem_Free(rows);
    return report;
}

static PyMethodDef functions[] = {
    {"tensor_census", py_tensor_census, METH_O,
     "(tensor): its census, or None if the kernel cannot read it."},
    {"census_limits", py_census_limits, METH_O, "(dtype): the magnitudes that a census counts to."},
    {"make_census", py_make_census, METH_VARARGS,
     "(stats, counts below those limits): a census that a framework took."},
    {"merge_census", py_merge_census, METH_VARARGS, "(census, census): their sum."},
    {"headroom_report", py_headroom_report, METH_VARARGS,
     "(rows, planned dtype or None, most rows): the text, and the fields of each HeadroomRow."},
    {NULL},
};

int bind_tensors_headroom(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
