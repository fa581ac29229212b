"""Reads binary messages, and tells their kinds apart.

The wire format names no type, and one kind often parses as another. So each kind that parses is
scored by how well a sample of it fits the schema.
"""

import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError

from graphdef_ir.converter.errors import GraphDefError, TooLargeError, UnreadableError
from graphdef_ir.converter.protos import foreign, wire
from graphdef_ir.converter.protos.counting import cut_past_limit, too_many_nodes
from graphdef_ir.converter.protos.damage import where_it_breaks
from graphdef_ir.converter.protos.messages import (
    MESSAGE_NAMES,
    Proto,
    is_repeated,
    thin_class,
    unknown_field_keys,
)
from graphdef_ir.schemas.options import Kind, Limits

_SAMPLE = 4
_DEPTH = 4
_MAX_FILLER = 10_000
# As the native parser and the Python one say it.
_TOO_DEEP = re.compile("MaxDepth|too many levels of nesting")
# A misread message scores 0 at best. Past this, copying the weights again could change nothing.
_CERTAIN = 12
# What a message looks like when it is misread as a name: a field key, and then a small length.
_MISREAD = re.compile(r"[\n\x08\x12\x1a\x22].{0,64}[\x00-\x08\x0e-\x1f]|\n.", re.S)


class _Reading(NamedTuple):
    kind: Kind
    message: Proto
    is_cut: bool
    """Whether it has too many nodes, and `message` is only enough of it to judge the kind by."""


def read_binary(data: bytes, kind: Kind | None, limits: Limits) -> tuple[Kind, Proto]:
    """The kind of `data` and its thin message."""
    reading = _detect(data, limits) if kind is None else _confirm(data, kind, limits)
    if reading.is_cut:
        raise too_many_nodes(limits)
    return reading.kind, reading.message


def wrong_kind(found: Kind, asked: Kind) -> UnreadableError:
    return UnreadableError.of(
        "wrong-kind", f"This is a {found}, not a {asked}. Leave `kind` out to have it detected."
    )


def damaged(error: DecodeError, kind: Kind, data: bytes | None) -> GraphDefError:
    """Return the error for a binary that does not parse. `data` is that binary, if at hand."""
    if _TOO_DEEP.search(str(error)):
        return too_deep()
    if data is None:
        return UnreadableError.of("syntax-error", f"The model is damaged. {error}.")
    where = where_it_breaks(data, [MESSAGE_NAMES[kind]])
    return UnreadableError.of("syntax-error", f"The model is damaged: it {where}.")


def too_deep() -> TooLargeError:
    return TooLargeError.of(
        "too-deep", "The nesting is deeper than protobuf's 100 levels, and than `max_nesting`."
    )


def _read_as(data: bytes, kind: Kind, limits: Limits) -> _Reading:
    if _is_filler(data, thin_class(MESSAGE_NAMES[kind]).DESCRIPTOR):
        raise DecodeError("It starts with a long run of fields that no model has")
    cut = cut_past_limit(data, MESSAGE_NAMES[kind], limits)
    return _Reading(kind, thin_class(MESSAGE_NAMES[kind]).FromString(cut or data), cut is not None)


def _is_filler(data: bytes, descriptor: Proto) -> bool:
    """Whether the data starts with a long run of fields that add no node or other list item.

    A byte that is repeated often parses as millions of such fields, which are slow to go through.
    """
    for count, (number, wire_type, _, start, end) in enumerate(wire.fields(memoryview(data))):
        field = descriptor.fields_by_number.get(number)
        is_item = field and is_repeated(field) and wire_type == wire.DELIMITED
        if is_item and (end > start or field.name.startswith("node")):
            return False
        if count == _MAX_FILLER:
            return True
    return False


def _confirm(data: bytes, kind: Kind, limits: Limits) -> _Reading:
    try:
        asked = _read_as(data, kind, limits)
    except DecodeError:
        asked = None
    if asked is not None and _fit(asked.message) > 0:
        return asked
    try:
        detected = _detect(data, limits)
    except UnreadableError:
        if asked is None or _is_foreign(asked.message):
            raise
        return asked
    if asked is None or _fit(detected.message) > 1:
        raise wrong_kind(detected.kind, kind)
    return asked


def _detect(data: bytes, limits: Limits) -> _Reading:
    best: _Reading | None = None
    best_fit = 0
    broken = []
    for kind, name in MESSAGE_NAMES.items():
        try:
            reading = _read_as(data, kind, limits)
        except DecodeError as error:
            if _TOO_DEEP.search(str(error)):
                raise too_deep() from None
            broken.append(name)
            continue
        if (fit := _fit(reading.message)) > best_fit:
            best, best_fit = reading, fit
        if best_fit >= _CERTAIN:
            break
    if best is None:
        raise foreign.not_a_model(foreign.by_fields(data, broken))
    return best


def _is_foreign(message: Proto) -> bool:
    known = message.DESCRIPTOR.fields_by_number
    return any(number in known for number, _ in unknown_field_keys(message))


def _fit(message: Proto, depth: int = _DEPTH) -> int:
    """Positive where the message looks like what it was parsed as."""
    known = message.DESCRIPTOR.fields_by_number
    unknown = {number for number, _ in _sample(unknown_field_keys(message))}
    fields = message.ListFields()
    if not fields and not unknown:
        return 1
    # A newer TensorFlow may add a field, but never changes the wire type of an old one.
    fit = -6 * len(unknown.intersection(known)) - bool(unknown)
    for field, value in fields:
        if field.type == FieldDescriptor.TYPE_BYTES:
            continue
        # A map yields its keys, which is all that is needed of it.
        for item in _sample(value) if is_repeated(field) else [value]:
            if isinstance(item, str):
                fit += -4 if _MISREAD.match(item) else 2
            elif isinstance(item, int | float):
                fit += 1
            elif depth:
                fit += _fit(item, depth - 1)
    return fit


def _sample(items: Iterable[Proto]) -> Iterable[Proto]:
    return itertools.islice(items, _SAMPLE)
