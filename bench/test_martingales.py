"""Martingale simulation"""

import numpy as np
import pytest
import rivals
from agreement import close, same_maxima, same_mean
from racing import Calls, Job, races, sized
from scipy import stats

import suprema as sp
from suprema import reference
from suprema.inequalities import GammaExponentialMixture
from suprema.martingales import Continuous, Discrete, Garch, Normal, Rademacher, Switching, Uniform
from suprema.martingales._laws.laws import sampler_of
from suprema.martingales._laws.tables import QuantileFunctions, quantile_table

STEPS, PATHS, BLOCK = sized((1000, 32_768, 8192), (100, 2048, 1024))
FIVE = Discrete([-2, -1, 0, 1, 4], [0.2, 0.3, 0.2, 0.2, 0.1])
BOLD = Switching([0], [1, 0.5])
# The law, the scale, and the target against NumPy
PROCESSES = {
    "Uniform": (lambda _: Uniform(), 1.0, 10),
    "Uniform, Switching": (lambda _: Uniform(), BOLD, 8),
    "Normal": (lambda _: Normal(), 1.0, 7),
    "Normal, Garch": (lambda _: Normal(), Garch(0.1, 0.1, 0.8), 4),
    "Discrete, 5 values": (lambda _: FIVE, 1.0, 4),
    "t(5)": (lambda _: Continuous(stats.t(5)), 1.0, 20),
    "Gamma(2.5)": (lambda _: Continuous(stats.gamma(2.5)), 1.0, 10),
    "Lognormal": (lambda _: Continuous(stats.lognorm(1)), 1.0, 10),
    "Pareto(2.5)": (lambda _: Continuous(stats.pareto(2.5)), 1.0, 10),
    "Discrete, 1,000 values": (lambda rng: Discrete(rng.normal(size=1000)), 1.0, None),
    "Discrete, a million values": (lambda rng: Discrete(rng.normal(size=sized(10**6, 10**4))), 1.0, None),
    "Uniform, Python rule": (lambda _: Uniform(), lambda step, total, variance: 1 - 0.5 * (total >= 0), None),
}
GENERATOR = np.random.Generator(np.random.SFC64(0))


def drawer(law, size):
    """NumPy's quickest way to `size` draws."""
    out = np.empty(size)
    if isinstance(law, Normal):
        return lambda _: GENERATOR.standard_normal(out=out)
    if isinstance(law, Uniform):
        return lambda _: np.subtract(np.multiply(GENERATOR.random(out=out), 2, out=out), 1, out=out)
    if isinstance(law, Continuous):
        draw = {
            "t": lambda: GENERATOR.standard_t(5, size),
            "gamma": lambda: GENERATOR.standard_gamma(2.5, out=out),
            "lognorm": lambda: np.exp(GENERATOR.standard_normal(out=out), out=out),
            "pareto": lambda: np.exp(np.multiply(GENERATOR.standard_exponential(out=out), 1 / 2.5, out=out), out=out),
        }[law.distribution.dist.name]
        return (lambda _: np.subtract(draw(), law.shift, out=out)) if law.shift else lambda _: draw()
    if len(law.values) > len(FIVE.values):  # equally likely
        return lambda _: law.values.take(GENERATOR.integers(len(law.values), size=size), out=out, mode="clip")
    cuts = np.cumsum(law.probabilities)[:-1]

    def discrete(_):
        GENERATOR.random(out=out)
        return law.values.take(sum((out >= cut).view(np.int8) for cut in cuts))

    return discrete


