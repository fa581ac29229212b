"""Respells the ops that TensorFlow.js gets wrong when a tensor has no elements.

A node is left alone where its shapes show that this cannot happen.
"""

import math
from collections.abc import Iterator

import numpy as np

from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.targets.tfjs.checks.narrowing import FLOATS
from graphdef_ir.converter.targets.tfjs.legalize.site import Site, Spellings, may_be_empty

_OF_NO_FLOATS = {"Max": -math.inf, "Min": math.inf, "Mean": math.nan}
_STORED_INTEGERS = {"int8": "int8", "uint8": "uint8", "int32": "int32", "int64": "int32"}


def _reduction(site: Site, x: Value, _: Value) -> None:
    """Give TensorFlow's result for no elements: the kernel reads an element that is not there."""
    shape, axes = site.shapes[0], site.constants[1]
    if shape and axes is not None:
        shape = [shape[axis % len(shape)] for axis in axes.flat]
    neutral = _reduction_of_nothing(site.node.op, str(x.dtype))
    if neutral is not None and may_be_empty(shape):
        has_elements = site.add("Greater", site.add("Size", x), site.constant(0))
        site.node.become("SelectV2", [has_elements, site.copy(), site.constant(neutral, x.dtype)])


def _reduction_of_nothing(op: str, dtype: str) -> float | None:
    if op == "All":
        return True
    if dtype in FLOATS:
        return _OF_NO_FLOATS[op]
    if op == "Mean" or dtype not in _STORED_INTEGERS:
        return None
    limits = np.iinfo(_STORED_INTEGERS[dtype])
    return limits.min if op == "Max" else limits.max


def _broadcast_to(site: Site, _: Value, shape: Value) -> None:
    """Cut the result to size: the kernel does not shrink an axis from 1 to 0."""
    sizes = site.types[1].elements
    if sizes is None or not all(isinstance(size, int) and size > 0 for size in sizes):
        site.node.become("Reshape", [_flat_prefix(site, site.copy(), shape), shape])


def _select(site: Site, condition: Value, chosen: Value, other: Value) -> None:
    """Cut the result to size: it has the shape to which BroadcastTo brings the first choice."""
    own = site.types[1].shape
    if any(_may_shrink(own, site.types[index].shape) for index in (0, 2)):
        shape = site.add("Shape", chosen)
        for operand in (condition, other):
            shape = site.add("BroadcastArgs", shape, site.add("Shape", operand))
        site.node.become("Reshape", [_flat_prefix(site, site.copy(), shape), shape])


def _may_shrink(own: tuple[object, ...] | None, other: tuple[object, ...] | None) -> bool:
    """Return whether a broadcast may take an axis from 1 to 0, and repeat no other axis."""
    if own is None or other is None:
        return other != ()
    pairs = [*zip([*own[::-1], *[1] * len(other)], other[::-1], strict=False)]
    if any(size == 1 and _is_above(wanted, 1) for size, wanted in pairs):
        return False
    return any(
        not (_is_above(size, 1) or _is_above(wanted, 0) or (size is not None and size == wanted))
        for size, wanted in pairs
    )


def _is_above(size: object, bound: int) -> bool:
    return isinstance(size, int) and size > bound


def _flat_prefix(site: Site, x: Value, shape: Value) -> Value:
    """Return a vector of as many of the first elements of `x` as `shape` holds."""
    count = site.add("Prod", site.cast(shape, "int32"), site.constant(0))
    flat = site.add("Reshape", x, site.constant([-1]))
    return site.add("Slice", flat, site.constant([0]), site.add("Pack", count))


def _lookup(site: Site, table: Value, keys: Value, default: Value) -> None:
    """Restore the shape of the keys: the kernel gives a vector, and throws for no keys."""
    if may_be_empty(site.shapes[1]):
        flat = site.add("Reshape", keys, site.constant([-1]))
        padded = site.add(
            "ConcatV2", flat, site.add("Pack", site.zero(keys.dtype)), site.constant(0)
        )
        shape = site.add("Shape", keys)
        found = _flat_prefix(site, site.copy(table, padded, default), shape)
        site.node.become("Reshape", [found, shape])
    elif len(site.shapes[1] or ()) != 1:
        site.node.become("Reshape", [site.copy(), site.add("Shape", keys)])


def _strided_slice(site: Site, x: Value, begin: Value, end: Value, strides: Value) -> None:
    """Move an end that lies before its begin up to the begin: the kernel throws for it."""
    if not (spec := site.shapes[1] or site.shapes[2] or site.shapes[3]) or spec[0] < 0:
        return
    axes = {at: axis for at, axis in _ranges(site, spec[0]) if _may_be_reversed(site, at, axis)}
    if not axes:
        return
    every = site.constant([axes.get(at, 0) for at in range(spec[0])])
    from_start = site.add("FloorMod", every, site.add("Rank", x))
    sizes = site.add("GatherV2", site.add("Shape", x), from_start, site.constant(0))
    first, last = (_counted_from_start(site, bound, sizes) for bound in (begin, end))
    is_forwards = site.add(
        "LogicalAnd",
        site.constant([at in axes for at in range(spec[0])], "bool"),
        site.add("Greater", strides, site.zero(strides.dtype)),
    )
    is_reversed = site.add("LogicalAnd", is_forwards, site.add("Less", last, first))
    site.node.set_input(2, site.add("SelectV2", is_reversed, begin, end))


def _ranges(site: Site, length: int) -> Iterator[tuple[int, int]]:
    """Yield the position and the axis of each `a:b`. After an ellipsis, axes are negative."""
    attr = site.node.attr
    taking = [at for at in range(length) if not (attr("new_axis_mask") >> at) & 1]
    others = attr("begin_mask") | attr("end_mask") | attr("shrink_axis_mask")
    offset = 0
    for axis, at in enumerate(taking):
        if (attr("ellipsis_mask") >> at) & 1:
            offset = len(taking)
        elif not (others >> at) & 1:
            yield at, axis - offset


def _may_be_reversed(site: Site, at: int, axis: int) -> bool:
    begin, end, stride = (
        known.elements[at] if known.elements and at < len(known.elements) else None
        for known in site.types[1:]
    )
    if begin == 0 or (isinstance(stride, int) and stride != 1):
        return False
    if not (isinstance(begin, int) and isinstance(end, int)):
        return True
    if (begin < 0) == (end < 0):
        return end < begin
    shape = site.shapes[0] or []
    size = shape[axis] if -len(shape) <= axis < len(shape) else -1
    return size < 0 or end + size * (end < 0) < begin + size * (begin < 0)


def _counted_from_start(site: Site, bound: Value, sizes: Value) -> Value:
    bound = site.cast(bound, "int32")
    is_negative = site.add("Less", bound, site.constant(0))
    return site.add("SelectV2", is_negative, site.add("AddV2", bound, sizes), bound)


def _pad(site: Site, x: Value, *_: Value) -> None:
    """Skip the padding of a scalar, for which the kernel throws."""
    if site.shapes[0] == []:
        site.node.become("Identity", [x])


SPELLINGS: Spellings = {
    **dict.fromkeys(("All", "Max", "Mean", "Min"), _reduction),
    **dict.fromkeys(("LookupTableFind", "LookupTableFindV2"), _lookup),
    **dict.fromkeys(("Pad", "PadV2"), _pad),
    "BroadcastTo": _broadcast_to,
    "SelectV2": _select,
    "StridedSlice": _strided_slice,
}
