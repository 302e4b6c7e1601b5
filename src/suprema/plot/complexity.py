"""Rademacher suprema and covering numbers."""

from typing import TYPE_CHECKING

import numpy as np

from .._core.public import public
from .._core.results import at_most
from ..complexity import ChainingBound, RademacherResult, Traversal
from .axes import CURVE_POINTS, axes_or_new, check_kind, with_legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

N_BINS = 40  # at most, in a histogram


@public
def suprema(result: RademacherResult, *, bound: ChainingBound | None = None, ax: "Axes | None" = None) -> "Axes":
    """Draw a histogram of Rademacher suprema, with their mean.

    Parameters
    ----------
    result : RademacherResult
        From `suprema.rademacher`.
    bound : ChainingBound, optional
        An upper bound on that mean to mark, from `suprema.chaining_bound`.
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
    >>> import numpy as np, suprema as sp
    >>> sp.plot.suprema(sp.rademacher(np.eye(9))).get_xlabel()
    'supremum'
    """
    check_kind(result, RademacherResult)
    ax = axes_or_new(ax)
    distinct = np.unique(result.draws)
    gap = np.diff(distinct).min() if len(distinct) > 1 else 1.0
    width = gap * np.ceil(max(np.ptp(distinct) / N_BINS / gap, 1))  # whole gaps, or draws on a lattice would alias
    ax.hist(result.draws, np.arange(distinct[0] - gap / 2, distinct[-1] + width, width).tolist(), alpha=0.6)
    ax.axvline(result.mean, color="C1", label=f"Rademacher average, {result.mean:.3g}")
    if bound is not None:
        ax.axvline(bound.value, color="C3", linestyle="--", label=f"chaining bound on it, {at_most(bound.value)}")
    ax.set(xlabel="supremum", ylabel="draws", ylim=(0, None))
    return with_legend(ax)


@public
def covering(net: Traversal, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the upper and lower bounds on the covering number, at each distance.

    Parameters
    ----------
    net : Traversal
        From `suprema.farthest_first`.
    :shared: ax

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    TypeError
        If `net` is another kind of result.

    Examples
    --------
    >>> import suprema as sp
    >>> from suprema.plot import covering
    >>> covering(sp.farthest_first([[0, 1, 4, 9]])).get_xlabel()
    'radius'
    """
    check_kind(net, Traversal)
    ax = axes_or_new(ax)
    radii = np.append(net.radii[1:], net.covering_radius)
    radii = radii[radii > 0] if radii.any() else np.ones(1)
    eps = np.geomspace(net.covering_radius or radii.min() / 2, radii.max() * 1.2, CURVE_POINTS)
    upper, lower = net.covering_number(eps), net.packing_number(2 * eps)
    ax.loglog(eps, upper, label="at most")
    ax.loglog(eps, lower, color="C0", linestyle=":", label="at least")
    ax.fill_between(eps, lower, upper, alpha=0.15)
    ax.set(xlabel="radius", ylabel="covering number")
    return with_legend(ax)
