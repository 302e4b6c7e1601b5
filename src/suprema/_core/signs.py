"""Rademacher signs (in batches, independent, or given by the user), and their products with a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from .._kernels import sums as kernels
from .._kernels.runtime import BadEntry, BadSign, Source
from .._kernels.sums import BLOCK_ROWS, SMALLEST_BATCH, batch_size, expand_signs
from . import checks, costs
from .dask import DaskTable
from .parallel import Job, Schedule
from .table import Part, Table, added, as_table
from .types import Array, Floats, Integers, Seed, TableLike

BLOCK = BLOCK_ROWS  # the kernels expand signs from the start of a block
FEWEST_BATCHES = 16  # for a bound or a bootstrap, whose tails are too heavy with fewer
LARGEST_SHARED_BATCH = 128  # so that 16 of them share one pass over the table
TAIL_DRAWS = FEWEST_BATCHES * LARGEST_SHARED_BATCH


@dataclass(frozen=True)
class Signs:
    """Sign vectors `first` to `first + count - 1`: those of `seed`, or the rows of `given`.

    Draws come in batches of `batch_size`. Within a batch they are independent in threes, and one Walsh-Hadamard
    transform gives all their sums. Batches are independent of each other, so a size of 1 means independent draws.
    Random signs start at row `first_row` of a longer table, of which these rows are a partition.
    """

    count: int
    seed: int = 0
    batch_size: int = 1
    first: int = 0
    given: Array | None = None
    first_row: int = 0

    @classmethod
    def independent(cls, n_draws: int, rng: Seed) -> "Signs":
        n_draws = checks.count("n_draws", n_draws)
        checks.result_fits(f"n_draws={n_draws:,}", 16 * n_draws, "ask for fewer draws")
        return cls(n_draws, checks.draw_seed(rng))

    @classmethod
    def for_average(cls, n_samples: int, n_draws: int, rng: Seed) -> "Signs":
        """The largest batches that suit the rows. An average has the mean and variance of independent draws."""
        signs = cls.independent(n_draws, rng)
        return replace(signs, batch_size=batch_size(n_samples, signs.count))

    @classmethod
    def for_tails(cls, n_samples: int, n_draws: int, rng: Seed) -> "Signs":
        """At least FEWEST_BATCHES whole batches, as bounds and the bootstrap need; or else independent draws."""
        signs = cls.for_average(n_samples, n_draws, rng)
        size = min(signs.batch_size, LARGEST_SHARED_BATCH)
        while size * FEWEST_BATCHES > signs.count:
            size //= 2
        return replace(signs, batch_size=size if size >= SMALLEST_BATCH else 1)

    @classmethod
    def of_user(cls, signs: TableLike, n_samples: int) -> "Signs":
        table = as_table(signs, "signs")
        if table.flat or table.shape[1] != n_samples:
            shape = table.shape[:1] if table.flat else table.shape
            raise ValueError(f"signs must have shape (n_draws, {n_samples}), a row per draw, not {shape}")
        checks.result_fits(f"{table.shape[0]:,} sign vectors", 16 * table.shape[0], "pass fewer")
        return cls(table.shape[0], given=table.data if isinstance(table.data, np.ndarray) else table.dense())

    @staticmethod
    def largest_batch(n_samples: int) -> int:
        return batch_size(n_samples, 2**40)

    @property
    def effective_batches(self) -> float:
        """The squared number of draws over the sum of squared batch sizes: the batches, if all are whole."""
        whole, rest = divmod(self.count, self.batch_size)
        return self.count**2 / (whole * self.batch_size**2 + rest**2)

    def for_kernel(self) -> tuple[int, int, int, int, Source | None, int]:
        assert self.first_row % BLOCK == 0
        given = None if self.given is None else Source.strided(self.given)
        return self.seed, self.first, self.count, self.batch_size, given, self.first_row // BLOCK

    @contextmanager
    def checking(self, table: Table | None = None) -> Iterator[None]:
        """Say where the bad sign or entry is, if a kernel meets one."""
        try:
            yield
        except BadSign:
            assert self.given is not None
            row = next(k for k, signs in enumerate(self.given) if (np.abs(signs) != 1).any())
            column = int(np.argmax(np.abs(self.given[row]) != 1))
            found = self.given[row, column]
            raise ValueError(f"signs has {found} at row {row}, column {column}; use only +1 and -1") from None
        except BadEntry:
            assert table is not None
            raise table.bad_entry() from None

    def expanded(self, rows: range) -> NDArray[np.int8]:
        """The signs themselves, a draw to a row. `rows` must start at a multiple of BLOCK."""
        out = np.empty((self.count, len(rows)), dtype=np.int8)
        with self.checking():
            expand_signs(self.for_kernel(), rows.start, out)
        return out

    def parts(self, most: int) -> Iterator["Signs"]:
        """The draws in order, at most `most` at a time unless one batch is larger."""
        step = max(1, most // self.batch_size) * self.batch_size
        for start in range(0, self.count, step):
            yield replace(self, first=self.first + start, count=min(step, self.count - start))


# Products of signs with a table. They add over rows, so those of a dask table are the totals of its partitions'.

ROWS_PER_ADDITION = 5  # for independent draws, whose signed sums of five rows come from a table
NARROWEST_PANEL = 16  # columns; a narrower table costs as much
SUMS_PER_PASS = 2**22  # over a dask table. Every partition gives this many, and a worker holds several such results.


def _seconds(table: Table, signs: Signs) -> float:
    n, m = table.shape
    entries = costs.SPARSE_FACTOR * table.data.nnz if table.sparse else n * max(m, NARROWEST_PANEL)
    additions = signs.count / ROWS_PER_ADDITION if signs.batch_size == 1 else max(1, signs.count / signs.batch_size)
    return float(entries * (costs.READ_ENTRY + additions * costs.ADD_ENTRY) + m * signs.count * costs.TRANSFORM_SUM)


def suprema(table: Table, signs: Signs, absolute: bool, schedule: Schedule) -> tuple[Floats, Integers]:
    """Each draw's largest signed mean, and the first column to reach it."""
    if isinstance(table, DaskTable):
        return _suprema_by_partition(table, signs, absolute, schedule)
    n, m = table.shape
    means, argmax = np.empty(signs.count), np.empty(signs.count, dtype=np.int64)
    with signs.checking(table), schedule.job(n * m * signs.count, _seconds(table, signs)) as job:
        kernels.suprema(table.source(), signs.for_kernel(), absolute, means, argmax, job.crew())
    return means, argmax


