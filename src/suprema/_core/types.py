"""The names that annotations share. It imports nothing of the library's, so any module may use it."""

from collections.abc import Hashable, Mapping, Sequence, ValuesView
from typing import Any, Literal, Protocol, SupportsFloat, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Indices: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]  # in the dtype that the user's data has, which is known only at run time
Names: TypeAlias = tuple[Hashable, ...]
PerColumn: TypeAlias = Any  # a float for one column and an array for several, which a type checker cannot know

Side: TypeAlias = Literal["two-sided", "upper", "lower"]
Support: TypeAlias = tuple[float, float] | Literal["binary"]
NanPolicy: TypeAlias = Literal["raise", "omit"]
MeanNanPolicy: TypeAlias = Literal[NanPolicy, "worst-case"]
# In quotes, so that importing the library does not import numpy.random.
Seed: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | np.random.BitGenerator | None"

# An object of pandas, polars, Arrow, SciPy, scikit-learn or the like, whose class was or will be checked at run time.
# Those libraries are optional or untyped, so their classes cannot be named. Not for data that a user passes in.
Foreign: TypeAlias = Any


class SupportsArray(Protocol):
    """A NumPy array, a tensor, or a series or frame of pandas, polars, Arrow or xarray."""

    def __array__(self) -> Array: ...


class SparseLike(Protocol):
    """A SciPy sparse array or matrix, in any format."""

    def tocsc(self) -> object: ...


Entry: TypeAlias = SupportsFloat | None  # None is a missing entry
ColumnLike: TypeAlias = SupportsArray | SparseLike | Sequence[Entry] | ValuesView[Entry]
# The keys are labels. Mapping is invariant in them, so Hashable would turn away a dict[str, ...].
RowLike: TypeAlias = ColumnLike | Mapping[Any, Entry]
# One column or a whole array or frame; a sequence of rows; or columns by name.
TableLike: TypeAlias = ColumnLike | Sequence[RowLike] | ValuesView[RowLike] | Mapping[Any, ColumnLike]
