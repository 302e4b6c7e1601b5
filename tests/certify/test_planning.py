import numpy as np
import pandas as pd
import pytest
from scipy import stats

import suprema as sp
from suprema.certify import _planning as power


def test_known_answer():
    assert sp.rows_to_detect(0.02, disagreement=0.1) == 2043
    assert sp.rows_to_detect(0.02, disagreement=0.1, alpha=0.025, side="lower", prespecified=True) == 2043
    assert sp.rows_to_detect(0.02, disagreement=0.1, side="lower") == 2043
    assert sp.rows_to_detect(0.02, disagreement=0.1, alpha=0.5, n_comparisons=4) == 2043  # 20 ordered pairs
    assert sp.rows_to_detect(0.02, disagreement=0.1, alpha=0.5, n_comparisons=10, prespecified=True) == 2043
    assert sp.rows_to_detect(2, disagreement=0.1, support=(0, 100)) == 2043


def exact_power_of_compare(n, difference, disagreement, margin=0):
    wins, losses = np.array([(w, k) for w in range(n + 1) for k in range(n + 1 - w)]).T
    rates = [(disagreement + difference) / 2, (disagreement - difference) / 2, 1 - disagreement]
    chances = stats.multinomial.pmf(np.column_stack([wins, losses, n - wins - losses]), n, rates)
    total, row = 0.0, np.arange(n)
    for w, k, chance in zip(wins, losses, chances, strict=True):
        if w - k > -margin * n and chance > 1e-7:
            total += chance * (sp.compare(row < w, (w <= row) & (row < w + k)).lower[0] > -margin)
    return total


def test_compare_has_the_power_and_not_with_a_row_fewer():
    n = sp.rows_to_detect(0.4, disagreement=0.5)
    assert exact_power_of_compare(n - 1, 0.4, 0.5) < 0.8 <= exact_power_of_compare(n, 0.4, 0.5)


@pytest.mark.parametrize(("difference", "disagreement"), [(0, 0.2), (-0.05, 0.1), (0.1, 0.6)])
def test_compare_has_the_power_to_show_a_margin(difference, disagreement):
    n = sp.rows_to_detect(difference, margin=0.25, disagreement=disagreement)
    powers = [exact_power_of_compare(rows, difference, disagreement, 0.25) for rows in (n - 1, n)]
    assert powers[0] < 0.8 <= powers[1]


def test_known_answers_with_a_margin():
    """Models that never disagree have K = (1 - margin)^n."""
    assert sp.rows_to_detect(0, margin=2, disagreement=0, support=(0, 100)) == 183  # ln 0.025 / ln 0.98 is 182.6
    normal = (stats.norm.ppf(0.975) + stats.norm.ppf(0.8)) ** 2 * 0.2 / 0.003**2
    assert sp.rows_to_detect(-0.001, margin=0.004, disagreement=0.2) == pytest.approx(normal, rel=0.02)


def test_power_to_show_a_margin_on_real_scores(rng):
    def scores(n):
        return 0.5 + rng.uniform(-0.3, 0.3, (n, 2))

    n = sp.rows_to_detect(0, margin=0.05, pilot=scores(10**4))
    assert 0.75 < np.mean([sp.compare(*scores(n).T).lower[0] > -0.05 for _ in range(600)]) < 0.87


@pytest.mark.parametrize(
    ("difference", "margin", "message"),
    [(-0.1, 0.1, "above -0.1"), (0, -1, "margin must"), (0, 1, "nothing to show"), (-0.3, 0.4, "at least 0.3")],
)
def test_margins_that_are_refused(difference, margin, message):
    with pytest.raises(ValueError, match=message):
        sp.rows_to_detect(difference, margin=margin, disagreement=0.2)


def test_extremes():
    assert sp.rows_to_detect(1) == 6  # the first n with 2^-n below 0.025
    assert sp.rows_to_detect(1, alpha=2.5 * 2.0**-300) == 300
    assert sp.rows_to_detect(0.1) > sp.rows_to_detect(0.1, disagreement=0.9)
    normal = (stats.norm.ppf(0.975) + stats.norm.ppf(0.8)) ** 2 * 0.2 / 1e-4**2
    assert sp.rows_to_detect(1e-4, disagreement=0.2) == pytest.approx(normal, rel=1e-3)


