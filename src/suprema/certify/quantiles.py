"""Confidence limits for quantiles."""

import math
from collections.abc import Sequence

import numpy as np

from .._engine import checks
from .._engine.batches import PerColumn
from .._engine.docstrings import with_shared_parameters
from .._engine.schedule import Schedule
from .._engine.table import as_table
from .._engine.types import ColumnLike, NanPolicy, Side, Support, TableLike
from .._engine.underflow import allows_underflow
from .._inference.notes import FINITE_SAMPLE, range_notes
from .._inference.order_statistics import quantile_limits
from .estimates import Estimates, per_column

MOST_QUANTILES = 10**4  # long before this many, `cdf_band` is tighter
BYTES_PER_QUANTILE = 120  # for each column: three ranks and three values, with their copies


@allows_underflow
@with_shared_parameters
def quantile_interval(
    x: TableLike,
    q: float | ColumnLike,
    *,
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (-math.inf, math.inf),
    nan_policy: NanPolicy = "raise",
    workers: int | None = None,
) -> Estimates[PerColumn]:
    """Confidence limits for a quantile of each column, such as a median or a p95 latency.

    The q-quantile is the least value that a share q of the population does not exceed. The limits hold for any
    distribution, with ties or without, if the rows are independent draws from it. All columns and quantiles share
    `alpha` equally, and must be chosen before the data are seen.

    Parameters
    ----------
    x : array or table
        One column of values, or a table with a row per observation. An entry may be infinite, as for a timeout.
    q : float or list of floats
        Which quantiles, each above 0 and below 1: 0.95 is the 95th percentile.
    :shared: alpha, side
    support : (low, high), default (-inf, inf)
        The range that values can take, if you know one, such as (0, inf). A limit is the end of this range when
        there are too few rows to give a better one.
    :shared: nan_policy, workers

    Returns
    -------
    Estimates
        `estimate`, `lower` and `upper`: numbers for one column and one `q`, and otherwise arrays, shaped like the
        result of ``numpy.quantile(x, q, axis=0)``. They are values of the data, never interpolated. They are floats,
        unless a float would round one: integers past 2**53 come back as Python integers.

    Raises
    ------
    ValueError
        If `q` is out of range, or an entry is missing or outside the support.
    TypeError
        If `x` does not hold numbers.

    See Also
    --------
    cdf_band : Limits for all quantiles at once.

    References
    ----------
    W. J. Conover, Practical Nonparametric Statistics, 3rd edition, 1999.

    Examples
    --------
    >>> import suprema as sp
    >>> result = sp.quantile_interval(range(1, 101), 0.9)
    >>> result.lower, result.estimate, result.upper
    (84.0, 90.0, 96.0)
    """
    alpha, sides = checks.level(alpha), checks.n_sides(side)
    gaps = checks.choice("nan_policy", nan_policy, ("raise", "omit")) == "omit"
    low, high = checks.any_support(support)
    several = hasattr(q, "__len__") and getattr(q, "ndim", 1) != 0 and not isinstance(q, str)
    shares = _checked_shares(q) if several else [checks.number("q", q, 0, 1, strict=True)]
    table = as_table(x, "x").fitted_to(support)
    n, m = table.shape
    checks.result_fits("the quantiles of x", BYTES_PER_QUANTILE * len(shares) * m, "use fewer columns")
    level = alpha / (sides * m * len(shares))
    limits, counts = quantile_limits(table, shares, level, side, support, gaps, Schedule(workers))
    notes = range_notes(low, high, gaps)
    notes += _too_few_rows(int(counts.min()), shares, level, side, (low, high))
    estimate, lower, upper = per_column(limits if several else limits[:, 0])
    quantity, asked = ("quantiles", np.array(shares)) if several else (f"{shares[0]} quantile", shares[0])
    return Estimates(
        estimate,
        lower,
        upper,
        quantity,
        table.names,
        "order statistics",
        FINITE_SAMPLE,
        alpha,
        side,
        n,
        counts,
        notes,
        asked,
    )


def _checked_shares(q: object) -> list[float]:
    shares = checks.reals("q", q, 0, 1)
    if shares.ndim != 1 or not 1 <= len(shares) <= MOST_QUANTILES:
        raise ValueError(
            f"q must be a number, or a list of at least 1 and at most {MOST_QUANTILES:,} numbers, not shape "
            f"{shares.shape}; for all quantiles at once, use cdf_band"
        )
    return [checks.number("q", each, 0, 1, strict=True) for each in shares.tolist()]


def _too_few_rows(
    n: int, shares: Sequence[float], level: float, side: str, ends: tuple[float, float]
) -> tuple[str, ...]:
    """A note, if a limit is infinite for want of rows, and not because entries are.

    A limit is an entry once the chance that every row falls on one side of the quantile is at most the level.
    """
    for_lower = 0 if side == "upper" else math.log(level) / math.log1p(-min(shares))
    for_upper = 0 if side == "lower" else math.log(level) / math.log(max(shares))
    if (ends[0] == -math.inf and n < for_lower) or (ends[1] == math.inf and n < for_upper):
        return (f"Too few rows for a finite limit: it takes about {np.ceil(max(for_lower, for_upper)):,.7g}.",)
    return ()
