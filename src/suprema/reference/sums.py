"""Signed sums and moments of a table, and suprema over threshold rules and intervals."""

import numpy as np
from numpy.typing import NDArray

from .streams import Floats, Indices, Signs


def rademacher(values: Floats, signs: Signs, absolute: bool = False) -> tuple[Floats, Indices]:
    """Each draw's largest signed mean and its column, in the dtype of the product."""
    sums = signs @ values
    if absolute:
        sums = np.abs(sums)
    argmax = sums.argmax(1)
    return sums[np.arange(len(sums)), argmax] / values.shape[0], argmax


def moments(values: Floats, low: float = 0, high: float = 1) -> dict[str, Floats]:
    """Column sums of x, the values rescaled to [0, 1], of y = 1 - x, and of products; g is the row mean of x."""
    x, y = (values - low) / (high - low), (high - values) / (high - low)
    g = x.mean(1)
    return {"x": x.sum(0), "y": y.sum(0), "xx": (x * x).sum(0), "yy": (y * y).sum(0), "xg": g @ x, "g": g}


def block_means(values: Floats, length: int) -> Floats:
    return np.array([block.mean(0) for block in np.array_split(values, len(values) // length)])


def column_shapes(blocks: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Each column's weighted mean, its root sum of squares about that mean, and its skewness."""
    means = weights @ blocks
    roots = np.linalg.norm(blocks - means, axis=0)
    return means, roots, np.sqrt(len(blocks)) * np.power((blocks - means) / roots, 3).sum(0)


def standardise(blocks: Floats) -> Floats:
    """Columns with mean 0 and length 1. The bootstrap's draws are the signed sums of these."""
    centred = blocks - blocks.mean(0)
    standardised: Floats = centred / np.linalg.norm(centred, axis=0)
    return standardised


def pair_maxima(sums: Floats, columns: Indices, factors: Floats) -> Floats:
    """For each of `columns` and each draw, the largest scaled excess of any column's signed sum over its own."""
    excesses = (sums - sums.T[columns, :, None]) * factors[:, None, :]
    maxima: Floats = np.maximum(excesses.max(2), 0)
    return maxima


def step_down(blocks: Floats, signs: Signs, statistics: Floats, absolute: bool) -> Floats:
    """Romano and Wolf's adjusted p-values, with every draw studentised afresh."""
    centred = blocks - blocks.mean(0)
    means = signs @ centred / len(blocks)
    draws = means / np.sqrt((np.square(centred).mean(0) - means**2) / len(blocks))
    order = np.argsort(-statistics)
    later = np.maximum.accumulate((np.abs(draws) if absolute else draws)[:, order[::-1]], 1)[:, ::-1]
    pvalues = np.empty(len(order))
    pvalues[order] = np.maximum.accumulate(1 + (later >= statistics[order]).sum(0)) / (len(signs) + 1)
    return pvalues


def _prefix_sums(x: Floats, signs: Signs) -> NDArray[np.int64]:
    """The running sums of the signs in the order of `x`, at the start and between distinct values."""
    order = x.argsort()
    cuts = np.append(x[order][1:] != x[order][:-1], True)
    return np.pad(signs[:, order].cumsum(1, dtype=np.int64)[:, cuts], ((0, 0), (1, 0)))


def stumps(X: Floats, signs: Signs) -> Floats:
    every = (_prefix_sums(x, signs) for x in X.T)
    suprema: Floats = np.max([np.abs(2 * sums - sums[:, -1:]).max(1) for sums in every], 0) / len(X)
    return suprema


def intervals(x: Floats, signs: Signs) -> Floats:
    sums = _prefix_sums(x, signs)
    suprema: Floats = (sums - np.minimum.accumulate(sums, 1)).max(1) / len(x)
    return suprema
