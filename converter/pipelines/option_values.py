"""Parses the values of options: `key=value` pairs, shapes and prefixes."""

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any

from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import quote
from graphdef_ir.schemas.values import Shape

_SIZE = re.compile(r"[0-9]{1,15}|-1")


def pairs(name: str, entries: Iterable[Any]) -> list[tuple[str, Any]]:
    """Parse the entries of an option. Each is a pair, or text such as `key=value`."""
    found = []
    for entry in entries:
        if isinstance(entry, str) and "=" not in entry:
            raise InvalidError.of("invalid-option", f"In `{name}`, {quote(entry)} has no `=`.")
        pair = [*map(str.strip, entry.split("=", 1))] if isinstance(entry, str) else entry
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InvalidError.of(
                "invalid-option", f"`{name}` must be a mapping, or a list of pairs."
            )
        found.append((str(pair[0]), pair[1]))
    return found


def parse_shape(given: object) -> Shape:
    """Parse a list, a tuple, a TensorShape, or text such as `-1,4`."""
    if isinstance(given, str) and given.strip() == "unknown":
        return "unknown"
    text = given if isinstance(given, str) else str(given)
    inner = text.strip().strip("[]()").strip().removesuffix(",")
    sizes = [size.strip() for size in inner.split(",")] if inner or not text.strip() else []
    sizes = ["-1" if size in ("?", "None") else size for size in sizes]
    if not all(map(_SIZE.fullmatch, sizes)):
        message = f"{quote(text)} is not a shape such as -1,4 or [] or unknown."
        raise InvalidError.of("invalid-shape", message)
    return [*map(int, sizes)]


def prefix_of(file_name: str) -> str:
    """Return the default prefix of a model that is merged."""
    return PurePath(file_name).stem.removesuffix(".tar")
