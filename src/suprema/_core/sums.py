"""What one pass keeps of each column: its moments, and the power sums behind Gaffke's bound (docs/theory/gaffke.md).

Gaffke's bound is on the scale of the *values*: a column's entries, minus the baseline's if there is one. `low` and
`high` are their known range. The side "lower" gives lower limits, and tests for a mean above the null; "upper" the
reverse.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self, cast

import numpy as np

from .._kernels import gaffke as kernels
from .._kernels.moments import dense_moments
from .._kernels.runtime import BadEntry as BadEntry
from . import checks, costs
from .dask import DaskTable, Schema
from .parallel import Schedule
from .table import FILL_OR_OMIT, Part, Table, as_table
from .types import Array, Bools, Floats, Foreign, Indices, Side, Support


def worth_summarising(table: Table) -> bool:
    """A short column goes straight to the trapezoid rule. A dask table gets its summaries along with its moments."""
    return table.in_memory and table.shape[0] > kernels.MOST_ROWS_UNSUMMARISED


@dataclass(frozen=True)
class Summaries:
    """What one pass keeps of each column. `data` has a row per column, laid out as in pyx/common/summary.pxd."""

    low: float
    high: float
    data: Floats

    @classmethod
    def _blank(cls, low: float, high: float, n_columns: int) -> Self:
        checks.result_fits("the power sums", 8 * kernels.SUMMARY_SIZE * n_columns, "use fewer columns")
        return cls(low, high, np.empty((n_columns, kernels.SUMMARY_SIZE)))

    @classmethod
    def of_table(
        cls,
        table: Table,
        low: float,
        high: float,
        schedule: Schedule,
        *,
        baseline: Floats | None = None,
        gaps: bool = False,
    ) -> Self:
        """Raises `BadEntry` for a value outside the range, or for a NaN without `gaps`."""
        n, m = table.shape
        summaries = cls._blank(low, high, m)
        with schedule.job(n * m, n * m * costs.POWER_SUMS) as job:
            kernels.summarise(table.source(), baseline, low, high, gaps, summaries.data, job.crew())
        return summaries

    @classmethod
    def of_counts(cls, low: float, high: float, at_low: Floats, at_middle: Floats, at_high: Floats) -> Self:
        """For columns that take only the ends and the middle of the range, such as losses, ties and wins."""
        summaries = cls._blank(low, high, len(at_low))
        kernels.summarise_counts(np.array([at_low, at_middle, at_high], dtype=np.float64), low, high, summaries.data)
        return summaries

    @property
    def n(self) -> Floats:
        return self.data[:, 0]

    @property
    def mean(self) -> Floats:
        """NaN for a column with no entries."""
        mean = np.empty(len(self.data))
        kernels.means(self.data, self.low, self.high, mean)
        return mean

    def take(self, columns: Indices | Bools) -> "Summaries":
        return Summaries(self.low, self.high, self.data[columns])

    def merged(self, other: "Summaries") -> "Summaries":
        """The summaries of the rows of both."""
        if (self.low, self.high, self.data.shape) != (other.low, other.high, other.data.shape):
            raise ValueError("only summaries of the same columns, on the same support, can be merged")
        data = self.data.copy()
        kernels.merge_into(data, other.data, self.low, self.high)
        return Summaries(self.low, self.high, data)


@dataclass(frozen=True)
class Gaffke:
    """The bound for some columns. A column with no entries gets the whole range, and the p-value 1.

    Without a `table` every answer is still valid, but may be loose for a short or skewed column. The better of it
    and the moment bound is valid too.
    """

    low: float
    high: float
    summaries: Summaries | None
    table: Table | None
    baseline: Floats | None
    schedule: Schedule

    @classmethod
    def of_table(
        cls,
        table: Table,
        low: float,
        high: float,
        schedule: Schedule,
        *,
        baseline: Floats | None = None,
        gaps: bool = False,
    ) -> Self:
        """The entries must have been checked, as `moments` does."""
        summaries = None
        if worth_summarising(table):
            summaries = Summaries.of_table(table, low, high, schedule, baseline=baseline, gaps=gaps)
        return cls(low, high, summaries, table, baseline, schedule)

    @classmethod
    def of_summaries(cls, summaries: Summaries, schedule: Schedule) -> Self:
        return cls(summaries.low, summaries.high, summaries, None, None, schedule)

    def limits(self, u: float, side: Side) -> tuple[Floats, Floats]:
        """Lower and upper limits that each fail with probability at most exp(-u). One not asked for is the end."""
        return self._answers(False, u, side, unasked=(self.low, self.high))

    def pvalues(self, null: float, side: Side) -> Floats:
        """For "the mean is `null`". With two sides it is that of the likelier side, and the caller doubles it."""
        return np.minimum(*self._answers(True, null, side, unasked=(1.0, 1.0)))

    def _answers(
        self, is_test: bool, argument: float, side: Side, unasked: tuple[float, float]
    ) -> tuple[Floats, Floats]:
        source, summaries, m = None, None, 0
        if self.table is not None:
            source, m = self.table.source(), self.table.shape[1]
        if self.summaries is not None:
            summaries, m = self.summaries.data, len(self.summaries.data)
        lower, upper = np.full(m, float(unasked[0])), np.full(m, float(unasked[1]))
        wanted = None if side == "upper" else lower, None if side == "lower" else upper
        if m > 0:
            with self.schedule.quiet().job(0, m * costs.GAFFKE_COLUMN) as job:
                kernels.answer(
                    source, self.baseline, summaries, self.low, self.high, is_test, argument, *wanted, job.crew()
                )
        return lower, upper


# The column sums that every bound on a mean is made from.

BYTES_PER_COLUMN = 120  # the sums, and the limits made from them
PAIRS_ROWS = ". Calls that compare models pair their rows, so even then two models need rows in common"


@dataclass
class Moments:
    """Per column, sums of x (the data rescaled to [0, 1]) and of y = 1 - x, over `n` entries.

    `n` is 0 for a column whose entries are all missing. If `paired`, x is half of 1 + the rescaled difference from a
    baseline. With g the row mean of x, `xg` has the sums of x times g, and `g` the means themselves, if they were asked
    for. Rows that cannot be read again give Gaffke's `summaries` in the same pass, where a default bound needs them.
    """

    low: float
    high: float
    two_valued: Bools
    n: Floats
    x: Floats
    y: Floats
    xx: Floats
    yy: Floats
    xg: Floats
    paired: bool = field(default=False, kw_only=True)
    g: Table | None = field(default=None, kw_only=True)
    summaries: Summaries | None = field(default=None, kw_only=True)

    def merged(self, other: "Moments") -> "Moments":
        """The sums over the rows of both, without `g`."""
        sums = {name: getattr(self, name) + getattr(other, name) for name in ("n", "x", "y", "xx", "yy", "xg")}
        summaries = (
            None if self.summaries is None or other.summaries is None else self.summaries.merged(other.summaries)
        )
        return replace(self, **sums, g=None, summaries=summaries)

    def mirrored(self, where: Bools | None = None) -> "Moments":
        """The sums for 1 - x, whose upper bounds are lower bounds for x; in all columns, or only in those `where`."""
        x, y, xx, yy = self.y, self.x, self.yy, self.xx
        if where is not None:
            x, y, xx, yy = np.where(where, [x, y, xx, yy], [self.x, self.y, self.xx, self.yy])
        return Moments(self.low, self.high, self.two_valued, self.n, x, y, xx, yy, self.xg, paired=self.paired)

    def take(self, columns: Indices | Bools) -> "Moments":
        sums = (each[columns] for each in (self.n, self.x, self.y, self.xx, self.yy, self.xg))
        return Moments(self.low, self.high, self.two_valued[columns], *sums, paired=self.paired)

    @property
    def ends(self) -> tuple[float, float]:
        """The range of the values: the support, or that of a difference."""
        width = self.high - self.low
        return (-width, width) if self.paired else (self.low, self.high)

    @property
    def mean(self) -> Floats:
        """Of the values, on the data's own scale. NaN for a column with no entries."""
        mean = np.where(self.n > 0, self.n, np.nan)  # worked on in place, since a table may be very wide
        np.divide(self.x - self.y if self.paired else self.x, mean, out=mean)
        mean *= self.high - self.low
        if not self.paired:
            mean += self.low
            np.minimum(mean, self.high, out=mean)
        return mean

    @property
    def variance(self) -> Floats:
        return np.maximum(self.xx - self.x * self.x / self.n, 0) / np.maximum(self.n - 1, 1)

    @property
    def at_ends(self) -> bool:
        """Whether every entry seems to be an end of the support."""
        return bool(self.x[0] == self.xx[0] and ((self.x == self.xx) & (self.y == self.yy)).all())


