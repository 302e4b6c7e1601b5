import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import suprema as sp
from suprema import reference
from suprema._core.parallel import Schedule
from suprema._core.table import as_table
from suprema.certify._means import bootstrap as step_down
from suprema.certify._means import resampling as resampler
from suprema.certify._means.bootstrap import bootstrap_level, bootstrap_signs, pair_sums, resampler_for
from suprema.certify._means.bounds import bound_for
from suprema.certify._means.resampling import Resampler
from suprema.certify._means.sample import NO_BASELINE, Baseline, Sample

RETURNS = {"method": "bootstrap", "support": (-np.inf, np.inf)}


def bound_of(values, length, bounded=False, baseline=None):
    given = NO_BASELINE if baseline is None else Baseline("", table=as_table(baseline), prespecified=True)
    options = {"method": "bootstrap", "block_length": length, "n_draws": 400, "rng": 7, "schedule": Schedule()}
    support = (0, 1) if bounded else (-np.inf, np.inf)
    return bound_for(Sample(as_table(values), baseline=given, alpha=0.05, side="lower", support=support, **options))


def resampler_of(*arguments, **options):
    bound = bound_of(*arguments, **options)
    return resampler_for(bound, bootstrap_signs(bound))


def level_of(values, n_tests, baseline=None, absolute=False):
    bound = bound_of(values, 1, True, baseline)
    signs = bootstrap_signs(bound)
    return bootstrap_level(bound, signs, resampler_for(bound, signs).slabs(absolute), n_tests)


def standardised_sums(values, baseline=None):
    """What `resampler_of` should find, for the columns that vary."""
    centred = values - (0.0 if baseline is None else 1.0 * baseline[:, None])
    centred = (centred - centred.mean(0))[:, np.ptp(centred, axis=0) > 0]
    return reference.signs(400, len(values), 7, 16) @ (centred / np.linalg.norm(centred, axis=0))


@pytest.mark.parametrize("afterwards", [False, True])
@pytest.mark.parametrize("kind", ["bool", "paired bool", "floats", "sparse"])
def test_signed_sums_match_twin(build, rng, monkeypatch, kind, afterwards):
    values = rng.random((300, 203)) < np.linspace(0, 0.1 if kind == "sparse" else 1, 203)
    baseline = values[:, 100] if kind == "paired bool" else None
    if "bool" not in kind:
        values = values * rng.normal(size=values.shape)
    source = resampler_of(sparse.csr_array(values) if kind == "sparse" else values, 1, "bool" in kind, baseline)
    if afterwards:
        monkeypatch.setattr(Resampler, "standardised", None)
    else:
        monkeypatch.setattr(Resampler, "_can_centre_afterwards", lambda *_: False)
    every = np.arange(len(source.varying))
    for chosen, absolute in (every, True), (every[every % 7 > 0] if kind != "sparse" else every[::7], False):
        expected = standardised_sums(values, baseline)[:, chosen]
        expected = np.abs(expected) if absolute else expected
        found = source.slab(source.varying[chosen], absolute)
        assert_allclose(found.sums[:, found.places], expected, atol=1e-11)
        assert_allclose(found.maxima, expected.max(1), atol=1e-11)


@pytest.mark.parametrize("slab_sums", [4000, 2**20])
def test_calibrated_level_matches_twin(rng, monkeypatch, slab_sums):
    monkeypatch.setattr(resampler, "SLAB_SUMS", slab_sums)
    values = rng.random((300, 1)) * 0.8 + rng.random((300, 95)) * 0.2
    sums = standardised_sums(values)
    q = np.sort(sums.max(1))[380]
    expected = 0.05 * (sums >= q).sum() / (sums.max(1) >= q).sum() / 95
    assert expected > 5 * 0.05 / 95
    assert level_of(values, 95) == pytest.approx(expected)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_spread_survives_scale_and_an_outlier_in_the_first_row(build, rng, scale):
    values = 1e6 + rng.exponential(size=(500, 11))
    values[0, ::2] = 1e9
    spread, centred = resampler_of(values * scale, 1).spread, values - values.mean(0)
    assert_allclose(spread.mean / scale, values.mean(0), rtol=1e-12)
    assert_allclose(spread.root / scale, np.linalg.norm(centred, axis=0), rtol=1e-8)
    assert_allclose(spread.skewness, stats.skew(centred), rtol=1e-7)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("n", "length"), [(333, 1), (333, 7), (2001, 170)])
def test_blocks_match_twin(build, rng, n, length, order):
    values, baseline = np.asarray(rng.exponential(size=(n, 141)), order=order), rng.random(n)
    source, blocks = (
        resampler_of(values, length, baseline=baseline),
        reference.block_means(values - baseline[:, None], length),
    )
    centred = blocks - (values.mean(0) - baseline.mean())
    root, columns = np.linalg.norm(centred, axis=0), np.r_[9, 3, 20:141]
    assert_allclose(source.spread.skewness, (centred**3).mean(0) / (centred**2).mean(0) ** 1.5, atol=1e-11)
    assert_allclose(next(source.standardised(columns))[1], (centred / root)[:, columns], atol=1e-12)


@pytest.mark.parametrize("side", ["lower", "two-sided"])
@pytest.mark.parametrize("signal_size", [0, 0.3, 3])
@pytest.mark.parametrize("ranked_sums", [100_000, 2**22], ids=["copied in slabs", "in place"])
def test_step_down_matches_twin(rng, monkeypatch, ranked_sums, side, signal_size):
    monkeypatch.setattr(step_down, "RANKED_SUMS", ranked_sums)
    values = rng.normal(size=(200, 1100)) + rng.normal(size=(200, 1)) + signal_size * rng.random(1100)
    spread = resampler_of(values, 2).spread
    statistics = spread.statistics(side)
    expected = reference.step_down(
        reference.block_means(values, 2), reference.signs(400, 100, 7, 16), statistics, side != "lower"
    )
    found = sp.compare(values, 0, side=side, block_length=2, n_draws=400, rng=7, **RETURNS)
    assert_allclose(found.pvalues, expected)
    assert (found.pvalues[found.lower > 0] <= 0.05).all()
    assert_allclose(
        found.lower, sp.simultaneous_bounds(values, side=side, block_length=2, n_draws=400, rng=7, **RETURNS).lower
    )


def test_best_set_uses_the_level_of_compare(build, rng):
    values = rng.random((300, 1)) + 0.2 * rng.normal(size=(300, 45)) < 0.5
    bound = bound_of(values, 1, True)
    signs = bootstrap_signs(bound)
    all_sums = pair_sums(resampler_for(bound, signs), np.array([3, 44]), 1)
    levels = [bootstrap_level(bound, signs, [sums], 44) for sums in all_sums]
    assert levels == pytest.approx([level_of(values, 44, values[:, j]) for j in (3, 44)], rel=0.05)


@pytest.mark.parametrize("n", [65, 300])
def test_one_column_gains_nothing_from_ties(rng, n):
    for _ in range(20):
        right, baseline = rng.random((2, n)) < 0.4
        assert level_of(right, 1, baseline, absolute=True) == 0.05


def test_a_sparse_column_far_from_zero_is_centred_first(rng):
    values = rng.normal(size=(300, 4)) + np.array([0, 0, 0, 1e9])
    dense, other = (
        sp.simultaneous_bounds(form, block_length=1, rng=0, **RETURNS) for form in (values, sparse.csc_array(values))
    )
    assert_allclose(other.lower[:3], dense.lower[:3], rtol=1e-4)
    assert not resampler_of(sparse.csc_array(values), 1)._can_centre_afterwards(np.arange(4))
