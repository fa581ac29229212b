"""Respells the ops that TensorFlow.js gets wrong when a tensor has no elements.

A node is left alone where its shapes show that this cannot happen.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.rewrite.builder import Builder
from graphdef_ir.converter.targets.tfjs.checks.narrowing import FLOATS
from graphdef_ir.converter.targets.tfjs.inferred import constant_of, shape_of, type_of

_OF_NO_FLOATS = {"Max": -math.inf, "Min": math.inf, "Mean": math.nan}
_STORED_INTEGERS = {"int8": "int8", "uint8": "uint8", "int32": "int32", "int64": "int32"}


def _reduction(b: Builder, x: Value, reduced: Value) -> None:
    """Give TensorFlow's result for no elements: the kernel reads an element that is not there."""
    shape, axes = shape_of(x), constant_of(reduced)
    if shape and axes is not None:
        shape = [shape[axis % len(shape)] for axis in axes.flat]
    neutral = _reduction_of_nothing(b.node.op, str(x.dtype))
    if neutral is not None and _may_be_empty(shape):
        b.become("SelectV2", b.Greater(b.Size(x), 0), b.copy(), neutral)


def _reduction_of_nothing(op: str, dtype: str) -> float | None:
    if op == "All":
        return True
    if dtype in FLOATS:
        return _OF_NO_FLOATS[op]
    if op == "Mean" or dtype not in _STORED_INTEGERS:
        return None
    limits = np.iinfo(_STORED_INTEGERS[dtype])
    return limits.min if op == "Max" else limits.max


def _broadcast_to(b: Builder, _: Value, shape: Value) -> None:
    """Cut the result to size: the kernel does not shrink an axis from 1 to 0."""
    sizes = type_of(shape).elements
    if sizes is None or not all(_is_above(size, 0) for size in sizes):
        b.become("Reshape", _flat_prefix(b, b.copy(), shape), shape)


def _select(b: Builder, condition: Value, chosen: Value, other: Value) -> None:
    """Cut the result to size: it has the shape to which BroadcastTo brings the first choice."""
    if any(_may_shrink(type_of(chosen).shape, type_of(v).shape) for v in (condition, other)):
        shape = b.Shape(chosen)
        for operand in (condition, other):
            shape = b.BroadcastArgs(shape, b.Shape(operand))
        b.become("Reshape", _flat_prefix(b, b.copy(), shape), shape)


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


def _may_be_empty(shape: list[int] | None) -> bool:
    return shape is None or any(size <= 0 for size in shape)


def _is_above(size: object, bound: int) -> bool:
    return isinstance(size, int) and size > bound


def _flat_prefix(b: Builder, x: Value, shape: Value) -> Value:
    """Return a vector of as many of the first elements of `x` as `shape` holds."""
    count = b.Prod(b.cast(shape, "int32"), 0)
    return b.Slice(b.Reshape(x, [-1]), [0], b.Pack(count))


def _lookup(b: Builder, table: Value, keys: Value, default: Value) -> None:
    """Restore the shape of the keys: the kernel gives a vector, and throws for no keys."""
    if _may_be_empty(shape_of(keys)):
        spare = [""] if keys.dtype == "string" else [0]
        padded, shape = b.ConcatV2(b.Reshape(keys, [-1]), spare, 0), b.Shape(keys)
        b.become("Reshape", _flat_prefix(b, b.copy(table, padded, default), shape), shape)
    elif len(shape_of(keys) or ()) != 1:
        b.become("Reshape", b.copy(), b.Shape(keys))


def _reshape(b: Builder, x: Value, shape: Value) -> None:
    """Compute a -1 that stands beside a 0: the kernel throws, and TensorFlow ignores the zeros."""
    if 0 in (sizes := type_of(shape).elements or ()) and not all(_is_above(n, -1) for n in sizes):
        shape = b.cast(shape, "int32")
        given, wanted = (b.Prod(b.Maximum(v, 1), 0) for v in (b.Shape(x), shape))
        b.become("Reshape", x, b.SelectV2(b.Less(shape, 0), b.FloorDiv(given, wanted), shape))


def _strided_slice(b: Builder, x: Value, begin: Value, end: Value, strides: Value) -> None:
    """Move an end that lies before its begin up to the begin: the kernel throws for it."""
    if not (spec := shape_of(begin) or shape_of(end) or shape_of(strides)) or spec[0] < 0:
        return
    axes = {at: axis for at, axis in _ranges(b, spec[0]) if _may_be_reversed(b, at, axis)}
    if not axes:
        return
    from_start = b.FloorMod([axes.get(at, 0) for at in range(spec[0])], b.Rank(x))
    sizes = b.GatherV2(b.Shape(x), from_start, 0)
    first, last = (_counted_from_start(b, bound, sizes) for bound in (begin, end))
    is_forwards = b.LogicalAnd([at in axes for at in range(spec[0])], b.Greater(strides, 0))
    is_reversed = b.LogicalAnd(is_forwards, b.Less(last, first))
    b.node.set_input(2, b.SelectV2(is_reversed, begin, end))


def _ranges(b: Builder, length: int) -> Iterator[tuple[int, int]]:
    """Yield the position and the axis of each `a:b`. After an ellipsis, axes are negative."""
    attr = b.node.attr
    taking = [at for at in range(length) if not (attr("new_axis_mask") >> at) & 1]
    others = attr("begin_mask") | attr("end_mask") | attr("shrink_axis_mask")
    offset = 0
    for axis, at in enumerate(taking):
        if (attr("ellipsis_mask") >> at) & 1:
            offset = len(taking)
        elif not (others >> at) & 1:
            yield at, axis - offset


def _may_be_reversed(b: Builder, at: int, axis: int) -> bool:
    begin, end, stride = (
        known.elements[at] if known.elements and at < len(known.elements) else None
        for known in map(type_of, b.node.inputs[1:])
    )
    if begin == 0 or (isinstance(stride, int) and stride != 1):
        return False
    if not (isinstance(begin, int) and isinstance(end, int)):
        return True
    if (begin < 0) == (end < 0):
        return end < begin
    shape = shape_of(b.node.inputs[0]) or []
    size = shape[axis] if -len(shape) <= axis < len(shape) else -1
    return size < 0 or end + size * (end < 0) < begin + size * (begin < 0)


def _counted_from_start(b: Builder, bound: Value, sizes: Value) -> Value:
    bound = b.cast(bound, "int32")
    return b.SelectV2(b.Less(bound, 0), b.AddV2(bound, sizes), bound)


def _pad(b: Builder, x: Value, *_: Value) -> None:
    """Skip the padding of a scalar, for which the kernel throws."""
    if shape_of(x) == []:
        b.become("Identity", x)


SPELLINGS: dict[str, Callable[..., None]] = {
    **dict.fromkeys(("All", "Max", "Mean", "Min"), _reduction),
    **dict.fromkeys(("LookupTableFind", "LookupTableFindV2"), _lookup),
    **dict.fromkeys(("Pad", "PadV2"), _pad),
    "BroadcastTo": _broadcast_to,
    "Reshape": _reshape,
    "SelectV2": _select,
    "StridedSlice": _strided_slice,
}
