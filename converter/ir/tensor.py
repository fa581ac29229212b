"""Tensors as numpy arrays. Nothing is decoded or read until the array is asked for."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array, read_elements
from graphdef_ir.converter.ir.values.numbers import NoReadableForm
from graphdef_ir.converter.ir.values.tensors import (
    MAX_VALUES,
    Weights,
    element_count,
    expand,
    given_elements,
)
from graphdef_ir.schemas.values import Tensor


class LazyTensor:
    """A constant's value. `weights` holds what is detached, and may read it only when asked."""

    __slots__ = "_small", "record", "size", "weights"

    def __init__(self, record: Tensor, weights: Weights) -> None:
        self.record, self.weights = record, weights
        self.size = element_count(record.shape) or 0
        """The number of elements. A `fill` makes it large at no cost, so look before `numpy`."""
        self._small: Array | None = None

    @property
    def is_available(self) -> bool:
        return self.record.detached is None or self.record.detached.lower() in self.weights

    def with_shape(self, shape: list[int]) -> "LazyTensor":
        return LazyTensor(replace(self.record, shape=shape), self.weights)

    def numpy(self) -> Array:
        """A read-only array, of `bytes` for strings. A `Fault` says why there is none."""
        if self._small is not None:
            return self._small
        dtype, count, array = given_elements(self.record, self.weights)
        array = expand(array, count)
        if dtype.family == "bool":
            array = array != 0
        elif dtype.family == "int" and (unused := max(8 - dtype.bits, 0)):
            array = array << unused >> unused
        array = array.reshape(self.record.shape)
        array.flags.writeable = False
        # A large array is either a view of bytes, which costs nothing, or too large to keep.
        self._small = array if count <= MAX_VALUES else None
        return array


def tensor_of(given: Any, dtype_name: str | None = None) -> Tensor:
    """The record of an array, converted to `dtype_name` if that is given."""
    array = np.asarray(given, object if dtype_name == "string" else None)
    dtype = dtypes.BY_NAME[dtype_name] if dtype_name else _dtype_of(array)
    tensor, flat = Tensor(dtype=dtype.name, shape=list(array.shape)), array.reshape(-1)
    if dtype.family == "string":
        flat = np.array([s.encode() if isinstance(s, str) else s for s in flat.tolist()], object)
    else:
        flat = np.ascontiguousarray(flat.astype(dtype.array, copy=False))
    try:
        if dtype.family == "string" or flat.size <= MAX_VALUES:
            tensor.values = read_elements(dtype, flat)
    except NoReadableForm:
        pass  # A NaN with a payload survives only as bytes.
    if tensor.values is None:
        tensor.data = flat.tobytes()
    return tensor


def _dtype_of(array: Array) -> dtypes.DType:
    if array.dtype.kind in "OSUb":
        return dtypes.BY_NAME["bool" if array.dtype.kind == "b" else "string"]
    if dtype := dtypes.BY_NAME.get(dtypes.numpy_name(array.dtype)):
        return dtype
    raise Fault("unknown-dtype", f"TensorFlow has no dtype for numpy's {array.dtype}.")
