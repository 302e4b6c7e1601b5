"""A table of numbers as the kernels read it: its parts, and the error for a bad entry."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, TypeVar

import numpy as np

from .._kernels.runtime import Source
from . import checks
from .containers import SMALL as SMALL
from .containers import column_starts_fit, read
from .entries import IF_LONG, at_row, copy_fits, overshot_ends, with_exact_ends
from .parallel import Schedule
from .types import Array, Bools, Floats, Foreign, Indices, Names, Support, TableLike

T = TypeVar("T")

MAX_ROWS = 2**40  # or columns

# What readers of files call an index that was saved without a name, and other names that a default index may get.
BLANK_HEADINGS = frozenset({"", "Unnamed: 0", "Unnamed: 0.1", "__index_level_0__"})
INDEX_HEADINGS = BLANK_HEADINGS | {"index", "level_0", "column0"}

# Dropping timeouts biases a mean or a quantile, so the advice to omit gaps comes with its condition.
FILL_OR_OMIT = 'fill it in; or, if being missing does not depend on the value, drop it or pass nan_policy="omit"'


class Part(NamedTuple):
    """What `Table.reduce` hands to a function: some rows of a table, and the same rows of the table `beside` it."""

    table: "Table"
    beside: "Table | None"
    start: int  # the number of its first row, if that was asked for
    schedule: Schedule  # for the work on this part
    is_whole: bool  # whether it has all the rows, which can then be read again

    @property
    def baseline(self) -> Floats | None:
        return None if self.beside is None else self.beside.column(0)


@dataclass
class Table:
    """`data` is a 2-D array, a list of columns or a CSC or CSR matrix. A missing entry is NaN.

    `kinds` has NumPy's kind letter for the type that the user declared: one for all, or one per column.
    """

    argument: str
    data: Foreign
    shape: tuple[int, int]
    kinds: str
    names: Names | None = None
    flat: bool = False
    in_memory: ClassVar[bool] = True

    def reduce(
        self,
        function: Callable[[Part], T],
        merge: Callable[[T, T], T],
        schedule: Schedule,
        beside: "Table | None" = None,
        *,
        numbered: bool = False,
    ) -> T:
        """One pass: `function` of each part, merged in order. A table in memory is one part; a `DaskTable` has many.

        Dask may run a task again, so `merge` must not change its arguments. `numbered` asks for each part's `start`.
        """
        return function(Part(self, beside, start=0, schedule=schedule, is_whole=True))

    @property
    def sparse(self) -> bool:
        return not isinstance(self.data, np.ndarray | list)

    def _by_columns(self) -> Foreign:
        """`data`, with a CSR matrix converted for good."""
        if self.sparse:
            column_starts_fit(self.argument, self.shape[1])
            self.data = self.data.tocsc()
        return self.data

    def source(self) -> Source:
        data = self._by_columns()
        if isinstance(data, np.ndarray):
            return Source.strided(data)
        if isinstance(data, list):
            return Source.of_columns(data)
        indices, indptr = (np.ascontiguousarray(places, np.intp) for places in (data.indices, data.indptr))
        return Source.sparse(self.shape[0], data.data, indices, indptr)

    def take(self, columns: slice | Indices) -> "Table":
        """Some columns, without their names. A slice of dense data is a view."""
        chosen = range(self.shape[1])[columns] if isinstance(columns, slice) else columns
        data = [self.data[j] for j in chosen] if isinstance(self.data, list) else self._by_columns()[:, columns]
        kinds = self.kinds if len(self.kinds) == 1 else "".join(self.kinds[j] for j in chosen)
        return Table(self.argument, data, (self.shape[0], len(chosen)), kinds)

    def rows(self, rows: slice) -> "Table":
        """Some rows, without the names. A slice of dense data is a view."""
        data = [column[rows] for column in self.data] if isinstance(self.data, list) else self.data[rows]
        return Table(self.argument, data, (len(range(self.shape[0])[rows]), self.shape[1]), self.kinds)

    def fitted_to(self, support: Support) -> "Table":
        """The table, with an entry that is an end of `support` as its own type rounds it read as that end.

        Values clipped to 0.3 in float32 are 0.30000001. Call this on a user's table before its entries are checked.
        """
        low, high = checks.any_support(support)
        if not overshot_ends(low, high):
            return self
        if isinstance(self.data, list):
            return replace(self, data=[with_exact_ends(column, low, high, self.argument) for column in self.data])
        if not self.sparse:
            return replace(self, data=with_exact_ends(self.data, low, high, self.argument))
        matrix = copy.copy(self.data)  # which shares the indices
        matrix.data = with_exact_ends(matrix.data, low, high, self.argument)
        return replace(self, data=matrix)

    def dense(self) -> Floats:
        """The table as float64; possibly the caller's own memory."""
        if not (isinstance(self.data, np.ndarray) and self.data.dtype == np.float64 and self.data.flags.forc):
            copy_fits(self.argument, self.shape[0] * self.shape[1])
        if isinstance(self.data, list):
            return np.array(self.data, dtype=np.float64).T
        return np.asarray(self.data.toarray() if self.sparse else self.data, dtype=np.float64)

    def native_column(self, j: int) -> Array:
        """One column in its own dtype; possibly the caller's own memory."""
        if self.sparse:
            self._column_fits()
            return np.ravel(self._by_columns()[:, j : j + 1].toarray())
        column: Array = self.data[j] if isinstance(self.data, list) else self.data[:, j]
        return column

    def column(self, j: int) -> Floats:
        column = self.native_column(j)
        if column.dtype != np.float64 or not column.flags.c_contiguous:
            self._column_fits()
        return np.ascontiguousarray(column, dtype=np.float64)

    def finite_column(self) -> Floats:
        """The first column, checked."""
        column = self.column(0)
        if not checks.all_finite(column):
            raise self.bad_entry()
        return column

    def _column_fits(self) -> None:
        copy_fits(f"a column of {self.argument}", self.shape[0])

    def only(self, j: int) -> "Table":
        """One column, dense. It scans a CSR matrix, so take many columns with `take`."""
        data = self.data
        if self.sparse and data.format == "csr":
            self._column_fits()
            column, places = np.zeros(self.shape[0], data.dtype), np.flatnonzero(data.indices == j)
            column[data.indptr.searchsorted(places, "right") - 1] = data.data[places]
        else:
            column = self.native_column(j)
        return Table("baseline", column[:, None], (self.shape[0], 1), self.kind(j), flat=True)

    def chunks(self) -> Iterator[tuple[int, Floats]]:
        """Each run of rows that is small enough to copy, and where it starts."""
        step = max(1, SMALL // self.shape[1])
        for start in range(0, self.shape[0], step):
            yield start, self.rows(slice(start, start + step)).dense()

    def slabs(self) -> Iterator[tuple[slice, "Table"]]:
        """Each run of columns that is small enough to copy."""
        step = max(1, SMALL // self.shape[0])
        for start in range(0, self.shape[1], step):
            yield slice(start, start + step), self.take(slice(start, start + step))

    def kind(self, j: int) -> str:
        return self.kinds if len(self.kinds) == 1 else self.kinds[j]

    def label(self, j: int) -> str:
        return f"column {j}" if self.names is None else f"column {j} ({self.names[j]!r})"

    def bad_entry(
        self,
        low: float = -math.inf,
        high: float = math.inf,
        *,
        gaps: bool = False,
        binary: bool = False,
        infinite: bool = False,
        gap_cure: str = "drop or fill it",
    ) -> ValueError:
        """The error for the first bad entry, once a kernel has found that there is one.

        `gaps` and `infinite` say that NaN, and infinity within the support, are not to blame.
        """

        def is_bad(x: Floats) -> Bools:
            good = (x == 0) | (x == 1) if binary else (np.isfinite(x) | infinite) & (x >= low) & (x <= high)
            return ~(good | np.isnan(x)) if gaps else ~good

        row, column, value = self._first(is_bad, zero_is_bad=not low <= 0 <= high)
        return at_row(self._error(row, column, value, (low, high), binary, infinite, gap_cure), row)

    def _error(
        self,
        row: int,
        column: int,
        value: float,
        support: tuple[float, float],
        binary: bool,
        infinite: bool,
        gap_cure: str,
    ) -> ValueError:
        place = f"row {row}" if self.flat else f"row {row}, {self.label(column)}"
        if math.isnan(value):
            return ValueError(f"{self.argument} has a NaN or missing entry at {place}; {gap_cure}")
        if math.isinf(value) and not infinite:
            return ValueError(f"{self.argument} has an infinite entry ({value}) at {place}; drop or replace it")
        # Named whole numbers beside other columns may be the labels of a long frame.
        if_long = IF_LONG if self.names and self.shape[1] > 1 and self.kind(column) in "iu" else ""
        if binary:
            return ValueError(
                f'{self.argument} has {value!r} at {place}, but support="binary" allows only 0 and 1; '
                f"pass support=(low, high) instead{if_long}"
            )
        ends = ", ".join(repr(float(end)).removesuffix(".0") for end in support)  # rounded, they might hold the value
        return ValueError(
            f"{self.argument} has {value!r} at {place}, outside the support ({ends}); "
            f"pass the population's known range as support=(low, high){if_long}"
        )

    def _first(self, is_bad: Callable[[Floats], Bools], zero_is_bad: bool) -> tuple[int, int, float]:
        if self.sparse and not zero_is_bad:
            stored = self.data.tocsr().tocoo()
            k = np.argmax(is_bad(stored.data.astype(np.float64)))
            return int(stored.row[k]), int(stored.col[k]), float(stored.data[k])
        with np.errstate(over="ignore", invalid="ignore"):
            for start, chunk in self.chunks():
                bad = is_bad(chunk)
                if bad.any():
                    row, column = divmod(int(np.argmax(bad)), self.shape[1])
                    return start + row, column, float(chunk[row, column])
        raise ValueError(f"{self.argument} changed while it was being read, or its sums overflow")


def as_table(values: TableLike | Table, argument: str = "values") -> Table:
    """Check the shape and type of `values`. The kernels check the entries as they read them."""
    if isinstance(values, Table):
        return values
    if values is None or isinstance(values, str | bytes):
        raise TypeError(f"{argument} must be a 1-D or 2-D table of numbers, not {values!r:.60}")
    contents = read(values, argument)
    if len(contents.shape) not in (1, 2):
        raise ValueError(
            f"{argument} must be 1-D or 2-D, (n_samples, n_functions), but this "
            f"{type(values).__name__} has {len(contents.shape)} dimensions"
        )
    flat = len(contents.shape) == 1
    shape = contents.shape[0], 1 if flat else contents.shape[1]
    if 0 in shape:
        raise ValueError(f"{argument} is empty (shape {shape}); it needs at least one row and one column")
    if max(shape) > MAX_ROWS:
        raise ValueError(f"{argument} has shape {shape}; the limit is 2**40 rows or columns")
    data = contents.data[:, None] if flat and isinstance(contents.data, np.ndarray) else contents.data
    table = Table(argument, data, shape, contents.kinds, contents.names, flat)
    if table.names is not None and shape[1] > 1 and not INDEX_HEADINGS.isdisjoint(table.names):
        _refuse_saved_index(table, table.names)
    return table


def _refuse_saved_index(table: Table, names: Names) -> None:
    """Row numbers would be taken for a model's scores. Those of a filtered or shuffled frame are merely distinct."""
    for j, name in enumerate(names):
        if name in INDEX_HEADINGS and table.kind(j) in "iu":
            column = table.native_column(j)
            if np.array_equal(column, np.arange(len(column))) or (
                name in BLANK_HEADINGS and len(np.unique(column)) == len(column)
            ):
                raise ValueError(
                    f"{table.label(j)} of {table.argument} numbers the rows, like an index that was saved with them; "
                    "drop it, or read the file with pd.read_csv(path, index_col=0). If it is data, rename it"
                )


def added(a: Floats, b: Floats) -> Floats:
    """The merge of sums. One that overflows is left for the caller to find."""
    with np.errstate(over="ignore", invalid="ignore"):
        return a + b
