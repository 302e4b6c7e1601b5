"""QuantileFunctions, bands, shortfall and AUC"""

import numpy as np
import pytest
from agreement import close
from racing import Calls, Job, races, sized
from rivals.order_statistics import delong, dkw_band, dkw_shortfall, scipy_quantiles
from scipy import stats

import suprema as sp
from suprema.certify._cdf_band import calibrated_knots

LAWS = {
    "uniform": lambda rng, n: rng.random(n),
    "uniform^4": lambda rng, n: rng.random(n) ** 4,
    "Beta(2, 5)": lambda rng, n: rng.beta(2, 5, n),
    "Beta(2, 50)": lambda rng, n: rng.beta(2, 50, n),
    "Beta(5, 2)": lambda rng, n: rng.beta(5, 2, n),
    "1% ones": lambda rng, n: 1.0 * (rng.random(n) < 0.01),
}


def afresh(call):
    """A band's calibration is kept between calls, which a race must not count on."""

    def run():
        calibrated_knots.cache_clear()
        return call()

    return run


def scored(rng, n_each, auc):
    labels = rng.permutation(2 * n_each) < n_each
    return labels, rng.normal(size=2 * n_each) + np.sqrt(2) * stats.norm.ppf(auc) * labels


@races(
    Job(f"p95 limits, {n:,} x {m:,}", n, m, usual=["a loop over SciPy's `quantile_test`"], target=target)
    for n, m, target in [(10**6, 1, 1), (1000, 1000, 5), (10**4, 1000, 5), (10**5, 200, 5)]
)
def test_quantiles_against_scipy(rng, n, m):
    x = rng.lognormal(size=sized((n, m), (1000, min(m, 20))))
    return Calls(
        lambda: sp.quantile_interval(x, 0.95, workers=1),
        lambda: scipy_quantiles(x, 0.95),
        agree=lambda ours, theirs: close(np.reshape([ours.lower, ours.upper], (2, -1)), theirs, rtol=0),
    )


@pytest.mark.study
def test_band_against_dkw(rng):
    x = rng.lognormal(size=10**6)
    ours, (points, lower, upper) = sp.cdf_band(x), dkw_band(x)
    np.testing.assert_array_equal(ours.points, points)
    ratio = ((ours.upper - ours.lower) / (upper - lower))[999]
    print(f"width over DKW's at the 0.001 quantile: {ratio:.3f}")
    assert ratio <= 0.1


@races(Job("cdf_band, 10^6 rows", seconds=0.5))
def test_band(rng):
    x = rng.lognormal(size=sized(10**6, 1000))
    return Calls(afresh(lambda: sp.cdf_band(x)), check=lambda band: np.array_equal(band.points, np.unique(x)))


@pytest.mark.study
def test_shortfall_against_dkw(rng):
    ratios = []
    for name, draw in LAWS.items():
        for n, share in ((1000, 0.1), (10**4, 0.05), (10**5, 0.01)):
            samples = [draw(rng, n) for _ in range(10)]
            ours = sum(each.upper - each.lower for each in (sp.shortfall_interval(x, share) for x in samples))
            ratios.append(ours / sum(np.ptp(dkw_shortfall(x, share)) for x in samples))
            print(f"{name}, {n:,} rows, share {share}: {ratios[-1]:.2f} of DKW's width")
    assert max(ratios) <= 1 and min(ratios) < 0.5


@races(Job("shortfall, 10,000 x 100", usual=["from DKW"], differs="DKW's band is cruder, and needs no calibration"))
def test_shortfall(rng):
    def within_dkw(ours, theirs):
        lower, upper = np.transpose(theirs)
        assert np.all((lower < ours.estimate) & (ours.estimate < upper))

    x = rng.beta(2, 5, sized((10**4, 100), (1000, 10)))
    return Calls(
        afresh(lambda: sp.shortfall_interval(x, 0.05, workers=1)),
        lambda: [dkw_shortfall(column, 0.05) for column in x.T],
        agree=within_dkw,
    )


@pytest.mark.study
@pytest.mark.parametrize("auc", [0.6, 0.8, 0.95, 0.9999])
def test_auc_against_delong(rng, auc):
    samples = [scored(rng, 200, auc) for _ in range(100)]
    ours = sum(each.upper - each.lower for each in (sp.metric_interval(*sample, "auc") for sample in samples))
    ratio = ours / sum(np.ptp(delong(*sample)) for sample in samples)
    print(f"AUC {auc}, 200 + 200 rows: {ratio:.2f} of DeLong's width")
    assert ratio <= 1.5 or auc > 0.95  # near 1 DeLong's interval shrinks to a point, and misses


@races(Job(f"metric_interval, an AUC of {auc}, 10^6 rows", auc, seconds=1) for auc in (0.6, 0.95, 0.9999))
def test_auc(rng, auc):
    labels, scores = scored(rng, sized(500_000, 1000), auc)
    return Calls(
        lambda: sp.metric_interval(labels, scores, "auc", workers=1),
        check=lambda found: found.estimate == pytest.approx(delong(labels, scores)[0]),
    )
