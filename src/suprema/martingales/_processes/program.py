"""From what a step computes to its run: a graph, the register program made from it, and the call to the kernel.

The graph is a list of nodes, in which each reads only earlier ones.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..._core import costs
from ..._core.parallel import Job
from ..._core.types import Bools, Floats, Integers
from ..._kernels import process
from ..._kernels.process import Operation
from .._laws.tables import Sampler

MAX_NODES = 10_000  # at a kilobyte each, the registers then stay near the processor, and tracing takes under a second
SYMMETRIC = (Operation.ADD, Operation.MULTIPLY, Operation.EQUAL, Operation.NOT_EQUAL, Operation.AND, Operation.OR)
WITHOUT_NAN = {Operation.MINIMUM: Operation.AT_MOST, Operation.MAXIMUM: Operation.AT_LEAST}


class Node(NamedTuple):
    """`detail` is the number of a variable, a draw or an array, or a constant in hex, which tells -0.0 from 0.0."""

    kind: Operation | Literal["variable", "step", "constant"]
    operands: tuple[int, ...] = ()
    detail: int | str = 0


class Graph:
    """The variables are its first nodes, and the step count the next. No node is there twice."""

    def __init__(self, n_variables: int):
        self.nodes: list[Node] = []
        self.places: dict[Node, int] = {}
        self.laws: list[Sampler] = []  # one for each draw
        self.tables: dict[Sampler, Sampler] = {}  # so that draws from equal laws share one table
        self.arrays: list[Floats] = []
        self.closed = False
        self.effort = 0  # what recording it cost, in operations; those that it had already count too
        self.passed_over: set[int] = set()  # results of += and the like, after which the old value was read again
        self.variables = [self._add(Node("variable", detail=k)) for k in range(n_variables)]
        self.step = self._add(Node("step"))

    def _add(self, node: Node) -> int:
        self.effort += 1
        if node not in self.places:
            if len(self.nodes) == MAX_NODES:
                raise ValueError(
                    f"the step has more than {MAX_NODES:,} variables, constants and operations, which is the limit; "
                    "write one step, not a loop over steps, and look long lists up with np.take"
                )
            self.places[node] = len(self.nodes)
            self.nodes.append(node)
        return self.places[node]

    def reopened(self) -> "Graph":
        """A copy that can be added to."""
        copy = Graph(0)
        copy.nodes, copy.places = self.nodes.copy(), self.places.copy()
        copy.laws, copy.arrays = self.laws.copy(), self.arrays.copy()
        copy.variables, copy.step = self.variables.copy(), self.step
        return copy

    def new_variable(self) -> int:
        self.variables.append(self._add(Node("variable", detail=len(self.variables))))
        return self.variables[-1]

    def constant(self, value: float) -> int:
        return self._add(Node("constant", detail=float(value).hex()))

    def value_of(self, place: int) -> float | None:
        """The number, if that node is a constant."""
        detail = self.nodes[place].detail
        return float.fromhex(detail) if isinstance(detail, str) else None

    def draw(self, law: Sampler) -> int:
        self.laws.append(self.tables.setdefault(law, law))
        return self._add(Node(Operation.DRAW, detail=len(self.laws) - 1))

    def take(self, array: Floats, index: int) -> int:
        number = next((k for k, known in enumerate(self.arrays) if np.array_equal(known, array)), len(self.arrays))
        if number == len(self.arrays):
            self.arrays.append(array.copy())
        return self._add(Node(Operation.TAKE, (index,), number))

    def apply(self, operation: Operation, *operands: int) -> int:
        """The node of an operation, or of a cheaper one that gives the same bits."""
        first, last = self.value_of(operands[0]), self.value_of(operands[-1])
        if operation == Operation.SUBTRACT and last is not None:
            return self.apply(Operation.ADD, operands[0], self.constant(-last))
        if operation == Operation.DIVIDE and last is not None and _has_exact_reciprocal(last):
            return self.apply(Operation.MULTIPLY, operands[0], self.constant(1 / last))
        if operation == Operation.MULTIPLY and 1 in (first, last):
            return operands[0] if last == 1 else operands[1]
        if operation in WITHOUT_NAN:
            for one, other in operands, operands[::-1]:
                if self._is_never_nan(one):
                    return self._add(Node(WITHOUT_NAN[operation], (one, other)))
        if operation == Operation.WHERE and first is not None:
            return operands[1] if first else operands[2]
        return self._add(Node(operation, tuple(sorted(operands)) if operation in SYMMETRIC else operands))

    def _is_never_nan(self, place: int) -> bool:
        """The kernel stops at a variable that has become NaN, so no step starts with one."""
        value = self.value_of(place)
        return self.nodes[place].kind == "variable" if value is None else not math.isnan(value)

    def same_as(self, other: "Graph") -> bool:
        return (
            self.nodes == other.nodes
            and len(self.arrays) == len(other.arrays)
            and all(map(np.array_equal, self.arrays, other.arrays))
            and self.laws == other.laws
        )


def _has_exact_reciprocal(value: float) -> bool:
    return abs(math.frexp(value)[0]) == 0.5 and math.isfinite(1 / value)


# From a graph to the register program that the kernel runs.

# An operation, the operation that feeds it, and the instruction that does both without a trip through memory.
FUSIONS: dict[tuple[object, object], Operation] = {
    (Operation.ADD, Operation.MULTIPLY): Operation.MULTIPLY_ADD,
    (Operation.ADD, Operation.ADD): Operation.ADD_ADD,
    (Operation.ADD, Operation.SUBTRACT): Operation.SUBTRACT_ADD,
    (Operation.MULTIPLY, Operation.MULTIPLY): Operation.MULTIPLY_MULTIPLY,
}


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
    n_registers: int
    stop: int  # the register that says whether the path stops


def compile_graph(graph: Graph, names: Sequence[str], outputs: Sequence[int], stop: int) -> Program:
    """`outputs` are the nodes that the variables become, and `stop` is the node that ends a path."""
    nodes = list(graph.nodes)
    *outputs, stop = _with_old_values_saved(nodes, graph.variables, outputs, stop)
    uses = count_uses(nodes, [*outputs, stop])
    _fuse(nodes, uses)
    order = [k for k, node in enumerate(nodes) if uses[k] and isinstance(node.kind, Operation)]
    constants = {k: graph.value_of(k) for k, node in enumerate(nodes) if uses[k] and node.kind == "constant"}

    registers = {place: k for k, place in enumerate([*graph.variables, graph.step, *constants])}
    instructions, n_registers = _allocate(nodes, order, registers, graph.variables, outputs, stop)
    for home, output in enumerate(outputs):
        if registers[output] != home:
            instructions.append(Instruction(Operation.COPY, home, registers[output]))
    return Program(
        names=tuple(names),
        instructions=np.array(instructions, np.int32).reshape(-1, len(Instruction._fields)),
        constants=np.array(list(constants.values()), np.float64),
        laws=tuple(graph.laws),
        arrays=tuple(graph.arrays),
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


def count_uses(nodes: list[Node], results: list[int]) -> Counter[int]:
    """How often each node is read on the way to the results. A draw always counts, since it moves the stream on."""
    uses = Counter(results)
    for k in reversed(range(len(nodes))):
        if nodes[k].kind == Operation.DRAW:
            uses[k] += 1
        if uses[k]:
            uses.update(nodes[k].operands)
    return uses


def _fuse(nodes: list[Node], uses: Counter[int]) -> None:
    """Merge operations into their only readers. Addition and multiplication commute, so either operand will do."""
    for k, node in enumerate(nodes):
        if not uses[k] or len(node.operands) != 2:
            continue
        for inner, other in (node.operands, node.operands[::-1]):
            fused = FUSIONS.get((node.kind, nodes[inner].kind))
            if fused is not None and uses[inner] == 1:
                nodes[k], uses[inner] = Node(fused, (*nodes[inner].operands, other)), 0
                break


def _allocate(
    nodes: list[Node], order: list[int], registers: dict[int, int], variables: list[int], outputs: list[int], stop: int
) -> tuple[list[Instruction], int]:
    """Give each node of `order` a register. Returns their instructions, and the number of registers.

    A variable's new value goes straight to its own register if the old one is needed no longer.
    """
    last_use = {operand: k for k in order for operand in nodes[k].operands}
    last_use |= dict.fromkeys([*outputs, stop], len(nodes))
    homes = {output: home for home, output in enumerate(outputs)}
    first_scratch = n_registers = len(registers)
    free: list[int] = []
    instructions = []
    for k in order:
        operation, operands, detail = nodes[k]
        assert isinstance(operation, Operation)
        free += [registers[x] for x in set(operands) if last_use[x] == k and registers[x] >= first_scratch]
        if k in homes and last_use.get(variables[homes[k]], 0) <= k:
            registers[k] = homes[k]
        elif free:
            registers[k] = free.pop()
        else:
            registers[k] = n_registers
            n_registers += 1
        instruction = Instruction(operation, registers[k], *(registers[x] for x in operands))
        instructions.append(instruction._replace(detail=int(detail)))
    return instructions, n_registers


# The call to the kernel.


class Ends(NamedTuple):
    """How some paths ended. The first axis of `state` and of `history` is the variable."""

    state: Floats
    n_steps: Integers
    stopped: Bools
    history: Floats | None

    @classmethod
    def empty(cls, n_variables: int, count: int, history_length: int) -> "Ends":
        numbers = np.empty((n_variables + 1, count))  # one allocation reaches huge pages sooner than two
        history = np.empty((n_variables, count, history_length)) if history_length else None
        return cls(numbers[:-1], numbers[-1].view(np.int64), np.empty(count, np.bool_), history)

    def part(self, start: int, stop: int) -> "Ends":
        history = None if self.history is None else self.history[:, start:stop]
        return Ends(self.state[:, start:stop], self.n_steps[start:stop], self.stopped[start:stop], history)


def path_bytes(program: Program, history_length: int = 0) -> int:
    return 8 * len(program.names) * (1 + history_length) + 9


def seconds(program: Program, n_paths: float, steps_per_path: float) -> float:
    per_step = costs.INSTRUCTION * (len(program.instructions) + 1) + costs.TABLE_DRAW * len(program.laws)
    return n_paths * (costs.REFILL_LANE + steps_per_path * per_step)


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
    history_length: int = 0,
) -> Ends:
    """Paths `first` to `first + count - 1` of the streams of `seed`. Each start is a number or one per path."""
    ends = Ends.empty(len(program.names), count, history_length)
    if count == 0:
        return ends
    columns = [np.ascontiguousarray(start, np.float64) for start in (*starts, steps_before)]
    state, n_steps, stopped, history = ends
    fault = process.run(
        program, columns, max_steps, seed, first, state, n_steps, stopped.view(np.uint8), history, job.crew()
    )
    if fault is None:
        return ends
    cause, which, path, step, index = fault
    place = f"in path {first + path} at step {int(step)}"
    if cause == process.Cause.NAN_STATE:
        raise ValueError(
            f"{program.names[which]!r} became NaN {place}. Look for 0 / 0, inf - inf, 0 * inf, or the root or "
            "logarithm of a negative number, and guard it with np.where or np.maximum"
        )
    size = len(program.arrays[which])
    raise IndexError(
        f"np.take got the index {index:.15g} {place}, but needs a whole number from {-size} to {size - 1}. "
        's.step counts from 1, so the first entry is s.step - 1; mode="clip" repeats the last'
    )
