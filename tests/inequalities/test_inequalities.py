import math

import mpmath
import numpy as np
import pandas as pd
import pytest
from helpers import assert_rate_at_most, on_every_build
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

from suprema import inequalities as iq


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        (iq.Azuma(np.ones(100)).isf(0.05), 24.47746830681),
        (iq.Azuma(1, n=100).sf(30), 0.01110899653824),
        (iq.McDiarmid(np.full(1000, 0.001)).isf(0.01), 0.04798525912188),
        (iq.Bennett(25, 1).isf(0.05), 13.2011134806),
        (iq.Bennett(1, 2).isf(0.05), 4.047199217371),
        (iq.Bennett(25, 1).sf(15), 0.02236752453074),
        (iq.Bennett(25, 1e-9).sf(15), 0.01110899654824),
        (iq.Bernstein(25, 1).isf(0.05), 13.27798174844),
        (iq.Bernstein(0, 2).isf(0.05), 3.994309698072),
        (iq.Bernstein(25, 1).sf(15), 0.02351774585601),
        (iq.Freedman(4, 0.5).sf(6), 0.02549578684605),
        (iq.LinearBoundary(0.25, 1, form="simple")(0), 8.987196820662),
        (iq.LinearTail(0.05, 2, "simple").isf(0.05), 35.94878728265),
        (iq.LinearBoundary(0.25, 1)(0), 6.953200511747),
        (iq.LinearTail(0.05, 2).isf(0.05), 31.92285667355),
        (iq.Bentkus(100, 0.25, 1).sf(12), 0.03607063767815),
        (iq.Bentkus(100, 0.01, 1).sf(4), 0.005580472248438),
        (iq.Bousquet(1000, 0.25, 1, 0.05).isf(0.05), 46.79172747436),
        (iq.Bousquet(1000, 0.25, 1, 0.05).sf(50), 0.03295682030877),
        (iq.EfronStein(1.3125).isf(0.05), 4.99374608886),
        (iq.DKW(100).isf(0.05), 0.1358101515741),
        (iq.Stitched(1.5)([0, 25, 10_000]), [6.328493993846, 22.74681262983, 407.0166515777]),
        (iq.NormalMixture(10)([0, 10_000]), [7.74045512041, 359.3482926876]),
        (iq.GammaExponentialMixture(10, 1)([0, 25, 1e12]), [7.67299080723, 15.44868642619, 5479071.302147]),
        (iq.GammaExponentialMixture(10, 2)(25), 16.62419540851),
        (iq.GammaExponentialMixture(10, 2e-4)(25), 14.33784975679),
        # From confseq 0.0.11.
        (iq.GammaExponentialMixture.tuned(10, 0.2)(0.5), 3.3748000167852297),
        (iq.GammaExponentialMixture(iq.GammaExponentialMixture.tuned(10, 2).rho, 2, 1e-10)(10), 41.11079590231384),
        (iq.NormalMixture(iq.NormalMixture.tuned(1000).rho, 0.001)(100), 57.047549574710054),
        (iq.Stitched(3, 0.001, v_min=1000)(100), 138.79488263210035),
        (iq.sauer(10, 3), 176),
        (iq.haussler(0.5, 3), 111817.0112679),
        (iq.vc_rademacher(1000, 3), 0.1358351942613),
        (iq.stump_rademacher(4, 1), 0.8125),
        (iq.stump_rademacher(1000, 20), 0.1058286070656),
        (iq.tree_rademacher(100_000, 20, 8, 2), 0.04757460846559),
    ],
)
def test_known_answers(found, expected):
    assert_allclose(found, expected, rtol=3e-10)


