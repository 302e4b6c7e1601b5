import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from helpers import FORMS, all_signs, on_every_build
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import suprema as sp
from suprema import reference
from suprema._core.parallel import Schedule
from suprema._core.signs import Signs, signed_sums
from suprema._core.table import as_table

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
    "outlier": lambda r, s: r.random(s) + 1e15 * (np.arange(s[0]) == s[0] // 2)[:, None],
    "negative": lambda r, s: -5 - r.random(s),
    "almost-binary": lambda r, s: np.vstack([r.random((s[0] - 1, s[1])) < 0.5, r.random(s[1]) * 3]),
    "sparse": lambda r, s: r.normal(size=s) * (r.random(s) < 0.03),
}


STAGE = 32_000  # rows that the kernels add before they compensate
BOTH_KINDS_OF_SIGN = pytest.mark.parametrize("independent", [False, True], ids=["batched", "independent"])


def assert_matches_twin(values, n_draws, absolute=False, independent=False, form=np.asarray):
    """The twin expands the signs and multiplies, in extended precision."""
    result = sp.rademacher(form(values), n_draws=n_draws, absolute=absolute, independent=independent, rng=5)
    assert (result.batch_size == 1) == independent
    exact = values.astype(np.longdouble)
    signs = reference.signs(n_draws, len(values), 5, result.batch_size).astype(np.longdouble)
    tolerance = 1e-14 * np.abs(exact).mean(0).max()
    assert np.abs(result.draws - reference.rademacher(exact, signs, absolute)[0]).max() <= tolerance
    at_argmax = (signs * exact[:, result.argmax].T).mean(1)
    assert np.abs((np.abs(at_argmax) if absolute else at_argmax) - result.draws).max() <= tolerance


@pytest.mark.parametrize("batch_size", [1, 16, 512])
def test_signs_match_twin(build, batch_size):
    signs, expected = Signs(1100, reference.key(9), batch_size), reference.signs(1100, 1333, 9, batch_size)
    assert_array_equal(signs.expanded(range(1333)), expected)
    assert_array_equal(np.vstack([part.expanded(range(160, 333)) for part in signs.parts(40)]), expected[:, 160:333])


def test_known_answers_of_the_twin():
    assert reference.split_mix(1234567, [0, 1]).tolist() == [6457827717110365317, 3203168211198807973]
    assert (reference.expand_batch(np.array([1, -1, 1]), np.array([1, 2, 3]), 4) @ [1, 2, 4]).tolist() == [3, -7, -1, 5]


@pytest.mark.parametrize("batch_size", [4, 8, 16])
def test_any_three_draws_of_a_batch_are_independent_but_not_any_four(batch_size):
    # Rows are independent, so it is enough to go through every sign and bucket that one row can get.
    own_signs, buckets = np.array(list(itertools.product([-1, 1], range(batch_size)))).T
    signs = reference.expand_batch(own_signs, buckets, batch_size)
    for three in itertools.combinations(signs, 3):
        assert np.unique(three, axis=1, return_counts=True)[1].tolist() == [batch_size // 4] * 8
    assert (signs[:4].prod(0) == 1).all()


def test_rows_get_uniform_independent_signs_and_buckets():
    codes = []
    for batch in range(400):
        own_signs, buckets = reference.buckets(7, batch, 800, 16)
        codes.append(2 * buckets + (own_signs < 0))
    codes = np.array(codes)
    pairs = [(codes[0::2], codes[1::2])] + [(codes[:, 0::8], codes[:, gap::8]) for gap in (1, 3, 4)]
    for a, b in pairs:
        assert scipy.stats.chisquare(np.bincount((32 * a + b).ravel(), minlength=1024)).pvalue > 1e-4


@pytest.mark.parametrize("kind", ["uniform", "sparse"])
def test_batches_give_a_mean_and_a_tail_share_the_error_of_independent_draws(rng, kind):
    values, repeats = KINDS[kind](rng, (512, 20)), 3000
    level = np.quantile(sp.rademacher(values, n_draws=10_000, independent=True, rng=0).draws, 0.9)
    batched = sp.rademacher(values, n_draws=128 * repeats, rng=1)
    independent = sp.rademacher(values, n_draws=128 * repeats, independent=True, rng=2)
    assert batched.batch_size == 128
    for statistic in (lambda draws: draws), (lambda draws: draws > level):
        single = statistic(independent.draws)
        means, error = statistic(batched.draws).reshape(repeats, 128).mean(1), single.std() / math.sqrt(128)
        assert abs(means.mean() - single.mean()) < 4 * error * math.sqrt(2 / repeats)
        assert means.std() == pytest.approx(error, rel=0.1)


@pytest.mark.parametrize(
    ("n", "n_draws", "average", "tails"),
    [(3, 2048, 16, 16), (1023, 2048, 128, 128), (1024, 2048, 256, 128), (10**6, 4096, 1024, 128),
     (10**6, 2047, 1024, 64), (10**6, 256, 256, 16), (10**6, 255, 256, 1), (10**6, 1, 16, 1)],
)  # fmt: skip
def test_batch_sizes(n, n_draws, average, tails):
    assert Signs.for_average(n, n_draws, 0).batch_size == average
    assert Signs.for_tails(n, n_draws, 0).batch_size == tails


@BOTH_KINDS_OF_SIGN
@pytest.mark.parametrize("kind", KINDS)
def test_matches_twin(build, rng, kind, independent):
    values = KINDS[kind](rng, (203, 151))
    assert_matches_twin(values, 70, False, independent)
    assert_matches_twin(values, 20, True, independent)


# A single batch on long contiguous rows is added where it lies; Fortran order, or several batches, go through tiles.
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, scipy.sparse.csc_array])
@pytest.mark.parametrize("batch_size", [1, 16, 32, 64, 128, 256, 512, 1024])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, bool])
def test_every_sum_on_every_route(build, rng, dtype, batch_size, form):
    values = (rng.integers(-99, 99, (170, 613)) * (rng.random((170, 613)) < 0.05)).astype(dtype)
    for n_draws in batch_size, 2 * batch_size + 3:
        sums = signed_sums(as_table(form(values)), Signs(n_draws, reference.key(1), batch_size), Schedule())
        assert_array_equal(sums, reference.signs(n_draws, 170, 1, batch_size).astype(float) @ values)


