"""Units that a label for each row defines. Their laws may differ, so only the family `Slabwise` may bound them."""

from abc import abstractmethod

import numpy as np

from .._engine import checks
from .._engine.dask_table import Column
from .._engine.moments import Moments
from .._engine.partitions import Partition
from .._engine.table import Table, as_table
from .._engine.threads import cached_property
from .._engine.types import Floats, Foreign, Support
from .baselines import Baseline
from .units import Units
from .weighted import Weighted

CONSTANT_RANGE = 1e-13  # of their size: means that differ by no more may differ by rounding alone


class Labelled(Units):
    keeps_values = keeps_mean = same_law = False

    def __init__(self, rows: Table, count: int, support: Support, partition: Partition):
        super().__init__(rows, count, support)
        self.partition = partition

    @abstractmethod
    def weighted(self, entries: Foreign) -> Weighted:
        """The units of some columns: an array, in which NaN is a missing entry, or a sparse matrix with none."""

    def moments(self, row_sums: Moments, baseline: Baseline) -> Moments:
        raise AssertionError("the bounds for i.i.d. rows do not hold for these units")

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

    def __init__(self, rows: Table, support: Support, partition: Partition):
        super().__init__(rows, len(partition.labels), support, partition)
        fewest, most = int(partition.sizes.min()), int(partition.sizes.max())
        self.equal = fewest == most
        sizes = f"{most:,}" if self.equal else f"{fewest:,} to {most:,}"
        self.description = f"i.i.d. groups of rows (here {self.count:,}, of size {sizes})"

    @property
    def effective_count(self) -> float:
        """Satterthwaite's, in the worst case, where a group's total varies in proportion to its size."""
        if self.equal:
            return self.count
        variances = np.square(self.partition.sizes / self.rows.shape[0])
        return float(variances.sum() ** 2 / (variances @ variances))

    def weighted(self, entries: Foreign) -> Weighted:
        totals, counts = self.totals(entries)
        return Weighted(totals / np.maximum(counts, 1), counts)

    @cached_property
    def table(self) -> Table:
        """What the bootstrap flips. It has the groups' means only if they are equal; see `_contributions`."""
        m = self.rows.shape[1]
        checks.result_fits("the groups' means", 8 * self.count * m, "use fewer columns")
        contributions = np.empty((self.count, m))
        for columns, slab in self.rows.slabs():
            contributions[:, columns] = self._contributions(slab)
        return Table(self.rows.argument, contributions, (self.count, m), "f", self.rows.names)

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

    def weights(self) -> Floats:
        return np.full(self.count, 1 / self.count)

    def means_of(self, baseline: Baseline) -> Floats | None:
        rows = baseline.rows()
        return None if rows is None else self._contributions(as_table(rows)).ravel()


class Strata(Labelled):
    """Independent rows, weighed so that every stratum counts equally."""

    def __init__(self, rows: Table, support: Support, partition: Partition):
        super().__init__(rows, rows.shape[0], support, partition)
        self.description = f"independent rows in fixed strata (here {len(partition.labels):,})"

    def weighted(self, entries: Foreign) -> Weighted:
        if not isinstance(entries, np.ndarray):
            entries = entries.toarray()
        counts = self.totals(entries)[1]
        weights = (1 / np.maximum(counts, 1))[self.partition.codes]
        gaps = np.isnan(entries)
        if not gaps.any():
            return Weighted(entries, weights)
        return Weighted(np.where(gaps, 0, entries), np.where(gaps, 0, weights))

    def refuse_empty(self, entries: Floats, first_column: int) -> None:
        """A column with no entries at all is left to get the whole support, as it does without strata."""
        counts = self.totals(entries)[1]
        for stratum, j in np.argwhere((counts == 0) & counts.any(0))[:1].tolist():
            raise ValueError(
                f"stratum {self.partition.labels[stratum]!r} has no usable entry for "
                f"{self.rows.label(first_column + j)}, and would silently leave the average; drop that stratum or "
                'that column, or pass nan_policy="worst-case"'
            )

    @property
    def table(self) -> Table:
        raise AssertionError("the bootstrap is not offered for strata")

    def weights(self) -> Floats:
        return (1 / self.partition.sizes / len(self.partition.labels))[self.partition.codes]

    def means_of(self, baseline: Baseline) -> "Column | None":
        return baseline.rows()
