"""Bounds on a mean that hold at every moment of a stream. docs/theory/sequences.md has the proofs."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ..._core import checks, costs
from ..._core.parallel import Schedule
from ..._core.public import public
from ..._core.results import FINITE_SAMPLE, Report, Result, elided, frame, name_of
from ..._core.table import Table, as_table
from ..._core.types import Floats, Foreign, Integers, Names, PerColumn, Seed, Side, Support, TableLike
from ..._kernels.runtime import BadEntry
from ..._kernels.sequences import COUNT, DRIFT_AFTER, EMPTY_AFTER, TOTAL, Method, Sequences, state_size
from .._multiple import equally
from .base import (
    NUMBERS,
    SHUFFLED_BY_USER,
    BatchLike,
    ColumnMonitor,
    RowOrder,
    SamplingMonitor,
    Stored,
    as_batch,
    column_order,
    require_possible,
    stored_settings,
)

SequenceMethod: TypeAlias = Literal["mixture", "betting", "empirical-bernstein", "hoeffding"]
METHODS = {
    "mixture": Method.MIXTURE,
    "betting": Method.BETTING,
    "empirical-bernstein": Method.EMPIRICAL_BERNSTEIN,
    "hoeffding": Method.HOEFFDING,
}
LARGEST_UNCAPPED = 1e290  # entry, where the support has no upper end; the kernel refuses larger ones


@dataclass(frozen=True)
class Settings:
    """The options of a confidence sequence. They make the state per column that its kernel advances."""

    alpha: float
    side: Side
    low: float
    high: float
    method: SequenceMethod
    population_size: int | None

    @classmethod
    def checked(
        cls, alpha: float, side: Side, support: Support, method: SequenceMethod, population_size: int | None
    ) -> "Settings":
        checks.n_sides(side)
        size = None if population_size is None else checks.count("population_size", population_size)
        checks.choice("method", method, METHODS)
        ends = checks.uncapped_ends(support, side)
        if ends is not None and (method != "mixture" or size is not None or abs(ends[0]) >= LARGEST_UNCAPPED):
            raise ValueError(
                'a support with no upper end needs method="mixture", no population_size, and a lower end under 1e290 '
                "in size"
            )
        return cls(checks.any_level(alpha), side, *(ends or checks.support_ends(support)), method, size)

    @property
    def uncapped(self) -> bool:
        return self.high == math.inf

    def bad_entry(self, table: Table) -> ValueError:
        return table.bad_entry(self.low, LARGEST_UNCAPPED if self.uncapped else self.high)

    @property
    def state_size(self) -> int:
        """The floats in one column's state."""
        return state_size(METHODS[self.method])

    def kernel(self, states: Floats, latest: Floats) -> Sequences:
        """`states` and `latest` have a row for each column: its state, and its two limits."""
        u = equally(self.alpha, checks.n_sides(self.side) * len(states)).u
        wanted = self.side != "upper", self.side != "lower"
        return Sequences(
            METHODS[self.method], *wanted, u, self.low, self.high, self.population_size or 0, states, latest
        )

    def start(self, n_columns: int) -> Sequences:
        return self.kernel(np.zeros((n_columns, self.state_size)), np.tile([self.low, self.high], (n_columns, 1)))

    def report(
        self, n: int, columns: list[Floats], names: Names | None, empty_at: int | None, drift_at: int | None
    ) -> Report:
        order = np.argsort(-columns[0], kind="stable")
        rows = elided(order, lambda j: [name_of(names, j), *("empty" if math.isnan(c[j]) else c[j] for c in columns)])
        title = (
            f"Confidence sequence after {n:,} rows: alpha={self.alpha:g}, {self.side} ({self.method}; {FINITE_SAMPLE})"
        )
        if self.population_size is not None:
            holds = f". Assumes rows drawn in random order from {self.population_size:,}, and"
        elif self.method == "mixture":
            holds = ", for the average of the rows' means so far, which may drift. Assumes"
        else:
            holds = ". Assumes rows with one conditional mean (i.i.d. rows have), and"
        notes = [f"Holds at every step{holds} values in [{self.low:g}, {self.high:g}]."]
        if self.uncapped:
            notes.append(f"Rows up to the eighth above {self.low:g} only size the bets, and are not in that average.")
        if drift_at is not None:
            notes.insert(0, self._drift_note(drift_at))
        if empty_at is not None:
            notes.insert(
                0,
                f"The interval is empty from row {empty_at:,}: no mean fits. Did the rows drift, or get sorted?",
            )
        return Report(title, rows if n else [], ["column", "mean", "lower", "upper"], notes)

    def _drift_note(self, drift_at: int) -> str:
        seen = f"The rows seem to drift: at row {drift_at:,} a running mean left its limits."
        if self.population_size is None:
            return f"{seen} From there they are widened, to hold the average of the means so far, not the latest mean."
        return f"{seen} From there they are widened, to hold for rows in any order. Shuffle the rows and start again."

    def mean(self, states: Floats) -> Floats:
        return self.low + (1 if self.uncapped else self.high - self.low) * (states[:, TOTAL] / max(states[0, COUNT], 1))


