"""The columns that could be the best."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..._core import checks
from ..._core.parallel import Schedule
from ..._core.partitions import RowLabels
from ..._core.public import public
from ..._core.results import Report, TabularResult, best_first, column_rows, name_of
from ..._core.signs import Signs
from ..._core.sums import check_column_copy_fits
from ..._core.table import Part, Table
from ..._core.types import (
    Array,
    Bools,
    Floats,
    Indices,
    Integers,
    MeanNanPolicy,
    Names,
    Seed,
    Support,
    TableLike,
)
from .._multiple import equally
from .bootstrap import bootstrap_level, bootstrap_signs, pair_sums, resampler_for
from .bounds import Bound, bound_for
from .sample import BlockLength, PairedMethod, Sample, no_row_in_common, read_sample


@public
@dataclass(frozen=True, eq=False, repr=False)
class BestSet(TabularResult):
    """The columns that could have the best true mean, from `best_set`.

    With probability at least 1 - `alpha`, the best is among them. If true means tie, each is kept with that
    probability.

    Attributes
    ----------
    indices : ndarray
        The positions of the columns kept, in rising order.
    names : tuple or None
        Their names, if the table had any.
    mean : ndarray
        Their sample means.
    n_rows : ndarray or None
        Their numbers of entries, if `nan_policy` allows gaps.
    n_columns : int
        The number of columns in the whole table.
    all_means, all_names
        Those of every column, kept or not, for `suprema.plot.best_set`.
    :fields: higher_is_better, method, guarantee, alpha, n_samples, notes

    Examples
    --------
    >>> import suprema as sp
    >>> sp.best_set([[True, False]] * 20, higher_is_better=True).mean
    array([1.])
    """

    indices: Indices
    names: Names | None
    mean: Floats
    n_columns: int
    higher_is_better: bool
    method: str
    guarantee: str
    alpha: float
    notes: tuple[str, ...]
    n_rows: Integers | None = None
    all_means: Floats | None = None
    all_names: Names | None = None
    n_samples: int | None = None  # which results stored by 0.2.0 lack

    _example_test = '"new" in result.names'

    def _columns(self) -> dict[str, Array]:
        return {"column": self.indices, "mean": self.mean}

    def _report(self) -> Report:
        columns = {"mean": self.mean} | ({} if self.n_rows is None else {"rows": self.n_rows})
        rows = column_rows(
            self.names or self.indices.tolist(), columns.values(), best_first(self.mean, self.higher_is_better)
        )
        best = "highest" if self.higher_is_better else "lowest"
        title = (
            f"{len(self.mean):,} of {self.n_columns:,} columns could have the {best} "
            f"mean, alpha={self.alpha:g} ({self.method}; {self.guarantee})"
        )
        return Report(title, rows, ["column", *columns], self.notes)


@public
def best_set(
    values: TableLike,
    *,
    higher_is_better: bool,
    alpha: float = 0.05,
    support: Support = (0, 1),
    method: PairedMethod = "auto",
    nan_policy: MeanNanPolicy = "raise",
    groups: RowLabels | None = None,
    strata: RowLabels | None = None,
    block_length: BlockLength = None,
    n_draws: int | None = None,
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> BestSet:
    """Find a set of columns that holds the one with the best true mean, with probability at least 1 - `alpha`.

    Parameters
    ----------
    values : table
        A row per example and a column per model.
    :shared: higher_is_better, alpha, support
    method : {"auto", "gaffke", "bootstrap"}
        "auto" is a finite-sample theorem: "gaffke", or another bound for `strata` and unequal `groups`.
        "bootstrap" is asymptotic: it tests each column at the level that `compare` would use with that column as the
        baseline. It takes `support=(-inf, inf)` and `block_length`, but no missing entries or `strata`.
    :shared: nan_policy/means, groups, strata, block_length
    n_draws : int, default 2048
        Sign vectors for the bootstrap to draw.
    :shared: rng, workers, executor, progress

    Returns
    -------
    BestSet
        The `indices`, `names` and `mean` of the columns that were not shown to be worse than another.

    Raises
    ------
    ValueError
        If an entry is missing or outside `support`, if the labels do not match the rows, or if no theorem covers the
        options together.

    See Also
    --------
    winner : Confidence limits on the mean of the column that scored best.

    Notes
    -----
    The rows must be independent draws from one population, unless `groups`, `strata` or `block_length` say otherwise.
    The columns must be fixed before the rows were seen. Pass them all: there is no `n_tried`, since the best may be
    among those left out. `winner` and `leaderboard` take one, and speak of the columns shown.

    A column is dropped when a column with the best sample mean beats it in a paired test at level
    ``alpha / (m - 1)``, which pays for picking that leader afterwards. That level lets any column beat another. So
    with missing entries, where the leader may have few rows, the columns with the best confidence limits are tried.

    Examples
    --------
    >>> import numpy as np, suprema as sp
    >>> right = np.arange(1000)[:, None] < [900, 898, 890]
    >>> sp.best_set(right, higher_is_better=True).indices
    array([0, 1])
    """
    direction = 1 if checks.flag("higher_is_better", higher_is_better) else -1
    sample = read_sample(
        values,
        methods=PairedMethod,
        takes_dask=True,
        alpha=alpha,
        side="upper" if higher_is_better else "lower",  # the limit that shows a column to be behind
        support=support,
        method=method,
        nan_policy=nan_policy,
        groups=groups,
        strata=strata,
        block_length=block_length,
        n_draws=n_draws,
        rng=rng,
        schedule=Schedule(workers, executor),
    )
    table = sample.table
    check_column_copy_fits(table)
    bound = bound_for(sample, wants_limits=False)
    signs = bootstrap_signs(bound) if sample.resamples else None
    kept = np.flatnonzero(~_beaten(bound, pvalues_against_challengers(bound, direction, progress), signs))
    n_rows = bound.n_rows
    _refuse_unpaired_survivors(sample, n_rows, kept)
    return BestSet(
        indices=kept,
        names=None if table.names is None else tuple(table.names[j] for j in kept.tolist()),
        mean=bound.mean[kept],
        n_columns=table.shape[1],
        higher_is_better=higher_is_better,
        method=bound.paired_method,
        guarantee=sample.guarantee,
        alpha=sample.alpha,
        notes=bound.notes(),
        n_rows=None if n_rows is None else n_rows[kept],
        all_means=bound.mean,
        all_names=table.names,
        n_samples=table.shape[0],
    )


def _beaten(bound: Bound, pvalues: Floats, signs: Signs | None) -> Bools:
    """Which columns are shown to be worse than some other, given the least p-value of each.

    With the bootstrap's `signs`, a column is tested at the level that it would have as the baseline of all the others.
    If too many need that, those with the least p-values get it. The rest keep Bonferroni's level, which is lower.
    """
    sample = bound.sample
    # Whichever column is truly the best, only its m - 1 tests against the others can wrongly drop it.
    n_tests = max(1, len(pvalues) - 1)
    levels = np.full(len(pvalues), equally(sample.alpha, n_tests).level)
    if signs is not None and len(undecided := np.flatnonzero((pvalues > levels) & (pvalues <= sample.alpha))):
        copies = first_distinct(sample.table, undecided, pvalues, MOST_BASELINES)
        # A column is beaten from the side opposite to that on which it is tested.
        direction = 1 if sample.side == "upper" else -1
        all_sums = pair_sums(resampler_for(bound, signs), np.array([each[0] for each in copies]), direction)
        for columns, sums in zip(copies, all_sums, strict=True):
            levels[columns] = bootstrap_level(bound, signs, [sums], n_tests)
    return pvalues <= levels


# Testing every column against the few that are likeliest to beat it.

# Each challenger costs a pass over the table, so their number is limited, and so are the entries that they read
# between them: a large table gets one pass. Columns that tie for a place share it, up to the limit on their number.
MOST_CHALLENGERS = 64
CHALLENGED_ENTRIES = 2**24
# Finding one column's bootstrap level reads all the signed sums, so finding every column's would take quadratic time.
MOST_BASELINES = 512
TIE_TOLERANCE = 1e-13  # relative: equal columns can get unequal means, by the order of their additions


def pvalues_against_challengers(bound: Bound, direction: int, progress: bool) -> Floats:
    """Each column's least p-value for being no worse than a challenger; 1 for those with the best mean.

    `direction` is 1 if higher is better, and otherwise -1. The choice of challengers may use the data, because the
    level pays for every column as one.
    """
    table = bound.sample.table
    n, m = table.shape
    challengers = leaders = _highest(direction * bound.mean, bound.informative, 1)
    ranks = np.zeros(m)  # the leaders are all as promising
    assured = bound.assured_means(direction)
    if assured is not None:  # the leader may have too few rows to beat anything
        count = min(max(CHALLENGED_ENTRIES // (n * m), 1), MOST_CHALLENGERS)
        challengers, ranks = _highest(assured, bound.informative, count), -assured
    groups = first_distinct(table, challengers, ranks, MOST_CHALLENGERS)
    pvalues = np.ones(m)
    with Schedule(progress=progress).job(len(groups), 0) as job:
        for group in groups:
            np.minimum(pvalues, bound.pvalues_against(group[0]), out=pvalues)
            job.advance(1)
    pvalues[leaders] = 1
    return pvalues


def _refuse_unpaired_survivors(sample: Sample, n_rows: Integers | None, kept: Indices) -> None:
    """A column that shares no row with the most fully scored survivor was not found to tie with it."""
    table = sample.table
    if n_rows is None or n_rows[kept].max(initial=0) in (0, table.shape[0]):
        return
    fullest = int(kept[n_rows[kept].argmax()])
    n_shared = sample.against(fullest).moments().n
    for j in kept[(n_shared[kept] == 0) & (n_rows[kept] > 0)][:1].tolist():
        raise no_row_in_common(*(f"column {name_of(table.names, k)}" for k in (j, fullest)))


def _highest(scores: Floats, eligible: Bools, count: int) -> Indices:
    """The `count` eligible columns with the highest scores, and those that tie with them."""
    ranked = scores[eligible]
    if len(ranked) <= count:
        return np.flatnonzero(eligible)
    last = ranked.max() if count == 1 else np.partition(ranked, -count)[-count]
    return np.flatnonzero(eligible & (scores >= last - TIE_TOLERANCE * abs(last)))


def first_distinct(table: Table, columns: Indices, ranks: Floats, count: int) -> list[list[int]]:
    """The `count` distinct `columns` with the lowest `ranks`, each with its copies, which need no test of their own.

    Ties go by a hash of the entries, so that the choice does not depend on the order of the columns.
    """
    if len(columns) == 1:
        return [columns.tolist()]
    digests = table.reduce(partial(_digests, columns), _chained, Schedule())
    copies: dict[tuple[bytes, str], list[int]] = {}
    for j, digest in zip(columns.tolist(), digests, strict=True):
        copies.setdefault((digest, table.kind(j)), []).append(j)
    keys = sorted(copies, key=lambda key: (ranks[copies[key]].min(), key))
    return [copies[key] for key in keys[:count]]


def _digests(columns: Indices, part: Part) -> list[bytes]:
    """Of each column's entries. Chained, they also depend on where the parts begin."""
    return [_digest(part.table.native_column(j)) for j in columns.tolist()]


def _chained(first: list[bytes], second: list[bytes]) -> list[bytes]:
    from hashlib import sha256

    return [sha256(a + b).digest() for a, b in zip(first, second, strict=True)]


def _digest(column: Array) -> bytes:
    """Equal for equal numbers, whatever their type, and whatever the sign of a zero or a NaN."""
    from hashlib import sha256

    nonzero = column != 0
    digest = sha256(np.packbits(nonzero).data)
    entries = column[nonzero]
    if (entries != 1).any():  # a 0/1 column is known already
        digest.update(np.where(np.isnan(entries), np.nan, entries).astype(np.float64, copy=False).data)
    return digest.digest()
