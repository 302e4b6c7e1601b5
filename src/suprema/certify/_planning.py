"""How many rows it takes: to detect a difference, or to know some means whatever the data."""

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from .._core import checks
from .._core.formulas import binomial_upper
from .._core.parallel import Schedule
from .._core.public import public
from .._core.sums import Gaffke, Summaries, check_column_copy_fits, moments
from .._core.table import MAX_ROWS, as_table
from .._core.types import Floats, Integers, Side, Support, TableLike
from ..inequalities import vc_rademacher
from ._multiple import Share, equally

HIGHEST_POWER = 0.999999  # nearer to 1, the rounding of the sum could decide the answer
LOWEST_LEVEL = 1e-100  # of one test; SciPy's binomial quantiles are not to be trusted far below it


@public
def rows_to_detect(
    difference: float,
    *,
    margin: float = 0,
    disagreement: float | None = None,
    pilot: TableLike | None = None,
    power: float = 0.8,
    n_comparisons: int = 1,
    prespecified: bool = False,
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (0, 1),
) -> int:
    """How many test examples `compare` needs to tell apart two models that truly differ by `difference`.

    The answer depends on how alike the models are, so give `disagreement` or `pilot`. With neither, it is for 0/1
    scores that disagree on every example: the worst case, and often ten times what is needed.

    Parameters
    ----------
    difference : float
        The smallest gap between the true means that you want to detect, above 0, in the units of the scores.
    margin : float, default 0
        Plan to show that a model is at most this much worse than the baseline: that `compare` gives it a lower limit
        above ``-margin``. `difference` is then its true lead, which may be 0, or negative but above ``-margin``.
    disagreement : float, optional
        For 0/1 scores: the share of examples on which one model is right and the other wrong.
    pilot : table, optional
        Scores of two such models on the same examples, in two columns. Only the spread of their differences is
        used, and it is taken at face value, so a small pilot gives a rough answer.
    power : float, default 0.8
        The wanted probability of detecting the difference.
    n_comparisons : int, default 1
        How many models will be set against the baseline. For a leaderboard, one fewer than it has.
    prespecified : bool, default False
        What you will pass to `compare`: True if the baseline is chosen in advance, which needs fewer rows.
    :shared: alpha
    side : {"two-sided", "lower", "upper"}
        The `side` that you will pass to `compare`. With `prespecified`, one side needs fewer rows than both.
    :shared: support

    Returns
    -------
    int
        The number of independent rows, on each of which both models are scored.

    Raises
    ------
    ValueError
        If both `disagreement` and `pilot` are given, if `difference` is larger than `disagreement` or the support
        allows, if the pilot's columns differ by a constant, or if more than 2**40 rows would be needed.

    See Also
    --------
    sample_size : Rows for confidence limits of a given width.

    Notes
    -----
    For 0/1 scores the power is that of the exact sign test, or with a margin that of Gaffke's test. For real scores it
    is a normal approximation to the power of Gaffke's test. Those are the tests that `compare` uses, and they are valid
    whatever this plan says.

    Examples
    --------
    >>> import suprema as sp
    >>> sp.rows_to_detect(0.02, disagreement=0.1)
    2043
    """
    margin = checks.number("margin", margin, 0)
    difference = checks.number("difference", difference, 0 - margin, strict=True)
    power = checks.number("power", checks.number("power", power, 0, 1, strict=True), 0, HIGHEST_POWER)
    n_comparisons, n_sides = checks.count("n_comparisons", n_comparisons), checks.n_sides(side)
    n_limits = n_comparisons * (n_sides if checks.flag("prespecified", prespecified) else n_comparisons + 1)
    level = equally(checks.level(alpha), n_limits).level
    if level < LOWEST_LEVEL:
        raise ValueError(f"alpha over n_comparisons must leave each test at least {LOWEST_LEVEL:g}, not {level:g}")
    if pilot is not None and disagreement is not None:
        raise ValueError("give disagreement or pilot, not both")

    if pilot is None:
        low, high = checks.support_ends(support)
        differences, width, two_valued = None, high - low, True
    else:
        differences, width, two_valued = _read_pilot(pilot, support)
    gap, slack = _share_of_support("difference", difference, width), _share_of_support("margin", margin, width)
    if slack == 1:
        raise ValueError(f"margin={margin:g} is the whole width of the support, so there is nothing to show")
    if differences is None:
        rate = 1.0 if disagreement is None else checks.number("disagreement", disagreement, 0, 1)
        if rate < abs(gap):
            raise ValueError(
                f"models that differ by difference={difference:g} disagree on at least {abs(gap):g} of the rows, "
                f"so disagreement cannot be {rate:g}"
            )
    else:
        rate = max(float(np.mean(differences != 0)), abs(gap))
    if differences is None or two_valued:
        rows = fewest_rows(lambda n: two_valued_power(n, gap, rate, level, slack) >= power)
    else:  # with the margin added, differences can fall to slack - 1, which is the new unit
        lead, deviation = (gap + slack) / (1 - slack), float(differences.std(ddof=1)) / (1 - slack)
        rows = fewest_rows(lambda n: gaffke_test_has_power(n, lead, deviation, level, power))
    if rows is None:
        asked = f"difference={difference:g}" + (f" plus margin={margin:g}" if margin else "")
        raise ValueError(f"{asked} is too small for the support: it needs over 2**40 rows, the limit")
    return rows


