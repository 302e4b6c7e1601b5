"""Exact limits on the share of ones in a finite population, from rows drawn without replacement.

docs/theory/ratios.md has the proof.
"""

import math
from bisect import bisect_left
from functools import cache

import numpy as np

from ..._core.sums import Moments
from .limits import Limits
from .sample import Sample

REACH = 5  # n draws stray this many times the root of n from their mean with probability under 2 exp(-50)
ROUNDING = 1e-15  # for each term, and each unit of the largest logarithm; the theory page needs half of it


def population_limits(sample: Sample, size: int) -> tuple[Limits, Moments]:
    """Each limit is the mean that the population has with some whole number of ones. The sums are for the notes."""
    n_rows = sample.table.shape[0]
    if size < n_rows:
        raise ValueError(f"x has {n_rows:,} rows, which is more than population_size={size:,}")
    sums = sample.moments()
    if not sums.two_valued[sums.n > 0].all():
        raise ValueError(
            "with population_size, x must be declared to hold only zeros and ones, by a bool or integer dtype or "
            'support="binary". For other values, confidence_sequence takes population_size'
        )
    drawn = [n_rows] * len(sums.n) if sample.nan_policy == "worst-case" else sums.n.astype(np.int64).tolist()
    fewest, u = cache(fewest_ones), sample.union_level().u
    ones, zeros = (
        np.array([fewest(round(seen), n, size, u) if wanted else 0 for seen, n in zip(counts, drawn, strict=True)])
        for counts, wanted in ((sums.x, sample.side != "upper"), (sums.y, sample.side != "lower"))
    )
    width = sums.high - sums.low  # which is 1, unless no column has entries
    return Limits(sums.mean, sums.low + width * ones / size, sums.low + width * (size - zeros) / size), sums


def fewest_ones(seen: int, n: int, size: int, u: float) -> int:
    """The fewest ones among `size` items with which n draws show `seen` or more with probability above exp(-u)."""
    if seen == 0:
        return 0
    # Hoeffding's inequality rules out all that are further below, and is never sharp enough for rounding to matter.
    least = max(seen, math.floor(size * (seen / n - math.sqrt((u + 1) / (2 * n)))))
    most = -(-seen * size // n)
    return least + bisect_left(range(least, most), True, key=lambda ones: _log_tail(seen, n, ones, size) > -u)


def _log_tail(seen: int, n: int, ones: int, size: int) -> float:
    """ln P(`seen` or more ones in n draws), rounded up. `seen` must be possible, and above the mean.

    The terms come from their ratios, and are divided by their sum. Those left out of that sum only raise the result.
    """
    reach = math.ceil(REACH * math.sqrt(n))
    first, last = max(0, n - (size - ones), n * ones // size - reach), min(n, ones, seen + reach)
    k = np.arange(first, last, dtype=np.float64)
    ratios = (ones - k) * (n - k) / ((k + 1) * (size - ones - n + k + 1))
    logs = np.append(0, np.log(ratios).cumsum())
    tail = np.exp(logs[seen - first :] - logs[seen - first])
    log_tail = logs[seen - first] + math.log(tail.sum() + tail[-1] * (min(n, ones) - last))  # later terms are smaller
    log_total = logs.max() + math.log(np.exp(logs - logs.max()).sum())
    return float(log_tail - log_total + ROUNDING * len(logs) * (np.abs(logs).max() + 8))
