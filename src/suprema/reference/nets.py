"""Farthest-first traversal and chaining sums."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Net = tuple[NDArray[np.intp], NDArray[np.float64]]


def _traverse(
    squares_from: Callable[[int], Any], shape: tuple[int, ...], start: Sequence[int], size: int | None
) -> Net:
    nearest, order, squares = np.full(shape[1], np.inf), [], []
    for k in range(min(size or shape[1], shape[1])):
        centre = start[k] if k < len(start) else int(nearest.argmax())
        if k >= len(start) and nearest[centre] <= 0:
            break
        order.append(centre)
        squares.append(nearest[centre])
        np.minimum(nearest, squares_from(centre), out=nearest)
        nearest[centre] = 0
    return np.array(order), np.sqrt(np.array(squares) / shape[0])


def farthest_first(values: NDArray[Any], start: Sequence[int] = (0,), max_centers: int | None = None) -> Net:
    """The order and radii, from differences: accurate, and slow."""
    return _traverse(lambda j: np.square(values - values[:, [j]]).sum(0), values.shape, start, max_centers)


def farthest_first_by_products(values: NDArray[Any], max_centers: int | None = None, *, gram: bool) -> Net:
    """The same from the Gram matrix or from a product per centre: fast, but near-equal columns cancel."""
    products = values.T @ values if gram else None
    if products is not None and not isinstance(products, np.ndarray):
        products = products.toarray()
    norms = np.einsum("ij,ij->j", values, values) if products is None else products.diagonal().copy()

    def squares_from(j: int) -> Any:
        return norms + norms[j] - 2 * (np.ascontiguousarray(values[:, j]) @ values if products is None else products[j])

    return _traverse(squares_from, values.shape, (0,), max_centers)


def level_sum(radii: NDArray[np.float64]) -> float:
    """The least sum over nets of radius times sqrt(2 ln size)."""
    best = np.zeros(len(radii) + 1)
    for size in range(2, len(best)):
        best[size] = np.min(best[1:size] + radii[1:size] * np.sqrt(2 * np.log(size)))
    return float(best[-1])


def massart(values: Any) -> float:
    """Massart's bound about the average column, from products."""
    (n, m), dense = values.shape, isinstance(values, np.ndarray)
    centre = values @ np.full(m, 1 / m, values.dtype)
    squares = np.einsum("ij,ij->j", values, values) if dense else values.power(2).sum(0)
    return float(np.sqrt(2 * np.log(m) * ((squares - 2 * (centre @ values)).max() + centre @ centre)) / n)


def nested(values: NDArray[Any], labels: NDArray[Any], rates: Sequence[float]) -> float:
    """The nested bound on sqrt(n) times the average. `labels[l]` groups the columns at level l + 1."""

    def below(columns: NDArray[np.intp], level: int, path: Any) -> Any:
        found = []
        for label in np.unique(labels[level, columns]):
            group = columns[labels[level, columns] == label]
            longer = path + rates[level] * (values[:, group].mean(1) - values[:, columns].mean(1))
            value = np.mean(longer**2) / 2
            if level + 1 < len(rates):
                value += rates[level] / rates[level + 1] * (below(group, level + 1, longer) - value)
            found.append(value)
        return np.logaddexp.reduce(found)

    return float(below(np.arange(values.shape[1]), 0, 0.0) / rates[0])
