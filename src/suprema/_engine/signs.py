"""Rademacher signs, and their products with a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels import bindings
from . import checks
from .checks import Floats, Integers, Seed
from .schedule import Job, Schedule
from .table import SMALL, Table, as_table


@dataclass
class Signs:
    """`count` sign vectors: the streams of `seed`, or the rows of `given`."""

    count: int
    seed: int = 0
    given: NDArray[Any] | None = None

    @classmethod
    def checked(cls, n_samples: int, n_draws: int, rng: Seed, signs: Any = None) -> "Signs":
        if signs is None:
            n_draws = checks.count("n_draws", n_draws)
            checks.result_fits(f"n_draws={n_draws:,}", 16 * n_draws, "ask for fewer draws")
            return cls(n_draws, checks.draw_seed(rng))
        table = as_table(signs, "signs")
        if table.flat or table.shape[1] != n_samples:
            shape = table.shape[:1] if table.flat else table.shape
            raise ValueError(f"signs must have shape (n_draws, {n_samples}), a row per draw, not {shape}")
        return cls(table.shape[0], given=table.data if isinstance(table.data, np.ndarray) else table.dense())

    def source(self) -> "int | bindings.Source":
        return self.seed if self.given is None else bindings.Source.strided(self.given)

    @contextmanager
    def checking(self, table: Table | None = None) -> Iterator[None]:
        """Say where the bad sign or entry is, if a kernel meets one."""
        try:
            yield
        except bindings.BadSign:
            assert self.given is not None
            row = next(k for k, signs in enumerate(self.given) if (np.abs(signs) != 1).any())
            column = int(np.argmax(np.abs(self.given[row]) != 1))
            found = self.given[row, column]
            raise ValueError(f"signs has {found} at row {row}, column {column}; use only +1 and -1") from None
        except bindings.BadEntry:
            assert table is not None
            raise table.bad_entry() from None

    def rows(self, first: int, count: int, n_samples: int) -> NDArray[np.int8]:
        out = np.empty((count, n_samples), dtype=np.int8)
        with self.checking():
            bindings.expand_signs(self.source(), first, out)
        return out

    def batches(self, n_samples: int) -> Iterator[NDArray[np.int8]]:
        """The signs themselves, a few draws at a time."""
        step = max(1, 2 * SMALL // n_samples)
        for first in range(0, self.count, step):
            yield self.rows(first, min(step, self.count - first), n_samples)


def start_job(table: Table, signs: Signs, schedule: Schedule) -> Job:
    n, m = table.shape
    entries = 20 * table.data.nnz + n if table.sparse else n * max(m, 32)
    return schedule.job(n * m * signs.count, entries * (signs.count + 200) * 1e-12)


def _run(table: Table, signs: Signs, absolute: bool, job: Job, sums: Floats | None) -> tuple[Floats, Integers]:
    draws, argmax = np.empty(signs.count), np.empty(signs.count, dtype=np.int64)
    bindings.rademacher(table.source(), signs.source(), absolute, draws, argmax, sums, job.crew())
    return draws, argmax


def suprema(table: Table, signs: Signs, absolute: bool, schedule: Schedule) -> tuple[Floats, Integers]:
    """Each draw's largest signed mean, and the first column to reach it."""
    with signs.checking(table), start_job(table, signs, schedule) as job:
        return _run(table, signs, absolute, job, None)


def signed_sums(values: Floats | Table, signs: Signs, schedule: Schedule) -> Floats:
    """`signs @ values`, on this machine and with no progress bar."""
    table = as_table(values)
    sums = np.empty((signs.count, table.shape[1]))
    with signs.checking(table), start_job(table, signs, Schedule(schedule.workers)) as job:
        _run(table, signs, False, job, sums)
    return sums
