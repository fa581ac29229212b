"""The frames of v1 loops. TensorFlow imports a graph that mixes them, and then cannot run it.

A node runs in the frame of its inputs, or the outermost if it has none. An Enter leads into the
frame that it names, and an Exit back to that frame's parent.
"""

from graphdef_ir.converter.findings import Findings, quote
from graphdef_ir.converter.ir.ops.edges import producer
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.traits import (
    ENTER_OPS,
    EXIT_OPS,
    INPUT_OPS,
    MERGE_OPS,
    PLACEHOLDER_OPS,
)
from graphdef_ir.converter.serde.index.order import data_inputs, predecessors
from graphdef_ir.converter.serde.index.symbol_table import SymbolTable, op_of
from graphdef_ir.schemas.graph import Member, Node

FRAME_OPS = (*ENTER_OPS, *EXIT_OPS)
_OUTERMOST = ""


def check_frames(symbols: SymbolTable, ordered: list[Member], findings: Findings) -> None:
    """Check the v1 loop frames of a body. `ordered` is a topological order."""
    _Frames(symbols, findings).check(ordered)


class _Frames:
    def __init__(self, symbols: SymbolTable, findings: Findings) -> None:
        self._symbols = symbols
        self._findings = findings
        # Of each member's outputs. One whose frame is in doubt has none, so a fault is said once.
        self._frames: dict[str, str] = {}
        self._parents: dict[str, str] = {}
        self._conditions: dict[str, Node] = {}
        self._varying: set[str] | None = None

    def check(self, ordered: list[Member]) -> None:
        frames = self._frames
        merges = []
        for member in ordered:
            op = op_of(member)
            # Feeding a Placeholder cuts it off from its control inputs.
            ids = [] if op in PLACEHOLDER_OPS else predecessors(member)
            met = set(map(frames.get, ids)) or {_OUTERMOST}
            # A Merge may read a NextIteration that comes later.
            if None in met and op in MERGE_OPS:
                merges.append(member)
                met.remove(None)
            frame = met.pop() if len(met) == 1 else self._common_frame(member)
            if frame is not None and (op in FRAME_OPS or op == "LoopCond"):
                assert isinstance(member, Node)
                frame = self._after(member, frame)
            if frame is not None and member.id not in self._symbols.ambiguous:
                frames[member.id] = frame
        for merge in merges:
            if merge.id in frames and any(
                frames.get(id, frames[merge.id]) != frames[merge.id]
                for id in map(producer, data_inputs(merge))
            ):
                self._common_frame(merge)

    def _common_frame(self, member: Member) -> str | None:
        """Reports inputs from different frames."""
        read = [id for id in map(producer, data_inputs(member)) if id in self._frames]
        known = read + [id for id in member.control_inputs if id in self._frames]
        if not known:
            return None
        # Grappler drops a control edge from what it can fold to a constant.
        binding = read + [id for id in known[len(read) :] if self._varies(id)]
        for ids, add in ((binding, self._findings.error), (known, self._findings.warning)):
            other = next((id for id in ids if self._frames[id] != self._frames[ids[0]]), None)
            if other is not None:
                add(
                    "mixed-frames",
                    self._symbols.place_of(member),
                    f"{quote(ids[0])} is {_within(self._frames[ids[0]])}, and {quote(other)} is "
                    f"{_within(self._frames[other])}. All inputs of a node come from one frame: "
                    "go in through an Enter, and out through an Exit.",
                )
                return None
        return self._frames[known[0]]

    def _varies(self, id: str) -> bool:
        """Whether it depends on an input, on state or on a loop."""
        if self._varying is None:
            body = self._symbols.body
            sources = [arg.id for arg in body.args]
            readers: dict[str, list[str]] = {}
            for node, ports in zip(body.nodes, self._symbols.node_ports, strict=True):
                if not ports or ports.definition.is_stateful or node.op in (*INPUT_OPS, *FRAME_OPS):
                    sources.append(node.id)
                for needed in predecessors(node):
                    readers.setdefault(needed, []).append(node.id)
            self._varying = reachable(sources, lambda source: readers.get(source, ()))
        return id in self._varying

    def _after(self, node: Node, frame: str) -> str | None:
        """The frame of the outputs of a node whose inputs are in `frame`."""
        if node.op in ENTER_OPS:
            return self._enter(node, frame)
        if node.op in EXIT_OPS:
            if frame == _OUTERMOST:
                self._refuse(node, "This Exit is outside every loop: no Enter leads to it.")
            return self._parents.get(frame)
        first = self._conditions.setdefault(frame, node)
        # TensorFlow lets the counters that its gradients add share a loop's frame.
        if frame and first is not node and "LoopCounter" not in f"{first.name} {node.name}":
            self._findings.error(
                "shared-frame",
                self._symbols.place_of(node),
                f"This loop and that of {quote(first.id)} are both in the frame "
                f"{quote(frame)}. Give the Enter nodes of one another `frame_name`.",
            )
        return frame

    def _enter(self, node: Node, outer: str) -> str | None:
        name = node.attrs["frame_name"].string if "frame_name" in node.attrs else None
        if name == _OUTERMOST:
            self._refuse(node, "An Enter needs a `frame_name` that is not empty.")
        elif name is not None and (parent := self._parents.setdefault(name, outer)) != outer:
            self._refuse(
                node,
                f"This Enter leads into {quote(name)} from {_within(outer)}, and another from "
                f"{_within(parent)}. A frame has one parent.",
            )
        else:
            return name
        return None

    def _refuse(self, node: Node, message: str) -> None:
        self._findings.error("invalid-loop", self._symbols.place_of(node), message)


def _within(frame: str) -> str:
    return f"inside the frame {quote(frame)}" if frame else "outside every loop"
