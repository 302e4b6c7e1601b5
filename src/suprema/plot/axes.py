"""What all the plots share."""

from typing import TYPE_CHECKING

from .._core.parallel import optional

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDTH, HEIGHT = 6.4, 4.0  # inches
MOST_POINTS = 2000  # along a line of data: more than a figure has pixels, so longer ones are thinned
CURVE_POINTS = 400  # at which a function is evaluated
LEGEND_DROP = 0.45  # inches, which the ticks and the label of an axis take
LEAST_PERCENT = 1e-6  # a smaller alpha would make a row of nines
CHARACTERS_PER_INCH, KEY_CHARACTERS = 15, 8  # in a legend; the key and its margins are as wide as so many


def check_kind(result: object, *kinds: type) -> None:
    if not isinstance(result, kinds):
        raise TypeError(f"this plot takes a {' or '.join(k.__name__ for k in kinds)}, not {type(result).__name__}")


def axes_or_new(ax: "Axes | None", height: float = HEIGHT, width: float = WIDTH) -> "Axes":
    if ax is None:
        ax = optional("matplotlib.pyplot", "plot").subplots(figsize=(width, height), layout="constrained")[1]
    return ax


def inches(ax: "Axes") -> tuple[float, float]:
    """The width and the height of the axes, before the layout is settled."""
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def with_legend(ax: "Axes") -> "Axes":
    """Under the label of the horizontal axis, where it covers neither the data nor a title."""
    from matplotlib.transforms import ScaledTranslation

    below = ax.transAxes + ScaledTranslation(0, -LEGEND_DROP, ax.figure.dpi_scale_trans)
    longest = max(map(len, ax.get_legend_handles_labels()[1]), default=0)
    n_columns = max(1, int(inches(ax)[0] * CHARACTERS_PER_INCH / (longest + KEY_CHARACTERS)))
    legend = ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=n_columns,
        frameon=False,
        fontsize="small",
    )
    for entry in legend.get_texts():
        entry.set_parse_math(False)  # a dollar sign in a user's name is text
    return ax


def confidence(alpha: float) -> str:
    """With every digit that `alpha` needs, so that it never reads 100%."""
    return f"{100 - 100 * alpha:.10g}%" if alpha >= LEAST_PERCENT else f"1 - {alpha:g}"
