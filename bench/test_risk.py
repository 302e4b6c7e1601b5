"""Risk control and thresholds"""

import numpy as np
import pytest
from agreement import close
from racing import Calls, Job, races, sized
from scipy import special, stats

import suprema as sp

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # MAPIE warns when it certifies nothing

ALPHA = 0.1  # MAPIE's default
PRECISION = 0.8
SEPARATION = 2.0  # of the classes' normal scores: an AUC of 0.92
LOSSES = {
    "0/1": lambda rng, n, means: rng.random((n, len(means))) < means,
    "0/1 floats": lambda rng, n, means: 1.0 * (rng.random((n, len(means))) < means),
    "nearly 0/1": lambda rng, n, means: rng.beta(0.02 * means, 0.02 * (1 - means), (n, len(means))),
    "Beta": lambda rng, n, means: rng.beta(5 * means, 5 * (1 - means), (n, len(means))),
}


def log_odds(share):
    """What to add to SEPARATION times a normal score to get the true log odds."""
    return special.logit(share) - SEPARATION**2 / 2


def scored(rng, n, share):
    """Labels, and calibrated probabilities, which suit MAPIE's grid from 0 to 0.99."""
    labels = rng.random(n) < share
    return labels.astype(int), special.expit(SEPARATION * rng.normal(SEPARATION * labels) + log_odds(share))


def true_recall(threshold, share):
    if threshold is None:
        return 0.0
    return stats.norm.sf((special.logit(threshold) - log_odds(share)) / SEPARATION - SEPARATION)


def mapie_threshold(labels, probabilities, metric="precision"):
    from mapie.risk_control import BinaryClassificationController

    controller = BinaryClassificationController(lambda x: x, metric, PRECISION)
    return controller.calibrate(probabilities, labels).best_predict_param


def both_classes(scores):
    return np.column_stack([1 - scores, scores])


def our_threshold(labels, scores, metric="precision"):
    return sp.choose_threshold(labels, scores, metric, PRECISION, alpha=ALPHA).threshold


def mapie_holm(losses, target, binary):
    from mapie.risk_control._base_controller import ltt_procedure

    (n, m), risks = losses.shape, losses.mean(axis=0)[None]
    valid, _ = ltt_procedure(risks, np.array([[target]]), ALPHA, np.full((1, m), n), binary, "bonferroni_holm")
    return set(valid[0])


@pytest.mark.study
@pytest.mark.parametrize("kind", LOSSES)
def test_certifies_all_that_mapie_does(rng, kind):
    pytest.importorskip("mapie.risk_control")
    means, binary = np.linspace(0.02, 0.2, 50), kind.startswith("0/1")
    for n in (100, 1000, 10_000):
        n_ours = n_theirs = 0
        for _ in range(10):
            losses = LOSSES[kind](rng, n, means)
            ours, theirs = sp.control_risk(losses, 0.15, alpha=ALPHA), mapie_holm(losses, 0.15, binary)
            assert theirs <= set(ours.certified_columns)
            n_ours, n_theirs = n_ours + ours.certified.sum(), n_theirs + len(theirs)
        print(f"{kind}, {n:,} rows: {n_ours / 10} of 50 settings certified, MAPIE {n_theirs / 10}")


@races(
    Job(
        f"control_risk, {kind}, 10,000 x 50",
        kind,
        usual=["MAPIE's Holm"],
        differs="" if kind.startswith("0/1") else "MAPIE's p-values need only the means",
    )
    for kind in LOSSES
)
def test_control_risk(rng, kind):
    pytest.importorskip("mapie.risk_control")
    losses = LOSSES[kind](rng, sized(10_000, 1000), np.linspace(0.02, 0.2, 50))

    def certifies_as_much(ours, theirs):
        assert theirs and theirs <= set(ours.certified_columns)

    return Calls(
        lambda: sp.control_risk(losses, 0.15, alpha=ALPHA, workers=1),
        lambda: mapie_holm(losses, 0.15, kind.startswith("0/1")),
        agree=certifies_as_much,
    )


@pytest.mark.study
@pytest.mark.parametrize(
    ("n", "share", "n_runs"), [(300, 0.3, 200), (300, 0.5, 200), (3000, 0.3, 100), (30_000, 0.3, 20)]
)
def test_more_recall_than_mapie(rng, n, share, n_runs):
    pytest.importorskip("mapie.risk_control")
    samples = [scored(rng, n, share) for _ in range(n_runs)]
    ours = np.mean([true_recall(our_threshold(labels, scores), share) for labels, scores in samples])
    theirs = np.mean([true_recall(mapie_threshold(labels, both_classes(scores)), share) for labels, scores in samples])
    print(f"{n:,} rows, {share:.0%} positive: true recall {ours:.3f}, MAPIE {theirs:.3f}")
    assert ours > theirs


@races(
    Job(
        f"threshold for a {metric}, 10^6 rows",
        metric,
        usual=["MAPIE"],
        target=50,
        megabytes=32,  # four times the scores
        differs="it tries only 100 thresholds",
        once=["MAPIE"],
    )
    for metric in ("precision", "recall")
)
def test_a_million_rows(rng, metric):
    pytest.importorskip("mapie.risk_control")
    labels, scores = scored(rng, sized(10**6, 20_000), 0.3)
    probabilities = both_classes(scores)
    return Calls(
        lambda: our_threshold(labels, scores, metric),
        lambda: mapie_threshold(labels, probabilities, metric),
        agree=lambda threshold, theirs: close(threshold, theirs, atol=0.02),
    )