@BOTH_KINDS_OF_SIGN
@pytest.mark.parametrize("kind", ["uniform", "bool", "sparse"])
@pytest.mark.parametrize(("shape", "n_draws"), [((2 * STAGE + 111, 67), 3), ((7, 9_001), 40), ((33, 35), 4_500)])
def test_several_stages_panels_and_sweeps(rng, kind, shape, n_draws, independent):
    form = scipy.sparse.csr_array if kind == "sparse" else np.asarray
    assert_matches_twin(KINDS[kind](rng, shape), n_draws, independent=independent, form=form)


@BOTH_KINDS_OF_SIGN
@pytest.mark.parametrize("odd_entry", [3, 0.1, 2.0**60])
def test_sparse_counts_stored_as_floats_keep_the_bits_of_the_dense_table(build, rng, odd_entry, independent):
    values = 1.0 * rng.poisson(0.04, (2 * STAGE + 9, 3))
    values[STAGE + 5, 1] = odd_entry  # the last two need the stages to be compensated
    signs = Signs(32, 7, 1 if independent else 16)
    dense, sparse = (signed_sums(as_table(v), signs, Schedule()) for v in (values, scipy.sparse.csc_array(values)))
    assert_array_equal(sparse, dense)


@pytest.mark.parametrize("dtype", [bool, np.float32])
def test_several_slabs(rng, dtype):
    few = rng.random((STAGE + 90, 3)) < 0.5
    places = np.r_[np.zeros(1030, int), np.ones(40, int), 2]
    wide, narrow = (sp.rademacher(v.astype(dtype), n_draws=1024, rng=0) for v in (few.take(places, 1), few))
    assert_array_equal(wide.draws, narrow.draws)
    assert_array_equal(wide.argmax, places.searchsorted(narrow.argmax))


@given(st.sampled_from(list(KINDS)), st.integers(2, 200), st.integers(1, 300), st.integers(1, 40), *[st.booleans()] * 2)
def test_any_shape(kind, n, m, n_draws, absolute, independent):
    assert_matches_twin(KINDS[kind](np.random.default_rng(n * m), (n, m)), n_draws, absolute, independent)


@pytest.mark.parametrize("n_draws", [16, 48])
@pytest.mark.parametrize("n", [STAGE, 3 * STAGE])
def test_sums_of_ones_do_not_overflow_narrow_lanes(build, n, n_draws):
    # The first column is 1 on the rows where draw 0 is +1, so its sum is far beyond what chance gives.
    signs = reference.signs(n_draws, n, 0, 16)
    values = np.zeros((n, 512), dtype=bool)
    values[:, 0], values[:, 1] = signs[0] > 0, True
    sums = signed_sums(as_table(values), Signs(n_draws, reference.key(0), 16), Schedule())
    assert_array_equal(sums[:, :2], signs.astype(np.int64) @ values[:, :2])
    assert sums[0, 0] > 0.49 * n


@pytest.mark.parametrize("place", [(0, 0), (-1, 300), (-1, -1)])
@pytest.mark.parametrize(("dtype", "entry"), [(np.uint8, 255), (np.uint8, 2), (np.int8, -1)])
def test_one_byte_that_is_not_0_or_1(build, rng, dtype, entry, place):
    values = rng.integers(0, 2, (100, 520)).astype(dtype)
    values[place] = entry
    for n_draws in 16, 32:
        sums = signed_sums(as_table(values), Signs(n_draws, reference.key(0), 16), Schedule())
        assert_array_equal(sums, reference.signs(n_draws, 100, 0, 16).astype(np.int64) @ values)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["uniform", "float32", "bool", "ratings", "sparse"])
