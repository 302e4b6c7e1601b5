"""Gaffke's bound, and Clopper and Pearson's, which is its case for two values.

Callers check the input and allocate the output. An array of summaries has a row of SUMMARY_SIZE for each column.
"""
from cpython.exc cimport PyErr_CheckSignals

from common.binomial cimport binomial_upper
from common.gaffke cimport FEW_ROWS
from common.summary cimport Range, Summary, add_repeated, counted_value, empty_summary, mean_of, merge, range_of
from gaffke.api cimport Kernels, Request, Values
from suprema._kernels.runtime cimport Crew, Source, attach

cdef const Kernels* kernels
attach("gaffke", <const void**>&kernels)

SUMMARY_SIZE = sizeof(Summary) // sizeof(double)
MOST_ROWS_UNSUMMARISED = FEW_ROWS


cdef Values values_of(Source table, const double[::1] baseline, double low, double high):
    cdef Values values = Values(NULL, NULL, range_of(low, high))
    if table is not None:
        values.table = &table.table
    if baseline is not None:
        values.baseline = &baseline[0]
    return values


def summarise(Source table not None, const double[::1] baseline, double low, double high, bint gaps,
              double[:, ::1] out not None, Crew crew not None):
    cdef Values values = values_of(table, baseline, low, high)
    cdef Summary* summaries = <Summary*>&out[0, 0]
    cdef int status
    with nogil:
        status = kernels.summarise(&values, gaps, summaries, &crew.team)
    crew.check(status)


def summarise_counts(const double[:, ::1] counts not None, double low, double high, double[:, ::1] out not None):
    """`counts` has three rows: how often each column takes the low end, the middle and the high end."""
    cdef Range ends = range_of(low, high)
    cdef Summary* summary
    cdef Py_ssize_t j
    cdef int k
    for j in range(out.shape[0]):
        summary = <Summary*>&out[j, 0]
        summary[0] = empty_summary(counted_value(&ends, 1))
        for k in range(3):
            add_repeated(summary, &ends, counted_value(&ends, k), counts[k, j])


def means(const double[:, ::1] summaries not None, double low, double high, double[::1] out not None):
    cdef Range ends = range_of(low, high)
    cdef Py_ssize_t j
    for j in range(out.shape[0]):
        out[j] = mean_of(<const Summary*>&summaries[j, 0], &ends)


def merge_into(double[:, ::1] summaries not None, const double[:, ::1] others not None, double low, double high):
    cdef Range ends = range_of(low, high)
    cdef Py_ssize_t j
    for j in range(summaries.shape[0]):
        merge(<Summary*>&summaries[j, 0], <const Summary*>&others[j, 0], &ends)


def answer(Source table, const double[::1] baseline, const double[:, ::1] summaries, double low, double high,
           bint is_test, double argument, double[::1] lower, double[::1] upper, Crew crew not None):
    """Limits at the level exp(-argument), or p-values against the mean `argument`, for the sides that are given."""
    cdef Values values = values_of(table, baseline, low, high)
    cdef const Summary* first = NULL
    cdef Py_ssize_t n_columns = table.table.n_columns if summaries is None else summaries.shape[0]
    cdef Request request
    cdef int status
    request.is_test, request.u, request.null = is_test, argument, argument
    request.results[0] = NULL if lower is None else &lower[0]
    request.results[1] = NULL if upper is None else &upper[0]
    if summaries is not None:
        first = <const Summary*>&summaries[0, 0]
    elif table.table.n_rows > FEW_ROWS:
        raise ValueError(f"a table of over {MOST_ROWS_UNSUMMARISED} rows needs its summaries")
    with nogil:
        status = kernels.answer(&values, first, n_columns, &request, &crew.team)
    crew.check(status)


def binomial_uppers(const double[:] successes not None, const double[:] n not None, double u,
                    double[::1] out not None):
    cdef Py_ssize_t j
    for j in range(out.shape[0]):
        out[j] = binomial_upper(successes[j], n[j], u)
        if j % 4096 == 0:
            PyErr_CheckSignals()
