# Martingale paths: which loop runs which paths, and what is reported.

cdef enum:
    TASK_STEPS = 1 << 20        # paths times steps
    CALLBACK_PATHS = 8192
    DRAW_PITCH = (CHUNK + 1) * BUNDLE      # a power of two would put every bundle in the same cache sets


cdef struct Simulation:
    const Process* process
    const Paths* paths
    Team* team
    Py_ssize_t task_paths
    double unit                 # not 0: a walk of +1 and -1 runs in whole numbers, and is scaled by this
    double fixed_squares
    PerStep levels              # the boundary, in the units of the walk
    double* lowest              # per chunk
    WordLevels* words           # per chunk
    bint by_words
    double* cells               # of the curve, per worker


cdef inline Py_ssize_t chunk_index(const Simulation* job, Py_ssize_t step) noexcept nogil:
    return step // CHUNK if job.levels.stride else 0


cdef void advance(const Simulation* job, Walkers* walkers, Py_ssize_t path, Py_ssize_t step, Py_ssize_t n_steps,
                  f64v* draws, int worker, bundle tag) noexcept nogil:
    """Walk a bundle through its draws, look for crossings, and keep the history if asked."""
    cdef f64v[CHUNK * BUNDLE] squares
    cdef const Paths* paths = job.paths
    cdef Py_ssize_t lane, t, n_lanes = sizeof(bundle) * LANES64
    cdef double* history
    walk(job.process, walkers, step, n_steps, draws, &squares[0] if job.cells else NULL, job.unit, tag)
    if job.levels.data != NULL:
        cross_levels(walkers, draws, sizeof(bundle), step, n_steps, job.levels, job.lowest[chunk_index(job, step)])
    elif job.cells != NULL:
        cross_curve(walkers, draws, squares, sizeof(bundle), step, n_steps, job.process, job.cells + worker * N_CELLS)
    for lane in range(min(n_lanes, paths.count - path) if paths.history else 0):
        history = paths.history + (path + lane) * (paths.n_steps + 1)
        if step == 0:
            history[0] = 0
        for t in range(n_steps):
            history[step + t + 1] = (<double*>draws)[t * n_lanes + lane] * (job.unit if job.unit else 1)


cdef inline void store_lanes(double* out, f64v values, Py_ssize_t v, Py_ssize_t count) noexcept nogil:
    """Store vector `v` of `count` numbers."""
    if (v + 1) * LANES64 <= count:
        (<f64v*>out)[v] = values
    elif v * LANES64 < count:
        memcpy(out + v * LANES64, &values, 8 * (count - v * LANES64))


cdef int report(const Simulation* job, Walkers* walkers, Py_ssize_t path, int width) noexcept nogil:
    cdef const Paths* paths = job.paths
    cdef Py_ssize_t lane, count = min(width * LANES64, paths.count - path)
    cdef double unit = job.unit if job.unit else 1
    cdef f64v total, variance, poison = splat_f64(0)
    cdef Py_ssize_t v
    for v in range(width):
        total = walkers.total[v] * splat_f64(unit)
        variance = (walkers.squares[v] + splat_f64(job.fixed_squares)) * splat_f64(job.process.variance)
        store_lanes(paths.total + path, total, v, count)
        store_lanes(paths.variance + path, variance, v, count)
        store_lanes(paths.maximum + path, walkers.maximum[v] * splat_f64(unit), v, count)
        if paths.at_crossing:
            store_lanes(paths.at_crossing + path, walkers.at_crossing[v] * splat_f64(unit), v, count)
        poison = <f64v>(<u64v>poison | <u64v>where_less((<f64v*>COUNTING)[v], splat_f64(count),
                                                        (total - total) + (variance - variance), splat_f64(0)))
    for lane in range(count):
        paths.crossed_at[path + lane] = <int64_t>(<double*>walkers.crossed_at)[lane]
    return finite_unless(poison)


