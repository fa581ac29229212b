"""Runs the service's JSON requests, which hold documents beside edits or connections."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from graphdef_ir.converter.api.editing import edit_shared, merge_shared
from graphdef_ir.converter.api.results import Edited
from graphdef_ir.converter.api.views import diff_models
from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.serde.documents.detecting import is_request
from graphdef_ir.converter.serde.documents.loading import load_request, lowered, prepare
from graphdef_ir.converter.serde.regions.origins import Origins
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.edit_options import EditOptions, MergeOptions
from graphdef_ir.schemas.edits import Diff, DiffRequest, EditRequest, MergeRequest
from graphdef_ir.schemas.options import Limits


def run_edit(body: bytes | Path, options: EditOptions) -> Edited:
    """Run an /edit request. The body may also be a model or a document alone."""
    if not is_request(body.read_bytes() if isinstance(body, Path) else body):
        return edit_shared(body, options)
    request = load_request(body, EditRequest, options.limits)
    return edit_shared(
        _model(request.document, "/document", options.limits), options, request.edits
    )


def run_merge(body: bytes | Path, options: MergeOptions) -> Edited:
    request = load_request(body, MergeRequest, options.limits)
    parts = [
        {
            "prefix": part.prefix,
            "document": _model(part.document, f"/parts/{index}/document", options.limits),
        }
        for index, part in enumerate(request.parts)
    ]
    connect = [*((one.from_, one.to) for one in request.connect), *options.connect]
    return merge_shared(parts, replace(options, connect=connect))


def run_diff(body: bytes | Path, limits: Limits, **options: Any) -> Diff:
    request = load_request(body, DiffRequest, limits)
    before = _model(request.before, "/before", limits)
    return diff_models(before, _model(request.after, "/after", limits), limits=limits, **options)


def _model(document: Document, pointer: str, limits: Limits) -> Model:
    place, origins = Place(pointer), Origins()
    return Model(
        lowered(prepare(document, limits, place), limits, place, origins), limits, origins=origins
    )
