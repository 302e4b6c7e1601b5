"""The tables behind the laws: their accuracy, their moments and what they refuse."""

import math
import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import suprema as sp
from suprema import reference
from suprema.martingales import Continuous, Discrete, Garch, Normal
from suprema.martingales._laws.laws import sampler_of
from suprema.martingales._laws.tables import alias_table
from suprema.reference.martingales import draws_from_words

new_style = pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs SciPy 1.16")
GAPPED = stats.rv_histogram(([1, 0, 2, 4], [0, 1, 2, 3, 3.5]), density=False)
SMOOTH = [stats.norm(), stats.t(5), stats.gamma(2.5), stats.gamma(0.1), stats.lognorm(2), stats.cauchy()]


class OnlyCdf(stats.rv_continuous):
    def _cdf(self, x):
        return special.expit(x)

    def _sf(self, x):
        return special.expit(-x)


class OnlyPdf(stats.rv_continuous):
    def _pdf(self, x):
        return np.exp(-x * x / 2) / math.sqrt(2 * math.pi)


class Noisy(stats.rv_continuous):
    def _ppf(self, q):
        return q + 1e-6 * np.sin(1e9 * q)


def custom(low=None, high=None, **functions):
    """A law of the old style with only these functions, such as ``pdf=``."""

    def method(function):
        return lambda self, x: function(x)

    methods = {f"_{name}": method(function) for name, function in functions.items()}
    return type("Custom", (stats.rv_continuous,), methods)(a=low, b=high, name="custom")


class TwoPeaks:
    """The standard normal law, with a share of it moved."""

    def __init__(self, share, distance):
        self.pdf, self.cdf, self.sf = (
            lambda x, f=f: (1 - share) * f(x) + share * f(x - distance)
            for f in (stats.norm.pdf, stats.norm.cdf, stats.norm.sf)
        )


def tail_errors(table, exact, words):
    """The probability beyond each draw minus the one that its word stands for, and that one."""
    draws, wanted = draws_from_words(table, words), ((words >> np.uint64(12)) + 0.5) * 2.0**-53
    return np.abs(np.where(words & np.uint64(1), exact.sf(draws), exact.cdf(draws)) - wanted), wanted


@pytest.fixture
def words(rng):
    """Spread evenly over the octaves, with more in the middle."""
    shifts = np.r_[rng.integers(0, 53, 20_000), np.zeros(20_000)].astype(np.uint64)
    return rng.bit_generator.random_raw(len(shifts)) >> shifts


@pytest.mark.parametrize("exact", SMOOTH, ids=lambda law: f"{law.dist.name}{law.args}")
def test_tail_probabilities_are_right_to_the_last_octave(exact, words):
    errors, wanted = tail_errors(sampler_of(exact), exact, words)
    assert wanted.min() < 2.0**-52
    assert (errors <= 1e-9 * wanted + 5e-16).all()
    if len(sampler_of(exact).rows) == 6784:  # no cell was split, so none was allowed the 5e-16
        assert (errors <= 1e-9 * wanted).all()


@pytest.mark.parametrize("exact", [stats.triang(0.3), stats.pareto(2.5), stats.dweibull(0.7), GAPPED, OnlyCdf()()])
def test_kinks_gaps_ends_and_missing_quantiles(exact, words):
    # Words that close in on the triangle's peak and the histogram's gap from both sides.
    shares = np.array([0.6, 2 / 7])[:, None] + np.r_[-1, 1][:, None, None] * 0.9 ** np.arange(30, 330)
    words = np.r_[words, (shares.ravel() * 2**52).astype(np.uint64) << np.uint64(12)]
    errors, wanted = tail_errors(sampler_of(exact), exact, words)
    assert (errors <= 1e-9 * wanted + 1e-15).all()
    draws = draws_from_words(sampler_of(exact), words)
    assert exact.support()[0] <= draws.min() <= draws.max() <= exact.support()[1]
    if exact is GAPPED:
        assert not ((draws > 1 + 1e-9) & (draws < 2 - 1e-9)).any()


@pytest.mark.parametrize(
    "exact",
    [stats.norm(), stats.t(1.5), stats.gamma(0.3), stats.triang(0.3), stats.norm(3e-8, 1e-9), GAPPED],
    ids=["normal", "heavy", "pole", "kink", "tiny", "gap"],
)
def test_a_density_alone_is_integrated(exact, words):
    errors, wanted = tail_errors(sampler_of(custom(*exact.support(), pdf=exact.pdf)), exact, words)
    assert (errors <= 1e-9 * wanted + 1e-14).all()


