"""Each model's recall or F1 minus a baseline's, on the same rows. The proofs are in docs/theory/ratios.md."""

import math
import sys
from dataclasses import dataclass, replace

import numpy as np

from ..._core.parallel import Schedule
from ..._core.sums import Gaffke
from ..._core.table import Table, as_table
from ..._core.types import Bools, Floats, Indices, Integers
from .._means.bounds import bound_for
from .._means.limits import Limits
from .._means.sample import Sample
from .._means.sum_of_means import least_pvalues
from .._ratios import CACHED_ENTRIES, Ratios, lower_limits
from .rates import rate_limits


def recall_differences(is_positive: Bools, sample: Sample, own: int) -> tuple[Limits, Floats]:
    """Limits, and p-values that are not yet adjusted. `sample` has the predictions, with column `own` for baseline.

    Given the labels, this is `compare` on the positive rows.
    """
    if not is_positive.any():
        return _nothing_known(sample.table.shape[1], own)
    table = as_table(sample.table.data[is_positive])
    sample = sample._replace(table=table, baseline=sample.baseline._replace(table=table.only(own)))
    return bound_for(sample).limits_and_pvalues(sample.union_level())


def f1_differences(is_positive: Bools, sample: Sample, own: int) -> tuple[Limits, Floats]:
    """As `recall_differences`."""
    table: Table = sample.table
    (mean, lower, upper), pvalues = _nothing_known(table.shape[1], own)
    share, side = sample.union_level(), sample.side
    pair_u = share.u - math.log(sample.n_sides)  # of both sides of one pair, which share their range
    without_model = 4 * is_positive.astype(np.uint8) + table.native_column(own)
    for j in (j for j in range(table.shape[1]) if j != own):
        pair = Pair(np.bincount(without_model + 2 * table.native_column(j), minlength=8), sample.schedule)
        mean[j] = pair.estimate()
        if side != "upper":
            lower[j] = pair.lower_limit(share.u, pair_u)
        if side != "lower":
            upper[j] = -pair.swapped().lower_limit(share.u, pair_u)
        if (side != "upper" and mean[j] > 0) or (side != "lower" and mean[j] < 0):
            pvalues[j] = (pair if mean[j] > 0 else pair.swapped()).pvalue(sample.n_sides)
    limits = Limits(mean, lower, upper)
    return limits if share.underflows else limits.agreeing_with(pvalues <= sample.n_sides * share.level, side), pvalues


def _nothing_known(n_columns: int, own: int) -> tuple[Limits, Floats]:
    """Except that the baseline's difference from itself is 0."""
    limits = np.tile([[np.nan], [-1.0], [1.0]], n_columns)
    limits[:, own] = 0
    return Limits(*limits), np.ones(n_columns)


# With f the average of two F1 scores, their difference is the ratio of the means of (t - f/2)(p - q) and
# (2t + p + q)/4. As f is unknown, it is first confined to a range, which is cut into pieces.

T, P, Q = np.indices((2, 2, 2)).reshape(3, 8)  # the eight kinds of row: the label, and the two predictions
DENOMINATORS = (2 * T + P + Q)[None] / 4
N_PIECES = 32
RANGE_SHARE = 0.01  # of alpha, for each end of each F1 score
TEST_SHARE = 1 - 4 * RANGE_SHARE
PIECE_ROUNDING = 4e-15  # widens each piece by more than rounding can move its ends or its numerators


@dataclass(frozen=True)
class Pair:
    """A model and a baseline, by the `counts` of the eight kinds of row."""

    counts: Integers
    schedule: Schedule

    def swapped(self) -> "Pair":
        return replace(self, counts=self.counts[4 * T + 2 * Q + P])

    def _scores(self, u: float) -> Floats:
        """A row of the two F1 scores, one of their lower limits and one of their upper limits."""
        predicted = np.array([P, Q])
        return rate_limits((T & predicted) @ self.counts, (T | predicted) @ self.counts, "f1", u, "two-sided")

    def estimate(self) -> float:
        model, baseline = self._scores(1)[0]
        return float(model - baseline)

    def _numerators(self, pair_u: float) -> Floats:
        """For each piece and kind of row, the least numerator. The pair's alpha is exp(-`pair_u`)."""
        _, least, greatest = self._scores(pair_u - math.log(RANGE_SHARE)).mean(axis=1)
        cuts = np.linspace(least, greatest, N_PIECES + 1)[:, None]
        worst_f = np.where(P > Q, cuts[1:] + PIECE_ROUNDING, cuts[:-1] - PIECE_ROUNDING)
        numerators: Floats = (T - worst_f / 2) * (P - Q)
        return numerators

    def lower_limit(self, u: float, pair_u: float) -> float:
        """The least of the pieces' limits. Rows that are 0 over 0 have no effect on Gaffke's test."""
        numerators, used = self._numerators(pair_u), (self.counts > 0) & (DENOMINATORS[0] > 0)
        if not used.any():
            return -1.0
        pieces = Ratios(numerators[:, used], DENOMINATORS[:, used], numerators, DENOMINATORS, self.counts[used])
        # The least is nearly always at an end. Then one test of each other piece shows that its limit is no lower.
        limit, u = 1.0, u - math.log(TEST_SHARE)
        for which in np.array([0, N_PIECES - 1]), np.arange(1, N_PIECES - 1):
            least = np.full(len(which), -1.0)
            limit = float(lower_limits(pieces.take(which), u, self.schedule, least, at_most=limit).min())
        return limit

    def pvalue(self, n_sides: int) -> float:
        """For a model that is ahead."""

        def log_pvalue(_: Indices, pair_u: float) -> Floats:
            found = n_sides * self._largest_pvalue(self._numerators(pair_u)) / TEST_SHARE
            return np.log([max(found, sys.float_info.min)])

        return float(least_pvalues(log_pvalue, 1)[0])

    def _largest_pvalue(self, numerators: Floats) -> float:
        """Over the pieces, for a difference of 0. Only rows on which the models differ matter."""
        counts, depth = self.counts[P != Q], -numerators.min(axis=1, keepdims=True)
        scaled, step = numerators[:, P != Q] / depth, max(1, CACHED_ENTRIES // int(counts.sum()))
        tables = (as_table(np.repeat(scaled[k : k + step], counts, axis=1).T) for k in range(0, N_PIECES, step))
        bounds = (Gaffke.of_table(table, -1, float(scaled.max()), self.schedule) for table in tables)
        return max(float(bound.pvalues(0, "lower").max()) for bound in bounds)
