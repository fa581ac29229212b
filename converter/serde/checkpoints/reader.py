"""Reads the tensors of a checkpoint, each only when it is asked for."""

import itertools
import math
from collections.abc import Iterable
from functools import partial
from typing import Literal

import numpy as np

from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import quote, suggest
from graphdef_ir.converter.ir.tensor import LazyTensor, tensor_of
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.ir.values.storage import raw_bytes
from graphdef_ir.converter.ir.values.tensors import MAX_VALUES
from graphdef_ir.converter.protos.checksums import checksum
from graphdef_ir.converter.protos.files import Files
from graphdef_ir.converter.protos.wire import read_varint, varint
from graphdef_ir.converter.serde.checkpoints import slices
from graphdef_ir.converter.serde.checkpoints.index import DataFiles, Entry, Piece, read_index
from graphdef_ir.converter.serde.checkpoints.slices import Box
from graphdef_ir.schemas.values import Tensor

OBJECT_GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"
"""The key under which TensorFlow 2 describes the objects that it saved. It is no variable."""
# That of numpy 1.
_MAX_RANK = 32


class Checkpoint:
    """Opening one reads only its index. Whatever is read later has its checksum verified.

    A `spec` is an element of a restore op's `shape_and_slices`: empty for the whole tensor, or
    such as `4 6 0,2:-`. It need not be a slice that was saved.
    """

    def __init__(self, files: Files, prefix: str, entries: dict[str, Entry] | None = None) -> None:
        self.files = files
        self.prefix = prefix
        self.entries = read_index(files, prefix) if entries is None else entries
        self._boxes: dict[str, slices.BoxIndex] = {}

    def with_entries(self, entries: Iterable[Entry]) -> "Checkpoint":
        """Return a checkpoint of `entries`, which may be any checkpoint's. No tensor is read.

        Of two entries with one key, the later counts.
        """
        by_key = {entry.key: entry for entry in entries}
        return Checkpoint(self.files, self.prefix, dict(sorted(by_key.items())))

    @property
    def shown(self) -> str:
        """Its prefix as the user knows it, such as `train/model-900`."""
        return self.files.spell(self.prefix)

    def entry(self, key: str) -> Entry:
        if key not in self.entries:
            where = f"The checkpoint {self.files.show(self.prefix)}"
            message = f"{where} has no variable {quote(key)}.{suggest(key, self.entries)}"
            raise InvalidError.of("unknown-variable", message)
        return self.entries[key]

    def shape(self, key: str, spec: str = "") -> list[int]:
        """Return the shape of the slice, without reading it."""
        return [*map(len, self._box(self.entry(key), spec))]

    def tensor(self, key: str, spec: str = "") -> Tensor:
        """A constant's record. The `data` of a large one is the bytes as read, not a copy."""
        entry, array = self.entry(key), self.elements(key, spec)
        if entry.dtype == "string" or array.size <= MAX_VALUES:
            return tensor_of(array, entry.dtype)
        return Tensor(dtype=entry.dtype, shape=list(array.shape), data=_bytes_of(array))

    def numpy(self, key: str, spec: str = "") -> Array:
        """A read-only array, as a constant of the same value gives."""
        entry, array = self.entry(key), self.elements(key, spec)
        if entry.dtype == "string":
            array.flags.writeable = False
            return array
        record = Tensor(dtype=entry.dtype, shape=list(array.shape), data=_bytes_of(array))
        return LazyTensor(record, {}).numpy()

    def elements(self, key: str, spec: str = "") -> Array:
        """The elements as `tensor_content` holds them: a bool, for one, is a byte."""
        entry = self.entry(key)
        box = self._box(entry, spec)
        if not is_readable(entry):
            what = f"of dtype {entry.dtype} and shape {quote(entry.shape)}"
            message = f"{quote(key)} is {what}, which only TensorFlow can read."
            raise InvalidError.of("unreadable-variable", message)
        pieces = self._pieces_near(entry, box)
        if piece := next((piece for piece in pieces if piece.box == box), None):
            return self.read_piece(entry, piece)
        return self._assemble(entry, pieces, box)

    def stored(self, piece: Piece) -> bytes:
        """The bytes as they lie in the file, unverified. A variant has no other form."""
        if (file := piece.file) is None or not piece.size:
            return b""
        return file.files.read(file.name(piece.shard), piece.offset, piece.size)

    def require_data(self) -> None:
        """Refuses a data file that is missing or cut short, without reading the tensors."""
        pieces = [piece for entry in self.entries.values() for piece in entry.pieces if piece.size]
        last = {(id(p.file), p.shard): p for p in sorted(pieces, key=lambda p: p.offset)}
        for piece in last.values():
            _require_bytes(piece)

    def _box(self, entry: Entry, spec: str) -> Box:
        box = slices.parse_spec(spec, entry.shape)
        if box is None:
            raise InvalidError.of(
                "checkpoint-mismatch",
                f"{quote(entry.key)} has the shape {quote(entry.shape)} in the checkpoint, "
                f"and {quote(spec)} is no slice of that.",
            )
        return box

    def _pieces_near(self, entry: Entry, box: Box) -> list[Piece]:
        if len(entry.pieces) < 2:
            return entry.pieces
        if entry.key not in self._boxes:
            self._boxes[entry.key] = slices.BoxIndex([piece.box for piece in entry.pieces])
        return [entry.pieces[index] for index in self._boxes[entry.key].near(box)]

    def _assemble(self, entry: Entry, pieces: list[Piece], box: Box) -> Array:
        dtype = dtypes.BY_NAME[entry.dtype]
        overlaps = [(piece, slices.overlap(piece.box, box)) for piece in pieces]
        overlaps = [(piece, shared) for piece, shared in overlaps if _count(shared)]
        for piece, _ in overlaps:  # Before memory is taken on the index's word.
            _require_bytes(piece)
        if sum(_count(shared) for _, shared in overlaps) == _count(box):
            shape = [*map(len, box)]
            array, is_filled = np.empty(shape, dtype.array), np.zeros(shape, bool)
            for piece, shared in overlaps:
                place = slices.index_in(box, shared)
                array[place] = self.read_piece(entry, piece)[slices.index_in(piece.box, shared)]
                is_filled[place] = True
            if is_filled.all():
                return array
        where = f"The checkpoint {self.files.show(self.prefix)}"
        message = f"{where} holds only some slices of {quote(entry.key)}."
        raise InvalidError.of("checkpoint-mismatch", message)

    def read_piece(self, entry: Entry, piece: Piece) -> Array:
        """The elements of one piece of a readable entry, in the piece's shape."""
        shape, dtype = [*map(len, piece.box)], dtypes.BY_NAME[entry.dtype]
        if piece.load is not None:
            return piece.load().reshape(shape)
        assert piece.file is not None
        data = self.stored(piece)
        if dtype.family == "string":
            array = _strings(piece, piece.file, data)
        elif checksum(data) != piece.checksum:
            array = None
        elif piece.file.byte_order == "big":
            width = dtype.array.itemsize // (2 if dtype.family == "complex" else 1)
            array = np.frombuffer(data, f">u{width}").astype(f"<u{width}").view(dtype.array)
        else:
            array = np.frombuffer(data, dtype.array)
        if array is None:
            how = f"is damaged, or is another checkpoint's: {quote(entry.key)} fails its checksum"
            raise piece.file.files.damaged(piece.file.name(piece.shard), how)
        return array.reshape(shape)