@pytest.mark.parametrize(("share", "distance"), [(0.01, 20), (1e-7, -700)])
def test_a_far_peak_of_a_density_is_kept(share, distance, words):
    exact = TwoPeaks(share, distance)
    law = Continuous(custom(pdf=exact.pdf), centred=False)
    errors, wanted = tail_errors(sampler_of(law), exact, words)
    assert (errors <= 1e-9 * wanted + 1e-14).all()
    assert law.mean == pytest.approx(share * distance, abs=1e-9)


def test_a_peak_that_the_density_hides_is_found_by_the_distribution_function(words):
    exact = TwoPeaks(0.01, 1.234e6)
    with pytest.raises(ValueError, match=r"total probability of 0\.99,.*Discrete"):
        Continuous(custom(pdf=exact.pdf))
    errors, wanted = tail_errors(sampler_of(custom(pdf=exact.pdf, cdf=exact.cdf)), exact, words)
    assert (errors <= 1e-9 * wanted + 3e-11).all()  # floats are 2e-10 apart at that peak


def test_an_interpolated_distribution_function(rng, words):
    knots, levels = np.sort(rng.normal(size=200)), np.linspace(0, 1, 200)
    law = custom(cdf=lambda x: np.interp(x, knots, levels))
    errors, wanted = tail_errors(sampler_of(law), law, words)
    assert (errors <= 1e-9 * wanted + 2e-12).all()


@pytest.mark.parametrize("exact", [stats.invgauss(0.002), stats.invgauss(1e-4, scale=50), stats.foldnorm(30)])
def test_families_whose_quantiles_are_no_use(exact, words):
    law = Continuous(exact, centred=False)
    errors, wanted = tail_errors(sampler_of(law), exact, words[::100])
    assert (errors <= 1e-9 * wanted + 1e-14).all()
    assert (law.mean, law.variance) == pytest.approx(exact.stats(), rel=1e-8)
    assert sp.crossing_probability(law, 1, exact.mean() / 100, n_paths=1000, rng=0).estimate == 1


@pytest.mark.parametrize(
    "ppf",
    [
        lambda p: 1.001 * special.logit(p),
        lambda p: special.logit(np.maximum(p, 1e-11)),
        lambda p: special.logit(p) + 1e-3 * (abs(p - 0.3) < 1e-3),
        lambda p: math.exp(1e9),
    ],
    ids=["everywhere", "in a far tail", "in one cell", "raises"],
)
def test_wrong_quantiles_give_way_to_the_distribution_function(ppf, words):
    law = custom(ppf=ppf, cdf=special.expit, sf=lambda x: special.expit(-x))
    errors, wanted = tail_errors(sampler_of(law), stats.logistic(), words)
    assert (errors <= 1e-9 * wanted + 2e-12).all()


@pytest.mark.skipif(not hasattr(stats, "irwinhall"), reason="needs SciPy 1.14")
def test_a_law_that_scipy_computes_slowly_is_accepted():
    law = Continuous(stats.irwinhall(10))
    assert (law.shift, law.variance) == pytest.approx((5, 10 / 12), rel=1e-9)


def test_quantiles_alone_are_drawn(words):
    errors, wanted = tail_errors(sampler_of(custom(ppf=special.logit)), stats.logistic(), words)
    assert (errors <= 1e-9 * wanted + 1e-14).all()


@pytest.mark.parametrize(
    ("family", "shapes", "loc", "scale"),
    [(stats.norm, (), 1e15, 1), (stats.gamma, (2,), -1e12, 1e-6), (stats.norminvgauss, (1.25, 0.5), 100, 0.01)],
)
def test_loc_costs_no_digits(family, shapes, loc, scale):
    far, near = Continuous(family(*shapes, loc, scale)), Continuous(family(*shapes, scale=scale))
    assert sampler_of(far) == sampler_of(near)
    assert (far.shift, far.variance) == pytest.approx(family(*shapes, loc, scale).stats(), rel=1e-9)
    draws = sp.simulate(Continuous(family(*shapes, loc=loc, scale=scale), centred=False), 1, 99, rng=0).total
    assert_allclose(draws, far.shift + sp.simulate(near, 1, 99, rng=0).total, rtol=1e-15)


