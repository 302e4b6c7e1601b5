"""Each column's mean minus a baseline's, on a finite support."""

from ..._engine.moments import Moments, moments, paired_moments
from ..._engine.table import Table
from ..._engine.threads import cached_property
from ..._engine.types import Floats
from ..intervals import Intervals
from ..options import Options
from .bounded import Bounded
from .columns import Columns


class ConstantDifferences(Columns):
    def _intervals_of_units(self, u: float) -> Intervals:
        return super()._intervals_of_units(u).minus(self.baseline.constant)


class PairedDifferences(Bounded):
    """In its sums, x is half of 1 + the difference over the width of the support."""

    def _intervals_of_units(self, u: float) -> Intervals:
        return Intervals.holding(self.mean.copy(), *self.bound.limits(u, self.side))

    @cached_property
    def mean(self) -> Floats:
        sums = self.row_sums
        return self._per_row(sums.x - sums.y) * (sums.high - sums.low)


def moments_of_differences(table: Table, baseline: Table, options: Options) -> Moments:
    if isinstance(options.support, str):  # only to check: differences cannot show that a column is binary
        moments(table, options.support, options.schedule, nan_policy=options.gap_policy)
    return paired_moments(table, baseline, options.support, options.schedule, options.gap_policy)