def check_columns_fit(table: Table) -> None:
    """Call this before making any array with an entry per column."""
    checks.result_fits("the sums", BYTES_PER_COLUMN * table.shape[1], "use fewer columns")


def check_column_copy_fits(table: Table) -> None:
    """Call this before any work that will need a whole column as float64."""
    if table.in_memory:
        checks.result_fits("a copy of one column", 8 * table.shape[0], "use fewer rows")


def declared(table: Table, support: Support) -> tuple[float, float, Bools]:
    """The range, and which columns are declared to take only its two ends."""
    check_columns_fit(table)
    low, high = checks.support_ends(support)
    if table.kinds == "b" and low <= 0 and high >= 1:
        low, high = 0.0, 1.0
    two_valued, unit = np.empty(table.shape[1], dtype=np.bool_), high - low == 1 and low.is_integer()
    two_valued[:] = [isinstance(support, str) or (unit and kind != "f") for kind in table.kinds]
    return low, high, two_valued


def moments(
    table: Table,
    support: Support,
    schedule: Schedule,
    *,
    nan_policy: str | None = None,
    anchor: bool = False,
    row_means: bool = False,
    baseline: Table | None = None,
) -> Moments:
    """Sum and check `table`, or its differences from `baseline`. `anchor` asks for `xg`, and `row_means` for `g` too.

    Differences cannot show that a column is binary, so with a baseline that is taken on trust.
    """
    check_columns_fit(table)
    of_part = partial(_moments_of_part, support, nan_policy, anchor or row_means, row_means and table.in_memory)
    total = table.reduce(of_part, Moments.merged, schedule, baseline)
    if row_means and isinstance(table, DaskTable):  # they stay with the partitions
        total.g = table.viewed(partial(_row_means, support), Schema(table.argument, 1, "f", None, flat=True))
    return total


