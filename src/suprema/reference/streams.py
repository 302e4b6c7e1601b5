"""The kernels' random numbers, from SplitMix64 and NumPy's own SFC64; and the array types of all the twins."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.types import Seed

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Signs = NDArray[np.int8]


def key(rng: Seed) -> int:
    """The 64-bit key that a call draws from its `rng`."""
    return int(np.random.default_rng(rng).integers(2**64, dtype=np.uint64))


def split_mix(state: int | NDArray[np.uint64], positions: ArrayLike) -> NDArray[np.uint64]:
    """Those outputs of SplitMix64, counted from 0."""
    steps = np.atleast_1d(positions).astype(np.uint64) + np.uint64(1)
    z = np.asarray(state, np.uint64) + steps * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        z = (z ^ (z >> np.uint64(shift))) * np.uint64(factor)
    return z


def stream(key: int, index: int) -> np.random.SFC64:
    """The generator of one path, started from three outputs of SplitMix64."""
    generator = np.random.SFC64(0)
    words = np.append(split_mix(key, 3 * index + np.arange(3)), np.uint64(1))
    generator.state = {"bit_generator": "SFC64", "state": {"state": words}, "has_uint32": 0, "uinteger": 0}
    return generator


def _words(key: int, index: int, count: int) -> NDArray[np.uint64]:
    """The random bits of one batch, or of one independent draw."""
    return split_mix(int(split_mix(key, index)[0]), np.arange(count))


def buckets(key: int, batch: int, n_samples: int, batch_size: int) -> tuple[Signs, NDArray[np.uint16]]:
    """Each row's own sign and its bucket, from the top bit and the low bits of 16 random ones."""
    codes = _words(key, batch, -(-n_samples // 4)).view(np.uint16)[:n_samples]
    return 1 - 2 * (codes >> 15).astype(np.int8), codes % np.uint16(batch_size)


def expand_batch(own_signs: Signs, bucket: NDArray[np.uint16], batch_size: int) -> Signs:
    """Draw d flips a row's own sign once for each bit that d shares with the row's bucket."""
    from scipy.linalg import hadamard

    expanded: Signs = (hadamard(batch_size, np.int8)[:, bucket] * own_signs).astype(np.int8)
    return expanded


def signs(n_draws: int, n_samples: int, rng: Seed, batch_size: int = 1) -> Signs:
    """The signs that a call draws from `rng`. Independent ones are the top five bits of each random byte."""
    call = key(rng)
    if batch_size > 1:
        batches = (buckets(call, b, n_samples, batch_size) for b in range(-(-n_draws // batch_size)))
        return np.vstack([expand_batch(*batch, batch_size) for batch in batches])[:n_draws]
    words = np.array([_words(call, k, -(-n_samples // 40)) for k in range(n_draws)])
    bits = np.unpackbits(words.view(np.uint8)[..., None], axis=-1, bitorder="little")[..., 3:]
    return 1 - 2 * bits.reshape(n_draws, -1)[:, :n_samples].astype(np.int8)
