"""Merges the initializer of a model.json, a second graph that fills the tables, into the first."""

from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values.dtypes import dtype_number
from graphdef_ir.converter.protos.messages import Proto
from graphdef_ir.converter.protos.tfjs import Json, Signature, malformed

TABLES = ("HashTable", "HashTableV2")
FILLERS = ("InitializeTable", "InitializeTableV2", "LookupTableImport", "LookupTableImportV2")

_COLLECTION = "table_initializer"
# TensorFlow.js finds these by their names, in both graphs.
_SHARED = ("Const", *TABLES)


def drop_uncalled_functions(initializer: Proto) -> None:
    """Remove the uncalled functions, whose Consts the converter leaves without weights."""
    functions = initializer.library.function
    bodies = {function.signature.name: function.node_def for function in functions}

    def named_by(nodes: Proto) -> list[str]:
        return [value.func.name for node in nodes for value in node.attr.values()]

    used = reachable(named_by(initializer.node), lambda name: named_by(bodies.get(name, ())))
    for index in reversed(range(len(functions))):
        if functions[index].signature.name not in used:
            del functions[index]


def join_initializer(
    meta: Proto, initializer: Proto, takes: Signature | None, gives: Signature | None
) -> None:
    """Add the initializer's nodes to the graph. A collection lists those that fill a table."""
    graph = meta.graph_def
    own = {node.name: node for node in graph.node}
    added = [
        node
        for node in initializer.node
        if not (node.op in _SHARED and node.name in own and own[node.name].op == node.op)
    ]
    names = NameMaker([*own, *(node.name for node in added)])
    renamed = {node.name: names.fresh(node.name) for node in added if node.name in own}
    for edge, resource in _resources(takes, gives, initializer):
        placeholder = own.get(_node_of(edge))
        if placeholder is not None:
            placeholder.op = "Identity"
            placeholder.ClearField("attr")
            placeholder.attr["T"].type = dtype_number("resource")
            placeholder.input.insert(0, _renamed_edge(resource, renamed))
    for node in added:
        node.name = renamed.get(node.name, node.name)
        node.input[:] = [_renamed_edge(edge, renamed) for edge in node.input]
        graph.node.append(node)
        if node.op in FILLERS:
            meta.collection_def[_COLLECTION].node_list.value.append(node.name)
    functions = {function.signature.name: function for function in graph.library.function}
    for function in initializer.library.function:
        if function.signature.name not in functions:
            graph.library.function.append(function)
        elif function != functions[function.signature.name]:
            raise malformed(f"Its graphs have two functions {quote(function.signature.name)}.")


def _resources(
    takes: Signature | None, gives: Signature | None, initializer: Proto
) -> list[tuple[str, str]]:
    """Return each input that the initializer feeds, with the edge of its table."""
    given = {
        _resource_id(entry): _name(entry) for entry in ((gives and gives.outputs) or {}).values()
    }
    passed = {n.name: n.input[0] for n in initializer.node if n.op == "Identity" and n.input}
    found = []
    for key, entry in ((takes and takes.inputs) or {}).items():
        if "resourceId" in entry:
            if _resource_id(entry) not in given:
                raise malformed(f"Its initializer gives no resource for the input {quote(key)}.")
            # Past the Identities that wait for the filling, or each run would do that again.
            edge, seen = given[_resource_id(entry)], set()
            while (name := _node_of(edge)) in passed and name not in seen:
                edge = passed[name]
                seen.add(name)
            passed |= dict.fromkeys(seen, edge)
            found.append((_name(entry), edge))
    return found


def _resource_id(entry: Json) -> str:
    return str(entry.get("resourceId"))


def _name(entry: Json) -> str:
    return str(entry.get("name", ""))


def _node_of(edge: str) -> str:
    return edge.removeprefix("^").partition(":")[0]


def _renamed_edge(edge: str, renamed: dict[str, str]) -> str:
    name = _node_of(edge)
    return edge.replace(name, renamed.get(name, name), 1)
