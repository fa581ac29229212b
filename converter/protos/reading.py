"""Turns whatever a caller has into a thin message, and says what it was."""

import os
import re
from pathlib import Path
from typing import NamedTuple, Protocol

from google.protobuf.message import DecodeError

from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.protos import foreign
from graphdef_ir.converter.protos.binary import damaged, read_binary, wrong_kind
from graphdef_ir.converter.protos.messages import MESSAGE_NAMES, Proto, thin_class
from graphdef_ir.converter.protos.textual import read_textual
from graphdef_ir.converter.text import is_text
from graphdef_ir.schemas.options import Encoding, Kind


class Message(Protocol):
    """One of TensorFlow's own messages."""

    def SerializeToString(self) -> bytes: ...


ModelSource = bytes | bytearray | memoryview | str | os.PathLike[str] | Message

_KIND_OF_MESSAGE = {f"tensorflow.{name}": kind for kind, name in MESSAGE_NAMES.items()}
# Text with a stray control character in it is still text, and gets a line and a column.
_STARTS_AS_TEXT = re.compile(rb"(?:\s++|#[ -~]*+\r?\n)*+[a-z_]+ ?[:{<]\s")


class Model(NamedTuple):
    kind: Kind
    encoding: Encoding
    message: Proto


def read_model(
    source: ModelSource, kind: Kind | None = None, encoding: Encoding | None = None
) -> Model:
    if isinstance(source, str | os.PathLike):
        return _read_bytes(model_file(Path(source)).read_bytes(), kind, encoding)
    if isinstance(source, bytes | bytearray | memoryview):
        return _read_bytes(bytes(source), kind, encoding)
    return _read_message(source, kind)


def model_file(path: Path) -> Path:
    """`path` itself, or the model in the SavedModel folder `path`."""
    if not path.is_dir():
        return path
    for name in ("saved_model.pb", "saved_model.pbtxt", "saved_model.cpb"):
        if (path / name).exists():
            return path / name
    raise foreign.not_a_model("a folder without a saved_model.pb")


def _read_bytes(data: bytes, kind: Kind | None, encoding: Encoding | None) -> Model:
    if what := foreign.by_signature(data):
        raise foreign.not_a_model(what)
    if encoding == "binary":
        return _binary(data, kind)
    if encoding is not None:
        return _textual(data, kind, encoding)
    if not is_text(data) and not _STARTS_AS_TEXT.match(data):
        return _binary(data, kind)
    try:
        return _textual(data, kind, None)
    except UnreadableError as error:
        # A binary model that starts with a very long name has no control byte in its head.
        try:
            return _binary(data, kind)
        except UnreadableError:
            raise error from None


def _binary(data: bytes, kind: Kind | None) -> Model:
    kind, message = read_binary(data, kind)
    return Model(kind, "binary", message)


def _textual(data: bytes, kind: Kind | None, encoding: Encoding | None) -> Model:
    kind, encoding, serialized = read_textual(data, kind, encoding)
    return Model(kind, encoding, _parse(kind, serialized))


def _read_message(message: Proto, asked: Kind | None) -> Model:
    if not hasattr(message, "DESCRIPTOR"):
        raise TypeError(f"A model is bytes, a path or a message, not {type(message).__name__}.")
    kind = _KIND_OF_MESSAGE.get(message.DESCRIPTOR.full_name)
    if kind is None:
        raise foreign.not_a_model(f"a {message.DESCRIPTOR.full_name}")
    if asked not in (None, kind):
        raise wrong_kind(kind, asked)
    return Model(kind, "binary", _parse(kind, message.SerializeToString()))


def _parse(kind: Kind, serialized: bytes) -> Proto:
    try:
        return thin_class(MESSAGE_NAMES[kind]).FromString(serialized)
    except DecodeError as error:
        raise damaged(error) from None
