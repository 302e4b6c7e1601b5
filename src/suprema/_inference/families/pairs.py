"""The difference of every pair of columns.

A pair is (first, second) with first < second, and its difference is the first minus the second. Arrays list the pairs
in the order of `numpy.triu_indices`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..._engine import costs
from ..._engine.gaffke import Gaffke, Summaries
from ..._engine.moments import declared
from ..._engine.schedule import Job, Schedule
from ..._engine.table import Table
from ..._engine.types import Bools, Floats, Indices
from ..._kernels import pairs as kernels
from .. import spending
from ..baselines import Baseline
from ..intervals import Intervals
from ..options import Options
from .base import Family

MOST_COLUMNS = 5000  # 12.5 million pairs, whose results take up to 440 MB
# Up to so many differences in all, every answer that the power sums leave loose is worth reading the rows again for.
MOST_REFINED_ENTRIES = 2**21
PAIRS_AT_ONCE = 2**16  # whose summaries take 9 MB


@dataclass(frozen=True, eq=False)
class PairTests(ABC):
    """`pvalues` are two-sided and not adjusted. `first_above` is the direction in which each pair's evidence points."""

    difference: Floats
    pvalues: Floats
    first_above: Bools
    share: spending.Share

    @abstractmethod
    def intervals(self, places: Indices) -> Intervals:
        """Of some pairs. Each limit fails with probability at most `share.level`."""

    def _agreeing(self, places: Indices, lower: Floats, upper: Floats) -> Intervals:
        """For limits that invert the test that gave the p-values."""
        intervals = Intervals.holding(self.difference[places], lower, upper)
        return intervals.agreeing_with(self.pvalues[places] < 2 * self.share.level, "two-sided")


@dataclass(frozen=True, eq=False)
class SignTests(PairTests):
    """Limits take far longer than tests, so they wait until they are wanted, and then come from the counts."""

    disagreements: Floats
    n_rows: int
    width: float  # of the support

    def intervals(self, places: Indices) -> Intervals:
        lower, upper = np.empty((2, len(places)))
        for start in range(0, len(places), PAIRS_AT_ONCE):
            part = slice(start, start + PAIRS_AT_ONCE)
            unequal = self.disagreements[places[part]]
            wins = (unequal + np.rint(self.difference[places[part]] / self.width * self.n_rows)) / 2
            summaries = Summaries.of_counts(-self.width, self.width, unequal - wins, self.n_rows - unequal, wins)
            lower[part], upper[part] = Gaffke.of_summaries(summaries, Schedule()).limits(self.share.u, "two-sided")
        return self._agreeing(places, lower, upper)


@dataclass(frozen=True, eq=False)
class StoredLimits(PairTests):
    lower: Floats
    upper: Floats

    def intervals(self, places: Indices) -> Intervals:
        return Intervals.holding(self.difference[places], self.lower[places], self.upper[places])


class GaffkeTests(StoredLimits):
    def intervals(self, places: Indices) -> Intervals:
        return self._agreeing(places, self.lower[places], self.upper[places])


def count_pairs(n_columns: int) -> int:
    return n_columns * (n_columns - 1) // 2


def places_of(first: Indices | int, second: Indices | int, n_columns: int) -> Indices:
    return np.asarray(first * (2 * n_columns - first - 1) // 2 + second - first - 1)


def check_pairs_fit(table: Table) -> None:
    if table.shape[1] > MOST_COLUMNS:
        raise ValueError(
            f"{table.argument} has {table.shape[1]:,} columns, but all pairs can be compared for at most "
            f"{MOST_COLUMNS:,}; use best_set or winner, or pass the leading columns with n_tried={table.shape[1]}"
        )


class AllPairs:
    """A member for each pair. `differences` gives the family of all the columns minus one. The entries are checked."""

    def __init__(self, table: Table, options: Options, differences: Callable[[Options, Table, Baseline], Family]):
        self._table, self._options, self._differences = table, options, differences
        self.n_members = count_pairs(table.shape[1])
        self.share = spending.equally(options.alpha, 2 * max(1, count_pairs(options.n_candidates(table.shape[1]))))

    def tests(self) -> PairTests:
        options, work = self._options, self.n_members * self._table.shape[0]
        if self.n_members == 0 or not options.plain_rows or options.resamples:
            return self._column_by_column()
        with options.schedule.job(work, work * costs.POWER_SUMS) as job:
            return self._sign_tests(job) or self._gaffke_tests(job)

    def _sign_tests(self, job: Job) -> SignTests | None:
        """None unless every entry is an end of the support. Gaffke's test is then the sign test, declared or not."""
        low, high, _ = declared(self._table, self._options.support)
        difference, pvalues, disagreements = np.zeros((3, self.n_members))
        if not kernels.sign_tests(self._table.source(), low, high, difference, pvalues, disagreements, job.crew()):
            return None
        n_rows = self._table.shape[0]
        return SignTests(difference, _doubled(pvalues), difference > 0, self.share, disagreements, n_rows, high - low)

    def _gaffke_tests(self, job: Job) -> GaffkeTests:
        table, options = self._table, self._options
        low, high, _ = declared(table, options.support)
        difference, pvalues, lower, upper = np.empty((4, self.n_members))
        small = self.n_members * table.shape[0] <= MOST_REFINED_ENTRIES
        undecided = self.share.level, 2 * self.share.level  # by Holm's rule, which can reject only half the claims
        outputs = difference, pvalues, lower, upper
        kernels.gaffke_tests(
            table.source(), low, high, options.omits_gaps, self.share.u, *undecided, small, *outputs, job.crew()
        )
        return GaffkeTests(difference, _doubled(pvalues), difference > 0, self.share, lower, upper)

    def _column_by_column(self) -> StoredLimits:
        """With each column as the baseline in turn, test for the others' being above it. So a pair is met twice."""
        table, m = self._table, self._table.shape[1]
        options = replace(self._options, side="lower", schedule=Schedule(self._options.schedule.workers))
        difference, pvalues, lower, upper = np.empty((4, self.n_members))
        first_above = np.empty(self.n_members, dtype=np.bool_)
        with self._options.schedule.job(m, 0) as job:
            for j in range(m):
                baseline = Baseline("a rival", table=table.only(j), own=j, prespecified=True)
                found, above = self._differences(options, table, baseline).intervals_and_pvalues(self.share)
                as_first, as_second = places_of(j, np.arange(j + 1, m), m), places_of(np.arange(j), j, m)
                upper[as_first], pvalues[as_first] = -found.lower[j + 1 :], above[j + 1 :]
                difference[as_second], lower[as_second] = found.mean[:j], found.lower[:j]
                first_above[as_second] = above[:j] < pvalues[as_second]
                pvalues[as_second] = np.minimum(above[:j], pvalues[as_second])
                job.advance(1)
        return StoredLimits(difference, _doubled(pvalues), first_above, self.share, lower, upper)


def _doubled(pvalues: Floats) -> Floats:
    """In place, from the likelier side to both. One that underflowed is raised, since it may meet a huge factor."""
    pvalues *= 2
    return np.clip(pvalues, 2 * np.finfo(np.float64).tiny, 1, out=pvalues)