@pytest.mark.parametrize("names", [["pdf"], ["cdf"], ["ppf"], ["cdf", "ppf"]], ids=" and ".join)
def test_a_changed_law_is_tabulated_again(names):
    law = custom(0, **{name: lambda x, name=name: getattr(stats.expon, name)(x, scale=law.width) for name in names})
    for law.width in 1, 5:
        assert Continuous(law).shift == pytest.approx(law.width)
        assert sampler_of(law) is sampler_of(law)


def test_a_changed_discrete_law_is_tabulated_again():
    class Coin(stats.rv_discrete):
        def _pmf(self, k):
            return np.where(k == 1, self.p, 1 - self.p)

    coin = Coin(a=0, b=1)
    for coin.p in 0.25, 0.5:
        assert Discrete(coin).shift == coin.p


@pytest.mark.parametrize("place", [5000, 10**7], ids=["drawn", "left to the limits"])
def test_a_rare_value_beyond_a_gap_counts(place):
    class Jump(stats.rv_discrete):
        def _pmf(self, k):
            return (1 - 1e-7) * stats.poisson.pmf(k, 3) + 1e-7 * (k == place)

    found = sp.crossing_probability(Discrete(Jump(), centred=False), 1, 1000)
    assert found.lower <= 1e-7 * (1 + 1e-6)
    assert found.upper == pytest.approx(1e-7, rel=1e-4)


def test_a_mean_that_scipy_gets_wrong_is_not_taken_away():
    exact = stats.t(1.2, loc=3)
    law = custom(cdf=exact.cdf, sf=exact.sf, ppf=exact.ppf, isf=exact.isf)
    law.mean, law.var = lambda: 0.0, lambda: math.inf
    assert Continuous(law).shift == pytest.approx(3)


@pytest.mark.parametrize("exact", [stats.pareto(1.1), stats.t(2.1), stats.lognorm(2, scale=1e5)])
def test_moments_of_a_heavy_density_include_the_tail_that_is_never_drawn(exact):
    law = Continuous(custom(*exact.support(), pdf=exact.pdf))
    assert (law.shift, law.variance) == pytest.approx(exact.stats(), rel=1e-3, abs=1e-9)


def test_threads_that_tabulate_leave_the_warning_filters_alone():
    inside, before = threading.Barrier(2, timeout=60), list(warnings.filters)

    def filters_seen(_):
        seen = []

        def ppf(p):
            if not seen:
                inside.wait()
            seen.append(list(warnings.filters))
            return p

        Continuous(custom(0, 1, ppf=ppf))
        return seen

    with ThreadPoolExecutor(2) as threads:
        assert all(filters == before for seen in threads.map(filters_seen, range(2)) for filters in seen)
    assert warnings.filters == before


def test_normal_reaches_ten_deviations(words):
    errors, wanted = tail_errors(sampler_of(Normal()), stats.norm(), words)
    assert (errors <= 1e-9 * wanted)[wanted > 2.0**-41].all()
    digits = np.unique(np.geomspace(1, 2**32 - 1, 500).astype(np.uint64)) - np.uint64(1)
    spare = (digits << np.uint64(32)) * np.uint64(pow(0x9E3779B97F4A7C15, -1, 2**64))
    draws = draws_from_words(sampler_of(Normal()), np.ones_like(spare), spare)
    assert_allclose(stats.norm.sf(draws), (digits + 0.5) * 2.0**-85, rtol=1e-9)
    assert draws.max() > 10


@pytest.mark.parametrize("exact", [stats.t(5), stats.lognorm(1), stats.pareto(2.5), GAPPED, stats.poisson(40)])
def test_simulated_draws_fit_out_to_one_in_a_million(exact):
    law = (Discrete if hasattr(exact, "pmf") else Continuous)(exact, centred=False)
    draws = sp.simulate(law, 1, 4_000_000, rng=0).total
    tails = np.geomspace(2e-6, 0.4, 25)
    edges = np.unique(np.r_[exact.ppf(tails), exact.isf(tails)])
    counts = np.bincount(np.searchsorted(edges, draws))
    assert stats.chisquare(counts, np.diff(exact.cdf(edges), prepend=0, append=1) * len(draws)).pvalue > 1e-3


