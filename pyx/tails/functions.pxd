# What the closed forms are made of, in lanes, and without overflow or underflow on the way.
#
# A rare case is worked out only if some lane needs it, and is then kept for those lanes alone.
from common.lane_math cimport log_of_any, log_one_plus
from common.simd cimport at_least_f64, f64v, max_f64, min_f64, splat_f64, sqrt_f64, where_less


cdef inline f64v log_growths(f64v a, f64v b, f64v c, f64v ratio) noexcept nogil:
    """ln(1 + ratio), where `ratio` is a b / c, and may have overflowed."""
    cdef f64v huge = splat_f64(1e100), found = log_one_plus(ratio)
    if at_least_f64(ratio, huge):
        found = where_less(huge, ratio, log_of_any(a) + log_of_any(b) - log_of_any(c), found)
    return found


cdef inline f64v hypotenuse(f64v a, f64v b) noexcept nogil:
    """Of sides that are at least 0."""
    cdef f64v longer = max_f64(a, b), one = splat_f64(1)
    cdef f64v ratio = min_f64(min_f64(a, b) / longer, one)      # 1 for two zeros or two infinities
    return longer * sqrt_f64(one + ratio * ratio)
