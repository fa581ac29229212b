"""Decodes sound JSON straight into typed data. For anything else it gives None.

The decoder takes the last of a repeated key, and reads jq's `-0` as 0. Both are looked for here,
and left to the careful reader.
"""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
import orjson

from graphdef_ir.converter.serde.documents.sharing import SharedValues
from graphdef_ir.converter.serde.documents.weights import WeightReader, without_weights
from graphdef_ir.schemas.base import always_written
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.graph import Arg, Function, Graph, Node
from graphdef_ir.schemas.values import Attrs

T = TypeVar("T", bound=msgspec.Struct)

_MINUS_ZERO = re.compile(rb"-0[\s,\]}]")
_UNSOUND = (msgspec.MsgspecError, ValueError, orjson.JSONEncodeError)
_NO_ATTRS = msgspec.Raw()
# Weights rarely repeat, and a key would be a copy of them.
_MAX_KEYED = 4096
_json_attrs = msgspec.json.Decoder(Attrs).decode
_packed_attrs = msgspec.msgpack.Decoder(Attrs).decode
_encode = msgspec.json.Encoder().encode


# A document in which attrs are still encoded, so that each distinct text is decoded once.
class _Node(Node, kw_only=True):
    attrs: msgspec.Raw = _NO_ATTRS  # type: ignore[assignment]


class _Arg(Arg, kw_only=True):
    attrs: msgspec.Raw = _NO_ATTRS  # type: ignore[assignment]


class _Graph(Graph, kw_only=True):
    args: list[_Arg] = always_written(list)  # type: ignore[assignment]
    nodes: list[_Node] = always_written(list)  # type: ignore[assignment]


class _Function(Function, kw_only=True):
    args: list[_Arg] = always_written(list)  # type: ignore[assignment]
    nodes: list[_Node] = always_written(list)  # type: ignore[assignment]


class _Document(Document, kw_only=True):
    graph: _Graph | None = None
    functions: list[_Function] = always_written(list)  # type: ignore[assignment]


def decode(body: bytes, cls: type[T]) -> T | None:
    try:
        typed, outline = msgspec.json.decode(body, type=cls), without_weights(body)
        has_few_weights = 2 * len(outline) > len(body)
        is_sound = _is_sound(outline, has_few_weights and _writes_back(typed, body))
    except _UNSOUND:
        return None
    return typed if is_sound else None


def decode_document(body: bytes) -> Document | None:
    """Decode a document quickly, sharing equal attrs. Return None if it may be unsound."""
    weights = WeightReader()
    outline = weights.set_aside(body)
    try:
        document = msgspec.json.decode(outline, type=_Document)
        same = _writes_back(document, outline)
        texts, decoded = _finish(document, _json_attrs)
        if not _is_sound(outline, same and _writes_back(decoded, _encode(texts))):
            return None
        if not weights.put_back(decoded):
            # A long `data` string lies somewhere else, such as in a region or in metadata.
            document = msgspec.json.decode(body, type=_Document)
            _finish(document, _json_attrs)
    except _UNSOUND:
        return None
    return document


def unpack_document(packed: bytes) -> Document | None:
    """The same from MessagePack that was written from Python values, which repeat no key."""
    try:
        document = msgspec.msgpack.decode(packed, type=_Document)
        _finish(document, _packed_attrs)
    except _UNSOUND:
        return None
    return document


def _finish(
    document: Any, decode_attrs: Callable[[msgspec.Raw], Attrs]
) -> tuple[list[msgspec.Raw], list[Attrs]]:
    """Makes a `Document` of a `_Document`. Returns the distinct attrs, as text and decoded."""
    texts: list[msgspec.Raw] = []
    decoded: list[Attrs] = []
    known: dict[bytes | int, Attrs] = {}
    values = SharedValues()
    for body in filter(None, [document.graph, *document.functions]):
        for members, cls in ((body.args, Arg), (body.nodes, Node)):
            for member in members:
                text = member.attrs
                key = bytes(text) if len(text) <= _MAX_KEYED else len(texts)
                if (attrs := known.get(key)) is None:
                    attrs = known[key] = values.share(decode_attrs(text)) if text else {}
                    if text:
                        texts.append(text)
                        decoded.append(attrs)
                # Building each member anew would make decoding take half as long again.
                member.attrs, member.__class__ = attrs, cls
        body.__class__ = Graph if body is document.graph else Function
    document.__class__ = Document
    return texts, decoded


def _is_sound(outline: bytes, writes_back: bool) -> bool:
    if _MINUS_ZERO.search(outline):
        return False
    # Parsing again is slow. What is written back has no key twice, so then there is no need.
    # Otherwise a dropped key shows as a missing colon, a third sooner than through a hook.
    return writes_back or orjson.dumps(orjson.loads(outline)).count(b":") == outline.count(b":")


def _writes_back(typed: object, text: bytes) -> bool:
    """Whether `typed` encodes to `text`, apart from white space and the spelling of numbers."""
    respelled = b" \t\r\n0123456789.+-eE"
    return _encode(typed).translate(None, respelled) == text.translate(None, respelled)
