"""A threshold on a classifier's scores, with a certified precision or recall."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..._core import checks
from ..._core.entries import FOREIGN_FLOATS, NARROW_FLOATS, held_as, rounded_to
from ..._core.public import public
from ..._core.results import FINITE_SAMPLE, Report, Result, frame
from ..._core.table import Table
from ..._core.types import Array, Bools, ColumnLike, Floats, Foreign, Indices
from .._means.limits import binomial_tail
from .._quantiles import upper_rank
from .._risk import fallback
from .class_labels import Class, LabelsLike, read_scores, unlabelled_scores

ASSUMPTIONS = {
    "precision": "Assumes i.i.d. rows, with the classes as common as they will be in use, and a model chosen without "
    "these rows. A higher threshold need not have a higher precision.",
    "recall": "Assumes i.i.d. positive rows, and a model chosen without them.",
}
STRICT = "The rule is strictly score > threshold, with all its digits; predict(scores) applies it."


@public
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


@public
@dataclass(frozen=True, eq=False, repr=False)
class Threshold(Result):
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

    _example_test = "result.threshold is not None"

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


@public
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
        The true class of each row: bools, 0 and 1, -1 and 1, or any numbers or strings with `positive`.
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
        The label of the positive class, which is set against all the rest. By default it is 1 or True.
    :shared: alpha

    Returns
    -------
    Threshold
        `threshold`, and `predict(scores)`, which applies the rule. If no precision can be certified, `threshold` is
        None. If there are too few positives for a recall, it is minus infinity, which accepts every row.

    Raises
    ------
    ValueError
        If the positive class is unclear, an entry is missing, the rows do not match, `scores` has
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


def _curve(candidates: "Candidates", n_positive: int) -> ThresholdCurve:
    with np.errstate(invalid="ignore"):  # 0 / 0 is a rate with no rows
        precision, recall = candidates.n_hits / candidates.n_accepted, candidates.n_hits / n_positive
    return ThresholdCurve(tuple(candidates.thresholds), precision, recall, candidates.n_accepted, candidates.certified)


# Thresholds t for which the rule `score > t` has a certified precision or recall. Proofs: docs/theory/risk.md.
#
# Every count comes from a search in sorted scores, so there is no table of rows by thresholds.

FEWEST_CANDIDATES = 50  # more would cost a small sample more in level than they gain in resolution
GRID = np.arange(99, -1, -1) / 100  # thresholds for scores that are probabilities, the safest first
GRID_SHARE = 0.25  # of alpha. The fallback gathers up its levels, so it needs less than the ranks do
CURVE_POINTS = 50  # thresholds listed beside the one for a recall, to show what others would give


@dataclass
class Candidates:
    """Distinct thresholds in rising order, with the rows above each and the positives among those.

    `chosen` is the place of the most useful one that is certified.
    """

    thresholds: list[float]
    n_accepted: Indices
    n_hits: Indices
    certified: Bools
    chosen: int | None


def n_candidates(n: int) -> int:
    """How many ranks are tried for a precision. This must not depend on the scores or the labels.

    With sqrt(n) candidates, neighbours near rank k are about 2 sqrt(k) rows apart, which is the scale of the sampling
    error. A fixed number would leave a large sample, or a rare class, with too coarse a choice.
    """
    return max(FEWEST_CANDIDATES, math.isqrt(n))


def rank_level(n: int, alpha: float) -> float:
    return (1 - GRID_SHARE) * alpha / n_candidates(n)


def candidate_ranks(n: int, target: float, alpha: float) -> Indices:
    """How many rows each candidate accepts if no scores are tied. With fewer than the first, no test could pass."""
    first = math.ceil(math.log(rank_level(n, alpha)) / math.log(target))
    if first > n - 1:
        return np.empty(0, np.intp)
    roots = np.linspace(math.sqrt(first), math.sqrt(n - 1), n_candidates(n))
    return np.unique(np.rint(roots**2).astype(np.intp))


def for_precision(is_positive: Bools, scores: Array, target: float, alpha: float) -> Candidates:
    """A precision need not rise with the threshold, so every candidate is tested. Two sets of them share alpha.

    Scores at fixed ranks suit any scale, but come from the sample, so each must be tested alone. A fixed grid suits
    only probabilities, but may use the fallback procedure, which is more powerful.
    """
    n, (everyone, positives) = len(scores), _sorted_scores(is_positive, scores)

    def pvalues(cuts: Array) -> Floats:
        accepted, hits = _count(everyone, cuts, inclusive=False), _count(positives, cuts, inclusive=False)
        return binomial_tail(hits.astype(np.float64), (accepted - hits).astype(np.float64), target)

    tried = everyone[n - 1 - candidate_ranks(n, target, alpha)]
    passed = tried[pvalues(tried) <= rank_level(n, alpha)]
    if everyone.dtype.kind == "f":
        grid = GRID.astype(everyone.dtype)  # so that the rule tested is the rule that the user will apply
        adjusted = fallback(pvalues(grid), np.full(len(grid), 1 / len(grid)))
        tried, passed = np.append(tried, grid), np.append(passed, grid[adjusted <= GRID_SHARE * alpha])
    thresholds = np.unique(tried)
    accepted, hits = _count(everyone, thresholds, inclusive=False), _count(positives, thresholds, inclusive=False)
    certified = np.isin(thresholds, passed)
    lowest = int(np.argmax(certified)) if len(passed) else None
    return Candidates(thresholds.tolist(), accepted, hits, certified, lowest)


def for_recall(is_positive: Bools, scores: Array, target: float, alpha: float) -> Candidates:
    """The highest safe threshold is just below one order statistic of the positives, or else minus infinity."""
    everyone, positives = _sorted_scores(is_positive, scores)
    n = len(positives)
    rank = n + 1 - upper_rank(n, target, alpha)  # the lower rank of the quantile 1 - target, without that subtraction
    places = np.linspace(0, n - 1, min(n, CURVE_POINTS)).astype(np.intp)
    least_accepted = np.unique(positives[np.append(places, rank - 1) if rank else places])
    thresholds = _just_below(least_accepted)
    accepted, hits = _count(everyone, least_accepted, inclusive=True), _count(positives, least_accepted, inclusive=True)
    chosen = int(np.searchsorted(least_accepted, positives[rank - 1])) if rank else -1
    # Minus infinity stands for the one rule that accepts every row, even a score of minus infinity.
    n_infinite = thresholds.count(-math.inf)
    if n_infinite or not rank:
        thresholds, chosen = [-math.inf, *thresholds[n_infinite:]], max(0, chosen + 1 - n_infinite)
        accepted, hits = np.append(len(scores), accepted[n_infinite:]), np.append(n, hits[n_infinite:])
    return Candidates(thresholds, accepted, hits, np.arange(len(thresholds)) <= chosen, chosen)


def above(scores: Array, threshold: float, chosen_on: str, *, metric: str) -> Bools:
    """`scores > threshold`, as it would be in the type that the threshold was `chosen_on`. Refuses if it cannot know.

    Rounding keeps order. So of scores in a narrower type, only one equal to the rounded threshold is in doubt.
    """
    if metric == "recall" and threshold == -math.inf:
        return np.ones(len(scores), np.bool_)
    held, floating = held_as(scores.dtype), scores.dtype.kind == "f"
    if floating:  # or NumPy would round the threshold to a narrower dtype
        scores = scores.astype(np.longdouble if isinstance(threshold, np.longdouble) else np.float64, copy=False)
    if held == chosen_on:
        return scores > threshold
    accepted = rounded_to(chosen_on, scores) > threshold
    if not floating or (held == "float32" and chosen_on in NARROW_FLOATS):  # these have lost nothing
        return accepted
    least_accepted = _next_above(threshold, chosen_on)
    border = float(rounded_to(held, float(threshold)))
    at_border = scores == border
    if border != float(rounded_to(held, float(least_accepted))):  # only rejected scores round to it
        accepted[at_border] = False
        return accepted
    # A recall's threshold is just below a score. If this type holds that score, accepting it can only raise the recall.
    if at_border.any() and not (metric == "recall" and border == least_accepted):
        raise ValueError(
            f"scores has {border!r} at row {np.argmax(at_border)}, which in {held} may stand for a score on either "
            f"side of the threshold {threshold!r}, chosen on {chosen_on}; pass scores that were never rounded to "
            f"{held}, or call choose_threshold on {held} scores"
        )
    return accepted


def _next_above(threshold: float, dtype: str) -> float:
    """The least score above `threshold`. Floats that NumPy lacks were read as float32."""
    if isinstance(threshold, int):
        return threshold + 1
    stored = np.float32 if dtype in FOREIGN_FLOATS else dtype
    with np.errstate(over="ignore", under="ignore"):
        least: float = np.nextafter(np.array(threshold, stored), np.array(np.inf, stored)).item()
    return least


def _sorted_scores(is_positive: Bools, scores: Array) -> tuple[Array, Array]:
    """Of all rows, and of the positives. Bools become 0 and 1, so that a threshold is always a number."""
    everyone = scores.astype(np.uint8 if scores.dtype.kind == "b" else scores.dtype.newbyteorder("="))
    positives = everyone.compress(is_positive)
    everyone.sort()
    positives.sort()
    return everyone, positives


def _count(rising: Array, cuts: Array, *, inclusive: bool) -> Indices:
    """How many entries are above each cut, or with `inclusive` at or above it."""
    return len(rising) - np.searchsorted(rising, cuts, side="left" if inclusive else "right")


def _just_below(values: Array) -> list[float]:
    """For each value v, the t for which `score > t` means `score >= v`.

    The step is taken in the scores' own dtype: a finer one would be rounded away when t is compared with them.
    """
    if values.dtype.kind != "f":
        return [value - 1 for value in values.tolist()]  # Python's integers do not wrap around
    with np.errstate(over="ignore"):  # below the least float is minus infinity
        below: list[float] = np.nextafter(values, values.dtype.type(-np.inf)).tolist()
    return below
