"""Labels are equal exactly if they stand for the same thing, and an index is trusted only if somebody chose it."""

from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import suprema as sp
from suprema._core.partitions import partition

RIGHT = np.arange(40) % 3 == 0
SHUFFLED = pd.Series(RIGHT).sample(frac=1, random_state=0)
PAIRINGS = {
    "metric": lambda a, b: sp.metric_interval(a, b, "f1").estimate == 1,
    "threshold": lambda a, b: sp.choose_threshold(a, b, "recall", 0.5).precision == 1,
    "baseline": lambda a, b: sp.compare(a, b).upper == sp.compare(RIGHT, RIGHT.copy()).upper,
    "strata": lambda a, b: sp.mean_interval(a, strata=b).mean == 0.5,
    "dict of columns": lambda a, b: sp.compare({"a": a, "b": b}, "a").upper[1] < 0.1,
}


@pytest.mark.parametrize("name", PAIRINGS)
def test_a_default_index_is_not_matched_to_a_shuffled_one(name):
    paired_rightly, by_position, by_label = PAIRINGS[name], pd.Series(SHUFFLED.tolist()), pd.Series(RIGHT)
    for pair in (SHUFFLED, by_position), (by_position, SHUFFLED):
        with pytest.raises(ValueError, match=r"default index.*to_numpy\(\).*sort_index\(\).*rename_axis"):
            paired_rightly(*pair)
    assert paired_rightly(SHUFFLED, by_position.to_numpy())
    assert paired_rightly(SHUFFLED.sort_index(), by_label)
    assert paired_rightly(SHUFFLED, by_label.rename_axis("id"))


def test_shares_with_a_default_index_are_not_matched_to_numbered_columns():
    with pytest.raises(ValueError, match="default index"):
        sp.control_risk({1: RIGHT, 0: RIGHT}, 0.5, method="fallback", shares=pd.Series([1, 0]))


def test_an_xarray_dimension_without_coordinates_has_a_default_index():
    xarray = pytest.importorskip("xarray")
    with pytest.raises(ValueError, match="default index"):
        sp.metric_interval(SHUFFLED, xarray.DataArray(SHUFFLED.to_numpy()), "f1")
    assert PAIRINGS["metric"](SHUFFLED, xarray.DataArray(RIGHT, {"id": range(40)}))


class Element:
    """What iterating over a tensor gives: it is hashed by identity."""

    ndim = 0

    def __init__(self, value):
        self.value = value

    def tolist(self):
        return self.value


@pytest.mark.parametrize(
    "form",
    [
        lambda ids: [Element(each) for each in ids],
        lambda ids: pd.Series([Element(each) for each in ids]),
        lambda ids: [("task", Element(each)) for each in ids],
        lambda ids: [np.array(each) for each in ids],
        lambda ids: [*pa.array(ids[:2], pa.int32()), *pa.array(ids[2:])],
    ],
)
def test_equal_labels_are_one_group(form):
    assert partition(form([7, 3, 7, 3, 5]), "groups").codes.tolist() == [0, 1, 0, 1, 2]


def test_a_masked_entry_or_a_row_is_no_label():
    with pytest.raises(ValueError, match="missing label at row 1"):
        partition(list(np.ma.array([1, 0], mask=[0, 1])), "groups")
    with pytest.raises(TypeError, match="must hold labels"):
        partition([Element([1]), Element([1])], "groups")


@pytest.mark.parametrize(
    "ids", [[1, "1"], [1.0, "1"], [7, "007"], [b"a", "a"], [UUID(int=1), str(UUID(int=1))], [("a", 1), ("a", "1")]]
)
@pytest.mark.parametrize("form", [list, pd.Series])
def test_one_id_in_two_types_is_refused(ids, form):
    with pytest.raises(ValueError, match=r"item column 'id' has both .*one type"):
        sp.from_long({"m": ["a", "b"], "id": form(ids), "s": [0, 1]}, model="m", item="id", score="s")


def test_labels_of_several_types_may_stand_side_by_side():
    for labels in [1, "2", "other", 2.5], ["1", "01", "1.0"], [(1, "1"), (2, "1", 3)]:
        assert partition(labels, "groups").labels == tuple(labels)


TIMES = {
    "repeated hour": pa.array(pd.date_range("2023-11-05 04:00", periods=4, freq="h", tz="UTC")).cast(
        pa.timestamp("us", "America/New_York")
    ),
    "dates": pa.array([1, 2, 3, 4], pa.timestamp("ns", "Europe/Paris")),
    "durations": pa.array([1, 2, 3, 4], pa.duration("ns")),
    "times of day": pa.array([1, 2, 3, 4], pa.time64("ns")),
}


@pytest.mark.parametrize("name", TIMES)
@pytest.mark.parametrize("form", [pl.from_arrow, pa.array, lambda v: pa.chunked_array([v.dictionary_encode()])])
def test_different_times_are_different_labels(name, form):
    assert partition(form(TIMES[name].take([0, 1, 2, 3, 2, 1])), "groups").codes.tolist() == [0, 1, 2, 3, 2, 1]
    with pytest.raises(ValueError, match="missing label at row 1"):
        partition(form(TIMES[name].take([0, None])), "groups")


def test_the_repeated_hour_in_a_list():
    assert len(partition(TIMES["repeated hour"].to_pylist() * 2, "groups").labels) == 4
