"""Attribute values. The reader and the writer each convert a distinct value once."""

from collections.abc import Callable, Iterable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.values.dtypes import dtype_name, dtype_number
from graphdef_ir.converter.ir.values.elements import each
from graphdef_ir.converter.ir.values.kinds import only_key
from graphdef_ir.converter.ir.values.layouts import Layout, layout_of, layout_of_entry
from graphdef_ir.converter.ir.values.numbers import (
    FLOAT32,
    NoReadableForm,
    read_floats,
    read_int,
    write_floats,
    write_int,
)
from graphdef_ir.converter.ir.values.shapes import read_exact_shape, write_shape
from graphdef_ir.converter.ir.values.tensors import (
    Weights,
    detach,
    read_tensor,
    write_tensor,
)
from graphdef_ir.converter.protos import wire
from graphdef_ir.converter.protos.messages import (
    Proto,
    has_unknown_fields,
    message_class,
    parse_stored,
    serialize,
    thin_class,
)
from graphdef_ir.schemas.values import Attrs, AttrValue, FuncValue, Tensor

_AttrValue = message_class("AttrValue")
_AttrEntry = thin_class("NodeDef.AttrEntry")
# The numbers of fields of AttrValue, of its ListValue, and of NameAttrList.
_LIST, _TEXT, _SHAPE, _TENSOR, _FUNC_IN_LIST, _FUNC = 1, 2, 7, 8, 9, 10
_FUNC_NAME, _FUNC_ATTR = 1, 2
_KEY = itemgetter(0)
# Weights rarely repeat, and remembering them would double the memory.
MAX_REMEMBERED = 4096


class AttrReader:
    """Reads attr values. Equal entries give one object, so nobody may change what it returns.

    With `detached`, the bytes of large tensors go there instead of into the document.
    """

    def __init__(self, detached: dict[str, bytes] | None = None) -> None:
        self._detached = detached
        self._entries: dict[bytes, tuple[str, AttrValue]] = {}
        self._layouts: dict[int, Layout] = {}
        # By the head of their layout: small constants that are still without their values.
        self._waiting: dict[bytes, tuple[Layout, list[bytes], list[AttrValue]]] = {}

    def entries(self, serialized: Iterable[bytes]) -> Attrs:
        """The attrs of a thin `NodeDef`, sorted by name. Its tensors are whole after `finish`."""
        known = self._entries
        # The size goes first, since looking up an entry would hash all its weights.
        pairs = [
            (len(entry) <= MAX_REMEMBERED and known.get(entry)) or self._entry(entry)
            for entry in serialized
        ]
        # The sort is stable, so the last of a repeated key counts.
        pairs.sort(key=_KEY)
        return dict(pairs)

    def finish(self) -> None:
        """Converts the elements of all small constants of one layout together."""
        for layout, entries, waiting in self._waiting.values():
            try:
                for value, values in zip(waiting, layout.values(entries), strict=True):
                    assert value.tensor is not None
                    value.tensor.values = values
            except NoReadableForm:
                for value, entry in zip(waiting, entries, strict=True):
                    alone = self.value(_AttrEntry.FromString(entry).value)
                    value.tensor, value.proto = alone.tensor, alone.proto
        self._waiting.clear()

    def map(self, attrs: Mapping[str, Proto], prefix: str = "") -> Attrs:
        return {prefix + key: self.value(attrs[key]) for key in sorted(attrs)}

    def value(self, message: Proto) -> AttrValue:
        try:
            return self._readable(message)
        except NoReadableForm:
            return AttrValue(proto=serialize(message))

    def tensor(self, message: Proto) -> Tensor:
        return self._detach(read_tensor(message))

    def _entry(self, serialized: bytes) -> tuple[str, AttrValue]:
        entry = self._in_known_layout(serialized)
        if entry is None:
            message = _AttrEntry.FromString(serialized)
            if layout := layout_of_entry(message):
                self._layouts[layout.size] = layout
            entry = self._in_known_layout(serialized) or (message.key, self.value(message.value))
        if len(serialized) <= MAX_REMEMBERED:
            self._entries[serialized] = entry
        return entry

    def _in_known_layout(self, serialized: bytes) -> tuple[str, AttrValue] | None:
        layout = self._layouts.get(len(serialized))
        if layout is None or not serialized.startswith(layout.head):
            return None
        tensor = layout.tensor(serialized)
        value = AttrValue(tensor=tensor)
        if tensor.data is not None:
            self._detach(tensor)
        else:
            if layout.head not in self._waiting:
                self._waiting[layout.head] = layout, [], []
            _, entries, waiting = self._waiting[layout.head]
            entries.append(serialized)
            waiting.append(value)
        return layout.key, value

    def _detach(self, tensor: Tensor) -> Tensor:
        if self._detached is not None:
            detach(tensor, self._detached)
        return tensor

    def _readable(self, message: Proto) -> AttrValue:
        field = message.WhichOneof("value")
        if field is None or has_unknown_fields(message):
            raise NoReadableForm
        if field == "tensor":
            return AttrValue(tensor=self.tensor(message.tensor))
        if field == "placeholder":
            return AttrValue(placeholder=message.placeholder)
        if field != "list":
            key, _, [held] = self._items(field, [getattr(message, field)])
            return AttrValue(**{key: held})
        used = message.list.ListFields()
        if len(used) > 1 or has_unknown_fields(message.list):
            raise NoReadableForm
        if not used:
            return AttrValue(strings=[])
        _, key, items = self._items(used[0][0].name, used[0][1][:])
        return AttrValue(**{key: items})

    def _items(self, field: str, items: list[Any]) -> tuple[str, str, Any]:
        """The document's key for one such item, its key for a list, and the readable items."""
        match field:
            case "s":
                try:
                    return "string", "strings", [item.decode() for item in items]
                except UnicodeDecodeError:
                    return "bytes", "bytes_list", items
            case "i":
                return "int", "ints", [read_int(item) for item in items]
            case "f":
                return "float", "floats", read_floats(np.array(items, FLOAT32))
            case "b":
                return "bool", "bools", items
            case "type":
                return "type", "types", [dtype_name(item) for item in items]
            case "shape":
                return "shape", "shapes", [read_exact_shape(item) for item in items]
            case "tensor":
                return "tensor", "tensors", [self.tensor(item) for item in items]
        return "func", "funcs", [self._func(item) for item in items]

    def _func(self, message: Proto) -> FuncValue:
        if has_unknown_fields(message):
            raise NoReadableForm
        return FuncValue(function=message.name, attrs=self.map(message.attr))


