import itertools
import math
import pickle
import statistics

import numpy as np
import pandas as pd
import pytest
from helpers import assert_rate_at_most
from numpy.testing import assert_allclose

from suprema.certify import Race


def run(table, size, **options):
    race = Race(table.shape[1], **{"higher_is_better": True, "shuffled": True} | options)
    while not race.finished and race.n_samples < len(table):
        race.update(table[race.n_samples : race.n_samples + size, race.alive])
    return race


@pytest.mark.parametrize(("population_size", "row"), [(None, 7), (20, 6)])
def test_known_answers(population_size, row):
    race = run(np.tile([1, 0], (20, 1)), 1, population_size=population_size)
    assert (race.alive, race.dropped_after, race.leader, race.n_evaluations) == ([0], {1: row}, 0, 2 * row)


def plain_race(table, size, alpha, finite):
    """The method one number at a time. It gives the row after which each model is dropped."""
    n, m = table.shape
    live, total, spread, wealth, dropped = list(range(m)), [0] * m, [1] * m, [1] * m, {}
    for t in range(0, n, size):
        scale, top = math.sqrt(statistics.median(spread[j] for j in live)), max(total[j] for j in live)
        p = {j: math.exp(3 * (total[j] - top) / scale) for j in live}
        deficit = {j: sum(p[k] * total[k] for k in live) / sum(p.values()) - total[j] for j in live}
        stake = {j: min(max(deficit[j] / spread[j] * (n / (n - t) if finite else 1), 0), 0.75) for j in live}
        for x, j in itertools.product(table[t : t + size], live):
            d = sum(p[k] * x[k] for k in live) / sum(p.values()) - x[j]
            wealth[j] *= 1 + stake[j] * (d + (deficit[j] / (n - t) if finite else 0))
            total[j], spread[j] = total[j] + x[j], spread[j] + d * d
        top, last = max(total[j] for j in live), finite and t + size >= n
        dropped |= {j: t + size for j in live if total[j] < top and (last or wealth[j] >= 1 / alpha)}
        live = [j for j in live if j not in dropped]
    return dropped


@pytest.mark.parametrize("finite", [False, True])
@pytest.mark.parametrize("size", [1, 20])
def test_against_plain_loops(rng, finite, size):
    table, options = rng.beta(np.linspace(1, 2, 8), 1, (400, 8)), {"population_size": 400 if finite else None}
    expected = plain_race(table, size, 0.05, finite)
    assert len(set(expected.values())) > 2
    assert run(table, size, **options).dropped_after == expected
    losses = run(7 - 10 * table, size, higher_is_better=False, support=(-3, 7), **options)
    assert losses.dropped_after == expected
    frame = losses.to_frame()
    assert_allclose(frame["mean"], [7 - 10 * table[:n, j].mean() for j, n in enumerate(frame.n_rows)])


@pytest.mark.parametrize("size", [1, 2])
def test_a_tables_winner_survives_by_enumeration(size):
    """Every order of a table that the first model wins by one row."""
    dropped = []
    for wins in itertools.combinations(range(11), 6):
        won = np.isin(np.arange(11), wins)
        dropped.append(0 not in run(np.column_stack([won, ~won]), size, alpha=0.5, population_size=11).alive)
    assert 0 < np.mean(dropped) <= 0.5


def test_one_of_many_equal_models_survives(rng):
    races = [run(rng.random((200, 6)) < 0.3, 10, alpha=0.4) for _ in range(200)]
    assert_rate_at_most([0 not in race.alive for race in races], 0.4)
    assert np.mean([len(race.alive) < 6 for race in races]) > 0.4  # so ties are not kept together


def test_a_whole_table_leaves_its_leaders_despite_rounding():
    race = run(np.array([[0.1, 0.3, 0.3], [0.2, 0.2, 0.2], [0.3, 0.1, 0.09]]), 3, population_size=3)
    assert race.alive == [0, 1] and race.finished
    with pytest.raises(ValueError, match="exceed population_size=3"):
        race.update([0, 0])


def test_order_within_a_batch_does_not_matter(rng):
    table = rng.random((300, 5)) < np.linspace(0.3, 0.7, 5)
    ordered = np.concatenate([batch[batch[:, -1].argsort()] for batch in np.split(table, 10)])
    assert run(table, 30).dropped_after == run(ordered, 30).dropped_after != {}


@pytest.fixture
def race():
    race = Race(pd.Index(["poor", "good", "fine"]), higher_is_better=True)
    for _ in range(10):
        race.update([0, 1, 1])
    assert race.alive == ["good", "fine"]
    return race


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 0.5]],
        [None, 1, 0.5],
        {"fine": [0.5], "good": [1]},
        pd.DataFrame({"fine": [0.5], "poor": [np.nan], "good": [1]}),
        pd.Series({"fine": 0.5, "good": 1}),
        [{"fine": 0.5, "poor": 9, "good": 1}],
    ],
)
def test_columns_are_matched_and_dropped_ones_ignored(race, rows):
    race.update(rows)
    assert_allclose(race.to_frame()["mean"], [0, 1, 10.5 / 11])


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ({"good": [1], "poor": [1]}, "missing: 'fine'"),
        ({"good": [1], "fine": [1], "new": [1]}, "not expected: 'new'"),
        (pd.DataFrame([[1, 1, 0]], columns=["good", "fine", "good"]), "repeats"),
        ([[1]], "each of the 2 models in alive"),
        ([[None, 1, 1], [None, 1, None]], "row 1, column 2; every live model"),
        ({"fine": [2], "good": [1]}, r"column 0 \('fine'\), outside the support"),
    ],
)
def test_a_bad_batch_changes_nothing(race, rows, words):
    before = pickle.dumps(race)
    with pytest.raises(ValueError, match=words):
        race.update(rows)
    assert pickle.dumps(race) == before


@pytest.mark.parametrize(
    "models", ["ab", [], 0, ["a", "a"], {"a", "b"}, [["a"]], pd.DataFrame({"a": [1]}), 2**40, None]
)
def test_bad_models(models):
    with pytest.raises((ValueError, TypeError), match="models"):
        Race(models, higher_is_better=True)


def test_state_is_linear_in_the_models(rng):
    race = Race(20_000, higher_is_better=True)
    race.update(rng.random((60, 20_000)))
    assert len(pickle.dumps(race)) < 40 * 20_000
    assert "No evidence yet" in repr(race)


def test_a_table_in_file_order_is_refused():
    race = Race(2, higher_is_better=True, population_size=100)
    with pytest.raises(ValueError, match=r"next_rows\(n\).*shuffled=True"):
        race.update(np.zeros((20, 2)))
    race.next_rows(10)
    with pytest.raises(ValueError, match="handed out 10 rows, but this batch has 20"):
        race.update(np.zeros((20, 2)))
    assert race.n_samples == 0


def test_the_winner_of_a_table_sorted_by_topic_survives(rng):
    first_topic = np.arange(400) < 150
    table, dropped = np.column_stack([~first_topic, first_topic]), []
    assert run(table, 20, population_size=400).alive == [1]  # what the order of the file would do
    for _ in range(100):
        race, seen = Race(2, higher_is_better=True, alpha=0.2, population_size=400, rng=rng), []
        while not race.finished:
            seen += race.next_rows(20).tolist()
            race = pickle.loads(pickle.dumps(race))
            race.update(table[seen[-20:]])
        assert len(set(seen)) == len(seen)
        dropped.append(race.alive != [0])
    assert_rate_at_most(dropped, 0.2)
