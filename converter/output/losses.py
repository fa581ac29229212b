"""The rules for overwriting an input. Each returns why that would lose data, or None."""

from graphdef_ir.converter.findings import counted
from graphdef_ir.converter.protos.events import is_event_file
from graphdef_ir.converter.protos.reading import read_model
from graphdef_ir.converter.serde.documents.detecting import is_document
from graphdef_ir.converter.serde.documents.loading import load_private
from graphdef_ir.converter.serde.importing.document import import_document
from graphdef_ir.converter.serde.index.symbol_table import bodies
from graphdef_ir.converter.targets.tensorflow.contents import count_variables
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.graph import Node
from graphdef_ir.schemas.options import Kind, Limits

# Each has a slot for all that those before it hold.
_KINDS: list[Kind] = ["function_def", "function_library", "graph_def", "meta_graph", "saved_model"]
_OF_LOG = "it is an event file, and the result only a graph"


def of_original(old: bytes, new: bytes, limits: Limits) -> str | None:
    """Return what overwriting `old` with `new` would lose, or None.

    `new` was made of `old`, so a node that it lacks was removed on purpose.
    """
    if is_event_file(old):
        return _OF_LOG
    if is_document(old) and not is_document(new):
        return "a model has no slot for a document's ids and metadata"
    return _of_container(_outline(old, limits), _outline(new, limits))


def of_weights(old: bytes, new: bytes, limits: Limits) -> str | None:
    """Return what overwriting the source of the weights, `old`, with `new` would lose, or None.

    `old` only supplied tensors and variables, so `new` must show that it took them.
    """
    if is_event_file(old):
        return _OF_LOG
    if is_document(new):
        return "the result is a document"
    before, after = _outline(old, limits), _outline(new, limits)
    if loss := _of_container(before, after):
        return loss
    variables = count_variables(before)
    if before.kind == "saved_model" and (unread := variables - count_variables(after)):
        return f"the result lacks {counted(unread.total(), 'variable')} of it"
    old_nodes, new_nodes = _nodes(before), _nodes(after)
    held, kept = _large_tensors(old_nodes), _large_tensors(new_nodes)
    # Where other tensors show it to be the same model, a node with a new value is an edit.
    edited = new_nodes if held.keys() & kept.keys() else {}
    if lost := [digest for digest in held.keys() - kept.keys() if held[digest] not in edited]:
        return f"the result lacks {counted(len(lost), 'large tensor')} of it"
    has_supplied = held or (before.kind == "saved_model" and variables)
    if not has_supplied and (gone := old_nodes.keys() - new_nodes.keys()):
        return f"the result lacks {counted(len(gone), 'node')} of it"
    return None


def _outline(data: bytes, limits: Limits) -> Document:
    """Read a document, or import a model with a digest in place of each large tensor."""
    if is_document(data):
        return load_private(data, limits)
    return import_document(read_model(data, limits=limits), limits, detached={})


def _of_container(before: Document, after: Document) -> str | None:
    if _KINDS.index(after.kind) < _KINDS.index(before.kind):
        return f"it is a {before.kind}, and the result only a {after.kind}"
    if _description(before) - _description(after):
        return "the result lacks its signatures, saver and collections"
    return None


def _description(document: Document) -> set[str]:
    """Return which parts of a meta graph it has. A plain graph's own signature is none of them."""
    meta = document.meta_graph
    parts = meta and {"signatures": document.signatures, "state": meta.saver or meta.collections}
    return {name for name, part in (parts or {}).items() if part}


def _nodes(document: Document) -> dict[tuple[str | None, str], Node]:
    """Return each node by the id of its function and its own id."""
    return {(at.function, node.id): node for body, at in bodies(document) for node in body.nodes}


def _large_tensors(nodes: dict[tuple[str | None, str], Node]) -> dict[str, object]:
    """Return where each large tensor lies, by its digest."""
    return {
        value.tensor.detached: place
        for place, node in nodes.items()
        for value in node.attrs.values()
        if value.tensor is not None and value.tensor.detached
    }
