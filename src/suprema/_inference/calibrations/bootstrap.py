"""What the calibrations by random signs share. They are asymptotic; docs/comparing.md has their miss rates."""

import math
from abc import abstractmethod
from collections.abc import Iterable

import numpy as np

from ..._engine import checks
from ..._engine.signs import TAIL_DRAWS, Signs
from ..._engine.threads import cached_property
from ..._engine.types import Bools, Floats
from .. import spending
from ..bootstrap.pairs import pair_sums
from ..bootstrap.resampler import Resampler, SignedSums
from ..challengers import first_distinct
from ..families import Family
from ..notes import ASYMPTOTIC
from ..options import Options
from .base import TestingCalibration

FEWEST_BEYOND = 5  # draws past the quantile; with fewer it is mostly noise
ROUNDING = 1e-9  # so that a product that should be a whole number counts as one
# Finding one column's level reads all the signed sums, so finding every column's would take quadratic time.
MOST_BASELINES = 512


def signs_for_bootstrap(n_units: int, options: Options) -> Signs:
    checks.result_fits("a column of block means", 8 * n_units, "use longer blocks or fewer rows")
    signs = Signs.for_tails(n_units, TAIL_DRAWS if options.n_draws is None else options.n_draws, options.rng)
    if signs.count * options.alpha < FEWEST_BEYOND * (1 - ROUNDING):
        raise ValueError(
            f"{signs.count:,} draws are too few for alpha={options.alpha:g}; "
            f"pass n_draws={math.ceil(FEWEST_BEYOND / options.alpha)} or more"
        )
    return signs


class Bootstrap(TestingCalibration):
    """All of alpha goes to one event: that the largest statistic passes the quantile of its resampled copies."""

    name = "bootstrap"
    guarantee = ASYMPTOTIC

    def __init__(self, family: Family, signs: Signs, alpha: float, n_tests: int):
        self.family, self.signs, self.alpha, self.n_tests = family, signs, alpha, n_tests
        self.spending = (spending.on_maximum(alpha),)

    @cached_property
    def resampler(self) -> Resampler:
        return self.family.resampler(self.signs)

    @abstractmethod
    def level(self, slabs: Iterable[SignedSums]) -> float:
        """The level for one test, given the signed sums of all of them. It is at least Bonferroni's."""

    def quantile(self, maxima: Floats) -> float:
        """At 1 - alpha, with the observed maximum counted as one more draw."""
        rank = min(math.ceil((1 - self.alpha) * (len(maxima) + 1) - ROUNDING), len(maxima)) - 1
        return float(np.partition(maxima, rank)[rank])

    def beaten(self, pvalues: Floats) -> Bools:
        """Each column is tested at the level that it would have as the baseline of all the others.

        If too many need that, those with the least p-values get it. The rest keep Bonferroni's level, which is lower.
        """
        levels = np.full(len(pvalues), self.alpha / self.n_tests)
        undecided = np.flatnonzero((pvalues > levels) & (pvalues <= self.alpha))
        if len(undecided):
            groups = first_distinct(self.family.units.rows, undecided, pvalues, MOST_BASELINES)
            # A column is beaten from the side opposite to that on which it is tested.
            direction = 1 if self.family.side == "upper" else -1
            all_sums = pair_sums(self.resampler, np.array([group[0] for group in groups]), direction)
            for group, sums in zip(groups, all_sums, strict=True):
                levels[group] = self.level([sums])
        return pvalues <= levels
