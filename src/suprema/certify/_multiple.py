"""How several statements share alpha: Bonferroni's division, and Holm's (1979) step-down adjustment of p-values.

No share may depend on the values in the table: only on alpha, the shape and declared types.
"""

import math
import sys
from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from .._core.checks import LARGEST_COUNT
from .._core.types import Floats


class Share(NamedTuple):
    """`n_events` events, each of probability at most `level`.

    `u` is -ln(level), which is what most bounds take. It is computed apart, because `level` may underflow.
    """

    n_events: int
    level: float
    u: float

    @property
    def underflows(self) -> bool:
        """Whether `level` is too small to be compared with a p-value, which may have underflowed too."""
        return self.level < sys.float_info.min


def equally(alpha: float, n_events: int) -> Share:
    """Bonferroni's division. It is valid however the events depend on each other."""
    u = math.log(n_events) - math.log(alpha)
    # A count of itemsets may be too large for a float.
    return Share(n_events, level=math.exp(-u) if n_events > LARGEST_COUNT else alpha / n_events, u=u)


def holm(pvalues: Floats, n_tests: int, untested: int | None = None, largest_factor: float = math.inf) -> Floats:
    """Multiply each p-value by the number of tests not yet rejected, and keep their order. Column `untested` gets 1.

    `n_tests` may count more tests than are given. The others are then taken to have p-values of 1.
    """
    if n_tests > LARGEST_COUNT:  # so large a factor would show up a p-value that has underflowed
        pvalues, n_tests = np.maximum(pvalues, sys.float_info.min), min(n_tests, int(1 / sys.float_info.min))
    rising = np.argsort(pvalues)
    if untested is not None:
        rising = rising[rising != untested]
    factors = np.minimum(float(n_tests) - np.arange(len(rising)), largest_factor)
    adjusted = np.ones(len(pvalues))
    adjusted[rising] = np.minimum(np.maximum.accumulate(factors * pvalues[rising]), 1)
    return adjusted


def holm_threshold(pvalues: Floats, n_tests: float, alpha: float) -> float:
    """Holm's rule rejects the p-values up to this. Only those that its steps could decide are sorted."""
    surely = alpha / n_tests / 2  # halved, so that rounding cannot matter
    undecided = pvalues[(surely < pvalues) & (pvalues <= alpha / (n_tests - len(pvalues) + 1))]
    undecided.sort()
    n_left, n_passed = n_tests - np.count_nonzero(pvalues <= surely), 0
    while True:
        factor = float(n_left - n_passed)
        n_next = bisect_right(undecided, alpha, lo=n_passed, key=factor.__mul__)
        if n_next == n_passed:
            return float(undecided[n_passed - 1]) if n_passed else surely
        n_passed = n_next


def spelled_count(count: int) -> str:
    """A count of itemsets can have thousands of digits."""
    return f"{count:,}" if count <= LARGEST_COUNT else f"10^{math.log10(count):.1f}"
