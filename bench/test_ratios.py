"""Ratios, differences of F1, audits and grouped quantiles"""

import numpy as np
import pytest
from agreement import close
from racing import Calls, Job, races, sized
from rivals.ratios import cluster_bootstrap, delta_method, f1_bootstrap, f1_delta_method, hypergeometric_limits
from sklearn.metrics import balanced_accuracy_score

import suprema as sp

WORDS = {"support": (0, 30), "denominator_support": (1, 30), "part_of_whole": True}


def errors_and_words(rng, n, m=1, rate=0.25):
    words = rng.integers(1, 31, n)
    return 1.0 * rng.binomial(words[:, None], rng.beta(8 * rate, 8 * (1 - rate), (n, m))), 1.0 * words


def clicks_and_views(rng, n):
    views = rng.integers(1, 11, n)
    return 1.0 * rng.binomial(views, rng.beta(1, 4, n))[:, None], 1.0 * views


def two_classifiers(rng, n):
    labels, shared = rng.random(n) < 0.1, rng.normal(size=n)
    return labels, *(skill * labels + 0.8 * shared + 0.6 * rng.normal(size=n) > 2.2 for skill in (3.4, 3.2))


def overlap(ours, theirs):
    """An asymptotic interval holds our estimate, and is of a like width."""
    estimate, lower, upper = (np.ravel(each)[0] for each in (ours.estimate, ours.lower, ours.upper))
    first, last = (np.ravel(each)[0] for each in theirs)
    assert first <= estimate <= last and 0.7 < (upper - lower) / (last - first) < 3


@races(
    Job(f"ratio_interval, {n:,} x {m:,}", n, m, usual=["the delta method"], differs="the delta method is asymptotic")
    for n, m in [(1000, 1), (10**6, 1), (10**4, 200)]
)
def test_ratio(rng, n, m):
    y, x = errors_and_words(rng, sized(n, 1000), sized(m, min(m, 5)))
    return Calls(lambda: sp.ratio_interval(y, x, **WORDS, workers=1), lambda: delta_method(y, x), agree=overlap)


@races(
    Job(f"two models' F1, {n:,} rows", n, usual=["a paired bootstrap"], target=target, once=["a paired bootstrap"])
    for n, target in [(1000, 3), (10**5, 20)]
)
def test_f1_difference(rng, n):
    t, p, q = two_classifiers(rng, sized(n, 1000))
    return Calls(
        lambda: sp.metric_interval(t, {"new": p, "old": q}, "f1", baseline="old", workers=1),
        lambda: f1_bootstrap(t, p, q, rng),
        agree=overlap,
    )


@races(
    Job(
        f"balanced accuracy, {n:,} rows in {k:,} classes",
        n,
        k,
        usual=["scikit-learn's estimate"],
        yardstick=True,
        differs="scikit-learn gives no limits",
    )
    for n, k in [(1000, 10), (10**6, 1000)]
)
def test_balanced_accuracy(rng, n, k):
    n, k = sized((n, k), (1000, 10))
    labels = rng.integers(k, size=n)
    predicted = np.where(rng.random(n) < 0.8, labels, rng.integers(k, size=n))
    return Calls(
        lambda: sp.metric_interval(labels, predicted, "recall", average="macro", workers=1),
        lambda: balanced_accuracy_score(labels, predicted),
        agree=lambda ours, theirs: close(ours.estimate, theirs),
    )


@races(
    Job(f"an audit of {n:,} in {size:,}", n, size, usual=["bisection on SciPy's `hypergeom`"], target=target)
    for n, size, target in [(500, 1000, 1), (10**6, 10**7, None)]
)
def test_audit(rng, n, size):
    x = rng.random(sized(n, 500)) < 0.06
    return Calls(
        lambda: sp.mean_interval(x, population_size=size, workers=1),
        lambda: hypergeometric_limits(x, size),
        agree=lambda ours, theirs: close([ours.lower, ours.upper], theirs, rtol=1e-5),
    )


@races(
    Job(f"p95 limits, {n:,} rows in {k:,} groups", n, k, usual=["a cluster bootstrap"], target=target, once=once)
    for n, k, target, once in [(2000, 500, 1, []), (10**6, 1000, 5, ["a cluster bootstrap"])]
)
def test_grouped_quantile(rng, n, k):
    n, k = sized((n, k), (2000, 500))
    groups = rng.integers(k, size=n)
    x = rng.lognormal(size=k)[groups] * rng.lognormal(size=n)
    return Calls(
        lambda: sp.quantile_interval(x, 0.95, groups=groups, workers=1),
        lambda: cluster_bootstrap(x, 0.95, groups, rng),
        agree=overlap,
    )


