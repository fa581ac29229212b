"""Inspect, edit, merge and diff."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from graphdef_ir.app.service import jobs
from graphdef_ir.app.service.dispatch import JobResponse
from graphdef_ir.app.service.openapi import answer, body, json_content, operation
from graphdef_ir.app.service.parameters import ReadParameters
from graphdef_ir.app.service.routes import bodies
from graphdef_ir.schemas.edits import Diff, DiffRequest, Edited, EditRequest, MergeRequest
from graphdef_ir.schemas.inspection import Inspection

router = APIRouter(tags=["graphs"])


@router.post(
    "/inspect",
    **operation(
        "inspectModel",
        "Find a model's inputs, outputs and figures",
        takes=bodies.MODEL_BODY,
        gives=answer("The model at a glance.", json_content(Inspection)),
    ),
)
async def inspect_model(query: Annotated[ReadParameters, Query()]) -> Response:
    """Takes what `/import` takes, or a document. Counts include the bodies of functions."""
    return JobResponse(jobs.inspect_model, bodies.MODEL_PARTS, query)


@router.post(
    "/edit",
    **operation(
        "editDocument",
        "Run edits on a document",
        takes=body("The document and the edits.", json_content(EditRequest, bodies.EXAMPLE_EDIT)),
        gives=answer("The new document, and what was done.", json_content(Edited)),
    ),
)
async def edit_document() -> Response:
    """Edits run in order. One that names something that is not there is refused."""
    return JobResponse(jobs.edit_document, bodies.REQUEST_PARTS)


@router.post(
    "/merge",
    **operation(
        "mergeDocuments",
        "Make one graph of several",
        takes=body(
            "The parts and their connections.", json_content(MergeRequest, bodies.EXAMPLE_MERGE)
        ),
        gives=answer("The merged document, and what was done.", json_content(Edited)),
    ),
)
async def merge_documents() -> Response:
    """Equal functions are shared, and different ones of one name are kept apart."""
    return JobResponse(jobs.merge_documents, bodies.REQUEST_PARTS)


@router.post(
    "/diff",
    **operation(
        "diffDocuments",
        "Compare two documents by meaning",
        takes=body("The two documents.", json_content(DiffRequest, bodies.EXAMPLE_DIFF)),
        gives=answer("The differences.", json_content(Diff)),
    ),
)
async def diff_documents() -> Response:
    """Ignores hints, order, default attrs, debug info and the counters in function names."""
    return JobResponse(jobs.diff_documents, bodies.REQUEST_PARTS)
