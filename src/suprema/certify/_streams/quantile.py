"""Limits on a quantile that hold at every moment of a stream."""

import copy
import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ..._core import checks
from ..._core.entries import as_float
from ..._core.public import public
from ..._core.results import Report, column_rows
from ..._core.types import Floats, Integers, PerColumn, Side, Support
from ..._kernels.monitors import merge_sorted, order_statistic
from .._quantiles import EXACT_INTEGERS, sample_rank
from .base import (
    LOWER,
    NUMBERS,
    BatchLike,
    BetaBinomial,
    ColumnMonitor,
    Stored,
    as_batch,
    column_order,
    require_possible,
    stored_settings,
)


@public
class QuantileMonitor(ColumnMonitor):
    """Confidence limits on a quantile, such as a p95 latency, that you may look at after every row.

    For i.i.d. rows they fail with probability at most `alpha`, over all rows and columns together, so you may stop
    whenever you like. The rows may have ties, and need no known range. The limits are values that were seen.

    If the rows drift, the limits follow the quantile of all the rows so far, not of the latest. That they then keep
    their coverage is measured, not proved.

    Up to 65,535 rows are kept as they are. Earlier ones are compacted, which can only widen the limits, so that memory
    grows about as the square root of the number of rows. Threads may share a monitor, and it can be pickled.

    Parameters
    ----------
    q : float
        Which quantile, between 0 and 1: 0.5 is the median. It is the smallest value with at least this share of
        the population at or below it.
    :shared: alpha, side
    support : (low, high), default (-inf, inf)
        The range that values can take. A limit is an end of it until there are enough rows. Either may be infinite.
    typical_rows : int, default 1000
        The number of rows at which the limits are tightest, compared with those for a fixed sample. They are valid
        at every number, and change little if this is ten times too large or too small.
    n_columns : int, default 1
        How many streams to watch at once. They share `alpha`.

    Attributes
    ----------
    estimate, lower, upper : float, or array for several columns
    n_samples : int
    names : tuple or None

    Raises
    ------
    ValueError, TypeError
        If an option is out of range or of the wrong type.

    References
    ----------
    Howard and Ramdas (2022), "Sequential estimation of quantiles with applications to A/B testing and best-arm
    identification", arXiv:1906.09712.

    Examples
    --------
    >>> import numpy as np
    >>> from suprema import QuantileMonitor
    >>> monitor = QuantileMonitor(0.95)
    >>> monitor.update(np.random.default_rng(0).exponential(100, 10_000))
    >>> monitor.update(250.0)
    >>> round(monitor.lower), round(monitor.estimate), round(monitor.upper)
    (287, 301, 317)
    """

    _format = 2
    _columns_shown = ("estimate", "lower", "upper")
    _settings: "QuantileSettings"

    def __init__(
        self,
        q: float,
        *,
        alpha: float = 0.05,
        side: Side = "two-sided",
        support: Support = (-math.inf, math.inf),
        typical_rows: int = 1000,
        n_columns: int = 1,
    ):
        super().__init__()
        settings = QuantileSettings.checked(q, checks.level(alpha), side, support, typical_rows, n_columns)
        self._begin(settings, KeptRows(settings.q, np.empty((settings.n_columns, 0))))

    def _begin(self, settings: "QuantileSettings", rows: "KeptRows") -> None:
        self._settings, self._rows, self._n_columns = settings, rows, settings.n_columns
        self._above, self._below = MostRowsBeyond(settings, above=True), MostRowsBeyond(settings, above=False)

    def update(self, x: BatchLike) -> None:
        """Take more rows. How they are split into batches makes no difference.

        Parameters
        ----------
        x : number, row or table
            One value or a batch; with several columns, one row or a table. The first frame, or labelled row, names
            the columns, and later ones are matched to it by name. Input without names is in the order of `names`.
            A timeout may be given as infinity.

        Raises
        ------
        ValueError, TypeError
            If an entry is missing, not a number or outside the support, or the columns do not match.
            Nothing has then changed.
        """
        low, high = self._settings.low, self._settings.high
        if isinstance(x, NUMBERS) and self._n_columns == 1 and low <= (value := as_float(x)) <= high:
            with self._lock:
                if self._rows.push(value):
                    return
        batch = as_batch(x, "x", one_column=self._n_columns == 1)
        if batch is None:
            return
        batch = batch.fitted_to((low, high))
        with self._lock:
            order, rows = column_order(batch, self._names, self._n_columns), copy.copy(self._rows)
            for _, chunk in batch.chunks():
                if not checks.all_within(chunk, low, high):
                    raise batch.bad_entry(low, high, infinite=True)
                rows.extend(chunk if order is None else chunk[:, order])
            self._rows, self._names = rows, self._names or batch.names

    def _limits(self, end: int) -> Floats:
        settings, n = self._settings, self.n_samples
        if end == LOWER:
            rank = 0 if settings.side == "upper" else n - self._above.among(n)
            direction, support_end = DOWN, settings.low
        else:
            rank = n + 1 if settings.side == "lower" else self._below.among(n) + 1
            direction, support_end = UP, settings.high
        if not 1 <= rank <= n:
            return np.full(self._n_columns, support_end)
        limits = self._rows.of_rank(rank, direction)
        # So large a float may stand for an integer that was rounded inward.
        rounded = (np.abs(limits) >= EXACT_INTEGERS) & np.isfinite(limits)
        return np.nextafter(limits, support_end, out=limits, where=rounded)

    @property
    def q(self) -> float:
        """Which quantile is watched."""
        return self._settings.q

    @property
    def n_samples(self) -> int:
        """The number of rows so far."""
        return self._rows.n_rows

    @property
    def estimate(self) -> PerColumn:
        """The sample quantile, or a row near it if that one was compacted. None before the first row."""
        with self._lock:
            if self.n_samples == 0:
                return None
            rank = sample_rank(self.n_samples, self.q)
            down, up = (self._rows.of_rank(rank, way) for way in (DOWN, UP))
            # Rows that a stored monitor of format 1 only counted are rounded to an end of the support.
            estimate = np.where(up == self._settings.high, down, up)
            for j in np.flatnonzero((down == self._settings.low) & (up == self._settings.high)).tolist():
                estimate[j] = self._rows.largest_below(self._settings.high, j)
        return self._per_column(estimate)

    @property
    def empty_at(self) -> None:
        """Always None: the interval is never empty."""
        return None

    def _report(self) -> Report:
        settings = self._settings
        with self._lock:
            n, columns = self.n_samples, self._columns().values()
        rows = column_rows(self._names, columns, range(self._n_columns))
        title = (
            f"Quantile {settings.q:g} after {n:,} rows: alpha={settings.alpha:g}, {settings.side} ({self.guarantee})"
        )
        notes = [
            "Holds at every step. Assumes i.i.d. rows. Under drift it follows all the rows so far, without a proof."
        ]
        return Report(title, rows if n else [], ["column", "estimate", "lower", "upper"], notes)

    def _stored(self) -> Stored:
        return super()._stored() | self._rows.stored()

    def _restore(self, stored: Stored) -> None:
        settings = QuantileSettings.checked(**stored_settings(stored))
        read = KeptRows.from_format_1 if stored["version"] == 1 else KeptRows.restored
        self._begin(settings, read(stored, settings))
        self._restore_columns(stored, settings.n_columns)