def new_entry(key: str, dtype: str, array: Array) -> Entry:
    """Return an entry that holds a copy of `array`. Strings are `bytes` in an array of objects."""
    whole = Piece(slices.whole(array.shape))
    return with_value(Entry(key, dtype, [*array.shape], [whole]), array)


def with_value(entry: Entry, array: Array) -> Entry:
    """Return the entry with a copy of `array` as its value. It keeps its slices."""
    array, pieces = np.array(array, dtypes.BY_NAME[entry.dtype].array, order="C"), []
    for piece in entry.pieces:
        place = slices.index_in(slices.whole(entry.shape), piece.box)
        part = array[place] if place else array  # An index would unwrap a scalar.
        size = len(encode(part)[0]) if entry.dtype == "string" else part.nbytes
        pieces.append(piece._replace(size=size, file=None, load=partial(np.array, part, order="C")))
    return entry._replace(pieces=pieces)


def encode(array: Array) -> tuple[bytes, int]:
    """Return the bytes that a data file holds for these elements, and their checksum."""
    if array.dtype != object:
        data = _bytes_of(array) if array.flags.c_contiguous else array.tobytes()
        return data, checksum(data)
    lengths = [*map(len, array.flat)]
    fixed = _fixed_width(lengths, "little")
    rest = b"".join([checksum(fixed).to_bytes(4, "little"), *array.flat])
    return b"".join([*map(varint, lengths), rest]), checksum(fixed, rest)


def _strings(piece: Piece, file: DataFiles, data: bytes) -> Array | None:
    """Read every length as a varint, four bytes of their checksum, and then every string."""
    view, at, lengths = memoryview(data), 0, []
    try:
        for _ in range(_count(piece.box)):
            length, at = read_varint(view, at)
            lengths.append(length)
        fixed = _fixed_width(lengths, file.byte_order)
    except (IndexError, OverflowError):
        return None
    offsets = list(itertools.accumulate(lengths, initial=at + 4))
    if offsets[-1] != len(data) or checksum(fixed, data[at:]) != piece.checksum:
        return None
    return np.array([data[start:end] for start, end in itertools.pairwise(offsets)], object)


def _fixed_width(lengths: list[int], byte_order: Literal["little", "big"]) -> bytes:
    """Return the lengths of strings in the form that their checksum is taken of."""
    return b"".join(n.to_bytes(4 if n < 2**32 else 8, byte_order) for n in lengths)


def _require_bytes(piece: Piece) -> None:
    if file := piece.file:
        file.files.read(file.name(piece.shard), piece.offset + piece.size, 0)


def is_readable(entry: Entry) -> bool:
    """Whether an array can hold it. numpy multiplies the sizes even of an empty one."""
    dtype = dtypes.BY_NAME.get(entry.dtype)
    if dtype is None or dtype.family == "opaque" or len(entry.shape) > _MAX_RANK:
        return False
    return math.prod(filter(None, entry.shape)) * dtype.array.itemsize < 2**63


def _count(box: Box) -> int:
    return math.prod(map(len, box))


def _bytes_of(array: Array) -> bytes:
    """Reshaping put one more view between the array and its bytes."""
    return raw_bytes(array.base if isinstance(array.base, np.ndarray) else array)
