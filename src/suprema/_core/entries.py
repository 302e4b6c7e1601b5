"""One number or one array, from whichever library, as NumPy numbers with NaN where an entry is missing.

Each reader also gives a *kind*: NumPy's letter for the type that the user declared. It outlives the conversion
to floats that gaps force, because bools and integers earn tighter bounds.
"""

import importlib
import math
import numbers
import sys
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .labels import is_instance
from .results import at_most
from .types import Array, Floats, Foreign

Entries: TypeAlias = tuple[Array, str]  # an array of real or bool dtype, and the declared kind
Real: TypeAlias = int | float | np.bool_ | np.integer[Any] | np.floating[Any]
E = TypeVar("E", bound=Exception)
REAL_KINDS = "biuf"
IF_LONG = ". If this is a long frame, with a row for each model and item, convert it with from_long"
INT64_LIMIT = 2**63
# Floats that NumPy lacks: their significant bits, and the power of two of their least step. They are read as float32.
FOREIGN_FLOATS = {"bfloat16": (8, -133), "float8_e4m3fn": (4, -9), "float8_e5m2": (3, -16)}
NARROW_FLOATS = ("float32", "float16", *FOREIGN_FLOATS)  # those with fewer digits than Python's
USER_DEFINED = 2  # NumPy's `isbuiltin` for a dtype that another package has added
MAX_RESULT_BYTES = 2**34


def result_fits(what: str, n_bytes: float, cure: str) -> None:
    """Refuse an array above the limit. Call it before allocating: the system may grant memory that it lacks."""
    if n_bytes > MAX_RESULT_BYTES:
        raise ValueError(
            f"{what} would take {at_most(n_bytes / 2**30)} GiB, above the limit of {MAX_RESULT_BYTES >> 30} GiB; {cure}"
        )


def copy_fits(argument: str, n_entries: int) -> None:
    """Refuse to expand an input that takes little memory as given, such as a range or a broadcast array."""
    result_fits(f"{argument}, as an array of floats,", 8 * n_entries, "pass fewer entries")


def real_number(value: Foreign) -> Real | None:
    """`value` as a Python or NumPy number, NaN if it stands for a missing one, and None if it is anything else."""
    if type(value) in (float, int, bool):
        return value  # type: ignore[no-any-return]
    if value is None or value is getattr(sys.modules.get("pandas"), "NA", None):
        return math.nan
    if isinstance(value, np.generic):  # these all have __float__, even text and dates
        if value.dtype.isbuiltin == USER_DEFINED:
            value = _in_numpy_type(np.asarray(value))[()]
        return value if value.dtype.kind in REAL_KINDS else None
    if is_instance(value, "pyarrow", "Scalar"):
        return real_number(value.as_py())
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return math.nan if np.ma.is_masked(value) else real_number(np.asarray(value)[()])
    if hasattr(value, "ndim"):  # another library's array or tensor
        return real_number(value.item()) if value.ndim == 0 and hasattr(value, "item") else None
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, Decimal) and value.is_nan():
        return math.nan
    try:
        return float(value) if hasattr(value, "__float__") else None
    except (TypeError, ValueError, OverflowError):
        return None


def as_float(number: Real) -> float:
    """An integer beyond the range of floats becomes infinite, which the caller's check of the range then names."""
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def is_plain(dtype: object) -> bool:
    """Whether the kernels can read this type. The kind alone does not say: an 8-bit float may call itself "f"."""
    return isinstance(dtype, np.dtype) and dtype.kind in REAL_KINDS and dtype.isbuiltin != USER_DEFINED


def held_as(dtype: np.dtype[Any]) -> str:
    """The name of the type that the user's numbers were rounded to, though they may have been widened on reading."""
    return str(dtype.metadata.get("held_as", dtype.name)) if dtype.metadata else dtype.name


def _float32_from(name: str) -> np.dtype[Any]:
    """float32, with a mark that `held_as` reads. Views and slices of an array keep it."""
    return np.dtype(np.float32, metadata={"held_as": name})


