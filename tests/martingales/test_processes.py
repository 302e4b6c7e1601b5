import _thread
import dataclasses
import itertools
import math
import pickle
import random
import sys
import threading
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import suprema as sp
from suprema import capi, reference
from suprema._kernels import runtime
from suprema._kernels.process import Operation
from suprema.martingales import Bernoulli, Discrete, Normal, Rademacher, Uniform, trace_process
from suprema.martingales._laws.laws import sampler_of
from suprema.martingales._laws.tables import Kind
from suprema.martingales._processes import simulation, tracing
from suprema.martingales._processes.program import CHEAP, RUNNING, Instruction
from suprema.martingales._processes.values import UFUNCS

LAWS = [Normal(), Uniform(), Rademacher(), Discrete([0, 1, 5], centred=False), stats.t(5), stats.poisson(2)]
TABLE = np.array([0.5, -2.0, 3.0, 0.0, 7.0])

# Operations that NumPy and the kernel both round correctly, so whole programs must agree to the bit.
EXACT = [
    lambda a, b, c: a + b,
    lambda a, b, c: a - b,
    lambda a, b, c: a - b + c,
    lambda a, b, c: a * b,
    lambda a, b, c: a * b + c,
    lambda a, b, c: c + (a + b) * 1,
    lambda a, b, c: a * b * c,
    lambda a, b, c: a / (1 + abs(b)) / 4,
    lambda a, b, c: -(a**2) / 3,
    lambda a, b, c: np.sqrt(abs(a)),
    lambda a, b, c: np.minimum(a, b),
    lambda a, b, c: np.maximum(a, 0) - np.clip(b, -1, c),
    lambda a, b, c: np.where((a < b) | ~(c >= 0), a, c),
    lambda a, b, c: ((a <= b) & (b != c)) * c + (a == b),
    lambda a, b, c: ((a > 0) + (b > 0)) * 2.0,
    lambda a, b, c: np.floor(a) + np.sign(b) * np.ceil(c),
    lambda a, b, c: a % 3 + b // 0.7,
    lambda a, b, c: np.take(TABLE, np.clip(a, -5, 4).astype(int)),
    lambda a, b, c: np.select([a > 1, b > 1], [c, a], 0.25),
]


def random_step(seed):
    def step(s):
        choose = random.Random(seed)
        values = [s.x, s.y, s["z"], s.step * 1.0, s.flag * 1.0]
        old = values[:3]
        for _ in range(choose.randrange(30)):
            if choose.random() < 0.15:
                values.append(s.draw(choose.choice(LAWS)))
            else:
                values.append(np.clip(choose.choice(EXACT)(*choose.choices(values, k=3)), -99, 99))
                values.append(choose.choice(EXACT[:7])(*choose.choices(values[-2:] + old, k=3)))
                values[-1] = values[-1] if choose.random() < 0.3 else np.clip(values[-1], -9, 9)
        was = s.flag
        s.flag = choose.choice([was, ~was, values[-1] > 0, True])
        for name in "xyz":  # swaps, shared values and constants among them
            s[name] = choose.choice([*old, 1.5, *(np.clip(value, -50, 50) for value in values[-4:])])
        return choose.choice([None, was, values[-1] > choose.choice(values), s.draw(Uniform()) > 0.6])

    return step


def assert_matches_twin(step, start, max_steps, n_paths):
    paths, n_steps, stopped = reference.simulate_process(step, start, max_steps, n_paths, 3, sampler_of)
    found = sp.simulate_process(step, start, max_steps, n_paths, keep_paths=True, rng=3)
    assert_array_equal(found.n_steps, n_steps)
    assert_array_equal(found.stopped, stopped)
    assert (found.n_unfinished, found.total_steps) == (np.count_nonzero(~stopped), n_steps.sum())
    for name in start:
        assert found.state[name].dtype == paths[name].dtype
        assert_array_equal(found.paths[name], paths[name])
        assert_array_equal(found.state[name], paths[name][:, -1])


@pytest.fixture
def few_traces(monkeypatch):
    """For tests of hundreds of steps that keep no state."""
    monkeypatch.setattr(tracing, "MOST_TRACES", 2)


