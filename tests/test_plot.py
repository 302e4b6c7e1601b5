import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import suprema as sp
from suprema.martingales import Normal

NAME = r"_$\nonsense{$ <b>"


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()


def test_few_intervals_are_named_and_ranked(ax):
    bounds = sp.compare(pd.DataFrame({"low": [0, 0], NAME: [1, 1]}), 0.5, side="lower")
    assert sp.plot.intervals(bounds, ax=ax) is ax
    assert [label.get_text() for label in ax.get_yticklabels()] == [NAME, "low"]
    assert_allclose(ax.collections[0].get_segments()[0][:, 0], [bounds.lower[1], 0.5])


def test_lifts_and_a_corrected_mean(ax):
    lifts = sp.compare_samples({"old": [0] * 50, "new": [1, 0] * 20}, "old", relative=True)
    assert sp.plot.intervals(lifts, ax=ax).get_xlabel().startswith("lift over baseline")
    assert ax.collections[0].get_segments()[0][0, 0] == lifts.lower[1]
    found = sp.corrected_mean([1, 0, None] * 30, [1, 0, 1] * 30)
    bar = sp.plot.intervals(found, ax=Figure().subplots()).collections[0].get_segments()[0]
    assert_allclose(bar[:, 0], [found.lower, found.upper])


def test_many_intervals_are_a_band_that_hides_no_limit(ax, rng):
    bounds = sp.simultaneous_bounds(rng.random((30, 20_000)))
    heights = sp.plot.intervals(bounds, ax=ax).collections[0].get_paths()[0].vertices[:, 1]
    assert (heights.min(), heights.max()) == (bounds.lower.min(), bounds.upper.max())
    assert len(heights) < 5000


def test_suprema_and_covering(ax, rng):
    values = rng.random((20, 50))
    result, net = sp.rademacher(values), sp.farthest_first(values)
    assert sp.plot.suprema(result, bound=sp.chaining_bound(values), ax=ax).lines[0].get_xdata()[0] == result.mean
    eps, counts = sp.plot.covering(net, ax=Figure().subplots()).lines[0].get_data()
    assert_allclose(counts, net.covering_number(eps))


def test_paths_and_tails(ax):
    walks = sp.simulate(Normal(), 30, 50, boundary=4, keep_paths=True, rng=0)
    assert sum(line.get_marker() == "o" for line in sp.plot.paths(walks, ax=ax).lines) == (walks.crossed_at > 0).sum()
    t, shares = (
        sp.plot.tails(walks, {"Azuma": sp.inequalities.Azuma(1, 30)}, ax=Figure().subplots()).lines[0].get_data()
    )
    assert_allclose(shares, (walks.total[:, None] >= t).mean(0))
    with pytest.raises(ValueError, match="keep_paths"):
        sp.plot.paths(sp.simulate(Normal(), 1, 1), ax=ax)
    with pytest.raises(TypeError, match="takes a Bounds"):
        sp.plot.intervals(walks)


def test_margins(ax, rng):
    bound = sp.margin_bound(rng.random(999), 0.01)
    assert sp.plot.margins(bound, ax=ax).lines[1].get_ydata().min() == bound.value


def test_sequence(ax):
    result = sp.confidence_sequence(pd.DataFrame({NAME: np.repeat([0, 1], 200)}), method="betting")
    texts = [entry.get_text().strip() for entry in sp.plot.sequence(result, ax=ax).get_legend().get_texts()]
    assert texts == [NAME, "no mean fits from here"]


@pytest.mark.parametrize("n", [1, 7, 300_000])
def test_sequence_shows_the_running_mean_and_the_last_interval(ax, rng, n):
    x = rng.random((n, 2))
    result = sp.confidence_sequence(x)
    seen, means = sp.plot.sequence(result, columns=[1], ax=ax).lines[0].get_data()
    assert_allclose(means, x[:, 1].cumsum()[seen - 1] / seen)
    low, high = ax.get_ylim()
    assert low < result.lower[-1, 1] < result.upper[-1, 1] < high
    assert result.upper[-1, 1] - result.lower[-1, 1] > 0.05 * (high - low)


