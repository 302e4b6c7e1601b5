"""Sampling in stages, until the means are known well enough."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._core import checks
from .._core.containers import SMALL
from .._core.labels import positions
from .._core.parallel import Schedule
from .._core.public import public
from .._core.results import FINITE_SAMPLE, Report, Result, at_most, elided, frame, range_notes
from .._core.sums import Summaries, moments
from .._core.table import Table, as_table
from .._core.types import Floats, Foreign, Side, Support, TableLike
from ._means.limits import Limits, SumsBound
from ._multiple import equally
from ._planning import planned_stages, relative_epsilon, rows_for_any_data, rows_for_last_stage
from ._results import Bounds

FIRST_BATCH = 32  # rows, which show the columns and their types before the stages are laid out


@public
class Stage(NamedTuple):
    """One look at the data by `progressive_sample`.

    Attributes
    ----------
    n_samples : int
        The number of rows drawn so far.
    alpha : float
        This stage's part of the whole alpha.
    width : float
        The largest distance from a sample mean to its confidence limit.

    Examples
    --------
    >>> import suprema as sp
    >>> sp.progressive_sample(lambda n: [0.5] * n, 0.001, max_samples=100).stages[-1].n_samples
    100
    """

    n_samples: int
    alpha: float
    width: float


@public
@dataclass(frozen=True, eq=False, repr=False)
class ProgressiveSample(Result):
    """The means that `progressive_sample` found, and how many rows they took.

    Attributes
    ----------
    :fields: n_samples
    bounds : Bounds
        Each column's `mean`, and its confidence limits `lower` and `upper`.
    stages : tuple of Stage
        Each look at the data.
    width : float
        With probability 1 - alpha, every sample mean is within this distance of the truth, on the sides asked for.
    epsilon : float
        The distance asked for.
    converged : bool
        Whether `width` is at most `epsilon`. False if `max_samples` came first.
    :fields: guarantee

    Examples
    --------
    >>> import suprema as sp
    >>> sp.progressive_sample(lambda n: [0.5] * n, 0.001, max_samples=100).converged
    False
    """

    n_samples: int
    bounds: Bounds[Floats]
    stages: tuple[Stage, ...]
    width: float
    epsilon: float
    converged: bool
    guarantee: str = FINITE_SAMPLE

    _example_test = "result.converged"

    def to_frame(self) -> Foreign:
        """A pandas frame with a row per stage."""
        return frame({name: [getattr(stage, name) for stage in self.stages] for name in Stage._fields})

    def _report(self) -> Report:
        outcome = "reached" if self.converged else "not reached: max_samples came first"
        width = at_most(self.width)
        title = f"{self.n_samples:,} rows put every mean within {width} (epsilon={self.epsilon:g} {outcome})"
        rows = elided(range(len(self.stages)), lambda k: [k + 1, *self.stages[k]])
        return Report(title, rows, ["stage", *Stage._fields], self.bounds.notes)


@public
def progressive_sample(
    draw: Callable[[int], TableLike],
    epsilon: float,
    *,
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (0, 1),
    max_samples: int = 10**9,
    workers: int | None = None,
    progress: bool = False,
) -> ProgressiveSample:
    """Draw rows in stages until every column's sample mean is within `epsilon` of its true mean.

    Columns that vary little need few rows, so it often stops long before `sample_size` would. Only running summaries
    are kept.

    Parameters
    ----------
    draw : callable
        ``draw(n)`` returns n fresh rows as any table, sparse too. Named columns are matched by name.
    epsilon : float
        The largest error that you accept, on the data's own scale.
    :shared: alpha, side, support
    max_samples : int, default 10**9
        Stop here at the latest, and report the error reached.
    :shared: workers, progress

    Returns
    -------
    ProgressiveSample
        The means and their confidence limits in `bounds`, the `n_samples` used, and whether it `converged`.

    Raises
    ------
    TypeError
        If `draw` is not callable.
    ValueError
        If a batch has the wrong shape or an entry that is missing or outside `support`, or if `draw` repeats itself, as
        it does when it sets a fixed seed.

    Notes
    -----
    The rows must be independent draws from one population, so sample a table with replacement. The stages are fixed in
    advance, grow by 15% and share `alpha`, so the bounds hold wherever it stops.

    Examples
    --------
    >>> import numpy as np, suprema as sp
    >>> rng = np.random.default_rng(0)
    >>> result = sp.progressive_sample(lambda n: rng.random((n, 50)) < 0.02, 0.01)
    >>> result.converged, result.n_samples < sp.sample_size(0.01, n_functions=50) / 4
    (True, True)
    """
    alpha, n_sides = checks.level(alpha), checks.n_sides(side)
    epsilon = checks.number("epsilon", epsilon, 0, strict=True)
    max_samples, schedule = checks.count("max_samples", max_samples), Schedule(workers)
    if not callable(draw):
        raise TypeError(
            f"draw must be a function that returns n fresh rows, not a {type(draw).__name__}; "
            "to sample a table, pass lambda n: table[rng.integers(0, table.shape[0], n)]"
        )
    enough_for_one = rows_for_any_data(relative_epsilon(epsilon, support), equally(alpha, n_sides).u)
    running = RunningSums(draw, min(FIRST_BATCH, max_samples, enough_for_one), support, schedule)
    sums = running.sums
    m, relative, two_valued = len(sums.n), epsilon / (sums.high - sums.low), bool(sums.two_valued.all())
    last = min(max_samples, rows_for_last_stage(relative, alpha, n_sides * m, two_valued))
    planned, stages = planned_stages(relative, alpha, m, running.n, last), []
    with Schedule(progress=progress).job(planned[-1][0], 0) as job:
        for size, stage_alpha in planned:
            job.advance(size - running.n)
            running.extend_to(size)
            limits = running.limits(equally(stage_alpha, n_sides * m).u, side)
            stages.append(Stage(n_samples=size, alpha=stage_alpha, width=limits.widest_gap(side)))
            if stages[-1].width <= epsilon:
                break
    n, _, width = stages[-1]
    bounds = Bounds(
        *limits,
        names=running.names,
        method="clopper-pearson" if two_valued else "gaffke",
        guarantee=FINITE_SAMPLE,
        alpha=alpha,
        side=side,
        n_samples=n,
        notes=range_notes(sums.low, sums.high, gaps=False, two_valued=two_valued),
    )
    return ProgressiveSample(n, bounds, stages=tuple(stages), width=width, epsilon=epsilon, converged=width <= epsilon)


# Drawing rows in batches, and keeping only their sums.

BATCH_ENTRIES = 4 * SMALL  # asked of `draw` at once, which bounds the memory


class RunningSums:
    """The moments of all rows drawn so far, with Gaffke's summaries unless every column is declared two-valued."""

    def __init__(self, draw: Callable[[int], TableLike], first: int, support: Support, schedule: Schedule):
        self.draw, self.schedule, self.support = draw, schedule, support
        table = self._batch(first)
        self.n, self.names, self.sums = first, table.names, moments(table, support, schedule)
        self.support = support if isinstance(support, str) else (self.sums.low, self.sums.high)
        self.repeats = RepeatCheck(table)
        if not self.sums.two_valued.all():
            self.sums.summaries = Summaries.of_table(table, self.sums.low, self.sums.high, schedule)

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

    def limits(self, u: float, side: Side) -> Limits:
        """Limits that each fail with probability at most exp(-u)."""
        return Limits.holding(self.sums.mean, *SumsBound(self.sums, same_law=True).limits(u, side))

    def extend_to(self, size: int) -> None:
        while self.n < size:
            table = self._in_first_order(self._batch(min(size - self.n, max(1, int(BATCH_ENTRIES / self.row_size)))))
            more = moments(table, self.support, self.schedule)
            if (self.sums.two_valued & ~more.two_valued).any():
                raise TypeError(f"{table.argument} returned floats after bools or integers; keep to one dtype")
            self.repeats.check(table)
            if self.sums.summaries is not None:
                more.summaries = Summaries.of_table(table, self.sums.low, self.sums.high, self.schedule)
            self.sums, self.n = self.sums.merged(more), self.n + table.shape[0]


