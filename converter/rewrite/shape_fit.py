"""Refuses edits that leave a node with shapes that it cannot run on.

The check waits until all edits have run, since a later one may mend what an earlier one broke.
"""

from graphdef_ir.converter.analysis.shapes.faults import STALE, ShapeFault
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.rewrite.rewriter import Rewriter, refusing_at
from graphdef_ir.converter.rewrite.stale_shapes import Downstream

# The elements of an integer tensor may be a shape, and a handle has shapes inside.
HOLDING_SHAPES = (None, "int32", "int64", "resource", "variant")


def is_interchangeable(old: Value, new: Value) -> bool:
    """Whether the records show that `new` fits wherever `old` did, so nothing need be inferred."""
    holds_shapes = old.dtype in HOLDING_SHAPES
    shape = old.shape
    return shape == new.shape and shape != "unknown" and -1 not in shape and not holds_shapes


def require_fit(rewriter: Rewriter, consumers: list[Node]) -> None:
    """Schedule the check. Call this before the shapes that `consumers` read change."""
    rewriter.deferred(_FitCheck).suspects.append((rewriter.place, consumers))


class _FitCheck:
    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter, module = rewriter, rewriter.module
        self.suspects: list[tuple[Place, list[Node]]] = []
        self._sound: set[Node] | None = None
        """In a graph that had faults already, the nodes that those cannot have reached."""
        if faulty := [fault.node for fault in _faults(module)]:
            members = {member for graph in module.graphs for member in graph.members}
            self._sound = members.difference(Downstream(module).more(faulty))

    def __call__(self) -> None:
        module = self._rewriter.module
        faults = [f for f in _faults(module) if self._sound is None or f.node in self._sound]
        sure = {fault.node: fault for fault in faults if not fault.is_conditional}
        downstream = Downstream(module)
        # The last edit that reaches a fault is blamed for it.
        for place, consumers in reversed(self.suspects) if sure else ():
            reached = downstream.more(filter(None, (node.survivor for node in consumers)))
            fault = next((sure[node] for node in reached if node in sure), None)
            if fault or place is self.suspects[0][0]:
                fault = fault or next(iter(sure.values()))
                with refusing_at(place):
                    raise Fault(fault.code, fault.message)
        for fault in faults:
            self._rewriter.note(f"If it ever runs, it fails: {fault.message}", fault.node)


def _faults(module: Module) -> list[ShapeFault]:
    return [fault for fault in module.analysis(Shapes, module).faults if fault.code != STALE]