# A confidence sequence for a quantile: which ranks are its limits, and the rows that it keeps to find them.
#
# docs/theory/racing.md has the proofs.

MOST_EXTREME_Q = 1e-12  # nearer to 0 or 1, no stream is long enough to give both limits, and 1 - q loses its digits
MOST_TYPICAL_ROWS = 10**9  # beyond this the prior's constant loses its digits
BYTES_PER_COLUMN = 400  # before any row is kept

ROWS_KEPT_WHOLE = 2**16  # each run of this many rows is compacted when it is complete
# Compacting keeps every row within so many ranks, plus so many standard deviations, of the quantile's own rank.
# Further out it keeps rows whose ranks differ by a fixed share of their distance from there.
NEAR_RANKS, NEAR_DEVIATIONS, FAR_SHARE = 512, 4, 1 / 512
DOWN, UP = range(2)


@dataclass(frozen=True)
class QuantileSettings:
    q: float
    alpha: float
    side: Side
    low: float
    high: float
    typical_rows: int
    n_columns: int

    @classmethod
    def checked(cls, q: float, alpha: float, side: Side, support: object, typical_rows: int, n_columns: int) -> Self:
        q = checks.number("q", q, 0, 1, strict=True)
        if not MOST_EXTREME_Q <= q <= 1 - MOST_EXTREME_Q:
            raise ValueError(f"q must be at least {MOST_EXTREME_Q:g} from 0 and from 1, not {q!r}")
        checks.n_sides(side)
        m = checks.count("n_columns", n_columns)
        checks.result_fits(f"a monitor with n_columns={m:,}", BYTES_PER_COLUMN * m, "watch fewer columns")
        typical_rows = checks.count("typical_rows", typical_rows, 1, MOST_TYPICAL_ROWS)
        return cls(q, checks.any_level(alpha), side, *checks.any_support(support), typical_rows, m)