def test_a_legend_covers_nothing(ax, rng):
    legend = sp.plot.sequence(sp.confidence_sequence(rng.random((50, 6))), ax=ax).get_legend()
    ax.figure.draw_without_rendering()
    assert legend.get_window_extent().y1 <= ax.xaxis.label.get_window_extent().y0


def test_sixty_intervals_are_named_and_no_limit_is_singled_out(ax, rng):
    sp.plot.intervals(sp.simultaneous_bounds(rng.random((30, 60))), ax=ax)
    assert len(ax.get_yticklabels()) == 60 and len(ax.lines) == 1


def test_leaderboard(ax):
    losses = pd.DataFrame({"bad": [1] * 30, NAME: [0] * 30, "close": [0] * 29 + [1]})
    sp.plot.leaderboard(sp.leaderboard(losses, higher_is_better=False), ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == [NAME, "close", "bad"]
    bars = ax.figure.axes[-1].containers[0]
    assert [(bar.get_x(), bar.get_width()) for bar in bars] == [(0.5, 2), (0.5, 2), (2.5, 1)]


def test_long_rankings_name_their_leaders(ax):
    right = pd.DataFrame(np.arange(200)[:, None] < np.arange(100)).rename(columns={99: NAME})
    results = sp.leaderboard(right, higher_is_better=True), sp.best_set(right, higher_is_better=True)
    for axes in sp.plot.leaderboard(results[0], ax=ax), sp.plot.best_set(results[1], ax=Figure().subplots()):
        assert f"1. {NAME}" in [entry.get_text() for entry in axes.get_legend().get_texts()]


def test_best_set(ax):
    result = sp.best_set(np.arange(1000)[:, None] < [850, 900, 898], higher_is_better=True)
    beaten, kept = sp.plot.best_set(result, ax=ax).lines
    assert (beaten.get_xdata().tolist(), kept.get_xdata().tolist()) == ([0.85], [0.9, 0.898])


@pytest.mark.parametrize("n_columns", [1, 3, 100])
@pytest.mark.parametrize("name", ["m", "a-model-with-a-very-long-name/checkpoint-final-"])
@pytest.mark.parametrize("call", [lambda x: sp.compare(x, 0.5), lambda x: sp.shortfall_interval(x, 0.05)])
def test_the_labels_of_intervals_fit_in_the_figure(call, name, n_columns, rng):
    from matplotlib import pyplot

    ax = sp.plot.intervals(call({f"{name}{j}": rng.random(30) for j in range(n_columns)}))
    ax.figure.draw_without_rendering()
    for label in [ax.xaxis.label, ax.yaxis.label] if ax.get_ylabel() else [ax.xaxis.label]:
        assert all(ax.figure.bbox.padded(1).contains(*corner) for corner in label.get_window_extent().corners())
    pyplot.close(ax.figure)


def test_intervals_of_a_metric(ax):
    result = sp.metric_interval([0, 1] * 20, {"blind": [0] * 40, NAME: [0, 1] * 20}, "auc", alpha=1e-9)
    sp.plot.intervals(result, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == [NAME, "blind"]
    assert ax.get_xlabel().startswith("AUC, with 1 - 1e-09 limits")
    assert_allclose(ax.collections[0].get_segments()[1][:, 0], [result.lower[0], result.upper[0]])


def test_intervals_have_a_bar_for_each_quantile(ax):
    result = sp.quantile_interval({"a": np.arange(50) * 2**10 + 2**60, "b": [*range(40), *[np.inf] * 10]}, [0.5, 0.99])
    labels = sp.plot.intervals(result, ax=ax).get_yticklabels()
    assert [label.get_text() for label in labels] == ["b, q=0.99", "a, q=0.99", "a, q=0.5", "b, q=0.5"]
    bars = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert np.isfinite(bars).all() and bars[3].tolist() == [result.lower[0, 1], result.upper[0, 1]]
    assert len(sp.plot.intervals(sp.quantile_interval([np.inf], 0.5), ax=Figure().subplots()).get_yticklabels()) == 1
