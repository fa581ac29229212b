"""Reads and writes protobuf's text format and protobuf's own JSON."""

import re
import subprocess
import sys
from collections.abc import Iterable
from importlib import resources
from typing import Any

from google.protobuf import json_format, text_format

from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.findings import quote, suggest
from graphdef_ir.converter.protos import foreign
from graphdef_ir.converter.protos.binary import too_deep, wrong_kind
from graphdef_ir.converter.protos.messages import (
    DESCRIPTOR_SET,
    MESSAGE_NAMES,
    POOL,
    Proto,
    message_class,
    serialize,
)
from graphdef_ir.converter.text import decode_text, parse_json, syntax_error
from graphdef_ir.schemas.options import Encoding, Kind

# protoc reads text many times faster than Python does, but takes 0.1 s to start.
PROTOC_ABOVE = 100_000

_FIRST_WORD = re.compile(r"(?:\s++|#[^\n]*+)*+(\w*)")
# No two kinds share a top-level field.
_KIND_OF_FIELD: dict[str, Kind] = {
    spelling: kind
    for kind, name in MESSAGE_NAMES.items()
    for field in message_class(name).DESCRIPTOR.fields
    for spelling in (field.name, field.json_name)
}


def read_textual(
    data: bytes, kind: Kind | None, encoding: Encoding | None
) -> tuple[Kind, Encoding, bytes]:
    """The kind and encoding of `data`, and the message in binary."""
    text = decode_text(data)
    try:
        if encoding == "json" or (encoding is None and re.match(r"\s*[{\[]", text)):
            kind, serialized = _read_json(text, kind)
            return kind, "json", serialized
        kind = _kind_of_text(text, kind)
        return kind, "text", parse_text(text, MESSAGE_NAMES[kind])
    except RecursionError:
        raise too_deep() from None


def write_textual(message: Proto, encoding: Encoding) -> bytes:
    if encoding == "json":
        text = json_format.MessageToJson(message, descriptor_pool=POOL, sort_keys=True)
        return f"{text}\n".encode()
    return text_format.MessageToString(message, descriptor_pool=POOL).encode()


def parse_text(text: str, name: str) -> bytes:
    """The binary form of a message of type `name`."""
    if len(text) > PROTOC_ABOVE:
        return _parse_with_protoc(text, name)
    try:
        return serialize(text_format.Parse(text, message_class(name)(), descriptor_pool=POOL))
    except text_format.ParseError as error:
        # The parser quotes the whole line, which may be a tensor's content.
        cause = re.sub(r"^\d+(:\d+)? : ('.*?': )?", "", str(error), flags=re.S)
        raise syntax_error(cause, error.GetLine(), error.GetColumn()) from None
    except (ValueError, TypeError, OverflowError) as error:
        raise syntax_error(str(error)) from None


def _parse_with_protoc(text: str, name: str) -> bytes:
    with resources.as_file(DESCRIPTOR_SET) as descriptors:
        # -P keeps a `grpc_tools` in the working directory from being run in its place.
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", "--deterministic_output"]
        command += [f"--descriptor_set_in={descriptors}", f"--encode=tensorflow.{name}"]
        command += [message_class(name).DESCRIPTOR.file.name]
        run = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    if run.returncode == 0:
        return run.stdout
    complaint = run.stderr.decode(errors="replace")
    if run.returncode < 0 or "too deep" in complaint:
        raise too_deep()
    if found := re.search(r"^input:(\d+):(\d+): (?!warning)(.*)", complaint, re.M):
        raise syntax_error(found[3], int(found[1]), int(found[2]))
    raise syntax_error(complaint)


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
    try:
        json_format.ParseDict(parsed, message, descriptor_pool=POOL)
    except (json_format.ParseError, ValueError, TypeError, AttributeError, OverflowError) as error:
        if "too deep" in str(error):
            raise too_deep() from None
        raise syntax_error(_innermost(str(error))) from None
    return kind, serialize(message)


def _innermost(complaint: str) -> str:
    """`json_format` wraps a cause in one phrase for each level, and lists every known field."""
    cause = re.sub(r"^(Failed to parse \w+ field: )+", "", complaint)
    return cause.partition("\n")[0].rstrip(".")
