"""The edit `rename`."""

from graphdef_ir.converter.errors import Fault, faults_under
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import SIDES, Anchor, Result, Side
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.ops.edges import without_zero
from graphdef_ir.converter.ir.signatures import Signature
from graphdef_ir.converter.passes.interface.unlift import name_for
from graphdef_ir.converter.rewrite.lookup import find, members_by_name, members_named, only_one
from graphdef_ir.converter.rewrite.rewriter import Rewriter, functions_by_name
from graphdef_ir.schemas.edits import SetName

# An entry of a signature, and the key that it is to have.
_NewKey = tuple[Signature, Side, str, str]


def rename(rewriter: Rewriter, edit: SetName) -> None:
    """Rename a node with the keys that are named after it, a function, or a key by itself.

    A refusal comes before any change, which `ir` relies on.
    """
    if not edit.to:
        raise Fault("invalid-edit", "The new name is empty.", "to")
    module, name = rewriter.module, without_zero(edit.from_)
    graph = module.graph if edit.function is None else None
    is_member = graph and (name in graph.by_id or members_named(graph, name))
    if edit.function is None and not (graph and name in graph.by_id):
        functions = module.analysis(functions_by_name, module)
        if name in module.by_id or (functions[name] and not is_member):
            function = rewriter.function(name)
            functions[edit.to][function] = functions[function.name].pop(function)
            rewriter.note(f"Renamed {quote(function.name)} to {quote(edit.to)}.", function)
            function.name = edit.to
            return
    if graph and not is_member and (keys := _keys_called(graph, edit)):
        _rename_keys(rewriter, keys)
        return
    node = _find_member(rewriter.body(edit.function), name)
    _rename_keys(rewriter, _keys_named_after(node, edit.to))
    module.analysis(members_by_name, node.graph)[edit.to][node] = None
    rewriter.note(f"Renamed {quote(node.name)} to {quote(edit.to)}.", node)
    node.graph.set_name(node, edit.to)
    if isinstance(node, Result) and isinstance(node.graph, Function):
        node.graph.forget_ports()


def _find_member(graph: Graph, name: str) -> Node:
    # Export gives a name to a result first, so that is what users know by it.
    results = [member for member in members_named(graph, name) if isinstance(member, Result)]
    with faults_under("from"):
        if ":" in name:
            message = f"{quote(name)} is a tensor, and only its node has a name."
            raise Fault("unknown-node", message, near=(name, graph.by_id))
        return only_one([*results]) if results else find(graph, name).node


def _keys_called(graph: Graph, edit: SetName) -> list[_NewKey]:
    signatures = graph.module.signatures.values()
    sides = [(one, side) for one in signatures for side in SIDES if edit.from_ in one.values(side)]
    return [(signature, side, edit.from_, edit.to) for signature, side in sides]


def _keys_named_after(node: Node, name: str) -> list[_NewKey]:
    """Return the keys that follow the node's new name: `y`, or with a port `y:1`."""
    found, signatures = [], node.graph.module.signatures
    for user in node.consumers:
        entry = user.entry if isinstance(user, Anchor) else None
        if entry and entry.signature in signatures and not entry.part:
            stem, colon, port = entry.key.partition(":")
            if stem == node.name or name_for(entry.key) == node.name:
                new = name + colon + port if stem == node.name else name
                found.append((signatures[entry.signature], entry.side, entry.key, new))
    meta = node.graph.module.shell.meta_graph
    return [] if meta and meta.object_graph else found


def _rename_keys(rewriter: Rewriter, keys: list[_NewKey]) -> None:
    meta = rewriter.module.shell.meta_graph
    for signature, side, old, new in keys:
        entries = getattr(signature.record, side)
        if (meta and meta.object_graph) or old not in entries or not entries[old].value:
            message = f"The key {quote(old)} is fixed in this model. Freeze the model first."
            raise Fault("invalid-edit", message, "from")
        if new != old and new in entries:
            message = f"The {side} of {quote(signature.name)} have the key {quote(new)} already."
            raise Fault("invalid-edit", message, "to")
    for signature, side, old, new in keys:
        signature.rename_key(side, old, new)
        rewriter.note(f"The key {quote(old)} of {quote(signature.name)} is now {quote(new)}.")