@given(st.floats(-30, 30), st.floats(-30, 30), st.floats(-300, -0.01))
def test_isf_inverts_logsf(log_v, log_b, log_alpha):
    v, b, alpha = 10**log_v, 10**log_b, 10**log_alpha
    for bound in (iq.Azuma(b), iq.Bennett(v, b), iq.Bernstein(v, b), iq.EfronStein(v), iq.DKW(9), iq.LinearTail(v, b)):
        assert bound.logsf(bound.isf(alpha)) == pytest.approx(math.log(alpha), rel=1e-10)
    for bound in iq.Bentkus(5000, v, b), iq.Bousquet(50, v, b, 0.1):
        assert bound.logsf(bound.isf(alpha)) <= math.log(alpha) * (1 - 1e-10)
    assert (
        iq.Bentkus(50, v, b).isf(alpha)
        <= iq.Bennett(50 * v, b).isf(alpha)
        <= iq.Bernstein(50 * v, b).isf(alpha) * (1 + 1e-12)
    )


@given(st.integers(1, 60), st.floats(0.01, 0.99), st.floats(0.01, 0.999))
def test_bentkus_is_its_definition(n, p, share):
    atoms, t = np.arange(n + 1) - n * p, share * n * (1 - p)
    mass = stats.binom.pmf(np.arange(n + 1), n, p)
    best = optimize.minimize_scalar(
        lambda x: np.log(mass @ np.maximum(1 + (atoms - t) * np.exp(x), 0) ** 2),
        bounds=(-15, 12),
        method="bounded",
        options={"xatol": 1e-12},
    )
    found = iq.Bentkus(n, p * (1 - p), 1 - p).logsf(t)
    assert np.log(mass[atoms >= t].sum()) - 1e-9 <= found <= best.fun + 1e-9
    assert found == pytest.approx(best.fun, abs=1e-3)


@pytest.mark.parametrize("p", [0.01, 0.5, 0.9])
def test_tails_hold_for_binomials(p):
    n, k = 200, np.arange(201)
    exact, t, v = stats.binom.sf(k - 1, n, p), k - n * p - 1e-9, p * (1 - p)
    for bound in (
        iq.McDiarmid(1, n), iq.Azuma(max(p, 1 - p), n), iq.Bennett(n * v, 1 - p), iq.Bernstein(n * v, 1 - p),
        iq.Bentkus(n, v, 1 - p), iq.EfronStein(n * v), iq.Bousquet(n, v, 1 - p, 0),
    ):  # fmt: skip
        assert (exact <= bound.sf(t) * (1 + 1e-9) + 1e-300).all()


@pytest.mark.parametrize("bound", [0.3, 0.1, 0.7, 1.1, 1 / 3, 0.007])
@pytest.mark.parametrize("n", [1, 3, 7, 49, 1000])
def test_bentkus_allows_the_largest_sum_however_it_was_rounded(n, bound):
    coins = iq.Bentkus(n, round(bound * bound, 17), bound)
    sums = np.array([n * bound, round(n * bound, 15), np.full(n, bound).cumsum()[-1]])
    assert (coins.sf(sums) >= 0.5**n).all()
    assert_allclose(coins.sf(sums), 0.5**n, rtol=1e-8)
    assert sums.max() < coins.isf(0.5**n / 2) < n * bound * (1 + 1e-12)
    assert coins.sf(coins.isf(0.5**n / 2)) == 0


def test_bentkus_on_three_coins_in_decimals():
    assert 0.125 <= iq.Bentkus(3, 0.09, 0.3).sf(0.9) < 0.125 + 1e-12


def test_constants_beyond_the_range_of_floats_make_nothing_impossible():
    assert iq.Bousquet(10, 0, 1e-200, 1e-200).sf(1e-200) >= iq.Bousquet(10, 0, 1, 1).sf(1)
    assert iq.EfronStein(5e-324).isf(0.6) >= math.sqrt(5e-324) * 0.8
    for form in "sharp", "simple":
        assert iq.LinearTail(1e308, 0, form).sf(1e-309) >= math.exp(-0.2)


def test_suprema_tails_hold(rng):
    t = np.linspace(0.01, 0.5, 50)
    assert (stats.kstwo.sf(t, 50) <= iq.DKW(50).sf(t)).all()
    z = (0.3 - rng.binomial(100, 0.3, (20_000, 30)) / 100).max(1)
    assert_rate_at_most(100 * (z - z.mean()) >= iq.Bousquet(100, 0.21, 0.3, z.mean()).isf(0.1), 0.1)
    assert iq.expectation_bound(1, 2) == pytest.approx(stats.weibull_min(2, 1, 2).mean())