class MostRowsBeyond:
    """The most rows that can plausibly lie above the quantile, or below it. That depends on their number alone."""

    def __init__(self, settings: QuantileSettings, above: bool):
        self._u = math.log(settings.n_columns) - math.log(settings.alpha)
        one_sided = settings.side != "two-sided"
        # Howard and Ramdas tune one side as two sides at twice the level. Any tuning is valid; the floor keeps it
        # finite for a large alpha.
        tuned = max(self._u - math.log(2) if one_sided else self._u, 0.1)
        strength = max(1, settings.typical_rows / (2 * tuned + math.log1p(2 * tuned)) - 1)
        hit, miss = (1 - settings.q, settings.q) if above else (settings.q, 1 - settings.q)
        self._mixture = BetaBinomial(hit=hit, miss=miss, strength=strength, one_sided=one_sided)
        self._latest = 0, 0  # a number of rows, and the answer for it

    def among(self, n: int) -> int:
        """`n` may not fall from call to call. The answer rises by 0 or 1 a row, so a look at every row is cheap."""
        rows, most = self._latest
        if n > rows:
            # Above the expected count the ratio rises with the count.
            plausible = max(most, math.floor(self._mixture.hit * n))
            counts, refuted = range(plausible + 1, most + n - rows + 1), self._u + self._mixture.rounding(n)
            most = plausible + bisect_left(counts, refuted, key=lambda hits: self._mixture.log_ratio(hits, n))
            self._latest = n, most
        return most


class Rounded(NamedTuple):
    """Some rows, each rounded to one of the rising `values`. `ranks` counts the rows up to and at each place."""

    values: Floats
    ranks: Integers

    @classmethod
    def of_counts(cls, values: Floats, counts: Integers) -> Self:
        order = np.argsort(values, kind="stable")  # which merges runs that are in order already
        return cls(values[order], np.cumsum(counts[order]))

    @classmethod
    def joined(cls, parts: Sequence["Rounded"]) -> Self:
        counts = [np.diff(part.ranks, prepend=0) for part in parts]
        return cls.of_counts(np.concatenate([part.values for part in parts]), np.concatenate(counts))

    def compacted(self, kept_ranks: Integers, direction: int) -> "Rounded":
        """With every row rounded DOWN or UP to one of the rows of `kept_ranks`, which include the first and last."""
        values = self.values[np.searchsorted(self.ranks, kept_ranks)]
        return Rounded(values, kept_ranks if direction == UP else np.append(kept_ranks[1:] - 1, kept_ranks[-1]))


NO_ROWS = Rounded(np.empty(0), np.empty(0, np.int64))


