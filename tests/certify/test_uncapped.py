"""Lower limits on a support with no upper end, for one mean and for streams."""

import itertools
import pickle

import mpmath
import numpy as np
import pytest
from helpers import FORMS, assert_rate_at_most, on_every_build
from known_answers.theory import gaffke
from numpy.testing import assert_allclose, assert_array_equal

import suprema as sp
from suprema.reference.sequences import mixture_sequence

UNCAPPED = {"support": (0, np.inf), "side": "lower"}


def revenue(rng, shape):
    return rng.lognormal(3, 1, shape) * (rng.random(shape) < 0.3)


def test_known_answers():
    found = sp.mean_interval([40.0] * 10, **UNCAPPED)
    assert (found.lower, found.upper) == (pytest.approx(40 * 0.05**0.1), np.inf)
    assert "values in [0, inf]" in repr(found)
    x = np.array([3.0, 0, 50, 7, 1e4])
    assert 0.049 < gaffke(x, sp.mean_interval(x, **UNCAPPED).lower) <= 0.05


@pytest.mark.parametrize(
    "options",
    [{}, {"n_tried": 99}, {"groups": np.arange(300) % 50}, {"groups": np.arange(300) % 70}, {"by": np.arange(300) % 3}],
)
@pytest.mark.parametrize("policy", ["raise", "worst-case"])
def test_it_is_the_limit_that_any_cap_gives(rng, options, policy):
    x = revenue(rng, (300, 2)) - 5
    x[: 9 * (policy != "raise")] = np.nan
    found = sp.mean_interval(x, support=(-5, np.inf), side="lower", nan_policy=policy, **options)
    assert (found.upper == np.inf).all()
    for cap in np.nanmax(x), 1e6:
        capped = sp.mean_interval(x, support=(-5, cap), side="lower", nan_policy=policy, **options)
        assert_allclose(found.mean - found.lower, capped.mean - capped.lower, rtol=0.005)


def test_strata_get_a_bound_that_ignores_the_cap(rng):
    x, strata = revenue(rng, 2000), np.arange(2000) < 500
    found = sp.mean_interval(x, strata=strata, **UNCAPPED)
    beside_larger = sp.mean_interval(np.column_stack([x, 1e4 * x]), strata=strata, alpha=0.1, **UNCAPPED)
    assert found.method == "weighted"
    assert_allclose(beside_larger.lower, [found.lower, 1e4 * found.lower], rtol=1e-6)


@pytest.mark.parametrize("form", [*FORMS.values(), lambda x: pytest.importorskip("dask.array").from_array(x, 100)])
def test_any_container(rng, form):
    x = revenue(rng, (2000, 2)).round()
    capped = sp.mean_interval(form(x), support=(0, 1e4), side="lower")
    assert_allclose(sp.mean_interval(form(x), **UNCAPPED).lower, capped.lower, rtol=0.001)


def test_small_integers_and_repeats_are_not_taken_for_a_known_range():
    assert sp.mean_interval([0, 1, 1], **UNCAPPED).method == "gaffke"
    assert sp.mean_interval([0, 0, 0], **UNCAPPED).lower == 0
    assert sp.mean_interval([True, False], **UNCAPPED).upper == 1
    scores = sp.from_long({"m": [0] * 4, "i": [1] * 4, "s": [0, 0, 0, 80]}, model="m", item="i", score="s", repeats=4)
    assert sp.mean_interval(scores, **UNCAPPED).lower == pytest.approx(1)


@pytest.mark.parametrize("call", [sp.mean_interval, sp.confidence_sequence])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"side": "two-sided"}, r'take support=\(0, np.inf\) with side="lower"'),
        ({"side": "upper"}, "no finite-sample interval"),
        ({"support": (-np.inf, np.inf)}, "no finite-sample interval"),
        ({"method": "hoeffding"}, "no upper end"),
        ({"population_size": 9}, "population_size"),
        ({"x": [1, -1]}, "-1.0 at row 1, outside the support"),
        ({"x": [1, np.inf]}, "infinite entry"),
        ({"x": [1, np.nan]}, "missing entry"),
        ({"x": [1, 1e308]}, r"1e307|1e\+290"),
    ],
)
def test_refusals(call, options, message):
    with pytest.raises(ValueError, match=message):
        call(**{"x": [1, 50]} | UNCAPPED | options)


def test_calls_that_need_both_ends_refuse():
    for call in lambda **o: sp.compare([[1, 2]], 0.5, **o), lambda **o: sp.ABMonitor(share_treated=0.5, **o):
        with pytest.raises(ValueError, match="support must be a finite range"):
            call(**UNCAPPED)


# Streams.


