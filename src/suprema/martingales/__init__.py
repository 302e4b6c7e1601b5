"""Martingales: their increments, simulation, crossing probabilities and the Doob decomposition."""

from ._doob import Doob, doob
from ._laws.laws import Bernoulli, Continuous, Discrete, Law, Normal, Rademacher, Uniform
from ._processes.expectation import Expectation, expected_value
from ._processes.hitting import Hitting, hitting_probability
from ._processes.one_path import run_path
from ._processes.simulation import ProcessSimulation, simulate_process
from ._processes.starts import Array
from ._processes.state import State
from ._processes.tracing import TracedProcess, trace_process
from ._walks.crossing import Crossing, crossing_probability
from ._walks.scales import Garch, Switching
from ._walks.simulation import Simulation, simulate

__all__ = [
    "Array",
    "Bernoulli",
    "Continuous",
    "Crossing",
    "Discrete",
    "Doob",
    "Expectation",
    "Garch",
    "Hitting",
    "Law",
    "Normal",
    "ProcessSimulation",
    "Rademacher",
    "Simulation",
    "State",
    "Switching",
    "TracedProcess",
    "Uniform",
    "crossing_probability",
    "doob",
    "expected_value",
    "hitting_probability",
    "run_path",
    "simulate",
    "simulate_process",
    "trace_process",
]