def test_edges_and_broadcasting():
    for bound in iq.Azuma(0), iq.Bennett(0, 1), iq.Bernstein(0, 0), iq.Bentkus(5, 0, 1), iq.EfronStein(0):
        assert bound.sf([-np.inf, -1, 0, 1e-9, np.inf]).tolist() == [1, 1, 1, 0, 0]
        assert bound.sf(bound.isf(0.05)) <= 0.05
    assert iq.Bennett([[1], [2]], 1).sf([1, 2, 3]).shape == (2, 3)
    for call in (
        lambda: iq.Bennett(-1, 1), lambda: iq.Azuma([1, np.nan]), lambda: iq.DKW(2.5), lambda: iq.DKW(5).sf(np.nan),
        lambda: iq.DKW(5).isf(0), lambda: iq.Stitched(1, eta=1), lambda: iq.NormalMixture(1)(-1),
    ):  # fmt: skip
        with pytest.raises(ValueError, match="must"):
            call()


@given(st.floats(-8, 8), st.floats(-9, 4), st.floats(-300, -0.31))
def test_boundaries_rise(log_rho, log_b, log_alpha):
    rho, b, alpha = 10**log_rho, 10**log_b, 10**log_alpha
    for boundary in iq.GammaExponentialMixture(rho, b, alpha), iq.NormalMixture(rho, alpha), iq.Stitched(b, alpha, rho):
        found = boundary(np.r_[0, np.geomspace(1e-12, 1e30, 60)])
        assert np.isfinite(found).all()
        assert found[0] > 0
        assert (np.diff(found) >= -1e-8 * found[1:]).all()


def test_counts_do_not_overflow():
    for n, v in (5000, 400), (5000, 2400), (5000, 5000), (10**9, 100):
        assert iq.sauer(n, v) == math.inf
        assert iq.sauer(n, v, log=True) == pytest.approx(
            math.log(sum(math.comb(n, i) for i in range(v + 1))), rel=1e-11
        )
    assert iq.sauer(10**18, 10**12, log=True) < math.inf == iq.haussler(1e-200, 10**6)
    assert iq.sauer(5, 9) == 32


@pytest.mark.parametrize("size", [1, 7, 64, 1001])
def test_arrays_match_plain_formulas(size):
    t, alpha, v = np.geomspace(1e-3, 1e4, size), np.geomspace(1e-320, 0.999, size), np.linspace(1, 30, size)

    bounds = iq.Azuma(2, n=9), iq.Bernstein(v, 3), iq.Bennett(v, 3), iq.EfronStein(v), iq.DKW(50)
    logs, levels, u = [bound.logsf(t) for bound in bounds], [bound.isf(alpha) for bound in bounds], -np.log(alpha)
    bennett = [-w / 9 * float((1 + x) * mpmath.log1p(x) - x) for w, x in zip(v, 3 * t / v, strict=True)]
    expected = -t * t / 72, -t * t / (2 * v + 2 * t), bennett, -np.log1p(t * t / v), np.log(2) - 100 * t * t
    assert_allclose(logs, np.minimum(expected, 0), rtol=1e-10)
    assert_allclose(levels[:2], [np.sqrt(72 * u), u + np.sqrt(u * u + 2 * u * v)], rtol=1e-13)
    assert_allclose(iq.Bennett(v, 3).logsf(levels[2]), -u, rtol=1e-10)
    assert_allclose(iq.NormalMixture(10)(t), np.sqrt((t + 10) * (np.log1p(t / 10) + 2 * np.log(20))), rtol=1e-14)


