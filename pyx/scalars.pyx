"""Closed forms and their roots, one number at a time. Every root is returned on its safe side."""
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer, PyCapsule_New
from libc.math cimport INFINITY, M_PI, ceil, erfc, exp, expm1, fabs, floor, hypot, log, log1p, sqrt, tgamma

from abi cimport ROOTS, Formula, Kernels
from ties cimport lower_levels

from suprema._kernels import bindings

cdef const Kernels** kernels = <const Kernels**>PyCapsule_GetPointer(bindings.in_use, "suprema.in_use")

include "special.pxi"
include "mean_limits.pxi"
include "tails.pxi"
include "boundaries.pxi"
include "lattice.pxi"
include "nested.pxi"


cdef Formula formula_named(str name) except NULL:
    if name == "kl_upper":
        return kl_upper_of
    if name == "hinge_upper":
        return hinge_upper_of
    if name == "moment_log_pvalue":
        return moment_log_pvalue
    if name == "ternary_lower":
        return ternary_lower
    if name == "bennett_log_tail":
        return bennett_log_tail
    if name == "bennett_quantile":
        return bennett_quantile
    if name == "bentkus_log_tail":
        return bentkus_log_tail
    if name == "bentkus_quantile":
        return bentkus_quantile
    if name == "linear_rate":
        return linear_rate
    if name == "linear_boundary":
        return linear_boundary
    if name == "stitched_boundary":
        return stitched_boundary
    if name == "normal_boundary":
        return normal_boundary
    if name == "gamma_boundary":
        load_incomplete_gamma()
        return gamma_boundary
    raise KeyError(name)


def capsule(str name):
    """A formula that the kernels can call."""
    return PyCapsule_New(<void*>formula_named(name), "suprema.formula", NULL)


def evaluate(str name, const double[:, ::1] arguments not None, double[::1] out not None):
    """Apply a formula to each row of `arguments`."""
    cdef Py_ssize_t k
    if name == "moment_lower":      # every column needs this one, so it goes through the vector lanes
        for k in range(0, out.shape[0], ROOTS):
            moment_lowers(&arguments[k, 0], min(ROOTS, out.shape[0] - k), &out[k])
        return
    cdef Formula formula = formula_named(name)
    for k in range(out.shape[0]):
        out[k] = formula(&arguments[k, 0])
        if k % 16 == 15:
            PyErr_CheckSignals()
