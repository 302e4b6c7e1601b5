"""The column sums that every bound on a mean is made from."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from .._kernels.moments import dense_moments
from .._kernels.runtime import BadEntry
from . import checks, costs
from .dask_table import Column, DaskTable, Part, Schema
from .gaffke import Summaries
from .schedule import Schedule
from .sparse_moments import sparse_moments
from .table import FILL_OR_OMIT, Table, as_table
from .types import Bools, Floats, Indices, Support

BYTES_PER_COLUMN = 120  # the sums, and the limits made from them
PAIRS_ROWS = ". Calls that compare models pair their rows, so even then two models need rows in common"


@dataclass
class Moments:
    """Per column, sums of x (the data rescaled to [0, 1]) and of y = 1 - x, over `n` entries.

    `n` is 0 for a column whose entries are all missing.
    With g the row mean of x, `xg` has the sums of x times g, and `g` the means themselves, if they were asked for.
    A dask table gives Gaffke's `summaries` of the same values in the same pass, where a default bound needs them.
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
    g: "Column | None" = None
    summaries: Summaries | None = field(default=None, kw_only=True)

    def merged(self, other: "Moments") -> "Moments":
        """The sums over the rows of both, without `g`."""
        sums = {name: getattr(self, name) + getattr(other, name) for name in ("n", "x", "y", "xx", "yy", "xg")}
        summaries = (
            None if self.summaries is None or other.summaries is None else self.summaries.merged(other.summaries)
        )
        return replace(self, **sums, g=None, summaries=summaries)

    def mirrored(self) -> "Moments":
        """The sums for 1 - x, whose upper bounds are lower bounds for x."""
        return Moments(self.low, self.high, self.two_valued, self.n, self.y, self.x, self.yy, self.xx, self.xg)

    def take(self, columns: Indices | Bools) -> "Moments":
        sums = (each[columns] for each in (self.n, self.x, self.y, self.xx, self.yy, self.xg))
        return Moments(self.low, self.high, self.two_valued[columns], *sums)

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
    if not isinstance(table, DaskTable):
        checks.result_fits("a copy of one column", 8 * table.shape[0], "use fewer rows")


def declared(table: Table, support: Support) -> tuple[float, float, Bools]:
    """The range, and which columns are declared to take only its two ends."""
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
    baseline: "Column | None" = None,
) -> Moments:
    """Sum and check `table`. With a `baseline`, x is half of 1 + the rescaled difference from it.

    `anchor` asks for `xg`, and `row_means` for `g` too.
    """
    check_columns_fit(table)
    if isinstance(table, DaskTable):
        of_part = partial(_moments_of_part, support, nan_policy, anchor or row_means)
        total = table.reduce(of_part, Moments.merged, baseline, progress=schedule.progress)
        if row_means:
            total.g = table.viewed(partial(_row_means, support), Schema(table.argument, 1, "f", None, flat=True))
        return total
    assert not isinstance(baseline, DaskTable)
    (n, m), gaps, anchor = table.shape, nan_policy == "omit", anchor or row_means
    kept_rows = n if row_means or (anchor and table.sparse) else 0
    checks.result_fits("the sums", BYTES_PER_COLUMN * m + 16 * kept_rows, 'use method="union" for so many rows')
    low, high, two_valued = declared(table, support)
    sums, g = np.empty((6, m)), np.empty(n) if row_means else None
    result = Moments(low, high, two_valued, sums[0], sums[1], sums[2], sums[3], sums[4], sums[5], g)
    binary = isinstance(support, str)
    with schedule.job(n * m, n * m * costs.MOMENTS) as job:
        try:
            if table.sparse:
                sparse_moments(table.data, low, high, baseline, anchor, gaps, sums, g)
            else:
                dense_moments(table.source(), low, high, baseline, anchor, gaps, sums, g, job.crew())
            good = not binary or baseline is not None or result.at_ends
        except BadEntry:
            good = False
    if not good:
        cure = FILL_OR_OMIT if nan_policy else "drop or fill it"
        if nan_policy and (m > 1 or baseline is not None or table.argument == "baseline"):
            cure += PAIRS_ROWS
        raise table.bad_entry(low, high, gaps=gaps, binary=binary, gap_cure=cure)
    return result


def paired_moments(
    table: Table, baseline: Table, support: Support, schedule: Schedule, nan_policy: str | None
) -> Moments:
    """The moments of the differences, on the range that the table and the baseline share."""
    if isinstance(table, DaskTable):
        of_part = partial(_paired_moments_of_part, support, nan_policy)
        return table.reduce(of_part, Moments.merged, baseline.as_column(), progress=schedule.progress)
    if table.kinds != baseline.kinds:  # bools narrow the support only if both are bools
        table, baseline = (replace(each, kinds=each.kinds.replace("b", "u")) for each in (table, baseline))
    rows, (low, high, two_valued) = baseline.column(0), declared(baseline, support)
    if isinstance(support, str) or not checks.all_within(rows, low, high):
        moments(baseline, support, schedule, nan_policy=nan_policy)  # which judges gaps, and words the error
    sums = moments(table, support, schedule, nan_policy=nan_policy, baseline=rows)
    if not two_valued[0]:
        sums.two_valued[:] = False
    return sums


def range_of_values(sums: Moments, paired: bool) -> tuple[float, float]:
    width = sums.high - sums.low
    return (-width, width) if paired else (sums.low, sums.high)


def _moments_of_part(support: Support, nan_policy: str | None, anchor: bool, part: Part) -> Moments:
    sums = moments(part.table, support, Schedule(1), nan_policy=nan_policy, anchor=anchor, baseline=part.baseline)
    return sums if anchor else _with_summaries(sums, part)


def _paired_moments_of_part(support: Support, nan_policy: str | None, part: Part) -> Moments:
    assert part.beside is not None
    return _with_summaries(paired_moments(part.table, part.beside, support, Schedule(1), nan_policy), part)


def _with_summaries(sums: Moments, part: Part) -> Moments:
    if sums.two_valued.all():  # the moments hold their counts
        return sums
    low, high = range_of_values(sums, paired=part.beside is not None)
    gaps = bool(sums.n.min() < part.table.shape[0])
    summaries = Summaries.of_table(part.table, low, high, Schedule(1), baseline=part.baseline, gaps=gaps)
    return replace(sums, summaries=summaries)


def _row_means(support: Support, table: Table) -> Table:
    means = moments(table, support, Schedule(1), row_means=True).g
    assert means is not None
    return as_table(means)