@pytest.mark.usefixtures("few_traces")
def test_random_programs_equal_the_same_function_on_arrays(build, rng):
    for seed in range(40):
        n_paths = [1, 7, 130, 300][seed % 4]
        start = {"x": rng.normal(size=n_paths), "y": 1, "z": -0.5, "flag": rng.random(n_paths) < 0.3}
        assert_matches_twin(random_step(seed), start, 6, n_paths)


def cusum(s):
    z = s.draw(Normal())
    s.high = np.maximum(0, s.high + z - 0.5)
    s.low = np.maximum(0, s.low - z - 0.5)
    return np.maximum(s.high, s.low) > 2


CUSUM = cusum, {"high": 0, "low": 0}


def test_lanes_that_are_refilled_and_moved_match_the_twin(build):
    assert_matches_twin(*CUSUM, 60, 700)


SIZES = [0, 5e-324, 1e-310, 1e-17, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 10, 39, 41, 700.5, 709.7, 710, 745, 2**52 + 1, 1e300]
EDGES = np.array([*SIZES, np.inf, *np.negative([*SIZES, np.inf]), -0.0, np.nan])


def evaluated(function, *arguments):
    """A state may not be NaN, so that is passed in and out as a flag."""

    def step(s):
        result = function(*(np.where(s[f"nan{k}"], np.nan, s[f"x{k}"]) for k in range(len(arguments))))
        s.nan, s.out = np.isnan(result), np.where(np.isnan(result), 0, result)

    start = {"out": 0, "nan": False}
    for k, x in enumerate(arguments):
        start |= {f"x{k}": np.where(np.isnan(x), 0, x), f"nan{k}": np.isnan(x)}
    state = sp.simulate_process(step, start, 1, len(arguments[0])).state
    return np.where(state["nan"], np.nan, state["out"])


def assert_like_numpy(function, arguments, rtol):
    with np.errstate(all="ignore"):
        expected = function(*arguments).astype(float)
    before, found = runtime.selected(), []
    try:
        for build in runtime.available():
            runtime.select(build)
            found.append(evaluated(function, *arguments))
    finally:
        runtime.select(before)
    assert len({each.tobytes() for each in found}) == 1
    assert_allclose(found[0], expected, rtol, atol=1e-307 if rtol else 0)


@pytest.mark.parametrize(
    "function",
    [
        *(np.exp, np.expm1, np.log, np.log1p, np.tanh, special.expit, np.sqrt, np.square, np.reciprocal, np.sign),
        *(np.log2, np.log10),
        *(np.floor, np.ceil, np.rint, np.trunc, np.isinf, np.isfinite, np.logical_not, partial(np.round, decimals=1)),
        *(lambda x: x**3, lambda x: x**-2, lambda x: x**7, lambda x: x**0, lambda x: x**0.5),
    ],
)
def test_functions_of_one_number_have_equal_bits_on_every_build_and_are_numpys(function, rng):
    x = np.concatenate([EDGES, rng.normal(size=500), rng.uniform(-750, 750, 500), 10 ** rng.uniform(-300, 300, 500)])
    assert_like_numpy(function, [x], 2e-15)


@pytest.mark.parametrize(
    ("function", "rtol"),
    [
        *((f, 0) for f in (np.remainder, np.minimum, np.maximum, np.less, np.less_equal, np.not_equal, np.logical_xor)),
        (lambda a, b: np.clip(a, 0, 2) + np.minimum(1, b), 0),
        (np.floor_divide, 0),
        (np.power, 3e-13),
        (np.logaddexp, 1e-13),
        (special.xlogy, 2e-15),
    ],
)
def test_functions_of_two_numbers_have_equal_bits_on_every_build_and_are_numpys(function, rtol, rng):
    grid = [each.ravel() for each in np.meshgrid(EDGES, EDGES)]
    others = np.hstack([rng.normal(size=(2, 500)) * 5, rng.integers(-30, 30, (2, 500))])
    assert_like_numpy(function, np.hstack([grid, others]), rtol)


