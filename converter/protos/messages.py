"""TensorFlow's message classes, in private pools so that they coexist with TensorFlow's own.

The *thin* classes differ in `NodeDef` alone: `attr` is a list of serialized entries, and the
fields after it count as unknown. Real graphs repeat most attrs, so import converts each distinct
entry once, keyed by its bytes.
"""

import functools
from collections.abc import Iterable, Iterator
from importlib import resources
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.protos.pure_python import adapt_classes
from graphdef_ir.schemas.options import Kind

# The classes are made at run time, so no static type describes them.
Proto = Any

MESSAGE_NAMES: dict[Kind, str] = {
    "graph_def": "GraphDef",
    "saved_model": "SavedModel",
    "meta_graph": "MetaGraphDef",
    "function_def": "FunctionDef",
    "function_library": "FunctionDefLibrary",
}
DESCRIPTOR_SET = resources.files(__package__) / "descriptors.pb"


def _described_files() -> Iterable[descriptor_pb2.FileDescriptorProto]:
    return descriptor_pb2.FileDescriptorSet.FromString(DESCRIPTOR_SET.read_bytes()).file


def _build_pool(*, thin: bool) -> tuple[descriptor_pool.DescriptorPool, dict[str, Proto]]:
    """The pool, and all its classes: protobuf before 4.25 crashes once one has been collected."""
    pool = descriptor_pool.DescriptorPool()
    classes: dict[str, Proto] = {}
    for file in _described_files():
        if thin and file.name.endswith("/node_def.proto"):
            _thin_out(file.message_type[0])
        pool.Add(file)
        classes.update(_classes(pool.FindFileByName(file.name).message_types_by_name.values()))
    adapt_classes(classes)
    return pool, classes


def _classes(descriptors: Iterable[Proto]) -> Iterator[tuple[str, Proto]]:
    for descriptor in descriptors:
        yield descriptor.full_name, message_factory.GetMessageClass(descriptor)
        yield from _classes(descriptor.nested_types)


def _thin_out(node_def: descriptor_pb2.DescriptorProto) -> None:
    position = [field.name for field in node_def.field].index("attr")
    del node_def.field[position + 1 :]
    node_def.field[position].type = descriptor_pb2.FieldDescriptorProto.TYPE_BYTES
    node_def.field[position].ClearField("type_name")
    entry = next(nested for nested in node_def.nested_type if nested.name == "AttrEntry")
    entry.ClearField("options")


POOL, _CLASSES = _build_pool(thin=False)
_THIN_POOL, _THIN_CLASSES = _build_pool(thin=True)


def message_class(name: str) -> Proto:
    return _CLASSES[f"tensorflow.{name}"]


def thin_class(name: str) -> Proto:
    return _THIN_CLASSES[f"tensorflow.{name}"]


def enum_numbers(name: str) -> dict[str, int]:
    return {
        value.name: value.number for value in POOL.FindEnumTypeByName(f"tensorflow.{name}").values
    }


@functools.cache
def reserved_names() -> dict[str, frozenset[str]]:
    """The fields that TensorFlow has dropped, by the full name of their message."""
    found = {}
    pending = [(file.package, held) for file in _described_files() for held in file.message_type]
    while pending:
        scope, message = pending.pop()
        name = f"{scope}.{message.name}"
        found[name] = frozenset(message.reserved_name)
        pending += [(name, nested) for nested in message.nested_type]
    return found


def is_repeated(field: Proto) -> bool:
    """Protobuf 4 and 5 have only `label`, and protobuf 7 has only `is_repeated`."""
    repeated: bool | None = getattr(field, "is_repeated", None)
    return field.label == field.LABEL_REPEATED if repeated is None else repeated


def serialize(message: Proto) -> bytes:
    """Equal for equal messages. Unlike `==`, it also sees the bits of a NaN."""
    serialized: bytes = message.SerializeToString(deterministic=True)
    return serialized


def unknown_field_keys(message: Proto) -> Iterator[tuple[int, int]]:
    """The number and wire type of each."""
    fields: Any = UnknownFieldSet(message)
    return ((field.field_number, field.wire_type) for field in fields)


def has_unknown_fields(message: Proto) -> bool:
    return len(UnknownFieldSet(message)) > 0


def unknown_fields(message: Proto) -> bytes:
    """The message's own unknown fields, serialized."""
    if not has_unknown_fields(message):
        return b""
    rest = type(message)()
    rest.CopyFrom(message)
    return serialize(without_fields(rest, rest.DESCRIPTOR.fields_by_name))


def without_fields(message: Proto, names: Iterable[str]) -> Proto:
    for name in names:
        message.ClearField(name)
    return message


def parse_stored(name: str, serialized: bytes, *path: str | int) -> Proto:
    """A message that a document holds in base64, at `path`."""
    message = message_class(name)()
    merge_stored(message, serialized, *path)
    return message


def merge_stored(message: Proto, serialized: bytes, *path: str | int) -> None:
    """Fills `message`, and makes it present in its parent even if it stays empty."""
    message.SetInParent()
    try:
        message.MergeFromString(serialized)
    except DecodeError:
        name = message.DESCRIPTOR.name
        raise Fault("invalid-proto", f"These bytes are not a serialized {name}.", *path) from None


def stored_unknown_fields(name: str, serialized: bytes, *path: str | int) -> bytes:
    """A hint of unknown fields, without any known field that would override the document."""
    return unknown_fields(parse_stored(name, serialized, *path)) if serialized else b""
