"""The laws of `s.rng`."""

import dataclasses
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import suprema as sp
from suprema._kernels import runtime
from suprema._kernels.process import Operation
from suprema.martingales import Array, run_path, trace_process
from suprema.martingales._processes import tracing
from suprema.martingales._processes.generator import StepGenerator
from suprema.reference.variates import proposal

N = 200_000
LEAST_PVALUE = 1e-4


@pytest.fixture(autouse=True)
def few_traces(monkeypatch):
    monkeypatch.setattr(tracing, "MOST_TRACES", 2)


def job(method, *parameters, shape=(), **options):
    """A step that draws once, with parameters that are variables; and its start."""

    def step(s):
        s.out = getattr(s.rng, method)(*(s[f"p{k}"] for k in range(len(parameters))), **options)

    return step, {"out": Array(np.zeros(shape)) if shape else 0} | {f"p{k}": p for k, p in enumerate(parameters)}


def draws(*arguments, n=N, **options):
    return sp.simulate_process(*job(*arguments, **options), 1, n, rng=0).state["out"]


def assert_follows(sample, law):
    """A chi-square test on cells of about equal probability, and on both far tails."""
    cuts = np.unique(law.ppf([1e-4, 1e-3, *np.linspace(0.01, 0.99, 50), 1 - 1e-3, 1 - 1e-4]))
    cuts = cuts[(law.sf(cuts) > 5e-5) & (abs(cuts) > 1e-290) | (cuts == 0) & (law.cdf(0) > 0) & (law.sf(0) > 5e-5)]
    expected = np.diff([0, *law.cdf(cuts), 1]) * len(sample)
    observed = np.bincount(np.searchsorted(cuts, sample), minlength=len(expected))
    assert len(expected) > 1
    assert stats.chisquare(observed, expected).pvalue > LEAST_PVALUE


LAWS = [
    ("random", (), stats.uniform()),
    ("uniform", (-2, 5), stats.uniform(-2, 7)),
    ("integers", (-3, 8), stats.randint(-3, 8)),
    ("choice", (7,), stats.randint(0, 7)),
    ("standard_normal", (), stats.norm()),
    ("normal", (3, 2), stats.norm(3, 2)),
    ("lognormal", (1, 0.5), stats.lognorm(0.5, scale=np.e)),
    ("exponential", (3,), stats.expon(scale=3)),
    *(("gamma", (a, 2), stats.gamma(a, scale=2)) for a in (0.001, 0.3, 0.999, 1, 2.5, 300)),
    *(("beta", ab, stats.beta(*ab)) for ab in [(0.001, 5), (0.5, 0.5), (1, 1), (30, 2), (1e6, 3e6)]),
    ("chisquare", (3,), stats.chi2(3)),
    *(("noncentral_chisquare", each, stats.ncx2(*each)) for each in [(0.08, 1.5), (4, 200)]),
    *(("standard_t", (df,), stats.t(df)) for df in (0.5, 5)),
    *(("poisson", (rate,), stats.poisson(rate)) for rate in (0.001, 1, 12, 29.99, 30, 47.3, 1e4)),
    *(("binomial", each, stats.binom(*each)) for each in [(1, 0.3), (59, 0.5), (60, 0.5), (100, 0.97), (1000, 0.8)]),
    *(("binomial", each, stats.binom(*each)) for each in [(10**6, 3e-5), (10**12, 2e-12)]),
    *(("negative_binomial", each, stats.nbinom(*each)) for each in [(0.16, 0.05), (40, 0.5)]),
]


@pytest.mark.parametrize(("method", "parameters", "law"), LAWS, ids=[f"{m}{p}" for m, p, _ in LAWS])
def test_each_law_is_scipys(method, parameters, law):
    assert_follows(draws(method, *parameters), law)


@pytest.mark.parametrize(
    ("method", "parameters", "mean", "variance"),
    [
        ("poisson", [1e12], 1e12, 1e12),
        ("poisson", [1e15], 1e15, 1e15),
        ("binomial", [1e15, 0.75], 0.75e15, 0.1875e15),
        ("gamma", [1e18], 1e18, 1e18),
    ],
)
def test_huge_parameters_give_normal_draws(method, parameters, mean, variance):
    sample = draws(method, *parameters)
    assert_follows((sample - mean) / np.sqrt(variance), stats.norm())
    if method != "gamma":
        assert_follows(sample % 10, stats.randint(0, 10))


def test_tiny_shapes_give_no_nan():
    assert draws("beta", 0.001, 0.003).mean() == pytest.approx(0.25, abs=0.004)
    assert draws("beta", 1e-300, 1e-300).mean() == pytest.approx(0.5, abs=0.005)
    shares = draws("dirichlet", Array([0.001, 0, 0.003]), shape=3)
    assert_allclose(shares.mean(0), [0.25, 0, 0.75], atol=0.004)
    assert_allclose(shares.sum(1), 1)


