import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy import special, stats

import suprema as sp
from suprema.certify._multiple import holm
from suprema.certify._risk import fallback

METHODS = ["holm", "monotone", "fallback"]


@pytest.mark.parametrize("dtype", [bool, int, float])
@pytest.mark.parametrize("method", METHODS)
def test_known_binomial_pvalue(dtype, method):
    result = sp.control_risk((np.arange(100) < 7).astype(dtype), 0.15, method=method)
    assert result.certified is True
    assert result.pvalues == pytest.approx(0.01216519, rel=1e-6)
    assert result.mean == pytest.approx(0.07)


def test_neither_of_fallback_and_holm_contains_the_other():
    pvalues, equal = np.array([0.001, 0.04, 0.07, 0.2]), np.full(4, 0.25)
    assert (fallback(pvalues, equal) <= 0.1).tolist() == [True, True, True, False]
    assert (holm(pvalues, 4) <= 0.1).tolist() == [True, False, False, False]
    pvalues = np.array([0.03, 0.2, 0.5, 0.001])
    assert not fallback(pvalues, equal)[0] <= 0.1 and holm(pvalues, 4)[0] <= 0.1


def test_adjusted_pvalues_agree_with_the_fallback_procedure_at_every_alpha(rng):
    for _ in range(200):
        m = rng.integers(1, 9)
        pvalues = rng.random(m) ** 4 * (rng.random(m) < 0.9)
        shares = rng.multinomial(6, np.full(m, 1 / m)) / 6
        adjusted = fallback(pvalues, shares)
        for alpha in rng.random(8):
            level, expected = 0.0, [False]
            for p, share in zip(pvalues, shares, strict=True):
                level = alpha * share + (level if expected[-1] else 0)
                expected.append(level > 0 and p <= level)
            assert (adjusted <= alpha).tolist() == expected[1:]


def miss_rate(rows, chances, n, target, **options):
    """The exact probability that n draws from `rows` certify a column whose risk is above the target."""
    rows, chances = np.array(rows, float), np.array(chances)
    unsafe = chances @ np.nan_to_num(rows) / (chances @ ~np.isnan(rows)) > target
    total = 0.0
    for drawn in itertools.combinations_with_replacement(range(len(rows)), n):
        if sp.control_risk(rows[list(drawn)], target, **options).certified[unsafe].any():
            total += stats.multinomial.pmf(np.bincount(drawn, minlength=len(rows)), n, chances)
    return total


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("rows", "chances", "target"),
    [
        # No column is monotone in another, so testing each at alpha would miss far more often.
        ([[0, 1, 1], [1, 0, 1], [1, 1, 0]], [1 / 3] * 3, 0.66),
        ([[0, 0, 0], [0, 0.5, 0.52], [0.4, 1, 1]], [0.45, 0.1, 0.45], 0.499),
    ],
)
def test_coverage_by_enumeration(method, rows, chances, target):
    rates = [miss_rate(rows, chances, n, target, method=method, alpha=0.4) for n in (1, 2, 5, 9)]
    assert max(rates) <= 0.4
    assert max(rates) > 0.1


@pytest.mark.parametrize("method", ["holm", "fallback"])
def test_coverage_of_a_conditional_risk_whose_gaps_depend_on_the_loss(method):
    rows = [[0, np.nan], [1, 1], [0, 0], [np.nan, 1]]
    options = {"method": method, "alpha": 0.4, "nan_policy": "omit"}
    assert 0.1 < max(miss_rate(rows, [0.2, 0.4, 0.3, 0.1], n, 0.44, **options) for n in (3, 7)) <= 0.4


def test_gaps_give_the_risk_of_the_rows_present_and_an_empty_column_is_not_certified():
    losses = np.full((300, 2), np.nan)
    losses[:100, 0] = np.arange(100) < 7
    result = sp.control_risk(losses, 0.15, nan_policy="omit")
    np.testing.assert_allclose(result.raw_pvalues, [0.01216519, 1], rtol=1e-6)
    assert result.certified_columns == [0] and result.n_rows.tolist() == [100, 0]
    assert "conditional" in repr(result) and "depend on its value" not in repr(result)


