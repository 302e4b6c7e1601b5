"""How good the column with the best score really is."""

from collections.abc import Hashable
from dataclasses import dataclass

from .._engine import checks
from .._engine.display import Printable, Report, name_of
from .._engine.docstrings import with_shared_parameters
from .._engine.moments import check_column_copy_fits
from .._engine.partitions import Labels
from .._engine.schedule import Schedule
from .._engine.types import MeanNanPolicy, Seed, Side, Support, TableLike
from .._engine.underflow import allows_underflow
from .._inference.inputs import read_rows, refuse_one_score_each
from .._inference.notes import FINITE_SAMPLE
from .._inference.options import Options
from .._inference.winner.limits import WinnerMethod, winner_limits

SEPARATE_STATEMENTS = (
    "The confidence limits, and the limit on how far the winner is behind the truly best column (regret), are "
    "separate statements, each at level alpha."
)
AVERAGES_OVER_SEED = "The guarantee averages over the seed: use a fresh one, and never keep the best of several runs."


@with_shared_parameters
@dataclass(frozen=True, eq=False, repr=False)
class Winner(Printable):
    """The column with the best sample mean, and what can be said of its true mean although it was picked afterwards.

    Attributes
    ----------
    index : int
        Its position. Of columns that tie, the first wins.
    name : hashable or None
        Its name, if the table has names.
    mean : float
        Its sample mean, which flatters it.
    lower, upper : float
        Confidence limits on its true mean. They cover the best true mean of all the columns too.
    regret : float
        A confidence limit on how far its true mean is behind the best one. 0 shows that no column is better.
    method : {"softmax", "simulated", "union"}
        How the choice was paid for.
    n_columns : int
        The number of columns that it was picked from.
    :fields: guarantee, alpha, side, higher_is_better, n_samples, notes

    Examples
    --------
    >>> import suprema as sp
    >>> sp.winner({"old": [True, False] * 20, "new": [True] * 40}, higher_is_better=True).name
    'new'
    """

    index: int
    name: Hashable | None
    mean: float
    lower: float
    upper: float
    regret: float
    method: str
    guarantee: str
    alpha: float
    side: Side
    higher_is_better: bool
    n_samples: int
    n_columns: int
    notes: tuple[str, ...]

    def _report(self) -> Report:
        title = (
            f"The winner of {self.n_columns:,} columns on {self.n_samples:,} rows, "
            f"{'higher' if self.higher_is_better else 'lower'} is better, alpha={self.alpha:g} "
            f"({self.method}; {self.guarantee})"
        )
        name = str(self.index) if self.name is None else name_of([self.name], 0)
        row = [name, self.mean, self.lower, self.upper, self.regret]
        return Report(title, [row], ["column", "mean", "lower", "upper", "regret"], self.notes)


@allows_underflow
@with_shared_parameters
def winner(
    values: TableLike,
    *,
    higher_is_better: bool,
    method: WinnerMethod = "auto",
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (0, 1),
    nan_policy: MeanNanPolicy = "raise",
    groups: Labels | None = None,
    strata: Labels | None = None,
    n_tried: int | None = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
) -> Winner:
    """Pick the column with the best sample mean, and give confidence limits on its true mean.

    The best of many scores is too good, so an ordinary interval for it misses far too often. Bonferroni's correction
    cures that by paying for every column in full. On 0/1 scores this call pays little for columns that are far
    behind or are near-copies of each other, and is still a theorem at any sample size.

    Parameters
    ----------
    values : table
        A row per example and a column per model. Pass every model that you tried, or else give `n_tried`.
    :shared: higher_is_better
    method : {"auto", "softmax", "simulated", "union"}
        "softmax" discounts the columns that are far behind, and is deterministic. "simulated" discounts near-copies
        too, and is random. Both need complete, independent rows of two-valued scores, declared by a bool or integer
        dtype or by ``support="binary"``. "union" is Bonferroni's correction, for any scores. "auto" takes "simulated"
        from 100 columns on, up to 2**28 entries, and otherwise "softmax"; or "union" where those do not apply.
        Choose before you look: the best of several methods is not covered.
    :shared: alpha, side, support, nan_policy/means, groups, strata, n_tried, rng, workers, progress

    Returns
    -------
    Winner
        `index`, `name` and `mean`; the confidence limits `lower` and `upper`; and `regret`, a confidence limit on how
        far the winner's true mean is behind the best. The limits and the regret each hold with probability
        1 - `alpha`.

    Raises
    ------
    ValueError
        If an entry is missing or outside `support`, or if `method` is not proved for such data.

    See Also
    --------
    best_set : The columns that could be the best.
    simultaneous_bounds : Confidence limits for every column.

    Notes
    -----
    The rows must be independent draws from one population, and the columns fixed before the rows were seen.
    With `groups`, `strata`, `n_tried` or missing entries, the method is "union". With missing entries, the winner is
    the column that is surely best: the one with the best confidence limit on its bad side. With `n_tried`, the best
    true mean is that of the columns shown.

    The guarantee of "simulated" averages over its random numbers, which move the width by 1 to 3%. Leave `rng` unset,
    or draw a fresh seed and record it. It is not proved for one seed used on every table, and it fails for the best
    of several seeds.

    If all the columns are equally good and independent, nothing can be discounted, and the limit is a tenth to a
    fifth further from the mean than Bonferroni's.

    Examples
    --------
    >>> import numpy as np, suprema as sp
    >>> right = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [60, 25, 5, 10], axis=0)
    >>> best = sp.winner(right, higher_is_better=True, side="lower")
    >>> best.index, best.mean, round(best.lower, 4), best.regret
    (0, 0.85, 0.7743, 0.0)
    """
    direction = 1 if checks.flag("higher_is_better", higher_is_better) else -1
    options = Options(
        alpha=alpha,
        side=side,
        support=support,
        method="union",
        nan_policy=nan_policy,
        n_tried=n_tried,
        rng=checks.generator(rng),
        schedule=Schedule(workers, progress=progress),
    )
    table, options = read_rows(values, options, groups, strata)
    refuse_one_score_each(table, options)
    check_column_copy_fits(table)
    found = winner_limits(table, options, method, direction)
    notes = (*found.family.assumptions(), SEPARATE_STATEMENTS)
    if found.method == "simulated":
        notes = (*notes, AVERAGES_OVER_SEED)
    return Winner(
        index=found.column,
        name=None if table.names is None else table.names[found.column],
        mean=found.mean,
        lower=found.lower,
        upper=found.upper,
        regret=found.regret,
        method=found.method,
        guarantee=FINITE_SAMPLE,
        alpha=options.alpha,
        side=side,
        higher_is_better=bool(higher_is_better),
        n_samples=table.shape[0],
        n_columns=table.shape[1],
        notes=notes,
    )
