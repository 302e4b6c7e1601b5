"""Products of signs with a table: in place, streamed from a file, or spread over an executor.

Every route adds in the same order, so all give the same bits.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from .._kernels import bindings
from .checks import Floats, Integers, all_finite
from .schedule import TASK_BYTES, Job, Schedule
from .signs import Signs
from .table import Table, as_table

BLOCK, STAGE = 80, 80 * 256  # rows; see pyx/exact_sums.pxi
STREAMED_FILE, BAND_BYTES = 2**28, 2**24
SWEEP_DRAWS, SWEEP_SUMS = 1024, 2**20
TALL = 2**17

Suprema = tuple[Floats, Integers, Floats]  # the means, their columns, and the sums themselves


def _seconds(table: Table, signs: Signs) -> float:
    n, m = table.shape
    entries = 20 * table.data.nnz + n if table.sparse else n * max(m, 32)
    return float(entries * (signs.count + 200) * 3e-12)


def _in_place(
    table: Table,
    signs: Signs,
    absolute: bool,
    job: Job,
    sums: Floats | None = None,
    add: bool = False,
    peaks: Floats | None = None,
) -> tuple[Floats, Integers]:
    found = np.empty(signs.count), np.empty(signs.count, dtype=np.int64)
    bindings.rademacher(table.source(), signs.source(), absolute, *found, peaks, sums, add, job.crew())
    return found


def _with_peaks(table: Table, signs: Signs, absolute: bool, job: Job) -> Suprema:
    """Two sums can round to one mean, so parts of a table are compared by their sums too."""
    peaks = np.empty(signs.count)
    return *_in_place(table, signs, absolute, job, peaks=peaks), peaks


def _keep_best(best: Suprema, found: Suprema, first_column: int) -> None:
    better = (found[0] > best[0]) | (found[2] > best[2])
    for kept, new in zip(best, (found[0], found[1] + first_column, found[2]), strict=True):
        kept[better] = new[better]


def _no_suprema(count: int) -> Suprema:
    return np.full(count, -np.inf), np.zeros(count, dtype=np.int64), np.full(count, -np.inf)


def _column_tasks(table: Table, signs: Signs, job: Job) -> Iterator[tuple[int, float, int, Table]]:
    (n, m), size = table.shape, table.n_bytes
    step = job.task_size(m, _seconds(table, signs), size, 128 if m >= 1024 else 8)
    for start in range(0, m, step):
        part = table.take(slice(start, start + step))
        yield start, n * part.shape[1] * signs.count, size * step // m + 24 * signs.count, part


def _by_columns(table: Table, signs: Signs, absolute: bool, job: Job) -> Suprema:
    best, tasks = _no_suprema(signs.count), list(_column_tasks(table, signs, job))
    results = job.each(_with_peaks, ((work, size, (part, signs, absolute)) for _, work, size, part in tasks))
    for (start, *_), found in zip(tasks, results, strict=True):
        _keep_best(best, found, start)
    return best


def _stage_sums(table: Table, signs: Signs, largest: float, job: Job) -> list[Floats]:
    """The sums of each stage of rows, read once from top to bottom."""
    (n, m), stages = table.shape, []
    band = BLOCK * 2 ** int(np.clip(np.log2(BAND_BYTES * n / table.n_bytes / BLOCK), 0, 8))
    for start in range(0, n, band):
        rows = table.rows(slice(start, start + band))
        if start % STAGE == 0:
            stages.append(np.zeros((signs.count, m)))
        if largest < np.inf and max(-float(rows.data.min()), float(rows.data.max())) >= largest:
            raise bindings.BadEntry
        _in_place(rows, signs.head(rows.shape[0]), False, job, stages[-1], True)
        signs = signs.skip(band)
    return stages


def _stage_tasks(
    table: Table, signs: Signs, largest: float, remote: bool
) -> Iterator[tuple[float, int, tuple[Table, Signs, float]]]:
    (n, m), size = table.shape, table.n_bytes
    step = STAGE * (max(1, min(TASK_BYTES * n // size, n // 8) // STAGE) if remote else 1)
    for start in range(0, n, step):
        rows = table.rows(slice(start, start + step))
        yield rows.shape[0] * m * signs.count, size * step // n, (rows, signs.head(rows.shape[0]), largest)
        signs = signs.skip(step)


def _by_rows(table: Table, signs: Signs, absolute: bool, job: Job) -> Suprema:
    """Keep every sum of some draws and columns, so that the rows are read in order and once per sweep of draws."""
    (n, m), best, remote = table.shape, _no_suprema(signs.count), job.schedule.executor is not None
    dtype = table.data.dtype
    largest = 2**53 / n if dtype.kind in "iu" and 256.0**dtype.itemsize * n > 2**53 else np.inf
    sweep = signs.count if remote else SWEEP_DRAWS
    for first in range(0, signs.count, sweep):
        some = signs.part(first, min(sweep, signs.count - first))
        width = max(8, min(SWEEP_SUMS // some.count, TASK_BYTES // (STAGE * dtype.itemsize) if remote else m))
        for start in range(0, m, width):
            part = table.take(slice(start, start + width))
            total, carry = np.zeros((2, some.count, part.shape[1]))
            for stages in job.each(_stage_sums, _stage_tasks(part, some, largest, remote)):
                for stage in stages:
                    bindings.add_stage(total.reshape(-1), carry.reshape(-1), stage.reshape(-1))
            total += carry
            if not all_finite(total):
                raise bindings.BadEntry
            argmax = (np.abs(total, out=total) if absolute else total).argmax(1)
            peaks = total[np.arange(some.count), argmax] + 0.0
            run = slice(first, first + some.count)
            _keep_best((best[0][run], best[1][run], best[2][run]), (peaks / n, argmax, peaks), start)
    return best


def suprema(table: Table, signs: Signs, absolute: bool, schedule: Schedule) -> tuple[Floats, Integers]:
    """Each draw's largest signed mean, and the first column to reach it."""
    (n, m), data, remote = table.shape, table.data, schedule.executor is not None
    streamed = table.on_disk and table.n_bytes > STREAMED_FILE and abs(data.strides[0]) > abs(data.strides[1])
    with signs.checking(table), schedule.job(n * m * signs.count, _seconds(table, signs)) as job:
        if streamed or (remote and n > TALL and isinstance(data, np.ndarray)):
            # The other routes take over if a sum overflows or an integer is too large, and name a bad entry.
            with suppress(bindings.BadEntry), np.errstate(invalid="ignore", over="ignore"):
                return _by_rows(table, signs, absolute, job)[:2]
        return _by_columns(table, signs, absolute, job)[:2] if remote else _in_place(table, signs, absolute, job)


def _all_sums(table: Table, signs: Signs, job: Job) -> Floats:
    sums = np.empty((signs.count, table.shape[1]))
    _in_place(table, signs, False, job, sums)
    return sums


def signed_sums(values: Floats | Table, signs: Signs, schedule: Schedule) -> Floats:
    """`signs @ values`, with no progress bar. A product that would take under a second stays on this machine."""
    table = as_table(values)
    seconds = _seconds(table, signs)
    executor = schedule.executor if seconds > 1 else None
    with signs.checking(table), Schedule(schedule.workers, executor).job(0, seconds) as job:
        if executor is None:
            return _all_sums(table, signs, job)
        tasks = ((work, size, (part, signs)) for _, work, size, part in _column_tasks(table, signs, job))
        return np.hstack(list(job.each(_all_sums, tasks)))
