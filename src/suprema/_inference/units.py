"""The independent unit: what a bound counts as one observation, and what the bootstrap gives one sign."""

from abc import ABC, abstractmethod

import numpy as np

from .._engine import checks
from .._engine.dask_table import Column, DaskTable
from .._engine.moments import Moments, moments
from .._engine.schedule import Schedule
from .._engine.table import Table, as_table
from .._engine.threads import cached_property
from .._engine.types import Floats, Support
from . import compiled, dask_blocks
from .baselines import Baseline
from .notes import IID_ROWS


class Units(ABC):
    """The `rows` of a table, taken as `count` independent units whose means lie in `support`."""

    description: str  # completes "Assumes ..."
    keeps_values: bool  # whether a two-valued column stays two-valued
    keeps_mean: bool  # whether the plain average of the units is that of the rows
    same_law = False  # whether the units are identically distributed, as Gaffke's bound needs
    block_length = 1

    def __init__(self, rows: Table, count: int, support: Support):
        self.rows, self.count, self.support = rows, count, support

    @property
    def effective_count(self) -> float:
        """How many units of one size would estimate the variance as well."""
        return self.count

    @property
    @abstractmethod
    def table(self) -> Table:
        """A row per unit, with the mean of its rows."""

    @abstractmethod
    def weights(self) -> Floats:
        """Each unit's share of the rows."""

    @abstractmethod
    def means_of(self, baseline: Baseline) -> "Column | None":
        """The baseline's mean in each unit. None for a constant."""

    @abstractmethod
    def moments(self, row_sums: Moments, baseline: Baseline) -> Moments:
        """What a bound should read, given the moments of the rows or of their differences from `baseline`."""


class Rows(Units):
    description = IID_ROWS
    keeps_values = keeps_mean = same_law = True

    def __init__(self, rows: Table, support: Support):
        self.rows, self.support = rows, support

    @cached_property
    def count(self) -> int:
        """Not asked for until it is needed, since the first pass over a dask table counts its rows for nothing."""
        return self.rows.shape[0]

    @property
    def table(self) -> Table:
        return self.rows

    def weights(self) -> Floats:
        return np.full(self.count, 1 / self.count)

    def means_of(self, baseline: Baseline) -> "Column | None":
        return baseline.rows()

    def moments(self, row_sums: Moments, baseline: Baseline) -> Moments:
        return row_sums


class Blocks(Units):
    """Runs of at least `length` consecutive rows. They differ by at most one row, and the longer come first."""

    keeps_values = keeps_mean = False

    def __init__(self, rows: Table, length: int, ends: tuple[float, float], schedule: Schedule):
        super().__init__(rows, rows.shape[0] // length, ends)
        self.block_length, self._ends, self._schedule = length, ends, schedule
        self.description = f"stationary rows, nearly independent beyond {length} steps"

    @cached_property
    def table(self) -> Table:
        if isinstance(self.rows, DaskTable):
            return dask_blocks.block_means(self.rows, self.count, self._ends)
        m = self.rows.shape[1]
        checks.result_fits("the block means", 8 * self.count * m, "use longer blocks or fewer columns")
        return Table(self.rows.argument, self._block_means(self.rows), (self.count, m), "f", self.rows.names)

    def _block_means(self, rows: Table) -> Floats:
        means = compiled.block_means(rows, self.count, self._schedule)
        return np.clip(means, *self._ends, out=means)  # rounding can carry a mean just past the support

    def weights(self) -> Floats:
        n = self.rows.shape[0]
        shorter, n_longer = divmod(n, self.count)
        weights = np.full(self.count, shorter / n)
        weights[:n_longer] = (shorter + 1) / n
        return weights

    def means_of(self, baseline: Baseline) -> "Column | None":
        rows = baseline.rows()
        if isinstance(rows, DaskTable):
            return dask_blocks.block_means(rows, self.count, self._ends)
        return None if rows is None else self._block_means(as_table(rows)).ravel()

    def moments(self, row_sums: Moments, baseline: Baseline) -> Moments:
        return moments(self.table, self.support, self._schedule, baseline=self.means_of(baseline))
