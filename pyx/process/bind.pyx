"""The interpreter of traced processes. Callers check the input and allocate the output."""
from libc.stdint cimport int64_t, uint64_t, uint8_t

from common.arena cimport Arena, new_arena, release, take
from common.status cimport NOT_FINITE, OK
from process.api cimport Fault, History, Kernels, Paths, Program, Start, is_cheap
from process.reading cimport read_program
from suprema._kernels.runtime cimport Crew, attach

cdef const Kernels* kernels
attach("process", <const void**>&kernels)


cdef const Start* read_starts(list columns, Arena* arena) except NULL:
    cdef Start* starts = <Start*>take(arena, len(columns) * sizeof(Start))
    cdef const double[::1] values
    cdef Py_ssize_t k
    if arena.failed:
        raise MemoryError
    for k, values in enumerate(columns):
        starts[k] = Start(&values[0], values.shape[0] > 1)
    return starts


def is_cheap_operation(int operation):
    return is_cheap(operation)


def run(program, list starts not None, int64_t max_steps, uint64_t seed, Py_ssize_t first,
        double[:, ::1] state not None, int64_t[::1] n_steps not None, uint8_t[::1] stopped not None,
        double[:, :, ::1] history, const Py_ssize_t[::1] kept not None, int64_t every, Crew crew not None):
    """Returns None, or the fields of the Fault that ended the run."""
    cdef Arena arena = new_arena()
    cdef Paths paths = Paths(seed, first, n_steps.shape[0], max_steps, NULL, &state[0, 0], &n_steps[0], &stopped[0],
                             History(NULL, NULL, 0, 0, 1))
    cdef Program plain
    cdef Fault fault
    cdef int status
    if history is not None:
        paths.history = History(&history[0, 0, 0], &kept[0], kept.shape[0], history.shape[2], every)
    try:
        plain = read_program(program, &arena)
        if state.shape[0] != plain.n_variables or len(starts) != plain.n_variables + 1:
            raise ValueError(f"the program has {plain.n_variables} variables, and each needs a start")
        paths.starts = read_starts(starts, &arena)
        with nogil:
            status = kernels.run_process(&plain, &paths, &fault, &crew.team)
    finally:
        release(&arena, OK)
    crew.check(OK if status == NOT_FINITE else status)
    if status == NOT_FINITE:
        return fault.cause, fault.which, fault.path, fault.step, fault.value
