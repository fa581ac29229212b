"""Tells what trains a model from what only computes with it."""

import re
from collections.abc import Collection

from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.signatures import Signature

_METHODS = ("tensorflow/supervised/training", "tensorflow/supervised/eval")
_OPTIMIZER_OP = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]")
_ASSIGNING_OP = re.compile(r"Assign|(Resource)?Scatter(Nd)?(Add|Sub|Update)")
# TensorFlow puts the nodes that it derives under one of these scopes.
_GRADIENT_SCOPE = re.compile(r"(^|/)(gradients|gradient_tape)(_\d+)?/")


class Training:
    """Training runs an optimizer's op, or both takes a gradient and assigns floats to a variable.

    So a saliency map, a counter and the state of an RNN are all inference.
    """

    def __init__(self, module: Module) -> None:
        self._calls = CallGraph(module)
        tests = (_is_optimizer, _is_gradient, _assigns_floats)
        self._holders = {test: self._calls.reaching(test) for test in tests}

    def is_done_by(self, nodes: Collection[Node]) -> bool:
        """Whether these nodes train, with the functions that they call."""
        callees = {function for node in nodes for function in self._calls.callees(node)}
        optimizes, differentiates, assigns = (
            any(map(test, nodes)) or not callees.isdisjoint(holders)
            for test, holders in self._holders.items()
        )
        return optimizes or (differentiates and assigns)

    def is_purpose_of(self, signature: Signature) -> bool:
        outputs = (value.producer for value in signature.outputs.values())
        needed = reachable(outputs, lambda node: node.predecessors)
        return signature.record.method_name in _METHODS or self.is_done_by(needed)


def _is_optimizer(node: Node) -> bool:
    return bool(_OPTIMIZER_OP.match(node.op))


def _is_gradient(node: Node) -> bool:
    return bool(_GRADIENT_SCOPE.search(node.name))


def _assigns_floats(node: Node) -> bool:
    assigned = node.inputs[-1:] if _ASSIGNING_OP.match(node.op) else []
    return any("float" in (value.dtype or "") for value in assigned)
