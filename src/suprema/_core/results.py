"""What all results share: how they print, in a terminal and in a notebook, and how they become frames."""

import math
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from typing import TYPE_CHECKING, ClassVar, NoReturn, TypeVar

import numpy as np

from .types import Array, Floats, Foreign, Indices, Names

DOWN, NEAREST, UP = ROUND_FLOOR, ROUND_HALF_EVEN, ROUND_CEILING

DIGITS = 4  # significant ones: sampling error hides the rest
WIDTH_DIGITS = 2  # of the narrowest interval in a table, which may take more than DIGITS of its limits
FLOAT_DIGITS = 17  # the most that a float has
LEAST_PLAIN, GREATEST_PLAIN = 1e-4, 1e12  # outside these sizes, an exponent is easier to read than the zeros


def _decimal(value: float) -> Decimal:
    """The shortest decimal that reads back as `value`, so that rounding 0.1 up leaves it alone."""
    return Decimal(repr(float(value) + 0.0))  # the sum turns -0 into 0


def _leading_place(size: float) -> int:
    """The power of ten of the first digit. One counts as 0.99..., like the scores below it."""
    return math.ceil(math.log10(size)) - 1


def significant(value: float, rounding: str = NEAREST, digits: int = DIGITS) -> str:
    """`value` to so many significant digits, without trailing zeros."""
    if not math.isfinite(value):
        return str(float(value))
    context = Context(digits, rounding)
    rounded = context.normalize(_decimal(value))
    return f"{rounded:f}" if value == 0 or LEAST_PLAIN <= abs(value) < GREATEST_PLAIN else f"{rounded:e}"


def at_most(value: float) -> str:
    """An upper bound, for a sentence."""
    return significant(value, UP)


def pvalue_text(value: float) -> str:
    if 0 < value < LEAST_PLAIN:
        return f"{Context(WIDTH_DIGITS, UP).plus(_decimal(value)):.1e}"
    return Precision([1.0]).text(value, UP)


class Precision:
    """One layout for `values` that are read together. It also shows the `widths` of the intervals among them.

    An estimate prints as 0 only if it is small beside those widths.
    """

    def __init__(self, values: Iterable[float], widths: Iterable[float] = ()) -> None:
        largest = max((abs(value) for value in values if math.isfinite(value)), default=0.0) or 1.0
        self.narrowest = min((width for width in widths if width > 0), default=0.0)
        hidden = _leading_place(largest) - _leading_place(min(self.narrowest or largest, largest))
        self.digits = min(max(DIGITS, hidden + WIDTH_DIGITS), FLOAT_DIGITS)
        self.plain = LEAST_PLAIN <= largest < GREATEST_PLAIN
        self.decimals = max(0, self.digits - 1 - _leading_place(largest))

    def text(self, value: float, rounding: str = NEAREST) -> str:
        if not math.isfinite(value):
            return str(float(value))
        if not self.plain:
            rounded = Context(self.digits, rounding).plus(_decimal(value))
            return f"{rounded:.{self.digits - 1}e}" if value else "0"
        context = Context(2 * FLOAT_DIGITS, rounding)
        rounded = context.quantize(_decimal(value), Decimal(f"1e-{self.decimals}"))
        if value and not rounded and rounding == NEAREST and 2 * abs(value) >= self.narrowest:
            return f"{Context(WIDTH_DIGITS).plus(_decimal(value)):.1e}"
        return f"{rounded if rounded else rounded.copy_abs():f}"


Label = TypeVar("Label", bound=Hashable)

SHOWN_ROWS = 50  # a table this long is printed whole
FIRST_ROWS, LAST_ROWS = 20, 3  # shown from the ends of a longer one
NOTE_WIDTH = 100  # characters
NAME_START, NAME_END = 27, 30  # characters kept of a long name; paths and run names differ mostly at the end
JOINERS = "\u200c\u200d"  # invisible, but part of the spelling of Persian, Indic scripts and emoji

# The headings, or labels of rows, under which a number is a bound, and the way to round it that keeps it true.
OUTWARD = {"lower": DOWN} | dict.fromkeys(["upper", "regret", "width", "radius"], UP)
PVALUE_HEADINGS = ("pvalue", "pvalues")
LABEL_HEADINGS = ("q",)  # of numbers that say which row it is, as those in the first column do
LABEL_DIGITS = 6
ESTIMATE_HEADINGS = ("mean", "estimate")
ESTIMATE_ROUNDING = 1e-9  # of an estimate: a limit that is closer to it differs only by an allowance for rounding