@pytest.mark.parametrize("function", [np.sin, np.cos])
def test_sines_are_accurate_near_their_zeros_and_for_many_turns(function, rng):
    near_zeros = np.pi / 2 * np.arange(-200.0, 200)
    assert_like_numpy(function, [np.concatenate([EDGES[~(abs(EDGES) > 1e6) | np.isinf(EDGES)], near_zeros])], 2e-15)
    assert_like_numpy(function, [rng.uniform(-1, 1, 2000) * 10 ** rng.uniform(-3, 6, 2000)], 2e-15)
    large = rng.uniform(-1, 1, 500) * 10 ** rng.uniform(6, 15, 500)
    assert_allclose(evaluated(function, large), function(large), 0, 1e-15)
    assert abs(evaluated(function, np.array([1e300]))) <= 1


def test_the_normal_distribution_function_keeps_its_digits_in_the_tail(rng):
    assert_like_numpy(special.ndtr, [np.concatenate([EDGES, rng.uniform(-37, 9, 1000)])], 5e-13)
    assert_like_numpy(special.ndtr, [rng.uniform(-2, 9, 1000)], 2e-15)


def test_logarithms_are_exact_at_the_powers_of_their_base():
    k = np.arange(-1074.0, 1024)
    assert_array_equal(evaluated(np.log2, np.ldexp(1.0, k.astype(int))), k)
    assert_array_equal(evaluated(np.log10, np.array([float(f"1e{k}") for k in range(-323, 309)])), range(-323, 309))


