import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import suprema as sp
from suprema._core import results as digits
from suprema._core.results import Printable, Report

FINITE = st.floats(allow_nan=False, allow_infinity=False)


def printed(rows, header=()):
    class Result(Printable):
        def _report(self):
            return Report("title", rows, header)

    return repr(Result()).splitlines()[1:]


@given(FINITE, FINITE, st.floats(0, 1))
def test_a_printed_bound_is_never_inside_the_true_one(a, b, p):
    lower, upper = sorted([a, b])
    cells = printed([["x", lower, upper, p]], ["column", "lower", "upper", "pvalue"])[1].split()
    assert float(cells[1]) <= lower and float(cells[2]) >= upper and p <= float(cells[3]) <= 1.1 * p + 1e-4
    cells = [line.split()[1] for line in printed([["lower", lower], ["upper", upper]])]
    assert float(cells[0]) <= lower and float(cells[1]) >= upper
    assert float(digits.at_most(a)) >= a


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ([0.5, 0.123499, 0.800001], ["0.5000", "0.1234", "0.8001"]),
        ([0.1, -0.0, 1.0], ["0.1000", "0.0000", "1.0000"]),
        ([1000.002, 1000.00111, 1000.00311], ["1000.0020", "1000.0011", "1000.0032"]),
        ([2e-9, 1.23456e-9, np.inf], ["2.000e-9", "1.234e-9", "inf"]),
        ([3e-5, 2.159e-5, 1.0], ["0.000030", "0.000021", "1.000000"]),
        ([0.99997, 0.0, 0.9999784], ["0.999970", "0.000000", "0.999979"]),
        ([1e-16, -0.03, 0.03], ["0.00000", "-0.03000", "0.03000"]),
        ([0.3 - 1e-16, 0.2, 0.3], ["0.3000", "0.2000", "0.3000"]),
    ],
)
def test_digits_suit_the_interval(row, expected):
    assert printed([["x", *row]], ["column", "mean", "lower", "upper"])[1].split()[1:] == expected


def test_decimal_points_line_up():
    for header in (), ("name", "value"):
        lines = printed([["a", 12.5], ["b", 0.03125], ["c", -1.0]], header)[-3:]
        assert len({line.index(".") for line in lines}) == 1


def test_fifty_rows_are_printed_whole(rng):
    values = rng.random((20, 51)) < 0.5
    assert "more)" not in repr(sp.simultaneous_bounds(values[:, :50]))
    assert "(28 more)" in repr(sp.simultaneous_bounds(values))


def test_a_rare_event_does_not_print_as_zero():
    rare = np.arange(10**6) < 30
    for result in (
        sp.mean_interval(rare, side="lower"),
        sp.mean_interval(rare * 1e-20, side="lower"),
        sp.control_risk({"rare": rare, "common": ~rare}, 0.1),
    ):
        assert float(repr(result).splitlines()[2].split()[1]) == pytest.approx(
            np.ravel(result.mean)[0], abs=0, rel=0.01
        )
