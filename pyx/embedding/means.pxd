# Confidence limits on a mean at a fixed sample size, as `mean_interval` gives them by default.
from libc.stdint cimport int64_t

cimport suprema.capi as capi
from common.arena cimport Arena, new_arena, release, take
from common.binomial cimport binomial_lower
from common.gaffke cimport FEW_ROWS
from common.gaffke_question cimport Question, final_answer, limit_question, result_of
from common.sample cimport seen
from common.summary cimport Range, Summary, mean_of, range_of
from common.table cimport Table
from embedding.checks cimport LARGEST_COUNT, check_interval, exponent_of, make_table, with_cause
from embedding.kernels cimport AllKernels
from gaffke.api cimport Request, Values


cdef inline double binomial_limit(bint upper, double wins, double n, double u) noexcept nogil:
    """`wins` counts the values at the other end. This is `ask_binomial`, without the search for that case."""
    cdef Range ends = range_of(0, 1)
    cdef Question question = limit_question(&ends, upper, u)
    cdef double largest = seen(question.view, ends.low if upper else ends.high)
    return result_of(&question, final_answer(largest * binomial_lower(wins, n, u)))


cdef inline int clopper_pearson(int64_t successes, int64_t n, double alpha, int side, double* interval) noexcept nogil:
    cdef int status = check_interval(0, 1, alpha, side)
    if status != capi.OK:
        return status
    if not (1 <= n <= LARGEST_COUNT and 0 <= successes <= n):
        return capi.BAD_COUNTS
    if interval == NULL:
        return capi.NULL_POINTER
    cdef double u = exponent_of(alpha, side, 1), mean = <double>successes / n
    interval[0] = mean
    interval[1] = 0 if side == capi.UPPER else min(mean, binomial_limit(False, successes, n, u))
    interval[2] = 1 if side == capi.LOWER else max(mean, binomial_limit(True, n - successes, n, u))
    return capi.OK


cdef inline int gaffke(const AllKernels* kernels, const void* values, int dtype, Py_ssize_t n_rows,
                       Py_ssize_t n_columns, Py_ssize_t row_stride, Py_ssize_t column_stride, double low, double high,
                       double alpha, int side, double* intervals) noexcept nogil:
    cdef Table table
    cdef int status = make_table(&table, kernels.entries, values, dtype, n_rows, n_columns, row_stride, column_stride)
    if status == capi.OK:
        status = check_interval(low, high, alpha, side)
    if status != capi.OK:
        return status
    if intervals == NULL:
        return capi.NULL_POINTER
    if dtype == capi.BOOL and low <= 0 and high >= 1:       # the type declares a narrower range
        low, high = 0, 1

    cdef Arena arena = new_arena()
    cdef Summary* summaries = <Summary*>take(&arena, n_columns * sizeof(Summary))
    if arena.failed:
        return release(&arena, capi.NO_MEMORY)
    cdef Values columns = Values(&table, NULL, range_of(low, high))
    status = with_cause(kernels.gaffke.summarise(&columns, False, summaries, NULL), &table, capi.OUTSIDE_SUPPORT)
    if status != capi.OK:
        return release(&arena, status)

    cdef double* lower = intervals + n_columns
    cdef double* upper = lower + n_columns
    cdef Request request
    request.is_test, request.u, request.null = False, exponent_of(alpha, side, n_columns), 0
    request.results[0] = NULL if side == capi.UPPER else lower
    request.results[1] = NULL if side == capi.LOWER else upper
    # As in Python, a short column goes straight to the trapezoid rule.
    status = kernels.gaffke.answer(&columns, summaries if n_rows > FEW_ROWS else NULL, n_columns, &request, NULL)
    if status != capi.OK:
        return release(&arena, status)
    cdef Py_ssize_t j
    for j in range(n_columns):
        intervals[j] = mean_of(summaries + j, &columns.ends)
        lower[j] = low if side == capi.UPPER else min(lower[j], intervals[j])
        upper[j] = high if side == capi.LOWER else max(upper[j], intervals[j])
    return release(&arena, capi.OK)
