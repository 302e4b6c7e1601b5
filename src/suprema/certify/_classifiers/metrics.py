"""Confidence limits for the metrics of a classifier."""

import math
from collections.abc import Callable, Hashable
from typing import Literal

import numpy as np

from ..._core import checks
from ..._core.labels import listed
from ..._core.parallel import Schedule
from ..._core.public import public
from ..._core.results import name_of
from ..._core.sorting import map_blocks
from ..._core.table import Table
from ..._core.types import Array, Bools, Floats, PerColumn, Side, TableLike
from .._means.compare import baseline_notes, position_of, step_down_notes
from .._means.sample import Baseline, Sample
from .._multiple import equally, holm
from .._results import Estimates, estimates
from .class_labels import Class, LabelsLike, read_classes, read_predictions, read_scores
from .differences import f1_differences, recall_differences
from .rates import NOTHING_KNOWN, count_hits, macro_limits, rate_limits

TITLES = {"precision": "precision", "recall": "recall", "f1": "F1", "auc": "AUC"}
UNDEFINED_WHEN = {
    "precision": "no row is predicted positive",
    "recall": "no row is positive",
    "f1": "no row is positive or predicted positive",
    "auc": "a class has no rows",
}
DIFFERENCES = {"recall": recall_differences, "f1": f1_differences}
ASSUMPTION = "Assumes i.i.d. rows, and models and thresholds chosen without these rows."


@public
def metric_interval(
    labels: LabelsLike,
    scores: TableLike | LabelsLike,
    metric: Literal["precision", "recall", "f1", "auc"],
    *,
    positive: Class | None = None,
    baseline: Hashable | None = None,
    prespecified: bool = False,
    average: Literal["macro"] | None = None,
    alpha: float = 0.05,
    side: Side = "two-sided",
    workers: int | None = None,
) -> Estimates[PerColumn]:
    """Confidence limits for the precision, recall, F1 or ROC AUC of one classifier, or of many at once.

    The limits hold at any sample size, if the rows are independent draws from the population, and the models and
    their thresholds were chosen without them. The models share `alpha` equally, so the limits hold for the best too.

    Parameters
    ----------
    labels : array
        The true class of each row: bools, 0 and 1, -1 and 1, or any numbers or strings with `positive` or `average`.
    scores : array or table
        A column per model. For "auc", numbers that are higher for the positive class, and may be infinite; a tie counts
        as a half. For the other metrics, predicted classes, as bools or written like the labels. If both `labels` and
        `scores` have a pandas index, rows are matched by it.
    metric : {"precision", "recall", "f1", "auc"}
        What to bound.
    positive : str or number, optional
        The label of the positive class, which is set against all the rest. By default it is 1 or True.
    baseline : name, optional
        A column of `scores`, for "f1" or "recall". The result is then each model's metric minus that model's, with
        p-values. Rows are paired, and `alpha` is shared as in `compare`.
    prespecified : bool, default False
        True declares that the baseline was chosen before the rows were seen, which gives narrower limits.
    average : "macro", optional
        Average the metric over the classes; for "recall" that is the balanced accuracy. The classes are the categories
        of `labels` if it has any, and otherwise all that occur. They must include every class of the population.
    :shared: alpha, side, workers

    Returns
    -------
    Estimates
        `estimate`, `lower` and `upper`: floats for one model, and arrays for several. Where the sample leaves the
        metric undefined, as with an empty class, the estimate is NaN and the limits are its whole range. With a
        baseline it has `pvalues` too.

    Raises
    ------
    ValueError
        If the positive class is unclear, an entry is missing, the rows do not match, `scores` is all the columns of
        a ``predict_proba``, a metric that needs predicted classes is given other scores, or no theorem covers the
        options together.
    TypeError
        If `scores` holds neither numbers nor the labels' strings.

    Examples
    --------
    >>> import suprema as sp
    >>> labels = [1] * 100 + [0] * 100
    >>> predicted = [1] * 80 + [0] * 110 + [1] * 10
    >>> result = sp.metric_interval(labels, predicted, "f1")
    >>> round(result.lower, 3), round(result.estimate, 3), round(result.upper, 3)
    (0.776, 0.842, 0.894)
    """
    alpha, sides, schedule = checks.level(alpha), checks.n_sides(side), Schedule(workers)
    checks.choice("metric", metric, TITLES)
    if checks.flag("prespecified", prespecified) and baseline is None:
        raise ValueError("prespecified=True speaks of a baseline; name one with baseline=, or leave it out")
    if average is not None:
        checks.choice("average", average, ["macro"])
        if metric == "auc" or positive is not None or baseline is not None:
            raise ValueError('average="macro" cannot be combined with the metric "auc", with positive or with baseline')
        return _macro_averages(labels, scores, metric, alpha, side, schedule)
    if baseline is not None and metric not in DIFFERENCES:
        raise ValueError(
            f'with a baseline, metric must be "f1" or "recall": no theorem here pairs the {TITLES[metric]}'
        )
    is_positive, table = (read_scores if metric == "auc" else read_predictions)(labels, scores, positive)
    if baseline is not None:
        sample = Sample(table, alpha, side, (0, 1), schedule, baseline=_named(baseline, table, prespecified))
        return _differences(is_positive, sample, metric)
    n, m = table.shape
    u = equally(alpha, sides * m).u
    if metric != "auc":
        hits, counts = count_hits(is_positive, table.data, metric)
        limits = rate_limits(hits, counts, metric, u, side)
    elif is_positive.any() and not is_positive.all():
        limits, counts = auc_limits(is_positive, table, u, side, schedule), np.full(m, n, np.int64)
    else:
        limits, counts = np.tile(NOTHING_KNOWN, m), np.zeros(m, np.int64)
    notes: tuple[str, ...] = (ASSUMPTION,)
    if not counts.all():
        notes += (f"Where {UNDEFINED_WHEN[metric]}, there is no estimate, and the limits are 0 and 1.",)
    method = "matching" if metric == "auc" else "clopper-pearson"
    return estimates(limits, table, counts, quantity=TITLES[metric], method=method, alpha=alpha, side=side, notes=notes)


