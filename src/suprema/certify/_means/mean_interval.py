"""An interval for a mean, at a fixed sample size."""

import math
from functools import partial
from typing import Any

import numpy as np

from ..._core.formulas import binomial_upper, checked_root, evaluate
from ..._core.parallel import Schedule
from ..._core.partitions import RowLabels
from ..._core.public import public
from ..._core.results import FINITE_SAMPLE
from ..._core.sums import Moments, check_column_copy_fits
from ..._core.types import Floats, MeanNanPolicy, Side, Support, TableLike
from ..._kernels import limits as kernels
from .._results import Bounds
from .bounds import bound_for
from .limits import Distinct, Limits, limits_of_sums, moment_upper, on_data_scale, scattered
from .sample import MeanMethod, Sample, read_sample


@public
def mean_interval(
    x: TableLike,
    *,
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (0, 1),
    method: MeanMethod = "auto",
    nan_policy: MeanNanPolicy = "raise",
    groups: RowLabels | None = None,
    strata: RowLabels | None = None,
    n_tried: int | None = None,
    workers: int | None = None,
) -> Bounds[Any]:  # of floats or of arrays, by the shape of x
    """Give confidence limits on the true mean of values that lie in a known range.

    The limits are a theorem at any sample size and for any distribution. The column must be chosen before the data
    are seen: for the best of several, use `winner`.

    Parameters
    ----------
    x : array, series or table
        One value per row. Several columns share `alpha` equally.
    :shared: alpha, side, support
    method : str, default "auto"
        "auto" is "gaffke", which tends to the width of the t interval, and is "clopper-pearson" on values
        that are all 0 or 1. "moment" is wider, but also holds for independent rows with unequal means.
        The others are "hoeffding", "kl", "hoeffding-bentkus", "hinge", "empirical-bernstein" and "betting".
        "betting" depends on the order of the rows, and sorting them voids it. With `groups`, `strata` or
        ``nan_policy="worst-case"`` leave it at "auto", which uses a weighted bound where Gaffke's is not proved.
    :shared: nan_policy/means, groups, strata, n_tried, workers

    Returns
    -------
    Bounds
        `mean`, `lower` and `upper`: floats for one column, and otherwise arrays.

    Raises
    ------
    ValueError
        If an entry is missing or outside `support`, if the labels do not match the rows, or if no theorem covers the
        options together.

    See Also
    --------
    from_long : Averages repeated scores of an item, which are not independent rows.

    Notes
    -----
    The rows must be independent draws from one population, unless `groups` or `strata` say otherwise. Choose `method`
    before you look: the narrowest of several is not covered.

    Examples
    --------
    >>> import suprema as sp
    >>> round(sp.mean_interval([True] * 20).lower, 6)
    0.831567
    """
    sample = read_sample(
        x,
        "x",
        methods=MeanMethod,
        takes_dask=True,
        alpha=alpha,
        side=side,
        support=support,
        method=method,
        nan_policy=nan_policy,
        groups=groups,
        strata=strata,
        n_tried=n_tried,
        schedule=Schedule(workers),
    )
    if method in ("auto", "gaffke"):
        bound = bound_for(sample)
        limits, notes, n_rows = bound.limits(sample.union_level()), bound.notes(), bound.n_rows
        name = (
            "clopper-pearson" if method == "auto" and bound.two_valued else "gaffke" if bound.same_law else "weighted"
        )
    else:
        if method == "betting":
            check_column_copy_fits(sample.table)
        name, sums = method, sample.moments()
        limits = _betting_limits(sample, sums) if method == "betting" else _named_limits(sample, sums)
        notes = sample.notes(
            sums.low, sums.high, two_valued=method == "clopper-pearson" and bool(sums.two_valued.all())
        )
        notes += (IN_ORDER,) if method == "betting" else ()
        n_rows = sums.n.astype(np.int64) if nan_policy == "omit" else None
    mean, lower, upper = (part.item() if len(part) == 1 else part for part in limits)
    return Bounds(
        mean,
        lower,
        upper,
        names=sample.table.names,
        method=name,
        guarantee=FINITE_SAMPLE,
        alpha=sample.alpha,
        side=side,
        n_samples=sample.table.shape[0],
        notes=notes,
        n_rows=n_rows,
    )


# The bounds that a user can name. From the sums of [0, 1] data, each gives an upper limit on the mean that fails with
# probability at most exp(-u). `u` may be so large that exp(u) overflows.


def _hoeffding(sums: Moments, u: float) -> Floats:
    return sums.x / sums.n + np.sqrt(u / 2 / sums.n)


