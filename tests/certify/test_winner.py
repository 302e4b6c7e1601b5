import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import FORMS, assert_rate_at_most
from scipy import stats

import suprema as sp
from suprema import reference

METHODS = ("softmax", "simulated", "union")


def rows(patterns, counts):
    return np.repeat(np.array(patterns, dtype=bool), counts, axis=0)


def best(values, **options):
    return sp.winner(values, **{"higher_is_better": True, "side": "lower"} | options)


def clopper_pearson(n, n_errors, level):
    return stats.beta.ppf(level, n - n_errors, n_errors + 1)


PAIRS = [(1, 1), (1, 0), (0, 1), (0, 0)]
TWO_MODELS = rows(PAIRS, [60, 25, 5, 10])
COPIES = np.tile(rows([[1], [0]], [90, 10]), 1000)


@pytest.mark.parametrize(
    ("values", "method", "expected"),
    [
        (TWO_MODELS, "softmax", 0.774284708),
        (TWO_MODELS, "union", 0.764692500),
        (rows([(1, 1, 0)], [20]), "softmax", 0.769856073),
        (COPIES, "softmax", 0.728261164),
    ],
)
def test_known_lower_limits(values, method, expected):
    assert best(values, method=method).lower == pytest.approx(expected, abs=1e-9)


def test_known_simulated_limit():
    limits = [best(COPIES, rng=seed).lower for seed in range(30)]
    assert np.mean(limits) == pytest.approx(0.8270, abs=0.0012)
    assert 0.001 < np.std(limits) < 0.003


def test_the_hopeful_limit_needs_no_correction():
    result = best(TWO_MODELS, side="upper")
    assert (result.lower, result.upper) == (0, pytest.approx(0.905205988, abs=1e-9))
    both = best(TWO_MODELS, side="two-sided", alpha=0.1)
    assert (both.lower, both.upper) == pytest.approx((0.774284708, 0.905205988), abs=1e-9)


def test_the_upper_limit_may_be_a_rivals():
    values = np.column_stack([np.full(40, 0.52), np.arange(40) % 2])
    result = best(values, side="upper")
    assert result.index == 0
    assert result.upper == pytest.approx(sp.mean_interval(values[:, 1], side="upper").upper)
    assert result.upper > sp.mean_interval(values[:, 0], side="upper").upper


def test_regret_is_the_largest_paired_limit(rng):
    exact = 1 - reference.gaffke_lower(np.repeat([2.0, 1, 0], [15, 75, 10]), np.log(20))
    assert exact <= best(rows(PAIRS, [60, 15, 10, 15])).regret <= exact + 0.001
    values = rng.random((80, 5))
    result = best(values)
    rivals = np.delete(values, result.index, axis=1)
    paired = sp.compare(rivals, values[:, result.index].copy(), side="upper", prespecified=True)
    assert result.regret == pytest.approx(paired.upper.max())


@pytest.mark.parametrize("method", METHODS)
def test_one_column_needs_no_correction(method):
    result = best(TWO_MODELS[:, :1], method=method)
    assert (result.lower, result.regret) == (pytest.approx(clopper_pearson(100, 15, 0.05)), 0)
    assert best(np.zeros((9, 3), dtype=bool), method=method).lower == 0


@pytest.mark.parametrize("method", ["softmax", "simulated"])
@pytest.mark.parametrize("alpha", [1e-12, 0.05, 0.4])
@pytest.mark.parametrize("rate", [0.02, 0.5, 0.999])
def test_weighted_limits_lie_between_the_floor_and_no_correction(rng, method, alpha, rate):
    values = rng.random((150, 7)) < rate
    n_errors = 150 - values.sum(0).max()
    lower = best(values, method=method, alpha=alpha, rng=rng).lower
    floor, top = clopper_pearson(150, n_errors, np.array([0.2 * alpha / 7, alpha]))
    assert floor - 1e-9 <= lower <= top


@pytest.mark.parametrize("method", METHODS)
def test_the_least_alpha(method):
    assert 0 <= best(TWO_MODELS, method=method, alpha=1e-300, rng=0).lower < 0.001


@pytest.mark.parametrize("method", METHODS)
def test_losses_and_other_supports_mirror_scores(rng, method):
    right = rng.random((200, 6)) < np.linspace(0.6, 0.8, 6)
    scores = sp.winner(right, higher_is_better=True, method=method, rng=1)
    losses = sp.winner(4 - right, higher_is_better=False, support=(3, 4), method=method, rng=1)
    assert losses.index == scores.index
    assert (4 - losses.upper, 4 - losses.lower, losses.regret) == pytest.approx(
        (scores.lower, scores.upper, scores.regret), abs=1e-6
    )


@pytest.mark.parametrize("form", FORMS)
def test_any_container_gives_the_same_answer(rng, form):
    right = (rng.random((130, 5)) < 0.7).astype(np.int32)
    options = {"method": "simulated", "support": "binary", "rng": 3}
    assert best(FORMS[form](right), **options).lower == best(right, **options).lower


