"""Sample shopping baskets until the frequency of each of 5,000 items is known to within 0.01."""

import numpy as np
import scipy.sparse

import suprema as sp

rng = np.random.default_rng(0)
rates = 0.04 / np.sqrt(np.arange(1, 5001))


def draw(n):
    items = [rng.choice(n, count, replace=False) for count in rng.binomial(n, rates)]
    starts = np.cumsum([0, *map(len, items)])
    return scipy.sparse.csc_array((np.ones(starts[-1], bool), np.concatenate(items), starts), (n, len(rates)))


result = sp.progressive_sample(draw, epsilon=0.01)
print(result)
print(f"\nA size fixed in advance would be {sp.sample_size(0.01, n_functions=len(rates)):,}.")
print(f"The largest true error is {np.abs(result.bounds.mean - rates).max():.4f}.")
