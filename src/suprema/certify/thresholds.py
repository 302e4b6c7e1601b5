"""A threshold on a classifier's scores, with a certified precision or recall."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .._engine import checks
from .._engine.class_labels import Class, LabelsLike, read_scores, unlabelled_scores
from .._engine.display import Printable, Report, frame
from .._engine.docstrings import with_shared_parameters
from .._engine.entries import held_as, rounded_to
from .._engine.table import Table
from .._engine.types import Array, Bools, ColumnLike, Floats, Foreign, Indices
from .._engine.underflow import allows_underflow
from .._inference.notes import FINITE_SAMPLE
from .._inference.score_thresholds import Candidates, above, for_precision, for_recall

ASSUMPTIONS = {
    "precision": "Assumes i.i.d. rows, with the classes as common as they will be in use, and a model chosen without "
    "these rows. A higher threshold need not have a higher precision.",
    "recall": "Assumes i.i.d. positive rows, and a model chosen without them.",
}
STRICT = "The rule is strictly score > threshold, with all its digits; predict(scores) applies it."


@dataclass(frozen=True, eq=False)
class ThresholdCurve:
    """The thresholds that `choose_threshold` looked at.

    Attributes
    ----------
    thresholds : tuple
        In rising order.
    precision, recall : ndarray
        The sample's own values for the rule ``score > threshold``; NaN where there are no rows to compute them from.
    n_accepted : ndarray
        The number of rows above each threshold.
    certified : ndarray
        Whether each is certified. The guarantee covers all of these at once.

    Examples
    --------
    >>> from suprema import choose_threshold
    >>> bool(choose_threshold([0, 1] * 100, [0.2, 0.9] * 100, "recall", 0.9).curve.certified.all())
    True
    """

    thresholds: tuple[float, ...]
    precision: Floats
    recall: Floats
    n_accepted: Indices
    certified: Bools


@with_shared_parameters
@dataclass(frozen=True, eq=False, repr=False)
class Threshold(Printable):
    """A certified rule ``score > threshold``, from `choose_threshold`.

    With probability at least 1 - `alpha`, its true `metric` is at least `target`.

    Attributes
    ----------
    threshold : float or None
        None if no threshold could be certified.
    precision, recall : float
        The sample's own values at the threshold, not confidence limits; NaN where it has none.
    metric : str
        "precision" or "recall".
    target : float
        The least acceptable value of `metric`.
    curve : ThresholdCurve
        The same for the other thresholds.
    dtype : str or None
        The name of the type of the scores that it was chosen on. None in a result stored by release 0.2.0.
    :fields: guarantee, alpha, n_samples, notes

    Examples
    --------
    >>> from suprema import choose_threshold
    >>> choose_threshold([0, 1] * 100, [2, 9] * 100, "precision", 0.8).predict([2, 3])
    array([False,  True])
    """

    threshold: float | None
    precision: float
    recall: float
    metric: str
    target: float
    curve: ThresholdCurve
    guarantee: str
    alpha: float
    n_samples: int
    notes: tuple[str, ...]
    dtype: str | None = None

    def predict(self, scores: ColumnLike) -> Bools:
        """Apply the certified rule to new scores.

        Parameters
        ----------
        scores : array
            Scores from the same model. Those with more digits than `dtype` are rounded to it first.

        Returns
        -------
        ndarray
            True for each score that is strictly above the threshold. For a recall, minus infinity accepts every score.

        Raises
        ------
        ValueError
            If no threshold was certified, or a score is missing. Also if the scores have fewer digits than `dtype`, and
            rounding has hidden on which side of the threshold one of them lies.
        """
        if self.threshold is None:
            raise ValueError(
                f"no threshold was certified for a {self.metric} of {self.target!r}, so there is no rule to apply; "
                "check that threshold is not None first"
            )
        column, chosen_on = _only_column(unlabelled_scores(scores)), self.dtype
        if chosen_on is None:  # a threshold is always a number of the type that it was chosen on
            held = held_as(column.dtype)
            chosen_on = held if rounded_to(held, self.threshold) == self.threshold else "float64"
        return above(column, self.threshold, chosen_on, metric=self.metric)

    def to_frame(self) -> Foreign:
        """`curve` as a pandas frame, with a row per threshold."""
        rest = {name: getattr(self.curve, name) for name in ("precision", "recall", "n_accepted", "certified")}
        return frame({"threshold": list(self.curve.thresholds)} | rest)

    def _report(self) -> Report:
        title = (
            f"Threshold for a {self.metric} of at least {self.target!r}: {self.n_samples:,} rows, "
            f"alpha={self.alpha:g} ({self.guarantee})"
        )
        if self.threshold is None:
            return Report(title, [["threshold", "None"]], notes=self.notes)
        # In full, as text: a rounded threshold is another rule.
        accepts_all = self.metric == "recall" and self.threshold == -math.inf
        row = [f"score > {self.threshold}{' or equal' if accepts_all else ''}", self.precision, self.recall]
        return Report(title, [row], ["rule", "sample precision", "sample recall"], self.notes)


@allows_underflow
@with_shared_parameters
def choose_threshold(
    labels: LabelsLike,
    scores: ColumnLike,
    metric: Literal["precision", "recall"],
    target: float,
    *,
    positive: Class | None = None,
    alpha: float = 0.05,
) -> Threshold:
    """Choose a threshold for which the rule `score > threshold` has a true precision, or recall, of at least `target`.

    The probability of returning a threshold that falls short is at most `alpha`. This holds at any sample size and with
    tied scores, if the rows are independent draws from the population, and the model was chosen without them. For a
    precision, the classes must be as common in the sample as they will be in use.

    Parameters
    ----------
    labels : array
        The true class of each row: bools, 0 and 1, -1 and 1, or any two numbers or strings with `positive`.
    scores : array
        One model's score for each row, higher for the positive class. Any scale will do, infinities included,
        but probabilities can certify a little more. If both `labels` and `scores` have a pandas index, rows are matched
        by it.
    metric : {"precision", "recall"}
        What to guarantee. For a precision you get the lowest threshold certified, which has the most recall. For a
        recall you get the highest, which accepts the fewest negatives.
    target : float
        The least acceptable value, above 0 and below 1.
    positive : str or number, optional
        The label of the positive class. By default it is 1 or True.
    :shared: alpha

    Returns
    -------
    Threshold
        `threshold`, and `predict(scores)`, which applies the rule. If no precision can be certified, `threshold` is
        None. If there are too few positives for a recall, it is minus infinity, which accepts every row.

    Raises
    ------
    ValueError
        If `labels` has more than two values, an entry is missing, the rows do not match, `scores` has
        several columns, or `target` is out of range.
    TypeError
        If `scores` does not hold numbers.

    Examples
    --------
    >>> import numpy as np, suprema as sp
    >>> scores = np.arange(1000)
    >>> result = sp.choose_threshold(scores >= 600, scores, "recall", 0.9)
    >>> result.threshold
    628
    >>> result.predict([628, 629])
    array([False,  True])
    """
    checks.choice("metric", metric, ASSUMPTIONS)
    alpha, target = checks.level(alpha), checks.number("target", target, 0, 1, strict=True)
    is_positive, table = read_scores(labels, scores, positive)
    n, n_positive = len(is_positive), int(np.count_nonzero(is_positive))
    search = for_precision if metric == "precision" else for_recall
    column = _only_column(table)
    candidates = search(is_positive, column, target, alpha)
    curve, chosen = _curve(candidates, n_positive), candidates.chosen
    if chosen is None:
        threshold, precision, recall = None, math.nan, math.nan
        notes = ["None could be certified. More rows, a lower target or a better model may help."]
    else:
        threshold = curve.thresholds[chosen]
        precision, recall = float(curve.precision[chosen]), float(curve.recall[chosen])
        notes = [STRICT, ASSUMPTIONS[metric]]
    if metric == "recall" and threshold == -math.inf:
        notes[0] = f"With these {n_positive:,} positive rows, only the rule that accepts every row could be certified."
    return Threshold(
        threshold=threshold,
        precision=precision,
        recall=recall,
        metric=metric,
        target=target,
        curve=curve,
        guarantee=FINITE_SAMPLE,
        alpha=alpha,
        n_samples=n,
        notes=tuple(notes),
        dtype=held_as(column.dtype),
    )


def _only_column(scores: Table) -> Array:
    if scores.shape[1] != 1:
        raise ValueError(
            f"scores must be one column, not {scores.shape[1]:,}; "
            "from predict_proba, pass the positive class's column, such as [:, 1]"
        )
    return scores.native_column(0)


def _curve(candidates: Candidates, n_positive: int) -> ThresholdCurve:
    with np.errstate(invalid="ignore"):  # 0 / 0 is a rate with no rows
        precision, recall = candidates.n_hits / candidates.n_accepted, candidates.n_hits / n_positive
    return ThresholdCurve(tuple(candidates.thresholds), precision, recall, candidates.n_accepted, candidates.certified)
