"""The other calls, on other shapes"""

import numpy as np
import pytest
import rivals
import scipy.stats
from agreement import SINGLE, close, like_usual_limits, same_draws, same_maxima, same_mean
from inputs import NO_GUARANTEE, TABLES, for_numpy, random_signs, rival, usual_limits
from test_martingales import GENERATOR, drawer

import suprema as sp
from suprema import inequalities, reference
from suprema.complexity import Intervals, Kernel, Linear, Stumps
from suprema.martingales import Bernoulli, Garch, Normal, Rademacher, Uniform

pytestmark = pytest.mark.sweep

SOME = [
    "small, 400 x 60",
    "tall, 500,000 x 12",
    "wide, 24 x 200,000",
    "wide bool, 24 x 200,000",
    "large, 60,000 x 900",
    "bool",
    "float32",
    "pandas",
    "sparse, 0.2%",
    "near-duplicates",
]


@pytest.fixture(params=SOME)
def table(request, rng):
    values = TABLES[request.param](rng, None)
    return request.param, values, for_numpy(values)


def test_compare(race, rng, table):
    name, values, matrix = table
    baseline = rng.random(matrix.shape[0]) < 0.8 if "bool" in name else rng.random(matrix.shape[0])
    same = baseline.astype(matrix.dtype)
    others = rival(matrix, lambda: rivals.paired_t(matrix, same, "bool" in name))
    race(
        f"compare, {name}",
        lambda: sp.compare(values, baseline, prespecified=True, workers=1),
        others,
        agree=like_usual_limits,
        differs=NO_GUARANTEE,
    )


def test_best_set(race, table):
    name, values, matrix = table
    others = rival(matrix, lambda: rivals.best_set(matrix, "bool" in name))

    def keeps_as_many(ours, theirs):
        assert np.isin(theirs, ours.indices).mean() > 0.9

    race(
        f"best_set, {name}",
        lambda: sp.best_set(values, higher_is_better=True, workers=1),
        others,
        agree=keeps_as_many,
        differs=NO_GUARANTEE,
    )


def test_uniform_deviation(race, rng, table):
    name, values, matrix = table
    others = rival(
        matrix, lambda: reference.rademacher(matrix, random_signs(rng, 256, matrix.shape[0]).astype(matrix.dtype))
    )

    def same_complexity(deviation, theirs):
        """Our term is twice the average supremum. Centring the values at 1/2 changes its noise, not its mean."""
        draws = theirs[0]
        error = (draws.std() + 0.5 / matrix.shape[0] ** 0.5) * (2 / len(draws)) ** 0.5
        assert abs(deviation.terms["complexity"] / 2 - draws.mean()) <= 5 * error

    race(
        f"uniform_deviation, {name}",
        lambda: sp.uniform_deviation(values, method="mcdiarmid", workers=1),
        others,
        agree=same_complexity,
        differs="the rival finds only 256 suprema",
    )


def test_bootstrap(race, rng, table):
    name, values, matrix = table
    if "sparse" in name:
        matrix = matrix.tocsc()

    def max_t():
        n, mean = matrix.shape[0], matrix.mean(0)
        spread = np.sqrt(np.maximum((matrix * matrix).mean(0) - mean * mean, 1e-30))
        maxima = []
        for _ in range(2):
            signs = random_signs(rng, 250, n).astype(matrix.dtype)
            sums = signs @ matrix
            sums -= np.outer(signs.sum(1), mean)
            sums /= spread
            maxima.append(sums.max(1))
        return np.quantile(maxima, 0.95) * spread / n

    def same_margins(bounds, margins):
        close(bounds.mean, matrix.mean(0), rtol=SINGLE)
        if matrix.shape[0] >= 2000 and "sparse" not in name:  # few rows, or few entries, make ours wider on purpose
            close(np.median((bounds.mean - bounds.lower) / margins), 1, rtol=0.15)

    options = {"method": "bootstrap", "side": "lower", "n_draws": 500, "workers": 1}
    race(
        f"bootstrap bounds, {name}",
        lambda: sp.simultaneous_bounds(values, **options),
        rival(matrix, max_t),
        agree=same_margins,
    )


def test_chaining_bound(race, table):
    name, values, matrix = table
    size = 100 if matrix.shape[1] > 5000 else None

    def two_of_the_bounds():
        radii = rivals.farthest_first_by_products(matrix, size, gram=not size)[1]
        return reference.level_sum(radii), rivals.massart(matrix)

    others = rival(matrix, two_of_the_bounds)
    race(
        f"chaining_bound, {name}",
        lambda: sp.chaining_bound(values, max_centers=size, workers=1),
        others,
        agree=lambda ours, theirs: close(ours.massart, theirs[1], rtol=0.01, atol=1e-7),
        differs="the rival finds two of the five bounds",
    )


