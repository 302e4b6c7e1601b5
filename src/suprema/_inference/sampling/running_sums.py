"""Drawing rows in batches, and keeping only their sums."""

import math
from collections.abc import Callable
from dataclasses import replace

from ..._engine.gaffke import Summaries
from ..._engine.labels import positions
from ..._engine.moments import Moments, moments
from ..._engine.schedule import Schedule
from ..._engine.table import SMALL, Table, as_table
from ..._engine.types import Side, Support, TableLike
from ..default_bound import limits_of_stream
from ..intervals import Intervals, on_data_scale
from .repeated_draws import RepeatCheck

BATCH_ENTRIES = 4 * SMALL  # asked of `draw` at once, which bounds the memory


class RunningSums:
    """The moments of all rows drawn so far, and their `summaries` unless every column is declared two-valued."""

    def __init__(self, draw: Callable[[int], TableLike], first: int, support: Support, schedule: Schedule):
        self.draw, self.schedule = draw, schedule
        self.support = support
        table = self._batch(first)
        self.n, self.names, self.sums = first, table.names, moments(table, support, schedule)
        self.support = support if isinstance(support, str) else (self.sums.low, self.sums.high)
        self.repeats = RepeatCheck(table)
        self.summaries = None if self.sums.two_valued.all() else self._summarised(table)

    def _summarised(self, table: Table) -> Summaries:
        return Summaries.of_table(table, self.sums.low, self.sums.high, self.schedule)

    def _batch(self, n: int) -> Table:
        table = as_table(self.draw(n), f"draw({n})").fitted_to(self.support)
        if table.shape[0] != n:
            raise ValueError(f"draw({n}) must return {n} rows, not {table.shape[0]}")
        self.row_size = 1 + (table.data.nnz / n if table.sparse else table.shape[1])
        return table

    def _in_first_order(self, table: Table) -> Table:
        """`table` with its columns as the first batch had them."""
        if table.names is not None and self.names is not None:
            order = positions(table.names, self.names, f"the columns of {table.argument} and of the first batch")
            if order is not None:
                return replace(table.take(order), names=self.names)
        m = len(self.sums.n)
        if table.shape[1] != m:
            raise ValueError(f"{table.argument} must return the same {m:,} columns each time, not shape {table.shape}")
        if table.names != self.names:
            raise ValueError(f"{table.argument} must name its columns every time or never; keep to one container")
        return table

    def intervals(self, u: float, side: Side) -> Intervals:
        """Limits that each fail with probability at most exp(-u)."""
        mean = on_data_scale(self.sums, math.inf, math.inf).mean
        return Intervals.holding(mean, *limits_of_stream(self.sums, self.summaries, u, side))

    @property
    def bound_name(self) -> str:
        return "clopper-pearson" if self.summaries is None else "gaffke"

    def extend_to(self, size: int) -> Moments:
        sums = self.sums
        while self.n < size:
            table = self._batch(min(size - self.n, max(1, int(BATCH_ENTRIES / self.row_size))))
            table = self._in_first_order(table)
            more = moments(table, self.support, self.schedule)
            if (sums.two_valued & ~more.two_valued).any():
                raise TypeError(f"{table.argument} returned floats after bools or integers; keep to one dtype")
            self.repeats.check(table)
            for name in ("n", "x", "y", "xx", "yy"):
                setattr(sums, name, getattr(sums, name) + getattr(more, name))
            if self.summaries is not None:
                self.summaries = self.summaries.merged(self._summarised(table))
            self.n += table.shape[0]
        return sums