def test_floor_division_rounds_as_numpy_does_where_quotients_run_out_of_digits(rng):
    assert evaluated(lambda x: x // 3, np.array([1e16])) == 3333333333333333
    divisors = rng.choice([3, -3, 7, 0.1, -0.7], 4000)
    assert_like_numpy(
        np.floor_divide, [divisors * 2 ** rng.uniform(48, 55, 4000) * rng.choice([-1, 1], 4000), divisors], 0
    )


TYPED = {
    **{name: getattr(np, name, None) or getattr(special, name) for name in UFUNCS},
    "clip": lambda a, b: np.clip(a, b, True),
    "clip to integers": lambda a: np.clip(a, 0, 1),
    "where": lambda a, b: np.where(a > b, a, b),
    "round": lambda a: np.round(a, 1),
    "round to tens": lambda a: np.round(a, -1),
    "ones_like": lambda a: np.ones_like(a),
    "take": lambda a: np.take([4, 0, -2], a.astype(int), mode="wrap"),
}


@pytest.mark.usefixtures("few_traces")
@pytest.mark.parametrize("name", TYPED)
def test_conditions_and_integers_follow_numpy_or_are_refused(name):
    function = TYPED[name]
    n_arguments = function.nin if isinstance(function, np.ufunc) else function.__code__.co_argcount
    grid = [each.ravel() for each in np.meshgrid(*[[-7.0, -2, -0.5, 0, 1, 3, 14]] * n_arguments)]
    for types in itertools.product([bool, int, float], repeat=n_arguments):

        def typed(*arguments, types=types):
            operands = [x.astype(kind) for x, kind in zip(arguments, types, strict=True)]
            if name == "power" and types[1] is int:  # NumPy has no negative powers of integers
                operands[1] = abs(operands[1])
            return function(*operands)

        try:
            with np.errstate(all="ignore"):
                dtype = typed(*grid).dtype
        except TypeError:
            dtype = None
        if (
            dtype is None
            or dtype.name in ("float16", "float32")
            or (dtype.kind == "i" and name.startswith(("reciprocal", "bitwise", "invert")))
        ):
            with pytest.raises(TypeError, match=r"astype\(float\)|need conditions"):
                evaluated(typed, *grid)
            continue
        # The second shows the type, since two conditions add up to one. The third shows the sign of a zero.
        for shown in typed, lambda *x: typed(*x) + typed(*x), lambda *x: 1.0 / typed(*x):
            with np.errstate(all="ignore"):
                expected = shown(*grid).astype(float)
            assert_allclose(evaluated(shown, *grid), expected, 1e-12, err_msg=str(types))


def test_a_function_that_only_has_the_name_of_numpys_is_refused():
    numba = pytest.importorskip("numba")

    @numba.vectorize(["f8(f8, f8)"])
    def power(a, b):
        return a + b

    def clip(x, low, high):
        return x.__array_function__(clip, (type(x),), (x, low, high), {})

    for step in lambda s: power(s.x, 3) > 0, lambda s: clip(s.x, 0, 1) > 0:
        with pytest.raises(TypeError, match=r"the function (power|clip) is not supported"):
            trace_process(step, {"x": 0})
    assert_allclose(evaluated(special.log1p, np.array([1.0])), np.log(2))


def test_hypot_does_not_overflow_and_whole_powers_are_exact():
    assert_allclose(evaluated(np.hypot, np.array([3e200, 0, 3]), np.array([4e200, 0, -4])), [5e200, 0, 5])
    k = np.arange(-1022.0, 1024)
    assert_array_equal(evaluated(lambda k: 2**k, k), np.ldexp(1.0, k.astype(int)))
    assert_array_equal(evaluated(lambda k: (-1) ** k, k), 1 - 2 * (k % 2))


def test_the_program_is_short():
    def step(s):
        s.unit = 2
        unused = np.exp(s.x)  # noqa: F841
        s.x += (s.x * s.y + np.sqrt(s.unit * 8)) * (s.y * s.x + 4) * 1

    assert len(trace_process(step, {"x": 0, "y": 0, "unit": 0}).program.instructions) == 5

    def chain(s):
        for k in range(200):
            s.x = abs(s.x - s.y) if k % 2 else np.sqrt(s.x)

    assert trace_process(chain, {"x": 0, "y": 0}).program.n_registers <= 5


def test_an_update_in_place_leaves_other_names_alone():
    def step(s):
        old = s.x
        s.x += 1
        s.y = old

    found = sp.simulate_process(step, {"x": 0, "y": 0}, 3, 1).state
    assert (found["x"], found["y"]) == (3, 2)


def each_axis(s):
    for axis in (s.x, s.y):
        axis += s.draw(Normal())


def each_axis_then_clipped(s):
    s.x += 1
    for axis in (s.x,):
        axis *= 2
        axis -= 1
        axis = np.clip(axis, -1, 1)


def through_a_helper(s):
    def mark(flag):
        flag |= s.x > 0

    below = s.y < 0
    mark(below)
    return below


@pytest.mark.parametrize("step", [each_axis, each_axis_then_clipped, through_a_helper])
def test_an_update_in_place_that_is_lost_is_refused(step):
    with pytest.raises(ValueError, match=r"never uses the result .* s\[name\] \+="):
        trace_process(step, {"x": 0, "y": 0})


def test_updates_in_place_that_lose_nothing_are_traced():
    def series(s):
        total, term = 0, s.x.copy()
        for _ in range(3):
            total += term
            term *= s.x  # the last of these is not used, and nor is the value before it
        s.y = total
        for name in ("x", "y"):
            s[name] += s.draw(Normal())

    assert_matches_twin(series, {"x": 0.5, "y": 0}, 3, 5)


def counting(first_change, law=Normal):
    calls = itertools.count(1)
    return lambda s: s.draw(law()) > (next(calls) >= first_change)


@pytest.mark.parametrize(("call", "law"), [(20, Normal), (100, Normal), (20, partial(stats.t, 5))])
def test_python_state_that_acts_late_is_refused(call, law):
    with pytest.raises(ValueError, match=f"something else on call {call} "):
        trace_process(counting(call, law), {"x": 0})


def test_a_score_with_state_and_an_iterator_that_runs_out_are_refused():
    calls, shocks = itertools.count(1), iter([0.0] * 30)
    with pytest.raises(ValueError, match="score computed something else on call 40"):
        sp.hitting_probability(lambda s: None, {"x": 0}, 50, lambda s: s.x + (next(calls) >= 40), 1)
    with pytest.raises(ValueError, match=r"StopIteration\(\) on call 31.*np.take"):
        trace_process(lambda s: s.x > next(shocks), {"x": 0})


@pytest.mark.parametrize(
    "body",
    [
        lambda s: sum(s.x * k for k in range(1000)),
        lambda s: s.draw(Discrete(np.arange(5000), centred=False)),
        lambda s: np.take(np.zeros(10**6), s.step),
    ],
    ids=["operations", "a new table", "a long array"],
)
def test_a_costly_step_is_traced_twice(body):
    calls = []
    trace_process(lambda s: calls.append(1) or body(s) > 0, {"x": 0})
    assert len(calls) == 2


def moments(block):
    return [block.state["high"].sum(), block.n_steps.sum(), block.paths["low"][:, 3].sum()]


def test_workers_executors_and_pickling_change_no_bit(monkeypatch, rng):
    monkeypatch.setattr(simulation, "MAX_BLOCK_PATHS", 1000)
    start = {"high": rng.random(5003), "low": 0}
    traced = pickle.loads(pickle.dumps(trace_process(cusum, {"high": 0, "low": 0})))
    run = partial(sp.simulate_process, max_steps=30, n_paths=5003, keep_paths=True, rng=1)
    alone, reduced = run(cusum, start, workers=1), run(cusum, start, reduce=moments, workers=1)
    assert_allclose(reduced.reduced, moments(alone))
    assert (reduced.n_unfinished, reduced.total_steps, reduced.state) == (alone.n_unfinished, alone.total_steps, {})
    with ThreadPoolExecutor(2) as threads, ProcessPoolExecutor(1, get_context("spawn")) as processes:
        for options in {"workers": 3}, {"executor": threads}, {"executor": processes}:
            other = pickle.loads(pickle.dumps(run(traced, dict(reversed(start.items())), **options)))
            assert other.to_frame().equals(alone.to_frame())
            assert_array_equal(other.paths["high"], alone.paths["high"])
            assert_array_equal(run(cusum, start, reduce=moments, **options).reduced, reduced.reduced)


def test_reduce_holds_one_block_at_a_time():
    tracemalloc.start()
    found = sp.simulate_process(lambda s: None, {"x": 1}, 1, 5_000_000, reduce=lambda b: np.uint8(b.n_paths // 2**11))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.reduced == 5_000_000 // 2**11
    assert peak < 12e6


def walk(s):
    s.x = s.x + 0.1 * s.draw(Rademacher())


@pytest.mark.parametrize("n_paths", [100, 300_000])
@pytest.mark.parametrize(
    "reduce",
    [
        lambda block: block.state["x"].mean(),
        lambda block: [block.n_paths, block.state["x"].std()],
        lambda block: block.n_steps.max(),
        lambda block: (block.state["x"] > 0).any(),
    ],
)
def test_a_reduce_that_does_not_add_up_is_refused(reduce, n_paths):
    with pytest.raises(ValueError, match=r"sums or counts.*divide \.reduced by \.n_paths"):
        sp.simulate_process(walk, {"x": 0}, 3, n_paths, reduce=reduce, rng=0)


@pytest.mark.parametrize("block_bytes", [1, 2500])
def test_the_mean_of_an_event_that_the_first_blocks_lack_is_refused(monkeypatch, block_bytes):
    monkeypatch.setattr(simulation, "MAX_BLOCK_BYTES", block_bytes)
    run = partial(sp.simulate_process, lambda s: s.x > 0, {"x": np.arange(1000) == 777}, 1, 1000)
    with ThreadPoolExecutor(2) as threads:
        for executor in None, threads:
            with pytest.raises(ValueError, match="sums or counts"):
                run(reduce=lambda block: [block.n_paths, block.stopped.mean()], executor=executor)
    assert run(reduce=lambda block: block.stopped.sum()).reduced == 1


def shifted_in_place(block):
    block.state["x"] += 1
    return block.state["x"].sum()


@pytest.mark.parametrize(
    "reduce",
    [
        lambda block: block.state["x"].sum(),  # which often cancels, up to rounding
        lambda block: np.exp(block.state["x"]).astype(np.float32).sum(),
        lambda block: np.where(block.state["x"] > 0, np.inf, 0).sum(),
        lambda block: np.bincount(np.minimum(block.n_steps, 99), minlength=100),
        shifted_in_place,
    ],
)
def test_sums_are_accepted_whatever_their_rounding(reduce):
    run = partial(sp.simulate_process, trace_process(walk, {"x": 0}), {"x": 0}, 7, 12)
    for seed in range(100):
        assert_array_equal(run(reduce=reduce, rng=seed).reduced, reduce(run(rng=seed)))


def test_starts_are_matched_by_label():
    a, b = pd.Series([1, 2, 3], list("pqr")), pd.Series([30, 10, 20], list("rpq"))

    def step(s):
        s.a = s.a + s.b

    assert sp.simulate_process(step, {"a": a, "b": b}, 1, 3).to_frame().a.to_dict() == {"p": 11, "q": 22, "r": 33}
    assert list(sp.simulate_process(step, pd.DataFrame({"a": a, "b": b}), 1, 3).state["a"]) == [11, 22, 33]


def test_the_printout_says_when_paths_were_cut_off():
    assert "cut off by max_steps=5" in repr(sp.simulate_process(*CUSUM, 5, 100, rng=0))
    assert "cut off" in sp.simulate_process(*CUSUM, 5, 100, reduce=lambda b: b.stopped.sum(), rng=0)._repr_html_()
    assert "cut off" not in repr(sp.simulate_process(*CUSUM, 10**9, 100, keep_paths=True, rng=0))
    assert "cut off" not in repr(sp.simulate_process(lambda s: None, {"x": np.inf}, 5, 100))


GENERATOR = np.random.default_rng(0)


class Holder:
    generator = None

    def __init__(self):
        self.sources = {"main": random.Random(0)}

    def __call__(self, s):
        return s.x > (self.sources["main"].random() > 2)


class Model:
    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.law = stats.expon()

    def shock(self):
        return np.random.random() > 2  # noqa: NPY002

    def with_shocks(self, s):
        return s.x > self.shock()

    def step(self, s):
        seeded = np.random.default_rng(1)
        s.x = s.x + seeded.random() * s.draw(self.law) + s.draw(stats.uniform())


def test_draws_on_another_thread_are_not_blamed_on_the_step():
    model, tracer = Model(), sys.gettrace()
    draws = [np.random.normal, random.random, model.rng.random]

    def draw_everywhere():
        for draw in draws:
            draw()

    with ThreadPoolExecutor(1) as other:

        def meanwhile():
            yield from iter(lambda: other.submit(draw_everywhere).result(), True)

        def step(s, turns=meanwhile()):  # noqa: B008
            next(turns)
            model.step(s)

        assert len(trace_process(step, {"x": 0}).program.laws) == 2
    assert sys.gettrace() is tracer


def endless(s):
    while True:
        s.x = s.x + 1


@pytest.mark.parametrize(
    ("step", "error", "words"),
    [
        (lambda s: 1 if s.x > 0 else 2, TypeError, "np.where"),
        (lambda s: max(s.x, 0) > 1, TypeError, "np.maximum"),
        (lambda s: np.arctan(s.x) > 0, TypeError, "np.arctan is not supported.*tabulate"),
        (lambda s: np.tan(s.x) > 0, TypeError, r"np.sin\(x\) / np.cos"),
        (lambda s: np.mean(s.x) > 0, TypeError, "one path at a time"),
        (lambda s: math.exp(s.x) > 0, TypeError, "NumPy's functions"),
        (lambda s: TABLE[s.step] > 0, TypeError, "np.take"),
        (lambda s: s.x + TABLE > 0, TypeError, r"\.any\(\)"),
        (lambda s: s.x + "1" > 0, TypeError, "real numbers"),
        (lambda s: s.x & s.x, TypeError, "need conditions"),
        (lambda s: s.y > 0, AttributeError, "no variable 'y'"),
        (lambda s: setattr(s, "y", 1), AttributeError, "no variable 'y'"),
        (lambda s: setattr(s, "step", 1), AttributeError, "cannot be assigned"),
        (lambda s: setattr(s, "flag", s.x), TypeError, "start it at 0 or 1"),
        (lambda s: s.x + 1, TypeError, "return a condition"),
        (lambda s: s.draw(stats.norm(s.x)) > 0, TypeError, "parameters"),
        (lambda s: s.draw(stats.t(s.x)) > 0, TypeError, "parameter"),
        (lambda s: s.draw(Discrete([-1, 1], [0.6, 0.4])) > 0, ValueError, "centred=False"),
        (lambda s: s.draw(Bernoulli(0.3)) > 0, ValueError, "centred=False"),
        (lambda s: s.draw("normal") > 0, TypeError, "scipy.stats"),
        (lambda s: s.x > (np.random.random() > 2), ValueError, "global generator"),  # noqa: NPY002
        (lambda s: s.x > stats.bernoulli(1e-9).rvs(), ValueError, "s.draw"),
        (lambda s: s.x > (random.random() > 2), ValueError, "random module"),
        (lambda s: s.x > (GENERATOR.random() > 2), ValueError, "Generator of its own"),
        (lambda s, draw=GENERATOR.random: s.x > (draw() > 2), ValueError, "Generator of its own"),
        (Holder(), ValueError, "Random of its own"),
        (Model().with_shocks, ValueError, "global generator"),
        (lambda s: s.x > np.random.normal(), ValueError, "global generator"),  # noqa: NPY002
        (lambda s, draws=(random.gauss,): s.x > (draws[0](0, 1) > 99), ValueError, "random module"),
        (lambda s: s.x > (pd.Series([1, 1]).sample().item() > 2), ValueError, "global generator"),
        (lambda s: s.x > np.random.default_rng().random(), ValueError, "on call 2"),
        (lambda s: np.reciprocal(s.step) > 0, TypeError, "rounds to an integer"),
        (lambda s: np.exp(s.flag) > 0, TypeError, "float16"),
        (lambda s: -s.flag > 0, TypeError, "not defined for conditions"),
        (lambda s: s.draw(stats.poisson(s.x)) > 0, TypeError, "s.rng.poisson"),
        (endless, ValueError, "more than 50,000"),
        (3, TypeError, "function of the state"),
    ],
)
def test_a_step_that_cannot_be_traced_is_refused(step, error, words):
    take = np.take
    with pytest.raises(error, match=words):
        sp.simulate_process(step, {"x": 0, "flag": False}, 10, 10)
    assert np.take is take


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"start": [0]}, TypeError, "dict"),
        ({"start": {}}, ValueError, "at least one"),
        ({"start": {"step": 0}}, ValueError, "rename"),
        ({"start": {"x": np.nan}}, ValueError, "nan"),
        ({"start": {"x": [1, 2]}}, ValueError, "each of the 10 paths"),
        ({"start": {"x": np.zeros((10, 2))}}, ValueError, "per_path=True"),
        ({"step": trace_process(lambda s: None, {"y": 0})}, ValueError, "same labels"),
        ({"max_steps": 0}, ValueError, "max_steps"),
        ({"n_paths": 10**12}, ValueError, "reduce="),
        ({"n_paths": 10**9, "max_steps": 10**9}, ValueError, "above the limit"),
        ({"max_steps": 10**10, "keep_paths": True}, ValueError, "keep_paths=False"),
        ({"reduce": lambda block: np.histogram(block.n_steps)}, TypeError, "one array"),
        ({"reduce": lambda block: block.n_steps, "n_paths": 300_000}, ValueError, "cannot be added"),
    ],
)
def test_bad_arguments_are_refused(change, error, words):
    with pytest.raises(error, match=words):
        sp.simulate_process(**{"step": lambda s: None, "start": {"x": 0}, "max_steps": 1, "n_paths": 10} | change)