def test_sampling_the_counts_changes_next_to_nothing(monkeypatch):
    sampled = power.two_valued_power(10**6, 0.0015, 0.3, 0.025)
    monkeypatch.setattr(power, "MOST_TERMS", 10**6)
    assert sampled == pytest.approx(power.two_valued_power(10**6, 0.0015, 0.3, 0.025), abs=1e-5)


def test_a_two_valued_pilot_gives_its_disagreement():
    pilot = pd.DataFrame(np.repeat([[1, 1], [1, 0], [0, 1]], [90, 3, 7], axis=0), columns=["a", "b"])
    assert sp.rows_to_detect(0.02, pilot=pilot) == 2043
    assert sp.rows_to_detect(0.2, pilot=pilot) == sp.rows_to_detect(0.2, disagreement=0.2)
    assert sp.rows_to_detect(0.02, pilot=pilot.astype(float)) == pytest.approx(2043, rel=0.03)


NOISE = {
    "uniform": lambda rng, shape: rng.uniform(-0.3, 0.3, shape),
    "narrow": lambda rng, shape: rng.uniform(-0.02, 0.02, shape),
    "mostly ties": lambda rng, shape: rng.uniform(-0.4, 0.4, shape) * (rng.random(shape) < 0.2),
    "skewed": lambda rng, shape: 0.5 * (rng.beta(0.5, 4.5, shape) - 0.1),
}


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize(("difference", "wanted"), [(0.02, 0.8), (0.04, 0.5)])
def test_power_on_real_scores(rng, noise, difference, wanted):
    pilot = np.column_stack([0.5 + NOISE[noise](rng, 20_000), np.full(20_000, 0.5)])
    n = sp.rows_to_detect(difference, pilot=pilot, power=wanted)

    def simulated_power(n_rows):
        trials = 0.5 + difference + NOISE[noise](rng, (400, n_rows))
        return np.mean([sp.compare(column, np.full(n_rows, 0.5)).pvalues[0] <= 0.05 for column in trials])

    assert simulated_power(n) > wanted - 0.06  # the simulation's standard error is at most 0.025
    assert simulated_power(int(0.8 * n)) < wanted


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"difference": 0}, "above 0"),
        ({"difference": 2}, "units of the scores"),
        ({"difference": 1e-9}, "the limit"),
        ({"disagreement": 0.01}, "disagree on at least 0.02"),
        ({"disagreement": 0.1, "pilot": np.eye(2)}, "not both"),
        ({"pilot": np.eye(3)}, "two columns"),
        ({"pilot": np.ones((9, 2))}, "same amount"),
        ({"pilot": 2 * np.eye(2)}, "outside the support"),
        ({"pilot": [[0, np.nan], [1, 0]]}, "missing"),
        ({"power": 80}, "below 1"),
        ({"alpha": 1e-200}, "at least 1e-100"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        sp.rows_to_detect(**{"difference": 0.02} | options)


def test_the_plan_for_many_models_has_its_power_under_the_default_of_compare(rng):
    n, found = sp.rows_to_detect(0.1, disagreement=0.2, n_comparisons=19), []
    for _ in range(300):
        change = rng.choice([1, -1, 0], n, p=[0.15, 0.05, 0.8])
        values = np.column_stack([change > 0, *[change < 0] * 19])
        found.append(sp.compare(values, values[:, -1]).lower[0] > 0)
    assert 0.73 < np.mean(found) < 0.87


@pytest.mark.parametrize(
    ("epsilon", "options"), [(0.02, {}), (0.1, {"side": "lower"}), (0.05, {"n_functions": 30}), (0.6, {"alpha": 0.5})]
)
def test_a_binary_sample_is_as_large_as_its_interval_needs(epsilon, options):
    n_limits = options.get("n_functions", 1) * (1 if "side" in options else 2)

    def widest(n):
        counts = np.arange(n)
        return (stats.beta.isf(options.get("alpha", 0.05) / n_limits, counts + 1, n - counts) - counts / n).max()

    n = sp.sample_size(epsilon, support="binary", **options)
    assert widest(n) <= epsilon < widest(n - 1) * 1.0001


def test_a_large_binary_sample_is_planned_in_closed_form():
    assert 960_365 < sp.sample_size(0.001, support="binary") < 0.53 * sp.sample_size(0.001)
    assert sp.sample_size(1e-50, support="binary", n_functions=10**400) < sp.sample_size(1e-50, n_functions=10**400)
    assert sp.sample_size(0.1, support="binary", vc_dimension=3) == sp.sample_size(0.1, vc_dimension=3)
