"""Clopper and Pearson's limit, against tails in 60 digits."""

import math

import mpmath
import numpy as np
import pytest
from scipy.special import betaincinv

from suprema._core.formulas import binomial_upper


def log_tail(k, n, rate):
    """ln P(X <= k): the sum of the masses if there are few, and otherwise the integral of the beta density."""
    with mpmath.workdps(60):
        k, n, p = mpmath.mpf(k), mpmath.mpf(n), mpmath.mpf(rate)
        log_choose = mpmath.loggamma(n + 1) - mpmath.loggamma(k + 1) - mpmath.loggamma(n - k + 1)
        log_mass = log_choose + k * mpmath.log(p) + (n - k) * mpmath.log1p(-p)
        if k <= 300 or p > 1 - 1e-3 * (1 - k / n):
            term = total = mpmath.mpf(1)
            for j in range(int(k), max(0, int(k) - 300), -1):
                term *= j * (1 - p) / ((n - j + 1) * p)
                total += term
            return float(log_mass + mpmath.log(total))
        scale = 1 / (abs(k / p - (n - k - 1) / (1 - p)) + mpmath.sqrt(k / p**2 + (n - k - 1) / (1 - p) ** 2))
        points = sorted({min(scale * step, 1 - p) for step in (0, 2, 6, 20, 70)})
        with mpmath.workdps(32):
            integral = mpmath.quad(
                lambda t: mpmath.exp(k * mpmath.log1p(t / p) + (n - k - 1) * mpmath.log1p(-t / (1 - p))),
                points,
                method="gauss-legendre",
                maxdegree=4,
            )
        return float(log_mass + mpmath.log((n - k) * integral / (1 - p)))


@pytest.mark.parametrize("n", [1, 2, 17, 1000, 10**6, 10**9, 2**40, 2**53])
@pytest.mark.parametrize("alpha", [0.9, 0.5, 0.2, 0.025, 1e-9, 1e-300])
def test_the_limit_is_safe_and_close(n, alpha):
    counts = sorted({k for k in (0, 1, 14, 1000, n // 3, n - 1000, n - 2, n - 1) if 0 <= k < n})
    u = -math.log(alpha)
    for k, upper in zip(
        counts, binomial_upper(np.array(counts, float), np.full(len(counts), float(n)), u), strict=True
    ):
        assert upper == 1 or log_tail(k, n, upper) <= -u, k
        spread = math.sqrt((k + 1) * (n - k) / n) / n
        assert log_tail(k, n, upper * (1 - 3e-15) - 2e-8 * min(spread, upper)) > -u, k


def test_every_count_agrees_with_scipy():
    for n in 5, 60, 900:
        k = np.arange(n + 1.0)
        for alpha in 0.999, 0.6, 0.05, 1e-6:
            upper = binomial_upper(k, np.full(n + 1, n), -math.log(alpha))
            assert upper[:-1] == pytest.approx(1 - betaincinv(n - k[:-1], k[:-1] + 1, alpha), rel=1e-9)
            assert upper[-1] == 1


def test_the_extreme_counts_have_closed_forms():
    for n in 3.0, 1e5, 2.0**53:
        for u in 1e-3, 3, 720:
            none, all_but_one = binomial_upper(np.array([0, n - 1]), np.full(2, n), u)
            assert none == pytest.approx(-math.expm1(-u / n), rel=1e-9, abs=0)
            assert none >= -math.expm1(-u / n)
            assert all_but_one == pytest.approx((-math.expm1(-u)) ** (1 / n), rel=1e-10)