@dataclass
class Report:
    """What a result prints. The first cell of a row is its label. See OUTWARD for the headings of bounds."""

    title: str
    rows: Sequence[Sequence[object]]
    header: Sequence[str] = ()
    notes: Sequence[str] = ()


def text(value: object) -> str:
    """One line, with control characters spelled out."""
    if isinstance(value, float | np.floating):
        return significant(float(value), digits=LABEL_DIGITS)
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return f"{value:,}"
    return "".join(c if _harmless(c) else repr(c)[1:-1] for c in str(value))


def _harmless(character: str) -> bool:
    """Python counts every space but the plain one as unprintable."""
    return character.isprintable() or character in JOINERS or unicodedata.category(character) == "Zs"


def shortened(name: str) -> str:
    """`name`, without its middle if it is long."""
    short = f"{name[:NAME_START]}...{name[-NAME_END:]}"
    return short if len(short) < len(name) else name


def name_of(names: Sequence[Hashable] | None, j: int) -> str:
    """A column's name for print. A long one is shortened, unless it would then look like another."""
    if names is None:
        return str(j)
    name = str(names[j])
    short = shortened(name)
    if short != name and any(other != name and shortened(other) == short for other in map(str, names)):
        return text(name)
    return text(short)


def best_first(mean: Floats, higher_is_better: bool) -> Indices:
    """The order in which columns are shown. Ties keep their order, and a column with no mean comes last."""
    return np.argsort(-mean if higher_is_better else mean, kind="stable")


def elided(order: Sequence[int] | Indices, row: Callable[[int], Sequence[object]]) -> list[Sequence[object]]:
    """The rows for `order`, or its two ends if it is long."""
    if len(order) <= SHOWN_ROWS:
        return [row(j) for j in order]
    head, tail = [row(j) for j in order[:FIRST_ROWS]], [row(j) for j in order[-LAST_ROWS:]]
    gap = [f"({len(order) - FIRST_ROWS - LAST_ROWS:,} more)"] + ["..."] * (len(head[0]) - 1)
    return [*head, gap, *tail]


def column_rows(
    names: Sequence[Hashable] | None, columns: Iterable[Array], order: Sequence[int] | Indices
) -> list[Sequence[object]]:
    """For each of a table's columns in `order`: its name, and its entry of each of `columns`."""
    return elided(order, lambda j: [name_of(names, j), *(column[j] for column in columns)])


def _floats(cells: Sequence[object]) -> list[float]:
    return [float(cell) for cell in cells if isinstance(cell, float | np.floating)]


def _width_to_show(lower: float, estimate: float, upper: float) -> float:
    """The width, had both limits been as close as the nearer. A one-sided interval says all that it has to there."""
    margins = [margin for margin in (estimate - lower, upper - estimate) if margin > ESTIMATE_ROUNDING * abs(estimate)]
    return min([upper - lower, *(2 * margin for margin in margins)])


def _cells(report: Report) -> list[list[str]]:
    """The rows as text. A column has one number of decimals, and a table of intervals has one for all."""
    if not report.header:
        return [[text(label), *(_lone_cell(str(label), cell) for cell in rest)] for label, *rest in report.rows]
    columns = {heading: [row[k] for row in report.rows] for k, heading in enumerate(report.header)}
    scales = {heading: Precision(_floats(cells)) for heading, cells in columns.items()}
    if "lower" in columns and "upper" in columns:
        estimates = next((columns[each] for each in ESTIMATE_HEADINGS if each in columns), columns["lower"])
        intervals = map(_floats, zip(columns["lower"], estimates, columns["upper"], strict=True))
        others = report.header[0], *PVALUE_HEADINGS, *LABEL_HEADINGS
        measured = [cell for heading, cells in columns.items() if heading not in others for cell in cells]
        shared = Precision(_floats(measured), [_width_to_show(*each) for each in intervals if len(each) == 3])
        scales = dict.fromkeys(columns, shared)

    def cell_text(heading: str, cell: object) -> str:
        if not isinstance(cell, float | np.floating) or heading in LABEL_HEADINGS:
            return text(cell)
        if heading in PVALUE_HEADINGS:
            return pvalue_text(float(cell))
        return scales[heading].text(float(cell), OUTWARD.get(heading, NEAREST))

    return [[text(label), *map(cell_text, report.header[1:], rest)] for label, *rest in report.rows]


def _lone_cell(label: str, cell: object) -> str:
    """A cell of a table without headings, whose rows measure different things."""
    if isinstance(cell, float | np.floating):
        return Precision([float(cell)]).text(float(cell), OUTWARD.get(label, NEAREST))
    return text(cell)


