"""Simulated paths of any process."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..._core import checks
from ..._core.parallel import Job, Schedule
from ..._core.public import public
from ..._core.results import Report, Result, elided, frame
from ..._core.types import Array, Bools, Floats, Foreign, Integers, Seed
from .._walks.model import check_work
from .._walks.simulation import SUMMARY_HEADER, summary_row
from .program import NO_HISTORY, Ends, History, path_bytes, run, seconds
from .starts import StartLike, Starts, Variable, entry_labels
from .state import Step
from .tracing import TracedProcess, prepared

T = TypeVar("T")
Reduce: TypeAlias = Callable[["ProcessSimulation"], ArrayLike]

# A block that `reduce` is given. Its size depends on the problem alone, since floats are added block by block.
MAX_BLOCK_PATHS, MAX_BLOCK_BYTES = 2**18, 2**26
GUESSED_STEPS = 100  # of a path that can stop, for dividing the work
SUM_TOLERANCE = 1e-4  # between a sum of floats and that of its halves: enough for float32, while a mean is off by half
FEW_PATHS = 8  # whose sums show the size of a sum's terms


@public
@dataclass(frozen=True, eq=False, repr=False)
class ProcessSimulation(Result):
    """The paths that `simulate_process` ran. With `reduce`, the arrays for each path are empty.

    Attributes
    ----------
    state : dict
        For each variable's name, its last value on every path. The first axis is the path, and an array's own follow.
    n_steps : ndarray
        The number of steps that each path took.
    stopped : ndarray
        Whether the step stopped each path.
    paths : dict or None
        With `keep_paths`, ``paths[name][i, t]`` is the value on path i after ``t * every`` steps. A path that has
        ended keeps its last value.
    reduced : ndarray or None
        The sum of what `reduce` returned for each block of paths.
    n_paths, total_steps : int
        The number of paths, and of their steps together.
    n_unfinished : int
        How many paths reached `max_steps` without being stopped.
    max_steps, every : int
        As given in the call.
    can_stop : bool
        Whether the step has a condition for stopping.
    index : pandas.Index or None
        The paths' labels, if `start` had any.
    guarantee : str
        "simulated": these are draws, not bounds.

    Examples
    --------
    >>> import suprema as sp
    >>> sp.simulate_process(lambda s: s.step >= s.due, {"due": [2, 9]}, 5, 2).stopped
    array([ True, False])
    """

    state: dict[str, Array]
    n_steps: Integers
    stopped: Bools
    paths: dict[str, Array] | None
    n_paths: int
    n_unfinished: int
    total_steps: int
    max_steps: int
    can_stop: bool
    reduced: Array | None = None
    index: Foreign = None
    guarantee: Literal["simulated"] = "simulated"
    every: int = 1

    _example_test = "result.n_unfinished == 0"

    def _columns(self) -> dict[str, Array]:
        return {
            label: column
            for name, array in self.state.items()
            for label, column in zip(entry_labels(name, array.shape[1:]), array.reshape(len(array), -1).T, strict=True)
        }

    def to_frame(self) -> Foreign:
        """A row for each path. An array has a column for each entry, such as "w[0]"."""
        if self.reduced is not None:
            raise ValueError("with reduce no path is kept, so there is no table; use .reduced")
        columns = self._columns()
        for name, column in ("n_steps", self.n_steps), ("stopped", self.stopped):
            while name in columns:  # a variable has that name
                name += "_"
            columns[name] = column
        table = frame(columns)
        return table if self.index is None else table.set_axis(self.index)

    def _report(self) -> Report:
        title = f"{self.n_paths:,} paths of {self.max_steps:,} steps"
        notes = []
        if self.can_stop:
            title = f"{self.n_paths:,} paths of {self.total_steps / self.n_paths:,.6g} steps on average"
        if self.can_stop and self.n_unfinished:
            notes.append(
                f"{self.n_unfinished:,} paths ({100 * self.n_unfinished / self.n_paths:.3g}%) were cut off by "
                f"max_steps={self.max_steps:,} before they stopped, so n_steps understates the time to stop."
            )
        if self.reduced is not None:
            flat = self.reduced.ravel()
            return Report(f"{title}, reduced", elided(range(flat.size), lambda k: (k, flat[k])), notes=notes)
        columns = [*self._columns().items(), *([("n_steps", self.n_steps)] if self.can_stop else [])]
        return Report(title, elided(range(len(columns)), lambda k: summary_row(*columns[k])), SUMMARY_HEADER, notes)


@dataclass(frozen=True)
class Plan:
    """What every task of a call shares."""

    process: TracedProcess
    max_steps: int
    seed: int
    kept: tuple[Variable, ...] = ()
    history: History = NO_HISTORY

    def seconds(self, n_paths: int) -> float:
        steps = min(self.max_steps, GUESSED_STEPS) if self.process.can_stop else self.max_steps
        return seconds(self.process.program, n_paths, steps)

    def job(self, n_paths: int, schedule: Schedule) -> Job:
        # Threads go by the longest that it could take, since a few paths may be very long.
        return schedule.job(n_paths, seconds(self.process.program, n_paths, self.max_steps))

    def run(self, starts: list[Floats], first: int, count: int, job: Job) -> Ends:
        program = self.process.program
        return run(program, starts, self.max_steps, self.seed, first, count, job, history=self.history)

    def in_tasks(
        self, function: Callable[..., T], starts: Starts, n_paths: int, size: int, job: Job, *extra: object
    ) -> Iterator[T]:
        """`function(plan, starts, first, count, *extra, job)` for each run of `size` paths, in order."""
        n_bytes = path_bytes(self.process.program, self.history)
        runs = ((first, min(size, n_paths - first)) for first in range(0, n_paths, size))
        tasks = ((n, n * n_bytes, (self, starts.part(first, n), first, n, *extra)) for first, n in runs)
        return job.each(function, tasks)

    def paths(self, history: Floats) -> dict[str, Array]:
        ends = np.cumsum([len(each.entries) for each in self.kept])
        return {
            each.name: each.from_rows(rows) for each, rows in zip(self.kept, np.split(history, ends[:-1]), strict=True)
        }

    def result(self, ends: Ends, index: Foreign = None) -> ProcessSimulation:
        count = len(ends.stopped)
        return ProcessSimulation(
            state={each.name: each.from_rows(ends.state[each.span]) for each in self.process._variables},
            n_steps=ends.n_steps,
            stopped=ends.stopped,
            paths=None if ends.history is None else self.paths(ends.history),
            n_paths=count,
            n_unfinished=count - int(np.count_nonzero(ends.stopped)),
            total_steps=int(ends.n_steps.sum()),
            max_steps=self.max_steps,
            can_stop=self.process.can_stop,
            index=index,
            every=self.history.every,
        )


@public
def simulate_process(
    step: Step | TracedProcess,
    start: StartLike,
    max_steps: int,
    n_paths: int,
    *,
    reduce: Reduce | None = None,
    keep_paths: bool | Iterable[str] = False,
    every: int = 1,
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> ProcessSimulation:
    """Simulate independent paths of a process whose step you write in NumPy, at compiled speed.

    Parameters
    ----------
    step : callable or TracedProcess
        ``step(s)`` takes one step of one path. It reads and assigns the variables as ``s.name``, and may read
        ``s.step``, which counts from 1. Random numbers come from ``s.rng``, which is spelled as NumPy's Generator,
        or from ``s.draw(law)``, for a `scipy.stats` distribution or a `Law`. It returns a condition that stops the
        path, or nothing. It may use arithmetic, comparisons, ``& | ~``, indexing and most common NumPy functions, but
        no Python ``if`` on the state. It is called up to 100 times to learn what it computes, not once for each step,
        so it must keep no state in Python.
    start : dict or pandas.DataFrame
        The first value of every variable: one number, one for each path, or a `martingales.Array`. Variables are
        floats, except those that start as True or False.
    max_steps : int
        A path that has not stopped is cut off after this many steps.
    n_paths : int
        How many paths.
    reduce : callable, optional
        Keeps memory constant. It is given the result for a block of paths, and returns a number or an array of a
        fixed shape. These are added up, so return counts and sums, not means. To check that, it is also given parts of
        blocks. An executor must be able to pickle it.
    keep_paths : bool or list of str, default False
        Also return every variable, or those named, after each step up to the longest path; for `reduce`, up to
        `max_steps`.
    every : int, default 1
        Keep the paths only at the start and at multiples of this many steps.
    :shared: rng, workers, executor, progress

    Returns
    -------
    ProcessSimulation
        For each path ``state[name]``, `n_steps` and `stopped`, and the count `n_unfinished` of paths that were
        cut off. With `reduce`, only `reduced` and the counts.

    Raises
    ------
    TypeError, AttributeError
        Before any path runs, for a Python ``if``, an unsupported function or a variable that `start` lacks.
    ValueError
        If the step takes random numbers from elsewhere, differs from call to call, loses the result of a ``+=`` or has
        over 50,000 operations; if a variable becomes NaN or a parameter of ``s.rng`` leaves its range; or if what
        `reduce` returns does not add up.
    IndexError
        If an index is outside its array.

    Examples
    --------
    The average run length of a two-sided CUSUM chart, which is 167.7:

    >>> import numpy as np
    >>> import suprema as sp
    >>> def cusum(s):
    ...     z = s.draw(sp.martingales.Normal())
    ...     s.high = np.maximum(0, s.high + z - 0.5)
    ...     s.low = np.maximum(0, s.low - z - 0.5)
    ...     return np.maximum(s.high, s.low) > 4
    >>> runs = sp.simulate_process(cusum, {"high": 0, "low": 0}, 10**6, 100_000, rng=0)
    >>> print(round(runs.n_steps.mean(), -1))
    170.0
    """
    schedule = Schedule(workers, executor, progress)
    max_steps, n_paths = checks.count("max_steps", max_steps), checks.count("n_paths", n_paths)
    every = checks.count("every", every)
    if reduce is not None and not callable(reduce):
        raise TypeError(f"reduce must be a function of a block of results, not {reduce!r:.60}")
    starts = Starts.read(start)
    starts.check_count(n_paths)
    process, starts = prepared(step, starts)
    if not process.can_stop:
        check_work(n_paths, max_steps)
    kept = _kept(keep_paths, starts.variables)
    if every > 1 and not kept:
        raise ValueError("every thins the paths that are kept, so it needs keep_paths")
    history = History(tuple(entry for each in kept for entry in each.entries), max_steps // every + 1, every)
    plan = Plan(process, max_steps, checks.draw_seed(rng), kept, history)
    if reduce is not None:
        return _reduced(plan, starts, n_paths, reduce, schedule)
    if kept and process.can_stop:
        # `max_steps` is often far beyond any path. A first run from the same seed finds the longest.
        longest = _all_paths(Plan(process, max_steps, plan.seed), starts, n_paths, schedule).n_steps.max()
        plan = replace(plan, history=history._replace(length=int(longest) // every + 1))
    return plan.result(_all_paths(plan, starts, n_paths, schedule), starts.index)


def _kept(keep_paths: bool | Iterable[str], variables: list[Variable]) -> tuple[Variable, ...]:
    if isinstance(keep_paths, bool | np.bool_):
        return tuple(variables) if keep_paths else ()
    if not isinstance(keep_paths, Iterable):
        raise TypeError(f"keep_paths must be True, False or the names of variables, not {keep_paths!r:.60}")
    known = {variable.name: variable for variable in variables}
    names = [keep_paths] if isinstance(keep_paths, str) else keep_paths
    return tuple(known[name] for name in dict.fromkeys(checks.choice("a name in keep_paths", x, known) for x in names))


def _all_paths(plan: Plan, starts: Starts, n_paths: int, schedule: Schedule) -> Ends:
    n_bytes = n_paths * path_bytes(plan.process.program, plan.history)
    cure = "use fewer paths, or reduce="
    if plan.kept:
        cure = "use fewer paths, keep_paths=False, fewer names in keep_paths, or every="
    checks.result_fits(f"{n_paths:,} paths", n_bytes, cure)
    with plan.job(n_paths, schedule) as job:
        if schedule.executor is None:
            return plan.run(starts.part(0, n_paths), first=0, count=n_paths, job=job)
        ends = Ends.empty(len(plan.process.outputs), n_paths, plan.history)
        size = job.task_size(n_paths, plan.seconds(n_paths), n_bytes)
        for k, part in enumerate(plan.in_tasks(Plan.run, starts, n_paths, size, job)):
            place = slice(k * size, (k + 1) * size)
            ends.state[:, place], ends.n_steps[place], ends.stopped[place] = part.state, part.n_steps, part.stopped
            if ends.history is not None:
                ends.history[:, place] = part.history
        return ends


def _require_one_shape(one: Array, other: Array) -> None:
    if one.shape != other.shape:
        raise ValueError(
            f"reduce returned shape {one.shape} for some paths and {other.shape} for others, which cannot be added; "
            "sum over the paths, and fix the bins, as in np.bincount(np.minimum(counts, 99), minlength=100)"
        )


@dataclass
class _Reducer:
    """The user's `reduce`, whose results on the two halves of a block must add up to that on the whole.

    Zeros always add up, and the mean of a rare event is 0 in most blocks. So an entry is `confirmed` only by two halves
    that are not 0. Until then it is checked in every block where it is more than a count of 0 or 1.
    """

    plan: Plan
    reduce: Reduce
    confirmed: Bools | None = None

    def __call__(self, ends: Ends, run_again: Callable[[], Ends]) -> Array:
        whole, confirmed = self._of(ends), self.confirmed
        if confirmed is None:
            confirmed = np.zeros(whole.shape, np.bool_)
        else:
            _require_one_shape(confirmed, whole)
            if (confirmed | np.isin(whole, [0, 1] if whole.dtype.kind == "i" else [0])).all():
                return whole
        if len(ends.stopped) > 1:
            try:
                self.confirmed = confirmed | self._confirmed_by_halves(ends, whole)
            except ValueError:  # `reduce` may have changed the block, and a copy of every block would be slow
                self.confirmed = confirmed | self._confirmed_by_halves(run_again(), whole)
        return whole

    def _of(self, ends: Ends) -> Array:
        returned = self.reduce(self.plan.result(ends))
        try:
            array = np.asarray(returned)
        except ValueError:  # parts of unequal shapes, as from np.histogram
            array = np.array(None)
        if array.dtype.kind not in "biuf":
            raise TypeError(f"reduce must return a real number or one array of them, not {returned!r:.60}")
        # Narrow types would overflow in the sum, and bools would not add up.
        return array.astype(np.float64 if array.dtype.kind == "f" else np.int64)

    def _confirmed_by_halves(self, ends: Ends, whole: Array) -> Bools:
        count = len(ends.stopped)
        first, second = self._of(ends.part(0, count // 2)), self._of(ends.part(count // 2, count))
        _require_one_shape(whole, first)
        _require_one_shape(whole, second)
        with np.errstate(all="ignore"):
            gap = np.abs(first + second - whole)
            allowed = SUM_TOLERANCE * (np.abs(first) + np.abs(second)) if gap.dtype.kind == "f" else 0
            wrong = np.isfinite(whole) & ~(np.isfinite(gap) & (gap <= allowed))
        if wrong.any() and gap.dtype.kind == "f":
            # Where the terms cancel, all three sums are mere rounding, which goes by the size of the terms.
            rounding = count * np.finfo(np.float64).eps
            for n_paths in range(2, FEW_PATHS + 1):
                few = self._of(ends.part(0, n_paths))
                _require_one_shape(whole, few)
                wrong &= ~(gap < rounding * np.abs(few))
        if wrong.any():
            k = wrong.argmax()
            raise ValueError(
                f"reduce must return sums or counts, since its results are added up. It gave {whole.flat[k]} for a "
                f"block of paths, but {first.flat[k]} and {second.flat[k]} for its halves. For a mean, return the sum, "
                "and divide .reduced by .n_paths; for a maximum or a quantile, return counts in fixed bins"
            ) from None
        confirmed: Bools = (first != 0) & (second != 0) & np.isfinite(whole)
        return confirmed


def _reduce_block(
    plan: Plan, starts: list[Floats], first: int, count: int, reducer: _Reducer, job: Job
) -> tuple[Array, int, int]:
    run_block = partial(plan.run, starts, first, count, job)
    ends = run_block()
    n_unfinished, total_steps = count - int(np.count_nonzero(ends.stopped)), int(ends.n_steps.sum())
    return reducer(ends, run_block), n_unfinished, total_steps


def _reduced(plan: Plan, starts: Starts, n_paths: int, reduce: Reduce, schedule: Schedule) -> ProcessSimulation:
    n_bytes = path_bytes(plan.process.program, plan.history)
    size = min(n_paths, max(2, min(MAX_BLOCK_PATHS, MAX_BLOCK_BYTES // n_bytes)))  # one path has no halves
    checks.result_fits("a block of kept paths", size * n_bytes, "use keep_paths=False or a smaller max_steps")
    with plan.job(n_paths, schedule) as job:
        blocks = plan.in_tasks(_reduce_block, starts, n_paths, size, job, _Reducer(plan, reduce))
        total, n_unfinished, total_steps = next(blocks)
        for array, unfinished, steps in blocks:
            _require_one_shape(total, array)
            total, n_unfinished, total_steps = total + array, n_unfinished + unfinished, total_steps + steps
    return ProcessSimulation(
        state={},
        n_steps=np.empty(0, np.int64),
        stopped=np.empty(0, np.bool_),
        paths=None,
        n_paths=n_paths,
        n_unfinished=n_unfinished,
        total_steps=total_steps,
        max_steps=plan.max_steps,
        can_stop=plan.process.can_stop,
        reduced=total[()],
        every=plan.history.every,
    )