class Run(NamedTuple):
    """Consecutive rows, once rounded down and once up, for each column. Their true values lie in between."""

    n_rows: int
    columns: list[tuple[Rounded, Rounded]]

    @classmethod
    def compacting(cls, n_rows: int, columns: list[tuple[Rounded, Rounded]], q: float) -> Self:
        kept = ranks_to_keep(n_rows, q)
        return cls(n_rows, [(down.compacted(kept, DOWN), up.compacted(kept, UP)) for down, up in columns])


def ranks_to_keep(n: int, q: float) -> Integers:
    centre, near = sample_rank(n, q), NEAR_RANKS + math.ceil(NEAR_DEVIATIONS * math.sqrt(n * q * (1 - q)))
    far = near * (1 + FAR_SHARE) ** np.arange(math.log(1 + n / near) / math.log1p(FAR_SHARE) + 1)
    distances = np.concatenate([np.arange(near), far.astype(np.int64)])
    ranks = centre + np.concatenate([-distances[:0:-1], distances])
    return np.concatenate([[1], ranks[(ranks > 1) & (ranks < n)], [n]])


def _joined(runs: Sequence[Run], column: int) -> tuple[Rounded, Rounded]:
    down, up = (Rounded.joined([NO_ROWS, *(run.columns[column][way] for run in runs)]) for way in (DOWN, UP))
    return down, up


