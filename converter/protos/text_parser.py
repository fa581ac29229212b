"""Parses protobuf's text format as both of protobuf's own parsers do.

TensorFlow reads text with both. Whatever the C++ one accepts means here what it means there, such
as `"\\?"` and `- 1`. What only Python accepts, such as `+1` and `1_000`, is read as Python does.
The Python parser cannot be taught the difference through its public names.
"""

import functools
import math
import re
from collections.abc import Iterator

from google.protobuf import message_factory, text_format
from google.protobuf.descriptor import FieldDescriptor

from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.protos.counting import too_many_nodes
from graphdef_ir.converter.protos.messages import POOL, Proto, is_repeated, reserved_names
from graphdef_ir.converter.protos.text_tokens import QUOTES, Tokens
from graphdef_ir.schemas.options import Limits

FLOAT_MAX = 3.4028234663852886e38
# Halfway from there to 2^128. Up to here, C++ rounds to the largest float.
FLOAT_LIMIT = 3.4028235677973366e38

_CLOSERS = {"{": "}", "<": ">"}
_WORD = re.compile(r"[\w.+-]+")
_URL_PART = re.compile(r"[\w.~!$&()*+,;=%/-]+", re.ASCII)
_HEX_OR_OCTAL = re.compile(r"-?0(?:([xX])[0-9a-fA-F]{1,16}|[0-7]{1,22})")
_SUFFIXED = re.compile(r"-?[0-9.][0-9.eE+-]*[fF]")
# Whether each is signed, and whether it has 64 bits.
_INTEGERS = {
    FieldDescriptor.CPPTYPE_INT32: (True, False),
    FieldDescriptor.CPPTYPE_INT64: (True, True),
    FieldDescriptor.CPPTYPE_UINT32: (False, False),
    FieldDescriptor.CPPTYPE_UINT64: (False, True),
}


def parse_into(message: Proto, text: str, limits: Limits) -> None:
    _Parser(Tokens(text), limits).fields(message, closer="")


