"""Calling a user's step on stand-ins for arrays, to learn what it computes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NoReturn, TypeAlias

import numpy as np

from ..._core.public import public
from ..._core.results import Printable, Report
from ..._kernels.process import Operation
from .._laws.tables import Sampler
from .arrays import TracedArray, as_array, unwrapped
from .functions import take_for_steps
from .generator import Shape
from .graph import Graph, count_uses
from .outside_randomness import CURE, refusing_outside_draws
from .program import Program, compile_graph
from .starts import StartLike, Starts, Variable, labels_of, laid_out
from .state import LAW_EFFORT, State, Step, check_assignment, check_is_function, check_stop
from .values import FLOAT, SINGLE_NUMBERS, DType, Traced, Value, lift, typed

Trace: TypeAlias = tuple[Graph, list[Value]]  # a graph, and its results

STATE_CURE = (
    f"It is called only to record what it computes. It may use outside random numbers, {CURE}. If it keeps a "
    "counter, a list or an iterator, use s.step, a variable in start, or np.take(values, s.step - 1)"
)

# A step is traced again and again, since state that it keeps in Python may show only late. The number of traces goes
# by a count of the work in one, in operations, so that every machine refuses the same steps.
MOST_TRACES, MOST_EFFORT = 100, 4_000
ENTRIES_PER_EFFORT = 200  # of an array for np.take


@public
@dataclass(frozen=True, eq=False, repr=False)
class TracedProcess(Printable):
    """A step that `trace_process` has recorded. It holds no Python function, so it can be pickled and sent anywhere.

    Attributes
    ----------
    names : tuple of str
        The variables.
    logical : tuple of bool
        Whether each is True or False, rather than a number.
    shapes : tuple of tuple
        The shape of each, which is () for a number.
    program, graph, outputs, stop : object
        The recorded computation, for suprema's own use.

    Examples
    --------
    >>> import suprema as sp
    >>> sp.martingales.trace_process(lambda s: s.x > s.step, {"x": 3}).names
    ('x',)
    """

    names: tuple[str, ...]
    logical: tuple[bool, ...]
    program: Program
    graph: Graph
    outputs: tuple[int, ...]  # the nodes that the variables become
    stop: int
    shapes: tuple[Shape, ...]

    def __setstate__(self, stored: dict[str, Value]) -> None:
        """The graph is the stored form, and the program is made anew. pyx/process/reading.pxd checks its numbers."""
        try:
            vars(self).update({"shapes": ((),) * len(stored["names"])} | stored)  # 0.2.0 had no arrays
            vars(self)["program"] = compile_graph(self.graph, labels_of(self._variables), self.outputs, self.stop)
            if len(self.program.names) != len(self.outputs):
                raise ValueError("its variables do not match its graph")
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError("this traced process is damaged; trace the step again") from error

    @property
    def _variables(self) -> list[Variable]:
        return laid_out(self.names, self.logical, self.shapes)

    @property
    def can_stop(self) -> bool:
        """Whether the step has a condition for stopping."""
        return self.graph.value_of(self.stop) != 0

    def _report(self) -> Report:
        rows = [
            ("variables", ", ".join(f"{name}{list(shape) or ''}" for name, _, shape, _ in self._variables)),
            ("draws a step", len(self.program.laws)),
            ("instructions", len(self.program.instructions)),
        ]
        return Report("Traced process", rows, notes=[] if self.can_stop else ["Its step never stops a path."])


def _draws(graph: Graph, operation: Operation, law: Sampler, shape: Shape, *parameters: Value) -> Value:
    columns = [np.broadcast_to(as_array(graph, each).read(), shape).ravel().tolist() for each in parameters]
    places = [graph.draw(law, operation, *[column[k] for column in columns]) for k in range(math.prod(shape))]
    return _stand_in(graph, places, shape, FLOAT)


def _stand_in(graph: Graph, places: list[int], shape: Shape, dtype: DType) -> Value:
    return (
        TracedArray(graph, np.array(places, np.intp).reshape(shape), dtype) if shape else typed(graph, places[0], dtype)
    )


def _stand_ins(graph: Graph, variables: list[Variable], places: list[int]) -> dict[str, Value]:
    return {each.name: _stand_in(graph, places[each.span], each.shape, each.dtype) for each in variables}


def _as_traced(graph: Graph, value: object) -> Value:
    return lift(graph, value) if isinstance(value, SINGLE_NUMBERS) else unwrapped(as_array(graph, value).copy())


def _stored(graph: Graph, variable: Variable, value: object) -> Value:
    """An array is copied, so that variables never share entries."""
    new = _as_traced(graph, value)
    check_assignment(variable, new)
    return np.broadcast_to(new, variable.shape).astype(variable.dtype) if variable.shape else new


def places_of(results: list[Value]) -> list[int]:
    return [number.place for result in results for number in (result.entries() if result.shape else [result])]


def _close(graph: Graph, role: str, returned: list[object]) -> Trace:
    """The graph and its results, unless an update in place was lost on the way to them.

    That is one which was never used, while the old value was. In NumPy the old value would have changed.
    """
    results = [_as_traced(graph, each) for each in returned]
    graph.closed = True
    if graph.passed_over and graph.passed_over - count_uses(graph.nodes, places_of(results)).keys():
        raise ValueError(
            f"{role} never uses the result of an in-place operator such as +=. As with Python's numbers, it changes "
            'only the name on its left. To change variables in a loop, write: for name in ("x", "y"): s[name] += ...'
        )
    return graph, results


def _effort(first: Graph, again: Graph) -> int:
    """That of a later trace. A table that is not the first trace's own was made anew."""
    remade = [table for known, table in zip(first.laws, again.laws, strict=True) if table is not known]
    entries = sum(array.size for array in again.arrays)
    return again.effort + sum(LAW_EFFORT + len(table.rows) for table in remade) + entries // ENTRIES_PER_EFFORT


