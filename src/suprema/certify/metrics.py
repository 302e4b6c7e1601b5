"""Confidence limits for the metrics of a binary classifier."""

from typing import Literal

import numpy as np

from .._engine import checks
from .._engine.batches import PerColumn
from .._engine.class_labels import Class, LabelsLike, read_predictions, read_scores
from .._engine.docstrings import with_shared_parameters
from .._engine.schedule import Schedule
from .._engine.types import Side, TableLike
from .._engine.underflow import allows_underflow
from .._inference.auc import auc_limits
from .._inference.notes import FINITE_SAMPLE
from .._inference.prediction_rates import rate_limits
from .estimates import Estimates, per_column

TITLES = {"precision": "precision", "recall": "recall", "f1": "F1", "auc": "AUC"}
UNDEFINED_WHEN = {
    "precision": "no row is predicted positive",
    "recall": "no row is positive",
    "f1": "no row is positive or predicted positive",
    "auc": "a class has no rows",
}
ASSUMPTION = "Assumes i.i.d. rows, and models and thresholds chosen without these rows."


@allows_underflow
@with_shared_parameters
def metric_interval(
    labels: LabelsLike,
    scores: TableLike | LabelsLike,
    metric: Literal["precision", "recall", "f1", "auc"],
    *,
    positive: Class | None = None,
    alpha: float = 0.05,
    side: Side = "two-sided",
    workers: int | None = None,
) -> Estimates[PerColumn]:
    """Confidence limits for the precision, recall, F1 or ROC AUC of one binary classifier, or of many at once.

    The limits hold at any sample size, if the rows are independent draws from the population, and the models and
    their thresholds were chosen without them. The models share `alpha` equally, so the limits hold for the best too.

    Parameters
    ----------
    labels : array
        The true class of each row: bools, 0 and 1, -1 and 1, or any two numbers or strings with `positive`.
    scores : array or table
        A column per model. For "auc", numbers that are higher for the positive class, and may be infinite; a tie counts
        as a half. For the other metrics, predicted classes, as bools or written like the labels. If both `labels` and
        `scores` have a pandas index, rows are matched by it.
    metric : {"precision", "recall", "f1", "auc"}
        What to bound.
    positive : str or number, optional
        The label of the positive class. By default it is 1 or True.
    :shared: alpha, side, workers

    Returns
    -------
    Estimates
        `estimate`, `lower` and `upper`: floats for one model, and arrays for several. Where the sample leaves the
        metric undefined, as with an empty class, the estimate is NaN and the limits are 0 and 1.

    Raises
    ------
    ValueError
        If `labels` has more than two values, an entry is missing, the rows do not match, `scores` is all the columns of
        a ``predict_proba``, or a metric that needs predicted classes is given other scores.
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
    is_positive, table = (read_scores if metric == "auc" else read_predictions)(labels, scores, positive)
    n, m = table.shape
    level = alpha / (sides * m)
    if metric != "auc":
        limits, counts = rate_limits(is_positive, table.data, metric, level, side)
    elif is_positive.any() and not is_positive.all():
        limits, counts = auc_limits(is_positive, table, level, side, schedule), np.full(m, n, np.int64)
    else:
        limits, counts = np.tile([[np.nan], [0.0], [1.0]], m), np.zeros(m, np.int64)
    notes = [ASSUMPTION]
    if not counts.all():
        notes.append(f"Where {UNDEFINED_WHEN[metric]}, there is no estimate, and the limits are 0 and 1.")
    estimate, lower, upper = per_column(limits)
    method = "matching" if metric == "auc" else "clopper-pearson"
    return Estimates(
        estimate, lower, upper, TITLES[metric], table.names, method, FINITE_SAMPLE, alpha, side, n, counts, tuple(notes)
    )