class _Parser:
    """Where `message` is None, the text is read and dropped."""

    def __init__(self, tokens: Tokens, limits: Limits) -> None:
        self._tokens = tokens
        self._limits = limits
        self._nodes = 0

    def fields(self, message: Proto, closer: str) -> None:
        tokens = self._tokens
        while tokens.token != closer:
            if not tokens.token:
                raise tokens.expected(f'"{closer}"')
            if message is None or tokens.token in reserved_names()[message.DESCRIPTOR.full_name]:
                self._skip_field()
            elif tokens.token == "[" and message.DESCRIPTOR.full_name == "google.protobuf.Any":
                self._any(message)
            else:
                self._field(message)
            if tokens.token in (",", ";"):
                tokens.take()
        tokens.take()

    def _block(self, message: Proto) -> None:
        if self._tokens.token not in _CLOSERS:
            raise self._tokens.expected('"{"')
        self.fields(message, _CLOSERS[self._tokens.take()])

    def _field(self, message: Proto) -> None:
        tokens, field = self._tokens, self._name(message)
        if field.message_type:
            tokens.accept(":")
        else:
            tokens.expect(":")
        held, repeats = getattr(message, field.name), is_repeated(field)
        for _ in self._items() if repeats else [None]:
            if field.message_type:
                self._submessage(held, field)
            elif repeats:
                held.append(self._scalar(field))
            else:
                setattr(message, field.name, self._scalar(field))

    def _name(self, message: Proto) -> Proto:
        """Reads the name of a field that `message` can still take."""
        tokens, name = self._tokens, self._tokens.token
        field = message.DESCRIPTOR.fields_by_name.get(name)
        if field is None and not _WORD.match(name):
            raise tokens.expected("the name of a field")
        if field is None:
            fault = f'has no field named "{name}"'
        elif field.containing_oneof and (other := message.WhichOneof(field.containing_oneof.name)):
            fault = f'already has "{other}", and so cannot take "{name}"'
        elif not is_repeated(field) and (
            message.HasField(name) if field.has_presence else getattr(message, name)
        ):
            fault = f'should not have multiple "{name}" fields'
        else:
            tokens.take()
            return field
        raise tokens.error(f'Message type "{message.DESCRIPTOR.full_name}" {fault}')

    def _items(self) -> Iterator[None]:
        """Stops before each value of a list in brackets, or before a lone value."""
        tokens = self._tokens
        if not tokens.accept("["):
            yield
        elif not tokens.accept("]"):
            yield
            while not tokens.accept("]"):
                tokens.expect(",")
                yield

    def _submessage(self, held: Proto, field: Proto) -> None:
        if field.message_type.name == "MetaGraphDef":
            self._nodes = 0
        elif field.message_type.name == "NodeDef":
            self._nodes += 1
            if self._nodes > self._limits.max_nodes:
                raise too_many_nodes(self._limits)
        if not is_repeated(field):
            held.SetInParent()
            self._block(held)
        elif not _is_map_entry(field.message_type):
            self._block(held.add())
        else:
            self._block(entry := held.GetEntryClass()())
            if field.message_type.fields_by_name["value"].message_type:
                held[entry.key].CopyFrom(entry.value)
            else:
                held[entry.key] = entry.value

    def _any(self, message: Proto) -> None:
        """Reads `[type.googleapis.com/tensorflow.AssetFileDef] { ... }`."""
        tokens, url = self._tokens, []
        tokens.expect("[")
        start = tokens.start
        while _URL_PART.fullmatch(tokens.token):
            url.append(tokens.take())
        tokens.expect("]")
        tokens.accept(":")
        message.type_url = "".join(url)
        prefix, _, name = message.type_url.rpartition("/")
        try:
            inner = message_factory.GetMessageClass(POOL.FindMessageTypeByName(prefix and name))()
        except KeyError:
            raise tokens.error(f"The type {quote(message.type_url)} is unknown", start) from None
        self._block(inner)
        message.value = inner.SerializeToString()

    def _scalar(self, field: Proto) -> object:
        tokens, start = self._tokens, self._tokens.start
        try:
            if field.type == FieldDescriptor.TYPE_BYTES:
                return tokens.string()
            if field.type == FieldDescriptor.TYPE_STRING:
                return tokens.string().decode()
            return _number(self._word(), field)
        except ValueError as error:
            raise tokens.error(str(error), start) from None

    def _word(self) -> str:
        """A number or a name, with the sign that may stand apart from it."""
        sign = "-" if self._tokens.accept("-") else ""
        if not _WORD.match(self._tokens.token):
            raise self._tokens.expected("a value")
        return sign + self._tokens.take()

    def _skip_field(self) -> None:
        self._word()
        has_colon = self._tokens.accept(":")
        for _ in self._items():
            if self._tokens.token in _CLOSERS or not has_colon:
                self._block(None)
            elif self._tokens.token.startswith(QUOTES):
                self._tokens.string()
            else:
                self._word()


@functools.cache
def _is_map_entry(descriptor: Proto) -> bool:
    return bool(descriptor.GetOptions().map_entry)


def _number(word: str, field: Proto) -> object:
    """Also a bool or an enum's value. Raises `ValueError`."""
    if field.cpp_type in (FieldDescriptor.CPPTYPE_FLOAT, FieldDescriptor.CPPTYPE_DOUBLE):
        value = text_format.ParseFloat(word[:-1] if _SUFFIXED.fullmatch(word) else word)
        if (
            field.cpp_type == FieldDescriptor.CPPTYPE_FLOAT
            and FLOAT_MAX < abs(value) <= FLOAT_LIMIT
        ):
            return math.copysign(FLOAT_MAX, value)
        return value
    if found := _HEX_OR_OCTAL.fullmatch(word):
        word = str(int(word, 16 if found[1] else 8))
    if field.cpp_type == FieldDescriptor.CPPTYPE_BOOL:
        return text_format.ParseBool(word)
    if field.cpp_type == FieldDescriptor.CPPTYPE_ENUM:
        return text_format.ParseInteger(str(text_format.ParseEnum(field, word)), is_signed=True)
    return text_format.ParseInteger(word, *_INTEGERS[field.cpp_type])