def rounded_to(name: str, values: Array | float) -> Array:
    """What a narrow float of this name makes of `values`, as float64. Any other name leaves them as they are."""
    if name not in NARROW_FLOATS:
        return np.asarray(values)
    floats = np.asarray(values, np.float64)
    with np.errstate(over="ignore", under="ignore"):
        if name not in FOREIGN_FLOATS:
            return floats.astype(name).astype(np.float64)
        bits, least_step = FOREIGN_FLOATS[name]
        step = np.maximum(np.frexp(floats)[1] - bits, least_step)
        return np.asarray(np.ldexp(np.rint(np.ldexp(floats, -step)), step))


@lru_cache
def overshot_ends(low: float, high: float) -> dict[str, dict[float, float]]:
    """For each narrow float that rounds an end of this range outward: what it makes of that end, and the end."""
    found: dict[str, dict[float, float]] = {}
    for name in NARROW_FLOATS:
        for end in low, high:
            rounded = float(rounded_to(name, end))
            if math.isfinite(rounded) and not low <= rounded <= high:
                found.setdefault(name, {})[rounded] = end
    return found


def with_exact_ends(array: Array, low: float, high: float, argument: str) -> Array:
    """`array`; or a float64 copy, if it holds an end of the range that its type has rounded outward."""
    result = array
    if array.size and array.dtype.kind == "f" and array.itemsize < 8:
        for rounded, end in overshot_ends(low, high).get(held_as(array.dtype), {}).items():
            farthest = (np.fmax if rounded > high else np.fmin).reduce(array, axis=None)
            if float(farthest) > high or float(farthest) < low:
                copy_fits(argument, array.size)
                result = result.astype(np.float64, copy=False)
                result[result == rounded] = end
    return result


def _in_numpy_type(array: Array) -> Array:
    """An array of another package's dtype, such as ml_dtypes' bfloat16 or int4, in a type that holds it exactly."""
    for dtype in np.dtype(np.int8), _float32_from(array.dtype.name):
        if np.can_cast(array.dtype, dtype):
            return array.astype(dtype)
    return array


def is_tensor(value: object) -> bool:
    return hasattr(type(value), "detach") and hasattr(value, "dtype")


def from_tensor(tensor: Foreign) -> Array:
    """PyTorch keeps from NumPy any tensor that has a gradient, or a type that NumPy lacks."""
    tensor, name = tensor.detach(), str(tensor.dtype).rpartition(".")[2]
    return np.asarray(tensor.float()).view(_float32_from(name)) if name in FOREIGN_FLOATS else np.asarray(tensor)


def from_numpy(array: Array, argument: str, column: str | None = None) -> Entries:
    """An array, masked or not. `column` is how an error names it, if it is one column of a table."""
    mask = np.ma.getmask(array) if is_instance(array, "numpy.ma", "MaskedArray") else np.False_
    array = np.asarray(array)
    if array.size == 0:
        return np.empty(array.shape), "f"
    if not is_plain(array.dtype) or mask.ndim:
        copy_fits(argument, array.size)
    if array.dtype.isbuiltin == USER_DEFINED:
        array = _in_numpy_type(array)
    has_gaps = (mask.ndim or mask) and mask.any()
    if array.dtype.kind == "O":
        return _from_objects(np.where(mask, np.array(None), array) if has_gaps else array, argument, column)
    if not is_plain(array.dtype):
        raise _not_numbers(array, argument, column)
    if not has_gaps:
        return array, array.dtype.kind
    filled = array.astype(_with_gaps(array.dtype))
    filled[mask] = np.nan
    return filled, array.dtype.kind


def from_pandas(series: Foreign, argument: str, column: str | None = None) -> Entries:
    """A series, an index or an extension array."""
    pandas, dtype = sys.modules["pandas"], series.dtype
    if isinstance(dtype, pandas.ArrowDtype):
        return from_arrow(pandas.array(series, copy=False).__arrow_array__(), argument, column)
    if not isinstance(dtype, np.dtype) or isinstance(series, pandas.RangeIndex):
        copy_fits(argument, len(series))
    if isinstance(dtype, pandas.CategoricalDtype) and dtype.categories.dtype.kind in REAL_KINDS:
        categories, kind = from_pandas(dtype.categories, argument, column)
        codes = pandas.Categorical(series).codes
        if (codes < 0).any():  # the code of a gap is -1, which picks the last category
            categories = np.append(categories.astype(_with_gaps(categories.dtype)), np.float32("nan"))
        return categories[codes], kind
    if hasattr(dtype, "numpy_dtype") and dtype.kind in REAL_KINDS:  # nullable
        if series.isna().any():
            return series.to_numpy(_with_gaps(dtype.numpy_dtype), na_value=np.nan), dtype.kind
        return series.to_numpy(dtype.numpy_dtype), dtype.kind
    array, kind = from_numpy(np.asarray(series), argument, column)
    return array, dtype.kind if dtype.kind in REAL_KINDS else kind


