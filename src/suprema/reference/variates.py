"""Gamma, Poisson and binomial draws, each from one random word: its key. The arguments are arrays of one length."""

from collections.abc import Callable

import numpy as np

from .martingales import Sampler, Words, draws_from_words
from .streams import Floats, split_mix

FOR_ACCEPTANCE, FOR_NEXT_ROUND, FOR_SMALL_SHAPE = range(3)
INVERTED_BELOW, MOST_TERMS = 30, 128


def _uniforms(words: Words) -> Floats:
    uniforms: Floats = ((words >> np.uint64(12)) + 0.5) * 2.0**-52
    return uniforms


def _until_accepted(attempt: Callable[..., Floats], keys: Words, *parameters: Floats) -> Floats:
    found = attempt(keys, *parameters)
    rejected = np.isnan(found)
    if rejected.any():
        again = split_mix(keys[rejected], FOR_NEXT_ROUND)
        found[rejected] = _until_accepted(attempt, again, *(each[rejected] for each in parameters))
    return found


def gammas(normal: Sampler, keys: Words, shapes: Floats, *, logarithms: bool = False) -> Floats:
    """By Marsaglia and Tsang's method."""

    def attempt(keys: Words, d: Floats) -> Floats:
        words = split_mix(keys, FOR_ACCEPTANCE)
        t, u = draws_from_words(normal, keys, words) / np.sqrt(9 * d), _uniforms(words)
        squeezed = 0.75 * d * t**4 < (1 - u) * np.minimum(1, 1 + t)
        accepted = squeezed | (np.log(u) < 3 * d * (np.log1p(t) - t + t**2 / 2 - t**3 / 3))
        return np.where(accepted, d * ((1 + t) * (1 + t) * (1 + t)), np.nan)

    with np.errstate(all="ignore"):
        found = _until_accepted(attempt, keys, np.where(shapes < 1, shapes + 1, shapes) - 1 / 3)
        shrink = np.where(shapes < 1, np.log(_uniforms(split_mix(keys, FOR_SMALL_SHAPE))) / np.abs(shapes), 0)
        draws: Floats = np.log(found) + shrink if logarithms else found * np.exp(shrink)
    return draws


def _saddle_exponent(k: Floats, mean: Floats, gap: Floats) -> Floats:
    exponent: Floats = gap - k * np.log1p(gap / mean) - _stirling_error(k + 1)
    return exponent


def _stirling_error(x: Floats) -> Floats:
    error: Floats = (1 / 12 - (1 / 360 - (1 / 1260 - 1 / 1680 / x**2) / x**2) / x**2) / x
    return error


def proposal(u: Floats, n: Floats, p: Floats | None) -> tuple[Floats, Floats]:
    """The count that Hörmann's hat proposes for a u from -1/2 to 1/2, and the probability of accepting it."""
    mean, chance = (n, np.zeros(1)) if p is None else (n * p, p)
    b = 1.15 + 2.53 * np.sqrt(mean * (1 - chance))
    a, r = 0.0248 * b - 0.0873 + 0.01 * chance, 1 / (0.5 - np.abs(u))
    k = np.floor((2 * a * r + b) * u + (mean % 1 + 0.5)) + np.floor(mean)
    with np.errstate(all="ignore"):
        exponent, spread = _saddle_exponent(k, mean, k - mean + 1), k + 1
        if p is not None:
            exponent += _saddle_exponent(n - k, n - mean, mean - k + 1) + _stirling_error(n)
            spread *= (n - k + 1) / n
        accepted = np.exp(exponent) / np.sqrt(spread) * (a * r * r + b) / (2.84 + 5.2 / b)
    return k, np.where((k >= 0) & (p is None or k <= n), accepted, 0)


def _by_rejection(keys: Words, n: Floats, p: Floats | None = None) -> Floats:
    k, accepted = proposal(_uniforms(keys) - 0.5, n, p)
    return np.where(_uniforms(split_mix(keys, FOR_ACCEPTANCE)) < accepted, k, np.nan)


def _by_inversion(keys: Words, n: Floats, p: Floats | None = None) -> Floats:
    k = np.arange(MOST_TERMS - 1)[:, None]
    first, ratios = (-n, n / (k + 1)) if p is None else (n * np.log1p(-p), (n - k) * p / (1 - p) / (k + 1))
    count = (np.cumprod(np.vstack([np.exp(first), ratios]), axis=0).cumsum(axis=0) < _uniforms(keys)).sum(axis=0)
    return np.where(count < MOST_TERMS, count, np.floor(n if p is None else n * p))


def counts(keys: Words, n: Floats, p: Floats | None = None) -> Floats:
    """Binomial draws with p at most 1/2; or, without p, Poisson draws of rate n."""
    parameters = [n] if p is None else [n, p]
    found, small = np.empty(len(keys)), np.prod(parameters, axis=0) < INVERTED_BELOW
    for attempt, chosen in (_by_inversion, small), (_by_rejection, ~small):
        if chosen.any():
            found[chosen] = _until_accepted(attempt, keys[chosen], *(each[chosen] for each in parameters))
    return found