def first_row(states: Floats, event: int) -> int | None:
    """The first row, counted from 0, at which EMPTY_AFTER or DRIFT_AFTER was set in any column."""
    steps = states[:, event]
    return int(steps[steps > 0].min()) - 1 if np.count_nonzero(steps) else None


@public
@dataclass(frozen=True, eq=False, repr=False)
class ConfidenceSequence(Result):
    """An interval for the mean after every row, from `confidence_sequence`. All of them hold together.

    Attributes
    ----------
    lower, upper : ndarray
        Row t has the confidence limits once row t has been seen, with a column for each stream of a table.
    mean : float or ndarray
        The sample mean of all the rows.
    empty_at, drift_at : int or None
        Always None for the default method. For the others, the first row at which no single mean fits some column,
        whose limits are NaN from there; and the first at which some column was seen to drift, whose limits are then
        widened.
    method : str
        The method used.
    running_rows, running_mean : ndarray
        For a plot: up to 400 numbers of rows, and for each a row with the streams' sample means so far.
    settings : object
        The options of the call.
    :fields: names, alpha, side, guarantee

    Examples
    --------
    >>> import suprema as sp
    >>> sp.confidence_sequence([1] * 80 + [0] * 20).lower[-1].round(3).item()
    0.65
    """

    lower: Floats
    upper: Floats
    mean: PerColumn
    empty_at: int | None
    names: Names | None
    settings: Settings
    guarantee: str = FINITE_SAMPLE
    drift_at: int | None = None
    running_rows: Integers | None = None
    running_mean: Floats | None = None

    _example_test = "np.all(result.lower[-1] > 0.9)"

    @property
    def method(self) -> str:
        return self.settings.method

    @property
    def alpha(self) -> float:
        return self.settings.alpha

    @property
    def side(self) -> Side:
        return self.settings.side

    def to_frame(self) -> Foreign:
        """A pandas frame with a row per observation, and for a table a pair of columns for each of its own."""
        if self.lower.ndim == 1:
            return frame({"lower": self.lower, "upper": self.upper})
        names = self.names or range(self.lower.shape[1])
        result = frame(dict(enumerate([*self.lower.T, *self.upper.T])))
        result.columns = [np.repeat(["lower", "upper"], len(names)), [*names, *names]]
        return result

    def _report(self) -> Report:
        columns = [np.atleast_1d(column) for column in (self.mean, self.lower[-1], self.upper[-1])]
        return self.settings.report(len(self.lower), columns, self.names, self.empty_at, self.drift_at)


