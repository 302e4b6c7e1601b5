import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
from helpers import FORMS, all_signs, on_every_build
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import suprema as sp
from suprema import reference
from suprema._engine.signs import Signs

KINDS = {
    "uniform": lambda r, s: r.random(s),
    "float32": lambda r, s: r.normal(size=s).astype(np.float32),
    "bool": lambda r, s: r.random(s) < 0.3,
    "ratings": lambda r, s: r.integers(-3, 6, s),
    "cauchy": lambda r, s: r.standard_cauchy(s) ** 3,
    "offset": lambda r, s: 1e9 + r.random(s),
    "near-ties": lambda r, s: r.random((s[0], 1)) + 1e-11 * r.random(s),
    "clusters": lambda r, s: r.random((s[0], 3))[:, np.arange(s[1]) % 3] + 1e-7 * r.random(s),
    "scales": lambda r, s: r.normal(size=s) * 10.0 ** r.integers(-200, 200, s[1]),
    "tiny": lambda r, s: r.normal(size=s) * 1e-300,
    "below-float32": lambda r, s: r.normal(size=s) * 1e-42,
    "negative": lambda r, s: -5 - r.random(s),
    "almost-binary": lambda r, s: np.vstack([r.random((s[0] - 1, s[1])) < 0.5, r.random(s[1]) * 3]),
    "sparse": lambda r, s: r.normal(size=s) * (r.random(s) < 0.03),
}


def assert_matches_twin(values, n_draws, absolute=False):
    result = sp.rademacher(values, n_draws=n_draws, absolute=absolute, rng=5)
    exact = values.astype(np.float64)
    signs = reference.signs(n_draws, len(values), 5).astype(np.float64)
    tolerance = 1e-13 * np.abs(exact).mean(0).max()
    assert_allclose(result.draws, reference.rademacher(exact, signs, absolute)[0], rtol=0, atol=tolerance)
    at_argmax = (signs * exact[:, result.argmax].T).mean(1)
    assert_allclose(np.abs(at_argmax) if absolute else at_argmax, result.draws, rtol=0, atol=tolerance)


def test_signs_are_numpys_sfc64_bit_for_bit(build):
    drawn = np.vstack(list(Signs.checked(333, 21, 9).batches(333)))
    assert_array_equal(drawn, reference.signs(21, 333, 9))


@pytest.mark.parametrize("absolute", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_matches_twin(build, rng, kind, absolute):
    assert_matches_twin(KINDS[kind](rng, (403, 301)), 70, absolute)


@pytest.mark.parametrize("kind", ["uniform", "bool", "sparse"])
@pytest.mark.parametrize(("shape", "n_draws"), [((41_111, 131), 9), ((7, 9_001), 40), ((33, 140), 9_000)])
def test_several_stages_slabs_and_sweeps(build, rng, kind, shape, n_draws):
    assert_matches_twin(KINDS[kind](rng, shape), n_draws)


@given(st.sampled_from(list(KINDS)), st.integers(2, 200), st.integers(1, 300), st.integers(1, 40), st.booleans())
def test_any_shape(kind, n, m, n_draws, absolute):
    assert_matches_twin(KINDS[kind](np.random.default_rng(n * m), (n, m)), n_draws, absolute)


def test_screen_survives_rounding_errors_that_all_point_one_way(build, rng):
    # The winner's entries all round down to the screen's grid, and the runner-up's all round up.
    values = np.zeros((80, 256))
    values[0, [5, 200]] = 32700 - 79 * 100.5
    values[1:, 5], values[1:, 200] = 100.49, 100.51
    values[0, 5] += 2
    assert sp.rademacher(values, signs=np.ones((1, 80))).argmax[0] == 5


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["uniform", "float32", "bool", "ratings", "sparse"])
def test_every_container_gives_the_same_bits(rng, kind, form):
    values = KINDS[kind](rng, (171, 150))
    clean, other = (sp.rademacher(v, n_draws=20, rng=1) for v in (values, FORMS[form](values)))
    assert_array_equal(other.draws, clean.draws)
    assert_array_equal(other.argmax, clean.argmax)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [*"bBhHiIlLefdg", ">i2", ">u8", ">f2"])
