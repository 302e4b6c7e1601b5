"""Deterministic bounds on the Rademacher average of a table. docs/theory/chaining.md has the proofs."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core import checks, costs
from .._core.parallel import Schedule
from .._core.public import public
from .._core.results import Report, Result, at_most, frame
from .._core.table import Table, as_table
from .._core.types import Floats, Foreign, Integers, TableLike
from .._kernels import nets as kernels
from .nets import MAX_ENTRIES, check_table_size, traverse, without_row_offsets

BOUNDS = ("nested", "log_sum_exp", "massart", "level_sum", "dudley")
ROUNDING = 1 + 1e-11  # lifts a bound above the rounding errors of its sums
RATE_TOLERANCE = 1e-7  # relative. A bound is flat at its best rate, so it is then within rounding of its least
# The search for the nested bound runs over logarithms: of the first rate over the best single rate, and of each later
# rate over the one before. Radii halve from level to level, so rates about double; the proof needs them never to fall.
FIRST_START, FIRST_RANGE = -0.5, (-6.0, 3.0)
GROWTH_START, GROWTH_RANGE = 0.6, (0.0, 3.0)
LOOSE_SEARCH = {"factr": 1e11, "pgtol": 2e-3, "maxfun": 40}  # each step is a pass over the tree, so stop early
BAND_BYTES = 256  # per column: the kernel holds 32 rows of a wide table at a time


@public
class Level(NamedTuple):
    """One scale of a `ChainingBound`: a set of centres that covers all the columns.

    Attributes
    ----------
    radius : float
        Every column is within this distance of a centre.
    size : int
        The number of centres.
    share : float
        This scale's part of the sum over all scales. A large one shows where the class is rich.

    Examples
    --------
    >>> import suprema as sp
    >>> sp.chaining_bound([[-1, 1]]).levels
    (Level(radius=0.0, size=2, share=1.0),)
    """

    radius: float
    size: int
    share: float


@public
@dataclass(frozen=True, eq=False, repr=False)
class ChainingBound(Result):
    """Five upper bounds on a table's Rademacher average, from `chaining_bound`. All hold with certainty.

    Attributes
    ----------
    value : float
        The least of the five.
    method : str
        Its name.
    nested : float
        The bound that treats all scales at once; usually the least.
    log_sum_exp, massart : float
        Bounds from each column's distance to the average column, and from the largest such distance.
    level_sum, dudley : float
        The classical chaining bounds: the best sum over scales, and Dudley's entropy integral.
    levels : tuple of Level
        The scales, from coarse to fine.

    Examples
    --------
    >>> import suprema as sp
    >>> round(sp.chaining_bound([[-1, 1]] * 100).massart, 4)
    0.1177
    """

    value: float
    method: str
    nested: float
    log_sum_exp: float
    massart: float
    level_sum: float
    dudley: float
    levels: tuple[Level, ...]

    _example_test = "result.value < 0.1"

    def to_frame(self) -> Foreign:
        """A pandas frame with a row per scale."""
        return frame({name: [getattr(level, name) for level in self.levels] for name in Level._fields})

    def _report(self) -> Report:
        others = ", ".join(f"{name} {at_most(getattr(self, name))}" for name in BOUNDS)
        notes = [f"All bounds: {others}.", "They hold surely, for these rows."]
        rows = [(k, *level) for k, level in enumerate(self.levels, 1)]
        return Report(
            f"Rademacher average <= {at_most(self.value)} ({self.method})", rows, ["scale", *Level._fields], notes
        )


class Tree:
    """The nets of a traversal as a tree with a centroid at each node, in lengths times `gain`."""

    def __init__(self, table: Table, columns: Integers, scales: Integers, gain: float, schedule: Schedule):
        n, m = table.shape
        most = 2 * len(columns)  # nodes, since every inner one has at least two children
        parent, level = np.empty((2, most), dtype=np.int64)
        offset, leaf = np.empty(most + 1, dtype=np.int64), np.full(m, -1, dtype=np.int64)
        links, column_levels = scales
        count = kernels.grow_tree(columns, links, column_levels, leaf, parent, level, offset)
        self.parent, self.level, self.offset = parent[:count], level[:count], offset[: count + 1]
        self.leaves, self.depth = leaf[columns], int(self.level[-1])
        self.products, self.scratch = np.empty(self.offset[-1]), np.empty((count, kernels.NODE_SIZE))
        with schedule.job(n * m, n * m * costs.PATH_PRODUCTS) as job:
            kernels.path_products(table.source(), self.parent, leaf, self.offset, gain, self.products, job.crew())

    def bound(self, rates: Floats) -> tuple[float, Floats]:
        gradient = np.empty(self.depth + 1)
        rates = np.concatenate([[0], rates])
        bound = kernels.nested_bound(self.parent, self.level, self.offset, self.products, rates, gradient, self.scratch)
        return bound, gradient[1:]

    def half_squares(self) -> Floats:
        """Half the squared distance of each column from their average."""
        self.bound(np.ones(self.depth))
        energies: Floats = self.scratch[self.leaves, 0]
        return energies

    def least_bound(self, rate: float) -> float:
        """Search from rates that grow around `rate`. Every choice is valid, so the search need not converge."""
        from scipy.optimize import fmin_l_bfgs_b

        def log_bound(growth: Floats) -> tuple[float, Floats]:
            rates = rate * np.exp(growth.cumsum())
            value, gradient = self.bound(rates)
            return math.log(value), (gradient * rates)[::-1].cumsum()[::-1] / value

        start = np.concatenate([[FIRST_START], np.full(self.depth - 1, GROWTH_START)])
        limits = [FIRST_RANGE] + [GROWTH_RANGE] * (self.depth - 1)
        _, least, _ = fmin_l_bfgs_b(log_bound, start, bounds=limits, **LOOSE_SEARCH)
        return math.exp(least)


def _log_sum_exp(half_squares: Floats) -> tuple[float, float, float]:
    """Massart's bound, the least ln(sum exp(rate^2 h)) / rate, and its rate. Every rate gives a valid bound."""
    from scipy.optimize import minimize_scalar
    from scipy.special import logsumexp

    top, log_count = float(half_squares.max()), math.log(len(half_squares))
    massart, massart_rate = 2 * math.sqrt(top * log_count), math.sqrt(log_count / top)

    def bound(multiple: float) -> float:
        rate = multiple * massart_rate
        return float(logsumexp(rate * rate * half_squares)) / rate

    # The bound exceeds both rate * top and log_count / rate, so outside these multiples it exceeds Massart's.
    least = minimize_scalar(bound, bounds=(0.5, 2), method="bounded", options={"xatol": RATE_TOLERANCE})
    return massart, min(float(least.fun), massart), float(least.x) * massart_rate


