"""Bounds that hold for all columns at once."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._engine import checks
from .._engine.checks import Floats, Seed, Side, Support
from .._engine.moments import Moments, moments
from .._engine.schedule import Schedule
from .._engine.signs import Signs
from .._engine.table import as_table
from .bootstrap import Bootstrap, checked_method
from .limits import UPPER_LIMITS, around, limits
from .results import ASYMPTOTIC, FINITE_SAMPLE, Bounds, assumptions, bootstrap_notes
from .widths import Complexity, anchored

if TYPE_CHECKING:
    from concurrent.futures import Executor

METHODS = ("auto", "union", "anchored", "rademacher")


def union_share(alpha: float, sides: int, n: int, m: int) -> float:
    """The part of alpha that "auto" gives the union bound. It never depends on the values."""
    level = alpha / sides / m
    return 1.0 if m == 1 or n == 1 or level > 0.05 else max(0.5, level**0.09)


def simultaneous_bounds(
    values: Any,
    *,
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (0, 1),
    method: str = "auto",
    nan_policy: str = "raise",
    block_length: int | str | None = None,
    n_draws: int | None = None,
    rng: Seed = None,
    workers: int | None = None,
    executor: "Executor | None" = None,
    progress: bool = False,
) -> Bounds[Floats]:
    """Bound every column's true mean at once, so also that of a winner picked afterwards.

    With probability at least 1 - `alpha`, all the true means lie within their limits. The rows must be
    i.i.d., and the columns fixed before the rows were seen. Pass every column that was tried,
    duplicates too: dropping some after looking voids the bound.

    Parameters
    ----------
    values : table
        A row per example and a column per model.
    method : str
        "union" is Bonferroni over `mean_interval`. "anchored" gains when columns are strongly correlated.
        "auto" shares alpha between those two; it is deterministic. "rademacher" is the symmetrisation
        bound, which is wider on a finite table. "bootstrap" is asymptotic; it alone takes
        `support=(-inf, inf)` and dependent rows.
    n_draws : int, optional
        Sign vectors to draw: 256 for "rademacher" and 2,000 for "bootstrap".
    alpha, side, support, nan_policy, block_length, rng, workers, executor, progress
        See docs/conventions.md.

    Examples
    --------
    >>> import numpy as np, suprema as sp
    >>> right = np.arange(1000)[:, None] < [900, 850, 700]
    >>> sp.simultaneous_bounds(right, side="lower").lower.round(3)
    array([0.876, 0.823, 0.666])
    """
    alpha, sides = checks.level(alpha), checks.n_sides(side)
    resample, bounded = checked_method(method, support, nan_policy, block_length, METHODS)
    schedule, table, gaps = Schedule(workers, executor, progress), as_table(values), nan_policy == "omit"
    n, m = table.shape
    if resample:
        sums = moments(table, support, schedule) if bounded else None
        flips = Bootstrap(table, None, bounded, alpha, block_length, n_draws, rng, schedule)
        mean, lower, upper = _resampled(flips, sums, side)
        notes = bootstrap_notes(sums, flips.length)
        return Bounds(mean, lower, upper, table.names, method, ASYMPTOTIC, alpha, side, n, notes)

    share = {"union": 1.0, "auto": 1.0 if gaps else union_share(alpha, sides, n, m)}.get(method, 0.0)
    sums = moments(table, support, schedule, nan_policy=nan_policy, anchor=share < 1)
    u = math.log(sides) - math.log(alpha)
    width = math.inf
    if method == "rademacher":
        signs = Signs.checked(n, 256 if n_draws is None else n_draws, rng)
        width = sum(Complexity.of_table(table, sums, signs, schedule).terms("auto", u, side)[1].values())
    elif share < 1:
        width = anchored(sums, u - math.log1p(-share))

    def upper_limit(each: Moments) -> Floats:
        uniform = each.x / each.n + width
        return np.minimum(uniform, UPPER_LIMITS["auto"](each, u + math.log(m / share))) if share else uniform

    notes = assumptions(sums, binomial=share > 0, gaps=gaps)
    name = "union" if share == 1 else method
    return Bounds(*limits(sums, side, upper_limit), table.names, name, FINITE_SAMPLE, alpha, side, n, notes)


def _resampled(flips: Bootstrap, sums: Moments | None, side: str) -> Sequence[Floats]:
    sides = checks.n_sides(side)
    if sums is None:
        varying = np.flatnonzero(flips.spread.root)
        q = flips.studentised(flips.quantile(flips.maxima(varying, sides == 2))) if len(varying) else 0
        return flips.limits(q, side)
    u = math.log(sides) - math.log(flips.calibrated_level(flips.m, sides == 2))
    found = limits(flips.block_moments(sums, None), side, lambda each: UPPER_LIMITS["auto"](each, u))
    return found if flips.length == 1 else around(flips.spread.mean, found)
