"""Tables whose rows stay in dask's *partitions*: runs of whole rows, each the result of a task that has not run yet.

Only a caller who holds a dask collection gets past `as_any_table`, so dask is loaded already.
"""

import math
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate, pairwise
from operator import methodcaller
from typing import Generic, TypeAlias, TypeVar, cast

import numpy as np

from .containers import joined_kinds
from .entries import REAL_KINDS, moved_down, row_of
from .labels import aligned, index_of, is_instance, needs_compute, positions
from .parallel import Schedule
from .table import Part, Table, as_table
from .types import Foreign, Names, Support, TableLike

T = TypeVar("T")
View: TypeAlias = Callable[[Table], Table]

# Chunks of columns are joined into partitions of about dask's own default size, or that of the largest chunk.
PARTITION_BYTES = 2**27
MOST_JOINED_UNSEEN = 4  # chunks of unknown size; more could make a partition that no worker can hold
MERGED_AT_ONCE = 4  # results in one task: few enough to hold, and enough to keep the tasks few


def is_array(value: object) -> bool:
    return is_instance(value, "dask.array", "Array")


def is_frame(value: object) -> bool:
    """A data frame or a series."""
    return is_instance(value, "dask.dataframe", "DataFrame") or is_instance(value, "dask.dataframe", "Series")


def task(function: Callable[..., object], *arguments: Foreign) -> Foreign:
    """Dask takes apart any container among `arguments`, so bind all but other tasks to `function` beforehand."""
    return sys.modules["dask"].delayed(function, pure=False)(*arguments)


def merged_in_order(merge: Callable[..., object], tasks: list[Foreign]) -> Foreign:
    """A task that merges neighbours, then their results, and so on. The tree depends only on the number of tasks."""
    while len(tasks) > 1:
        tasks = [task(merge, *tasks[k : k + MERGED_AT_ONCE]) for k in range(0, len(tasks), MERGED_AT_ONCE)]
    return tasks[0]


def with_known_width(array: Foreign) -> Foreign:
    """A dask array with the sizes of its chunks found, if they are needed to join its columns."""
    if array.ndim == 1:
        return array
    if math.isnan(array.shape[1]) or (math.isnan(array.shape[0]) and array.numblocks[1] > MOST_JOINED_UNSEEN):
        return array.copy().compute_chunk_sizes()
    return array


def partitions_of(collection: Foreign) -> tuple[list[Foreign], list[int] | None]:
    """A task for each partition, and their numbers of rows if dask knows them."""
    if not is_array(collection):
        return list(collection.to_delayed()), None
    known = not math.isnan(collection.shape[0])
    if collection.ndim == 2 and collection.numblocks[1] > 1:
        collection = collection.rechunk({0: _short_enough(collection), 1: -1} if known else {1: -1})
    return list(collection.to_delayed().ravel()), [int(n) for n in collection.chunks[0]] if known else None


def partitions_in_one_graph(*frames: Foreign) -> list[list[Foreign]]:
    """A task for each partition of each frame, with the work that they share done once.

    Optimised apart, two columns of one merge would each get a shuffle of their own, and so their own order of rows.
    """
    base, graphs, delayed = (sys.modules[f"dask.{name}"] for name in ("base", "highlevelgraph", "delayed"))
    expression, layer = base.collections_to_expr(frames).optimize(), f"paired-{base.tokenize(*frames)}"
    graph = graphs.HighLevelGraph.from_collections(layer, expression.__dask_graph__())
    return [[delayed.Delayed(key, graph, layer=layer) for key in keys] for keys in expression.__dask_keys__()]


