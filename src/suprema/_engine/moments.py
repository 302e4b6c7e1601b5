"""The column sums that every bound on a mean is made from."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._kernels import bindings
from . import checks
from .checks import Floats, Support
from .schedule import Schedule
from .table import Table, as_table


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
        return bool(self.x[0] == self.xx[0] and ((self.x == self.xx) & (self.y == self.yy)).all())


def declared(table: Table, support: Support) -> tuple[float, float, NDArray[np.bool_]]:
    """The range, and which columns are declared to take only its two ends."""
    low, high = checks.support_ends(support)
    if table.kinds == "b" and low <= 0 and high >= 1:
        low, high = 0.0, 1.0
    two_valued, unit = np.empty(table.shape[1], dtype=np.bool_), high - low == 1 and low.is_integer()
    two_valued[:] = [isinstance(support, str) or (unit and kind != "f") for kind in table.kinds]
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
    checks.result_fits("the sums", 120 * m + 16 * n * anchor, 'use fewer columns, or method="union" for so many rows')
    g = np.empty(n) if anchor else None
    with schedule.job(n * m, n * m * 5e-10) as job:

        def sum_up(part: Table) -> Floats:
            found = np.empty((7, part.shape[1]))
            bindings.moments(part.source(), low, high, baseline, found, g, job.crew())
            return found

        if m == 1 and n > 1000 and not anchor and baseline is None and isinstance(table.data, np.ndarray):
            # One column would leave most vector lanes idle, so it is folded into 64.
            whole = (n - 1) // 64 * 64
            sums = sum_up(as_table(table.data[:whole, 0].reshape(-1, 64))).sum(1, keepdims=True)
            sums += sum_up(table.rows(slice(whole, n)))
        else:
            sums = sum_up(table)
    x, y, xx, yy, xg, missing, outside = sums
    result = Moments(low, high, two_valued, n - missing, x, y, xx, yy, xg, g)
    binary, gaps = isinstance(support, str), nan_policy == "omit"
    if np.count_nonzero(outside if gaps else sums[5:]) or (binary and baseline is None and not result.at_ends):
        cure = 'drop it, or pass nan_policy="omit"' if nan_policy else "drop or fill it"
        raise table.bad_entry(low, high, gaps=gaps, binary=binary, gap_cure=cure)
    if gaps and baseline is None and not result.n.all():
        raise ValueError(f"{table.argument} has no entry in {table.label(int(result.n.argmin()))}; drop it")
    return result