cdef int run_bundle(const Simulation* job, Py_ssize_t path, int worker, bundle tag) noexcept nogil:
    cdef f64v[(CHUNK + 16) * BUNDLE] space      # the draws, the walkers, and room to align them
    cdef Walkers* walkers = <Walkers*>aligned64(space)
    cdef f64v* draws = <f64v*>(walkers + 1)
    cdef Py_ssize_t v, n_steps, step = 0, end = job.paths.n_steps
    cdef bint flat = job.by_words and job.words != NULL and job.levels.stride == 0 and not starts_crossed(job.process)
    start_walkers(walkers, job.process, job.paths, path, sizeof(bundle))
    while step < end:
        n_steps = min(CHUNK, end - step)
        if job.by_words:
            for v in range(<int>sizeof(bundle)):
                walk_word(walkers, v, step, n_steps, job.words + chunk_index(job, step) if job.words else NULL, flat)
        else:
            draw_chunk(job.process, walkers.streams, step, n_steps, draws, tag)
            advance(job, walkers, path, step, n_steps, draws, worker, tag)
        step += n_steps
        if step % 65536 == 0 and stopped(job.team, worker,
                                         65536 * min(<int>sizeof(bundle) * LANES64, job.paths.count - path)):
            return STOPPED
    for v in range(<int>sizeof(bundle) if flat else 0):
        settle_word(walkers, v, job.words)
    return report(job, walkers, path, sizeof(bundle))


cdef int run_paths(void* data, Py_ssize_t task, int worker) noexcept nogil:
    cdef const Simulation* job = <const Simulation*>data
    cdef Py_ssize_t first = task * job.task_paths, path = first, stop = min(first + job.task_paths, job.paths.count)
    cdef int status = OK
    while path < stop and status == OK:
        if stop - path > 2 * LANES64:
            status = run_bundle(job, path, worker, <int32_t>0)
            path += BUNDLE * LANES64
        else:
            status = run_bundle(job, path, worker, <int8_t>0)
            path += LANES64
    return status or STOPPED * stopped(job.team, worker, (stop - first) * (job.paths.n_steps % 65536))


cdef int run_paths_by_callback(void* data, Py_ssize_t task, int worker) noexcept nogil:
    """All the task's paths take each step together, so that the rule is called once for them."""
    cdef const Simulation* job = <const Simulation*>data
    cdef const Process* process = job.process
    cdef Py_ssize_t first = task * job.task_paths, count = min(job.task_paths, job.paths.count - first)
    cdef Py_ssize_t k, v, step, n_lanes = BUNDLE * LANES64, n_bundles = ceil_div(count, n_lanes)
    cdef Arena arena = new_arena()
    cdef Walkers* walkers = <Walkers*>take(&arena, n_bundles * sizeof(Walkers))
    cdef f64v* draws = <f64v*>take(&arena, n_bundles * DRAW_PITCH * VECTOR)
    cdef f64v* total = <f64v*>take(&arena, 3 * n_bundles * BUNDLE * VECTOR)
    cdef int status = OK
    cdef bint good = True
    if arena.failed:
        return release(&arena, NO_MEMORY)
    cdef f64v* variance = total + n_bundles * BUNDLE
    cdef f64v* scales = variance + n_bundles * BUNDLE
    memset(total, 0, 3 * n_bundles * BUNDLE * VECTOR)
    for k in range(n_bundles):
        start_walkers(walkers + k, process, job.paths, first + k * n_lanes, BUNDLE)
    for step in range(job.paths.n_steps):
        if process.callback(step + 1, count, <double*>total, <double*>variance, <double*>scales, process.callback_data):
            return release(&arena, STOPPED)
        for k in range(count):
            good &= ((<double*>scales)[k] >= 0) & ((<double*>scales)[k] < INFINITY)
        if not good:
            return release(&arena, BAD_SCALE)
        for k in range(n_bundles):
            if step % CHUNK == 0:
                draw_chunk(process, walkers[k].streams, step, min(CHUNK, job.paths.n_steps - step),
                           draws + k * DRAW_PITCH, <int32_t>0)
            memcpy(walkers[k].memory, scales + k * BUNDLE, BUNDLE * VECTOR)
            advance(job, walkers + k, first + k * n_lanes, step, 1, draws + k * DRAW_PITCH + step % CHUNK * BUNDLE,
                    worker, <int32_t>0)
            for v in range(BUNDLE):
                total[k * BUNDLE + v] = walkers[k].total[v]
                variance[k * BUNDLE + v] = walkers[k].squares[v] * splat_f64(process.variance)
        if stopped(job.team, worker, count):
            return release(&arena, STOPPED)
    for k in range(n_bundles):
        status = status or report(job, walkers + k, first + k * n_lanes, BUNDLE)
    return release(&arena, status)


