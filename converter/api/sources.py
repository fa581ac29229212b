"""Reads what may be a model or a document."""

from dataclasses import replace
from typing import Any, NamedTuple

from graphdef_ir.converter.api.conversions import require_choices
from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import Place, quote
from graphdef_ir.converter.protos.messages import Proto, message_class, parse_stored
from graphdef_ir.converter.protos.reading import ModelSource, read_model
from graphdef_ir.converter.protos.sources import OpenModel, open_model
from graphdef_ir.converter.rewrite.rewriter import refusing_at
from graphdef_ir.converter.serde.containers.meta_graphs import choose_meta_graph
from graphdef_ir.converter.serde.documents.detecting import is_document
from graphdef_ir.converter.serde.documents.loading import DocumentSource, load_private
from graphdef_ir.converter.serde.importing.document import import_document
from graphdef_ir.converter.serde.regions.origins import Origins
from graphdef_ir.schemas.containers import MetaGraph
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.options import Encoding, Kind, Limits

Either = ModelSource | Document | dict[str, Any]
_SERVE = "serve"


class Read(NamedTuple):
    document: Document
    """The caller's to change."""
    model: OpenModel | None = None
    """What it was imported from."""
    encoding: Encoding | None = None
    """That of `model`."""


def read_either(
    given: Either,
    limits: Limits,
    kind: Kind | None = None,
    encoding: Encoding | None = None,
    tags: str | None = None,
    origins: Origins | None = None,
) -> Read:
    require_choices(kind=kind, encoding=encoding)
    source = _document_or_model(given, limits)
    if isinstance(source, OpenModel):
        model = read_model(source, kind, encoding, limits)
        return Read(import_document(model, limits, tags=tags), source, model.encoding)
    if (kind, encoding, tags) != (None, None, None):
        message = "`kind`, `encoding` and `tags` are for a model, and this is a document."
        raise InvalidError.of("invalid-option", message)
    return Read(load_private(source, limits, origins=origins))


def read_for_serving(given: Either, limits: Limits, tags: str | None) -> Read:
    """As `read_either`, but without `tags` it takes the meta graph for serving, not the first."""
    source = _document_or_model(given, limits)
    if not isinstance(source, OpenModel):
        return Read(_with_tags(load_private(source, limits), tags, limits))
    model = read_model(source, None, None, limits)
    if tags is None and model.kind == "saved_model" and len(model.message.meta_graphs) > 1:
        tags = _serving_tags(model.message.meta_graphs)
    return Read(import_document(model, limits, tags=tags), source, model.encoding)


def require_serving(document: Document) -> None:
    """Refuses a meta graph that was taken for being the first, where another is for serving."""
    meta = document.meta_graph
    # Only `tags` makes import take another than the first, so that one has been chosen.
    if meta is None or meta.position or not meta.others or _SERVE in meta.tags:
        return
    meta_graphs = _meta_graphs(meta)
    wanted = _serving_tags(meta_graphs)
    if choose_meta_graph(meta_graphs, wanted) != 0:
        raise InvalidError.of(
            "unknown-tags",
            f"This is the first meta graph, {quote(','.join(meta.tags))}, but the one for serving "
            f"is {quote(wanted)}. Choose one with `tags`, here or on import.",
        )


def _meta_graphs(meta: MetaGraph) -> list[Proto]:
    """The document's own, with only its tags, and then the others."""
    own = message_class("MetaGraphDef")(meta_info_def={"tags": meta.tags})
    with refusing_at(Place("/meta_graph/others")):
        return [own, *(parse_stored("MetaGraphDef", other) for other in meta.others)]


def _serving_tags(meta_graphs: list[Proto]) -> str:
    """Prefers `serve` alone, then a set with `serve`, then the empty set."""
    offered = [message.meta_info_def.tags[:] for message in meta_graphs]
    serving = [tags for tags in offered if _SERVE in tags]
    if [_SERVE] in serving:
        return _SERVE
    if serving or [] in offered:
        return ",".join(serving[0]) if serving else ""
    listed = " and ".join(quote(",".join(tags)) for tags in offered[:10])
    message = f"No meta graph is tagged for serving. The model has {listed}: choose with `tags`."
    raise InvalidError.of("unknown-tags", message)


def _with_tags(document: Document, tags: str | None, limits: Limits) -> Document:
    """The document itself, or the one of its other meta graphs that `tags` names."""
    if tags is None:
        # Taking another meta graph unasked would drop the edits that were made to this one.
        require_serving(document)
        return document
    if (meta := document.meta_graph) is None:
        raise InvalidError.of("unknown-tags", f"A {document.kind} has no tags to choose by.")
    if (index := choose_meta_graph(_meta_graphs(meta), tags)) == 0:
        return document
    other = import_document(read_model(meta.others[index - 1], "meta_graph", None, limits), limits)
    assert other.meta_graph is not None
    other.meta_graph.schema_version, other.op_defs = meta.schema_version, document.op_defs
    return other


def _document_or_model(given: Either, limits: Limits) -> DocumentSource | OpenModel:
    if isinstance(given, Document | dict):
        return given
    opened = open_model(given, limits)
    if opened.message is not None:
        return opened
    data = opened.read()
    return data if is_document(data) else replace(opened, read=lambda: data)
