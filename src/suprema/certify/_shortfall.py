"""Confidence limits for the mean of a tail. The proofs are in docs/theory/quantiles.md."""

import math
from functools import lru_cache
from typing import Literal

import numpy as np

from .._core import checks
from .._core.formulas import binomial_upper, evaluate
from .._core.parallel import Schedule
from .._core.public import public
from .._core.results import range_notes
from .._core.sorting import count_entries, map_blocks
from .._core.sums import check_columns_fit, declared
from .._core.table import Table, as_table
from .._core.types import Array, Floats, Integers, NanPolicy, PerColumn, Side, Support, TableLike
from .._kernels.limits import moment_lowers
from ._cdf_band import band_edge, check_band_fits
from ._means.limits import ROUNDING
from ._quantiles import lower_rank, upper_rank
from ._results import Estimates, estimates


@public
def shortfall_interval(
    x: TableLike,
    share: float,
    *,
    tail: Literal["upper", "lower"] = "upper",
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (0, 1),
    nan_policy: NanPolicy = "raise",
    workers: int | None = None,
) -> Estimates[PerColumn]:
    """Confidence limits for the mean of the largest values of each column: its expected shortfall, or CVaR.

    The limits hold for any distribution within `support`, if the rows are independent draws from it. The columns share
    `alpha` equally. They and `share` must be chosen before the data are seen.

    Parameters
    ----------
    x : array or table
        One column of values, or a table with a row per observation.
    share : float
        How much of the population to average, above 0 and at most 1: 0.05 is its largest 5%.
    tail : {"upper", "lower"}, default "upper"
        "upper" averages the largest values, as for losses, and "lower" the smallest, as for scores or returns.
    :shared: alpha, side, support, nan_policy, workers

    Returns
    -------
    Estimates
        `estimate`, `lower` and `upper`: floats for one column, and arrays for several.

    Raises
    ------
    ValueError
        If `share` is out of range, the support is not finite, or an entry is missing or outside the support.
    TypeError
        If `x` does not hold numbers.

    Examples
    --------
    >>> import numpy as np, suprema as sp
    >>> losses = ((np.arange(1000) + 0.5) / 1000) ** 4
    >>> result = sp.shortfall_interval(losses, 0.1, side="upper")
    >>> round(result.estimate, 3), round(result.upper, 3)
    (0.819, 0.893)
    """
    alpha, sides = checks.level(alpha), checks.n_sides(side)
    share = checks.number("share", share)
    if not 0 < share <= 1:
        raise ValueError(f"share must be above 0 and at most 1, not {share:.16g}; for the largest 5%, pass 0.05")
    checks.choice("tail", tail, ("upper", "lower"))
    gaps = checks.choice("nan_policy", nan_policy, ("raise", "omit")) == "omit"
    if math.inf in map(abs, checks.any_support(support)):
        raise ValueError(
            f"support must be a finite range, not {support!r}: without one, no sample bounds the mean of a tail. "
            "Pass a range that the values cannot leave, or use quantile_interval, which needs none"
        )
    table = as_table(x, "x").fitted_to(support)
    check_columns_fit(table)
    m = table.shape[1]
    low, high, two_valued = declared(table, support)
    limits, counts = shortfall_limits(table, share, tail, alpha / (sides * m), side, support, gaps, Schedule(workers))
    quantity = f"mean of the {'largest' if tail == 'upper' else 'smallest'} {100 * share:g}%"
    method = "clopper-pearson" if two_valued.all() else "band and moment"
    notes = range_notes(low, high, gaps, two_valued=bool(two_valued.all()))
    return estimates(limits, table, counts, quantity=quantity, method=method, alpha=alpha, side=side, notes=notes)


# How the upper limit spends its level: on the band, on each end of the quantile's bracket, and on the bet.
BAND_SHARE, BRACKET_SHARE, BET_SHARE = 0.25, 0.075, 0.6
OTHER_SIDE = {"lower": "upper", "upper": "lower", "two-sided": "two-sided"}