@pytest.mark.parametrize("workers", [1, 2])
def test_nan_is_named_even_if_it_would_pass(build, workers):
    def step(s):
        s.y = np.where(s.step == 3, np.sqrt(s.x), 0)

    with pytest.raises(ValueError, match="'y' became NaN in path 777 at step 3"):
        sp.simulate_process(step, {"x": np.where(np.arange(1000) == 777, -1, 1), "y": 0}, 10**4, 1000, workers=workers)


def stored_step(s):
    s.x = np.where(s.x > 0, s.draw(Normal()), s.draw(LAWS[3])) + np.take(TABLE, s.step, mode="clip")
    return s.rng.gamma(np.stack([abs(s.x), 1]) @ [0.5, 2]) > 8


STORED = trace_process(stored_step, {"x": 0})


def damaged(**changes):
    return dataclasses.replace(STORED, program=dataclasses.replace(STORED.program, **changes))


def run_stored(traced):
    return sp.simulate_process(traced, {"x": 0}, 4, 3, keep_paths=True, rng=0)


def assert_refused_as_damaged(traced):
    for use in run_stored, capi.Process:
        with pytest.raises(ValueError, match="damaged"):
            use(traced)


def test_every_field_of_every_instruction_is_checked():
    program = STORED.program
    for k, each in enumerate(map(Instruction._make, program.instructions)):
        beyond = {"operation": [len(Operation)], **{field: [program.n_registers] for field in ("out", "a", "b", "c")}}
        beyond["out"] += range(1, 2 + len(program.constants))  # the step count and the constants
        tables = {"DRAW": program.laws, "GAMMA": program.laws, "TAKE": program.arrays, "DOT": program.arrays}
        if table := (tables | {"CHECK_NUMBER": program.checks}).get(Operation(each.operation).name):
            beyond["detail"] = [len(table)]
        if each.operation not in CHEAP:  # which alone may use the running value, or write to a variable
            beyond["a"].append(RUNNING)
            beyond["out"] += [RUNNING, 0]
        for field, values in beyond.items():
            for value in -2, *values:
                instructions = program.instructions.copy()
                instructions[k] = each._replace(**{field: value})
                assert_refused_as_damaged(damaged(instructions=instructions))


