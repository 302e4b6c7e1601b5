import numpy as np
import pytest
from numpy.testing import assert_array_equal

from suprema._core.parallel import Schedule
from suprema._core.sums import moments
from suprema._core.table import as_table
from suprema.certify._means import limits as distinct


def counts(sums):
    return [sums.n, sums.x, sums.y, sums.xx, sums.yy]


@pytest.mark.parametrize("slots", [0, 10**6], ids=["by sorting", "by a table"])
@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("gaps", [0, 0.6])
def test_each_set_of_counts_is_computed_once_and_returned_to_its_columns(rng, monkeypatch, slots, paired, gaps):
    monkeypatch.setattr(distinct, "SLOTS_PER_COLUMN", slots)
    values = np.ma.array(rng.random((6, 500)) < 0.5, mask=rng.random((6, 500)) < gaps)
    baseline = as_table([0, 1, 1, 0, 1, 0]) if paired else None
    sums = moments(as_table(values), (0, 1), Schedule(), nan_policy="omit", baseline=baseline)
    sizes = []

    def compute(part):
        sizes.append(len(part.n))
        return counts(part)

    assert_array_equal(distinct.Distinct(sums).map(compute, [0] * 5), counts(sums))
    assert sizes == [np.unique(np.array(counts(sums))[:, sums.n > 0], axis=1).shape[1]]
