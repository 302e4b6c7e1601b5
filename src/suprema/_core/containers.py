"""Users' tables and arrays, in whatever container, as memory that the kernels can read, in place if possible."""

import array as standard_array
import math
import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence, Set, ValuesView
from dataclasses import dataclass

import numpy as np

from . import entries
from .entries import REAL_KINDS, Entries, copy_fits, result_fits
from .labels import is_dict, is_instance, labels_of, positions, refuse_dask, without_xarray
from .scores import Scores
from .types import Array, Foreign, Names

SMALL = 2**20  # entries that may be copied at once
NAME_BYTES = 64  # about what Python spends on a column's name and type
SPARSE_ENTRY_BYTES = 16  # a value and its row
MAX_NESTING = 64  # NumPy's limit on dimensions; a list that holds itself has no other
# Queries that have not run, and the method that runs each. Their size is unknown, and reading may use them up.
LAZY = {
    ("polars", "LazyFrame"): "collect",
    ("duckdb", "DuckDBPyConnection"): "fetchnumpy",
    ("sqlite3", "Cursor"): "fetchall",
    ("pyarrow", "RecordBatchReader"): "read_all",
    ("pyarrow.dataset", "Dataset"): "to_table",
}
# The types of polars that NumPy has too, and their kinds.
POLARS_KINDS = {
    "Boolean": "b",
    **{f"Int{bits}": "i" for bits in (8, 16, 32, 64)},
    **{f"UInt{bits}": "u" for bits in (8, 16, 32, 64)},
    **{f"Float{bits}": "f" for bits in (32, 64)},
}


@dataclass
class Contents:
    """`data` is an array, a list of columns, or a canonical CSC or CSR matrix; the last has one column if 1-D."""

    data: Foreign
    shape: tuple[int, ...]
    kinds: str
    names: Names | None = None


def read(values: Foreign, argument: str) -> Contents:
    """The numbers in `values`, of any shape, with NaN for missing ones. Errors call it `argument`."""
    if isinstance(values, np.ndarray):
        return _from_numpy(values, argument)
    if isinstance(values, list | tuple):
        return _from_sequence(values, argument)
    if isinstance(values, Scores):
        return Contents(values._as_plain_table(argument), values.shape, values.kind, values.models)
    refuse_dask(values, argument)
    if is_instance(values, "duckdb", "DuckDBPyRelation"):
        # A new relation starts at the first row. Before DuckDB 2, this one would go on from the caller's last fetch.
        values = values.project("*").fetchnumpy()
    values = without_xarray(values)
    if (column := _library_column(values, argument)) is not None:
        name = getattr(values, "name", None)
        unnamed = name is None or (isinstance(name, str) and not name)
        return Contents(column[0], column[0].shape, column[1], None if unnamed else (name,))
    if is_instance(values, "pandas", "DataFrame"):
        return _from_pandas(values, argument)
    if is_instance(values, "polars", "DataFrame"):
        return _from_polars(values, argument)
    if entries.is_arrow_table(values):
        return _from_arrow(values, argument)
    if _is_sparse(values):
        return _from_sparse(values, argument)
    if is_dict(values):
        return _from_mapping(values, argument)
    if isinstance(values, range):
        return _from_range(values, argument)
    if isinstance(values, ValuesView) or _is_sequence(values):
        copy_fits(argument, len(values))
        return _from_sequence(list(values), argument)
    return _from_array_like(values, argument)


def read_dense(values: object, argument: str) -> Array:
    """`read`, as one array that would fit in memory as floats. It may be the caller's own."""
    contents = read(values, argument)
    copy_fits(argument, math.prod(contents.shape))
    if isinstance(contents.data, np.ndarray):
        return contents.data
    dense: Array = np.array(contents.data).T if isinstance(contents.data, list) else contents.data.toarray()
    return dense.reshape(contents.shape)


def _is_sparse(values: object) -> bool:
    return is_instance(values, "scipy.sparse", "sparray") or is_instance(values, "scipy.sparse", "spmatrix")


def _is_sequence(values: object) -> bool:
    """Whether `values` holds Python objects in order. Text is one entry, and NumPy reads buffers in place."""
    buffers = (str, bytes, bytearray, memoryview, standard_array.array)
    return isinstance(values, Sequence) and not isinstance(values, buffers)


