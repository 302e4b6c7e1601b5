"""What the bootstrap gives one sign each: a row, a group, or a block of rows that depend on each other."""

import math
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..._core import checks, costs
from ..._core.dask import DaskTable, Reader, Schema, edges, task
from ..._core.entries import moved_down, row_of
from ..._core.parallel import Schedule
from ..._core.results import IID_ROWS
from ..._core.table import Table
from ..._core.types import Floats, Foreign
from ..._kernels import bootstrap as kernels
from .sample import BlockLength, Sample
from .weighted import Groups


class Units(NamedTuple):
    """`table` and `baseline` have a row for each independent unit. `description` completes "Assumes ..."."""

    table: Table
    baseline: Table | None
    description: str
    effective_count: float  # how many units of one size would estimate the variance as well
    block_length: int = 1
    blocked_rows: int = 0  # the rows that the blocks cover. Blocks differ by at most one, and the longer come first.


def bootstrap_units(sample: Sample, ends: tuple[float, float]) -> Units:
    """The means of blocks are kept within `ends`, which rounding could carry them past."""
    table, baseline, groups, n = sample.table, sample.baseline.table, sample.groups, sample.table.shape[0]
    if groups is not None:
        _refuse_few_groups(groups, sample.alpha)
        baseline = None if baseline is None else groups.for_bootstrap(baseline)
        return Units(groups.for_bootstrap(table), baseline, groups.description, groups.effective_count)
    length = checked_length(sample.block_length, table, baseline, sample.alpha)
    if length == 1:
        return Units(table, baseline, IID_ROWS, effective_count=n)
    count, schedule = n // length, sample.schedule.quiet()
    baseline = None if baseline is None else _block_table(baseline, count, ends, schedule)
    description = f"stationary rows, nearly independent beyond {length} steps"
    return Units(_block_table(table, count, ends, schedule), baseline, description, count, length, blocked_rows=n)


def _refuse_few_groups(groups: Groups, alpha: float) -> None:
    """A few large groups among many small ones decide the result, and have too few patterns of signs."""
    if round(groups.effective_count) < fewest_blocks(alpha):
        worth = "" if groups.equal else f", which at their sizes are worth {groups.effective_count:.1f} equal ones"
        raise ValueError(
            f"the bootstrap needs {fewest_blocks(alpha)} groups, but there are {groups.count:,}{worth}; "
            'use method="auto", with a finite support'
        )


def _block_table(table: Table, count: int, ends: tuple[float, float], schedule: Schedule) -> Table:
    if isinstance(table, DaskTable):
        return partitioned_block_means(table, count, ends)
    checks.result_fits("the block means", 8 * count * table.shape[1], "use longer blocks or fewer columns")
    means = block_means(table, count, schedule)
    if not checks.all_finite(means):
        raise table.bad_entry()
    return Table(table.argument, np.clip(means, *ends, out=means), (count, table.shape[1]), "f", table.names)


def block_means(table: Table, n_blocks: int, schedule: Schedule) -> Floats:
    n, m = table.shape
    means = np.empty((n_blocks, m))
    with schedule.job(0, n * m * costs.BLOCK_MEANS) as job:
        kernels.block_means(table.source(), means, job.crew())
    return means


# How many consecutive rows make a block, when rows depend on earlier ones.

FEWEST_BLOCKS = 8
# The estimated length includes a factor of 2.5 for safety. Short tables may give up part of it, keeping 1.5.
LEAST_SHARE_OF_LENGTH = 0.6


def fewest_blocks(alpha: float) -> int:
    """k blocks have only 2**k patterns of signs, and a few of those must lie beyond the quantile."""
    return max(FEWEST_BLOCKS, math.ceil(2 - math.log2(alpha)))


def checked_length(block_length: BlockLength, table: Table, baseline: Table | None, alpha: float) -> int:
    """The length given or estimated, if it leaves enough blocks."""
    n = table.shape[0]
    fewest = fewest_blocks(alpha)
    if isinstance(block_length, str):
        checks.choice("block_length", block_length, ["auto"])
        column = None if baseline is None else baseline.finite_column()
        length = _automatic_length(table, column, fewest) if n >= fewest else 1
    else:
        length = 1 if block_length is None else checks.count("block_length", block_length)
    if n // length < fewest:
        raise ValueError(f"the bootstrap needs {fewest} blocks, but {n:,} rows make {n // length} of length {length:,}")
    return length


