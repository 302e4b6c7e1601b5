"""An interval for a mean, at a fixed sample size."""

import math
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..._core import checks
from ..._core.formulas import binomial_upper, checked_root, evaluate
from ..._core.parallel import Schedule
from ..._core.partitions import Partition, RowLabels
from ..._core.public import public
from ..._core.sums import Moments, check_column_copy_fits
from ..._core.types import Floats, Integers, MeanNanPolicy, Names, Seed, Side, Support, TableLike
from ..._kernels import limits as kernels
from .._results import Bounds
from .bootstrap import simultaneous_limits
from .bounds import bound_for
from .limits import Distinct, Limits, limits_of_sums, moment_upper, on_data_scale, scattered
from .population import population_limits
from .sample import MeanMethod, Sample, read_sample, read_slices, sliced

SLICES_FIXED = "Assumes that the slices, too, were defined before the values were seen."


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
    by: RowLabels | None = None,
    population_size: int | None = None,
    n_tried: int | None = None,
    n_draws: int | None = None,
    rng: Seed = None,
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
        ``nan_policy="worst-case"`` leave it at "auto", which uses other bounds where Gaffke's is not proved.
        "bootstrap" is asymptotic, and alone takes `support=(-inf, inf)`.
    :shared: nan_policy/means, groups, strata
    by : array or series, optional
        A label for each row. Each slice then gets its own limits, and all hold at once. With several columns, the
        names are pairs of a slice and a column. It cannot be combined with `groups` or `strata`.
    population_size : int, optional
        For rows that are declared to be 0 or 1, and were drawn at random without replacement from this many. The
        limits are then the exact hypergeometric ones for that population's mean. It takes none of the last three.
    :shared: n_tried
    n_draws : int, default 2048
        Sign vectors for the bootstrap to draw.
    :shared: rng, workers

    Returns
    -------
    Bounds
        `mean`, `lower` and `upper`: floats for one interval, and otherwise arrays.

    Raises
    ------
    ValueError
        If an entry is missing or outside `support`, if the labels do not match the rows, or if no theorem covers the
        options together.

    See Also
    --------
    compare_samples : Limits on the gaps between slices.
    from_long : Averages repeated scores of an item, which are not independent rows.

    Notes
    -----
    The rows must be independent draws from one population, unless `groups` or `strata` say otherwise. Choose `method`
    before you look: the narrowest of several is not covered.

    With ``side="lower"`` the support needs no upper end, as in ``support=(0, np.inf)``.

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
        takes_uncapped=True,
        alpha=alpha,
        side=side,
        support=support,
        method=method,
        nan_policy=nan_policy,
        groups=groups,
        strata=strata,
        n_tried=n_tried,
        block_length=1 if method == "bootstrap" and groups is None else None,
        n_draws=n_draws,
        rng=rng,
        schedule=Schedule(workers),
    )
    if population_size is not None:
        if method != "auto" or any(each is not None for each in (sample.groups, strata, by)):
            raise ValueError("population_size cannot be combined with a method, or with groups, strata or by")
        found = _of_population(sample, checks.count("population_size", population_size))
    else:
        found = _of_columns(sample) if by is None else _of_slices(sample, read_slices(by, x, sample))
    if sample.uncapped:
        found.limits.upper[:] = math.inf
    mean, lower, upper = (part.item() if len(part) == 1 else part for part in found.limits)
    return Bounds(
        mean,
        lower,
        upper,
        names=found.names,
        method=found.method,
        guarantee=sample.guarantee,
        alpha=sample.alpha,
        side=side,
        n_samples=sample.table.shape[0],
        notes=found.notes,
        n_rows=found.n_rows,
    )


class Found(NamedTuple):
    """The fields of the result that depend on the method."""

    limits: Limits
    names: Names | None
    method: str
    notes: tuple[str, ...]
    n_rows: Integers | None


def _of_columns(sample: Sample) -> Found:
    method, names = sample.method, sample.table.names
    if method in ("auto", "gaffke", "bootstrap"):
        bound = bound_for(sample)
        name = "clopper-pearson" if method == "auto" and bound.two_valued else bound.name
        return Found(simultaneous_limits(bound), names, name, bound.notes(), bound.n_rows)
    if method == "betting":
        check_column_copy_fits(sample.table)
    sums = sample.moments()
    limits = _betting_limits(sample, sums) if method == "betting" else _named_limits(sample, sums)
    notes = sample.notes(sums.low, sums.high, two_valued=method == "clopper-pearson" and bool(sums.two_valued.all()))
    notes += (IN_ORDER,) if method == "betting" else ()
    return Found(limits, names, method, notes, sums.n.astype(np.int64) if sample.nan_policy == "omit" else None)


def _of_population(sample: Sample, size: int) -> Found:
    limits, sums = population_limits(sample, size)
    notes = sample.notes(sums.low, sums.high, two_valued=True, rows=f"rows drawn at random from {size:,}, none twice")
    n_rows = None if sample.nan_policy == "raise" else sums.n.astype(np.int64)
    return Found(limits, sample.table.names, "hypergeometric", notes, n_rows)


def _of_slices(sample: Sample, slices: Partition) -> Found:
    """Given the labels, the rows of each slice are i.i.d. The slices share alpha equally."""
    table, m, alpha = sample.table, sample.table.shape[1], sample.alpha / len(slices.labels)
    found = []
    for label, part in zip(slices.labels, sliced(sample, slices), strict=True):
        try:
            found.append(_of_columns(part._replace(alpha=alpha)))
        except ValueError as error:
            raise ValueError(f"in the slice {label!r:.60}, {error}") from None
    counts = [each.n_rows for each in found if each.n_rows is not None]  # of all the slices, or of none
    return found[0]._replace(
        limits=Limits(*np.hstack([each.limits for each in found])),
        names=slices.labels if m == 1 else tuple(product(slices.labels, table.names or range(m))),
        notes=(*found[0].notes, SLICES_FIXED),
        n_rows=np.hstack(counts) if counts else slices.sizes.repeat(m),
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
