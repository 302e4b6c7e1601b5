"""The winner's report, from the families of its columns and of their differences."""

import math
from dataclasses import replace
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from ..._engine import checks
from ..._engine.table import Table
from .. import spending
from ..baselines import Baseline
from ..calibrations import Union
from ..distinct import wins_and_losses
from ..families import Family, Slabwise
from ..families.bounded import Bounded
from ..intervals import on_data_scale
from ..options import Options
from ..plan import plan
from .contest import Contest
from .rivals import check_rivals_fit, packed_rivals
from .simulated import simulated_limit
from .softmax import softmax_limit

WinnerMethod: TypeAlias = Literal["auto", "softmax", "simulated", "union"]

# The choice may rest on the shape alone: the better of two methods is not covered.
FEWEST_SIMULATED_COLUMNS = 100  # with fewer, near-copies are too few to repay the noise of a simulation
MOST_SIMULATED_ENTRIES = 2**28  # the simulation keeps a bit for each: 32 MB


class WinnerLimits(NamedTuple):
    column: int
    mean: float
    lower: float
    upper: float
    regret: float
    method: str
    family: Family


def winner_limits(table: Table, options: Options, method: WinnerMethod, direction: int) -> WinnerLimits:
    """`direction` is 1 if higher is better, and otherwise -1. `options` are those of a union over the columns."""
    checks.choice("method", method, get_args(WinnerMethod))
    if method == "simulated":
        check_rivals_fit(table)
    family, union = plan("simultaneous", options, table)
    assert isinstance(family, Bounded | Slabwise)
    method = _settled_method(method, family)
    column = _best_column(family, direction)
    differences, regret = _against_winner(table, options, column, direction)

    # Picking flatters the winner, so only the limit on its bad side, the cautious one, pays for the choice.
    cautious_side, hopeful_side = ("lower", "upper") if direction > 0 else ("upper", "lower")
    cautious, hopeful = (family.row_sums.low, family.row_sums.high)[::direction]
    if options.side != hopeful_side:
        if method == "union":
            cautious = getattr(union.intervals(), cautious_side)[column]
        else:
            assert isinstance(family, Bounded)
            assert isinstance(differences, Bounded)
            cautious = _weighted_limit(family, differences, column, method, direction)
    if options.side != cautious_side:
        # The truly best column's own limit holds, and its mean is at least as good as the winner's.
        # Among columns that were picked, even the best is not fixed in advance, and all that were tried are paid for.
        share = spending.equally(options.alpha, options.n_sides * (options.n_tried or 1))
        own_limits = getattr(family.intervals(share), hopeful_side)
        hopeful = own_limits.max() if direction > 0 else own_limits.min()
    lower, upper = (float(cautious), float(hopeful))[::direction]
    mean = min(max(float(family.mean[column]), lower), upper)  # the family rounds its mean and its limits apart
    return WinnerLimits(column, mean, lower, upper, regret, method, family)


def _settled_method(method: WinnerMethod, family: Bounded | Slabwise) -> WinnerMethod:
    obstacle = _obstacle_to_weights(family)
    if method == "auto":
        n, m = family.units.rows.shape
        if obstacle:
            return "union"
        return "simulated" if m >= FEWEST_SIMULATED_COLUMNS and n * m <= MOST_SIMULATED_ENTRIES else "softmax"
    if method != "union" and obstacle:
        raise ValueError(f'method={method!r} {obstacle}; otherwise use method="union"')
    return method


def _obstacle_to_weights(family: Bounded | Slabwise) -> str | None:
    """Learned weights are proved only for complete, i.i.d., two-valued rows."""
    if family.options.nan_policy != "raise":
        return 'needs complete rows, with nan_policy="raise"'
    if not family.options.plain_rows:
        return "needs i.i.d. rows, with no groups or strata"
    if family.options.n_tried is not None:
        return "needs every column that was tried, with no n_tried"
    if not family.row_sums.two_valued.all():
        return 'needs two-valued scores, declared by a bool or integer dtype of values or by support="binary"'
    return None


def _best_column(family: Family, direction: int) -> int:
    """The first with the best sample mean; or, with gaps, the best limit, since a mean of few entries says little."""
    if not family.informative.any():
        raise ValueError("every entry of values is missing, so no column is the winner")
    assured = family.assured_means(direction)
    return int(
        np.argmax(np.where(family.informative, direction * family.mean if assured is None else assured, -np.inf))
    )


def _against_winner(table: Table, options: Options, column: int, direction: int) -> tuple[Family, float]:
    """Each column's difference from the winner, and the limit on the regret.

    Only the m - 1 limits of the truly best column, against each possible winner, need to hold. So the winner costs
    no more than a baseline chosen in advance. That fails if the columns were picked: then all pairs are paid for.
    """
    baseline = Baseline("the winner", table=table.only(column), own=column, prespecified=True)
    one_sided = replace(options, side="upper" if direction > 0 else "lower", method="auto")
    differences, union = plan("compare", one_sided, table, baseline)
    if options.n_tried is not None:
        n_pairs = max(1, options.n_tried * (options.n_tried - 1))
        union = Union(differences, spending.equally(options.alpha, n_pairs))
    intervals = union.intervals()
    leads = intervals.upper if direction > 0 else -intervals.lower
    return differences, max(0.0, float(leads.max()))


def _weighted_limit(family: Bounded, differences: Bounded, column: int, method: WinnerMethod, direction: int) -> float:
    """The cautious limit. A column is right where it has the better of the two values."""
    table, options, sums = family.units.rows, family.options, family.sums.take(np.array([column]))
    above, below = wins_and_losses(differences.sums)
    if direction > 0:
        right_value, n_errors, wins, losses = sums.high, sums.y[0], below, above
    else:
        right_value, n_errors, wins, losses = sums.low, sums.x[0], above, below
    u = spending.equally(options.alpha, options.n_sides).u
    contest = Contest(column, table.shape[0], round(n_errors), wins, losses, u)

    if not contest.weight_matters:
        error_rate = contest.uncorrected_limit()
    elif method == "softmax":
        error_rate = softmax_limit(contest)
    else:
        error_rate = simulated_limit(contest, packed_rivals(table, contest, right_value), options.rng, options.schedule)
    if direction > 0:
        return float(on_data_scale(sums, error_rate, math.inf).lower[0])
    return float(on_data_scale(sums, math.inf, error_rate).upper[0])
