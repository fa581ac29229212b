"""Reads and writes a checkpoint's index, a LevelDB table: sorted keys and values, in blocks."""

from collections.abc import Iterator

import cramjam

from graphdef_ir.converter.protos.checksums import checksum
from graphdef_ir.converter.protos.foreign import TABLE_MAGIC
from graphdef_ir.converter.protos.wire import read_varint, varint

_FOOTER = 48
_TRAILER = 5
_PLAIN, _SNAPPY = 0, 1
# Snappy shrinks to a 22nd at best, and a writer spells out every 16th key.
_MAX_GROWTH = 32
_BLOCK_BYTES = 4096


class DamagedTable(Exception):
    """Its text ends a sentence that starts with the file's name."""


def read_table(data: bytes) -> dict[bytes, bytes]:
    if len(data) < _FOOTER or not data.endswith(TABLE_MAGIC):
        raise DamagedTable("is cut short, or is no checkpoint's index: it lacks the closing mark")
    table: dict[bytes, bytes] = {}
    try:
        footer = memoryview(data[-_FOOTER:])
        _, _, at = _handle(footer, 0)  # That of the meta index, which a checkpoint leaves empty.
        end = 0
        for _, handle in _entries(_block(data, *_handle(footer, at)[:2])):
            offset, size, _ = _handle(memoryview(handle), 0)
            if offset < end:
                raise DamagedTable("is damaged: its blocks overlap")
            end = offset + size
            table.update(_entries(_block(data, offset, size)))
    except (IndexError, cramjam.DecompressionError):
        raise DamagedTable("is damaged: a block cannot be read") from None
    return table


def write_table(table: dict[bytes, bytes]) -> bytes:
    """Write plain blocks in which every key is spelled out."""
    data = bytearray()

    def add_block(entries: list[tuple[bytes, bytes]]) -> bytes:
        block, starts = bytearray(), []
        for key, value in entries:
            starts.append(len(block))
            block += b"".join([varint(0), varint(len(key)), varint(len(value)), key, value])
        for number in (*(starts or [0]), len(starts) or 1):
            block += number.to_bytes(4, "little")
        handle = varint(len(data)) + varint(len(block))
        block.append(_PLAIN)
        data.extend(block + checksum(bytes(block)).to_bytes(4, "little"))
        return handle

    blocks: list[list[tuple[bytes, bytes]]] = []
    room = 0
    for key, value in sorted(table.items()):
        if room <= 0:
            blocks.append([])
            room = _BLOCK_BYTES
        blocks[-1].append((key, value))
        room -= len(key) + len(value)
    index = [(entries[-1][0], add_block(entries)) for entries in blocks]
    handles = add_block([]) + add_block(index)
    return bytes(data) + handles.ljust(_FOOTER - len(TABLE_MAGIC), b"\0") + TABLE_MAGIC


def _handle(view: memoryview, at: int) -> tuple[int, int, int]:
    """A block's offset and size, and where the handle ends."""
    offset, at = read_varint(view, at)
    return offset, *read_varint(view, at)


def _block(data: bytes, offset: int, size: int) -> bytes:
    end = offset + size
    if end + _TRAILER > len(data):
        raise DamagedTable("is damaged: a block lies past its end")
    if checksum(data[offset : end + 1]) != int.from_bytes(data[end + 1 : end + _TRAILER], "little"):
        raise DamagedTable(f"is damaged: the block at byte {offset:,} fails its checksum")
    block = data[offset:end]
    if data[end] == _PLAIN:
        return block
    if data[end] != _SNAPPY or read_varint(memoryview(block), 0)[0] > _MAX_GROWTH * size:
        raise DamagedTable(f"is damaged: the block at byte {offset:,} is not snappy")
    return bytes(cramjam.snappy.decompress_raw(block))


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each key gives only what it does not share with the one before."""
    restarts = int.from_bytes(block[-4:], "little")
    view = memoryview(block)[: max(len(block) - 4 * (restarts + 1), 0)]
    key, at, room = b"", 0, _MAX_GROWTH * len(block)
    while at < len(view):
        shared, at = read_varint(view, at)
        own, at = read_varint(view, at)
        size, at = read_varint(view, at)
        room -= shared
        if shared > len(key) or at + own + size > len(view) or room < 0:
            raise IndexError(at)
        key = key[:shared] + view[at : at + own]
        at += own + size
        yield key, block[at - size : at]
