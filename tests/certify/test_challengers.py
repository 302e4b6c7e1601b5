"""The limits that keep `best_set` linear in the number of columns."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import suprema as sp
from suprema.certify._means import best_set as challengers
from suprema.certify._means.bounds import RowBound


def kept(values, **options):
    return set(sp.best_set(values, higher_is_better=True, rng=0, **options).indices.tolist())


def assert_order_plays_no_part(rng, values, **options):
    order = rng.permutation(values.shape[1])
    assert set(order[list(kept(values[:, order], **options))]) == kept(values, **options)


def tied_leaders(rng):
    """Each of 100 leaders has a follower that it alone beats."""
    leaders = rng.permuted(np.tile(np.arange(200)[:, None] < 100, 100), axis=0)
    return np.c_[leaders, leaders & (leaders.cumsum(0) > 15)]


def test_few_tied_leaders_are_tried(rng, monkeypatch):
    values, tried, original = tied_leaders(rng), [], RowBound.pvalues_against
    monkeypatch.setattr(RowBound, "pvalues_against", lambda self, j: tried.append(j) or original(self, j))
    found = kept(values)
    assert len(tried) == challengers.MOST_CHALLENGERS
    assert found == set(range(200)) - {100 + j for j in tried}
    assert kept(sparse.csr_array(values)) == kept(values.astype(np.uint8)) == found
    assert_order_plays_no_part(rng, values)


def test_the_surest_challenger_is_tried_before_those_that_tie(rng):
    values = np.c_[tied_leaders(rng), np.ones(200), np.full(200, np.nan)]
    assert kept(values, nan_policy="omit") == {200, 201}


@pytest.mark.parametrize("support", [(0, 1), (-np.inf, np.inf)])
def test_fewer_baselines_only_keep_more(rng, monkeypatch, support):
    values = rng.normal(size=(400, 1)) + 0.1 * rng.normal(size=(400, 150)) < np.linspace(0, 0.3, 150)
    values, sets = np.tile(values, 4), []  # with copies, the bootstrap's level is far above Bonferroni's
    options = {"method": "bootstrap", "support": support, "block_length": 1, "n_draws": 400}
    for limit in 150, 2:
        monkeypatch.setattr(challengers, "MOST_BASELINES", limit)
        sets.append(kept(values, **options))
    assert sets[0] < sets[1]
    assert_order_plays_no_part(rng, values, **options)


def test_only_equal_numbers_share_a_digest():
    columns = [[1, 0, np.nan], [1, -0.0, -np.nan], [1, 0, 1], [1, 0, 2], [0, 1, 1], [2, 0, 1]]
    digests = [challengers._digest(np.array(column)) for column in columns]
    assert_array_equal([digests.index(digest) for digest in digests], [0, 0, 2, 3, 4, 5])
    assert challengers._digest(np.array([1, 0, 2], ">f4")) == digests[3]
