"""Classes of functions that are too large to list: threshold rules, intervals, and linear balls."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Protocol, TypeGuard, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core import checks, costs
from .._core.containers import SMALL
from .._core.parallel import Job, Schedule
from .._core.public import allows_underflow, public
from .._core.signs import BLOCK, Signs, signed_sums, suprema
from .._core.table import Table, as_table
from .._core.types import Floats, TableLike
from .._kernels.sums import Scan, scan_thresholds


@public
@runtime_checkable
class FunctionClass(Protocol):
    """What `rademacher` and `uniform_deviation` need from a class of functions that is too large to list.

    Any object with `n_samples`, `support` and `supremum` will do; it need not inherit from this. For a bound, the class
    must be fixed before the rows are seen.

    Examples
    --------
    >>> import numpy as np, suprema as sp
    >>> class Everything:  # all 0/1 functions
    ...     n_samples, support = 100, (0, 1)
    ...     def supremum(self, signs):
    ...         return (signs > 0).mean(1)
    >>> round(sp.rademacher(Everything(), rng=0).mean, 1)
    0.5
    """

    @property
    def n_samples(self) -> int:
        """The number of rows."""

    @property
    def support(self) -> tuple[float, float]:
        """The range of every member on the whole population, known without looking at the rows."""

    def supremum(self, signs: NDArray[np.int8]) -> ArrayLike:
        """The largest signed mean, ``mean(signs[k] * f(rows))``, of any function f in the class.

        Parameters
        ----------
        signs : (k, n_samples) array of +1 and -1
            A row for each draw.

        Returns
        -------
        (k,) array
            The largest for each draw. An upper bound on it is valid too.
        """


class BuiltIn(ABC):
    """A class whose suprema come from a kernel, which draws the signs itself."""

    n_samples: int
    _takes_batches = False  # whether one transform serves a whole batch of draws

    @abstractmethod
    def _suprema(self, signs: Signs, absolute: bool, schedule: Schedule) -> Floats: ...

    @allows_underflow
    def supremum(self, signs: TableLike) -> Floats:
        """The exact largest signed mean, ``mean(signs[k] * f(rows))``, of any function f in the class.

        Parameters
        ----------
        signs : (k, n_samples) array of +1 and -1
            A row for each draw.

        Returns
        -------
        (k,) array
        """
        return self._suprema(Signs.of_user(signs, self.n_samples), absolute=False, schedule=Schedule())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.n_samples:,} rows)"


def is_class(functions: object) -> TypeGuard[FunctionClass]:
    """A table has no `supremum`. An object that has one must have the rest of the protocol."""

    def has(name: str) -> bool:  # without running a property, or finding a frame's column
        return hasattr(type(functions), name) or name in getattr(functions, "__dict__", ())

    if has("supremum") and not (has("n_samples") and has("support")):
        raise TypeError(f"a function class needs n_samples, support and supremum; {type(functions).__name__} lacks one")
    return has("supremum")


def takes_batches(functions: FunctionClass) -> bool:
    """A class that evaluates each draw by itself gains nothing from batches, so its draws are independent."""
    return isinstance(functions, BuiltIn) and functions._takes_batches


def class_support(functions: FunctionClass) -> tuple[float, float]:
    return checks.support_ends(functions.support)


def class_suprema(functions: FunctionClass, signs: Signs, absolute: bool, schedule: Schedule) -> Floats:
    if isinstance(functions, BuiltIn):
        return functions._suprema(signs, absolute, schedule)
    # No supremum can lie below minus the largest absolute value; the factor leaves room for float32.
    limit = max(map(abs, checks.support_ends(functions.support, unbounded=True))) * (1 + 1e-6)

    def checked(batch: NDArray[np.int8]) -> Floats:
        suprema = checks.reals("the class's supremum", functions.supremum(batch), -limit)
        if suprema.shape != (len(batch),):
            raise ValueError(f"supremum must map signs of shape {batch.shape} to {(len(batch),)}, not {suprema.shape}")
        return suprema

    draws = []
    with schedule.job(signs.count, 0) as job:
        for part in signs.parts(2 * SMALL // functions.n_samples):
            batch = part.expanded(range(functions.n_samples))
            draws.append(np.maximum(checked(-batch), checked(batch)) if absolute else checked(batch))
            job.advance(len(batch))
    return np.concatenate(draws)


# Threshold rules and intervals.

TIED = np.uint32(2**31)  # the top bit of a row number


def _sorted_rows(table: Table) -> NDArray[np.uint32]:
    """Each feature's rows in rising order, with the top bit set on a row that ties with the next."""
    n, m = table.shape
    if n >= 2**30 or n * m > 2**32:
        raise ValueError(f"{table.argument} has shape {table.shape}; the limits are 2**30 rows and 2**32 entries")
    order = np.empty((m, n), dtype=np.uint32)
    for j in range(m):
        feature = np.ascontiguousarray(table.native_column(j))  # not as float64, which merges large integers
        rows = feature.argsort()
        rising = feature.take(rows)
        if not (np.isfinite(rising[0]) and np.isfinite(rising[-1])):
            raise table.bad_entry()
        order[j] = rows
        order[j, :-1] |= (rising[1:] == rising[:-1]) * TIED
    return order


