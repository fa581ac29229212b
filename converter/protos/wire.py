"""Frames serialized parts as fields of their parent.

Export joins frames instead of filling one large message: a repeated attr is then serialized once,
and weights are not copied into the message and out again.
"""

from collections.abc import Iterable

# Bytes to be joined at the very end.
Pieces = list[bytes]
_MAX_JOINED = 4096

# The key and length of every short length-delimited field, by field number and length.
_HEADERS = [[bytes((number << 3 | 2, size)) for size in range(128)] for number in range(16)]


def header(number: int, size: int) -> bytes:
    if size < 128 and number < 16:
        return _HEADERS[number][size]
    return varint(number << 3 | 2) + varint(size)


def frame(number: int, payload: bytes) -> bytes:
    size = len(payload)
    if size < 128 and number < 16:
        return _HEADERS[number][size] + payload
    return header(number, size) + payload


def frames(number: int, payloads: Iterable[bytes]) -> bytes:
    return b"".join([frame(number, payload) for payload in payloads])


def text_frame(number: int, text: str) -> bytes:
    """A string field without presence, which is left out when empty."""
    return frame(number, text.encode()) if text else b""


def map_entry(number: int, key: str, value: bytes) -> bytes:
    return frame(number, frame(1, key.encode()) + frame(2, value))


def enclose(number: int, pieces: Pieces) -> Pieces:
    """`frame`, without the copy."""
    return [header(number, sum(map(len, pieces))), *pieces]


def compact(pieces: Pieces) -> Pieces:
    """One piece, unless joining them would copy weights."""
    return [b"".join(pieces)] if sum(map(len, pieces)) <= _MAX_JOINED else pieces


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)
