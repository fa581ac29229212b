"""Takes a tensor's `data` to base64 and back with pybase64, which is far faster than msgspec."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import pybase64
from msgspec.structs import replace

from graphdef_ir.schemas.values import Attrs

# No JSON holds this byte: a string would have it escaped.
_MARK = b"\0"
_DATA_KEY = re.compile(rb'"data"\s*:\s*"')
_LONG = 4096
_MARK_BYTES = 18


class WeightWriter:
    """Keeps weights out of a document's text, and encodes each only when its turn comes."""

    def __init__(self) -> None:
        self._weights: list[bytes] = []

    def set_aside(self, nodes: list[Any]) -> list[Any]:
        """Return the nodes with a mark for each constant's `data`. A caller may list anything."""
        return [self._marked(n) if getattr(n, "op", None) == "Const" else n for n in nodes]

    def put_back(self, text: bytes) -> Iterator[bytes]:
        for position, part in enumerate(text.split(_MARK)):
            yield pybase64.b64encode(self._weights[int(part)]) if position % 2 else part

    def _marked(self, node: Any) -> Any:
        try:
            value = node.attrs["value"]
            data = value.tensor.data
        except (AttributeError, LookupError, TypeError):
            return node
        if not isinstance(data, bytes):
            return node
        mark = msgspec.Raw(b'"%b%d%b"' % (_MARK, len(self._weights), _MARK))
        self._weights.append(data)
        value = replace(value, tensor=replace(value.tensor, data=mark))
        return replace(node, attrs={**node.attrs, "value": value})


class WeightReader:
    """Takes weights out of a document's text, so that the JSON decoder need not go through them."""

    def __init__(self) -> None:
        self._weights: dict[bytes, bytes] = {}

    def set_aside(self, body: bytes) -> bytes:
        """Return the text with a random mark for each long `data` string that is plain base64."""
        view = memoryview(body)
        parts: list[bytes | memoryview] = []
        copied = 0
        for start, end in _data_spans(body):
            if end - start < _LONG:
                continue
            # One that is damaged, or has an escape such as `\/`, is left to the decoder.
            with contextlib.suppress(ValueError):
                mark = os.urandom(_MARK_BYTES)
                self._weights[mark] = pybase64.b64decode(view[start:end], validate=True)
                parts += view[copied:start], pybase64.b64encode(mark)
                copied = end
        return b"".join([*parts, view[copied:]]) if parts else body

    def put_back(self, decoded: Iterable[Attrs]) -> bool:
        """Give these attrs their weights. Return whether that was all, and let the rest go."""
        weights, self._weights = self._weights, {}
        for attrs in decoded if weights else ():
            for value in attrs.values():
                if (tensor := value.tensor) and tensor.data and len(tensor.data) == _MARK_BYTES:
                    tensor.data = weights.pop(tensor.data, tensor.data)
        return not weights


def without_weights(body: bytes) -> bytes:
    """With every `data` string emptied."""
    parts, copied = [], 0
    for start, end in _data_spans(body):
        parts.append(body[copied:start])
        copied = end
    return b"".join([*parts, body[copied:]])


def _data_spans(body: bytes) -> Iterator[tuple[int, int]]:
    """Where each `data` string starts, and where the next quote is."""
    end = 0
    while found := _DATA_KEY.search(body, end):
        end = max(body.find(b'"', found.end()), found.end())
        yield found.end(), end
