"""Graphs and functions."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from graphdef_ir.converter.analysis.interface import graph_inputs
from graphdef_ir.converter.api.ir import python_values
from graphdef_ir.converter.api.ir.node import (
    Node,
    Value,
    core_nodes,
    core_value,
    node_handles,
    with_func_values,
)
from graphdef_ir.converter.api.ir.workspace import Handle, refusing
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir import graph as core
from graphdef_ir.converter.ir import node as core_node
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.passes.surgery import operations
from graphdef_ir.converter.passes.surgery.node_checks import definition_of
from graphdef_ir.converter.protos.arguments import require_string, require_text
from graphdef_ir.converter.rewrite.lookup import find, nodes_named, only_one, read_edge
from graphdef_ir.converter.views.draw.layout import lay_out
from graphdef_ir.converter.views.draw.scene import compose
from graphdef_ir.converter.views.draw.svg import write_svg
from graphdef_ir.converter.views.inspect.outputs import output_values


class Graph(Handle[core.Graph]):
    """The top-level graph or a function. It may be changed while a loop goes over its nodes."""

    __slots__ = ()

    def __repr__(self) -> str:
        graph = self._part
        kind = "Function" if isinstance(graph, core.Function) else "Graph"
        if self._is_removed:
            return f"<removed {kind} {graph.name}>"
        return f"<{kind} {graph.name}: {counted(len(self), 'node')}>"

    def __iter__(self) -> Iterator[Node]:
        nodes = node_handles(self._workspace, self._live.nodes)
        return (node for node in nodes if not node._is_removed)

    def __len__(self) -> int:
        return len(self._live.nodes)

    def __bool__(self) -> bool:
        return True

    def __contains__(self, node: Node | str) -> bool:
        """A node, or the name or id of one."""
        graph = self._live
        if isinstance(node, str):
            return bool(nodes_named(graph, node)) or node in graph.by_id
        return isinstance(node, Node) and not node._is_removed and node._part.graph is graph

    def _repr_svg_(self) -> str:
        graph = self._live
        scene = compose(graph, "", graph.module.by_id, [])
        return write_svg(scene, lay_out(scene))

    @property
    def name(self) -> str:
        return self._live.name

    @property
    def inputs(self) -> tuple[Value, ...]:
        """The args, and the Placeholders that a caller must feed."""
        fed = (node for node in graph_inputs(self._live) if not node.traits.optional_input)
        return tuple(Value._of(self._workspace, node.output()) for node in fed)

    @property
    def outputs(self) -> tuple[Value, ...]:
        """The results, or else the outputs of the signatures, or else `inspect`'s guesses."""
        graph = self._live
        values = [value for result in graph.results for value in result.inputs]
        if not values and not isinstance(graph, core.Function):
            values = output_values(graph)
        return tuple(Value._of(self._workspace, value) for value in values)

    def node(self, name: str) -> Node:
        """The node of that name or id. A unique tail or a layer's scope will do, also in calls."""
        with refusing(self._live):
            found = find(self._live, self._by_id(name)).node
            if type(found) is not core_node.Node:
                raise Fault(
                    "unknown-node", f"{quote(name)} is no node. See `inputs` and `outputs`."
                )
        return Node._of(self._workspace, found)

    def value(self, name: str) -> Value:
        """The tensor of a name such as `split:1`. Without a colon, it is output 0."""
        with refusing(self._live):
            return Value._of(self._workspace, read_edge(self._live, self._by_id(name)))

    def find(self, op_type: str | None = None, *, name: str | None = None) -> list[Node]:
        """The nodes of that op whose names match a pattern such as `block1/*`."""
        require_text(op_type=op_type, name=name)
        nodes = [node for node in self._live.nodes if op_type in (None, node.op)]
        if op_type is not None and not nodes:
            with refusing(self._part):
                self._require_op(op_type)
        if name is not None:
            nodes = [n for n in nodes if n.name == name or fnmatch.fnmatchcase(n.name, name)]
        return node_handles(self._workspace, nodes)

    def callers(self) -> list[Node]:
        """The nodes that run this function: calls, Ifs, Whiles and so on."""
        graph, module = self._live, self._workspace.module
        if not isinstance(graph, core.Function):
            return []
        return node_handles(self._workspace, module.analysis(CallGraph, module).callers(graph))

    def add(
        self,
        op_type: str,
        inputs: Sequence[Value | Node | ArrayLike] = (),
        attributes: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
    ) -> Node:
        """A new node, with the attrs filled in that its inputs determine.

        An input that is a number, a list or an array becomes a constant.
        """
        require_string("op_type", op_type)
        require_text(name=name)
        if not isinstance(inputs, list | tuple):
            raise TypeError(f"`inputs` is a list of inputs, not a {type(inputs).__name__}.")
        if not isinstance(attributes, Mapping | None):
            raise TypeError(f"`attributes` is a mapping, not a {type(attributes).__name__}.")
        for item in inputs:
            if isinstance(item, list | tuple) and any(isinstance(i, Handle) for i in item):
                raise TypeError("Give each value as an input of its own, as in `[a, b, axis]`.")
        graph, module = self._live, self._workspace.module
        plain = {k: with_func_values(v, graph) for k, v in (attributes or {}).items()}
        with refusing(graph):
            definition = definition_of(module, op_type)
            attrs = python_values.to_attrs(module, definition, plain)
            given = [core_value(i, graph) if isinstance(i, Handle) else i for i in inputs]
            operands = python_values.to_operands(definition, attrs, given)
            node = operations.add(self._workspace.changes, graph, op_type, operands, attrs, name)
        return Node._of(self._workspace, node)

    def remove(self, nodes: Node | Iterable[Node]) -> None:
        """Nothing that stays may read them or wait for them."""
        graph = self._live
        with refusing(graph):
            gone = core_nodes([nodes] if isinstance(nodes, Handle | str) else nodes, graph)
            operations.remove(self._workspace.changes, graph, gone)

    def _by_id(self, edge: str) -> str:
        """Replace a node's name by its id, since here a name goes before another node's id."""
        require_string("name", edge)
        name, colon, port = edge.partition(":")
        named = nodes_named(self._part, name)
        return only_one(named).id + colon + port if named else edge

    def _require_op(self, op: str) -> None:
        """A mistyped op must not look like one that the graph lacks."""
        module = self._workspace.module
        if op not in module.traits:
            definition_of(module, op)
