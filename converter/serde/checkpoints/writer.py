"""Writes a checkpoint as an index and one data file, a tensor at a time."""

from collections.abc import Iterator
from functools import cached_property

from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.protos.messages import Proto, message_class
from graphdef_ir.converter.serde.checkpoints import slices
from graphdef_ir.converter.serde.checkpoints.index import VERSION, Entry, Piece
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint, encode, is_readable
from graphdef_ir.converter.serde.checkpoints.table import write_table

INDEX_SUFFIX, DATA_SUFFIX = ".index", ".data-00000-of-00001"
_Header, _Entry = message_class("BundleHeaderProto"), message_class("BundleEntryProto")


class CheckpointWriter:
    """Take the `data` first: the `index` then knows the checksums without a second reading."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        pieces = [(entry, piece) for entry in checkpoint.entries.values() for piece in entry.pieces]
        # In the order of the old files, since an archive cannot jump back at no cost.
        self._pieces = sorted(pieces, key=lambda one: (one[1].shard, one[1].offset))
        self._checksums: dict[int, int] = {}
        self.data_size = sum(piece.size for _, piece in pieces)

    def data(self) -> Iterator[bytes]:
        for number, (entry, piece) in enumerate(self._pieces):
            data, self._checksums[number] = self._encode(entry, piece)
            yield data

    @cached_property
    def index(self) -> bytes:
        if len(self._checksums) < len(self._pieces):
            for _ in self.data():
                pass
        listed = {key: _describe(e, e.shape) for key, e in self._checkpoint.entries.items()}
        table, offset = {b"": _Header(num_shards=1, version={"producer": VERSION})}, 0
        for number, (entry, piece) in enumerate(self._pieces):
            key, message = entry.key.encode(), listed[entry.key]
            table[key] = message
            if piece.extents is not None:
                message.slices.add(extent=slices.extent_fields(piece.extents))
                message = _describe(entry, [*map(len, piece.box)])
                table[slices.slice_key(key, piece.extents)] = message
            message.offset, message.size = offset, piece.size
            message.crc32c = self._checksums[number]
            offset += piece.size
        return write_table({key: message.SerializeToString() for key, message in table.items()})

    def _encode(self, entry: Entry, piece: Piece) -> tuple[bytes, int]:
        if is_readable(entry):
            return encode(self._checkpoint.read_piece(entry, piece))
        if entry.dtype not in dtypes.BY_NAME or (piece.file and piece.file.byte_order == "big"):
            message = f"Only TensorFlow can copy {quote(entry.key)} into a new checkpoint."
            raise InvalidError.of("unreadable-variable", message)
        return self._checkpoint.stored(piece), piece.checksum


def _describe(entry: Entry, shape: list[int]) -> Proto:
    dims = [{"size": size} for size in shape]
    return _Entry(dtype=dtypes.BY_NAME[entry.dtype].number, shape={"dim": dims})
