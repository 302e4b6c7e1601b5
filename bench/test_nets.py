"""Traversal and chaining"""

from functools import partial

import numpy as np
import pytest
import rivals
from agreement import close, same_radii
from inputs import LARGE, TABLES
from racing import Calls, Job, races, sized

import suprema as sp
from suprema import reference

N = sized(4000, 300)
KD_HEIGHTS = 7, 9  # what fpsample advises for medium and for large clouds
# The table, the dtype in which NumPy multiplies it fastest, and the targets for all centres and for 200.
CLASSES = {
    "smooth": (lambda r: np.tanh(r.normal(size=(N, 3)) @ r.normal(size=(3, N))), np.float64, (5, 5)),
    "0/1": (lambda r: r.random((N, N)) < 0.5, np.float32, (4, 5)),
    "thresholds": (lambda r: r.random((N, 1)) < r.random(N), np.float32, (4, 5)),
    "unstructured": (lambda r: r.random((N, N)), np.float64, (2, 2)),
}


@races(
    Job(
        f"farthest_first, 4,000 x 4,000 {kind}, {size or 'all'} centres",
        kind,
        size,
        usual=["NumPy, Gram", "NumPy, loop"] if size else ["NumPy, Gram"],
        target=target,
    )
    for kind, (_, _, targets) in CLASSES.items()
    for size, target in zip((None, 200), targets, strict=True)
)
def test_traversal(rng, kind, size):
    make, dtype, _ = CLASSES[kind]
    values = make(rng)
    matrix = values.astype(dtype)
    others = [lambda: rivals.farthest_first_by_products(matrix, size, gram=True)]
    if size:
        others.append(lambda: rivals.farthest_first_by_products(matrix, size, gram=False))
    return Calls(lambda: sp.farthest_first(values, max_centers=size, workers=1), *others, agree=same_radii)


@races(Job(f"farthest_first, {LARGE}", usual=["NumPy"]))
def test_long_columns(rng):
    values = TABLES[LARGE](rng)
    return Calls(
        lambda: sp.farthest_first(values, workers=1),
        lambda: rivals.farthest_first_by_products(values, gram=True),
        agree=same_radii,
    )


@races(
    Job(
        f"chaining_bound, 4,000 x 4,000 {kind}",
        kind,
        usual=["full traversal"],
        target=0.5,
        tolerated=0.2 if kind == "thresholds" else None,
        yardstick=True,
    )
    for kind in CLASSES
)
def test_chaining(rng, kind):
    values = CLASSES[kind][0](rng)

    def same_levels(bound, traversal):
        close(bound.level_sum, reference.level_sum(traversal.radii) / np.sqrt(N), rtol=0.25)

    return Calls(
        lambda: sp.chaining_bound(values, workers=1), lambda: sp.farthest_first(values, workers=1), agree=same_levels
    )


@races(Job("farthest_first, 5,000 points in 1,000 dimensions, 200 centres", usual=["fpsample"], target=10))
def test_against_fpsample(rng):
    peer, points = pytest.importorskip("fpsample"), rng.random((sized(5000, 300), 1000), np.float32)
    return Calls(
        lambda: sp.farthest_first(points.T, max_centers=200, workers=1),
        lambda: peer.fps_sampling(points, 200, start_idx=0),
        agree=lambda ours, theirs: close(ours.order[:20], theirs[:20], rtol=0),  # later, float32 breaks near ties
    )


@races(
    Job(
        "farthest_first of a point cloud, 10^6 points in 3 dimensions, 10,000 centres",
        usual=[f"fpsample's kd-line, height {height}" for height in KD_HEIGHTS],
        target=2,
    )
)
def test_point_cloud(rng):
    peer = pytest.importorskip("fpsample")
    points, size = rng.random((sized(10**6, 10**4), 3), np.float32), sized(10_000, 300)

    def same_last_radius(traversal, order):
        """fpsample reorders the points, and so starts from another. The last centres still lie equally far apart."""
        centres = points[order]
        assert len(set(order)) == size
        last_gap = np.linalg.norm(centres[:-1] - centres[-1], axis=1).min()
        close(traversal.radii[-1], last_gap, rtol=0.05)

    return Calls(
        lambda: sp.farthest_first(points, points="rows", max_centers=size, workers=1),
        *(partial(peer.bucket_fps_kdline_sampling, points, size, height, start_idx=0) for height in KD_HEIGHTS),
        agree=same_last_radius,
    )


@races(
    Job(f"farthest_first of embeddings, {m:,} x {d}, 1,000 centres", m, d, usual=["NumPy"], target=5, once=["NumPy"])
    for m, d in [(10**6, 64), (100_000, 384)]
)
def test_embeddings(rng, m, d):
    points, size = rng.standard_normal((sized(m, 2000), d), np.float32), sized(1000, 100)

    def same_first_radii(traversal, theirs):  # later, float32 breaks near ties
        close(traversal.radii[1:20], theirs[1][1:20] * np.sqrt(d), rtol=1e-4)

    return Calls(
        lambda: sp.farthest_first(points, points="rows", max_centers=size, workers=1),
        lambda: rivals.farthest_first_by_products(points.T, size, gram=False),
        agree=same_first_radii,
    )
