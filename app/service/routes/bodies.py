"""The bodies that the routes take: their parts, and their descriptions with examples."""

from typing import NamedTuple

from graphdef_ir.app.service import openapi
from graphdef_ir.app.service.answers import JSON
from graphdef_ir.app.service.openapi import json_content
from graphdef_ir.app.service.parts import REPEATED
from graphdef_ir.converter.api.text import Schema
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.edits import DiffRequest, EditRequest, MergeRequest

EXAMPLE_MODEL = {
    "node": [
        {"name": "x", "op": "Placeholder", "attr": {"dtype": {"type": "DT_FLOAT"}}},
        {"name": "y", "op": "Square", "input": ["x"], "attr": {"T": {"type": "DT_FLOAT"}}},
    ],
    "versions": {"producer": 2474},
}


def _document(op: str) -> dict[str, object]:
    x = {"id": "x", "op": "Placeholder", "attrs": {"dtype": {"type": "float32"}}}
    return {"ir_version": 1, "graph": {"nodes": [x, {"id": "y", "op": op, "inputs": ["x"]}]}}


EXAMPLE_DOCUMENT = _document("Square")
EXAMPLE_EDIT = {
    "document": EXAMPLE_DOCUMENT,
    "edits": [
        {"edit": "set_shape", "node": "x", "shape": [-1, 4]},
        {"edit": "extract", "outputs": ["y"], "lift": True},
    ],
}
EXAMPLE_MERGE = {
    "parts": [
        {"document": EXAMPLE_DOCUMENT, "prefix": "square"},
        {"document": _document("Neg"), "prefix": "negate"},
    ],
    "connect": [{"from": "square/y", "to": "negate/x"}],
}
EXAMPLE_DIFF = {"before": EXAMPLE_DOCUMENT, "after": _document("Neg")}


class Body(NamedTuple):
    parts: list[str]
    """The names of its parts. A body that is not multipart is the first."""
    schema: Schema


def _body(
    description: str, raw: Schema, title: str, parts: dict[str, str], first: str = ""
) -> Body:
    """`first` names the raw body, if it is none of the `parts`."""
    content = raw | openapi.multipart_content(title, parts)
    return Body([*filter(None, [first]), *parts], openapi.body(description, content))


_BYTES = {"application/octet-stream": {"schema": openapi.BINARY}}
# Swagger UI shows the first, and only that one can have an example.
_MODEL = {
    JSON: {"schema": {"title": "ProtobufJson", "type": "object"}, "example": EXAMPLE_MODEL}
} | _BYTES
_DOCUMENT = json_content(Document, EXAMPLE_DOCUMENT) | _BYTES
_ANY = (
    "A model in any encoding, a zip or tar.gz of its folder, or a document, whatever the "
    "`Content-Type`. To send a file from this page, choose `application/octet-stream`."
)
_FILE = "The model, an archive of its folder, or a document."
_WEIGHTS = {"weights": "The model that holds a document's detached tensors, variables and assets."}
_NEW_VALUES = {"set_weights": "An .npz file with new values for variables or weights."}
_FEEDS = {"feeds": "An .npz file with inputs to run the model on, by key."}

MODEL = _body(_ANY, _MODEL, "ModelParts", {"file": _FILE})
DOCUMENT = _body(_ANY, _DOCUMENT, "DocumentParts", {"document": _FILE, **_WEIGHTS})
PICTURE = _body(_ANY, _DOCUMENT, "PictureParts", {"document": _FILE})
ARCHIVE = _body(
    "A zip or tar.gz of a model or of a checkpoint, or a frozen graph.",
    _BYTES,
    "ArchiveParts",
    {"file": "The archive."},
)
FREEZE = _body(
    _ANY,
    _MODEL,
    "FreezeParts",
    {
        "file": _FILE,
        "checkpoint": "An archive of a checkpoint or a SavedModel, for a graph that has none.",
        **_WEIGHTS,
        **_NEW_VALUES,
        **_FEEDS,
    },
)
RUN = _body(
    f"{_ANY} An .onnx file will do, or an archive of one with its data.",
    _MODEL,
    "RunParts",
    {"file": _FILE, "checkpoint": "An archive of a checkpoint or a SavedModel.", **_FEEDS},
)
EDIT = _body(
    "The document and the edits. Or any model or document, with the edits in the query.",
    json_content(EditRequest, EXAMPLE_EDIT) | _BYTES,
    "EditParts",
    {
        "request": "The document and the edits, or a model or a document alone.",
        **_WEIGHTS,
        **_NEW_VALUES,
    },
)
MERGE = _body(
    "The documents and their connections. Or models as multipart, with `connect` in the query.",
    json_content(MergeRequest, EXAMPLE_MERGE),
    "MergeParts",
    {REPEATED: f"{_FILE} Send one for each model. Its file name gives its prefix.", **_WEIGHTS},
    first="request",
)
DIFF = _body(
    "Two documents. To compare variables and assets too, send two archives as multipart.",
    json_content(DiffRequest, EXAMPLE_DIFF),
    "DiffParts",
    {
        "before": "The old model, an archive of its folder, or a document.",
        "after": "The new one.",
        **_FEEDS,
    },
    first="request",
)
