"""The mean of a value at the end of a path, to a tolerance."""

import math
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._core import checks
from ..._core.formulas import student_quantile
from ..._core.parallel import Job, Schedule
from ..._core.public import public
from ..._core.results import ASYMPTOTIC, FINITE_SAMPLE, Report, Result, elided, frame
from ..._core.sums import Gaffke, Summaries
from ..._core.table import as_table
from ..._core.types import Floats, Foreign, Seed, Support
from .._walks.model import check_work
from .graph import Graph, count_uses
from .program import Ends, Program, compile_graph, path_bytes, run, seconds
from .simulation import MAX_BLOCK_BYTES, MAX_BLOCK_PATHS, Plan
from .starts import StartLike, Starts, entry_labels
from .state import Step
from .tracing import TracedProcess, places_of, prepared, trace_reading

FIRST_LOOK = 10_000  # paths: enough that a skewed value's standard error is seldom far off
GROWTH = 1.4  # from look to look: a run then overshoots by a fifth on average, and alpha is shared among 29 looks
LARGEST_VALUE = 1e140  # its square, summed over any number of paths, does not overflow


@public
@dataclass(frozen=True, eq=False, repr=False)
class Expectation(Result):
    """The mean of a value over the paths of a process, from `expected_value`.

    Attributes
    ----------
    estimate, stderr : float or ndarray
        The average over the paths, and its standard error. They have the shape of the value.
    lower, upper : float or ndarray
        Confidence limits on the true mean, for all entries at once. Without `support`, they are infinite for an entry
        that was the same on every path.
    n_paths : int
        How many paths were run.
    converged : bool
        Whether every half-width is within the tolerance.
    n_unfinished : int
        How many paths reached `max_steps` without being stopped, if the step can stop one. They count too.
    max_steps : int
        As given in the call.
    :fields: guarantee, alpha

    Examples
    --------
    >>> import suprema as sp
    >>> sp.expected_value(lambda s: None, {"x": 0}, 3, lambda s: s.step, n_paths=100).estimate
    3.0
    """

    estimate: Foreign
    stderr: Foreign
    lower: Foreign
    upper: Foreign
    n_paths: int
    converged: bool
    n_unfinished: int
    max_steps: int
    guarantee: str
    alpha: float

    _example_test = "result.upper < 0.01"

    def _columns(self) -> dict[str, Floats]:
        return {name: np.ravel(getattr(self, name)) for name in ("estimate", "stderr", "lower", "upper")}

    def to_frame(self) -> Foreign:
        """A row for each entry of the value."""
        return frame(self._columns(), entry_labels("value", np.shape(self.estimate)))

    def _report(self) -> Report:
        columns, labels = self._columns(), entry_labels("value", np.shape(self.estimate))
        rows = elided(range(len(labels)), lambda k: [labels[k], *(column[k] for column in columns.values())])
        notes = []
        if self.guarantee == ASYMPTOTIC:
            notes.append("Asymptotic: a rare, large value that no path took can be missed. With support it cannot.")
            if np.any(self.stderr == 0):
                notes.append("A value that was the same on every path has no error bar; pass its support.")
        if not self.converged:
            notes.append("The interval is wider than rtol and atol ask for.")
        if self.n_unfinished:
            notes.append(
                f"{self.n_unfinished:,} paths were cut off by max_steps={self.max_steps:,} before they stopped, and "
                "count with the value that they had then."
            )
        title = f"Expected value ({self.n_paths:,} paths, alpha={self.alpha:g}; {self.guarantee})"
        return Report(title, rows, ["", *columns], notes)


class Valuation(NamedTuple):
    """One more step, which puts the value's entries in its first variables. The others are those that it `reads`."""

    program: Program
    reads: list[int]
    shape: tuple[int, ...]
    logical: bool

    @classmethod
    def of(cls, value: Step, process: TracedProcess) -> "Valuation":
        blank = Graph(len(process.outputs))
        graph, result = trace_reading(value, "value", process._variables, blank, blank.variables)
        if not result.size:
            raise ValueError("value must return a number, or an array with entries")
        graph, places = graph.reopened(), places_of([result])
        uses = count_uses(graph.nodes, places)
        reads = [variable for variable in blank.variables if uses[variable]]
        graph.variables = [*(graph.new_variable() for _ in places), *reads]
        names = [*entry_labels("value", result.shape), *(process.program.names[k] for k in reads)]
        program = compile_graph(graph, names, [*places, *reads], stop=graph.constant(True))
        return cls(program, reads, result.shape, logical=result.dtype == np.bool_)

    def at(self, ends: Ends, first: int, max_steps: int, schedule: Schedule) -> Floats:
        """A row for each entry, and a column for each path."""
        size, count = math.prod(self.shape), len(ends.n_steps)
        starts = [*np.zeros(size), *(ends.state[k] for k in self.reads)]
        job = schedule.job(count, seconds(self.program, count, 1))
        return run(self.program, starts, max_steps, 0, first, count, job, steps_before=ends.n_steps - 1).state[:size]


