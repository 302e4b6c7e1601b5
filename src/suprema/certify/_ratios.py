"""Confidence limits on a ratio of sums, by inverting Gaffke's test. docs/theory/ratios.md has the proofs."""

import re
from dataclasses import dataclass, replace

import numpy as np

from .._core import checks
from .._core.labels import aligned, positions
from .._core.parallel import Schedule
from .._core.public import public
from .._core.results import IID_ROWS, assumes
from .._core.sums import Gaffke, check_column_copy_fits, moments
from .._core.table import Table, as_table
from .._core.types import Floats, Indices, Integers, PerColumn, Side, Support, TableLike
from ._multiple import equally
from ._results import Estimates, estimates

LARGEST_END = 1e100  # of a range, and its inverse of the denominator's: then no product in the search overflows
NO_ESTIMATE = "Where every denominator is 0 there is no estimate, but the limits hold."


@public
def ratio_interval(
    numerator: TableLike,
    denominator: TableLike,
    *,
    support: Support,
    denominator_support: Support,
    part_of_whole: bool = False,
    alpha: float = 0.05,
    side: Side = "two-sided",
    workers: int | None = None,
) -> Estimates[PerColumn]:
    """Confidence limits on a ratio of sums, such as errors per word or clicks per session.

    The target is the true mean of the numerator over that of the denominator. The limits hold at any sample size, if
    the rows are independent draws from one population. The columns share `alpha` equally.

    Parameters
    ----------
    numerator : array, series or table
        A row for each independent unit, such as an utterance or a user, and a column per model.
    denominator : array, series or table
        One column for all the models, or one for each. Rows and columns that have labels are matched by them.
    support : (low, high) or "binary"
        The range of a numerator in the whole population, known without looking at the data: the largest value seen
        will not do. With ``side="lower"`` it needs no upper end, as in (0, inf).
    denominator_support : (low, high) or "binary"
        The same for a denominator. It is finite, and starts at 0 or above.
    part_of_whole : bool, default False
        True declares that no numerator in the population exceeds its denominator, which tightens the upper limit.
    :shared: alpha, side, workers

    Returns
    -------
    Estimates
        `estimate`, `lower` and `upper`: floats for one column, and otherwise arrays. A limit that was not asked for is
        the most extreme ratio that the ranges allow. Where every denominator is 0, the estimate is NaN.

    Raises
    ------
    ValueError
        If an entry is missing or outside its range, if the two tables do not match, or if an end of a range is over
        1e100 in size.

    See Also
    --------
    mean_interval : With `groups`, the row average at the group sizes seen. It needs no largest size.

    Examples
    --------
    >>> import suprema as sp
    >>> errors, words = [0, 1, 3, 0, 2] * 200, [8, 12, 20, 5, 15] * 200
    >>> result = sp.ratio_interval(errors, words, support=(0, 30), denominator_support=(1, 30))
    >>> round(result.lower, 3), result.estimate, round(result.upper, 3)
    (0.096, 0.1, 0.11)
    """
    alpha, sides, schedule = checks.level(alpha), checks.n_sides(side), Schedule(workers)
    part_of_whole = checks.flag("part_of_whole", part_of_whole)
    y_range = checks.uncapped_ends(support, side) or checks.support_ends(support)
    y = _read_part(numerator, "numerator", support, y_range, schedule)
    x, x_range = _read_denominator(denominator, denominator_support, numerator, y, schedule)
    corners, (n, m) = _corners(y_range, x_range, part_of_whole), y.shape
    limits, u = np.empty((3, m)), equally(alpha, sides * m).u
    for columns, slab in y.slabs():
        beside = x if x.shape[1] == 1 else x.take(columns)
        above, below = (np.ascontiguousarray(each.dense().T) for each in (slab, beside))
        rows = Ratios(above, below, corner_y=corners[:1], corner_x=corners[1:])
        if part_of_whole:
            _refuse_excess(rows, y, columns.start)
        limits[:, columns] = _limits(rows, u, side, schedule)
    ranges = "numerators in [{:g}, {:g}], ".format(*y_range) + "over denominators in [{:g}, {:g}]".format(*x_range)
    notes: tuple[str, ...] = (assumes(IID_ROWS, ranges + " that they never exceed" * part_of_whole),)
    notes += (NO_ESTIMATE,) if np.isnan(limits[0]).any() else ()
    return estimates(limits, y, np.full(m, n), quantity="ratio", method="gaffke", alpha=alpha, side=side, notes=notes)


