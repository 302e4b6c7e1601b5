"""Array state. `run_path` calls the same step on NumPy's own arrays, so it is the oracle."""

import pickle
import random
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import suprema as sp
from suprema.martingales import Array, run_path, trace_process
from suprema.martingales._processes import tracing
from suprema.martingales._processes.functions import FUNCTIONS

TABLE = np.arange(12.0).reshape(3, 4) - 5
STACK = np.arange(24).reshape(2, 3, 4) % 7


@pytest.fixture(autouse=True)
def few_traces(monkeypatch):
    monkeypatch.setattr(tracing, "MOST_TRACES", 2)


def assert_like_run_path(step, start, max_steps, n_paths, rtol=0):
    found = sp.simulate_process(step, start, max_steps, n_paths, rng=5)
    for path in {0, n_paths // 2, n_paths - 1}:
        for name, value in run_path(step, start, max_steps, rng=5, path=path).items():
            assert (found.state[name].dtype, found.state[name].shape) == (value.dtype, (n_paths, *value.shape))
            assert_allclose(found.state[name][path], value, rtol, err_msg=name)


def random_step(seed):
    """Views, updates in place and traced indices, in operations that NumPy rounds as the kernel does."""

    def step(s):
        choose = random.Random(seed)
        arrays = [s.v, s.m, s.cube, s.flags]

        def index(size):
            k = choose.randrange(-size, size)
            drawn = s.rng.integers(-size, size)
            return choose.choice([k, drawn, np.where(s.x > 0, k, drawn), (s.step + k) % size, s.v.argmax() % size])

        def key(array):
            parts = [
                choose.choice([index(n), index(n), slice(None), slice(None, None, -1), slice(n // 2, None)])
                for n in array.shape
            ]
            cut = choose.randrange(len(parts) + 1)
            return tuple(choose.choice([parts, parts[:cut], [..., *parts[cut:]], [*parts[:cut], None]]))

        def number():
            array = choose.choice(arrays[:3])
            return choose.choice([s.x, 0.5, s.rng.normal(), array[tuple(map(index, array.shape))], array.max()])

        for _ in range(choose.randrange(3, 14)):
            array = choose.choice(arrays)
            at, action = key(array), choose.randrange(8)
            if action < 3:
                view = [array[at], array.T, np.flip(array[None], -1)[0], array.copy()][
                    choose.choice([0, 0, 0, 1, 2, 3])
                ]
                arrays += [view] if view.ndim else []
            elif array.dtype == bool:
                array[at] ^= number() > 0
            elif action == 3:
                array[at] += number()
            elif action == 4:
                array[at] = np.flip(array[at]) if array[at].ndim else number()
            elif action == 5:
                array -= np.roll(array, 1) * 0.25
            elif action == 6:
                array[array > number()] = number()
            else:
                s.v, s.x = choose.choice([s.v, s.m[index(3)], np.clip(s.v * s.x, -3, 3), number()]), number()
                s.m *= 0.5
        return choose.choice([None, (s.v > 2).any()])

    return step


def test_random_programs_equal_plain_numpy_to_the_bit(build, rng):
    for seed in range(36):
        n_paths = [1, 9, 150][seed % 3]
        start = {
            "x": rng.normal(size=n_paths),
            "v": Array(rng.normal(size=(n_paths, 4)), per_path=True),
            "m": Array(TABLE),
            "cube": Array(rng.normal(size=(2, 3, 2))),
            "flags": Array([True, False, False]),
        }
        assert_like_run_path(random_step(seed), start, 3, n_paths)


def written(array, key, value):
    array = array.copy()
    array[key] = value
    return array


def sorted_in_place(array):
    array = array.copy()
    array[1].sort()
    array[0].fill(2)
    return array


# Each is a function of a matrix m, a vector v, a number x and an index k. Those of FUNCTIONS go by their names.
EXPRESSIONS = {
    "all": lambda m, v, x, k: np.all(m > -1, axis=1),
    "any": lambda m, v, x, k: np.floor(m).any(0, keepdims=True),
    "append": lambda m, v, x, k: np.append(v[1:], x),
    "argmax": lambda m, v, x, k: np.stack([np.round(m).argmax(), np.sqrt(v).argmax(), *(m > 0).argmax(1)]),
    "argmin": lambda m, v, x, k: np.argmin(np.log(np.round(m)), axis=0),
    "broadcast_to": lambda m, v, x, k: np.broadcast_to(x, (2, 2)),
    "clip": lambda m, v, x, k: m.clip(-1, v) + np.clip(TABLE, x, None),
    "column_stack": lambda m, v, x, k: np.column_stack([v, v > 0]),
    "concatenate": lambda m, v, x, k: np.concatenate([[x, 1], v[:0] * 2, v, TABLE[0]]),
    "copy": lambda m, v, x, k: np.copy(m[k]),
    "count_nonzero": lambda m, v, x, k: np.count_nonzero(np.round(m), axis=-1),
    "cumprod": lambda m, v, x, k: np.cumprod(m, 1),
    "cumsum": lambda m, v, x, k: (m > 0).cumsum(),
    "diag": lambda m, v, x, k: np.diag(v) + np.diag(m)[0],
    "diagonal": lambda m, v, x, k: m.diagonal(1),
    "diff": lambda m, v, x, k: np.diff(m, axis=0) + np.diff(v > 0)[1],
    "dot": lambda m, v, x, k: m.dot(v) + np.dot(v, TABLE.T) + np.dot(x, 2),
    "expand_dims": lambda m, v, x, k: np.expand_dims(m[k], 1),
    "flip": lambda m, v, x, k: np.flip(m[:, k]),
    "full_like": lambda m, v, x, k: np.full_like(v, x) + np.full_like(k, 2.5, shape=4),
    "hstack": lambda m, v, x, k: np.hstack([x, v]),
    "max": lambda m, v, x, k: m.max(0) + np.max(m, (1, 0)),
    "mean": lambda m, v, x, k: m.mean(-1) + (v > 0).mean(),
    "min": lambda m, v, x, k: np.min(m > 0, 1),
    "moveaxis": lambda m, v, x, k: np.moveaxis(m, 0, 1),
    "ndim": lambda m, v, x, k: x + np.ndim(m),
    "norm": lambda m, v, x, k: np.linalg.norm(m, axis=1) + np.linalg.norm(v, 1) * np.linalg.norm(v, np.inf),
    "ones_like": lambda m, v, x, k: np.ones_like(v, dtype=bool),
    "outer": lambda m, v, x, k: np.outer(v, TABLE[1]) + np.subtract.outer(v, v),
    "prod": lambda m, v, x, k: m.prod(0),
    "ravel": lambda m, v, x, k: m.T.ravel() + m.flatten(),
    "repeat": lambda m, v, x, k: v.repeat([1, 0, 2, 1]),
    "reshape": lambda m, v, x, k: np.reshape(m[k], (2, 2)) + m[:, :2].reshape(2, 3)[:, 1:],
    "roll": lambda m, v, x, k: np.roll(m[k], -1),
    "round": lambda m, v, x, k: m.round(1),
    "searchsorted": lambda m, v, x, k: np.searchsorted([-1, 0, 1], m.round()) + np.searchsorted(np.sort(v), v, "right"),
    "select": lambda m, v, x, k: np.select([v > 1, m > 0], [x, m], 7),
    "shape": lambda m, v, x, k: x + np.shape(m)[1] + len(v) + m.size,
    "sort": lambda m, v, x, k: np.sort(np.log(np.append(m, 2)))[0] + np.sort(m, 0),
    "squeeze": lambda m, v, x, k: m[None, k].squeeze(),
    "stack": lambda m, v, x, k: np.stack([v, m[k]], axis=1),
    "std": lambda m, v, x, k: m.std(0, ddof=1),
    "sum": lambda m, v, x, k: m.sum(1, keepdims=True) + sum(v) + np.sum(v > 0),
    "swapaxes": lambda m, v, x, k: m.swapaxes(0, 1),
    "tile": lambda m, v, x, k: np.tile(v, (2, 2)),
    "trace": lambda m, v, x, k: np.trace(m),
    "transpose": lambda m, v, x, k: np.transpose(m * STACK, (1, 0, 2))[k].T,
    "var": lambda m, v, x, k: np.var(m),
    "vstack": lambda m, v, x, k: np.vstack([m, v]),
    "where": lambda m, v, x, k: np.where(TABLE > 0, v, k),
    "zeros_like": lambda m, v, x, k: written(np.zeros_like(v), k, x),
    "sorting every length": lambda m, v, x, k: np.concatenate([np.sort(m.ravel()[:n]) for n in range(1, 13)]),
    "in place": lambda m, v, x, k: sorted_in_place(m),
    "products": lambda m, v, x, k: m @ m.T @ TABLE + v @ v,
    "a stack of products": lambda m, v, x, k: STACK @ m.T + (STACK @ v)[..., None] + (m[:, 0] @ STACK)[:, :1, None],
    "products of zeros": lambda m, v, x, k: np.zeros((2, 4)) @ v,
    "products of conditions": lambda m, v, x, k: (m > 0) @ (v > 0),
    "products of integers": lambda m, v, x, k: STACK[0] @ (v > 0),
    "running extremes": lambda m, v, x, k: np.maximum.accumulate(v) + np.logaddexp.reduce(m),
    "a row of a table": lambda m, v, x, k: np.take(TABLE, k, axis=0),
    "columns of a table": lambda m, v, x, k: np.take(STACK, np.stack([k, -k * 1.0]), axis=-1),
    "a table with modes": lambda m, v, x, k: np.take(TABLE, 5 * k, 0, mode="wrap") + np.take(TABLE, k * 9, mode="clip"),
    "taking from the state": lambda m, v, x, k: np.take(m, np.floor(v) % 4, axis=1) + np.take([x, 1, 2], k),
    "constant indices": lambda m, v, x, k: m[[0, 2], 1:][:, [True, False, True]] + m[1, [3, 3]],
    "rolling by an index": lambda m, v, x, k: v[(np.arange(len(v)) - k) % len(v)],
    "traced indices": lambda m, v, x, k: m[(v > 0).astype(int)],
    "writing by constant indices": lambda m, v, x, k: written(m, ([0, 2], [1, 1]), [x, 3]),
    "writing by traced indices": lambda m, v, x, k: written(v, (v > 0).astype(int), m[0]),
    "writing rows by a mask": lambda m, v, x, k: written(m, m[:, 0] > 0, v),
    "writing floats to integers": lambda m, v, x, k: written(v.astype(int), k, 3 * x),
    "SciPy's functions": lambda m, v, x, k: special.expit(m) + special.ndtr(v),
}


def test_every_function_has_an_expression():
    assert FUNCTIONS.keys() <= EXPRESSIONS.keys()


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_functions_give_numpys_values_shapes_and_types(name, rng):
    m, v, x = rng.normal(size=(20, 3, 4)), rng.normal(size=(20, 4)), rng.normal(size=20)
    k = rng.integers(3, size=20)

    def step(s):
        result = EXPRESSIONS[name](s.m, s.v, s.x, s.k.astype(int))
        seen.add((result.shape, result.dtype.kind))
        s.out[: result.size] = np.ravel(result)

    start = {"m": Array(m, per_path=True), "v": Array(v, per_path=True), "x": x, "k": k, "out": Array(np.zeros(80))}
    seen = set()
    found = sp.simulate_process(step, start, 1, 20).state["out"]
    expected = [run_path(step, start, 1, path=path)["out"] for path in range(20)]
    assert len(seen) == 1
    assert_allclose(found, expected, 1e-12, 1e-13)


def test_an_index_from_np_where_picks_a_view():
    def step(s):
        s.m[np.where(s.step > 1, 1, 0)][0] += s.m.sum()

    assert run_path(step, {"m": Array(np.eye(2))}, 2)["m"].tolist() == [[3, 0], [4, 1]]
    assert_like_run_path(step, {"m": Array(np.eye(2))}, 2, 1)


def test_variables_never_share_entries_but_views_do():
    def step(s):
        row = s.m[s.step - 1]
        s.m += 1
        row[0] = 9
        s.v = row
        s.v[1] = -1
        s.w = s.v
        s.w *= 2

    start = {"m": Array(np.zeros((2, 2))), "v": Array([0, 0]), "w": Array([0, 0])}
    traced = {name: array[0] for name, array in sp.simulate_process(step, start, 1, 1).state.items()}
    for last in traced, run_path(step, start, 1):
        assert {name: x.tolist() for name, x in last.items()} == {"m": [[9, 1], [1, 1]], "v": [9, -1], "w": [18, -2]}
    assert not start["m"].values.any()


def bandit(s):
    arm = s.rng.beta(s.a, s.b).argmax()
    won = s.rng.random() < np.take([0.6, 0.4, 0.1], arm)
    s.a[arm] += won
    s.b[arm] += ~won
    s.tried[arm] = True
    s.wins += won
    return s.wins >= 9


BANDIT = {"a": Array(np.ones(3)), "wins": 0, "b": Array(np.ones(3)), "tried": Array([False] * 3)}


def pulls(block):
    return (block.paths["a"][:, 2] + block.state["b"]).sum(0)


def test_workers_executors_and_pickling_change_no_bit():
    traced = pickle.loads(pickle.dumps(trace_process(bandit, BANDIT)))
    run = partial(sp.simulate_process, start=BANDIT, max_steps=30, n_paths=3001, keep_paths=["tried", "a"], rng=1)
    alone = run(bandit, workers=1)
    assert (traced.shapes, traced.logical) == (((3,), (), (3,), (3,)), (False, False, False, True))
    with ThreadPoolExecutor(2) as threads, ProcessPoolExecutor(1, get_context("spawn")) as processes:
        for options in {"workers": 3}, {"executor": threads}, {"executor": processes}:
            other = pickle.loads(pickle.dumps(run(traced, start=dict(reversed(BANDIT.items())), **options)))
            assert other.to_frame().equals(alone.to_frame())
            assert_array_equal(other.paths["tried"], alone.paths["tried"])
            assert_array_equal(run(traced, reduce=pulls, **options).reduced, pulls(alone))


@pytest.mark.parametrize("every", [1, 2, 7, 100])
@pytest.mark.parametrize("max_steps", [14, 10**6])
def test_named_paths_are_those_of_the_whole_history_thinned(every, max_steps):
    run = partial(sp.simulate_process, bandit, BANDIT, max_steps, 200, rng=2)
    whole, thin = run(keep_paths=True), run(keep_paths=["tried", "wins", "wins"], every=every)
    assert (list(thin.paths), thin.every, list(run(keep_paths="b").paths)) == (["tried", "wins"], every, ["b"])
    assert whole.paths["a"].shape == (200, whole.n_steps.max() + 1, 3)
    assert_array_equal(whole.paths["a"][:, -1], whole.state["a"])
    assert_array_equal(whole.paths["tried"][7, 3], run_path(bandit, BANDIT, 3, rng=2, path=7)["tried"])
    for name, paths in thin.paths.items():
        assert_array_equal(paths, whole.paths[name][:, ::every], strict=True)


def test_the_summary_and_the_frame_have_a_line_for_each_entry():
    start = {"m": Array([[[1, 2]], [[3, 2]], [[8, 2]]], per_path=True), "x": 4}
    found = sp.simulate_process(lambda s: None, start, 1, 3)
    assert found.to_frame().iloc[2].to_dict() == {"m[0, 0]": 8, "m[0, 1]": 2, "x": 4, "n_steps": 1, "stopped": False}
    assert repr(found).splitlines()[1].split() == ["mean", "stderr", "least", "greatest"]
    assert repr(found).splitlines()[2].split()[2:4] == ["4.000", "2.082"]  # the root of 13 / 3


def test_arrays_are_matched_by_label_and_read_from_any_container():
    rows, prices = pd.DataFrame([[1, 2], [3, 4]], ["p", "q"]), pd.Series({"gold": 10, "oil": 1})

    def step(s):
        s.x += s.held @ s.prices + s.rows[1]

    start = {
        "x": pd.Series({"q": 100, "p": 0}),
        "rows": Array(rows, per_path=True),
        "prices": Array(prices),
        "held": Array(pd.Series({"oil": 5, "gold": 2}, dtype="float32")),
    }
    assert sp.simulate_process(step, start, 1, 2).to_frame().x.to_dict() == {"q": 129, "p": 27}


def test_splitting_follows_an_array():
    def step(s):
        s.heads += s.rng.random(3) < 0.3

    def score(s):
        short = 40 - s.heads.sum()
        return np.where(short <= 0, 0, np.minimum((0.9 * (25 - s.step) - short) / np.sqrt(26 - s.step), -0.1))

    truth, start = stats.binom.sf(39, 75, 0.3), {"heads": Array(np.zeros(3)), "unused": Array([[True]])}
    found = sp.hitting_probability(
        step, start, 25, score, 0, n_paths=10**5, method="splitting", interval="student", rng=0
    )
    assert len(found.levels) > 3
    assert abs(found.estimate - truth) < 4 * found.stderr < 0.5 * truth


def assigning(name, function):
    return lambda s: setattr(s, name, function(s))


def added_to_a_constant(s):
    total = np.zeros(3)
    total += s.v


@pytest.mark.parametrize(
    ("step", "error", "words"),
    [
        (lambda s: s.v[s.x] > 0, TypeError, r"astype\(int\)"),
        (lambda s: s.v[s.v > 0].sum() > 0, TypeError, r"np.where\(mask, x, 0\)"),
        (lambda s: s.v.__setitem__(s.v > 0, s.v), TypeError, "different number of entries"),
        (lambda s: s.v[3] > 0, IndexError, "out of bounds"),
        (lambda s: s.v[s.step, 0] > 0, IndexError, "too many indices"),
        (lambda s: s.v[s.step] > 0, IndexError, "length 3 got the index 3 in path 0 at step 3"),
        (lambda s: s.v[-2 * s.step] > 0, IndexError, "index -4 in path 0 at step 2"),
        (lambda s: np.take(TABLE, s.x + 0.5, axis=0)[0] > 0, IndexError, r"index 0\.5 in path 0"),
        (lambda s: s.v[: s.step].sum() > 0, TypeError, "np.arange"),
        (lambda s: s.v[None][s.step, [0]].any(), TypeError, r"x\[i\]\[columns\]"),
        (lambda s: TABLE[s.step, 0] > 0, TypeError, r"np.take\(table, i, axis=0\)"),
        (lambda s: np.array([s.x, s.x]).any(), TypeError, r"np.stack\(\[a, b\]\)"),
        (lambda s: special.softmax(s.v).any(), TypeError, "SciPy"),
        (lambda s: s.x[0] > 0, TypeError, r"Array\(values\)"),
        (lambda s: np.linalg.inv(np.diag(s.v)).any(), TypeError, "Sherman-Morrison"),
        (lambda s: np.roll(s.v, s.step), TypeError, r"np.roll\(x, k\) is x"),
        (lambda s: np.add.at(s.v, [0, 0], 1), TypeError, "Loop over the indices"),
        (lambda s: int(s.x), TypeError, r"astype\(int\)"),
        (lambda s: s.v.argsort(), AttributeError, "no .argsort"),
        (lambda s: np.sum(s.v, where=True) > 0, TypeError, "fewer arguments"),
        (lambda s: s.v @ TABLE.T, ValueError, r"shapes \(3,\) and \(4, 3\)"),
        (lambda s: s.v + TABLE, ValueError, "broadcast"),
        (added_to_a_constant, TypeError, r"x = x \+ s.w"),
        (lambda s: s.flags.__iadd__(s.v), TypeError, "cannot hold"),
        (assigning("flags", lambda s: s.v), TypeError, "start it at 0 or 1"),
        (assigning("x", lambda s: s.v), ValueError, r"Array\(values\)"),
        (assigning("v", lambda s: s.v[1:]), ValueError, "shapes are fixed"),
        (assigning("v", lambda s: np.sqrt(s.v - [0, 1, 0])), ValueError, r"'v\[1\]' became NaN in path 0 at step 1"),
        (lambda s: s.rng.random(10**9), ValueError, "more than 50,000"),
        (lambda s: s.x + np.zeros(10**6), ValueError, "more than 50,000"),
        (lambda s: np.tile(s.v, 10**10), ValueError, "more than 50,000"),
        (lambda s: np.ones((2000, 2000)) @ s.rng.random(2000), ValueError, "more than 50,000"),
        (lambda s: np.outer(*[s.rng.random(2000)] * 2), ValueError, "more than 50,000"),
    ],
)
def test_a_refusal_says_what_to_write(step, error, words):
    with pytest.raises(error, match=words):
        sp.simulate_process(step, {"x": 0, "v": Array(np.zeros(3)), "flags": Array([False] * 3)}, 5, 1)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"start": {"v": [1, 2, 3]}}, ValueError, r"For a vector on each path, write sp.martingales.Array"),
        ({"start": {"v": Array(1)}}, ValueError, "an axis with entries"),
        ({"start": {"v": Array([])}}, ValueError, "an axis with entries"),
        ({"start": {"v": Array([1, 2], per_path=True)}}, ValueError, "an axis with entries"),
        ({"start": {"v": Array([1, np.nan])}}, ValueError, r"\[1\] is nan"),
        ({"start": {"v": Array(np.zeros((3, 2)), per_path=True)}}, ValueError, "each of the 2 paths"),
        ({"start": {"v": Array(np.zeros(10**6))}}, ValueError, "more than 50,000"),
        ({"step": trace_process(lambda s: None, {"v": Array([0])})}, ValueError, r"must have the shape \(1,\)"),
        ({"keep_paths": ["w"]}, ValueError, "must be one of 'v'"),
        ({"keep_paths": 1}, TypeError, "names of variables"),
        ({"every": 2}, ValueError, "needs keep_paths"),
        ({"keep_paths": True, "every": 0}, ValueError, "every"),
    ],
)
def test_bad_arguments_are_refused(change, error, words):
    arguments = {"step": lambda s: None, "start": {"v": Array([0, 0])}, "max_steps": 1, "n_paths": 2}
    with pytest.raises(error, match=words):
        sp.simulate_process(**arguments | change)


def test_a_score_is_one_number_and_changes_no_array():
    hit = partial(sp.hitting_probability, lambda s: None, {"v": Array([0, 0])}, 3, level=1)
    with pytest.raises(TypeError, match="one number"):
        hit(lambda s: s.v)
    with pytest.raises(TypeError, match="read-only"):
        hit(lambda s: s.v[::-1].fill(1))


def test_run_path_names_faults_as_the_kernel_does():
    with pytest.raises(ValueError, match=r"'v\[1\]' became NaN at step 2"):
        run_path(assigning("v", lambda s: np.sqrt(s.v - 1)), {"v": Array([9, 1])}, 5)
    with pytest.raises(IndexError, match="whole numbers"):
        run_path(lambda s: np.take(TABLE, s.x) > 0, {"x": 0.5}, 1)
    with pytest.raises(TypeError, match="return a condition"):
        run_path(lambda s: s.x, {"x": 0}, 1)
    with pytest.raises(ValueError, match="no path 2"):
        run_path(lambda s: None, {"x": [0, 1]}, 1, path=2)


def test_a_variable_may_be_called_rng():
    assert sp.simulate_process(assigning("rng", lambda s: s.rng + 1), {"rng": 0}, 3, 1).state["rng"] == 3
