"""Processes in Numba: the loop that a competent user writes, and our own method, on lanes with an inlined generator."""

import math

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

LANES = 256
WALD_LIMIT = math.log(19)
U = np.uint64


@numba.njit(inline="always")
def gjr_step(z, variance, price, peak, drawdown):
    change = math.sqrt(variance) * z
    variance = 5e-6 + (0.09 if change < 0 else 0.01) * change * change + 0.9 * variance
    price += change
    peak = max(peak, price)
    return variance, price, peak, max(drawdown, peak - price)


@numba.njit(inline="always")
def cusum_step(z, high, low):
    high, low = max(0.0, high + z - 0.5), max(0.0, low - z - 0.5)
    return high, low, max(high, low) > 4


@numba.njit(inline="always")
def sprt_step(z, log_ratio, unused):
    log_ratio += z - 0.5
    return log_ratio, unused, abs(log_ratio) >= WALD_LIMIT


@numba.njit
def plain_drawdowns(rng, heavy, n_steps, n_paths):
    out = np.empty(n_paths)
    for path in range(n_paths):
        variance, price, peak, drawdown = 1e-4, 0.0, 0.0, 0.0
        for _ in range(n_steps):
            z = rng.standard_t(5) * math.sqrt(0.6) if heavy else rng.standard_normal()
            variance, price, peak, drawdown = gjr_step(z, variance, price, peak, drawdown)
        out[path] = drawdown
    return out


@numba.njit
def plain_autoregression(rng, n_steps):
    """The sum of squares along one path."""
    x = squares = 0.0
    for _ in range(n_steps):
        x = 0.9 * x + math.sqrt(0.19) * rng.standard_normal()
        squares += x * x
    return squares


@numba.njit
def plain_walk(rng, n_steps):
    x = 0.0
    for _ in range(n_steps):
        x += rng.standard_normal()
    return x


@numba.njit
def plain_queue(rng, n_steps):
    """The sum of the waits along one path."""
    wait = total = 0.0
    for _ in range(n_steps):
        wait = max(wait + rng.exponential(0.8) - rng.exponential(), 0.0)
        total += wait
    return total


def plain_run_lengths(step):
    @numba.njit
    def run(rng, n_paths):
        n_steps, ends = np.empty(n_paths, np.int64), np.empty(n_paths)
        for path in range(n_paths):
            x, y, count, stop = 0.0, 0.0, 0, False
            while not stop:
                x, y, stop = step(rng.standard_normal(), x, y)
                count += 1
            n_steps[path], ends[path] = count, x
        return n_steps, ends

    return run


@intrinsic
def bits_of(_context, _number):
    return numba.uint64(numba.float64), lambda _c, builder, _s, values: builder.bitcast(values[0], ir.IntType(64))


@numba.njit(inline="always")
def draw_lanes(streams, counter, rows, words, out):
    """SFC64 in every lane, then the cubic of a quantile table. Cells that the table splits give 0; none is common."""
    a, b, c = streams[0], streams[1], streams[2]
    for k in range(LANES):
        word = a[k] + b[k] + U(counter)
        a[k], b[k], c[k] = b[k] ^ (b[k] >> U(11)), c[k] + (c[k] << U(3)), ((c[k] << U(24)) | (c[k] >> U(40))) + word
        words[k] = word
    for k in range(LANES):
        bits = bits_of((np.int64(words[k] >> U(12)) + 0.5) * 2.0**-52)
        row = ((U(0x3FEFFFFFFFFFFFFF) - bits) >> U(46) << U(1)) | (words[k] & U(1))
        x = np.int64(bits & U(2**46 - 1)) * 2.0**-52
        out[k] = rows[row, 0] + x * (rows[row, 1] + x * (rows[row, 2] + x * rows[row, 3]))


def lane_inputs(rng, sampler):
    rows = np.where(np.isnan(sampler.rows[:, :1]), 0, sampler.rows)
    return rng.integers(2**64, size=(3, LANES), dtype=U), rows


@numba.njit(fastmath=True, error_model="numpy")
def lane_drawdowns(streams, rows, n_steps, n_paths):
    out, words, z = np.empty((-(-n_paths // LANES), LANES)), np.empty(LANES, U), np.empty(LANES)
    for block in range(len(out)):
        variance, price, peak, drawdown = np.full(LANES, 1e-4), np.zeros(LANES), np.zeros(LANES), np.zeros(LANES)
        for t in range(n_steps):
            draw_lanes(streams, block * n_steps + t, rows, words, z)
            for k in range(LANES):
                variance[k], price[k], peak[k], drawdown[k] = gjr_step(
                    z[k], variance[k], price[k], peak[k], drawdown[k]
                )
        out[block] = drawdown
    return out.ravel()[:n_paths]


def lane_run_lengths(step):
    @numba.njit(fastmath=True, error_model="numpy")
    def run(streams, rows, n_paths):
        """A lane keeps its stream from path to path, so it pays nothing to seed one."""
        n_steps, ends = np.empty(n_paths, np.int64), np.empty(n_paths)
        words, z, x, y = np.empty(LANES, U), np.empty(LANES), np.zeros(LANES), np.zeros(LANES)
        paths, born = np.arange(LANES), np.zeros(LANES, np.int64)
        stops, ended = np.empty(LANES, np.bool_), np.empty(LANES + 1, np.int64)
        clock, n_started, n_finished = 0, LANES, 0
        while n_finished < n_paths:
            clock += 1
            draw_lanes(streams, clock, rows, words, z)
            for k in range(LANES):
                x[k], y[k], stops[k] = step(z[k], x[k], y[k])
            n_ended = 0
            for k in range(LANES):
                ended[n_ended] = k
                n_ended += stops[k]
            for k in ended[:n_ended]:
                if paths[k] < n_paths:
                    n_steps[paths[k]], ends[paths[k]] = clock - born[k], x[k]
                    n_finished += 1
                x[k], y[k], born[k], paths[k] = 0.0, 0.0, clock, n_started
                n_started += 1
        return n_steps, ends

    return run
