"""Reading the stored state of a MeanMonitor.

Format 1 had no `names`, and no DRIFT_AFTER in a state. Formats 1 and 2 had no mixture, and handed out no rows.
"""

import numpy as np

from .._engine.stored import Stored, require_possible
from .._kernels.sequences import COUNT, DRIFT_AFTER, EMPTY_AFTER, Sequences
from .sequence_state import Settings


def restored_sequences(stored: Stored, settings: Settings) -> Sequences:
    states, limits = (np.array(stored[key], dtype=np.float64, order="C") for key in ("states", "limits"))
    size = settings.state_size - 1 if stored["version"] == 1 else settings.state_size
    if states.ndim != 2 or states.shape[1] != size or limits.shape != (2, len(states)):
        raise ValueError(f"its states have shape {states.shape} and its limits {limits.shape}")
    if stored["version"] == 1:
        states = np.insert(states, DRIFT_AFTER, 0, axis=1)
    live = states[:, EMPTY_AFTER] == 0  # the limit that emptied a column may be infinite
    if not np.isfinite(states).all(where=live[:, None]):
        raise ValueError("its state is not finite")
    sequences = settings.kernel(states, limits.T.copy())
    require_possible((states[:, COUNT] == states[0, COUNT]).all() and sequences.possible())
    inside = (settings.low <= limits) & (limits <= settings.high)
    if not np.where(live, inside, np.isnan(limits)).all() or (limits[0] > limits[1]).any():
        raise ValueError("its limits are not an interval within its support")
    return sequences