def _read_part(values: TableLike, name: str, support: Support, ends: tuple[float, float], schedule: Schedule) -> Table:
    if any(LARGEST_END < abs(end) < np.inf for end in ends):
        raise ValueError(f"support must lie within 1e100 of 0, not {support!r}; rescale the {name}")
    table = as_table(values, name).fitted_to(support)
    check_column_copy_fits(table)
    moments(table, support if ends[1] < np.inf else (ends[0], 2 * LARGEST_END), schedule)  # only to check the entries
    return table


def _read_denominator(
    values: TableLike, support: Support, numerator: TableLike, y: Table, schedule: Schedule
) -> tuple[Table, tuple[float, float]]:
    """With its rows and columns in the order of those of `y`, which is `numerator` as it was read; and its range."""
    values = aligned(values, numerator, "the indexes of denominator and numerator")
    try:
        low, high = checks.any_support(support)
        if not (low >= 0 and 1 / LARGEST_END <= high < np.inf):
            raise ValueError(f"support must run from 0 or more to a finite end of at least 1e-100, not {support!r}")
        x = _read_part(values, "denominator", support, (low, high), schedule)
    except (TypeError, ValueError) as error:  # the shared checks know a range by its usual name
        raise type(error)(re.sub(r"\bsupport\b", "denominator_support", str(error))) from None
    if x.shape[0] != y.shape[0] or x.shape[1] not in (1, y.shape[1]):
        raise ValueError(
            f"numerator has shape {y.shape} and denominator {x.shape}; give a denominator for each row, in one column "
            "or in one for each column of the numerator"
        )
    if x.shape[1] > 1 and x.names is not None and y.names is not None:
        order = positions(x.names, y.names, "the columns of denominator and numerator")
        x = x if order is None else x.take(order)
    return x, (low, high)


def _corners(y_range: tuple[float, float], x_range: tuple[float, float], part_of_whole: bool) -> Floats:
    """The numerators, then the denominators, of the corners of the region in which a row can lie."""
    (y_low, y_high), (x_low, x_high) = y_range, x_range
    if not part_of_whole:
        return np.array([(y, x) for y in y_range for x in x_range]).T
    if y_low > x_high:
        raise ValueError("with part_of_whole=True, support cannot start above the end of denominator_support")
    x_low = max(x_low, y_low)
    bend = min(max(y_high, x_low), x_high)  # where the numerator's own range takes over from the denominator
    return np.array([(y, x) for x in (x_low, bend, x_high) for y in (y_low, min(y_high, x))]).T


def _refuse_excess(rows: "Ratios", table: Table, first_column: int) -> None:
    excess = rows.y > rows.x
    if excess.any():
        j, i = np.argwhere(excess)[0].tolist()
        raise ValueError(
            f"numerator exceeds denominator at row {i}, {table.label(first_column + j)}; leave out part_of_whole=True"
        )


def _limits(rows: "Ratios", u: float, side: Side, schedule: Schedule) -> Floats:
    """Estimates, lower limits and upper limits, in shape (3, columns)."""
    mirrored = replace(rows, y=-rows.y, corner_y=-rows.corner_y)
    lower = rows.least() if side == "upper" else lower_limits(rows, u, schedule, rows.least())
    upper = mirrored.least() if side == "lower" else lower_limits(mirrored, u, schedule, mirrored.least())
    upper = 0 - upper  # negation would give -0
    return np.array([np.clip(rows.estimate(), lower, upper), lower, upper])


# The inversion. A ratio r is ruled out, with all below it, if Gaffke's test finds the mean of y - r x to be above 0.

ROUNDING = 1e-14  # of the depth plus |r| times the largest denominator; the theory page needs 2e-15
UNDERFLOW = 1e-290  # added to that, and large enough to be the width of a support
LARGEST_RATIO = 1e200  # that is tried
TOLERANCE = 5e-4  # of a limit's distance from the estimate, or from the least ratio if that is nearer
MOST_STEPS = 60  # it takes about three
GROWTH = 16  # of the distance from the estimate, in a step that has neither a usable secant nor a bracket
CACHED_ENTRIES = 2**17  # tested at a time, unless one ratio has more


