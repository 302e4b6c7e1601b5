import itertools
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import suprema as sp
from suprema import reference
from suprema.certify._means import bounds as slabwise

UNBOUNDED = {"method": "bootstrap", "support": (-np.inf, np.inf), "rng": 0}
VERBS = {
    "mean_interval": sp.mean_interval,
    "simultaneous_bounds": sp.simultaneous_bounds,
    "compare": lambda values, **options: sp.compare(values, 0.5, **options),
    "best_set": lambda values, **options: sp.best_set(values, higher_is_better=True, **options),
    "winner": lambda values, **options: sp.winner(values, higher_is_better=True, **options),
}


def assert_same(a, b, rtol=1e-9):
    for field in ("mean", "lower", "upper", "pvalues", "indices", "regret"):
        if hasattr(a, field):
            assert_allclose(getattr(a, field), getattr(b, field), rtol=rtol, atol=1e-13, err_msg=field)


@pytest.fixture
def sizes(rng):
    return rng.geometric(0.3, 60)


@pytest.fixture
def groups(rng, sizes):
    return rng.permutation(np.repeat(np.arange(len(sizes)), sizes))


@pytest.fixture
def values(rng, groups):
    return (rng.random((60, 1))[groups] + rng.random((len(groups), 4))) * [0.5, 0.48, 0.4, 0.2]


def group_means(values, groups):
    return pd.DataFrame(values).groupby(groups).mean().to_numpy()


def test_known_answer_for_unequal_groups():
    sizes = [1, 4, 2, 20]
    x, groups = np.repeat([1, 0.75, 0.5, 0.5], sizes), np.repeat(list("abcd"), sizes)
    result = sp.mean_interval(x, groups=groups, side="lower")
    assert (result.lower, result.upper, result.mean) == pytest.approx((0.1642275, 1, x.mean()), abs=1e-7)
    assert result.method == "weighted"
    assert sp.mean_interval(3 - 5 * x, groups=groups, side="upper", support=(-2, 3)).upper == pytest.approx(
        3 - 5 * 0.1642275, abs=1e-6
    )


@pytest.mark.parametrize("verb", VERBS)
def test_equal_groups_are_their_means(rng, verb):
    right, groups = rng.random((300, 4)) < [0.9, 0.85, 0.6, 0.5], np.arange(300) % 100
    assert_same(VERBS[verb](right, groups=groups), VERBS[verb](group_means(right, groups)))


def test_equal_groups_are_paired_by_their_means(values):
    values, groups = values[:120], np.arange(120) // 3
    means = group_means(values, groups)
    assert_same(sp.compare(values, values[:, 1], groups=groups), sp.compare(means, means[:, 1]), rtol=1e-6)


def test_unequal_groups_are_paired_by_the_weighted_bound(values, groups, sizes):
    result = sp.compare(values[:, 0], values[:, 2], groups=groups)
    z = (1 + group_means(values[:, 0] - values[:, 2], groups)[:, 0]) / 2
    assert result.mean[0] == pytest.approx((values[:, 0] - values[:, 2]).mean())
    assert result.lower[0] == pytest.approx(2 * reference.weighted_lower(z, sizes, math.log(40)) - 1)
    assert result.upper[0] == pytest.approx(1 - 2 * reference.weighted_lower(1 - z, sizes, math.log(40)))
    assert result.pvalues[0] == pytest.approx(2 * math.exp(reference.weighted_log_pvalue(z, sizes, 0.5)))


@pytest.mark.parametrize("side", ["lower", "upper"])
def test_a_limit_is_where_the_pvalue_reaches_alpha(values, groups, side):
    options = {"groups": groups, "side": side, "support": (-1, 2)}
    limit = getattr(sp.mean_interval(values[:, 0], **options), side)
    assert sp.compare(values[:, 0], limit, **options).pvalues[0] == pytest.approx(0.05, rel=1e-3)


def test_strata_give_the_macro_average(rng):
    strata = np.repeat(["law", "art", "math"], [200, 30, 70])
    right = rng.random(300) < np.repeat([0.9, 0.3, 0.6], [200, 30, 70])
    result = sp.mean_interval(right, strata=strata, side="lower")
    weights = np.repeat([1 / 200, 1 / 30, 1 / 70], [200, 30, 70])
    assert result.mean == pytest.approx(group_means(right, strata).mean())
    assert result.lower == pytest.approx(reference.weighted_lower(right * 1.0, weights, math.log(20)))


