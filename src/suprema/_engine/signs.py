"""Rademacher signs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._kernels import bindings
from . import checks
from .checks import Seed
from .table import SMALL, Table, as_table


@dataclass
class Signs:
    """`count` sign vectors: the streams of `seed` (a key, or each generator's state), or the rows of `given`."""

    count: int
    seed: int | NDArray[np.uint64] = 0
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

    def source(self) -> Any:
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

    def part(self, first: int, count: int) -> "Signs":
        """Some of the draws."""
        return (
            self._moved(first, count, 0)
            if self.given is None
            else Signs(count, given=self.given[first : first + count])
        )

    def chosen(self, draws: NDArray[np.intp]) -> "Signs":
        """Any of the draws, which must not be `given`."""
        return Signs(len(draws), np.asarray(self._moved(0, self.count, 0).seed)[draws])

    def head(self, n_rows: int) -> "Signs":
        """The signs of the first rows."""
        return self if self.given is None else Signs(self.count, given=self.given[:, :n_rows])

    def skip(self, n_rows: int) -> "Signs":
        """The signs of the rows after these, which are a whole number of blocks."""
        return (
            self._moved(0, self.count, n_rows)
            if self.given is None
            else Signs(self.count, given=self.given[:, n_rows:])
        )

    def _moved(self, first: int, count: int, n_rows: int) -> "Signs":
        states = np.empty((count, 4), dtype=np.uint64)
        bindings.skip_signs(self.seed, first, n_rows, states)
        return Signs(count, states)
