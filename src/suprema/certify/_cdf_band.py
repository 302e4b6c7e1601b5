"""A confidence band for a distribution function."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.containers import read_dense
from .._core.entries import NARROW_FLOATS, held_as, result_fits, rounded_to
from .._core.formulas import binomial_upper
from .._core.public import public
from .._core.results import FINITE_SAMPLE, Report, Result, frame, range_notes
from .._core.table import as_table
from .._core.types import Array, Floats, Foreign, NanPolicy, Side, Support, TableLike
from ._quantiles import distinct_values, exact_values

SHOWN_SHARES = (0.001, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 0.999)


@public
@dataclass(frozen=True, eq=False, repr=False)
class CdfBand(Result):
    """A band around a sample's distribution function, from `cdf_band`.

    With probability at least 1 - `alpha`, the share of the population at or below t is in the band, for every t.

    Attributes
    ----------
    points : ndarray
        The distinct values of the sample, in rising order.
    estimate : ndarray
        The share of the sample at or below each point.
    lower, upper : ndarray
        Confidence limits on the population's share, from each point until the next.
    upper_before : float
        The upper confidence limit on the share below the first point.
    support : (low, high)
        The declared range of the values.
    dtype : str
        The name of the type that the sample was held in.
    :fields: guarantee, alpha, side, n_samples, notes

    Examples
    --------
    >>> import suprema as sp
    >>> sp.cdf_band([3, 1, 3, 2]).estimate
    array([0.25, 0.5 , 1.  ])
    """

    points: Array
    estimate: Floats
    lower: Floats
    upper: Floats
    upper_before: float
    support: tuple[float, float]
    guarantee: str
    alpha: float
    side: str
    n_samples: int
    notes: tuple[str, ...]
    dtype: str = "float64"

    _example_test = "np.all(result.upper - result.lower < 0.1)"

    def at(self, t: ArrayLike) -> tuple[Floats, Floats]:
        """Confidence limits on the share of the population at or below `t`.

        Parameters
        ----------
        t : float or array
            It may be chosen after seeing the data. If `t` and a value of the sample differ only by the rounding of a
            narrower type, as 0.3 does in float32, the limits hold whether or not the two count as equal.

        Returns
        -------
        lower, upper : float or array

        Examples
        --------
        >>> import suprema as sp
        >>> print("{:.2f} to {:.2f}".format(*sp.cdf_band(range(1, 101)).at(50.5)))
        0.34 to 0.66
        """
        floats, given = checks.reals("t", t, finite=False), read_dense(t, "t")
        exact, t_dtype = exact_values(given) if floats.size else floats, held_as(given.dtype)
        lower, upper = self._limits_at(exact, self.points)
        if self.dtype in NARROW_FLOATS or t_dtype in NARROW_FLOATS:
            rounded_t = rounded_to(t_dtype, rounded_to(self.dtype, exact))
            other_lower, other_upper = self._limits_at(rounded_t, rounded_to(t_dtype, self.points))
            lower, upper = np.minimum(lower, other_lower), np.maximum(upper, other_upper)
        return lower[()], upper[()]

    def _limits_at(self, t: Array, points: Array) -> tuple[Floats, Floats]:
        k = np.searchsorted(points, t, "right") - 1
        lower, upper = np.where(k < 0, 0.0, self.lower[k]), np.where(k < 0, self.upper_before, self.upper[k])
        return np.where(t >= self.support[1], 1.0, lower), np.where(t < self.support[0], 0.0, upper)

    def quantile(self, q: ArrayLike) -> tuple[Array, Array]:
        """Confidence limits on a quantile of the population.

        Parameters
        ----------
        q : float or array
            From 0 to 1. It may be chosen after seeing the data.

        Returns
        -------
        lower, upper : float or array

        Examples
        --------
        >>> import suprema as sp
        >>> print("{:g} to {:g}".format(*sp.cdf_band(range(1, 101)).quantile(0.5)))
        35 to 66
        """
        shares, (low, high) = checks.reals("q", q, 0, 1), self.support
        values = np.concatenate([[low], self.points, [high]])
        first_possible = np.where(shares <= self.upper_before, 0, 1 + np.searchsorted(self.upper, shares))
        return values[first_possible[()]], values[1 + np.searchsorted(self.lower, shares)]

    def to_frame(self) -> Foreign:
        """A pandas frame with a row per point."""
        return frame({"point": self.points, "estimate": self.estimate, "lower": self.lower, "upper": self.upper})

    def _report(self) -> Report:
        shown = np.arange(len(self.points))
        if len(shown) > len(SHOWN_SHARES):
            shown = np.unique(np.searchsorted(self.estimate, SHOWN_SHARES))
        rows = [[each[k] for each in (self.points, self.estimate, self.lower, self.upper)] for k in shown]
        title = (
            f"Band for the share at or below each point: {self.n_samples:,} rows, alpha={self.alpha:g}, {self.side} "
            f"({self.guarantee})"
        )
        left_out = [f"Shows {len(shown)} of {len(self.points):,} points."] if len(shown) < len(self.points) else []
        return Report(title, rows, ["point", "estimate", "lower", "upper"], [*left_out, *self.notes])


@public
def cdf_band(
    x: TableLike,
    *,
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (-math.inf, math.inf),
    nan_policy: NanPolicy = "raise",
) -> CdfBand:
    """A confidence band for the whole distribution function of one column.

    It bounds the share of the population at or below every threshold at once, so you may pick thresholds and quantiles
    after seeing it. It holds for any distribution, with ties or without, if the rows are independent draws from it.
    Unlike the Dvoretzky-Kiefer-Wolfowitz band, it narrows in the tails.

    Parameters
    ----------
    x : array
        One column of values. An entry may be infinite, as for a timeout.
    :shared: alpha
    side : {"two-sided", "lower", "upper"}
        Which edges of the band you want. One alone is tighter; the other is then 0 or 1.
    support : (low, high), default (-inf, inf)
        The range that values can take, if you know one, such as (0, inf).
    :shared: nan_policy

    Returns
    -------
    CdfBand
        The arrays `points`, `estimate`, `lower` and `upper`, with an entry for each distinct value. ``at(t)`` gives the
        limits at any threshold, and ``quantile(q)`` those of any quantile. `suprema.plot.band` draws it.

    Raises
    ------
    ValueError
        If `x` has several columns or no entries, or an entry is missing or outside the support.
    TypeError
        If `x` does not hold numbers.

    Examples
    --------
    >>> import suprema as sp
    >>> band = sp.cdf_band(range(1, 1001))
    >>> print(f"{band.lower[9]:.4f} <= {band.estimate[9]} <= {band.upper[9]:.4f}")
    0.0027 <= 0.01 <= 0.0251
    """
    alpha, sides = checks.level(alpha), checks.n_sides(side)
    gaps = checks.choice("nan_policy", nan_policy, ("raise", "omit")) == "omit"
    low, high = checks.any_support(support)
    table = as_table(x, "x")
    if table.shape[1] != 1:
        raise ValueError(
            f"x must be one column, not {table.shape[1]:,}; call cdf_band on each, "
            "with alpha divided by their number if the bands must hold together"
        )
    check_band_fits(table.shape[0])
    points, at_most = distinct_values(table.fitted_to(support), support, gaps)
    n = int(at_most[-1])
    edge, estimate = band_edge(n, alpha / sides), at_most / n
    # At a level near 1 an edge could pass the estimate.
    lower = np.zeros(len(points)) if side == "upper" else np.minimum(edge[at_most], estimate)
    upper = np.ones(len(points)) if side == "lower" else np.maximum(1 - edge[n - at_most], estimate)
    if points[-1] == high:
        lower[-1] = 1
    before = 1.0 if side == "lower" else float(1 - edge[n])
    return CdfBand(
        points=points,
        estimate=estimate,
        lower=lower,
        upper=upper,
        upper_before=before,
        support=(low, high),
        guarantee=FINITE_SAMPLE,
        alpha=alpha,
        side=side,
        n_samples=n,
        notes=range_notes(low, high, gaps),
        dtype=held_as(table.native_column(0).dtype),
    )


# The lower edge of a confidence band for a distribution function. The proof is in docs/theory/quantiles.md.
#
# An edge is a non-decreasing array l of n + 1 numbers from l[0] = 0. With k of n values at most t, it says that
# F(t) >= l[k]. By symmetry it also gives F(t) <= 1 - l[n - k], which fails equally often.

N_KNOTS = 2000  # ranks at which the edge is a Beta quantile; between them it is a straight line
BYTES_PER_ROW = 64  # the edge, and the arrays of one pass over it
RUN = 2**14  # ranks summed at a time, so that the temporary arrays stay in the cache
# The share of the level that the search may leave unspent. A pass over many rows is dear, and 1e-3 adds under
# 0.01% to a width.
SLACK, SLACK_IF_INTERPOLATED = 1e-6, 1e-3
MOST_PASSES = 40  # the search takes about four
ROUNDING = 2e-15  # the relative error of a few operations on floats, with room to spare
TYPICAL_TESTS = 1.5  # times ln n ln(e / level) of the n pointwise tests act as independent ones; the first guess
TYPICAL_SLOPE = 0.87  # of ln(crossing bound) against ln(pointwise level); it only guides the first step


def check_band_fits(n: int) -> None:
    result_fits("the band for x", BYTES_PER_ROW * n, "use fewer rows")


def band_edge(n: int, level: float) -> Floats:
    """An edge that fails with probability at most `level`."""
    edge: Floats = np.interp(np.arange(n + 1.0), *calibrated_knots(n, level))
    return edge


@lru_cache(maxsize=512)  # columns with gaps have many lengths; each entry takes 32 KB
def calibrated_knots(n: int, level: float) -> tuple[Floats, Floats]:
    """Ranks, and the edge at them. Only an edge whose crossing bound was seen to be at most `level` is returned.

    The edge is the g-quantile of each uniform order statistic. The logarithm of the bound is nearly linear in ln g,
    so secant steps find g in a third of the passes that bisection would take.
    """
    ranks, log_choose = _knot_ranks(n), log_binomials(n)
    slack = SLACK if n <= N_KNOTS else SLACK_IF_INTERPOLATED
    safe_edge = np.zeros(len(ranks))
    # g = level / n would be safe for exact Beta quantiles, but at a tiny level the straight lines overshoot them.
    safe, unsafe = 2 * (math.log(level) - math.log(n)) - 1, math.log(level)
    log_g = max(safe, unsafe - math.log1p(TYPICAL_TESTS * math.log(n) * (1 - math.log(level))))
    slope, last = TYPICAL_SLOPE, None
    for _ in range(MOST_PASSES):
        edge = _beta_quantiles(ranks, n, log_g)
        excess = log_crossing_bound(ranks, edge, log_choose) - math.log(level)
        if excess <= 0:
            safe, safe_edge = log_g, edge
        else:
            unsafe = log_g
        if -slack <= excess <= 0 or unsafe - safe < slack:
            break
        if last is not None:
            slope = (excess - last[1]) / (log_g - last[0])
        last = log_g, excess
        log_g = log_g - (excess + slack / 2) / slope if slope > 0 else math.nan
        if not safe < log_g < unsafe:
            log_g = (safe + unsafe) / 2
    return ranks, safe_edge


def _knot_ranks(n: int) -> Floats:
    """From 0. They are densest at the two ends, where the edge bends most."""
    if n <= N_KNOTS:
        return np.arange(n + 1.0)
    return np.append(0.0, np.unique(np.rint(1 + (n - 1) * np.sin(np.linspace(0, np.pi / 2, N_KNOTS)) ** 2)))


def _beta_quantiles(ranks: Floats, n: int, log_g: float) -> Floats:
    """The g-quantile of Beta(i, n + 1 - i) is Clopper and Pearson's lower limit for i successes."""
    edge = 1 - binomial_upper(n - ranks, np.full(len(ranks), float(n)), -log_g)
    return np.maximum.accumulate(np.maximum(edge - ROUNDING, 0))  # below 1, and 0 where it is all rounding error