def test_equal_strata_never_get_the_bounds_for_identical_rows():
    """With one Bernoulli row among zeros, Clopper-Pearson misses more often than alpha."""
    x = np.arange(20) == 0
    assert sp.mean_interval(x, side="lower").lower > 0.05 / 20
    assert sp.mean_interval(x, side="lower", strata=np.arange(20) // 10).lower <= 0.05 / 20
    new, old = np.arange(20) < 5, np.arange(20) == 5
    chernoff = 1 / ((5 / 3) ** 5 / 3)  # the sign test gives 7 / 64
    found = sp.compare(new, old, side="lower", strata=np.arange(20), prespecified=True)
    assert found.pvalues[0] == pytest.approx(chernoff, rel=1e-5)


def test_unequal_groups_with_gaps_need_the_worst_case():
    groups = np.r_[np.zeros(1000), np.arange(1, 101)]
    scores = np.r_[np.full(1000, np.nan), np.ones(100)]  # the lost scores were zeros
    for verb in VERBS.values():
        with pytest.raises(ValueError, match="reweigh groups of unequal sizes"):
            verb(np.c_[scores, scores], groups=groups, nan_policy="omit")
    assert sp.mean_interval(scores, groups=groups, nan_policy="worst-case").lower < 100 / 1100


@pytest.mark.parametrize("kind", ["groups", "strata"])
def test_omitted_gaps_leave_each_column_its_own_rows(rng, values, groups, kind):
    values, groups = values[: len(values) // 10 * 10], groups[: len(values) // 10 * 10]
    labels = np.arange(len(values)) % 10 if kind == "groups" else groups % 3
    values[rng.random(values.shape) < 0.2] = np.nan
    values[:, 3] = np.nan
    result = sp.simultaneous_bounds(values, nan_policy="omit", **{kind: labels})
    for j in range(3):
        kept = ~np.isnan(values[:, j])
        alone = sp.mean_interval(values[kept, j], alpha=0.05 / 4, **{kind: labels[kept]})
        assert (result.mean[j], result.lower[j], result.upper[j]) == pytest.approx(
            (alone.mean, alone.lower, alone.upper)
        )
    assert_array_equal([result.mean[3], result.lower[3], result.upper[3], result.n_rows[3]], [np.nan, 0, 1, 0])
    assert 3 in sp.best_set(values, higher_is_better=True, nan_policy="omit", **{kind: labels}).indices


@pytest.mark.parametrize("kind", [None, "equal", "groups", "strata"])
def test_worst_case_fills_gaps_with_opposite_ends(rng, values, groups, kind):
    labels = {None: {}, "equal": {"groups": np.arange(150) // 2}}.get(kind, {kind: groups[:150]})
    values = values[:150]
    values[rng.random(values.shape) < 0.03] = np.nan
    low, high = np.nan_to_num(values, nan=0), np.nan_to_num(values, nan=1)
    result = sp.mean_interval(values, nan_policy="worst-case", **labels)
    assert_allclose(result.lower, sp.mean_interval(low, **labels).lower)
    assert_allclose(result.upper, sp.mean_interval(high, **labels).upper)
    if kind != "strata":
        assert_allclose(result.mean, np.nanmean(values, 0))
    paired = sp.compare(values[:, 0], values[:, 3], nan_policy="worst-case", **labels)
    cautious = sp.compare(low[:, 0], high[:, 3], **labels)
    assert_allclose([paired.lower, paired.pvalues], [cautious.lower, cautious.pvalues])
    assert_allclose(paired.upper, sp.compare(high[:, 0], low[:, 3], **labels).upper)


def test_worst_case_keeps_a_model_whose_timeouts_may_hide_its_lead():
    rows = np.arange(400)
    scores = {"slow": np.where(rows < 200, np.nan, rows % 2), "quick": (rows % 10 < 7) * 1.0}
    assert sp.best_set(scores, higher_is_better=True, nan_policy="omit").names == ("quick",)
    assert sp.best_set(scores, higher_is_better=True, nan_policy="worst-case").names == ("slow", "quick")


def test_worst_case_may_contradict_the_observed_macro_average():
    """The baseline is missing on most of one stratum, where it cannot have beaten a perfect score."""
    new, old = np.repeat([0, 1, 1, 0], [10, 990, 500, 500]), np.repeat([1, np.nan, 0], [10, 990, 1000])
    result = sp.compare(new, old, strata=np.arange(2000) // 1000, nan_policy="worst-case")
    assert result.mean[0] == pytest.approx(-0.25)
    assert result.upper[0] > 0.745


def test_worst_case_keeps_bools_two_valued():
    right = pd.array([True] * 17 + [None] * 3, "boolean")
    result = sp.mean_interval(right, nan_policy="worst-case", side="lower", support=(-5, 5))
    assert result.lower == pytest.approx(stats.beta.ppf(0.05, 17, 4))


@pytest.mark.parametrize("form", [np.asfortranarray, scipy.sparse.csr_array, scipy.sparse.csc_array, pl.DataFrame])
@pytest.mark.parametrize("kind", ["rows", "equal", "groups", "strata"])
def test_any_form_and_any_slabs_give_one_result(monkeypatch, values, groups, form, kind):
    values = values[:150] * (values[:150] > 0.2)
    special = {"rows": {"nan_policy": "worst-case"}, "equal": {"groups": np.arange(150) // 3}}
    labels = special.get(kind, {kind: groups[:150]})

    def results(table):
        return [verb(table, **labels) for verb in VERBS.values()] + [sp.compare(table, values[:, 0] / 2, **labels)]

    expected = results(values)
    monkeypatch.setattr(slabwise, "SLAB_ENTRIES", 1)
    for found, wanted in zip(results(form(values)), expected, strict=True):
        assert_same(found, wanted)
        assert repr(pickle.loads(pickle.dumps(found))) == repr(found)


@pytest.mark.parametrize(
    "form",
    [
        list,
        pa.array,
        pl.Series,
        pd.Categorical,
        lambda g: g.astype(str),
        lambda g: g.astype("datetime64[D]"),
        lambda g: pd.Series(g.astype(str), dtype="string"),
        lambda g: pa.array(g.astype(str)).dictionary_encode(),
        lambda g: [(k // 7, k % 7) for k in g],
        lambda g: pd.MultiIndex.from_arrays([g // 7, g % 7]),
    ],
)
def test_labels_in_any_container(values, groups, form):
    assert_array_equal(
        sp.mean_interval(values, groups=form(groups)).lower, sp.mean_interval(values, groups=groups).lower
    )


def test_labels_are_matched_by_index(values, groups):
    frame, shuffled = pd.DataFrame(values).rename_axis("id"), pd.Series(groups).sample(frac=1, random_state=0)
    assert_same(sp.mean_interval(frame, groups=shuffled), sp.mean_interval(values, groups=groups))
    with pytest.raises(ValueError, match="indexes of strata and x must have the same labels"):
        sp.mean_interval(frame, strata=shuffled.rename(lambda i: i + 1))


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [1, 2, 3]}, "groups has 3 labels, but .* has 4 rows"),
        ({"strata": [1] * 5}, "strata has 5 labels"),
        ({"groups": [1, None, 2, 2]}, "missing label at row 1"),
        ({"groups": np.array([1, 1, np.nan, 2])}, "missing label at row 2"),
        ({"groups": np.ma.array([1, 1, 2, 2], mask=[0, 0, 0, 1])}, "missing label at row 3"),
        ({"strata": pd.Series(["a", pd.NA, "b", "b"], dtype="string")}, "missing label at row 1"),
        ({"strata": pl.Series(["a", "a", None, "b"])}, "missing label at row 2"),
        ({"strata": pd.Categorical(list("aabb"), list("abc"))}, "stratum 'c' has no rows"),
        ({"strata": pl.Series(list("aabb"), dtype=pl.Enum(list("abc")))}, "stratum 'c' has no rows"),
        ({"groups": "repo"}, "pass the column of labels itself"),
        ({"groups": np.ones((4, 2))}, "must be 1-D"),
        ({"groups": [[1]] * 4}, "must hold labels"),
        ({"groups": [1, 1, 2, 2], "strata": [1, 1, 2, 2]}, "cannot be combined"),
        ({"n_tried": 1}, "n_tried is 1, but the table has 2 columns|unexpected keyword"),
        ({"n_tried": 2.5}, "must be an integer|unexpected keyword"),
    ],
)
def test_bad_input(verb, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        VERBS[verb](np.eye(4, 2), **options)


@pytest.mark.parametrize(
    ("verb", "options", "message"),
    [
        *(
            ("simultaneous_bounds", {"method": method} | option, "not proved with|needs every column")
            for method in ("anchored", "rademacher", "bootstrap")
            for option in ({"strata": np.arange(40) % 2}, {"n_tried": 9}, {"nan_policy": "worst-case"})
        ),
        ("simultaneous_bounds", {"method": "anchored", "groups": np.arange(40)}, "not proved with groups"),
        ("mean_interval", {"method": "gaffke", "groups": np.arange(40) % 7}, "groups of unequal sizes"),
        ("mean_interval", {"method": "gaffke", "strata": np.arange(40) % 2}, "not proved with strata"),
        ("mean_interval", {"method": "clopper-pearson", "groups": np.arange(40)}, "not proved with groups"),
        ("compare", {"method": "bootstrap", "groups": np.arange(40), "block_length": 2}, "cannot be combined"),
        ("compare", {"method": "bootstrap", "groups": np.arange(40) % 4}, "needs 8 groups, but there are 4"),
        ("compare", {"method": "bootstrap", "groups": np.arange(40).clip(0, 12)}, "are worth 1.0 equal ones"),
        ("compare", {"nan_policy": "worst-case", "support": (-np.inf, np.inf)}, "finite range"),
        ("winner", {"method": "softmax", "groups": np.arange(40)}, "no groups or strata"),
        ("winner", {"method": "simulated", "n_tried": 9}, "no n_tried"),
        ("winner", {"method": "softmax", "nan_policy": "worst-case"}, "complete rows"),
    ],
)
def test_unproved_combinations_are_refused(verb, options, message):
    with pytest.raises(ValueError, match=message):
        VERBS[verb](np.eye(40, 2, dtype=bool), **options)


def test_a_stratum_emptied_by_gaps_is_refused():
    scores = {"a": [1, 0, 1, 1], "b": [1, 0, None, None]}
    with pytest.raises(ValueError, match=r"stratum 'y' has no usable entry for column 1 \('b'\)"):
        sp.simultaneous_bounds(scores, strata=list("xxyy"), nan_policy="omit")


def test_n_tried_pays_for_the_columns_left_out(rng):
    right = rng.random((400, 50)) < np.linspace(0.9, 0.5, 50)
    whole = sp.simultaneous_bounds(right, method="union")
    for verb in (sp.simultaneous_bounds, sp.mean_interval):
        assert_allclose(verb(right[:, :5], n_tried=50).lower, whole.lower[:5])
    assert_allclose(sp.compare(right[:, :5], 0.5, n_tried=50).upper, sp.compare(right, 0.5).upper[:5])
    # The middle of the best five is near the top of all fifty.
    picked = sp.compare(right[:, :5], right[:, 2], n_tried=50)
    assert picked.all_pairs
    assert picked.upper[0] == pytest.approx(sp.compare(right[:, 0], right[:, 2], alpha=0.05 / 1225).upper[0], rel=1e-6)
    best = sp.winner(right[:, :5], higher_is_better=True, n_tried=50)
    assert (best.method, best.lower, best.upper) == pytest.approx(("union", whole.lower.max(), whole.upper.max()))
    rivals = np.delete(right[:, :5], best.index, axis=1)
    leads = sp.compare(rivals, right[:, best.index], side="upper", alpha=0.05 * 4 / 2450, prespecified=True).upper
    assert best.regret == pytest.approx(leads.max())


def test_known_answer_for_an_itemset():
    result = sp.mean_interval(np.arange(10_000) < 100, n_tried=2 * 3 * math.comb(1000, 2))
    assert (result.lower, result.upper) == pytest.approx((0.005354, 0.016777), abs=1e-6)


@pytest.mark.parametrize("options", [{}, {"groups": np.arange(30_000) * 2 // 3}])
@pytest.mark.parametrize("dtype", [bool, float])
def test_n_tried_may_be_too_large_for_a_float(dtype, options):
    x = (np.arange(30_000) < 27_000).astype(dtype) * (1 if dtype is bool else np.linspace(0.9, 1, 30_000))
    x, n_tried = x.astype(dtype), 2**2000
    huge, large = (sp.simultaneous_bounds(x, n_tried=count, **options) for count in (n_tried, 1e100))
    assert 0.6 < huge.lower[0] < large.lower[0] < large.upper[0] < huge.upper[0] < 1
    assert "10^602.1" in repr(huge)
    # The p-value underflows, which must not pass for evidence.
    near = sp.compare(x, float(huge.lower[0]) + 0.01, n_tried=n_tried, **options)
    assert (near.pvalues[0], near.lower[0]) == pytest.approx((1, -0.01))
    assert sp.compare(x, x[::-1], n_tried=n_tried, **options).lower[0] < 0
    assert sp.winner(x, higher_is_better=True, n_tried=2**20_000, **options).lower < huge.lower[0]


def test_coverage_of_picked_columns(rng):
    misses = np.zeros(2)
    for _ in range(150):
        right = rng.random((100, 200)) < 0.5
        top = right[:, np.argsort(-right.sum(0))[:3]]
        misses += [sp.simultaneous_bounds(top, alpha=0.3, side="lower", n_tried=k).lower.max() > 0.5 for k in (3, 200)]
    assert misses[0] > 140
    assert 5 < misses[1] <= 0.3 * 150


@pytest.mark.parametrize("sizes", [[5] * 10, [1, 1, 1, 2, 2, 3, 5, 8, 30, 100]])
@pytest.mark.parametrize("rate", [0.02, 0.1, 0.3])
def test_coverage_with_rare_bad_groups_by_enumeration(sizes, rate):
    """Each column is one outcome: which of the groups fail as a whole. The others pass as a whole."""
    good = np.array(list(itertools.product([False, True], repeat=10))).T
    chances = np.where(good, 1 - rate, rate).prod(0)
    groups = np.repeat(np.arange(10), sizes)
    limits = [sp.mean_interval(good[groups, j], alpha=0.2, side="lower", groups=groups).lower for j in range(1024)]
    assert chances[np.array(limits) > 1 - rate].sum() <= 0.2
    assert max(limits) > 0.45


def test_coverage_with_ten_samples_of_each_question(rng):
    questions, misses = np.repeat(np.arange(100), 10), np.zeros(2)
    for _ in range(200):
        right = rng.random((1000, 20)) < rng.beta(0.2, 0.2, (100, 20))[questions]
        for k, groups in enumerate([None, questions]):
            result = sp.simultaneous_bounds(right, alpha=0.3, groups=groups)
            misses[k] += result.lower.max() > 0.5 or result.upper.min() < 0.5
    assert misses[0] > 190
    assert 15 < misses[1] <= 0.3 * 200


def test_the_bootstrap_flips_whole_groups(rng):
    means, groups = rng.normal(size=(50, 6)), np.repeat(np.arange(50), 4)
    grouped = sp.compare(means[groups], means[groups, 0].copy(), groups=groups, **UNBOUNDED)
    assert_same(grouped, sp.compare(means, means[:, 0].copy(), block_length=1, **UNBOUNDED))


def test_the_bootstrap_has_the_cluster_robust_width(rng):
    groups = np.repeat(np.arange(400), rng.geometric(0.2, 400))
    x = rng.normal(size=400)[groups] + rng.normal(size=len(groups))
    result = sp.simultaneous_bounds(np.column_stack([x, np.full(len(x), 0.1)]), groups=groups, **UNBOUNDED)
    error = np.linalg.norm(np.bincount(groups, x - x.mean())) / len(x)
    assert result.mean[0] == pytest.approx(x.mean())
    assert result.upper[0] - result.lower[0] == pytest.approx(2 * 1.96 * error, rel=0.08)
    assert result.upper[1] == np.inf


def test_the_bootstrap_allows_for_a_few_large_groups(rng):
    """Counted as forty units, these groups would miss about three times as often."""
    groups, misses = np.repeat(np.arange(40), [1] * 30 + [20] * 10), 0
    for seed in range(300):
        x = rng.normal(size=(40, 5))[groups]
        result = sp.compare(x, 0.0, groups=groups, n_draws=256, **UNBOUNDED | {"rng": seed})
        missed = (result.lower > 0) | (result.upper < 0)
        assert missed.any() == (result.pvalues.min() <= 0.05)
        misses += missed.any()
    assert 5 < misses < 30


def test_the_bootstrap_gains_from_copies_with_unequal_groups(values, groups):
    copies = np.repeat(values[:, :1], 30, axis=1)
    found = sp.simultaneous_bounds(copies, groups=groups, method="bootstrap", rng=0)
    assert found.lower[0] == pytest.approx(sp.mean_interval(values[:, 0], groups=groups).lower)
    assert 3 not in sp.best_set(values, higher_is_better=True, groups=groups, method="bootstrap", rng=0).indices