def _kl(sums: Moments, u: float) -> Floats:
    return evaluate(kernels.kl_uppers, sums.x / sums.n, u / sums.n)


def _clopper_pearson(sums: Moments, u: float) -> Floats:
    return binomial_upper(sums.x, sums.n, u)


def _hoeffding_bentkus(sums: Moments, u: float) -> Floats:
    return np.minimum(_kl(sums, u), binomial_upper(np.ceil(sums.x), sums.n, u + 1))


def _hinge(sums: Moments, u: float) -> Floats:
    return evaluate(kernels.hinge_uppers, sums.x, sums.n, u)


def _empirical_bernstein(sums: Moments, u: float) -> Floats:
    # With one row the last term alone exceeds 1, so the limit is trivial, as it must be.
    u += math.log(2)
    width: Floats = np.sqrt(2 * u * sums.variance / sums.n) + 7 * u / (3 * np.maximum(sums.n - 1, 1))
    return sums.x / sums.n + width


UPPER_LIMITS = {
    "hoeffding": _hoeffding,
    "kl": _kl,
    "clopper-pearson": _clopper_pearson,
    "hoeffding-bentkus": _hoeffding_bentkus,
    "hinge": _hinge,
    "empirical-bernstein": _empirical_bernstein,
    "moment": moment_upper,
}


def _named_limits(sample: Sample, sums: Moments) -> Limits:
    """A column with no entries has the mean NaN, and the whole support."""
    if sample.method == "clopper-pearson" and not sums.two_valued[sums.n > 0].all():
        raise ValueError(
            'method="clopper-pearson" holds only for two-valued populations; declare one by a bool or '
            'integer dtype or support="binary", or use the default, which equals it on values that are all 0 or 1'
        )
    of_sums = partial(
        limits_of_sums, side=sample.side, u=sample.union_level().u, upper_limit=UPPER_LIMITS[sample.method]
    )
    return Limits(*Distinct(sums).map(of_sums, if_empty=(math.nan, sums.low, sums.high)))


# Limits on a mean by betting, at a fixed sample size. Source: Waudby-Smith and Ramdas (2024).

LARGEST_LOSS = 0.5  # of the wealth, in one bet
ROOT_TOLERANCE = 1e-13
IN_ORDER = "Assumes rows in the order drawn: sorting them voids this bound."


def _betting_limits(sample: Sample, sums: Moments) -> Limits:
    """Each column is read again, since the bets need its entries in order."""
    observed, u = sums.n > 0, sample.union_level().u

    def uppers(zero: float, one: float) -> Floats:
        """For each column with entries, rescaled so that the ends of the support named go to 0 and 1."""
        columns = ((sample.table.column(j) - zero) / (one - zero) for j in np.flatnonzero(observed).tolist())
        return np.array([betting_upper(x[~np.isnan(x)], u) for x in columns])

    mirrored_upper = math.inf if sample.side == "upper" else uppers(zero=sums.high, one=sums.low)
    upper = math.inf if sample.side == "lower" else uppers(zero=sums.low, one=sums.high)
    parts = zip(on_data_scale(sums.take(observed), mirrored_upper, upper), (math.nan, sums.low, sums.high), strict=True)
    return Limits(*(scattered(part, observed, if_empty) for part, if_empty in parts))


def betting_upper(x: Floats, u: float) -> float:
    """The least mean against which bets tuned to this sample size ever win a factor of exp(u). `x` is in [0, 1]."""
    from scipy.optimize import brentq

    # A bet may use only the rows before it. The estimates start from one imagined row of mean 1/2 and variance 1/4.
    steps = np.arange(1, len(x) + 1)
    residuals = np.square(x - (0.5 + x.cumsum()) / (steps + 1))
    bets = np.sqrt(2 * u * steps / (len(x) * (0.25 + residuals.cumsum() - residuals)))

    def excess(mean: float) -> float:
        """The logarithm of the greatest wealth, minus u."""
        stakes = np.minimum(bets, LARGEST_LOSS / max(1 - mean, 1e-300))
        return float(np.log1p(stakes * (mean - x)).cumsum().max()) - u

    def pvalue_over_level(mean: Floats) -> Floats:
        return np.array([math.exp(min(-excess(mean[0]), 1))])  # capped, since only values up to 1 matter

    if excess(1) <= 0:
        return 1.0
    guess = brentq(excess, 0, 1, xtol=ROOT_TOLERANCE) + 2 * ROOT_TOLERANCE
    return float(checked_root(pvalue_over_level, 1, np.array([guess]), 1)[0])
