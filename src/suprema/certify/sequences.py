"""Bounds on a mean that hold at every moment of a stream. Source: Waudby-Smith and Ramdas (2024)."""

import math
from collections.abc import Hashable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._engine import checks
from .._engine.checks import Floats, Side, Support
from .._engine.display import Printable, Report, elided, frame, name_of
from .._engine.schedule import Job, Schedule
from .._engine.table import SMALL, Table, as_table
from .._kernels import bindings
from .results import FINITE_SAMPLE

if TYPE_CHECKING:
    from concurrent.futures import Executor

METHODS = ("betting", "empirical-bernstein", "hoeffding")
COUNT, EMPTY_AFTER, TOTAL = range(3)  # places in a column's state
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Settings:
    alpha: float
    side: str
    low: float
    high: float
    method: str
    population_size: int | None

    @classmethod
    def checked(
        cls, alpha: float, side: Side, support: Support, method: str, population_size: int | None
    ) -> "Settings":
        checks.n_sides(side)
        size = None if population_size is None else checks.count("population_size", population_size)
        return cls(
            checks.level(alpha), side, *checks.support_ends(support), checks.choice("method", method, METHODS), size
        )

    def kernel(self, n_columns: int, states: Floats, limits: Floats) -> bindings.Sequences:
        u = math.log(checks.n_sides(self.side) * n_columns) - math.log(self.alpha)
        wanted = self.side != "upper", self.side != "lower"
        return bindings.Sequences(
            METHODS.index(self.method), *wanted, u, self.low, self.high, self.population_size or 0, states, limits
        )

    def check_room(self, n: float) -> None:
        if self.population_size is not None and n > self.population_size:
            raise ValueError(f"{n:,.0f} observations exceed population_size={self.population_size:,}")

    def report(self, n: int, columns: list[Floats], names: Any, empty_at: int | None) -> Report:
        order = np.argsort(-columns[0], kind="stable")
        rows = elided(order, lambda j: [name_of(names, j), *("empty" if math.isnan(c[j]) else c[j] for c in columns)])
        title = (
            f"Confidence sequence after {n:,} rows: alpha={self.alpha:g}, {self.side} ({self.method}; {FINITE_SAMPLE})"
        )
        rows_are = "rows with one conditional mean (i.i.d. rows have)"
        if self.population_size is not None:
            rows_are = f"rows drawn in random order from {self.population_size:,}"
        notes = [f"Holds at every step. Assumes {rows_are}, and values in [{self.low:g}, {self.high:g}]."]
        if empty_at is not None:
            notes.insert(
                0,
                f"The interval is empty from row {empty_at:,}: no mean fits. Did the rows drift, or get sorted?",
            )
        return Report(title, rows if n else [], ["column", "mean", "lower", "upper"], notes)

    def mean(self, states: Floats) -> Floats:
        return self.low + (self.high - self.low) * (states[:, TOTAL] / max(states[0, COUNT], 1))


def _first_empty(states: Floats) -> int | None:
    steps = states[:, EMPTY_AFTER]
    return int(steps[steps > 0].min()) - 1 if np.count_nonzero(steps) else None


def _extend(kernel: bindings.Sequences, rows: Table, job: Job) -> Floats:
    limits = np.empty((2, rows.shape[1], rows.shape[0]))
    kernel.extend(rows.source(), limits[0], limits[1], job.crew())
    return limits


def _from_start(settings: Settings, n_columns: int, rows: Table, job: Job) -> tuple[Floats, Floats, Floats]:
    """The lower limits, upper limits and last states of some of the `n_columns`."""
    states = np.zeros((rows.shape[1], bindings.SEQUENCE_SIZE))
    lower, upper = _extend(settings.kernel(n_columns, states, np.empty((2, len(states)))), rows, job)
    return lower, upper, states


