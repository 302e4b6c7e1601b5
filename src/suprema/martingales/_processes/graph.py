"""What a step computes, as a list of nodes in which each reads only earlier ones."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from ..._core.types import Bools, Floats
from ..._kernels.process import Operation
from .._laws.tables import Sampler

MAX_NODES = 50_000  # their registers, of a kilobyte each, then fit a large cache, and one trace takes under a second
WEIGHTS_PER_NODE = 12  # of a weighted sum, which count as one toward that limit
SYMMETRIC = (Operation.ADD, Operation.MULTIPLY, Operation.EQUAL, Operation.NOT_EQUAL, Operation.AND, Operation.OR)
WITHOUT_NAN = {Operation.MINIMUM: Operation.AT_MOST, Operation.MAXIMUM: Operation.AT_LEAST}
DRAWS = (Operation.DRAW, Operation.GAMMA, Operation.LOG_GAMMA, Operation.POISSON, Operation.BINOMIAL)
# These run in their order even if nothing reads them: a draw moves the stream on, and a check may raise.
EFFECTS = frozenset([*DRAWS, Operation.CHECK_NUMBER, Operation.CHECK_COUNT, Operation.CHECK_INDEX])


def check_size(n_nodes: float) -> None:
    """Call this before any work on so many nodes, so that the refusal is quick."""
    if n_nodes > MAX_NODES:
        raise ValueError(
            f"the step has more than {MAX_NODES:,} variables, constants and operations, which is the limit, and each "
            "entry of an array counts. Write one step, not a loop over steps, and look long lists up with np.take"
        )


class Check(NamedTuple):
    """That a value lies from `low` to `high`, and is whole unless the operation is CHECK_NUMBER.

    `message` has the fields {value} and {place}.
    """

    operation: Operation
    low: float
    high: float
    message: str

    def passes(self, values: Floats) -> Bools:
        is_whole = self.operation == Operation.CHECK_NUMBER or values == np.rint(values)
        return (self.low <= values) & (values <= self.high) & is_whole

    def require(self, values: Floats) -> None:
        """For values that are known."""
        if not (passes := self.passes(values)).all():
            raise self.error(float(values[~passes][0]), place="")

    def error(self, value: float, place: str) -> Exception:
        kind = IndexError if self.operation == Operation.CHECK_INDEX else ValueError
        return kind(self.message.format(value=f"{value:.15g}", place=place))


class Node(NamedTuple):
    """`detail` is the number of a variable, a draw or an array; a check; the weights of a sum; or a constant.

    A constant is in hex, which tells -0.0 from 0.0.
    """

    kind: Operation | Literal["variable", "step", "constant"]
    operands: tuple[int, ...] = ()
    detail: int | str | Check | tuple[float, ...] = 0


class Graph:
    """The variables are its first nodes, and the step count the next. No node is there twice."""

    def __init__(self, n_variables: int):
        self.nodes: list[Node] = []
        self.places: dict[Node, int] = {}
        self.laws: list[Sampler] = []  # one for each draw
        self.tables: dict[Sampler, Sampler] = {}  # so that draws from equal laws share one table
        self.arrays: list[Floats] = []
        self.closed = False
        self.n_weights = 0
        self.effort = 0  # what recording it cost, in operations; those that it had already count too
        self.passed_over: set[int] = set()  # results of += and the like, after which the old value was read again
        self.variables = [self._add(Node("variable", detail=k)) for k in range(n_variables)]
        self.step = self._add(Node("step"))

    def _add(self, node: Node) -> int:
        self.effort += 1
        place = self.places.setdefault(node, len(self.nodes))
        if place == len(self.nodes):
            self.nodes.append(node)
            check_size(place + 1 + self.n_weights // WEIGHTS_PER_NODE)
        return place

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
        return self._add(Node("constant", (), float(value).hex()))

    def value_of(self, place: int) -> float | None:
        """The number, if that node is a constant."""
        detail = self.nodes[place].detail
        return float.fromhex(detail) if isinstance(detail, str) else None

    def draw(self, law: Sampler, operation: Operation = Operation.DRAW, *parameters: int) -> int:
        self.laws.append(self.tables.setdefault(law, law))
        return self._add(Node(operation, parameters, detail=len(self.laws) - 1))

    def take(self, array: Floats, indices: Sequence[int]) -> list[int]:
        number = next((k for k, known in enumerate(self.arrays) if np.array_equal(known, array)), len(self.arrays))
        if number == len(self.arrays):
            self.arrays.append(array.copy())
        return [self._add(Node(Operation.TAKE, (index,), number)) for index in indices]

    def weighted_sum(self, weights: Sequence[float], places: Sequence[int]) -> int:
        self.n_weights += len(weights)
        self.effort += len(weights) // WEIGHTS_PER_NODE
        return self._add(Node(Operation.DOT, tuple(places), tuple(weights))) if weights else self.constant(0)

    def check(self, check: Check, place: int) -> None:
        if (known := self.value_of(place)) is not None:
            check.require(np.array([known]))
        else:
            self._add(Node(check.operation, (place, self.constant(check.low), self.constant(check.high)), check))

    def apply(self, operation: Operation, *operands: int) -> int:
        """The node of an operation, or of a cheaper one that gives the same bits."""
        if operation in SYMMETRIC and operands[0] > operands[1]:
            operands = operands[::-1]
        if operation in WITHOUT_NAN:
            for one, other in operands, operands[::-1]:
                if self._is_never_nan(one):
                    return self._add(Node(WITHOUT_NAN[operation], (one, other)))
        first, last = self.value_of(operands[0]), self.value_of(operands[-1])
        if last is not None and operation == Operation.SUBTRACT:
            return self.apply(Operation.ADD, operands[0], self.constant(-last))
        if last is not None and operation == Operation.DIVIDE and _has_exact_reciprocal(last):
            return self.apply(Operation.MULTIPLY, operands[0], self.constant(1 / last))
        if 1 in (first, last) and operation == Operation.MULTIPLY:
            return operands[0] if last == 1 else operands[1]
        if first is not None and operation == Operation.WHERE:
            return operands[1] if first else operands[2]
        return self._add(Node(operation, operands))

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


def count_uses(nodes: list[Node], results: list[int]) -> Counter[int]:
    """How often each node is read on the way to the results. One with an effect always counts."""
    uses = Counter(results)
    for k in reversed(range(len(nodes))):
        if nodes[k].kind in EFFECTS:
            uses[k] += 1
        if k in uses:
            uses.update(nodes[k].operands)
    return uses
