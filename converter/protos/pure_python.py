"""Makes protobuf's pure Python classes behave as its native ones do.

`PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION=python` selects them for a whole process.
"""

import inspect
import math
import struct
from typing import Any

from google.protobuf.message import DecodeError

from graphdef_ir.converter.errors import UnreadableError

# The Python classes read every NaN as one of these.
_NANS = struct.pack("<f", math.nan), struct.pack("<d", math.nan)


def adapt_classes(classes: dict[str, Any]) -> None:
    """Adapt the pure-Python classes of one pool, given by full name. Leave native ones alone."""
    for cls in classes.values():
        if inspect.isfunction(cls.MergeFromString):
            _check_parsing(cls)
            for nested in cls.DESCRIPTOR.nested_types:
                setattr(cls, nested.name, classes[nested.full_name])


def _check_parsing(cls: Any) -> None:
    """Wraps the method that all parsing goes through."""
    merge = cls.MergeFromString

    def checked(message: Any, serialized: bytes) -> Any:
        is_fresh = not message.ListFields()
        try:
            size = merge(message, serialized)
        except UnicodeDecodeError:
            raise DecodeError("A string is not UTF-8") from None
        if is_fresh and _gained_nans(bytes(serialized), message.SerializeToString()):
            raise UnreadableError.of(
                "unsupported-format",
                "The model holds a NaN whose bits protobuf's Python implementation would change. "
                "Unset PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION.",
            )
        return size

    cls.MergeFromString = checked


def _gained_nans(before: bytes, after: bytes) -> bool:
    return any(after.count(nan) > before.count(nan) for nan in _NANS)