def _share_of_support(name: str, value: float, width: float) -> float:
    if value > width:
        raise ValueError(
            f"{name}={value:g} is more than the support is wide ({width:g}); "
            "give it in the units of the scores, such as 0.02 for two points of accuracy"
        )
    return value / width


def _read_pilot(pilot: TableLike, support: Support) -> tuple[Floats, float, bool]:
    """The differences over the width of the support, that width, and whether the scores are declared two-valued."""
    table = as_table(pilot, "pilot").fitted_to(support)
    if table.shape[1] != 2:
        raise ValueError(f"pilot must have two columns, one for each model, not {table.shape[1]:,}")
    check_column_copy_fits(table)
    sums = moments(table, support, Schedule())
    width = sums.high - sums.low
    differences = (table.column(0) - table.column(1)) / width
    if np.ptp(differences) == 0:
        raise ValueError(
            "the columns of pilot differ by the same amount on every row, which says nothing of their spread; "
            "use a larger pilot, or give disagreement"
        )
    return differences, width, bool(sums.two_valued.all())


# The chance that `compare` detects a true difference. docs/theory/winner.md derives both formulas.
#
# Differences are in units of the support's width, and `level` is that of one side of one test.

REACH = 9  # standard deviations of the number of disagreements; what lies beyond is left out, which lowers the power
SKEW_ALLOWANCE = 30  # more counts on each side, for when so few are expected that their law is far from normal
MOST_TERMS = 4096  # a wider range of counts is sampled evenly: the terms then vary too slowly for that to matter
# Gaffke's bound is computed from above, which costs up to this share of a confidence limit's distance from the mean.
COMPUTING_LOSS = 0.01


def two_valued_power(n: int, difference: float, disagreement: float, level: float, margin: float = 0) -> float:
    """The sum, over the number of disagreements, of the chance of few enough losses."""
    from scipy.stats import binom

    expected = n * disagreement
    reach = REACH * math.sqrt(expected * (1 - disagreement)) + SKEW_ALLOWANCE
    first, last = max(0, int(expected - reach)), min(n, int(expected + reach))
    step = math.ceil((last - first + 1) / MOST_TERMS) | 1  # odd, since even and odd counts differ in power
    counts = np.arange(first, last + 1, step)
    if margin:
        most_losses = _most_losses(n, counts, level, margin)
    else:  # the sign test
        most_losses = binom.ppf(level, counts, 0.5)
        most_losses -= binom.cdf(most_losses, counts, 0.5) > level
    rejected = binom.cdf(most_losses, counts, (1 - difference / disagreement) / 2 if disagreement else 0)
    return float(step * binom.pmf(counts, n, disagreement) @ rejected)


