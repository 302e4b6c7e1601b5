"""What families on a finite support share: their limits and tests are theorems about the sums of the units."""

from abc import abstractmethod

import numpy as np

from ..._engine.dask_table import Column
from ..._engine.moments import Moments, paired_moments
from ..._engine.threads import cached_property
from ..._engine.types import Bools, Floats, Integers
from ..baselines import NO_BASELINE, Baseline
from ..bootstrap.spread import Spread
from ..default_bound import MeanBound, default_bound
from ..intervals import Intervals
from ..notes import assumptions
from ..options import Options
from ..spending import Share
from ..units import Units
from .base import Family

# With this many rows, the spread of two-valued columns comes from their counts, which saves a pass over the table.
MANY_ROWS = 256


class Bounded(Family):
    """`row_sums` are the moments of the rows, or of their differences from a baseline column."""

    def __init__(self, units: Units, row_sums: Moments, options: Options, baseline: Baseline = NO_BASELINE):
        super().__init__(units, options, baseline)
        self.row_sums = row_sums

    @cached_property
    def sums(self) -> Moments:
        """The moments of the units. A bound on the rows would ignore their dependence."""
        return self.units.moments(self.row_sums, self.baseline)

    @cached_property
    def bound(self) -> MeanBound:
        units = self.units
        if self.options.omits_gaps and self.baseline.table is not None:  # `means_of` refuses gaps
            baseline: Column | None = self.baseline.table.as_column()
        else:
            baseline = units.means_of(self.baseline)
        return default_bound(units.table, baseline, self.sums, self.options.schedule, same_law=units.same_law)

    @abstractmethod
    def _intervals_of_units(self, u: float) -> Intervals:
        """Limits that each fail with probability at most exp(-u)."""

    def pvalues(self) -> Floats:
        return self.options.n_sides * self.bound.pvalues(self.baseline.constant, self.side)

    def intervals_and_pvalues(self, share: Share) -> tuple[Intervals, Floats]:
        intervals, pvalues = super().intervals_and_pvalues(share)
        if self.units.same_law and not share.underflows:
            intervals = intervals.agreeing_with(pvalues <= self.options.n_sides * share.level, self.side)
        return intervals, pvalues

    def intervals(self, share: Share) -> Intervals:
        intervals = self._intervals_of_units(share.u)
        if not self.units.keeps_mean:
            intervals = intervals.around(self.spread.mean - self.baseline.constant)
        return self.baseline.with_own_column_zero(intervals)

    def pvalues_against(self, column: int) -> Floats:
        table, options = self.units.table, self.options
        other = table.only(column)
        sums = paired_moments(table, other, self.units.support, options.schedule, options.gap_policy)
        bound = default_bound(table, other.as_column(), sums, options.schedule, same_law=self.units.same_law)
        return bound.pvalues(0, self.side)

    @property
    def informative(self) -> Bools:
        return self._n_entries > 0

    @property
    def _n_entries(self) -> Floats:
        return self.row_sums.n

    def _per_row(self, totals: Floats) -> Floats:
        return totals / np.where(self.informative, self.row_sums.n, np.nan)

    @cached_property
    def spread(self) -> Spread:
        sums = self.row_sums
        if self.units.keeps_values and self.units.count >= MANY_ROWS and sums.low == 0 and sums.two_valued.all():
            return Spread.of_counts(sums, paired=self.baseline.table is not None)
        return Spread.of_units(self.units, self.units.means_of(self.baseline), self.options.schedule)

    @property
    def bound_name(self) -> str:
        return "gaffke" if self.options.method == "gaffke" else self.bound.name

    def assumptions(self, *, two_values_used: bool = True) -> tuple[str, ...]:
        binomial = two_values_used and self.units.keeps_values
        notes = assumptions(self.row_sums, binomial=binomial, gaps=self.options.omits_gaps, rows=self.units.description)
        return *notes, *self.options.notes_on_picking()

    @property
    def n_rows(self) -> Integers | None:
        return self._n_entries.astype(np.int64) if self.options.omits_gaps else None
