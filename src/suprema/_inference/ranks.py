"""From the tests of all pairs to who beats whom, and to ranks. docs/theory/ranks.md has the proofs."""

import sys
from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from .._engine.types import Bools, Floats, Integers
from .families.pairs import PairTests


class Ranks(NamedTuple):
    beats: Bools
    best: Integers
    worst: Integers


def holm_threshold(pvalues: Floats, n_tests: float, alpha: float) -> float:
    """Holm's rule rejects the p-values up to this. Only those that its steps could decide are sorted."""
    surely = alpha / n_tests / 2  # halved, so that rounding cannot matter
    undecided = pvalues[(surely < pvalues) & (pvalues <= alpha / (n_tests - len(pvalues) + 1))]
    undecided.sort()
    n_left, n_passed = n_tests - np.count_nonzero(pvalues <= surely), 0
    while True:
        factor = float(n_left - n_passed)
        n_next = bisect_right(undecided, alpha, lo=n_passed, key=factor.__mul__)
        if n_next == n_passed:
            return float(undecided[n_passed - 1]) if n_passed else surely
        n_passed = n_next


def rank(tests: PairTests, n_columns: int, alpha: float, higher_is_better: bool) -> Ranks:
    """One Holm procedure over the claims "i is ahead of j", for all ordered pairs, so that directions are proved."""
    n_claims = float(min(tests.share.n_events, sys.float_info.max))  # no p-value is small enough to pass at that count
    first_better = tests.first_above if higher_is_better else ~tests.first_above
    # The p-values are those of each pair's likelier claim, doubled, so alpha is doubled too.
    beats = _matrix(tests.pvalues <= holm_threshold(tests.pvalues, n_claims, 2 * alpha), first_better, n_columns)
    return Ranks(beats=beats, best=1 + beats.sum(axis=0), worst=n_columns - beats.sum(axis=1))


def _matrix(decided: Bools, first_better: Bools, n_columns: int) -> Bools:
    """True at [i, j] if their pair is decided for i."""
    matrix = np.zeros((n_columns, n_columns), dtype=np.bool_)
    above_diagonal = ~np.tri(n_columns, dtype=np.bool_)
    matrix[above_diagonal] = decided & first_better
    matrix.T[above_diagonal] = decided & ~first_better
    return matrix
