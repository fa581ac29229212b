"""Finds the node or tensor that a user names, for every edit, flag and handle.

A name is tried as an id, as a node's name, as a signature's key, and then as the tail of a node's
name or of a scope, also inside calls. `name@function` looks in that function.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from graphdef_ir.converter.analysis.interface import is_output
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote, quote_some
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Result, Side
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.signatures import DEFAULT_SIGNATURE

_MAX_LISTED = 5


class Match(NamedTuple):
    node: Node
    port: int = 0
    """Only a key or a scope can mean another output than the first."""

    @property
    def label(self) -> str:
        """A name that means only this match."""
        graph, port = self.node.graph, f":{self.port}" if self.port else ""
        return self.node.id + (f"@{graph.id}" if isinstance(graph, Function) else "") + port


def find(graph: Graph, edge: str) -> Match:
    """Return what an edge such as `split:1` names. Its node may lie in a function."""
    name, _, port = edge.partition(":")
    if found := find_exact(graph, name):
        return Match(found)
    if keyed := value_of_key(graph, edge, "outputs"):
        return Match(keyed.producer, max(keyed.port, 0))
    inner, _, function = name.rpartition("@")
    if inner and function in graph.module.by_id:
        return find(graph.module.by_id[function], inner)
    graphs = _run_by(graph, graph.nodes)
    matches = [Match(n) for g in graphs for n in g.nodes if _ends_with(g, n.name, name)]
    if port in ("", "0"):
        matches += [match for g in graphs for match in _leaving_scopes(g, name)]
    if len(matches := [*dict.fromkeys(matches)]) > 1:
        served = served_nodes(graph)
        matches = [match for match in matches if match.node in served] or matches
    if len(matches) > 1:
        listed = quote_some([match.label for match in matches], _MAX_LISTED)
        raise Fault("ambiguous-reference", f"{quote(name)} could mean {listed}. Name one of them.")
    if not matches:
        holder = next((f for f in graph.module.functions if name in f.by_id), None)
        hint = f" The function {quote(holder.id)} has one." if holder else ""
        near = (name, _suggestions(graphs, name))
        raise Fault("unknown-node", f"No node {quote(name)}.{hint}", near=near)
    return matches[0]


def find_exact(graph: Graph, name: str) -> Node | None:
    """Return the member of that id, or else the node or arg of that name."""
    if name in graph.by_id:
        require_unambiguous(graph.by_id[name])
        return graph.by_id[name]
    named = nodes_named(graph, name)
    return only_one(named) if named else None


def try_find(graph: Graph, edge: str) -> Node | None:
    """Return the node that `find` gives, or None where it refuses."""
    try:
        return find(graph, edge).node
    except Fault:
        return None


def read_edge(graph: Graph, edge: str) -> Value:
    """Return what the edge reads. It may lie in a function, and may be a whole list."""
    (node, port), (name, colon, rest) = find(graph, edge), edge.partition(":")
    is_key = not find_exact(graph, name) and keyed_on_either_side(graph, edge, "outputs")
    return node.output(port) if port or is_key else node.read(colon + rest)[0]


def through_calls(graph: Graph, edge: str) -> str:
    """Spell `name@function` as the path of calls that leads to it, which inlining keeps."""
    name, colon, port = edge.partition(":")
    node = try_find(graph, edge) if "@" in name else None
    if node is None or node.graph is graph:
        return edge
    calls, served = graph.module.analysis(CallGraph, graph.module), served_nodes(graph)
    path = [node]
    while isinstance(function := path[0].graph, Function):
        callers = calls.callers(function)
        callers = [call for call in callers if call in served] or callers
        if len(callers) != 1 or callers[0] in path:
            ids = quote_some([call.id for call in callers], _MAX_LISTED) or "no node"
            message = f"{quote(function.id)} is called by {ids}. Write the name as `call/node`."
            raise Fault("ambiguous-reference", message)
        path.insert(0, callers[0])
    return "/".join(step.id for step in path) + colon + port


def served_nodes(graph: Graph) -> set[Node]:
    """Return the nodes that the default signature runs, those in functions included.

    Keras writes several signatures for one model. Where they disagree, the default one decides.
    """
    signature = graph.module.signatures.get(DEFAULT_SIGNATURE)
    outputs = signature.outputs.values() if signature and signature.graph is graph else ()
    needed = reachable((value.producer for value in outputs), lambda node: node.predecessors)
    return needed.union(*(function.nodes for function in _run_by(graph, [*needed])[1:]))


def keyed_values(graph: Graph, key: str, side: Side) -> dict[str, Value]:
    """Return the tensor with that key on that side, for each signature that has it."""
    signatures = graph.module.signatures if graph is graph.module.graph else {}
    having = (one for one in signatures.values() if key in getattr(one.record, side))
    return {one.name: value for one in having if (value := one.values(side).get(key))}


def keyed_on_either_side(graph: Graph, key: str, side: Side) -> dict[str, Value]:
    """Look on `side` first. An output can be cut at, and an input can be fetched."""
    other: Side = "outputs" if side == "inputs" else "inputs"
    return keyed_values(graph, key, side) or keyed_values(graph, key, other)


def value_of_key(graph: Graph, key: str, side: Side) -> Value | None:
    """Return the one tensor that the key means. Where signatures disagree, the default decides."""
    values = keyed_on_either_side(graph, key, side)
    if DEFAULT_SIGNATURE not in values and len(set(values.values())) > 1:
        edges = quote_some([value.edge for value in values.values()], _MAX_LISTED)
        message = (
            f"The signatures {quote_some(list(values), _MAX_LISTED)} have different tensors with "
            f"the key {quote(key)}: {edges}. Name one of those, or choose a `signature`."
        )
        raise Fault("ambiguous-reference", message)
    return values.get(DEFAULT_SIGNATURE) or next(iter(values.values()), None)


def nodes_named(graph: Graph, name: str) -> list[Node]:
    """Return the nodes and args of that name, but not the results."""
    return [node for node in members_named(graph, name) if not isinstance(node, Result)]


def members_named(graph: Graph, name: str) -> list[Node]:
    listed = graph.module.analysis(members_by_name, graph).get(name, ())
    return [node for node in listed if node.name == name and not node.is_erased]


def members_by_name(graph: Graph) -> dict[str, dict[Node, None]]:
    """An index of the members. Whoever renames one adds its new name, and may leave the old."""
    found: dict[str, dict[Node, None]] = defaultdict(dict)
    for member in graph.members:
        found[member.name][member] = None
    return found


def only_one(named: list[Node]) -> Node:
    if len(named) > 1:
        message = f"Several have the name {quote(named[0].name)}. Give the `id` of one."
        raise Fault("ambiguous-reference", message)
    return named[0]


def require_unambiguous(node: Node) -> None:
    if node.id in node.graph.ambiguous:
        message = f"Several nodes have the id {quote(node.id)}. Give each its own `id`."
        raise Fault("ambiguous-reference", message)


def _run_by(graph: Graph, nodes: list[Node]) -> list[Graph]:
    """Return `graph`, then the functions that these nodes of it run, directly or not."""
    called = graph.module.analysis(CallGraph, graph.module).run_by(nodes)
    return [graph, *(f for f in graph.module.functions if f in called and f is not graph)]


def _ends_with(graph: Graph, name: str, tail: str) -> bool:
    """Whether `tail` ends a name in `graph`. The names of calls go before it, as when inlined."""
    if name == tail or name.endswith(f"/{tail}"):
        return True
    if not (isinstance(graph, Function) and tail.endswith(f"/{name}")):
        return False
    callers = graph.module.analysis(CallGraph, graph.module).callers(graph)
    return any(_ends_with(call.graph, call.id, tail[: -len(name) - 1]) for call in callers)


def _leaving_scopes(graph: Graph, tail: str) -> Iterator[Match]:
    """Yield the tensors that leave each scope which ends with `tail`. Weights do not count."""
    last, scopes = tail.rpartition("/")[2], defaultdict[str, dict[Node, None]](dict)
    for node in (node for node in graph.nodes if f"{last}/" in node.name):
        steps = node.name.split("/")
        for end in (index + 1 for index, step in enumerate(steps[:-1]) if step == last):
            if _ends_with(graph, scope := "/".join(steps[:end]), tail):
                scopes[scope][node] = None
    for scope, inside in scopes.items():
        computed = graph.module.analysis(_computed_nodes, graph)
        # TensorFlow gives a scope's own name to its last op.
        for node in () if members_named(graph, scope) else filter(computed.__contains__, inside):
            ports = [v.port for v in node.values.values() if not inside.keys() >= {*v.consumers}]
            yield from (Match(node, max(port, 0)) for port in ports)
            if is_output(node) and node.output_count != 0:
                yield Match(node)


def _computed_nodes(graph: Graph) -> set[Node]:
    """Return the inputs and the nodes that depend on them. The others hold or prepare weights."""
    fed = (n for n in graph.nodes if n.traits.input or n.traits.optional_input or n.traits.iterates)
    data = (node for node in (*graph.args, *fed) if node.output_type(0) != "resource")
    return reachable(data, lambda node: node.consumers)


def _suggestions(graphs: list[Graph], name: str) -> list[str]:
    """Return the ids, and the tails of names and scopes that have as many steps as `name`."""
    count, found = name.count("/") + 1, dict[str, None]()
    for graph in graphs:
        computed = graph.module.analysis(_computed_nodes, graph)
        for node in graph.members if graph is graphs[0] else graph.nodes:
            is_scalar = node.traits.constant and node.output().shape == []
            if node.id and (node in computed or is_scalar or not computed or node.op == "NoOp"):
                steps = node.name.split("/")
                found |= {
                    "/".join(steps[i : i + count]): None for i in range(len(steps) - count + 1)
                }
                found |= {node.id: None} if graph is graphs[0] else {}
    return [*found]
