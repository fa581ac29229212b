"""Slices of a partitioned variable: how an op names one, and the key that one is stored under."""

import re
from collections.abc import Sequence

import numpy as np

from graphdef_ir.converter.protos.messages import Proto

Box = tuple[range, ...]
"""For each dimension, the indices that a slice covers."""

_WHOLE = -1
_SPEC = re.compile(r"((?:\d{1,19} +)+)((?:-|\d{1,19},\d{1,19})(?::(?:-|\d{1,19},\d{1,19}))*)")


class BoxIndex:
    """Finds boxes by their place, since a variable may have thousands of slices."""

    def __init__(self, boxes: Sequence[Box]) -> None:
        self._starts = np.array([[span.start for span in box] for box in boxes], np.int64)
        self._stops = np.array([[span.stop for span in box] for box in boxes], np.int64)

    def near(self, box: Box) -> list[int]:
        """Return the positions of the boxes that overlap `box` or touch it."""
        starts, stops = [span.start for span in box], [span.stop for span in box]
        is_near = (self._starts <= stops) & (self._stops >= starts)
        return [*map(int, np.flatnonzero(is_near.all(axis=1)))]


def whole(shape: Sequence[int]) -> Box:
    return tuple(map(range, shape))


def parse_spec(spec: str, shape: Sequence[int]) -> Box | None:
    """Of a `shape_and_slices` such as `4 6 0,2:-`. None unless it is a slice of `shape`."""
    if not spec:
        return whole(shape)
    found = _SPEC.fullmatch(spec)
    if not found or [*map(int, found[1].split())] != list(shape):
        return None
    pairs = [f"0,{_WHOLE}" if text == "-" else text for text in found[2].split(":")]
    return box_of([(int(a), int(b)) for a, b in (pair.split(",") for pair in pairs)], shape)


def extents_of(message: Proto) -> list[tuple[int, int]]:
    """The start and length in each dimension of a `TensorSliceProto`."""
    return [(e.start, e.length if e.HasField("length") else _WHOLE) for e in message.extent]


def extent_fields(extents: list[tuple[int, int]]) -> list[dict[str, int]]:
    """The reverse of `extents_of`."""
    return [{} if size == _WHOLE else {"start": start, "length": size} for start, size in extents]


def box_of(extents: list[tuple[int, int]], shape: Sequence[int]) -> Box | None:
    """None if the extents do not lie within `shape`."""
    if len(extents) != len(shape):
        return None
    box = tuple(
        range(size) if length == _WHOLE else range(start, start + length)
        for (start, length), size in zip(extents, shape, strict=True)
    )
    fits = all(0 <= span.start <= span.stop <= size for span, size in zip(box, shape, strict=True))
    return box if fits else None


def overlap(left: Box, right: Box) -> Box:
    return tuple(
        range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(left, right, strict=True)
    )


def index_in(outer: Box, inner: Box) -> tuple[slice, ...]:
    """What picks `inner` from an array that holds `outer`."""
    pairs = zip(outer, inner, strict=True)
    return tuple(slice(b.start - a.start, b.stop - a.start) for a, b in pairs)


def slice_key(name: bytes, extents: list[tuple[int, int]]) -> bytes:
    """TensorFlow's `EncodeTensorNameSlice`, in its ordered code. It starts with a zero byte."""
    escaped = b"\0\xff".join(part.replace(b"\xff", b"\xff\0") for part in name.split(b"\0"))
    numbers = [_signed(number) for extent in extents for number in extent]
    return b"".join([_unsigned(0), escaped, b"\0\x01", _unsigned(len(extents)), *numbers])


def _unsigned(number: int) -> bytes:
    size = (number.bit_length() + 7) // 8
    return bytes([size]) + number.to_bytes(size, "big")


def _signed(number: int) -> bytes:
    """Two's complement, with as many leading bits flipped as there are bytes."""
    size = max(number, ~number).bit_length() // 7 + 1
    return (number % (1 << 8 * size) ^ ((1 << size) - 1) << 7 * size).to_bytes(size, "big")
