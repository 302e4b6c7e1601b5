"""Sample sizes that are fixed before any row is seen. Here `epsilon` is in units of the width of the support."""

import math
from bisect import bisect_left

import numpy as np

from ..._engine import checks
from ..._engine.formulas import binomial_upper
from ..._engine.types import Support
from ...inequalities import vc_rademacher
from .. import spending

LEAST_EPSILON = 1e-100  # so that the number of rows, about its inverse square, stays a finite float
MOST_ROWS_ENUMERATED = 20_000  # beyond this, trying every count is slow, and saves under 1% of the rows
GROWTH = 1.15  # from stage to stage, so that at most 15% more rows are drawn than were needed


def relative_epsilon(epsilon: float, support: Support) -> float:
    """A user's `epsilon`, checked, over the width of `support`."""
    low, high = checks.support_ends(support)
    epsilon = checks.number("epsilon", epsilon, 0, strict=True) / (high - low)
    if epsilon < LEAST_EPSILON:
        raise ValueError(f"epsilon must be at least {LEAST_EPSILON:g} of the width of the support")
    return epsilon


def rows_for_any_data(epsilon: float, u: float, n_functions: int | None = None, vc_dimension: int | None = None) -> int:
    """For one side at level exp(-u): by Hoeffding and a union, or by the VC dimension; given both, the fewer."""
    widths = []  # times the root of the number of rows
    if vc_dimension is not None:
        widths.append(2 * vc_rademacher(1, vc_dimension) + math.sqrt(u / 2))
    if n_functions is not None or vc_dimension is None:
        widths.append(math.sqrt((u + math.log(n_functions or 1)) / 2))
    return max(1, math.ceil((min(widths) / epsilon) ** 2))


def rows_for_last_stage(epsilon: float, alpha: float, n_limits: int, two_valued: bool) -> int:
    """Rows at which the last stage's limits are within `epsilon`, for any data."""
    share = spending.equally(spending.over_stages(alpha, 2)[-1], n_limits)
    return _enough_for_two_values(epsilon, share) if two_valued else rows_for_any_data(epsilon, share.u)


def _enough_for_two_values(epsilon: float, share: spending.Share) -> int:
    """A Clopper-Pearson limit is within z / (2 sqrt(n)) + 1 / n of the mean, and within Hoeffding's width."""
    from scipy.special import ndtri_exp

    z = max(-float(ndtri_exp(-share.u)), 0)
    normal = ((z / 2 + math.sqrt(z * z / 4 + 4 * epsilon)) / (2 * epsilon)) ** 2
    return math.ceil(min(rows_for_any_data(epsilon, share.u), normal))


def rows_for_two_values(epsilon: float, share: spending.Share) -> int:
    """Rows at which the Clopper-Pearson limits of every count are within `epsilon` of its mean."""

    def suffices(n: int) -> bool:  # lower limits are the mirror image
        counts = np.arange(n + 1.0)
        return bool((binomial_upper(counts, np.full(n + 1, n), share.u) - counts / n).max() <= epsilon)

    enough = _enough_for_two_values(epsilon, share)
    if enough > MOST_ROWS_ENUMERATED:
        return enough
    fewest = max(1, enough - math.ceil(2 / epsilon))  # the closed form's 1 / n costs no more rows than that
    return fewest + bisect_left(range(fewest, enough), True, key=suffices)


def stages(epsilon: float, alpha: float, n_columns: int, first: int, last: int) -> list[tuple[int, float]]:
    """Each stage's rows and part of alpha. They fall from `last` to where even constant data would be too few."""
    sizes = [max(first, last)]
    fewest = max(first, spending.equally(alpha, n_columns).u / epsilon)
    while (smaller := int(sizes[-1] / GROWTH)) >= fewest:
        sizes.append(smaller)
    return list(zip(reversed(sizes), spending.over_stages(alpha, len(sizes)), strict=True))