@pytest.mark.parametrize(
    ("method", "parameters", "value"),
    [
        ("poisson", [0], 0),
        ("binomial", [0, 0.4], 0),
        ("binomial", [1e15, 0], 0),
        ("binomial", [1e15, 1], 1e15),
        ("binomial", [7, 1], 7),
        ("gamma", [0], 0),
        ("gamma", [-0.0], 0),
        ("negative_binomial", [0, 0.3], 0),
        ("negative_binomial", [4, 1], 0),
        ("normal", [2, 0], 2),
        ("integers", [4, 5], 4),
    ],
)
def test_degenerate_laws_are_exact(method, parameters, value):
    assert (draws(method, *parameters, n=2000) == value).all()


def test_the_hat_lies_above_every_mass_and_its_masses_are_scipys(rng):
    """Rejection is exact if no acceptance exceeds 1, and the accepted measure of each count goes by its mass."""
    u = (np.arange(40_000) + 0.5) / 40_000 - 0.5
    for mean in np.concatenate([30 + np.arange(0, 2, 0.1), 30 * 10 ** rng.uniform(0, 10, 30)]):
        for n in None, *np.ceil(mean / np.array([0.5, 0.2, 1e-3])):
            k, accepted = proposal(u, mean, None) if n is None else proposal(u, n, np.array(mean / n))
            assert accepted.max() < 0.995
            if mean < 40:
                counts = np.arange(int(mean) - 8, int(mean) + 9)
                masses = (stats.poisson(mean) if n is None else stats.binom(n, mean / n)).pmf(counts)
                measure = np.bincount(np.clip(k, 0, 200).astype(int), accepted)[counts] / accepted.sum()
                assert_allclose(measure, masses, 3e-3)


def test_multinomial_and_dirichlet_have_their_margins_and_covariances():
    p = np.array([0.2, 0, 0.5, 0.3, 0, 0])
    counts = draws("multinomial", 90, Array(p), shape=6)
    assert (counts.sum(1) == 90).all()
    assert_follows(counts[:, 3], stats.binom(90, 0.3))
    assert_allclose(np.cov(counts.T), 90 * (np.diag(p) - np.outer(p, p)), 0.02)
    shares = draws("dirichlet", Array([0.5, 2, 4]), shape=3)
    assert_follows(shares[:, 0], stats.beta(0.5, 6))
    assert_allclose(np.cov(shares.T), stats.dirichlet([0.5, 2, 4]).cov(), 0.05)


POINTS = np.linspace(0, 1, 40)
COVARIANCES = {
    "full": np.array([[4, -1, 0.5], [-1, 1, 0], [0.5, 0, 2]]),
    "singular": np.array([[0, 0, 0], [0, 1, 2], [0, 2, 4.0]]),
    "smooth": np.exp(-(np.subtract.outer(POINTS, POINTS) ** 2)),
}


@pytest.mark.parametrize("name", COVARIANCES)
def test_multivariate_normal_has_its_covariance(name):
    cov = COVARIANCES[name]
    mean = np.arange(len(cov))
    sample = draws("multivariate_normal", shape=len(cov), n=50_000, mean=mean, cov=cov)
    assert_allclose(sample.mean(0), mean, atol=0.04)
    assert_allclose(np.cov(sample.T), cov, 0.03, 0.03)
    if name == "singular":
        assert_allclose(sample[:, 2], 2 * sample[:, 1], atol=1e-5)
    if name != "smooth":
        assert_allclose(draws("multivariate_normal", Array(mean), Array(cov), shape=3, n=50_000), sample, atol=1e-9)


MATRIX = np.array([[0.1, 0, 0.2, 0.7, 0], [0, 0, 0, 0, 1], [0.2] * 5, [1, 0, 0, 0, 0], [0, 0.5, 0, 0.5, 0]])


def test_choice_gives_the_same_draws_by_every_route():
    def step(s):
        row = np.take(MATRIX, s.state, axis=0)
        s.state = s.rng.choice(5, p=routes[route](row))

    def changed(row):
        row[:] = row[::-1]
        return row

    routes, found = {"table": lambda row: row, "entries": lambda row: row * 1, "changed": changed}, {}
    for route in routes:
        traced = trace_process(step, {"state": 0})
        assert (Operation.CHECK_NUMBER in traced.program.instructions[:, 0]) == (route != "table")
        found[route] = sp.simulate_process(traced, {"state": 0}, 2, N, keep_paths=True, rng=0).paths["state"]
    assert_array_equal(found["table"], found["entries"])
    assert_array_equal(found["table"][:, 1], draws("choice", a=5, p=MATRIX[0]))
    assert_allclose(np.bincount(found["table"][:, 2].astype(int)) / N, (MATRIX @ MATRIX)[0], 0.03)
    assert_allclose(np.bincount(found["changed"][:, 1].astype(int)) / N, MATRIX[0, ::-1], 0.03)


