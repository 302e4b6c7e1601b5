"""`expected_value`, and with it six jobs whose answers are known exactly."""

import math
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import suprema as sp
from suprema.martingales import Array, trace_process
from suprema.martingales._processes import expectation, tracing


@pytest.fixture(autouse=True)
def few_traces(monkeypatch):
    monkeypatch.setattr(tracing, "MOST_TRACES", 2)


def thompson(s):
    arm = s.rng.beta(s.a, s.b).argmax()
    won = s.rng.random() < np.take([0.6, 0.4], arm)
    s.a[arm] += won
    s.b[arm] += ~won


def reed_frost(s):
    s.infective = s.rng.binomial(s.susceptible, 1 - 0.99**s.infective)
    s.susceptible -= s.infective
    return s.infective == 0


def cox_ingersoll_ross(s):
    decay = math.exp(-0.5 / 12)
    scale = (1 - decay) / (4 * 0.5)
    s.x = scale * s.rng.noncentral_chisquare(4 * 0.5 * 0.04, s.x * decay / scale)


EHRENFEST = (np.diag(np.arange(49, 0, -1), 1) + np.diag(np.arange(1, 50), -1)) / 49


def ehrenfest(s):
    s.balls = s.rng.choice(50, p=np.take(EHRENFEST, s.balls, axis=0))


def least_mean_squares(s):
    x = s.rng.standard_normal(50)
    s.w += 0.01 * (s.rng.normal(0, 0.5) - s.w @ x) * x


def year(s):
    covariance = 0.2**2 * 0.9 ** abs(np.subtract.outer(range(100), range(100)))
    s.prices *= np.exp(s.rng.multivariate_normal(np.full(100, 0.05 - 0.2**2 / 2), covariance))


def geometric_call(s):
    return math.exp(-0.05) * np.maximum(np.exp(np.log(s.prices).mean()) - 100, 0)


@pytest.mark.parametrize(
    ("step", "start", "n_steps", "value", "n_paths", "truth"),
    [
        (thompson, {"a": Array([1, 1]), "b": Array([1, 1])}, 30, lambda s: s.a[1] + s.b[1] - 2, 200_000, 9.703819),
        (
            reed_frost,
            {"susceptible": 200, "infective": 1},
            1000,
            lambda s: [200 - s.susceptible, s.susceptible >= 180],
            300_000,
            [127.1454, 0.204135],
        ),
        (cox_ingersoll_ross, {"x": 0.04}, 12, lambda s: [s.x, s.x <= 0.01], 500_000, [0.04, 0.8300726]),
        (ehrenfest, {"balls": 0}, 25, lambda s: s.balls, 300_000, 15.85608),
        (least_mean_squares, {"w": Array(np.eye(50)[0])}, 200, lambda s: s.w @ s.w, 10_000, 0.1308638),
        (year, {"prices": Array(np.full(100, 100))}, 1, geometric_call, 200_000, 5.074059),
    ],
)
def test_six_jobs_come_within_four_standard_errors(step, start, n_steps, value, n_paths, truth):
    found = sp.expected_value(step, start, n_steps, value, n_paths=n_paths, rng=0)
    assert np.all(abs(found.estimate - np.array(truth)) < 4 * found.stderr)
    assert np.all(found.stderr < 0.01 * np.array(truth))


def until_one(s):
    s.total += s.rng.random()
    return s.total > 1


UNTIL_ONE = trace_process(until_one, {"total": 0}), {"total": 0}, 50


def test_without_a_support_the_limits_are_students_on_the_paths_of_the_same_seed(monkeypatch):
    monkeypatch.setattr(expectation, "MAX_BLOCK_PATHS", 700)
    found = sp.expected_value(*UNTIL_ONE, lambda s: [[s.step, s.total + 1e9]], n_paths=3000, alpha=0.1, rng=4)
    paths = sp.simulate_process(*UNTIL_ONE, 3000, rng=4)
    values = np.stack([paths.n_steps, paths.state["total"] + 1e9], 1)[:, None]
    assert_allclose([found.estimate, found.stderr], [values.mean(0), stats.sem(values)], 1e-7)
    reach = stats.t(2999).isf(0.1 / 4) * found.stderr
    assert_allclose([found.estimate - found.lower, found.upper - found.estimate], [reach, reach], 1e-4)
    assert (found.guarantee, found.n_paths, found.n_unfinished) == ("asymptotic", 3000, 0)
    assert found.to_frame().loc["value[0, 0]"].tolist()[:2] == [found.estimate[0, 0], found.stderr[0, 0]]


@pytest.mark.parametrize(("options", "n_looks"), [({"n_paths": 10_000}, 1), ({"rtol": 0.5}, 29)])
def test_conditions_get_clopper_and_pearsons_limits_with_alpha_shared_over_looks_and_entries(options, n_looks):
    found = sp.expected_value(*UNTIL_ONE, lambda s: s.step > np.array([2, 3, 4]), rng=0, **options)
    hits, level = np.rint(found.estimate * 10_000), 0.05 / (2 * 3 * n_looks)
    assert (found.guarantee, found.n_paths) == ("finite-sample", 10_000)
    assert_allclose(found.lower, stats.beta.ppf(level, hits, 10_001 - hits), 1e-5)
    assert_allclose(found.upper, stats.beta.isf(level, hits + 1, 10_000 - hits), 1e-5)


