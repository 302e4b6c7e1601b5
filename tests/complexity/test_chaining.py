import numpy as np
import pytest
from helpers import exact_average
from scipy.optimize import approx_fprime
from test_nets import KINDS, OFFSETS

import suprema as sp
from suprema import reference
from suprema._core.parallel import Schedule
from suprema._core.table import as_table
from suprema.complexity.chaining import BOUNDS, Tree

STAIRS = np.triu(np.ones((8, 9)), 1)


def test_known_answers():
    found = sp.chaining_bound(STAIRS)
    expected = {
        "massart": 1.176196283297,
        "log_sum_exp": 0.9757143437651,
        "level_sum": 2.096294147936,
        "dudley": 4.015580288364,
    }
    for name, value in expected.items():
        assert getattr(found, name) * np.sqrt(8) == pytest.approx(value, rel=1e-10)
    assert reference.nested(STAIRS, np.array([np.arange(9) // 3, np.arange(9)]), [4, 6]) == pytest.approx(
        0.9599370893657
    )


def test_nested_sum_and_gradient_match_twin(build, rng):
    values, j = rng.random((700, 40)), np.arange(40)
    level = np.select([j == 0, j < 3, j < 11], [0, 1, 2], 3)
    link = rng.integers(0, np.array([1, 1, 3, 11])[level])
    middle = np.where(level < 3, j, link)
    labels = np.array([np.where(level[middle] < 2, middle, link[middle]), middle, j])
    tree, rates = Tree(as_table(values), j, np.array([link, level]), 1.0, Schedule()), np.array([3.0, 7, 8])
    value, gradient = tree.bound(rates)
    assert value == pytest.approx(reference.nested(values, labels, rates), rel=1e-12)
    assert gradient == pytest.approx(approx_fprime(rates, lambda x: reference.nested(values, labels, x)), abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_every_bound_is_above_the_exact_average(rng, kind):
    for _ in range(40):
        values = KINDS[kind](rng, (rng.integers(1, 11), rng.integers(1, 120))).astype(float)
        found = sp.chaining_bound(values, max_centers=rng.choice([1, 2, 5, 999, 999]))
        bounds = [getattr(found, name) for name in BOUNDS]
        assert found.value == min(bounds) >= exact_average(values - values[:, :1]) * (1 - 1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_level_sum_and_levels(rng, kind):
    values = KINDS[kind](rng, (64, 300))
    found, net = sp.chaining_bound(values), sp.farthest_first(values)
    assert found.level_sum * np.sqrt(len(values)) == pytest.approx(reference.level_sum(net.radii), rel=1e-10)
    assert sum(level.share for level in found.levels) == pytest.approx(1)
    assert [level.size for level in found.levels] == net.covering_number(
        [level.radius for level in found.levels]
    ).tolist()


def rich_classes(rng, n=1000):
    x, ends = rng.random((n, 1)), np.sort(rng.random((2, 1000)), 0)
    return {
        "thresholds": x < np.linspace(0, 1, 1000),
        "intervals": (ends[0] < x) & (x < ends[1]),
        "clustered": rng.random((n, 10)).repeat(100, 1) + 0.1 * rng.random((n, 1000)),
        "half-spaces": rng.normal(size=(n, 5)) @ rng.normal(size=(5, 1000)) > 0,
    }


def test_tightness(rng):
    for values in rich_classes(rng).values():
        assert 1 < sp.chaining_bound(values).value / sp.rademacher(values, n_draws=20_000, rng=0).mean < 1.7


def test_massart_matches_twin(rng):
    values = rng.random((300, 150))
    assert sp.chaining_bound(values).massart == pytest.approx(reference.massart(values), rel=1e-9)


def test_large_integers():
    assert 25 <= sp.chaining_bound(np.array([[2**60, 2**60 + 100], [2**60, 2**60]])).value < 50


@pytest.mark.parametrize("offset", [*OFFSETS, np.float64(2**52)])
def test_an_offset_changes_no_bound(offset, rng):
    small = rng.integers(0, 3, (10, 200))
    found, expected = sp.chaining_bound(small.astype(offset.dtype) + offset), sp.chaining_bound(small)
    for name in BOUNDS:
        assert getattr(found, name) == pytest.approx(getattr(expected, name), rel=1e-9)