def maxima_in_blocks(law, scale):
    """The twin, on NumPy's own draws and in blocks that stay in the cache."""
    draw = drawer(law, BLOCK)
    blocks = [reference.simulate(draw, law.variance, STEPS, BLOCK, scale) for _ in range(PATHS // BLOCK)]
    return np.concatenate([block["maximum"] for block in blocks])


def ours(law, n_steps=STEPS, n_paths=PATHS, **options):
    return lambda: sp.simulate(law, n_steps, n_paths, rng=0, workers=1, **options)


def same_law(simulation, maxima):
    assert stats.ks_2samp(maxima, simulation.maximum).pvalue > 1e-6


@races(
    Job(
        f"simulate, {name}, 32,768 paths, against NumPy",
        name,
        usual=["NumPy"],
        target=target,
        tolerated={"Pareto(2.5)": 6, "Uniform": 8}.get(name),
    )
    for name, (_, _, target) in PROCESSES.items()
)
def test_against_numpy(rng, name):
    make, scale, _ = PROCESSES[name]
    law = make(rng)
    return Calls(ours(law, scale=scale), lambda: maxima_in_blocks(law, scale), agree=same_law)


@races(Job("simulate, +-1, 262,144 paths of 1,000 steps", usual=["NumPy"], target=4))
def test_coin_walks(rng):
    return Calls(
        ours(Rademacher(), n_paths=8 * PATHS),
        lambda: np.concatenate([rivals.coin_walks(GENERATOR, STEPS, 2 * PATHS)[1] for _ in range(4)]),
        agree=same_law,
    )


@races(
    Job(
        f"simulate, {name}, 32,768 paths of 1,000 steps",
        name,
        usual=["a plain Numba loop"],
        target=target,
        tuned=["Numba in lanes"],
        twin=True,
    )
    for name, target in [("Uniform", 5), ("Uniform, Switching", 5), ("Normal", None), ("t(5)", None)]
)
def test_against_numba(rng, name):
    pytest.importorskip("numba")
    from rivals import lanes

    make, scale, _ = PROCESSES[name]
    law = make(rng)
    if isinstance(law, Uniform):
        plain, in_lanes = lanes.plain_uniform_walks, lanes.uniform_walks
        plain_option = lanes_option = 0.5 if scale is BOLD else 1.0
    else:
        plain, in_lanes = lanes.plain_walks, lanes.table_walks
        plain_option, lanes_option = name == "Normal", sampler_of(law).rows.copy()
    plain(GENERATOR, 2, lanes.LANES, plain_option)  # to compile them
    in_lanes(GENERATOR, 2, lanes.LANES, lanes_option)
    return Calls(
        ours(law, scale=scale),
        lambda: plain(GENERATOR, STEPS, PATHS, plain_option)[-1],
        lambda: in_lanes(GENERATOR, STEPS, PATHS, lanes_option)[-1],
        lambda: maxima_in_blocks(law, scale),
        agree=same_law,
    )


@races(Job("The table of t(5), without SciPy's calls", seconds=0.03))
def test_building_a_table(rng):
    """The target leaves out SciPy's share, so its answers are kept from a first call."""
    law, answers = stats.t(5), {}

    def kept(quantile):
        def answer(tails):
            key = quantile, np.asarray(tails).tobytes()
            if key not in answers:
                answers[key] = quantile(tails)
            return np.copy(answers[key])

        return answer

    def build():
        return quantile_table(QuantileFunctions(kept(law.ppf), kept(law.isf), -np.inf, np.inf)).sampler

    first = build()
    return Calls(build, check=lambda table: np.array_equal(table.rows, first.rows, equal_nan=True))


@races(
    Job(f"simulate, {name}", law, scale, boundary, usual=["no boundary"], target=0.67, yardstick=True)
    for name, law, scale, boundary in [
        ("+-1, a level that 6% cross", Rademacher(), 1.0, 60),
        ("+-1, a level that 53% cross", Rademacher(), 1.0, 20),
        ("+-1, a mixture boundary", Rademacher(), 1.0, GammaExponentialMixture(50, 1)),
        ("Uniform, a level that 58% cross", Uniform(), 1.0, 10),
        ("Switching, a mixture boundary", Uniform(), BOLD, GammaExponentialMixture(10, 1)),
    ]
)
def test_cost_of_a_boundary(rng, law, scale, boundary):
    return Calls(
        ours(law, n_paths=8 * PATHS, scale=scale, boundary=boundary),
        ours(law, n_paths=8 * PATHS, scale=scale),
        agree=lambda watched, plain: close(watched.total, plain.total, atol=1e-9),
    )


@pytest.mark.sweep
@races(Job(f"simulate, {law}, one path of 10^8 steps", law, usual=["NumPy"]) for law in (Uniform(), Normal()))
def test_one_long_path(rng, law):
    n_steps = sized(10**8, 10**5)

    def numpy():
        draw, total, top = drawer(law, 20_000), 0.0, 0.0
        for _ in range(n_steps // 20_000):
            sums = draw(0).cumsum()
            total, top = total + sums[-1], max(top, total + sums.max())
        return total

    def agree(simulation, total):
        same_mean(simulation.total, total, spread=np.sqrt(n_steps * law.variance))

    return Calls(ours(law, n_steps, 1), numpy, agree=agree)


@pytest.mark.sweep
@races(Job("simulate, Uniform(), 10^7 paths of one step", usual=["NumPy"]))
def test_many_short_paths(rng):
    n_paths = sized(10**7, 10**4)

    def numpy():
        total = GENERATOR.uniform(-1, 1, n_paths)
        return total, np.maximum(total, 0), np.full(n_paths, 1 / 3), np.full(n_paths, -1)

    return Calls(ours(Uniform(), 1, n_paths), numpy, agree=lambda found, theirs: same_maxima(found, theirs[1]))


@races(Job("Gamma-exponential boundary, 100,000 points", usual=["confseq"], target=20))
def test_gamma_exponential(rng):
    peer, v = pytest.importorskip("confseq.boundaries"), np.linspace(1, 1e4, sized(100_000, 1000))
    return Calls(
        lambda: GammaExponentialMixture.tuned(100, 2)(v),
        lambda: peer.gamma_exponential_mixture_bound(v, 0.05, 100, 1),
        agree=lambda ours, theirs: close(ours, theirs, rtol=1e-6),
    )
