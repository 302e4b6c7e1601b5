import itertools
import math

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from scipy import stats

import suprema as sp
from suprema import reference
from suprema.certify._cdf_band import band_edge, log_binomials, log_crossing_bound


def plain_bound(edge):
    n = len(edge) - 1
    i, least_steps = np.arange(1, n + 1), np.append(np.minimum.accumulate(np.diff(edge[1:])[::-1])[::-1], 0)
    return stats.binom.pmf(i, n, edge[1:]) @ (1 - (n - i) * least_steps / (1 - edge[1:]))


def test_known_answers():
    edge = np.array([0, 0.1, 0.3, 0.6])
    assert math.exp(log_crossing_bound(np.arange(4.0), edge, log_binomials(3))) == pytest.approx(0.459)
    assert reference.band_crossing(edge[1:]) == pytest.approx(0.444)
    pointwise = stats.beta.cdf(band_edge(100, 0.025)[1:], np.arange(1, 101), np.arange(100, 0, -1))
    assert pointwise == pytest.approx(0.00099043, abs=5e-9)


def test_the_oracle_gives_kolmogorovs_law():
    edge = np.maximum(np.arange(1, 31) / 30 - 0.21, 0)
    assert reference.band_crossing(edge) == pytest.approx(stats.ksone.sf(0.21, 30))
    assert reference.band_crossing(edge, two_sided=True) == pytest.approx(stats.kstwo.sf(0.21, 30))


def test_the_bound_holds_for_any_edge():
    for edge in np.sort(np.random.default_rng(0).random((30, 6)) ** 2):
        bound = math.exp(log_crossing_bound(np.arange(7.0), np.append(0, edge), log_binomials(6)))
        assert reference.band_crossing(edge) <= bound == pytest.approx(plain_bound(np.append(0, edge)))


@pytest.mark.parametrize("n", [1, 2, 5, 40, 200])
@pytest.mark.parametrize("alpha", [1e-4, 0.05, 0.5])
def test_exact_coverage(n, alpha):
    assert 0.7 * alpha < reference.band_crossing(sp.cdf_band(range(n), alpha=alpha, side="lower").lower) <= alpha
    both = sp.cdf_band(range(n), alpha=alpha)
    assert_array_equal(np.append(both.upper_before, both.upper[:-1]), 1 - both.lower[::-1])
    assert 0.7 * alpha < reference.band_crossing(both.lower, two_sided=True) <= alpha * (1 + 1e-9)


@pytest.mark.parametrize("n", [1999, 2001, 100_000])
@pytest.mark.parametrize("level", [1e-300, 1e-30, 0.025, 0.99])
def test_long_edges_spend_their_level(n, level):
    edge = band_edge(n, level)
    assert (np.diff(edge) >= 0).all()
    assert 0.95 * level < math.exp(log_crossing_bound(np.arange(n + 1.0), edge, log_binomials(n))) <= level
    if level > 1e-100:
        assert 0.99 * level < plain_bound(edge) <= level


@pytest.mark.parametrize("masses", [(0.2, 0.5, 0.3), (0.05, 0.05, 0.9)])
def test_coverage_by_enumeration_with_ties(masses):
    missed, t = 0, np.arange(-1, 3, 0.5)
    truth = np.append(0, np.cumsum(masses).round(9))[np.floor(t).astype(int) + 1]
    for x in itertools.combinations_with_replacement(range(3), 12):
        lower, upper = sp.cdf_band(x, alpha=0.5).at(t)
        if ((lower > truth) | (upper < truth)).any():
            missed += stats.multinomial.pmf(np.bincount(x, minlength=3), 12, masses)
    assert 0 < missed <= 0.5


def test_a_tenth_of_dkw_in_the_tail():
    lower, upper = sp.cdf_band(np.arange(1, 10**6 + 1)).at(1000)
    assert upper - lower < 0.1 * (0.001 + math.sqrt(math.log(40) / 2e6))  # DKW's band, cut off at 0


def test_quantiles_invert_the_band():
    band, t = sp.cdf_band(np.random.default_rng(0).integers(0, 30, 200), support=(-1, 40)), np.arange(-1, 41)
    lower, upper = band.at(t)
    shares = [0.001, 0.2, 0.5, 0.999, 1]
    assert_array_equal(band.quantile(shares), [[t[each >= q][0] for q in shares] for each in (upper, lower)])
    assert_array_equal(band.at([-2, 40]), [[0, 1], [0, 1]])


def test_large_integers_stay_apart():
    band = sp.cdf_band(2**62 + np.arange(100))
    assert band.points.tolist() == [2**62 + k for k in range(100)]
    assert band.at(2**62 + 49) == sp.cdf_band(range(100)).at(49)
    assert band.quantile(0.5)[0] == 2**62 + int(sp.cdf_band(range(100)).quantile(0.5)[0])


def test_gaps_and_bad_input():
    assert_array_equal(sp.cdf_band([2, None, 1], nan_policy="omit").upper, sp.cdf_band([1, 2]).upper)
    for x, message in ((np.eye(2), "one column"), ([None], "every entry"), ([2**62 + 1, None], "rounded")):
        with pytest.raises(ValueError, match=message):
            sp.cdf_band(x, nan_policy="omit")


@pytest.mark.parametrize("n", [1, 20_000])
@pytest.mark.parametrize("survival", [False, True])
def test_plot(n, survival):
    band = sp.cdf_band(np.random.default_rng(0).lognormal(size=n))
    x, y = sp.plot.band(band, survival=survival, ax=Figure().subplots()).lines[0].get_data()
    assert len(x) <= 2002 and x[-2] == band.points[-1]
    assert (1 - y if survival else y) == pytest.approx(np.searchsorted(band.points, x, "right") / n)


@pytest.mark.parametrize("n_finite", [0, 3000])
def test_values_may_be_infinite(n_finite):
    from matplotlib.figure import Figure

    x = np.concatenate([np.full(100, -np.inf), np.arange(n_finite), np.full(400, np.inf)])
    band, capped = sp.cdf_band(x), sp.cdf_band(np.clip(x, -9999, 9999))
    assert all(band.at(t) == capped.at(t) for t in (-5000, 50, 5000))
    assert band.quantile(0.99) == (np.inf, np.inf) and band.at(np.inf) == (1, 1)
    assert np.isfinite(sp.plot.band(band, ax=Figure().subplots()).lines[0].get_xydata()).all()
    assert "inf" in repr(band)