def test_monotone_spends_nothing_on_more_columns(rng):
    losses = rng.random((500, 1)) * np.linspace(0.1, 0.5, 30)
    result = sp.control_risk(losses, 0.15, method="monotone")
    assert result.certified.tolist() == [sp.control_risk(column, 0.15).certified for column in losses.T]
    assert result.certified.sum() > sp.control_risk(losses, 0.15).certified.sum()
    assert "falls" not in repr(result)


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, scipy.sparse.csc_array, lambda x: 0.5 * x])
def test_monotone_tests_the_running_maxima(rng, form):
    losses = rng.random((400, 5)) < 0.03
    result = sp.control_risk(form(losses), 0.1, method="monotone")
    expected = sp.control_risk(form(np.maximum.accumulate(losses, axis=1)), 0.1, method="monotone")
    np.testing.assert_allclose(result.pvalues, expected.pvalues, rtol=1e-6)
    np.testing.assert_allclose(result.mean, np.ravel(form(losses).mean(axis=0)))
    assert "running maxima" in repr(result)


@pytest.mark.parametrize("n", [10, 60, 300, 5000])
def test_pvalues_are_at_most_hoeffding_bentkus(rng, n):
    for a in (0.01, 0.3, 5):
        losses = rng.beta(a, a * np.linspace(4, 12, 20), (n, 20))
        mean = losses.mean(axis=0)
        capped = np.minimum(mean, 0.2)
        hoeffding = np.exp(-n * (special.rel_entr(capped, 0.2) + special.rel_entr(1 - capped, 0.8)))
        rival = np.minimum(hoeffding, np.e * stats.binom.cdf(np.ceil(n * mean), n, 0.2))
        assert (sp.control_risk(losses, 0.2).raw_pvalues <= rival * (1 + 1e-6) + 1e-280).all()


def test_the_target_is_on_the_scale_of_the_support(rng):
    losses = rng.random((80, 3)) * [0.5, 0.7, 1]
    moved = sp.control_risk(10 * losses - 2, 2, support=(-2, 8))
    np.testing.assert_allclose(moved.pvalues, sp.control_risk(losses, 0.4).pvalues, rtol=1e-5)


def test_shares_are_matched_by_label():
    losses = pd.DataFrame(np.arange(100)[:, None] < [50, 0], columns=["bad", "good"])
    assert sp.control_risk(losses, 0.1, method="fallback", shares=[1, 0]).certified_columns == []
    shares = pd.Series({"good": 1.0, "bad": 0.0})
    assert sp.control_risk(losses, 0.1, method="fallback", shares=shares).certified_columns == ["good"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": 0}, "target must be above 0 and below 1"),
        ({"target": 5}, "target must be above 0 and below 1"),
        ({"method": "monotone", "nan_policy": "omit"}, "not monotone"),
        ({"nan_policy": "worst-case"}, "nan_policy must be one of"),
        ({"shares": [0.5, 0.5]}, 'for method="fallback"'),
        ({"method": "fallback", "shares": [0.5, 0.6]}, "add up to 1"),
        ({"method": "fallback", "shares": [1.5, -0.5]}, "from 0 to 1"),
        ({"method": "fallback", "shares": [1]}, "one entry for each"),
        ({"losses": [[0, np.nan]]}, "NaN or missing entry at row 0, column 1"),
        ({"losses": [[0, -1]], "method": "monotone"}, "outside the support"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        sp.control_risk(**{"losses": np.zeros((5, 2)), "target": 0.1} | options)


def test_plot_separates_certified_columns_and_keeps_names_as_text():
    from matplotlib.figure import Figure

    result = sp.control_risk({r"$\bad$": [0] * 100, "lax": [0, 1] * 50}, 0.1)
    ax = sp.plot.risks(result, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    assert [list(line.get_ydata()) for line in ax.lines] == [[0], [0.5], [0.1, 0.1]]