def _moments_of_part(support: Support, nan_policy: str | None, anchor: bool, row_means: bool, part: Part) -> Moments:
    table, baseline, binary = part.table, part.baseline, isinstance(support, str)
    low, high, two_valued = declared(table, support)
    if part.beside is not None and baseline is not None:
        beside = part.beside
        if table.kinds != beside.kinds:  # bools narrow the support only if both are bools
            table, beside = (replace(each, kinds=each.kinds.replace("b", "u")) for each in (table, beside))
        low, high, baseline_two_valued = declared(beside, support)
        two_valued = declared(table, support)[2] & baseline_two_valued
        if binary or not checks.all_within(baseline, low, high):
            moments(beside, support, part.schedule, nan_policy=nan_policy)  # which judges gaps, and words the error

    (n, m), gaps = table.shape, nan_policy == "omit"
    kept_rows = n if row_means or (anchor and table.sparse) else 0
    checks.result_fits("the sums", BYTES_PER_COLUMN * m + 16 * kept_rows, 'use method="union" for so many rows')
    sums, g = np.empty((6, m)), np.empty(n) if row_means else None
    result = Moments(low, high, two_valued, *sums, paired=baseline is not None, g=None if g is None else as_table(g))
    with part.schedule.job(n * m, n * m * costs.MOMENTS) as job:
        try:
            if table.sparse:
                sparse_moments(table.data, low, high, baseline, anchor, gaps, sums, g)
            else:
                dense_moments(table.source(), low, high, baseline, anchor, gaps, sums, g, job.crew())
            good = not binary or result.paired or result.at_ends
        except BadEntry:
            good = False
    if not good:
        cure = FILL_OR_OMIT if nan_policy else "drop or fill it"
        if nan_policy and (m > 1 or result.paired or table.argument == "baseline"):
            cure += PAIRS_ROWS
        raise table.bad_entry(low, high, gaps=gaps, binary=binary, gap_cure=cure)
    if not (part.is_whole or anchor or two_valued.all()):  # the moments of two-valued columns hold their counts
        has_gaps = bool(result.n.min() < n)
        result.summaries = Summaries.of_table(table, *result.ends, part.schedule, baseline=baseline, gaps=has_gaps)
    return result


