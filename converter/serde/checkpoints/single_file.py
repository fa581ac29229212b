"""Reads the single-file (V1) format, in which one table holds both the index and the values."""

import math
from collections.abc import Iterator
from functools import partial

from google.protobuf.message import DecodeError

from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.values import dtypes, storage
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.ir.values.numbers import NoReadableForm
from graphdef_ir.converter.ir.values.tensors import element_count
from graphdef_ir.converter.protos import wire
from graphdef_ir.converter.protos.files import Files
from graphdef_ir.converter.protos.messages import message_class
from graphdef_ir.converter.serde.checkpoints import slices
from graphdef_ir.converter.serde.checkpoints.index import Entry, Piece
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint, encode, is_readable
from graphdef_ir.converter.serde.checkpoints.table import DamagedTable, read_table

# Field numbers in tensorflow/core/util/saved_tensor_slice.proto.
_META, _DATA = 1, 2  # Of SavedTensorSlices.
_TENSOR = 1  # Of SavedTensorSliceMeta.
_NAME, _SHAPE, _TYPE, _SLICE = 1, 2, 3, 4  # Of SavedSliceMeta.
_VALUES = 3  # Of SavedSlice.


def read_single_files(files: Files, prefix: str, names: list[str]) -> Checkpoint:
    """Read the shards `names` as one checkpoint. A variable may have slices in several."""
    entries: dict[str, Entry] = {}
    for name in names:
        try:
            for entry in _entries(files, name):
                known = entries.setdefault(entry.key, entry._replace(pieces=[]))
                if (known.dtype, known.shape) != (entry.dtype, entry.shape):
                    raise DamagedTable(f"gives {quote(entry.key)} another type than other shards")
                known.pieces.extend(entry.pieces)
        except DamagedTable as damage:
            raise files.damaged(name, str(damage)) from None
        except DecodeError:
            raise files.damaged(name, "is damaged: an entry cannot be read") from None
    return Checkpoint(files, prefix, dict(sorted(entries.items())))


def _entries(files: Files, name: str) -> Iterator[Entry]:
    table = read_table(files.read(name))
    if not (meta := _field(table.get(b"", b""), _META)):
        raise DamagedTable("is no checkpoint: it has no list of tensors")
    for listed in _repeated(meta, _TENSOR):
        key = bytes(_field(listed, _NAME))
        dims = message_class("TensorShapeProto").FromString(_field(listed, _SHAPE)).dim
        number = _field(listed, _TYPE, wire.VARINT)
        dtype = dtypes.dtype_name(wire.read_varint(number, 0)[0] if number else 0)
        entry = Entry(key.decode(errors="backslashreplace"), dtype, [d.size for d in dims], [])
        if element_count(entry.shape) is None or not is_readable(entry):
            raise DamagedTable(f"is damaged: {quote(entry.key)} has an impossible type")
        for spelled in _repeated(listed, _SLICE):
            extents = slices.extents_of(message_class("TensorSliceProto").FromString(spelled))
            box = slices.box_of(extents, entry.shape)
            stored = table.get(slices.slice_key(key, extents))
            if box is None or stored is None or (count := math.prod(map(len, box))) > len(stored):
                raise DamagedTable(f"is damaged: {quote(entry.key)} lacks a slice that it lists")
            load = partial(_elements, files, name, entry, stored, count)
            size = count * dtypes.BY_NAME[dtype].array.itemsize
            size = len(encode(load())[0]) if dtype == "string" else size
            is_whole = box == slices.whole(entry.shape)
            entry.pieces.append(
                Piece(box, size=size, extents=None if is_whole else extents, load=load)
            )
        yield entry


def _elements(files: Files, name: str, entry: Entry, stored: bytes, count: int) -> Array:
    values, dtype = _field(_field(stored, _DATA), _VALUES), dtypes.BY_NAME[entry.dtype]
    message = message_class("TensorProto")
    # Packed floats are the very bytes of the array, and so can be read as `tensor_content`.
    is_raw = entry.dtype in ("float32", "float64")
    raw = _field(values, message.DESCRIPTOR.fields_by_name[dtype.field].number) if is_raw else None
    try:
        parsed = message(tensor_content=bytes(raw)) if raw else message.FromString(values)
        if len(array := storage.load(parsed, dtype, count)[1]) == count:
            return array
    except (DecodeError, NoReadableForm):
        pass
    raise files.damaged(name, f"is damaged: the values of {quote(entry.key)} do not fit its shape")


def _repeated(
    message: bytes | memoryview, number: int, wire_type: int = wire.DELIMITED
) -> list[memoryview]:
    view = memoryview(message)
    found = wire.fields(view)
    return [view[start:end] for *tag, _, start, end in found if tag == [number, wire_type]]


def _field(message: bytes | memoryview, number: int, wire_type: int = wire.DELIMITED) -> memoryview:
    return (_repeated(message, number, wire_type) or [memoryview(b"")])[-1]
