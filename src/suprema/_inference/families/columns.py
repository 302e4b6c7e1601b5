"""The means of the columns themselves, on a finite support."""

import math

import numpy as np

from ..._engine.gaffke import Gaffke, Summaries
from ..._engine.moments import Moments, moments
from ..._engine.schedule import Schedule
from ..._engine.threads import cached_property
from ..._engine.types import Floats
from .. import spending
from ..baselines import NO_BASELINE
from ..betting import betting_upper
from ..default_bound import FromRows
from ..distinct import Distinct, scattered
from ..intervals import Intervals, on_data_scale
from ..limits import MOMENT, UpperLimit, column_intervals
from ..notes import range_notes
from ..options import Options
from ..units import Rows, Units
from .base import Family
from .bounded import Bounded


class Columns(Bounded):
    """Each column has the default bound."""

    def _intervals_of_units(self, u: float) -> Intervals:
        return Intervals.holding(self._column_means, *self.bound.limits(u, self.side))

    @cached_property
    def _column_means(self) -> Floats:
        sums = self.row_sums
        return np.minimum(sums.low + (sums.high - sums.low) * self._per_row(sums.x), sums.high)

    @cached_property
    def mean(self) -> Floats:
        return self._column_means - self.baseline.constant

    def assured_means(self, direction: int) -> Floats | None:
        if self.row_sums.n.min() == self.units.rows.shape[0]:
            return None
        # These only rank the columns, and no answer relies on them, so they cost no alpha.
        u = spending.equally(self.options.alpha, self.n_members).u
        if direction > 0:
            return column_intervals(Distinct(self.sums), "lower", u, MOMENT).lower
        return -column_intervals(Distinct(self.sums), "upper", u, MOMENT).upper


class SummarisedColumns(Columns):
    """The same, read in one pass. Gaffke's summaries give the means too, so the moments wait until they are wanted."""

    def __init__(self, units: Rows, summaries: Summaries, options: Options):
        Family.__init__(self, units, options, NO_BASELINE)
        self._summaries = summaries
        self.bound = FromRows(Gaffke(summaries.low, summaries.high, summaries, units.table, None, options.schedule))

    @cached_property
    def row_sums(self) -> Moments:
        options = self.options
        return moments(
            self.units.rows, options.support, Schedule(options.schedule.workers), nan_policy=options.gap_policy
        )

    @cached_property
    def _column_means(self) -> Floats:
        return self._summaries.mean

    @property
    def _n_entries(self) -> Floats:
        return self._summaries.n

    def assumptions(self, *, two_values_used: bool = True) -> tuple[str, ...]:
        notes = range_notes(self._summaries.low, self._summaries.high, self.options.omits_gaps)
        return *notes, *self.options.notes_on_picking()


class NamedColumns(Columns):
    """Each column is bounded from its sums alone, by the `limit` that the user named."""

    def __init__(self, units: Units, row_sums: Moments, options: Options, limit: UpperLimit):
        super().__init__(units, row_sums, options)
        self._limit = limit

    def _intervals_of_units(self, u: float) -> Intervals:
        return column_intervals(Distinct(self.sums), self.side, u, self._limit)

    @property
    def bound_name(self) -> str:
        return self._limit.name

    def assumptions(self, *, two_values_used: bool = True) -> tuple[str, ...]:
        return super().assumptions(two_values_used=self._limit.needs_two_values)


class BettingColumns(Columns):
    """Each column is read again, since the bets need its entries in order."""

    def _intervals_of_units(self, u: float) -> Intervals:
        observed = self.informative
        sums = self.sums.take(observed)
        mirrored_upper = math.inf if self.side == "upper" else self._uppers(u, zero=sums.high, one=sums.low)
        upper = math.inf if self.side == "lower" else self._uppers(u, zero=sums.low, one=sums.high)
        parts = zip(on_data_scale(sums, mirrored_upper, upper), (math.nan, sums.low, sums.high), strict=True)
        return Intervals(*(scattered(part, observed, if_empty) for part, if_empty in parts))

    def _uppers(self, u: float, zero: float, one: float) -> Floats:
        """For each column with entries, rescaled so that the ends of the support named go to 0 and 1."""
        uppers = []
        for j in np.flatnonzero(self.informative).tolist():
            x = (self.units.table.column(j) - zero) / (one - zero)
            uppers.append(betting_upper(x[~np.isnan(x)], u))
        return np.array(uppers)

    @property
    def bound_name(self) -> str:
        return "betting"

    def assumptions(self, *, two_values_used: bool = True) -> tuple[str, ...]:
        in_order = "Assumes rows in the order drawn: sorting them voids this bound."
        return *super().assumptions(two_values_used=False), in_order
