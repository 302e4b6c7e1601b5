import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import assert_rate_at_most, multisets, worst_miss
from numpy.testing import assert_array_equal

import suprema as sp


def limits(result):
    return np.array([result.estimate, result.lower, result.upper])


@pytest.mark.parametrize("side", ["lower", "upper", "two-sided"])
@pytest.mark.parametrize("size", [1, 4])
def test_groups_of_copies_give_the_limits_of_one_row_each(rng, side, size):
    x, q = np.column_stack([rng.random(150), rng.integers(9, size=150)]), [0.01, 0.3, 0.5, 0.96]
    x[:3] = np.inf
    found = sp.quantile_interval(x.repeat(size, axis=0), q, groups=np.arange(150).repeat(size), side=side)
    assert_array_equal(limits(found), limits(sp.quantile_interval(x, q, side=side)))
    assert ("Too few groups" in repr(found)) == (side != "upper")


@pytest.mark.parametrize("sizes", [[5] * 80, range(1, 41)])
@pytest.mark.parametrize("gaps", [False, True])
def test_limits_are_the_last_values_that_the_grouped_mean_passes(rng, sizes, gaps):
    groups = np.arange(len(sizes)).repeat(sizes)
    x = rng.normal(size=len(sizes))[groups] + rng.normal(size=len(groups))
    x[: 7 * gaps] = np.nan
    options = {"groups": groups, "nan_policy": "omit"}
    if gaps and len(set(sizes)) > 1:
        with pytest.raises(ValueError, match="unequal sizes"):
            sp.quantile_interval(x, 0.7, **options)
        return
    found = sp.quantile_interval(x, 0.7, alpha=0.1, **options)
    assert found.estimate == np.nanquantile(x, 0.7, method="inverted_cdf")

    def share(marked):
        return sp.mean_interval(np.where(np.isnan(x), np.nan, marked), side="lower", **options).lower

    assert share(x >= found.lower) > 0.3 >= share(x > found.lower)
    assert share(x <= found.upper) > 0.7 >= share(x < found.upper)


@pytest.mark.parametrize("q", [0.3, 0.5])
def test_coverage_of_equal_groups_by_enumeration(q):
    """Five groups, each an unordered pair of the values 0, 1 and 2."""
    pairs, (samples, counts) = multisets(3, 2), multisets(6, 5)
    groups = np.arange(5).repeat(2)
    _, lower, upper = np.transpose(
        [limits(sp.quantile_interval(pairs[0][each].ravel(), q, groups=groups, alpha=0.5)) for each in samples]
    )

    def quantile(law):
        return np.searchsorted(np.cumsum(law @ pairs[1] / 2), q)

    assert 0.15 < worst_miss(counts, lambda law: lower > quantile(law)) <= 0.25
    assert 0.15 < worst_miss(counts, lambda law: upper < quantile(law)) <= 0.25


def test_coverage_of_unequal_groups_with_a_law_for_each(rng):
    sizes, samples = np.array([1, 1, 1, 2, 3, 8]), np.array(list(itertools.product([0, 1], repeat=6)))
    options = {"groups": np.arange(6).repeat(sizes), "alpha": 0.4, "side": "lower"}
    claims_one = np.array([sp.quantile_interval(x.repeat(sizes), 0.7, **options).lower == 1 for x in samples])
    rates = rng.random((5000, 6)) ** 3
    rates = np.minimum(rates * 0.3 / (rates @ sizes / 16)[:, None], 1)  # so the quantile is 0
    chances = np.where(samples, rates[:, None], 1 - rates[:, None]).prod(axis=2)
    assert 0.1 < (chances @ claims_one).max() <= 0.4


def test_dependent_rows_miss_without_groups_and_not_with_them(rng):
    groups, truth = np.arange(100).repeat(20), np.sqrt(1.01) * 1.2815515655446004
    samples = [rng.normal(size=100)[groups] + 0.1 * rng.normal(size=2000) for _ in range(60)]
    alone, grouped = (
        [not r.lower <= truth <= r.upper for r in (sp.quantile_interval(x, 0.9, groups=each) for x in samples)]
        for each in (None, groups)
    )
    assert np.mean(alone) > 0.4
    assert_rate_at_most(grouped, 0.05)


def test_groups_are_matched_by_index_and_integers_stay_exact(rng):
    x = pd.Series(2**60 + rng.permutation(600)).rename_axis("id")
    groups = pd.Series(np.arange(600) // 7).rename_axis("id")
    found, small = (
        sp.quantile_interval(x, 0.5, groups=groups[::-1]),
        sp.quantile_interval(x - 2**60, 0.5, groups=groups),
    )
    assert [each - 2**60 for each in (found.lower, found.upper)] == [small.lower, small.upper]
    assert "at these group sizes" in repr(found)
    with pytest.raises(ValueError, match="one label for each row"):
        sp.quantile_interval([1, 2], 0.5, groups=[1])


def test_groups_from_a_long_frame(rng):
    frame = pd.DataFrame({"model": "a", "item": range(300), "user": np.arange(300) // 5, "cost": rng.random(300)})
    scores = sp.from_long(frame, model="model", item="item", score="cost", group="user")
    expected = sp.quantile_interval(frame["cost"], 0.5, groups=frame["user"])
    assert_array_equal(limits(sp.quantile_interval(scores, 0.5)), limits(expected))
    with pytest.raises(ValueError, match="its own groups"):
        sp.quantile_interval(scores, 0.5, groups=frame["user"])


def test_a_column_with_no_entries():
    found = sp.quantile_interval([[np.nan, 1]] * 20, 0.5, groups=range(20), nan_policy="omit", support=(0, 9))
    assert_array_equal(limits(found), [[np.nan, 1], [0, 1], [9, 1]])