@dataclass(frozen=True, eq=False, repr=False)
class ConfidenceSequence(Printable):
    """`lower[t]` and `upper[t]` are the limits once row t has been seen; `mean` is that of all the rows.

    `empty_at` is the first row at which no mean fits some column, or None. That column's limits are NaN from there.

    >>> import suprema as sp
    >>> sp.confidence_sequence([0] * 100 + [1] * 100).empty_at > 100
    True
    """

    lower: Floats
    upper: Floats
    mean: Any
    empty_at: int | None
    names: tuple[Hashable, ...] | None
    settings: Settings
    guarantee: str = FINITE_SAMPLE

    @property
    def method(self) -> str:
        return self.settings.method

    @property
    def alpha(self) -> float:
        return self.settings.alpha

    def to_frame(self) -> Any:
        """A pandas frame with a row per observation, and for a table a pair of columns for each of its own."""
        if self.lower.ndim == 1:
            return frame({"lower": self.lower, "upper": self.upper})
        names = self.names or range(self.lower.shape[1])
        found = frame(dict(enumerate([*self.lower.T, *self.upper.T])))
        found.columns = [np.repeat(["lower", "upper"], len(names)), [*names, *names]]
        return found

    def _report(self) -> Report:
        columns = [np.atleast_1d(each) for each in (self.mean, self.lower[-1], self.upper[-1])]
        return self.settings.report(len(self.lower), columns, self.names, self.empty_at)


def confidence_sequence(
    x: Any,
    *,
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (0, 1),
    method: str = "betting",
    population_size: int | None = None,
    workers: int | None = None,
    executor: "Executor | None" = None,
    progress: bool = False,
) -> ConfidenceSequence:
    """Nested intervals that hold the mean at every step at once, so that you may stop whenever you like.

    They fail with probability at most `alpha`, over all steps and columns together. Each row must have the
    same mean given the past, as i.i.d. rows do.

    Parameters
    ----------
    x : table
        One stream, or a column per stream.
    method : str
        "betting" is the tightest. Each of its limits is on the safe side of the exact root, and within 1% of
        the interval's width of it. "empirical-bernstein" and "hoeffding" are closed forms.
    population_size : int, optional
        The rows are drawn in random order, without replacement, from this many; the mean is theirs.
    alpha, side, support, workers, executor, progress
        See docs/conventions.md.

    Examples
    --------
    >>> import suprema as sp
    >>> sequence = sp.confidence_sequence([0, 1, 1, 1] * 250)
    >>> sequence.lower[[9, 99, 999]].round(2)
    array([0.27, 0.6 , 0.69])
    """
    settings = Settings.checked(alpha, side, support, method, population_size)
    table = as_table(x, "x")
    n, m = table.shape
    settings.check_room(n)
    checks.result_fits(
        "the limits", 16 * m * (n + bindings.SEQUENCE_SIZE), "use MeanMonitor, which keeps only the latest"
    )
    try:
        with Schedule(workers, executor, progress).job(n * m, n * m * 1e-8) as job:
            step = m if executor is None else job.task_size(m, n * m * 1e-8, 24 * n * m)
            tasks = (
                (n * step, 24 * n * step, (settings, m, table.take(slice(j, j + step)))) for j in range(0, m, step)
            )
            parts = list(job.each(_from_start, tasks))
        lower, upper, states = parts[0] if step == m else map(np.concatenate, zip(*parts, strict=True))
    except bindings.BadEntry:
        raise table.bad_entry(settings.low, settings.high) from None
    mean = settings.mean(states)
    found = (lower[0], upper[0], mean.item()) if table.flat else (lower.T, upper.T, mean)
    return ConfidenceSequence(found[0], found[1], found[2], _first_empty(states), table.names, settings)