def signed_sums(values: Floats | Table, signs: Signs, schedule: Schedule) -> Floats:
    """`signs @ values`, with no progress bar."""
    of_part = partial(_sums_of_part, signs, None)
    return as_table(values).reduce(of_part, added, schedule.quiet(), numbered=True)


def _sums(table: Table, signs: Signs, job: Job) -> Floats:
    if skipped := signs.first_row % BLOCK:
        # The kernel starts at a whole block of signs, so the first few rows are summed below as many rows of zeros.
        head = np.vstack([np.zeros((skipped, table.shape[1])), table.rows(slice(BLOCK - skipped)).dense()])
        sums = _sums(as_table(head), replace(signs, first_row=signs.first_row - skipped), job)
        if table.shape[0] > BLOCK - skipped:
            rest = table.rows(slice(BLOCK - skipped, None))
            sums += _sums(rest, replace(signs, first_row=signs.first_row - skipped + BLOCK), job)
        return sums
    sums = np.empty((signs.count, table.shape[1]))
    kernels.signed_sums(table.source(), signs.for_kernel(), sums, job.crew())
    return sums


def _sums_of_part(signs: Signs, columns: slice | None, part: Part) -> Floats:
    """The user's own signs for a dask table lie beside the partition, with a column for each draw."""
    if part.beside is None:
        signs = replace(signs, first_row=signs.first_row + part.start)
    else:
        signs = replace(signs, given=part.beside.data.T)
    table = part.table if columns is None else part.table.take(columns)
    with signs.checking(part.table), part.schedule.job(0, _seconds(table, signs)) as job:
        return _sums(table, signs, job)


def _largest(absolute: bool, sums: Floats) -> Floats:
    """Two rows: each draw's largest sum, and its column."""
    if not np.isfinite(sums).all():
        raise ValueError("the signed sums of the table overflow; rescale it")
    sums = np.abs(sums) if absolute else sums
    return np.array([sums.max(1), sums.argmax(1)])


def _suprema_by_partition(
    table: DaskTable, signs: Signs, absolute: bool, schedule: Schedule
) -> tuple[Floats, Integers]:
    """A pass for each run of draws and slab of columns. Only the largest sums come back."""
    (n, m), given = table.shape, None
    if signs.given is not None:
        with signs.checking():  # here, where a bad sign's place in the whole is known
            if any((np.abs(draw) != 1).any() for draw in signs.given):
                raise BadSign
        given = table.beside(signs.given.T, as_table(signs.given.T, "signs"))
    peaks, argmax = np.full(signs.count, -np.inf), np.zeros(signs.count, dtype=np.int64)
    with schedule.job(m * signs.count, 0) as job:
        for some in replace(signs, given=None).parts(max(TAIL_DRAWS, SUMS_PER_PASS // m)):
            draws = np.arange(some.count) + some.first - signs.first
            step = max(1, SUMS_PER_PASS // some.count)
            for start in range(0, m, step):
                sums = partial(_sums_of_part, some, slice(start, start + step))
                finish = partial(_largest, absolute)
                largest, columns = table.reduce(sums, added, schedule.quiet(), given, numbered=True, finish=finish)
                better = largest > peaks[draws]
                peaks[draws[better]], argmax[draws[better]] = largest[better], start + columns[better]
                job.advance(some.count * min(step, m - start))
    return peaks / n, argmax
