"""The builder with which a node is respelled for TensorFlow.js."""

from collections.abc import Callable, Iterable
from typing import TypeGuard

from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.schemas.values import AttrValue


class Site:
    """A node, what is known of its inputs, and the means to put nodes before it."""

    def __init__(self, node: Node, shapes: Shapes, is_framed: bool) -> None:
        self.node = node
        self.types = [shapes.type(value) for value in node.inputs]
        self.shapes: list[list[int] | None] = [
            shape if isinstance(shape := shapes.shape(value), list) else None
            for value in node.inputs
        ]
        self.constants: list[Array | None] = [shapes.constant(value) for value in node.inputs]
        # A constant lies in a v1 loop only if it waits for something there.
        self._frame = [node.inputs[0].producer] if is_framed else []

    def add(self, op: str, *inputs: Value, **attrs: AttrValue) -> Value:
        node = self.node
        return node.graph.add(op, inputs, attrs, id=f"{node.id}/{op}", before=node).output()

    def constant(self, value: object, dtype: str | None = "int32") -> Value:
        new = self.node.graph.add_constant(
            value, dtype, id=f"{self.node.id}/Const", before=self.node
        )
        new.add_control_inputs(self._frame)
        return new.output()

    def zero(self, dtype: str | None) -> Value:
        return self.constant("" if dtype == "string" else 0, dtype)

    def cast(self, value: Value, dtype: str | None) -> Value:
        if value.dtype == dtype:
            return value
        return self.add("Cast", value, DstT=AttrValue(type=dtype))

    def count_to(self, limit: Value) -> Value:
        return self.add("Range", self.constant(0), limit, self.constant(1))

    def copy(self, *inputs: Value) -> Value:
        """Add a node with the same op, attrs and control inputs. By default, the same inputs."""
        node = self.node
        attrs = {name: value for name, value in node.attrs.items() if not name.startswith("_")}
        new = self.add(node.op, *(inputs or node.inputs), **attrs)
        new.producer.add_control_inputs(node.control_inputs)
        return new


Spellings = dict[str, Callable[..., None]]
"""By op, a function that takes the site and the node's inputs."""


def sites_of(nodes: Iterable[Node]) -> list[Site]:
    """Make the sites of nodes of one module. Call it before any of them is respelled."""
    nodes = list(nodes)
    graphs = {node.graph for node in nodes}
    framed = {graph for graph in graphs if any(n.traits.v1_control_flow for n in graph.nodes)}
    return [
        Site(node, node.graph.module.analysis(Shapes, node.graph.module), node.graph in framed)
        for node in nodes
    ]


def is_number(known: Array | None) -> TypeGuard[Array]:
    return known is not None and known.size == 1


def may_be_empty(shape: list[int] | None) -> bool:
    return shape is None or any(size <= 0 for size in shape)
