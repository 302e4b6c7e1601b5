"""How many rows a comparison needs."""

import numpy as np

from .._engine import checks
from .._engine.docstrings import with_shared_parameters
from .._engine.moments import check_column_copy_fits, moments
from .._engine.schedule import Schedule
from .._engine.table import as_table
from .._engine.types import Floats, Side, Support, TableLike
from .._engine.underflow import allows_underflow
from .._inference import spending
from .._inference.power import fewest_rows, gaffke_test_has_power, sign_test_power

HIGHEST_POWER = 0.999999  # nearer to 1, the rounding of the sum could decide the answer
LOWEST_LEVEL = 1e-100  # of one test; SciPy's binomial quantiles are not to be trusted far below it


@allows_underflow
@with_shared_parameters
def rows_to_detect(
    difference: float,
    *,
    disagreement: float | None = None,
    pilot: TableLike | None = None,
    power: float = 0.8,
    n_comparisons: int = 1,
    prespecified: bool = False,
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (0, 1),
) -> int:
    """How many test examples `compare` needs to tell apart two models that truly differ by `difference`.

    The answer depends on how alike the models are, so give `disagreement` or `pilot`. With neither, it is for 0/1
    scores that disagree on every example: the worst case, and often ten times what is needed.

    Parameters
    ----------
    difference : float
        The smallest gap between the true means that you want to detect, above 0, in the units of the scores.
    disagreement : float, optional
        For 0/1 scores: the share of examples on which one model is right and the other wrong.
    pilot : table, optional
        Scores of two such models on the same examples, in two columns. Only the spread of their differences is
        used, and it is taken at face value, so a small pilot gives a rough answer.
    power : float, default 0.8
        The wanted probability of detecting the difference.
    n_comparisons : int, default 1
        How many models will be set against the baseline. For a leaderboard, one fewer than it has.
    prespecified : bool, default False
        What you will pass to `compare`: True if the baseline is chosen in advance, which needs fewer rows.
    :shared: alpha
    side : {"two-sided", "lower", "upper"}
        The `side` that you will pass to `compare`. With `prespecified`, one side needs fewer rows than both.
    :shared: support

    Returns
    -------
    int
        The number of independent rows, on each of which both models are scored.

    Raises
    ------
    ValueError
        If both `disagreement` and `pilot` are given, if `difference` is larger than `disagreement` or the support
        allows, if the pilot's columns differ by a constant, or if more than 2**40 rows would be needed.

    See Also
    --------
    sample_size : Rows for confidence limits of a given width.

    Notes
    -----
    For 0/1 scores the power is that of the exact sign test. For real scores it is a normal approximation to the
    power of Gaffke's test. Those are the tests that `compare` uses, and they are valid whatever this plan says.

    Examples
    --------
    >>> import suprema as sp
    >>> sp.rows_to_detect(0.02, disagreement=0.1)
    2043
    """
    difference = checks.number("difference", difference, 0, strict=True)
    power = checks.number("power", checks.number("power", power, 0, 1, strict=True), 0, HIGHEST_POWER)
    n_comparisons, n_sides = checks.count("n_comparisons", n_comparisons), checks.n_sides(side)
    n_limits = n_comparisons * (n_sides if checks.flag("prespecified", prespecified) else n_comparisons + 1)
    level = spending.equally(checks.level(alpha), n_limits).level
    if level < LOWEST_LEVEL:
        raise ValueError(f"alpha over n_comparisons must leave each test at least {LOWEST_LEVEL:g}, not {level:g}")
    if pilot is not None and disagreement is not None:
        raise ValueError("give disagreement or pilot, not both")

    if pilot is None:
        low, high = checks.support_ends(support)
        gap = _share_of_support(difference, high - low)
        rate = 1.0 if disagreement is None else checks.number("disagreement", disagreement, 0, 1)
        if rate < gap:
            raise ValueError(
                f"models that differ by difference={difference:g} disagree on at least {gap:g} of the rows, "
                f"so disagreement cannot be {rate:g}"
            )
        rows = _rows_for_sign_test(gap, rate, level, power)
    else:
        differences, width, two_valued = _read_pilot(pilot, support)
        gap = _share_of_support(difference, width)
        if two_valued:
            rows = _rows_for_sign_test(gap, max(float(np.mean(differences != 0)), gap), level, power)
        else:
            deviation = float(differences.std(ddof=1))
            rows = fewest_rows(lambda n: gaffke_test_has_power(n, gap, deviation, level, power))
    if rows is None:
        raise ValueError(f"difference={difference:g} is too small for the support: it needs over 2**40 rows, the limit")
    return rows


def _share_of_support(difference: float, width: float) -> float:
    if difference > width:
        raise ValueError(
            f"difference={difference:g} is more than the support is wide ({width:g}); "
            "give it in the units of the scores, such as 0.02 for two points of accuracy"
        )
    return difference / width


def _rows_for_sign_test(gap: float, disagreement: float, level: float, power: float) -> int | None:
    return fewest_rows(lambda n: sign_test_power(n, gap, disagreement, level) >= power)


def _read_pilot(pilot: TableLike, support: Support) -> tuple[Floats, float, bool]:
    """The differences over the width of the support, that width, and whether the scores are declared two-valued."""
    table = as_table(pilot, "pilot").fitted_to(support)
    if table.shape[1] != 2:
        raise ValueError(f"pilot must have two columns, one for each model, not {table.shape[1]:,}")
    check_column_copy_fits(table)
    sums = moments(table, support, Schedule())
    width = sums.high - sums.low
    differences = (table.column(0) - table.column(1)) / width
    if np.ptp(differences) == 0:
        raise ValueError(
            "the columns of pilot differ by the same amount on every row, which says nothing of their spread; "
            "use a larger pilot, or give disagreement"
        )
    return differences, width, bool(sums.two_valued.all())