class AttrWriter:
    """Serializes attr values. It remembers them by identity, so they must not change meanwhile."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        # Each holds its value too, so that no other object can get that id.
        self._entries: dict[tuple[int, str, int], tuple[AttrValue, wire.Pieces]] = {}
        self._layouts: dict[tuple[object, ...], Layout | None] = {}

    def entry(self, number: int, key: str, value: AttrValue) -> wire.Pieces:
        """One entry of the attr map that is field `number` of its message."""
        if value.tensor is not None and (entry := self._like_an_earlier(key, value, value.tensor)):
            return [wire.frame(number, entry)]
        known = self._entries.get((number, key, id(value)))
        if known is None:
            pieces = wire.map_entry(number, key, self.value(value))
            known = self._entries[number, key, id(value)] = value, pieces
        return known[1]

    def map(self, number: int, attrs: Attrs) -> wire.Pieces:
        pieces: wire.Pieces = []
        for key in sorted(attrs):
            try:
                pieces += self.entry(number, key, attrs[key])
            except Fault as fault:
                raise fault.under(key) from None
        return pieces

    def value(self, value: AttrValue) -> wire.Pieces:
        key, held = only_key(value)
        if key == "proto":
            parse_stored("AttrValue", held, key)
            return [held]
        try:
            if key in _LISTS or key in ("tensors", "funcs"):
                return wire.enclose(_LIST, self._list(key, held))
            return self._single(key, held)
        except Fault as fault:
            raise fault.under(key) from None

    def tensor(self, tensor: Tensor) -> wire.Pieces:
        return write_tensor(tensor, self._weights)

    def _like_an_earlier(self, key: str, value: AttrValue, tensor: Tensor) -> bytes | None:
        values = tensor.values
        plain = AttrValue(tensor=Tensor(dtype=tensor.dtype, shape=tensor.shape, values=values))
        if values is None or value != plain:
            return None
        kind = key, tensor.dtype, *tensor.shape
        if kind not in self._layouts:
            self._layouts[kind] = layout_of(key, tensor)
        layout = self._layouts[kind]
        if layout is None or len(values) != layout.elements:
            return None
        try:
            return layout.write(values)
        except Fault:
            return None  # The long way finds the place.

    def _single(self, key: str, held: Any) -> wire.Pieces:
        if key == "tensor":
            return wire.enclose(_TENSOR, self.tensor(held))
        if key == "func":
            return wire.enclose(_FUNC, self._func(held))
        return [_SINGLES[key](held)]

    def _list(self, key: str, held: list[Any]) -> wire.Pieces:
        if key in _LISTS:
            return [_LISTS[key](held)]
        if key == "tensors":
            framed = [wire.enclose(_TENSOR, item) for item in each(self.tensor, held)]
        else:
            framed = [wire.enclose(_FUNC_IN_LIST, item) for item in each(self._func, held)]
        return [piece for pieces in framed for piece in pieces]

    def _func(self, func: FuncValue) -> wire.Pieces:
        try:
            return [wire.text_frame(_FUNC_NAME, func.function), *self.map(_FUNC_ATTR, func.attrs)]
        except Fault as fault:
            raise fault.under("attrs") from None


def write_float(value: object) -> float:
    try:
        return float(write_floats([value], FLOAT32)[0])
    except Fault as fault:
        raise Fault(fault.code, fault.message) from None


def _single(**field: object) -> bytes:
    return serialize(_AttrValue(**field))


def _list(**field: object) -> bytes:
    return serialize(_AttrValue.ListValue(**field))


_SINGLES: dict[str, Callable[[Any], bytes]] = {
    "string": lambda held: wire.frame(_TEXT, held.encode()),
    "bytes": lambda held: wire.frame(_TEXT, held),
    "int": lambda held: _single(i=write_int(held)),
    "float": lambda held: _single(f=write_float(held)),
    "bool": lambda held: _single(b=held),
    "type": lambda held: _single(type=dtype_number(held)),
    "shape": lambda held: wire.frame(_SHAPE, write_shape(held)),
    "placeholder": lambda held: _single(placeholder=held),
}
_LISTS: dict[str, Callable[[Any], bytes]] = {
    "strings": lambda held: wire.frames(_TEXT, map(str.encode, held)),
    "bytes_list": lambda held: wire.frames(_TEXT, held),
    "ints": lambda held: _list(i=each(write_int, held)),
    "floats": lambda held: _list(f=write_floats(held, FLOAT32).tolist()),
    "bools": lambda held: _list(b=held),
    "types": lambda held: _list(type=each(dtype_number, held)),
    "shapes": lambda held: wire.frames(_SHAPE, map(write_shape, held)),
}
