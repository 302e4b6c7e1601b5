"""Columns, or their differences from a baseline, with no declared support. All that it gives is asymptotic."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from ..._engine.dask_table import Column, DaskTable, Part
from ..._engine.table import Table, as_table
from ..._engine.threads import cached_property
from ..._engine.types import Bools, Floats, Indices
from ..bootstrap.spread import Spread
from ..intervals import Intervals
from ..notes import assumes
from ..spending import Share
from .base import Family

CONSTANT_RANGE = 1e-10  # of the values' size: a range under this may be nothing but rounding


class Unbounded(Family):
    """Student's t, with an allowance for skew.

    With no support to bound what has not been seen yet, a constant column says nothing about its mean: its limits
    are infinite, and no test rejects.
    """

    def intervals(self, share: Share) -> Intervals:
        return self.intervals_at(self.spread.critical_value(share.level))

    @np.errstate(over="ignore")  # an infinite limit is valid
    def intervals_at(self, critical_value: float) -> Intervals:
        mean = self.spread.mean
        lower, upper = np.full(len(mean), -math.inf), np.full(len(mean), math.inf)
        if self.side != "upper":
            lower = mean - self.spread.margin(critical_value, 1)
        if self.side != "lower":
            upper = mean + self.spread.margin(critical_value, -1)
        return self.baseline.with_own_column_zero(Intervals(mean, lower, upper).minus(self.baseline.constant))

    def statistics(self) -> Floats:
        """For each member, the critical value at which its interval just reaches 0."""
        return replace(self.spread, mean=self.mean).statistics(self.side)

    def pvalues(self) -> Floats:
        return self.options.n_sides * self.spread.tail(self.statistics())

    def pvalues_against(self, column: int) -> Floats:
        spread = self._spread_from(self.units.table.only(column).as_column())
        return spread.tail(spread.statistics(self.side))

    @property
    def mean(self) -> Floats:
        return self.spread.mean - self.baseline.constant

    @property
    def informative(self) -> Bools:
        return self.spread.root > 0

    @cached_property
    def spread(self) -> Spread:
        return self._spread_from(self.units.means_of(self.baseline))

    def _spread_from(self, baseline: "Column | None") -> Spread:
        spread = Spread.of_units(self.units, baseline, self.options.schedule)
        spread.root[self._nearly_constant(spread, baseline)] = 0
        return spread

    @np.errstate(over="ignore", under="ignore")
    def _nearly_constant(self, spread: Spread, baseline: "Column | None") -> Indices:
        """The columns that seem to vary, although they or their differences from `baseline` are constant."""
        baseline_size = baseline_root = 0.0
        if baseline is not None:
            alone = as_table(baseline)
            baseline_root = Spread.of_units(self.units, None, self.options.schedule, alone).root[0]
            baseline_size = np.abs(_extremes(alone, [0], None)).max()
        # A constant difference has a root near 0, and a constant column has the baseline's. Only those are read.
        slack = 2 * CONSTANT_RANGE * math.sqrt(spread.n) * (np.abs(spread.mean) + baseline_size)
        suspects = np.flatnonzero(
            (spread.root > 0) & (np.minimum(spread.root, np.abs(spread.root - baseline_root)) <= slack)
        )
        if len(suspects) == 0:
            return suspects
        extremes = _extremes(self.units.table, suspects.tolist(), baseline)
        size = np.abs(extremes[:, :2]).max(1)
        constant = extremes[:, 0] + extremes[:, 1] <= CONSTANT_RANGE * size
        constant_difference = extremes[:, 2] + extremes[:, 3] <= CONSTANT_RANGE * np.maximum(size, baseline_size)
        return suspects[np.flatnonzero(constant | constant_difference)]

    @property
    def bound_name(self) -> str:
        return "t"

    def assumptions(self) -> tuple[str, ...]:
        return (assumes(self.units.description, "finite variances"),)


@np.errstate(over="ignore")
def _extremes(table: Table, columns: list[int], baseline: "Column | None") -> Floats:
    """A row for each of `columns`: the largest of x, of -x, of x minus the baseline, and of the baseline minus x."""
    if isinstance(table, DaskTable):
        return table.reduce(partial(_extremes_of_part, columns), np.maximum, baseline)
    assert not isinstance(baseline, DaskTable)
    extremes = np.empty((len(columns), 4))
    for k, j in enumerate(columns):
        column = table.column(j)
        differences = column if baseline is None else column - baseline
        extremes[k] = column.max(), -column.min(), differences.max(), -differences.min()
    return extremes


def _extremes_of_part(columns: list[int], part: Part) -> Floats:
    return _extremes(part.table, columns, part.baseline)