def test_every_container_gives_the_same_bits(rng, kind, form):
    values = KINDS[kind](rng, (171, 150))
    held = FORMS[form](values)
    for options in {"n_draws": 20}, {"n_draws": 70}, {"n_draws": 20, "independent": True}:
        clean, other = (sp.rademacher(v, rng=1, **options) for v in (values, held))
        assert_array_equal(other.draws, clean.draws)
        assert_array_equal(other.argmax, clean.argmax)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [*"bBhHiIlLefdg", ">i2", ">u8", ">f2"])
def test_every_dtype(build, rng, dtype, order):
    for values in rng.integers(0, 2, (90, 140)), rng.integers(0 if np.dtype(dtype).kind == "u" else -99, 99, (90, 140)):
        for n_draws, independent in (9, False), (40, False), (9, True):
            result = sp.rademacher(values.astype(dtype, order), n_draws=n_draws, independent=independent, rng=3)
            expected = reference.rademacher(values, reference.signs(n_draws, 90, 3, result.batch_size).astype(int))
            assert_array_equal(result.draws, expected[0])
            assert_array_equal(result.argmax, expected[1])


@BOTH_KINDS_OF_SIGN
@pytest.mark.parametrize("kind", ["uniform", "bool", "clusters", "sparse"])
@pytest.mark.parametrize("shape", [(2_000, 1_300), (70_000, 70)])
def test_same_bits_for_any_workers_layout_and_build(rng, kind, shape, independent):
    values, options = KINDS[kind](rng, shape), {"n_draws": 150, "rng": 2, "independent": independent}
    forms = [values, scipy.sparse.csr_array(values) if kind == "sparse" else np.asfortranarray(values)]
    results = [sp.rademacher(v, workers=w, **options) for w in (1, 2, 3) for v in forms]
    for other in results + on_every_build(lambda: sp.rademacher(values, **options)):
        assert_array_equal(other.draws, results[0].draws)
        assert_array_equal(other.argmax, results[0].argmax)


def test_asking_for_more_draws_keeps_the_first_ones(rng):
    values = rng.random((5000, 20))
    for n_draws in 7, 300, 1500:
        more, fewer = (sp.rademacher(values, n_draws=k, rng=0).draws[:n_draws] for k in (3000, n_draws))
        assert_allclose(more, fewer, rtol=0, atol=1e-15 if n_draws < 1024 else 0)


@BOTH_KINDS_OF_SIGN
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csc_array, FORMS["pandas"]])
@pytest.mark.parametrize(("dtype", "n"), [(np.int64, 100), (np.uint64, 100), (np.int64, STAGE + 100)])
def test_large_integers_cancel_exactly(build, rng, form, dtype, n, independent):
    values = np.zeros((n, 3), dtype=dtype)
    values[:4] = 2**62 + rng.integers(0, 99, (4, 3))
    result = sp.rademacher(form(values), n_draws=40, independent=independent, rng=0)
    exact = reference.signs(40, 4, 0, result.batch_size).astype(object) @ values[:4].astype(object)
    assert_array_equal(result.draws, exact.max(1).astype(float) / n)
    assert 0 < np.abs(result.draws[result.draws != 0]).min() < 1000 / n


def test_large_integers_cancel_exactly_under_given_signs():
    assert sp.rademacher(np.array([2**62 + 7, 2**62]), signs=[[1, -1]]).draws[0] == 3.5


@BOTH_KINDS_OF_SIGN
@pytest.mark.parametrize("m", [3, 200])
def test_sums_that_overflow_float64(build, rng, m, independent):
    values = rng.random((500, m))
    huge, plain = (sp.rademacher(v, n_draws=60, independent=independent, rng=0) for v in (values * 2.0**1023, values))
    assert_array_equal(huge.draws, plain.draws * 2.0**1023)
    assert huge.stderr == pytest.approx(plain.stderr * 2.0**1023)


def test_long_constant_sum_does_not_drift():
    n = 3_000_000
    result = sp.rademacher(np.broadcast_to(0.1, n), signs=np.broadcast_to(np.int8(1), (1, n)))
    assert abs(Fraction(result.draws[0]) - Fraction(0.1)) < 1e-15
    total = int(reference.signs(1, n, 0, 16).sum())
    batched = sp.rademacher(np.broadcast_to(0.1, n), n_draws=1, rng=0)
    assert abs(Fraction(batched.draws[0]) - Fraction(0.1) * total / n) < 1e-18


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


@BOTH_KINDS_OF_SIGN
def test_sparse_input_is_neither_densified_nor_changed(independent):
    values = scipy.sparse.csc_array(([1.0, 2.0, 3.0], [7, 0, 7], np.r_[0, np.full(10**5, 3)]), shape=(10**6, 10**5))
    assert set(sp.rademacher(values, n_draws=16, independent=independent, rng=0).draws * 10**6) <= {0, 2, 6}
    assert values.indices.tolist() == [7, 0, 7]


def test_every_half_precision_number(build):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = halves[np.isfinite(halves)]
    net = sp.farthest_first(finite[None], max_centers=1)
    assert_array_equal(net.distances, np.abs(finite.astype(float)))
    with pytest.raises(ValueError, match="infinite"):
        sp.rademacher(halves)
