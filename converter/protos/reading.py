"""Turns whatever a caller has into a thin message, and says what it was."""

import re
from collections.abc import Callable
from typing import NamedTuple

from google.protobuf.message import DecodeError

from graphdef_ir.converter.errors import InvalidError, UnreadableError
from graphdef_ir.converter.protos import events, foreign
from graphdef_ir.converter.protos.binary import damaged, read_binary, wrong_kind
from graphdef_ir.converter.protos.counting import cut_past_limit, too_many_nodes
from graphdef_ir.converter.protos.messages import MESSAGE_NAMES, Proto, message_class, thin_class
from graphdef_ir.converter.protos.proto_json import lacks_values
from graphdef_ir.converter.protos.sources import ModelSource, open_model
from graphdef_ir.converter.protos.textual import read_textual
from graphdef_ir.converter.protos.tfjs import read_model_json
from graphdef_ir.converter.text import is_text
from graphdef_ir.schemas.options import DEFAULT_LIMITS, Encoding, Kind, Limits

_KIND_OF_MESSAGE = {f"tensorflow.{name}": kind for kind, name in MESSAGE_NAMES.items()}
# Text with a stray control character in it is still text, and gets a line and a column.
_STARTS_AS_TEXT = re.compile(rb"(?:\s++|#[ -~]*+\r?\n)*+[a-z_]+ ?[:{<]\s")


class Parsed(NamedTuple):
    """A message that has been parsed, with the kind and the encoding that it turned out to have."""

    kind: Kind
    encoding: Encoding
    message: Proto
    """For the encoding `tfjs` it is a `GraphModel`, of which import makes the message."""
    binary: Callable[[], bytes | None] = lambda: None
    """Gives the caller's binary again, to say where it is damaged."""
    is_logged: bool = False
    """Whether it came out of an event file, among whose graphs `tags` has then chosen."""


def read_model(
    source: ModelSource,
    kind: Kind | None = None,
    encoding: Encoding | None = None,
    limits: Limits = DEFAULT_LIMITS,
    tags: str | None = None,
) -> Parsed:
    if encoding == "onnx":
        raise InvalidError.of("invalid-option", "ONNX can be written, but not read.")
    opened = open_model(source, limits)
    if opened.message is not None:
        return _read_message(opened.message, kind, limits)
    data = opened.read()
    if encoding in (None, "binary") and events.is_event_file(data):
        logged = events.logged_graph(data, kind, tags)
        return _binary(logged.data, kind or logged.kind, limits)._replace(is_logged=True)
    if encoding in (None, "tfjs") and (found := read_model_json(data, opened.files, limits)):
        if kind not in (None, "meta_graph"):
            raise wrong_kind("meta_graph", kind)
        return Parsed("meta_graph", "tfjs", found)
    model = _read_bytes(data, kind, encoding, limits)
    # A file can be read again, so its weights need not stay in memory.
    return model._replace(binary=opened.read) if model.encoding == "binary" else model


def _read_bytes(
    data: bytes, kind: Kind | None, encoding: Encoding | None, limits: Limits
) -> Parsed:
    foreign.require_readable_size(data[: foreign.HEAD], len(data))
    if what := foreign.by_signature(data):
        raise foreign.not_a_model(what)
    if encoding == "tfjs":
        raise foreign.not_a_model("no model.json of TensorFlow.js: it has no `modelTopology`")
    if encoding == "binary":
        return _binary(data, kind, limits)
    if encoding is not None:
        return _textual(data, kind, encoding, limits)
    if not is_text(data) and not _STARTS_AS_TEXT.match(data):
        return _binary(data, kind, limits)
    try:
        return _textual(data, kind, None, limits)
    except UnreadableError as error:
        # A binary model that starts with a very long name has no control byte in its head.
        try:
            return _binary(data, kind, limits)
        except UnreadableError:
            raise error from None


def _binary(data: bytes, kind: Kind | None, limits: Limits) -> Parsed:
    kind, message = read_binary(data, kind, limits)
    return Parsed(kind, "binary", message, lambda: data)


def _textual(data: bytes, kind: Kind | None, encoding: Encoding | None, limits: Limits) -> Parsed:
    kind, found, serialized = read_textual(data, kind, encoding, limits)
    model = Parsed(kind, found, _parse(kind, serialized))
    if (kind, encoding, found) == ("graph_def", None, "json"):
        _refuse_bare_topology(serialized)
    return model


def _refuse_bare_topology(serialized: bytes) -> None:
    try:
        graph = message_class("GraphDef").FromString(serialized)
    except DecodeError as error:
        raise damaged(error, "graph_def", None) from None
    constants = [node for node in graph.node if node.op == "Const" and "value" in node.attr]
    sized = [c for c in constants if all(d.size for d in c.attr["value"].tensor.tensor_shape.dim)]
    if sized and all(map(lacks_values, sized)):
        raise UnreadableError.of(
            "missing-file",
            "No Const of this graph has a value, as in the `modelTopology` of a TensorFlow.js "
            "model. Give the whole model.json with its shards. If every constant is meant to "
            "be zero, import it with encoding=json.",
        )


def _read_message(message: Proto, asked: Kind | None, limits: Limits) -> Parsed:
    kind = _KIND_OF_MESSAGE.get(message.DESCRIPTOR.full_name)
    if kind is None:
        raise foreign.not_a_model(f"a {message.DESCRIPTOR.full_name}")
    if asked not in (None, kind):
        raise wrong_kind(kind, asked)
    serialized = message.SerializeToString()
    if cut_past_limit(serialized, MESSAGE_NAMES[kind], limits):
        raise too_many_nodes(limits)
    return Parsed(kind, "binary", _parse(kind, serialized))


def _parse(kind: Kind, serialized: bytes) -> Proto:
    try:
        return thin_class(MESSAGE_NAMES[kind]).FromString(serialized)
    except DecodeError as error:
        raise damaged(error, kind, None) from None