def _library_column(values: Foreign, argument: str, column: str | None = None) -> Entries | None:
    """The entries of a 1-D container of pandas, polars or Arrow, and None for anything else."""
    if (
        is_instance(values, "pandas", "Series")
        or is_instance(values, "pandas", "Index")
        or is_instance(values, "pandas.api.extensions", "ExtensionArray")
    ):
        return entries.from_pandas(values, argument, column)
    if is_instance(values, "polars", "Series"):
        return entries.from_polars(values, argument, column)
    if entries.is_arrow_column(values):
        return entries.from_arrow(values, argument, column)
    return None


def _from_numpy(array: Array, argument: str) -> Contents:
    if array.dtype.names and array.ndim == 1:
        return _from_columns([array[name] for name in array.dtype.names], array.dtype.names, argument)
    data, kind = entries.from_numpy(array, argument)
    return Contents(data, data.shape, kind)


def _from_range(values: range, argument: str) -> Contents:
    copy_fits(argument, (values.stop - values.start) // values.step)  # len() overflows on a long one
    if max(abs(values.start), abs(values.stop)) >= 2**53:  # arange finds its length in floats
        return _from_sequence(list(values), argument)
    return _from_numpy(np.arange(values.start, values.stop, values.step), argument)


def _from_array_like(values: Foreign, argument: str) -> Contents:
    """Anything else that NumPy can read: a number, a buffer, a tensor, another library's array or frame."""
    what = type(values).__name__
    for (module, name), method in LAZY.items():
        if is_instance(values, module, name):
            raise TypeError(f"{argument} is a {what}, whose rows have not been read yet; pass its .{method}()")
    if isinstance(values, Iterator):
        raise TypeError(f"{argument} is a {what}, which can be read only once; pass list({argument})")
    if isinstance(values, Set):
        raise TypeError(f"{argument} is a {what}, which has no order and drops repeated values; pass a list")
    try:
        array = entries.from_tensor(values) if entries.is_tensor(values) else np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"{argument} is a {what} that NumPy cannot read ({error}); convert it to an array") from None
    contents = _from_numpy(array, argument)
    names = getattr(values, "columns", None)
    if array.ndim == 2 and isinstance(names, Iterable):
        contents.names = tuple(names)
    return contents


def _from_sequence(values: Sequence[Foreign], argument: str) -> Contents:
    """Numbers, or rows."""
    if len(values):
        refuse_dask(values[0], f"{argument}[0]")
        if entries.is_tensor(values[0]):  # NumPy cannot read every tensor in a list either
            values = [read_dense(each, f"{argument}[{k}]") for k, each in enumerate(values)]
    if len(values) and _length(values[0]) is not None:
        row_types = set(map(type, values))
        if all(_is_sparse(row) for row in values):
            from scipy.sparse import vstack

            return _from_sparse(vstack([row.reshape(1, -1) if row.ndim == 1 else row for row in values]), argument)
        copy_fits(argument, _nested_size(values))
        if not row_types <= {list, tuple, np.ndarray, np.void}:  # NumPy would drop their masks, nulls and labels
            return _from_rows(values, argument)
    elif len(values) and type(values[0]) not in (bool, int, float) and type(np.ma.masked) in map(type, values):
        # The entries of a masked array, one by one. NumPy would warn, and turn bools and integers into floats.
        return _from_numpy(np.fromiter(values, object, len(values)), argument)
    return _from_numpy(_stacked(values, argument), argument)


