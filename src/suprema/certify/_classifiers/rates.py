"""Precision, recall and F1 from counts, for one class or averaged over several. See docs/theory/metrics.md."""

import numpy as np

from ..._core import checks
from ..._core.formulas import binomial_upper
from ..._core.parallel import Schedule
from ..._core.partitions import Partition
from ..._core.table import as_table
from ..._core.types import Array, Bools, Floats, Indices, Integers, Side
from .._means.bounds import bound_for
from .._means.sample import Sample
from .._means.weighted import Strata
from .._multiple import equally

AVERAGE_ROUNDING = 1e-14  # of an average of limits in [0, 1], which NumPy adds in pairs
NOTHING_KNOWN = np.array([[np.nan], [0.0], [1.0]])  # an estimate, a lower limit and an upper limit


def rows_behind(metric: str, hits: Array, n_predicted: Array, n_positive: Array) -> Integers:
    """Each metric is, or rises with, the rate of true positives, or `hits`, among so many of the rows."""
    counts: Integers = {"precision": n_predicted, "recall": n_positive, "f1": n_predicted + n_positive - hits}[metric]
    return counts


def count_hits(is_positive: Bools, predicted: Bools, metric: str) -> tuple[Integers, Integers]:
    """For each column: its true positives, and `rows_behind`."""
    hits = (predicted & is_positive[:, None]).sum(axis=0)
    return hits, rows_behind(metric, hits, predicted.sum(axis=0), np.full(len(hits), np.count_nonzero(is_positive)))


def rate_limits(hits: Integers, counts: Integers, metric: str, u: float, side: str) -> Floats:
    """Estimates, lower limits and upper limits, in shape (3, columns). Each limit has the level exp(-u)."""
    seen = counts > 0
    k, n = hits[seen].astype(np.float64), counts[seen].astype(np.float64)
    rates = np.tile(NOTHING_KNOWN, len(hits))
    rates[0, seen] = k / n
    if side != "upper":
        rates[1, seen] = np.minimum(1 - binomial_upper(n - k, n, u), k / n)
    if side != "lower":
        rates[2, seen] = np.maximum(binomial_upper(k, n, u), k / n)
    return 2 * rates / (1 + rates) if metric == "f1" else rates


def macro_limits(
    truth: Indices, predicted: Indices, n_classes: int, metric: str, alpha: float, side: Side, schedule: Schedule
) -> tuple[Floats, bool]:
    """One model's estimate, lower limit and upper limit; and whether every class has rows behind its metric.

    Classes are numbered from 0. A prediction of `n_classes` or more is merely wrong.
    """
    right = truth == predicted
    hits, n_predicted, n_positive = (
        np.bincount(each, minlength=n_classes)[:n_classes] for each in (truth[right], predicted, truth)
    )
    counts = rows_behind(metric, hits, n_predicted, n_positive)
    n_seen = int(np.count_nonzero(counts))
    if n_seen == 0:
        return NOTHING_KNOWN[:, 0], False
    if metric == "f1":  # a row counts for two classes, so they are not independent
        u = equally(alpha, checks.n_sides(side) * n_classes).u
        mean, lower, upper = rate_limits(hits[counts > 0], counts[counts > 0], metric, u, side).mean(axis=1)
    else:  # given the labels, or for precision the predictions, the classes are strata
        classes = truth if metric == "recall" else predicted
        codes = (np.cumsum(counts > 0) - 1)[classes[classes < n_classes]]
        strata = Strata(Partition(codes, tuple(range(n_seen)))) if n_seen > 1 else None
        sample = Sample(as_table(right[classes < n_classes]), alpha, side, (0, 1), schedule, strata=strata)
        ((mean,), (lower,), (upper,)) = bound_for(sample).limits(sample.union_level())
    seen = n_seen / n_classes  # the other classes' metrics could be anything
    lower, upper = lower * seen - AVERAGE_ROUNDING, 1 - (1 - upper) * seen + AVERAGE_ROUNDING
    return np.clip([mean, lower, upper], 0, 1), n_seen == n_classes
