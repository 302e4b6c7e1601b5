"""The column sums that every bound on a mean is made from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels import bindings
from . import checks
from .checks import Floats, Support
from .schedule import Schedule
from .table import Table


@dataclass
class Moments:
    """Per column, sums of x (the data rescaled to [0, 1]) and of y = 1 - x, over `n` entries.

    `g` holds the row means of x, if they were asked for, and `xg` the sums of x times g.
    """

    low: float
    high: float
    two_valued: NDArray[np.bool_]
    n: Floats
    x: Floats
    y: Floats
    xx: Floats
    yy: Floats
    xg: Floats
    g: Floats | None = None

    def mirrored(self) -> "Moments":
        """The sums for 1 - x, whose upper bounds are lower bounds for x."""
        return Moments(self.low, self.high, self.two_valued, self.n, self.y, self.x, self.yy, self.xx, self.xg)

    @property
    def variance(self) -> Floats:
        return np.maximum(self.xx - self.x * self.x / self.n, 0) / np.maximum(self.n - 1, 1)

    @property
    def at_ends(self) -> bool:
        """Whether every entry seems to be an end of the support."""
        return bool(((self.x == self.xx) & (self.y == self.yy)).all())


def declared(table: Table, support: Support) -> tuple[float, float, NDArray[np.bool_]]:
    """The range, and which columns are declared to take only its two ends."""
    low, high = checks.support_ends(support)
    if table.kinds == "b" and low <= 0 and high >= 1:
        low, high = 0.0, 1.0
    two_valued = np.full(table.shape[1], isinstance(support, str))
    if high - low == 1 and low.is_integer():
        two_valued |= table.kinds != "f" if len(table.kinds) == 1 else [kind != "f" for kind in table.kinds]
    return low, high, two_valued


def moments(
    table: Table,
    support: Support,
    schedule: Schedule,
    *,
    nan_policy: str | None = None,
    anchor: bool = False,
    baseline: Floats | None = None,
) -> Moments:
    """Sum and check `table`. With a `baseline`, x is half of 1 + the rescaled difference from it."""
    low, high, two_valued = declared(table, support)
    n, m = table.shape
    if table.sparse and baseline is None:
        sums, g = _sparse_sums(table.data, low, high)
    else:
        sums, g = np.empty((7, m)), np.empty(n) if anchor else None
        with schedule.job(n * m, n * m * 5e-10) as job:
            bindings.moments(table.source(), low, high, baseline, sums, g, job.crew())
    x, y, xx, yy, xg, missing, outside = sums
    result = Moments(low, high, two_valued, n - missing, x, y, xx, yy, xg, g)
    binary, gaps = isinstance(support, str), nan_policy == "omit"
    if np.count_nonzero(outside if gaps else sums[5:]) or (binary and baseline is None and not result.at_ends):
        cure = 'drop it, or pass nan_policy="omit"' if nan_policy else "drop or fill it"
        raise table.bad_entry(low, high, gaps=gaps, binary=binary, gap_cure=cure)
    if gaps and baseline is None and not result.n.all():
        raise ValueError(f"{table.argument} has no entry in {table.label(int(result.n.argmin()))}; drop it")
    return result


def _sparse_sums(matrix: Any, low: float, high: float) -> tuple[Floats, Floats]:
    """The kernel's output, from the stored entries and the count of zeros."""
    (n, m), width = matrix.shape, high - low
    stored = np.diff(matrix.indptr)
    filled, zeros = stored > 0, n - stored
    starts = matrix.indptr[:-1][filled]
    values = matrix.data.astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        x, y = np.fmax((values - low) / width, 0), np.fmax((high - values) / width, 0)
        x0, y0 = -low / width, high / width
        g = x0 + np.bincount(matrix.indices, x - x0, n) / m
        sums = np.outer([x0, y0, x0 * x0, y0 * y0, 0, 0, not low <= 0 <= high], zeros)
        sums[4] = x0 * g.sum()
        terms = x, y, x * x, y * y, (x - x0) * g[matrix.indices], np.isnan(values), (values < low) | (values > high)
        for total, term in zip(sums, terms, strict=True):
            total[filled] += np.add.reduceat(term, starts, dtype=np.float64)
    return sums, g
