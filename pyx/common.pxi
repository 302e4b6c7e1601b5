# Imports, memory and scheduling for every kernel.
from libc.math cimport INFINITY, NAN, ceil, exp, fabs, frexp, isfinite, ldexp, log, sqrt, sqrtf
from libc.stdint cimport *
from libc.stdlib cimport calloc, free, llabs, malloc
from libc.string cimport memcmp, memcpy, memset, strcmp

from abi cimport *
from simd cimport *


cdef extern from "cpu.h" nogil:
    int prefer_huge_pages(void*, size_t)


# Tags whose size tells a loop, when it is compiled, how many things to work on side by side.
ctypedef fused bundle:
    int8_t
    int32_t

cdef struct Six:
    char[6] size

ctypedef fused height:
    int8_t
    int32_t
    Six


cdef enum:
    DECLINED = -1       # a status: the route tried does not suit the data


cdef double[NODES] COUNTING
for _number in range(NODES):
    COUNTING[_number] = _number


cdef inline Py_ssize_t ceil_div(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return (a + b - 1) // b


cdef inline Py_ssize_t round_up(Py_ssize_t a, Py_ssize_t b) noexcept nogil:
    return ceil_div(a, b) * b


cdef inline int finite_unless(f64v poison) noexcept nogil:
    """`poison` has the bits of every x - x."""
    return OK if at_least_f64(poison, splat_f64(0)) == ALL_LANES else NOT_FINITE


# Aligned blocks that are freed together. After a run of `take`, check `failed` once.
cdef struct Arena:
    void* last
    bint failed


cdef inline Arena new_arena() noexcept nogil:
    return Arena(NULL, False)


cdef void* take(Arena* arena, Py_ssize_t size) noexcept nogil:
    cdef void** block = <void**>malloc(size + 72)
    if block == NULL:
        arena.failed = True
        return NULL
    if size >= 4 << 20:
        prefer_huge_pages(block, size)
    block[0] = arena.last
    arena.last = block
    return aligned64(block + 1)


cdef int release(Arena* arena, int status) noexcept nogil:
    """Free everything, and pass `status` on."""
    cdef void* block
    while arena.last != NULL:
        block = arena.last
        arena.last = (<void**>block)[0]
        free(block)
    return status


cdef inline int team_size(const Team* team) noexcept nogil:
    return 1 if team == NULL else team.size


cdef inline bint stopped(Team* team, int worker, int64_t work) noexcept nogil:
    return team != NULL and team.tick(team, worker, work)


cdef int run(Team* team, Task task, void* job, Py_ssize_t count, int width) noexcept nogil:
    """Run `count` tasks. Each is told which of at most `width` workers it is on."""
    cdef Py_ssize_t index
    cdef int status
    if width > 1 and count > 1:
        return team.map(team, task, job, count, width)
    for index in range(count):
        status = task(job, index, 0)
        if status != OK:
            return status
    return OK
