"""Computes the conditions of branches that are the same on every run."""

from typing import NamedTuple

from graphdef_ir.converter.analysis.evaluation.constants import Constants, Evaluator
from graphdef_ir.converter.analysis.evaluation.kernel import Unsure, require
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
    """Whether the condition waits for nothing: no effect, and no v1 branch or loop."""


class Conditions(Evaluator):
    """Computes only small, exact values, and also looks through v1 branches and loops."""

    def __init__(self, module: Module) -> None:
        super().__init__(module, Constants(module, never_feeds=describes_context))
        self._waiting: set[Value] = set()

    def of(self, condition: Value) -> Known | None:
        try:
            return Known(self.array(condition), condition not in self._waiting)
        except Unsure:
            return None

    def _operands(self, value: Value) -> list[Value]:
        if _passes_input_on(node := value.producer):
            return node.inputs[:1] if self.constants.is_never_fed_or_overwritten(node) else []
        return super()._operands(value)

    def _compute(self, value: Value, operands: list[Array]) -> Array:
        node, tensor = value.producer, self.constants.tensor(value)
        waits = node.control_inputs or node.traits.v1_control_flow
        if waits or not self._waiting.isdisjoint(self._operands(value)):
            self._waiting.add(value)
        if operands and _passes_input_on(node):
            return operands[0]
        # The last digit of a computed float may differ from TensorFlow's.
        require(tensor.size <= _MAX_ELEMENTS if tensor else "float" not in (value.dtype or ""))
        array = super()._compute(value, operands)
        require(array.size <= _MAX_ELEMENTS)
        return array


def describes_context(anchor: Anchor) -> bool:
    """Whether the anchor comes from a collection that describes v1 conds or loops."""
    return any(anchor.lies_under("meta_graph", "collections", key) for key in CONTEXT_COLLECTIONS)


def _passes_input_on(node: Node) -> bool:
    return node.op in ("Identity", "Switch") or (node.op == "Enter" and node.attr("is_constant"))
