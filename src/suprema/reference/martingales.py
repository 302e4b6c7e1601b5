"""Simulation: from random words to draws, by the tables of `suprema.martingales`, and from draws to paths."""

from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.types import Array, Seed
from .streams import Floats, Indices, key, stream

Words = NDArray[np.uint64]
Sampler = Any  # a martingales.tables.Sampler, whose package imports the kernels

CELLS, N_PARTS = 64, 8


def draws_from_words(sampler: Sampler, words: Words, spare: Words | None = None) -> Floats:
    """One draw for each word.

    Once in 2^40 draws the normal law reads `spare`, which is word c of the stream's SFC64 state after the draw.
    """
    kind = sampler.kind.name
    draws: Floats
    if kind == "UNIFORM":
        draws = 2 * _fraction(words) - 1 + 2.0**-52
    elif kind == "COIN":
        draws = 2.0 * (words & np.uint64(1)) - 1
    elif kind == "ALIAS":
        slot_bits = (len(sampler.rows) - 1).bit_length()
        rows = sampler.rows[words >> np.uint64(64 - slot_bits)]
        draws = np.where(_fraction(words << np.uint64(slot_bits)) < rows[..., 0], rows[..., 1], rows[..., 2])
    else:
        spare = np.zeros_like(words) if spare is None else spare
        draws = _quantiles(sampler.rows, words.ravel(), spare.ravel()).reshape(words.shape)
        draws = np.clip(draws, sampler.low, sampler.high)
    return draws


def _fraction(words: Words) -> Floats:
    fractions: Floats = (words >> np.uint64(12)) * 2.0**-52
    return fractions


def _cells(shares: Floats, words: Words) -> tuple[NDArray[np.int64], Floats]:
    """The row of each share's cell, and the offset within it."""
    mantissa, exponent = np.frexp(shares)
    cell, offset = np.divmod(2 * mantissa - 1, 1 / CELLS)
    return (2 * (CELLS * (1 - exponent) - 1 - cell) + (words & np.uint64(1))).astype(np.int64), offset


def _quantiles(rows: Floats, words: Words, spare: Words) -> Floats:
    row, offset = _cells(_fraction(words) + 2.0**-53, words)
    far = np.isnan(rows[row, 0]) & (rows[row, 1] < 0)
    digits = (spare[far] * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)
    far_row, offset[far] = _cells(_fraction(words[far]) + (digits + 0.5) * 2.0**-84, words[far])
    row[far] = far_row - rows[row[far], 1]
    while (split := np.isnan(rows[row, 0])).any():
        part, offset[split] = np.divmod(offset[split] * N_PARTS, 1 / CELLS)
        row[split] = rows[row[split], 1] + part
    a, b, c, d = rows[row].T
    draws: Floats = a + offset * (b + offset * (c + offset * d))
    return draws


# Martingale simulation, vectorised across paths.

# Laws, rules and curves are told apart by name, since importing their classes would import the kernels.
PublicObject = Any

FEW_ATOMS = 16


def draws(law: PublicObject, n_steps: int, n_paths: int, rng: Seed) -> Floats:
    """The (n_steps, n_paths) unscaled draws that `suprema.simulate` makes from `rng`."""
    call, name = key(rng), type(law).__name__
    words = np.array([stream(call, k).random_raw(n_steps) for k in range(n_paths)])
    if name == "Rademacher":
        unscaled = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little") * 2.0 - 1
    elif name == "Uniform":
        halves = np.stack([words >> 32, words & 0xFFFFFFFF], axis=-1).reshape(n_paths, -1)
        unscaled = (halves + 0.5) * 2.0**-31 - 1
    elif name in ("Normal", "Continuous") or len(law.values) > FEW_ATOMS:
        unscaled = draws_from_words(law._table(), words)
    else:
        uniform = (words >> 12) * 2.0**-52
        unscaled = law.values[np.searchsorted(np.cumsum(law.probabilities)[:-1], uniform, side="right")]
    return np.ascontiguousarray(unscaled[:, :n_steps].T)


