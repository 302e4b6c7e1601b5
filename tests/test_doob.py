import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import suprema as sp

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