def _named(baseline: Hashable, table: Table, prespecified: bool) -> Baseline:
    if table.names is None or table.shape[1] == 1 or not isinstance(baseline, Hashable):
        raise ValueError(
            "baseline must be the name of one of several models in scores, as in "
            'metric_interval(labels, {"old": old, "new": new}, "f1", baseline="old")'
        )
    own = position_of(baseline, table.names)
    return Baseline(f"column {name_of(table.names, own)}", table=table.only(own), own=own, prespecified=prespecified)


def _differences(is_positive: Bools, sample: Sample, metric: str) -> Estimates[PerColumn]:
    (n, m), own = sample.table.shape, sample.baseline.own
    assert own is not None
    limits, pvalues = DIFFERENCES[metric](is_positive, sample, own)
    pvalues = holm(pvalues, sample.n_tests, untested=own)
    notes = (ASSUMPTION, *baseline_notes(sample, "models"), *step_down_notes(limits, pvalues, sample))
    if np.isnan(limits.mean).any():
        notes += (f"Where {UNDEFINED_WHEN[metric]}, there is no estimate.",)
    return estimates(
        np.array(limits) + 0.0,  # the sum turns -0 into 0
        sample.table,
        np.full(m, n if metric == "f1" else np.count_nonzero(is_positive)),
        quantity=f"{TITLES[metric]} minus that of {sample.baseline.description}",
        method="gaffke",
        alpha=sample.alpha,
        side=sample.side,
        notes=notes,
        pvalues=pvalues,
    )


