"""`s.rng`: the laws of NumPy's Generator, composed from a few kinds of draw. docs/theory/draws.md has the methods.

The code is plain NumPy, so it serves traced values and those of `run_path` alike, and both get the same draws.
"""

import math
import operator
import sys
from typing import NamedTuple, Protocol

import numpy as np

from ..._kernels.process import Operation
from .._laws.tables import UNIFORM_SAMPLER, Sampler, normal_table
from .arrays import TracedArray, as_array, constant_array, graph_of, unwrapped
from .graph import WEIGHTS_PER_NODE, Check, check_size
from .values import FLOAT, Value

Shape = tuple[int, ...]
Size = int | Shape | None

LARGEST_COUNT = 1e15  # well within the whole numbers that floats hold
MOST_INTEGERS = 2**40  # a uniform number has 52 bits, so each of so many values has its probability to 1 in 4,000
SUM_TOLERANCE = 1e-6  # of probabilities, which may have been float32
JITTER = 8 * sys.float_info.epsilon  # of each variance, for each dimension: it lets a singular covariance be factored
TINY = 1e-300


class Range(NamedTuple):
    words: str
    low: float
    high: float
    whole: bool = False


FINITE = Range("finite", -sys.float_info.max, sys.float_info.max)
NOT_NEGATIVE = Range("from 0 to 1e300", 0, 1e300)
POSITIVE = Range("above 0, from 1e-300 to 1e300", TINY, 1e300)
PROBABILITY = Range("from 0 to 1", 0, 1)
RATE = Range("from 0 to 1e15", 0, LARGEST_COUNT)
COUNT = Range("a whole number from 0 to 1e15", 0, LARGEST_COUNT, whole=True)
INTEGER = Range("a whole number from -1e15 to 1e15", -LARGEST_COUNT, LARGEST_COUNT, whole=True)
N_VALUES = Range("a whole number from 1 to 2**40", 1, MOST_INTEGERS, whole=True)
TOTAL = Range("1", 1 - SUM_TOLERANCE, 1 + SUM_TOLERANCE)


class Source(Protocol):
    def __call__(self, operation: Operation, law: Sampler, shape: Shape, /, *parameters: Value) -> Value:
        """Draws of that shape, as floats. Each takes one word of the path's stream, in C order."""


def _checked(method: str, name: str, value: Value, wanted: Range) -> Value:
    """A parameter, as floats. A constant is checked at once, and a traced value on every path at every step."""
    message = f"s.rng.{method} got {{value}} for {name}{{place}}; it must be {wanted.words}"
    check = Check(Operation.CHECK_COUNT if wanted.whole else Operation.CHECK_NUMBER, wanted.low, wanted.high, message)
    graph = graph_of(value)
    if graph is None:
        known = constant_array(value).astype(FLOAT)
        check.require(known)
        return known[()]
    array = as_array(graph, value).astype(FLOAT)
    for place in array.cells.ravel().tolist():
        graph.check(check, place)
    return unwrapped(array)


def shape_of(size: Size, *shapes: Shape) -> Shape:
    """That of the draws, from `size` and the shapes of the parameters."""
    shape = np.broadcast_shapes(*shapes) if any(shapes) else ()
    if size is not None:
        if graph_of(size):
            raise TypeError(
                "size must be a constant in a step, since shapes are fixed. For a sum of n draws use one draw, as in "
                "s.rng.poisson(n * rate) or s.rng.gamma(n); or draw the most that you may need, and mask the rest"
            )
        wanted = tuple(map(operator.index, np.atleast_1d(size)))
        if np.broadcast_shapes(shape, wanted) != wanted:
            raise ValueError(f"size={size} does not fit parameters of the shape {shape}")
        shape = wanted
    check_size(math.prod(shape))
    return shape


def _vectors(method: str, name: str, value: Value, wanted: Range) -> Value:
    array = _checked(method, name, value, wanted)
    if not array.ndim or not array.shape[-1]:
        raise ValueError(f"s.rng.{method} needs a vector for {name}, not the shape {array.shape}")
    return array


