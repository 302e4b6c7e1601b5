"""How good the column with the best score really is."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from ..._core import checks
from ..._core.parallel import Schedule
from ..._core.partitions import RowLabels
from ..._core.public import public
from ..._core.results import FINITE_SAMPLE, TabularResult
from ..._core.sums import check_column_copy_fits
from ..._core.types import Array, MeanNanPolicy, Seed, Side, Support, TableLike
from .._multiple import equally
from .bounds import Bound, RowBound, bound_for
from .limits import on_data_scale, wins_and_losses
from .sample import Sample, read_sample, refuse_one_score_each
from .winner_weights import Contest, check_rivals_fit, packed_rivals, simulated_limit, softmax_limit

WinnerMethod: TypeAlias = Literal["auto", "softmax", "simulated", "union"]

# The choice may rest on the shape alone: the better of two methods is not covered.
FEWEST_SIMULATED_COLUMNS = 100  # with fewer, near-copies are too few to repay the noise of a simulation
MOST_SIMULATED_ENTRIES = 2**28  # the simulation keeps a bit for each: 32 MB
SEPARATE_STATEMENTS = (
    "The confidence limits, and the limit on how far the winner is behind the truly best column (regret), are "
    "separate statements, each at level alpha."
)
AVERAGES_OVER_SEED = "The guarantee averages over the seed: use a fresh one, and never keep the best of several runs."


@public
@dataclass(frozen=True, eq=False, repr=False)
class Winner(TabularResult):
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

    _example_test = "result.lower > 0.9"

    def _columns(self) -> dict[str, Array]:
        return {name: np.array([getattr(self, name)]) for name in ("mean", "lower", "upper", "regret")}

    _printed_columns = _columns

    def _labels(self) -> list[Hashable]:
        return [self.index if self.name is None else self.name]

    def _title(self) -> str:
        return (
            f"The winner of {self.n_columns:,} columns on {self.n_samples:,} rows, "
            f"{'higher' if self.higher_is_better else 'lower'} is better, alpha={self.alpha:g} "
            f"({self.method}; {self.guarantee})"
        )


@public
def winner(
    values: TableLike,
    *,
    higher_is_better: bool,
    method: WinnerMethod = "auto",
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (0, 1),
    nan_policy: MeanNanPolicy = "raise",
    groups: RowLabels | None = None,
    strata: RowLabels | None = None,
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
    sample = read_sample(
        values,
        takes_dask=False,
        alpha=alpha,
        side=side,
        support=support,
        nan_policy=nan_policy,
        groups=groups,
        strata=strata,
        n_tried=n_tried,
        rng=checks.generator(rng),
        schedule=Schedule(workers, progress=progress),
    )
    table = sample.table
    refuse_one_score_each(sample)
    check_column_copy_fits(table)
    if checks.choice("method", method, get_args(WinnerMethod)) == "simulated":
        check_rivals_fit(table)
    bound = bound_for(sample)
    method, column = _settled_method(method, bound), _best_column(bound, direction)
    differences, regret = _against_winner(sample, column, direction)
    lower, upper = _winner_limits(bound, differences, column, method, direction)
    return Winner(
        index=column,
        name=None if table.names is None else table.names[column],
        mean=min(max(float(bound.mean[column]), lower), upper),  # the mean and the limits are rounded apart
        lower=lower,
        upper=upper,
        regret=regret,
        method=method,
        guarantee=FINITE_SAMPLE,
        alpha=sample.alpha,
        side=side,
        higher_is_better=bool(higher_is_better),
        n_samples=table.shape[0],
        n_columns=table.shape[1],
        notes=(*bound.notes(), SEPARATE_STATEMENTS, *([AVERAGES_OVER_SEED] if method == "simulated" else [])),
    )


def _winner_limits(
    bound: Bound, differences: Bound, column: int, method: WinnerMethod, direction: int
) -> tuple[float, float]:
    """The lower and the upper. `direction` is 1 if higher is better, and otherwise -1."""
    sample = bound.sample
    # Picking flatters the winner, so only the limit on its bad side, the cautious one, pays for the choice.
    cautious_side, hopeful_side = ("lower", "upper")[::direction]
    cautious, hopeful = (bound.low, bound.high)[::direction]
    if sample.side != hopeful_side:
        if method == "union":
            cautious = bound.limits_alone(cautious_side, sample.union_level())[column]
        else:
            assert isinstance(bound, RowBound) and isinstance(differences, RowBound)
            cautious = _weighted_limit(bound, differences, column, method, direction)
    if sample.side != cautious_side:
        # The truly best column's own limit holds, and its mean is at least as good as the winner's.
        # Among columns that were picked, even the best is not fixed in advance, and all that were tried are paid for.
        own_limits = bound.limits_alone(hopeful_side, equally(sample.alpha, sample.n_sides * (sample.n_tried or 1)))
        hopeful = own_limits.max() if direction > 0 else own_limits.min()
    return (float(cautious), float(hopeful)) if direction > 0 else (float(hopeful), float(cautious))


def _settled_method(method: WinnerMethod, bound: Bound) -> WinnerMethod:
    obstacle = _obstacle_to_weights(bound)
    if method == "auto":
        n, m = bound.sample.table.shape
        if obstacle:
            return "union"
        return "simulated" if m >= FEWEST_SIMULATED_COLUMNS and n * m <= MOST_SIMULATED_ENTRIES else "softmax"
    if method != "union" and obstacle:
        raise ValueError(f'method={method!r} {obstacle}; otherwise use method="union"')
    return method


def _obstacle_to_weights(bound: Bound) -> str | None:
    """Learned weights are proved only for complete, i.i.d., two-valued rows."""
    if bound.sample.nan_policy != "raise":
        return 'needs complete rows, with nan_policy="raise"'
    if not bound.sample.plain_rows:
        return "needs i.i.d. rows, with no groups or strata"
    if bound.sample.n_tried is not None:
        return "needs every column that was tried, with no n_tried"
    if not bound.two_valued:
        return 'needs two-valued scores, declared by a bool or integer dtype of values or by support="binary"'
    return None


def _best_column(bound: Bound, direction: int) -> int:
    """The first with the best sample mean; or, with gaps, the best limit, since a mean of few entries says little."""
    if not bound.informative.any():
        raise ValueError("every entry of values is missing, so no column is the winner")
    assured = bound.assured_means(direction)
    return int(np.argmax(np.where(bound.informative, direction * bound.mean if assured is None else assured, -np.inf)))


def _against_winner(sample: Sample, column: int, direction: int) -> tuple[Bound, float]:
    """Each column's difference from the winner, and the limit on the regret.

    Only the m - 1 limits of the truly best column, against each possible winner, need to hold. So the winner costs
    no more than a baseline chosen in advance. That fails if the columns were picked: then all pairs are paid for.
    """
    paired = sample._replace(side="upper" if direction > 0 else "lower").against(column, quick_strata=False)
    differences = bound_for(paired)
    limits = differences.limits(equally(sample.alpha, paired.n_compared * (sample.n_tried or 1)))
    return differences, max(0.0, float((limits.upper if direction > 0 else -limits.lower).max()))


def _weighted_limit(bound: RowBound, differences: RowBound, column: int, method: WinnerMethod, direction: int) -> float:
    """The cautious limit. A column is right where it has the better of the two values."""
    sample, sums = bound.sample, bound.sums.take(np.array([column]))
    above, below = wins_and_losses(differences.sums)
    if direction > 0:
        right_value, n_errors, wins, losses = sums.high, sums.y[0], below, above
    else:
        right_value, n_errors, wins, losses = sums.low, sums.x[0], above, below
    u = equally(sample.alpha, sample.n_sides).u
    contest = Contest(column, n_rows=sample.table.shape[0], n_errors=round(n_errors), wins=wins, losses=losses, u=u)

    if not contest.weight_matters:
        error_rate = contest.uncorrected_limit()
    elif method == "softmax":
        error_rate = softmax_limit(contest)
    else:
        rivals = packed_rivals(sample.table, contest, right_value)
        error_rate = simulated_limit(contest, rivals, sample.rng, sample.schedule)
    if direction > 0:
        return float(on_data_scale(sums, error_rate, math.inf).lower[0])
    return float(on_data_scale(sums, math.inf, error_rate).upper[0])