def _length(value: Foreign) -> int | None:
    """None for a single entry."""
    if isinstance(value, range):
        return max(0, (value.stop - value.start) // value.step)
    if isinstance(value, str | bytes) or getattr(value, "ndim", 1) == 0:
        return None
    if _is_sparse(value):
        return int(value.shape[0])
    return len(value) if hasattr(value, "__len__") else None


def _nested_size(values: Foreign) -> int:
    """The entries in nested rows, judged by the first at each depth. One row may be repeated at no cost."""
    size = 1
    for _ in range(MAX_NESTING):
        if not isinstance(values, list | tuple) or not values:
            break
        size, values = size * len(values), values[0]
    return size * (math.prod(values.shape) if hasattr(values, "shape") else _length(values) or 1)


def _stacked(values: Sequence[Foreign], argument: str) -> Array:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{argument} must be rectangular, with equally long rows: {error}") from None
    if len(values) and isinstance(values[0], np.ndarray) and values[0].dtype.metadata:  # stacking drops `held_as`
        marked = values[0].dtype
        if array.dtype == marked and all(np.asarray(row).dtype.metadata == marked.metadata for row in values):
            return array.view(marked)
    # One text or complex entry makes NumPy convert all the others, which hides the one to blame.
    return np.array(values, dtype=object) if array.dtype.kind in "USc" else array


def _in_one_order(
    parts: Iterable[Foreign], part: str, argument: str
) -> tuple[list[Foreign], Sequence[Hashable] | None]:
    """Rows or columns, with the entries of each in the order of the first that has labels; and those labels."""
    ordered, wanted = [], None
    moved = unlabelled = False
    for k, record in enumerate(map(without_xarray, parts)):
        given = labels_of(record)
        if is_dict(record):
            record = list(record.values())
        if given is None:
            unlabelled = True
        elif wanted is None:
            wanted = given
        elif (order := positions(given, wanted, f"{part} {k} of {argument} and the {part}s before it")) is not None:
            record = record.iloc[order] if hasattr(record, "iloc") else [record[j] for j in order.tolist()]
            moved = True
        ordered.append(record)
    if moved and unlabelled:
        raise ValueError(
            f"{argument} has {part}s with labels in different orders, and {part}s with no labels; label them all"
        )
    return ordered, wanted


def _from_rows(values: Sequence[Foreign], argument: str) -> Contents:
    rows, labels = _in_one_order(values, "row", argument)
    if all(_is_sequence(row) for row in rows):  # records of Python objects: convert them all at once
        contents = _from_numpy(_stacked(rows, argument), argument)
    else:
        arrays = []
        kinds: set[str] = set()
        for k, row in enumerate(rows):
            row_contents = read(row, f"{argument}[{k}]")
            arrays.append(row_contents.data if isinstance(row_contents.data, np.ndarray) else read_dense(row, argument))
            kinds.update(row_contents.kinds)
        contents = _from_numpy(_stacked(arrays, argument), argument)
        contents.kinds = max(kinds, key="buif".index)  # the widest
    if labels is not None and len(contents.shape) == 2:
        contents.names = tuple(labels)
    return contents


def has_single_entries(values: Mapping[Hashable, Foreign]) -> bool:
    """Whether this dict is a row, and not a table of columns."""
    return any(_length(value) is None for value in values.values())


def _from_mapping(values: Mapping[Hashable, Foreign], argument: str) -> Contents:
    for name, column in values.items():
        refuse_dask(column, f"{argument}[{name!r}]")
    if has_single_entries(values):
        raise TypeError(
            f"{argument} is a {type(values).__name__}, so each of its values must be a column; "
            f"pass [{argument}] for one row, or list({argument}.values()) for one column"
        )
    return _from_columns(_in_one_order(values.values(), "column", argument)[0], tuple(values), argument)


def _from_columns(columns: Sequence[Foreign], names: Names, argument: str) -> Contents:
    arrays: list[Array] = []
    kinds: list[str] = []
    for j, column in enumerate(columns):
        label = f"column {j} ({names[j]!r})"
        array, kind = _column(column, argument, label)
        if array.ndim != 1:
            raise TypeError(f"{argument} must have one number in each row of {label}, not shape {array.shape}")
        if arrays and len(array) != len(arrays[0]):
            raise ValueError(
                f"{argument} must be rectangular, but {label} has {len(array):,} rows and the first {len(arrays[0]):,}"
            )
        arrays.append(array)
        kinds.append(kind)
    return _of_arrays(arrays, kinds, names)


def _of_arrays(arrays: list[Array], kinds: Sequence[str], names: Names) -> Contents:
    """Columns that are known to be real, 1-D and equally long."""
    data = arrays[0][:, None] if len(arrays) == 1 else arrays
    return Contents(data, (len(arrays[0]) if arrays else 0, len(arrays)), joined_kinds(kinds), names)


def _column(column: Foreign, argument: str, label: str) -> Entries:
    if isinstance(column, np.ndarray):
        return entries.from_numpy(column, argument, label)
    if (library_column := _library_column(column, argument, label)) is not None:
        return library_column
    other = read(column, f"{label} of {argument}")
    return other.data if isinstance(other.data, np.ndarray) else read_dense(column, argument), other.kinds


def joined_kinds(kinds: Sequence[str]) -> str:
    """One letter for all the columns, or one for each."""
    return kinds[0] if len(set(kinds)) == 1 else "".join(kinds)


def _from_polars(frame: Foreign, argument: str) -> Contents:
    columns, names = frame.get_columns(), tuple(frame.columns)
    kinds = [POLARS_KINDS.get(type(dtype).__name__, "") for dtype in frame.dtypes]
    # Judging each column in full would take longer than the sums do. A null among floats needs no care: it becomes NaN.
    if all(kind == "f" or (kind and not column.null_count()) for column, kind in zip(columns, kinds, strict=True)):
        return _of_arrays([column.to_numpy() for column in columns], kinds, names)
    return _from_columns(columns, names, argument)


def _from_arrow(table: Foreign, argument: str) -> Contents:
    # A table made from a pandas frame carries the frame's index as further columns.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    names = table.schema.names
    kept = [j for j, name in enumerate(names) if name not in index]
    return _from_columns([table.column(j) for j in kept], tuple(names[j] for j in kept), argument)


def _from_pandas(frame: Foreign, argument: str) -> Contents:
    result_fits(f"the names of {argument}", NAME_BYTES * frame.shape[1], "use fewer columns")
    names, dtypes = tuple(frame.columns.tolist()), set(frame.dtypes.tolist())
    all_plain = all(map(entries.is_plain, dtypes))
    if all_plain and len(dtypes) == 1 and (frame.size <= SMALL or _is_one_block(frame)):
        array = frame.to_numpy()
        return Contents(array, frame.shape, array.dtype.kind, names)
    columns = [series for _, series in frame.items()]
    if all_plain:
        arrays = [column.to_numpy() for column in columns]
        return _of_arrays(arrays, [array.dtype.kind for array in arrays], names)
    if any(is_instance(dtype, "pandas", "SparseDtype") for dtype in dtypes):
        n_stored = sum(column.array.npoints if _omits_zeros(column) else len(column) for column in columns)
        copy_fits(argument, n_stored)
        if SPARSE_ENTRY_BYTES * n_stored < len(frame) * sum(_itemsize(column.dtype) for column in columns):
            return _from_sparse_columns(columns, names, argument)
    return _from_columns(columns, names, argument)


def _is_one_block(frame: Foreign) -> bool:
    """Whether `to_numpy` gives a view of the frame, and not a copy."""
    return bool(np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy()))


