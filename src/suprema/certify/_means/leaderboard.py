"""A whole leaderboard: every pair of columns, and the ranks that each column could have."""

import sys
from abc import ABC, abstractmethod
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..._core import checks, costs
from ..._core.parallel import Job, Schedule
from ..._core.partitions import RowLabels
from ..._core.public import allows_underflow, public
from ..._core.results import Report, best_first, column_rows, frame, name_of
from ..._core.sums import Gaffke, Summaries, check_column_copy_fits, declared
from ..._core.table import Table
from ..._core.types import Array, Bools, Floats, Foreign, Indices, Integers, MeanNanPolicy, Seed, Support, TableLike
from ..._kernels import pairs as kernels
from .._multiple import Share, equally, holm, holm_threshold
from .._results import Bounds
from .bootstrap import simultaneous_limits
from .bounds import bound_for
from .limits import Limits
from .sample import BlockLength, PairedMethod, Sample, no_row_in_common, read_sample, refuse_one_score_each
from .weighted import StrataTallies

HOW_TO_READ = (
    "The limits are one statement at alpha, and the pairs told apart, with the ranks that follow, another. Pairs are "
    "tested on the same rows, so columns whose limits overlap can still be told apart."
)


@public
@dataclass(frozen=True, eq=False, repr=False)
class Leaderboard(Bounds[Floats]):
    """Each column's mean and possible ranks, from `leaderboard`. Arrays keep the order of the table's columns.

    Two statements each hold with probability at least 1 - `alpha`: all the confidence limits; and all of `beats`, with
    the ranks that follow from it.

    Attributes
    ----------
    mean, lower, upper : ndarray
        The sample means, and confidence limits on the true ones.
    best_rank, worst_rank : ndarray
        The range of ranks that each column could have; 1 is the best.
    beats : ndarray
        ``beats[i, j]`` is True if column i is shown to be better than column j.
    n_rows : ndarray
        Each column's number of entries.
    :fields: names, higher_is_better, method, guarantee, alpha, side, n_samples, notes

    Examples
    --------
    >>> import suprema as sp
    >>> sp.leaderboard([[False, True]] * 20, higher_is_better=True).worst_rank
    array([2, 1])
    """

    best_rank: Integers
    worst_rank: Integers
    beats: Bools
    higher_is_better: bool
    _tests: "PairTests" = field(kw_only=True)

    _example_test = "result.beats[i, j]"

    def __setstate__(self, stored: dict[str, object]) -> None:
        """A board stored by 0.2.0 did not prove the direction of a pair, so the ranks are found again."""
        vars(self).update(stored)
        ranks = rank(self._tests, len(self.mean), self.alpha, self.higher_is_better)
        vars(self).update(beats=ranks.beats, best_rank=ranks.best, worst_rank=ranks.worst)

    def _columns(self) -> dict[str, Array]:
        ranks = {"best_rank": self.best_rank, "worst_rank": self.worst_rank}
        return super()._columns() | ranks | {"n_rows": np.asarray(self.n_rows)}

    @allows_underflow
    def pairs(self, top: int | None = None) -> Foreign:
        """The difference between each pair of columns, with its confidence limits and p-value.

        Parameters
        ----------
        top : int, optional
            Only the pairs among this many of the leaders.

        Returns
        -------
        pandas.DataFrame
            A row for each pair. `model` has the better mean, and `difference` is its mean minus that of `rival`. The
            confidence limits `lower` and `upper` hold for all pairs at once. `pvalue` is for the claim that one
            is ahead of the other, adjusted by Holm's method for both such claims of every pair. That test can tell
            apart a pair whose interval still holds 0.

        Examples
        --------
        >>> import suprema as sp
        >>> board = sp.leaderboard({"old": [False] * 20, "new": [True] * 20}, higher_is_better=True)
        >>> board.pairs().round(3)
          model rival  difference  lower  upper  pvalue
        0   new   old         1.0  0.663    1.0     0.0
        """
        m, order = len(self.mean), best_first(self.mean, self.higher_is_better)
        if top is not None:
            order = order[: checks.count("top", top)]
        model, rival = (order[places] for places in np.triu_indices(len(order), 1))
        places, swapped = places_of(np.minimum(model, rival), np.maximum(model, rival), m), model > rival
        difference, lower, upper = self._tests.intervals(places)
        names = np.arange(m) if self.names is None else np.fromiter(self.names, object, m)
        return frame(
            {
                "model": names[model],
                "rival": names[rival],
                "difference": np.where(swapped, 0 - difference, difference),
                "lower": np.where(swapped, 0 - upper, lower),
                "upper": np.where(swapped, 0 - lower, upper),
                "pvalue": holm(self._tests.pvalues / 2, self._tests.share.n_events)[places],
            }
        )

    def _report(self) -> Report:
        m, columns = len(self.mean), self._printed_columns()
        best, worst = columns.pop("best_rank").tolist(), columns.pop("worst_rank").tolist()
        ranks = np.array([str(a) if a == b else f"{a}-{b}" for a, b in zip(best, worst, strict=True)])
        title = (
            f"Leaderboard of {m:,} columns on {self.n_samples:,} rows, {'higher' if self.higher_is_better else 'lower'}"
            f" is better, alpha={self.alpha:g} ({self.method}; {self.guarantee})"
        )
        told_apart = f"{np.count_nonzero(self.beats):,} of {count_pairs(m):,} pairs are told apart; see .pairs()."
        rows = column_rows(self.names, [ranks, *columns.values()], best_first(self.mean, self.higher_is_better))
        return Report(title, rows, ["column", "rank", *columns], (told_apart, HOW_TO_READ, *self.notes))


