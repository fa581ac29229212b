"""Sees an edit that may have reached only one of a SavedModel's two loaders.

`tf.saved_model.load` reads the object graph and the functions. The session loader reads the
top-level graph and the signatures. Import notes a digest of what only one of them reads.
"""

import hashlib
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager

import msgspec

from graphdef_ir.converter.ir.values.canonical import canonical_key
from graphdef_ir.schemas.containers import TensorInfo
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.graph import Node

COPY_PREFIX = "graph_copy_of_"
"""Starts the name of a function that export has made of a part of the top-level graph."""


def agreement_digest(document: Document) -> str:
    """Return the digest of the top level, and after a `+` that of the copies, if there are any."""
    copies = [function for function in document.functions if function.id.startswith(COPY_PREFIX)]
    lines = [f"{copy.id} {line}" for copy in copies for line in _lines(copy.nodes)]
    lines += [repr((copy.id, [result.value for result in copy.results])) for copy in copies]
    return _top_level_digest(document) + (f"+{_digest(lines)}" if copies else "")


def may_disagree(document: Document) -> bool:
    """Whether it has two loaders, and was edited since import or has lost its digest."""
    meta = document.meta_graph
    if meta is None or meta.object_graph is None or meta.others:
        return False
    return _noted(document) != agreement_digest(document)


def is_edited_in_copy_only(document: Document) -> bool:
    """For a document that may disagree: whether its top level is as it was imported."""
    return _noted(document).startswith(_top_level_digest(document) + "+")


@contextmanager
def loaders_still_agree(shell: Document, document: Callable[[], Document]) -> Iterator[None]:
    """For edits that change no result: if the loaders agreed before them, they do after them.

    Such edits change the copies too, so a model that has some gets new ones at export.
    """
    agreed = _noted(shell) and _noted(shell) == _top_level_digest(document())
    yield
    if shell.hints:
        shell.hints.top_level_digest = _top_level_digest(document()) if agreed else ""


def _noted(document: Document) -> str:
    return document.hints.top_level_digest if document.hints else ""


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
