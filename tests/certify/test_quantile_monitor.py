import itertools
import math
import pickle

import numpy as np
import pytest
from helpers import assert_rate_at_most
from numpy.testing import assert_allclose, assert_array_equal

import suprema as sp
from suprema import reference
from suprema._core.containers import SMALL
from suprema.certify import QuantileMonitor
from suprema.certify._quantiles import sample_rank
from suprema.certify._streams import quantile as quantile_sequence


def ranks(n, q, **options):
    """Row k has the value k, so the limits are their own ranks."""
    monitor = QuantileMonitor(q, support=(0, n + 1), **options)
    monitor.update(np.random.default_rng(0).permutation(n) + 1)
    return monitor.lower, monitor.upper


def strength(u, typical_rows=1000):
    return max(1, typical_rows / (2 * u + math.log1p(2 * u)) - 1)


def test_known_ranks():
    assert ranks(1000, 0.9) == (870, 928)


def test_confseqs_published_boundaries():
    """At variance 100 with q = 0.2, confseq lets the count exceed its mean by 31.4308, or 28.41238 on one side."""
    assert ranks(625, 0.2, typical_rows=625)[1] == math.floor(125 + 31.4308) + 1
    assert ranks(625, 0.2, typical_rows=625, side="upper")[1] == math.floor(125 + 28.41238) + 1
    assert ranks(625, 0.8, typical_rows=625, side="lower")[0] == 625 - math.floor(125 + 28.41238)
    for excess, one_sided in ((31.4308, False), (28.41238, True)):
        k = strength(math.log(10 if one_sided else 20), 625)
        found = reference.beta_binomial_log_ratio(np.array(125 + excess), 625, 0.2, k, one_sided)
        assert_allclose(found, math.log(20), atol=1e-5)


@pytest.mark.parametrize("q", [1e-6, 0.01, 0.5, 0.95, 1 - 1e-9])
@pytest.mark.parametrize(("n", "alpha"), [(1, 0.05), (7, 0.5), (1000, 0.05), (20_000, 1e-30), (60_000, 0.05)])
def test_ranks_match_the_twin(n, alpha, q):
    u = -math.log(alpha)
    assert ranks(n, q, alpha=alpha) == reference.quantile_sequence_ranks(n, q, u, strength(u))
    if n <= 20_000 and alpha < 0.4:
        found = ranks(n, q, alpha=alpha, side="lower")[0], ranks(n, q, alpha=alpha, side="upper")[1]
        assert found == reference.quantile_sequence_ranks(n, q, u, strength(u - math.log(2)), True)


def spiral(n):
    """Rows that close in on 0 from both sides, so that each one falls between the limits."""
    return (-1.0) ** np.arange(n) * np.arange(n, 0, -1)


STREAMS = {
    "smooth": lambda rng, n: rng.standard_cauchy(n),
    "ties": lambda rng, n: rng.poisson(8, n).astype(float),
    "two values": lambda rng, n: 1.0 * (rng.random(n) < 0.5),
    "constant": lambda rng, n: np.full(n, 3.0),
    "rising": lambda rng, n: np.arange(n, dtype=float),
    "falling": lambda rng, n: -np.arange(n, dtype=float) // 3,
    "drifting": lambda rng, n: (rng.normal(size=n) + np.linspace(0, 3, n)).round(1),
    "spiral": lambda rng, n: spiral(n),
}


@pytest.mark.parametrize("stream", STREAMS)
@pytest.mark.parametrize(("q", "alpha"), [(0.5, 0.01), (0.8, 0.5)])
def test_every_step_matches_the_twin(rng, stream, q, alpha):
    x, u = STREAMS[stream](rng, 400), -math.log(alpha)
    lower, upper = reference.quantile_sequence(x, q, u, strength(u, 100))
    monitor, found = QuantileMonitor(q, alpha=alpha, typical_rows=100), []
    for t, value in enumerate(x, 1):
        monitor.update(value)
        if t % 9 == 0:
            monitor = pickle.loads(pickle.dumps(monitor))
        found.append((monitor.lower, monitor.estimate, monitor.upper))
    sample = [np.sort(x[:t])[sample_rank(t, q) - 1] for t in range(1, len(x) + 1)]
    assert_array_equal(np.transpose(found), [lower, sample, upper])


@pytest.mark.parametrize("side", ["two-sided", "lower", "upper"])
def test_coverage_by_enumeration(side):
    """The median of a coin with heads at 0.5 is 0; just under 0.5 for tails, it is 1. All 2^10 streams."""
    misses = 0
    for x in itertools.product([0.0, 1.0], repeat=10):
        monitor = QuantileMonitor(0.5, alpha=0.4, side=side, typical_rows=5)
        misses += any(monitor.update(value) or monitor.lower > 0 or monitor.upper < 1 for value in x)
    assert 0.1 < misses / 2**10 <= 0.4


@pytest.mark.parametrize("side", ["two-sided", "lower", "upper"])
def test_columns_are_covered_together(rng, side):
    misses = []
    for _ in range(200):
        monitor = QuantileMonitor(0.9, alpha=0.3, side=side, typical_rows=50, n_columns=3)
        batches = np.split(rng.random((500, 3)), np.unique(np.geomspace(3, 499, 20).astype(int)))
        misses.append(
            any(monitor.update(x) or (monitor.lower > 0.9).any() or (monitor.upper < 0.9).any() for x in batches)
        )
    assert_rate_at_most(misses, 0.3)
    assert np.mean(misses) > 0.03


