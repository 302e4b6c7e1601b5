import numpy as np
import pytest
import scipy.sparse
from helpers import FORMS, assert_rate_at_most
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import suprema as sp
from suprema import reference
from suprema._core.table import as_table
from suprema.complexity import FunctionClass, Intervals, Kernel, Linear, Stumps


def draws(functions, **options):
    return sp.rademacher(functions, **{"n_draws": 70, "rng": 4, "independent": True} | options).draws


@given(st.integers(1, 300), st.integers(1, 4), st.integers(1, 30), st.booleans())
def test_threshold_classes_equal_their_enumeration(n, d, n_values, absolute):
    X, cuts = np.random.default_rng(n).integers(0, n_values, (n, d)), np.arange(n_values + 1)
    rules = np.where(X[:, :, None] >= cuts, 1, -1).reshape(n, -1)
    assert_array_equal(draws(Stumps(X), absolute=absolute), draws(np.hstack([rules, -rules])))
    inside = ((X[:, :1, None] >= cuts[:, None]) & (X[:, :1, None] < cuts)).reshape(n, -1)
    assert_array_equal(draws(Intervals(X[:, 0]), absolute=absolute), draws(inside, absolute=absolute))


def test_threshold_kernels_match_twins(build, rng):
    X = np.c_[rng.random((1300, 2)), rng.integers(0, 3, 1300), rng.integers(0, 400, 1300)]
    signs = np.vstack([reference.signs(131, 1300, 0), np.ones(1300), -np.ones(1300), np.sign(X[:, 0] - 0.5)]).astype(
        np.int8
    )
    assert_array_equal(Stumps(X).supremum(signs), reference.stumps(X, signs))
    for x in X.T:
        assert_array_equal(Intervals(x).supremum(signs), reference.intervals(x, signs))


def test_large_integers_stay_distinct():
    assert Stumps(2**60 + np.arange(2)).supremum([[1, -1]]) == 1


@pytest.mark.parametrize("form", FORMS)
def test_containers_and_workers(rng, form):
    X = rng.normal(size=(3000, 9)) * (rng.random((3000, 9)) < 0.05)
    for make in Stumps, Linear, lambda data: Linear(data, norm=1):
        assert_array_equal(draws(make(FORMS[form](X)), n_draws=500, workers=3), draws(make(X), n_draws=500, workers=1))


def test_linear_and_kernel_classes(rng):
    X, angles = rng.normal(size=(50, 2)), np.linspace(0, 2 * np.pi, 20_000)
    assert_allclose(draws(Linear(X, radius=3)), draws(3 * X @ [np.cos(angles), np.sin(angles)]), rtol=1e-7)
    assert_allclose(draws(Linear(X, norm=1, radius=3)), draws(3 * np.hstack([X, -X])))
    assert_allclose(draws(Kernel(X @ X.T, radius=3)), draws(Linear(X, radius=3)))
    assert_allclose(draws(Linear(X * 1e-200)) * 1e200, draws(Linear(X)))


class Listed:
    support = (0, 1)

    def __init__(self, values):
        self.values, self.n_samples = values, len(values)

    def supremum(self, signs):
        return (signs @ self.values).max(1) / self.n_samples


def test_a_users_class_needs_only_the_protocol(rng):
    values = rng.random((40_000, 3))
    assert isinstance(Listed(values), FunctionClass)
    assert_allclose(draws(Listed(values), absolute=True), draws(values, absolute=True))
    for method in "classical", "mcdiarmid":
        found, expected = (sp.uniform_deviation(f, method=method, n_draws=9, rng=0) for f in (Listed(values), values))
        assert found.value == pytest.approx(expected.value)