def test_auto_looks_only_at_the_shape_and_the_declaration(monkeypatch):
    assert best(COPIES[:, :99]).method == "softmax"
    assert best(COPIES[:, :100]).method == "simulated"
    assert best(COPIES.astype(float)).method == "union"
    assert best(COPIES.astype(float), support="binary").method == "simulated"
    assert best(COPIES, nan_policy="omit").method == "union"
    assert best({"a": [True, False], "b": [0.0, 1.0]}).method == "union"
    monkeypatch.setattr("suprema.certify._means.winner.MOST_SIMULATED_ENTRIES", COPIES.size - 1)
    assert best(COPIES).method == "softmax"


@pytest.mark.parametrize("method", ["softmax", "simulated"])
def test_weights_are_refused_where_they_are_not_proved(method):
    with pytest.raises(ValueError, match="two-valued"):
        best(TWO_MODELS.astype(float), method=method)
    with pytest.raises(ValueError, match="complete"):
        best(TWO_MODELS, method=method, nan_policy="omit")


def test_gaps():
    values = np.array([[np.nan, 0.9, 0.2], [np.nan, np.nan, 0.4]] * 30)
    result = best(values, nan_policy="omit", side="two-sided")
    assert (result.index, result.upper, result.regret) == (1, 1, 1)  # the empty column could be perfect
    assert result.lower == sp.simultaneous_bounds(values, nan_policy="omit").lower[1]
    with pytest.raises(ValueError, match="every entry of values is missing"):
        best(values[:, :1], nan_policy="omit")


def test_the_result_names_the_winner_and_warns_of_the_seed():
    result = best(pd.DataFrame(TWO_MODELS[:, ::-1], columns=["old", "<new>"]), method="simulated")
    assert (result.index, result.name) == (1, "<new>")
    assert "averages over the seed" in repr(pickle.loads(pickle.dumps(result)))
    assert "&lt;new&gt;" in result._repr_html_()
    assert "seed" not in repr(best(TWO_MODELS))


@pytest.mark.parametrize(
    ("method", "n", "m", "n_seeds"), [("softmax", 9, 2, 1), ("softmax", 4, 3, 1), ("simulated", 5, 2, 4)]
)
def test_coverage_by_enumeration(rng, method, n, m, n_seeds):
    """Every table, weighed under 4,000 populations."""
    alpha, patterns = 0.4, np.array(list(itertools.product([0, 1], repeat=m)))
    tables = itertools.combinations_with_replacement(range(2**m), n)
    counts = np.array([np.bincount(table, minlength=2**m) for table in tables] * n_seeds)
    results = [best(rows(patterns, each), method=method, alpha=alpha, rng=rng) for each in counts]
    index, lower, regret = (np.array([getattr(r, name) for r in results]) for name in ("index", "lower", "regret"))
    upper = np.array([best(rows(patterns, each), alpha=alpha, side="upper").upper for each in counts])

    laws = np.vstack([rng.dirichlet(np.full(2**m, spread), 2000) for spread in (0.3, 2)])
    orders = math.factorial(n) / np.prod(np.vectorize(math.factorial)(counts), axis=1)
    chances = orders * np.exp(np.log(laws + 1e-300) @ counts.T) / n_seeds
    np.testing.assert_allclose(chances.sum(1), 1)
    means = laws @ patterns
    own, top = means[:, index], means.max(1, keepdims=True)
    for misses in (lower > own, upper < top, regret < top - own):
        assert (chances * misses).sum(1).max() <= alpha
    assert (chances * (lower > own)).sum(1).max() > alpha / 5  # so a limit of 0 would not pass


def equal_and_independent(rng):
    means = np.full(40, 0.7)
    return rng.random((120, 40)) < means, means


def near_copies(rng):
    flips = rng.random((120, 40)) < 0.01
    return (rng.random((120, 1)) < 0.7) ^ flips, np.full(40, 0.7 * 0.99 + 0.3 * 0.01)


def leaders_and_crowd(rng):
    means = np.where(np.arange(40) < 3, 0.76, 0.7)
    return rng.random((120, 40)) < means, means


@pytest.mark.parametrize("method", ["softmax", "simulated"])
@pytest.mark.parametrize("population", [equal_and_independent, near_copies, leaders_and_crowd])
def test_coverage_by_simulation(rng, method, population):
    alpha, misses, uncorrected_misses = 0.4, [], []
    for _ in range(150):
        values, means = population(rng)
        result = best(values, method=method, alpha=alpha, rng=rng)
        misses.append(result.lower > means[result.index])
        uncorrected_misses.append(clopper_pearson(120, 120 - values.sum(0).max(), alpha) > means[result.index])
    assert_rate_at_most(misses, alpha)
    assert np.mean(uncorrected_misses) > alpha  # the population does tempt


@pytest.mark.parametrize("nan_policy", ["worst-case", "omit"])
@pytest.mark.parametrize("higher", [True, False])
def test_one_success_among_timeouts_does_not_win(nan_policy, higher):
    right = np.array([[1.0] + [np.nan] * 99, [1] * 80 + [0] * 20, [np.nan] * 100]).T
    found = sp.winner(right if higher else 1 - right, higher_is_better=higher, nan_policy=nan_policy)
    assert (found.index, found.mean) == (1, pytest.approx(0.8 if higher else 0.2))
