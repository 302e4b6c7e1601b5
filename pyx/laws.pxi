# Draws from each law, for a bundle of paths and up to CHUNK steps, laid out [step][vector].

cdef enum:
    CHUNK = 64
    BUNDLE = 4          # vectors that run side by side, to hide latency
    FEW_ATOMS = 16


# Taylor's series of the sine, over x, in falling powers of x^2. It is exact to 1e-16 up to pi / 4.
cdef double[8] SINE = [-1.0 / 1307674368000, 1.0 / 6227020800, -1.0 / 39916800, 1.0 / 362880, -1.0 / 5040,
                       1.0 / 120, -1.0 / 6, 1.0]


cdef inline void normal_pairs(f64v* words, Py_ssize_t n_pairs, Py_ssize_t width) noexcept nogil:
    """Box and Muller's transform, of two steps' words at a time. The radius takes 74 bits, so it reaches 10.2.

    The angle lies within pi / 4 of zero; one bit swaps the pair and one negates it, which covers the circle.
    Short loops let the processor overlap the long chains of each.
    """
    cdef f64v[CHUNK * BUNDLE] sines
    cdef u64v radial, angular, a, b, swap
    cdef f64v rest, angle, square, sine
    cdef Py_ssize_t t, v, k
    for t in range(n_pairs):
        for v in range(2 * t * width, (2 * t + 1) * width):
            radial, angular = <u64v>words[v], <u64v>words[v + width]
            rest = small_integer(((radial & 0xFFF) << 11) | ((angular >> 1) & 0x7FE) | 1)
            words[v] = logarithm((one_to_two(radial) - splat_f64(1)) + rest * splat_f64(2.0 ** -75)) * splat_f64(-2)
    for t in range(n_pairs):
        for v in range(2 * t * width, (2 * t + 1) * width):
            angle = (one_to_two(<u64v>words[v + width]) - splat_f64(1.5)) * splat_f64(1.5707963267948966)
            square, sine = angle * angle, splat_f64(SINE[0])
            for k in range(1, 8):
                sine = sine * square + splat_f64(SINE[k])
            sines[v], words[v] = sine * angle, sqrt_f64(words[v])
    for t in range(n_pairs):
        for v in range(2 * t * width, (2 * t + 1) * width):
            angular = <u64v>words[v + width]
            a = <u64v>(words[v] * sqrt_f64(splat_f64(1) - sines[v] * sines[v])) ^ (angular << 63)
            b = <u64v>(words[v] * sines[v])
            swap = (a ^ b) & -((angular >> 1) & 1)
            words[v], words[v + width] = <f64v>(a ^ swap), <f64v>(b ^ swap)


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
                chosen[v] = where_less(uniforms[v], splat_f64(cumulative[k - 1]), chosen[v],
                                       splat_f64(process.atoms[k]))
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


cdef inline void fill(Streams* streams, Py_ssize_t n_steps, f64v* out, int law, bundle _tag) noexcept nogil:
    """Raw words for NORMAL, the law itself for UNIFORM, and otherwise numbers from 0 to 1."""
    cdef Streams[BUNDLE] state
    cdef u64v word, counter
    cdef Py_ssize_t part, t, v, width = sizeof(bundle)
    cdef Py_ssize_t together = width if VECTOR == 64 else min(width, 2)     # as the registers allow
    for part in range(width // together):
        for v in range(together):
            state[v] = streams[part * together + v]
        counter = state[0].counter      # the same in every stream
        for t in range(n_steps):
            for v in range(together):
                state[v].counter = counter
                next_words(&state[v], &word)
                if law == UNIFORM:      # the midpoints of 2^52 equal cells: exactly symmetric
                    word = <u64v>((<f64v>((word >> 12) | 0x4000000000000000ULL) - splat_f64(3)) + splat_f64(2.0 ** -52))
                elif law != NORMAL:
                    word = <u64v>(one_to_two(word) - splat_f64(1))
                out[t * width + part * together + v] = <f64v>word
            counter = counter + 1
        for v in range(together):
            state[v].counter = counter
            streams[part * together + v] = state[v]


cdef void draw_chunk(const Process* process, Streams* streams, Py_ssize_t step, Py_ssize_t n_steps, f64v* out,
                     bundle tag) noexcept nogil:
    cdef u64v[BUNDLE] words
    cdef f64v x
    cdef Py_ssize_t t, v, width = sizeof(bundle), stride = process.shape.stride
    cdef const double* shape = process.shape.data + step * stride if stride else process.shape.data
    cdef int law = process.law
    if law == RADEMACHER:
        for v in range(width):
            next_words(streams + v, &words[v])
        for t in range(n_steps):
            for v in range(width):
                out[t * width + v] = <f64v>((words[v] << 63) ^ 0xBFF0000000000000ULL)
                words[v] = words[v] >> 1
    elif law == NORMAL:
        fill(streams, n_steps + (n_steps & 1), out, NORMAL, tag)
    elif law == UNIFORM:
        fill(streams, n_steps, out, UNIFORM, tag)
    else:
        fill(streams, n_steps, out, DISCRETE, tag)
    if law == NORMAL:
        normal_pairs(out, (n_steps + 1) >> 1, width)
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