def _padded_to_the_point(cell: str, decimals: int) -> str:
    """`cell` with spaces after it, so that its decimal point lines up when it is set to the right."""
    point = cell.find(".") if "." in cell else len(cell)
    return cell.ljust(point + 1 + decimals)


def frame(columns: Mapping[Label, object], index: Sequence[Hashable] | None = None) -> Foreign:
    try:
        import pandas
    except ImportError as error:
        raise ImportError("to_frame needs pandas; install it with: pip install pandas") from error
    return pandas.DataFrame(dict(columns), index=None if index is None else pandas.Index(list(index)))


class Printable:
    """An object that describes itself through `_report`."""

    def _report(self) -> Report:
        raise NotImplementedError

    def __repr__(self) -> str:
        import textwrap

        report = self._report()
        rows = _cells(report)
        if report.header:
            rows.insert(0, [text(heading) for heading in report.header])
        else:
            decimals = max((len(cell.partition(".")[2]) for row in rows for cell in row[1:]), default=0)
            rows = [[label, *(_padded_to_the_point(cell, decimals) for cell in rest)] for label, *rest in rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [text(report.title)]
        for first, *rest in rows:
            cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
            lines.append("  ".join(["", first.ljust(widths[0]), *cells]).rstrip())
        return "\n".join([*lines, *(textwrap.fill(text(note), NOTE_WIDTH) for note in report.notes)])

    def _repr_html_(self) -> str:
        from html import escape

        def tag(name: str, value: object) -> str:
            # A dollar sign in an element of its own cannot open a notebook's maths mode.
            return f"<{name}>{escape(text(value)).replace('$', '<span>$</span>')}</{name}>"

        report = self._report()
        rows = ["".join(tag("th", cell) for cell in report.header)] if report.header else []
        rows += ["".join(tag("td", cell) for cell in row) for row in _cells(report)]
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        notes = "".join(f"<br>{tag('small', note)}" for note in report.notes)
        return f"<div>{tag('b', report.title)}<table>{table}</table>{notes}</div>"


class Result(Printable):
    """An answer. It has no truth value, so that ``assert compare(new, old)`` cannot pass by mistake."""

    _example_test: ClassVar[str]  # of one of its fields, for that error

    def __bool__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} is neither true nor false; test a field, as in {self._example_test}")


class TabularResult(Result):
    """A result with a row for each column of the user's table."""

    if TYPE_CHECKING:  # fields of every subclass, in an order of its own
        names: Names | None
        n_samples: Foreign
        n_rows: Foreign
        notes: tuple[str, ...]

    def _title(self) -> str:
        raise NotImplementedError

    def _columns(self) -> dict[str, Array]:
        """The frame's columns, by heading."""
        raise NotImplementedError

    def _order(self, columns: dict[str, Array]) -> Sequence[int] | Indices:
        """In which the rows are printed."""
        return range(len(next(iter(columns.values()))))

    def _printed_columns(self) -> dict[str, Array]:
        """The numbers of entries are shown if some are missing."""
        columns = {heading: column for heading, column in self._columns().items() if heading != "n_rows"}
        if self.n_rows is not None and (self.n_rows != self.n_samples).any():
            columns["rows"] = self.n_rows
        return columns

    def _labels(self) -> Sequence[Hashable] | None:
        return self.names

    def to_frame(self) -> Foreign:
        """A pandas frame, with a row for each column of the table that the result speaks of."""
        return frame(self._columns(), self._labels())

    def _report(self) -> Report:
        columns = self._printed_columns()
        rows = column_rows(self._labels(), columns.values(), self._order(columns))
        return Report(self._title(), rows, ["column", *columns], self.notes)


# What a result says of its guarantee and assumptions.

FINITE_SAMPLE = "finite-sample"
ASYMPTOTIC = "asymptotic"

IID_ROWS = "i.i.d. rows"
IGNORABLE_GAPS = "Assumes that whether an entry is missing does not depend on its value."
NOT_A_THEOREM = "Asymptotic, not a theorem: with few rows or strong skew it misses more often than alpha."


def assumes(rows: str, values: str) -> str:
    return f"Assumes {rows}, columns fixed before the rows were seen, and {values}."


def range_notes(
    low: float, high: float, gaps: bool, *, two_valued: bool = False, rows: str = IID_ROWS
) -> tuple[str, ...]:
    """The assumptions of a method on a support that may be infinite. `two_valued` if it uses that declaration."""
    values = f"only the values {low:g} and {high:g}" if two_valued else f"values in [{low:g}, {high:g}]"
    note = assumes(rows, "no particular distribution" if low == -high == -math.inf else values)
    return (note, IGNORABLE_GAPS) if gaps else (note,)