def _scan_features(order: NDArray[np.uint32], mode: Scan, signs: Signs, job: Job) -> Floats:
    draws = np.empty(signs.count)
    with signs.checking():
        scan_thresholds(order, mode, signs.for_kernel(), draws, job.crew())
    return draws


class Sorted(BuiltIn):
    """A class that depends on the rows only through each feature's order."""

    def __init__(self, table: Table):
        self._order = _sorted_rows(table)
        self.n_samples = table.shape[0]

    def _scan(self, mode: Scan, signs: Signs, schedule: Schedule) -> Floats:
        order = self._order
        work, seconds = order.size * signs.count, order.size * signs.count * costs.SCAN_ENTRY
        with schedule.job(work, seconds) as job:
            if schedule.executor is None:
                return _scan_features(order, mode, signs, job)
            size = job.task_size(len(order), seconds, order.nbytes)
            parts = (order[start : start + size] for start in range(0, len(order), size))
            tasks = ((part.size * signs.count, part.nbytes, (part, mode, signs)) for part in parts)
            draws = np.zeros(signs.count)
            for of_part in job.each(_scan_features, tasks):
                np.maximum(draws, of_part, out=draws)
            return draws


@public
class Stumps(Sorted):
    """All decision stumps: each rule "+1 if a feature is above a threshold, else -1", and its negative.

    Pass it to `rademacher`, `uniform_deviation` or `margin_bound` in place of a table.

    Parameters
    ----------
    X : table
        A row per observation and a column per feature. Include every feature that training could choose.

    Raises
    ------
    ValueError
        If an entry is missing or infinite, or there are 2**30 rows or over 2**32 entries.

    Examples
    --------
    >>> from suprema.complexity import Stumps
    >>> Stumps([[0], [1], [2]]).supremum([[1, -1, 1]])
    array([0.33333333])
    """

    support = (-1.0, 1.0)

    def __init__(self, X: TableLike):
        super().__init__(as_table(X, "X"))

    def _suprema(self, signs: Signs, absolute: bool, schedule: Schedule) -> Floats:
        return self._scan(Scan.STUMPS, signs, schedule)


@public
class Intervals(Sorted):
    """All functions that are 1 inside an interval of one feature and 0 outside, the empty interval included.

    Pass it to `rademacher` or `uniform_deviation` in place of a table.

    Parameters
    ----------
    x : (n,) array
        The feature's value in each row.

    Raises
    ------
    ValueError
        If `x` has several columns, a missing or infinite entry, or 2**30 rows.

    Examples
    --------
    >>> from suprema.complexity import Intervals
    >>> Intervals([0, 1, 2, 3]).supremum([[-1, 1, 1, -1]])
    array([0.5])
    """

    support = (0.0, 1.0)

    def __init__(self, x: TableLike):
        table = as_table(x, "x")
        if table.shape[1] != 1:
            raise ValueError(f"x must be one feature, not {table.shape[1]}")
        super().__init__(table)

    def _suprema(self, signs: Signs, absolute: bool, schedule: Schedule) -> Floats:
        return self._scan(Scan.ABSOLUTE_INTERVALS if absolute else Scan.INTERVALS, signs, schedule)


# Balls of linear functions, on features or through a kernel. Both read the caller's data at each use.

SWEEP_DRAWS = 2048  # whose sums are held at once, for SLAB_SUMS / SWEEP_DRAWS columns or more
SLAB_SUMS = 2**20
MAX_GRAM_ROWS = 2**20  # every entry is read, the zeros of a sparse matrix too
# These leave room for data that was worked out in float32.
NORM_TOLERANCE = 1e-6  # of feature_bound
SYMMETRY_TOLERANCE = 1e-5  # of the largest diagonal entry
NEGATIVE_TOLERANCE = 1e-4  # of the trace, for a squared length


