"""Freeze."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from graphdef_ir.app.service import openapi
from graphdef_ir.app.service.dispatch import JobResponse
from graphdef_ir.app.service.jobs import freezing as jobs
from graphdef_ir.app.service.jobs.conversions import MEDIA_TYPES
from graphdef_ir.app.service.parameters import Parameters
from graphdef_ir.app.service.routes.bodies import DOCUMENT_PARTS, MODEL_BODY
from graphdef_ir.schemas.frozen import FreezeReport
from graphdef_ir.schemas.options import Encoding, Kind, Weights

router = APIRouter(tags=["graphs"])

_PARTS = {
    "file": "The model, an archive of its folder, or a document.",
    "checkpoint": "An archive of a checkpoint or a SavedModel, for a graph that has none with it.",
    "weights": DOCUMENT_PARTS["weights"],
}
_BODY = openapi.body(
    "A zip or tar.gz of a SavedModel's folder, or of a `.meta` file and its checkpoint. A graph "
    "without variables may come alone. To send a file from this page, choose "
    "`application/octet-stream`.",
    {
        **MODEL_BODY["content"],
        **openapi.multipart_content("FreezeParts", _PARTS),
    },
)
_ANSWER = openapi.answer(
    "The frozen model, in the encoding that was asked for, or else the report.",
    {
        MEDIA_TYPES["binary"]: {"schema": openapi.BINARY},
        MEDIA_TYPES["tfjs"]: {"schema": openapi.BINARY},
        MEDIA_TYPES["text"]: {"schema": {"type": "string"}},
        MEDIA_TYPES["json"]: {"schema": {"anyOf": [openapi.ref(FreezeReport), {"type": "object"}]}},
    },
    counts={
        "Graphdef-Renames": "How many names export changed.",
        "Graphdef-Warnings": "How many warnings export had.",
    },
)


class FreezeParameters(Parameters):
    tags: str | None = None
    """The comma-separated tag set of a SavedModel's meta graph. Left out, the one for serving."""
    signature: str | None = None
    """The key of the signature to keep. Left out, `serving_default` or the only one."""
    extract: str = ""
    """The comma-separated outputs to keep, in place of the signature's."""
    input: str = ""
    """Comma-separated edges to cut at. Each becomes an input."""
    set_value: str = ""
    """Values for inputs or constants, such as `is_training=false;keep_prob=1`."""
    set_shape: str = ""
    """Other shapes for inputs, such as `x=-1,224,224,3;scale=[]`."""
    edits: str = ""
    """A JSON list of further edits, as `/edit` takes them."""
    drop_writes: bool = False
    """Drop the writes to variables whose result nothing reads."""
    simplify: bool = False
    """Simplify the frozen graph."""
    verbose: bool = False
    """Have `simplify` list the changes of its passes before it sums them up."""
    kind: Kind = "graph_def"
    """What to write. A `saved_model` or a `meta_graph` keeps the signature."""
    encoding: Encoding = "binary"
    """How to write the model; `json` is protobuf's own, and `tfjs` a zip for TensorFlow.js."""
    float16: bool = False
    """With `tfjs`, store the weights as float16."""
    force: bool = False
    """Write the graph in spite of errors that do not stop it from being written, and force
    each `set_shape`."""
    answer: Literal["model", "report", "document"] = "model"
    """`report` gives the inputs, outputs, changes and what was taken. `document` adds the graph."""
    # The job has a part of that name too.
    tensors: Weights = Field(default="inline", alias="weights")
    """With `answer=document`, `detach` writes a digest in place of each large tensor."""


@router.post(
    "/freeze",
    **openapi.operation(
        "freezeModel",
        "Make one flat graph of a model and its variables",
        takes=_BODY,
        gives=_ANSWER,
    ),
)
async def freeze_model(query: Annotated[FreezeParameters, Query()]) -> Response:
    """The result runs by itself, and its inputs and outputs are named by the signature's keys."""
    return JobResponse(jobs.freeze_model, _PARTS, query)
