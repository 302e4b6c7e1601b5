# Instructions that cost less than a trip through memory would. A run of them works on a tile of a block at a time, and
# keeps the running value in the processor's own registers: it is loaded and stored only where an instruction says so.
from common.simd cimport (ALL_LANES, VECTOR, abs_f64, at_least_f64, f64v, max_f64, min_f64, splat_f64, sqrt_f64, u64v,
                          where_equal, where_less)
from process.api cimport BLOCK, Instruction, Lookup, Program, is_cheap
from process.functions cimport unless_nan
from suprema._kernels.process cimport Operation, Special


# The sizes of a tile, as types, so that its loops unroll; see common/unroll.pxd.
cdef enum Narrow:
    NARROW = 1

cdef enum Wide:
    WIDE = 2

ctypedef fused width:
    Narrow
    Wide


cdef inline int tile_vectors(width _width) noexcept nogil:
    """A wide tile takes half of the processor's vector registers."""
    if width is Narrow:
        return 1
    else:
        return 16 if VECTOR == 64 else 8


cdef inline const Instruction* run_cheap(const Program* program, const Instruction* at, double* tile, width size,
                                         bint* maybe_nan) noexcept nogil:
    """Returns the first instruction that is not cheap. `tile` points into the first register."""
    cdef const Instruction* end = program.instructions + program.n_instructions
    cdef Py_ssize_t term, n_variables = program.n_variables
    cdef int v, operation, n = tile_vectors(size)
    cdef f64v no = splat_f64(0), yes = splat_f64(1), total = no, other_total = no, weight
    cdef f64v[16] x
    cdef const f64v* b
    cdef const f64v* c
    cdef f64v* out
    cdef Lookup terms
    for v in range(n):
        x[v] = splat_f64(v)     # any will do, but GCC would set equal ones with a slow memset
    while at < end and is_cheap(at.operation):
        if at.a != Special.RUNNING:
            b = <const f64v*>(tile + at.a * BLOCK)
            for v in range(n):
                x[v] = b[v]
        operation, b = at.operation, <const f64v*>(tile + at.b * BLOCK)
        if operation == Operation.ADD:
            for v in range(n):
                x[v] = x[v] + b[v]
        elif operation == Operation.SUBTRACT:
            for v in range(n):
                x[v] = x[v] - b[v]
        elif operation == Operation.SUBTRACT_FROM:
            for v in range(n):
                x[v] = b[v] - x[v]
        elif operation == Operation.MULTIPLY:
            for v in range(n):
                x[v] = x[v] * b[v]
        elif operation == Operation.DIVIDE:
            for v in range(n):
                x[v] = x[v] / b[v]
        elif operation == Operation.DIVIDE_INTO:
            for v in range(n):
                x[v] = b[v] / x[v]
        elif operation == Operation.AT_MOST:
            for v in range(n):
                x[v] = min_f64(b[v], x[v])
        elif operation == Operation.AT_LEAST:
            for v in range(n):
                x[v] = max_f64(b[v], x[v])
        elif operation == Operation.MINIMUM:
            for v in range(n):
                x[v] = unless_nan(x[v], min_f64(x[v], b[v]))
        elif operation == Operation.MAXIMUM:
            for v in range(n):
                x[v] = unless_nan(x[v], max_f64(x[v], b[v]))
        elif operation == Operation.ABSOLUTE:
            for v in range(n):
                x[v] = abs_f64(x[v])
        elif operation == Operation.SQRT:
            for v in range(n):
                x[v] = sqrt_f64(x[v])
        elif operation == Operation.LESS:
            for v in range(n):
                x[v] = where_less(x[v], b[v], yes, no)
        elif operation == Operation.GREATER:
            for v in range(n):
                x[v] = where_less(b[v], x[v], yes, no)
        elif operation == Operation.LESS_EQUAL:
            for v in range(n):
                x[v] = where_less(x[v], b[v], yes, where_equal(x[v], b[v], yes, no))
        elif operation == Operation.GREATER_EQUAL:
            for v in range(n):
                x[v] = where_less(b[v], x[v], yes, where_equal(x[v], b[v], yes, no))
        elif operation == Operation.EQUAL:
            for v in range(n):
                x[v] = where_equal(x[v], b[v], yes, no)
        elif operation == Operation.NOT_EQUAL:
            for v in range(n):
                x[v] = where_equal(x[v], b[v], no, yes)
        elif operation == Operation.AND:
            for v in range(n):
                x[v] = <f64v>(<u64v>x[v] & <u64v>b[v])
        elif operation == Operation.OR:
            for v in range(n):
                x[v] = <f64v>(<u64v>x[v] | <u64v>b[v])
        elif operation == Operation.WHERE:
            c = <const f64v*>(tile + at.c * BLOCK)
            for v in range(n):
                x[v] = where_equal(x[v], no, c[v], b[v])
        elif operation == Operation.DOT:
            terms = program.arrays[at.detail]
            for v in range(n):
                x[v] = no
            for term in range(terms.size // 2):
                b = <const f64v*>(tile + <Py_ssize_t>terms.entries[2 * term] * BLOCK)
                weight = splat_f64(terms.entries[2 * term + 1])
                for v in range(n):
                    x[v] = x[v] + weight * b[v]
        if at.out != Special.RUNNING:
            out = <f64v*>(tile + at.out * BLOCK)
            for v in range(n):
                out[v] = x[v]
            if at.out < n_variables:
                for v in range(n):  # two sums, so that an addition seldom waits for the one before
                    total, other_total = other_total, total + x[v]
        at += 1
    total = total + other_total
    if at_least_f64(total, total) != ALL_LANES:     # as also for infinities of both signs
        maybe_nan[0] = True
    return at
