"""A graph as plain things to draw: one leaf for each member, and the wires between them."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import topological_order
from graphdef_ir.converter.serde.from_core import spelled_control_inputs, spelled_inputs
from graphdef_ir.converter.views.shapes import inferred_shape
from graphdef_ir.schemas.values import Shape


@dataclass(eq=False, slots=True)
class Leaf:
    name: str
    member: Node | None = None
    """None for an id that an edge names and the graph lacks."""
    pointer: str = ""
    position: int = 0
    """Where it comes in the flow of data."""
    is_control_result: bool = False


class Wire(NamedTuple):
    source: Leaf
    target: Leaf
    output: str | None
    """What follows the id in the edge; None for a control edge."""
    shape: Shape = "unknown"


def leaves_and_wires(graph: Graph, pointer: str) -> tuple[list[Leaf], list[Wire]]:
    """Return a leaf for each member and a wire for each edge. `pointer` is that of the graph."""
    leaves = {
        member: Leaf(member.name, member, f"{pointer}/{key}/{index}")
        for key in ("args", "nodes", "results")
        for index, member in enumerate(getattr(graph, key))
    }
    by_id = {id: leaves[member] for id, member in graph.by_id.items()}
    missing: list[Leaf] = []

    def source(key: str) -> Leaf:
        if key not in by_id:
            by_id[key] = Leaf(key)
            missing.append(by_id[key])
        return by_id[key]

    wires: list[Wire] = []
    inputs: dict[Leaf, list[Leaf]] = {}
    for member in topological_order(graph).members:
        target, start = leaves[member], len(wires)
        edges = spelled_inputs(member)
        # An edge that is a whole list has no one shape.
        values = member.inputs if len(edges) == len(member.inputs) else None
        for index, edge in enumerate(edges):
            key, _, output = edge.partition(":")
            shape = inferred_shape(values[index]) if values else "unknown"
            wires.append(Wire(source(key), target, output or "0", shape))
        if member.control_inputs:
            wires += [Wire(source(key), target, None) for key in spelled_control_inputs(member)]
        inputs[target] = [wire.source for wire in wires[start:]]
    for control in graph.control_results:
        for node in control.control_inputs:
            source(node.id).is_control_result = True
    _number_along_the_flow(inputs)
    return [*leaves.values(), *missing], wires


def _number_along_the_flow(inputs: dict[Leaf, list[Leaf]]) -> None:
    """Puts each leaf just before its first use, whatever the order of the file.

    The longest path goes first, so a model's layers come before what trains or saves them.
    `inputs` is in topological order.
    """
    depths: dict[Leaf, int] = defaultdict(int)
    for leaf, sources in inputs.items():
        depths[leaf] = 1 + max((depths[source] for source in sources), default=0)

    def deepest_on_top(leaves: Iterable[Leaf]) -> list[tuple[Leaf, bool]]:
        return [(leaf, False) for leaf in sorted(leaves, key=lambda leaf: -depths[leaf])][::-1]

    seen: set[Leaf] = set()
    positions = itertools.count()
    stack = deepest_on_top(inputs)
    while stack:
        leaf, is_ready = stack.pop()
        if is_ready:
            leaf.position = next(positions)
        elif leaf not in seen:
            seen.add(leaf)
            stack.append((leaf, True))
            stack += deepest_on_top(inputs.get(leaf, []))
