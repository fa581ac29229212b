"""A body as plain things to draw: one leaf for each member, and the wires between them."""

from dataclasses import dataclass
from typing import NamedTuple

from graphdef_ir.converter.graph.order import data_inputs, topological_order
from graphdef_ir.converter.graph.wiring import Wiring
from graphdef_ir.schemas.graph import Member


@dataclass(eq=False, slots=True)
class Leaf:
    name: str
    member: Member | None = None
    """None for an id that an edge names and the body lacks."""
    pointer: str = ""
    position: float = 0
    """Where it comes in the flow of data."""


class Wire(NamedTuple):
    source: Leaf
    target: Leaf
    output: str | None
    """What follows the id in the edge; None for a control edge."""


def leaves_and_wires(wiring: Wiring) -> tuple[list[Leaf], list[Wire]]:
    leaves = {id(m): Leaf(m.name, m, place.pointer) for m, place in wiring.placed()}
    by_id = {key: leaves[id(member)] for key, member in wiring.members.items()}
    missing: list[Leaf] = []

    def source(key: str) -> Leaf:
        if key not in by_id:
            by_id[key] = Leaf(key)
            missing.append(by_id[key])
        return by_id[key]

    wires = []
    for position, member in enumerate(topological_order(wiring).members):
        target = leaves[id(member)]
        target.position = position
        for edge in data_inputs(member):
            key, _, output = edge.partition(":")
            wires.append(Wire(source(key), target, output or "0"))
        wires += [Wire(source(key), target, None) for key in member.control_inputs]
    _move_sources_to_first_use(wires)
    return [*leaves.values(), *missing], wires


def _move_sources_to_first_use(wires: list[Wire]) -> None:
    """Constants often stand together in a file, and would be folded away from their users."""
    fed = {wire.target for wire in wires}
    for wire in reversed(wires):
        if wire.source not in fed:
            wire.source.position = wire.target.position - 0.5
