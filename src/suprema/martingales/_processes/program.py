"""From a graph to its run: the register program made from it, and the call to the kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._core import costs
from ..._core.parallel import Job
from ..._core.types import Bools, Floats, Integers
from ..._kernels import process
from ..._kernels.process import Cause, Operation, Special
from .._laws.tables import Sampler
from .graph import EFFECTS, SYMMETRIC, Check, Graph, Node  # stored processes look for the last two here

# A cheap instruction can take its first operand from the one before, without a trip through memory.
CHEAP = frozenset(filter(process.is_cheap_operation, Operation))
# The operation that gives the same result from the operands in reverse.
REVERSED = {
    **{operation: operation for operation in (*SYMMETRIC, Operation.MINIMUM, Operation.MAXIMUM)},
    Operation.SUBTRACT: Operation.SUBTRACT_FROM,
    Operation.DIVIDE: Operation.DIVIDE_INTO,
    Operation.LESS: Operation.GREATER,
    Operation.LESS_EQUAL: Operation.GREATER_EQUAL,
}
RUNNING = int(Special.RUNNING)


class Instruction(NamedTuple):
    """The struct of that name in pyx/process/api.pxd."""

    operation: int
    out: int
    a: int = 0
    b: int = 0
    c: int = 0
    detail: int = 0


@dataclass(frozen=True, eq=False)
class Program:
    """The registers are, in order: the variables, the step count, the constants, and scratch."""

    names: tuple[str, ...]
    instructions: NDArray[np.int32]  # a row for each Instruction
    constants: Floats
    laws: tuple[Sampler, ...]
    arrays: tuple[Floats, ...]
    checks: tuple[Check, ...]
    n_weights: int  # in all its weighted sums, for their cost
    n_registers: int
    stop: int  # the register that says whether the path stops


def compile_graph(graph: Graph, names: Sequence[str], outputs: Sequence[int], stop: int) -> Program:
    """`outputs` are the nodes that the variables become, and `stop` is the node that ends a path."""
    nodes = list(graph.nodes)
    *outputs, stop = _with_old_values_saved(nodes, graph.variables, outputs, stop)
    order = _in_order(nodes, [*outputs, stop])
    _chain(nodes, order)
    read = sorted({*outputs, stop}.union(*(nodes[k].operands for k in order)) - {RUNNING})
    constants = {k: graph.value_of(k) for k in read if nodes[k].kind == "constant"}
    registers = {place: k for k, place in enumerate([*graph.variables, graph.step, *constants])}
    n_registers = _allocate(nodes, order, registers, graph.variables, outputs, stop)

    instructions, arrays = [], list(graph.arrays)
    checks: dict[Check, int] = {}
    for k in order:
        operation, operands, detail = nodes[k]
        sources = [registers[x] for x in operands]
        if isinstance(detail, Check):
            detail = checks.setdefault(detail, len(checks))
        elif operation == Operation.DOT:
            arrays.append(np.array([sources, detail], np.float64).ravel(order="F"))
            sources, detail = [], len(arrays) - 1
        instructions.append((operation, registers[k], *(*sources, 0, 0, 0)[:3], detail))
    for home, output in enumerate(outputs):
        if registers[output] != home:
            instructions.append(Instruction(Operation.COPY, home, registers[output]))
    return Program(
        names=tuple(names),
        instructions=np.array(instructions, np.int32).reshape(-1, len(Instruction._fields)),
        constants=np.array(list(constants.values()), np.float64),
        laws=tuple(graph.laws),
        arrays=tuple(arrays),
        checks=tuple(checks),
        n_weights=sum(map(len, arrays[len(graph.arrays) :])) // 2,
        n_registers=n_registers,
        stop=registers[stop],
    )


def _with_old_values_saved(nodes: list[Node], variables: list[int], outputs: Sequence[int], stop: int) -> list[int]:
    """The outputs and the stop. One that is the old value of a changing variable, as in a swap, becomes a copy."""
    changing = {variable for variable, output in zip(variables, outputs, strict=True) if output != variable}
    results = [*outputs, stop]
    for k, result in enumerate(results):
        if result in changing:
            results[k] = len(nodes)
            nodes.append(Node(Operation.COPY, (result,)))
    return results


def _in_order(nodes: list[Node], results: list[int]) -> list[int]:
    """The operations that are needed, each as late as it can be, so that few values wait in registers.

    Of a node's operands the deepest goes first, as Sethi and Ullman would have it, and a condition goes last.
    """
    depths: list[int] = []
    for node in nodes:
        depths.append(1 + max(map(depths.__getitem__, node.operands), default=0))
    roots = sorted({*results, *(k for k, node in enumerate(nodes) if node.kind in EFFECTS)}, reverse=True)
    order: list[int] = []
    seen: set[int] = set()
    waiting = [(k, False) for k in roots]  # a stack, since a long sum would be too deep for recursion
    while waiting:
        k, is_ready = waiting.pop()
        kind, operands, _ = nodes[k]
        if is_ready:
            order.append(k)
        elif k not in seen and isinstance(kind, Operation):
            seen.add(k)
            last_first = operands if kind == Operation.WHERE else sorted(operands, key=depths.__getitem__)
            waiting += [(k, True), *((operand, False) for operand in last_first)]
    return order


def _chain(nodes: list[Node], order: list[int]) -> None:
    """Put RUNNING for the first operand of each cheap operation that can take it from the one before."""
    running = None
    for k in order:
        kind, operands, detail = nodes[k]
        if kind in (Operation.AT_MOST, Operation.AT_LEAST):
            operands = operands[::-1]
        elif kind in REVERSED and operands[1] == running:
            kind, operands = REVERSED[kind], operands[::-1]
        if kind in CHEAP and kind != Operation.DOT and operands[0] == running:
            operands = (RUNNING, *operands[1:])
        nodes[k], running = Node(kind, operands, detail), k if kind in CHEAP else None


def _allocate(
    nodes: list[Node], order: list[int], registers: dict[int, int], variables: list[int], outputs: list[int], stop: int
) -> int:
    """Add the nodes of `order` to `registers`, and return how many registers there are.

    A variable's new value goes straight to its own register if the old one is needed no longer.
    """
    last_use = {operand: time for time, k in enumerate(order) for operand in nodes[k].operands}
    last_use |= dict.fromkeys([*outputs, stop], len(order))
    homes = {output: home for home, output in enumerate(outputs)}
    first_scratch = n_registers = len(registers)
    registers[RUNNING] = RUNNING
    free: list[int] = []
    for time, k in enumerate(order):
        kind, operands, _ = nodes[k]
        free += sorted({registers[x] for x in operands if last_use[x] == time and registers[x] >= first_scratch})
        if kind in CHEAP and k not in last_use:
            registers[k] = RUNNING
        elif kind in CHEAP and k in homes and last_use.get(variables[homes[k]], 0) <= time:
            registers[k] = homes[k]
        else:
            if not free:
                free.append(n_registers)
                n_registers += 1
            registers[k] = free.pop() if k in last_use else free[-1]
    return n_registers


# The call to the kernel.


class History(NamedTuple):
    """What to keep of a path: the variables in `kept`, at `length` times that are `every` steps apart."""

    kept: tuple[int, ...] = ()
    length: int = 0
    every: int = 1


NO_HISTORY = History()


class Ends(NamedTuple):
    """How some paths ended. The first axis of `state` and of `history` is the variable."""

    state: Floats
    n_steps: Integers
    stopped: Bools
    history: Floats | None

    @classmethod
    def empty(cls, n_variables: int, count: int, history: History) -> "Ends":
        numbers = np.empty((n_variables + 1, count))  # one allocation reaches huge pages sooner than two
        past = np.empty((len(history.kept), count, history.length)) if history.kept else None
        return cls(numbers[:-1], numbers[-1].view(np.int64), np.empty(count, np.bool_), past)

    def part(self, start: int, stop: int) -> "Ends":
        history = None if self.history is None else self.history[:, start:stop]
        return Ends(self.state[:, start:stop], self.n_steps[start:stop], self.stopped[start:stop], history)


def path_bytes(program: Program, history: History = NO_HISTORY) -> int:
    return 8 * (len(program.names) + len(history.kept) * history.length) + 9


def seconds(program: Program, n_paths: float, steps_per_path: float) -> float:
    per_step = costs.INSTRUCTION * (len(program.instructions) + program.n_weights + 1)
    per_step += costs.TABLE_DRAW * len(program.laws)
    return n_paths * (costs.REFILL_LANE + costs.INSTRUCTION * len(program.names) + steps_per_path * per_step)


def run(
    program: Program,
    starts: Sequence[ArrayLike],
    max_steps: int,
    seed: int,
    first: int,
    count: int,
    job: Job,
    *,
    steps_before: ArrayLike = 0,
    history: History = NO_HISTORY,
) -> Ends:
    """Paths `first` to `first + count - 1` of the streams of `seed`. Each start is a number or one per path."""
    ends = Ends.empty(len(program.names), count, history)
    if count == 0:
        return ends
    columns = [np.ascontiguousarray(start, np.float64) for start in (*starts, steps_before)]
    outputs = ends.state, ends.n_steps, ends.stopped.view(np.uint8), ends.history
    kept = np.array(history.kept, np.intp)
    fault = process.run(program, columns, max_steps, seed, first, *outputs, kept, history.every, job.crew())
    if fault is None:
        return ends
    cause, which, path, step, value = fault
    place = f" in path {first + path} at step {int(step)}"
    if cause == Cause.NAN_STATE:
        raise became_nan(program.names[which], place)
    if cause != Cause.BAD_INDEX:
        raise program.checks[which].error(value, place)
    raise take_check(len(program.arrays[which])).error(value, place)


def became_nan(name: str, place: str) -> ValueError:
    return ValueError(
        f"{name!r} became NaN{place}. Look for 0 / 0, inf - inf, 0 * inf, or the root or logarithm of a negative "
        "number, and guard it with np.where or np.maximum"
    )


def take_check(size: int) -> Check:
    message = (
        f"np.take got the index {{value}}{{place}}, but needs a whole number from {-size} to {size - 1}. "
        's.step counts from 1, so the first entry is s.step - 1; mode="clip" repeats the last'
    )
    return Check(Operation.CHECK_INDEX, -size, size - 1, message)
