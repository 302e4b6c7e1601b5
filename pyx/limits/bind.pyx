"""Confidence limits and p-values for a mean. Throughout, u is ln(1 / alpha).

The functions with plural names fill `out` from arrays of its length; `_core.formulas.evaluate` broadcasts to them.
"""
from cpython.exc cimport PyErr_CheckSignals

from limits.api cimport Kernels
from suprema._kernels.runtime cimport attach

cdef const Kernels* kernels
attach("limits", <const void**>&kernels)


def kl_upper(double p, double c):
    """The largest q with kl(p, q) <= c."""
    return kernels.kl_upper(p, c)


def variance_upper(double sample_variance, double width, double n, double u):
    """An upper limit on the variance of values in an interval of length `width`."""
    return kernels.variance_upper(sample_variance, width, n, u)


def kl_uppers(const double[::1] p not None, const double[::1] c not None, double[::1] out not None):
    cdef const double* arguments[2]
    arguments[0], arguments[1] = &p[0], &c[0]
    kernels.kl_uppers(arguments, out.shape[0], &out[0])


def moment_lowers(const double[::1] total not None, const double[::1] squares not None, const double[::1] n not None,
                  const double[::1] u not None, double[::1] out not None):
    """Lower limits on the mean of non-negative data."""
    cdef const double* arguments[4]
    arguments[0], arguments[1], arguments[2], arguments[3] = &total[0], &squares[0], &n[0], &u[0]
    kernels.moment_lowers(arguments, out.shape[0], &out[0])


def moment_log_pvalues(const double[::1] total not None, const double[::1] squares not None,
                       const double[::1] n not None, const double[::1] mu not None, double[::1] out not None):
    """For the hypothesis that the mean of non-negative data is at most `mu`."""
    cdef Py_ssize_t i
    for i in range(out.shape[0]):
        out[i] = kernels.moment_log_pvalue(total[i], squares[i], n[i], mu[i])


def hinge_uppers(const double[::1] total not None, const double[::1] n not None, const double[::1] u not None,
                 double[::1] out not None):
    """Upper limits on the mean of data in [0, 1]."""
    cdef Py_ssize_t i
    for i in range(out.shape[0]):
        out[i] = kernels.hinge_upper(total[i], n[i], u[i])
        PyErr_CheckSignals()        # one limit sums about sqrt(n) terms
