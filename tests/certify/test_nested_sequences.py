"""The confidence sequences whose intervals only shrink: betting, and the two closed forms."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_rate_at_most, on_every_build
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from test_sequences import FALLING, PATTERN, STREAMS

import suprema as sp
from suprema import reference
from suprema.certify import MeanMonitor
from suprema.reference.sequences import widened_for_drift

METHODS = ["betting", "empirical-bernstein", "hoeffding"]


def nested(x, method="betting", **options):
    return sp.confidence_sequence(x, method=method, shuffled=True, **options)


def assert_near_exact_roots(x, alpha, side, population):
    found = nested(x, alpha=alpha, side=side, population_size=population)
    u, end = np.log((2 if side == "two-sided" else 1) / alpha), found.drift_at or found.empty_at or len(x)
    for t in np.unique(np.geomspace(1, end, 9).round().astype(int)):
        lower = 0 if side == "upper" else reference.betting_limit(x[:t], u, population)
        upper = 1 if side == "lower" else 1 - reference.betting_limit(1 - x[:t], u, population)
        for slack in lower - found.lower[t - 1], found.upper[t - 1] - upper:
            assert slack >= -1e-12
            assert slack <= 0.01 * (upper - lower) + 1e-9 or upper - lower < 1 / t  # unless about to close


@pytest.mark.parametrize("stream", STREAMS)
def test_betting_is_safe_and_tight_on_long_streams(rng, stream):
    assert_near_exact_roots(STREAMS[stream](rng, 60_000), 0.05, "two-sided", None)


@given(
    st.sampled_from(list(STREAMS)),
    st.integers(1, 2000),
    st.sampled_from([0.3, 0.05, 1e-4, 1e-30]),
    st.sampled_from(["two-sided", "lower", "upper"]),
    st.sampled_from([None, 1, 3]),
)
def test_betting_is_safe_and_tight(stream, n, alpha, side, times):
    assert_near_exact_roots(STREAMS[stream](np.random.default_rng(n), n), alpha, side, times and times * n)


@pytest.mark.parametrize("population", [None, 1000, 5000])
@pytest.mark.parametrize("method", METHODS[1:])
def test_closed_forms_match_twin(build, rng, method, population):
    x = rng.beta(2, 5, 1000)
    found = nested(x, method=method, population_size=population)
    assert_allclose(found.lower, reference.closed_form_sequence(x, np.log(40), method, population), atol=1e-11)
    assert_allclose(found.upper, 1 - reference.closed_form_sequence(1 - x, np.log(40), method, population), atol=1e-11)


def test_known_answers():
    assert sp.mean_interval(PATTERN, side="upper", method="betting").upper == pytest.approx(0.626077303688, abs=1e-11)
    assert sp.mean_interval(1 - PATTERN, side="lower", method="betting").lower == pytest.approx(1 - 0.626077303688)
    assert 1 - reference.betting_limit(1 - PATTERN, np.log(20)) == pytest.approx(0.6404160158055)
    assert 0 <= nested(PATTERN, side="upper").upper[-1] - 0.6404160158055 < 1e-3


def test_fixed_size_betting_covers(rng):
    runs = [sp.mean_interval(rng.beta(0.3, 0.9, 60), alpha=0.2, method="betting") for _ in range(300)]
    assert_rate_at_most([not run.lower <= 0.25 <= run.upper for run in runs], 0.2)


@pytest.mark.parametrize("method", METHODS)
def test_nested_and_empty(method):
    found = nested([0, 1] * 50 + [1] * 5, method=method)
    assert (np.diff(found.lower) >= 0).all()
    assert (np.diff(found.upper) <= 0).all()
    assert found.lower[-1] < 0.5 < found.upper[-1]
    drifting = nested(np.c_[np.repeat([0, 1], 500), [0, 1] * 500], method=method)
    step = drifting.empty_at
    assert 500 < step < 1000
    assert (drifting.lower[:step] <= drifting.upper[:step]).all()
    assert_array_equal(np.isnan(drifting.upper[step:]), [[True, False]] * (1000 - step))
    assert f"empty from row {step}" in repr(drifting)
    assert drifting.to_frame().shape == (1000, 4)


def test_a_monitor_stored_in_format_1_goes_on():
    stored = json.loads((Path(__file__).parents[1] / "stored" / "monitor_format_1.json").read_text())
    monitor = MeanMonitor.__new__(MeanMonitor)
    monitor.__setstate__(stored)
    monitor.update(np.tile(PATTERN, 20))
    assert monitor.lower == pytest.approx(nested(np.tile(PATTERN, 25)).lower[-1], rel=1e-12)
    with pytest.raises(ValueError, match="newer"):
        monitor.__setstate__(stored | {"version": 99})


@pytest.mark.parametrize("side", ["two-sided", "lower"])
@pytest.mark.parametrize("method", METHODS)
def test_a_drifting_stream_ends_on_its_average_or_empty(rng, method, side):
    runs = [nested(rng.random(2000) < FALLING, method=method, side=side) for _ in range(200)]
    assert np.mean([run.lower[-1] > 0.8 or run.upper[-1] < 0.8 for run in runs]) <= 0.05
    assert np.mean([run.empty_at is None for run in runs]) > 0.02  # not passed by emptiness alone


def test_widened_limits_hold_the_average_of_the_means_at_every_step(rng):
    average, misses = FALLING.cumsum() / np.arange(1, 2001), []
    for _ in range(300):
        found = nested(rng.random(2000) < FALLING, alpha=0.2, side="lower")
        assert (np.diff(found.lower[: found.drift_at]) >= 0).all()
        assert f"at row {found.drift_at:,} a running mean" in repr(found)
        misses.append((found.lower > average)[found.drift_at :].any())
    assert_rate_at_most(misses, 0.2)


@pytest.mark.parametrize("stream", ["coin", "biased", "beta", "narrow", "rare", "constant"])
def test_sound_streams_are_seldom_taken_to_drift(rng, stream):
    assert sum(nested(STREAMS[stream](rng, 2000)).drift_at is not None for _ in range(400)) <= 20


@pytest.mark.parametrize("population", [None, 4000])
@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("flip", [False, True])
def test_widening_matches_twin(build, rng, method, population, flip):
    x = np.abs(flip - 1.0 * (rng.random(2000) < FALLING))
    lower, rest = (reference.closed_form_sequence(each, np.log(40), method, population) for each in (x, 1 - x))
    lower, upper, drift_at = widened_for_drift(x, lower, 1 - rest, 0.05, method, population)
    found = nested(x, method=method, population_size=population)
    live = slice(found.empty_at)
    assert found.drift_at == drift_at < (found.empty_at or 2000)
    assert_allclose([found.lower[live], found.upper[live]], [lower[live], upper[live]], atol=1e-11)


def test_a_population_out_of_order_keeps_what_is_certain(rng):
    x = rng.random(2000) < FALLING
    found = nested(x, population_size=20_000, side="lower")
    assert found.lower[-1] == pytest.approx(x.sum() / 20_000)
    assert "any order" in repr(found)


@pytest.mark.parametrize("population", [None, 10_000])
@pytest.mark.parametrize("method", METHODS)
def test_drift_is_the_same_however_it_is_fed_and_on_every_build(rng, method, population):
    x, options = rng.random(2000) < FALLING, {"method": method, "population_size": population}
    whole, *others = on_every_build(lambda: nested(x, **options))
    assert whole.drift_at is not None
    for other in others:
        assert_array_equal([other.lower, other.upper], [whole.lower, whole.upper])
    singly, batched = (MeanMonitor(**options, shuffled=True) for _ in range(2))
    for batch in np.split(x, np.sort(rng.integers(1, 2000, 40))):
        for value in batch:
            singly.update(value)
        batched.update(batch)
        batched, t = pickle.loads(pickle.dumps(batched)), batched.n_samples - 1
        for monitor in singly, batched:
            assert_array_equal([monitor.lower, monitor.upper], [whole.lower[t], whole.upper[t]])
    assert singly.drift_at == batched.drift_at == whole.drift_at


def test_the_plot_marks_drift(rng):
    from matplotlib.figure import Figure

    found = nested(rng.random(2000) < FALLING, side="lower")
    assert [line.get_xdata()[0] for line in sp.plot.sequence(found, ax=Figure().subplots()).lines[1:]] == [
        found.drift_at + 1
    ]
