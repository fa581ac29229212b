"""Reads what an argument names: a file, a folder, an archive or standard input."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import graphdef_ir
from graphdef_ir.app.cli.guard import Guard, Loss
from graphdef_ir.app.cli.streams import STREAM
from graphdef_ir.app.cli.terminal import TROUBLE, Trouble, print_diagnostics, reporting, working
from graphdef_ir.schemas.options import Encoding

if TYPE_CHECKING:
    from graphdef_ir import Document
    from graphdef_ir.converter.api.files import OpenModel


class Input(NamedTuple):
    document: "Document | bytes"
    """Imported from a model, or else the JSON as it was read."""
    encoding: Encoding
    """The one to write a model in that is made of this input."""
    warnings: int = 0
    """How many were printed while it was read."""
    model: "OpenModel | None" = None
    """What the document was imported from."""

    @property
    def is_model(self) -> bool:
        return not isinstance(self.document, bytes)


def read_piped(source: str, guard: Guard) -> bytes | None:
    """All of standard input or of a pipe. None for what can be read again."""
    path = Path(source)
    if source in guard.piped:
        return guard.piped[source]
    if source == STREAM:
        if sys.stdin is None:
            raise Trouble("standard input is closed")
        guard.piped[source] = sys.stdin.buffer.read()
    elif path.exists() and not (path.is_file() or path.is_dir()):
        guard.piped[source] = path.read_bytes()
    return guard.piped.get(source)


def open_input(source: str, guard: Guard, loss: Loss | None = None) -> "OpenModel":
    """`loss` is as for `Guard.protect`: without it, the result may not replace this input."""
    from graphdef_ir.converter.api.files import open_model

    data = read_piped(source, guard)
    opened = open_model(source if data is None else data, guard.limits)
    note_input(source, opened, guard, loss, data)
    return opened


def note_input(
    source: str, opened: "OpenModel", guard: Guard, loss: Loss | None, data: bytes | None = None
) -> None:
    """Tells `guard` of all the files that a model consists of."""
    from graphdef_ir.converter.api.files import shard_paths

    is_archived = opened.files is not None and opened.files.path is None
    # No one file can stand for a model.json and its shards.
    shards = shard_paths(opened, guard.limits)
    guard.protect(source, None if is_archived or shards is not None else loss, data)
    for shard in shards or ():
        guard.protect(str(shard))


def read_bytes(source: str, guard: Guard, loss: Loss | None = None) -> bytes:
    """Those of a file, or of the model in a folder or an archive."""
    return open_input(source, guard, loss).read()


def read_either(
    source: str, guard: Guard, tags: str | None = None, loss: Loss | None = None
) -> Input:
    """A document as it is, or that of a model."""
    with working(f"Reading {source}", invalid=TROUBLE, source=source):
        from graphdef_ir.converter.api.text import is_document, is_text, may_be_model_json

        opened = open_input(source, guard, loss)
        data = opened.read()
        if is_document(data):
            if tags is not None:
                raise Trouble(f"--tags is for a model, and {source} is a document")
            return Input(data, "binary")
        document = graphdef_ir.import_model(
            replace(opened, read=lambda: data), tags=tags, limits=guard.limits
        )
    # What else import has to say, the checks say too.
    mended = [found for found in document.diagnostics if found.code == "not-preserved"]
    print_diagnostics(mended, 0, err=True)
    encoding: Encoding = (
        "tfjs" if may_be_model_json(data) else "text" if is_text(data) else "binary"
    )
    return Input(document, encoding, len(mended), opened)


def require_one_stream(*sources: str | None) -> None:
    if sources.count(STREAM) > 1:
        with reporting():
            raise Trouble("standard input can be read only once")
