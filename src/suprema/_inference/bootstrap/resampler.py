"""Signed sums of standardised columns, a slab of columns at a time, on the Rademacher kernel."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..._engine.products import signed_sums
from ..._engine.schedule import Schedule
from ..._engine.signs import Signs
from ..._engine.table import SMALL, Table
from ..._engine.threads import cached_property
from ..._engine.types import Array, Bools, Floats, Indices
from .. import compiled
from .spread import Spread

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
        return cls(sums, places, compiled.centre_sums(sums, np.zeros((n_draws, 2)), np.zeros(m), np.ones(m), absolute))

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
        return Slab(sums, places, compiled.centre_sums(sums, self._shifts, means, factors, absolute))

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
            compiled.standardise(self.table, self.baseline, columns[run], means[run], factors[run], copy)
            yield run, copy
