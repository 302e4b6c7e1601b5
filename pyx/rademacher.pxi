# Rademacher suprema of a table: which route sums which panel, on which worker, in bounded memory.

cdef enum:
    MAX_DRAWS = 1024            # in one sweep over the table
    SLAB = 32                   # panels that are screened before any is summed exactly
    MAX_SCREENED_ROWS = 1 << 19     # the screen's error grows as n, and the gaps between sums as sqrt(n)
    MEMORY = 40 << 20           # for all workers together
    SIGN_MEMORY = 8 << 20

cdef enum Route:
    DENSE, SCREENED, SPARSE, DIRECT


cdef struct Problem:
    const Table* table
    const Signs* signs
    Team* team
    Route route
    Suprema out
    double scale
    double* centre
    double centre_size
    bint wary                   # some column holds integers whose sums float64 might round
    Py_ssize_t panel, sweep_draws
    int width                   # workers within one sweep


# One pass over the table for up to MAX_DRAWS draws.
cdef struct Sweep:
    const Problem* problem
    Bench* benches
    Centre centre
    double* floors              # a row per worker
    Shortlist* shortlists       # per panel of the slab
    Py_ssize_t column, n_panels     # of the slab
    uint8_t* sign_bits


cdef inline Py_ssize_t panel_width(const Sweep* sweep, Py_ssize_t panel) noexcept nogil:
    return min(sweep.problem.panel, sweep.problem.table.n_columns - sweep.column - panel * sweep.problem.panel)


cdef int first_pass(void* job, Py_ssize_t panel, int worker) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>job
    cdef Bench* bench = sweep.benches + worker
    cdef Py_ssize_t column = sweep.column + panel * sweep.problem.panel, n_columns = panel_width(sweep, panel)
    cdef Route route = sweep.problem.route
    cdef int status = DECLINED
    if route == SPARSE:
        return sum_sparse(bench, sweep.sign_bits, column, n_columns)
    if route == DIRECT:
        return sum_directly(bench, column, n_columns, sweep.problem.wary) or offer_panel(bench, column, n_columns)
    if route == SCREENED:
        sweep.shortlists[panel].count = 0
    # Earlier sums can be added afterwards only if they are integers too.
    if bench.scale == 1 and (not bench.add or is_integer(bench.table.first.dtype)):
        status = sum_binary(bench, column, n_columns)
        if bench.add and status == OK:
            exchange_sums(bench, column, n_columns, True)
    if status == DECLINED:
        if not bench.add and holds_wide_integers(bench, column, n_columns):
            status = sum_wide(bench, column, n_columns)
        elif route == SCREENED:
            return screen(bench, &sweep.centre, column, n_columns, sweep.floors + worker * bench.draws.pitch,
                          sweep.shortlists + panel)
        else:
            status = sum_dense(bench, bench.table, column, n_columns, True)
    return status or offer_panel(bench, column, n_columns)


cdef int second_pass(void* job, Py_ssize_t index, int worker) noexcept nogil:
    """The last panels go first, while they are still in the cache."""
    cdef Sweep* sweep = <Sweep*>job
    cdef Py_ssize_t panel = sweep.n_panels - 1 - index
    cdef Bench* bench = sweep.benches + worker
    cdef Py_ssize_t count, column = sweep.column + panel * PANEL, n_columns = panel_width(sweep, panel)
    cdef Candidate* chosen = <Candidate*>bench.counts
    if sweep.shortlists[panel].count >= 0:
        count = survivors(sweep.shortlists + panel, sweep.floors, chosen)
        return sum_candidates(bench, column, n_columns, chosen, count) if count else OK
    return sum_dense(bench, bench.table, column, n_columns, False) or offer_panel(bench, column, n_columns)


