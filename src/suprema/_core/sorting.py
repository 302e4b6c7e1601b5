"""Runs of a table's columns as private copies in their own dtype, for NumPy to sort or partition in place."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from itertools import groupby
from typing import TypeVar

import numpy as np

from .parallel import Schedule, submit
from .sums import check_column_copy_fits, check_columns_fit
from .table import FILL_OR_OMIT, Table
from .types import Array, Integers

T = TypeVar("T")

BLOCK_ENTRIES = 2**17  # a block stays in the second-level cache while it is worked on
LINE_COLUMNS = 8  # fewer columns of a row-major table would waste most of each cache line read
MOST_BLOCK_ENTRIES = 2**23  # unless one column is longer
TILE_ENTRIES = 2**13  # transposed at a time, so that the rows read stay in the cache
SECONDS_PER_ENTRY = 5e-9  # to copy and sort; it decides only how many threads a call is worth


def map_blocks(function: Callable[[Array], T], table: Table, schedule: Schedule) -> list[T]:
    """`function` of each block, in order. A block has a row for each of its columns of `table`, and may be changed.

    The blocks do not depend on the number of threads. NumPy lets go of the interpreter's lock while it sorts.
    """
    check_columns_fit(table)
    check_column_copy_fits(table)
    tasks = [(table.take(columns), Future[T]()) for columns in _runs(table)]
    waiting = iter(tasks)

    def work() -> None:
        for part, future in waiting:
            try:
                future.set_result(function(_transposed(part)))
            except Exception as error:
                future.set_exception(error)
                return

    with schedule.job(0, math.prod(table.shape) * SECONDS_PER_ENTRY) as job:
        try:
            for _ in range(min(job.threads, len(tasks)) - 1):
                submit(work)
            work()
            return [future.result() for _, future in tasks]
        finally:
            tasks.clear()  # after an error or Ctrl-C, the other threads find nothing more to do


def _runs(table: Table) -> Iterator[slice]:
    """Columns of different dtypes go in different blocks, since no common type need hold both exactly."""
    n, m = table.shape
    step = max(1, BLOCK_ENTRIES // n, min(LINE_COLUMNS, MOST_BLOCK_ENTRIES // n))
    lengths = [m]
    if isinstance(table.data, list):
        lengths = [len(list(run)) for _, run in groupby(column.dtype for column in table.data)]
    start = 0
    for length in lengths:
        stop = start + length
        yield from (slice(first, min(first + step, stop)) for first in range(start, stop, step))
        start = stop


def _transposed(part: Table) -> Array:
    if isinstance(part.data, list):
        return np.array(part.data, _sortable(part.data[0].dtype))
    data = part.data.toarray() if part.sparse else part.data
    n, m = part.shape
    block = np.empty((m, n), _sortable(data.dtype))
    step = n if m == 1 or data.flags.f_contiguous else max(LINE_COLUMNS, TILE_ENTRIES // m)
    for start in range(0, n, step):
        block[:, start : start + step] = data[start : start + step].T
    return block


def _sortable(dtype: "np.dtype[np.generic]") -> "np.dtype[np.generic]":
    """A native type with the same values. NumPy sorts in vector lanes from 32 bits up."""
    if dtype.itemsize < 4:
        return np.dtype(np.float32 if dtype.kind == "f" else np.int32)
    return dtype.newbyteorder("=")


def count_entries(block: Array, table: Table, low: float, high: float, *, gaps: bool, binary: bool) -> Integers:
    """How many entries each row of a block of `table` has. Raises the table's error if one is bad.

    An entry may be infinite if that end of the support is.
    """
    counts: Integers = np.full(len(block), block.shape[1], np.int64)
    entries, least = block, block.min().item()
    if gaps and least != least:
        present = ~np.isnan(block)
        counts[:], entries = present.sum(axis=1), block[present]
        if not entries.size:
            return counts
        least = entries.min().item()
    good = low <= least and entries.max().item() <= high  # NaN fails too
    if not good or (binary and not ((entries == 0) | (entries == 1)).all()):
        raise table.bad_entry(low, high, gaps=gaps, binary=binary, infinite=True, gap_cure=FILL_OR_OMIT)
    return counts
