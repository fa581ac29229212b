"""Chooses the meta graph for serving, where a SavedModel has several."""

from contextlib import suppress

from graphdef_ir.converter.errors import Fault, InvalidError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.protos.messages import Proto, message_class, parse_stored
from graphdef_ir.converter.protos.reading import read_model
from graphdef_ir.converter.serde.containers.meta_graphs import choose_meta_graph
from graphdef_ir.converter.serde.importing.document import import_document
from graphdef_ir.schemas.containers import MetaGraph
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.options import Limits

SERVE = "serve"


def require_serving(document: Document) -> None:
    """Refuse a meta graph that was taken for being the first, where another is for serving."""
    meta = document.meta_graph
    # Only `tags` makes import take another than the first, so that one has been chosen.
    if meta is None or meta.position or not meta.others or SERVE in meta.tags:
        return
    meta_graphs = _meta_graphs(meta)
    wanted = serving_tags(meta_graphs)
    if choose_meta_graph(meta_graphs, wanted) != 0:
        raise InvalidError.of(
            "unknown-tags",
            f"This is the first meta graph, {quote(','.join(meta.tags))}, but the one for serving "
            f"is {quote(wanted)}. Choose one with `tags`, here or on import.",
        )


def tag_sets(document: Document) -> list[list[str]]:
    """Return the tags of each of several meta graphs, with the one for serving first."""
    meta, found = document.meta_graph, list[list[str]]()
    with suppress(InvalidError):  # One is unreadable, or none is for serving.
        if meta and meta.others:
            meta_graphs = _meta_graphs(meta)
            found = [message.meta_info_def.tags[:] for message in meta_graphs]
            found.insert(0, found.pop(choose_meta_graph(meta_graphs, serving_tags(meta_graphs))))
    return found


def _meta_graphs(meta: MetaGraph) -> list[Proto]:
    """Return the document's own meta graph, with only its tags, and then the others."""
    own = message_class("MetaGraphDef")(meta_info_def={"tags": meta.tags})
    try:
        return [own, *(parse_stored("MetaGraphDef", other) for other in meta.others)]
    except Fault as fault:
        raise InvalidError.of(fault.code, fault.message, pointer="/meta_graph/others") from None


def serving_tags(meta_graphs: list[Proto]) -> str:
    """Choose `serve` alone, then a set with `serve`, then the empty set."""
    offered = [message.meta_info_def.tags[:] for message in meta_graphs]
    serving = [tags for tags in offered if SERVE in tags]
    if [SERVE] in serving:
        return SERVE
    if serving or [] in offered:
        return ",".join(serving[0]) if serving else ""
    listed = " and ".join(quote(",".join(tags)) for tags in offered[:10])
    message = f"No meta graph is tagged for serving. The model has {listed}: choose with `tags`."
    raise InvalidError.of("unknown-tags", message)


def with_tags(document: Document, tags: str | None, limits: Limits) -> Document:
    """Return the document, or the one of its other meta graphs that `tags` names."""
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
