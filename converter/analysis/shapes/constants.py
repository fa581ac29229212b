"""Between the elements of a type and numpy arrays."""

import math
from typing import Any

import numpy as np

from graphdef_ir.converter.analysis.evaluation.kernel import INDEXES, WIDE_FLOATS
from graphdef_ir.converter.analysis.shapes.dims import Dims, Symbol, known
from graphdef_ir.converter.analysis.shapes.types import MAX_ELEMENTS, Element, Type, informative
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array

_RANGES = {
    "bool": (0, 1),
    **{f"int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": (0, 2**bits - 1) for bits in (8, 16, 32)},
}
TRACKED_TYPES = {*WIDE_FLOATS, *_RANGES}
_MAX_RANK = 16
_SMALLEST_NORMAL = 2.0**-126


def is_small(shape: Dims | None) -> bool:
    """Whether the elements of such a tensor are followed."""
    if shape is None or len(shape) > _MAX_RANK:
        return False
    count = 1
    for dim in shape:
        if not isinstance(dim, int):
            return False
        count *= max(dim, 1)
    return count <= MAX_ELEMENTS


def as_objects(type: Type) -> Array | None:
    """Return the elements of `type`, known or not, as an array for numpy to move around."""
    if not is_small(type.shape):
        return None
    sizes = _sizes(type.shape)
    return np.array(type.elements or [None] * math.prod(sizes), object).reshape(sizes)


def as_numbers(type: Type, dtype: str | None) -> Array | None:
    """Return the elements of `type` as an array of `dtype`, or None unless all are known."""
    elements, shape = type.elements, type.shape
    if dtype not in TRACKED_TYPES or not is_small(shape):
        return None
    if 0 in (shape or ()):
        elements = ()
    if elements is None or any(e is None or isinstance(e, Symbol) for e in elements):
        return None
    kind = bool if dtype == "bool" else dtypes.BY_NAME[dtype].array
    return np.array(elements, kind).reshape(_sizes(shape))


def holding(shape: Dims | None, elements: Any, dtype: str | None) -> Type:
    """The type with these elements, which may be an array or one for all.

    An integer that its dtype cannot hold is left unknown.
    """
    if dtype not in TRACKED_TYPES or not is_small(shape):
        return Type(shape)
    flat = np.asarray(elements, object).ravel().tolist()
    count = math.prod(_sizes(shape))
    if len(flat) not in (1, count):
        return Type(shape)
    if dtype in WIDE_FLOATS:
        kept = [_comparable(element) for element in flat]
    else:
        (low, high), is_index = _RANGES[dtype], dtype in INDEXES
        kept = [
            int(e) if isinstance(e, int) and low <= e <= high else
            e if is_index and isinstance(e, Symbol) else None
            for e in flat
        ]  # fmt: skip
    return Type(shape, informative(tuple(kept if len(kept) == count else kept * count)))


def _sizes(shape: Dims | None) -> list[int]:
    return [known(dim) or 0 for dim in shape or ()]


def _comparable(number: object) -> Element:
    """`==` is wrong about NaN and -0.0, and TensorFlow takes the tiniest floats for zero."""
    if not isinstance(number, float):
        return None
    is_zero = number == 0 and math.copysign(1, number) > 0
    return number if is_zero or _SMALLEST_NORMAL <= abs(number) < math.inf else None
