"""What a checkpoint's index says: each tensor's dtype and shape, and where its bytes are."""

import itertools
from collections.abc import Callable
from typing import Literal, NamedTuple

from google.protobuf.message import DecodeError

from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.ir.values.tensors import element_count
from graphdef_ir.converter.protos.files import Files
from graphdef_ir.converter.protos.messages import Proto, message_class
from graphdef_ir.converter.serde.checkpoints import slices
from graphdef_ir.converter.serde.checkpoints.slices import Box
from graphdef_ir.converter.serde.checkpoints.table import DamagedTable, read_table

_Header, _Entry = message_class("BundleHeaderProto"), message_class("BundleEntryProto")
VERSION = 1


class DataFiles(NamedTuple):
    """The data files of one checkpoint."""

    files: Files
    prefix: str
    shards: int
    byte_order: Literal["little", "big"]

    def name(self, shard: int) -> str:
        return f"{self.prefix}.data-{shard:05}-of-{self.shards:05}"


class Piece(NamedTuple):
    """A tensor, or one slice of it. It lies in a `file`, or else `load` gives its elements."""

    box: Box
    shard: int = 0
    offset: int = 0
    size: int = 0
    checksum: int = 0
    file: DataFiles | None = None
    extents: list[tuple[int, int]] | None = None
    """The box as a slice's key spells it. None for a tensor that is not partitioned."""
    load: Callable[[], Array] | None = None


class Entry(NamedTuple):
    key: str
    dtype: str
    shape: list[int]
    pieces: list[Piece]
    """One, unless the variable is partitioned."""

    @property
    def size(self) -> int:
        """The bytes that it takes in the data files."""
        return sum(piece.size for piece in self.pieces)


def read_index(files: Files, prefix: str) -> dict[str, Entry]:
    name = f"{prefix}.index"
    try:
        table = read_table(files.read(name))
        if b"" not in table:
            raise DamagedTable("is damaged: it has no header")
        if table[b""].startswith(b"\n"):  # A message, where a header has its number of shards.
            raise DamagedTable("is a single-file (V1) checkpoint: take `.index` off its name")
        header = _Header.FromString(table[b""])
        if header.version.min_consumer > VERSION or VERSION in header.version.bad_consumers:
            message = f"The checkpoint {files.show(name)} is in a newer format than can be read."
            raise UnreadableError.of("unsupported-format", message)
        is_big = header.endianness == _Header.BIG
        file = DataFiles(files, prefix, header.num_shards, "big" if is_big else "little")
        entries = [_entry(table, key, file) for key in table if key and not key.startswith(b"\0")]
        _check_places([piece for entry in entries for piece in entry.pieces], header.num_shards)
    except DamagedTable as damage:
        raise files.damaged(name, str(damage)) from None
    except DecodeError:
        raise files.damaged(name, "is damaged: an entry cannot be read") from None
    return {entry.key: entry for entry in entries}


def _entry(table: dict[bytes, bytes], key: bytes, file: DataFiles) -> Entry:
    message = _Entry.FromString(table[key])
    name, shape = key.decode(errors="backslashreplace"), _shape(message)
    entry = Entry(name, dtypes.dtype_name(message.dtype), shape, [])
    if element_count(shape) is None:
        raise _wrong(entry, "has an impossible shape")
    if not message.slices:
        entry.pieces.append(_piece(entry, slices.whole(shape), message)._replace(file=file))
    for extents in map(slices.extents_of, message.slices):
        box, stored = slices.box_of(extents, shape), table.get(slices.slice_key(key, extents))
        if box is None or stored is None:
            raise _wrong(entry, "lists a slice that is not there")
        piece = _piece(entry, box, _Entry.FromString(stored))
        entry.pieces.append(piece._replace(file=file, extents=extents))
    return entry


def _piece(entry: Entry, box: Box, message: Proto) -> Piece:
    shape, dtype = [*map(len, box)], dtypes.BY_NUMBER.get(message.dtype)
    if (dtypes.dtype_name(message.dtype), _shape(message)) != (entry.dtype, shape):
        raise _wrong(entry, "has a slice of another dtype or shape")
    count = element_count(shape) or 0
    if dtype is None or dtype.family in ("string", "opaque"):
        fits = message.size >= count * (entry.dtype == "string")
    else:
        fits = message.size == count * dtype.array.itemsize
    if not fits or message.offset < 0:
        raise _wrong(entry, "has a size that does not fit its shape")
    return Piece(box, message.shard_id, message.offset, message.size, message.crc32c)


def _check_places(pieces: list[Piece], shards: int) -> None:
    """With no byte used twice, the tensors cannot take more memory than the files' size."""
    places = sorted((piece.shard, piece.offset, piece.size) for piece in pieces if piece.size)
    if any(not 0 <= shard < shards for shard, _, _ in places):
        raise DamagedTable("is damaged: an entry lies in a shard that the header does not count")
    for (shard, offset, size), following in itertools.pairwise(places):
        if (shard, offset + size) > following[:2]:
            raise DamagedTable("is damaged: two entries overlap")


def _shape(message: Proto) -> list[int]:
    return [dim.size for dim in message.shape.dim]


def _wrong(entry: Entry, how: str) -> DamagedTable:
    return DamagedTable(f"is damaged: {quote(entry.key)} {how}")
