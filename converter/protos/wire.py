"""Frames serialized parts as fields of their parent.

Export joins frames instead of filling one large message: a repeated attr is then serialized once,
and weights are not copied into the message and out again.
"""

from collections.abc import Iterable

# Bytes to be joined at the very end.
Pieces = list[bytes]
_MAX_JOINED = 4096


class _Headers(dict[int, bytes]):
    """The key and the length that go before one length-delimited field, by that length."""

    def __init__(self, number: int) -> None:
        self._key = varint(number << 3 | 2)

    def __missing__(self, size: int) -> bytes:
        header = self._key + varint(size)
        if size <= _MAX_JOINED:
            self[size] = header
        return header


def header(number: int, size: int) -> bytes:
    return HEADERS[number][size]


def frame(number: int, payload: bytes) -> bytes:
    return HEADERS[number][len(payload)] + payload


def frames(number: int, payloads: Iterable[bytes]) -> bytes:
    headers = HEADERS[number]
    return b"".join([headers[len(payload)] + payload for payload in payloads])


def text_frame(number: int, text: str) -> bytes:
    """A string field without presence, which is left out when empty."""
    return frame(number, text.encode()) if text else b""


def enclose(number: int, pieces: Pieces) -> Pieces:
    """`frame`, without the copy."""
    return [HEADERS[number][sum(map(len, pieces))], *pieces]


def map_entry(number: int, key: str, value: Pieces) -> Pieces:
    """In one piece, unless joining them would copy weights."""
    size = sum(map(len, value))
    head = frame(1, key.encode()) + HEADERS[2][size]
    head = HEADERS[number][len(head) + size] + head
    return [head + b"".join(value)] if size <= _MAX_JOINED else [head, *value]


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


# By field number.
HEADERS = [_Headers(number) for number in range(32)]
