"""Sees an edit that would reach only one of a SavedModel's two loaders.

`tf.saved_model.load` reads the object graph and the functions. The session loader reads the
top-level graph and the signatures.
"""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec

from graphdef_ir.converter.findings import Findings, Place
from graphdef_ir.converter.ir.values.canonical import canonical_key
from graphdef_ir.schemas.containers import TensorInfo
from graphdef_ir.schemas.document import Document


def top_level_digest(document: Document) -> str:
    """Changes with what only the session loader reads, but not with names, order or hints."""
    meta = document.meta_graph
    constants = set(meta.object_graph.nodes.values()) if meta and meta.object_graph else set()
    keys: dict[int, object] = {}
    lines = []
    for node in document.graph.nodes if document.graph else ():
        attrs = {} if node.id in constants else node.attrs
        for value in attrs.values():
            if id(value) not in keys:
                keys[id(value)] = canonical_key(value)
        values = [(key, keys[id(attrs[key])]) for key in sorted(attrs)]
        lines.append(repr((node.id, node.op, node.inputs, node.control_inputs, values)))
    for key, signature in document.signatures.items():
        for side in ("inputs", "outputs"):
            infos = getattr(signature, side)
            lines += [repr((key, side, name, _described(info))) for name, info in infos.items()]
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()


def warn_if_loaders_differ(document: Document, findings: Findings) -> None:
    imported = document.hints.top_level_digest if document.hints else ""
    has_object_graph = document.meta_graph and document.meta_graph.object_graph
    if imported and has_object_graph and top_level_digest(document) != imported:
        findings.warning(
            "loaders-differ",
            Place("/graph"),
            "The top-level graph or a signature was edited. TensorFlow Serving and the session "
            "loader will see that; tf.saved_model.load will not, as it reads only the object "
            "graph and the functions. An edit inside a function reaches both.",
        )


@contextmanager
def loaders_still_agree(shell: Document, document: Callable[[], Document]) -> Iterator[None]:
    """For edits that change no result: if the loaders agreed before them, they do after them."""
    imported = shell.hints.top_level_digest if shell.hints else ""
    agreed = imported and imported == top_level_digest(document())
    yield
    if shell.hints and agreed:
        shell.hints.top_level_digest = top_level_digest(document())


def _described(info: TensorInfo) -> bytes:
    return msgspec.json.encode(msgspec.structs.replace(info, hints=None))