@dataclass(frozen=True)
class Ratios:
    """Several ratios. Each array has a row for each, or `x` and the corners one for all.

    `y` and `x` are the observations, and each occurs once, or as often as `counts` says. Every possible observation
    lies in the convex hull of the corners.
    """

    y: Floats
    x: Floats
    corner_y: Floats
    corner_x: Floats
    counts: Integers | None = None

    def take(self, which: Indices) -> "Ratios":
        """`which` is in rising order."""
        if len(which) == len(self.y):
            return self
        arrays = (self.y, self.x, self.corner_y, self.corner_x)
        y, x, corner_y, corner_x = (each if len(each) == 1 else each[which] for each in arrays)
        return Ratios(y, x, corner_y, corner_x, self.counts)

    @property
    def n(self) -> int:
        return self.y.shape[1] if self.counts is None else int(self.counts.sum())

    def total(self, values: Floats) -> Floats:
        total: Floats = (values if self.counts is None else values * self.counts).sum(axis=1)
        return total

    @np.errstate(over="ignore")
    def estimate(self) -> Floats:
        below = self.total(self.x)
        estimate: Floats = self.total(self.y) / np.where(below > 0, below, np.nan)
        return estimate

    @np.errstate(divide="ignore", invalid="ignore", over="ignore")
    def least(self) -> Floats:
        """The least possible ratio, rounded down. The corner (0, 0) gives NaN, and has no say."""
        ratios = self.corner_y / self.corner_x
        is_exact = (self.corner_y == 0) | (np.abs(self.corner_y) == self.corner_x)
        least = np.fmin.reduce(np.where(is_exact, ratios, np.nextafter(ratios, -np.inf)), axis=1)
        return np.broadcast_to(least, len(self.y))

    def depth(self, r: Floats) -> tuple[Floats, Floats]:
        """How far below 0 a possible y - r x can be, and an allowance for the rounding of both."""
        depth = np.maximum((r[:, None] * self.corner_x - self.corner_y).max(axis=1), 0)
        return depth, ROUNDING * (depth + np.abs(r) * self.corner_x.max(axis=1)) + UNDERFLOW

    def shifted(self, r: Floats, shift: Floats, schedule: Schedule) -> Gaffke:
        """The bound on the mean of y - r x + `shift`, which must not be negative."""
        values = self.x * -r[:, None]
        values += self.y
        values += shift[:, None]
        top = float(values.max())  # a lower limit does not depend on the top of the support
        values = values if self.counts is None else np.repeat(values, self.counts, axis=1)
        return Gaffke.of_table(as_table(values.T), 0, top, schedule)

    def excess(self, r: Floats, which: Indices, u: float, schedule: Schedule) -> Floats:
        """A lower limit on the mean of y - r x, for the ratios `which`. Where it is not negative, r is ruled out."""
        excess, step = np.empty(len(r)), max(1, CACHED_ENTRIES // self.n)
        for start in range(0, len(r), step):
            run = slice(start, start + step)
            part = self.take(which[run])
            depth, allowance = part.depth(r[run])
            lower = part.shifted(r[run], depth + allowance, schedule).limits(u, "lower")[0]
            excess[run] = lower - (depth + 2 * allowance)
        return excess


@np.errstate(divide="ignore", invalid="ignore", over="ignore")  # a secant that fails is replaced
def lower_limits(rows: Ratios, u: float, schedule: Schedule, least: Floats, at_most: float = LARGEST_RATIO) -> Floats:
    """Limits that each fail with probability at most exp(-u), and are `least` if no greater ratio is ruled out.

    Each is a ratio that was tested, so a poor search could cost width but not validity.
    """
    largest_x, estimate = rows.corner_x.max(axis=1), rows.estimate()
    if np.isnan(estimate).any():  # nothing this large can be ruled out by denominators that are all 0
        estimate = np.where(np.isnan(estimate), 3 * rows.total(np.abs(rows.y)) / largest_x, estimate)
    start = np.clip(estimate, -LARGEST_RATIO, at_most)
    limits, unsafe, tried = least.copy(), start.copy(), start.copy()
    searching = np.flatnonzero(start > least)
    # The excess falls with r, at about the rate of the mean denominator. From the second step, secants give the rate.
    rate = np.broadcast_to((rows.total(rows.x) + largest_x) / (rows.n + 1), len(start))[searching]
    before = None
    for _ in range(MOST_STEPS):
        if not len(searching):
            break
        r, origin = tried[searching], start[searching]
        excess = rows.excess(r, searching, u, schedule)
        ruled_out = excess >= 0
        limits[searching[ruled_out]], unsafe[searching[~ruled_out]] = r[ruled_out], r[~ruled_out]
        low, high = np.maximum(limits[searching], -LARGEST_RATIO), unsafe[searching]
        if before is not None:
            rate = (excess - before[1]) / (before[0] - r)
        root = r + excess / rate
        tolerance = TOLERANCE * np.minimum(origin - r, r - least[searching])
        goes_on = (high - low > tolerance) & ~(ruled_out & (np.abs(root - r) <= tolerance))
        aim = root - TOLERANCE / 2 * np.minimum(origin - root, root - least[searching])  # so that it lands safe
        outward = np.where(high < origin, origin - GROWTH * (origin - high), -np.inf)
        tried[searching] = np.where((low < aim) & (aim < high), aim, np.maximum((low + high) / 2, outward))
        searching, before = searching[goes_on], (r[goes_on], excess[goes_on])
    return limits