def _most_losses(n: int, disagreements: Integers, level: float, margin: float) -> Integers:
    """For each number of disagreements: the most losses that leave Gaffke's lower limit above -`margin`, or else -1."""
    passes, fails = np.full(len(disagreements), -1), disagreements + 1
    while len(which := np.flatnonzero(fails - passes > 1)):
        losses, counts = (passes[which] + fails[which]) // 2, disagreements[which]
        summaries = Summaries.of_counts(-1, 1, *np.array([losses, n - counts, counts - losses], np.float64))
        shown = Gaffke.of_summaries(summaries, Schedule(1)).limits(-math.log(level), "lower")[0] > -margin
        passes[which[shown]], fails[which[~shown]] = losses[shown], losses[~shown]
    return passes


def gaffke_test_has_power(n: int, difference: float, deviation: float, level: float, power: float) -> bool:
    """For real scores, approximately: whether the test rejects a sample whose mean is exceeded with chance `power`.

    Gaffke's p-value is the chance that a sum of the differences, each times a unit exponential, is below one more
    unit exponential. Here that sum is taken to be normal.
    """
    from scipy.special import log_ndtr, ndtri

    mean = (difference - ndtri(power) * deviation / math.sqrt(n)) / (1 + COMPUTING_LOSS)
    if mean <= 0:
        return False
    centre, spread = n * mean, math.sqrt(n) * math.hypot(deviation, mean)
    z = centre / spread
    log_pvalue = np.logaddexp(log_ndtr(-z), spread**2 / 2 - centre + log_ndtr(z - spread))
    return bool(log_pvalue <= math.log(level))


def fewest_rows(suffices: Callable[[int], bool]) -> int | None:
    """A number of rows that suffices while one fewer does not, or None if no table can be so long."""
    too_few, enough = 0, 1
    while not suffices(enough):
        if enough >= MAX_ROWS:
            return None
        too_few, enough = enough, 2 * enough
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if suffices(middle):
            enough = middle
        else:
            too_few = middle
    return enough


@public
def sample_size(
    epsilon: float,
    *,
    alpha: float = 0.05,
    n_functions: int | None = None,
    vc_dimension: int | None = None,
    side: Side = "two-sided",
    support: Support = (0, 1),
) -> int:
    """How many rows put every sample mean within `epsilon` of its true mean, whatever the data.

    Parameters
    ----------
    epsilon : float
        The largest error that you accept, on the data's own scale.
    :shared: alpha
    n_functions : int, optional
        How many means you will estimate; 1 if neither this nor `vc_dimension` is given.
    vc_dimension : int, optional
        The VC dimension of a class of functions that is too large to count. Given both, the smaller answer is used.
    :shared: side, support

    Returns
    -------
    int
        With this many rows, all the errors are at most `epsilon` with probability at least 1 - `alpha`.

    Raises
    ------
    ValueError
        If `epsilon` is not positive, or a count is not a whole number in its range.

    See Also
    --------
    progressive_sample : Stops as soon as the data allow, which is often far sooner.

    Notes
    -----
    The rows must be independent draws from one population, and the functions fixed in advance. It assumes the worst
    variance. For `n_functions` it is Hoeffding's inequality with Bonferroni's correction, and for `vc_dimension` a
    Rademacher bound. With ``support="binary"`` it is the number at which the limits of `mean_interval` are within
    `epsilon` whatever the count, which is about half as many.

    Examples
    --------
    >>> import suprema as sp
    >>> sp.sample_size(0.01, n_functions=16_470)
    66991
    >>> sp.sample_size(0.02, support="binary")
    2451
    """
    epsilon = relative_epsilon(epsilon, support)
    alpha, n_sides = checks.level(alpha), checks.n_sides(side)
    if n_functions is not None:
        n_functions = checks.count("n_functions", n_functions, 1, math.inf)
    rows = rows_for_any_data(epsilon, equally(alpha, n_sides).u, n_functions, vc_dimension)
    if not isinstance(support, str) or (n_functions is None and vc_dimension is not None):
        return rows
    return min(rows, rows_for_two_values(epsilon, equally(alpha, n_sides * (n_functions or 1))))


