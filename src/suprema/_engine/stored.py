"""Opening the stored form of a stateful object: a dict of plain Python values, in a numbered format."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np

from .types import Floats, Names

Stored: TypeAlias = dict[str, Any]  # it comes from a file, so nothing is known of the values until they are checked


@contextmanager
def opening(stored: Stored, newest: int, kind: str) -> Iterator[None]:
    """Check that the format is from 1 to `newest`, and report any fault met while reading as damage.

    The reader must check whatever a kernel trusts, or it could crash or hang. Damage that leaves a possible state
    passes.
    """
    version = stored.get("version")
    if isinstance(version, int) and version > newest:
        raise ValueError(f"this {kind} was stored in format {version}, by a newer suprema; upgrade to open it")
    try:
        if stored["version"] not in range(1, newest + 1):
            raise ValueError(f"there is no format {version!r:.60}")
        yield
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ValueError(
            f"this stored {kind} is damaged: {cause}. Restore a sound copy, or feed the rows to a new {kind}"
        ) from None


def stored_settings(stored: Stored) -> Stored:
    """The settings as keywords for their `checked`, which takes the two ends of the support as one."""
    settings = dict(stored["settings"])
    settings["support"] = settings.pop("low"), settings.pop("high")
    return settings


def stored_array(stored: Stored, key: str, shape: tuple[int, ...]) -> Floats:
    """An entry that must hold finite numbers."""
    array = np.array(stored[key], dtype=np.float64, order="C")
    if array.shape != shape or not np.isfinite(array).all():
        raise ValueError(f"its {key} must be finite numbers of shape {shape}")
    return array


def stored_names(stored: Stored, n_columns: int) -> Names | None:
    names = None if stored["names"] is None else tuple(stored["names"])
    if names is not None and len(names) != n_columns:
        raise ValueError(f"it has {len(names):,} names for {n_columns:,} columns")
    return names


def require_possible(possible: bool | np.bool_) -> None:
    if not possible:
        raise ValueError("no rows could have led to its state")
