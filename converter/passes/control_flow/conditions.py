"""The conditions that are the same on every run."""

from typing import NamedTuple

from graphdef_ir.converter.analysis.evaluation.constants import Constants, array_of
from graphdef_ir.converter.analysis.evaluation.evaluator import evaluate
from graphdef_ir.converter.analysis.evaluation.kernel import Unsure
from graphdef_ir.converter.ir.interface import Anchor
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.values.elements import Array

CONTEXT_COLLECTIONS = ("cond_context", "while_context")
"""They describe v1 conds and loops to Python, which needs them only to add gradients."""
_MAX_ELEMENTS = 64


class Known(NamedTuple):
    array: Array
    is_free: bool
    """Whether it waits for nothing: no effect, and no v1 branch or loop."""


class Conditions:
    def __init__(self, module: Module) -> None:
        self._constants = Constants(module)
        self._constants.fed = {
            node
            for graph in module.graphs
            for anchor in graph.anchors
            if not (anchor.is_signature_output or describes_context(anchor))
            for node in anchor.predecessors
        }
        self._known: dict[Value, Known | None] = {}

    def of(self, condition: Value) -> Known | None:
        pending, entered = [condition], set[Value]()
        while pending:
            value = pending[-1]
            if value in self._known:
                pending.pop()
            elif value in entered:
                self._known[value] = self._compute(value)
            else:
                entered.add(value)
                pending += [v for v in self._operands(value.producer) if v not in entered]
        return self._known[condition]

    def _operands(self, node: Node) -> list[Value]:
        if _hands_on(node):
            return node.inputs[:1] if self._constants.is_steady(node) else []
        return node.inputs if self._constants.can_compute(node) else []

    def _compute(self, value: Value) -> Known | None:
        node = value.producer
        operands = self._operands(node)
        known = [found for operand in operands if (found := self._known.get(operand))]
        is_free = not (node.control_inputs or node.traits.v1_control_flow)
        is_free = is_free and all(found.is_free for found in known)
        try:
            if (held := self._constants.held(value)) and held.size <= _MAX_ELEMENTS:
                return Known(array_of(held), is_free)
            if not known or len(known) < len(operands):
                return None
            if _hands_on(node):
                return Known(known[0].array, is_free)
            # The last digit of a computed float may differ from TensorFlow's.
            if "float" in (value.dtype or ""):
                return None
            array = evaluate(node, [found.array for found in known])[value.port]
        except Unsure:
            return None
        return Known(array, is_free) if array.size <= _MAX_ELEMENTS else None


def describes_context(anchor: Anchor) -> bool:
    """Whether the anchor comes from a collection that describes v1 conds or loops."""
    return any(anchor.lies_under("meta_graph", "collections", key) for key in CONTEXT_COLLECTIONS)


def _hands_on(node: Node) -> bool:
    return node.op in ("Identity", "Switch") or (node.op == "Enter" and node.attr("is_constant"))
