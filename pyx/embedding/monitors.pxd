# `MeanMonitor` for one column, on the caller's memory. It holds no pointer, so its bytes may be copied or moved.
from libc.math cimport NAN, isfinite
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memset

cimport suprema.capi as capi
from embedding.checks cimport LARGEST_COUNT, LARGEST_SIZE, check_interval, exponent_of
from embedding.kernels cimport AllKernels
from sequences.api cimport CHUNK, Sequence, SequenceSettings


cdef extern from * nogil:
    const uint64_t MONITOR_TAG "0x73757072656d6f31ULL"      # "supremo1"; a new layout needs a new last digit


cdef struct Monitor:
    uint64_t tag
    SequenceSettings settings
    double[2] latest        # the limits, except for a mixture, which finds them when it is read
    Sequence state


cdef inline bint is_aligned(const void* memory) noexcept nogil:
    return <size_t>memory % sizeof(double) == 0


cdef inline int check_monitor(const void* memory) noexcept nogil:
    if memory == NULL:
        return capi.NULL_POINTER
    if not is_aligned(memory):
        return capi.BAD_MEMORY
    return capi.OK if (<const Monitor*>memory).tag == MONITOR_TAG else capi.NOT_A_MONITOR


cdef inline int init(void* memory, size_t size, int method, double low, double high, double alpha, int side,
                     int64_t population_size) noexcept nogil:
    if memory == NULL:
        return capi.NULL_POINTER
    if size < sizeof(Monitor) or not is_aligned(memory):
        return capi.BAD_MEMORY
    if not capi.BETTING <= method <= capi.MIXTURE:          # the kernel's own numbers
        return capi.BAD_METHOD
    if not 0 <= population_size <= LARGEST_COUNT:
        return capi.BAD_POPULATION
    cdef int status = check_interval(low, high, alpha, side)
    if status != capi.OK:
        return status
    cdef Monitor* monitor = <Monitor*>memory
    memset(monitor, 0, sizeof(Monitor))
    monitor.tag, monitor.latest[0], monitor.latest[1] = MONITOR_TAG, low, high
    monitor.settings = SequenceSettings(method, side != capi.UPPER, side != capi.LOWER, exponent_of(alpha, side, 1),
                                        low, high, population_size)
    return capi.OK


cdef inline int extend(const AllKernels* kernels, void* memory, const double* x, Py_ssize_t count) noexcept nogil:
    """Every value is checked before any is taken, so after an error nothing has changed."""
    cdef Monitor* monitor = <Monitor*>memory
    cdef Py_ssize_t i, taken
    cdef int status = check_monitor(memory)
    if status != capi.OK or count == 0:
        return status
    if not 0 < count <= LARGEST_SIZE:
        return capi.BAD_SIZE
    if x == NULL:
        return capi.NULL_POINTER
    if 0 < monitor.settings.population < monitor.state.count + count:
        return capi.POPULATION_USED_UP
    for i in range(count):
        if not monitor.settings.low <= x[i] <= monitor.settings.high:
            return capi.OUTSIDE_SUPPORT if isfinite(x[i]) else capi.NOT_FINITE
    while count > 0:
        taken = min(count, <Py_ssize_t>CHUNK)
        kernels.sequences.take(&monitor.settings, &monitor.state, x, taken, monitor.latest)
        x, count = x + taken, count - taken
    return capi.OK


cdef inline int read(const AllKernels* kernels, const void* memory, double* interval, int64_t* counts) noexcept nogil:
    cdef const Monitor* monitor = <const Monitor*>memory
    cdef int status = check_monitor(memory)
    if status != capi.OK:
        return status
    if interval == NULL:
        return capi.NULL_POINTER
    cdef const Sequence* state = &monitor.state
    cdef double low = monitor.settings.low, high = monitor.settings.high
    interval[0] = low + (high - low) * (state.total / state.count) if state.count else NAN
    interval[1], interval[2] = monitor.latest[0], monitor.latest[1]
    kernels.sequences.refresh(&monitor.settings, state, interval + 1)
    if counts != NULL:
        counts[0] = <int64_t>state.count
        counts[1] = <int64_t>state.empty_after - 1
        counts[2] = <int64_t>state.drift_after - 1
    return capi.EMPTY_INTERVAL if state.empty_after else capi.OK
