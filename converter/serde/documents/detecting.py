"""Tells a document or a request from a model, for callers that take either."""

import codecs
import json
import re

import msgspec

from graphdef_ir.converter.text import is_text

_OBJECT = re.compile(r"\ufeff?\s*\{")
_HEAD = 1024


def is_document(data: bytes) -> bool:
    """Whether it is a JSON object with a key that protobuf's own JSON never has.

    More keys than `ir_version` count, so that a document without it is refused as a document.
    """
    data = _json_object(data)
    if re.search(rb'"ir_version"\s*:\s*[^{\s]', data):
        return True
    # A TensorFlow.js model has metadata, which may hold any key.
    return b'"modelTopology"' not in data and bool(
        re.search(rb'"(nodes|functions)"\s*:\s*\[', data)
    )


def is_request(data: bytes) -> bool:
    """Whether it is the JSON of an /edit request. Broken or empty JSON is refused as one."""
    if not (data := _json_object(data)):
        return False
    try:
        keys = msgspec.json.decode(data.removeprefix(codecs.BOM_UTF8), type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, ValueError, RecursionError):
        return True
    return not keys or "document" in keys or "edits" in keys


def _json_object(data: bytes) -> bytes:
    """Return text that starts as a JSON object in UTF-8, and nothing for any other data."""
    encoding = json.detect_encoding(data)
    if not (is_text(data) and _OBJECT.match(data[:_HEAD].decode(encoding, errors="ignore"))):
        return b""
    return data if encoding.startswith("utf-8") else data.decode(encoding, errors="ignore").encode()
