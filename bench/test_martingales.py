"""Martingale simulation"""

import numpy as np
import pytest
import rivals
from agreement import close, same_maxima, same_mean
from scipy import stats

import suprema as sp
from suprema import reference
from suprema.inequalities import GammaExponentialMixture
from suprema.martingales import Continuous, Discrete, Garch, Normal, Rademacher, Switching, Uniform
from suprema.martingales.quantiles import Quantiles, quantile_table

STEPS, PATHS, BLOCK = 1000, 32_768, 8192
FIVE = Discrete([-2, -1, 0, 1, 4], [0.2, 0.3, 0.2, 0.2, 0.1])
BOLD = Switching([0], [1, 0.5])
PROCESSES = {
    "Uniform": (Uniform(), 1.0, 10),
    "Uniform, Switching": (Uniform(), BOLD, 8),
    "Normal": (Normal(), 1.0, 7),
    "Normal, Garch": (Normal(), Garch(0.1, 0.1, 0.8), 4),
    "Discrete, 5 values": (FIVE, 1.0, 4),
    "t(5)": (Continuous(stats.t(5)), 1.0, 20),
    "Gamma(2.5)": (Continuous(stats.gamma(2.5)), 1.0, 10),
    "Lognormal": (Continuous(stats.lognorm(1)), 1.0, 10),
    "Pareto(2.5)": (Continuous(stats.pareto(2.5)), 1.0, 10),
    "Discrete, 1,000 values": (Discrete(np.random.default_rng(0).normal(size=1000)), 1.0, None),
    "Discrete, a million values": (Discrete(np.random.default_rng(0).normal(size=10**6)), 1.0, None),
    "Uniform, Python rule": (Uniform(), lambda step, total, variance: 1 - 0.5 * (total >= 0), None),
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


def in_blocks(law, n_steps, n_paths, scale=1.0):
    draw = drawer(law, BLOCK)
    blocks = [reference.simulate(draw, law.variance, n_steps, BLOCK, scale) for _ in range(n_paths // BLOCK)]
    return [np.concatenate([block[name] for block in blocks]) for name in blocks[0]]


def ours(law, n_steps=STEPS, n_paths=PATHS, **options):
    return lambda: sp.simulate(law, n_steps, n_paths, rng=0, workers=1, **options)


def same_law(simulation, maxima):
    assert stats.ks_2samp(maxima, simulation.maximum).pvalue > 1e-6


@pytest.mark.parametrize("name", PROCESSES)
def test_against_numpy(race, name):
    law, scale, target = PROCESSES[name]
    others = {"NumPy": lambda: in_blocks(law, STEPS, PATHS, scale)[2]}
    race(f"simulate, {name}, 32,768 paths, against NumPy", ours(law, scale=scale), others, target, agree=same_law)


def test_coin_walks(race):
    others = {"NumPy": lambda: np.concatenate([rivals.coin_walks(GENERATOR, STEPS, 65_536)[1] for _ in range(4)])}
    race("simulate, +-1, 262,144 paths of 1,000 steps", ours(Rademacher(), n_paths=2**18), others, 4, agree=same_law)


@pytest.mark.parametrize(
    ("name", "target"), [("Uniform", 5), ("Uniform, Switching", 5), ("Normal", None), ("t(5)", None)]
)
def test_against_numba(race, name, target):
    pytest.importorskip("numba")
    from rivals import lanes

    law, scale, _ = PROCESSES[name]
    if isinstance(law, Uniform):
        plain, in_lanes = lanes.plain_uniform_walks, lanes.uniform_walks
        plain_option = lanes_option = 0.5 if scale is BOLD else 1.0
    else:
        plain, in_lanes = lanes.plain_walks, lanes.table_walks
        plain_option, lanes_option = name == "Normal", law._table().rows.copy()
    plain(GENERATOR, 2, lanes.LANES, plain_option)  # to compile them
    in_lanes(GENERATOR, 2, lanes.LANES, lanes_option)
    race(
        f"simulate, {name}, 32,768 paths of 1,000 steps",
        ours(law, scale=scale),
        {"a plain Numba loop": lambda: plain(GENERATOR, STEPS, PATHS, plain_option)[-1]},
        target,
        tuned={"Numba in lanes": lambda: in_lanes(GENERATOR, STEPS, PATHS, lanes_option)[-1]},
        agree=same_law,
    )


def test_building_a_table(timed):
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
        return quantile_table(Quantiles(kept(law.ppf), kept(law.isf), -np.inf, np.inf))[0]

    first = build()
    timed(
        "The table of t(5), without SciPy's calls",
        build,
        check=lambda table: np.array_equal(table.rows, first.rows, equal_nan=True),
        seconds=0.03,
    )


@pytest.mark.parametrize(
    ("name", "law", "scale", "boundary"),
    [
        ("+-1, a level that 6% cross", Rademacher(), 1.0, 60),
        ("+-1, a level that 53% cross", Rademacher(), 1.0, 20),
        ("+-1, a mixture boundary", Rademacher(), 1.0, GammaExponentialMixture(50, 1)),
        ("Uniform, a level that 58% cross", Uniform(), 1.0, 10),
        ("Switching, a mixture boundary", Uniform(), BOLD, GammaExponentialMixture(10, 1)),
    ],
)
def test_cost_of_a_boundary(race, name, law, scale, boundary):
    others = {"no boundary": ours(law, n_paths=2**18, scale=scale)}
    race(
        f"simulate, {name}",
        ours(law, n_paths=2**18, scale=scale, boundary=boundary),
        others,
        0.67,
        agree=lambda watched, plain: close(watched.total, plain.total, atol=1e-9),
        yardstick=True,
    )


@pytest.mark.sweep
@pytest.mark.parametrize("law", [Uniform(), Normal()], ids=repr)
def test_one_long_path(race, law):
    def numpy():
        draw, total, top = drawer(law, 20_000), 0.0, 0.0
        for _ in range(5000):
            sums = draw(0).cumsum()
            total, top = total + sums[-1], max(top, total + sums.max())
        return total

    def agree(simulation, total):
        same_mean(simulation.total, total, spread=np.sqrt(10**8 * law.variance))

    race(f"simulate, {law}, one path of 10^8 steps", ours(law, 10**8, 1), {"NumPy": numpy}, agree=agree)


@pytest.mark.sweep
def test_many_short_paths(race):
    def numpy():
        total = GENERATOR.uniform(-1, 1, 10**7)
        return total, np.maximum(total, 0), np.full(10**7, 1 / 3), np.full(10**7, -1)

    race(
        "simulate, Uniform(), 10^7 paths of one step",
        ours(Uniform(), 1, 10**7),
        {"NumPy": numpy},
        agree=lambda simulation, theirs: same_maxima(simulation, theirs[1]),
    )


def test_gamma_exponential(race):
    peer, v = pytest.importorskip("confseq.boundaries"), np.linspace(1, 1e4, 100_000)
    others = {"confseq": lambda: peer.gamma_exponential_mixture_bound(v, 0.05, 100, 1)}
    race(
        "Gamma-exponential boundary, 100,000 points",
        lambda: GammaExponentialMixture.tuned(100, 2)(v),
        others,
        20,
        agree=lambda ours, theirs: close(ours, theirs, rtol=1e-6),
    )
