"""Takes a tensor's `data` to base64 and back with pybase64, which is far faster than msgspec."""

import contextlib
from collections.abc import Iterator
from typing import Any

import msgspec
import pybase64
from msgspec.structs import replace

from graphdef_ir.schemas.values import Attrs, AttrValue, Tensor

# No JSON holds this byte: a string would have it escaped.
_MARK = b"\0"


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


class _Tensor(Tensor, kw_only=True):
    data: msgspec.Raw = msgspec.Raw(b"null")


class _AttrValue(AttrValue, kw_only=True):
    tensor: _Tensor | None = None


def decode_with_weights(text: msgspec.Raw) -> Attrs:
    """Decode the JSON of attrs. The result and the refusals are those of msgspec alone."""
    attrs: dict[str, Any] = msgspec.json.decode(text, type=dict[str, _AttrValue])
    for value in attrs.values():
        value.__class__ = AttrValue
        if tensor := value.tensor:
            tensor.data, tensor.__class__ = _decoded(memoryview(tensor.data)), Tensor
    return attrs


def _decoded(text: memoryview) -> bytes | None:
    if text[0] == ord('"'):
        with contextlib.suppress(ValueError):
            return pybase64.b64decode(text[1:-1], validate=True)
    # It may still be sound: null, or a string with an escape such as `\/`.
    data: bytes | None = msgspec.json.decode(text, type=bytes | None)
    return data