def test_choice_without_replacement_is_successive_sampling():
    pairs = draws("choice", Array([10, 20, 30]), size=2, replace=False, p=[0.5, 0.3, 0.2], shape=2)
    assert (pairs[:, 0] != pairs[:, 1]).all()
    assert (pairs == [20, 10]).all(1).mean() == pytest.approx(0.3 * 0.5 / 0.7, abs=0.004)
    assert (np.sort(draws("choice", a=4, size=4, replace=False, shape=4, n=100)) == np.arange(4)).all()


VECTOR = np.array([0.2, 0.3, 0.5])
CALLS = {
    "random": lambda rng, x: rng.random((2, 3)),
    "uniform": lambda rng, x: rng.uniform(-x, x + VECTOR),
    "integers": lambda rng, x: rng.integers(np.ceil(x).astype(int), size=3, endpoint=True),
    "normal": lambda rng, x: rng.normal(VECTOR[:, None], x * VECTOR),
    "standard_normal": lambda rng, x: rng.standard_normal(1),
    "exponential": lambda rng, x: rng.exponential(x),
    "lognormal": lambda rng, x: rng.lognormal(sigma=1 / (1 + x), size=2),
    "gamma": lambda rng, x: rng.gamma(x * VECTOR + 0.01, size=(2, 3)),
    "beta": lambda rng, x: rng.beta(x + 0.1, VECTOR),
    "chisquare": lambda rng, x: rng.chisquare([x + 0.1, 3]),
    "noncentral_chisquare": lambda rng, x: rng.noncentral_chisquare(VECTOR, x),
    "standard_t": lambda rng, x: rng.standard_t(x + 1),
    "poisson": lambda rng, x: rng.poisson(x * VECTOR),
    "binomial": lambda rng, x: rng.binomial(np.floor(x).astype(int), 2 * VECTOR - 0.05),
    "negative_binomial": lambda rng, x: rng.negative_binomial(x, VECTOR),
    "multinomial": lambda rng, x: rng.multinomial(np.stack([x, 2 * x]).astype(int), VECTOR),
    "dirichlet": lambda rng, x: rng.dirichlet(x * VECTOR + 0.1, 2),
    "choice": lambda rng, x: rng.choice(MATRIX, 2, p=np.append(MATRIX[0, :3] * x, [0.7 * x, 1]) / (1 + x)),
    "multivariate_normal": lambda rng, x: rng.multivariate_normal(VECTOR * x, COVARIANCES["full"], 2),
}


def test_every_method_has_a_call():
    assert {name for name in vars(StepGenerator) if not name.startswith("_")} == CALLS.keys()


@pytest.mark.parametrize("name", CALLS)
def test_draws_have_numpys_shapes_the_twins_values_and_equal_bits_on_every_build(name, rng):
    model = np.asarray(CALLS[name](rng, np.float64(3)))

    def step(s):
        found = CALLS[name](s.rng, s.x)
        assert (found.shape, found.dtype) == (model.shape, model.dtype)
        s.total += found

    start = {"x": 10 ** rng.uniform(-1, 4, 300), "total": Array(model * 0) if model.ndim else 0}
    run, before = partial(sp.simulate_process, step, start, 4, 300, rng=1), runtime.selected()
    found = run().state["total"]
    try:
        for build in runtime.available():
            runtime.select(build)
            assert_array_equal(run().state["total"], found)
    finally:
        runtime.select(before)
    for path in range(0, 300, 15):
        assert_allclose(found[path], run_path(step, start, 4, rng=1, path=path)["total"], 1e-11, 1e-12)
    few = sp.simulate_process(step, start | {"x": start["x"][:3]}, 4, 3, rng=1)
    assert_array_equal(few.state["total"], found[:3])  # a path's neighbours change nothing


def test_one_seed_couples_runs_whose_parameters_differ():
    def step(s):
        s.count = s.rng.poisson(s.rate) + s.rng.gamma(s.rate)
        s.after = s.rng.normal()

    low, high = (sp.simulate_process(step, {"count": 0, "after": 0, "rate": x}, 9, 500, rng=3) for x in (0.5, 80))
    assert_array_equal(low.state["after"], high.state["after"])


