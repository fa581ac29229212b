"""The library's edit and merge."""

from collections.abc import Iterable, Mapping
from typing import Any

from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.ir.values.tensors import Weights
from graphdef_ir.converter.pipelines.edits import run_edits
from graphdef_ir.converter.pipelines.merge.parts import merge
from graphdef_ir.converter.protos.arguments import listed
from graphdef_ir.converter.protos.reading import ModelSource
from graphdef_ir.converter.serde.documents.dumping import dump_json
from graphdef_ir.converter.serde.documents.loading import (
    DocumentSource,
    JsonSource,
    load,
    load_private,
)
from graphdef_ir.converter.serde.documents.requests import load_request
from graphdef_ir.converter.serde.documents.sharing import with_nodes_apart
from graphdef_ir.converter.serde.importing.document import read_weights
from graphdef_ir.converter.serde.regions.origins import Origins
from graphdef_ir.converter.serde.regions.raising import raise_regions
from graphdef_ir.schemas.document import IR_VERSION, Document
from graphdef_ir.schemas.edits import Edit, Edited, EditRequest, MergeRequest
from graphdef_ir.schemas.options import DEFAULT_LIMITS, Limits

# Stands in a request while the rest of it is validated.
_EMPTY = Document(ir_version=IR_VERSION)


def edit_document(
    document: DocumentSource,
    edits: Iterable[Mapping[str, Any]],
    *,
    weights: ModelSource | None = None,
    verbose: bool = False,
    limits: Limits = DEFAULT_LIMITS,
) -> Edited:
    """A new document after `edits`, such as `{"edit": "sort"}`. `document` stays as it is.

    `weights` is a model that holds the document's detached tensors, so that they can be folded.
    With `verbose`, `simplify` lists the changes of its passes before it sums them up.
    """
    typed, origins = typed_edits(edits, limits), Origins()
    private = load_private(document, limits, origins=origins)
    edited = run_edits(private, typed, _weights(weights, limits), verbose=verbose)
    return _apart(_in_given_form(edited, origins, limits))


def typed_edits(edits: Iterable[Mapping[str, Any]], limits: Limits) -> list[Edit]:
    return load({"document": _EMPTY, "edits": listed("edits", edits)}, EditRequest, limits).edits


def merge_documents(
    parts: Iterable[Mapping[str, Any]],
    connect: Iterable[Mapping[str, str]] = (),
    *,
    limits: Limits = DEFAULT_LIMITS,
) -> Edited:
    """One graph of all `parts`. Each has a `prefix`, and a `document` that is typed or in JSON."""
    given, origins = listed("parts", parts), Origins()
    loaded = {
        index: load_private(part["document"], limits, Place(f"/parts/{index}/document"), origins)
        for index, part in enumerate(given)
        if isinstance(part, Mapping) and "document" in part
    }
    rest = [{**part, "document": _EMPTY} if i in loaded else part for i, part in enumerate(given)]
    plain = {"parts": rest, "connect": listed("connect", connect)}
    request = load_request(plain, MergeRequest, limits)
    for index, document in loaded.items():
        request.parts[index].document = document
    return _apart(_in_given_form(merge(request), origins, limits))


def answer_edit(
    request: JsonSource,
    limits: Limits,
    weights: ModelSource | None = None,
    *,
    verbose: bool = False,
) -> bytes:
    """This and the next take and give the bodies of the routes."""
    origins = Origins()
    typed = load_request(request, EditRequest, limits, origins)
    edited = run_edits(typed.document, typed.edits, _weights(weights, limits), verbose=verbose)
    return dump_json(_in_given_form(edited, origins, limits))


def answer_merge(request: JsonSource, limits: Limits) -> bytes:
    origins = Origins()
    merged = merge(load_request(request, MergeRequest, limits, origins))
    return dump_json(_in_given_form(merged, origins, limits))


def _in_given_form(edited: Edited, origins: Origins, limits: Limits) -> Edited:
    """With regions if it came with some. What came as a function stays one."""
    if origins:
        raise_regions(edited.document, limits, keep=origins.given)
    return edited


def _apart(edited: Edited) -> Edited:
    return Edited(document=with_nodes_apart(edited.document), changes=edited.changes)


def _weights(model: ModelSource | None, limits: Limits) -> Weights:
    return {} if model is None else read_weights(model, limits)