def _macro_averages(
    labels: LabelsLike, scores: TableLike | LabelsLike, metric: str, alpha: float, side: Side, schedule: Schedule
) -> Estimates[PerColumn]:
    truth, table, classes = read_classes(labels, scores)
    (n, m), k = table.shape, len(classes)
    found = [macro_limits(truth, column, k, metric, alpha / m, side, schedule) for column in table.data.T]
    notes: tuple[str, ...] = ASSUMPTION, f"Assumes that these {k:,} classes ({listed(classes)}) are all there are."
    if not all(is_complete for _, is_complete in found):
        notes += (
            f"The sample leaves some class's {TITLES[metric]} undefined. The estimate omits it, and the limits allow "
            "it any value. If it is no class, give labels a categorical type that lists the classes.",
        )
    return estimates(
        np.transpose([limits for limits, _ in found]),
        table,
        np.full(m, n),
        quantity=f"macro {TITLES[metric]}",
        method="union" if metric == "f1" else "strata",
        alpha=alpha,
        side=side,
        notes=notes,
    )


# Confidence limits for the area under the ROC curve. The proof is in docs/theory/metrics.md.
#
# The smaller class has n rows and the larger N. A row's *wins* count the rows of the other class that it is correctly
# ordered against, a tie as a half. Every function works on many columns at once, a row of `wins` for each.

GOLDEN = (math.sqrt(5) - 1) / 2
GOLDEN_STEPS = 16  # after the two opening points
TAIL_REACH = 5  # n coins stray this many times the root of n from their mean with probability under 2 exp(-50)
NEWTON_STEPS = 100  # it takes about five
FIRST_RETREAT = 1e-9  # of ln A, from Newton's last iterate, which is on the unsafe side of the root
LEAST_LOG = -746.0  # its exponential is 0


def auc_limits(is_positive: Bools, scores: Table, u: float, side: str, schedule: Schedule) -> Floats:
    """Estimates, lower limits and upper limits, in shape (3, columns). Each class must have a row."""
    n_positive = int(np.count_nonzero(is_positive))
    n_larger = max(n_positive, len(is_positive) - n_positive)

    def of_block(block: Array) -> Floats:
        wins = _wins(block.compress(is_positive, axis=1), block.compress(~is_positive, axis=1))
        estimate = wins.mean(axis=1) / n_larger
        lower = np.zeros(len(wins)) if side == "upper" else auc_lower_limits(wins, n_larger, u)
        upper = np.ones(len(wins)) if side == "lower" else 1 - auc_lower_limits(n_larger - wins[:, ::-1], n_larger, u)
        return np.array([estimate, np.minimum(lower, estimate), np.maximum(upper, estimate)])

    return np.concatenate(map_blocks(of_block, scores, schedule), axis=1)


def _wins(positives: Array, negatives: Array) -> Floats:
    """Those of the smaller class, in rising order. It sorts its arguments."""
    positives.sort()
    negatives.sort()
    if positives.shape[1] <= negatives.shape[1]:
        return _rows_below(positives, negatives)
    n_positive: int = positives.shape[1]
    return n_positive - _rows_below(negatives, positives)[:, ::-1]


def _rows_below(scores: Array, others: Array) -> Floats:
    pairs = zip(scores, others, strict=True)
    twice: Floats = np.array([row.searchsorted(own) + row.searchsorted(own, "right") for own, row in pairs], np.float64)
    return twice / 2


def auc_lower_limits(wins: Floats, n_larger: int, u: float) -> Floats:
    """Limits that fail with probability at most exp(-u), each the best over the numbers of dummies tried."""
    n = wins.shape[1]
    taken = np.arange(n, dtype=np.float64)  # partners already matched to rows with fewer wins
    beaten, available = wins - taken, n_larger - taken
    fewest = np.maximum(0, 1 + np.floor(-beaten.min(axis=1)))

    def limit_with(dummies: Floats) -> Floats:
        log_all_win = np.log((dummies[:, None] + beaten) / (dummies[:, None] + available)).sum(axis=1)
        return _root(n, *_real_partners(n, n_larger, dummies), log_all_win - u)

    searched = _golden_maximum(
        lambda t: limit_with(fewest + np.rint(np.expm1(t))), np.full(len(wins), math.log1p(n * n_larger / u))
    )
    return np.maximum(limit_with(fewest), searched)


