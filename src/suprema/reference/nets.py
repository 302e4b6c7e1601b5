"""Farthest-first traversal and chaining sums."""

from collections.abc import Sequence

import numpy as np

from .streams import Floats, Indices


def farthest_first(
    values: Floats, start: Sequence[int] = (0,), max_centers: int | None = None
) -> tuple[Indices, Floats]:
    """The order of the centres, and the distance from each to the nearest earlier one."""
    n, m = values.shape
    nearest, order, squares = np.full(m, np.inf), [], []
    for rank in range(min(max_centers or m, m)):
        centre = start[rank] if rank < len(start) else int(nearest.argmax())
        if rank >= len(start) and nearest[centre] == 0:
            break
        order.append(centre)
        squares.append(nearest[centre])
        nearest = np.minimum(nearest, np.square(values - values[:, [centre]]).sum(0))
    return np.array(order), np.sqrt(np.array(squares) / n)


def massart(values: Floats) -> float:
    """Massart's bound about the average column."""
    n, m = values.shape
    radius = np.linalg.norm(values - values.mean(1, keepdims=True), axis=0).max()
    return float(radius * np.sqrt(2 * np.log(m)) / n)


def level_sum(radii: Floats) -> float:
    """The least sum over nets of radius times sqrt(2 ln size)."""
    best = np.zeros(len(radii) + 1)
    for size in range(2, len(best)):
        best[size] = np.min(best[1:size] + radii[1:size] * np.sqrt(2 * np.log(size)))
    return float(best[-1])


def nested(values: Floats, labels: Indices, rates: Sequence[float]) -> float:
    """The nested bound on sqrt(n) times the average. `labels[l]` groups the columns at level l + 1."""

    def below(columns: Indices, level: int, path: Floats | float) -> float:
        children = []
        for label in np.unique(labels[level, columns]):
            group = columns[labels[level, columns] == label]
            longer = path + rates[level] * (values[:, group].mean(1) - values[:, columns].mean(1))
            value = np.mean(longer**2) / 2
            if level + 1 < len(rates):
                value += rates[level] / rates[level + 1] * (below(group, level + 1, longer) - value)
            children.append(value)
        return float(np.logaddexp.reduce(children))

    return float(below(np.arange(values.shape[1]), 0, 0.0) / rates[0])
