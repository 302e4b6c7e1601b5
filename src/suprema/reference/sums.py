"""Signed sums and moments of a table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def rademacher(values: Any, signs: NDArray[Any], absolute: bool = False) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Each draw's largest signed mean and its column, in the dtype of the product."""
    sums = signs @ values
    if absolute:
        sums = np.abs(sums)
    argmax = sums.argmax(1)
    return sums[np.arange(len(sums)), argmax] / values.shape[0], argmax


def moments(values: NDArray[Any], low: float = 0, high: float = 1) -> dict[str, NDArray[np.float64]]:
    """Column sums of x, the values rescaled to [0, 1], of y = 1 - x, and of products; g is the row mean of x."""
    x, y = (values - low) / (high - low), (high - values) / (high - low)
    g = x.mean(1)
    return {"x": x.sum(0), "y": y.sum(0), "xx": (x * x).sum(0), "yy": (y * y).sum(0), "xg": g @ x, "g": g}
