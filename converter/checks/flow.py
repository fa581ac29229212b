"""Cycles, and the frames of v1 loops."""

from graphdef_ir.converter.findings import Findings, quote
from graphdef_ir.converter.graph.order import topological_order
from graphdef_ir.converter.graph.regions import OUTERMOST, regions
from graphdef_ir.converter.graph.wiring import Wiring
from graphdef_ir.schemas.graph import Member, Node


def check_flow(wiring: Wiring, ops_used: set[str], findings: Findings) -> None:
    order = topological_order(wiring)
    for cycle in order.cycles:
        shown = " → ".join(quote(id) for id in [*cycle.path[::-1], cycle.member.id])
        if cycle.length > len(cycle.path):
            shown = f"{shown.rpartition(' → ')[0]} → … ({cycle.length} nodes)"
        findings.error(
            "cycle",
            wiring.place_of(cycle.member),
            f"This node depends on itself: {shown}. "
            "A cycle is legal only through a NextIteration into a Merge.",
        )
    if "LoopCond" in ops_used:
        _check_frames(wiring, order.members, findings)


def _check_frames(wiring: Wiring, ordered: list[Member], findings: Findings) -> None:
    inside = regions(ordered)
    conditions: dict[str, str] = {}
    for node in ordered:
        if not isinstance(node, Node) or node.op != "LoopCond":
            continue
        frame = inside.get(node.id, OUTERMOST).frame
        if frame and conditions.setdefault(frame, node.id) != node.id:
            findings.error(
                "shared-frame",
                wiring.place_of(node),
                f"This loop and that of {quote(conditions[frame])} are both in the frame "
                f"{quote(frame)}. Give the Enter nodes of one another `frame_name`.",
            )