class Ball(BuiltIn):
    _table: Table
    _takes_batches = True

    def __init__(self, n_samples: int, radius: float, feature_bound: float | None):
        self.n_samples, self.radius = n_samples, checks.number("radius", radius, 0, strict=True)
        self.feature_bound = (
            None if feature_bound is None else checks.number("feature_bound", feature_bound, 0, strict=True)
        )

    def _check_norms(self, row_norms: Floats) -> None:
        row = int(row_norms.argmax())
        if self.feature_bound is not None and row_norms[row] > self.feature_bound * (1 + NORM_TOLERANCE):
            raise ValueError(f"row {row} has norm {row_norms[row]:g}, above feature_bound={self.feature_bound:g}")

    @property
    def support(self) -> tuple[float, float]:
        """The range of every function in the class. It needs `feature_bound`."""
        if self.feature_bound is None:
            raise ValueError(
                "a bound over this class needs feature_bound, the known limit of a row's norm in the whole "
                "population; the sample's largest norm will not do"
            )
        return -self.radius * self.feature_bound, self.radius * self.feature_bound

    @abstractmethod
    def _lengths(self, signs: Signs, schedule: Schedule) -> Floats:
        """For each draw, the Hilbert norm of its signed sum of the rows."""

    def _slabs(self, signs: Signs, schedule: Schedule) -> Iterator[tuple[range, Floats]]:
        """Runs of columns, and their signed sums."""
        m, step = self._table.shape[1], SLAB_SUMS // signs.count // BLOCK * BLOCK
        for start in range(0, m, step):
            columns = range(start, min(start + step, m))
            yield columns, signed_sums(self._table.take(slice(start, columns.stop)), signs, schedule)

    def _suprema(self, signs: Signs, absolute: bool, schedule: Schedule) -> Floats:
        lengths = []
        with schedule.job(signs.count, 0) as job:
            for part in signs.parts(SWEEP_DRAWS):
                lengths.append(self._lengths(part, schedule))
                job.advance(part.count)
        return np.concatenate(lengths) * (self.radius / self.n_samples)


@public
class Linear(Ball):
    """All linear functions of the features whose weights have a norm of at most `radius`.

    Pass it to `rademacher`, `uniform_deviation` or `margin_bound` in place of a table.

    Parameters
    ----------
    X : table
        A row per observation and a column per feature. It is not copied, so do not change it while in use.
    norm : {2, 1}
        The norm of the weights: 2 as in ridge regression, or 1 as in the lasso.
    radius : float, default 1
        The largest norm of the weights, fixed in advance.
    feature_bound : float, optional
        The largest length (for ``norm=2``) or absolute entry (for ``norm=1``) that a row can have in the whole
        population. Bounds need it, and the sample's largest will not do.

    Raises
    ------
    ValueError
        If an entry is missing or infinite, or a row exceeds `feature_bound`.

    Examples
    --------
    >>> from suprema.complexity import Linear
    >>> Linear([[3, 0], [0, 4]]).supremum([[1, -1]])
    array([2.5])
    """

    @allows_underflow
    def __init__(self, X: TableLike, norm: int = 2, radius: float = 1.0, feature_bound: float | None = None):
        self.norm = checks.count("norm", norm, 1, 2)
        self._table = table = as_table(X, "X")
        super().__init__(table.shape[0], radius, feature_bound)
        if self.feature_bound is None:
            # One draw is the quickest check that every entry is finite.
            suprema(table, Signs.for_average(self.n_samples, n_draws=1, rng=0), absolute=False, schedule=Schedule())
            return
        checks.result_fits("the norms of the rows", 8 * self.n_samples, "use fewer rows")
        with np.errstate(over="ignore"):
            if table.sparse:
                sizes = abs(table.data.astype(np.float64))
                norms = sizes.max(1).toarray().ravel()
                if norm == 2:  # in units of the bound, so that no square that matters overflows or vanishes
                    lengths = np.sqrt((sizes / self.feature_bound).power(2).sum(1)) * self.feature_bound
                    norms = np.where(np.isfinite(lengths), lengths, norms)
            else:
                norms = np.concatenate(
                    [np.abs(chunk).max(1) if norm == 1 else _row_lengths(chunk) for _, chunk in table.chunks()]
                )
        if not checks.all_finite(norms):
            raise table.bad_entry()
        self._check_norms(norms)

    def _suprema(self, signs: Signs, absolute: bool, schedule: Schedule) -> Floats:
        if self.norm == 1:
            return self.radius * suprema(self._table, signs, absolute=True, schedule=schedule)[0]
        return super()._suprema(signs, absolute, schedule)

    def _lengths(self, signs: Signs, schedule: Schedule) -> Floats:
        lengths = np.zeros(signs.count)
        for _, sums in self._slabs(signs, schedule):
            np.hypot(lengths, _row_lengths(sums), out=lengths)
        return lengths


