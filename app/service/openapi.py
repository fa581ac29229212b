"""The OpenAPI document, in the form that client generators handle best.

Bodies never pass through FastAPI, so each route states its own with `operation`.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from graphdef_ir.app.service.answers import JSON, PROBLEM
from graphdef_ir.converter.api.text import Schema, named_schemas, plain
from graphdef_ir.schemas.diagnostics import Problem

DESCRIPTION = """\
This service converts TensorFlow graphs to a JSON IR and back, and saved models to ONNX,
TensorFlow.js or a frozen graph, without TensorFlow.

A model is a GraphDef, a FunctionDef, a SavedModel, a .meta file or a TensorFlow.js model. A
document is a model in the JSON IR. `/import` returns a document, and `/export` turns that back
into exactly the same graph.

The service stores nothing. Bodies may be gzipped (`Content-Encoding: gzip`). Every refusal is an
RFC 9457 `application/problem+json` with a list of diagnostics.
"""

BINARY: Schema = {"type": "string", "format": "binary"}

_REF = "#/components/schemas/{name}"
_REFUSALS = {
    400: "The body cannot be read.",
    404: "There is no such thing. The message offers a near match.",
    408: "The body stopped arriving.",
    413: "The request is past a limit. The message names the setting.",
    415: "The `Content-Encoding` is not gzip.",
    422: "A parameter is unknown or wrong, or the body can be read but is wrong.",
    503: "The queue is full, the worker was killed, or no file can be stored. Try again.",
}
_JOB_REFUSALS = (400, 408, 413, 415, 503)

# The classes that routes refer to, gathered as their modules are imported.
_named: set[type] = set()


def ref(cls: type) -> Schema:
    """A reference to a class in `schemas`, which thereby becomes a part of the document."""
    _named.add(cls)
    return {"$ref": _REF.format(name=cls.__name__)}


def json_content(cls: type, example: object = None) -> Schema:
    return {JSON: {"schema": ref(cls)} | ({} if example is None else {"example": example})}


def multipart_content(title: str, parts: Mapping[str, str]) -> Schema:
    """`parts` holds the description of each part. The first one is required."""
    properties = {name: BINARY | {"description": text} for name, text in parts.items()}
    schema = {
        "title": title,
        "type": "object",
        "properties": properties,
        "required": list(parts)[:1],
        "additionalProperties": False,
    }
    return {"multipart/form-data": {"schema": schema}}


def body(description: str, content: Schema) -> Schema:
    return {"description": description, "required": True, "content": content}


def header(description: str, type: str = "integer", *, required: bool = False) -> Schema:
    schema = {"type": type} | ({} if type == "string" else {"minimum": 0})
    return {"description": description, "required": required, "schema": schema}


def answer(description: str, content: Schema, headers: Schema | None = None) -> Schema:
    return {"description": description, "content": content} | (
        {"headers": headers} if headers else {}
    )


def operation(
    name: str,
    summary: str,
    *,
    takes: Schema | None = None,
    gives: Schema,
    refusals: Iterable[int] = (),
) -> dict[str, Any]:
    """The keyword arguments of a route's decorator. A route that takes a body runs a job."""
    statuses = sorted({422, *refusals, *(_JOB_REFUSALS if takes else ())})
    responses = {"200": gives} | {str(status): _refusal(status) for status in statuses}
    extra = {"x-responses": responses} | ({"requestBody": takes} if takes else {})
    return {"operation_id": name, "summary": summary, "openapi_extra": extra}


def finish(generate: Callable[[], Schema], answers: Callable[[], Schema] = dict) -> Schema:
    """FastAPI's document, with our responses and schemas in place of its guesses.

    `answers` gives example answers, by the id of their operation.
    """
    document, examples = generate(), answers()
    for operations in document["paths"].values():
        for described in operations.values():
            described["responses"] = described.pop("x-responses")
            if example := examples.get(described["operationId"]):
                described["responses"]["200"]["content"][JSON]["example"] = example
            for parameter in described.get("parameters", []):
                parameter["schema"] = _parameter_schema(parameter["schema"])
    roots = sorted(_named, key=lambda cls: cls.__name__)
    document["components"] = {"schemas": named_schemas(roots, _REF)}
    return document


def _parameter_schema(schema: Schema) -> Schema:
    default = {} if schema.get("default") is None else {"default": schema["default"]}
    # Generators name an enum after its title, and two parameters `encoding` would then collide.
    kept = {key: value for key, value in schema.items() if key not in {"title", "description"}}
    return plain(kept) | default


def _refusal(status: int) -> Schema:
    retry = header("Seconds to wait before trying again.", required=True)
    headers = {"Retry-After": retry} if status == 503 else None
    return answer(_REFUSALS[status], {PROBLEM: {"schema": ref(Problem)}}, headers)