@pytest.mark.parametrize(
    "formula",
    [
        getattr(bound, method)
        for bound in (iq.DKW(9), iq.Bernstein(2, 3), iq.Bennett(2, 3), iq.EfronStein(1e-9), iq.LinearTail(0.2, 1))
        for method in ("sf", "logsf", "isf")
    ]
    + [iq.Bousquet(9, 1, 2, 0.1).isf, iq.LinearBoundary(0.2, 1), iq.Stitched(1), iq.NormalMixture(1e-9)],
)
def test_a_point_has_the_same_bits_alone_beside_any_others_and_on_any_build(rng, formula):
    if getattr(formula, "__name__", "") == "isf":
        points = np.r_[5e-324, 1, rng.random(150), 10 ** rng.uniform(-320, 0, 150)]
    else:
        points = np.r_[0, 1e308, rng.uniform(0, 9, 100), rng.uniform(0, 3000, 100), 10 ** rng.uniform(-320, 308, 100)]
    points = rng.permutation(points)
    alone = [formula(point) for point in points]
    for found in on_every_build(lambda: formula(points)):
        assert_array_equal(found, alone)


def test_bennett_keeps_its_digits_where_it_cancels_and_its_quantile_errs_upward():
    def exponent(x):
        return (1 + mpmath.mpf(x)) * mpmath.log1p(x) - x

    bound, t, alphas = iq.Bennett(1, 1), np.geomspace(1e-9, 30, 600), np.exp(-np.geomspace(1e-6, 700, 600))
    with mpmath.workdps(50):
        assert_allclose(bound.logsf(t), [-float(exponent(x)) for x in t], rtol=1e-14)
        excess = [exponent(x) / -mpmath.log(alpha) - 1 for x, alpha in zip(bound.isf(alphas), alphas, strict=True)]
    assert 0 <= min(excess) <= max(excess) < 1e-13


def test_sf_is_the_exponential_of_logsf_down_to_the_least_float(build):
    bound, t = iq.LinearTail(0.5, 0), np.r_[np.linspace(0, 760, 3001), 1e300]
    assert_allclose(bound.sf(t), np.exp(bound.logsf(t)), rtol=1e-15, atol=5e-324)
    assert bound.sf(744) > 0 == bound.sf(746)


def test_long_strided_and_empty_arguments():
    """Past 65,536 points, a formula is called on several runs."""
    t, v = np.linspace(0.1, 9, 140_002)[::-2], np.array([[1.0], [2], [5]])
    assert_allclose(iq.Bernstein(v, 3).logsf(t), -t * t / (2 * v + 2 * t), rtol=1e-14)
    assert iq.Bernstein(v, 3).sf([]).shape == (3, 0)


def test_a_rate_survives_overflow():
    assert iq.LinearTail(1e200, 1e200).isf(0.05) == pytest.approx(math.log(20) * 1e200 / 697, rel=0.01)


@pytest.mark.parametrize("family", [iq.Bennett, iq.Bernstein, iq.Freedman, iq.LinearTail])
def test_series_are_matched_by_label(family):
    first, second = pd.Series({"a": 1.0, "b": 4, "c": 9}), pd.Series({"c": 3.0, "a": 1, "b": 2})
    bound, plain = family(first, second), family([1, 4, 9], [1, 2, 3])
    assert_array_equal(bound.sf(5), plain.sf(5))
    assert_array_equal(bound.sf(pd.Series({"b": 6, "c": 7, "a": 5})), plain.sf([5, 6, 7])[[1, 2, 0]])
    assert_array_equal(bound.isf(pd.DataFrame({"c": [0.1, 0.2], "b": 0.1, "a": 0.1}))[0], plain.isf(0.1)[::-1])
    with pytest.raises(ValueError, match="not expected: 'd'"):
        family(first, second.rename({"c": "d"}))


def test_labels_follow_broadcasting():
    c, n = pd.DataFrame([[3, 4], [5, 12]], index=["a", "b"]), pd.Series({"b": 4, "a": 1})
    assert_allclose(iq.McDiarmid(c, n).sf(9), iq.McDiarmid([[5], [26]]).sf(9))
    assert_array_equal(iq.Azuma(c.loc["a"]).sf(n), iq.Azuma([3, 4]).sf([4, 1]))  # inputs are summed over
    assert_array_equal(iq.Bennett(n, pd.Series([1])).sf(2), iq.Bennett([4, 1], 1).sf(2))
    assert_array_equal(iq.expectation_bound(n, c[0]), iq.expectation_bound([4, 1], [5, 3]))
