import math

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, multinomial, t

import suprema as sp
from suprema._core.formulas import binomial_upper, evaluate, student_quantile
from suprema._kernels.limits import kl_uppers
from suprema.certify._means.mean_interval import UPPER_LIMITS

METHODS = [method for method in UPPER_LIMITS if method != "clopper-pearson"]  # that one needs two values


def sample(n, total):
    return np.clip(total - np.arange(n), 0, 1)


def with_moments(n, mean, variance):
    return mean + math.sqrt(variance) * np.resize([-1, 1], n)


@pytest.mark.parametrize(
    ("method", "x", "upper"),
    [
        ("hoeffding", sample(100, 10), 0.222387341534),
        ("kl", sample(100, 10), 0.1888293378484),
        ("kl", sample(100, 0), 0.02951304960704),
        ("clopper-pearson", sample(100, 10), 0.1637176232758),
        ("clopper-pearson", sample(100, 0), 0.02951304960704),
        ("clopper-pearson", sample(100, 100), 1),
        ("hoeffding-bentkus", sample(100, 10), 0.1814384181535),
        ("hoeffding-bentkus", sample(1000, 150.5), 0.1762858131034),
        ("hinge", sample(100, 10), 0.1742958102708),
        ("hinge", sample(1000, 150.5), 0.1748990532198),
        ("empirical-bernstein", with_moments(1000, 0.2, 0.00999), 0.2172053895613),
    ],
)
def test_known_answers(method, x, upper):
    result = sp.mean_interval(x, side="upper", method=method)
    assert (result.lower, result.upper) == (0, pytest.approx(upper, rel=1e-10))
    assert sp.mean_interval(1 - x, side="lower", method=method).lower == pytest.approx(1 - upper, abs=1e-10)


def test_the_moment_bound():
    result = sp.mean_interval(with_moments(100, 0.5, 0.05), side="lower", method="moment")
    assert (result.method, result.lower) == ("moment", pytest.approx(0.437957257, abs=1e-9))


def test_clopper_pearson_by_name_needs_a_declaration():
    ones = np.ones(20)
    for declared in sp.mean_interval(ones > 0), sp.mean_interval([1] * 20), sp.mean_interval(ones, support="binary"):
        assert declared.method == "clopper-pearson"
        assert (declared.lower, declared.upper) == (pytest.approx(0.831566529), 1)
    assert sp.mean_interval([1] * 20, support=(0, 2)).method == "gaffke"
    with pytest.raises(ValueError, match="two-valued"):
        sp.mean_interval(ones, method="clopper-pearson")


@pytest.mark.parametrize("method", [*METHODS, "clopper-pearson"])
@pytest.mark.parametrize("n", [1, 2, 7, 60])
def test_exact_coverage_of_coins(method, n):
    upper = np.array([sp.mean_interval(sample(n, k), side="upper", method=method).upper for k in range(n + 1)])
    for p in np.minimum(upper + 1e-12, 1):  # the miss rate peaks just above a limit
        assert binom.pmf(np.flatnonzero(upper < p), n, p).sum() <= 0.05


@pytest.mark.parametrize("method", METHODS)
def test_exact_coverage_of_three_point_laws(method, rng):
    n, points = 12, np.array([0, 0.3, 1])
    counts = np.array([(a, b, n - a - b) for a in range(n + 1) for b in range(n + 1 - a)])
    lower = np.array([sp.mean_interval(points.repeat(c), alpha=0.2, side="lower", method=method).lower for c in counts])
    for law in rng.dirichlet([0.5] * 3, 200):
        assert multinomial.pmf(counts, n, law)[lower > law @ points].sum() <= 0.2


@pytest.mark.parametrize("alpha", [0.5, 1e-9, 1e-80, 1e-300])
@pytest.mark.parametrize(("n", "k"), [(10, 3), (2000, 0), (2000, 5), (2000, 1000), (2000, 1990), (10**6, 20)])
@pytest.mark.parametrize("method", ["clopper-pearson", "hinge"])
def test_limits_are_safe_deep_in_the_tail(method, n, k, alpha):
    with mpmath.workdps(50):
        q = mpmath.mpf(sp.mean_interval(np.arange(n) < k, alpha=alpha, side="upper", method=method).upper)
        assert sum(mpmath.binomial(n, j) * q**j * (1 - q) ** (n - j) for j in range(k + 1)) <= alpha