@pytest.mark.parametrize("dtype", ["bool", "float32", "float64"])
@pytest.mark.parametrize("n", [1000, 10**7])
def test_mean_interval(race, rng, n, dtype):
    x = rng.random(n) < 0.5 if dtype == "bool" else rng.random(n, dtype)
    matrix = for_numpy(x[:, None])
    race(
        f"mean_interval, {n:,} {dtype}",
        lambda: sp.mean_interval(x, workers=1),
        **usual_limits(matrix, dtype == "bool"),
        agree=like_usual_limits,
    )


@pytest.mark.parametrize("method", ["empirical-bernstein", "hoeffding"])
@pytest.mark.parametrize("shape", [(1000, 1), (10**6, 1), (5000, 200), (20, 20_000)], ids=str)
def test_confidence_sequence(race, rng, shape, method):
    x = rng.random(shape)
    u = np.log(40 * shape[1])
    others = {"NumPy": lambda: [reference.closed_form_sequence(each, u, method) for each in (x.T, 1 - x.T)]}
    label = f"confidence_sequence, {method}, {shape[0]:,} x {shape[1]:,}"
    race(
        label,
        lambda: sp.confidence_sequence(x, method=method, workers=1),
        others,
        agree=lambda ours, theirs: close(ours.lower[-1], theirs[0][:, -1], atol=1e-6),
    )


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("shape", [(100, 100), (100_000, 30), (10, 100_000), (400, 30_000)], ids=str)
@pytest.mark.parametrize("law", [Rademacher(), Bernoulli(0.1), Normal()], ids=repr)
def test_simulate(race, rng, law, shape, keep):
    n_steps, n_paths = shape
    draw = drawer(law, n_steps * n_paths)

    def at_once():
        steps = random_signs(rng, n_paths, n_steps) if isinstance(law, Rademacher) else draw(0).reshape(n_paths, -1)
        paths = steps.cumsum(1, np.float64 if keep or steps.dtype != np.int8 else np.int32)
        return np.maximum(paths.max(1), 0)

    others = {"NumPy": at_once}
    if not keep and n_paths >= 100:
        by_step = drawer(law, n_paths)
        others["NumPy, by steps"] = lambda: (
            rivals.coin_walks(GENERATOR, *shape)[1]
            if isinstance(law, Rademacher)
            else reference.simulate(by_step, law.variance, *shape)["maximum"]
        )
    label = f"simulate, {law}, {n_paths:,} paths of {n_steps:,} steps" + ", kept" * keep
    race(label, lambda: sp.simulate(law, *shape, keep_paths=keep, rng=rng, workers=1), others, agree=same_maxima)


@pytest.mark.parametrize("n_steps", [100, 10_000])
def test_exact_crossing(race, n_steps):
    level = int(3 * n_steps**0.5)
    others = {"NumPy": lambda: rivals.coin_crossing(n_steps, level)}
    race(
        f"exact crossing, {n_steps:,} steps",
        lambda: sp.crossing_probability(Rademacher(), n_steps, level),
        others,
        agree=lambda ours, theirs: close(ours.estimate, theirs),
    )


@pytest.mark.parametrize("n_paths", [200, 20_000])
@pytest.mark.parametrize(
    ("name", "law", "scale", "level"),
    [("plain", Uniform(), 1.0, 10), ("plain", Normal(), Garch(0.1, 0.1, 0.8), 20), ("tilted", Normal(), 1.0, 60)],
)
def test_sampled_crossing(race, rng, name, law, scale, level, n_paths):
    draw, every = drawer(law, n_paths), drawer(law, 100 * n_paths)
    others = {
        "NumPy, by steps": lambda: reference.simulate(draw, law.variance, 100, n_paths, scale, level)["crossed_at"] > 0
    }
    if scale == 1:
        others["NumPy"] = lambda: (every(0).reshape(-1, 100).cumsum(1) >= level).any(1)

    def same_rate(ours, crossed):
        same_mean(np.full(n_paths, ours.estimate), crossed, spread=np.sqrt(max(ours.estimate, crossed.mean())))

    race(
        f"{name} crossing, {law}{', Garch' * (scale != 1)}, {n_paths:,} paths of 100 steps",
        lambda: sp.crossing_probability(law, 100, level, n_paths=n_paths, scale=scale, method=name, rng=rng, workers=1),
        others,
        agree=same_rate,
        differs="plain sampling, which sees no crossing" if name == "tilted" else "",
    )