def _row_lengths(rows: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    extreme = ~((lengths > 1e-140) & (lengths < 1e140))  # where squares may have vanished or overflowed
    if extreme.any():
        lengths[extreme] = np.abs(np.hypot.reduce(rows[extreme], axis=1))
    return lengths


def _diagonal_if_symmetric(gram: Table) -> Floats:
    """Each chunk of rows is compared with the same columns, from the diagonal on, so that little is copied."""
    diagonal = np.empty(gram.shape[0])
    largest_gap, place = 0.0, (0, 0)
    for start, chunk in gram.chunks():
        span = slice(start, start + len(chunk))
        diagonal[span] = chunk[:, span].diagonal()
        with np.errstate(over="ignore", invalid="ignore"):
            gaps = chunk[:, start:] - gram.take(span).rows(slice(start, None)).dense().T
        row, column = np.unravel_index(np.abs(gaps, out=gaps).argmax(), gaps.shape)  # a NaN counts as the largest
        if not np.isfinite(gaps[row, column]):
            raise gram.bad_entry()
        if gaps[row, column] > largest_gap:
            largest_gap, place = gaps[row, column], (start + int(row), start + int(column))
    if largest_gap > SYMMETRY_TOLERANCE * np.abs(diagonal).max():
        raise ValueError(f"gram must be symmetric, but differs between {place} and its mirror")
    return diagonal


@public
class Kernel(Ball):
    """All functions of norm at most `radius` in a kernel's Hilbert space, as in a support vector machine.

    Pass it to `rademacher`, `uniform_deviation` or `margin_bound` in place of a table. For a bound, the kernel and its
    bandwidth must be fixed before the rows are seen.

    Parameters
    ----------
    gram : (n, n) table
        The kernel's value for each pair of rows. It is not copied, so do not change it while in use.
    radius : float, default 1
        The largest norm of a function, fixed in advance.
    feature_bound : float, optional
        The largest ``sqrt(k(x, x))`` in the whole population: 1 for a Gaussian kernel. Bounds need it.

    Raises
    ------
    ValueError
        If `gram` is not square, symmetric and finite, or its diagonal is negative or exceeds ``feature_bound**2``. A
        matrix that turns out not to be positive semi-definite raises when signs are drawn.

    Examples
    --------
    >>> from suprema.complexity import Kernel
    >>> Kernel([[9, 0], [0, 16]]).supremum([[1, -1]])
    array([2.5])
    """

    @allows_underflow
    def __init__(self, gram: TableLike, radius: float = 1.0, feature_bound: float | None = None):
        self._table = table = as_table(gram, "gram")
        if table.shape[0] != table.shape[1]:
            raise ValueError(f"gram must be square, not {table.shape}")
        if table.shape[0] > MAX_GRAM_ROWS:
            raise ValueError(f"gram has {table.shape[0]:,} rows; the limit is 2**20")
        super().__init__(table.shape[0], radius, feature_bound)
        squares = _diagonal_if_symmetric(table)
        checks.reals("the diagonal of gram", squares, 0)
        self._unit = float(squares.max()) or 1.0  # squared lengths are summed in this unit, against overflow
        self._trace = float((squares / self._unit).sum())
        self._check_norms(np.sqrt(squares))

    def _lengths(self, signs: Signs, schedule: Schedule) -> Floats:
        squares = np.zeros(signs.count)
        for columns, sums in self._slabs(signs, schedule):
            squares += np.einsum("ij,ij->i", np.divide(sums, self._unit, out=sums), signs.expanded(columns))
        if not squares.min() >= -NEGATIVE_TOLERANCE * self._trace:
            raise ValueError("gram is not positive semi-definite, so it is the Gram matrix of no kernel")
        # Rounding can take a square just below 0.
        return np.sqrt(np.maximum(squares, 0)) * math.sqrt(self._unit)
