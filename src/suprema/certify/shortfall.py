"""Confidence limits for the mean of a tail."""

import math
from typing import Literal

from .._engine import checks
from .._engine.batches import PerColumn
from .._engine.docstrings import with_shared_parameters
from .._engine.moments import check_columns_fit, declared
from .._engine.schedule import Schedule
from .._engine.table import as_table
from .._engine.types import NanPolicy, Side, Support, TableLike
from .._engine.underflow import allows_underflow
from .._inference.notes import FINITE_SAMPLE, range_notes
from .._inference.shortfall import shortfall_limits
from .estimates import Estimates, per_column


@allows_underflow
@with_shared_parameters
def shortfall_interval(
    x: TableLike,
    share: float,
    *,
    tail: Literal["upper", "lower"] = "upper",
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (0, 1),
    nan_policy: NanPolicy = "raise",
    workers: int | None = None,
) -> Estimates[PerColumn]:
    """Confidence limits for the mean of the largest values of each column: its expected shortfall, or CVaR.

    The limits hold for any distribution within `support`, if the rows are independent draws from it. The columns share
    `alpha` equally. They and `share` must be chosen before the data are seen.

    Parameters
    ----------
    x : array or table
        One column of values, or a table with a row per observation.
    share : float
        How much of the population to average, above 0 and at most 1: 0.05 is its largest 5%.
    tail : {"upper", "lower"}, default "upper"
        "upper" averages the largest values, as for losses, and "lower" the smallest, as for scores or returns.
    :shared: alpha, side, support, nan_policy, workers

    Returns
    -------
    Estimates
        `estimate`, `lower` and `upper`: floats for one column, and arrays for several.

    Raises
    ------
    ValueError
        If `share` is out of range, the support is not finite, or an entry is missing or outside the support.
    TypeError
        If `x` does not hold numbers.

    Examples
    --------
    >>> import numpy as np, suprema as sp
    >>> losses = ((np.arange(1000) + 0.5) / 1000) ** 4
    >>> result = sp.shortfall_interval(losses, 0.1, side="upper")
    >>> round(result.estimate, 3), round(result.upper, 3)
    (0.819, 0.893)
    """
    alpha, sides = checks.level(alpha), checks.n_sides(side)
    share = checks.number("share", share)
    if not 0 < share <= 1:
        raise ValueError(f"share must be above 0 and at most 1, not {share:.16g}; for the largest 5%, pass 0.05")
    checks.choice("tail", tail, ("upper", "lower"))
    gaps = checks.choice("nan_policy", nan_policy, ("raise", "omit")) == "omit"
    if math.inf in map(abs, checks.any_support(support)):
        raise ValueError(
            f"support must be a finite range, not {support!r}: without one, no sample bounds the mean of a tail. "
            "Pass a range that the values cannot leave, or use quantile_interval, which needs none"
        )
    table = as_table(x, "x").fitted_to(support)
    check_columns_fit(table)
    n, m = table.shape
    low, high, two_valued = declared(table, support)
    limits, counts = shortfall_limits(table, share, tail, alpha / (sides * m), side, support, gaps, Schedule(workers))
    estimate, lower, upper = per_column(limits)
    quantity = f"mean of the {'largest' if tail == 'upper' else 'smallest'} {100 * share:g}%"
    method = "clopper-pearson" if two_valued.all() else "band and moment"
    notes = range_notes(low, high, gaps, two_valued=bool(two_valued.all()))
    return Estimates(
        estimate, lower, upper, quantity, table.names, method, FINITE_SAMPLE, alpha, side, n, counts, notes
    )