@given(st.floats(0, 1), st.floats(-14, 3))
def test_kl_root_is_safe_and_tight(p, log_c):
    def divergence(q):
        pairs = (mpmath.mpf(p), mpmath.mpf(q)), (1 - mpmath.mpf(p), 1 - mpmath.mpf(q))
        return sum(a * mpmath.log(a / b) for a, b in pairs if a)

    q = float(evaluate(kl_uppers, p, 10**log_c))
    with mpmath.workdps(60):
        assert q + 3e-16 >= 1 or divergence(q + 3e-16) >= 10**log_c
        assert q - 1e-12 < p or divergence(q - 1e-12) < 10**log_c


@given(st.lists(st.floats(0, 1), min_size=1, max_size=50), st.floats(1e-12, 0.5))
def test_order_of_methods_and_rescaling(x, alpha):
    found = {method: sp.mean_interval(x, alpha=alpha, method=method) for method in METHODS}
    for method, result in found.items():
        assert 0 <= result.lower <= result.mean <= result.upper <= 1
        assert result.lower < result.upper
        scaled = sp.mean_interval(np.multiply(x, 8), alpha=alpha, method=method, support=(0, 8))
        assert scaled.upper == pytest.approx(8 * result.upper)
    chain = [found[method].upper for method in ("hinge", "hoeffding-bentkus", "kl", "hoeffding")]
    assert (np.diff(chain) > -1e-9).all()


def test_columns_share_alpha(rng):
    x = rng.random((50, 4))
    assert sp.mean_interval(x).upper[2] == pytest.approx(sp.mean_interval(x[:, 2], alpha=0.0125).upper)


def test_a_count_of_a_thousand():
    """SciPy 1.17's inverse fails at this shape."""
    n = np.array([2e8])
    assert 1 - binomial_upper(n - 1000, n, math.log(40))[0] == pytest.approx(4.695e-6, rel=1e-4)
    for n in 10**4, 10**6, 2 * 10**8, 10**11:
        counts = np.array([998.0, 999, 1000, n - 1001, n - 1000, n - 999])
        tails = binom.cdf(counts, n, binomial_upper(counts, np.full(6, float(n)), math.log(40)))
        assert ((tails > 0.024) & (tails <= 0.025)).all()


@pytest.mark.parametrize("error", [0.5, 1 - 1e-9, 1.5, np.nan])
def test_no_library_root_is_trusted(monkeypatch, rng, error):
    from scipy import optimize, special

    x = rng.random(200)

    def limits():
        upper = sp.mean_interval(x / 2, method="betting").upper
        return np.array([upper, student_quantile(30, 1e-6)])

    expected = limits()
    assert expected[1] == pytest.approx(t.isf(1e-6, 30))
    for module, name in (special, "stdtrit"), (optimize, "brentq"):
        inverse = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, inverse=inverse, **k: error * inverse(*a, **k))
    assert limits() == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("method", [*METHODS, "auto", "betting", "clopper-pearson"])
def test_a_level_that_underflows(method):
    x = np.arange(20_000) % 2
    plain, picked = (sp.mean_interval(x, method=method, n_tried=n_tried) for n_tried in (1, 10**400))
    assert 0 <= picked.lower < plain.lower < plain.upper < picked.upper <= 1


@pytest.mark.parametrize("method", [*METHODS, "auto", "betting", "clopper-pearson"])
def test_empty_and_nearly_empty_columns(method):
    x = np.full((30, 3), np.nan)
    x[:, 0], x[0, 2] = np.arange(30) % 2, 1
    options = {"method": method, "support": "binary"}
    found = sp.mean_interval(x, nan_policy="omit", alpha=0.15, **options)
    assert found.n_rows.tolist() == [30, 0, 1]
    assert math.isnan(found.mean[1])
    assert (found.lower[1], found.upper[1]) == (0, 1)
    alone = [sp.mean_interval(column, **options).lower for column in (x[:, 0], [1.0])]
    assert found.lower[::2] == pytest.approx(alone)
    assert sp.mean_interval(x[:, 1], nan_policy="omit", **options).upper == 1
