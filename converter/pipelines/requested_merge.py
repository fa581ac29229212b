"""Reads the parts of a merge, and validates their prefixes and connections."""

from collections.abc import Mapping
from typing import Any

from graphdef_ir.converter.errors import GraphDefError
from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.model.reading import Source
from graphdef_ir.converter.pipelines.merge.parts import merge
from graphdef_ir.converter.pipelines.option_values import pairs
from graphdef_ir.converter.pipelines.requested_edits import read_to_change
from graphdef_ir.converter.rewrite.rewriter import refusing_at
from graphdef_ir.converter.serde.documents.loading import load
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.document import IR_VERSION, Document
from graphdef_ir.schemas.edit_options import MergeOptions
from graphdef_ir.schemas.edits import MergeRequest

# Stands in for each document while the rest of the request is validated.
_EMPTY = Document(ir_version=IR_VERSION)


def merge_requested(parts: list[Any], options: MergeOptions) -> tuple[Model, list[Change]]:
    """Merge the parts. The result is written like the first, and has regions if any part had."""
    plain = {
        "parts": [
            {**p, "document": _EMPTY} if isinstance(p, Mapping) and "document" in p else p
            for p in parts
        ],
        "connect": [*map(_connection, options.connect)],
    }
    request = load(plain, MergeRequest, options.limits)
    models = [_read(part["document"], index, options) for index, part in enumerate(parts)]
    prefixes = (part.prefix for part in request.parts)
    with refusing_at(Place("/parts")):
        merged, changes = merge(
            [*zip(prefixes, models, strict=True)], request.connect, options.kind
        )
    if merged.shell.meta_graph and options.weights is not None:
        merged.change_files({"keras_metadata.pb": None})  # That of `weights` would be copied.
    merged.sources.encoding = models[0].sources.encoding
    for model in models:
        merged.origins.bodies |= model.origins.bodies
        merged.origins.given += model.origins.given
        if model.sources.graph and model.sources.graph.path:
            merged.sources.other_paths.append(model.sources.graph.path)
    return merged, changes


def _connection(entry: Any) -> Any:
    if not isinstance(entry, str | tuple):
        return entry  # As a request has it.
    return dict(zip(("from", "to"), pairs("connect", [entry])[0], strict=True))


def _read(source: Source, index: int, options: MergeOptions) -> Model:
    try:
        return read_to_change(source, options)
    except GraphDefError as error:
        for found in error.diagnostics:
            found.pointer = f"/parts/{index}/document{found.pointer or ''}"
        raise
