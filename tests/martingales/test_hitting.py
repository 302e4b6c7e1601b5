import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import partial

import numpy as np
import pytest
from scipy import stats

import suprema as sp
from suprema._core.parallel import Schedule
from suprema._kernels import runtime
from suprema.martingales import Discrete, Garch, Normal, Rademacher, Switching, trace_process
from suprema.martingales._processes import hitting, splitting
from suprema.martingales._processes.splitting import Climb

# Steps of 3 jump over levels, and a path may be stopped by the very step that passes one.
VALUES, CHANCES, BOTTOM, KILLED = [-1, 1, 3], [0.7, 0.25, 0.05], -4, 0.1
JUMP, DEATH = Discrete(VALUES, CHANCES, centred=False), stats.bernoulli(KILLED)


def walk(s):
    s.x = s.x + s.draw(JUMP)
    return (s.x <= BOTTOM) | (s.draw(DEATH) == 1)


def position(s):
    return s.x


def exact(level, n_steps):
    alive, hit = {0: 1.0}, 0.0
    for _ in range(n_steps):
        before, alive = alive, {}
        for x, mass in before.items():
            for value, chance in zip(VALUES, CHANCES, strict=True):
                if x + value >= level:
                    hit += mass * chance
                elif x + value > BOTTOM:
                    alive[x + value] = alive.get(x + value, 0) + mass * chance * (1 - KILLED)
    return hit


probability = partial(sp.hitting_probability, walk, {"x": 0}, score=position)


@pytest.mark.parametrize("floors", [(-math.inf,) * 4, (-math.inf, 2, 3, 4)])
def test_splitting_is_unbiased_even_with_a_handful_of_paths(floors, monkeypatch, rng):
    monkeypatch.setattr(splitting, "MOST_REPEATS_PER_TASK", 10_000)
    climb = Climb.of(walk, {"x": 0}, 12, position, 7)
    legs = [splitting.Leg.of(climb, *pair) for pair in zip((2, 3, 5, 7), floors, strict=True)]
    repeats = splitting.repeat(climb, splitting.Ladder(legs, [1, 2, 1, 3], 0, 0), 6, 400_000, rng, Schedule(1))
    assert repeats.relative_stderr < 0.008
    assert repeats.estimates.mean() == pytest.approx(exact(7, 12), rel=3.5 * repeats.relative_stderr)


@pytest.mark.parametrize(("level", "method"), [(3, "plain"), (40, "splitting")])
def test_the_default_reaches_three_percent(level, method):
    found, truth = probability(60, level=level, interval="student", rng=0), exact(level, 60)
    assert (found.method, found.guarantee) == (method, "finite-sample" if method == "plain" else "asymptotic")
    assert 0.01 < found.stderr / found.estimate <= 0.03
    assert abs(found.estimate - truth) < 3.5 * found.stderr
    assert 0.7 * truth < found.finite_sample_lower < truth
    assert found.guarantee in repr(pickle.loads(pickle.dumps(found)))


def test_an_autoregression_at_five_in_a_billion():
    def step(s):
        s.x = 0.9 * s.x + math.sqrt(0.19) * s.draw(Normal())

    found = sp.hitting_probability(step, {"x": 0}, 100, position, 6.4, interval="student", rng=0)
    assert found.stderr <= 0.03 * found.estimate
    assert abs(found.estimate - 5.5293e-9) < 3.5 * found.stderr


@pytest.mark.parametrize("method", ["plain", "splitting"])
def test_the_limits_cover(method):
    traced, truth = trace_process(walk, {"x": 0}), exact(6, 12)
    run = partial(sp.hitting_probability, traced, {"x": 0}, 12, position, 6, n_paths=4000, method=method, alpha=0.5)
    results = [run(interval="student", rng=seed) for seed in range(100)]
    assert 35 <= sum(found.lower <= truth <= found.upper for found in results) <= 70


def with_a_rare_jump(s):
    s.x = s.x + s.draw(Normal()) - 0.5 + s.draw(Discrete([0, 100], [1 - 1e-9, 1e-9], centred=False))
    return s.x < -10


def with_lognormal_claims(s):
    s.x = s.x + s.draw(stats.lognorm(0.5)) - 1.3
    return s.x < -10


def with_heavy_tails(s):
    s.x = s.x + s.draw(stats.t(8)) - 0.25
    return s.x < -10


