"""Limits and tests for a mean, or a paired difference, from the sums of its column alone.

docs/theory/gaffke.md and comparisons.md have the proofs. The side "lower" tests for a mean above the null, and "upper"
for one below. With two sides the p-value is that of the likelier side, and the caller doubles it.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._core.formulas import evaluate
from ..._core.parallel import Schedule
from ..._core.sums import Gaffke, Moments, Summaries
from ..._core.types import Bools, Floats, Indices, Side
from ..._kernels import limits as kernels

LEAST_POSITIVE = math.ulp(0.0)
ROUNDING = 4e-16  # of the larger end of the support: it covers the few roundings in `on_data_scale`


class Limits(NamedTuple):
    """Per column. A limit that was not asked for is the end of the support."""

    mean: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def holding(cls, mean: Floats, lower: Floats, upper: Floats) -> "Limits":
        """With the limits widened to hold the mean, unless that is NaN."""
        return cls(mean, np.fmin(lower, mean), np.fmax(upper, mean))

    def minus(self, constant: float) -> "Limits":
        return Limits(self.mean - constant, self.lower - constant, self.upper - constant) if constant else self

    def agreeing_with(self, rejected: Bools, side: Side) -> "Limits":
        """Made to exclude 0 exactly where a test of 0 `rejected`. The limits must invert that test, at its level.

        Each is found only to within a tolerance, so they could disagree. Both err on the safe side of one exact
        test, and so either may overrule the other.
        """
        mean, lower, upper = self
        if side != "upper":
            lower = np.where(rejected & (mean > 0), np.maximum(lower, LEAST_POSITIVE), np.minimum(lower, 0))
        if side != "lower":
            upper = np.where(rejected & (mean < 0), np.minimum(upper, -LEAST_POSITIVE), np.maximum(upper, 0))
        return Limits(mean, lower, upper)

    def widest_gap(self, side: str) -> float:
        """The greatest distance from a mean to a limit that was asked for."""
        above, below = float(np.max(self.upper - self.mean)), float(np.max(self.mean - self.lower))
        return {"upper": above, "lower": below, "two-sided": max(above, below)}[side]


@np.errstate(over="ignore")  # a limit far past the support is clipped to it
def on_data_scale(sums: Moments, mirrored_upper: Floats | float, upper: Floats | float) -> Limits:
    """From upper limits on the means of 1 - x and of x. An infinite one is no limit."""
    low, high = sums.low, sums.high
    width, rounding = high - low, ROUNDING * max(abs(low), abs(high))
    mean = np.minimum(low + width * (sums.x / sums.n), high)
    return Limits(
        mean,
        np.minimum(np.maximum(high - (width * mirrored_upper + rounding), low), mean),
        np.maximum(np.minimum(low + (width * upper + rounding), high), mean),
    )


# Computing a limit or a p-value only where it is needed: not for empty columns, and once for equal counts.

FEWEST_TO_GROUP = 33  # columns; for fewer, grouping costs more than the roots that it saves
SLOTS_PER_COLUMN = 8  # up to this, a table with a slot for every possible key is quicker than a sort
MOST_KEYS = 2**53  # keys are computed in floats, which hold no more integers than this


class Distinct:
    """The columns of `sums` that have entries, with one standing for all two-valued columns of the same counts.

    This saves work only. Every column is still paid for in alpha.
    """

    def __init__(self, sums: Moments):
        self._observed = sums.n > 0
        self._n_observed = np.count_nonzero(self._observed)
        if self._n_observed < len(self._observed):
            sums = sums.take(self._observed)
        self._sums, self._groups = grouped(sums)

    def map(self, compute: Callable[[Moments], Sequence[Floats]], if_empty: Sequence[float]) -> list[Floats]:
        """The arrays that `compute` gives, with an entry for every column: `if_empty` for those with no entries."""
        if self._n_observed == 0:
            return [np.full(len(self._observed), float(filler)) for filler in if_empty]
        results = list(compute(self._sums))
        if self._groups is not None:
            results = [result[self._groups] for result in results]
        if self._n_observed == len(self._observed):
            return results
        return [scattered(result, self._observed, filler) for result, filler in zip(results, if_empty, strict=True)]


def scattered(values: Floats, places: Bools, filler: float) -> Floats:
    """`values` where `places` is True, and `filler` elsewhere."""
    result = np.full(len(places), float(filler))
    result[places] = values
    return result


def wins_and_losses(sums: Moments) -> tuple[Floats, Floats]:
    """How often x is 1, and how often 0, in two-valued columns or their differences.

    There x is 0, 1/2 or 1, so 2 x^2 - x is 1 for a win and 0 otherwise.
    """
    return 2 * sums.xx - sums.x, 2 * sums.yy - sums.y


def grouped(sums: Moments) -> tuple[Moments, Indices | None]:
    """One column for each set of counts, and which of them stands for each of `sums`; None if all stay."""
    m = len(sums.n)
    if m < FEWEST_TO_GROUP or not sums.two_valued.all():
        return sums, None
    wins, losses = wins_and_losses(sums)
    ties = sums.n - wins - losses
    # The three counts are the digits of one key. Without gaps n is constant, and without a baseline ties are 0.
    keys, n_keys = np.zeros(m), 1
    for counts in (sums.n, ties, wins):
        least = counts.min()
        n_values = math.ceil(counts.max() - least) + 1
        if n_values > 1:
            keys += n_keys * (counts - least)
            n_keys *= n_values
    if n_keys > MOST_KEYS:
        return sums, None
    members, groups = _unique(keys.astype(np.intp), n_keys)
    return sums.take(members), groups


def _unique(keys: Indices, n_keys: int) -> tuple[Indices, Indices]:
    """A place at which each distinct key occurs, and for each key its number among the distinct ones."""
    if n_keys > SLOTS_PER_COLUMN * len(keys):
        _, members, groups = np.unique(keys, return_index=True, return_inverse=True)
        return members, groups
    places = np.full(n_keys, -1, dtype=np.intp)
    places[keys] = np.arange(len(keys))
    used = places >= 0
    numbers = np.cumsum(used, dtype=np.intp) - 1
    return places[used], numbers[keys]


# The default bound, where the rows are not read again.


def moment_upper(sums: Moments, u: float) -> Floats:
    return 1 - evaluate(kernels.moment_lowers, sums.y, sums.yy, sums.n, u)


def limits_of_sums(sums: Moments, side: Side, u: float, upper_limit: Callable[[Moments, float], Floats]) -> Limits:
    """`upper_limit(sums, u)` bounds the mean of x. Lower limits are upper limits for 1 - x. No column may be empty."""
    mirrored_upper = math.inf if side == "upper" else upper_limit(sums.mirrored(), u)
    return on_data_scale(sums, mirrored_upper, math.inf if side == "lower" else upper_limit(sums, u))


class SumsBound:
    """The default bound for each column, on the data's own scale. An empty one gets the whole range, and p = 1.

    The moments of two-valued columns hold their counts, from which Gaffke's bound is Clopper and Pearson's, and its
    tests are the binomial test and the sign test. Other columns get the moment bound; or the better of that and
    Gaffke's bound, if the sums have its summaries. Gaffke's p-value is at most the moment bound's, so that costs no
    alpha.

    Gaffke's bound and the binomial tests are false for an average of unequal means. So rows that need not have the
    `same_law` get the moment bound, which holds for that too.
    """

    def __init__(self, sums: Moments, *, same_law: bool):
        if not same_law:
            sums = replace(sums, two_valued=np.zeros_like(sums.two_valued), summaries=None)
        self._distinct, self._ends, self._counted = Distinct(sums), sums.ends, bool(sums.two_valued.all())
        self._gaffke = None if sums.summaries is None else Gaffke.of_summaries(sums.summaries, Schedule(1))

    def limits(self, u: float, side: Side) -> tuple[Floats, Floats]:
        """Lower and upper limits that each fail with probability at most exp(-u). One not asked for is the end."""
        low, high = self._ends

        def from_moments(sums: Moments) -> Sequence[Floats]:
            return limits_of_sums(replace(sums, low=low, high=high), side, u, moment_upper)[1:]

        def from_counts(sums: Moments) -> Sequence[Floats]:
            wins, losses = np.rint(wins_and_losses(sums))
            summaries = Summaries.of_counts(low, high, losses, sums.n - wins - losses, wins)
            return Gaffke.of_summaries(summaries, Schedule(1)).limits(u, side)

        lower, upper = self._distinct.map(from_counts if self._counted else from_moments, if_empty=(low, high))
        if self._gaffke is None:
            return lower, upper
        gaffke_lower, gaffke_upper = self._gaffke.limits(u, side)
        return np.maximum(lower, gaffke_lower), np.minimum(upper, gaffke_upper)

    def pvalues(self, null: float, side: Side) -> Floats:
        """For "the mean is `null`", which is 0 for differences."""

        def test(sums: Moments) -> list[Floats]:
            return [_paired_pvalues(sums, side) if sums.paired else _constant_pvalues(sums, null, side)]

        (pvalues,) = self._distinct.map(test, if_empty=[1])
        return pvalues if self._gaffke is None else np.minimum(pvalues, self._gaffke.pvalues(null, side))


def _paired_pvalues(sums: Moments, side: Side) -> Floats:
    """The sign test, or the moment bound. x is half of 1 + the difference, so its mean is tested against 1/2."""
    if side == "upper":
        sums = sums.mirrored()
    elif side == "two-sided":  # it looks in the direction of the sample mean, so mirror the columns below the baseline
        sums = sums.mirrored(where=sums.x < sums.y)
    return binomial_tail(*wins_and_losses(sums), 0.5) if sums.two_valued.all() else _moment_pvalues(sums, 0.5)


def _constant_pvalues(sums: Moments, constant: float, side: Side) -> Floats:
    """The binomial test, or the moment bound. `constant` is on the data's own scale."""
    if side == "two-sided":
        return np.minimum(_constant_pvalues(sums, constant, "lower"), _constant_pvalues(sums, constant, "upper"))
    distance = constant - sums.low if side == "lower" else sums.high - constant
    sums, mean = sums if side == "lower" else sums.mirrored(), distance / (sums.high - sums.low)
    return (
        binomial_tail(sums.x, sums.y, mean) if sums.two_valued.all() and 0 < mean < 1 else _moment_pvalues(sums, mean)
    )


def _moment_pvalues(sums: Moments, mean: float) -> Floats:
    """For "the mean of x is at most `mean`"."""
    return np.exp(evaluate(kernels.moment_log_pvalues, sums.x, sums.xx, sums.n, mean))


def binomial_tail(successes: Floats, failures: Floats, rate: float) -> Floats:
    from scipy.special import betainc

    return np.where(successes > 0, betainc(np.maximum(successes, 1), failures + 1, rate), 1)
