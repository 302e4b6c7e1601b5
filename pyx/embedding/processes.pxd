# Running a process that was traced in Python.
from libc.math cimport isnan
from libc.stdint cimport int64_t, uint8_t, uint64_t

cimport suprema.capi as capi
from common.arena cimport Arena, new_arena, release, take
from embedding.checks cimport LARGEST_COUNT, LARGEST_SIZE, is_size
from embedding.kernels cimport AllKernels
from process.api cimport Fault, History, Paths, Program, Start
from suprema._kernels.process cimport BAD_PARAMETER, NAN_STATE


cdef extern from * nogil:
    const uint64_t PROCESS_TAG "0x7375707270726f63ULL"      # "suprproc": tells a process from another address


# It lies inside a capi.Process, which owns what it points to.
cdef struct Process:
    uint64_t tag
    Program program
    const char* logical     # for each variable, whether it is True or False


cdef inline bint can_start(const Process* process, const double* starts, Py_ssize_t per_variable) noexcept nogil:
    cdef Py_ssize_t k, path
    cdef double value
    for k in range(process.program.n_variables):
        for path in range(per_variable):
            value = starts[k * per_variable + path]
            if isnan(value) or (process.logical[k] and value != 0 and value != 1):
                return False
    return True


cdef inline int simulate(const AllKernels* kernels, const void* address, const double* starts, Py_ssize_t n_starts,
                         Py_ssize_t max_steps, uint64_t seed, Py_ssize_t first_path, Py_ssize_t n_paths, double* state,
                         int64_t* n_steps, uint8_t* stopped, double* paths, int64_t* fault) noexcept nogil:
    cdef const Process* process = <const Process*>address
    if process == NULL or starts == NULL or state == NULL or n_steps == NULL or stopped == NULL:
        return capi.NULL_POINTER
    if <size_t>address % sizeof(uint64_t) != 0 or process.tag != PROCESS_TAG:
        return capi.NOT_A_PROCESS
    cdef Py_ssize_t k, n_variables = process.program.n_variables
    if not (is_size(n_paths) and 1 <= max_steps <= LARGEST_COUNT):
        return capi.BAD_SIZE
    if paths != NULL and <double>n_variables * n_paths * (max_steps + 1) > LARGEST_SIZE:
        return capi.BAD_SIZE
    if first_path < 0:
        return capi.BAD_FIRST_PATH
    cdef Py_ssize_t per_variable = 1 if n_starts == n_variables else n_paths
    if n_starts != n_variables * per_variable or not can_start(process, starts, per_variable):
        return capi.BAD_STATE

    cdef Arena arena = new_arena()
    cdef Start* columns = <Start*>take(&arena, (n_variables + 1) * sizeof(Start))
    if arena.failed:
        return release(&arena, capi.NO_MEMORY)
    cdef double steps_before = 0
    for k in range(n_variables):
        columns[k] = Start(starts + k * per_variable, per_variable > 1)
    columns[n_variables] = Start(&steps_before, 0)
    cdef History history = History(paths, NULL, 0 if paths == NULL else n_variables, max_steps + 1, 1)
    cdef Paths out = Paths(seed, first_path, n_paths, max_steps, columns, state, n_steps, stopped, history)
    cdef Fault found
    cdef int status = release(&arena, kernels.process.run_process(&process.program, &out, &found, NULL))
    if status != capi.NOT_FINITE:
        return status
    if fault != NULL:
        fault[0], fault[1], fault[2] = first_path + found.path, <int64_t>found.step, found.which
    if found.cause == BAD_PARAMETER:
        return capi.BAD_DRAW
    return capi.NAN_STATE if found.cause == NAN_STATE else capi.BAD_INDEX
