"""The routes that work on a model or a document. Each runs a job in a worker."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel

from graphdef_ir.app.service import jobs
from graphdef_ir.app.service.answers import JSON, Answer
from graphdef_ir.app.service.dispatch import JobResponse
from graphdef_ir.app.service.openapi import BINARY, answer, header, json_content, operation, ref
from graphdef_ir.app.service.parameters import Parameters
from graphdef_ir.app.service.routes import bodies
from graphdef_ir.converter.api.results import MEDIA_TYPES
from graphdef_ir.converter.api.text import Schema
from graphdef_ir.schemas import edit_options, options
from graphdef_ir.schemas.diagnostics import Report
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.edits import Diff, Edited
from graphdef_ir.schemas.frozen import FreezeReport
from graphdef_ir.schemas.inspection import Inspection
from graphdef_ir.schemas.options import About, Option, Weights
from graphdef_ir.schemas.running import RunReport
from graphdef_ir.schemas.shapes import ShapeReport
from graphdef_ir.schemas.variables import Variables

router = APIRouter(tags=["graphs"])

_TEXT: Schema = {"schema": {"type": "string"}}
_ZIP = "`zip` gives all the files, such as a SavedModel's folder with its variables."
_COUNTS = {
    "Graphdef-Renames": header(
        "How many names export changed. `/check` lists them.", required=True
    ),
    "Graphdef-Warnings": header(
        "How many warnings export had. `/check` lists them.", required=True
    ),
    "Graphdef-Weight-Bytes": header("With `float16` or `int8`: the size of the float weights."),
    "Graphdef-Weight-Error": header(
        "With `float16` or `int8`: the most by which one element changed.", "number"
    ),
}
_VERIFIED = header("With `verify`: the engine, and what was not compared.", "string")
_WRITTEN = (Option("answer", Literal["model", "zip"], "model", About(_ZIP)),)


def _post(
    path: str,
    name: str,
    job: Callable[..., Answer],
    parameters: Parameters,
    takes: bodies.Body,
    gives: Schema,
) -> None:
    """Add a route. The job's docstring is its summary and its description."""
    summary, _, description = (job.__doc__ or "").partition(".\n")

    async def endpoint(request: Request, query: BaseModel) -> Response:
        given = parameters.given(request, query)
        if job is jobs.draw:
            given["accept"] = request.headers.get("accept")
        return JobResponse(partial(job, **given), takes.parts)

    endpoint.__annotations__["query"] = Annotated[parameters.model(), Query()]
    described = operation(name, summary, takes=takes.schema, gives=gives)
    router.post(path, description=" ".join(description.split()), **described)(endpoint)


def _models(json: Schema) -> Schema:
    """The content of an answer that is a model in any encoding, or else `json`."""
    content = {name: _TEXT if "text/" in name else {"schema": BINARY} for name in MEDIA_TYPES}
    return content | {JSON: {"schema": json}}


_MODEL = answer(
    "The model, in the encoding that was asked for.", _models({"type": "object"}), _COUNTS
)
_EDITED = answer("The new document, and what was done.", json_content(Edited))
_EDIT, _MERGE = edit_options.EditOptions, edit_options.MergeOptions
_WRITING = options.FORM_OPTIONS

_post(
    "/import",
    "importModel",
    jobs.import_,
    Parameters(options.ImportOptions),
    bodies.MODEL,
    answer("The document.", json_content(Document)),
)
_post(
    "/export",
    "exportModel",
    jobs.export,
    Parameters(options.ExportOptions, _WRITTEN),
    bodies.DOCUMENT,
    _MODEL,
)
_post(
    "/check",
    "checkDocument",
    jobs.check,
    Parameters(options.CheckOptions),
    bodies.DOCUMENT,
    answer("The report, for a graph with errors too.", json_content(Report)),
)
_post(
    "/inspect",
    "inspectModel",
    jobs.inspect,
    Parameters(options.ReadOptions),
    bodies.MODEL,
    answer("The model at a glance.", json_content(Inspection)),
)
_FORMAT = About("`npz` gives the values as a file for `numpy.load`, by default of all variables.")
_post(
    "/variables",
    "listVariables",
    jobs.variables,
    Parameters(
        options.VariableOptions, (Option("format", Literal["json", "npz"], "json", _FORMAT),)
    ),
    bodies.ARCHIVE,
    answer("The variables.", json_content(Variables) | {jobs.NPZ: {"schema": BINARY}}),
)
_OUTPUTS = About("`npz` gives the outputs by key, as a file for `numpy.load`.")
_post(
    "/run",
    "runModel",
    jobs.run,
    Parameters(options.RunOptions, (Option("format", Literal["json", "npz"], "json", _OUTPUTS),)),
    bodies.RUN,
    answer("The outputs.", json_content(RunReport) | {jobs.NPZ: {"schema": BINARY}}),
)
_post(
    "/diff",
    "diffDocuments",
    jobs.diff,
    Parameters(options.DiffOptions),
    bodies.DIFF,
    answer("The differences.", json_content(Diff)),
)
_post(
    "/shapes",
    "inferShapes",
    jobs.shapes,
    Parameters(options.ShapeOptions),
    bodies.MODEL,
    answer("The shapes, for a graph that cannot run too.", json_content(ShapeReport)),
)
# The document and the model have a route each, so that a generated client gets one type of answer.
_post("/edit", "editDocument", jobs.edit, Parameters(_EDIT, without=_WRITING), bodies.EDIT, _EDITED)
_post(
    "/edit/export",
    "editModel",
    jobs.edit_and_export,
    Parameters(_EDIT, _WRITTEN),
    bodies.EDIT,
    _MODEL,
)
_post(
    "/merge",
    "mergeDocuments",
    jobs.merge,
    Parameters(_MERGE, without=_WRITING),
    bodies.MERGE,
    _EDITED,
)
_post(
    "/merge/export",
    "mergeModels",
    jobs.merge_and_export,
    Parameters(_MERGE, _WRITTEN),
    bodies.MERGE,
    _MODEL,
)
_FROZEN = (
    Option(
        "answer",
        Literal["model", "report", "document", "zip"],
        "model",
        About(f"`report` gives the inputs, outputs and changes. `document` adds the graph. {_ZIP}"),
    ),
    Option(
        "weights",
        Weights,
        "inline",
        About("With `answer=document`, `detach` writes a digest in place of each large tensor."),
    ),
)
_post(
    "/freeze",
    "freezeModel",
    jobs.freeze,
    Parameters(edit_options.FreezeOptions, _FROZEN),
    bodies.FREEZE,
    answer(
        "The frozen model, in the encoding that was asked for, or else the report.",
        _models({"anyOf": [ref(FreezeReport), {"type": "object"}]}),
        _COUNTS | {"Graphdef-Verified": _VERIFIED},
    ),
)
_post(
    "/draw",
    "drawDocument",
    jobs.draw,
    Parameters(options.DrawOptions),
    bodies.PICTURE,
    # Some client generators refuse an answer that is only ever an image.
    answer(
        "The picture, as text if `Accept` is `text/plain`.", {jobs.SVG: _TEXT, jobs.TEXT: _TEXT}
    ),
)
