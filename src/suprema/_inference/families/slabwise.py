"""Columns, or their differences from a baseline, when the rows as they stand are not what a bound may read.

Gaps may have to be filled with an end of the support, and rows averaged by group or weighed by stratum. That makes a
new table, so it is made for one slab of columns at a time. Where its rows are i.i.d., a plain family bounds them.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._engine.moments import Moments
from ..._engine.schedule import Schedule
from ..._engine.table import Table
from ..._engine.threads import cached_property
from ..._engine.types import Bools, Floats, Foreign, Integers, Side
from .. import spending
from ..baselines import NO_BASELINE, Baseline
from ..bootstrap.spread import Spread
from ..intervals import Intervals
from ..labelled_units import Groups, Labelled, Strata
from ..notes import assumptions
from ..options import Options
from ..spending import Share
from ..units import Rows, Units
from ..weighted import WeightedMeans
from .base import Family
from .plain import plain_family, row_moments

SLAB_ENTRIES = 2**19  # 4 MB as floats, of which up to eight copies exist at once
OBSERVED_SIZES = (
    "Each group counts by its observed entries, so a row's place in its group must say nothing of its score."
)


class Slabwise(Family):
    """`row_sums` are the moments of the observed rows, or of their differences from a baseline column."""

    def __init__(self, units: Units, row_sums: Moments, options: Options, baseline: Baseline = NO_BASELINE):
        super().__init__(units, options, baseline)
        self.row_sums, self.low, self.high = row_sums, row_sums.low, row_sums.high
        self.complete = bool(row_sums.n.min() == units.rows.shape[0])
        self.fills = options.nan_policy == "worst-case" and not (self.complete and options.missing_shares is None)
        self.omits = not self.complete and not self.fills
        if self.omits and isinstance(units, Groups) and not units.equal:
            raise ValueError(
                'nan_policy="omit" would reweigh groups of unequal sizes, differently for each column; drop the rows '
                'that have gaps, or pass nan_policy="worst-case"'
            )
        # Omitted gaps leave equal groups unequal.
        self.same_law = units.same_law or (isinstance(units, Groups) and units.equal and not self.omits)

    def intervals(self, share: Share) -> Intervals:
        lower, upper = self._limits(share, self.side)
        # Widened to hold the mean, which is NaN for a column with no entries.
        intervals = Intervals(self.mean.copy(), np.fmin(lower, self.mean), np.fmax(upper, self.mean))
        return self.baseline.with_own_column_zero(intervals)

    def intervals_and_pvalues(self, share: Share) -> tuple[Intervals, Floats]:
        intervals, pvalues = super().intervals_and_pvalues(share)
        # Filling gaps can give a macro-average another sign than `mean`, which then hides the side that was rejected.
        if share.underflows or (self.fills and isinstance(self.units, Strata)):
            return intervals, pvalues
        return intervals.agreeing_with(pvalues <= self.options.n_sides * share.level, self.side), pvalues

    def _limits(self, share: Share, side: Side) -> tuple[Floats, Floats]:
        if self.fills and side == "two-sided":  # each side has a table of its own
            return self._limits(share, "lower")[0], self._limits(share, "upper")[1]
        parts = [
            part.intervals(share) if isinstance(part, Family) else part.limits(share.u)
            for part in self._parts(side, self.baseline)
        ]
        return np.concatenate([part.lower for part in parts]), np.concatenate([part.upper for part in parts])

    def pvalues(self) -> Floats:
        return self._pvalues(self.side, self.baseline)

    def pvalues_against(self, column: int) -> Floats:
        return self._pvalues(self.side, Baseline("a rival", table=self.units.rows.only(column), own=column))

    def _pvalues(self, side: Side, baseline: Baseline) -> Floats:
        if self.fills and side == "two-sided":
            return 2 * np.minimum(self._pvalues("lower", baseline), self._pvalues("upper", baseline))
        return np.concatenate([part.pvalues() for part in self._parts(side, baseline)])

    def _parts(self, side: Side, baseline: Baseline) -> Iterator[Family | WeightedMeans]:
        """What bounds each slab on `side`. A gap counts against the member, so as the other end in the baseline."""
        end, other_end = (self.low, self.high) if side == "lower" else (self.high, self.low)
        base = None if baseline.table is None else baseline.table.dense()
        if self.fills and base is not None:
            base = self._filled(base, None if baseline.own is None else [baseline.own], other_end)
        with self.options.schedule.job(self.n_members, 0) as job:
            for columns, slab in self._slabs(base):
                entries = self._entries(slab, base)
                if self.fills:
                    entries = self._filled(entries, columns, end)
                if self.same_law:
                    yield self._plain_part(entries, slab.kinds, base, baseline, side)
                else:
                    yield self._weighted_part(entries, base, baseline.constant, side, columns.start)
                job.advance(slab.shape[1])

    def _stays_sparse(self, base: Floats | None) -> bool:
        """Whether a sparse table can be bounded, or summed by group, without filling in its zeros."""
        plain_sums = self.complete and not self.fills and (base is None or self.same_law)
        return self.units.rows.sparse and not isinstance(self.units, Strata) and plain_sums

    def _slabs(self, base: Floats | None) -> Iterator[tuple[slice, Table]]:
        rows = self.units.rows
        step = max(1, SLAB_ENTRIES // (self.units.count if self._stays_sparse(base) else rows.shape[0]))
        for start in range(0, self.n_members, step):
            yield slice(start, start + step), rows.take(slice(start, start + step))

    def _entries(self, slab: Table, base: Floats | None) -> Foreign:
        return slab.data if self._stays_sparse(base) else slab.dense()

    def _filled(self, entries: Floats, columns: slice | list[int] | None, end: float) -> Floats:
        """With `end` for every gap, and for every missing repeat among those averaged in `columns` of the table."""
        filled = np.where(np.isnan(entries), end, entries)
        if self.options.missing_shares is not None and columns is not None:
            filled += self.options.missing_shares[:, columns] * (end - filled)
            np.clip(filled, self.low, self.high, out=filled)
        return filled

    def _plain_part(self, entries: Foreign, kinds: str, base: Floats | None, baseline: Baseline, side: Side) -> Family:
        binary = isinstance(self.options.support, str) and self.units.same_law
        options = Options(
            alpha=self.options.alpha,
            side=side,
            support="binary" if binary else (self.low, self.high),
            schedule=Schedule(self.options.schedule.workers),
        )
        table = self._table_of_units(entries, kinds)
        if base is not None and baseline.table is not None:
            baseline = replace(baseline, table=self._table_of_units(base, baseline.table.kinds), own=None)
        return plain_family(Rows(table, options.support), options, baseline, row_moments(table, options, baseline))

    def _table_of_units(self, entries: Foreign, kinds: str) -> Table:
        if isinstance(self.units, Groups):
            # Rounding can carry a mean just past the support.
            entries, kinds = np.clip(self.units.weighted(entries).values, self.low, self.high), "f"
        # Bools would narrow the support of a slab that has no other columns.
        return Table(self.units.rows.argument, entries, entries.shape, kinds.replace("b", "u"))

    def _weighted_part(
        self, entries: Foreign, base: Floats | None, constant: float, side: Side, first_column: int
    ) -> WeightedMeans:
        assert isinstance(self.units, Labelled)
        low, high = self.low, self.high
        if base is not None:
            entries, low, high = entries - base, low - high, high - low
        if self.omits and isinstance(self.units, Strata):
            self.units.refuse_empty(entries, first_column)
        return WeightedMeans(self.units.weighted(entries), low, high, constant, side, self.options.schedule)

    @cached_property
    def mean(self) -> Floats:
        """Of the observed entries."""
        sums, width = self.row_sums, self.high - self.low
        base = None if self.baseline.table is None else self.baseline.table.dense()
        if isinstance(self.units, Strata):
            slabs = (slab.dense() if base is None else slab.dense() - base for _, slab in self._slabs(base))
            mean = np.concatenate([self.units.weighted(entries).average() for entries in slabs])
        else:
            n = np.where(self.informative, sums.n, np.nan)
            mean = self.low + width * (sums.x / n) if base is None else (sums.x - sums.y) / n * width
        if base is None:
            mean = np.clip(mean, self.low, self.high)
        return mean - self.baseline.constant

    @property
    def informative(self) -> Bools:
        return self.row_sums.n > 0

    def assured_means(self, direction: int) -> Floats | None:
        if not self.fills and not self.omits:
            return None
        # These only rank the columns, and no answer relies on them, so they cost no alpha.
        share = spending.equally(self.options.alpha, self.n_members)
        return self._limits(share, "lower")[0] if direction > 0 else -self._limits(share, "upper")[1]

    @cached_property
    def spread(self) -> Spread:
        return Spread.of_units(self.units, self.units.means_of(self.baseline), self.options.schedule)

    @property
    def bound_name(self) -> str:
        part = next(self._parts(self.side, NO_BASELINE))
        return part.bound_name if isinstance(part, Family) else "weighted"

    def assumptions(self) -> tuple[str, ...]:
        units = self.units
        notes = list(
            assumptions(self.row_sums, binomial=units.same_law, gaps=self.options.omits_gaps, rows=units.description)
        )
        if isinstance(units, Strata):
            notes.append("Each mean is a macro-average: every stratum counts equally.")
        elif self.omits and isinstance(units, Groups):
            notes.append(OBSERVED_SIZES)
        elif not self.same_law:
            notes.append("The limits are for the row average at these group sizes; other sizes may have another.")
        if self.options.nan_policy == "worst-case":
            notes.append("The limits hold whatever the missing entries are. The means shown leave them out.")
        return *notes, *self.options.notes_on_picking()

    @property
    def n_rows(self) -> Integers | None:
        return None if self.options.nan_policy == "raise" else self.row_sums.n.astype(np.int64)
