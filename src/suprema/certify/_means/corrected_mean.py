"""The mean of costly labels, from a few of them and a cheap judge's scores on every row."""

from dataclasses import dataclass

import numpy as np

from ..._core import checks
from ..._core.labels import aligned
from ..._core.parallel import Schedule
from ..._core.public import public
from ..._core.results import FINITE_SAMPLE, Report
from ..._core.sums import moments
from ..._core.types import Bools, Floats, Side, Support, TableLike
from .._results import Bounds
from .bounds import bound_for
from .compare_samples import read_column
from .limits import ROUNDING, Limits
from .sample import Sample
from .sum_of_means import Samples, SumOfMeans

GREATEST_WEIGHT = 1000  # far past any that could help
NOT_THE_NARROWER = "The interval from the labels alone is for reference: taking the narrower of the two is not covered."


@public
@dataclass(frozen=True, eq=False, repr=False)
class CorrectedMean(Bounds[float]):
    """Confidence limits on the true mean of the labels, with the help of a judge, from `corrected_mean`.

    Attributes
    ----------
    mean : float
        The labels' average, corrected by how the judge's scores differ between the other rows and theirs.
    lower, upper : float
        The confidence limits on the labels' true mean.
    labels_alone : tuple of float
        The mean, the lower limit and the upper limit without the judge. Taking the narrower interval is not covered.
    weight : float
        As given in the call.
    n_rows : ndarray
        The number of labelled rows.
    :fields: names, method, guarantee, alpha, side, n_samples, notes

    Examples
    --------
    >>> import suprema as sp
    >>> sp.corrected_mean([1, 0, None, None], [1, 0, 1, 1]).mean
    0.75
    """

    labels_alone: tuple[float, float, float]
    weight: float

    _example_test = "result.lower > 0.9"

    def _subject(self, m: int) -> str:
        return "Bounds on the labels' mean"

    def _report(self) -> Report:
        assert self.n_rows is not None
        rows = [
            ["with the judge", self.mean, self.lower, self.upper, self.n_samples],
            ["labels alone", *self.labels_alone, self.n_rows[0]],
        ]
        return Report(self._title(), rows, ["", "mean", "lower", "upper", "rows"], self.notes)


@public
def corrected_mean(
    labels: TableLike,
    judge: TableLike,
    *,
    weight: float = 0.5,
    alpha: float = 0.05,
    side: Side = "two-sided",
    support: Support = (0, 1),
    workers: int | None = None,
) -> CorrectedMean:
    """Give confidence limits on the true mean of labels that few rows have, helped by a judge that scored them all.

    The limits are a theorem however biased the judge is. A good judge narrows them, and a useless one widens them.

    Parameters
    ----------
    labels : array or series
        The trusted score of each row, missing where there is none. The labelled rows must be chosen at random.
    judge : array or series
        The judge's score of every row, in the range of `support`. A pandas series is matched to `labels` by its index.
    weight : float, default 0.5
        How far to rely on the judge: 0 ignores it, and near 1 suits an excellent one with many unlabelled rows.
        Choose it before you see the labels.
    :shared: alpha, side, support, workers

    Returns
    -------
    CorrectedMean
        `mean`, `lower` and `upper`. It prints the interval from the labels alone beside them.

    Raises
    ------
    ValueError
        If a score of the judge is missing, if a value is outside `support`, if the rows do not match, or if no row
        has a label.

    See Also
    --------
    mean_interval : For the labels alone.

    Notes
    -----
    The rows must be independent draws from one population. The judge must not be trained or tuned on these labels.

    Examples
    --------
    >>> import numpy as np, suprema as sp
    >>> judge = np.arange(5000) % 10 < 7
    >>> labels = np.where(np.arange(5000) < 100, judge, np.nan)
    >>> result = sp.corrected_mean(labels, judge)
    >>> round(result.lower, 2), round(result.upper, 2)
    (0.64, 0.75)
    """
    weight = checks.number("weight", weight, 0, GREATEST_WEIGHT)
    options = {"alpha": alpha, "side": side, "schedule": Schedule(workers)}
    sample = read_column(labels, "labels", support=support, nan_policy="omit", **options)
    ends = checks.support_ends(support)  # a judge of 0/1 labels may give probabilities
    scores = read_column(aligned(judge, labels, "the indexes of judge and labels"), "judge", support=ends, **options)
    if scores.table.shape[0] != sample.table.shape[0]:
        raise ValueError(
            f"judge has {scores.table.shape[0]:,} rows, but labels has {sample.table.shape[0]:,}; give labels an entry "
            "for every row, with NaN or None where only the judge scored it"
        )
    moments(scores.table, ends, sample.schedule)  # only to check
    limits = alone = bound_for(sample).limits(sample.union_level())
    labelled = ~np.isnan(sample.table.column(0))
    if not labelled.any():
        raise ValueError("every entry of labels is missing, so nothing shows the judge's bias; label some random rows")
    helps = weight > 0 and not labelled.all()
    if helps:
        limits = _corrected(sample, scores.table.column(0), labelled, weight)
    return CorrectedMean(
        limits.mean.item(),
        limits.lower.item(),
        limits.upper.item(),
        names=sample.table.names,
        method=f"judge's weight {weight:g}" if helps else "labels alone",
        guarantee=FINITE_SAMPLE,
        alpha=sample.alpha,
        side=side,
        n_samples=len(labelled),
        notes=(
            "Assumes i.i.d. rows labelled at random, a judge and weight fixed before the labels were seen, and values "
            f"in [{ends[0]:g}, {ends[1]:g}].",
            NOT_THE_NARROWER,
        ),
        n_rows=np.array([np.count_nonzero(labelled)], dtype=np.int64),
        labels_alone=(alone.mean.item(), alone.lower.item(), alone.upper.item()),
        weight=weight,
    )


def _corrected(sample: Sample, scores: Floats, labelled: Bools, weight: float) -> Limits:
    """The labelled rows' mean of label - weight * score, plus `weight` times the other rows' mean score."""
    low, high = checks.support_ends(sample.support)
    y, f = (sample.table.column(0)[labelled] - low) / (high - low), (scores - low) / (high - low)
    residuals = Samples.of((y - weight * f[labelled])[None, None], sample.schedule, -weight, 1)
    others = Samples.of(f[None, None, ~labelled], sample.schedule)
    total = SumOfMeans([residuals, others], [1 + weight, weight], -weight, 1 + weight, sample.side)
    rounding = ROUNDING * (high - low + max(abs(low), abs(high)))
    mean, lower, upper = (low + (high - low) * np.clip(part, 0, 1) for part in total.limits(sample.union_level()))
    return Limits(np.minimum(mean, high), np.maximum(lower - rounding, low), np.minimum(upper + rounding, high))
