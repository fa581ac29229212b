"""Bytes to text and text to JSON, with errors that name the line and column."""

import io
import json
import re
from collections import Counter
from typing import Any

from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.findings import quote

_MAX_CAUSE = 300
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_HEAD = 2048
# The group is half of a pair. The rest is matched so that no part of it is taken for that.
_SURROGATE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.IGNORECASE)


def is_text(data: bytes) -> bool:
    """Binary protobuf is full of control bytes: they are its field keys and short lengths."""
    return data.startswith((b"\xff\xfe", b"\xfe\xff")) or not _CONTROL_BYTE.search(data, 0, _HEAD)


def decode_text(data: bytes) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data)).read()
    except UnicodeDecodeError as error:
        before = error.object[: error.start]
        raise syntax_error(
            f"The text is not {error.encoding.upper()}; save it as UTF-8",
            before.count(b"\n") + 1,
            len(before) - before.rfind(b"\n"),
        ) from None


def parse_json(text: str) -> Any:
    """Plain JSON values. A repeated key is refused, and `-0` keeps its sign."""
    try:
        parsed = json.loads(
            text,
            object_pairs_hook=_object,
            parse_int=lambda digits: -0.0 if digits == "-0" else int(digits),
            parse_float=_finite,
            parse_constant=_no_constant,
        )
    except json.JSONDecodeError as error:
        raise syntax_error(f"Invalid JSON: {error.msg}", error.lineno, error.colno) from None
    except _BadToken as error:
        cause, token = error.args
        # The hooks are told no position, so look for the token outside strings.
        matches = re.finditer(rf'"(?:[^"\\]++|\\.)*+"|({re.escape(token)})', text)
        start = next((match.start() for match in matches if match[1]), 0)
        raise error_at(cause, text, start) from None
    except ValueError as error:
        raise syntax_error(f"Invalid JSON: {error}") from None
    if half := next((match for match in _SURROGATE.finditer(text) if match[1]), None):
        cause = "A string holds half of a surrogate pair, which is not text"
        raise error_at(cause, text, half.start())
    return parsed


def syntax_error(cause: str, line: int | None = None, column: int | None = None) -> UnreadableError:
    if len(cause) > _MAX_CAUSE:
        cause = f"{cause[: _MAX_CAUSE // 2]}…{cause[-_MAX_CAUSE // 2 :]}"
    where = f"Line {line}, column {column or 1}: " if line else ""
    message = f"{where}{cause.strip().rstrip('.')}.".encode(errors="replace").decode()
    return UnreadableError.of("syntax-error", message, line=line, column=column)


def error_at(cause: str, text: str, start: int) -> UnreadableError:
    return syntax_error(cause, text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start))


class _BadToken(Exception):
    pass


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        label = members.get("id", members.get("name"))
        where = f"the object {quote(label)}" if isinstance(label, str) else "one object"
        raise UnreadableError.of("repeated-key", f"The key {quote(key)} stands twice in {where}.")
    return members


def _finite(token: str) -> float:
    value = float(token)
    if abs(value) == float("inf"):
        raise _BadToken(f"The number {quote(token)} is too large for any float", token)
    return value


def _no_constant(token: str) -> None:
    raise _BadToken(f'JSON has no bare {token}; write it as the string "{token}"', token)