def _automatic_length(table: Table, baseline: Floats | None, fewest: int) -> int:
    """The estimated length, or an error if the rows are dependent and too few for `fewest` blocks near it."""
    n = table.shape[0]
    dependence = Dependence(table, baseline)
    length, comfortable = dependence.block_length(), max(1, n // (2 * fewest))
    if length <= comfortable:
        return length
    # The longest of many noisy estimates is often long by chance, and few blocks cost much power.
    if not dependence.is_evident():
        return comfortable
    length, longest = dependence.steady_length(), n // fewest
    if longest < LEAST_SHARE_OF_LENGTH * length:
        raise ValueError(
            f'block_length="auto" finds that the rows depend on each other and need blocks of about {length:,}, but '
            f"{n:,} rows are too few for {fewest} such blocks. Use a longer history; if the rows are overlapping "
            "sums or running totals, pass the single periods instead"
        )
    return min(max(length, comfortable), longest)


# How far the rows of a table depend on earlier ones.

STUDIED_COLUMNS = 16  # by each of two measures of persistence
QUIET_LAGS = 5  # Politis and White take this many small autocorrelations in a row for the end of the dependence
# Their rule minimises the squared error of the variance. Coverage cares more about its bias, which long blocks cut.
LENGTH_FACTOR = 2.5
LEAST_VARIANCE = 0.05  # as a share of that of independent rows; an estimate can be 0 or negative
TEST_LEVEL = 0.005  # how often independent rows may be taken for dependent ones


class Study(NamedTuple):
    """Of one column: two block lengths, before `LENGTH_FACTOR`, and whether some lag is plainly correlated."""

    length: float
    steady_length: float
    correlated: bool


class Dependence:
    """The autocorrelations of the most persistent columns of `table`, minus `baseline`."""

    def __init__(self, table: Table, baseline: Floats | None):
        n, m = table.shape
        checks.result_fits("the autocorrelations", 16 * n, "give block_length as a number")
        self.table, self.baseline = table, baseline
        self.n_lags = min(n, 2 * math.isqrt(n) + 10) - 1
        # Half of the level goes to single lags. The studied columns were picked from all m, so all are paid for.
        self.lag_level = TEST_LEVEL / 2 / (m * self.n_lags)
        self.studied = [self._study(j) for j in self._most_persistent()]

    def block_length(self) -> int:
        """Politis and White's (2004) length for the most persistent column, times `LENGTH_FACTOR`."""
        return max(1, math.ceil(LENGTH_FACTOR * max(study.length for study in self.studied)))

    def steady_length(self) -> int:
        """The same without the stray correlations that chance puts in some column of a short table."""
        return max(1, math.ceil(LENGTH_FACTOR * max(study.steady_length for study in self.studied)))

    def is_evident(self) -> bool:
        """Whether independence is rejected at `TEST_LEVEL`: at some lag of one column, or at lag 1 of all together.

        Only positive correlation counts, since that is what makes short blocks understate the variance.
        """
        if any(study.correlated for study in self.studied):
            return True
        products = np.zeros(self.table.shape[0] - 1)
        for _, slab in self.table.slabs():
            rows = self._centred(slab)
            products += np.einsum("ij,ij->i", rows[1:], rows[:-1])
        return _pvalue_of_sum(products) <= TEST_LEVEL / 2

    def _centred(self, slab: Table) -> Floats:
        with np.errstate(invalid="ignore", over="ignore"):
            rows = slab.dense() - (0 if self.baseline is None else self.baseline[:, None])
            rows -= rows.mean(0)
            sizes = np.maximum(rows.max(0), -rows.min(0))
        if not np.isfinite(sizes).all():
            raise self.table.bad_entry()
        rows /= np.where(np.ptp(rows, axis=0) > 0, sizes, math.inf)
        return rows

    def _most_persistent(self) -> list[int]:
        """By the autocorrelation at lag 1, and by the variance of sums over runs of rows."""
        n, m = self.table.shape
        step, persistence = math.isqrt(n) // 2, np.empty((2, m))
        for run, slab in self.table.slabs():
            rows = self._centred(slab)
            squares = np.einsum("ij,ij->j", rows, rows) + 1e-300
            run_sums = rows[: n // step * step].reshape(n // step, step, -1).sum(1)
            persistence[0, run] = np.abs(np.einsum("ij,ij->j", rows[1:], rows[:-1])) / squares
            persistence[1, run] = np.square(run_sums).sum(0) / squares
        # Equal scores count once, so that copies of one column cannot crowd out the rest.
        highest = (np.unique(score, return_index=True)[1][-STUDIED_COLUMNS:] for score in persistence)
        return sorted({int(j) for columns in highest for j in columns})

    def _study(self, j: int) -> Study:
        from scipy.fft import irfft, next_fast_len, rfft

        x = self._centred(self.table.take(slice(j, j + 1)))[:, 0]
        n = len(x)
        size = next_fast_len(2 * n, real=True)
        covariances = irfft(np.abs(rfft(x, size)) ** 2, size)[: self.n_lags + 1]
        if covariances[0] <= 0:
            return Study(0, 0, False)
        rho = covariances[1:] / covariances[0]
        large = np.abs(rho) >= 2 * math.sqrt(math.log10(n) / n)
        quiet = np.convolve(large, np.ones(QUIET_LAGS), "valid") == 0
        reach = int(quiet.argmax()) if quiet.any() else len(rho)
        # A seasonal effect lies beyond quiet lags. By Bartlett's formula, earlier correlations add to a lag's noise.
        squares = np.where(large, rho * rho, 0)
        last = self._last_correlated_lag(x, rho / np.sqrt(1 + 2 * (squares.cumsum() - squares)))
        unbroken = len(rho) if large.all() else int(large.argmin())
        length = _politis_white(rho, max(reach, last), n, LEAST_VARIANCE)
        # A variance under that of independent rows comes from negative correlation, where short blocks are safe.
        steady_length = _politis_white(rho, max(unbroken, last), n, 1)
        return Study(length, steady_length, last > 0)

    def _last_correlated_lag(self, x: Floats, rho: Floats) -> int:
        """The longest lag with a significant positive correlation, or 0."""
        from scipy.special import ndtr

        candidates = 1 + np.flatnonzero(ndtr(-rho * math.sqrt(len(x))) <= self.lag_level)
        for lag in candidates[::-1].tolist():
            if _pvalue_of_sum(x[lag:] * x[:-lag]) <= self.lag_level:
                return int(lag)
        return 0


def _politis_white(rho: Floats, reach: int, n: int, least_variance: float) -> float:
    """The block length for `n` rows whose autocorrelations `rho`, from lag 1 on, matter up to lag `reach`."""
    window = 2 * reach
    lags = np.arange(1, min(window, len(rho)) + 1)
    weighted = 2 * np.minimum(1, 2 - 2 * lags / max(window, 1)) * rho[: len(lags)]
    # In units of the variance for independent rows: blocks of b rows miss shortfall / b of the true variance.
    shortfall, variance = weighted @ lags, max(1 + weighted.sum(), least_variance)
    return float((n * (shortfall / variance) ** 2) ** (1 / 3))


def _pvalue_of_sum(products: Floats) -> float:
    """For "these have mean 0", against a positive mean.

    The sum is scaled by its own terms, so that two rare events that happen to meet, or a volatile spell,
    do not pass for correlation.
    """
    from scipy.special import ndtr

    norm = math.sqrt(products @ products)
    return float(ndtr(-products.sum() / norm)) if norm > 0 else 1.0


# The block means of a dask table, as another dask table. A block lies with the partition that has its first row.


@dataclass(frozen=True)
class Layout:
    """`count` blocks over `n` rows. They differ by at most one row, and the longer come first."""

    n: int
    count: int

    def start(self, block: int) -> int:
        shorter, n_longer = divmod(self.n, self.count)
        return block * shorter + min(block, n_longer)

    def started_before(self, row: int) -> int:
        return bisect_right(range(self.count), row - 1, key=self.start)


@dataclass
class Piece:
    """The means of some rows: a row of `means` for each block. The last has only `n_rows` so far."""

    means: Floats
    n_rows: int


def _means(table: Table, start: int, stop: int, n_blocks: int) -> Floats:
    if start == stop:
        return np.empty((0, table.shape[1]))
    means = block_means(table.rows(slice(start, stop)), n_blocks, Schedule(1))
    if not np.isfinite(means).all():
        raise table.bad_entry()
    return means


def _pieces(reader: Reader, layout: Layout, start: int, partition: Foreign) -> tuple[Piece, Piece]:
    """Of the rows that end an earlier block, and of the blocks that start here."""
    try:
        table = reader.part(start, partition).table
        n = table.shape[0]
        first, stop = layout.started_before(start), layout.started_before(start + n)
        head = min(layout.start(first) - start, n)
        tail = max(layout.start(stop - 1) - start, head)
        ending = _means(table, 0, head, 1)
        started = np.vstack([_means(table, head, tail, stop - first - 1), _means(table, tail, n, 1)])
    except (TypeError, ValueError) as error:
        raise (error if row_of(error) is None else moved_down(error, start)) from None
    return Piece(ending, head), Piece(started, n - tail)


def _completed(ends: tuple[float, float], started: Piece, *endings: Piece) -> Floats:
    means, n_rows = started.means.copy(), started.n_rows
    for ending in endings:
        n_rows += ending.n_rows
        means[-1] += (ending.means[0] - means[-1]) * (ending.n_rows / n_rows)  # a constant column stays constant
    return np.clip(means, *ends, out=means)


def partitioned_block_means(table: DaskTable, count: int, ends: tuple[float, float]) -> DaskTable:
    """Only the mean of the rows that end a block travels, to the partition where that block starts."""
    source, layout = table.partitions, Layout(table.shape[0], count)
    reader = Reader(source.schema, table.view)
    spans, pieces = [], []
    for (start, stop), partition in zip(pairwise(edges(table.lengths())), source.tasks, strict=True):
        if start < stop:
            spans.append((start, stop))
            pieces.append(task(partial(_pieces, reader, layout, start), partition))
    tasks, lengths = [], []
    for k, (start, stop) in enumerate(spans):
        first, last = layout.started_before(start), layout.started_before(stop)
        if first < last:
            reached = bisect_right(spans, layout.start(last) - 1, key=lambda span: span[0])
            endings = (later[0] for later in pieces[k + 1 : reached])
            tasks.append(task(partial(_completed, ends), pieces[k][1], *endings))
            lengths.append(last - first)
    schema = Schema(table.argument, table.shape[1], "f", table.names, flat=False)
    return DaskTable(replace(source, tasks=tasks, lengths=lengths, schema=schema))
