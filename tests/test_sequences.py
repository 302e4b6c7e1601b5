import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from helpers import FORMS, assert_rate_at_most, on_every_build
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import suprema as sp
from suprema import reference
from suprema.certify import MeanMonitor

METHODS = ["betting", "empirical-bernstein", "hoeffding"]
STREAMS = {
    "coin": lambda r, n: 1.0 * (r.random(n) < 0.5),
    "biased": lambda r, n: 1.0 * (r.random(n) < 0.12),
    "beta": lambda r, n: r.beta(2, 5, n),
    "narrow": lambda r, n: r.beta(800, 200, n),
    "rare": lambda r, n: 1.0 * (r.random(n) < 1e-4),
    "tiny": lambda r, n: 2e-4 * r.random(n),
    "ones": lambda r, n: np.ones(n),
    "constant": lambda r, n: np.full(n, 0.3),
}
PATTERN = np.arange(1, 41) * 7 % 11 / 10


def assert_near_exact_roots(x, alpha, side, population):
    found = sp.confidence_sequence(x, alpha=alpha, side=side, population_size=population)
    u, end = np.log((2 if side == "two-sided" else 1) / alpha), found.empty_at or len(x)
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
    found = sp.confidence_sequence(x, method=method, population_size=population)
    assert_allclose(found.lower, reference.closed_form_sequence(x, np.log(40), method, population), atol=1e-11)
    assert_allclose(found.upper, 1 - reference.closed_form_sequence(1 - x, np.log(40), method, population), atol=1e-11)


def test_known_answers():
    assert sp.mean_interval(PATTERN, side="upper", method="betting").upper == pytest.approx(0.626077303688, abs=1e-11)
    assert sp.mean_interval(1 - PATTERN, side="lower", method="betting").lower == pytest.approx(1 - 0.626077303688)
    assert 1 - reference.betting_limit(1 - PATTERN, np.log(20)) == pytest.approx(0.6404160158055)
    assert 0 <= sp.confidence_sequence(PATTERN, side="upper").upper[-1] - 0.6404160158055 < 1e-3


@pytest.mark.parametrize("population", [None, 2000])
@pytest.mark.parametrize("rate", [0.002, 0.5])
@pytest.mark.parametrize("method", METHODS)
def test_coverage_at_every_step(rng, method, rate, population):
    misses = []
    for _ in range(300):
        x = rng.random((2000, 2)) < rate
        found = sp.confidence_sequence(x, alpha=0.2, method=method, population_size=population)
        truth = x.mean(0) if population else rate
        misses.append(not ((found.lower <= truth) & (truth <= found.upper)).all())
    assert_rate_at_most(misses, 0.2)


def test_fixed_size_betting_covers(rng):
    runs = [sp.mean_interval(rng.beta(0.3, 0.9, 60), alpha=0.2, method="betting") for _ in range(300)]
    assert_rate_at_most([not run.lower <= 0.25 <= run.upper for run in runs], 0.2)


@pytest.mark.parametrize("method", METHODS)
def test_nested_and_empty(method):
    found = sp.confidence_sequence([0, 1] * 50 + [1] * 5, method=method)
    assert (np.diff(found.lower) >= 0).all()
    assert (np.diff(found.upper) <= 0).all()
    assert found.lower[-1] < 0.5 < found.upper[-1]
    drifting = sp.confidence_sequence(np.c_[np.repeat([0, 1], 500), [0, 1] * 500], method=method)
    step = drifting.empty_at
    assert 500 < step < 1000
    assert (drifting.lower[:step] <= drifting.upper[:step]).all()
    assert_array_equal(np.isnan(drifting.upper[step:]), [[True, False]] * (1000 - step))
    assert f"empty from row {step}" in repr(drifting)
    assert drifting.to_frame().shape == (1000, 4)


@pytest.mark.parametrize("population", [None, 700])
@pytest.mark.parametrize("method", METHODS)
def test_monitor_equals_one_call(rng, method, population):
    x, options = 3 + 2 * rng.beta(2, 5, 700), {"method": method, "population_size": population, "support": (3, 5)}
    monitor, whole = MeanMonitor(**options), sp.confidence_sequence(x, **options)
    assert (monitor.lower, monitor.upper, monitor.mean) == (3, 5, None)
    for batch in np.split(x, np.sort(rng.integers(1, 700, 150))):
        monitor.update(batch[0] if len(batch) == 1 else batch)
        monitor = pickle.loads(pickle.dumps(monitor))
        assert (monitor.lower, monitor.upper) == (
            whole.lower[monitor.n_samples - 1],
            whole.upper[monitor.n_samples - 1],
        )
    assert monitor.mean == pytest.approx(x.mean())


def test_monitor_of_several_columns(rng):
    x, monitor = rng.random((600_000, 2)), MeanMonitor(n_columns=2)
    monitor.update(x[0])
    monitor.update(x[1:])
    assert_array_equal(monitor.upper, sp.confidence_sequence(x, workers=2).upper[-1])
    assert monitor.upper[1] == pytest.approx(sp.confidence_sequence(x[:, 1], alpha=0.025).upper[-1], rel=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_same_bits_for_any_container_and_build(rng, method):
    x = rng.beta(1, 4, (900, 3))
    results = on_every_build(lambda: sp.confidence_sequence(x, method=method))
    for other in results + [sp.confidence_sequence(form(x), method=method) for form in FORMS.values()]:
        assert_array_equal([other.lower, other.upper], [results[0].lower, results[0].upper])


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.nan, "NaN"),
        (1.5, "1.5 at row 0"),
        ([0.5] * 99 + [-1], "row 99"),
        (None, "missing"),
        ("1", "real"),
        ([0] * 500, "population_size"),
        (np.eye(2), "columns"),
    ],
)
def test_bad_input_leaves_the_monitor_as_it_was(x, message):
    monitor = MeanMonitor(population_size=200)
    monitor.update(PATTERN)
    before = pickle.dumps(monitor)
    with pytest.raises((ValueError, TypeError), match=message):
        monitor.update(x)
    assert pickle.dumps(monitor) == before


def test_a_monitor_stored_in_format_1_goes_on():
    stored = json.loads((Path(__file__).parent / "monitor_format_1.json").read_text())
    monitor = MeanMonitor.__new__(MeanMonitor)
    monitor.__setstate__(stored)
    monitor.update(np.tile(PATTERN, 20))
    assert monitor.lower == pytest.approx(sp.confidence_sequence(np.tile(PATTERN, 25)).lower[-1], rel=1e-12)
    with pytest.raises(ValueError, match="newer"):
        monitor.__setstate__(stored | {"version": 99})
