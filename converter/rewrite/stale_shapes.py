"""Drops the recorded shapes that lie downstream of a tensor whose shape changed.

TensorFlow trusts them, and would fold `tf.shape` to the old value.
"""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Anchor, Arg, Result
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.shapes import INPUT_SHAPES, OUTPUT_SHAPES
from graphdef_ir.converter.ir.traits import CALL_KINDS
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.values import AttrValue


def forget_shapes(rewriter: Rewriter, starts: Iterable[Node]) -> None:
    """Drop the recorded shapes of `starts` and of all that they feed, across calls."""
    for node in rewriter.module.analysis(Downstream, rewriter.module).more(starts):
        forget(node)


class Downstream:
    """Finds what nodes feed, across calls. Each node is returned once, by the first `more`."""

    def __init__(self, module: Module) -> None:
        self._calls = module.analysis(CallGraph, module)
        self._outward: set[object] = set()
        self._inward: set[object] = set()

    def more(self, starts: Iterable[Node]) -> list[Node]:
        # A change that comes in through one call says nothing of the function's other callers.
        found = _spread(starts, self._callers, self._outward)
        args = [arg for node in found for arg in self._args(node)]
        return [*dict.fromkeys(found + _spread(args, self._args, self._inward))]

    def _callers(self, node: Node) -> list[Node]:
        if not (isinstance(node, Result) and isinstance(function := node.graph, Function)):
            return []
        is_new = function not in self._outward
        self._outward.add(function)
        return self._calls.callers(function) if is_new else []

    def _args(self, node: Node) -> list[Node]:
        if not (node.traits.call or node.attrs.functions):
            return []
        callees = [callee for callee in self._calls.callees(node) if callee not in self._inward]
        self._inward.update(callees)
        return [arg for callee in callees for arg in callee.args if arg.spec.type != "resource"]


def _spread(
    starts: Iterable[Node], across: Callable[[Node], list[Node]], seen: set[object]
) -> list[Node]:
    found, pending = [], list(starts)
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            found.append(node)
            pending += node.consumers + across(node)
    return found


def forget(node: Node) -> bool:
    """Drop the shapes that `node` records, and return whether its attrs changed."""
    attrs, graph = node.attrs, node.graph
    changes: dict[str, AttrValue | None] = {}
    if OUTPUT_SHAPES in attrs:
        node.set_attrs(attrs.without_output_shapes)
    if isinstance(node, Anchor):
        info = node.info
        if node.is_signature_output and info and info.value and info.shape is not None:
            info.shape = "unknown"
    elif isinstance(node, Arg | Result):
        if node.spec.type == "variant" and (held := node.spec.handle_data):
            node.spec.handle_data = [replace(data, shape="unknown") for data in held]
        if isinstance(node, Arg) and isinstance(graph, Function):
            graph.attrs = graph.attrs.updated({INPUT_SHAPES: None})
    elif node.traits.optional_input:
        changes["shape"] = AttrValue(shape="unknown")
    elif node.op == "EnsureShape" and isinstance(shape := node.attr("shape"), list):
        # TensorFlow refuses this op with an unknown rank.
        changes["shape"] = AttrValue(shape=[-1] * len(shape))
    elif (value := attrs.get("output_shapes")) and value.shapes:
        # Not an empty list, which would tell a While that each shape stays as it enters.
        changes["output_shapes"] = AttrValue(shapes=["unknown"] * len(value.shapes))
    elif CALL_KINDS.get(node.op) == "while" and node.inputs:
        changes["output_shapes"] = AttrValue(shapes=["unknown"] * len(node.inputs))
    if changes:
        node.update_attrs(changes)
    return node.attrs is not attrs