def test_a_slow_rise_is_followed(rng):
    """The median of all the rows' laws together is the middle one's."""
    scale, misses = np.geomspace(1, 1.1, 20_000), []
    for _ in range(100):
        monitor = QuantileMonitor(0.5)
        monitor.update(rng.lognormal(0, 0.5, 20_000) * scale)
        misses.append(not monitor.lower <= 1.1**0.5 <= monitor.upper)
    assert sum(misses) <= 5


@pytest.fixture
def early_compaction(monkeypatch):
    for name, value in {"ROWS_KEPT_WHOLE": 64, "NEAR_RANKS": 2, "NEAR_DEVIATIONS": 0.5, "FAR_SHARE": 0.25}.items():
        monkeypatch.setattr(quantile_sequence, name, value)


@pytest.mark.parametrize("stream", STREAMS)
@pytest.mark.parametrize("q", [0.5, 0.9])
def test_compaction_only_widens_and_ignores_the_batches(early_compaction, rng, stream, q):
    x, u = STREAMS[stream](rng, 700), math.log(20)
    singly, batched, found = QuantileMonitor(q, typical_rows=100), QuantileMonitor(q, typical_rows=100), []
    for batch in np.split(x, [1, 63, 64, 65, 300, 512]):
        for value in batch:
            singly.update(value)
            found.append((singly.lower, singly.upper))
        batched.update(batch)
        batched = pickle.loads(pickle.dumps(batched))
        assert (batched.lower, batched.estimate, batched.upper) == (singly.lower, singly.estimate, singly.upper)
        assert batched.lower <= batched.estimate <= batched.upper
    (lower, upper), exact = np.transpose(found), reference.quantile_sequence(x, q, u, strength(u, 100))
    assert (lower <= exact[0]).all() and (upper >= exact[1]).all()
    assert stream != "smooth" or (upper > exact[1]).any()  # so compaction did lose something


def test_an_error_after_a_compaction_changes_nothing(rng):
    monitor = QuantileMonitor(0.5, n_columns=2)
    monitor.update(rng.random((100, 2)))
    before, rows = pickle.dumps(monitor), rng.random((SMALL // 2 + 1, 2))
    rows[-1, 0] = np.nan
    with pytest.raises(ValueError, match="missing"):
        monitor.update(rows)
    assert pickle.dumps(monitor) == before


@pytest.mark.parametrize("stream", ["smooth", "rising", "drifting", "spiral"])
def test_a_long_stream_keeps_few_rows_and_loses_few_ranks(rng, stream):
    x, monitor = STREAMS[stream](rng, 2**20), QuantileMonitor(0.5)
    monitor.update(x)
    lowest, highest = reference.quantile_sequence_ranks(len(x), 0.5, math.log(20), strength(math.log(20)))
    lost = 0 if stream == "smooth" else len(x) // 500
    ordered = np.sort(x)
    assert ordered[lowest - 1 - lost] <= monitor.lower <= ordered[lowest - 1]
    assert ordered[highest - 1] <= monitor.upper <= ordered[highest - 1 + lost]
    assert len(pickle.dumps(monitor)) < x.nbytes / 25


@pytest.mark.parametrize(("n", "q"), [(100, 0.55), (100, 0.07), (50, 0.14), (10, 0.5)])
def test_the_estimate_is_that_of_quantile_interval(n, q):
    monitor = QuantileMonitor(q)
    monitor.update(np.arange(1, n + 1))
    assert monitor.estimate == sp.quantile_interval(np.arange(1, n + 1), q).estimate == round(n * q)


@pytest.mark.parametrize("value", [2**53 + 1, -(2**60) - 1, 1_700_000_000_123_456_789])
@pytest.mark.parametrize("singly", [False, True])
def test_large_integers_are_rounded_outward(value, singly):
    monitor = QuantileMonitor(0.5)
    for rows in [value] * 50 if singly else [np.full(50, value)]:
        monitor.update(rows)
    assert monitor.lower <= value <= monitor.upper
    assert monitor.upper - monitor.lower <= 4 * math.ulp(value)


def test_a_timeout_may_be_infinite():
    median, tail = QuantileMonitor(0.5), QuantileMonitor(0.99)
    for monitor in median, tail:
        monitor.update([1.0] * 950 + [np.inf] * 49)
        monitor.update(np.inf)
    assert (median.lower, median.estimate, median.upper) == (1, 1, 1)
    assert (tail.lower, tail.estimate, tail.upper) == (np.inf,) * 3
    assert repr(pickle.loads(pickle.dumps(tail))) == repr(tail)


def test_limits_start_at_the_support(rng):
    assert (QuantileMonitor(0.5).lower, QuantileMonitor(0.5).estimate) == (-np.inf, None)
    monitor = QuantileMonitor(0.5, side="upper", support=(0, np.inf))
    assert (monitor.lower, monitor.upper) == (0, np.inf)
    monitor.update(rng.poisson(0.1, 200))
    assert (monitor.lower, monitor.estimate, monitor.upper) == (0, 0, 0)
    with pytest.raises(ValueError, match="outside the support"):
        monitor.update(-1)


@pytest.mark.parametrize("q", [0, 1, -0.1, 95, np.nan, 1e-20])
def test_q_out_of_range(q):
    with pytest.raises(ValueError, match="q must"):
        QuantileMonitor(q)


def test_the_smallest_alpha():
    monitor = QuantileMonitor(0.999, alpha=1e-300, side="lower")
    monitor.update(np.zeros(5000))
    assert pickle.loads(pickle.dumps(monitor)).lower == 0