@pytest.mark.parametrize("method", ["auto", "classical", "mcdiarmid", "variance"])
def test_deviation_covers_the_true_supremum(rng, method):
    misses, n = [], 400
    for _ in range(100):
        x = np.sort(rng.random(n))
        largest_gap = max((np.arange(1, n + 1) / n - x).max(), (x - np.arange(n) / n).max())
        bound = sp.uniform_deviation(Stumps(x), alpha=0.2, method=method, n_draws=16, rng=rng)
        assert bound.value < 2
        misses.append(2 * largest_gap > bound.value)
    assert_rate_at_most(misses, 0.2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Stumps([[0, 1], [2, np.nan]]), "row 1, column 1"),
        (lambda: Intervals([0, -np.inf]), "infinite"),
        (lambda: Intervals(np.eye(2)), "one feature"),
        (lambda: Linear([[np.nan]]), "NaN"),
        (lambda: Linear(scipy.sparse.csr_array([[np.nan]]), norm=1), "NaN"),
        (lambda: Linear(np.eye(2), norm=3), "norm"),
        (lambda: Linear([[0, 0], [3, 4]], feature_bound=4), "row 1 has norm 5"),
        (lambda: sp.uniform_deviation(Linear(np.eye(2))), "feature_bound"),
        (lambda: sp.uniform_deviation(Kernel(np.eye(2))), "feature_bound"),
        (lambda: sp.uniform_deviation(Stumps([1]), support=(0, 1)), "declares"),
        (lambda: Kernel(np.ones((2, 3))), "square"),
        (lambda: Kernel([[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: draws(Kernel([[1, 5], [5, 1]])), "positive semi-definite"),
        (lambda: draws(Listed(np.full((3, 1), np.nan))), "nan"),
        (lambda: draws(Listed(np.ones((3, 3, 3)))), "must map"),
        (lambda: Stumps([1, 2]).supremum([[1, 2]]), "row 0, column 1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_incomplete_class_is_told_what_it_needs():
    functions = Listed(np.eye(2))
    del functions.n_samples
    with pytest.raises(TypeError, match="n_samples, support and supremum"):
        draws(functions)


@pytest.mark.parametrize("form", ["read-only", "fortran", "pandas", "csr"])
@pytest.mark.parametrize("n", [83, 240, 500])
def test_kernel_is_linear_on_its_features(build, rng, n, form):
    X = rng.normal(size=(n, 7))
    gram, signs = X @ X.T, reference.signs(40, n, 3, 16 if n < 128 else 32 if n < 256 else 64)
    expected = np.linalg.norm(signs @ X, axis=1) / n
    assert_allclose(sp.rademacher(Kernel(FORMS[form](gram)), n_draws=40, rng=3).draws, expected, rtol=1e-10)
    assert_allclose(Kernel(FORMS[form](gram)).supremum(signs), expected, rtol=1e-10)
    gram[n - 1, 2] += 0.1
    with pytest.raises(ValueError, match=rf"between \(2, {n - 1}\) and its mirror"):
        Kernel(FORMS[form](gram))
    gram[n - 1, 2] = np.nan
    with pytest.raises(ValueError, match=f"NaN.* row {n - 1}, column 2"):
        Kernel(FORMS[form](gram))


def test_only_classes_that_gain_from_batches_get_them(rng):
    X = rng.random((600, 3))
    for functions, size in (Linear(X), 128), (Kernel(X @ X.T), 128), (Stumps(X), 1), (Listed(X), 1):
        assert sp.rademacher(functions, rng=0).batch_size == size


@pytest.mark.parametrize("norm", [1, 2])
def test_linear_in_several_slabs_and_sweeps(rng, norm):
    X = rng.normal(size=(70, 1100))
    sums = reference.signs(2100, 70, 3, 16) @ X
    expected = np.linalg.norm(sums, np.inf if norm == 1 else 2, axis=1) / 70
    assert_allclose(sp.rademacher(Linear(X, norm), n_draws=2100, rng=3).draws, expected, rtol=1e-12)


def test_kernel_in_several_slabs(rng):
    X = rng.normal(size=(1000, 4))
    kernel, linear = (sp.rademacher(f, n_draws=2100, rng=3).draws for f in (Kernel(X @ X.T), Linear(X)))
    assert_allclose(kernel, linear, rtol=1e-9)


def test_a_huge_gram_matrix_gives_the_same_suprema(rng):
    X = rng.uniform(-1, 1, (400, 3))
    gram, scale = X @ X.T / 3, 3e305
    assert_allclose(draws(Kernel(gram * scale, radius=scale**-0.5)), draws(Kernel(gram)), rtol=1e-9)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_sparse_norms_are_checked_at_any_scale(rng, scale):
    X = FORMS["csr"](rng.uniform(0.5, 1, (40, 3)) * scale)
    assert Linear(X, feature_bound=2 * scale).support == (-2 * scale, 2 * scale)
    for bound in scale, scale * 1e-100:
        with pytest.raises(ValueError, match="above feature_bound"):
            Linear(X, feature_bound=bound)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(("value", "message"), [(0.5, r"between \(1400, 1499\)"), (np.nan, "row 1499, column 1400")])
def test_every_chunk_of_a_gram_matrix_is_checked(form, value, message):
    gram = np.eye(1500)
    assert len(list(as_table(gram).chunks())) > 1
    gram[1499, 1400] = value
    with pytest.raises(ValueError, match=message):
        Kernel(form(gram))
