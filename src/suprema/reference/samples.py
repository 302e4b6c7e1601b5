"""The bound on a weighted sum of the means of independent samples, from their rows; see docs/theory/samples.md."""

import math
from collections.abc import Sequence

import numpy as np

from .streams import Floats


def _least_total(at_l: Floats, at_h: Floats, needed: Floats, room: float) -> float:
    """Of lines with these values at their ends. Going from l to h uses up `needed` of the room."""
    total, gain = at_l.sum(), np.maximum(at_l - at_h, 0)
    for s in np.argsort(-gain / needed):
        spent = min(room, needed[s])
        total, room = total - gain[s] * spent / needed[s], room - spent
    return float(total)


def sum_of_means_log_bound(
    samples: Sequence[Floats], weights: Floats, box: Floats, alpha: float, theta: float, lam: float
) -> float:
    """The logarithm of U, for positive weights and samples in [0, 1]. `box` has a row of lower ends, and of upper."""
    lows, n = box[0], np.array([len(x) for x in samples])
    room, a = theta - weights @ lows, weights / n
    if room <= 0:
        return -math.inf if room < 0 else 0.0
    highs = np.minimum(box[1], lows + room / weights)
    m, averages, needed = (a * highs).max(), np.array([x.mean() for x in samples]), weights * (highs - lows)
    rates = lam * a / m

    def v_at(t: Floats) -> list[Floats]:
        return [rates[s] * (x - t[s]) for s, x in enumerate(samples)]

    def logs_at(t: Floats) -> Floats:
        return np.array([np.log1p(v).sum() for v in v_at(t)])

    A = _least_total(logs_at(lows), logs_at(highs), needed, room)
    farthest = v_at(np.maximum(highs, averages))
    if len(samples) > 2 and all(v.min() > -1 for v in farthest):
        q, u = a * a / 4, math.log(100 / alpha)
        ball = q.sum() + 2 * math.sqrt(u * (q @ q)) + 2 * u * q.max()
        rho = max(np.mean((1 + v) ** -2) for v in farthest)
        slopes = -rates * [(1 / (1 + v)).sum() for v in v_at(averages)]
        at_l, at_h = (logs_at(averages) + slopes * (end - averages) for end in (lows, highs))
        A = max(A, _least_total(at_l, at_h, needed, room) - rho * ball * (lam / m) ** 2 / 2)
    b_l, b_h, g = [v / (1 + v) for v in v_at(lows)], [v / (1 + v) for v in v_at(highs)], lam / (1 - lam)
    B = 1 + g**2 + sum(len(b) * b.var() for b in b_l)
    C = 1 + g**4 + np.maximum(np.concatenate(b_l) ** 4, np.concatenate(b_h) ** 4).sum()
    return -A - math.log(max(1, 2 * math.pi * (1 - lam) ** 2 * (B - 1.5 * C / B))) / 2


def sum_of_means_lower(samples: Sequence[Floats], weights: Floats, box: Floats, alpha: float, n_sides: int) -> float:
    """The lower limit. `box` has Gaffke's limits for each of the k means, each end at alpha / (50 k)."""
    from scipy.optimize import minimize_scalar

    def is_rejected(theta: float) -> bool:
        def log_bound(logit: float) -> float:
            return sum_of_means_log_bound(samples, weights, box, alpha, theta, 1 / (1 + math.exp(-logit)))

        best = minimize_scalar(log_bound, bounds=(-math.log(100 * sum(map(len, samples))), 8), method="bounded")
        return bool(min(best.fun, log_bound(21)) <= math.log(0.95 * alpha / n_sides))

    rejected, kept = float(weights @ box[0]), float(weights @ [x.mean() for x in samples])
    for _ in range(20):
        middle = (rejected + kept) / 2
        rejected, kept = (middle, kept) if is_rejected(middle) else (rejected, middle)
    return rejected
