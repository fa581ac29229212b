"""A meta graph's collections."""

import contextlib

import numpy as np

from graphdef_ir.converter.errors import Fault, faults_under
from graphdef_ir.converter.ir.ops.edges import with_port, without_zero
from graphdef_ir.converter.ir.values.elements import each
from graphdef_ir.converter.ir.values.numbers import (
    FLOAT32,
    NoReadableForm,
    read_floats,
    read_int,
    write_floats,
    write_int,
)
from graphdef_ir.converter.protos.messages import Proto, message_class, parse_stored, serialize
from graphdef_ir.converter.serde.containers.packed import NotUnderstood, pack, unpack
from graphdef_ir.schemas.containers import Collection

_CollectionDef = message_class("CollectionDef")


def read_collection(name: str, message: Proto) -> Collection:
    source = serialize(message)
    with contextlib.suppress(NoReadableForm):
        readable = _read_list(message)
        if write_collection(name, readable) == source:
            return readable
    with contextlib.suppress(NotUnderstood):
        return Collection(packed=pack(message, name))
    return Collection(proto=source)


def write_collection(name: str, collection: Collection) -> bytes:
    keys = [key for key in collection.__struct_fields__ if getattr(collection, key) is not None]
    if len(keys) != 1:
        raise Fault("invalid-value", f"A collection has exactly one key; this has {len(keys)}.")
    held = getattr(collection, keys[0])
    with faults_under(keys[0]):
        match keys[0]:
            case "nodes":
                return _list("node_list", held)
            case "tensors":
                return _list("node_list", [*map(with_port, held)])
            case "ints":
                return _list("int64_list", each(write_int, held))
            case "floats":
                return _list("float_list", write_floats(held, FLOAT32).tolist())
            case "packed":
                try:
                    return unpack(held, "CollectionDef", name)
                except NotUnderstood:
                    message = "Under this name, the collection's messages have no known type."
                    raise Fault("invalid-value", message) from None
        return serialize(parse_stored("CollectionDef", held))


def variable_collection(snapshots: dict[str, str], initializer: str) -> Collection:
    """List resource variables. `snapshots` has the id of a read for the id of each handle."""
    variables = [
        message_class("VariableDef")(
            variable_name=with_port(handle),
            snapshot_name=with_port(read),
            initializer_name=initializer,
            is_resource=True,
        )
        for handle, read in snapshots.items()
    ]
    message = _CollectionDef(bytes_list={"value": [*map(serialize, variables)]})
    return Collection(packed=pack(message, "variables"))


def _read_list(message: Proto) -> Collection:
    match message.WhichOneof("kind"):
        case "node_list":
            # TensorFlow takes `x` as the operation and `x:0` as its tensor.
            names = message.node_list.value[:]
            if any(":" in name for name in names):
                return Collection(tensors=[*map(without_zero, names)])
            return Collection(nodes=names)
        case "int64_list":
            return Collection(ints=[*map(read_int, message.int64_list.value)])
        case "float_list":
            return Collection(floats=read_floats(np.array(message.float_list.value[:], FLOAT32)))
    raise NoReadableForm


def _list(field: str, values: object) -> bytes:
    return serialize(_CollectionDef(**{field: {"value": values}}))
