"""Groups and strata, and limits and tests for a weighted average of independent units whose laws may differ.

docs/theory/groups.md has the proof. Gaffke's bound, Clopper-Pearson and the sign test do not cover such an average.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from ..._core import checks
from ..._core.parallel import Schedule, cached_property
from ..._core.partitions import Partition
from ..._core.table import Table
from ..._core.types import Bools, Floats, Foreign, Side
from ..._kernels import weighted as kernels
from .._multiple import Share
from .limits import ROUNDING, Limits

CONSTANT_RANGE = 1e-13  # of their size: means that differ by no more may differ by rounding alone
SECONDS_PER_UNIT = 4e-8  # of one search; it decides only how many threads a call is worth
ROWS_WORTH_TALLYING = 10  # in a stratum, on average: its three tallies cost as much as about this many rows
MOST_TALLIED_ENTRIES = 2**31  # each takes a byte, in up to three copies


class Weighted(NamedTuple):
    """A row of `values` for each unit. `weights` has a column for each of theirs, or one for all; 0 means absent.

    With `copies`, which has the shape of `values`, each entry stands for that many units that came out alike.
    """

    values: Floats
    weights: Floats
    copies: Floats | None = None

    def average(self) -> Floats:
        """NaN for a column with no units."""
        weights = self.weights if self.copies is None else self.weights * self.copies
        totals = weights.sum(0)
        average: Floats = (self.values * (weights / np.where(totals > 0, totals, np.nan))).sum(0)
        return average


class WeightedMeans:
    """The weighted averages of the true means of `units`, whose values lie from `low` to `high`, minus `constant`."""

    def __init__(self, units: Weighted, low: float, high: float, constant: float, side: Side, schedule: Schedule):
        self.units, self.low, self.high, self.constant, self.side = units, low, high, constant, side
        self.width, self.schedule = high - low, schedule.quiet()
        self.copies = None if units.copies is None else np.ascontiguousarray(units.copies.T)

    def limits(self, share: Share) -> Limits:
        """Each fails with probability at most `share.level`."""
        u, mean, rounding = share.u, self.units.average(), ROUNDING * max(abs(self.low), abs(self.high))
        lower, upper = np.full(len(mean), self.low), np.full(len(mean), self.high)
        if self.side != "upper":
            lower = np.maximum(lower, self.low + (self.width * self._lower_limits(self.low, u) - rounding))
        if self.side != "lower":
            upper = np.minimum(upper, self.high - (self.width * self._lower_limits(self.high, u) - rounding))
        return Limits(mean, lower, upper).minus(self.constant)

    def pvalues(self) -> Floats:
        """Of "it is 0". The side "lower" tests for averages above that, and "upper" for those below."""
        if self.side == "two-sided":
            return 2 * np.minimum(self._pvalues(self.low, 1), self._pvalues(self.high, -1))
        return self._pvalues(self.low, 1) if self.side == "lower" else self._pvalues(self.high, -1)

    def _lower_limits(self, end: float, u: float) -> Floats:
        return lower_limits(self._distances_from(end), self.units.weights.T, u, self.schedule, self.copies)

    def _pvalues(self, end: float, direction: int) -> Floats:
        mean = direction * (self.constant - end) / self.width
        return np.exp(log_pvalues(self._distances_from(end), self.units.weights.T, mean, self.schedule, self.copies))

    def _distances_from(self, end: float) -> Floats:
        """In widths of the support, with a row for each column."""
        distances = np.subtract(self.units.values.T, end, order="C", dtype=np.float64)
        distances /= math.copysign(self.width, self.low + self.width / 2 - end)
        return np.clip(distances, 0, 1, out=distances)


def lower_limits(values: Floats, weights: Floats, u: float, schedule: Schedule, copies: Floats | None = None) -> Floats:
    """For each row of `values`, which lie in [0, 1]. `weights` has a row for each, or one for all."""
    out = np.empty(len(values))
    with schedule.job(0, values.size * SECONDS_PER_UNIT) as job:
        kernels.lower_limits(values, np.ascontiguousarray(weights), copies, u, out, job.crew())
    return out


def log_pvalues(
    values: Floats, weights: Floats, mean: float, schedule: Schedule, copies: Floats | None = None
) -> Floats:
    """For "the weighted average of the true means is at most `mean`"."""
    out = np.empty(len(values))
    with schedule.job(0, values.size * SECONDS_PER_UNIT) as job:
        kernels.log_pvalues(values, np.ascontiguousarray(weights), copies, mean, out, job.crew())
    return out


class Labelled:
    """Rows that each have a label."""

    def __init__(self, partition: Partition):
        self.partition, self.count = partition, len(partition.labels)

    def totals(self, entries: Foreign) -> tuple[Floats, Floats]:
        """For each label and column, the sum and the number of entries. Without gaps, one column of numbers serves."""
        counts = self.partition.sizes.astype(np.float64)[:, None]
        if not isinstance(entries, np.ndarray):
            return (self._membership @ entries).toarray(), counts
        totals = self._membership @ entries
        if not np.isnan(totals).any():
            return totals, counts
        observed = ~np.isnan(entries)
        return self._membership @ np.where(observed, entries, 0), self._membership @ observed

    @cached_property
    def _membership(self) -> Foreign:
        from scipy.sparse import csr_array

        codes = self.partition.codes
        return csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))


class Groups(Labelled):
    """Independent groups of rows, each weighed by its size. Anything may happen inside one."""

    def __init__(self, partition: Partition):
        super().__init__(partition)
        fewest, most = int(partition.sizes.min()), int(partition.sizes.max())
        self.equal = fewest == most
        sizes = f"{most:,}" if self.equal else f"{fewest:,} to {most:,}"
        self.description = f"i.i.d. groups of rows (here {self.count:,}, of size {sizes})"

    @property
    def effective_count(self) -> float:
        """Satterthwaite's, in the worst case, where a group's total varies in proportion to its size."""
        if self.equal:
            return self.count
        variances = np.square(self.partition.sizes / len(self.partition.codes))
        return float(variances.sum() ** 2 / (variances @ variances))

    def weighted(self, entries: Foreign) -> Weighted:
        """The groups of some columns: an array, in which NaN is a missing entry, or a sparse matrix with none."""
        totals, counts = self.totals(entries)
        return Weighted(totals / np.maximum(counts, 1), counts)

    def for_bootstrap(self, rows: Table) -> Table:
        """What the bootstrap flips. It has the groups' means only if they are equal; see `_contributions`."""
        m = rows.shape[1]
        checks.result_fits("the groups' means", 8 * self.count * m, "use fewer columns")
        contributions = np.empty((self.count, m))
        for columns, slab in rows.slabs():
            contributions[:, columns] = self._contributions(slab)
        if not checks.all_finite(contributions):
            raise rows.bad_entry()
        return Table(rows.argument, contributions, (self.count, m), "f", rows.names)

    @np.errstate(over="ignore", invalid="ignore")  # the caller finds the entry to blame
    def _contributions(self, rows: Table) -> Floats:
        """Each group's deviation from the row average, scaled by its relative size, and added back to that average.

        Their plain mean is the row average, and their standard error is the cluster-robust one.
        """
        sizes = self.partition.sizes[:, None]
        means: Floats = self._membership @ rows.dense() / sizes
        if self.equal:
            return means
        average = (means * (sizes / sizes.sum())).sum(0)
        constant = np.ptp(means, axis=0) <= CONSTANT_RANGE * np.abs(average)
        contributions: Floats = average + np.where(constant, 0, means - average) * (sizes / sizes.mean())
        return contributions


