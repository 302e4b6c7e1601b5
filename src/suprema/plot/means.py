"""Limits on the means, quantiles or metrics of columns."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._engine import checks
from .._engine.display import best_first, name_of
from .._engine.docstrings import with_shared_parameters
from .._engine.types import Array, Bools, Floats, Indices, Names
from ..certify import Bounds, Comparison, Estimates
from .axes import HEIGHT, MOST_POINTS, axes_or_new, check_kind, confidence, inches, with_legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NAMED_COLUMNS = 80  # the most whose names can be read on one page
LEADER_MARKERS = "os^"  # for the first three of a longer ranking
ROW_HEIGHT, FRAME_HEIGHT, LEAST_HEIGHT = 0.15, 1.0, 2.5  # inches: of a named bar, of the axis and its label, of all
NAME_POINTS, POINTS_PER_INCH = 8, 72  # the size of a name, where there is room
OVERHANG = 0.25  # of the range of the finite numbers: how far past them an infinite limit is drawn


class Ranked(NamedTuple):
    """The columns shown, in order. `lower` and `upper` are finite, and `*_cut` mark those made so."""

    mean: Floats
    lower: Floats
    upper: Floats
    lower_cut: Bools
    upper_cut: Bools


@with_shared_parameters
def intervals(bounds: Bounds[Any] | Estimates[Any], *, top: int | None = None, ax: "Axes | None" = None) -> "Axes":
    """Draw estimates and their confidence limits, ranked from the highest.

    Up to 80 columns are named bars. More become a band, with the first three named.

    Parameters
    ----------
    bounds : Bounds, Comparison or Estimates
        From `suprema.simultaneous_bounds`, `suprema.mean_interval` or `suprema.compare`; or from
        `suprema.metric_interval`, `suprema.shortfall_interval` or `suprema.quantile_interval`, whose quantiles get a
        bar each.
    top : int, optional
        Show only this many of the leaders.
    :shared: ax

    Returns
    -------
    matplotlib.axes.Axes

    Raises
    ------
    TypeError
        If `bounds` is another kind of result.

    Examples
    --------
    >>> import suprema as sp
    >>> from suprema.plot import intervals
    >>> intervals(sp.simultaneous_bounds([[0, 1], [1, 1]])).get_xlabel()
    'mean, with 95% limits for all columns at once'
    """
    check_kind(bounds, Bounds, Estimates)
    paired = isinstance(bounds, Comparison)
    what = "mean minus baseline" if paired else "mean"
    if isinstance(bounds, Estimates):
        what, bounds = bounds.quantity, _as_bounds(bounds)
    order = first(best_first(np.atleast_1d(bounds.mean), True), top)
    ax = axes_or_new(ax, height_for(len(order)))
    draw_intervals(ax, bounds, order, what)
    if paired:
        draw_line = ax.axvline if len(order) <= NAMED_COLUMNS else ax.axhline
        draw_line(0, color="0.3", linewidth=1, linestyle="--")
    return ax


def _as_bounds(result: Estimates[Any]) -> Bounds[Floats]:
    """The same intervals, with a column for each quantile of each column."""
    columns, names = result._columns(), result.names
    if "q" in columns:
        owners = [f"{name_of(names, j)}, " if names or len(result.n_rows) > 1 else "" for j in result._owners()]
        names = tuple(f"{owner}q={q}" for owner, q in zip(owners, columns["q"].tolist(), strict=True))
    return Bounds(
        mean=columns["estimate"].astype(np.float64),
        lower=columns["lower"].astype(np.float64),
        upper=columns["upper"].astype(np.float64),
        names=names,
        method=result.method,
        guarantee=result.guarantee,
        alpha=result.alpha,
        side=result.side,
        n_samples=result.n_samples,
        notes=result.notes,
    )


def first(order: Indices, top: int | None) -> Indices:
    return order if top is None else order[: checks.count("top", top)]


def height_for(n_shown: int) -> float:
    return max(LEAST_HEIGHT, FRAME_HEIGHT + ROW_HEIGHT * n_shown) if n_shown <= NAMED_COLUMNS else HEIGHT


def draw_intervals(ax: "Axes", bounds: Bounds[Floats] | Bounds[float], order: Indices, what: str) -> None:
    ranked, label = _ranked(bounds, order), f"{what}, with {confidence(bounds.alpha)} limits"
    if len(order) <= NAMED_COLUMNS:
        _draw_bars(ax, ranked)
        name_rows(ax, bounds.names, order)
        ax.set_xlabel(f"{label} for all columns at once", wrap=True)
    else:
        draw_band(ax, ranked.mean, ranked.lower, ranked.upper)
        name_leaders(ax, bounds.names, order, ranked.mean)
        with_legend(ax)
        ax.set_xlabel(f"place among {np.size(bounds.mean):,} columns")
        ax.set_ylabel(f"{what},\nwith {confidence(bounds.alpha)} limits for all at once")


def name_rows(ax: "Axes", names: Names | None, order: Indices) -> None:
    """Row k, counted from 1 at the top, is column `order[k - 1]`."""
    size = min(NAME_POINTS, inches(ax)[1] * POINTS_PER_INCH / len(order))
    ax.set_yticks(np.arange(1, len(order) + 1), [name_of(names, j) for j in order], parse_math=False, fontsize=size)
    ax.set(ylim=(len(order) + 0.7, 0.3))
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="y", color="0.93", linewidth=0.6)
    ax.set_axisbelow(True)


def name_leaders(ax: "Axes", names: Names | None, order: Indices, mean: Floats) -> None:
    for k, (j, marker) in enumerate(zip(order, LEADER_MARKERS, strict=False)):
        name = name_of(names, j) if names else f"column {j}"
        ax.plot(k + 1, mean[k], marker, color="k", fillstyle="none", markersize=6, label=f"{k + 1}. {name}")


def _ranked(bounds: Bounds[Floats] | Bounds[float], columns: Indices) -> Ranked:
    mean, lower, upper = (np.atleast_1d(part)[columns] for part in (bounds.mean, bounds.lower, bounds.upper))
    # A one-sided bar starts at the mean. A column with no rows has none, so its bar spans the support.
    if bounds.side == "upper":
        lower = np.where(np.isnan(mean), lower, mean)
    if bounds.side == "lower":
        upper = np.where(np.isnan(mean), upper, mean)
    drawn = np.concatenate([mean, lower, upper])
    finite = drawn[np.isfinite(drawn)] if np.isfinite(drawn).any() else np.zeros(1)
    overhang = OVERHANG * (np.ptp(finite) or np.abs(finite).max() or 1)
    ends = finite.min() - overhang, finite.max() + overhang
    return Ranked(mean, np.clip(lower, *ends), np.clip(upper, *ends), lower == -np.inf, upper == np.inf)


def _draw_bars(ax: "Axes", ranked: Ranked) -> None:
    ranks = np.arange(1, len(ranked.mean) + 1)
    ax.hlines(ranks, ranked.lower, ranked.upper, linewidth=2, alpha=0.5)
    ax.plot(ranked.mean, ranks, "o", markersize=4)
    for ends, cut, arrow in (ranked.lower, ranked.lower_cut, "<"), (ranked.upper, ranked.upper_cut, ">"):
        if cut.any():
            ax.plot(ends[cut], ranks[cut], arrow, color="C0", markersize=5)


def draw_band(ax: "Axes", middle: Array, lower: Array, upper: Array) -> None:
    """Each point stands for a run of places, and shows its widest limits."""
    starts = np.unique(np.linspace(0, len(middle) - 1, MOST_POINTS).astype(int))
    lower, upper = np.minimum.reduceat(lower, starts), np.maximum.reduceat(upper, starts)
    ax.fill_between(starts + 1, lower, upper, alpha=0.3, linewidth=0)
    ax.plot(starts + 1, middle[starts])
