"""Suprema over threshold rules and intervals."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def _prefix_sums(x: NDArray[Any], signs: NDArray[Any]) -> NDArray[np.int64]:
    """The running sums of the signs in the order of `x`, at the start and between distinct values."""
    order = x.argsort()
    cuts = np.append(x[order][1:] != x[order][:-1], True)
    return np.pad(signs[:, order].cumsum(1, dtype=np.int64)[:, cuts], ((0, 0), (1, 0)))


def stumps(X: NDArray[Any], signs: NDArray[Any]) -> NDArray[np.float64]:
    every = (_prefix_sums(x, signs) for x in X.T)
    found: NDArray[np.float64] = np.max([np.abs(2 * sums - sums[:, -1:]).max(1) for sums in every], 0) / len(X)
    return found


def intervals(x: NDArray[Any], signs: NDArray[Any]) -> NDArray[np.float64]:
    sums = _prefix_sums(x, signs)
    found: NDArray[np.float64] = (sums - np.minimum.accumulate(sums, 1)).max(1) / len(x)
    return found


def stumps_in_blocks(X: NDArray[Any], signs_by_row: NDArray[np.int8]) -> NDArray[np.float64]:
    """The fast form, for features without ties: all blocks of 100 rows are scanned at once, in int8."""
    n, n_draws = signs_by_row.shape
    best = np.zeros(n_draws, dtype=np.int32)
    for order in np.argsort(np.ascontiguousarray(X.T)):
        total, high, low = np.zeros((3, n // 100, n_draws), dtype=np.int8)
        for rows in np.ascontiguousarray(order.reshape(-1, 100).T):
            total += signs_by_row.take(rows, axis=0)
            np.maximum(high, total, out=high)
            np.minimum(low, total, out=low)
        ends = total.cumsum(0, dtype=np.int32)
        starts = ends - total
        best = np.max([best, 2 * (starts + high).max(0) - ends[-1], ends[-1] - 2 * (starts + low).min(0)], 0)
    return best / n