def test_a_support_costs_little_width():
    run = partial(sp.expected_value, *UNTIL_ONE, lambda s: s.total, n_paths=50_000, rng=0)
    sure, usual = run(support=(1, 2)), run()
    assert sure.lower < np.e / 2 < sure.upper
    assert 1 < (sure.upper - sure.lower) / (usual.upper - usual.lower) < 1.03


def test_the_limits_cover_however_the_run_stops(monkeypatch):
    monkeypatch.setattr(expectation, "FIRST_LOOK", 4)
    run = partial(sp.expected_value, *UNTIL_ONE, lambda s: np.where(s.step > 4, s.total, 0), alpha=0.5, max_paths=30)
    truth = sp.expected_value(*run.args, n_paths=10**6, rng=0).estimate
    found = [run(support=(0, 2), atol=0.3, rng=seed) for seed in range(100)]
    assert len({each.n_paths for each in found}) > 1
    assert np.mean([each.lower <= truth <= each.upper for each in found]) >= 0.5


@pytest.mark.parametrize("support", [None, (0, 50)])
def test_it_stops_at_the_first_look_that_is_within_the_tolerance(support):
    run = partial(sp.expected_value, *UNTIL_ONE, lambda s: s.step, support=support, rng=1)
    found = run(rtol=0.002)
    assert found.converged
    assert 0.0015 < (found.upper - found.lower) / 2 / found.estimate <= 0.002
    assert run(rtol=0, atol=0.002 * found.estimate).n_paths == found.n_paths
    short = run(rtol=0.002, max_paths=12_345)
    assert (short.converged, short.n_paths) == (False, 12_345)
    assert "wider than" in repr(short)


def test_a_value_that_never_varied_is_no_reason_to_stop():
    found = sp.expected_value(*UNTIL_ONE, lambda s: 0.1 + 1e9 * (s.step > 14), max_paths=50_000, rng=0)
    assert (found.estimate, found.stderr, found.lower, found.upper) == (0.1, 0, -np.inf, np.inf)
    assert (found.converged, found.n_paths) == (False, 50_000)
    assert "no error bar" in found._repr_html_()


def test_paths_that_were_cut_off_are_reported():
    found = sp.expected_value(*UNTIL_ONE[:2], 2, lambda s: s.total <= 1, n_paths=1000, rng=0)
    assert found.n_unfinished == round(1000 * found.estimate) > 400
    assert "cut off by max_steps=2" in repr(found)


def test_workers_and_executors_change_no_bit(monkeypatch):
    monkeypatch.setattr(expectation, "MAX_BLOCK_PATHS", 3000)
    run = partial(sp.expected_value, *UNTIL_ONE, lambda s: [s.total, s.step], support=(0, 50), rng=2)
    with ThreadPoolExecutor(2) as threads:
        for options in {"workers": 3, "progress": True}, {"executor": threads}:
            assert_array_equal(pickle.loads(pickle.dumps(run(**options))).to_frame(), run(workers=1).to_frame())


def test_memory_does_not_grow_with_the_paths():
    tracemalloc.start()
    sp.expected_value(*UNTIL_ONE, lambda s: s.total, n_paths=5_000_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25e6


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"support": (0, 1.5)}, ValueError, r"value is 1\.\d+ in path \d+, which is outside the support \(0, 1.5\)"),
        ({"support": "binary", "value": lambda s: s.total / 2}, ValueError, "neither 0 nor 1"),
        ({"support": (0, np.inf)}, ValueError, "finite range"),
        ({"value": lambda s: 1 / (s.step - 2)}, ValueError, "value is inf in path"),
        ({"value": lambda s: [1, np.sqrt(s.step - 3)]}, ValueError, r"'value\[1\]' became NaN in path \d+ at step 2"),
        ({"value": lambda s: None}, TypeError, "value must return"),
        ({"value": lambda s: s.rng.random()}, TypeError, "draw in the step"),
        ({"value": lambda s: setattr(s, "total", 1)}, TypeError, "must not change"),
        ({"value": lambda s: s.total.mean()}, AttributeError, "no .mean"),
        ({"value": "total"}, TypeError, "function of the state"),
        ({"start": {"total": [0, 1]}}, ValueError, "draw it where s.step == 1"),
        ({"n_paths": 1}, ValueError, "at least 2"),
        ({"rtol": -1}, ValueError, "rtol"),
        ({"alpha": 0.95}, ValueError, "alpha"),
    ],
)
def test_bad_arguments_are_refused(change, error, words):
    arguments = {"step": until_one, "start": {"total": 0}, "max_steps": 50, "value": lambda s: s.total, "rng": 0}
    with pytest.raises(error, match=words):
        sp.expected_value(**arguments | change)