@pytest.mark.parametrize("exact", [stats.t(5), stats.gamma(0.1), GAPPED, stats.binom(300, 0.4)])
def test_kernel_gives_the_bits_of_the_twin(build, exact):
    law = (Discrete if hasattr(exact, "pmf") else Continuous)(exact)
    paths = sp.simulate(law, 70, 45, keep_paths=True, rng=2).paths
    assert_array_equal(paths[:, 1:], reference.draws(law, 70, 45, 2).cumsum(0).T)


@pytest.mark.parametrize(
    "exact", [stats.t(5), stats.t(2.1), stats.gamma(2.5, 1e6), stats.pareto(1.1), stats.lognorm(2), stats.triang(0.3)]
)
def test_moments_are_the_laws_own(exact):
    law = Continuous(exact)
    assert (law.shift, law.variance) == pytest.approx((exact.mean(), exact.var()), rel=2e-9)
    assert (law.mean, law.upper) == (0, pytest.approx(exact.support()[1] - exact.mean()))


def test_a_wide_lognormal_has_a_variance():
    assert Continuous(stats.lognorm(4)).variance == pytest.approx(stats.lognorm(4).var())


@pytest.mark.parametrize("exact", [stats.genexpon(9, 16, 3), stats.kappa4(0.1, 0)], ids=["noisy", "lost"])
def test_quantiles_that_scipy_rounds_in_a_tail(exact, words):
    errors, wanted = tail_errors(sampler_of(exact), exact, words)
    assert (errors <= 1e-9 * wanted + 1e-12).all()


def test_infinite_variance_is_reported_and_no_curve_is_called_on_it():
    assert sp.simulate(stats.t(2), 2, 3, scale=[0, 1]).variance.tolist() == [math.inf] * 3
    assert sp.simulate(stats.t(2), 2, 3, scale=0).variance.tolist() == [0] * 3
    with pytest.raises(ValueError, match="no finite variance"):
        sp.simulate(stats.t(2), 2, 3, boundary=np.sqrt)
    with pytest.raises(ValueError, match="initial="):
        sp.simulate(stats.t(2), 2, 3, scale=Garch(1, 0.1, 0.1))


@given(st.lists(st.sampled_from([1e-17, 1e-9, 0.25, 1, 1, 2, 7.3]), min_size=1, max_size=70))
def test_an_alias_table_holds_each_probability(weights):
    probabilities = np.array(weights) / math.fsum(weights)
    rows, masses = alias_table(np.arange(float(len(weights))), probabilities).rows, [Fraction(0)] * len(weights)
    for share, value, alias, _ in rows:
        masses[int(value)] += Fraction(share) / len(rows)
        masses[int(alias)] += (1 - Fraction(share)) / len(rows)
    assert 0 <= rows[:, 0].min() <= rows[:, 0].max() <= 1
    assert_allclose(np.array(masses, float), probabilities, rtol=1e-12, atol=2.0**-53)


