"""Finds the constants that are a model's weights, and the ops that compute with them."""

from collections.abc import Container
from typing import NamedTuple

from graphdef_ir.converter.ir.calls import call_site
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.tensor import LazyTensor

FORWARDING = {"Enter", "Identity", "StopGradient", "Switch"}
"""These hand their first input on unchanged."""
MOVING = FORWARDING | {
    *("BroadcastTo", "ExpandDims", "Gather", "GatherNd", "GatherV2", "Reshape", "Slice", "Squeeze"),
    *("StridedSlice", "Tile", "Transpose"),
}
"""These only move the elements of their first input."""
# A constant of integers or strings up to this size is taken for a shape, an axis or a message.
_MAX_SETTING = 32
_FILLING = ("InitializeTable", "LookupTableImport", "LookupTableInsert")


class Weight(NamedTuple):
    node: Node
    tensor: LazyTensor
    name: str | None
    """For a table's entries, such as `words/keys` and `words/values`."""


def uses_of(value: Value, through: Container[str]) -> list[tuple[Node, int]]:
    """Return the uses of `value`, also behind the ops `through` and in branches and loops."""

    def following(one: Value) -> list[Value]:
        found: list[Value] = []
        for node, index in one.uses:
            if node.op in through and index == 0:
                found += node.outputs
            elif (site := call_site(node)) and index >= site.first_operand:
                found += site.args_for(index)
        return found

    return [use for one in reachable([value], following) for use in one.uses]


def fills_table(node: Node) -> bool:
    """Whether the node's inputs are a table, its keys and their values."""
    return node.op.removesuffix("V2") in _FILLING and len(node.inputs) == 3


def find_weights(module: Module) -> dict[str, Weight]:
    """Return the floats, the tables' entries and the large constants, in the order of their keys.

    A key is the id of the constant, or `id@function` for one in a function.
    """
    found: dict[str, Weight] = {}
    for graph in module.graphs:
        suffix = f"@{graph.id}" if isinstance(graph, Function) else ""
        for node in graph.nodes:
            if node.traits.constant and (tensor := node.output().constant):
                name, dtype = _name_in_table(node), tensor.record.dtype
                is_real = "float" in dtype or dtype.startswith(("complex", "q"))
                if name or is_real or (tensor.size > _MAX_SETTING and dtype != "variant"):
                    found.setdefault(node.id + suffix, Weight(node, tensor, name))
    return dict(sorted(found.items()))


def _name_in_table(constant: Node) -> str | None:
    names = (
        f"{node.inputs[0].producer.id}/{'keys' if index == 1 else 'values'}"
        for node, index in uses_of(constant.output(), {*FORWARDING, "Cast"})
        if index and fills_table(node)
    )
    return min(names, default=None)