cdef void plan_levels(Simulation* job, Arena* arena) noexcept nogil:
    """Put the boundary in the walk's units, and summarise each chunk of it."""
    cdef PerStep given = job.process.boundary
    cdef Py_ssize_t k, t, n_steps, count = job.paths.n_steps if given.stride else 1
    cdef bint rescale = job.unit != 0 and job.unit != 1
    cdef double* levels = <double*>take(arena, 8 * count) if rescale else NULL
    job.lowest = <double*>take(arena, 8 * ceil_div(count, CHUNK))
    if job.by_words:
        job.words = <WordLevels*>take(arena, sizeof(WordLevels) * ceil_div(count, CHUNK))
    if arena.failed:
        return
    job.levels = PerStep(levels, given.stride != 0) if rescale else given
    for t in range(count if rescale else 0):
        levels[t] = given.data[t * given.stride] / job.unit
    for k in range(ceil_div(count, CHUNK)):
        n_steps = min(CHUNK, count - k * CHUNK)
        job.lowest[k] = INFINITY
        for t in range(k * CHUNK, k * CHUNK + n_steps):
            job.lowest[k] = min(job.lowest[k], job.levels.data[t * job.levels.stride])
        job.by_words = job.by_words and plan_word(job.levels, k * CHUNK, n_steps, job.words + k)


cdef int simulate(const Process* process, const Paths* paths, Team* team) noexcept nogil:
    cdef Arena arena = new_arena()
    cdef Simulation job
    cdef Py_ssize_t t, n_lanes = BUNDLE * LANES64
    cdef int status, size = team_size(team)
    cdef PerStep scale = process.scale
    cdef Task task = run_paths
    memset(&job, 0, sizeof(job))
    job.process, job.paths, job.team = process, paths, team
    if process.rule == FIXED and scale.stride == 0:
        job.fixed_squares = paths.n_steps * (scale.data[0] * scale.data[0])
        job.unit = scale.data[0] if process.law == RADEMACHER else 0
    elif process.rule == FIXED:
        for t in range(paths.n_steps):
            job.fixed_squares += scale.data[t * scale.stride] * scale.data[t * scale.stride]
    job.by_words = job.unit != 0 and paths.history == NULL and paths.at_crossing == NULL
    if process.boundary.data != NULL:
        plan_levels(&job, &arena)
    elif process.curve != NULL:
        job.cells = <double*>calloc(size * N_CELLS, 8)
        arena.failed |= job.cells == NULL
    if arena.failed:
        return release(&arena, NO_MEMORY)
    job.task_paths = round_up(ceil_div(TASK_STEPS * (8 if job.by_words else 1), paths.n_steps + 16), n_lanes)
    if size > 1 and paths.count < size * n_lanes:
        job.task_paths = LANES64
    if process.rule == CALLBACK:
        task, job.task_paths = run_paths_by_callback, CALLBACK_PATHS
    status = run(team, task, &job, ceil_div(paths.count, job.task_paths), size)
    free(job.cells)
    return release(&arena, status)