cdef void open_bench(Bench* bench, const Problem* problem, const Draws* draws, Arena* arena) noexcept nogil:
    cdef Py_ssize_t draw, pitch = draws.pitch
    cdef Py_ssize_t size = pitch * round_up(min(problem.panel, problem.table.n_columns), VECTOR)
    bench.table, bench.draws, bench.team = problem.table, draws, problem.team
    bench.absolute, bench.add, bench.scale = problem.out.absolute, problem.out.add, problem.scale
    open_reader(&bench.reader, draws, arena)
    bench.ahead = <Lookahead*>take(arena, sizeof(Lookahead))
    # Room for a tile, or for a stage of a sparse column.
    bench.tile = <double*>take(arena, 8 * BLOCK * (STAGE if problem.route == SPARSE else PANEL))
    bench.part = <double*>take(arena, 8 * max(size, 3 * round_up(pitch, SPARSE_DRAWS)))
    bench.counts = <int16_t*>take(arena, (8 if problem.route == DIRECT else 2) * size)
    if several_stages(problem.table):
        bench.total = <double*>take(arena, 8 * size)
        bench.carry = <double*>take(arena, 8 * size)
    bench.best = <double*>take(arena, 8 * pitch)
    bench.argmax = <int64_t*>take(arena, 8 * pitch)
    if not arena.failed:
        for draw in range(pitch):
            bench.best[draw], bench.argmax[draw] = -INFINITY, 0


cdef int open_screen(Sweep* sweep, Arena* arena) noexcept nogil:
    cdef const Problem* problem = sweep.problem
    cdef Bench* bench = sweep.benches
    cdef Py_ssize_t k, pitch = bench.draws.pitch, capacity = 8 * pitch
    cdef Py_ssize_t n_panels = min(SLAB, ceil_div(problem.table.n_columns, PANEL))
    cdef Table centre = Table(problem.table.n_rows, 1, Column(<char*>problem.centre, 8, FLOAT64, False), 0,
                              NULL, NULL, NULL)
    sweep.centre = Centre(problem.centre, <double*>take(arena, 8 * pitch), problem.centre_size,
                          2e-13 * problem.centre_size)
    sweep.floors = <double*>take(arena, 8 * pitch * problem.width)
    sweep.shortlists = <Shortlist*>take(arena, n_panels * sizeof(Shortlist))
    cdef Candidate* entries = <Candidate*>take(arena, n_panels * capacity * sizeof(Candidate))
    if arena.failed:
        return NO_MEMORY
    for k in range(n_panels):
        sweep.shortlists[k] = Shortlist(entries + k * capacity, 0, capacity)
    for k in range(pitch * problem.width):
        sweep.floors[k] = -INFINITY
    cdef int status = sum_dense(bench, &centre, 0, 1, False)
    for k in range(pitch):
        sweep.centre.sums[k] = bench.part[k * LANES64]
    return status


cdef int sweep_slabs(Sweep* sweep) noexcept nogil:
    cdef const Problem* problem = sweep.problem
    cdef Py_ssize_t slab, draw, pitch = sweep.benches.draws.pitch
    cdef Py_ssize_t most = SLAB if problem.route == SCREENED else problem.table.n_columns
    cdef int status, worker
    for slab in range(ceil_div(problem.table.n_columns, most * problem.panel)):
        sweep.column = slab * most * problem.panel
        sweep.n_panels = min(most, ceil_div(problem.table.n_columns - sweep.column, problem.panel))
        status = run(problem.team, first_pass, sweep, sweep.n_panels, problem.width)
        if status == OK and problem.route == SCREENED:
            for worker in range(problem.width):
                for draw in range(pitch):
                    sweep.floors[draw] = max(sweep.floors[draw], sweep.floors[worker * pitch + draw],
                                             sweep.benches[worker].best[draw])
            status = run(problem.team, second_pass, sweep, sweep.n_panels, problem.width)
        if status != OK:
            return status
    return OK