def _itemsize(dtype: Foreign) -> int:
    return int(getattr(getattr(dtype, "subtype", dtype), "itemsize", 8))


def _omits_zeros(series: Foreign) -> bool:
    """Whether this is a sparse column of numbers whose absent entries are 0. By default they are NaN for floats."""
    dtype = series.dtype
    sparse = isinstance(dtype, sys.modules["pandas"].SparseDtype) and dtype.kind in REAL_KINDS
    return bool(sparse and entries.real_number(dtype.fill_value) == 0)


def _from_sparse_columns(columns: Sequence[Foreign], names: Names, argument: str) -> Contents:
    """A pandas frame that is smaller as a CSC matrix. Some of its columns may be dense."""
    from scipy.sparse import csc_array

    stored, rows, kinds = [], [], []
    for j, column in enumerate(columns):
        if _omits_zeros(column):
            values, places, kind = column.array.sp_values, column.array.sp_index.indices, column.dtype.kind
        else:
            dense, kind = entries.from_pandas(column, argument, f"column {j} ({names[j]!r})")
            places = np.flatnonzero(dense)
            values = dense[places]
        stored.append(values.astype(np.float32) if values.dtype == np.float16 else values)  # SciPy has no float16
        rows.append(places)
        kinds.append(kind)
    starts = np.cumsum([0, *map(len, rows)])
    shape = len(columns[0]), len(columns)
    matrix = csc_array((np.concatenate(stored), np.concatenate(rows), starts), shape)
    return Contents(matrix, shape, joined_kinds(kinds), names)


def _from_sparse(matrix: Foreign, argument: str) -> Contents:
    from scipy.sparse import csc_array, csr_array

    if matrix.dtype.kind not in REAL_KINDS:
        raise TypeError(f"{argument} must hold real numbers or bools, not {matrix.dtype}")
    if matrix.ndim > 2:
        raise ValueError(f"{argument} must be 1-D or 2-D, but this sparse array has {matrix.ndim} dimensions")
    if matrix.ndim == 1:
        stored = csc_array(matrix.reshape(-1, 1))
    elif matrix.format == "csr":
        stored = csr_array(matrix)
    else:
        column_starts_fit(argument, matrix.shape[1])
        stored = csc_array(matrix)
    stored.check_format()
    # SciPy's `has_canonical_format` takes as long as the sums do, or else trusts an answer that may be stale.
    disorder = np.zeros(stored.nnz + 1, np.bool_)
    np.less_equal(stored.indices[1:], stored.indices[:-1], out=disorder[1:-1])
    disorder[stored.indptr] = False
    if disorder.any():
        stored = stored.copy()
        stored.sum_duplicates()
    return Contents(stored, matrix.shape, stored.dtype.kind)


def column_starts_fit(argument: str, n_columns: int) -> None:
    """A CSC matrix stores where each column starts, even an empty one."""
    result_fits(f"the column starts of {argument}", 8 * (n_columns + 1), "drop the empty columns")
