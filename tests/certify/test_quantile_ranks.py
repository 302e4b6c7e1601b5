import math
from fractions import Fraction
from itertools import accumulate

import pytest

from suprema.certify._quantiles import lower_rank, sample_rank, upper_rank


def exact_rank(n, q, level):
    top, bottom = q.as_integer_ratio()
    masses = (math.comb(n, k) * top**k * (bottom - top) ** (n - k) for k in range(n))
    most = math.floor(Fraction(level) * bottom**n)
    return sum(total <= most for total in accumulate(masses))


def test_known_answer():
    assert (lower_rank(100, 0.9, 0.025), upper_rank(100, 0.9, 0.025)) == (84, 96)


@pytest.mark.parametrize("n", [0, 1, 2, 7, 59, 1000])
def test_against_exact_arithmetic(n):
    for q in (Fraction(1, 1024), Fraction(1, 4), Fraction(1, 2), Fraction(61, 64)):
        for level in (1e-80, 1e-9, 0.025, 0.4, 0.9):
            assert lower_rank(n, float(q), level) == exact_rank(n, q, level)
            assert upper_rank(n, float(q), level) == n + 1 - exact_rank(n, 1 - q, level)


@pytest.mark.parametrize("level", [1e-100, 1e-300])
def test_deep_tails_are_safe_and_close(level):
    n, q = 2000, Fraction(1, 2)
    exact = exact_rank(n, q, level)
    assert exact - 6 <= lower_rank(n, 0.5, level) == n + 1 - upper_rank(n, 0.5, level) <= exact


def test_sample_rank():
    assert [sample_rank(100, k / 100) for k in range(1, 100)] == list(range(1, 100))
    assert (sample_rank(3, 1e-300), sample_rank(3, 0.5)) == (1, 2)
