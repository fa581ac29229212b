"""Turns what `Model.edit` is given into the keys of an edit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from graphdef_ir.converter.api.ir import python_values
from graphdef_ir.converter.api.ir.graph import Graph
from graphdef_ir.converter.api.ir.node import Node, Value
from graphdef_ir.converter.api.ir.workspace import Handle, Workspace, refusing
from graphdef_ir.converter.errors import Fault, InvalidError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir import graph as core
from graphdef_ir.converter.ir.ops.edges import with_port
from graphdef_ir.converter.rewrite.lookup import keyed_on_either_side, nodes_named
from graphdef_ir.converter.rewrite.rewriter import Rewriter

_EDGE_KEYS = ("from", "to", "inputs", "outputs", "node", "nodes")
_INSIDE_FUNCTIONS = ("bypass", "inline", "rename", "replace_uses")


def spelled_keys(workspace: Workspace, edit: str, keys: Mapping[str, Any]) -> dict[str, Any]:
    """Replace handles by ids. A handle in a function also sets the key `function`."""
    given = {key.removesuffix("_"): value for key, value in keys.items()}
    handles = [item for value in given.values() for item in _items(value)]
    handles = [item for item in handles if isinstance(item, Handle)]
    for handle in handles:
        if handle._workspace is not workspace:
            raise InvalidError.of("invalid-edit", f"{handle!r} lies in another model.")
    if edit == "add_output" and isinstance(inner := given.get("edge"), Node | Value):
        return given | {"edge": _with_function(inner)}
    members = [handle for handle in handles if isinstance(handle, Node | Value)]
    if members and members[0].graph._live is not _body(workspace, None):
        if edit not in _INSIDE_FUNCTIONS:
            message = f"{quote(edit)} does not work inside a function, where {members[0]!r} lies."
            raise InvalidError.of("invalid-edit", message)
        given.setdefault("function", members[0].graph)
    graph = _body(workspace, _spelled(given.get("function"), None))
    for member in members:
        if graph and member.graph._live is not graph:
            message = f"{member!r} lies in {quote(member.graph.name)}, not in {quote(graph.name)}."
            raise InvalidError.of("invalid-edit", message)
    if graph and "shape" in given:
        with refusing(graph):
            given["shape"] = python_values.to_shape(given["shape"])
    if isinstance(given.get("tensor"), np.ndarray):
        given["tensor"] = python_values.to_tensor(given["tensor"], None)
    edges = {*_EDGE_KEYS} - ({"to"} if edit != "replace_uses" else set())
    return {key: _spelled(value, graph if key in edges else None) for key, value in given.items()}


def _with_function(handle: Node | Value) -> str:
    """Spell a tensor as `id:port`, or in a function as `id@function:port`."""
    value = handle._live.output() if isinstance(handle, Node) else handle._live
    node, graph = value.producer, value.producer.graph
    inside = f"@{graph.id}" if isinstance(graph, core.Function) else ""
    return with_port(node.id + inside + value.edge[len(node.id) :])


def _items(given: Any) -> list[Any]:
    return [*given] if isinstance(given, list | tuple | set) else [given]


def _body(workspace: Workspace, function: Any) -> core.Graph | None:
    """Return the graph that the edit works in, or None if the edit will refuse `function`."""
    try:
        return (
            Rewriter(workspace.module).body(function) if isinstance(function, str | None) else None
        )
    except Fault:
        return None


def _spelled(given: Any, graph: core.Graph | None) -> Any:
    """Text is an edge of `graph`. As in `Graph.node`, a name goes before an id.

    A handle whose id is also a signature's key gets its port, so that it is not read as that key.
    """
    if isinstance(given, list | tuple | set):
        return [_spelled(item, graph) for item in given]
    if isinstance(given, Graph):
        return given._live.id if isinstance(given._live, core.Function) else None
    if isinstance(given, Node | Value):
        edge = given.id if isinstance(given, Node) else given._live.edge
        is_key = graph and keyed_on_either_side(graph, edge, "inputs")
        return with_port(edge) if is_key or (graph and edge in graph.module.signatures) else edge
    if isinstance(given, str) and graph:
        name, colon, port = given.partition(":")
        found = nodes_named(graph, name)
        if len(found) == 1 and name in graph.by_id:
            return found[0].id + colon + port
    return given.item() if isinstance(given, np.generic) else given
