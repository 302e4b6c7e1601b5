"""Simulated paths, and their tails beside the bounds."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.formulas import binomial_upper
from .._core.public import public
from ..inequalities import TailBound
from ..martingales import Simulation
from .axes import MOST_POINTS, axes_or_new, check_kind, with_legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TAIL_POINTS = 200  # levels at which the tail is drawn
BAND_EXPONENT = math.log(2 / 0.05)  # each side of the 95% band fails with probability exp(-this)


@public
def paths(
    result: Simulation, boundary: ArrayLike | None = None, *, n_paths: int = 100, ax: "Axes | None" = None
) -> "Axes":
    """Draw simulated paths and their boundary. Those that crossed it are red.

    Parameters
    ----------
    result : Simulation
        From `suprema.simulate`, with ``keep_paths=True``.
    boundary : float or array, optional
        A level, or one per step. By default the simulation's own, unless that differs from path to path.
    n_paths : int, default 100
        How many paths to draw.
    :shared: ax

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    TypeError
        If `result` is another kind of result.
    ValueError
        If the simulation kept no paths.

    Examples
    --------
    >>> import suprema as sp
    >>> from suprema.plot import paths
    >>> paths(sp.simulate(sp.martingales.Normal(), 50, 9, boundary=8, keep_paths=True)).get_xlabel()
    'step'
    """
    check_kind(result, Simulation)
    ax = axes_or_new(ax)
    if result.paths is None:
        raise ValueError("this simulation kept no paths; pass keep_paths=True to simulate")
    steps = np.unique(np.linspace(0, result.n_steps, MOST_POINTS).astype(int))
    for path, crossed_at in zip(result.paths[: checks.count("n_paths", n_paths)], result.crossed_at, strict=False):
        if crossed_at >= 0:
            ax.plot(steps, path[steps], color="C3", alpha=0.9, linewidth=0.7, zorder=3)
            ax.plot(crossed_at, path[crossed_at], "o", color="C3", markersize=4, zorder=5)
        else:
            ax.plot(steps, path[steps], color="C0", alpha=0.25, linewidth=0.7, zorder=2)
    levels = result.levels if boundary is None else checks.reals("boundary", boundary, finite=False)
    if levels is not None:
        heights = np.broadcast_to(levels, result.n_steps)[steps[1:] - 1]
        ax.plot(steps[1:], -heights if result.side == "lower" else heights, color="k", zorder=4, label="boundary")
        if result.side == "two-sided":
            ax.plot(steps[1:], -heights, color="k", zorder=4)
        with_legend(ax)
    ax.set(xlabel="step", ylabel="running total", xlim=(0, result.n_steps))
    return ax


@public
def tails(
    simulated: Simulation | ArrayLike,
    bounds: TailBound | Sequence[TailBound] | Mapping[str, TailBound] = (),
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the share of simulated values at or above each level, beside what tail bounds promise.

    The shading is a 95% interval for each level on its own, not for all at once.

    Parameters
    ----------
    simulated : Simulation or array
        The values, or a simulation, whose totals are then used.
    bounds : TailBound, or a list or dict of them
        The bounds to draw. The keys of a dict label them.
    :shared: ax

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    ValueError
        If there are no values, or one is not finite.

    Examples
    --------
    >>> import suprema as sp
    >>> from suprema.plot import tails
    >>> tails(sp.simulate(sp.martingales.Uniform(), 50, 999), sp.inequalities.Azuma(1, n=50)).get_yscale()
    'log'
    """
    given = simulated.total if isinstance(simulated, Simulation) else simulated
    values = np.sort(checks.reals("simulated", given), axis=None)
    n = checks.count("the number of simulated values", len(values))
    ax = axes_or_new(ax)
    t = np.linspace(min(0, values[-1]), values[-1], TAIL_POINTS)
    counts, sizes = n - np.searchsorted(values, t).astype(np.float64), np.full(len(t), float(n))
    ax.semilogy(t, counts / n, color="k", label=f"{n:,} simulated")
    lower, upper = 1 - binomial_upper(n - counts, sizes, BAND_EXPONENT), binomial_upper(counts, sizes, BAND_EXPONENT)
    ax.fill_between(t, lower, upper, color="k", alpha=0.15, linewidth=0)
    for name, bound in _named(bounds):
        ax.semilogy(t, bound.sf(t), label=name)
    ax.set(xlabel="t", ylabel="P(S >= t)", ylim=(0.2 / n, 1.5))
    return with_legend(ax)


def _named(bounds: TailBound | Sequence[TailBound] | Mapping[str, TailBound]) -> list[tuple[str, TailBound]]:
    if isinstance(bounds, Mapping):
        return list(bounds.items())
    if isinstance(bounds, TailBound):
        bounds = [bounds]
    return [(type(bound).__name__, bound) for bound in bounds]
