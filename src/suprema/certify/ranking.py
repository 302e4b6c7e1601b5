"""A whole leaderboard: every pair of columns, and the ranks that each column could have."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from .._engine import checks
from .._engine.display import Report, best_first, elided, frame, name_of
from .._engine.docstrings import with_shared_parameters
from .._engine.partitions import Labels
from .._engine.schedule import Schedule
from .._engine.table import Table
from .._engine.types import Array, Bools, Floats, Foreign, Integers, MeanNanPolicy, Seed, Support, TableLike
from .._engine.underflow import allows_underflow
from .._inference.baselines import no_row_in_common
from .._inference.families.pairs import PairTests, count_pairs, places_of
from .._inference.holm import holm
from .._inference.inputs import read_rows, refuse_one_score_each
from .._inference.options import BlockLength, Options, PairedMethod
from .._inference.plan import plan_pairs
from .._inference.ranks import rank
from .results import Bounds

if TYPE_CHECKING:
    from concurrent.futures import Executor

HOW_TO_READ = (
    "The limits are one statement at alpha, and the pairs told apart, with the ranks that follow, another. Pairs are "
    "tested on the same rows, so columns whose limits overlap can still be told apart."
)


@with_shared_parameters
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
    _tests: PairTests = field(kw_only=True)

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
        m, n_rows = len(self.mean), np.asarray(self.n_rows)
        columns = super()._columns() | ({"rows": n_rows} if n_rows.min() < self.n_samples else {})

        def row(j: int) -> list[object]:
            best, worst = self.best_rank[j], self.worst_rank[j]
            ranks = str(best) if best == worst else f"{best}-{worst}"
            return [name_of(self.names, j), ranks, *(column[j] for column in columns.values())]

        title = (
            f"Leaderboard of {m:,} columns on {self.n_samples:,} rows, {'higher' if self.higher_is_better else 'lower'}"
            f" is better, alpha={self.alpha:g} ({self.method}; {self.guarantee})"
        )
        told_apart = f"{np.count_nonzero(self.beats):,} of {count_pairs(m):,} pairs are told apart; see .pairs()."
        rows = elided(best_first(self.mean, self.higher_is_better), row)
        return Report(title, rows, ["column", "rank", *columns], (told_apart, HOW_TO_READ, *self.notes))


@allows_underflow
@with_shared_parameters
def leaderboard(
    values: TableLike,
    *,
    higher_is_better: bool,
    method: PairedMethod = "auto",
    alpha: float = 0.05,
    support: Support = (0, 1),
    nan_policy: MeanNanPolicy = "raise",
    groups: Labels | None = None,
    strata: Labels | None = None,
    n_tried: int | None = None,
    block_length: BlockLength = None,
    n_draws: int | None = None,
    rng: Seed = None,
    workers: int | None = None,
    executor: "Executor | None" = None,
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
    options = Options(
        alpha=alpha,
        side="two-sided",
        support=support,
        method=method,
        nan_policy=nan_policy,
        n_tried=n_tried,
        block_length=block_length,
        n_draws=n_draws,
        rng=rng,
        schedule=Schedule(workers, executor, progress),
    )
    table, options = read_rows(values, options, groups, strata)
    refuse_one_score_each(table, options)
    (n, m), (columns, pairs) = table.shape, plan_pairs(options, table)
    intervals, tests = columns.intervals(), pairs.tests()
    _refuse_unpaired(table, tests, columns.family.informative)
    ranks = rank(tests, m, options.alpha, higher_is_better)
    n_rows = columns.family.n_rows
    return Leaderboard(
        *intervals,
        names=table.names,
        method="bootstrap" if options.resamples else "paired",
        guarantee=columns.guarantee,
        alpha=options.alpha,
        side=options.side,
        n_samples=n,
        notes=columns.notes(),
        n_rows=np.full(m, n, dtype=np.int64) if n_rows is None else n_rows,
        best_rank=ranks.best,
        worst_rank=ranks.worst,
        beats=ranks.beats,
        higher_is_better=higher_is_better,
        _tests=tests,
    )


def _refuse_unpaired(table: Table, tests: PairTests, has_entries: Bools) -> None:
    if not np.isnan(tests.difference).any():
        return
    first, second = np.triu_indices(table.shape[1], 1)
    for pair in np.flatnonzero(np.isnan(tests.difference) & has_entries[first] & has_entries[second])[:1].tolist():
        raise no_row_in_common(*(f"column {name_of(table.names, j)}" for j in (first[pair], second[pair])))
