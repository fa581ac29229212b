"""What all kernels have in common."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.values.dtypes import numpy_name
from graphdef_ir.converter.ir.values.elements import Array

WIDE_FLOATS = ("float32", "float64")
FLOATS = ("float16", "bfloat16", *WIDE_FLOATS)
INDEXES = ("int32", "int64")
SIGNED = ("int8", "int16", *INDEXES)
INTS = (*SIGNED, "uint8", "uint16", "uint32", "uint64")
REALS = (*FLOATS, *INTS)
NUMBERS = (*REALS, "complex64", "complex128")
ANY = (*NUMBERS, "bool", "string")
# Most of TensorFlow's kernels go at least this far, and some no further.
MAX_RANK = 5


class Unsure(Exception):
    """TensorFlow would raise an error, or its result depends on the machine."""


class TooLarge(Unsure):
    """The result would take too much memory."""


class TooSlow(Unsure):
    """The pass has used up its budget."""


class Detached(Unsure):
    """The bytes of a tensor are not in the document."""


class Call(NamedTuple):
    """One run of a kernel."""

    node: Node
    limit: int
    """How many elements a result may have."""

    def attr(self, name: str) -> Any:
        value = self.node.attr(name)
        require(value is not None)
        return value

    def reserve(self, shape: Iterable[int]) -> None:
        """Raise `TooLarge` if an array of `shape` would be. Call it before making one."""
        sizes = [*shape]
        require(all(size >= 0 for size in sizes))
        if math.prod(size or 1 for size in sizes) > self.limit:
            raise TooLarge

    def broadcast(self, *arrays: Array) -> None:
        shapes = {array.shape for array in arrays}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        require(len(shape) <= MAX_RANK)
        self.reserve(shape)


class Kernel(NamedTuple):
    compute: Callable[..., Any]
    """Takes a `Call` and the inputs, and gives an array, or a list for a list of outputs."""
    dtypes: tuple[str, ...]
    typed_input: int = 0
    """The input that has one of `dtypes`."""
    copies: bool = False
    """It only moves elements, so denormals and NaNs keep their bits."""
    flushes: bool = False
    """It is one instruction, which reads and writes a float32 or float64 denormal as zero."""
    approximate: bool = False
    """TensorFlow's last digits depend on the processor."""
    steps: bool = False
    """The last digit of an input can change the result by a whole step."""


def require(condition: object) -> None:
    if not condition:
        raise Unsure


def is_float(array: Array) -> bool:
    return numpy_name(array.dtype) in FLOATS


def integers(array: Array, *ranks: int) -> list[int]:
    """Return the elements of an input that holds sizes, axes or indexes."""
    require(numpy_name(array.dtype) in INDEXES and array.ndim in ranks)
    listed: list[int] = array.reshape(-1).tolist()
    return listed


def axis_in(axis: int, rank: int) -> int:
    require(-rank <= axis < rank)
    return axis % rank


def require_ordered(*arrays: Array) -> None:
    """Reject NaN and -0.0, for which the larger of two floats depends on the instruction."""
    for array in filter(is_float, arrays):
        require(not (np.isnan(array).any() or has_negative_zero(array)))


def has_negative_zero(array: Array) -> bool:
    return bool(np.signbit(array[array == 0]).any())