def from_polars(series: Foreign, argument: str, column: str | None = None) -> Entries:
    polars, dtype = sys.modules["polars"], series.dtype
    if dtype.is_nested():
        raise _nested(dtype, argument, column)
    kind = _whole_kind(boolean=dtype == polars.Boolean, integer=dtype.is_integer())
    if dtype.is_decimal():  # through text, which rounds as float(Decimal) does
        series = series.cast(polars.String).cast(polars.Float64)
    elif str(dtype) in ("Int128", "UInt128"):  # NumPy has none so wide
        series = series.cast(polars.Float64)
    elif kind == "b" and series.null_count():  # which would otherwise become Python objects
        series = series.cast(polars.Float32)
    array, read_kind = from_numpy(series.to_numpy(), argument, column)
    return array, kind if kind and read_kind == "f" else read_kind


def from_arrow(array: Foreign, argument: str, column: str | None = None) -> Entries:
    """An array or a chunked array."""
    arrow = sys.modules["pyarrow"]
    types = arrow.types
    if array.null_count or not types.is_primitive(array.type):
        copy_fits(argument, len(array))
    array = decoded(array)
    if types.is_nested(array.type):
        raise _nested(array.type, argument, column)
    kind = _whole_kind(boolean=types.is_boolean(array.type), integer=types.is_integer(array.type))
    if types.is_decimal(array.type):  # through text: the direct cast makes 0.3 into 0.30000000000000004
        array = array.cast(arrow.large_string()).cast(arrow.float64())
    elif array.null_count and (kind == "b" or types.is_null(array.type)):
        array = array.cast(arrow.float32())
    converted, read_kind = from_numpy(array.to_numpy(zero_copy_only=False), argument, column)
    return converted, kind if kind and read_kind == "f" else read_kind


def is_arrow_column(value: object) -> bool:
    return is_instance(value, "pyarrow", "Array") or is_instance(value, "pyarrow", "ChunkedArray")


def is_arrow_table(value: object) -> bool:
    return is_instance(value, "pyarrow", "Table") or is_instance(value, "pyarrow", "RecordBatch")


def decoded(values: Foreign) -> Foreign:
    """An Arrow column without its runs or dictionary; anything else as it is.

    Call it before NumPy sees a column: Arrow's own conversion of a chunked dictionary turns nulls into values.
    """
    if not is_arrow_column(values):
        return values
    arrow = sys.modules["pyarrow"]
    if arrow.types.is_run_end_encoded(values.type):
        values = importlib.import_module("pyarrow.compute").run_end_decode(values)
    if arrow.types.is_dictionary(values.type):
        plain = values.type.value_type
        if str(plain) == "string_view":  # as from polars. Arrow cannot pick from these.
            plain = arrow.large_string()
            values = values.cast(arrow.dictionary(values.type.index_type, plain))
        values = values.cast(plain)
    return values


def _whole_kind(boolean: bool, integer: bool) -> str | None:
    """The kind of a column of bools or integers, which must be remembered if gaps turn it into floats."""
    if boolean:
        return "b"
    return "i" if integer else None


