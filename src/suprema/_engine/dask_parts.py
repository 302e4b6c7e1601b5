"""A dask array or data frame as *partitions*: runs of whole rows, each the result of a task that has not run yet.

Only a caller who holds a dask collection gets here, so dask is loaded already.
"""

import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from .labels import aligned, index_of, is_instance
from .types import Foreign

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
        result.append(task(partial(_joined, spans), *(tasks[k] for k in sources)))
    return result


def _joined(spans: list[tuple[int, int]], *partitions: Foreign) -> Foreign:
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
