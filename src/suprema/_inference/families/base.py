"""What every family offers."""

from abc import ABC, abstractmethod

from ..._engine.dask_table import DaskTable
from ..._engine.signs import Signs
from ..._engine.types import Bools, Floats, Integers
from ..baselines import Baseline
from ..bootstrap.dask_resampler import DaskResampler
from ..bootstrap.resampler import Resampler
from ..bootstrap.spread import Spread
from ..intervals import Intervals
from ..options import Options
from ..spending import Share
from ..units import Units


class Family(ABC):
    """A member for each column: its true mean, minus that of `baseline`."""

    def __init__(self, units: Units, options: Options, baseline: Baseline):
        self.units, self.options, self.baseline = units, options, baseline
        self.side, self.n_members = options.side, units.rows.shape[1]

    @abstractmethod
    def intervals(self, share: Share) -> Intervals:
        """Limits of which each fails with probability at most `share.level`."""

    @abstractmethod
    def pvalues(self) -> Floats:
        """For each member alone, of "it is 0". The side "lower" tests for members above 0, and "upper" below."""

    @abstractmethod
    def pvalues_against(self, column: int) -> Floats:
        """The same for each column's difference from `column`, on the family's one side."""

    @property
    @abstractmethod
    def mean(self) -> Floats:
        """Each member's average over the rows; NaN if it has none."""

    @property
    @abstractmethod
    def informative(self) -> Bools:
        """The members whose sample says anything of their mean."""

    @property
    @abstractmethod
    def spread(self) -> Spread:
        """Of the units, minus the baseline if that is a column."""

    @property
    @abstractmethod
    def bound_name(self) -> str:
        """What gives the limits of one member."""

    @abstractmethod
    def assumptions(self) -> tuple[str, ...]:
        """What `intervals` and `pvalues` rely on, in words."""

    def intervals_and_pvalues(self, share: Share) -> tuple[Intervals, Floats]:
        return self.intervals(share), self.pvalues()

    @property
    def n_rows(self) -> Integers | None:
        """The rows used for each member, if gaps are omitted."""
        return None

    def assured_means(self, direction: int) -> Floats | None:
        """How good each member surely is, signed to rise. None if its mean serves as well, as with equal rows."""
        return None

    def resampler(self, signs: Signs) -> Resampler:
        """The source of the members' signed sums."""
        baseline = self.units.means_of(self.baseline)
        if isinstance(self.units.table, DaskTable):
            return DaskResampler(self.units.table, baseline, self.spread, signs, self.options.schedule)
        assert not isinstance(baseline, DaskTable)
        return Resampler(self.units.table, baseline, self.spread, signs, self.options.schedule)

    @property
    def n_compared(self) -> int:
        """The members and those that they were picked from, except for the baseline's own column."""
        n_candidates = self.options.n_candidates(self.n_members)
        if self.baseline.own is None:
            return n_candidates
        return max(1, n_candidates - 1)

    @property
    def n_tests(self) -> int:
        """How many members alpha must be shared among.

        A baseline column may have been picked for its score, unless the user says otherwise. So every ordered pair is
        paid for, of which a two-sided test covers two.
        """
        if self.baseline.table is None or self.baseline.prespecified:
            return self.n_compared
        return (self.n_compared + 1) * self.n_compared // self.options.n_sides

    @property
    def all_pairs(self) -> bool:
        """Whether pairs that are not shown are paid for. Two models on two sides have none."""
        return self.n_tests > self.n_compared
