"""Calling a user's step on stand-ins for arrays, to learn what it computes."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ..._core import checks
from ..._core.containers import read_dense
from ..._core.labels import aligned, index_of, is_dict, is_instance, positions
from ..._core.public import public
from ..._core.results import Printable, Report
from ..._core.types import Floats, Foreign
from .._laws.laws import Law, sampler_of
from .._laws.tables import Sampler
from .outside_randomness import CURE, refusing_outside_draws
from .program import Graph, Program, compile_graph, count_uses
from .values import FIXED_LAWS, Traced, lift, take_traced

# To its user a traced value is an array, which NumPy's own annotations would not take it for.
Value: TypeAlias = Any
Step: TypeAlias = Callable[["State"], object]
StartLike: TypeAlias = Mapping[str, ArrayLike]
Trace: TypeAlias = tuple[Graph, list[int]]  # a graph, and the nodes of its results

RESERVED = ("draw", "step")
SHIFT_ROUNDING = 1e-12  # in standard deviations: a mean that was meant to be 0 may be computed as this
STATE_CURE = (
    f"It is called only to record what it computes. It may use outside random numbers, {CURE}. If it keeps a "
    "counter, a list or an iterator, use s.step, a variable in start, or np.take(values, s.step - 1)"
)

# A step is traced again and again, since state that it keeps in Python may show only late. The number of traces goes
# by a count of the work in one, in operations, so that every machine refuses the same steps.
MOST_TRACES, MOST_EFFORT = 100, 4_000
LAW_EFFORT = 40  # to make a law, or to find the table of one of SciPy's
ENTRIES_PER_EFFORT = 200  # of an array for np.take


def _scale_of(law: Law) -> float:
    return math.sqrt(law.variance) if math.isfinite(law.variance) else 1.0


@dataclass(frozen=True)
class Starts:
    """The variables of a process, and their values before the first step.

    Each of `values` has one entry that all paths share, or one for each. `index` labels the paths, if given.
    """

    names: tuple[str, ...]
    logical: tuple[bool, ...]
    values: tuple[Floats, ...]
    index: Foreign = None

    @classmethod
    def read(cls, start: StartLike) -> "Starts":
        if not (is_dict(start) or is_instance(start, "pandas", "DataFrame")):
            raise TypeError(f'start must be a dict of the variables\' first values, like {{"x": 0}}, not {start!r:.60}')
        given = dict(start.items())
        if not given:
            raise ValueError('start must name at least one variable, as in {"x": 0}')
        logical, values = [], []
        for name, value in aligned(given, given, "the series in start").items():
            if not isinstance(name, str):
                raise TypeError(f"the names in start must be strings, not {name!r:.60}")
            if name in RESERVED or name.startswith("__"):
                raise ValueError(f"start cannot have a variable {name!r}, since s.{name} is taken; rename it")
            array = checks.reals(f"start[{name!r}]", value, finite=False)
            if array.ndim > 1:
                raise ValueError(
                    f"start[{name!r}] must be a number or one per path, not shape {array.shape}; "
                    "keep a variable for each component of a vector"
                )
            logical.append(read_dense(value, name).dtype == np.bool_)
            values.append(array)
        return cls(tuple(given), tuple(logical), tuple(values), index_of(given))

    def check_count(self, n_paths: int) -> None:
        for name, array in zip(self.names, self.values, strict=True):
            if array.shape not in ((), (n_paths,)):
                raise ValueError(
                    f"start[{name!r}] must be one number, or one for each of the {n_paths:,} paths, "
                    f"not {len(array):,} values"
                )

    def in_order(self, names: tuple[str, ...], logical: tuple[bool, ...]) -> "Starts":
        """For a process that was traced earlier, with those variables."""
        order = positions(self.names, names, "start and the traced process")
        values = self.values if order is None else tuple(self.values[k] for k in order)
        for name, is_logical, array in zip(names, logical, values, strict=True):
            if is_logical and not np.isin(array, (0, 1)).all():
                raise ValueError(f"start[{name!r}] must be True or False, as it was when the process was traced")
        return Starts(names, logical, values, self.index)

    def part(self, first: int, count: int) -> list[Floats]:
        return [array[first : first + count] if array.ndim else array for array in self.values]


@public
class State:
    """What a step is given. Each variable of `start` is an attribute, ``s.x``, and an item, ``s["x"]``.

    Compute with them as if each were an array with an entry for every path. A variable changes only when it is
    assigned to, as in ``s.x = s.x + 1`` or ``s.x += 1``; after ``y = s.x``, ``y += 1`` changes ``y`` alone.
    `s.step` counts the steps from 1, and `s.draw(law)` gives a fresh random number.

    Examples
    --------
    >>> import suprema as sp
    >>> def count(s):
    ...     s.total = s.total + s.step
    >>> sp.simulate_process(count, {"total": 0}, 4, 1).state["total"]
    array([10.])
    """

    __slots__ = ("__graph", "__logical", "__read_only", "__values")

    def __init__(self, graph: Graph, values: dict[str, Traced], read_only: bool):
        logical = {name for name, value in values.items() if value.logical}
        for slot, value in zip(self.__slots__, (graph, logical, read_only, values), strict=True):
            object.__setattr__(self, f"_State{slot}", value)

    @property
    def step(self) -> Value:
        """The number of this step, counted from 1."""
        return Traced(self.__graph, self.__graph.step, integer=True)

    def draw(self, law: Law | Foreign) -> Value:
        """A fresh random number for every path.

        Parameters
        ----------
        law : Law or scipy.stats distribution
            What to draw from. A `scipy.stats` distribution is drawn as it is, with no centring.
            ``scipy.stats.uniform()`` is uniform on [0, 1], and ``Uniform()`` on [-1, 1].
        """
        if self.__read_only:
            raise TypeError("score must be a function of the state; draw in the step, and keep the draw in a variable")
        parameters = [*getattr(law, "args", ()), *getattr(law, "kwds", {}).values()]
        if any(isinstance(parameter, Traced) for parameter in parameters):
            raise TypeError(f"s.draw was given a law that depends on the state. {FIXED_LAWS}")
        if isinstance(law, Law) and abs(law.shift) > SHIFT_ROUNDING * _scale_of(law):
            raise ValueError(
                f"{law!r} was centred, so its draws are {law.shift:g} below the values given. To draw those, pass "
                "Discrete(values, probabilities, centred=False) or a scipy.stats distribution"
            )
        if not isinstance(law, Law | Sampler):
            self.__graph.effort += LAW_EFFORT
        return Traced(self.__graph, self.__graph.draw(law if isinstance(law, Sampler) else sampler_of(law)))

    def __getattr__(self, name: str) -> Value:
        if name not in self.__values:
            raise AttributeError(f"the state has no variable {name!r}; give it a first value in start")
        return self.__values[name]

    def __setattr__(self, name: str, value: object) -> None:
        if self.__read_only:
            raise TypeError(f"score must not change the state, but it assigns to {name!r}; do that in the step")
        if name in RESERVED:
            raise AttributeError(f"s.{name} cannot be assigned to; keep a variable of your own in start")
        self.__getattr__(name)
        traced = lift(self.__graph, value)
        if name in self.__logical and not traced.logical:
            raise TypeError(f"{name!r} starts as True or False, but is assigned a number; start it at 0 or 1")
        self.__values[name] = traced

    __getitem__, __setitem__ = __getattr__, __setattr__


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

    def __setstate__(self, stored: dict[str, object]) -> None:
        """The instructions and tables are checked where the kernel reads them, in pyx/process/reading.pxd."""
        vars(self).update(stored)
        try:
            if self.names != self.program.names or len(self.logical) != len(self.names):
                raise ValueError("its variables do not match its program")
            compile_graph(self.graph, self.names, self.outputs, self.stop)  # as it will be again, with a score
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ValueError("this traced process is damaged; trace the step again") from error

    @property
    def can_stop(self) -> bool:
        """Whether the step has a condition for stopping."""
        return self.graph.value_of(self.stop) != 0

    def _report(self) -> Report:
        rows = [
            ("variables", ", ".join(self.names)),
            ("draws a step", len(self.program.laws)),
            ("instructions", len(self.program.instructions)),
        ]
        return Report("Traced process", rows, notes=[] if self.can_stop else ["Its step never stops a path."])


def _call(function: Step, role: str, graph: Graph, values: dict[str, Traced]) -> object:
    with take_traced():
        return function(State(graph, values, read_only=role == "score"))


def _close(graph: Graph, role: str, results: list[Traced]) -> list[int]:
    """The nodes of the results, unless an update in place was lost on the way to them.

    That is one which was never used, while the old value was. In NumPy the old value would have changed.
    """
    places = [lift(graph, result).place for result in results]
    graph.closed = True
    if graph.passed_over and graph.passed_over - count_uses(graph.nodes, places).keys():
        raise ValueError(
            f"{role} never uses the result of an in-place operator such as +=. As with Python's numbers, it changes "
            'only the name on its left. To change variables in a loop, write: for name in ("x", "y"): s[name] += ...'
        )
    return places


def _effort(first: Graph, again: Graph) -> int:
    """That of a later trace. A table that is not the first trace's own was made anew."""
    remade = [table for known, table in zip(first.laws, again.laws, strict=True) if table is not known]
    entries = sum(array.size for array in again.arrays)
    return again.effort + sum(LAW_EFFORT + len(table.rows) for table in remade) + entries // ENTRIES_PER_EFFORT