# The truths solve each walk's integral equation on a grid.
@pytest.mark.parametrize(
    ("step", "level", "truth"),
    [(with_a_rare_jump, 25, 2.14e-8), (with_lognormal_claims, 41, 3.07e-12), (with_heavy_tails, 71, 4.59e-11)],
)
def test_the_limits_allow_for_a_route_that_splitting_misses(step, level, truth):
    found = sp.hitting_probability(step, {"x": 0}, 10**6, position, level, n_paths=10_000, rng=0)
    assert (found.method, found.guarantee, found.stderr) == ("splitting", "finite-sample", math.inf)
    assert 0 < found.lower == found.finite_sample_lower < found.estimate < truth / 2
    assert found.upper == pytest.approx(1 - 0.025 ** (1 / 10_000))
    assert "inf%" not in repr(found)


def test_a_crossing_by_splitting_allows_for_a_jump_too():
    law = Discrete([-1, 1, 100], [0.7, 0.3 - 1e-9, 1e-9], centred=False)
    truth = sp.crossing_probability(law, 200, 30, method="exact").estimate
    run = partial(sp.crossing_probability, law, 200, 30, method="splitting", n_paths=5000, rng=0)
    sure, student = run(), run(interval="student")
    assert (sure.guarantee, sure.stderr) == ("finite-sample", math.inf)
    assert sure.lower < truth < sure.upper
    assert (student.guarantee, student.estimate) == ("asymptotic", sure.estimate)
    assert student.stderr < student.estimate < student.upper < truth


def test_splitting_keeps_its_standard_error_where_a_theorem_narrows_the_limits():
    unfair = Discrete([-1, 1], [0.7, 0.3], centred=False)
    found = sp.crossing_probability(unfair, 200, 15, method="splitting", n_paths=30_000, rng=0)
    assert found.lower < (3 / 7) ** 15 < found.upper == found.bound < 2 * found.lower
    assert found.stderr < 0.1 * found.estimate


def test_an_event_that_can_be_counted_quickly_gets_close_limits():
    found = probability(60, level=14, method="splitting", rng=0)
    assert found.lower < exact(14, 60) < found.upper < 1.6 * found.lower
    assert found.stderr < 0.03 * found.estimate


def test_the_start_is_scored_with_the_variables_as_they_were_traced():
    traced = trace_process(lambda s: None, {"on": False})
    assert sp.hitting_probability(traced, {"on": 0}, 1, lambda s: ~s.on, 1, n_paths=5).estimate == 1


def test_the_upper_limit_of_splitting_spends_half_of_alpha():
    traced, truth = trace_process(walk, {"x": 0}), exact(4, 12)
    run = partial(sp.hitting_probability, traced, {"x": 0}, 12, position, 4, n_paths=1000, method="splitting")
    results = [run(alpha=0.5, rng=seed) for seed in range(60)]
    assert 0 < sum(found.upper < truth for found in results) <= 20
    assert sum(found.lower > truth for found in results) <= 15
    assert all(found.stderr < 0.2 * found.estimate for found in results)


def test_a_score_may_start_at_the_level_or_have_no_value_there():
    def add(s):
        x = s.draw(Rademacher())
        s.total, s.squares = s.total + x, s.squares + x * x

    run = partial(sp.hitting_probability, add, {"total": 0, "squares": 0}, 2, n_paths=10_000, alpha=1e-3, rng=0)
    back_at_zero, normalised = run(lambda s: s.total, 0), run(lambda s: s.total / np.sqrt(s.squares), 1.2)
    assert back_at_zero.lower < 0.75 < back_at_zero.upper < 0.8
    assert normalised.lower < 0.25 < normalised.upper < 0.3


@pytest.mark.parametrize(("method", "level"), [("plain", 3), ("splitting", 12)])
def test_every_pilot_shows_a_bar(method, level, monkeypatch):
    shown, start_job = [], Schedule.job

    def watched(schedule, work, seconds):
        job = start_job(schedule, work, seconds)
        if work:
            shown.append(job.bar is not None)
        return job

    monkeypatch.setattr(Schedule, "job", watched)
    probability(20, level=level, method=method, progress=True, rng=0)
    assert len(shown) > 1 and all(shown)


def test_workers_executors_and_builds_change_no_bit():
    before = runtime.selected()
    for method in "plain", "splitting":
        run = partial(probability, 30, level=10, n_paths=20_000, method=method, rng=1)
        with ThreadPoolExecutor(2) as pool:
            results = [run(workers=1), run(workers=3), run(executor=pool)]
        try:
            for build in runtime.available():
                runtime.select(build)
                results.append(run())
        finally:
            runtime.select(before)
        assert len({astuple(found) for found in results}) == 1


