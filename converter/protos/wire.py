"""Frames serialized parts as fields of their parent, and finds the fields of a message.

Export joins frames instead of filling one large message: a repeated attr is then serialized once,
and weights are not copied into the message and out again.
"""

from collections.abc import Iterable, Iterator

# Bytes to be joined at the very end.
Pieces = list[bytes]
MAX_MESSAGE_BYTES = 2**31 - 1
_MAX_JOINED = 4096
VARINT, DELIMITED = 0, 2
# By wire type. The start and the end of a group have no payload.
_FIXED_SIZES = {1: 8, 3: 0, 4: 0, 5: 4}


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
    """Prefix `pieces` with the header of field `number`, without copying them."""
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


def fields(view: memoryview) -> Iterator[tuple[int, int, int, int, int]]:
    """The number and wire type of each, and where it starts, its payload starts, and it ends.

    It stops where there is no field. The last one may end past the end of `view`.
    """
    end = 0
    try:
        while end < len(view):
            start = end
            key, payload = read_varint(view, start)
            if key < 8:  # No field has the number 0.
                return
            if key & 7 == DELIMITED:
                size, payload = read_varint(view, payload)
                end = payload + size
            elif key & 7 == VARINT:
                end = read_varint(view, payload)[1]
            else:
                end = payload + _FIXED_SIZES[key & 7]
            yield key >> 3, key & 7, start, payload, end
    except LookupError:
        return


def read_varint(view: memoryview, at: int) -> tuple[int, int]:
    """Return the value of a varint, and the offset at which it ends."""
    if (value := view[at]) < 128:
        return value, at + 1
    value &= 127
    for index in range(1, 10):
        value |= (view[at + index] & 127) << 7 * index
        if view[at + index] < 128:
            return value, at + index + 1
    raise IndexError(at)


# By field number.
HEADERS = [_Headers(number) for number in range(32)]
