# NumPy's elementary functions in vector lanes, for every argument: zeros, infinities and NaN too.
# Only exact functions of the C library are called, so every build gives the same bits.
from libc.math cimport INFINITY, NAN, copysign, fabs, fmod, isfinite

from common.lane_math cimport exp_less_one, exponential, log_of_any, log_one_plus, small_integer
from common.simd cimport (ALL_LANES, LANES64, abs_f64, at_least_f64, f64v, max_f64, min_f64, splat_f64, u64v,
                          where_equal, where_less)

cdef enum:
    EXPM1_SATURATES = 40        # beyond this size, the smaller of exp and 1 is lost in rounding
    ANGLE_REACH = 1000000       # up to here, the number of quarter turns times 33 bits of pi / 2 is exact
    SQUARINGS = 11              # whole exponents of this many bits give every power of two that a float holds


cdef inline f64v all_whole_from() noexcept nogil:
    """2^52: a float of this size has no fraction."""
    return splat_f64(4503599627370496.0)


cdef inline f64v copy_sign(f64v size, f64v sign) noexcept nogil:
    return <f64v>(<u64v>abs_f64(size) | (<u64v>sign & 0x8000000000000000ULL))


cdef inline f64v unless_nan(f64v x, f64v result) noexcept nogil:
    return where_equal(x, x, result, x)


cdef inline f64v nearest_whole(f64v x) noexcept nogil:
    cdef f64v size = abs_f64(x), large = all_whole_from()
    return where_less(size, large, copy_sign((size + large) - large, x), x)


cdef inline f64v whole_below(f64v x) noexcept nogil:
    cdef f64v nearest = nearest_whole(x)
    return where_less(x, nearest, nearest - splat_f64(1), nearest)


cdef inline f64v exponential_minus_one(f64v x) noexcept nogil:
    cdef f64v reach = splat_f64(EXPM1_SATURATES), unused
    cdef f64v found = exp_less_one(max_f64(-reach, min_f64(reach, x)), &unused)
    if at_least_f64(x, reach):
        found = where_less(x, reach, found, exponential(x))
    return copy_sign(found, x)


cdef inline f64v natural_log_one_plus(f64v x) noexcept nogil:
    cdef f64v found = where_less(x, splat_f64(INFINITY), copy_sign(log_one_plus(x), x), x)
    found = where_equal(x, splat_f64(-1), splat_f64(-INFINITY), found)
    return where_less(x, splat_f64(-1), splat_f64(NAN), found)


cdef inline f64v power_by_squaring(f64v x, f64v y) noexcept nogil:
    """For a whole y of at most SQUARINGS bits. It is exact where a float can be, as for 2 ** 10."""
    cdef f64v found = splat_f64(1), rest = abs_f64(y), half
    cdef int _
    for _ in range(SQUARINGS):
        half = whole_below(rest * splat_f64(0.5))
        found = where_equal(half + half, rest, found, found * x)
        x, rest = x * x, half
        if not at_least_f64(rest, splat_f64(1)):
            break
    return where_less(y, splat_f64(0), splat_f64(1) / found, found)


cdef inline f64v power(f64v x, f64v y) noexcept nogil:
    cdef f64v one = splat_f64(1), size = abs_f64(x), whole = nearest_whole(y), half = y * splat_f64(0.5)
    cdef f64v found = exponential(y * log_of_any(size))
    cdef f64v squares = where_equal(y, whole, where_less(abs_f64(y), splat_f64(1 << SQUARINGS), one, -one), -one)
    if at_least_f64(squares, one):
        found = where_equal(squares, one, power_by_squaring(size, y), found)
    found = where_equal(size, one, one, found)
    # A negative number has only whole powers, of which the odd ones are negative.
    cdef f64v signed_ = where_equal(half, nearest_whole(half), found, copy_sign(found, x))
    cdef f64v finite = where_less(size, splat_f64(INFINITY), x, one)
    return where_equal(y, whole, signed_, where_less(finite, splat_f64(0), splat_f64(NAN), found))


cdef inline f64v remainder(f64v a, f64v b) noexcept nogil:
    """Python's a % b, which has the sign of b."""
    cdef f64v found
    cdef f64v fractions = abs_f64(a - nearest_whole(a)) + abs_f64(b - nearest_whole(b))
    cdef double* lanes = <double*>&found
    cdef double divisor
    cdef int k
    # For whole numbers, such as the step, the quotient's floor and the product are exact.
    if at_least_f64(splat_f64(0), fractions) & at_least_f64(all_whole_from(), abs_f64(a) + abs_f64(b)) == ALL_LANES:
        return copy_sign(a - whole_below(a / b) * b, b)
    for k in range(LANES64):
        divisor = (<double*>&b)[k]
        lanes[k] = fmod((<double*>&a)[k], divisor)
        if lanes[k] != 0 and (lanes[k] < 0) != (divisor < 0):
            lanes[k] += divisor
        lanes[k] = copysign(lanes[k], divisor)
    return found


cdef inline f64v fewer_turns(f64v x) noexcept nogil:
    """The same angles, within ANGLE_REACH. fmod is exact, so only the digits of 2 pi that a float lacks remain."""
    cdef double* lanes = <double*>&x
    cdef double rest, turn = 6.283185307179586, lacking = 2.4492935982947064e-16
    cdef int k
    for k in range(LANES64):
        while isfinite(lanes[k]) and fabs(lanes[k]) >= ANGLE_REACH:
            rest = fmod(lanes[k], turn)
            lanes[k] = rest - (lanes[k] - rest) / turn * lacking
    return x


cdef inline f64v sine(f64v x, int quarter_turns) noexcept nogil:
    """Of x plus so many quarter turns. x = k pi / 2 + r, with Taylor's series in the small r (Cody and Waite)."""
    if at_least_f64(abs_f64(x), splat_f64(ANGLE_REACH)):
        x = fewer_turns(x)
    cdef f64v one = splat_f64(1), magic = splat_f64(6755399441055744.0)     # adding 1.5 * 2^52 rounds to an integer
    cdef f64v shifted = x * splat_f64(0.6366197723675814) + magic, k = shifted - magic
    cdef f64v r = (x - k * splat_f64(1.5707963267341256)) - k * splat_f64(6.077100506303966e-11)
    r = r - k * splat_f64(2.0222662487959506e-21)
    cdef f64v square = r * r, odd = splat_f64(0), even = splat_f64(0)
    cdef double factorial = 355687428096000.0       # 17!
    cdef int j
    for j in range(8, 0, -1):
        odd = (splat_f64(1 / factorial) - odd) * square
        factorial /= 2 * j + 1
        even = (splat_f64(1 / factorial) - even) * square
        factorial /= 2 * j
    cdef u64v quadrant = <u64v>shifted + quarter_turns
    cdef f64v found = where_equal(small_integer(quadrant & 1), one, one - even, r * (one - odd))
    return <f64v>(<u64v>found ^ ((quadrant >> 1) << 63))
