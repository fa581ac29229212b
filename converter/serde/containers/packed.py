"""Messages that stay serialized in a document, and the names inside them.

One walk serves both directions: import notes each name that it meets, and export replaces it.
A message in which no name changes is written back byte for byte.
"""

import copy
from collections.abc import Callable
from typing import Protocol

from google.protobuf.message import DecodeError

from graphdef_ir.converter.protos.messages import (
    Proto,
    is_repeated,
    message_class,
    parse_stored,
    serialize,
)
from graphdef_ir.schemas.containers import Packed

# The fields of a collection's messages that name a node or one of its tensors.
_NODE_FIELDS = {
    "VariableDef": ("variable_name", "initial_value_name", "initializer_name", "snapshot_name"),
    "SaverDef": ("filename_tensor_name", "save_tensor_name", "restore_op_name"),
    "QueueRunnerDef": ("queue_name", "enqueue_op_name", "close_op_name", "cancel_op_name"),
    "CondContextDef": ("pred_name", "pivot_name"),
    "WhileContextDef": (
        "pivot_name",
        "pivot_for_pred_name",
        "pivot_for_body_name",
        "loop_exit_names",
        "loop_enter_names",
        "maximum_iterations_name",
    ),
    "ValuesDef": ("values", "external_values"),
    "TensorInfo": ("name",),
    "CooSparse": ("values_tensor_name", "indices_tensor_name", "dense_shape_tensor_name"),
    "NodeList": ("value",),
}
VARIABLE_COLLECTIONS = (
    "variables",
    "trainable_variables",
    "local_variables",
    "model_variables",
    "moving_average_variables",
    "metric_variables",
    "global_step",
)
# What TensorFlow registers as the type of each collection of serialized messages.
_TYPE_OF_COLLECTION = dict.fromkeys(VARIABLE_COLLECTIONS, "VariableDef") | {
    "savers": "SaverDef",
    "queue_runners": "QueueRunnerDef",
    "cond_context": "CondContextDef",
    "while_context": "WhileContextDef",
}
_TYPES_IN_ANY = ("TensorInfo", "AssetFileDef")


class NotUnderstood(Exception):
    """A collection holds bytes whose type is not known."""


class _Names(Protocol):
    def node(self, name: str, function: str = "") -> str: ...
    def function(self, name: str) -> str: ...


class _Noter:
    def __init__(self, packed: Packed) -> None:
        self._packed = packed

    def node(self, name: str, function: str = "") -> str:
        packed = self._packed
        table = packed.function_nodes.setdefault(function, {}) if function else packed.nodes
        table[name] = name
        return name

    def function(self, name: str) -> str:
        if name:
            self._packed.functions[name] = name
        return name


class _Replacer:
    def __init__(self, packed: Packed) -> None:
        self._packed = packed

    def node(self, name: str, function: str = "") -> str:
        table = self._packed.function_nodes.get(function, {}) if function else self._packed.nodes
        return table.get(name, name)

    def function(self, name: str) -> str:
        return self._packed.functions.get(name, name)


def pack(message: Proto, collection: str = "") -> Packed:
    """`message` is a `GraphDebugInfo`, a `SavedObjectGraph`, or the `CollectionDef` named."""
    packed = Packed(data=serialize(message))
    _walk(message, collection, _Noter(packed))
    packed.nodes = dict(sorted(packed.nodes.items()))
    packed.functions = dict(sorted(packed.functions.items()))
    tables = sorted(packed.function_nodes.items())
    packed.function_nodes = {name: dict(sorted(table.items())) for name, table in tables}
    return packed


def unpack(packed: Packed, message_name: str, collection: str = "") -> bytes:
    """The message, with each name replaced by what the tables now say."""
    message = parse_stored(message_name, packed.data, "data")
    tables = [packed.nodes, packed.functions, *packed.function_nodes.values()]
    if all(old == new for table in tables for old, new in table.items()):
        return packed.data
    _walk(message, collection, _Replacer(packed))
    return serialize(message)


def _walk(message: Proto, collection: str, names: _Names) -> None:
    match message.DESCRIPTOR.name:
        case "GraphDebugInfo":
            for traces in (message.traces, message.name_to_trace_id):
                _rekey(traces, lambda key: _trace_key(key, names))
        case "SavedObjectGraph":
            _walk_object_graph(message, names)
        case _:
            _walk_collection(message, collection, names)


def _trace_key(key: str, names: _Names) -> str:
    node, at, function = key.partition("@")
    return names.node(node, function) + at + names.function(function)


def _walk_object_graph(message: Proto, names: _Names) -> None:
    _rekey(message.concrete_functions, names.function)
    for saved in message.nodes:
        match saved.WhichOneof("kind"):
            case "function":
                _rename(saved.function, "concrete_functions", names.function)
            case "bare_concrete_function":
                _rename(saved.bare_concrete_function, "concrete_function_name", names.function)
            case "constant":
                _rename(saved.constant, "operation", _tensor_renamer(names))
            case "captured_tensor":
                captured = saved.captured_tensor
                _rename(captured, "name", _tensor_renamer(names, captured.concrete_function))
                _rename(captured, "concrete_function", names.function)


def _walk_collection(message: Proto, collection: str, names: _Names) -> None:
    rename = _tensor_renamer(names)
    match message.WhichOneof("kind"):
        case "node_list":
            _walk_fields(message.node_list, rename)
        case "bytes_list" if collection in _TYPE_OF_COLLECTION:
            values, type_name = message.bytes_list.value, _TYPE_OF_COLLECTION[collection]
            values[:] = [_walk_serialized(type_name, value, rename) for value in values]
        case "any_list":
            for item in message.any_list.value:
                type_name = item.type_url.rpartition("/tensorflow.")[2]
                if type_name not in _TYPES_IN_ANY:
                    raise NotUnderstood
                item.value = _walk_serialized(type_name, item.value, rename)
        case _:
            raise NotUnderstood


def _walk_serialized(type_name: str, serialized: bytes, rename: Callable[[str], str]) -> bytes:
    try:
        message = message_class(type_name).FromString(serialized)
    except DecodeError:
        raise NotUnderstood from None
    _walk_fields(message, rename)
    return serialize(message)


def _walk_fields(message: Proto, rename: Callable[[str], str]) -> None:
    naming = _NODE_FIELDS.get(message.DESCRIPTOR.name, ())
    for field, value in message.ListFields():
        if field.name in naming:
            _rename(message, field.name, rename)
        elif field.message_type is not None and not field.message_type.GetOptions().map_entry:
            for inner in value if is_repeated(field) else [value]:
                _walk_fields(inner, rename)


def _tensor_renamer(names: _Names, function: str = "") -> Callable[[str], str]:
    def rename(tensor: str) -> str:
        node, colon, port = tensor.partition(":")
        return names.node(node, function) + colon + port if node else tensor

    return rename


def _rename(message: Proto, field: str, rename: Callable[[str], str]) -> None:
    held = getattr(message, field)
    if isinstance(held, str):
        setattr(message, field, rename(held))
    elif hasattr(held, "items"):
        renamed = {rename(key): rename(value) for key, value in held.items()}
        held.clear()
        held.update(renamed)
    else:
        held[:] = [rename(item) for item in held]


def _rekey(entries: Proto, rename: Callable[[str], str]) -> None:
    keys = {key: new for key in sorted(entries) if (new := rename(key)) != key}
    moved = {new: copy.deepcopy(entries[key]) for key, new in keys.items()}
    for key in keys:
        del entries[key]
    for key, value in moved.items():
        if isinstance(value, int):
            entries[key] = value
        else:
            entries[key].CopyFrom(value)
