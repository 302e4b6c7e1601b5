# What each status of the C interface means.
cimport suprema.capi as capi


cdef inline const char* message(int status) noexcept nogil:
    if status == capi.OK:
        return "no error"
    if status == capi.BAD_ARGUMENT:
        return "an argument is invalid; the function of the same name with _v2 says which"
    if status == capi.NO_MEMORY:
        return "out of memory"
    if status == capi.NOT_FINITE:
        return "an entry is NaN or infinite; from rademacher, simulate or farthest_first without _v2, also an overflow"
    if status == capi.BAD_SIGN:
        return "a given sign is neither 1 nor -1"
    if status == capi.NULL_POINTER:
        return "a required pointer is NULL"
    if status == capi.BAD_SIZE:
        return "a count of rows, columns, draws, steps, paths or centres is too small, or is over 2^40"
    if status == capi.BAD_DTYPE:
        return "dtype must be one of the constants FLOAT64 to UINT64"
    if status == capi.OVERFLOW:
        return "the input is finite, but a sum, a distance or a path overflowed; rescale it"
    if status == capi.BAD_LAW:
        return "law must be RADEMACHER, UNIFORM, NORMAL or DISCRETE"
    if status == capi.BAD_VALUES:
        return "the values of a discrete law must rise, and lie within 1e150 of 0"
    if status == capi.BAD_PROBABILITIES:
        return "the probabilities of a discrete law must lie from 0 to 1, and add up to 1"
    if status == capi.NOT_CENTRED:
        return "a discrete law must have mean 0; subtract its mean from its values"
    if status == capi.BAD_RULE:
        return "rule must be FIXED, SWITCHING or GARCH"
    if status == capi.BAD_SCALE:
        return "scale has the wrong length for its rule, a scale outside 0 to 1e150, or thresholds that do not rise"
    if status == capi.BAD_BOUNDARY:
        return "boundary must have 0, 1 or n_steps levels, and none may be NaN"
    if status == capi.BAD_FIRST_PATH:
        return "first_path must be at least 0"
    if status == capi.BAD_START:
        return "start must be the index of a column"
    if status == capi.BAD_RADIUS:
        return "radius must be at least 0"
    if status == capi.LOST_DIGITS:
        return "two columns differ by less than float64 can hold beside the others; traverse the near columns apart"
    if status == capi.BAD_ALPHA:
        return "alpha must be at least 1e-300 and below 1; for tail_isf, above 0 and at most 1"
    if status == capi.BAD_SIDE:
        return "side must be TWO_SIDED, LOWER or UPPER"
    if status == capi.BAD_SUPPORT:
        return "low must be below high, and the range between them from 1e-300 to 8e307 wide"
    if status == capi.BAD_COUNTS:
        return "n must be from 1 to 2^53, and successes from 0 to n"
    if status == capi.OUTSIDE_SUPPORT:
        return "a value lies outside the range from low to high; declare a range that the values cannot leave"
    if status == capi.BAD_FORMULA:
        return "formula is unknown, or is a boundary where a tail bound is needed, or the reverse"
    if status == capi.BAD_CONSTANTS:
        return "the constants have the wrong number or range for their formula; suprema.capi.constants_for makes them"
    if status == capi.BAD_THRESHOLD:
        return "t is NaN"
    if status == capi.BAD_VARIANCE:
        return "variance must be finite and at least 0"
    if status == capi.BAD_METHOD:
        return "method must be MIXTURE, BETTING, EMPIRICAL_BERNSTEIN or HOEFFDING"
    if status == capi.BAD_POPULATION:
        return "population_size must be from 1 to 2^53, or 0 for rows drawn with replacement"
    if status == capi.BAD_MEMORY:
        return "a monitor needs monitor_size() bytes, at an address that is a multiple of 8"
    if status == capi.NOT_A_MONITOR:
        return "this memory holds no monitor; call monitor_init on it first"
    if status == capi.POPULATION_USED_UP:
        return "there are more values than population_size"
    if status == capi.EMPTY_INTERVAL:
        return "the interval is empty: no mean fits the values. Did they drift, or get sorted?"
    if status == capi.NOT_A_PROCESS:
        return "process must be the address of a suprema.capi.Process that is still alive"
    if status == capi.BAD_STATE:
        return ("starts needs a value for each variable, or for each variable and path; "
                "none NaN, and True or False as 1 or 0")
    if status == capi.NAN_STATE:
        return "a variable of the process became NaN; guard its step with np.where or np.maximum"
    if status == capi.BAD_INDEX:
        return "the step used an index that is not a whole number within its array"
    if status == capi.BAD_DRAW:
        return "the step gave a method of s.rng a parameter outside its range"
    return "unknown status"


cdef inline int as_in_version_1(int status) noexcept nogil:
    """Modules built against the first header compare with the five statuses that it has."""
    if status <= capi.BAD_SIGN:
        return status
    return capi.NOT_FINITE if status == capi.OVERFLOW else capi.BAD_ARGUMENT
