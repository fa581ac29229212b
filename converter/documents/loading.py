"""Reads a document, or a request that holds documents, into typed data."""

import mmap
import os
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import orjson

from graphdef_ir.converter.documents.explaining import conform, require_known_version
from graphdef_ir.converter.documents.limits import enforce_limits, too_deep
from graphdef_ir.converter.documents.sharing import share_attrs
from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.findings import Place, quote
from graphdef_ir.converter.text import decode_text, is_text, parse_json, syntax_error
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.options import Limits

T = TypeVar("T", bound=msgspec.Struct)
Buffer = bytes | bytearray | mmap.mmap
# A `str` is JSON text; a file is given as a path object.
JsonSource = Buffer | memoryview | str | os.PathLike[str] | dict[str, Any]
DocumentSource = Document | JsonSource

_DATA_KEY = re.compile(rb'"data"\s*:\s*"')
_MINUS_ZERO = re.compile(rb"-0[\s,\]}]")
_MODEL_KEYS = {"node", "library", "signature", "function", "metaGraphs", "graphDef", "nodeDef"}
_IMPORT_FIRST = "Expected a graphdef-ir document in JSON. Import a model first, and send that."


def load_private(source: DocumentSource, limits: Limits) -> Document:
    """A valid document that is the caller's to change, in which equal attrs are one object."""
    return prepare(load(source, Document, limits), limits, Place())


def prepare(document: Document, limits: Limits, place: Place) -> Document:
    """What `load_private` does after `load`, for a document at `place` in a request."""
    require_known_version(document.ir_version, place)
    share_attrs(document)
    enforce_limits(document, limits, place)
    return document


def load(source: T | JsonSource, cls: type[T], limits: Limits) -> T:
    """A valid `cls` that shares nothing changeable with `source`, nor one part with another."""
    try:
        if isinstance(source, os.PathLike):
            return _from_json(Path(source).read_bytes(), cls)
        if isinstance(source, str):
            return _from_json(source.encode(errors="surrogatepass"), cls)
        if isinstance(source, memoryview):
            return _from_json(bytes(source), cls)
        if isinstance(source, Buffer):
            return _from_json(source, cls)
        # Assigning to a field checks nothing, so a typed value is validated like any other.
        plain = msgspec.to_builtins(source, builtin_types=(bytes,), enc_hook=_from_numpy)
        return conform(plain, cls)
    except RecursionError:
        raise too_deep(limits, Place()) from None


def _from_json(body: Buffer, cls: type[T]) -> T:
    try:
        typed = msgspec.json.decode(body, type=cls)
        if _was_read_right(body, typed):
            return typed
        del typed
    except (msgspec.MsgspecError, ValueError, orjson.JSONEncodeError):
        pass
    return conform(_parse_carefully(bytes(body)), cls)


def _was_read_right(body: Buffer, typed: object) -> bool:
    """Whether `body` is free of what the fast decoder misreads: a repeated key, and jq's `-0`."""
    outline = _without_weights(body)
    if _MINUS_ZERO.search(outline):
        return False
    # What is written has no key twice. Writing is quicker than parsing again, but for weights.
    has_few_weights = 2 * len(outline) > len(body)
    if has_few_weights and _skeleton(msgspec.json.encode(typed)) == _skeleton(bytes(body)):
        return True
    return orjson.dumps(orjson.loads(outline)).count(b":") == outline.count(b":")


def _skeleton(text: bytes) -> bytes:
    """Without what JSON tools respell: white space and numbers."""
    return text.translate(None, b" \t\r\n0123456789.+-eE")


def _without_weights(body: Buffer) -> bytes:
    parts, start, searched = [], 0, 0
    while found := _DATA_KEY.search(body, searched):
        parts.append(body[start : found.end()])
        start = searched = max(body.find(b'"', found.end()), found.end())
    return b"".join([*parts, body[start:]])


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
    try:
        msgspec.json.encode(parsed)
    except UnicodeEncodeError:
        raise syntax_error("A string holds half of a surrogate pair, which is not text") from None
    return parsed


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"A document cannot hold a {type(value).__name__}.")
    return value.tolist()