@pytest.mark.parametrize("method", ["auto", "plain", "splitting"])
@pytest.mark.parametrize("score", [position, lambda s: s.x > 20, lambda s: -np.inf])
def test_an_impossible_event_keeps_a_true_upper_limit(method, score, monkeypatch):
    monkeypatch.setattr(hitting, "DEFAULT_STEPS", 1e6)
    found = probability(5, score=score, level=16, method=method, rng=0)
    assert (found.estimate, found.lower, found.guarantee) == (0, 0, "finite-sample")
    assert found.upper > 0
    assert "No path hit" in repr(found)


def test_a_sure_event_and_paths_that_were_cut_off():
    found = probability(5, score=lambda s: np.minimum(s.x, -1), level=-1, method="splitting", rng=0)
    assert found.estimate == pytest.approx(1) and found.upper <= 1
    assert "cut off by max_steps" in repr(probability(3, level=3, n_paths=1000, rng=0))


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"score": "x"}, TypeError, "score must be a plain function"),
        ({"score": lambda s: None}, TypeError, "must return a number"),
        ({"score": lambda s: s.draw(Normal())}, TypeError, "draw in the step"),
        ({"score": lambda s: setattr(s, "x", 0)}, TypeError, "must not change"),
        ({"score": lambda s: np.sqrt(s.x)}, ValueError, "'the score' became NaN"),
        ({"start": {"x": [0, 1]}}, ValueError, "one number"),
        ({"level": np.nan}, ValueError, "level"),
        ({"method": "tilted"}, ValueError, "method"),
        ({"interval": "normal"}, ValueError, "student"),
        ({"level": -3}, ValueError, "starts at 0, already above the level -3.*negate"),
        ({"start": {"x": 100}, "score": lambda s: np.log(s.x)}, ValueError, "starts at 4.6"),
        ({"step": trace_process(walk, {"x": 0}), "start": {"x": 5}}, ValueError, "starts at 5"),
        ({"method": "splitting", "n_paths": 50}, ValueError, "at least 1,000"),
    ],
)
def test_bad_arguments_are_refused(change, error, words):
    arguments = {"step": walk, "start": {"x": 0}, "max_steps": 5, "score": position, "level": 3}
    with pytest.raises(error, match=words):
        sp.hitting_probability(**arguments | change)


STEPS = np.arange(1, 61)


@pytest.mark.parametrize(
    ("law", "boundary", "options"),
    [
        (Rademacher(), 44, {}),
        (Rademacher(), 44, {"side": "two-sided", "scale": 1 + STEPS % 2}),
        (Rademacher(), 5.5 * np.sqrt(STEPS), {"side": "lower"}),
        (Discrete([-1, 1], [0.8, 0.2], centred=False), 12, {}),
        (Discrete([0, 0.1], [0.7, 0.3]), 2.2, {}),
    ],
)
def test_crossing_by_splitting_agrees_with_the_lattice_recursion(law, boundary, options):
    truth = sp.crossing_probability(law, 60, boundary, method="exact", **options).estimate
    options = options | {"method": "splitting", "interval": "student", "n_paths": 50_000}
    found = sp.crossing_probability(law, 60, boundary, rng=0, **options)
    assert truth < 1e-3
    assert abs(found.estimate - truth) < 3.5 * found.stderr < 0.4 * truth
    assert (found.method, found.guarantee) == ("splitting", "asymptotic")
    assert "asymptotic" in repr(found)


@pytest.mark.parametrize(
    "scale", [Garch(0.1, 0.1, 0.8), Switching([0, 4], [2, 1, 0.5]), lambda step, total, variance: 1 + (variance > 9)]
)
def test_crossing_by_splitting_agrees_with_counting(scale):
    run = partial(sp.crossing_probability, stats.norm(), 30, 10, scale=scale, drift=-0.05, rng=0)
    counted, split = run(method="plain", n_paths=300_000), run(method="splitting", n_paths=50_000)
    assert (
        abs(split.estimate - counted.estimate) < 3.5 * math.hypot(split.stderr, counted.stderr) < 0.5 * split.estimate
    )


def test_crossing_by_splitting_refuses_what_it_cannot_trace():
    with pytest.raises(ValueError, match="hitting_probability"):
        sp.crossing_probability(Normal(), 9, np.sqrt, scale=Garch(0.1, 0.1, 0.8), method="splitting")