@public
def confidence_sequence(
    x: TableLike,
    *,
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (0, 1),
    method: SequenceMethod = "mixture",
    population_size: int | None = None,
    shuffled: bool = False,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> ConfidenceSequence:
    """Intervals that hold the mean after every row at once, so that you may stop whenever you like.

    Parameters
    ----------
    x : table
        One stream, or a column per stream, in the order of arrival. `alpha` covers all rows and columns together.
    :shared: alpha, side, support
    :shared: method/sequences, population_size, shuffled, workers, executor, progress

    Returns
    -------
    ConfidenceSequence
        `lower` and `upper` have an entry for each row.

    Raises
    ------
    ValueError
        If an entry is missing or outside `support`, if there are more rows than `population_size`, or
        if that is given without ``shuffled=True``.

    See Also
    --------
    suprema.MeanMonitor : The same, for rows that arrive over time.
    mean_interval : Narrower, if the number of rows is fixed in advance.

    Notes
    -----
    The default method bounds the average of the means of the rows so far, each given the rows before it. For
    independent draws from one population, that is the population's mean. Under drift it is not the latest mean. Use
    the latest interval, not the narrowest that you have seen.

    With ``side="lower"`` it needs no upper end, as in ``support=(0, np.inf)``. The rows up to the eighth that is above
    the lower end then only set the size of the bets, and are left out of that average.

    With the other methods, `drift_at` is the first row at which the running mean is well outside the interval. From
    there the intervals are widened, and hold that average too. A slight drift can go unseen.

    References
    ----------
    Waudby-Smith and Ramdas (2024), "Estimating means of bounded random variables by betting".

    Orabona and Jun (2024), "Tight concentrations and confidence sequences from the regret of universal portfolio".

    Examples
    --------
    >>> import suprema as sp
    >>> sequence = sp.confidence_sequence([0, 1, 1, 1] * 250)
    >>> sequence.lower[[9, 99, 999]].round(2)
    array([0.25, 0.59, 0.7 ])
    """
    settings = Settings.checked(checks.level(alpha), side, support, method, population_size)
    if not checks.flag("shuffled", shuffled) and population_size is not None:
        raise ValueError(
            "with population_size the rows must come in random order, and files seldom are. Shuffle them, and pass "
            "shuffled=True; or let a MeanMonitor hand them out by next_rows(n)"
        )
    table = as_table(x, "x").fitted_to(support)
    n, m = table.shape
    RowOrder(settings.population_size, shuffled=True, key=None).check_batch(n_seen=0, n_rows=n)
    checks.result_fits(
        "the limits", 8 * m * (2 * n + settings.state_size), "use MeanMonitor, which keeps only the latest"
    )
    sequences, (lower, upper) = settings.start(m), np.empty((2, m, n))
    try:
        with Schedule(workers, executor, progress).job(n * m, n * m * costs.SEQUENCE_LIMITS) as job:
            sequences.observe(table.source(), lower, upper, job.crew())
    except BadEntry:
        raise settings.bad_entry(table) from None
    mean, (running_rows, running) = settings.mean(sequences.states), running_mean(table, settings.low, settings.high)
    return ConfidenceSequence(
        lower=lower[0] if table.flat else lower.T,
        upper=upper[0] if table.flat else upper.T,
        mean=mean.item() if table.flat else mean,
        empty_at=first_row(sequences.states, EMPTY_AFTER),
        drift_at=first_row(sequences.states, DRIFT_AFTER),
        names=table.names,
        settings=settings,
        running_rows=running_rows,
        running_mean=running,
    )


@public
class MeanMonitor(ColumnMonitor, SamplingMonitor):
    """Watch a mean as rows arrive, with an interval that stays valid however often you look.

    It is `confidence_sequence` in constant memory: give it rows with `update`, and read `lower` and `upper` at any
    time. The result is the same whether rows come singly or in batches. It can be pickled, and threads may share it.

    Parameters
    ----------
    :shared: alpha, side, support
    :shared: method/sequences, population_size, shuffled, rng/order
    n_columns : int, default 1
        The number of streams. `alpha` covers them all together.

    Raises
    ------
    ValueError
        If an option is outside its range.

    Notes
    -----
    The default method bounds the average of the means of the rows so far, however they drift. That is not the latest
    mean. With ``side="lower"`` it takes ``support=(0, np.inf)``, as `confidence_sequence` describes.

    Examples
    --------
    >>> from suprema import MeanMonitor
    >>> monitor = MeanMonitor()
    >>> monitor.update([0, 1, 1, 1] * 250)
    >>> monitor.update(1.0)
    >>> monitor.n_samples, round(monitor.lower, 2), round(monitor.upper, 2)
    (1001, 0.7, 0.8)
    """

    _format = 3
    _columns_shown = ("mean", "lower", "upper")
    _settings: Settings

    def __init__(
        self,
        *,
        alpha: float = 0.05,
        side: Side = "two-sided",
        support: Support = (0, 1),
        method: SequenceMethod = "mixture",
        population_size: int | None = None,
        shuffled: bool = False,
        rng: Seed = None,
        n_columns: int = 1,
    ):
        super().__init__()
        self._settings = settings = Settings.checked(checks.level(alpha), side, support, method, population_size)
        self._n_columns = m = checks.count("n_columns", n_columns)
        checks.result_fits(f"a monitor of {m:,} columns", 8 * settings.state_size * m, "watch fewer columns")
        self._order = RowOrder.checked(settings.population_size, shuffled, rng)
        self._sequences = settings.start(m)

    def update(self, x: BatchLike) -> None:
        """Take in new rows.

        Parameters
        ----------
        x : float, row or table
            One value or a batch; with several columns, one row or a table. The first frame or labelled row names the
            columns, and later ones are matched to it by name. Input without names is read in the order of `names`.

        Raises
        ------
        ValueError
            If an entry is missing or outside `support`, the columns do not match, or the batch is not the one that
            `next_rows` handed out. The monitor is then unchanged.
        """
        if isinstance(x, NUMBERS) and self._order.key is None:
            with self._lock:
                if self._sequences.push(x):
                    return
        batch = as_batch(x, "x", one_column=self._n_columns == 1)
        if batch is not None:
            with self._lock:
                self._take(batch.fitted_to((self._settings.low, self._settings.high)))

    def _take(self, batch: Table) -> None:
        columns = column_order(batch, self._names, self._n_columns)
        self._order.check_batch(self.n_samples, batch.shape[0])
        rows = batch if columns is None else batch.take(columns)
        if self._order.key is not None:  # they were handed out sorted, and the bound needs the order drawn
            rows = as_table(rows.dense()[self._order.waiting(self.n_samples).argsort().argsort()])
        sequences = self._sequences.copy()  # a bad entry spoils it
        try:
            with Schedule().job(0, math.prod(rows.shape) * costs.SEQUENCE_ENTRY) as job:
                sequences.extend(rows.source(), job.crew())
        except BadEntry:
            raise self._settings.bad_entry(batch) from None
        self._sequences, self._names = sequences, self._names or batch.names

    def _limits(self, end: int) -> Floats:
        return self._sequences.limits()[:, end]

    @property
    def settings(self) -> Settings:
        """The options that it was made with."""
        return self._settings

    @property
    def n_samples(self) -> int:
        """The number of rows so far."""
        return int(self._sequences.states[0, COUNT])

    @property
    def mean(self) -> PerColumn:
        """The sample mean so far, or None before the first row."""
        with self._lock:
            return self._per_column(self._settings.mean(self._sequences.states)) if self.n_samples else None

    @property
    def empty_at(self) -> int | None:
        """The first row, counted from 0, from which a column's limits are NaN. None for the default method."""
        with self._lock:
            return first_row(self._sequences.states, EMPTY_AFTER)

    @property
    def drift_at(self) -> int | None:
        """The first row, counted from 0, from which a column's limits are widened. None for the default method."""
        with self._lock:
            return first_row(self._sequences.states, DRIFT_AFTER)

    def _report(self) -> Report:
        with self._lock:
            columns = list(self._columns().values())
            return self._settings.report(self.n_samples, columns, self._names, self.empty_at, self.drift_at)

    def _stored(self) -> Stored:
        state = {"states": self._sequences.states.tolist(), "limits": self._sequences.limits().T.tolist()}
        return super()._stored() | state | self._order.stored()

    def _restore(self, stored: Stored) -> None:
        if stored["version"] < 3:
            stored = {"names": None} | stored | SHUFFLED_BY_USER
        self._settings = Settings.checked(**stored_settings(stored))
        self._sequences = restored_sequences(stored, self._settings)
        self._order = RowOrder.restored(stored, self._settings.population_size)
        self._restore_columns(stored, len(self._sequences.states))


# The running mean that is drawn with a confidence sequence.

MOST_POINTS = 400  # evenly spaced on a logarithmic axis: enough for a plot, and little beside the limits


def running_mean(table: Table, low: float, high: float) -> tuple[Integers, Floats]:
    """Some numbers of rows, and for each a row with the columns' averages so far."""
    n, m = table.shape
    n_rows = np.unique(np.geomspace(1, n, MOST_POINTS).round().astype(np.int64))
    sums = np.zeros((len(n_rows), m))  # of the rows since the point before
    scale = 1.0 if high == math.inf else min(1.0, 1 / max(abs(low), abs(high)))  # so that no sum overflows
    for start, chunk in table.chunks():
        first, last = n_rows.searchsorted([start + 1, start + len(chunk)])
        cuts = np.append(0, n_rows[first:last] - start)
        sums[first : last + 1] += np.add.reduceat(np.multiply(chunk, scale, order="C"), cuts)  # one order of addition
    np.cumsum(sums, axis=0, out=sums)
    sums /= scale * n_rows[:, None]
    return n_rows, sums


# Reading the stored state of a MeanMonitor.
#
# Format 1 had no `names`, and no DRIFT_AFTER in a state. Formats 1 and 2 had no mixture, and handed out no rows.


def restored_sequences(stored: Stored, settings: Settings) -> Sequences:
    states, limits = (np.array(stored[key], dtype=np.float64, order="C") for key in ("states", "limits"))
    size = settings.state_size - 1 if stored["version"] == 1 else settings.state_size
    if states.ndim != 2 or states.shape[1] != size or limits.shape != (2, len(states)):
        raise ValueError(f"its states have shape {states.shape} and its limits {limits.shape}")
    if stored["version"] == 1:
        states = np.insert(states, DRIFT_AFTER, 0, axis=1)
    live = states[:, EMPTY_AFTER] == 0  # the limit that emptied a column may be infinite
    if not np.isfinite(states).all(where=live[:, None]):
        raise ValueError("its state is not finite")
    sequences = settings.kernel(states, limits.T.copy())
    require_possible((states[:, COUNT] == states[0, COUNT]).all() and sequences.possible())
    inside = (settings.low <= limits) & (limits <= settings.high)
    if not np.where(live, inside, np.isnan(limits)).all() or (limits[0] > limits[1]).any():
        raise ValueError("its limits are not an interval within its support")
    return sequences
