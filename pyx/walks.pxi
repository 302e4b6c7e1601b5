# Turning a chunk of draws into steps, and finding the first crossing among them.

cdef struct Walkers:
    Streams[BUNDLE] streams
    f64v[BUNDLE] total, squares, maximum    # `squares` sums the squared scales
    f64v[BUNDLE] memory                     # the next scale: squared for GARCH, as given for CALLBACK
    f64v[BUNDLE] peak                       # the largest total of the latest steps
    f64v[BUNDLE] crossed_at, at_crossing    # the step, or -1


cdef void start_walkers(Walkers* walkers, const Process* process, const Paths* paths, Py_ssize_t path,
                        int width) noexcept nogil:
    cdef int v
    for v in range(width):
        seed_streams(&walkers.streams[v], paths.seed, paths.first + path + v * LANES64)
        walkers.total[v] = walkers.squares[v] = walkers.maximum[v] = walkers.at_crossing[v] = splat_f64(0)
        walkers.memory[v] = splat_f64(process.settings[3] if process.rule == GARCH else 0)
        walkers.crossed_at[v] = splat_f64(0 if starts_crossed(process) else -1)


cdef inline bint starts_crossed(const Process* process) noexcept nogil:
    return process.boundary.data != NULL and process.boundary.stride == 0 and process.boundary.data[0] <= 0


cdef void walk(const Process* process, Walkers* walkers, Py_ssize_t step, Py_ssize_t n_steps, f64v* draws,
               f64v* squares_out, double unit, bundle _tag) noexcept nogil:
    """Replace `draws` by the running totals. `squares_out`, unless NULL, gets the running squares."""
    cdef f64v[BUNDLE] total, squares, peak, memory, scale
    cdef Py_ssize_t t, v, k, width = sizeof(bundle), n_thresholds = process.n_thresholds
    cdef const double* settings = process.settings
    cdef PerStep fixed = process.scale
    cdef int rule = process.rule
    cdef f64v move
    for v in range(width):
        total[v], squares[v], memory[v] = walkers.total[v], walkers.squares[v], walkers.memory[v]
        peak[v] = splat_f64(-INFINITY)
    if rule == FIXED:
        for t in range(n_steps):
            move = splat_f64(1 if unit else fixed.data[(step + t) * fixed.stride])
            for v in range(width):
                total[v] += draws[t * width + v] * move
                draws[t * width + v] = total[v]
                peak[v] = max_f64(peak[v], total[v])
    else:
        for t in range(n_steps):
            if rule == SWITCHING:
                for v in range(width):
                    scale[v] = splat_f64(settings[n_thresholds])
                for k in range(n_thresholds):
                    for v in range(width):
                        scale[v] = where_less(total[v], splat_f64(settings[k]), scale[v],
                                              splat_f64(settings[n_thresholds + 1 + k]))
            elif rule == GARCH:
                for v in range(width):
                    scale[v] = sqrt_f64(memory[v])
                    move = draws[t * width + v]
                    memory[v] = splat_f64(settings[0]) + memory[v] * (
                        splat_f64(settings[1]) * (move * move) + splat_f64(settings[2]))
            else:
                for v in range(width):
                    scale[v] = memory[v]
            for v in range(width):
                total[v] += draws[t * width + v] * scale[v]
                squares[v] += scale[v] * scale[v]
                draws[t * width + v] = total[v]
                peak[v] = max_f64(peak[v], total[v])
            if squares_out != NULL:
                for v in range(width):
                    squares_out[t * width + v] = squares[v]
    for v in range(width):
        walkers.total[v], walkers.squares[v], walkers.memory[v] = total[v], squares[v], memory[v]
        walkers.peak[v] = peak[v]
        walkers.maximum[v] = max_f64(walkers.maximum[v], peak[v])


cdef inline unsigned uncrossed(const Walkers* walkers, Py_ssize_t v) noexcept nogil:
    return top_bits(<u64v>walkers.crossed_at[v])


cdef void cross_levels(Walkers* walkers, const f64v* totals, int width, Py_ssize_t step, Py_ssize_t n_steps,
                       PerStep levels, double lowest) noexcept nogil:
    """`lowest` is at most every level of these steps."""
    cdef Py_ssize_t v, t, lane
    cdef unsigned near, hits
    for v in range(width):
        near = at_least_f64(walkers.peak[v], splat_f64(lowest)) & uncrossed(walkers, v)
        for t in range(n_steps if near else 0):
            hits = near & at_least_f64(totals[t * width + v], splat_f64(levels.data[(step + t) * levels.stride]))
            if hits:
                near &= ~hits
                while hits:
                    lane = lowest_bit(hits)
                    hits &= hits - 1
                    (<double*>&walkers.crossed_at[v])[lane] = step + t + 1
                    (<double*>&walkers.at_crossing[v])[lane] = (<const double*>(totals + t * width + v))[lane]
                if not near:
                    break


cdef enum:
    CELL_SHIFT = 48     # 16 cells to each doubling of the variance
    N_CELLS = 1 << 15


cdef double curve_at(const Process* process, double squares) noexcept nogil:
    cdef double[MAX_ARGUMENTS] arguments
    memcpy(arguments, process.curve_arguments, sizeof(arguments))
    arguments[0] = squares * process.curve_factor
    return process.curve(arguments)


cdef inline double curve_below(const Process* process, double* cells, double squares) noexcept nogil:
    """The curve at the start of the cell that holds `squares`, worked out on first use."""
    cdef uint64_t bits = (<uint64_t*>&squares)[0] >> CELL_SHIFT & (N_CELLS - 1)
    cdef double* cell = cells + bits
    if cell[0] == 0:
        bits <<= CELL_SHIFT
        cell[0] = curve_at(process, (<double*>&bits)[0])
    return cell[0]


cdef void cross_curve(Walkers* walkers, const f64v* totals, const f64v* squares, int width, Py_ssize_t step,
                      Py_ssize_t n_steps, const Process* process, double* cells) noexcept nogil:
    """The curve never falls, so its value at an earlier variance rules most steps out."""
    cdef Py_ssize_t v, t, lane
    cdef unsigned near, hits
    cdef f64v lows
    cdef double* low = <double*>&lows
    cdef double total, square
    for v in range(width):
        for lane in range(LANES64):
            low[lane] = curve_below(process, cells, (<const double*>(squares + v))[lane])
        near = at_least_f64(walkers.peak[v], lows) & uncrossed(walkers, v)
        for t in range(n_steps if near else 0):
            hits = near & at_least_f64(totals[t * width + v], lows)
            while hits:
                lane = lowest_bit(hits)
                hits &= hits - 1
                total = (<const double*>(totals + t * width + v))[lane]
                square = (<const double*>(squares + t * width + v))[lane]
                low[lane] = curve_below(process, cells, square)
                if total >= low[lane] and (total >= curve_below(process, cells, square * 1.07 + 1e-300)
                                           or total >= curve_at(process, square)):
                    (<double*>&walkers.crossed_at[v])[lane] = step + t + 1
                    near &= ~(1U << lane)