def test_a_million_values_are_resampled_equally(rng):
    history = rng.permutation(10**6)
    draws = sp.simulate(Discrete(history, centred=False), 1, 10**6, rng=0).total
    assert_array_equal(draws, draws.round())
    assert stats.chisquare(np.bincount(draws.astype(int) // 1000)).pvalue > 1e-3
    assert len(np.unique(draws)) == pytest.approx(10**6 * (1 - 1 / math.e), rel=0.003)


@pytest.mark.parametrize(
    "exact",
    [stats.poisson(3, loc=0.5), stats.poisson(1e6), stats.geom(0.01), stats.skellam(2, 5), stats.binom(10**8, 0.3)],
)
def test_discrete_distributions_keep_their_moments(exact):
    law = Discrete(exact)
    assert (law.shift, law.variance) == pytest.approx((exact.mean(), exact.var()), rel=1e-8)


def test_limits_allow_for_the_tail_that_was_cut():
    exact = stats.geom(0.5)
    for level in 20, 55, 100:
        found = sp.crossing_probability(Discrete(exact, centred=False), 1, level)
        assert found.lower <= exact.sf(level - 1) <= found.upper <= found.bound
    assert "only the limits" in repr(found)


@new_style
def test_new_style_distributions(words):
    for new, old in (stats.Normal(mu=2, sigma=3), stats.norm(2, 3)), (stats.Binomial(n=9, p=0.3), stats.binom(9, 0.3)):
        assert_allclose(draws_from_words(sampler_of(new), words), draws_from_words(sampler_of(old), words), atol=1e-9)
    mixture = stats.Mixture([stats.Uniform(a=0, b=1), stats.Uniform(a=5, b=6)], weights=[0.7, 0.3])
    assert Continuous(mixture).shift == pytest.approx(2, rel=1e-8)


@new_style
def test_transformed_laws_are_checked_and_can_be_pickled(words):
    for new, old in [
        (stats.exp(stats.Normal()), stats.lognorm(1)),
        (1 - 2 * stats.make_distribution(stats.gamma)(a=4), stats.pearson3(-1, -7, 4)),
        (stats.truncate(stats.Normal(), 0), stats.halfnorm()),
        (2 * stats.make_distribution(stats.argus)(chi=1.5), stats.argus(1.5, scale=2)),
    ]:
        law = pickle.loads(pickle.dumps(Continuous(new, centred=False)))
        errors, wanted = tail_errors(sampler_of(law), old, words)
        assert (errors <= 1e-9 * wanted + 1e-14).all()


@new_style
def test_an_offset_that_cannot_be_taken_out_is_refused():
    with pytest.raises(ValueError, match=r"too narrow for float64.*loc"):
        Continuous(stats.Normal(mu=1e15))


def test_a_law_pickles_whether_or_not_its_distribution_does():
    assert pickle.loads(pickle.dumps(Continuous(stats.t(5)))).distribution.args == (5,)
    local = Continuous(custom(ppf=special.logit))
    assert sampler_of(pickle.loads(pickle.dumps(local))) == sampler_of(local)


def test_tables_are_cached_and_can_be_pickled():
    table = sampler_of(stats.t(5))
    assert sampler_of(stats.t(5)) is table
    assert pickle.loads(pickle.dumps(table)) == table
    assert table != sampler_of(stats.t(5, scale=2)) != sampler_of(stats.t(5, 2))
    assert sampler_of(stats.rv_histogram(([1], [0, 1]))()) != sampler_of(stats.rv_histogram(([1], [0, 2]))())


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Continuous(stats.cauchy()), ValueError, r"cauchy\(\) has no mean.*centred=False"),
        (lambda: Continuous(stats.pareto(0.8)), ValueError, "no mean"),
        (lambda: Continuous(stats.pareto(0.01), centred=False), ValueError, "no finite quantile.*logarithm"),
        (lambda: Continuous(Noisy(a=0, b=1)()), ValueError, "too rough.*Discrete"),
        (lambda: Continuous(stats.levy_stable(1.8, -0.5)), ValueError, "numerical integrals.*Discrete"),
        (lambda: Continuous(stats.pareto(0.1)), ValueError, "no mean"),
        (lambda: Continuous(custom(0, 1, pdf=lambda x: 3 * x)), ValueError, r"total probability of 1\.5, not 1"),
        (lambda: Continuous(custom(cdf=lambda x: 0.9 * special.expit(x))), ValueError, "distribution function"),
        (lambda: Continuous(custom(0, 1, ppf=lambda p: 4 * p * (1 - p))), ValueError, "quantile function falls"),
        (lambda: Continuous(custom(sf=special.expit)), ValueError, "defines no _pdf"),
        (lambda: Continuous(stats.t(-1)), ValueError, "invalid parameters"),
        (lambda: Continuous(stats.t), TypeError, "parameters set"),
        (lambda: Continuous(stats.t([3, 4])), TypeError, "one scipy.stats distribution"),
        (lambda: Continuous([1, 2]), TypeError, "takes a scipy.stats"),
        (lambda: Continuous(stats.poisson(1)), TypeError, "Discrete"),
        (lambda: Discrete(stats.norm()), TypeError, "Continuous"),
        (lambda: Discrete(stats.poisson(1), [1]), TypeError, "alone"),
        (lambda: Discrete(stats.zipf(2.5)), ValueError, "spread over more than"),
        (lambda: Discrete(np.arange(2**20 + 1)), ValueError, "round them"),
        (lambda: Discrete([]), ValueError, "at least one"),
        (lambda: sp.crossing_probability(stats.t(5), 9, 5, method="tilted"), ValueError, 'tilt by.*"plain"'),
        (lambda: sp.simulate(stats.t(5), 9, 5, boundary=sp.inequalities.NormalMixture(1)), ValueError, "proxy"),
    ],
)
def test_refusals_name_the_cure(make, error, message):
    with pytest.raises(error, match=message):
        make()
