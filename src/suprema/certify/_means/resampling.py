"""The bootstrap's raw material: the t statistic of each column, and its signed sums under random signs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Protocol

import numpy as np

from ..._core import costs
from ..._core.checks import all_finite
from ..._core.containers import SMALL
from ..._core.formulas import student_quantile
from ..._core.parallel import Schedule, cached_property
from ..._core.signs import SUMS_PER_PASS, Signs, signed_sums
from ..._core.sums import Moments
from ..._core.table import Part, Table, added
from ..._core.types import Array, Bools, Floats, Indices, Side
from ..._kernels import bootstrap as kernels
from .blocks import Units

LARGEST_STATISTIC = 1e150  # whose square is still finite
LARGEST_FOR_TAIL = 1e100  # far past any level, and safe for SciPy's Student's t
LEAST_TAIL = 1e-20  # far past any draw, and safe for SciPy's inverse of Student's t
LEAST_VARIANCE_LEFT = 1e-12  # of a draw whose terms all have one sign and size


@dataclass
class Spread:
    """Per column of `n` units: the mean, the root sum of squares about it, and the skewness.

    `root` is 0 for a constant column, whose margin is infinite and whose statistic never rejects.
    A `direction` is 1 for the lower limit, which shows a mean to be high, and -1 for the upper.
    """

    mean: Floats
    root: Floats
    skewness: Floats
    n: int
    effective_n: float  # that sets the degrees of freedom: under `n` if a few large units make up the variance

    @classmethod
    def of_units(cls, units: Units, schedule: Schedule) -> "Spread":
        """Of the units minus their baseline. A block weighs as much as its share of the rows."""
        count = units.table.shape[0]
        shorter, n_longer = divmod(units.blocked_rows, count)
        of_part = partial(_shapes_of_part, n_longer)
        by_length = units.table.reduce(of_part, _merged, schedule.quiet(), units.baseline, numbered=True)
        shapes = _pooled(by_length[True], by_length[False], (shorter + 1) / shorter) if n_longer else by_length[False]
        if not all(map(all_finite, (shapes.centre, shapes.root, shapes.cubes))):
            raise ValueError(f"the sums of {units.table.argument} overflow; rescale it")
        return cls(shapes.centre, shapes.root, shapes.cubes * math.sqrt(count), count, units.effective_count)

    @classmethod
    def of_counts(cls, sums: Moments) -> "Spread":
        """For columns of 0 and 1, or their differences, whose limits do not use the skewness."""
        n = int(sums.n[0])
        mean, root = sums.x / n, np.sqrt(sums.variance * (n - 1))
        if sums.paired:  # x is half of 1 + the difference
            mean, root = (sums.x - sums.y) / n, 2 * root
        return cls(mean, root, np.zeros_like(mean), n, n)

    def _bend(self, direction: int) -> Floats:
        """Skew away from `direction` stretches t's tail on that side, to about q + bend (2 q^2 + 1).

        Only that stretch is applied, and only for the part of the skewness beyond its standard error.
        """
        standard_error = math.sqrt(6 / self.n)
        return np.maximum(-direction * self.skewness - standard_error, 0) / (4 * math.sqrt(self.n))

    def margin(self, critical_value: float, direction: int) -> Floats:
        """How far the limit lies from the mean."""
        q = max(critical_value, 0)
        margin = (q + self._bend(direction) * (2 * q * q + 1)) * (self.root / self.n)
        return np.where(self.root > 0, margin, math.inf)

    @np.errstate(over="ignore")
    def _statistics(self, direction: int) -> Floats:
        bend = self._bend(direction)
        ratio = np.divide(direction * self.mean, self.root, out=np.full(len(bend), -math.inf), where=self.root > 0)
        t = np.clip(ratio * self.n, -LARGEST_STATISTIC, LARGEST_STATISTIC) - bend
        # The root of 2 bend q^2 + q = t, in the form that holds for a bend of 0.
        statistics: Floats = 2 * t / (1 + np.sqrt(1 + 8 * bend * np.maximum(t, 0)))
        return statistics

    def statistics(self, side: Side) -> Floats:
        """The largest critical value at which a limit on `side` still excludes 0."""
        if side == "two-sided":
            return np.maximum(self._statistics(1), self._statistics(-1))
        return self._statistics(1 if side == "lower" else -1)

    def tail(self, statistics: Floats | float) -> Floats:
        """The one-sided p-value of one column alone."""
        from scipy.special import stdtr

        t = np.clip(statistics, -LARGEST_FOR_TAIL, LARGEST_FOR_TAIL) * math.sqrt(1 - 1 / self.effective_n)
        return np.asarray(stdtr(self.effective_n - 1, -t))

    def critical_value(self, level: float) -> float:
        """The statistic at which `tail` falls to `level`."""
        return student_quantile(self.effective_n - 1, level) / math.sqrt(1 - 1 / self.effective_n)

    def studentised(self, signed_sum: float) -> float:
        """The t statistic of a signed sum of terms of length 1, with the variance estimated afresh from them."""
        statistic = signed_sum / math.sqrt(max(1 - signed_sum * signed_sum / self.n, LEAST_VARIANCE_LEFT))
        return float(_with_same_tail(np.array(statistic), self.n, self.effective_n))

    def unstudentised(self, statistics: Floats) -> Floats:
        """The signed sums that have these t statistics."""
        statistics = _with_same_tail(statistics, self.effective_n, self.n)
        return statistics / np.hypot(1, statistics / math.sqrt(self.n))


def _with_same_tail(statistics: Floats, n_from: float, n_to: float) -> Floats:
    """The statistics that are as rare among `n_to` units as these are among `n_from`."""
    from scipy.special import stdtr, stdtrit

    if n_from == n_to:
        return statistics
    tails = stdtr(n_from - 1, -np.minimum(np.abs(statistics), LARGEST_FOR_TAIL) * math.sqrt(1 - 1 / n_from))
    sizes = stdtrit(n_to - 1, np.maximum(tails, LEAST_TAIL)) / math.sqrt(1 - 1 / n_to)
    return np.asarray(np.copysign(sizes, statistics))


# The central moments of the parts of a table are merged as in Chan's and Pébay's updates.


@dataclass(frozen=True)
class Shapes:
    """Of `n` rows about `centre`: the root sum of squares, and the sum of cubes over the cube of that root.

    Nothing is held as a square or a cube, so nothing overflows before the entries do.
    """

    n: int
    centre: Floats
    root: Floats
    cubes: Floats

    def about(self, centre: Floats) -> "Shapes":
        """About another centre. The present one must be the mean."""
        shift = self.centre - centre
        root = np.hypot(self.root, math.sqrt(self.n) * shift)
        own, moved = _share(self.root, root), _share(shift, root)
        return Shapes(self.n, centre, root, self.cubes * own**3 + 3 * moved * own**2 + self.n * moved**3)


def _share(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, 1)


@np.errstate(over="ignore", invalid="ignore")  # the caller refuses a result that is not finite
def _pooled(a: Shapes, b: Shapes, weight_of_a: float = 1.0) -> Shapes:
    """About the mean of both, in which a row of `a` has this weight and a row of `b` has 1."""
    centre = a.centre + (b.centre - a.centre) * (b.n / (a.n * weight_of_a + b.n))
    a, b = a.about(centre), b.about(centre)
    root = np.hypot(a.root, b.root)
    return Shapes(a.n + b.n, centre, root, a.cubes * _share(a.root, root) ** 3 + b.cubes * _share(b.root, root) ** 3)


def _shapes_of_part(n_heavier: int, part: Part) -> dict[bool, Shapes]:
    """Apart for the heavier rows and for the rest."""
    table, baseline, shapes = part.table, None if part.beside is None else part.beside.finite_column(), {}
    split = min(max(n_heavier - part.start, 0), table.shape[0])
    for heavier, rows in (True, slice(0, split)), (False, slice(split, table.shape[0])):
        if n := rows.stop - rows.start:
            some, beside = (
                table if n == table.shape[0] else table.rows(rows),
                None if baseline is None else baseline[rows],
            )
            statistics = np.empty((3, table.shape[1]))  # the mean, the root sum of squares about it, and the skewness
            with part.schedule.job(0, n * table.shape[1] * costs.COLUMN_SHAPES) as job:
                kernels.column_shapes(some.source(), beside, np.full(n, 1 / n), statistics, job.crew())
            if not all_finite(statistics):
                raise table.bad_entry()
            shapes[heavier] = Shapes(n, statistics[0], statistics[1], statistics[2] / math.sqrt(n))
    return shapes


def _merged(a: dict[bool, Shapes], b: dict[bool, Shapes]) -> dict[bool, Shapes]:
    return {key: reduce(_pooled, [each[key] for each in (a, b) if key in each]) for key in a | b}


# Signed sums of standardised columns, a slab of columns at a time, on the Rademacher kernel.

SLAB_SUMS = 2**20  # signed sums held at once: few enough to stay in the cache
FEWEST_COLUMNS = 8  # in a slab: one vector of them costs no more than one column
PANEL = 128  # columns that the kernel multiplies together
# Sums are centred after the product if the entries are at most this many standard deviations from 0. That loses
# three digits of the sixteen; beyond it, a centred copy is multiplied.
MOST_CANCELLATION = 1e3
LARGEST_DEVIATION = 1e200  # for which the sums of raw entries cannot overflow
WIDEST_SPAN = 1.25  # times the columns wanted: up to this, multiplying those between them beats a copy


class SignedSums(Protocol):
    """Signed sums of some standardised members, with a row per draw."""

    @property
    def maxima(self) -> Array:
        """Each draw's largest."""

    def of_draws(self, chosen: Bools) -> Array: ...


