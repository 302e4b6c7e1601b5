"""Processes whose step is the user's own NumPy code.

`tracing` calls the step on stand-in `values`, which write a `graph`. `program` turns that into instructions, and
`running` hands them to the kernel in pyx/process.
"""

from .hitting import Hitting, hitting_probability
from .simulation import ProcessSimulation, simulate_process
from .tracing import State, TracedProcess, trace_process

__all__ = [
    "Hitting",
    "ProcessSimulation",
    "State",
    "TracedProcess",
    "hitting_probability",
    "simulate_process",
    "trace_process",
]