# Sample sizes that are fixed before any row is seen. Here `epsilon` is in units of the width of the support.

LEAST_EPSILON = 1e-100  # so that the number of rows, about its inverse square, stays a finite float
MOST_ROWS_ENUMERATED = 20_000  # beyond this, trying every count is slow, and saves under 1% of the rows
GROWTH = 1.15  # from stage to stage, so that at most 15% more rows are drawn than were needed


def relative_epsilon(epsilon: float, support: Support) -> float:
    """A user's `epsilon`, checked, over the width of `support`."""
    low, high = checks.support_ends(support)
    epsilon = checks.number("epsilon", epsilon, 0, strict=True) / (high - low)
    if epsilon < LEAST_EPSILON:
        raise ValueError(f"epsilon must be at least {LEAST_EPSILON:g} of the width of the support")
    return epsilon


def rows_for_any_data(epsilon: float, u: float, n_functions: int | None = None, vc_dimension: int | None = None) -> int:
    """For one side at level exp(-u): by Hoeffding and a union, or by the VC dimension; given both, the fewer."""
    widths = []  # times the root of the number of rows
    if vc_dimension is not None:
        widths.append(2 * vc_rademacher(1, vc_dimension) + math.sqrt(u / 2))
    if n_functions is not None or vc_dimension is None:
        widths.append(math.sqrt((u + math.log(n_functions or 1)) / 2))
    return max(1, math.ceil((min(widths) / epsilon) ** 2))


def rows_for_last_stage(epsilon: float, alpha: float, n_limits: int, two_valued: bool) -> int:
    """Rows at which the last stage's limits are within `epsilon`, for any data."""
    share = equally(over_stages(alpha, 2)[-1], n_limits)
    return _enough_for_two_values(epsilon, share) if two_valued else rows_for_any_data(epsilon, share.u)


def _enough_for_two_values(epsilon: float, share: Share) -> int:
    """A Clopper-Pearson limit is within z / (2 sqrt(n)) + 1 / n of the mean, and within Hoeffding's width."""
    from scipy.special import ndtri_exp

    z = max(-float(ndtri_exp(-share.u)), 0)
    normal = ((z / 2 + math.sqrt(z * z / 4 + 4 * epsilon)) / (2 * epsilon)) ** 2
    return math.ceil(min(rows_for_any_data(epsilon, share.u), normal))


def rows_for_two_values(epsilon: float, share: Share) -> int:
    """Rows at which the Clopper-Pearson limits of every count are within `epsilon` of its mean."""

    def suffices(n: int) -> bool:  # lower limits are the mirror image
        counts = np.arange(n + 1.0)
        return bool((binomial_upper(counts, np.full(n + 1, n), share.u) - counts / n).max() <= epsilon)

    enough = _enough_for_two_values(epsilon, share)
    if enough > MOST_ROWS_ENUMERATED:
        return enough
    fewest = max(1, enough - math.ceil(2 / epsilon))  # the closed form's 1 / n costs no more rows than that
    return fewest + bisect_left(range(fewest, enough), True, key=suffices)


def over_stages(alpha: float, n_stages: int) -> list[float]:
    """The last stage, which must suffice for any data, has half of alpha. The earlier ones share the rest."""
    if n_stages == 1:
        return [alpha]
    return [alpha / 2 / (n_stages - 1)] * (n_stages - 1) + [alpha / 2]


def planned_stages(epsilon: float, alpha: float, n_columns: int, first: int, last: int) -> list[tuple[int, float]]:
    """Each stage's rows and part of alpha. They fall from `last` to where even constant data would be too few."""
    sizes = [max(first, last)]
    fewest = max(first, equally(alpha, n_columns).u / epsilon)
    while (smaller := int(sizes[-1] / GROWTH)) >= fewest:
        sizes.append(smaller)
    return list(zip(reversed(sizes), over_stages(alpha, len(sizes)), strict=True))
