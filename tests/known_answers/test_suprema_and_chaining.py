"""`suprema.complexity` against docs/theory/chaining.md and its docstrings."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import suprema as sp
from suprema.complexity import Intervals, Kernel, Linear, Stumps

LINE = [[0, 1, 4, 10]] * 4  # the traversal takes 0, 10, 4 and 1, at the radii 10, 4 and 1
ROOTS = np.sqrt(2 * np.log([2, 3, 4]))  # Massart's factor for a net of each size


@pytest.mark.parametrize(("max_centers", "last"), [(None, 1), (2, 4)])
def test_the_classical_bounds_add_massarts_over_the_nets(max_centers, last):
    # A column that is left out counts as being at the covering radius.
    found, (two, three, four) = sp.chaining_bound(LINE, max_centers=max_centers), ROOTS
    sums = [10 * four, 10 * two + 4 * four, 10 * three + last * four, 10 * two + 4 * three + last * four]
    assert_allclose(found.level_sum, min(sums) / 2)
    assert_allclose(found.dudley, 4 * (ROOTS @ [10 / 2 - 4, 4 - last, last]) / 2)


def test_a_level_has_the_share_of_its_links():
    terms = [10, 4, 1] * ROOTS
    assert_allclose(sp.chaining_bound(LINE).to_frame(), np.c_[[4, 1, 0], [2, 3, 4], terms / terms.sum()])


def test_the_nested_bound_on_orthogonal_clusters_is_massarts_between_them_plus_massarts_within():
    values = np.vstack([np.eye(3).repeat(5, 1), 0.2 * np.eye(15)])
    centres = values.reshape(18, 3, 5).mean(2)
    between, within = np.linalg.norm([centres[:, 0] - values.mean(1), values[:, 0] - centres[:, 0]], axis=1)
    least = (between * np.sqrt(2 * np.log(3)) + within * np.sqrt(2 * np.log(5))) / 18
    found = sp.chaining_bound(values)
    assert found.method == "nested"
    assert least <= found.value == found.nested <= 1.001 * least


def test_a_traversal_that_stops_early_counts_its_starts_and_its_farthest_column():
    net = sp.farthest_first(LINE, start=[0, 1], max_centers=3)
    assert_allclose(net.to_frame(), [[0, np.inf], [1, 1], [3, 9]])
    assert net.covering_radius == 3
    assert net.covering_number([3, 8, 9]).tolist() == [3, 3, 2]
    assert net.packing_number([0.5, 2, 3, 9]).tolist() == [4, 3, 2, 1]


@pytest.mark.parametrize(
    ("functions", "support", "largest_sum"),
    [
        (Stumps([[0], [1], [2]]), (-1, 1), 1),
        (Intervals([0, 1, 2]), (0, 1), 1),
        (Linear(np.diag([1, 2, 2]), radius=3, feature_bound=2), (-6, 6), 3 * 3),
        (Linear(np.diag([1, 2, 1]), norm=1, radius=3, feature_bound=2), (-6, 6), 3 * 2),
        (Kernel(np.diag([1, 4, 4]), radius=3, feature_bound=2), (-6, 6), 3 * 3),
    ],
)
def test_a_class_has_its_range_and_its_supremum(functions, support, largest_sum):
    assert (functions.n_samples, functions.support) == (3, support)
    assert_allclose(functions.supremum([[1, -1, 1]]), largest_sum / 3)


def test_the_frame_of_an_average_has_each_draw_and_its_winner():
    found = sp.rademacher([[1, 0], [0, 3]], signs=[[1, -1], [1, 1]])
    assert_allclose(found.to_frame(), [[0.5, 0], [1.5, 1]])
