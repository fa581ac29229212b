"""Writes a document as JSON, one node to a line, so that `grep` and `git diff` show whole nodes."""

import io
from collections.abc import Iterator
from itertools import repeat
from typing import Any

import msgspec

from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.serde.documents.python_values import as_builtin, plain_values
from graphdef_ir.converter.serde.documents.weights import WeightWriter
from graphdef_ir.schemas.containers import MetaGraph, Signature
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.edits import Diff, Edited
from graphdef_ir.schemas.frozen import FreezeReport
from graphdef_ir.schemas.graph import Function, Graph, Node, Regions

_encode = msgspec.json.Encoder(enc_hook=as_builtin).encode
# These are spread over lines, and so is each list or dict that they hold directly.
_SPREAD = (Edited, FreezeReport, Diff, Document, Graph, Function, Regions, MetaGraph, Signature)
_SHORT = ("tags", "metadata")


def dump_json(record: Document | Edited | FreezeReport | Diff) -> bytes:
    text = io.BytesIO()  # Joining would hold every piece beside the whole.
    text.writelines(json_pieces(record))
    return text.getvalue()


def json_pieces(record: Document | Edited | FreezeReport | Diff) -> Iterator[bytes]:
    """For writing to a file, with only one tensor's base64 in memory at a time."""
    if not isinstance(record, msgspec.Struct):
        cause = (
            f"Expected a typed document, not a {type(record).__name__}; `load_document` gives one."
        )
        raise InvalidError.of("invalid-value", cause)
    writer = _Writer()
    try:
        writer.record(record, b"\n")
    except (TypeError, ValueError):
        # A caller has put something in that JSON cannot hold, and this says where.
        plain_values(record, Place())
        raise
    writer.pieces.append(b"\n")
    return writer.weights.put_back(b"".join(writer.pieces))


class _Writer:
    def __init__(self) -> None:
        self.pieces: list[bytes] = []
        self.weights = WeightWriter()

    def record(self, record: msgspec.Struct, indent: bytes) -> None:
        inner, separator = indent + b"  ", b"{"
        for key, value in _written_fields(record):
            self.pieces += separator, inner, _encode(key), b": "
            if isinstance(value, list | dict) and value and key not in _SHORT:
                if key == "nodes" and isinstance(value, list):
                    value = self.weights.set_aside(value)
                self._items(value, inner)
            else:
                self._value(value, inner)
            separator = b","
        self.pieces += (b"{}",) if separator == b"{" else (indent, b"}")

    def _items(self, items: list[Any] | dict[str, Any], indent: bytes) -> None:
        pieces, inner = self.pieces, indent + b"  "
        separator = b"," + inner
        pieces.append((b"{" if isinstance(items, dict) else b"[") + inner)
        if isinstance(items, dict):
            for key, value in items.items():
                pieces += _encode(key), b": "
                self._value(value, inner)
                pieces.append(separator)
        elif isinstance(items[0], _SPREAD) or (type(items[0]) is Node and _has_regions(items)):
            for item in items:
                self._value(item, inner)
                pieces.append(separator)
        else:
            pieces += separator.join(map(_encode, items)), separator
        pieces[-1] = indent + (b"}" if isinstance(items, dict) else b"]")

    def _value(self, value: Any, indent: bytes) -> None:
        if isinstance(value, _SPREAD):
            self.record(value, indent)
        elif isinstance(value, Node) and value.regions is not None:
            # The node keeps its line, and each node of its regions gets one below.
            line = _encode(msgspec.structs.replace(value, regions=None))
            self.pieces += line[:-1], b',"regions":'
            self._value(value.regions, indent)
            self.pieces.append(b"}")
        else:
            self.pieces.append(_encode(value))


def _has_regions(nodes: list[Any]) -> bool:
    # A caller may have put anything in the list.
    return any(map(getattr, nodes, repeat("regions"), repeat(None)))


def _written_fields(record: msgspec.Struct) -> list[tuple[str, Any]]:
    """The keys that msgspec would write, found by asking it about a copy without the bulk."""
    values = msgspec.structs.asdict(record)
    bulk = (list, dict, msgspec.Struct)
    stand_ins = {name: 1 for name, value in values.items() if isinstance(value, bulk) and value}
    written = msgspec.to_builtins(msgspec.structs.replace(record, **stand_ins), enc_hook=as_builtin)
    keys: tuple[str, ...] = record.__struct_encode_fields__
    return [pair for pair in zip(keys, values.values(), strict=True) if pair[0] in written]