@pytest.mark.parametrize(
    "changes",
    [
        {"n_registers": 2},
        {"n_registers": 2**60},
        {"stop": -1},
        {"stop": STORED.program.n_registers},
        {"instructions": STORED.program.instructions[:, :2].copy()},
        {"constants": None},
        {"laws": ()},
        {"arrays": (np.empty(0),)},
        {"arrays": (TABLE, np.array([1e9, 1.0]))},  # a weighted sum of a register that is not there
        {"checks": ()},
    ],
)
def test_a_program_of_the_wrong_sizes_is_refused(changes):
    assert_refused_as_damaged(damaged(**changes))


def test_a_table_that_leads_outside_itself_or_in_a_circle_is_refused():
    normal, alias, _ = STORED.program.laws
    broken = [(alias, {"kind": Kind.QUANTILE}), (alias, {"rows": alias.rows[:3]}), (normal, {"rows": normal.rows[:-1]})]
    for row, target in (5, 1e9), (7000, 7000), (200, -1e9), (200, np.nan), (200, 0), (7000, -6784):
        rows = normal.rows.copy()
        rows[row, :2] = np.nan, target
        broken.append((normal, {"rows": rows}))
    for table, damage in broken:
        with pytest.raises(ValueError, match="damaged"):
            dataclasses.replace(table, **damage)


