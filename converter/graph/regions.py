"""The v1 loops and conds that each node lies inside."""

from collections.abc import Iterable
from typing import NamedTuple

from graphdef_ir.converter.graph.order import MERGE_OPS, predecessors
from graphdef_ir.converter.graph.wiring import ENTER_OPS
from graphdef_ir.schemas.graph import Member, Node

SWITCH_OPS = ("Switch", "RefSwitch", "_SwitchN")
EXIT_OPS = ("Exit", "RefExit")


class Region(NamedTuple):
    frame: str = ""
    """The innermost loop."""
    branches: int = 0
    """How many Switches stand open before it. Behind one, a tensor may be dead."""


OUTERMOST = Region()


def regions(ordered: Iterable[Member]) -> dict[str, Region]:
    """The region of each node's outputs, but for the outermost. Takes a topological order."""
    found: dict[str, Region] = {}
    outer_frames: dict[str, str] = {}
    entering: set[str] = set()
    for node in ordered:
        if not isinstance(node, Node) or not (found or node.op in (*ENTER_OPS, *SWITCH_OPS)):
            continue
        sources = predecessors(node)
        before = [found[id] for id in sources if id in found]
        frame = next((region.frame for region in before if region.frame), "")
        branches = max((region.branches for region in before), default=0)
        if node.op in ENTER_OPS and "frame_name" in node.attrs:
            outer, frame = frame, node.attrs["frame_name"].string or ""
            outer_frames.setdefault(frame, outer)
            entering.add(node.id)
        elif node.op in SWITCH_OPS:
            branches += 1
        elif node.op in EXIT_OPS:
            frame, branches = outer_frames.get(frame, ""), branches - 1
        # A cond is Switch then Merge, and a loop is Enter, Merge, Switch, Exit.
        elif node.op in MERGE_OPS and entering.isdisjoint(sources):
            branches -= 1
        if frame or branches > 0:
            found[node.id] = Region(frame, max(branches, 0))
    return found
