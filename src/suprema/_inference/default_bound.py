"""The default limits and tests for a mean, or for a paired difference. docs/theory/gaffke.md has the proofs.

Gaffke's bound serves units that all have the same law. It is false for an average of unequal means, so other units
get the moment bound, which holds for that too.
"""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from .._engine.dask_table import Column, DaskTable
from .._engine.gaffke import Gaffke, Summaries
from .._engine.moments import Moments, range_of_values
from .._engine.schedule import Schedule
from .._engine.table import Table
from .._engine.threads import cached_property
from .._engine.types import Floats, Side
from .distinct import Distinct, wins_and_losses
from .limits import MOMENT, intervals_of_sums
from .pvalues import constant_pvalues, paired_pvalues


class MeanBound(ABC):
    """For each column, on the data's own scale. One with no entries gets the whole range, and the p-value 1."""

    name: str

    @abstractmethod
    def limits(self, u: float, side: Side) -> tuple[Floats, Floats]:
        """Lower and upper limits that each fail with probability at most exp(-u). One not asked for is the end."""

    @abstractmethod
    def pvalues(self, null: float, side: Side) -> Floats:
        """For "the mean is `null`", which is 0 for differences. With two sides the caller doubles it."""


class FromRows(MeanBound):
    """Gaffke's bound, for any values."""

    name = "gaffke"

    def __init__(self, gaffke: Gaffke):
        self._gaffke = gaffke

    def limits(self, u: float, side: Side) -> tuple[Floats, Floats]:
        return self._gaffke.limits(u, side)

    def pvalues(self, null: float, side: Side) -> Floats:
        return self._gaffke.pvalues(null, side)


class FromMoments(MeanBound):
    """The moment bound. If `paired`, x in the sums is half of 1 + the difference over the width of the support."""

    name = "moment"

    def __init__(self, sums: Moments, paired: bool):
        self._sums, self._paired = sums, paired
        self._low, self._high = range_of_values(sums, paired)

    @cached_property
    def _distinct(self) -> Distinct:
        return Distinct(self._sums)

    def _limits_of(self, sums: Moments, u: float, side: Side) -> tuple[Floats, Floats]:
        _, lower, upper = intervals_of_sums(replace(sums, low=self._low, high=self._high), side, u, MOMENT)
        return lower, upper

    def limits(self, u: float, side: Side) -> tuple[Floats, Floats]:
        lower, upper = self._distinct.map(lambda sums: self._limits_of(sums, u, side), (self._low, self._high))
        return lower, upper

    def pvalues(self, null: float, side: Side) -> Floats:
        def test(sums: Moments) -> list[Floats]:
            return [paired_pvalues(sums, side) if self._paired else constant_pvalues(sums, null, side)]

        return self._distinct.map(test, if_empty=[1])[0]


class FromCounts(FromMoments):
    """Gaffke's bound for columns declared two-valued, whose moments hold their counts.

    For one column it is Clopper and Pearson's. Its tests are the binomial test and the sign test.
    """

    def __init__(self, sums: Moments, paired: bool):
        super().__init__(sums, paired)
        self.name = "gaffke" if paired else "clopper-pearson"

    def _limits_of(self, sums: Moments, u: float, side: Side) -> tuple[Floats, Floats]:
        wins, losses = np.rint(wins_and_losses(sums))
        summaries = Summaries.of_counts(self._low, self._high, losses, sums.n - wins - losses, wins)
        return Gaffke.of_summaries(summaries, Schedule(1)).limits(u, side)


class FromOnePass(MeanBound):
    """For i.i.d. rows that are not read again: the better of Gaffke's bound from its summaries, and the moment bound.

    Gaffke's p-value is at most the moment bound's, so taking the better of the two costs no alpha.
    """

    name = "gaffke"

    def __init__(self, sums: Moments, summaries: Summaries, paired: bool):
        self._gaffke, self._moment = Gaffke.of_summaries(summaries, Schedule(1)), FromMoments(sums, paired)

    def limits(self, u: float, side: Side) -> tuple[Floats, Floats]:
        lower, upper = self._gaffke.limits(u, side)
        moment_lower, moment_upper = self._moment.limits(u, side)
        return np.maximum(lower, moment_lower), np.minimum(upper, moment_upper)

    def pvalues(self, null: float, side: Side) -> Floats:
        return np.minimum(self._gaffke.pvalues(null, side), self._moment.pvalues(null, side))


def default_bound(
    table: Table, baseline: "Column | None", sums: Moments, schedule: Schedule, *, same_law: bool
) -> MeanBound:
    """For the columns of `table` minus `baseline`, whose moments are `sums`. `same_law` is said of the rows."""
    paired = baseline is not None
    if not same_law:  # the binomial tests need the same law too
        return FromMoments(replace(sums, two_valued=np.zeros_like(sums.two_valued)), paired)
    if sums.two_valued.all():
        return FromCounts(sums, paired)
    if sums.summaries is not None:
        return FromOnePass(sums, sums.summaries, paired)
    assert not isinstance(baseline, DaskTable)
    low, high = range_of_values(sums, paired)
    gaps = bool(sums.n.min() < table.shape[0])
    return FromRows(Gaffke.of_table(table, low, high, Schedule(schedule.workers), baseline=baseline, gaps=gaps))


def limits_of_stream(sums: Moments, summaries: Summaries | None, u: float, side: Side) -> tuple[Floats, Floats]:
    """For i.i.d. rows that cannot be read again. Columns that are all declared two-valued need no `summaries`."""
    if summaries is None:
        return FromCounts(sums, paired=False).limits(u, side)
    return FromOnePass(sums, summaries, paired=False).limits(u, side)
