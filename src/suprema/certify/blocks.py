"""Serial dependence: rows are averaged in blocks, and the bootstrap flips whole blocks."""

import math
from typing import Any

import numpy as np

from .._engine import checks
from .._engine.checks import Floats
from .._engine.schedule import Schedule
from .._engine.table import Table
from .._kernels import bindings

FEWEST_BLOCKS = 8
STUDIED_COLUMNS = 16


def refuse_blocks(block_length: Any) -> None:
    if block_length is not None and (isinstance(block_length, str) or checks.count("block_length", block_length) > 1):
        raise ValueError(
            f"block_length={block_length!r} declares dependent rows, but finite-sample methods need independent "
            'rows; use method="bootstrap", which is asymptotic'
        )


def block_means(table: Table, length: int, schedule: Schedule) -> Table:
    """Blocks of at least `length` rows that differ by at most one row, the longer first."""
    n, m = table.shape
    if length == 1:
        return table
    checks.result_fits("the block means", 8 * (n // length) * m, "use longer blocks or fewer columns")
    means = np.empty((n // length, m))
    with Schedule(schedule.workers).job(0, n * m * 5e-10) as job:
        bindings.block_means(table.source(), means, job.crew())
    return Table(table.argument, means, (n // length, m), "f", table.names)


def block_weights(n: int, n_blocks: int) -> Floats:
    weights = np.empty(n_blocks)
    weights[: n % n_blocks], weights[n % n_blocks :] = (n // n_blocks + 1) / n, n // n_blocks / n
    return weights


def checked_length(block_length: Any, table: Table, baseline: Floats | None, bounded: bool, alpha: float) -> int:
    if block_length is None and not bounded:
        raise ValueError('with an unbounded support, give block_length: 1 for independent rows, a length, or "auto"')
    n = table.shape[0]
    fewest = max(FEWEST_BLOCKS, math.ceil(2 - math.log2(alpha)))
    if isinstance(block_length, str):
        checks.choice("block_length", block_length, ["auto"])
        length = max(1, min(automatic_length(table, baseline), n // (2 * fewest)))
    else:
        length = 1 if block_length is None else checks.count("block_length", block_length)
    if n // length < fewest:
        raise ValueError(f"the bootstrap needs {fewest} blocks, but {n:,} rows make {n // length} of length {length:,}")
    return length


def _centred(table: Table, baseline: Floats | None, whole: Table) -> Floats:
    with np.errstate(invalid="ignore", over="ignore"):
        rows = table.dense() - (0 if baseline is None else baseline[:, None])
        rows -= rows.mean(0)
        sizes = np.maximum(rows.max(0), -rows.min(0))
    if not np.isfinite(sizes).all():
        raise whole.bad_entry()
    rows /= np.where(np.ptp(rows, axis=0) > 0, sizes, math.inf)
    return rows


def automatic_length(table: Table, baseline: Floats | None) -> int:
    """Politis and White's (2004) length for the most persistent columns, times 2.5.

    Their rule minimises the squared error of the variance; coverage cares more about its bias.
    """
    n, m = table.shape
    if n < 4 * FEWEST_BLOCKS:
        return 1
    step, persistence = math.isqrt(n) // 2, np.empty((2, m))
    for run, slab in table.slabs():
        rows = _centred(slab, baseline, table)
        squares = np.einsum("ij,ij->j", rows, rows) + 1e-300
        persistence[0, run] = np.abs(np.einsum("ij,ij->j", rows[1:], rows[:-1])) / squares
        persistence[1, run] = np.square(rows[: n // step * step].reshape(n // step, step, -1).sum(1)).sum(0) / squares
    # Equal scores count once, so that copies of one column cannot crowd out the rest.
    chosen = np.unique(
        np.concatenate([np.unique(score, return_index=True)[1][-STUDIED_COLUMNS:] for score in persistence])
    )
    longest = max(_politis_white(_centred(table.take(slice(j, j + 1)), baseline, table)[:, 0]) for j in chosen)
    return max(1, math.ceil(2.5 * longest))


def _politis_white(x: Floats) -> float:
    from scipy.fft import irfft, next_fast_len, rfft

    n = len(x)
    size = next_fast_len(2 * n, real=True)
    covariances = irfft(np.abs(rfft(x, size)) ** 2, size)[: min(n, 2 * math.isqrt(n) + 10)]
    if covariances[0] <= 0:
        return 0
    rho = covariances[1:] / covariances[0]
    quiet = np.convolve(np.abs(rho) >= 2 * math.sqrt(math.log10(n) / n), np.ones(5), "valid") == 0
    window = 2 * int(quiet.argmax()) if quiet.any() else len(rho)
    lags = np.arange(1, min(window, len(rho)) + 1)
    weighted = 2 * np.minimum(1, 2 - 2 * lags / max(window, 1)) * rho[: len(lags)]
    return float((n * (weighted @ lags / max(1 + weighted.sum(), 0.05)) ** 2) ** (1 / 3))
