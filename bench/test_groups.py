"""Groups of rows"""

import numpy as np
from agreement import close
from racing import Calls, Job, races, sized
from rivals import groups as rivals

import suprema as sp

N, M = 1000, sized(2000, 50)
GROUPS = {
    "950 groups of 1 or 2": lambda rng: np.arange(N) % 950,
    "100 groups of about 10": lambda rng: rng.integers(0, 100, N),
}


@races(
    Job(f"simultaneous_bounds, 1,000 x 2,000, {layout}", layout, tuned=["NumPy"], seconds=1, megabytes=64)
    for layout in GROUPS
)
def test_unequal_groups(rng, layout):
    values, groups = rng.random((N, M)), GROUPS[layout](rng)
    return Calls(
        lambda: sp.simultaneous_bounds(values, groups=groups, workers=1),
        lambda: rivals.grouped_bounds(values, groups),
        agree=lambda bounds, theirs: close([bounds.lower, bounds.upper], theirs, atol=1e-6),
        check=lambda bounds: np.allclose(bounds.mean, values.mean(0)),
    )