def centre_sums(sums: Floats, shifts: Floats, means: Floats, factors: Floats, absolute: bool) -> Floats:
    """Turn signed sums of raw columns into those of standardised ones, in place. Returns each draw's largest.

    `shifts` has each draw's sum of signs and signed sum of the baseline. A column whose factor is NaN is left out.
    """
    maxima = np.empty(len(sums))
    kernels.centre_sums(sums, shifts, means, factors, absolute, maxima)
    return maxima


@dataclass
class Slab:
    """`places` says where in `sums` each column asked for stands. The columns between them hold NaN."""

    sums: Floats
    places: Indices
    maxima: Floats

    @classmethod
    def of_standardised(cls, sums: Floats, absolute: bool) -> "Slab":
        """It takes `sums` over."""
        (n_draws, m), places = sums.shape, np.arange(sums.shape[1])
        return cls(sums, places, centre_sums(sums, np.zeros((n_draws, 2)), np.zeros(m), np.ones(m), absolute))

    def of_draws(self, chosen: Bools) -> Floats:
        return self.sums[chosen]


class Resampler:
    """Multiplies `signs` by the columns of `table` minus `baseline`, centred and scaled to length 1 by `spread`."""

    def __init__(self, table: Table, baseline: Floats | None, spread: Spread, signs: Signs, schedule: Schedule):
        self.table, self.baseline, self.spread, self.signs, self.schedule = table, baseline, spread, signs, schedule
        self.varying = np.flatnonzero(spread.root)

    def slabs(self, absolute: bool) -> Iterator[Slab]:
        """The signed sums of all the columns that vary."""
        for run in self.runs(SLAB_SUMS):
            yield self.slab(self.varying[run], absolute)

    def runs(self, n_sums: int) -> Iterator[slice]:
        """Runs of the varying columns that have about `n_sums` signed sums each. It moves the progress bar."""
        step = max(FEWEST_COLUMNS, n_sums // self.signs.count)
        with self.schedule.job(len(self.varying), 0) as job:
            for start in range(0, len(self.varying), step):
                yield slice(start, start + step)
                job.advance(step)

    def slab(self, columns: Indices, absolute: bool) -> Slab:
        """The signed sums of some rising `columns`. Unless it must, it copies no entry."""
        if self._can_centre_afterwards(columns):
            first, last = columns[0], columns[-1]
            # The constant columns in between are summed too, and must not overflow.
            can_span = np.abs(self.spread.mean[first : last + 1]).max() < LARGEST_DEVIATION
            if can_span and last - first + 1 <= WIDEST_SPAN * len(columns):
                return self._of_raw(self.table.take(slice(first, last + 1)), columns, columns - first, absolute)
            if self.table.sparse:  # centring would make it dense
                return self._of_raw(self.table.take(columns), columns, np.arange(len(columns)), absolute)
        return self._of_copies(columns, absolute)

    def _can_centre_afterwards(self, columns: Indices) -> bool:
        size = np.abs(self.spread.mean[columns])
        if self.baseline is not None:
            size += np.abs(self.baseline).max()
        deviation = self.spread.root[columns] / math.sqrt(self.spread.n)
        return bool(((size / MOST_CANCELLATION <= deviation) & (deviation < LARGEST_DEVIATION)).all())

    def _of_raw(self, part: Table, columns: Indices, places: Indices, absolute: bool) -> Slab:
        """`part` has `columns` at `places`."""
        sums = signed_sums(part, self.signs, self.schedule)
        means, factors = np.full((2, part.shape[1]), math.nan)
        means[places], factors[places] = self.spread.mean[columns], 1 / self.spread.root[columns]
        return Slab(sums, places, centre_sums(sums, self._shifts, means, factors, absolute))

    @cached_property
    def _shifts(self) -> Floats:
        """For each draw, the sum of its signs and its signed sum of the baseline."""
        n = self.table.shape[0]
        baseline = np.zeros(n) if self.baseline is None else self.baseline
        return signed_sums(np.column_stack([np.ones(n), baseline]), self.signs, self.schedule)

    def _of_copies(self, columns: Indices, absolute: bool) -> Slab:
        parts = [signed_sums(part, self.signs, self.schedule) for _, part in self.standardised(columns)]
        return Slab.of_standardised(parts[0] if len(parts) == 1 else np.hstack(parts), absolute)

    def sums_and_products(
        self, columns: Indices, baselines: Indices, scale: float
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """For each run of centred `columns` over `scale`: its signed sums, and its products with the `baselines`."""
        for run, copy in self.standardised(columns, scale):
            products = np.vstack([others.T @ copy for _, others in self.standardised(baselines, scale)])
            yield run, signed_sums(copy, self.signs, self.schedule), products

    def standardised(self, columns: Indices, scale: float | None = None) -> Iterator[tuple[slice, Floats]]:
        """Copies of a few centred `columns` at a time, over `scale` or their own lengths. Each overwrites the last."""
        n, columns = self.table.shape[0], np.ascontiguousarray(columns)
        means = self.spread.mean[columns]
        factors = 1 / self.spread.root[columns] if scale is None else np.full(len(columns), 1 / scale)
        # A copy has at most 2 SMALL entries, and its signed sums four times as many.
        step = max(FEWEST_COLUMNS, 2 * SMALL // max(n, self.signs.count // 4))
        if step > PANEL:
            step -= step % PANEL
        space = np.empty(n * min(step, len(columns)))
        for start in range(0, len(columns), step):
            run = slice(start, start + step)
            copy = space[: n * len(columns[run])].reshape(n, -1)
            kernels.standardise(self.table.source(), self.baseline, columns[run], means[run], factors[run], copy)
            yield run, copy


# The resampler of a dask table. The centre and scale of a column are known, so its signed sums add over partitions.


def _of_part(spread: Spread, signs: Signs, part: Part) -> Resampler:
    return Resampler(part.table, part.baseline, spread, replace(signs, first_row=part.start), Schedule(1))


def _sums(spread: Spread, signs: Signs, columns: Indices, part: Part) -> Floats:
    slab = _of_part(spread, signs, part).slab(columns, absolute=False)
    return slab.sums.take(slab.places, axis=1)


def _sums_over_products(
    spread: Spread, signs: Signs, columns: Indices, baselines: Indices, scale: float, part: Part
) -> Floats:
    pieces = _of_part(spread, signs, part).sums_and_products(columns, baselines, scale)
    return np.hstack([np.vstack([sums, products]) for _, sums, products in pieces])


class DaskResampler(Resampler):
    """Each slab takes a pass."""

    def __init__(self, table: Table, baseline: Table | None, spread: Spread, signs: Signs, schedule: Schedule):
        super().__init__(table, None, spread, signs, schedule)
        self._reduce = partial(table.reduce, merge=added, schedule=schedule.quiet(), beside=baseline, numbered=True)

    def runs(self, n_sums: int) -> Iterator[slice]:
        return super().runs(SUMS_PER_PASS)

    def slab(self, columns: Indices, absolute: bool) -> Slab:
        sums = self._reduce(partial(_sums, self.spread, self.signs, columns))
        return Slab.of_standardised(np.array(sums, order="C"), absolute)  # what a worker sends may be read-only

    def sums_and_products(
        self, columns: Indices, baselines: Indices, scale: float
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        step = max(1, SUMS_PER_PASS // (self.signs.count + len(baselines)))
        for start in range(0, len(columns), step):
            run = slice(start, start + step)
            of_part = partial(_sums_over_products, self.spread, self.signs, columns[run], baselines, scale)
            both = self._reduce(of_part)
            yield run, both[: self.signs.count], both[self.signs.count :]
