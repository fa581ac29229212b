"""Reads and writes the encodings that are text: protobuf's text format and its JSON."""

import importlib.util
import re
import subprocess
import sys
from collections.abc import Iterable
from importlib import resources
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.findings import quote, suggest
from graphdef_ir.converter.protos import foreign
from graphdef_ir.converter.protos.binary import too_deep, wrong_kind
from graphdef_ir.converter.protos.counting import limit_json_nodes
from graphdef_ir.converter.protos.messages import (
    DESCRIPTOR_SET,
    MESSAGE_NAMES,
    POOL,
    Proto,
    message_class,
    serialize,
)
from graphdef_ir.converter.protos.proto_json import read_json, write_json
from graphdef_ir.converter.protos.text_parser import parse_into
from graphdef_ir.converter.text import decode_text, parse_json
from graphdef_ir.schemas.options import DEFAULT_LIMITS, Encoding, Kind, Limits

# protoc reads text many times faster than Python does, but takes 0.1 s to start.
PROTOC_ABOVE = 100_000

_FIRST_WORD = re.compile(r"(?:\s++|#[^\n]*+)*+(\w*)")
_NODE_LIST = re.compile(r"node(?:_def)?[\s:]*+[\[#]")
# No two kinds share a top-level field.
_KIND_OF_FIELD: dict[str, Kind] = {
    spelling: kind
    for kind, name in MESSAGE_NAMES.items()
    for field in message_class(name).DESCRIPTOR.fields
    for spelling in (field.name, field.json_name)
}


def read_textual(
    data: bytes, kind: Kind | None, encoding: Encoding | None, limits: Limits
) -> tuple[Kind, Encoding, bytes]:
    """The kind and encoding of `data`, and the message in binary."""
    text = decode_text(data)
    try:
        if encoding == "json" or (encoding is None and re.match(r"\s*[{\[]", text)):
            limit_json_nodes(text, limits)
            kind, serialized = _read_json(text, kind)
            return kind, "json", serialized
        kind = _kind_of_text(text, kind)
        return kind, "text", parse_text(text, MESSAGE_NAMES[kind], limits)
    except RecursionError:
        raise too_deep() from None


def write_textual(message: Proto, encoding: Encoding) -> bytes:
    if encoding == "json":
        return write_json(message).encode()
    return text_format.MessageToString(message, descriptor_pool=POOL).encode()


def parse_text(text: str, name: str, limits: Limits = DEFAULT_LIMITS) -> bytes:
    """The binary form of a message of type `name`.

    protoc only saves time: Python reads the same from what protoc accepts, and judges the rest.
    Python also takes text that may have too many nodes, since it stops at the limit.
    """
    suits_protoc = len(text) > PROTOC_ABOVE and _most_nodes(text) <= limits.max_nodes
    if suits_protoc and (serialized := _parse_with_protoc(text, name)) is not None:
        return serialized
    message = message_class(name)()
    parse_into(message, text, limits)
    return serialize(message)


def _most_nodes(text: str) -> int:
    """Each node follows the name of its field, unless they stand in a list."""
    return text.count("{") + text.count("<") if _NODE_LIST.search(text) else text.count("node")


def _parse_with_protoc(text: str, name: str) -> bytes | None:
    """None if protoc, which comes with an extra, is missing or refuses the text."""
    if importlib.util.find_spec("grpc_tools") is None:
        return None
    cls = message_class(name)
    with resources.as_file(DESCRIPTOR_SET) as descriptors:
        # -P keeps a `grpc_tools` in the working directory from being run in its place.
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", f"--encode=tensorflow.{name}"]
        command += [f"--descriptor_set_in={descriptors}", cls.DESCRIPTOR.file.name]
        run = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    try:
        # protoc lets names pass that are not UTF-8, and keeps both entries of a repeated key.
        return serialize(cls.FromString(run.stdout)) if run.returncode == 0 else None
    except DecodeError:
        return None


def _kind_of_text(text: str, asked: Kind | None) -> Kind:
    first: Any = _FIRST_WORD.match(text)
    if not first[1] and first.end() == len(text):
        raise foreign.not_a_model("an empty file, but for blanks and comments")
    if found := _kind_of_fields([first[1]], asked):
        return found
    word = first[1] or text[first.end()]
    raise UnreadableError.of(
        "not-a-model",
        f"This text starts with {quote(word)}, which is no field of a model."
        f"{suggest(word, _KIND_OF_FIELD)} {foreign.EXPECTED}",
        line=text.count("\n", 0, first.start(1)) + 1,
        column=first.start(1) - text.rfind("\n", 0, first.start(1)),
    )


def _kind_of_fields(fields: Iterable[str], asked: Kind | None) -> Kind | None:
    found = next((_KIND_OF_FIELD[field] for field in fields if field in _KIND_OF_FIELD), None)
    if found and asked and found != asked:
        raise wrong_kind(found, asked)
    return found or asked


def _read_json(text: str, asked: Kind | None) -> tuple[Kind, bytes]:
    parsed = parse_json(text)
    if not isinstance(parsed, dict):
        raise foreign.not_a_model("JSON, but not an object")
    if what := foreign.by_json_keys(set(parsed)):
        raise foreign.not_a_model(what)
    kind = _kind_of_fields(parsed, asked)
    if kind is None:
        raise foreign.not_a_model("JSON without any field of a model")
    message = message_class(MESSAGE_NAMES[kind])()
    read_json(text, parsed, message)
    return kind, serialize(message)
