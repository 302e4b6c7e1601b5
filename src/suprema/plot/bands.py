"""A confidence band for a distribution function."""

from typing import TYPE_CHECKING

import numpy as np

from .._core import checks
from .._core.public import public
from .._core.types import Floats, Indices
from ..certify import CdfBand
from .axes import MOST_POINTS, axes_or_new, check_kind, confidence, with_legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OVERHANG = 0.05  # of the sample's range: how far the band is drawn beyond it


@public
def band(result: CdfBand, *, survival: bool = False, ax: "Axes | None" = None) -> "Axes":
    """Draw the sample's distribution function inside its band.

    Parameters
    ----------
    result : CdfBand
        From `suprema.cdf_band`.
    survival : bool, default False
        Show the share above each value, on a log scale, to see the upper tail.
    :shared: ax

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    TypeError
        If `result` is another kind of result.

    Examples
    --------
    >>> import suprema as sp
    >>> from suprema.plot import band
    >>> band(sp.cdf_band(range(100))).get_ylabel()
    'share at or below'
    """
    check_kind(result, CdfBand)
    survival, ax = checks.flag("survival", survival), axes_or_new(ax)
    points = result.points.astype(np.float64)
    finite = points[np.isfinite(points)] if np.isfinite(points).any() else np.clip([0.0], *result.support)
    overhang = OVERHANG * (finite[-1] - finite[0] or abs(finite[0]) or 1)
    start, stop = max(finite[0] - overhang, result.support[0]), min(finite[-1] + overhang, result.support[1])
    points = np.clip(points, start, stop)  # an infinite value makes its step at the edge
    kept = _thinned(result, points)
    x = np.concatenate([[start], points[kept], [stop]])
    # A step that stands for several points shows their widest limits.
    uppers = np.maximum.reduceat(result.upper, kept)
    estimate, lower, upper = (
        np.concatenate([[before], each, each[-1:]])
        for before, each in ((0, result.estimate[kept]), (0, result.lower[kept]), (result.upper_before, uppers))
    )
    if survival:
        estimate, lower, upper = 1 - estimate, 1 - upper, 1 - lower
        ax.set(yscale="log", ylim=(0.1 / result.n_samples, 1.2))
    ax.fill_between(x, lower, upper, step="post", alpha=0.3, linewidth=0, label=f"{confidence(result.alpha)} band")
    ax.step(x, estimate, where="post", linewidth=1, label=f"sample of {result.n_samples:,}")
    ax.set(xlabel="value", ylabel="share above" if survival else "share at or below")
    return with_legend(ax)


def _thinned(result: CdfBand, points: Floats) -> Indices:
    """Points spread evenly in value, in share, and in the logarithm of the share above."""
    n, each = len(result.points), MOST_POINTS // 3
    if n <= MOST_POINTS:
        return np.arange(n)
    shares = np.concatenate([np.linspace(0, 1, each), 1 - np.geomspace(1 / result.n_samples, 1, each)])
    by_value = np.searchsorted(points, np.linspace(points[0], points[-1], each))
    return np.union1d(np.searchsorted(result.estimate, shares), by_value)
