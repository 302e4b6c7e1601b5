"""Balls of linear functions, on features or through a kernel. Both read the caller's data at each use."""

import math
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from .._engine import checks
from .._engine.checks import Floats
from .._engine.products import signed_sums, suprema
from .._engine.schedule import Schedule
from .._engine.signs import Signs
from .._engine.table import SMALL, as_table
from .classes import BuiltIn

SQUARE = 256  # a Gram matrix is compared with its mirror in squares that fit the cache


class Ball(BuiltIn):
    def __init__(self, radius: float, feature_bound: float | None, row_norms: Floats):
        self.n_samples = len(row_norms)
        self.radius = checks.number("radius", radius, 0, strict=True)
        self.feature_bound = (
            None if feature_bound is None else checks.number("feature_bound", feature_bound, 0, strict=True)
        )
        row = int(row_norms.argmax())
        if self.feature_bound is not None and row_norms[row] > self.feature_bound * (1 + 1e-6):
            raise ValueError(f"row {row} has norm {row_norms[row]:g}, above feature_bound={feature_bound:g}")

    @property
    def support(self) -> tuple[float, float]:
        if self.feature_bound is None:
            raise ValueError(
                "a bound over this class needs feature_bound, the known limit of a row's norm in the whole "
                "population; the sample's largest norm will not do"
            )
        return -self.radius * self.feature_bound, self.radius * self.feature_bound


class Linear(Ball):
    """Every function ``x -> w . x`` whose `w` has a 1-norm or a 2-norm of at most `radius`.

    `feature_bound` is the known limit of a row's largest absolute entry (`norm=1`) or length (`norm=2`).

    >>> Linear([[3, 0], [0, 4]]).supremum([[1, -1]])
    array([2.5])
    """

    def __init__(self, X: Any, norm: int = 2, radius: float = 1.0, feature_bound: float | None = None):
        self.norm = checks.count("norm", norm, 1, 2)
        self._table = table = as_table(X, "X")
        with np.errstate(over="ignore"):
            if table.sparse:
                sizes = abs(table.data.astype(np.float64))
                norms = (sizes.max(1).toarray() if norm == 1 else np.sqrt(sizes.power(2).sum(1))).ravel()
            else:
                norms = np.concatenate(
                    [np.abs(band).max(1) if norm == 1 else _lengths(band) for _, band in table.bands()]
                )
        if not np.isfinite(norms).all():
            raise table.bad_entry()
        super().__init__(radius, feature_bound, norms)

    def _suprema(self, signs: Signs, absolute: bool, schedule: Schedule) -> Floats:
        if self.norm == 1:
            return self.radius * suprema(self._table, signs, True, schedule)[0]
        lengths, m = np.zeros(signs.count), self._table.shape[1]
        step = max(8, 2 * SMALL // signs.count)
        with schedule.job(m, 0) as job:
            for start in range(0, m, step):
                sums = signed_sums(self._table.take(slice(start, start + step)), signs, schedule)
                np.hypot(lengths, _lengths(sums), out=lengths)
                job.advance(step)
        return lengths * (self.radius / self.n_samples)


def _lengths(rows: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    extreme = ~((lengths > 1e-140) & (lengths < 1e140))
    lengths[extreme] = np.abs(np.hypot.reduce(rows[extreme], axis=1))
    return lengths


class Kernel(Ball):
    """Every function of norm at most `radius` in the Hilbert space of a kernel, given its Gram matrix.

    `feature_bound` is the known limit of ``sqrt(k(x, x))``: 1 for a Gaussian kernel. The kernel and its
    bandwidth must be fixed in advance.

    >>> Kernel([[9, 0], [0, 16]]).supremum([[1, -1]])
    array([2.5])
    """

    def __init__(self, gram: Any, radius: float = 1.0, feature_bound: float | None = None):
        self._table = table = as_table(gram, "gram")
        if table.shape[0] != table.shape[1]:
            raise ValueError(f"gram must be square, not {table.shape}")
        starts = range(0, table.shape[0], SQUARE)

        def square(i: int, j: int) -> Floats:
            return table.take(slice(j, j + SQUARE)).rows(slice(i, i + SQUARE)).dense()

        squares = np.concatenate([square(i, i).diagonal().copy() for i in starts])
        tolerance = 1e-5 * np.abs(squares).max()
        for i, j in combinations_with_replacement(starts, 2):
            with np.errstate(invalid="ignore", over="ignore"):
                gaps = np.abs(square(i, j) - square(j, i).T)
            if not (math.isfinite(gaps.max()) and math.isfinite(tolerance)):
                raise table.bad_entry()
            if gaps.max() > tolerance:
                row, column = divmod(int(gaps.argmax()), gaps.shape[1])
                raise ValueError(
                    f"gram must be symmetric, but differs between ({i + row}, {j + column}) and its mirror"
                )
        checks.reals("the diagonal of gram", squares, 0)
        self._trace = math.fsum(squares)
        super().__init__(radius, feature_bound, np.sqrt(squares))

    def _suprema(self, signs: Signs, absolute: bool, schedule: Schedule) -> Floats:
        found = []
        with schedule.job(signs.count, 0) as job:
            for batch in signs.batches(self.n_samples):
                found.append((signed_sums(self._table, Signs(len(batch), given=batch), schedule) * batch).sum(1))
                job.advance(len(batch))
        squares = np.concatenate(found)
        if squares.min() < -1e-4 * self._trace:
            raise ValueError("gram is not positive semi-definite, so it is the Gram matrix of no kernel")
        lengths: Floats = np.sqrt(np.maximum(squares, 0))
        return lengths * (self.radius / self.n_samples)