cdef int run_sweep(void* job, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Problem* problem = <const Problem*>job
    cdef Py_ssize_t draw, first = index * problem.sweep_draws, n_rows = problem.table.n_rows
    cdef Arena arena = new_arena()
    cdef Draws draws
    cdef Sweep sweep
    cdef int k, status = open_draws(&draws, problem.signs, first,
                                    min(problem.sweep_draws, problem.signs.count - first), &arena)
    sweep.problem = problem
    sweep.benches = <Bench*>take(&arena, problem.width * sizeof(Bench))
    if status != OK or arena.failed:
        return release(&arena, status or NO_MEMORY)
    for k in range(problem.width):
        open_bench(sweep.benches + k, problem, &draws, &arena)
        sweep.benches[k].worker = worker + k
        sweep.benches[k].sums = problem.out.sums + first * problem.table.n_columns if problem.out.sums else NULL
    if problem.route == SPARSE:
        sweep.sign_bits = <uint8_t*>take(&arena, round_up(n_rows, BLOCK) * draws.pitch // 8 + 16)
    if arena.failed:
        return release(&arena, NO_MEMORY)
    if problem.route == SPARSE:
        signs_by_row(&sweep.benches.reader, n_rows, sweep.sign_bits)
    elif problem.route == SCREENED:
        status = open_screen(&sweep, &arena)
    status = status or sweep_slabs(&sweep)
    for draw in range(draws.count):
        for k in range(1, problem.width):
            offer(sweep.benches, draw, sweep.benches[k].argmax[draw], sweep.benches[k].best[draw])
        problem.out.draws[first + draw] = (sweep.benches.best[draw] + 0.0) / n_rows / problem.scale
        problem.out.argmax[first + draw] = sweep.benches.argmax[draw]
        if problem.out.peaks != NULL:
            problem.out.peaks[first + draw] = sweep.benches.best[draw] / problem.scale
    return release(&arena, status)


cdef int run_sweeps(Problem* problem) noexcept nogil:
    """Workers share the panels of a sweep, or take a sweep each when panels are few or sweeps many."""
    cdef const Table* table = problem.table
    cdef Py_ssize_t n_draws = problem.signs.count, most = MAX_DRAWS
    cdef Py_ssize_t per_worker = (400 << 10) + min(n_draws, MAX_DRAWS) * PANEL * (
        26 if several_stages(table) else 10)
    cdef int size = min(team_size(problem.team), MEMORY // per_worker)
    cdef bint apart = table.n_columns < 3 * size * PANEL or n_draws >= 4 * size * MAX_DRAWS
    if apart:
        size = min(size, MEMORY // (per_worker + min(n_draws, MAX_DRAWS) * min(table.n_columns, SLAB * PANEL)))
        most = min(most, round_up(ceil_div(n_draws, size), 8))
    if problem.route == SPARSE or problem.signs.given != NULL:
        most = min(most, max(8, SIGN_MEMORY // (size if apart else 1) * 4 // table.n_rows // 8 * 8))
    problem.sweep_draws = round_up(ceil_div(n_draws, ceil_div(n_draws, most)), 8)
    problem.width = 1 if apart else size
    problem.panel = direct_width(table, n_draws, problem.width) if problem.route == DIRECT else PANEL
    return run(problem.team, run_sweep, problem, ceil_div(n_draws, problem.sweep_draws), size if apart else 1)


cdef bint suits_sparse_route(const Table* table) noexcept nogil:
    """Few enough entries to beat the tables, and no integer sum that float64 would round."""
    cdef Py_ssize_t k
    cdef double entry
    if not mostly_zeros(table):
        return False
    if is_integer(table.first.dtype) and ITEMSIZE[table.first.dtype] >= 4:
        for k in range(table.indptr[table.n_columns]):
            entry = <double>read_integer(&table.first, table.first.data + k * table.first.stride)
            if fabs(entry) * table.n_rows > 9e15:
                return False
    return True


cdef int rademacher(const Table* table, const Signs* signs, const Suprema* out, Team* team) noexcept nogil:
    cdef Arena arena = new_arena()
    cdef Problem problem = Problem(table, signs, team, DENSE, out[0], 1.0, NULL, 0, False, PANEL, 0, 1)
    cdef Py_ssize_t j
    for j in range(table.n_columns if table.columns else 1):
        problem.wary |= may_round(table, column_of(table, j).dtype) and not out.add
    if suits_sparse_route(table):
        problem.route = SPARSE
    elif signs.count <= FEW_DRAWS and table.first.dtype != BOOL:
        problem.route = DIRECT
    elif (out.sums == NULL and table.n_columns >= PANEL and table.n_rows <= MAX_SCREENED_ROWS
          and (table.first.dtype != BOOL or table.columns != NULL)):
        problem.centre = <double*>take(&arena, 8 * round_up(table.n_rows, BLOCK))
        if arena.failed:
            return NO_MEMORY
        problem.centre_size = find_centre(table, problem.centre)
        if problem.centre_size < 1e300:
            problem.route = SCREENED
    cdef int status = run_sweeps(&problem)
    if status == DECLINED:
        problem.route = DENSE
        status = run_sweeps(&problem)
    if status == NOT_FINITE and out.sums == NULL:
        # Either an entry is not finite, or a sum overflowed and will not at this scale.
        problem.scale = ldexp(1, -64)
        problem.route = SPARSE if problem.route == SPARSE else DENSE
        status = run_sweeps(&problem)
    return release(&arena, status)
