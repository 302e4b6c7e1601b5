"""Martingale simulation, vectorised across paths."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .streams import key, stream


def draws(law: Any, n_steps: int, n_paths: int, rng: Any) -> NDArray[np.float64]:
    """The (n_steps, n_paths) unscaled draws that `suprema.simulate` makes from `rng`."""
    call, name = key(rng), type(law).__name__
    words = np.array([stream(call, k).random_raw(n_steps + n_steps % 2) for k in range(n_paths)])
    uniform = (words >> 12) * 2.0**-52
    if name == "Rademacher":
        found = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little") * 2.0 - 1
    elif name == "Uniform":
        found = 2 * uniform - 1 + 2.0**-52
    elif name == "Normal":
        radial, angular = words[:, ::2], words[:, 1::2]
        extra_bits = (radial & 0xFFF) << 11 | (angular >> 1) & 0x7FE | 1
        radius = np.sqrt(-2 * np.log(uniform[:, ::2] + extra_bits * 2.0**-75))
        angle = (uniform[:, 1::2] - 0.5) * np.pi / 2
        pair = np.stack([radius * np.cos(angle) * (1 - 2.0 * (angular & 1)), radius * np.sin(angle)], axis=-1)
        found = np.where((angular & 2)[..., None], pair[..., ::-1], pair).reshape(n_paths, -1)
    else:
        found = law.values[np.searchsorted(np.cumsum(law.probabilities)[:-1], uniform, side="right")]
    return np.ascontiguousarray(found[:, :n_steps].T)


def simulate(
    draw: Callable[[int], NDArray[Any]],
    law_variance: float,
    n_steps: int,
    n_paths: int,
    scale: Any = 1.0,
    boundary: Any = None,
) -> dict[str, NDArray[Any]]:
    """Walk one block of paths. `draw(t)` gives the unscaled draws of step t + 1.

    `scale` and `boundary` are as in `suprema.simulate`; a boundary curve is called on the variance.
    """
    total, squares, maximum = np.zeros((3, n_paths))
    crossed_at = np.full(n_paths, -1)
    rule = type(scale).__name__
    square = np.full(n_paths, scale.start(law_variance)) if rule == "Garch" else 0.0
    fixed = rule not in ("Garch", "Switching") and not callable(scale)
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
        total += step
        np.maximum(maximum, total, out=maximum)
        if rule == "Garch":
            squares += square
            square = scale.omega + scale.a * step * step + scale.b * square
        elif not fixed or callable(boundary):
            squares += size * size
        if boundary is not None:
            level = boundary(squares * law_variance) if callable(boundary) else np.broadcast_to(boundary, n_steps)[t]
            crossed_at[(total >= level) & (crossed_at < 0)] = t + 1
    if fixed:
        squares[:] = np.square(scale).mean() * n_steps
    return {"total": total, "variance": squares * law_variance, "maximum": maximum, "crossed_at": crossed_at}


def coin_walks(
    generator: np.random.Generator, n_steps: int, n_paths: int
) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
    """The totals and maxima of +-1 walks, in int16 from random bits."""
    total, maximum = np.zeros((2, n_paths), dtype=np.int16)
    for _ in range(n_steps):
        words = generator.bit_generator.random_raw(-(-n_paths // 64))
        step = np.unpackbits(words.view(np.uint8), count=n_paths).view(np.int8)
        step += step
        step -= 1
        total += step
        np.maximum(maximum, total, out=maximum)
    return total, maximum


def coin_crossing(n_steps: int, level: int) -> float:
    """The probability that a +-1 walk reaches `level`, by a recursion on the number of steps up."""
    mass, crossed = np.ones(1), 0.0
    for step in range(1, n_steps + 1):
        mass, below = np.convolve(mass, [0.5, 0.5]), (level + step + 1) // 2
        mass, crossed = mass[:below], crossed + float(mass[below:].sum())
    return crossed