def _row_means(support: Support, table: Table) -> Table:
    return cast("Table", moments(table, support, Schedule(1), row_means=True).g)


# The moments of a sparse table: those of its stored entries, and those of all its zeros at once.


def sparse_moments(
    matrix: Foreign,
    low: float,
    high: float,
    baseline: Floats | None,
    anchor: bool,
    gaps: bool,
    out: Floats,
    row_means: Floats | None,
) -> None:
    """What `_kernels.moments.dense_moments` does, for a canonical CSC or CSR matrix."""
    n, m = matrix.shape
    n_stored = np.diff(matrix.indptr) if matrix.format == "csc" else _column_sums(matrix, np.ones(len(matrix.data)))
    n_zeros = n - n_stored
    only_ones = baseline is None and not anchor and bool((matrix.data == 1).all())  # then the counts give every sum
    entries = np.asarray(matrix.data[:1] if only_ones else matrix.data, np.float64)
    if (entries < low).any() or (entries > high).any() or (n_zeros.any() and not low <= 0 <= high):
        raise BadEntry

    width, sums_of_stored = high - low, partial(_sums_of_stored, matrix, n_stored)
    if baseline is None:
        out[:5] = _sums_of_equal(1, n_stored, low, high) if only_ones else sums_of_stored(entries, low, high)
        out[:5] += _sums_of_equal(0, n_zeros, low, high)
    else:
        # A zero's terms depend on its row. So sum them over all rows, and take out the rows that have an entry.
        beside = baseline[matrix.indices] if matrix.format == "csc" else np.repeat(baseline, np.diff(matrix.indptr))
        terms = _terms(-baseline, -width, width)
        all_zeros = np.array([np.count_nonzero(~np.isnan(baseline)), *(term.sum() for term in terms)])
        zeros = np.maximum(all_zeros[:, None] - sums_of_stored(-beside, -width, width), 0)
        out[:5] = sums_of_stored(entries - beside, -width, width) + np.where(n_zeros > 0, zeros, 0)
    if not gaps and (out[0] < n).any():
        raise BadEntry

    out[5] = 0
    if anchor:
        scaled, x_of_zero = _with_entries(matrix, entries / width), -low / width
        means = scaled @ np.ones(m) / m + x_of_zero
        out[5] = means @ scaled + x_of_zero * means.sum()
        if row_means is not None:
            row_means[:] = means


def _terms(values: Floats, low: float, high: float) -> Iterator[Floats]:
    """x, y, x^2 and y^2 for each value, or zeros if it is NaN. Each is valid only until the next is taken.

    y is not taken as 1 - x, which would lose its digits near the top of the support.
    """
    missing = np.isnan(values)
    x, y = values - low, high - values
    for term in x, y:
        term /= high - low
        term[missing] = 0
        yield term
    for term in x, y:
        yield np.square(term, out=term)


def _sums_of_equal(value: float, counts: Array, low: float, high: float) -> Floats:
    """The `counts` of `value` in each column, and the column sums of its `_terms`."""
    if not counts.any():  # `value` may then be so far outside the support that its terms overflow
        return np.zeros((5, len(counts)))
    x, y = (value - low) / (high - low), (high - value) / (high - low)
    return np.outer([1, x, y, x * x, y * y], counts)


def _sums_of_stored(matrix: Foreign, n_stored: Array, values: Floats, low: float, high: float) -> Floats:
    """The same for `values`, which stand in for the stored entries. A NaN is not counted."""
    missing = np.isnan(values)
    counts = n_stored - _column_sums(matrix, missing.astype(np.float64)) if missing.any() else n_stored
    return np.array([counts, *(_column_sums(matrix, term) for term in _terms(values, low, high))])


def _column_sums(matrix: Foreign, entries: Floats) -> Floats:
    return np.ravel(_with_entries(matrix, entries).sum(axis=0))


def _with_entries(matrix: Foreign, entries: Floats) -> Foreign:
    """A shallow copy shares the indices, which SciPy's constructors would scan or convert."""
    replaced = copy.copy(matrix)
    replaced.data = entries
    return replaced
