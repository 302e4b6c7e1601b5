/* A C extension module that runs suprema's bounds and kernels with the GIL released. It compiles as C++ too. */
#include <suprema.h>

enum { N_DRAWS = 256, N_PATHS = 1000, MAX_CENTERS = 64 };

static const suprema_api *suprema;

static PyObject *failure(int status) { return PyErr_Format(PyExc_ValueError, "%s", suprema->message(status)); }

/* complexity(values, seed) -> (the first Rademacher supremum, their mean, a chaining bound) */
static PyObject *complexity(PyObject *self, PyObject *args) {
    PyObject *values;
    Py_buffer view;
    unsigned long long seed;
    double draws[N_DRAWS], radii[MAX_CENTERS], bound, total = 0;
    int64_t argmax[N_DRAWS], order[MAX_CENTERS];
    Py_ssize_t n_centers;
    int status;

    if (!PyArg_ParseTuple(args, "OK", &values, &seed) || PyObject_GetBuffer(values, &view, PyBUF_RECORDS_RO) < 0)
        return NULL;
    if (view.ndim != 2 || strcmp(view.format, "d") != 0) {
        PyBuffer_Release(&view);
        return PyErr_Format(PyExc_TypeError, "values must be a 2-D array of float64");
    }
    Py_BEGIN_ALLOW_THREADS
    status = suprema->rademacher_v2(view.buf, SUPREMA_FLOAT64, view.shape[0], view.shape[1], view.strides[0],
                                    view.strides[1], NULL, seed, N_DRAWS, 0, draws, argmax);
    if (status == SUPREMA_OK)
        status = suprema->farthest_first_v2(view.buf, SUPREMA_FLOAT64, view.shape[0], view.shape[1], view.strides[0],
                                            view.strides[1], 0, MAX_CENTERS, 0, order, radii, &n_centers, &bound);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&view);
    if (status != SUPREMA_OK) return failure(status);
    for (int k = 0; k < N_DRAWS; k++) total += draws[k];
    return Py_BuildValue("ddd", draws[0], total / N_DRAWS, bound);
}

/* crossings(n_steps, level, seed) -> how many of 1,000 normal walks reach the level */
static PyObject *crossings(PyObject *self, PyObject *args) {
    Py_ssize_t n_steps;
    unsigned long long seed;
    double level, scale = 1, total[N_PATHS], variance[N_PATHS], maximum[N_PATHS];
    int64_t crossed_at[N_PATHS];
    long count = 0;
    int status;

    if (!PyArg_ParseTuple(args, "ndK", &n_steps, &level, &seed)) return NULL;
    Py_BEGIN_ALLOW_THREADS
    status = suprema->simulate_v2(SUPREMA_NORMAL, NULL, NULL, 0, SUPREMA_FIXED, &scale, 1, &level, 1, n_steps, seed, 0,
                                  N_PATHS, total, variance, maximum, crossed_at, NULL);
    Py_END_ALLOW_THREADS
    if (status != SUPREMA_OK) return failure(status);
    for (int k = 0; k < N_PATHS; k++) count += crossed_at[k] >= 0;
    return PyLong_FromLong(count);
}

/* watch(scores) -> the limits on the mean of a float64 array, valid wherever its stream was stopped */
static PyObject *watch(PyObject *self, PyObject *scores) {
    Py_buffer view;
    double interval[3];
    void *monitor;
    int status;

    if (PyObject_GetBuffer(scores, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) < 0) return NULL;
    if (view.ndim != 1 || strcmp(view.format, "d") != 0) {
        PyBuffer_Release(&view);
        return PyErr_Format(PyExc_TypeError, "scores must be a 1-D array of float64");
    }
    Py_BEGIN_ALLOW_THREADS
    monitor = malloc(suprema->monitor_size());
    status = monitor == NULL ? SUPREMA_NO_MEMORY
                             : suprema->monitor_init(monitor, suprema->monitor_size(), SUPREMA_MIXTURE, 0, 1, 0.05,
                                                     SUPREMA_TWO_SIDED, 0);
    if (status == SUPREMA_OK) status = suprema->monitor_extend(monitor, (const double *)view.buf, view.shape[0]);
    if (status == SUPREMA_OK) status = suprema->monitor_read(monitor, interval, NULL);
    free(monitor);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&view);
    if (status != SUPREMA_OK) return failure(status);
    return Py_BuildValue("dd", interval[1], interval[2]);
}

static PyMethodDef methods[] = {{"complexity", complexity, METH_VARARGS, NULL},
                                {"crossings", crossings, METH_VARARGS, NULL},
                                {"watch", watch, METH_O, NULL},
                                {NULL, NULL, 0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "winner", NULL, -1, methods};

PyMODINIT_FUNC PyInit_winner(void) {
    suprema = suprema_import();
    return suprema == NULL ? NULL : PyModule_Create(&definition);
}