def twin(x, alpha):
    """The mixture on the rows after the eighth positive one, in units of the largest until then."""
    start = np.flatnonzero(x)[7] + 1
    unit = x[:start].max()
    lower = unit * mixture_sequence(np.minimum(x[start:] / unit, 2**24), -np.log(alpha))
    return np.minimum(np.append(np.zeros(start), lower), x.cumsum() / np.arange(1, len(x) + 1))


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_the_sequence_is_its_twin_in_any_unit_and_on_every_build(rng, scale):
    x = np.column_stack([revenue(rng, 700), rng.pareto(0.1, 700), np.geomspace(1, 1e60, 700)])
    first, *others = on_every_build(lambda: sp.confidence_sequence(scale * x, **UNCAPPED))
    assert_allclose(first.lower / scale, np.transpose([twin(column, 0.05 / 3) for column in x.T]), rtol=1e-4)
    assert_allclose(first.mean / scale, x.mean(axis=0))
    assert (first.upper == np.inf).all()
    assert all(np.array_equal(first.lower, each.lower) for each in others)


@pytest.mark.parametrize("large", [3.0, 1e9])
def test_the_last_limit_is_ruled_out_in_exact_arithmetic(large):
    counts = {0.0: 30_000, 0.1: 50_000, large: 20_000}
    lower = sp.confidence_sequence([0.7] * 8 + np.repeat(*zip(*counts.items(), strict=True)).tolist(), **UNCAPPED).lower
    with mpmath.workdps(40):
        unit, wealth = mpmath.mpf(0.7), 0
        for j in range(16):
            stake = mpmath.mpf(16) / 3**j
            ratios = [(1 + stake * min(x / unit, 2**24)) / (1 + stake * lower[-1] / unit) for x in counts]
            wealth += (j + 1) / 2 ** (j + 2) * mpmath.fprod(map(pow, ratios, counts.values()))
    assert 20 <= wealth <= 20.1


def test_coverage_with_heavy_tails_and_drift(rng):
    """Every row is positive, so the claim is for the average of the means after the eighth."""
    means = np.append(np.full(8, 1e-3), np.linspace(1, 3, 400))
    target = means[8:].cumsum() / np.arange(1, 401)
    streams = (means * (1 + rng.pareto(1.5, 408)) / 3 for _ in range(200))
    assert_rate_at_most(
        [(sp.confidence_sequence(x, alpha=0.3, **UNCAPPED).lower[8:] > target).any() for x in streams], 0.3
    )


def test_coverage_of_a_short_stream_by_enumeration():
    paths = np.array(list(itertools.product([0.0, 50.0], repeat=9)))
    highest = np.array([sp.confidence_sequence([1] * 8 + [*path], alpha=0.5, **UNCAPPED).lower.max() for path in paths])
    rates, hits = np.linspace(0.001, 0.9, 300)[:, None], np.count_nonzero(paths, axis=1)
    assert 0.1 < (rates**hits * (1 - rates) ** (9 - hits) * (highest > 50 * rates)).sum(axis=1).max() <= 0.5


def test_it_is_about_as_tight_as_with_the_best_cap(rng):
    x = revenue(rng, (5000, 20))
    found, capped = (sp.confidence_sequence(x, side="lower", support=(0, cap)) for cap in (np.inf, x.max()))
    assert np.mean(found.mean - found.lower[-1]) < 1.1 * np.mean(capped.mean - capped.lower[-1])


def test_the_plot_has_a_band_that_runs_off_the_top(rng):
    ax = sp.plot.sequence(sp.confidence_sequence(revenue(rng, 500), **UNCAPPED))
    assert ax.get_ylim()[1] < ax.collections[0].get_paths()[0].vertices[:, 1].max() < np.inf


def test_a_monitor_is_the_sequence_and_can_be_stored_at_any_row(rng):
    x, monitor = revenue(rng, 200) + 2, sp.MeanMonitor(support=(2, np.inf), side="lower")
    whole = sp.confidence_sequence(x, support=(2, np.inf), side="lower")
    for t, value in enumerate(x):
        monitor = pickle.loads(pickle.dumps(monitor))
        monitor.update(value if t % 2 else [value])
        assert_array_equal([monitor.lower, monitor.upper], [whole.lower[t], np.inf])
    assert monitor.mean == pytest.approx(x.mean()) and whole.lower[-1] > 5
    with pytest.raises(ValueError, match="infinite entry"):
        monitor.update(np.inf)
    stored = monitor.__getstate__()
    stored["states"][0][5] = 0.0  # the unit
    with pytest.raises(ValueError, match="damaged"):
        sp.MeanMonitor().__setstate__(stored)
