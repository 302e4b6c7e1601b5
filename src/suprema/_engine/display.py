"""How results print, in a terminal and in a notebook."""

import unicodedata
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from . import digits
from .types import Floats, Foreign, Indices

Label = TypeVar("Label", bound=Hashable)

SHOWN_ROWS = 50  # a table this long is printed whole
FIRST_ROWS, LAST_ROWS = 20, 3  # shown from the ends of a longer one
NOTE_WIDTH = 100  # characters
NAME_START, NAME_END = 27, 30  # characters kept of a long name; paths and run names differ mostly at the end
JOINERS = "\u200c\u200d"  # invisible, but part of the spelling of Persian, Indic scripts and emoji

# The headings, or labels of rows, under which a number is a bound, and the way to round it that keeps it true.
OUTWARD = {"lower": digits.DOWN} | dict.fromkeys(["upper", "regret", "width", "radius"], digits.UP)
PVALUE_HEADINGS = ("pvalue", "pvalues")
LABEL_HEADINGS = ("q",)  # of numbers that say which row it is, as those in the first column do
LABEL_DIGITS = 6
ESTIMATE_HEADINGS = ("mean", "estimate")
ROUNDING = 1e-9  # of an estimate: a limit that is closer to it differs only by an allowance for rounding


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
        return digits.significant(float(value), digits=LABEL_DIGITS)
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


def _floats(cells: Sequence[object]) -> list[float]:
    return [float(cell) for cell in cells if isinstance(cell, float | np.floating)]


def _width_to_show(lower: float, estimate: float, upper: float) -> float:
    """The width, had both limits been as close as the nearer. A one-sided interval says all that it has to there."""
    margins = [margin for margin in (estimate - lower, upper - estimate) if margin > ROUNDING * abs(estimate)]
    return min([upper - lower, *(2 * margin for margin in margins)])


def _cells(report: Report) -> list[list[str]]:
    """The rows as text. A column has one number of decimals, and a table of intervals has one for all."""
    if not report.header:
        return [[text(label), *(_lone_cell(str(label), cell) for cell in rest)] for label, *rest in report.rows]
    columns = {heading: [row[k] for row in report.rows] for k, heading in enumerate(report.header)}
    scales = {heading: digits.Scale(_floats(cells)) for heading, cells in columns.items()}
    if "lower" in columns and "upper" in columns:
        estimates = next((columns[each] for each in ESTIMATE_HEADINGS if each in columns), columns["lower"])
        intervals = map(_floats, zip(columns["lower"], estimates, columns["upper"], strict=True))
        others = report.header[0], *PVALUE_HEADINGS, *LABEL_HEADINGS
        measured = [cell for heading, cells in columns.items() if heading not in others for cell in cells]
        shared = digits.Scale(_floats(measured), [_width_to_show(*each) for each in intervals if len(each) == 3])
        scales = dict.fromkeys(columns, shared)

    def cell_text(heading: str, cell: object) -> str:
        if not isinstance(cell, float | np.floating) or heading in LABEL_HEADINGS:
            return text(cell)
        if heading in PVALUE_HEADINGS:
            return digits.pvalue(float(cell))
        return scales[heading].text(float(cell), OUTWARD.get(heading, digits.NEAREST))

    return [[text(label), *map(cell_text, report.header[1:], rest)] for label, *rest in report.rows]


def _lone_cell(label: str, cell: object) -> str:
    """A cell of a table without headings, whose rows measure different things."""
    if isinstance(cell, float | np.floating):
        return digits.Scale([float(cell)]).text(float(cell), OUTWARD.get(label, digits.NEAREST))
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
    """A result that describes itself through `_report`."""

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
