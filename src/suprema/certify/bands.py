"""A confidence band for a distribution function."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._engine import checks
from .._engine.containers import read_dense
from .._engine.display import Printable, Report, frame
from .._engine.docstrings import with_shared_parameters
from .._engine.entries import NARROW_FLOATS, held_as, rounded_to
from .._engine.table import as_table
from .._engine.types import Array, Floats, Foreign, NanPolicy, Side, Support, TableLike
from .._engine.underflow import allows_underflow
from .._inference.bands import band_edge, check_band_fits
from .._inference.notes import FINITE_SAMPLE, range_notes
from .._inference.order_statistics import distinct_values, exact_values

SHOWN_SHARES = (0.001, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 0.999)


@with_shared_parameters
@dataclass(frozen=True, eq=False, repr=False)
class CdfBand(Printable):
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


@allows_underflow
@with_shared_parameters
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
