"""From a graph to the register program that the kernel runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._engine.types import Floats
from ..._kernels.process import Operation
from ..tables import Sampler
from .graph import Graph, Node

# An operation, the operation that feeds it, and the instruction that does both without a trip through memory.
FUSIONS: dict[tuple[object, object], Operation] = {
    (Operation.ADD, Operation.MULTIPLY): Operation.MULTIPLY_ADD,
    (Operation.ADD, Operation.ADD): Operation.ADD_ADD,
    (Operation.ADD, Operation.SUBTRACT): Operation.SUBTRACT_ADD,
    (Operation.MULTIPLY, Operation.MULTIPLY): Operation.MULTIPLY_MULTIPLY,
}


class Instruction(NamedTuple):
    """The struct of that name in pyx/process/api.pxd."""

    operation: int
    out: int
    a: int = 0
    b: int = 0
    c: int = 0
    detail: int = 0


@dataclass(frozen=True, eq=False)
class Program:
    """The registers are, in order: the variables, the step count, the constants, and scratch."""

    names: tuple[str, ...]
    instructions: NDArray[np.int32]  # a row for each Instruction
    constants: Floats
    laws: tuple[Sampler, ...]
    arrays: tuple[Floats, ...]
    n_registers: int
    stop: int  # the register that says whether the path stops


def compile_graph(graph: Graph, names: Sequence[str], outputs: Sequence[int], stop: int) -> Program:
    """`outputs` are the nodes that the variables become, and `stop` is the node that ends a path."""
    nodes = list(graph.nodes)
    *outputs, stop = _with_old_values_saved(nodes, graph.variables, outputs, stop)
    uses = count_uses(nodes, [*outputs, stop])
    _fuse(nodes, uses)
    order = [k for k, node in enumerate(nodes) if uses[k] and isinstance(node.kind, Operation)]
    constants = {k: graph.value_of(k) for k, node in enumerate(nodes) if uses[k] and node.kind == "constant"}

    registers = {place: k for k, place in enumerate([*graph.variables, graph.step, *constants])}
    instructions, n_registers = _allocate(nodes, order, registers, graph.variables, outputs, stop)
    for home, output in enumerate(outputs):
        if registers[output] != home:
            instructions.append(Instruction(Operation.COPY, home, registers[output]))
    return Program(
        tuple(names),
        np.array(instructions, np.int32).reshape(-1, len(Instruction._fields)),
        np.array(list(constants.values()), np.float64),
        tuple(graph.laws),
        tuple(graph.arrays),
        n_registers,
        registers[stop],
    )


def _with_old_values_saved(nodes: list[Node], variables: list[int], outputs: Sequence[int], stop: int) -> list[int]:
    """The outputs and the stop. One that is the old value of a changing variable, as in a swap, becomes a copy."""
    changing = {variable for variable, output in zip(variables, outputs, strict=True) if output != variable}
    results = [*outputs, stop]
    for k, result in enumerate(results):
        if result in changing:
            results[k] = len(nodes)
            nodes.append(Node(Operation.COPY, (result,)))
    return results


def count_uses(nodes: list[Node], results: list[int]) -> Counter[int]:
    """How often each node is read on the way to the results. A draw always counts, since it moves the stream on."""
    uses = Counter(results)
    for k in reversed(range(len(nodes))):
        if nodes[k].kind == Operation.DRAW:
            uses[k] += 1
        if uses[k]:
            uses.update(nodes[k].operands)
    return uses


def _fuse(nodes: list[Node], uses: Counter[int]) -> None:
    """Merge operations into their only readers. Addition and multiplication commute, so either operand will do."""
    for k, node in enumerate(nodes):
        if not uses[k] or len(node.operands) != 2:
            continue
        for inner, other in (node.operands, node.operands[::-1]):
            fused = FUSIONS.get((node.kind, nodes[inner].kind))
            if fused is not None and uses[inner] == 1:
                nodes[k], uses[inner] = Node(fused, (*nodes[inner].operands, other)), 0
                break


def _allocate(
    nodes: list[Node], order: list[int], registers: dict[int, int], variables: list[int], outputs: list[int], stop: int
) -> tuple[list[Instruction], int]:
    """Give each node of `order` a register. Returns their instructions, and the number of registers.

    A variable's new value goes straight to its own register if the old one is needed no longer.
    """
    last_use = {operand: k for k in order for operand in nodes[k].operands}
    last_use |= dict.fromkeys([*outputs, stop], len(nodes))
    homes = {output: home for home, output in enumerate(outputs)}
    first_scratch = n_registers = len(registers)
    free: list[int] = []
    instructions = []
    for k in order:
        operation, operands, detail = nodes[k]
        assert isinstance(operation, Operation)
        free += [registers[x] for x in set(operands) if last_use[x] == k and registers[x] >= first_scratch]
        if k in homes and last_use.get(variables[homes[k]], 0) <= k:
            registers[k] = homes[k]
        elif free:
            registers[k] = free.pop()
        else:
            registers[k] = n_registers
            n_registers += 1
        instruction = Instruction(operation, registers[k], *(registers[x] for x in operands))
        instructions.append(instruction._replace(detail=int(detail)))
    return instructions, n_registers
