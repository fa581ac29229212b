"""Reads a text file into the keys and values of a table, as TensorFlow's initialiser does."""

import re
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.node import Node

Field = bytes | int | float
_LINE_NUMBER, _WHOLE_LINE = -1, -2
_INTEGER = re.compile(rb"\s*[-+]?\d{1,400}\s*")
_DECIMAL = re.compile(rb"\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,4})?\s*", re.IGNORECASE)
_HEXADECIMAL = re.compile(rb"\s*[-+]?0x[\da-f]{1,200}(\.[\da-f]*)?(p[-+]?\d\d?)?\s*", re.IGNORECASE)
_NOT_FINITE = re.compile(rb"\s*[-+]?(inf|infinity|nan)\s*", re.IGNORECASE)


def read_vocabulary(
    data: bytes, initialiser: Node, key_dtype: str, value_dtype: str
) -> tuple[list[Field], list[Field]]:
    """Return the distinct keys and their values. Refuse the files that TensorFlow refuses."""
    keys, values = (
        _column(initialiser, name, dtype)
        for name, dtype in (("key_index", key_dtype), ("value_index", value_dtype))
    )
    entries: dict[Field, Field] = {}
    for number, line in enumerate(_lines(data, initialiser.attr("vocab_size"))):
        try:
            if not line:
                raise ValueError("is empty")
            key, value = keys(number, line), values(number, line)
            if key in entries and entries[key] != value:
                raise ValueError(f"gives the key {quote(key)} a second value")
        except ValueError as error:
            raise Fault("invalid-asset", f"line {number + 1} {error}.") from None
        entries[key] = value
    return list(entries), list(entries.values())


def _lines(data: bytes, wanted: int | None) -> list[bytes]:
    lines = [line.removesuffix(b"\r") for line in data.split(b"\n")]
    if not lines[-1]:
        lines.pop()
    if not lines or len(lines) < (wanted or 0):
        raise Fault(
            "invalid-asset", f"it has {len(lines):,} lines, and needs {max(wanted or 1, 1):,}."
        )
    return lines if wanted in (None, -1) else lines[:wanted]


def _column(initialiser: Node, name: str, dtype: str) -> Callable[[int, bytes], Field]:
    """Make the function that gives a line's key or value, from its number and its text."""
    index, offset = initialiser.attr(name), initialiser.attr("offset") or 0
    delimiter = initialiser.attr("delimiter")
    if not (isinstance(index, int) and isinstance(delimiter, str) and len(delimiter.encode()) == 1):
        raise Fault("invalid-asset", f"{quote(initialiser.id)} has no valid `{name}` or delimiter.")
    if index < _WHOLE_LINE or dtype not in (("int64",) if index == _LINE_NUMBER else _PARSERS):
        raise Fault("invalid-asset", f"the `{name}` {index} gives no {dtype}.")
    parse, separator = _PARSERS[dtype], delimiter.encode()

    def field(number: int, line: bytes) -> Field:
        if index == _LINE_NUMBER:
            return int(number + offset)
        if index != _WHOLE_LINE and index >= len(fields := line.split(separator)):
            raise ValueError(f"has fewer than {index + 1} columns")
        text = line if index == _WHOLE_LINE else fields[index]
        if (value := parse(text)) is None:
            raise ValueError(f"has {quote(text.decode(errors='replace'))}, which is no {dtype}")
        # TensorFlow adds the offset to an int32 that it has read, and not to an int64.
        return (int(value) + offset + 2**31) % 2**32 - 2**31 if dtype == "int32" else value

    return field


def _integer(text: bytes, bits: int) -> int | None:
    number = int(text) if _INTEGER.fullmatch(text) else None
    return number if number is not None and -(2**bits) <= number < 2**bits else None


def _double(text: bytes) -> float | None:
    if _HEXADECIMAL.fullmatch(text):
        return float.fromhex(text.decode())
    return float(text) if _DECIMAL.fullmatch(text) or _NOT_FINITE.fullmatch(text) else None


def _single(text: bytes) -> float | None:
    """Parse a float32, rounding once. Through a double, a near tie would round the wrong way."""
    double = _double(text)
    if double is None:
        return None
    with np.errstate(over="ignore"):
        near = np.float32(double)
        other = np.nextafter(near, np.float32(np.inf if double > float(near) else -np.inf))
    is_tie = np.isfinite(near) and (float(near) + float(other)) / 2 == double
    if is_tie and _DECIMAL.fullmatch(text) and (exact := Fraction(text.decode())) != double:
        return float(max(near, other) if exact > double else min(near, other))
    return float(near)


_PARSERS: dict[str, Callable[[bytes], Field | None]] = {
    "string": lambda text: text,
    "int32": lambda text: _integer(text, 31),
    "int64": lambda text: _integer(text, 63),
    "float32": _single,
    "float64": _double,
}
