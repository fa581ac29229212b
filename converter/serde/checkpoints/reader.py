"""Reads the tensors of a checkpoint, each only when it is asked for."""

import itertools
import math

import numpy as np

from graphdef_ir.converter.errors import InvalidError, UnreadableError
from graphdef_ir.converter.findings import quote, suggest
from graphdef_ir.converter.ir.tensor import LazyTensor, tensor_of
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.dtypes import DType
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.ir.values.storage import raw_bytes
from graphdef_ir.converter.ir.values.tensors import MAX_VALUES
from graphdef_ir.converter.protos.files import Files
from graphdef_ir.converter.protos.wire import read_varint
from graphdef_ir.converter.serde.checkpoints import slices
from graphdef_ir.converter.serde.checkpoints.index import Entry, Piece, read_index
from graphdef_ir.converter.serde.checkpoints.slices import Box
from graphdef_ir.converter.serde.checkpoints.table import checksum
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

    def __init__(self, files: Files, prefix: str) -> None:
        self.files = files
        self.prefix = prefix
        self.entries, self._shards, self._byte_order = read_index(files, f"{prefix}.index")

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
        """That of the slice, without reading it."""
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
        dtype = dtypes.BY_NAME[entry.dtype]
        if piece := next((piece for piece in entry.pieces if piece.box == box), None):
            return self._read(entry, dtype, piece)
        return self._assemble(entry, dtype, box)

    def stored(self, piece: Piece) -> bytes:
        """The bytes as they lie in the file, unverified. A variant has no other form."""
        return self.files.read(self._file(piece), piece.offset, piece.size) if piece.size else b""

    def require_data(self) -> None:
        """Refuses a data file that is missing or cut short, without reading the tensors."""
        pieces = [piece for entry in self.entries.values() for piece in entry.pieces if piece.size]
        for piece in {p.shard: p for p in sorted(pieces, key=lambda p: p.offset)}.values():
            self.files.read(self._file(piece), piece.offset + piece.size, 0)

    def _box(self, entry: Entry, spec: str) -> Box:
        box = slices.parse_spec(spec, entry.shape)
        if box is None:
            raise InvalidError.of(
                "checkpoint-mismatch",
                f"{quote(entry.key)} has the shape {quote(entry.shape)} in the checkpoint, "
                f"and {quote(spec)} is no slice of that.",
            )
        return box

    def _assemble(self, entry: Entry, dtype: DType, box: Box) -> Array:
        overlaps = [(piece, slices.overlap(piece.box, box)) for piece in entry.pieces]
        overlaps = [(piece, shared) for piece, shared in overlaps if _count(shared)]
        for piece, _ in overlaps:  # Before memory is taken on the index's word.
            self.files.read(self._file(piece), piece.offset + piece.size, 0)
        if sum(_count(shared) for _, shared in overlaps) == _count(box):
            shape = [*map(len, box)]
            array, is_filled = np.empty(shape, dtype.array), np.zeros(shape, bool)
            for piece, shared in overlaps:
                place = slices.index_in(box, shared)
                array[place] = self._read(entry, dtype, piece)[slices.index_in(piece.box, shared)]
                is_filled[place] = True
            if is_filled.all():
                return array
        where = f"The checkpoint {self.files.show(self.prefix)}"
        message = f"{where} holds only some slices of {quote(entry.key)}."
        raise InvalidError.of("checkpoint-mismatch", message)

    def _read(self, entry: Entry, dtype: DType, piece: Piece) -> Array:
        data = self.stored(piece)
        if dtype.family == "string":
            array = self._strings(entry, piece, data)
        elif checksum(data) != piece.checksum:
            raise self._damaged(entry, piece)
        elif self._byte_order == "big":
            width = dtype.array.itemsize // (2 if dtype.family == "complex" else 1)
            array = np.frombuffer(data, f">u{width}").astype(f"<u{width}").view(dtype.array)
        else:
            array = np.frombuffer(data, dtype.array)
        return array.reshape([*map(len, piece.box)])

    def _strings(self, entry: Entry, piece: Piece, data: bytes) -> Array:
        """Every length as a varint, four bytes of their checksum, and then every string."""
        view, at, lengths = memoryview(data), 0, []
        try:
            for _ in range(_count(piece.box)):
                length, at = read_varint(view, at)
                lengths.append(length)
            # The checksum is of the lengths as fixed-width integers.
            fixed = b"".join(n.to_bytes(4 if n < 2**32 else 8, self._byte_order) for n in lengths)
        except (IndexError, OverflowError):
            raise self._damaged(entry, piece) from None
        offsets = list(itertools.accumulate(lengths, initial=at + 4))
        if offsets[-1] != len(data) or checksum(fixed, data[at:]) != piece.checksum:
            raise self._damaged(entry, piece)
        return np.array([data[start:end] for start, end in itertools.pairwise(offsets)], object)

    def _file(self, piece: Piece) -> str:
        return f"{self.prefix}.data-{piece.shard:05}-of-{self._shards:05}"

    def _damaged(self, entry: Entry, piece: Piece) -> UnreadableError:
        how = f"is damaged, or is another checkpoint's: {quote(entry.key)} fails its checksum"
        return self.files.damaged(self._file(piece), how)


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
