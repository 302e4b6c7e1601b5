"""What a step computes, as a list of nodes in which each reads only earlier ones."""

import math
from typing import Literal, NamedTuple

import numpy as np

from ..._engine.types import Floats
from ..._kernels.process import Operation
from ..tables import Sampler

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