def simulate(
    draw: Callable[[int], Array],
    law_variance: float,
    n_steps: int,
    n_paths: int,
    scale: PublicObject = 1.0,
    boundary: PublicObject = None,
    drift: float | Floats = 0.0,
    side: str = "upper",
) -> dict[str, Array]:
    """Walk one block of paths. `draw(t)` gives the unscaled draws of step t + 1.

    `scale`, `boundary`, `drift` and `side` are as in `suprema.simulate`; a boundary curve is called on the variance.
    """
    total, squares, maximum = np.zeros((3, n_paths))
    crossed_at = np.full(n_paths, -1)
    rule = type(scale).__name__
    square = np.full(n_paths, scale.start(law_variance)) if rule == "Garch" else 0.0
    fixed = rule not in ("Garch", "Switching") and not callable(scale)
    drifts = np.broadcast_to(drift, n_steps)
    for t in range(n_steps):
        if fixed:
            size = scale[t] if np.ndim(scale) else scale
        elif rule == "Switching":
            size = scale.scales[0]
            for threshold, above in zip(scale.thresholds, scale.scales[1:], strict=True):
                size = np.where(total < threshold, size, above)
        else:
            size = np.sqrt(square) if rule == "Garch" else scale(t + 1, total.copy(), squares * law_variance)
        step = draw(t) if fixed and size == 1 else draw(t) * size
        total += step + drifts[t] if drifts[t] else step
        np.maximum(maximum, total, out=maximum)
        if rule == "Garch":
            squares += square
            square = scale.omega + scale.a * step * step + scale.b * square
        elif not fixed or callable(boundary):
            squares += size * size
        if boundary is not None:
            level = boundary(squares * law_variance) if callable(boundary) else np.broadcast_to(boundary, n_steps)[t]
            height = total if side == "upper" else -total if side == "lower" else np.abs(total)
            crossed_at[(height >= level) & (crossed_at < 0)] = t + 1
    if fixed:
        squares[:] = np.square(scale).mean() * n_steps
    return {"total": total, "variance": squares * law_variance, "maximum": maximum, "crossed_at": crossed_at}


def lattice_crossing(jumps: Indices, probabilities: Floats, multiples: Indices, levels: Floats) -> float:
    """The probability that a walk reaches `levels[k]` at some step k, which adds `multiples[k]` times a jump."""
    masses, crossed = {0: 1.0}, 0.0
    for multiple, level in zip(multiples, levels, strict=True):
        moved: dict[int, float] = {}
        for total, mass in masses.items():
            for after, probability in zip((total + multiple * jumps).tolist(), probabilities.tolist(), strict=True):
                if after >= level:
                    crossed += mass * probability
                else:
                    moved[after] = moved.get(after, 0) + mass * probability
        masses = moved
    return crossed


# A user's step, called on real arrays with the kernel's draws.


class _State(SimpleNamespace):
    def __getitem__(self, name: str) -> object:
        return getattr(self, name)

    def __setitem__(self, name: str, value: object) -> None:
        setattr(self, name, value)


def simulate_process(
    step: Callable[[SimpleNamespace], ArrayLike | None],
    start: Mapping[str, ArrayLike],
    max_steps: int,
    n_paths: int,
    rng: Seed,
    sampler_of: Callable[[object], Sampler],
) -> tuple[dict[str, Array], Array, Array]:
    """Each variable's paths, with a column for each step from 0; the steps taken; and which paths stopped.

    `sampler_of` is that of `suprema.martingales.samplers`. Paths that have stopped are stepped too, and then put back.
    """
    call = key(rng)
    streams = [stream(call, path) for path in range(n_paths)]

    def draw(law: object) -> Floats:
        return draws_from_words(sampler_of(law), np.array([each.random_raw() for each in streams], np.uint64))

    dtypes = {name: bool if np.asarray(value).dtype == bool else float for name, value in start.items()}
    history = {name: [np.broadcast_to(value, n_paths).astype(dtypes[name])] for name, value in start.items()}
    n_steps, stopped = np.zeros(n_paths, np.int64), np.zeros(n_paths, bool)
    for t in range(1, max_steps + 1):
        state = _State(step=np.full(n_paths, t), draw=draw, **{name: past[-1].copy() for name, past in history.items()})
        stops = step(state)
        for name, past in history.items():
            past.append(np.where(stopped, past[-1], getattr(state, name)).astype(dtypes[name]))
        n_steps += ~stopped
        if stops is not None:
            stopped |= np.asarray(stops)
        if stopped.all():
            break
    return {name: np.stack(past, axis=1) for name, past in history.items()}, n_steps, stopped
