"""Bounds that hold for all columns at once."""

import math
from concurrent.futures import Executor

import numpy as np

from ..._core.parallel import Schedule
from ..._core.partitions import RowLabels
from ..._core.public import public
from ..._core.sums import Moments
from ..._core.types import Floats, MeanNanPolicy, Seed, Side, Support, TableLike
from ..._kernels.limits import variance_upper
from .._learning.symmetrisation import Complexity, signs_for_bound
from .._multiple import equally
from .._results import Bounds
from .bootstrap import simultaneous_limits
from .bounds import bound_for
from .limits import limits_of_sums
from .sample import BlockLength, Sample, SimultaneousMethod, read_sample


@public
def simultaneous_bounds(
    values: TableLike,
    *,
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (0, 1),
    method: SimultaneousMethod = "auto",
    nan_policy: MeanNanPolicy = "raise",
    groups: RowLabels | None = None,
    strata: RowLabels | None = None,
    n_tried: int | None = None,
    block_length: BlockLength = None,
    n_draws: int | None = None,
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> Bounds[Floats]:
    """Give confidence limits on every column's true mean, which hold all at once.

    With probability at least 1 - `alpha`, all the true means lie within their limits, and so does that of any column
    picked afterwards.

    Parameters
    ----------
    values : table
        A row per example and a column per model. Pass every column that was tried, duplicates too, or give `n_tried`.
    :shared: alpha, side, support
    method : {"auto", "union", "gaffke", "anchored", "rademacher", "bootstrap"}
        "auto", "union" and "gaffke" are the same: Bonferroni over `mean_interval`. "anchored" gains when very
        many columns are near-copies and the rows are many. "rademacher" is the symmetrisation
        bound, which is wider on a finite table. "bootstrap" is asymptotic; it alone takes
        `support=(-inf, inf)` and `block_length`. Missing entries, `strata` and `n_tried` need the union, and `groups`
        the union or the bootstrap.
    :shared: nan_policy/means, groups, strata, n_tried, block_length
    n_draws : int, optional
        Sign vectors to draw: 2,048 for "bootstrap", and for "rademacher" as in `uniform_deviation`.
    :shared: rng, workers, executor, progress

    Returns
    -------
    Bounds
        `mean`, `lower` and `upper`, with an entry per column.

    Raises
    ------
    ValueError
        If an entry is missing or outside `support`, if the labels do not match the rows, or if no theorem covers the
        options together.

    See Also
    --------
    winner : Tighter limits for the best column alone.
    compare : Limits on differences, which separate models far sooner than overlapping intervals do.

    Notes
    -----
    The rows must be independent draws from one population, unless `groups`, `strata` or `block_length` say otherwise.
    The columns must be fixed before the rows were seen.

    Examples
    --------
    >>> import numpy as np, suprema as sp
    >>> right = np.arange(1000)[:, None] < [900, 850, 700]
    >>> sp.simultaneous_bounds(right, side="lower").lower.round(3)
    array([0.878, 0.824, 0.668])
    """
    sample = read_sample(
        values,
        methods=SimultaneousMethod,
        takes_dask=True,
        alpha=alpha,
        side=side,
        support=support,
        method=method,
        nan_policy=nan_policy,
        groups=groups,
        strata=strata,
        n_tried=n_tried,
        block_length=block_length,
        n_draws=n_draws,
        rng=rng,
        schedule=Schedule(workers, executor, progress),
    )
    if method in ("auto", "union", "gaffke", "bootstrap"):
        bound = bound_for(sample)
        limits, n_rows, notes = simultaneous_limits(bound), bound.n_rows, bound.notes()
    else:
        # A bound on the largest deviation pays once for each side, for all the columns together.
        u = equally(sample.alpha, sample.n_sides).u
        sums, width = ONE_WIDTH_FOR_ALL[method](sample, u)
        limits, n_rows = limits_of_sums(sums, side, u, lambda each, _: each.x / each.n + width), None
        notes = sample.notes(sums.low, sums.high, two_valued=False)
    return Bounds(
        *limits,
        names=sample.table.names,
        method="union" if method in ("auto", "gaffke") else method,
        guarantee=sample.guarantee,
        alpha=sample.alpha,
        side=side,
        n_samples=sample.table.shape[0],
        notes=notes,
        n_rows=n_rows,
    )


def _anchored(sample: Sample, u: float) -> tuple[Moments, float]:
    sums = sample.moments(anchor=True)
    u_deviation, u_variance = u - math.log(DEVIATION_SHARE), u - math.log((1 - DEVIATION_SHARE) / N_VARIANCES)
    return sums, anchored_width(sums.x, sums.xx, sums.xg, sample.table.shape[0], u_deviation, u_variance)


def _rademacher(sample: Sample, u: float) -> tuple[Moments, float]:
    sums = sample.moments(row_means=True)
    signs = signs_for_bound("auto", u, sample.table.shape[0], sample.n_draws, batched=True, rng=sample.rng)
    _, terms = Complexity.of_table(sample.table, sums, signs, sample.schedule).terms("auto", u, sample.side)
    return sums, sum(terms.values())


# Each gives the moments, and how far to one side any column's mean can be from the truth, in widths of the support.
# That fails with probability at most exp(-u).
ONE_WIDTH_FOR_ALL = {"anchored": _anchored, "rademacher": _rademacher}


# The anchored bound on the largest deviation of a column's mean. docs/theory/means.md has the proof.
#
# Each column f is split into (1 - t) g, where the anchor g is the average column, and the rest. Only the rest pays
# for the number of columns, and among near-copies the rest varies little.

SPLITS = tuple(2 ** (-k / 2) for k in range(11))  # the values of t tried, from 1 to 1/32
N_VARIANCES = len(SPLITS) + 1  # that are bounded from the sample: one for each split, and the anchor's
DEVIATION_SHARE = 0.8  # of the level. The rest bounds the variances, whose errors are of second order in the width.
MOST_NEWTON_STEPS = 50
NEWTON_TOLERANCE = 1e-5  # the bound is flat at its minimum, so its own excess is about the square of this
SERIES_BELOW = 1e-3  # where exp(x) - 1 - x would lose three digits, and four terms of its series lose none


def anchored_width(x: Floats, xx: Floats, xg: Floats, n: float, u_deviation: float, u_variance: float) -> float:
    """A bound on every column's deviation to one side, from the `Moments` of complete rows. It serves either side.

    It fails with probability at most exp(-u_deviation) + N_VARIANCES exp(-u_variance).
    """
    m, degrees = len(x), max(n - 1, 1)
    anchor_mean = float(x.mean()) / n
    # Sums of squares and of products, about the means.
    anchor_squares = max(0.0, float(xg.mean()) - n * anchor_mean**2)
    squares, products = xx - x * x / n, xg - x * anchor_mean
    anchor_variance = variance_upper(anchor_squares / degrees, 1, n, u_variance)
    widths = []
    for t in SPLITS:
        rest_squares = float(np.max(squares - 2 * (1 - t) * products)) + (1 - t) ** 2 * anchor_squares
        rest_range = 2 - t
        rest_variance = variance_upper(rest_squares / degrees, rest_range, n, u_variance)
        exponent = (u_deviation + t * math.log(m)) / n
        widths.append(
            _least_chernoff(exponent, (1 - t) * anchor_variance, t * rest_variance / rest_range**2, rest_range / t)
        )
    return min(widths)


def _phi(x: float) -> float:
    """Bennett's exp(x) - 1 - x, for x >= 0."""
    if x < SERIES_BELOW:
        return x * x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x / 120)))
    return math.expm1(x) - x


def _least_chernoff(exponent: float, anchor_weight: float, rest_weight: float, rate: float) -> float:
    """The least over s > 0 of (exponent + anchor_weight phi(s) + rest_weight phi(rate s)) / s. Any s is valid."""
    # Both starts lie above the minimiser, from where Newton's method falls to it without overshooting.
    s = min(
        math.sqrt(2 * exponent / (anchor_weight + rest_weight * rate * rate)),
        (1 + math.log1p(exponent / rest_weight)) / rate,
    )
    for _ in range(MOST_NEWTON_STEPS):
        r = rate * s
        excess = anchor_weight * (s * math.expm1(s) - _phi(s)) + rest_weight * (r * math.expm1(r) - _phi(r)) - exponent
        step = excess / (anchor_weight * s * math.exp(s) + rest_weight * rate * r * math.exp(r))
        s -= step
        if step < NEWTON_TOLERANCE * s:
            break
    return (exponent + anchor_weight * _phi(s) + rest_weight * _phi(rate * s)) / s