def shortfall_limits(
    table: Table, share: float, tail: str, level: float, side: str, support: Support, gaps: bool, schedule: Schedule
) -> tuple[Floats, Integers]:
    """Estimates, lower limits and upper limits on the data's scale, in shape (3, columns); and each column's entries.

    The lower tail of x is the upper tail of -x.
    """
    check_band_fits(table.shape[0])
    low, high, two_valued = declared(table, support)
    zero, one = (low, high) if tail == "upper" else (high, low)
    side = side if tail == "upper" else OTHER_SIDE[side]

    @lru_cache(maxsize=1)
    def for_rows(n: int) -> Shortfall:
        return Shortfall(n, share, level, side)

    def of_block(block: Array) -> tuple[Floats, Integers]:
        counts = count_entries(block, table, low, high, gaps=gaps, binary=isinstance(support, str))
        x = (block.astype(np.float64, copy=False) - zero) / (one - zero)
        x.sort()  # which puts the gaps last
        found = np.tile([[np.nan], [0.0], [1.0]], len(x))
        for n in np.unique(counts[counts > 0]).tolist():
            rows = x[counts == n, :n]
            found[:, counts == n] = (
                two_valued_limits(rows, share, level, side) if two_valued.all() else for_rows(n).limits(rows)
            )
        return found, counts

    parts = map_blocks(of_block, table, schedule)
    found = zero + (one - zero) * np.concatenate([part[0] for part in parts], axis=1)
    estimate, lower, upper = found if tail == "upper" else found[[0, 2, 1]]
    rounding = ROUNDING * max(abs(low), abs(high))
    limits = np.clip([estimate, np.fmin(lower - rounding, estimate), np.fmax(upper + rounding, estimate)], low, high)
    return limits, np.concatenate([part[1] for part in parts])


def two_valued_limits(x: Floats, share: float, level: float, side: str) -> Floats:
    """A population of zeros and ones with mean p has the shortfall min(1, p / share)."""
    ones, n, u = x.sum(axis=1), np.full(len(x), float(x.shape[1])), -math.log(level)
    lower = np.zeros(len(x)) if side == "upper" else 1 - binomial_upper(n - ones, n, u)
    upper = np.ones(len(x)) if side == "lower" else binomial_upper(ones, n, u)
    return np.minimum([ones / n, lower, upper], share) / share


class Shortfall:
    """What the limits for all columns of n values in [0, 1] have in common.

    A shortfall is the integral over t of min(1, P(X > t) / share). Between neighbouring sorted values the sample and
    the band's edges are constant, so each gives a weight to every gap.
    """

    def __init__(self, n: int, share: float, level: float, side: str) -> None:
        self.share, self.level = share, level
        self.sample_weights = self._weights(np.arange(n, -1, -1) / n)
        self.lower_weights = None if side == "upper" else self._weights(band_edge(n, level)[::-1])
        self.upper_weights = None if side == "lower" else self._weights(1 - band_edge(n, BAND_SHARE * level))
        # The ranks for the quantile at 1 - share mirror those for the quantile at share.
        self.bracket = [n + 1 - rank(n, share, BRACKET_SHARE * level) for rank in (upper_rank, lower_rank)]

    def _weights(self, survival: Floats) -> Floats:
        return np.minimum(survival, self.share) / self.share

    def limits(self, x: Floats) -> Floats:
        """The estimate, lower limit and upper limit for each sorted row of `x`."""
        padded = np.pad(x, ((0, 0), (1, 1)), constant_values=(0, 1))
        gaps = np.diff(padded)
        estimate, lower, upper = (gaps * self.sample_weights).sum(axis=1), np.zeros(len(x)), np.ones(len(x))
        if self.lower_weights is not None:
            lower = (gaps * self.lower_weights).sum(axis=1)
        if self.upper_weights is not None:
            by_bet = np.maximum(*(self._bet_limit(x, padded[:, rank]) for rank in self.bracket))
            upper = np.minimum((gaps * self.upper_weights).sum(axis=1), by_bet)
        return np.array([estimate, lower, upper])

    def _bet_limit(self, x: Floats, cut: Floats) -> Floats:
        """An upper limit on cut + E(X - cut)+ / share. The proof needs the moment bound, which is a bet."""
        rest = 1 - np.maximum(x, cut[:, None])
        n, u = np.full(len(x), float(x.shape[1])), -math.log(BET_SHARE * self.level)
        least = evaluate(moment_lowers, rest.sum(axis=1), np.square(rest).sum(axis=1), n, u)
        limit: Floats = cut + np.minimum(1 - cut - least, self.share) / self.share
        return limit