def _first_call_that_differs(role: str, trace: Callable[[], Trace], graph: Graph, results: list[int]) -> int | None:
    for call in range(2, MOST_TRACES + 1):
        try:
            again, results_again = trace()
        except Exception as error:
            raise ValueError(f"{role} worked at first, but raised {error!r} on call {call}. {STATE_CURE}") from error
        if results != results_again or not graph.same_as(again):
            return call
        if call * _effort(graph, again) > MOST_EFFORT:
            break
    return None


def _traced_repeatedly(function: Step, role: str, trace: Callable[[], Trace]) -> Trace:
    """What `trace` gives, once it is seen to give the same each time."""
    if not callable(function) or inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
        raise TypeError(f"{role} must be a plain function of the state, not {function!r:.60}")
    with refusing_outside_draws(function, role, trace):
        graph, results = trace()
        call = _first_call_that_differs(role, trace, graph, results)
    if call is not None:
        raise ValueError(f"{role} computed something else on call {call} than on the first. {STATE_CURE}")
    return graph, results


def _trace_step(step: Step, starts: Starts) -> TracedProcess:
    def trace() -> Trace:
        graph = Graph(len(starts.names))
        variables = zip(starts.names, graph.variables, starts.logical, strict=True)
        values = {name: Traced(graph, place, logical) for name, place, logical in variables}
        returned = _call(step, "step", graph, values)
        if returned is None:
            returned = False
        if isinstance(returned, tuple | dict | State) or not (stop := lift(graph, returned)).logical:
            raise TypeError(
                "step must return a condition that stops the path, such as s.x > 4, or nothing; "
                "to change a variable, assign to it"
            )
        return graph, _close(graph, "step", [*values.values(), stop])

    graph, (*outputs, stop) = _traced_repeatedly(step, "step", trace)
    program = compile_graph(graph, starts.names, outputs, stop)
    return TracedProcess(starts.names, starts.logical, program, graph, tuple(outputs), stop)


def prepared(step: Step | TracedProcess, starts: Starts) -> tuple[TracedProcess, Starts]:
    if isinstance(step, TracedProcess):
        return step, starts.in_order(step.names, step.logical)
    return _trace_step(step, starts), starts


def trace_score(process: TracedProcess, score: Step) -> tuple[Graph, int]:
    """The process's graph with the score of the state after the step added, and the node of that score."""

    def trace() -> Trace:
        graph = process.graph.reopened()
        variables = zip(process.names, process.outputs, process.logical, strict=True)
        values = {name: Traced(graph, place, logical) for name, place, logical in variables}
        returned = _call(score, "score", graph, values)
        if returned is None:
            raise TypeError("score must return a number for the state, as in lambda s: s.x")
        return graph, _close(graph, "score", [lift(graph, returned)])

    graph, (place,) = _traced_repeatedly(score, "score", trace)
    return graph, place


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
        The variables. Only their names matter here, and which of them are True or False.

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