def _entropies(n_columns: int) -> Floats:
    """sqrt(ln size), for each size of net from 1."""
    entropies: Floats = np.sqrt(np.log(np.arange(1, n_columns + 1)))
    return entropies


def _dudley(radii: Floats) -> float:
    """Dudley's integral up to half the first radius. The covering number is a step function, so it is a sum."""
    edges = np.minimum(np.append(radii, 0), radii[1] / 2)
    return 4 * math.sqrt(2) * float((_entropies(len(radii)) * (edges[:-1] - edges[1:])).sum())


def _levels(levels: Integers, radii: Floats, gain: float) -> tuple[Level, ...]:
    """The summary of each scale, from the level and the radius of each centre."""
    sizes = np.bincount(levels).cumsum()
    terms = radii[sizes[:-1]] * _entropies(len(radii))[sizes[1:] - 1]
    covering_radii = np.append(radii, 0)[sizes[1:]] / gain
    return tuple(map(Level, covering_radii.tolist(), sizes[1:].tolist(), (terms / terms.sum()).tolist()))


@public
def chaining_bound(
    values: TableLike, *, max_centers: int | None = None, workers: int | None = None, progress: bool = False
) -> ChainingBound:
    """Bound a table's Rademacher average from above, from the distances between its columns, without drawing signs.

    Parameters
    ----------
    values : table
        A row per observation and a column per function. For the average of absolute values, pass
        ``np.hstack([values, -values])``.
    max_centers : int, optional
        Stop the traversal of the columns at this many centres. The bounds stay valid, and may be wider.
    :shared: workers, progress

    Returns
    -------
    ChainingBound
        `value` is at least the number that ``rademacher(values).mean`` estimates.

    Raises
    ------
    ValueError
        If the table is empty, has a missing or infinite entry, or has over 2**33 entries or 2**26 columns.

    Notes
    -----
    Nothing is assumed about the data, and the bound holds with certainty for these rows.

    References
    ----------
    Dudley (1967), "The sizes of compact subsets of Hilbert space and continuity of Gaussian processes".

    Examples
    --------
    >>> import numpy as np, suprema as sp
    >>> thresholds = np.arange(1000)[:, None] < np.arange(1001)
    >>> round(sp.chaining_bound(thresholds).value, 2)  # the average itself is 0.025
    0.04
    """
    table, schedule = as_table(values), Schedule(workers, progress=progress)
    n, m = table.shape
    if n * m > MAX_ENTRIES:
        raise ValueError(f"values has shape {table.shape}; chaining_bound takes at most 2**33 entries, zeros included")
    check_table_size(table)
    checks.result_fits(f"chaining {m:,} columns", BAND_BYTES * m, "use fewer columns")
    table = without_row_offsets(table)
    scales = np.zeros((2, m), dtype=np.int64)
    net = traverse(table, np.zeros(1, dtype=np.int64), max_centers, radius=0, schedule=schedule, scales=scales)
    # Columns left by an early stop join last, each within the covering radius of a centre.
    left = np.flatnonzero(net.distances)
    columns = np.concatenate([net.order, left])
    radii = np.concatenate([net.radii, np.full(len(left), net.covering_radius)])
    if len(columns) == 1:
        return ChainingBound(value=0.0, method="massart", **dict.fromkeys(BOUNDS, 0.0), levels=())
    if not 1e-300 < radii[1] < 1e300:
        raise ValueError(f"the columns of values are {radii[1]:g} apart; rescale them to between 1e-300 and 1e300")

    # A power of two, which rounds nothing, brings lengths near 1 so that their squares stay in range.
    gain = math.ldexp(1, -math.frexp(radii[1])[1])
    radii *= gain
    tree = Tree(table, columns, scales, gain, schedule)
    massart, log_sum_exp, rate = _log_sum_exp(tree.half_squares())
    nested = min(tree.least_bound(rate), log_sum_exp) if tree.depth > 1 else log_sum_exp

    def on_scale(bound: float) -> float:
        return ROUNDING * bound / gain / math.sqrt(n)

    bounds = {
        "nested": on_scale(nested),
        "log_sum_exp": on_scale(log_sum_exp),
        "massart": on_scale(massart),
        "level_sum": kernels.level_sum(net.radii, net.distances) / math.sqrt(n),
        "dudley": on_scale(_dudley(radii)),
    }
    method = min(bounds, key=bounds.__getitem__)
    return ChainingBound(bounds[method], method, **bounds, levels=_levels(scales[1, columns], radii, gain))