def test_every_dtype(build, rng, dtype, order):
    for values in rng.integers(0, 2, (90, 140)), rng.integers(0 if np.dtype(dtype).kind == "u" else -99, 99, (90, 140)):
        expected = reference.rademacher(values, reference.signs(9, 90, 3).astype(int))
        result = sp.rademacher(values.astype(dtype, order), n_draws=9, rng=3)
        assert_array_equal(result.draws, expected[0])
        assert_array_equal(result.argmax, expected[1])


@pytest.mark.parametrize("kind", ["uniform", "bool", "clusters", "sparse"])
@pytest.mark.parametrize("shape", [(2_000, 1_300), (45_000, 20)])
def test_same_bits_for_any_workers_and_build(rng, kind, shape):
    values = KINDS[kind](rng, shape)
    forms = [values, scipy.sparse.csr_array(values)] if kind == "sparse" else [values]
    results = [sp.rademacher(v, n_draws=150, rng=2, workers=w) for w in (1, 2, 3) for v in forms]
    for other in results + on_every_build(lambda: sp.rademacher(values, n_draws=150, rng=2)):
        assert_array_equal(other.draws, results[0].draws)
        assert_array_equal(other.argmax, results[0].argmax)


def test_more_draws_extend_fewer(rng):
    values = rng.random((100, 200))
    assert_array_equal(
        sp.rademacher(values, n_draws=2000, rng=0).draws[:7], sp.rademacher(values, n_draws=7, rng=0).draws
    )


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csc_array])
def test_large_integers_cancel_exactly(build, rng, form):
    values = np.zeros((100, 3), dtype=np.int64)
    values[:2] = 2**62 + rng.integers(0, 99, (2, 3))
    signs = np.ones((1, 100))
    signs[0, 1] = -1
    assert sp.rademacher(form(values), signs=signs).draws[0] == (values[0] - values[1]).max() / 100


@pytest.mark.parametrize("m", [3, 200])
def test_sums_that_overflow_float64(build, rng, m):
    values = rng.random((500, m))
    huge, plain = (sp.rademacher(v, rng=0) for v in (values * 2.0**1023, values))
    assert_array_equal(huge.draws, plain.draws * 2.0**1023)
    assert huge.stderr == pytest.approx(plain.stderr * 2.0**1023)


def test_long_constant_sum_does_not_drift():
    n = 3_000_000
    result = sp.rademacher(np.broadcast_to(0.1, n), signs=np.broadcast_to(np.int8(1), (1, n)))
    assert abs(Fraction(result.draws[0]) - Fraction(0.1)) < 1e-15


def test_identity_with_duplicates_and_memmap(tmp_path):
    np.save(tmp_path / "eye.npy", np.eye(3))
    for values in np.load(tmp_path / "eye.npy", mmap_mode="r"), np.tile(np.eye(3, dtype=bool), 100):
        result = sp.rademacher(values, signs=all_signs(3))
        assert result.mean == pytest.approx(0.25, abs=1e-16)
        assert result.argmax.max() == 2


def test_summary(rng):
    result = sp.rademacher(rng.random((30, 4)), rng=0)
    assert result.mean == pytest.approx(result.draws.mean())
    assert result.stderr == pytest.approx(result.draws.std(ddof=1) / 16)
    assert sp.rademacher([1.0], n_draws=1).stderr == math.inf


def test_sparse_input_is_neither_densified_nor_changed():
    values = scipy.sparse.csc_array(([1.0, 2.0, 3.0], [7, 0, 7], np.r_[0, np.full(10**5, 3)]), shape=(10**6, 10**5))
    assert set(sp.rademacher(values, n_draws=16, rng=0).draws * 10**6) <= {0, 2, 6}
    assert values.indices.tolist() == [7, 0, 7]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n_draws", [1, 3, 16])
@pytest.mark.parametrize("kind", KINDS)
def test_few_draws(build, rng, kind, n_draws, order):
    values = np.asarray(KINDS[kind](rng, (2701, 259)), order=order)
    assert_matches_twin(values, n_draws, absolute=n_draws == 3)
    assert_array_equal(
        sp.rademacher(values, n_draws=n_draws, rng=0).draws, sp.rademacher(values, rng=0).draws[:n_draws]
    )


def test_every_half_precision_number(build):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = halves[np.isfinite(halves)]
    net = sp.farthest_first(finite[None], max_centers=1)
    assert_array_equal(net.distances, np.abs(finite.astype(float)))
    with pytest.raises(ValueError, match="infinite"):
        sp.rademacher(halves)