@public
def leaderboard(
    values: TableLike,
    *,
    higher_is_better: bool,
    method: PairedMethod = "auto",
    alpha: float = 0.05,
    support: Support = (0, 1),
    nan_policy: MeanNanPolicy = "raise",
    groups: RowLabels | None = None,
    strata: RowLabels | None = None,
    n_tried: int | None = None,
    block_length: BlockLength = None,
    n_draws: int | None = None,
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> Leaderboard:
    """Rank the columns: limits on each mean, a test of every pair, and the ranks that each column could have.

    The rows must be i.i.d., unless `groups` or `strata` say otherwise, and the columns fixed before the rows were
    seen, unless you give `n_tried`. Ranks are then among the columns shown. To ask only which column is the best,
    `best_set` is sharper, and takes any number of columns.

    Parameters
    ----------
    values : table
        A row per test item and a column per model, at most 5,000; or the result of `from_long`.
    :shared: higher_is_better
    method : {"auto", "bootstrap"}
        "auto" is a finite-sample theorem: Gaffke's test of each pair, which for 0/1 scores is the sign test.
        "bootstrap" is asymptotic, and takes ``support=(-inf, inf)`` and dependent rows. It resamples for the
        limits on the means, and tests pairs on the same blocks or groups.
    :shared: alpha, support, nan_policy/means, groups, strata, n_tried, block_length
    n_draws : int, optional
        For the bootstrap: how many times to resample.
    :shared: rng, workers, executor, progress

    Returns
    -------
    Leaderboard
        Per column `mean`, `lower`, `upper`, `n_rows`, `best_rank` and `worst_rank`; the matrix `beats`; and
        ``pairs()``, a frame of differences, limits and adjusted p-values. Draw it with `suprema.plot.leaderboard`.

    Raises
    ------
    ValueError
        For an entry that is missing or outside `support`, more than 5,000 columns, labels that do not match the
        rows, or options that no theorem covers together.

    References
    ----------
    Holm (1979), A simple sequentially rejective multiple test procedure, Scandinavian Journal of Statistics 6.

    Examples
    --------
    >>> import numpy as np, suprema as sp
    >>> right = np.arange(1000)[:, None] < [900, 898, 850]
    >>> board = sp.leaderboard(right, higher_is_better=True)
    >>> board.best_rank, board.worst_rank
    (array([1, 1, 3]), array([2, 2, 3]))
    """
    higher_is_better = checks.flag("higher_is_better", higher_is_better)
    sample = read_sample(
        values,
        methods=PairedMethod,
        takes_dask=False,
        alpha=alpha,
        side="two-sided",
        support=support,
        method=method,
        nan_policy=nan_policy,
        groups=groups,
        strata=strata,
        n_tried=n_tried,
        block_length=block_length,
        n_draws=n_draws,
        rng=rng,
        schedule=Schedule(workers, executor, progress),
    )
    refuse_one_score_each(sample)
    table, (n, m) = sample.table, sample.table.shape
    check_pairs_fit(table)
    check_column_copy_fits(table)
    bound = bound_for(sample)
    limits, tests = simultaneous_limits(bound), pair_tests(sample)
    _refuse_unpaired(table, tests, bound.informative)
    ranks = rank(tests, m, sample.alpha, higher_is_better)
    return Leaderboard(
        *limits,
        names=table.names,
        method=bound.paired_method,
        guarantee=sample.guarantee,
        alpha=sample.alpha,
        side=sample.side,
        n_samples=n,
        notes=bound.notes(),
        n_rows=np.full(m, n, dtype=np.int64) if bound.n_rows is None else bound.n_rows,
        best_rank=ranks.best,
        worst_rank=ranks.worst,
        beats=ranks.beats,
        higher_is_better=higher_is_better,
        _tests=tests,
    )


def _refuse_unpaired(table: Table, tests: "PairTests", has_entries: Bools) -> None:
    if not np.isnan(tests.difference).any():
        return
    first, second = np.triu_indices(table.shape[1], 1)
    for pair in np.flatnonzero(np.isnan(tests.difference) & has_entries[first] & has_entries[second])[:1].tolist():
        raise no_row_in_common(*(f"column {name_of(table.names, j)}" for j in (first[pair], second[pair])))


# The difference of every pair of columns.
#
# A pair is (first, second) with first < second, and its difference is the first minus the second. Arrays list the pairs
# in the order of `numpy.triu_indices`.

MOST_COLUMNS = 5000  # 12.5 million pairs, whose results take up to 440 MB
# Up to so many differences in all, every answer that the power sums leave loose is worth reading the rows again for.
MOST_REFINED_ENTRIES = 2**21
FOURTH_ORDER_ROWS, FOURTH_ORDER_COLUMNS = 4096, 6  # from here on four power sums mostly suffice, and are quicker
PAIRS_AT_ONCE = 2**16  # whose summaries take 9 MB


@dataclass(frozen=True, eq=False)
class PairTests(ABC):
    """`pvalues` are two-sided and not adjusted. `first_above` is the direction in which each pair's evidence points."""

    difference: Floats
    pvalues: Floats
    first_above: Bools
    share: Share

    @abstractmethod
    def intervals(self, places: Indices) -> Limits:
        """Of some pairs. Each limit fails with probability at most `share.level`."""

    def _agreeing(self, places: Indices, lower: Floats, upper: Floats) -> Limits:
        """For limits that invert the test that gave the p-values."""
        intervals = Limits.holding(self.difference[places], lower, upper)
        return intervals.agreeing_with(self.pvalues[places] < 2 * self.share.level, "two-sided")


@dataclass(frozen=True, eq=False)
class SignTests(PairTests):
    """Limits take far longer than tests, so they wait until they are wanted, and then come from the counts."""

    disagreements: Floats
    n_rows: int
    width: float  # of the support

    def intervals(self, places: Indices) -> Limits:
        lower, upper = np.empty((2, len(places)))
        for start in range(0, len(places), PAIRS_AT_ONCE):
            part = slice(start, start + PAIRS_AT_ONCE)
            unequal = self.disagreements[places[part]]
            wins = (unequal + np.rint(self.difference[places[part]] / self.width * self.n_rows)) / 2
            summaries = Summaries.of_counts(-self.width, self.width, unequal - wins, self.n_rows - unequal, wins)
            lower[part], upper[part] = Gaffke.of_summaries(summaries, Schedule()).limits(self.share.u, "two-sided")
        return self._agreeing(places, lower, upper)


@dataclass(frozen=True, eq=False)
class StoredLimits(PairTests):
    lower: Floats
    upper: Floats

    def intervals(self, places: Indices) -> Limits:
        return Limits.holding(self.difference[places], self.lower[places], self.upper[places])


class GaffkeTests(StoredLimits):
    def intervals(self, places: Indices) -> Limits:
        return self._agreeing(places, self.lower[places], self.upper[places])


def count_pairs(n_columns: int) -> int:
    return n_columns * (n_columns - 1) // 2


def places_of(first: Indices | int, second: Indices | int, n_columns: int) -> Indices:
    return np.asarray(first * (2 * n_columns - first - 1) // 2 + second - first - 1)


def check_pairs_fit(table: Table) -> None:
    if table.shape[1] > MOST_COLUMNS:
        raise ValueError(
            f"{table.argument} has {table.shape[1]:,} columns, but all pairs can be compared for at most "
            f"{MOST_COLUMNS:,}; use best_set or winner, or pass the leading columns with n_tried={table.shape[1]}"
        )


def pair_tests(sample: Sample) -> PairTests:
    """The entries must have been checked."""
    n, m = sample.table.shape
    share, work = equally(sample.alpha, 2 * max(1, count_pairs(sample.n_compared))), count_pairs(m) * n
    if m == 1 or not sample.plain_rows or sample.resamples:
        return _column_by_column(sample, share)
    with sample.schedule.job(work, work * costs.POWER_SUMS) as job:
        return _sign_tests(sample, share, job) or _gaffke_tests(sample, share, job)


def _sign_tests(sample: Sample, share: Share, job: Job) -> SignTests | None:
    """None unless every entry is an end of the support. Gaffke's test is then the sign test, declared or not."""
    (n, m), (low, high, _) = sample.table.shape, declared(sample.table, sample.support)
    difference, pvalues, disagreements = np.zeros((3, count_pairs(m)))
    if not kernels.sign_tests(sample.table.source(), low, high, difference, pvalues, disagreements, job.crew()):
        return None
    return SignTests(difference, _doubled(pvalues), difference > 0, share, disagreements, n_rows=n, width=high - low)


def _gaffke_tests(sample: Sample, share: Share, job: Job) -> GaffkeTests:
    (n, m), (low, high, _) = sample.table.shape, declared(sample.table, sample.support)
    difference, pvalues, lower, upper = np.empty((4, count_pairs(m)))
    outputs = difference, pvalues, lower, upper
    small, gaps = count_pairs(m) * n <= MOST_REFINED_ENTRIES, sample.nan_policy == "omit"
    undecided = share.level, 2 * share.level  # by Holm's rule, which can reject only half the claims
    fourth_order = n >= FOURTH_ORDER_ROWS and m >= FOURTH_ORDER_COLUMNS and not (small or gaps)
    kernels.gaffke_tests(
        sample.table.source(), low, high, gaps, share.u, *undecided, small, fourth_order, *outputs, job.crew()
    )
    return GaffkeTests(difference, _doubled(pvalues), difference > 0, share, lower, upper)


def _column_by_column(sample: Sample, share: Share) -> StoredLimits:
    """With each column as the baseline in turn, test for the others' being above it. So a pair is met twice."""
    m, one_sided = sample.table.shape[1], sample._replace(side="lower", schedule=sample.schedule.quiet())
    difference, pvalues, lower, upper = np.empty((4, count_pairs(m)))
    first_above = np.empty(count_pairs(m), dtype=np.bool_)
    tallies = _strata_tallies(sample)
    with sample.schedule.job(m, 0) as job:
        for j in range(m):
            if tallies:
                found, above = tallies.against(j, share)
            else:
                found, above = bound_for(one_sided.against(j)).limits_and_pvalues(share)
            as_first, as_second = places_of(j, np.arange(j + 1, m), m), places_of(np.arange(j), j, m)
            upper[as_first], pvalues[as_first] = -found.lower[j + 1 :], above[j + 1 :]
            difference[as_second], lower[as_second] = found.mean[:j], found.lower[:j]
            first_above[as_second] = above[:j] < pvalues[as_second]
            pvalues[as_second] = np.minimum(above[:j], pvalues[as_second])
            job.advance(1)
    return StoredLimits(difference, _doubled(pvalues), first_above, share, lower, upper)


def _strata_tallies(sample: Sample) -> StrataTallies | None:
    if sample.strata is None or sample.resamples or sample.missing_shares is not None:
        return None
    low, high, _ = declared(sample.table, sample.support)
    return StrataTallies.of(sample.table, sample.strata, low, high, sample.schedule)


def _doubled(pvalues: Floats) -> Floats:
    """In place, from the likelier side to both. One that underflowed is raised, since it may meet a huge factor."""
    pvalues *= 2
    return np.clip(pvalues, 2 * np.finfo(np.float64).tiny, 1, out=pvalues)


# From the tests of all pairs to who beats whom, and to ranks. docs/theory/ranks.md has the proofs.


class Ranks(NamedTuple):
    beats: Bools
    best: Integers
    worst: Integers


def rank(tests: PairTests, n_columns: int, alpha: float, higher_is_better: bool) -> Ranks:
    """One Holm procedure over the claims "i is ahead of j", for all ordered pairs, so that directions are proved."""
    n_claims = float(min(tests.share.n_events, sys.float_info.max))  # no p-value is small enough to pass at that count
    first_better = tests.first_above if higher_is_better else ~tests.first_above
    # The p-values are those of each pair's likelier claim, doubled, so alpha is doubled too.
    beats = _matrix(tests.pvalues <= holm_threshold(tests.pvalues, n_claims, 2 * alpha), first_better, n_columns)
    return Ranks(beats=beats, best=1 + beats.sum(axis=0), worst=n_columns - beats.sum(axis=1))


def _matrix(decided: Bools, first_better: Bools, n_columns: int) -> Bools:
    """True at [i, j] if their pair is decided for i."""
    matrix = np.zeros((n_columns, n_columns), dtype=np.bool_)
    above_diagonal = ~np.tri(n_columns, dtype=np.bool_)
    matrix[above_diagonal] = decided & first_better
    matrix.T[above_diagonal] = decided & ~first_better
    return matrix
