from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import suprema as sp
from suprema.martingales import _doob as decomposition

TABLE = np.array([[[0, 3], [2, 3]], [[1, 3], [2, 3]]])
COINS = [stats.bernoulli(0.5)] * 3


def look_up(x):
    return TABLE[tuple(x.astype(int).T)]


def test_known_answers():
    result = sp.doob(look_up, COINS, n_paths=99, rng=0)
    path = np.flatnonzero((result.samples == [1, 0, 0]).all(1))[0]
    assert (result.differences[path, 0], result.variances[path, 1]) == (0.5, 0.5625)
    assert_allclose(result.differences.sum(1), look_up(result.samples) - TABLE.mean())
    assert result.mcdiarmid.c.tolist() == [1, 2, 3]
    assert result.freedman.variance == result.variances.sum(1).max()
    assert result.freedman.bound == result.differences.max()


def test_exact_constants_bound_the_tail():
    def statistic(x):
        return x[:, :3].max(1) * x[:, 3] + x[:, 4]

    marginals = [stats.binom(3, 0.2)] * 3 + [
        stats.randint(1, 4),
        stats.rv_discrete(values=([0.5, 2], [0.9, 0.1]))(loc=1),
    ]
    result = sp.doob(statistic, marginals, n_paths=50_000, rng=0)
    assert result.exact
    assert set(result.samples[:, 4]) == {1.5, 3}
    excess = statistic(result.samples) - result.mean
    assert excess.var() == pytest.approx(result.variances.sum(1).mean(), rel=0.03)
    for t in 1, 3, 6:
        assert (excess >= t).mean() <= min(result.freedman.sf(t), result.mcdiarmid.sf(t))


def test_nested_estimates_are_unbiased_with_honest_errors():
    # For x0 x1 + x1 the differences are x0 x1 and x1, with conditional variances x1^2 and 1.
    result = sp.doob(lambda x: x[:, 0] * x[:, 1] + x[:, 1], [stats.norm()] * 2, n_paths=20_000, rng=0)
    x = result.samples
    assert result.freedman is None
    assert_allclose(result.differences.sum(1), x.prod(1) + x[:, 1] - result.mean, atol=1e-12)
    assert abs(result.mean) < 4 * result.mean_stderr
    for estimate, truth, stderr in [
        (result.variances, np.c_[x[:, 1] ** 2, np.ones(len(x))], result.variances_stderr),
        (result.differences, np.c_[x.prod(1), x[:, 1]], result.differences_stderr),
    ]:
        assert np.abs((estimate - truth).mean(0)).max() < 0.02
        assert_allclose(((estimate - truth) ** 2).mean(0), (stderr**2).mean(0), rtol=0.15)


def test_bad_input():
    for function, marginals, message in [
        (lambda x: x, COINS, "must map"),
        (lambda x: x[:, 0] * np.nan, COINS, "nan"),
        (np.sum, [stats.binom], r"marginals\[0\]"),
        (np.sum, [stats.norm(0, -1)], "invalid"),
        (np.sum, [], "list"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            sp.doob(function, marginals)
    with pytest.raises(ValueError, match="finite supports"):
        sp.doob(np.sum, COINS * 10, method="exact")


def total(x):
    return x.sum(1)


def test_fractional_loc():
    result = sp.doob(total, [stats.bernoulli(0.5, loc=-0.5)] * 25, n_paths=200, rng=0)
    assert set(result.samples.ravel()) == {-0.5, 0.5}
    assert result.variances.mean() == pytest.approx(0.25, abs=0.01)
    assert sp.doob(total, [stats.poisson(3, loc=0.5)], rng=0).mean == pytest.approx(3.5, abs=0.05)


@pytest.mark.parametrize(
    "marginal",
    [
        stats.binom(3, 0.5, loc=0.3),
        stats.binom(3, 0.5, 0.3),
        stats.binom(p=0.5, n=3, loc=0.3),
        stats.rv_discrete(values=([0.5, 2.5], [0.5, 0.5]))(0.3),
    ],
)
def test_loc_however_it_is_given(marginal):
    exact, sampled = (sp.doob(total, [marginal], method=method, rng=0) for method in ("exact", "monte-carlo"))
    assert exact.mean == pytest.approx(1.8)
    assert sampled.mean == pytest.approx(1.8, abs=0.03)


@pytest.mark.parametrize("method", ["exact", "monte-carlo"])
@pytest.mark.parametrize(
    "offset", [np.float64(2**52), np.int64(2**60), np.uint64(2**63 + 5), 1 / np.finfo(np.longdouble).eps]
)
def test_an_offset_in_the_function_changes_only_the_mean(offset, method, monkeypatch):
    monkeypatch.setattr(decomposition, "BATCH", 2**10)  # several tasks, each with an offset of its own
    options = {"marginals": [stats.binom(2, 0.3)] * 3, "n_paths": 50, "method": method, "rng": 0}
    near, far = sp.doob(total, **options), sp.doob(lambda x: total(x).astype(offset.dtype) + offset, **options)
    assert_allclose([far.differences, far.variances], [near.differences, near.variances], atol=1e-9)
    assert far.mean == pytest.approx(float(offset) + near.mean, rel=1e-15)


@pytest.mark.parametrize("marginal", [stats.bernoulli(0.5, loc=2**60), stats.randint(2**60, 2**60 + 3)])
def test_inputs_that_floats_cannot_tell_apart(marginal):
    with pytest.raises(ValueError, match="take the offset out"):
        sp.doob(total, [marginal])


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs SciPy 1.16")
def test_laws_that_cannot_be_pickled_work_with_a_process_pool():
    lognormal = stats.exp(stats.Normal())
    decompose = partial(sp.doob, partial(np.max, axis=1), [lognormal] * 2, n_paths=20, rng=0)
    walk = partial(sp.simulate, sp.martingales.Continuous(lognormal), 5, 100, rng=0)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert_array_equal(decompose(executor=pool).differences, decompose().differences)
        assert_array_equal(walk(executor=pool).total, walk().total)
