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


def block_means(values: NDArray[Any], length: int) -> NDArray[np.float64]:
    return np.array([block.mean(0) for block in np.array_split(values, len(values) // length)])


def step_down(
    blocks: NDArray[Any], signs: NDArray[Any], statistics: NDArray[Any], absolute: bool
) -> NDArray[np.float64]:
    """Romano and Wolf's adjusted p-values, with every draw studentised afresh."""
    centred = blocks - blocks.mean(0)
    means = signs @ centred / len(blocks)
    draws = means / np.sqrt((np.square(centred).mean(0) - means**2) / len(blocks))
    order = np.argsort(-statistics)
    later = np.maximum.accumulate((np.abs(draws) if absolute else draws)[:, order[::-1]], 1)[:, ::-1]
    pvalues = np.empty(len(order))
    pvalues[order] = np.maximum.accumulate(1 + (later >= statistics[order]).sum(0)) / (len(signs) + 1)
    return pvalues