def log_binomials(n: int) -> Floats:
    """ln (n choose i) for i from 0 to n."""
    from scipy.special import gammaln

    log_factorials: Floats = gammaln(np.arange(1.0, n + 2))
    return math.lgamma(n + 1) - log_factorials - log_factorials[::-1]


def log_crossing_bound(ranks: Floats, knots: Floats, log_choose: Floats) -> float:
    """The logarithm of a bound on the probability that some uniform order statistic i lies below l[i].

    The edge l joins the `knots` at `ranks` by straight lines.
    """
    n, lengths = int(ranks[-1]), np.diff(ranks)
    least_slopes = np.minimum.accumulate((np.diff(knots) / lengths)[::-1])[::-1]
    least_steps = np.repeat(np.append(least_slopes, 0), np.append(lengths, 1).astype(np.intp))  # from each rank on
    first = int(ranks[knots == 0][-1]) + 1  # nothing lies below 0
    log_total = -math.inf
    for start in range(first, n + 1, RUN):
        run = slice(start, min(start + RUN, n + 1))
        i = np.arange(run.start, run.stop, dtype=np.float64)
        heights = np.interp(i, ranks, knots)
        log_masses = log_choose[run] + i * np.log(heights) + (n - i) * np.log1p(-heights)
        no_later_crossing = np.maximum(1 - (n - i) * least_steps[run] / (1 - heights), ROUNDING)
        top = log_masses.max()
        total = (np.exp(log_masses - top) * no_later_crossing).sum()
        log_total = float(np.logaddexp(log_total, top + math.log(total)))
    return log_total + ROUNDING * math.lgamma(n + 2)
