"""The edit `rename`."""

from graphdef_ir.converter.errors import Fault, faults_under
from graphdef_ir.converter.findings import quote, quote_some
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Anchor, Entry, Result
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.ops.edges import without_zero
from graphdef_ir.converter.ir.signatures import Signature
from graphdef_ir.converter.passes.interface.keys import entries, entries_called
from graphdef_ir.converter.passes.interface.unlift import name_for
from graphdef_ir.converter.rewrite.lookup import find, members_by_name, members_named, only_one
from graphdef_ir.converter.rewrite.rewriter import Rewriter, functions_by_name
from graphdef_ir.schemas.containers import OPERATION_SIGNATURES
from graphdef_ir.schemas.edits import SetName

_SIGNATURES = "signatures/"


def rename(rewriter: Rewriter, edit: SetName) -> None:
    """Rename a node with the keys that are named after it, a function, a key or a signature.

    A refusal comes before any change, which `ir` relies on.
    """
    if not edit.to:
        raise Fault("invalid-edit", "The new name is empty.", "to")
    module, name = rewriter.module, without_zero(edit.from_)
    graph = module.graph if edit.function is None else None
    is_member = bool(graph and (name in graph.by_id or members_named(graph, name)))
    is_function = edit.function is None and not (graph and name in graph.by_id)
    is_function = is_function and bool(
        name in module.by_id or (module.analysis(functions_by_name, module)[name] and not is_member)
    )
    keys, signature = _in_signatures(graph, edit.from_, is_member or is_function)
    node = None
    if not is_function and (is_member or not (keys or signature)):
        node = _find_member(rewriter.body(edit.function), name)
    following = _keys_named_after(node, edit.to) if node else {}

    meanings = [*dict.fromkeys(f"{one.side}/{one.key}" for one in keys)]
    meanings += [_SIGNATURES + signature.name] if signature else []
    is_keyed = not following.keys().isdisjoint(keys)
    meanings += [f"{name}:0"] if is_function or (node and not is_keyed) else []
    if len(meanings) > 1:
        message = f"{quote(name)} could mean {quote_some(meanings, 4)}. Write one of those."
        raise Fault("ambiguous-reference", message, "from")

    following |= dict.fromkeys(keys, edit.to)
    _rename_keys(rewriter, following)
    if signature:
        _rename_signature(rewriter, signature, edit.to)
    elif is_function:
        _rename_function(rewriter, rewriter.function(name), edit.to)
    elif node:
        _rename_member(rewriter, node, edit.to)


def _in_signatures(
    graph: Graph | None, text: str, is_taken: bool
) -> tuple[list[Entry], Signature | None]:
    """Return the keys and the signature so called. `is_taken`: a node or a function is, too."""
    if graph is None or (is_taken and text.endswith(":0")):
        return [], None
    signatures = graph.module.signatures
    keys, signature = entries_called(graph.module, text), signatures.get(text)
    if is_taken or signature:
        return [one for one in keys if one.key == text], signature
    return keys, None if keys else signatures.get(text.removeprefix(_SIGNATURES))


def _find_member(graph: Graph, name: str) -> Node:
    # Export gives a name to a result first, so that is what users know by it.
    results = [member for member in members_named(graph, name) if isinstance(member, Result)]
    with faults_under("from"):
        if ":" in name:
            message = f"{quote(name)} is a tensor, and only its node has a name."
            raise Fault("unknown-node", message, near=(name, graph.by_id))
        try:
            return only_one([*results]) if results else find(graph, name).node
        except Fault as fault:
            if fault.near:
                keys = [one.key for one in entries(graph.module)]
                fault.near = name, [*fault.near[1], *keys, *graph.module.signatures]
            raise


def _keys_named_after(node: Node, name: str) -> dict[Entry, str]:
    """Return the keys that follow the node's new name: `y`, or with a port `y:1`."""
    found, signatures = {}, node.graph.module.signatures
    for user in node.consumers:
        entry = user.entry if isinstance(user, Anchor) else None
        if entry and entry.signature in signatures and not entry.part:
            stem, colon, port = entry.key.partition(":")
            if stem == node.name or name_for(entry.key) == node.name:
                found[entry] = name + colon + port if stem == node.name else name
    return found


def _rename_keys(rewriter: Rewriter, keys: dict[Entry, str]) -> None:
    signatures = rewriter.module.signatures
    for (name, side, old, _), new in keys.items():
        if new != old and new in getattr(signatures[name].record, side):
            message = f"The {side} of {quote(name)} have the key {quote(new)} already."
            raise Fault("invalid-edit", message, "to")
    for (name, side, old, _), new in keys.items():
        signatures[name].rename_key(side, old, new)
        rewriter.note(f"The key {quote(old)} of {quote(name)} is now {quote(new)}.")


def _rename_signature(rewriter: Rewriter, signature: Signature, name: str) -> None:
    taken = {*rewriter.module.shell.signatures, *OPERATION_SIGNATURES} - {signature.name}
    if name in taken:
        raise Fault("invalid-edit", f"The signature name {quote(name)} is taken.", "to")
    rewriter.note(f"The signature {quote(signature.name)} is now {quote(name)}.")
    signature.rename(name)


def _rename_function(rewriter: Rewriter, function: Function, name: str) -> None:
    functions = rewriter.module.analysis(functions_by_name, rewriter.module)
    functions[name][function] = functions[function.name].pop(function)
    rewriter.note(f"Renamed {quote(function.name)} to {quote(name)}.", function)
    function.name = name


def _rename_member(rewriter: Rewriter, node: Node, name: str) -> None:
    rewriter.module.analysis(members_by_name, node.graph)[name][node] = None
    rewriter.note(f"Renamed {quote(node.name)} to {quote(name)}.", node)
    node.graph.set_name(node, name)
    if isinstance(node, Result) and isinstance(node.graph, Function):
        node.graph.forget_ports()