def _short_enough(array: Foreign) -> tuple[int, ...]:
    """The heights of the chunks, cut so that a whole row of chunks is of a size that a worker can hold."""
    most_entries = max(PARTITION_BYTES // array.dtype.itemsize, math.prod(array.chunksize))
    step = max(1, most_entries // array.shape[1])
    return tuple(min(step, height - start) for height in array.chunks[0] for start in range(0, height, step))


def n_rows(partition: Foreign) -> int:
    return int(partition.shape[0])


def edges(lengths: Sequence[int]) -> list[int]:
    """Where each partition starts, and where the last stops."""
    return list(accumulate(lengths, initial=0))


def _rows(partition: Foreign, start: int, stop: int) -> Foreign:
    return partition.iloc[start:stop] if hasattr(partition, "iloc") else partition[start:stop]


def cut(rows: Foreign, lengths: Sequence[int]) -> list[Foreign]:
    """A local array or pandas object as tasks with these numbers of rows."""
    delayed = sys.modules["dask"].delayed
    return [delayed(_rows(rows, *span), pure=False, traverse=False) for span in pairwise(edges(lengths))]


def recut(tasks: list[Foreign], lengths: Sequence[int], wanted: Sequence[int]) -> list[Foreign]:
    """The same rows in partitions of the `wanted` lengths."""
    if list(lengths) == list(wanted):
        return tasks
    starts, result = edges(lengths)[:-1], []
    for start, stop in pairwise(edges(wanted)):
        first = int(np.searchsorted(starts, start, "right")) - 1
        sources = range(first, max(first + 1, int(np.searchsorted(starts, stop))))
        spans = [(max(start - starts[k], 0), stop - starts[k]) for k in sources]
        result.append(task(partial(_concatenated, spans), *(tasks[k] for k in sources)))
    return result


def _concatenated(spans: list[tuple[int, int]], *partitions: Foreign) -> Foreign:
    pieces = [_rows(partition, *span) for partition, span in zip(partitions, spans, strict=True)]
    if index_of(pieces[0]) is not None:
        return sys.modules["pandas"].concat(pieces)
    return np.ma.concatenate(pieces)  # type: ignore[no-untyped-call]


def matched_by_label(baseline: Foreign, values: Foreign) -> Foreign:
    """A partition of the baseline, in the order of the same partition of the values."""
    try:
        return aligned(baseline, values, "the indexes of baseline and values")
    except ValueError:
        raise ValueError(
            "baseline and values must have the same index within each partition of a dask data frame; join the "
            "baseline to the frame as a column, and pass its name"
        ) from None


def own_column(baseline: Foreign, values: Foreign) -> int | None:
    """The column of `values` that is made by the very tasks that make `baseline`, if there is one."""
    if baseline is values:
        return 0
    if getattr(baseline, "ndim", None) != 1 or values.ndim != 2:
        return None
    if is_frame(baseline) and is_frame(values):
        names = list(values.columns)
        if names.count(baseline.name) == 1:
            keys = [column.optimize().__dask_keys__() for column in (values[baseline.name], baseline)]
            return names.index(baseline.name) if keys[0] == keys[1] else None
    elif is_array(baseline) and is_array(values) and not math.isnan(values.shape[1]):
        candidates = range(values.shape[1]) if baseline.dask.dependencies.get(baseline.name) == {values.name} else ()
        return next((j for j in candidates if values[:, j].name == baseline.name), None)
    return None


# A table whose rows stay in dask's partitions. It is never read here: it is only reduced, where the partitions lie.


@dataclass(frozen=True)
class Schema:
    """What a collection says of every partition. Bounds rely on `kinds`, so each partition is held to it."""

    argument: str
    n_columns: int
    kinds: str
    names: Names | None
    flat: bool
    support: Support | None = None  # that each partition is fitted to

    def read(self, partition: Foreign) -> Table:
        table = as_table(partition, self.argument)
        if table.shape[1] != self.n_columns:
            raise ValueError(
                f"{self.argument} declares {self.n_columns:,} columns, but a partition has {table.shape[1]:,}; "
                "correct the meta or the chunks given to dask"
            )
        if self.names and table.names and not self.flat:
            order = positions(table.names, self.names, f"the columns of a partition of {self.argument} and of its meta")
            table = table if order is None else table.take(order)
        declared = replace(table, kinds=self.kinds, names=self.names)
        if table.kinds != self.kinds:
            for j in range(self.n_columns):
                if not _is_of_kind(table, j, declared.kind(j)):
                    raise ValueError(
                        f"the dtype of {declared.label(j)} of {self.argument} says bools or integers, but a partition "
                        "has other values; correct the meta or the dtype given to dask"
                    )
        return declared if self.support is None else declared.fitted_to(self.support)


def _is_of_kind(table: Table, j: int, kind: str) -> bool:
    """Gaps turn a partition's integers into floats, so it is the values that decide."""
    if kind == "f" or table.kind(j) in (kind, "b"):
        return True
    column = table.column(j)
    return bool((np.isnan(column) | (column == np.rint(np.clip(column, 0, 1) if kind == "b" else column))).all())


@dataclass
class Partitions:
    """`lengths` are learned by the first pass, unless dask knows them. `client` runs the tasks; None for dask's own."""

    tasks: list[Foreign]
    lengths: list[int] | None
    schema: Schema
    client: Foreign
    # Gives the collection that the tasks came from. It is weak, since dask reuses any expression that is kept alive.
    collection: Callable[[], Foreign] | None = None

    def use(self, tasks: list[Foreign]) -> None:
        """Take other tasks for the same rows, which the optimiser may have cut differently."""
        if len(tasks) != len(self.tasks):
            self.lengths = None
        self.tasks = tasks


@dataclass
class Outcome(Generic[T]):
    """Of some neighbouring partitions. `value` is None if they have no rows, or if there is an `error`.

    The error names a row, counted from the first of these partitions. So no count is needed before the pass.
    """

    lengths: list[int]
    value: T | None = None
    error: Exception | None = None


def _merged(merge: Callable[[T, T], T], *outcomes: Outcome[T]) -> Outcome[T]:
    lengths: list[int] = []
    error = None
    for outcome in outcomes:
        if error is None and outcome.error is not None:
            error = moved_down(outcome.error, sum(lengths))
        lengths += outcome.lengths
    values = [outcome.value for outcome in outcomes if outcome.value is not None]
    return Outcome(lengths, reduce(merge, values) if values and error is None else None, error)


def _finished(finish: Callable[[Foreign], object], outcome: Outcome[Foreign]) -> Outcome[Foreign]:
    return outcome if outcome.value is None else replace(outcome, value=finish(outcome.value))


@dataclass(frozen=True)
class Reader:
    """Makes a `Part` of a partition. Without a schema of its own, what lies beside is a view of the same partition."""

    schema: Schema
    view: View | None
    beside_schema: Schema | None = None
    beside_view: View | None = None

    def part(self, start: int, partition: Foreign, other: Foreign = None) -> Part:
        whole = self.schema.read(partition)
        beside = None if self.beside_schema is None else self.beside_schema.read(other)
        if self.beside_view is not None:
            beside = self.beside_view(beside or whole)
        return Part(whole if self.view is None else self.view(whole), beside, start, Schedule(1), is_whole=False)


def _reduced(function: Callable[[Part], T], reader: Reader, start: int, *partitions: Foreign) -> Outcome[T]:
    lengths = [n_rows(partitions[0])]
    if any(n_rows(partition) != lengths[0] for partition in partitions):
        raise _changed(reader.schema.argument)
    try:
        return Outcome(lengths, function(reader.part(start, *partitions)) if lengths[0] else None)
    except (TypeError, ValueError) as error:
        if row_of(error) is None:
            raise
        return Outcome(lengths, error=moved_down(error, 0))  # a copy, whose traceback does not hold the partition


def _changed(argument: str) -> ValueError:
    return ValueError(
        f"a partition of {argument} does not have the number of rows that it declared, or had in an earlier pass; "
        "correct its chunks, or call .persist() on it first"
    )


class Shape(Sequence[int]):
    """Rows and columns. Asking for the rows takes a pass, unless they are known or some pass has been made."""

    def __init__(self, count_rows: Callable[[], int], n_columns: int):
        self._count_rows, self._n_columns = count_rows, n_columns

    def __len__(self) -> int:
        return 2

    def __getitem__(self, axis: int) -> int:  # type: ignore[override]
        return self._count_rows() if range(2)[axis] == 0 else self._n_columns

    def __iter__(self) -> Iterator[int]:
        return iter((self[0], self[1]))


class DaskTable(Table):
    """The `partitions`, or a `view` of each that has the same rows and is described by `schema`.

    It has no `data`, so whatever has no reduction for it is refused, and nothing is gathered by accident.
    """

    in_memory = False

    def __init__(self, partitions: Partitions, view: View | None = None, schema: Schema | None = None):
        self.partitions, self.view = partitions, view
        schema = schema or partitions.schema
        self.argument, self.kinds, self.names, self.flat = schema.argument, schema.kinds, schema.names, schema.flat
        self.shape = cast("tuple[int, int]", Shape(lambda: sum(self.lengths()), schema.n_columns))

    @property
    def data(self) -> Foreign:
        raise needs_compute(self.argument)

    def __repr__(self) -> str:
        return f"<{self.argument} in {len(self.partitions.tasks):,} partitions>"

    def viewed(self, view: View, schema: Schema) -> "DaskTable":
        assert self.view is None
        return DaskTable(self.partitions, view, schema)

    def only(self, j: int) -> "DaskTable":
        schema = Schema("baseline", n_columns=1, kinds=self.kind(j), names=None, flat=True)
        return self.viewed(methodcaller("only", j), schema)

    def fitted_to(self, support: Support) -> "DaskTable":
        assert self.view is None
        return DaskTable(replace(self.partitions, schema=replace(self.partitions.schema, support=support)))

    def lengths(self) -> list[int]:
        if self.partitions.lengths is None:
            DaskTable(self.partitions).reduce(bool, max, Schedule())
        return cast("list[int]", self.partitions.lengths)

    def beside(self, rows: Foreign, table: Table) -> "DaskTable":
        """Other `rows`, which were read as `table` and are as many as these, in the same partitions as these."""
        if isinstance(table, DaskTable):
            own_rows = None if self.partitions.collection is None else self.partitions.collection()
            if is_frame(own_rows) and is_frame(rows):
                own_tasks, other_tasks = partitions_in_one_graph(own_rows, rows)
                self.partitions.use(own_tasks)
                table.partitions.use(other_tasks)
            tasks = recut(table.partitions.tasks, table.lengths(), self.lengths())
        else:
            tasks = cut(rows, self.lengths())
        if is_frame(rows) or index_of(rows) is not None:
            pairs = zip(tasks, self.partitions.tasks, strict=True)
            tasks = [task(matched_by_label, *pair) for pair in pairs]
        schema = Schema(
            table.argument, table.shape[1], table.kinds, table.names, table.flat, self.partitions.schema.support
        )
        return DaskTable(Partitions(tasks, self.lengths(), schema, self.partitions.client))

    def reduce(
        self,
        function: Callable[[Part], T],
        merge: Callable[[T, T], T],
        schedule: Schedule,
        beside: Table | None = None,
        *,
        numbered: bool = False,
        finish: Callable[[T], T] | None = None,
    ) -> T:
        """A part for each partition that has rows. They are merged, and then finished, on the workers."""
        partitions = self.partitions
        reader, sources = Reader(partitions.schema, self.view), [partitions.tasks]
        if beside is not None:
            assert isinstance(beside, DaskTable)
            reader = replace(reader, beside_view=beside.view)
            if beside.partitions is not partitions:
                reader = replace(reader, beside_schema=beside.partitions.schema)
                sources.append(beside.partitions.tasks)
        starts = edges(self.lengths())[:-1] if numbered else [0] * len(partitions.tasks)
        tasks = [
            task(partial(_reduced, function, reader, start), *inputs)
            for start, *inputs in zip(starts, *sources, strict=True)
        ]
        total = merged_in_order(partial(_merged, merge), tasks)
        if finish is not None:
            total = task(partial(_finished, finish), total)
        with schedule.job(1, 0):
            outcome: Outcome[T] = total.compute(scheduler=partitions.client)
        if partitions.lengths not in (None, outcome.lengths):
            raise _changed(self.argument)
        partitions.lengths = outcome.lengths
        if outcome.error is not None:
            raise outcome.error
        if outcome.value is None:
            raise _empty(self.argument, (0, self.shape[1]))
        return outcome.value


def _empty(argument: str, shape: tuple[float, ...]) -> ValueError:
    return ValueError(f"{argument} is empty (shape {shape}); it needs at least one row and one column")


def as_any_table(values: TableLike, argument: str, executor: object) -> Table:
    """`as_table`, for a call that can also reduce a dask array or frame. A dask client as `executor` does that work."""
    collection: Foreign = values
    names = None
    if is_array(collection):
        if collection.ndim not in (1, 2):
            raise ValueError(f"{argument} must be 1-D or 2-D, but this dask array has {collection.ndim} dimensions")
        collection = with_known_width(collection)
        dtypes, shape = [collection.dtype], collection.shape
        if collection.dtype.names:
            raise needs_compute(argument, "fields cannot be read from its partitions")
        if 0 in shape:
            raise _empty(argument, shape)
        n_columns = 1 if collection.ndim == 1 else int(shape[1])
    elif not is_frame(collection):
        return as_table(values, argument)
    elif collection.ndim == 1:
        dtypes, n_columns = [collection.dtype], 1
        names = None if collection.name in (None, "") else (collection.name,)
    else:
        dtypes, names = collection.dtypes.tolist(), tuple(collection.columns.tolist())
        n_columns = len(names)
        if n_columns == 0:
            raise ValueError(f"{argument} is empty; it needs at least one row and one column")
    kinds = joined_kinds([dtype.kind if dtype.kind in REAL_KINDS else "f" for dtype in dtypes])
    schema = Schema(argument, n_columns, kinds, names, flat=collection.ndim == 1)
    client = executor if hasattr(executor, "get_executor") else None
    return DaskTable(Partitions(*partitions_of(collection), schema, client, weakref.ref(collection)))