def _with_gaps(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The narrowest float that the kernels read quickly and that holds this type's values."""
    name = held_as(dtype)
    return _float32_from(name) if name in NARROW_FLOATS else np.promote_types(dtype, np.float32)


def _from_objects(array: Array, argument: str, column: str | None) -> Entries:
    objects, types = array, set(map(type, array.flat))
    if not types <= {bool, int, float, type(None)}:  # NumPy converts these by itself, None to NaN
        objects = np.fromiter(map(real_number, array.flat), object, array.size).reshape(array.shape)
        types = set(map(type, objects.flat))
        if type(None) in types:
            raise _not_numbers(array, argument, column)
    try:
        floats = objects.astype(np.float64)
    except OverflowError:
        raise ValueError(f"{argument} has an integer too large for a float; rescale the data") from None
    gaps = np.isnan(floats)
    if gaps.any():
        return floats, np.result_type(*(set(map(type, objects[~gaps])) or {float})).kind
    dtype = np.result_type(*types)
    if dtype.kind == "f":
        return floats.astype(dtype, copy=False), "f"
    return objects.astype(dtype) if np.abs(floats).max() < INT64_LIMIT else floats, dtype.kind


def _conversion(entry: object) -> str | None:
    """How to convert text that spells a number or a bool. None for any other entry."""
    if not isinstance(entry, str | bytes):
        return None
    text = (entry.decode(errors="replace") if isinstance(entry, bytes) else entry).strip().lower()
    if text in ("true", "false"):
        return 'convert it to bools, as with column.str.lower().map({"true": True, "false": False}) in pandas'
    try:
        float(text.removesuffix("%"))
    except ValueError:
        return None
    if text.endswith("%"):
        return 'convert it to numbers, as with column.str.rstrip("%").astype(float) / 100 in pandas'
    return "convert it to numbers"


def _first_culprit(entries: Iterable[object]) -> int:
    """The place of the entry to blame.

    One stray "-" makes a CSV reader keep a whole column as text, so text that spells a number is blamed last.
    """
    first_spelled = None
    for k, entry in enumerate(entries):
        if _conversion(entry):
            first_spelled = k if first_spelled is None else first_spelled
        elif real_number(entry) is None:
            return k
    return first_spelled or 0


def _not_numbers(array: Array, argument: str, column: str | None) -> TypeError:
    at = _first_culprit(array.flat)
    entry = array.flat[at]
    shown = f"{entry.item() if isinstance(entry, np.str_ | np.bytes_) else entry!r:.40}"
    if array.ndim == 0:
        return TypeError(f"{argument} must hold real numbers or bools, not {shown}")
    row, j = divmod(at, array.size // len(array))
    if column is None and array.ndim == 2:
        column = f"column {j}"
    conversion = _conversion(entry)
    cure = f"it is text, so {conversion}" if conversion else "correct it, or drop that column"
    if column and not conversion and isinstance(entry, str):
        cure += IF_LONG
    place = f"row {row}, {column}" if column else f"row {row}"
    return at_row(TypeError(f"{argument} must hold real numbers or bools, but has {shown} at {place}; {cure}"), row)


def _nested(dtype: object, argument: str, column: str | None) -> TypeError:
    return TypeError(
        f"{argument} must hold real numbers or bools, but each entry of {column or 'it'} is a {dtype!s:.60}; "
        "give each field or element a column of its own"
    )


def at_row(error: E, row: int) -> E:
    """Mark an error whose message says "at row `row`", so that it can be moved from a partition to the whole table."""
    vars(error)["row"] = row
    return error


def row_of(error: Exception) -> int | None:
    return vars(error).get("row")


def moved_down(error: Exception, n_rows: int) -> Exception:
    """A marked error, for a table that has `n_rows` more at its top."""
    row = vars(error)["row"]
    return at_row(type(error)(str(error).replace(f"at row {row}", f"at row {row + n_rows}", 1)), row + n_rows)


# Taking a shared offset from numbers before they are rounded to float64, so that their differences survive.

SPARE_BITS = 2**11 - 1  # a 64-bit integer has 11 bits more than float64 holds


def outgrows_float64(dtype: np.dtype[Any]) -> bool:
    """Whether this type has values that float64 must round: 64-bit integers, and long double."""
    return dtype.itemsize > (8 if dtype.kind == "f" else 4)


def shared_offset(least: ArrayLike, greatest: ArrayLike) -> Floats:
    """The point of each range that is nearest to 0. Taking it away makes no number of the range larger."""
    offset: Floats = np.clip(0.0, np.asarray(least, np.float64), np.asarray(greatest, np.float64))
    return offset


def minus(values: Array, offset: float | Floats) -> Floats:
    """``values - offset`` as float64, rounded after the subtraction and not before."""
    if not outgrows_float64(values.dtype):
        return np.asarray(values, np.float64) - offset
    if values.dtype.kind == "f":
        return np.asarray(values - offset, np.float64)
    low_bits = values & values.dtype.type(SPARE_BITS)
    return (np.asarray(values - low_bits, np.float64) - offset) + np.asarray(low_bits, np.float64)
