"""Attr entries that are a head and then a tensor's raw elements, as most constants are.

Constants rarely repeat, but their heads do. An entry that starts with the head for its dtype and
shape needs only its elements converted.
"""

from typing import NamedTuple

import numpy as np

from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.dtypes import DType
from graphdef_ir.converter.ir.values.elements import read_elements, write_elements
from graphdef_ir.converter.ir.values.shapes import read_shape
from graphdef_ir.converter.ir.values.storage import raw_head, usual_storage
from graphdef_ir.converter.ir.values.tensors import MAX_VALUES, element_count
from graphdef_ir.converter.protos import wire
from graphdef_ir.converter.protos.messages import Proto
from graphdef_ir.schemas.values import Element, Tensor

_KEY, _VALUE, _TENSOR = 1, 2, 8


class Layout(NamedTuple):
    key: str
    dtype: DType
    shape: list[int]
    elements: int
    head: bytes
    size: int
    """Of the whole entry."""

    def tensor(self, entry: bytes) -> Tensor:
        """A small one is still without its `values`."""
        data = entry[len(self.head) :] if self.elements > MAX_VALUES else None
        return Tensor(dtype=self.dtype.name, shape=self.shape, data=data)

    def values(self, entries: list[bytes]) -> list[list[Element]]:
        """Those of each entry. Most of the time goes to a call, and little to its elements."""
        start, count = len(self.head), self.elements
        raw = b"".join([entry[start:] for entry in entries])
        values = read_elements(self.dtype, np.frombuffer(raw, self.dtype.array))
        return [values[at : at + count] for at in range(0, len(values), count)]

    def write(self, values: list[Element]) -> bytes:
        return self.head + write_elements(self.dtype, values).tobytes()


def layout_of_entry(entry: Proto) -> Layout | None:
    """The layout that a parsed attr entry has, if it is stored in the usual way."""
    if not entry.value.HasField("tensor"):
        return None
    dtype, shape = entry.value.tensor.dtype, read_shape(entry.value.tensor.tensor_shape)
    if shape == "unknown":
        return None
    return layout_of(entry.key, Tensor(dtype=dtypes.dtype_name(dtype), shape=shape))


def layout_of(key: str, tensor: Tensor) -> Layout | None:
    """Return the layout of a tensor that is stored in full and in the usual way."""
    dtype, count = dtypes.BY_NAME.get(tensor.dtype), element_count(tensor.shape)
    # Narrow dtypes have bits that no value shows.
    if dtype is None or dtype.bits < 8 or not count:
        return None
    head = raw_head(dtype, tensor.shape, usual_storage(dtype, count), count)
    if head is None:
        return None
    raw = count * dtype.array.itemsize
    head = wire.header(_TENSOR, len(head) + raw) + head
    head = wire.frame(_KEY, key.encode()) + wire.header(_VALUE, len(head) + raw) + head
    return Layout(key, dtype, tensor.shape, count, head, len(head) + raw)
