import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from helpers import assert_rate_at_most

import suprema as sp


def test_sample_size():
    assert sp.sample_size(0.05, alpha=0.05 / 30, n_functions=1000, side="upper") == 2661
    assert sp.sample_size(0.2, support=(-1, 1)) == sp.sample_size(0.1) == 185
    n = sp.sample_size(0.1, vc_dimension=3)
    assert 2 * sp.inequalities.vc_rademacher(n, 3) + np.sqrt(np.log(40) / 2 / n) == pytest.approx(0.1, abs=1e-4)
    assert sp.sample_size(0.1, vc_dimension=3, n_functions=10**999) == n


@pytest.mark.parametrize("form", [np.asarray, np.float32, scipy.sparse.csr_array])
def test_rare_items_need_few_rows(rng, form):
    rates, drawn = np.linspace(0, 0.05, 100), []

    def draw(n):
        drawn.append(n)
        return form(rng.random((n, 100)) < rates)

    result = sp.progressive_sample(draw, 0.01)
    assert result.converged
    assert sum(drawn) == result.n_samples <= 0.4 * sp.sample_size(0.01, n_functions=100)
    assert ((result.bounds.lower <= rates) & (rates <= result.bounds.upper)).all()
    assert result.stages[-2].width > 0.01 >= result.width
    assert result.n_samples < 1.16 * result.stages[-2].n_samples


@pytest.mark.parametrize("rate", [0.01, 0.5])
def test_coverage_after_stopping(rng, rate):
    runs = [sp.progressive_sample(lambda n: rng.random((n, 3)) < rate, 0.08, alpha=0.3) for _ in range(200)]
    assert all(run.converged and sum(stage.alpha for stage in run.stages) <= 0.3 + 1e-12 for run in runs)
    assert_rate_at_most([((run.bounds.lower > rate) | (run.bounds.upper < rate)).any() for run in runs], 0.3)


@pytest.mark.parametrize("budget", [1, 500])
def test_budget_comes_first(rng, budget):
    result = sp.progressive_sample(lambda n: 10 * rng.random(n), 0.001, support=(0, 10), max_samples=budget)
    assert (result.n_samples, result.converged) == (budget, False)
    assert result.width > 0.001
    assert "not reached" in repr(result)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda n: np.zeros((3, n)), "must return 32 rows"),
        (lambda n: np.zeros((n, 1 + (n > 32))), "same 1 columns"),
        (lambda n: np.zeros(n, int if n == 32 else float), "one dtype"),
        (lambda n: np.full(n, 2), "outside the support"),
        (np.eye(2), "function"),
    ],
)
def test_bad_draw(draw, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sp.progressive_sample(draw, 0.01)


@pytest.mark.parametrize("alpha", [0.5, 0.05, 1e-12])
@pytest.mark.parametrize("epsilon", [0.3, 0.1, 0.02])
@pytest.mark.parametrize("dtype", [bool, float])
def test_the_last_stage_is_enough_for_any_rate(rng, dtype, epsilon, alpha):
    result = sp.progressive_sample(
        lambda n: (rng.random((n, 1)) < np.linspace(0, 1, 301)).astype(dtype), epsilon, alpha=alpha
    )
    assert result.converged
    assert result.n_samples <= sp.sample_size(epsilon, alpha=alpha / 2, n_functions=301)


def test_columns_are_matched_by_name():
    def draws(shuffled):
        rng, orders = np.random.default_rng(0), np.random.default_rng(1)

        def draw(n):
            rows = pd.DataFrame(rng.random((n, 3)) < [0.8, 0.2, 0.5], columns=["good", "bad", "fair"])
            return rows[orders.permutation(rows.columns)] if shuffled else rows

        return sp.progressive_sample(draw, 0.05).bounds.to_frame().sort_index()

    assert draws(True).equals(draws(False))
    with pytest.raises(ValueError, match="missing: 'a'; not expected: 'b'"):
        sp.progressive_sample(lambda n: pd.DataFrame({"a" if n == 32 else "b": np.zeros(n)}), 0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_draw_that_repeats_itself_is_refused(rng, seed):
    rows, calls = pd.DataFrame(rng.random((5000, 2))), iter(range(999))
    for draw in [
        lambda n: rows.sample(n, replace=True, random_state=seed),
        lambda n: rows[0].sample(n, replace=True, random_state=seed) < 0.05,
        lambda n: rows.sample(n, replace=True, random_state=seed + next(calls) % 3),
        lambda n: np.random.default_rng(seed).random((4, n)).T,  # only the first column repeats
        lambda n: np.random.default_rng(seed).random((n, 300)) < 0.01,
        lambda n: scipy.sparse.csr_array(np.random.default_rng(seed).random((n, 300)) < 0.01),
        rows.head,
    ]:
        with pytest.raises(ValueError, match=r"same rows as an earlier batch.*outside draw"):
            sp.progressive_sample(draw, 0.02)


def test_rows_that_match_by_chance_pass(rng):
    for draw in [
        lambda n: np.full((n, 2), 0.3),
        lambda n: rng.random((n, 2)) < 0.005,
        lambda n: rng.integers(0, 3, n) / 2,
        lambda n: np.arange(n) < rng.binomial(n, 0.3),
    ]:
        assert all(sp.progressive_sample(draw, epsilon).converged for epsilon in [0.2, 0.04] * 10)
