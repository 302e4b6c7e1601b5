# From Python's description of a program to the kernel's. The C interface uses it too.
# A program may come from a file, and the interpreter trusts it, so every number that leads to an address is checked.
# A law's table was checked when it was made or loaded.
from libc.stdint cimport int32_t

from common.arena cimport Arena, take
from common.samplers cimport Sampler, read_sampler
from process.api cimport Instruction, Lookup, Program, is_cheap
from suprema._kernels.process cimport Operation, Special


cdef inline int require(bint sound, str fault) except -1:
    if not sound:
        raise ValueError(f"this traced process is damaged: {fault}. Trace the step again")
    return 0


cdef inline int check_terms(Lookup terms, Py_ssize_t n_registers) except -1:
    cdef Py_ssize_t k
    for k in range(terms.size // 2):
        require(0 <= terms.entries[2 * k] < n_registers, "a weighted sum reads no register")
    return 0


cdef inline int check_instructions(const Program* program, Py_ssize_t n_laws, Py_ssize_t n_arrays,
                                   Py_ssize_t n_checks) except -1:
    cdef Py_ssize_t k, n = program.n_registers, first_scratch = program.n_variables + 1 + program.n_constants
    cdef Instruction each
    cdef int least
    require(first_scratch <= n <= first_scratch + program.n_instructions, "its number of registers is wrong")
    require(0 <= program.stop < n, "its stop is in no register")
    for k in range(program.n_instructions):
        each = program.instructions[k]
        require(0 <= each.operation <= <int>Operation.CHECK_INDEX, "an operation is unknown")
        least = <int>Special.RUNNING if is_cheap(each.operation) else 0
        require(least <= each.a < n and 0 <= each.b < n and 0 <= each.c < n, "an instruction reads no register")
        # The step count ends a path and indexes its history, so no instruction may change it. Only cheap ones may
        # change a variable, since they look for NaN.
        require(first_scratch <= each.out < n or (is_cheap(each.operation) and least <= each.out < program.n_variables),
                "an instruction writes to neither a variable nor scratch")
        if each.operation in (Operation.DRAW, Operation.GAMMA, Operation.LOG_GAMMA):
            require(0 <= each.detail < n_laws, "a draw has no law")
        elif each.operation in (Operation.TAKE, Operation.DOT):
            require(0 <= each.detail < n_arrays, "an instruction has no array")
        elif each.operation in (Operation.CHECK_NUMBER, Operation.CHECK_COUNT, Operation.CHECK_INDEX):
            require(0 <= each.detail < n_checks, "a check has no message")
        if each.operation == Operation.DOT:
            check_terms(program.arrays[each.detail], n)
    return 0


cdef inline Program read_program(program, Arena* arena) except *:
    """From a martingales.processes.program.Program, which must outlive the result, as must the arena."""
    cdef const int32_t[:, ::1] instructions = program.instructions
    cdef const double[::1] entries, constants = program.constants
    require(instructions is not None and constants is not None, "it has no instructions or no constants")
    require(instructions.shape[1] * sizeof(int32_t) == sizeof(Instruction), "its instructions have the wrong length")
    cdef Sampler* laws = <Sampler*>take(arena, len(program.laws) * sizeof(Sampler))
    cdef Lookup* arrays = <Lookup*>take(arena, len(program.arrays) * sizeof(Lookup))
    cdef Py_ssize_t k
    if arena.failed:
        raise MemoryError
    for k, law in enumerate(program.laws):
        laws[k] = read_sampler(law)
    for k, entries in enumerate(program.arrays):
        require(entries is not None and entries.shape[0] > 0, "one of its arrays is empty")
        arrays[k] = Lookup(&entries[0], entries.shape[0])
    cdef Program plain = Program(len(program.names), constants.shape[0], program.n_registers, instructions.shape[0],
                                 program.stop, NULL, NULL, laws, arrays)
    if plain.n_instructions:
        plain.instructions = <const Instruction*>&instructions[0, 0]
    if plain.n_constants:
        plain.constants = &constants[0]
    check_instructions(&plain, len(program.laws), len(program.arrays), len(program.checks))
    return plain
