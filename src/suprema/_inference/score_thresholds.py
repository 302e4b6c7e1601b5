"""Thresholds t for which the rule `score > t` has a certified precision or recall. Proofs: docs/theory/risk.md.

Every count comes from a search in sorted scores, so there is no table of rows by thresholds.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._engine.entries import FOREIGN_FLOATS, NARROW_FLOATS, held_as, rounded_to
from .._engine.types import Array, Bools, Floats, Indices
from .fallback import fallback
from .pvalues import binomial_tail
from .quantile_ranks import upper_rank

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