@races(
    Job(f"{name} with no cap, {n:,} rows", name, n, usual=["with a cap"], yardstick=True)
    for name in ("mean_interval", "confidence_sequence")
    for n in (1000, 10**6)
)
def test_uncapped(rng, name, n):
    call, x = getattr(sp, name), rng.exponential(size=sized(n, 1000))
    return Calls(
        lambda: call(x, support=(0, np.inf), side="lower", workers=1),
        lambda: call(x, support=(0, 20), side="lower", workers=1),
        agree=lambda ours, theirs: close(np.ravel(ours.lower)[-1], np.ravel(theirs.lower)[-1], rtol=0.05),
    )


@races(Job("rows_to_detect, with a margin", seconds=0.5))
def test_margin(rng):
    return Calls(lambda: sp.rows_to_detect(0, margin=0.01, disagreement=0.1), check=lambda rows: 7800 < rows < 8300)


@pytest.mark.study
@pytest.mark.parametrize(
    ("name", "draw", "largest"),
    [
        ("25% errors in 1 to 30 words", errors_and_words, 30),
        ("10% errors in 1 to 30 words", lambda rng, n: errors_and_words(rng, n, rate=0.1), 30),
        ("20% clicks on 1 to 10 views", clicks_and_views, 10),
    ],
)
def test_ratio_against_the_delta_method(rng, name, draw, largest):
    for n, cap in (100, largest), (1000, largest), (10**4, largest), (1000, 10 * largest):
        samples = [draw(rng, n) for _ in range(100)]
        for part_of_whole in True, False:
            ranges = {"support": (0, cap), "denominator_support": (1, cap), "part_of_whole": part_of_whole}
            ours = sum(each.upper - each.lower for each in (sp.ratio_interval(*sample, **ranges) for sample in samples))
            ratio = ours / sum(np.ptp(delta_method(*sample)) for sample in samples)
            print(f"{name}, {n:,} rows, {ranges}: {ratio:.2f} of the delta method's width")
            assert ratio > 1


@pytest.mark.study
@pytest.mark.parametrize("n", [1000, 10**4, 10**5])
def test_f1_difference_against_the_delta_method(rng, n):
    samples = [two_classifiers(rng, n) for _ in range(50)]
    found = [sp.metric_interval(t, {"new": p, "old": q}, "f1", baseline="old") for t, p, q in samples]
    ratio = sum(each.upper[0] - each.lower[0] for each in found) / sum(np.ptp(f1_delta_method(*s)) for s in samples)
    print(f"two models' F1, {n:,} rows: {ratio:.2f} of the delta method's width")
    assert ratio > 1


@pytest.mark.study
def test_the_p95_of_a_queue(rng):
    """One server at 80% load, with exponential arrivals and service. Latency is then exponential, with mean 5."""
    n, warm_up, n_runs = 40_000, 2000, 300
    waiting, latency = np.zeros(n_runs), np.empty((warm_up + n, n_runs))
    for row in latency:
        row[:] = waiting + rng.exponential(1, n_runs)
        waiting = np.maximum(row - rng.exponential(1 / 0.8, n_runs), 0)
    for name, groups in ("independent", None), ("in groups of 200", np.arange(n) // 200):
        found = [sp.quantile_interval(run, 0.95, groups=groups) for run in latency[warm_up:].T]
        missed = np.mean([not each.lower <= 5 * np.log(20) <= each.upper for each in found])
        print(f"requests taken as {name}: {missed:.0%} of the intervals miss")
    assert missed < 0.1


@pytest.mark.study
def test_a_stream_with_no_cap_against_the_best_cap(rng):
    for name, draw in {
        "3% of rows lognormal": lambda n: rng.lognormal(3, 1, n) * (rng.random(n) < 0.03),
        "lognormal(1.5)": lambda n: rng.lognormal(0, 1.5, n),
        "gamma(0.05)": lambda n: rng.gamma(0.05, size=n),
    }.items():
        ratios = []
        for x in (draw(10**4) for _ in range(100)):
            found, capped = (sp.confidence_sequence(x, support=(0, cap), side="lower") for cap in (np.inf, x.max()))
            ratios.append((found.mean - found.lower[-1]) / (capped.mean - capped.lower[-1]))
        print(f"{name}: a median of {np.median(ratios):.2f} of the capped limit's distance, at most {max(ratios):.2f}")
        assert np.median(ratios) < 1.2