def _golden_maximum(function: Callable[[Floats], Floats], right: Floats) -> Floats:
    """The best values seen in golden-section searches from 0 to `right`. A tie keeps the left part."""
    left = np.zeros_like(right)
    first, second = (1 - GOLDEN) * right, GOLDEN * right
    at_first, at_second = function(first), function(second)
    for _ in range(GOLDEN_STEPS):
        keep_left = at_first >= at_second
        left, right = np.where(keep_left, left, first), np.where(keep_left, second, right)
        point = np.where(keep_left, right - GOLDEN * (right - left), left + GOLDEN * (right - left))
        value = function(point)
        first, second = np.where(keep_left, point, second), np.where(keep_left, first, point)
        at_first, at_second = np.where(keep_left, value, at_second), np.where(keep_left, at_first, value)
    return np.maximum(at_first, at_second)


def _real_partners(n: int, n_larger: int, dummies: Floats) -> tuple[Floats, Floats]:
    """The values of H, the real rows among n drawn from `n_larger` real ones and the dummies, and their log masses.

    The far upper tail is left out. That can only raise E A^H, so it is safe.
    """
    least = np.maximum(0, n - dummies)
    most = np.minimum(n, np.ceil(n * n_larger / (n_larger + dummies) + TAIL_REACH * math.sqrt(n)))
    values = least[:, None] + np.arange((most - least).max() + 1)
    k = values[:, :-1]
    ratios = (n_larger - k) * np.maximum(n - k, 0) / ((k + 1) * (dummies[:, None] - n + k + 1))
    log_masses = np.zeros(values.shape)
    with np.errstate(divide="ignore"):  # values above n have no mass
        np.cumsum(np.log(ratios), axis=1, out=log_masses[:, 1:])
    return values, log_masses - _log_mean_power(n, values, log_masses, np.zeros(len(values)))[0][:, None]


def _log_mean_power(n: int, values: Floats, log_masses: Floats, log_a: Floats) -> tuple[Floats, Floats]:
    """ln E A^H, and its derivative in ln A.

    The terms are in proportion to the law of a sum of n independent coins. So those far from the largest add
    less than a rounding error, and a long row is cut down to the rest.
    """
    stride = math.isqrt(n) + 1
    reach = (TAIL_REACH + 1) * stride + 2
    if values.shape[1] > 2 * reach + 1:
        peak = stride * (log_masses[:, ::stride] + values[:, ::stride] * log_a[:, None]).argmax(axis=1)
        near = np.clip(peak - reach, 0, values.shape[1] - 2 * reach - 1)[:, None] + np.arange(2 * reach + 1)
        values, log_masses = np.take_along_axis(values, near, 1), np.take_along_axis(log_masses, near, 1)
    terms = log_masses + values * log_a[:, None]
    top = terms.max(axis=1)
    terms -= top[:, None]
    np.exp(terms, out=terms)
    total = terms.sum(axis=1)
    terms *= values
    return top + np.log(total), terms.sum(axis=1) / total


def _root(n: int, values: Floats, log_masses: Floats, target: Floats) -> Floats:
    """Just below the A at which ln E A^H is `target`, or 0 if there is none."""
    roots = np.zeros(len(target))
    exists = (values[:, 0] > 0) | (log_masses[:, 0] < target)
    if not exists.any():
        return roots
    values, log_masses, target = values[exists], log_masses[exists], target[exists]
    log_a, moving = np.zeros(len(target)), np.ones(len(target), np.bool_)
    for _ in range(NEWTON_STEPS):
        reached, slope = _log_mean_power(n, values, log_masses, log_a)
        step = np.divide(reached - target, slope, out=np.zeros(len(target)), where=moving & (slope > 0))
        log_a = np.clip(log_a - step, LEAST_LOG, 0)
        moving = (step > FIRST_RETREAT) & (log_a > LEAST_LOG)
        if not moving.any():
            break
    retreat = np.full(len(target), FIRST_RETREAT)
    while True:
        unsafe = (_log_mean_power(n, values, log_masses, log_a - retreat)[0] > target) & (log_a - retreat > LEAST_LOG)
        if not unsafe.any():
            break
        retreat[unsafe] *= 2
    roots[exists] = np.exp(log_a - retreat)
    return roots