@pytest.mark.parametrize("shape", [(300, 5), (200, 2000), (200_000, 2)], ids=str)
def test_stumps(race, rng, shape):
    X = rng.random(shape)
    others = {"NumPy": lambda: rivals.stumps_in_blocks(X, [random_signs(rng, shape[0], 256)])}
    race(
        f"Stumps, {shape[0]:,} x {shape[1]:,}",
        lambda: sp.rademacher(Stumps(X), rng=rng, workers=1),
        others,
        agree=same_draws,
    )


@pytest.mark.parametrize("n", [300, 100_000])
def test_intervals(race, rng, n):
    x = rng.random(n)
    others = {"NumPy": lambda: reference.intervals(x, random_signs(rng, 256, n))}
    race(f"Intervals, {n:,} rows", lambda: sp.rademacher(Intervals(x), rng=rng, workers=1), others, agree=same_draws)


@pytest.mark.parametrize("name", [name for name in SOME if "bool" not in name and "dup" not in name])
def test_linear(race, rng, name):
    values = TABLES[name](rng, None)
    matrix = for_numpy(values)

    def numpy():
        sums = random_signs(rng, 256, matrix.shape[0]).astype(matrix.dtype) @ matrix
        return np.sqrt(np.einsum("ij,ij->i", sums, sums)) / matrix.shape[0]

    race(
        f"Linear, {name}",
        lambda: sp.rademacher(Linear(values), rng=rng, workers=1),
        rival(matrix, numpy),
        agree=same_draws,
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [200, 2000])
def test_kernel(race, rng, n, dtype):
    points = rng.random((n, 50), dtype)
    gram = points @ points.T

    def numpy():
        signs = random_signs(rng, 256, n).astype(dtype)
        return np.sqrt(np.einsum("ij,ij->i", signs @ gram, signs)) / n

    race(
        f"Kernel, {n:,} rows, {dtype}",
        lambda: sp.rademacher(Kernel(gram), rng=rng, workers=1),
        {"NumPy": numpy},
        agree=same_draws,
    )


@pytest.mark.parametrize("n", [10_000, 10**6])
def test_margin_bound(race, rng, n):
    margins, grid = rng.uniform(-0.2, 1, n), np.arange(1, 33) / 32

    def numpy():
        rising = np.sort(np.maximum(margins, 0))
        below = rising.searchsorted(grid)
        return ((below - rising.cumsum()[below - 1] / grid) / n + 0.06 / grid).min()

    race(
        f"margin_bound, {n:,} rows",
        lambda: sp.margin_bound(margins, 0.03),
        {"NumPy": numpy},
        agree=lambda ours, theirs: close(ours.value, theirs, atol=3 / np.sqrt(n)),
        differs="the rival leaves out the confidence term",
    )


TAILS = {
    "Azuma": (inequalities.Azuma(1, n=100).sf, lambda t: np.exp(t * t / -200)),
    "Bernstein": (inequalities.Bernstein(25, 1).sf, lambda t: np.exp(-t * t / (50 + t * (2 / 3)))),
    "Bennett": (inequalities.Bennett(25, 1).sf, lambda t: np.exp(t - (25 + t) * np.log1p(t / 25))),
    "Azuma.isf": (inequalities.Azuma(1, n=100).isf, lambda alpha: np.sqrt(-200 * np.log(alpha))),
    "NormalMixture": (
        inequalities.NormalMixture(10),
        lambda v: np.sqrt((v + 10) * (np.log1p(v / 10) + 2 * np.log(20))),
    ),
}


@pytest.mark.parametrize("name", TAILS)
def test_closed_forms(race, rng, name):
    ours, numpy = TAILS[name]
    t = rng.uniform(0, 1 if "isf" in name else 50, 10**6)
    race(f"{name}, 10^6 points", lambda: ours(t), {"NumPy": lambda: numpy(t)}, agree=close)


def test_doob(race, rng):
    """Nested Monte Carlo is mostly the user's function, so the rival only calls that on as many rows."""
    marginals, rows = [scipy.stats.uniform()] * 10, rng.random((1000 * 32, 10))
    others = {"the function alone": lambda: [np.sort(rows)[:, 5] for _ in range(30)]}
    race(
        "doob, a median of 10",
        lambda: sp.doob(lambda x: np.sort(x)[:, 5], marginals, rng=rng),
        others,
        0.5,
        agree=lambda ours, theirs: close(ours.mean, theirs[0].mean(), rtol=0.05),
        yardstick=True,
    )
