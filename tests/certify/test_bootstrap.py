import numpy as np
import pytest
from helpers import assert_rate_at_most, on_every_build
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, sparse, stats

import suprema as sp
from suprema._core.table import as_table
from suprema.certify._means.blocks import checked_length

RETURNS = {"method": "bootstrap", "support": (-np.inf, np.inf)}


def ar1(rng, n, m):
    return signal.lfilter([1], [1, -0.5], rng.normal(size=(n + 50, m)), axis=0)[50:]


def test_one_column_agrees_with_students_t(rng):
    x = rng.uniform(-1, 1, 200)
    found = sp.simultaneous_bounds(x, block_length=1, n_draws=40_000, rng=0, **RETURNS)
    assert found.guarantee == "asymptotic"
    assert_allclose(np.r_[found.lower, found.upper], stats.ttest_1samp(x, 0).confidence_interval(), atol=2e-3)


CASES = {
    "rare": (lambda r: r.random((300, 100)) < 0.01, 0.01, {"method": "bootstrap"}),
    "correlated": (
        lambda r: r.random((200, 1)) < np.linspace(0.3, 0.7, 30),
        np.linspace(0.3, 0.7, 30),
        {"method": "bootstrap"},
    ),
    "dependent, bounded": (lambda r: ar1(r, 600, 5) > 0, 0.5, {"method": "bootstrap", "block_length": 20}),
    "student": (lambda r: r.standard_t(3, (200, 20)), 0, RETURNS | {"block_length": 1}),
    "ar1": (lambda r: ar1(r, 1000, 10), 0, RETURNS | {"block_length": 40}),
    "ar1, auto": (lambda r: ar1(r, 1000, 10), 0, RETURNS | {"block_length": "auto"}),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("alpha", "allowed"), [(0.5, 0.5), (0.05, 0.06)])
def test_coverage(rng, case, alpha, allowed):
    """At the large alpha misses are common, so 1.15 times too many fail. The small one checks the tail."""
    draw, truth, options = CASES[case]
    runs = [sp.simultaneous_bounds(draw(rng), alpha=alpha, n_draws=200, rng=rng, **options) for _ in range(800)]
    assert_rate_at_most([((run.lower > truth) | (run.upper < truth)).any() for run in runs], allowed)


def test_best_set_coverage_on_returns(rng):
    dropped = []
    for _ in range(300):
        values = rng.standard_t(5, (200, 8)) * np.geomspace(0.2, 3, 8) + rng.normal(size=(200, 1))
        dropped.append(
            0
            not in sp.best_set(values, higher_is_better=False, block_length=1, n_draws=200, rng=rng, **RETURNS).indices
        )
    assert_rate_at_most(dropped, 0.05)


def test_gains_from_correlation(rng):
    values = np.tile(rng.random((1000, 1)) < 0.5, 200)
    found, alone = sp.simultaneous_bounds(values, method="bootstrap", rng=0), sp.mean_interval(values[:, 0])
    assert found.lower[0] == pytest.approx(alone.lower)


def test_automatic_blocks_follow_the_dependence(rng):
    lengths = [
        sp.compare(v, 0, block_length="auto", **RETURNS).block_length
        for v in (rng.normal(size=4000), ar1(rng, 4000, 1))
    ]
    assert lengths[0] == 1
    assert 30 < lengths[1] < 100


def test_constant_columns_and_scale(rng):
    values = np.c_[np.zeros(50), np.full(50, 0.1), np.full(50, -2), rng.normal(size=50)]
    found = sp.compare(values, 0, side="lower", block_length=5, rng=0, **RETURNS)
    assert_allclose(found.mean[:3], [0, 0.1, -2])
    assert_array_equal([found.lower[:3], found.pvalues[:3]], [[-np.inf] * 3, [1] * 3])
    assert np.isfinite(found.lower[3])
    for factor in 2.0**-700, 2.0**700:
        assert_allclose(
            sp.compare(values * factor, 0, side="lower", block_length=5, rng=0, **RETURNS).lower, found.lower * factor
        )
    assert sp.simultaneous_bounds(np.ones(20, bool), method="bootstrap").lower == pytest.approx(0.831566529)


