# Elementary functions in vector lanes. No operation is fused and none calls the C library, so every build
# gives the same bits.
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN

from common.simd cimport (ALL_LANES, abs_f64, at_least_f64, f64v, max_f64, min_f64, splat_f64, u64v, where_equal,
                          where_less)
from common.status cimport NOT_FINITE, OK


cdef inline int finite_unless(f64v differences) noexcept nogil:
    """`differences` is the bitwise or of x - x over some numbers, which is zero only if every one is finite."""
    return OK if at_least_f64(differences, splat_f64(0)) == ALL_LANES else NOT_FINITE


cdef inline f64v one_to_two(u64v word) noexcept nogil:
    """A float from 1 up to 2, whose fraction is the top 52 bits of `word`."""
    return <f64v>((word >> 12) | 0x3FF0000000000000ULL)


cdef inline f64v small_integer(u64v value) noexcept nogil:
    """An integer under 2^52, as a float."""
    return <f64v>(value | 0x4330000000000000ULL) - splat_f64(4503599627370496.0)


cdef inline f64v logarithm(f64v x) noexcept nogil:
    """For positive normal numbers: x = 2^e m with m near 1, and ln m = 2 atanh((m - 1) / (m + 1))."""
    cdef u64v shifted = <u64v>x + 0x00095F619980C433ULL         # carries into the exponent from sqrt(2) up
    cdef f64v m = <f64v>((shifted & 0x000FFFFFFFFFFFFFULL) + 0x3FE6A09E667F3BCDULL)
    cdef f64v s = (m - splat_f64(1)) / (m + splat_f64(1)), square = s * s, fourth = square * square
    cdef f64v even = splat_f64(2.0 / 17), odd = splat_f64(2.0 / 19)
    cdef int k
    for k in range(3, -1, -1):
        even = even * fourth + splat_f64(2.0 / (4 * k + 1))
        odd = odd * fourth + splat_f64(2.0 / (4 * k + 3))
    return (small_integer(shifted >> 52) - splat_f64(1023)) * splat_f64(0.6931471805599453) + s * (even + odd * square)


cdef inline f64v log_one_plus(f64v x) noexcept nogil:
    cdef f64v rounded = splat_f64(1) + x
    return logarithm(rounded) + (x - (rounded - splat_f64(1))) / rounded


cdef inline f64v exp_less_one(f64v z, f64v* exponential) noexcept nogil:
    """e^z - 1, and e^z in `exponential`, for z from -700 to 700. z = k ln 2 + r, with a series in the small r."""
    cdef f64v magic = splat_f64(6755399441055744.0)     # adding 1.5 * 2^52 rounds to an integer
    cdef f64v shifted = z * splat_f64(1.4426950408889634) + magic, whole = shifted - magic
    # ln 2 comes in two parts, the first short enough that its product is exact.
    cdef f64v r = (z - whole * splat_f64(0.6931471803691238)) - whole * splat_f64(1.9082149292705877e-10)
    cdef f64v power = <f64v>((<u64v>shifted + 1023) << 52), series = splat_f64(0)
    cdef double factorial = 6227020800.0        # 13!
    cdef int k
    for k in range(13, 0, -1):
        series = (series + splat_f64(1 / factorial)) * r
        factorial /= k
    exponential[0] = power * series + power
    return power * series + (power - splat_f64(1))


cdef inline f64v exponential(f64v z) noexcept nogil:
    """e^z for any z. Near overflow and underflow it is the square of e^(z / 2). NaN stays NaN."""
    cdef f64v reach = splat_f64(700), size = abs_f64(z), found
    if at_least_f64(reach, size) == ALL_LANES:
        exp_less_one(z, &found)
        return found
    exp_less_one(where_less(reach, size, max_f64(min_f64(z, splat_f64(800)), splat_f64(-800)) * 0.5, z), &found)
    return found * where_less(reach, size, found, splat_f64(1))


cdef inline f64v log_of_any(f64v x) noexcept nogil:
    """NumPy's logarithm, at zero, infinity and NaN too. `logarithm` needs a normal number, so tiny ones are scaled."""
    cdef f64v zero = splat_f64(0), tiny = splat_f64(1e-300), infinity = splat_f64(INFINITY), found = logarithm(x)
    if at_least_f64(x, tiny) & at_least_f64(splat_f64(DBL_MAX), x) == ALL_LANES:
        return found
    found = where_less(x, tiny, logarithm(x * splat_f64(2.0 ** 100)) - splat_f64(69.31471805599453), found)
    found = where_equal(x, zero, -infinity, where_less(x, infinity, found, x))
    return where_less(x, zero, splat_f64(NAN), found)
