"""The kernels' random numbers, from NumPy's own SFC64."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def key(rng: Any) -> int:
    """The 64-bit key that a call draws from its `rng`."""
    return int(np.random.default_rng(rng).integers(2**64, dtype=np.uint64))


def stream(key: int, index: int) -> np.random.SFC64:
    """The generator of one draw or path, started from three outputs of SplitMix64."""
    z = np.array([(key + (3 * index + k) * 0x9E3779B97F4A7C15) % 2**64 for k in (1, 2, 3)], dtype=np.uint64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        z = (z ^ (z >> np.uint64(shift))) * np.uint64(factor)
    generator = np.random.SFC64(0)
    state: Any = generator.state
    state["state"]["state"] = np.append(z, np.uint64(1))
    generator.state = state
    return generator


def signs(n_draws: int, n_samples: int, rng: Any) -> NDArray[np.int8]:
    """The signs that `suprema.rademacher` draws from `rng`: the top five bits of each random byte."""
    call = key(rng)
    words = np.array([stream(call, k).random_raw(-(-n_samples // 40)) for k in range(n_draws)])
    bits = np.unpackbits(words.view(np.uint8)[..., None], axis=-1, bitorder="little")[..., 3:]
    return 1 - 2 * bits.reshape(n_draws, -1)[:, :n_samples].astype(np.int8)