def _count_up_to(sorted_rows: Value, row: Value, x: Value) -> Value:
    """How many entries of a row of a constant matrix are at most x, by bisection."""
    n_rows, length = sorted_rows.shape
    width = 1 << length.bit_length()
    table = np.full((n_rows, width), math.inf)
    table[:, 1 : length + 1] = sorted_rows
    found = start = row * float(width)
    for level in reversed(range(length.bit_length())):
        trial = found + 2.0**level
        found = np.where(np.take(table, trial) <= x, trial, found)
    return (found - start).astype(int)


def _category(p: Value, u: Value) -> Value:
    """The number of running sums of p, before the last, that are at most u times the last."""
    sums = np.cumsum(p)
    if graph_of(u) and not graph_of(p) and len(p) > 1:
        return _count_up_to(sums[None, :-1], 0, u * sums[-1])
    return np.greater_equal.outer(u * sums[-1], sums).sum(-1)  # the last is never passed, since u < 1


def _are_probabilities(rows: Value) -> bool:
    return bool((rows >= 0).all() and (abs(rows.sum(-1) - 1) <= SUM_TOLERANCE / 2).all())


def _cholesky(cov: Value) -> Value:
    """In elementwise operations of a fixed order, since LAPACK's bits may differ from one machine to the next."""
    method, variances = "multivariate_normal", np.diagonal(cov)
    asymmetry = (abs(cov - cov.T) - SUM_TOLERANCE * np.add.outer(abs(variances), abs(variances))).max()
    _checked(method, "the asymmetry of cov", asymmetry, Range("0, so pass a symmetric matrix", -math.inf, 0))
    rest, columns = cov + np.diag(JITTER * len(cov) * variances), []
    pivots = Range("at least 0, as it is for a positive semidefinite matrix", 0, math.inf)
    for k in range(len(cov)):
        pivot = _checked(method, "a pivot of cov", rest[0, 0], pivots)
        column = rest[:, 0] / np.sqrt(np.maximum(pivot, TINY))
        columns.append(np.concatenate([np.zeros(k), column]))
        rest = rest[1:, 1:] - np.outer(column[1:], column[1:])
    return np.stack(columns, 1)