def _first_call_that_differs(role: str, trace: Callable[[], Trace], first: Trace) -> int | None:
    graph, places = first[0], places_of(first[1])
    for call in range(2, MOST_TRACES + 1):
        try:
            again, results_again = trace()
        except Exception as error:
            raise ValueError(f"{role} worked at first, but raised {error!r} on call {call}. {STATE_CURE}") from error
        if places != places_of(results_again) or not graph.same_as(again):
            return call
        if call * _effort(graph, again) > MOST_EFFORT:
            break
    return None


def _traced_repeatedly(function: Step, role: str, trace: Callable[[], Trace]) -> Trace:
    """What `trace` gives, once it is seen to give the same each time."""
    check_is_function(function, role)
    with refusing_outside_draws(function, role, trace):
        first = trace()
        call = _first_call_that_differs(role, trace, first)
    if call is not None:
        raise ValueError(f"{role} computed something else on call {call} than on the first. {STATE_CURE}")
    return first


def _trace_step(step: Step, variables: list[Variable]) -> TracedProcess:
    def trace() -> Trace:
        graph = Graph(variables[-1].entries.stop)
        values, number = _stand_ins(graph, variables, graph.variables), Traced(graph, graph.step, integer=True)
        with take_for_steps():
            returned = step(State(variables, values, number, partial(_stored, graph), partial(_draws, graph)))
        check_stop(returned)
        return _close(graph, "step", [*values.values(), False if returned is None else returned])

    graph, results = _traced_repeatedly(step, "step", trace)
    *outputs, stop = places_of(results)
    names, logical, shapes, _ = zip(*variables, strict=True)
    program = compile_graph(graph, labels_of(variables), outputs, stop)
    return TracedProcess(names, logical, program, graph, tuple(outputs), stop, shapes)


def prepared(step: Step | TracedProcess, starts: Starts) -> tuple[TracedProcess, Starts]:
    if isinstance(step, TracedProcess):
        return step, starts.in_order(step._variables)
    return _trace_step(step, starts.variables), starts


def trace_reading(
    function: Step, role: str, variables: list[Variable], known: Graph, places: list[int]
) -> tuple[Graph, Value]:
    """The `known` graph with a function added that only reads the state, which is at `places`; and its result."""

    def no_assignment(variable: Variable, _: object) -> NoReturn:
        raise TypeError(f"{role} must not change the state, but it assigns to {variable.name!r}; do that in the step")

    def no_draw(*_: object) -> NoReturn:
        raise TypeError(f"{role} must be a function of the state; draw in the step, and keep the draw in a variable")

    def trace() -> Trace:
        graph = known.reopened()
        values, number = _stand_ins(graph, variables, places), Traced(graph, graph.step, integer=True)
        for value in values.values():
            if isinstance(value, TracedArray):
                value.cells.flags.writeable = False
        with take_for_steps():
            returned = function(State(variables, values, number, no_assignment, no_draw))
        if returned is None:
            raise TypeError(f"{role} must return a number for the state, as in lambda s: s.x")
        return _close(graph, role, [returned])

    graph, (result,) = _traced_repeatedly(function, role, trace)
    return graph, result


@public
def trace_process(step: Step, start: StartLike) -> TracedProcess:
    """Turn a step into a program that can be stored, sent to another machine, and run many times.

    `simulate_process` and `hitting_probability` take the result in place of `step`, with any values in `start`.
    Whatever the step read from outside, such as a global parameter, is fixed in it.

    Parameters
    ----------
    step : callable
        One step in NumPy, as for `simulate_process`.
    start : dict
        The variables. Only their names and shapes matter here, and which of them are True or False.

    Returns
    -------
    TracedProcess

    Raises
    ------
    TypeError, ValueError, AttributeError
        If the step does something that cannot be traced. The message names it, and the cure.

    Examples
    --------
    >>> import suprema as sp
    >>> def halve(s):
    ...     s.x = s.x / 2
    ...     return s.x < 1
    >>> traced = sp.martingales.trace_process(halve, {"x": 0})
    >>> sp.simulate_process(traced, {"x": [8, 100]}, 50, 2).n_steps
    array([4, 7])
    """
    return prepared(step, Starts.read(start))[0]