class Strata(Labelled):
    """Independent rows, weighed so that every stratum counts equally."""

    @property
    def description(self) -> str:
        return f"independent rows in fixed strata (here {self.count:,})"

    def weighted(self, entries: Foreign) -> Weighted:
        if not isinstance(entries, np.ndarray):
            entries = entries.toarray()
        counts = self.totals(entries)[1]
        weights = (1 / np.maximum(counts, 1))[self.partition.codes]
        gaps = np.isnan(entries)
        if not gaps.any():
            return Weighted(entries, weights)
        return Weighted(np.where(gaps, 0, entries), np.where(gaps, 0, weights))

    def refuse_empty(self, entries: Floats, table: Table, first_column: int) -> None:
        """A column with no entries at all is left to get the whole support, as it does without strata."""
        counts = self.totals(entries)[1]
        for stratum, j in np.argwhere((counts == 0) & counts.any(0))[:1].tolist():
            raise ValueError(
                f"stratum {self.partition.labels[stratum]!r} has no usable entry for "
                f"{table.label(first_column + j)}, and would silently leave the average; drop that stratum or "
                'that column, or pass nan_policy="worst-case"'
            )


class StrataTallies:
    """Pairs of columns whose entries are all ends of the support.

    In one stratum a pair's differences take three values, so the weighted bound needs only how often each occurs.
    """

    def __init__(self, at_top: Bools, strata: Strata, width: float, schedule: Schedule):
        order, self.sizes = strata.partition.rows_by_label(), strata.partition.sizes[:, None]
        self.at_top, self.codes = at_top[order], strata.partition.codes[order]
        self.width, self.schedule = width, schedule
        self.totals = self._counts(np.ones(len(order), np.bool_))

    @classmethod
    def of(cls, table: Table, strata: Strata, low: float, high: float, schedule: Schedule) -> Self | None:
        """None if some entry is neither `low` nor `high`, or if tallies would save little."""
        n, m = table.shape
        if n < ROWS_WORTH_TALLYING * strata.count or n * m > MOST_TALLIED_ENTRIES:
            return None
        at_top = np.empty((n, m), np.bool_)
        for columns, slab in table.slabs():
            entries = slab.dense()
            at_top[:, columns] = entries == high
            if not (at_top[:, columns] | (entries == low)).all():
                return None
        return cls(at_top, strata, high - low, schedule)

    def _counts(self, rows: Bools) -> Floats:
        """For each stratum and column, how many of `rows` are at the top."""
        ends = np.searchsorted(self.codes[rows], np.arange(1, len(self.sizes)))
        return np.array([part.sum(0, np.uint32) for part in np.split(self.at_top[rows], ends)], np.float64)

    def against(self, column: int, share: Share) -> tuple[Limits, Floats]:
        """Lower limits on each column's macro-average minus that of `column`, and p-values for its being above."""
        both = self._counts(self.at_top[:, column])
        wins, losses = self.totals - both, self.totals[:, [column]] - both
        copies = np.concatenate([losses, self.sizes - wins - losses, wins])
        values = np.broadcast_to(np.repeat([-self.width, 0, self.width], len(both))[:, None], copies.shape)
        units = Weighted(values, (copies > 0) / np.tile(self.sizes, (3, 1)), copies)
        means = WeightedMeans(units, -self.width, self.width, 0, "lower", self.schedule)
        limits, pvalues = Limits.holding(*means.limits(share)), means.pvalues()
        return limits if share.underflows else limits.agreeing_with(pvalues <= share.level, "lower"), pvalues
