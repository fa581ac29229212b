"""Sees an edit that may have reached only one of a SavedModel's two loaders.

`tf.saved_model.load` reads the object graph and the functions. The session loader reads the
top-level graph and the signatures. Import notes a digest of what only one of them reads.
"""

import hashlib
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from typing import Literal

import msgspec

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.values.canonical import canonical_key
from graphdef_ir.converter.serde.containers.object_graph import MISMATCH
from graphdef_ir.converter.serde.from_core import function_record, top_level
from graphdef_ir.schemas.containers import TensorInfo
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.graph import Function, Node

COPY_PREFIX = "graph_copy_of_"
"""Starts the name of a function that export has made of a part of the top-level graph."""
COPIES_ARE_REMADE = (
    f"A function named `{COPY_PREFIX}…` is made anew from the top-level graph, so an edit inside "
    "it would be lost. Make the edit in the top-level graph."
)
_STALE = "~"
"""Starts a digest if the object graph has yet to follow, although no output's value has changed."""

Kept = Literal["interface", "values", "nothing"]
"""What an edit leaves as it is: the signatures and their values, only the values, or neither."""


def agreement_digest(document: Document) -> str:
    """Return the digest of the top level, and after a `+` that of each copy."""
    return "+".join([_top_level_digest(document), *_copy_digests(document.functions)])


def may_disagree(document: Document) -> bool:
    """Whether it has two loaders, and was edited since import or has lost its digest."""
    meta = document.meta_graph
    if meta is None or meta.object_graph is None or meta.others:
        return False
    return "+".join(_noted(document)) != agreement_digest(document)


def keeps_values(document: Document) -> bool:
    """Whether each output of a signature is known to have the value that it had at import."""
    return _noted(document)[0].removeprefix(_STALE) == _top_level_digest(document)


def require_unedited_copies(module: Module) -> None:
    """Refuse an edit inside a copy, which the session loader would miss and export would undo."""
    top, *noted = _noted(module.shell)
    if top and not {*_copy_digests(_copies(module))} <= {*noted}:
        cure = "If it is there too, delete `hints.top_level_digest`."
        raise Fault(MISMATCH, f"{COPIES_ARE_REMADE} {cure}", "functions")


@contextmanager
def noting_edits(module: Module, kept: Kept) -> Iterator[None]:
    """Renew the digest after edits, so that export can tell their changes from those by hand."""
    top, *copies = _noted(module.shell)
    if not (top and (hints := module.shell.hints)):
        yield
        return
    old = _top_level_digest(top_level(module)) if kept != "nothing" else None
    is_unedited = {*_copy_digests(_copies(module))} <= {*copies}
    yield
    if not hints.top_level_digest:  # The edit has left the object graph behind.
        return
    new_copies = _copy_digests(_copies(module)) if is_unedited else copies
    if top.removeprefix(_STALE) == old:
        new = _top_level_digest(top_level(module))
        is_stale = top != old or (new != old and (kept == "values" or bool(copies)))
        top = _STALE * is_stale + new
    hints.top_level_digest = "+".join([top, *new_copies])


def _noted(document: Document) -> list[str]:
    return (document.hints.top_level_digest if document.hints else "").split("+")


def _copies(module: Module) -> list[Function]:
    return [function_record(one) for one in module.functions if one.id.startswith(COPY_PREFIX)]


def _copy_digests(functions: Iterable[Function]) -> list[str]:
    return sorted(
        _digest([*_lines(one.nodes), repr([result.value for result in one.results])])
        for one in functions
        if one.id.startswith(COPY_PREFIX)
    )


def _top_level_digest(document: Document) -> str:
    """Changes with what only the session loader reads, but not with names, order or hints."""
    meta = document.meta_graph
    constants = set(meta.object_graph.nodes.values()) if meta and meta.object_graph else set()
    lines = [*_lines(document.graph.nodes if document.graph else (), constants)]
    for key, signature in document.signatures.items():
        lines += [] if signature.inputs or signature.outputs else [repr(key)]
        for side in ("inputs", "outputs"):
            infos = getattr(signature, side)
            lines += [repr((key, side, name, _described(info))) for name, info in infos.items()]
    return _digest(lines)


def _lines(nodes: Iterable[Node], without_attrs: Container[str] = ()) -> Iterator[str]:
    keys: dict[int, object] = {}
    for node in nodes:
        attrs = {} if node.id in without_attrs else node.attrs
        for value in attrs.values():
            if id(value) not in keys:
                keys[id(value)] = canonical_key(value)
        values = [(key, keys[id(attrs[key])]) for key in sorted(attrs)]
        yield repr((node.id, node.op, node.inputs, node.control_inputs, values))


def _digest(lines: list[str]) -> str:
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()


def _described(info: TensorInfo) -> bytes:
    return msgspec.json.encode(msgspec.structs.replace(info, hints=None))