class Totals(NamedTuple):
    """Of each entry over some paths. `squares` is the sum of the squared distances from the mean."""

    n_paths: int
    n_unfinished: int
    mean: Floats
    squares: Floats
    summaries: Summaries | None

    def merged(self, other: "Totals") -> "Totals":
        n_paths, gap = self.n_paths + other.n_paths, other.mean - self.mean
        return Totals(
            n_paths,
            self.n_unfinished + other.n_unfinished,
            mean=self.mean + gap * (other.n_paths / n_paths),
            squares=self.squares + other.squares + gap * gap * (self.n_paths * other.n_paths / n_paths),
            summaries=self.summaries and other.summaries and self.summaries.merged(other.summaries),
        )

    @property
    def stderr(self) -> Floats:
        stderr: Floats = np.sqrt(self.squares / (self.n_paths * (self.n_paths - 1)))
        return stderr

    def limits(self, alpha: float, n_looks: int, schedule: Schedule) -> tuple[Floats, Floats]:
        """Alpha is shared among the sides and the entries, and for a theorem among the looks too."""
        level = alpha / (2 * len(self.mean))
        if self.summaries is None:
            reach = np.where(self.squares > 0, student_quantile(self.n_paths - 1, level) * self.stderr, math.inf)
            return self.mean - reach, self.mean + reach
        lower, upper = Gaffke.of_summaries(self.summaries, schedule).limits(math.log(n_looks / level), "two-sided")
        return np.minimum(lower, self.mean), np.maximum(upper, self.mean)


class Allowed(NamedTuple):
    """What each value must be, and the words for one that is not."""

    low: float
    high: float
    fault: str
    binary: bool = False
    is_support: bool = True

    @classmethod
    def of(cls, support: Support | None) -> "Allowed":
        if support is None:
            return cls(-LARGEST_VALUE, LARGEST_VALUE, "too large to average; rescale or cap it", is_support=False)
        low, high = checks.any_support(support)
        if max(abs(low), abs(high)) > LARGEST_VALUE:
            raise ValueError(
                f"support must be a finite range within {LARGEST_VALUE:g} of 0, not {support!r}; for a value that has "
                "none, leave it out, and the limits are asymptotic"
            )
        if isinstance(support, str):
            return cls(low, high, "neither 0 nor 1", binary=True)
        return cls(*checks.support_ends(support), f"outside the support ({low:g}, {high:g})")


def _totals(plan: Plan, starts: Floats, valuation: Valuation, allowed: Allowed, paths: range, job: Job) -> Totals:
    quiet, ends = job.schedule.quiet(), plan.run(list(starts), paths.start, len(paths), job)
    values, (low, high) = valuation.at(ends, paths.start, plan.max_steps, quiet), allowed[:2]
    outside = (values != low) & (values != high) if allowed.binary else (values < low) | (values > high)
    if outside.any():
        entry, path = np.argwhere(outside)[0]
        name = valuation.program.names[entry]
        raise ValueError(f"{name} is {values[entry, path]:g} in path {paths[path]}, which is {allowed.fault}")
    summaries = Summaries.of_table(as_table(values.T), low, high, quiet) if allowed.is_support else None
    # About the first path's value, so that a constant has exactly its own mean and no variance.
    pivot = values[:, 0].copy()
    values -= pivot[:, None]
    shift = values.mean(axis=1)
    values -= shift[:, None]
    squares = np.square(values, out=values).sum(axis=1)
    return Totals(len(paths), len(paths) - int(np.count_nonzero(ends.stopped)), pivot + shift, squares, summaries)


def _looks(max_paths: int) -> Iterator[int]:
    count = FIRST_LOOK
    while count < max_paths:
        yield count
        count = math.ceil(GROWTH * count)
    yield max_paths