@pytest.mark.parametrize(
    ("method", "good", "bad", "words"),
    [
        ("uniform", [0, 1], [0, -1], "-1 for high - low"),
        ("uniform", [0, 1], [0, np.inf], "inf for high"),
        ("integers", [0, 1], [0, 0], "0 for the number of values"),
        ("integers", [0, 1], [0.5, 2], "0.5 for low"),
        ("normal", [0, 1], [0, -1], "-1 for scale"),
        ("lognormal", [0, 1], [0, -1], "-1 for sigma"),
        ("exponential", [1], [-1], "-1 for scale"),
        ("gamma", [1], [np.inf], "inf for shape"),
        ("beta", [1, 1], [1, 0], "0 for b"),
        ("chisquare", [1], [0], "0 for df"),
        ("noncentral_chisquare", [1, 1], [1, -2], "-2 for nonc"),
        ("standard_t", [1], [0], "0 for df"),
        ("poisson", [1], [2e15], r"2e\+15 for lam"),
        ("binomial", [1, 1], [2.5, 1], "2.5 for n"),
        ("binomial", [1, 1], [2, 1.1], "1.1 for p"),
        ("negative_binomial", [1, 1], [1, 0], "0 for p"),
        ("choice", [1], [0], "0 for the number of values"),
    ],
)
def test_a_bad_parameter_is_named_with_its_path_and_step(build, method, good, bad, words):
    def step(s):
        getattr(s.rng, method)(*(np.where(s.step == s.due, b, a) for a, b in zip(good, bad, strict=True)))

    with pytest.raises(ValueError, match=f"s.rng.{method} got {words} in path 203 at step 4; it must be"):
        sp.simulate_process(step, {"due": np.where(np.arange(300) == 203, 4, 0)}, 9, 300)
    with pytest.raises(ValueError, match=f"{words}; it must be"):
        run_path(step, {"due": 4}, 9)
    with pytest.raises(ValueError, match=f"{words}; it must be"):
        trace_process(lambda s: getattr(s.rng, method)(*bad) > 0, {"x": 0})


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda s: s.rng.gamma(np.sqrt(s.x - 1)), ValueError, "nan for shape in path 0"),
        (lambda s: s.rng.poisson(s.x / s.x), ValueError, "nan for lam in path 0"),
        (lambda s: s.rng.choice(2, p=[s.x, 0.5]), ValueError, "0.5 for the sum of p in path 0"),
        (lambda s: s.rng.choice(2, p=np.take([[1, 1], [1, 0]], s.x, axis=0)), ValueError, "2 for the sum of p"),
        (lambda s: s.rng.choice(3, p=[0.5, 0.5]), ValueError, "cannot have the shape"),
        (lambda s: s.rng.choice(2, 3, replace=False), ValueError, "not yet chosen"),
        (lambda s: s.rng.choice(s.step, p=[1]), TypeError, "fixed number"),
        (lambda s: s.rng.multinomial(3, [0.2, 0.2]), ValueError, "0.4 for the sum of pvals"),
        (lambda s: s.rng.dirichlet([s.x, 0]), ValueError, "0 for the largest alpha"),
        (lambda s: s.rng.dirichlet(s.x), ValueError, "needs a vector"),
        (lambda s: s.rng.negative_binomial(s.x + 1, 1e-30), ValueError, "the rate"),
        (lambda s: s.rng.multivariate_normal([0, 0], [[1, 2], [2, 1]]), ValueError, "positive semidefinite"),
        (lambda s: s.rng.multivariate_normal([0, 0], [[0, 1], [1, 1]]), ValueError, "positive semidefinite"),
        (lambda s: s.rng.multivariate_normal([0, 0], [[1, 0], [0.5, 1]]), ValueError, "symmetric"),
        (lambda s: s.rng.multivariate_normal([0], np.eye(2)), ValueError, "square matrix"),
        (lambda s: s.rng.multivariate_normal(np.zeros(1500), np.eye(1500)), ValueError, "more than 50,000"),
        (lambda s: s.rng.normal(size=s.step), TypeError, "size must be a constant"),
        (lambda s: s.rng.normal([0, 0], size=1), ValueError, "does not fit"),
        (lambda s: s.rng.normal(size=-1), ValueError, "negative"),
        (lambda s: s.rng.geometric(0.2), AttributeError, "s.draw"),
    ],
)
def test_other_mistakes_are_named(call, error, words):
    with pytest.raises(error, match=words):
        sp.simulate_process(lambda s: call(s) is None, {"x": 0}, 2, 3)


@pytest.mark.parametrize("method", ["gamma", "poisson"])
def test_a_damaged_program_that_checks_nothing_still_ends(build, method):
    traced = trace_process(lambda s: setattr(s, "x", getattr(s.rng, method)(s.x / s.x)), {"x": 0})
    kept = traced.program.instructions[traced.program.instructions[:, 0] != Operation.CHECK_NUMBER]
    damaged = dataclasses.replace(traced, program=dataclasses.replace(traced.program, instructions=kept))
    with pytest.raises(ValueError, match="became NaN"):
        sp.simulate_process(damaged, {"x": 0}, 1, 200)
