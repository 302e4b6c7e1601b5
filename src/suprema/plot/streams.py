"""Confidence sequences over time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._core import checks
from .._core.public import public
from .._core.results import name_of
from .._core.types import Floats
from ..certify import ConfidenceSequence
from .axes import MOST_POINTS, axes_or_new, check_kind, confidence, with_legend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DEFAULT_COLUMNS = 6  # more bands than this hide each other
LATE_SHARE = 0.02  # of the rows. Limits there are about seven times as wide as the last, which then stay visible.
FIRST_SHOWN = 10  # rows, of a long sequence: fewer say next to nothing
MARGIN = 0.05  # of the range shown


@public
def sequence(result: ConfidenceSequence, *, columns: Sequence[int] | None = None, ax: "Axes | None" = None) -> "Axes":
    """Draw a confidence sequence and its running mean.

    The axes are scaled to the later intervals, so the first, widest ones are left out.

    Parameters
    ----------
    result : ConfidenceSequence
        From `suprema.confidence_sequence`.
    columns : list of int, optional
        The positions of the streams to draw; by default the first six.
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
    >>> from suprema.plot import sequence
    >>> sequence(sp.confidence_sequence([0, 1] * 50)).get_xlabel()
    'rows seen'
    """
    check_kind(result, ConfidenceSequence)
    ax = axes_or_new(ax)
    n = len(result.lower)
    lower, upper = result.lower.reshape(n, -1), result.upper.reshape(n, -1)
    if result.settings.uncapped:  # matplotlib would leave out a band that has no top, so end it above the view
        upper = np.minimum(upper, 2 * max(np.max(result.mean), lower.max()) - result.settings.low)
    seen, m = np.unique(np.geomspace(1, n, MOST_POINTS).round().astype(int)), lower.shape[1]
    wanted = range(min(m, DEFAULT_COLUMNS)) if columns is None else columns
    chosen = [checks.count("columns", j, 0, m - 1) for j in wanted]
    for k, j in enumerate(chosen):
        name = name_of(result.names, j) if m > 1 or result.names else f"{confidence(result.alpha)} limits"
        ax.fill_between(
            seen,
            lower[seen - 1, j],
            upper[seen - 1, j],
            step="post",
            color=f"C{k}",
            alpha=0.35,
            linewidth=0,
            label=f" {name}",  # matplotlib hides a label that starts with an underscore
        )
        if result.running_rows is not None and result.running_mean is not None:  # 0.1.0 stored neither
            ax.plot(result.running_rows, result.running_mean[:, j], color=f"C{k}", linewidth=1.2)
    if result.drift_at is not None:
        ax.axvline(result.drift_at + 1, color="0.4", linestyle=":")
        ax.text(result.drift_at + 1, 0.02, "drift seen", transform=ax.get_xaxis_transform(), rotation=90, ha="right")
    if result.empty_at is not None:
        ax.axvline(result.empty_at + 1, color="C3", linestyle="--", label=" no mean fits from here")
    ax.set(xscale="log", xlabel="rows seen", ylabel=f"running mean, with {confidence(result.alpha)} limits")
    if n > FIRST_SHOWN**2:
        ax.set(xlim=(FIRST_SHOWN, n))
    late = seen[seen >= LATE_SHARE * n] - 1
    _zoom(ax, result, lower[np.ix_(late, chosen)], upper[np.ix_(late, chosen)], np.atleast_1d(result.mean)[chosen])
    return with_legend(ax)


def _zoom(ax: "Axes", result: ConfidenceSequence, lower: Floats, upper: Floats, mean: Floats) -> None:
    """Fit the vertical axis to the means and to the limits that were asked for."""
    side = result.settings.side
    shown = np.concatenate([mean, [] if side == "upper" else lower.ravel(), [] if side == "lower" else upper.ravel()])
    shown = shown[np.isfinite(shown)]
    if shown.size and shown.min() < shown.max():
        margin = MARGIN * np.ptp(shown)
        ax.set(ylim=(shown.min() - margin, shown.max() + margin))