class StepGenerator:
    """The methods have the arguments of `numpy.random.Generator`'s. Any parameter may depend on the state."""

    def __init__(self, source: Source):
        self._source = source

    def _uniforms(self, shape: Shape) -> Value:
        """Never 0 or 1."""
        return self._source(Operation.DRAW, UNIFORM_SAMPLER, shape) * 0.5 + 0.5

    def _normals(self, shape: Shape) -> Value:
        return self._source(Operation.DRAW, normal_table(), shape)

    def _gammas(self, a: Value, shape: Shape) -> Value:
        return self._source(Operation.GAMMA, normal_table(), shape, a)

    def _log_gammas(self, a: Value, shape: Shape) -> Value:
        """For ratios: at a shape of 0.001, half of all gamma draws are too small for a float."""
        return self._source(Operation.LOG_GAMMA, normal_table(), shape, a)

    def _poissons(self, rate: Value, shape: Shape) -> Value:
        return self._source(Operation.POISSON, UNIFORM_SAMPLER, shape, rate)

    def _binomials(self, n: Value, p: Value, shape: Shape) -> Value:
        rarer = self._source(Operation.BINOMIAL, UNIFORM_SAMPLER, shape, n, np.minimum(p, 1.0 - p))
        return np.where(p > 0.5, n - rarer, rarer)

    def random(self, size: Size = None) -> Value:
        return self._uniforms(shape_of(size))

    def uniform(self, low: Value = 0.0, high: Value = 1.0, size: Size = None) -> Value:
        low = _checked("uniform", "low", low, FINITE)
        width = _checked("uniform", "high - low", _checked("uniform", "high", high, FINITE) - low, NOT_NEGATIVE)
        return low + width * self._uniforms(shape_of(size, width.shape))

    def integers(self, low: Value, high: Value = None, size: Size = None, *, endpoint: bool = False) -> Value:
        low, high = (0, low) if high is None else (low, high)
        low, high = _checked("integers", "low", low, INTEGER), _checked("integers", "high", high, INTEGER)
        count = _checked("integers", "the number of values", high - low + bool(endpoint), N_VALUES)
        return _integers(low + np.floor(count * self._uniforms(shape_of(size, count.shape))))

    def standard_normal(self, size: Size = None) -> Value:
        return self._normals(shape_of(size))

    def normal(self, loc: Value = 0.0, scale: Value = 1.0, size: Size = None) -> Value:
        loc, scale = _checked("normal", "loc", loc, FINITE), _checked("normal", "scale", scale, NOT_NEGATIVE)
        return loc + scale * self._normals(shape_of(size, loc.shape, scale.shape))

    def lognormal(self, mean: Value = 0.0, sigma: Value = 1.0, size: Size = None) -> Value:
        mean, sigma = _checked("lognormal", "mean", mean, FINITE), _checked("lognormal", "sigma", sigma, NOT_NEGATIVE)
        return np.exp(mean + sigma * self._normals(shape_of(size, mean.shape, sigma.shape)))

    def exponential(self, scale: Value = 1.0, size: Size = None) -> Value:
        scale = _checked("exponential", "scale", scale, NOT_NEGATIVE)
        return -scale * np.log(self._uniforms(shape_of(size, scale.shape)))

    def gamma(self, shape: Value, scale: Value = 1.0, size: Size = None) -> Value:
        a, scale = _checked("gamma", "shape", shape, NOT_NEGATIVE), _checked("gamma", "scale", scale, NOT_NEGATIVE)
        return scale * self._gammas(a, shape_of(size, a.shape, scale.shape))

    def beta(self, a: Value, b: Value, size: Size = None) -> Value:
        a, b = _checked("beta", "a", a, POSITIVE), _checked("beta", "b", b, POSITIVE)
        shape = shape_of(size, a.shape, b.shape)
        first, second = self._log_gammas(a, shape), self._log_gammas(b, shape)
        return 1.0 / (1.0 + np.exp(second - first))

    def chisquare(self, df: Value, size: Size = None) -> Value:
        df = _checked("chisquare", "df", df, POSITIVE)
        return 2.0 * self._gammas(df / 2, shape_of(size, df.shape))

    def noncentral_chisquare(self, df: Value, nonc: Value, size: Size = None) -> Value:
        df = _checked("noncentral_chisquare", "df", df, POSITIVE)
        nonc = _checked("noncentral_chisquare", "nonc", nonc, RATE)
        shape = shape_of(size, df.shape, nonc.shape)
        return 2.0 * self._gammas(df / 2 + self._poissons(nonc / 2, shape), shape)

    def standard_t(self, df: Value, size: Size = None) -> Value:
        half = _checked("standard_t", "df", df, POSITIVE) / 2
        shape = shape_of(size, half.shape)
        return self._normals(shape) / np.sqrt(self._gammas(half, shape) / half)

    def poisson(self, lam: Value = 1.0, size: Size = None) -> Value:
        lam = _checked("poisson", "lam", lam, RATE)
        return _integers(self._poissons(lam, shape_of(size, lam.shape)))

    def binomial(self, n: Value, p: Value, size: Size = None) -> Value:
        n, p = _checked("binomial", "n", n, COUNT), _checked("binomial", "p", p, PROBABILITY)
        return _integers(self._binomials(n, p, shape_of(size, n.shape, p.shape)))

    def negative_binomial(self, n: Value, p: Value, size: Size = None) -> Value:
        """Unlike NumPy's, it takes n = 0, and gives 0: a branching process may have died out."""
        method = "negative_binomial"
        n, p = (
            _checked(method, "n", n, NOT_NEGATIVE),
            _checked(method, "p", p, Range("above 0, and at most 1", TINY, 1)),
        )
        shape = shape_of(size, n.shape, p.shape)
        rate = _checked(method, "the rate that n and p lead to", self._gammas(n, shape) * ((1.0 - p) / p), RATE)
        return _integers(self._poissons(rate, shape))

    def multinomial(self, n: Value, pvals: Value, size: Size = None) -> Value:
        left, p = _checked("multinomial", "n", n, COUNT), _vectors("multinomial", "pvals", pvals, NOT_NEGATIVE)
        shape, counts = shape_of(size, left.shape, p.shape[:-1]), []
        tails = np.cumsum(p[..., ::-1], axis=-1)[..., ::-1]
        _checked("multinomial", "the sum of pvals", tails[..., 0], TOTAL)
        for k in range(p.shape[-1] - 1):
            counts.append(self._binomials(left, np.where(tails[..., k] > 0, p[..., k] / tails[..., k], 0.0), shape))
            left = left - counts[-1]
        return _integers(np.stack([*counts, np.broadcast_to(left, shape)], -1))

    def dirichlet(self, alpha: Value, size: Size = None) -> Value:
        alpha = _vectors("dirichlet", "alpha", alpha, NOT_NEGATIVE)
        _checked("dirichlet", "the largest alpha", alpha.max(-1), POSITIVE)
        logs = self._log_gammas(alpha, shape_of((*shape_of(size, alpha.shape[:-1]), alpha.shape[-1])))
        weights = np.exp(logs - logs.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)

    def multivariate_normal(self, mean: Value, cov: Value, size: Size = None) -> Value:
        method = "multivariate_normal"
        mean, cov = _vectors(method, "mean", mean, FINITE), _checked(method, "cov", cov, FINITE)
        if mean.ndim != 1 or cov.shape != 2 * mean.shape:
            raise ValueError(f"s.rng.{method} needs a vector and a square matrix, not {mean.shape} and {cov.shape}")
        check_size(cov.size / 2 / WEIGHTS_PER_NODE)
        factor = _cholesky(cov)
        return mean + self._normals(shape_of((*shape_of(size), len(mean)))) @ factor.T

    def choice(self, a: Value, size: Size = None, replace: bool = True, p: Value = None) -> Value:
        graph = graph_of(a)
        pool = constant_array(a) if graph is None else as_array(graph, a)
        index = self._positions(len(pool) if pool.ndim else a, shape_of(size), replace, p)
        return np.take(pool, index, axis=0) if pool.ndim else index

    def _positions(self, count: Value, shape: Shape, replace: bool, p: Value) -> Value:
        count = _checked("choice", "the number of values", count, N_VALUES)
        if p is None and replace:
            return _integers(np.floor(count * self._uniforms(shape)))
        if graph_of(count):
            raise TypeError("s.rng.choice needs a fixed number of values; give those that you rule out a p of 0")
        row = p.row if isinstance(p, TracedArray) and p.shape == (count,) and replace and count > 1 else None
        if row is not None and np.array_equal(row.cells, p.cells) and _are_probabilities(row.matrix):
            # The same result, without reading the whole row: a Markov chain may have many states.
            sums = np.cumsum(row.matrix, axis=1)
            return _count_up_to(sums[:, :-1], row.position, self._uniforms(shape) * np.take(sums[:, -1], row.position))
        if p is None:
            check_size(count)
            p = np.full(int(count), 1 / count)
        p = _checked("choice", "p", p, NOT_NEGATIVE)
        if p.shape != (count,):
            raise ValueError(f"s.rng.choice has {count:g} values, so p cannot have the shape {p.shape}")
        _checked("choice", "the sum of p", p.sum(), TOTAL)
        if replace:
            return _category(p, self._uniforms(shape))
        chosen = []
        for _ in range(math.prod(shape)):
            _checked("choice", "the p of the values not yet chosen", p.sum(), Range("above 0", TINY, math.inf))
            chosen.append(_category(p, self._uniforms(())))
            p = np.where(np.arange(len(p)) == chosen[-1], 0.0, p)
        return np.stack(chosen).reshape(shape) if shape else chosen[0]

    def __getattr__(self, name: str) -> Value:
        methods = ", ".join(sorted(method for method in vars(StepGenerator) if not method.startswith("_")))
        raise AttributeError(
            f"s.rng has no {name}. A law with fixed parameters can come from SciPy, as in "
            f"s.draw(scipy.stats.geom(0.2)); geometric(p) is negative_binomial(1, p) + 1; and for a permutation, use "
            f"choice with replace=False. It has {methods}"
        )


def _integers(whole: Value) -> Value:
    """Whole floats as integers, which costs a traced value no instruction."""
    graph = graph_of(whole)
    if graph is None:
        return np.asarray(whole).astype(np.int64)[()]
    return unwrapped(TracedArray(graph, as_array(graph, whole).cells, np.dtype(np.int64)))