@pytest.mark.parametrize("changes", [{"names": ("x", "y")}, {"logical": ()}, {"outputs": (999,)}, {"stop": 999}])
def test_a_stored_process_whose_parts_disagree_does_not_open(changes):
    with pytest.raises(ValueError, match="damaged"):
        pickle.loads(pickle.dumps(dataclasses.replace(STORED, **changes)))


def test_lanes_without_a_path_raise_nothing(build):
    def step(s):
        s.x = np.sqrt(s.due - s.step) + np.take(TABLE, s.step - s.due)
        return s.step == s.due

    assert list(sp.simulate_process(step, {"x": 0, "due": [1, 6, 2]}, 99, 3).n_steps) == [1, 6, 2]


def test_take_checks_its_index():
    with pytest.raises(IndexError, match="index 5 in path 0 at step 5"):
        sp.simulate_process(lambda s: np.take(TABLE, s.step) > 9, {"x": 0}, 9, 1)
    with pytest.raises(IndexError, match=r"index 0\.5"):
        sp.simulate_process(lambda s: np.take(TABLE, s.x) > 9, {"x": 0.5}, 9, 1)

    def step(s):
        s.x = np.take(TABLE, s.step, mode="wrap") + 10 * np.take([1, 2], s.step - 2, mode="clip")

    assert_matches_twin(step, {"x": 0}, 12, 2)


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_ends_a_path_that_never_stops(workers):
    traced = trace_process(lambda s: s.x > 1, {"x": 0})
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, _thread.interrupt_main).start()
        sp.simulate_process(traced, {"x": 0}, 10**15, 1000, workers=workers)


@pytest.mark.parametrize("history", [[0.5, -1.0], np.array([0.5, -1.0])])
def test_drawing_from_bare_data_points_to_discrete(history):
    def step(s):
        s.x = s.x + s.draw(history)

    with pytest.raises(TypeError, match=r"Discrete\(values\), with centred=False"):
        sp.simulate_process(step, {"x": 0}, 5, 10)
