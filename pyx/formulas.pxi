# Formulas over arrays. One gets argument k of its v-th vector of points as x[k][v], and fills out[v].

ctypedef void (*LaneFormula)(const f64v** x, Py_ssize_t n_vectors, f64v* out) noexcept nogil

cdef struct Named:
    const char* name
    LaneFormula formula

cdef Named[18] FORMULAS = [
    Named("kl_upper", kl_uppers),
    Named("moment_lower", moment_lowers),
    Named("moment_log_pvalue", moment_log_pvalues),
    Named("ternary_lower", ternary_lowers),
    Named("gaussian_log_tail", gaussian_log_tails),
    Named("gaussian_quantile", gaussian_quantiles),
    Named("bernstein_log_tail", bernstein_log_tails),
    Named("bernstein_quantile", bernstein_quantiles),
    Named("bennett_log_tail", bennett_log_tails),
    Named("bennett_quantile", bennett_quantiles),
    Named("bousquet_quantile", bousquet_quantiles),
    Named("cantelli_log_tail", cantelli_log_tails),
    Named("cantelli_quantile", cantelli_quantiles),
    Named("exponential_log_tail", exponential_log_tails),
    Named("exponential_quantile", exponential_quantiles),
    Named("linear_boundary", linear_boundaries),
    Named("stitched_boundary", stitched_boundaries),
    Named("normal_boundary", normal_boundaries),
]


cdef int find_formula(const char* name) noexcept nogil:
    """Its number, which is the same in every build, or -1."""
    cdef int k
    for k in range(<int>(sizeof(FORMULAS) // sizeof(Named))):
        if strcmp(FORMULAS[k].name, name) == 0:
            return k
    return -1


cdef void evaluate(int formula, const PerStep* arguments, int n_arguments, Py_ssize_t count,
                   double* out) noexcept nogil:
    """Each argument has a stride of 0 or 1."""
    cdef double[MAX_ARGUMENTS][ROOTS] spare
    cdef double[ROOTS] last
    cdef const f64v* x[MAX_ARGUMENTS]
    cdef Py_ssize_t i, k, size, start = 0
    while start < count:
        size = min(ROOTS, count - start)
        for k in range(n_arguments):
            x[k] = <const f64v*>spare[k]
            if arguments[k].stride and size == ROOTS:
                x[k] = <const f64v*>(arguments[k].data + start)
            elif arguments[k].stride or start == 0:
                for i in range(round_up(size, LANES64)):
                    spare[k][i] = arguments[k].data[(start + min(i, size - 1)) * arguments[k].stride]
        FORMULAS[formula].formula(x, ceil_div(size, LANES64), <f64v*>(out + start if size == ROOTS else &last[0]))
        if size < ROOTS:
            memcpy(out + start, last, 8 * size)
        start += size


cdef Py_ssize_t first_outside(const double* values, Py_ssize_t count, double low, double high) noexcept nogil:
    """The place of the first argument that is NaN or outside a formula's range, or -1."""
    cdef Py_ssize_t k, v = 0
    cdef f64v x
    while v < count // LANES64:
        x = (<const f64v*>values)[v]
        if at_least_f64(x, splat_f64(low)) & at_least_f64(splat_f64(high), x) != ALL_LANES:
            break
        v += 1
    for k in range(v * LANES64, count):
        if not low <= values[k] <= high:
            return k
    return -1