class MeanMonitor(Printable):
    """`confidence_sequence` for rows that arrive over time, in constant memory.

    Feeding it singly, in batches or across a pickle gives the same limits as one call. It takes the options
    of `confidence_sequence`, and `n_columns` for several streams. Use one monitor from one thread at a time.

    >>> monitor = MeanMonitor()
    >>> monitor.update([0, 1, 1, 1] * 250)
    >>> monitor.update(1.0)
    >>> monitor.n_samples, round(monitor.lower, 2), round(monitor.upper, 2)
    (1001, 0.69, 0.8)
    """

    guarantee = FINITE_SAMPLE

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        side: Side = "two-sided",
        support: Support = (0, 1),
        method: str = "betting",
        population_size: int | None = None,
        n_columns: int = 1,
    ):
        self.settings = Settings.checked(alpha, side, support, method, population_size)
        m = checks.count("n_columns", n_columns, 1, 10**7)
        self._adopt(np.zeros((m, bindings.SEQUENCE_SIZE)), np.repeat([[self.settings.low], [self.settings.high]], m, 1))

    def _adopt(self, states: Floats, limits: Floats) -> None:
        self._states, self._limits, self._push = states, limits, self.settings.kernel(len(states), states, limits).push

    def update(self, x: Any) -> None:
        """Take one value or a batch; with several columns, one row or a table. After an error nothing has changed."""
        if isinstance(x, (float, int, np.floating, np.integer, np.bool_)):  # a tuple is quicker than a union
            if self._push(x):
                return
            x = [x]
        elif not hasattr(x, "shape") or x.shape == ():
            x = x if isinstance(x, list | tuple | range) else [x]
        if np.shape(x)[0] == 0 if hasattr(x, "shape") else len(x) == 0:
            return
        table, m = as_table(x, "x"), len(self._states)
        if table.flat and m > 1:
            table = as_table(table.dense().T, "x")
        if table.shape[1] != m:
            raise ValueError(f"x must have {m} columns, as n_columns says, not {table.shape[1]}")
        self.settings.check_room(self.n_samples + table.shape[0])
        states, limits = self._states.copy(), self._limits.copy()
        kernel = self.settings.kernel(len(states), states, limits)
        try:
            for rows in [table] if math.prod(table.shape) <= SMALL else (as_table(band) for _, band in table.bands()):
                _extend(kernel, rows, Schedule().job(0, math.prod(rows.shape) * 1e-8))
        except bindings.BadEntry:
            raise table.bad_entry(self.settings.low, self.settings.high) from None
        self._states, self._limits, self._push = states, limits, kernel.push

    @property
    def n_samples(self) -> int:
        return int(self._states[0, COUNT])

    @property
    def lower(self) -> Any:
        """A float, or an array for several columns. NaN once the interval is empty."""
        return self._limits.item(0) if len(self._states) == 1 else self._limits[0].copy()

    @property
    def upper(self) -> Any:
        return self._limits.item(1) if len(self._states) == 1 else self._limits[1].copy()

    @property
    def mean(self) -> Any:
        """None before the first row."""
        mean = self.settings.mean(self._states)
        return None if self.n_samples == 0 else mean.item() if len(mean) == 1 else mean

    @property
    def empty_at(self) -> int | None:
        """The first row, counted from 0, at which no mean fitted some column."""
        return _first_empty(self._states)

    def _report(self) -> Report:
        return self.settings.report(
            self.n_samples, [self.settings.mean(self._states), *self._limits], None, self.empty_at
        )

    def __getstate__(self) -> dict[str, Any]:
        arrays = {"states": self._states.tolist(), "limits": self._limits.tolist()}
        return {"version": FORMAT_VERSION, "settings": asdict(self.settings), **arrays}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if stored["version"] != FORMAT_VERSION:
            raise ValueError(
                f"this monitor was stored in format {stored['version']}, by a newer suprema; upgrade to open it"
            )
        self.settings = Settings(**stored["settings"])
        states = np.array(stored["states"]).reshape(-1, bindings.SEQUENCE_SIZE)
        self._adopt(states, np.array(stored["limits"]).reshape(2, len(states)))
