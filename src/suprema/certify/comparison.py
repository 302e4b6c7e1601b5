"""Every column against one baseline."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._engine import checks
from .._engine.docstrings import with_shared_parameters
from .._engine.partitions import Labels
from .._engine.schedule import Schedule
from .._engine.types import Array, Floats, MeanNanPolicy, Seed, Side, Support, TableLike
from .._engine.underflow import allows_underflow
from .._inference.baselines import Baseline, BaselineLike
from .._inference.families import Family
from .._inference.inputs import read_rows
from .._inference.intervals import Intervals
from .._inference.notes import spelled_count
from .._inference.options import BlockLength, Options, PairedMethod
from .._inference.plan import plan
from .results import Bounds

if TYPE_CHECKING:
    from concurrent.futures import Executor


@with_shared_parameters
@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Bounds[Floats]):
    """Each column's mean minus the baseline's, with confidence limits and p-values, from `compare`.

    The confidence limits are one statement at level `alpha`, and the p-values another.

    Attributes
    ----------
    mean : ndarray
        Each column's sample mean minus the baseline's.
    lower, upper : ndarray
        Confidence limits on the true differences, for all the columns at once.
    pvalues : ndarray
        Already adjusted for all the comparisons, so compare them with `alpha` itself. A small two-sided one shows that
        a column differs from the baseline. Only limits that exclude 0 also prove in which direction.
    baseline : str
        What was subtracted, in words.
    all_pairs : bool
        True if `alpha` was also shared with pairs that are not shown, so that the baseline may be picked by its score.
    block_length : int
        How many consecutive rows the bootstrap kept together.
    n_rows : ndarray or None
        The number of rows in each comparison, if `nan_policy` allows gaps.
    :fields: names, method, guarantee, alpha, side, n_samples, notes

    Examples
    --------
    >>> import suprema as sp
    >>> sp.compare([True] * 5, [False] * 5, side="lower", prespecified=True).pvalues
    array([0.03125])
    """

    pvalues: Floats
    block_length: int
    baseline: str = "the baseline"
    all_pairs: bool = False

    def _columns(self) -> dict[str, Array]:
        return super()._columns() | {"pvalue": self.pvalues}

    def _subject(self, m: int) -> str:
        return f"Differences from {self.baseline}"


@allows_underflow
@with_shared_parameters
def compare(
    values: TableLike,
    baseline: BaselineLike,
    *,
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (0, 1),
    method: PairedMethod = "auto",
    prespecified: bool = False,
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
) -> Comparison:
    """Give confidence limits on every column's mean minus a baseline's, all at once, with adjusted p-values.

    Rows are paired, so models that rarely disagree are told apart early.

    Parameters
    ----------
    values : table
        A row per example and a column per model.
    baseline : name, array or number
        A column's name, one value per row, or a constant. A number is never a position, and one that is
        also a column's label is refused. A pandas series is matched to the rows of `values` by its index.
    :shared: alpha
    side : {"two-sided", "lower", "upper"}
        "lower" gives lower confidence limits and tests "above the baseline"; "upper" is the reverse.
    :shared: support
    method : {"auto", "gaffke", "bootstrap"}
        "auto" is a finite-sample theorem: "gaffke", whose p-value on 0/1 scores is the sign test's, or a weighted
        bound for `strata` and unequal `groups`. "bootstrap" is asymptotic; it gains from correlated columns, and takes
        `support=(-inf, inf)` and `block_length`, but no missing entries, `strata` or `n_tried`.
    prespecified : bool, default False
        True declares that the baseline was chosen before the rows were seen, which gives narrower limits.
    :shared: nan_policy/means, groups, strata, n_tried, block_length
    n_draws : int, default 2048
        Sign vectors for the bootstrap to draw.
    :shared: rng, workers, executor, progress

    Returns
    -------
    Comparison
        `mean`, `lower`, `upper` and `pvalues`, with an entry per column. The limits are one statement at level
        `alpha`, and the p-values another.

    Raises
    ------
    ValueError
        If an entry is missing or outside `support`, if `baseline` is no column or does not match the rows, if the
        labels do not match them, or if no theorem covers the options together.

    See Also
    --------
    best_set : The columns that could be the best.

    Notes
    -----
    The rows must be independent draws from one population, unless `groups`, `strata` or `block_length` say otherwise.
    The columns must be fixed before the rows were seen.

    By default the baseline may be picked by its score, provided that `values` holds all that it was picked from. For
    that, alpha is shared among all ordered pairs of models. Two models on two sides pay nothing for it.

    Examples
    --------
    >>> import numpy as np, suprema as sp
    >>> rows = np.arange(500)
    >>> old, new = rows < 400, (2 <= rows) & (rows < 412)  # 12 wins, 2 losses
    >>> result = sp.compare(new, old, side="lower", prespecified=True)
    >>> result.lower.round(4), result.pvalues.round(4)
    (array([0.0061]), array([0.0065]))
    """
    options = Options(
        alpha=alpha,
        side=side,
        support=support,
        method=method,
        nan_policy=nan_policy,
        n_tried=n_tried,
        block_length=block_length,
        n_draws=n_draws,
        rng=rng,
        schedule=Schedule(workers, executor, progress),
    )
    prespecified = checks.flag("prespecified", prespecified)
    table, options = read_rows(values, options, groups, strata, takes_dask=True)
    family, calibration = plan("compare", options, table, Baseline.of(baseline, values, table, prespecified, support))
    family.baseline.refuse_unpaired(table, family.n_rows, options.support)
    intervals, pvalues = calibration.intervals_and_pvalues()
    return Comparison(
        *intervals,
        names=table.names,
        method="paired" if calibration.name == "union" and family.baseline.table is not None else calibration.name,
        guarantee=calibration.guarantee,
        alpha=options.alpha,
        side=side,
        n_samples=table.shape[0],
        notes=(*calibration.notes(), *_baseline_notes(family), *_step_down_notes(intervals, pvalues, options)),
        n_rows=family.n_rows,
        pvalues=pvalues,
        block_length=family.units.block_length,
        baseline=family.baseline.description,
        all_pairs=family.all_pairs,
    )


def _step_down_notes(intervals: Intervals, pvalues: Floats, options: Options) -> tuple[str, ...]:
    count = np.count_nonzero((pvalues <= options.alpha) & (intervals.lower <= 0) & (intervals.upper >= 0))
    if count == 0 or len(pvalues) == 1:
        return ()
    which = "1 column has" if count == 1 else f"{count:,} columns have"
    direction = " Such a p-value shows a difference, but not its direction." if options.n_sides == 2 else ""
    return (
        f"{which} a p-value of at most {options.alpha:g} but limits that include 0. The p-values step down (Holm): "
        f"each rejection frees its share of alpha for the others. Limits cannot reuse alpha in that way.{direction}",
    )


def _baseline_notes(family: Family) -> tuple[str, ...]:
    if family.all_pairs:
        return (
            f"Alpha is shared among all pairs of the {spelled_count(family.n_compared + 1)} models, in case the "
            "baseline was picked for its score. If it was chosen before looking, pass prespecified=True.",
        )
    if family.baseline.table is None or family.baseline.prespecified:
        return ("Assumes that the baseline was chosen before looking.",)
    return ()
