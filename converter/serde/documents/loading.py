"""Reads a document, or any other record, into typed data."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec

from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.findings import Place, quote
from graphdef_ir.converter.protos.arguments import path_of, require_limits
from graphdef_ir.converter.serde.documents.decoding import decode, decode_document, unpack_document
from graphdef_ir.converter.serde.documents.explaining import conform, require_known_version
from graphdef_ir.converter.serde.documents.limits import (
    enforce_limits,
    limit_nodes_in_json,
    limit_nodes_in_packed,
    too_deep,
)
from graphdef_ir.converter.serde.documents.python_values import MAX_COPIED, packed, plain_values
from graphdef_ir.converter.serde.documents.sharing import share_attrs
from graphdef_ir.converter.serde.regions.lowering import lower_regions
from graphdef_ir.converter.serde.regions.origins import Origins
from graphdef_ir.converter.text import decode_text, is_text, parse_json
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.options import Limits

T = TypeVar("T", bound=msgspec.Struct)
# A `str` is JSON text; a file is given as a path object.
JsonSource = bytes | bytearray | memoryview | str | os.PathLike[str] | dict[str, Any]
DocumentSource = Document | JsonSource

_ROOT = Place()
_MODEL_KEYS = {"node", "library", "signature", "function", "metaGraphs", "graphDef", "nodeDef"}
_IMPORT_FIRST = "Expected a graphdef-ir document in JSON. Import a model first, and send that."


def load_private(
    source: DocumentSource, limits: Limits, origins: Origins | None = None
) -> Document:
    """A valid document that is the caller's to change, in which equal attrs are one object.

    Its regions have become functions. `origins` learns where those were written.
    """
    return lowered(load_as_written(source, limits), limits, _ROOT, origins)


def lowered(document: Document, limits: Limits, place: Place, origins: Origins | None) -> Document:
    with bounded_depth(limits):
        if lower_regions(document, limits, place, origins):
            share_attrs(document)
    return document


def load_as_written(source: DocumentSource, limits: Limits) -> Document:
    """Load a valid document that the caller may change, and leave its regions as they are."""
    with bounded_depth(limits):
        if (body := json_of(source)) is not None:
            limit_nodes_in_json(body, limits)
            document = decode_document(body)
        else:
            document = _copy_quickly(source, limits)
        if document is not None:
            return admit(document, limits, _ROOT)
        # Assigning to a field checks nothing, so a typed value is validated like any other.
        plain = plain_values(source, _ROOT) if body is None else _parse_carefully(body)
        return prepare(conform(plain, Document, _ROOT), limits, _ROOT)


def prepare(document: Document, limits: Limits, place: Place) -> Document:
    """Share the attrs of a loaded document at `place`, and check its version and limits."""
    share_attrs(document)
    return admit(document, limits, place)


def admit(document: Document, limits: Limits, place: Place) -> Document:
    require_known_version(document.ir_version, place)
    enforce_limits(document, limits, place)
    return document


def load(source: T | JsonSource, cls: type[T], limits: Limits) -> T:
    """A valid `cls` that shares nothing changeable with `source`, nor one part with another."""
    with bounded_depth(limits):
        if (body := json_of(source)) is not None:
            return decode(body, cls) or conform(_parse_carefully(body), cls, _ROOT)
        return conform(plain_values(source, _ROOT), cls, _ROOT)


def load_request(source: JsonSource, cls: type[T], limits: Limits) -> T:
    """Load a request that holds documents. Each of them still needs `prepare`."""
    with bounded_depth(limits):
        if (body := json_of(source)) is not None:
            limit_nodes_in_json(body, limits)
    return load(source if body is None else body, cls, limits)


@contextmanager
def bounded_depth(limits: Limits) -> Iterator[None]:
    require_limits(limits)
    try:
        yield
    except RecursionError:
        raise too_deep(limits, _ROOT) from None


def json_of(source: object) -> bytes | None:
    """JSON text in UTF-8, or None for Python values."""
    if isinstance(source, os.PathLike):
        source = path_of(source).read_bytes()
    if isinstance(source, str):
        source = source.encode(errors="surrogatepass")
    if not isinstance(source, bytes | bytearray | memoryview):
        return None
    body = bytes(source)
    is_other = json.detect_encoding(body) != "utf-8" and is_text(body)
    return decode_text(body).encode() if is_other else body


def _copy_quickly(source: object, limits: Limits) -> Document | None:
    if (copy := packed(source)) is None:
        return None
    limit_nodes_in_packed(copy, limits)
    return unpack_document(copy) if len(copy) <= MAX_COPIED else None


def _parse_carefully(body: bytes) -> Any:
    if not is_text(body):
        raise UnreadableError.of("not-a-document", f"This is binary data. {_IMPORT_FIRST}")
    text = decode_text(body)
    if not re.match(r"\s*[{\[]", text):
        start = text.split(maxsplit=1)[:1]
        what = f"This starts with {quote(start[0][:20])}, not `{{`." if start else "This is empty."
        raise UnreadableError.of("not-a-document", f"{what} {_IMPORT_FIRST}", line=1, column=1)
    parsed = parse_json(text)
    if isinstance(parsed, dict) and "ir_version" not in parsed and _MODEL_KEYS & parsed.keys():
        raise UnreadableError.of("not-a-document", f"This is protobuf's own JSON. {_IMPORT_FIRST}")
    return parsed