class KeptRows:
    """The latest rows as they are, and the earlier ones in compacted `runs`.

    Two runs are compacted into one when the later is as long as the earlier, as in Munro and Paterson (1980). So a row
    is compacted only about log2(n / ROWS_KEPT_WHOLE) times. A shallow copy may be extended without harming the
    original.
    """

    def __init__(self, q: float, recent: Floats, runs: tuple[Run, ...] = ()):
        self._q, self._runs = q, runs
        self._recent, self._n_recent, self._n_sorted = recent, recent.shape[1], 0  # `_recent` has a row per column
        self._all_runs: dict[int, tuple[Rounded, Rounded]] = {}  # joined when a column is first read
        self.n_rows: int = self._n_recent + sum(run.n_rows for run in runs)

    def push(self, x: float) -> bool:
        """Take one value of a single column. False, with nothing changed, if there is no room for it."""
        if self._n_recent + 1 >= self._recent.shape[1]:
            return False
        self._recent[0, self._n_recent] = x
        self._n_recent, self.n_rows = self._n_recent + 1, self.n_rows + 1
        return True

    def extend(self, rows: Floats) -> None:
        while len(rows):
            start, count = self._n_recent, min(len(rows), ROWS_KEPT_WHOLE - self._n_recent)
            if start + count >= self._recent.shape[1]:
                larger = np.empty((len(self._recent), min(2 * (start + count), ROWS_KEPT_WHOLE)))
                larger[:, :start] = self._recent[:, :start]
                self._recent = larger
            self._recent[:, start : start + count] = rows[:count].T
            self._n_recent, self.n_rows, rows = start + count, self.n_rows + count, rows[count:]
            if self._n_recent == ROWS_KEPT_WHOLE:
                self._compact()

    def _compact(self) -> None:
        """`extend` has just given `_recent` memory of its own, so it may be sorted in place."""
        self._recent.sort()
        whole = [Rounded(values, np.arange(1, ROWS_KEPT_WHOLE + 1)) for values in self._recent]
        runs = [*self._runs, Run.compacting(ROWS_KEPT_WHOLE, [(rows, rows) for rows in whole], self._q)]
        while len(runs) > 1 and runs[-1].n_rows >= runs[-2].n_rows:
            columns = [_joined(runs[-2:], j) for j in range(len(whole))]
            runs[-2:] = [Run.compacting(runs[-2].n_rows + runs[-1].n_rows, columns, self._q)]
        self._runs, self._all_runs, self._n_recent, self._n_sorted = tuple(runs), {}, 0, 0

    def _sort_recent(self) -> None:
        if self._n_sorted < self._n_recent:
            unsorted = np.sort(self._recent[:, self._n_sorted : self._n_recent])
            self._n_sorted = merge_sorted(self._recent, self._n_sorted, unsorted)

    def of_rank(self, rank: int, direction: int) -> Floats:
        """For each column, a value that is at most (DOWN) or at least (UP) the row of this rank, from 1 to n_rows."""
        self._sort_recent()
        found = np.empty(len(self._recent))
        for j in range(len(found)):
            if self._runs and j not in self._all_runs:
                self._all_runs[j] = _joined(self._runs, j)
            earlier = self._all_runs[j][direction] if self._runs else NO_ROWS
            found[j] = order_statistic(earlier.values, earlier.ranks, self._recent[j, : self._n_recent], rank)
        return found

    def largest_below(self, ceiling: float, column: int) -> float:
        """The largest kept value of a column that is below `ceiling`, or the smallest of all if none is."""
        ranks = range(1, self.n_rows + 1)
        n_below = bisect_left(ranks, ceiling, key=lambda rank: self.of_rank(rank, UP)[column])
        return float(self.of_rank(max(n_below, 1), UP)[column])

    def stored(self) -> Stored:
        self._sort_recent()
        runs = [
            [[[part.values.tolist(), part.ranks.tolist()] for part in column] for column in run.columns]
            for run in self._runs
        ]
        return {"recent": self._recent[:, : self._n_recent].tolist(), "runs": runs}

    @classmethod
    def restored(cls, stored: Stored, settings: QuantileSettings) -> Self:
        recent = np.array(stored["recent"], np.float64, order="C")
        require_possible(recent.ndim == 2 and len(recent) == settings.n_columns and recent.shape[1] < ROWS_KEPT_WHOLE)
        require_possible(checks.all_within(recent, settings.low, settings.high))
        runs = [[(_read_rounded(*down), _read_rounded(*up)) for down, up in columns] for columns in stored["runs"]]
        return cls(settings.q, recent, tuple(_checked_run(columns, settings) for columns in runs))

    @classmethod
    def from_format_1(cls, stored: Stored, settings: QuantileSettings) -> Self:
        """Format 1 kept the rows inside an interval, and counted the others.

        A row outside is rounded to the nearer limit on one side, and to the end of the support on the other. If the
        limits crossed, the counting stopped, so that the later rows may be anywhere.
        """
        n, low, high = checks.count("n_rows", stored["n_rows"], 0), settings.low, settings.high
        columns = []
        for window, inside in zip(stored["windows"], stored["inside"], strict=True):
            lower, upper, n_below, n_at_lower, n_at_upper, empty_after = window
            n_counted = empty_after or n
            n_above = n_counted - n_below - n_at_lower - len(inside) - n_at_upper
            counts = [n_below, n_at_lower, *[1] * len(inside), n_at_upper, n_above, n - n_counted]
            whole = np.array([checks.count("a count of rows", count, 0) for count in counts])
            down = np.array([low, lower, *inside, upper, upper, low], np.float64)
            up = np.array([lower, lower, *inside, upper, high, high], np.float64)
            columns.append((Rounded.of_counts(down, whole), Rounded.of_counts(up, whole)))
        run = _checked_run(columns, settings)
        return cls(settings.q, np.empty((settings.n_columns, 0)), (run,) if n else ())


def _read_rounded(values: list[float], ranks: list[int]) -> Rounded:
    return Rounded(np.array(values, np.float64), np.array(ranks, np.int64))


def _checked_run(columns: list[tuple[Rounded, Rounded]], settings: QuantileSettings) -> Run:
    """The kernel trusts that the ranks rise to the number of rows."""
    require_possible(len(columns) == settings.n_columns)
    parts = [part for column in columns for part in column]
    for values, ranks in parts:
        require_possible(values.ndim == 1 and values.shape == ranks.shape and len(values) > 0)
        require_possible(checks.all_within(values, settings.low, settings.high) and (values[:-1] <= values[1:]).all())
        require_possible((np.diff(ranks, prepend=0) >= 0).all() and ranks[-1] == parts[0].ranks[-1])
    return Run(checks.count("a count of rows", parts[0].ranks[-1], 0), columns)