@public
def expected_value(
    step: Step | TracedProcess,
    start: StartLike,
    max_steps: int,
    value: Step,
    *,
    n_paths: int | None = None,
    rtol: float = 0.01,
    atol: float = 0,
    max_paths: int = 10**8,
    support: Support | None = None,
    alpha: float = 0.05,
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> Expectation:
    """The mean of a value at the end of a path, with its error bar. It runs as many paths as that needs.

    Memory does not grow with the number of paths. They are the first paths of `simulate_process` with the same `rng`.

    Parameters
    ----------
    step : callable or TracedProcess
        One step in NumPy, as for `simulate_process`.
    start : dict
        The first value of every variable, the same for all paths.
    max_steps : int
        A path that has not stopped ends after this many steps.
    value : callable
        A function of a path's last state, such as ``lambda s: s.loss``, written like a step. It returns a number, a
        condition or an array. In it, ``s.step`` is the number of steps that the path took.
    n_paths : int, optional
        Run exactly this many paths, whatever the tolerance.
    rtol, atol : float, default 0.01 and 0
        Stop once every interval's half-width is at most ``max(atol, rtol * abs(estimate))``. A mean near 0 needs
        `atol`.
    max_paths : int, default 10**8
        Stop here in any case.
    support : (low, high) or "binary", optional
        A range that the value cannot leave. The limits are then theorems, however the run ends. Without it they are
        Student's, which are asymptotic. A condition needs none, since its range is known.
    :shared: alpha, rng, workers, executor, progress

    Returns
    -------
    Expectation
        `estimate`, `stderr`, `lower`, `upper`, `n_paths`, `converged` and `guarantee`.

    Raises
    ------
    TypeError, ValueError, AttributeError, IndexError
        As `simulate_process` does, for the step and for the value. ValueError for a value outside `support`.

    Examples
    --------
    It takes e uniform numbers, on average, to pass 1:

    >>> import suprema as sp
    >>> def add(s):
    ...     s.total += s.rng.random()
    ...     return s.total > 1
    >>> found = sp.expected_value(add, {"total": 0}, 100, lambda s: s.step, rtol=0.001, rng=0)
    >>> print(f"{found.estimate:.2f}", found.converged)
    2.72 True
    """
    schedule = Schedule(workers, executor, progress)
    max_steps, max_paths = checks.count("max_steps", max_steps), checks.count("max_paths", max_paths, 2)
    rtol, atol, alpha = checks.number("rtol", rtol, 0), checks.number("atol", atol, 0), checks.level(alpha)
    looks = list(_looks(max_paths)) if n_paths is None else [checks.count("n_paths", n_paths, 2)]
    process, starts = prepared(step, Starts.read(start))
    first, valuation = starts.shared(), Valuation.of(value, process)
    allowed = Allowed.of("binary" if support is None and valuation.logical else support)
    if not process.can_stop:
        check_work(looks[0], max_steps)

    plan = Plan(process, max_steps, checks.draw_seed(rng))
    n_bytes = path_bytes(process.program) + path_bytes(valuation.program)
    size, totals = max(1, min(MAX_BLOCK_PATHS, MAX_BLOCK_BYTES // n_bytes)), None
    with plan.job(looks[-1], schedule) as job:
        for done, look in zip([0, *looks], looks, strict=False):
            blocks = (range(k, min(k + size, look)) for k in range(done, look, size))
            for block in job.each(_totals, ((len(x), 0, (plan, first, valuation, allowed, x)) for x in blocks)):
                totals = block if totals is None else totals.merged(block)
            assert totals is not None
            lower, upper = totals.limits(alpha, len(looks), schedule)
            converged = bool(((upper - lower) / 2 <= np.maximum(atol, rtol * abs(totals.mean))).all())
            if converged:
                break
    assert totals is not None

    def shaped(entries: Floats) -> Foreign:
        return entries.reshape(valuation.shape) if valuation.shape else entries.item()

    return Expectation(
        estimate=shaped(totals.mean),
        stderr=shaped(totals.stderr),
        lower=shaped(lower),
        upper=shaped(upper),
        n_paths=totals.n_paths,
        converged=converged,
        n_unfinished=totals.n_unfinished if process.can_stop else 0,
        max_steps=max_steps,
        guarantee=FINITE_SAMPLE if allowed.is_support else ASYMPTOTIC,
        alpha=alpha,
    )
