"""Cycles, and the frames of v1 loops."""

from graphdef_ir.converter.findings import Findings, quote
from graphdef_ir.converter.graph.edges import producer
from graphdef_ir.converter.graph.order import data_inputs, topological_order
from graphdef_ir.converter.graph.wiring import ENTER_OPS, Wiring
from graphdef_ir.schemas.graph import Member, Node

_EXIT_OPS = ("Exit", "RefExit")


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
    frames: dict[str, str] = {}
    parents: dict[str, str] = {}
    conditions: dict[str, str] = {}
    for node in (member for member in ordered if isinstance(member, Node)):
        sources = [*map(producer, data_inputs(node)), *node.control_inputs]
        frame = next(filter(None, map(frames.get, sources)), "")
        if node.op in ENTER_OPS and "frame_name" in node.attrs:
            outer, frame = frame, node.attrs["frame_name"].string or ""
            parents.setdefault(frame, outer)
        elif node.op in _EXIT_OPS:
            frame = parents.get(frame, "")
        elif node.op == "LoopCond" and frame and conditions.setdefault(frame, node.id) != node.id:
            findings.error(
                "shared-frame",
                wiring.place_of(node),
                f"This loop and that of {quote(conditions[frame])} are both in the frame "
                f"{quote(frame)}. Give the Enter nodes of one another `frame_name`.",
            )
        frames[node.id] = frame
