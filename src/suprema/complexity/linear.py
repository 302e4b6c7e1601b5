"""Balls of linear functions, on features or through a kernel. Both read the caller's data at each use."""

from typing import Any

import numpy as np

from .._engine import checks
from .._engine.checks import Floats
from .._engine.products import BLOCK, signed_sums, suprema
from .._engine.schedule import Schedule
from .._engine.signs import Signs
from .._engine.table import SMALL, as_table
from .._kernels import bindings
from .classes import BuiltIn

SQUARE = 3 * BLOCK  # columns of a Gram matrix at a time


class Ball(BuiltIn):
    def __init__(self, n_samples: int, radius: float, feature_bound: float | None):
        self.n_samples, self.radius = n_samples, checks.number("radius", radius, 0, strict=True)
        self.feature_bound = (
            None if feature_bound is None else checks.number("feature_bound", feature_bound, 0, strict=True)
        )

    def _check_norms(self, row_norms: Floats) -> None:
        row = int(row_norms.argmax())
        if self.feature_bound is not None and row_norms[row] > self.feature_bound * (1 + 1e-6):
            raise ValueError(f"row {row} has norm {row_norms[row]:g}, above feature_bound={self.feature_bound:g}")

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
        super().__init__(table.shape[0], radius, feature_bound)
        if feature_bound is None:
            suprema(table, Signs(1), False, Schedule())  # the quickest check of every entry
            return
        with np.errstate(over="ignore"):
            if table.sparse:
                sizes = abs(table.data.astype(np.float64))
                norms = (sizes.max(1).toarray() if norm == 1 else np.sqrt(sizes.power(2).sum(1))).ravel()
            else:
                norms = np.concatenate(
                    [np.abs(band).max(1) if norm == 1 else _lengths(band) for _, band in table.bands()]
                )
        if not checks.all_finite(norms):
            raise table.bad_entry()
        self._check_norms(norms)

    def _suprema(self, signs: Signs, absolute: bool, schedule: Schedule) -> Floats:
        if self.norm == 1:
            return self.radius * suprema(self._table, signs, True, schedule)[0]
        lengths, m = np.zeros(signs.count), self._table.shape[1]
        step = max(8, (2 * SMALL if self.n_samples > SQUARE else SMALL // 8) // signs.count)  # short: stay in cache
        with schedule.job(m, 0) as job:
            for start in range(0, m, step):
                sums = signed_sums(self._table.take(slice(start, start + step)), signs, schedule)
                np.hypot(lengths, _lengths(sums), out=lengths)
                job.advance(step)
        return lengths * (self.radius / self.n_samples)


def _lengths(rows: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    extreme = ~((lengths > 1e-140) & (lengths < 1e140))
    if extreme.any():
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
        super().__init__(table.shape[0], radius, feature_bound)
        squares = np.empty(self.n_samples)
        try:
            gap, row, column = bindings.asymmetry(table.source(), squares, Schedule(1).job(0, 0).crew())
        except bindings.BadEntry:
            raise table.bad_entry() from None
        if gap > 1e-5 * np.abs(squares).max():
            raise ValueError(f"gram must be symmetric, but differs between ({row}, {column}) and its mirror")
        checks.reals("the diagonal of gram", squares, 0)
        self._trace = float(squares.sum())
        self._check_norms(np.sqrt(squares))

    def _squares(self, signs: Signs, schedule: Schedule) -> Floats:
        """Each run of columns is multiplied only as far down as the diagonal."""
        n, total = self.n_samples, np.zeros(signs.count)
        rows, later = signs.rows(0, signs.count, n), signs
        for start in range(0, n, SQUARE):
            run = slice(start, start + SQUARE)
            columns = self._table.take(run)
            sums = signed_sums(columns.rows(run), later.head(columns.shape[1]), schedule)
            if start:
                sums += 2 * signed_sums(columns.rows(slice(start)), signs.head(start), schedule)
            total += np.einsum("ij,ij->i", sums, rows[:, run].astype(np.float64))
            later = later.skip(SQUARE) if start + SQUARE < n else later
        return total

    def _suprema(self, signs: Signs, absolute: bool, schedule: Schedule) -> Floats:
        squares, step = np.empty(signs.count), max(8, min(1024, 16 * SMALL // self.n_samples))
        with schedule.job(signs.count, 0) as job:
            for first in range(0, signs.count, step):
                squares[first : first + step] = self._squares(
                    signs.part(first, min(step, signs.count - first)), schedule
                )
                job.advance(step)
        if squares.min() < -1e-4 * self._trace:
            raise ValueError("gram is not positive semi-definite, so it is the Gram matrix of no kernel")
        lengths: Floats = np.sqrt(np.maximum(squares, 0))
        return lengths * (self.radius / self.n_samples)
