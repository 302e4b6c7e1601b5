# Draws from each law, for a bundle of paths and up to CHUNK steps, laid out [step][vector].
# No operation is fused and none calls the C library, so every build gives the same bits.

cdef enum:
    CHUNK = 64
    BUNDLE = 4          # vectors that run side by side, to hide latency
    FEW_ATOMS = 16

# A tag whose size is the number of vectors in a bundle: 1 when paths are few, or BUNDLE.
ctypedef fused bundle:
    int8_t
    int32_t


cdef inline f64v one_to_two(u64v word) noexcept nogil:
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


# Taylor's series of the sine, over x, in falling powers of x^2. It is exact to 1e-16 up to pi / 4.
cdef double[8] SINE = [-1.0 / 1307674368000, 1.0 / 6227020800, -1.0 / 39916800, 1.0 / 362880, -1.0 / 5040,
                       1.0 / 120, -1.0 / 6, 1.0]


cdef inline void normal_pair(u64v radial, u64v angular, f64v* first, f64v* second) noexcept nogil:
    """Box and Muller's transform. The radius takes 74 bits, so it reaches 10.2.

    The angle lies within pi / 4 of zero; one bit swaps the pair and one negates it, which covers the circle.
    """
    cdef f64v rest = small_integer(((radial & 0xFFF) << 11) | ((angular >> 1) & 0x7FE) | 1)
    cdef f64v uniform = (one_to_two(radial) - splat_f64(1)) + rest * splat_f64(2.6469779601696886e-23)    # 2^-75
    cdef f64v square_radius = logarithm(uniform) * splat_f64(-2)
    cdef f64v angle = (one_to_two(angular) - splat_f64(1.5)) * splat_f64(1.5707963267948966)
    cdef f64v square = angle * angle, sine = splat_f64(SINE[0])
    cdef int k
    for k in range(1, 8):
        sine = sine * square + splat_f64(SINE[k])
    sine = sine * angle
    cdef u64v a = <u64v>sqrt_f64(square_radius * (splat_f64(1) - sine * sine)) ^ (angular << 63)
    cdef u64v b = <u64v>(sqrt_f64(square_radius) * sine)
    cdef u64v swap = (a ^ b) & -((angular >> 1) & 1)
    first[0], second[0] = <f64v>(a ^ swap), <f64v>(b ^ swap)


cdef void choose_atoms(const Process* process, const double* cumulative, f64v* uniforms,
                       bundle _tag) noexcept nogil:
    """Replace one step's uniform numbers by atoms, through the inverse distribution function."""
    cdef f64v[BUNDLE] chosen
    cdef Py_ssize_t[BUNDLE * LANES64] low
    cdef Py_ssize_t k, v, half, left = process.n_atoms
    cdef double* flat = <double*>uniforms
    if left <= FEW_ATOMS:
        for v in range(<int>sizeof(bundle)):
            chosen[v] = splat_f64(process.atoms[0])
        for k in range(1, left):
            for v in range(<int>sizeof(bundle)):
                chosen[v] = where_less(uniforms[v], splat_f64(cumulative[k - 1]), chosen[v], splat_f64(process.atoms[k]))
        for v in range(<int>sizeof(bundle)):
            uniforms[v] = chosen[v]
        return
    memset(low, 0, sizeof(low))
    while left > 1:
        half = left >> 1
        for k in range(<int>sizeof(bundle) * LANES64):
            low[k] += half * (flat[k] >= cumulative[low[k] + half - 1])
        left -= half
    for k in range(<int>sizeof(bundle) * LANES64):
        flat[k] = process.atoms[low[k]]


cdef void draw_chunk(const Process* process, Streams* streams, Py_ssize_t step, Py_ssize_t n_steps, f64v* out,
                     bundle tag) noexcept nogil:
    cdef Streams[BUNDLE] state
    cdef u64v[BUNDLE] words
    cdef f64v x, factor = splat_f64(1), offset = splat_f64(1)
    cdef Py_ssize_t t, v, width = sizeof(bundle), stride = process.shape.stride
    cdef const double* shape = process.shape.data + step * stride if stride else process.shape.data
    cdef int law = process.law
    for v in range(width):
        state[v] = streams[v]
    if law == RADEMACHER:
        for v in range(width):
            next_words(&state[v], &words[v])
        for t in range(n_steps):
            for v in range(width):
                out[t * width + v] = <f64v>((words[v] << 63) ^ 0xBFF0000000000000ULL)
                words[v] = words[v] >> 1
    elif law == NORMAL:
        for t in range(n_steps + (n_steps & 1)):
            for v in range(width):
                next_words(&state[v], <u64v*>out + t * width + v)
    else:
        if law == UNIFORM:      # the midpoints of 2^52 equal cells: exactly symmetric
            factor, offset = splat_f64(2), splat_f64(3)
        for t in range(n_steps):
            for v in range(width):
                next_words(&state[v], &words[v])
                x = one_to_two(words[v]) * factor - offset
                out[t * width + v] = x + splat_f64(2.220446049250313e-16) if law == UNIFORM else x
    for v in range(width):
        streams[v] = state[v]
    if law == NORMAL:
        for t in range((n_steps + 1) >> 1):
            for v in range(2 * t * width, (2 * t + 1) * width):
                normal_pair(<u64v>out[v], <u64v>out[v + width], out + v, out + v + width)
        for t in range(n_steps if shape != NULL else 0):
            for v in range(width):
                out[t * width + v] += splat_f64(shape[t * stride])
    elif law == DISCRETE:
        for t in range(n_steps):
            choose_atoms(process, shape + t * stride, out + t * width, tag)
    elif law == TILTED_UNIFORM:
        for t in range(n_steps):
            for v in range(t * width, (t + 1) * width):
                x = (splat_f64(1) - out[v]) + out[v] * splat_f64(shape[t * stride + 1])
                out[v] = splat_f64(1) + logarithm(x) / splat_f64(shape[t * stride])