def test_same_bits_for_any_workers_and_build(rng):
    values = rng.normal(size=(3000, 600))

    def run(workers=1):
        found = sp.compare(values, 0, block_length=3, rng=0, workers=workers, **RETURNS)
        return found.lower, found.pvalues

    for other in on_every_build(run):
        assert_array_equal(other, run(3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give block_length"),
        ({"block_length": 1, "n_draws": 19}, "too few"),
        ({"block_length": 1, "alpha": 1e-4}, "n_draws=50000"),
        ({"block_length": 30}, "needs 8 blocks"),
        ({"block_length": "long"}, "auto"),
        ({"block_length": 1, "nan_policy": "omit"}, "complete rows"),
        ({"block_length": 1}, "row 57, column 1"),
        ({"block_length": 4}, "row 57, column 1"),
        ({"block_length": "auto"}, "row 57, column 1"),
    ],
)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_bad_input(options, message, bad):
    values = np.ones((100, 2))
    values[57, 1] = bad
    with pytest.raises(ValueError, match=message):
        sp.compare(values, 0, **RETURNS | options)


@pytest.mark.parametrize("length", [1, 7, "auto"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
def test_no_variation_is_not_certainty(rng, length, form):
    market, options = rng.normal(0, 0.01, 1000), RETURNS | {"block_length": length, "rng": 0}
    steady = np.diff(np.arange(1001) * 0.001)  # constant but for rounding
    values = form(np.c_[np.full(1000, 1e-4), steady, market + 1e-3, rng.normal(0, 0.01, 1000)])
    for found, n_unknown in [
        (sp.simultaneous_bounds(values, **options), 2),
        (sp.compare(values, 1e-4, **options), 2),
        (sp.compare(values, market, **options), 3),
        (sp.compare(values, market, prespecified=True, **options), 3),
    ]:
        unknown = np.arange(4) < n_unknown
        assert_array_equal([found.lower == -np.inf, found.upper == np.inf], [unknown, unknown])
        assert not isinstance(found, sp.certify.Comparison) or (found.pvalues[unknown] == 1).all()


def test_a_constant_neither_beats_nor_shields_other_columns(rng):
    def kept(*columns):
        return sp.best_set(np.transpose(columns), higher_is_better=True, block_length=1, rng=0, **RETURNS).indices

    good, poor = rng.normal([[0], [-1]], 1, (2, 500))
    assert_array_equal(kept(np.full(500, 5), good, poor, np.full(500, -5)), [0, 1, 3])
    assert_array_equal(kept(good + 1e-3, good), [0, 1])
    assert_array_equal(kept(np.ones(500), np.zeros(500)), [0, 1])


def test_small_variation_still_counts(rng):
    found = sp.simultaneous_bounds(1 + 1e-9 * rng.normal(size=500), block_length=1, rng=0, **RETURNS)
    assert 0 < found.upper - found.lower < 1e-9


def test_automatic_blocks_look_past_quiet_lags(rng):
    seasonal = signal.lfilter([1], [1, 0, 0, 0, 0, 0, 0, -0.6], rng.normal(size=(300, 2800)))[:, 300:]
    runs = [sp.compare(x, 0, block_length="auto", n_draws=200, rng=rng, **RETURNS) for x in seasonal]
    assert np.median([run.block_length for run in runs]) > 100
    assert_rate_at_most([run.lower[0] > 0 or run.upper[0] < 0 for run in runs], 0.08)


@pytest.mark.parametrize("n_persistent", [25, 5])
def test_too_few_rows_for_the_dependence_are_refused(rng, n_persistent):
    values = rng.normal(size=(560, 25))
    values[:, :n_persistent] = signal.lfilter(np.ones(60), [1], values[:, :n_persistent], axis=0)
    options = RETURNS | {"block_length": "auto"}
    for call, more in (
        (sp.simultaneous_bounds, {}),
        (sp.compare, {"baseline": 0}),
        (sp.best_set, {"higher_is_better": True}),
    ):
        with pytest.raises(ValueError, match="500 rows are too few"):
            call(values[60:], **options, **more)


@pytest.mark.parametrize(
    "draw",
    [
        lambda r: r.normal(size=(100, 25)),
        lambda r: r.normal(size=(20, 25)) + 3 * r.normal(size=(20, 1)),
        lambda r: r.random((200, 50)) < 0.01,
        lambda r: r.integers(3, size=(40, 5)),
        lambda r: ar1(r, 1000, 25),
        lambda r: signal.lfilter([1], [1, 0.7], r.normal(size=(250, 25)), axis=0),
    ],
)
def test_automatic_blocks_answer_sound_input(rng, draw):
    for _ in range(30):
        table = as_table(draw(rng))
        assert 1 <= checked_length("auto", table, None, 0.05) <= table.shape[0] // 8


def test_a_huge_constant_column_disturbs_no_other(rng):
    values = rng.normal(size=(300, 10))
    values[:, 4] = 1e307
    with_it, without = (
        sp.simultaneous_bounds(each, block_length=1, rng=0, **RETURNS) for each in (values, np.delete(values, 4, 1))
    )
    assert_allclose(np.delete(with_it.lower, 4), without.lower)