# Noticing a `draw` that returns the same rows again, as one with a fixed seed does.

# Enough of each batch to hold a few rare events, yet far less work than drawing it.
KEPT_ENTRIES = 2**15
KEPT_COLUMNS = 128
KEPT_BATCHES = 64  # a cycle of seeds is noticed up to this length
# Batch b is refused at odds of ODDS * b**2 against chance. Summed over b and both kinds of fingerprint, i.i.d.
# rows are refused with probability under 2 * (pi**2 / 6) / ODDS, which is 0.00033.
ODDS = 1e4


def _log_orderings(rows: Floats) -> float:
    """The logarithm of the number of distinct orders of `rows`; 0 if equal ones were put together, as by a sort."""
    from scipy.special import gammaln

    counts = np.unique(rows, return_counts=True)[1]
    n_runs = 1 + np.count_nonzero(rows[1:] != rows[:-1])
    if n_runs == len(counts) < len(rows):
        return 0.0
    return math.lgamma(len(rows) + 1) - float(gammaln(counts + 1).sum())


class FirstRows:
    """How recent batches started, as a number per row, and the odds that they match by more than chance.

    Given which i.i.d. rows a batch starts with, all their orders are equally likely. So they match an earlier
    start with probability at most 1 / orderings, whatever their law: constant rows have one order, and are no
    evidence. The odds of successive matches multiply, and by Ville's inequality their product ever reaches K
    with probability at most 1 / K.
    """

    def __init__(self) -> None:
        self.earlier: deque[bytes] = deque(maxlen=KEPT_BATCHES)
        self.n_batches, self.log_odds = 0, 0.0

    def repeats(self, rows: Floats) -> bool:
        start = rows.tobytes()
        matches = [min(len(start), len(old)) for old in self.earlier if start.startswith(old) or old.startswith(start)]
        if matches:
            evidence = _log_orderings(rows[: max(matches) // rows.itemsize]) - math.log(len(self.earlier))
            self.log_odds = max(0.0, self.log_odds + evidence)
        else:
            self.log_odds = 0.0
        self.earlier.append(start)
        self.n_batches += 1
        return self.log_odds > math.log(ODDS * self.n_batches**2)


class RepeatCheck:
    """Watches whole rows, and the first column alone: drawn column by column from one seed, only that repeats."""

    def __init__(self, first: Table):
        m = first.shape[1]
        self.columns = slice(None, None, 1 if first.sparse else math.ceil(m / KEPT_COLUMNS))
        n_kept = len(range(m)[self.columns])
        self.weights = np.cos(np.arange(n_kept)) / n_kept  # different rows seldom get one weighted sum
        self.n_rows = KEPT_ENTRIES // min(n_kept, KEPT_COLUMNS)
        self.rows, self.first_column = FirstRows(), FirstRows()
        self.check(first)

    def check(self, batch: Table) -> None:
        head = batch.rows(slice(self.n_rows)).take(self.columns)
        with np.errstate(under="ignore"):
            # Not BLAS, in which the rounding of a row depends on the size of the batch.
            if head.sparse:
                sums = head.data @ self.weights
            else:
                sums = np.multiply(head.dense(), self.weights, order="C").sum(1)
        if self.rows.repeats(sums) or (batch.shape[1] > 1 and self.first_column.repeats(head.column(0))):
            raise ValueError(
                f"{batch.argument} starts with the same rows as an earlier batch, so the rows are not fresh. "
                "Is it seeded on every call? Make one rng = np.random.default_rng(seed) outside draw, and use it "
                "inside, as in lambda n: frame.sample(n, replace=True, random_state=rng)"
            )
