"""Ops that make, reshape, join and cut arrays. numpy is the more lenient, hence the checks."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from graphdef_ir.converter.analysis.evaluation.kernel import (
    ANY,
    INDEXES,
    MAX_RANK,
    NUMBERS,
    REALS,
    WIDE_FLOATS,
    Call,
    Kernel,
    axis_in,
    integers,
    is_float,
    require,
)
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array


def _copying(compute: Callable[..., Any], types: tuple[str, ...] = ANY, typed: int = 0) -> Kernel:
    return Kernel(compute, types, typed, copies=True)


def _zeros(shape: Any, like: Array) -> Array:
    return np.full(shape, b"", object) if like.dtype == object else np.zeros(shape, like.dtype)


def _reshape(_: Call, x: Array, shape: Array) -> Array:
    sizes = integers(shape, 1)
    require(all(size >= -1 for size in sizes))
    return x.reshape(sizes)


def _expand_dims(_: Call, x: Array, axis: Array) -> Array:
    [position] = integers(axis, 0, 1)
    return np.expand_dims(x, axis_in(position, x.ndim + 1))


def _squeeze(call: Call, x: Array) -> Array:
    return x.squeeze(tuple({axis_in(axis, x.ndim) for axis in call.attr("squeeze_dims")}) or None)


def _transpose(_: Call, x: Array, permutation: Array) -> Array:
    axes = integers(permutation, 1)
    require(sorted(axes) == [*range(x.ndim)])
    return x.transpose(axes)


def _reverse(_: Call, x: Array, axes: Array) -> Array:
    require(x.ndim)
    return np.flip(x, tuple(axis_in(axis, x.ndim) for axis in integers(axes, 1)))


def _pack(call: Call, *parts: Array) -> Array:
    call.reserve([len(parts), *parts[0].shape])
    return np.stack(parts, call.attr("axis"))


def _unpack(call: Call, x: Array) -> list[Array]:
    rows = np.moveaxis(x, axis_in(call.attr("axis"), x.ndim), 0)
    require(len(rows) == call.attr("num"))
    return [rows[index, ...] for index in range(len(rows))]


def _concat(call: Call, axis: Array, *parts: Array) -> Array:
    require(len(parts) > 1)
    call.reserve([sum(part.size for part in parts)])
    return np.concatenate(parts, axis_in(integers(axis, 0)[0], parts[0].ndim))


def _split(call: Call, axis: Array, x: Array) -> list[Array]:
    require(call.attr("num_split") > 0)
    return np.split(x, call.attr("num_split"), axis_in(integers(axis, 0)[0], x.ndim))


def _split_v(call: Call, x: Array, given: Array, along: Array) -> list[Array]:
    sizes, axis = integers(given, 1), axis_in(integers(along, 0)[0], x.ndim)
    if -1 in sizes:
        sizes[sizes.index(-1)] = x.shape[axis] - sum(sizes) - 1
    require(len(sizes) == call.attr("num_split") and sum(sizes) == x.shape[axis])
    require(min(sizes) >= 0)
    return np.split(x, [*itertools.accumulate(sizes[:-1])], axis)


def _slice(_: Call, x: Array, begin: Array, sizes: Array) -> Array:
    index: list[Any] = []
    for full, start, size in zip(x.shape, integers(begin, 1), integers(sizes, 1), strict=True):
        end = full if size == -1 else start + size
        require(0 <= start <= end <= full)
        index.append(slice(start, end))
    return x[(*index, ...)]


def _strided_slice(call: Call, x: Array, *bounds: Array) -> Array:
    names = ("ellipsis", "new_axis", "shrink_axis", "begin", "end")
    masks = [call.attr(f"{name}_mask") for name in names]
    require(x.ndim and all(0 <= mask < 2 ** bounds[0].size for mask in masks))
    index: list[Any] = []
    for bit, (begin, end, step) in enumerate(zip(*(integers(b, 1) for b in bounds), strict=True)):
        is_ellipsis, is_new, shrinks, from_start, to_end = (mask >> bit & 1 for mask in masks)
        require(step and is_ellipsis + is_new + shrinks <= 1)
        if is_ellipsis or is_new:
            index.append(... if is_ellipsis else None)
        elif shrinks:
            require(step > 0 and not (from_start and begin))
            index.append(begin)
        else:
            require(abs(step) < 2**30)
            index.append(slice(None if from_start else begin, None if to_end else end, step))
    return x[tuple(index) if ... in index else (*index, ...)]


def _gather(call: Call, x: Array, indexes: Array, along: Array | None = None) -> Array:
    axis = axis_in(0 if along is None else integers(along, 0)[0], x.ndim)
    require(not call.node.attr("batch_dims") and indexes.dtype.name in INDEXES)
    require(((indexes >= 0) & (indexes < x.shape[axis])).all())
    shape = [*x.shape[:axis], *indexes.shape, *x.shape[axis + 1 :]]
    call.reserve(shape)
    return x.take(indexes.reshape(-1), axis).reshape(shape)


def _tile(call: Call, x: Array, multiples: Array) -> Array:
    counts = integers(multiples, 1)
    call.reserve(size * count for size, count in zip(x.shape, counts, strict=True))
    call.reserve(counts)
    return np.tile(x, counts)


def _broadcast_to(call: Call, x: Array, shape: Array) -> Array:
    call.reserve(sizes := integers(shape, 1))
    require(len(sizes) <= MAX_RANK)
    return np.broadcast_to(x, sizes)


def _fill(call: Call, shape: Array, value: Array) -> Array:
    require(not value.ndim)
    return _broadcast_to(call, value, shape)


def _pad(call: Call, x: Array, paddings: Array, value: Array | None = None) -> Array:
    amounts = integers(paddings, 2)
    require(paddings.shape == (x.ndim, 2) and all(amount >= 0 for amount in amounts))
    sides = [*zip(amounts[::2], x.shape, amounts[1::2], strict=True)]
    call.reserve(shape := [sum(side) for side in sides])
    value = _zeros((), x) if value is None else value
    require(not value.ndim)
    padded = np.broadcast_to(value, shape).copy()
    middle: list[Any] = [slice(before, before + size) for before, size, _ in sides]
    padded[(*middle, ...)] = x
    return padded


def _select(_: Call, condition: Array, x: Array, y: Array) -> Array:
    """Compute a Select. A condition that is a vector chooses whole rows."""
    require(x.shape == y.shape and condition.shape in ((), x.shape[:1], x.shape))
    return np.where(condition.reshape(condition.shape + (1,) * (x.ndim - condition.ndim)), x, y)


def _band_part(_: Call, x: Array, lower: Array, upper: Array) -> Array:
    [below], [above], (rows, columns) = integers(lower, 0), integers(upper, 0), x.shape[-2:]
    require(x.size and below <= rows and above <= columns)
    offsets = np.arange(columns) - np.arange(rows)[:, None]
    inside = ((below < 0) | (-offsets <= below)) & ((above < 0) | (offsets <= above))
    return np.where(inside, x, _zeros((), x))


def _one_hot(call: Call, indexes: Array, depth: Array, on: Array, off: Array) -> Array:
    [count], axis = integers(depth, 0), call.attr("axis")
    require(indexes.dtype.name in INDEXES and axis >= -1 and on.ndim == off.ndim == 0)
    call.reserve([*indexes.shape, count])
    return np.moveaxis(np.where(indexes[..., None] == np.arange(count), on, off), -1, axis)


def _range(call: Call, *bounds: Array) -> Array:
    """Compute a Range. Floats must be whole: releases of TensorFlow round steps differently."""
    require(all(not bound.ndim for bound in bounds))
    if is_float(bounds[0]):
        require(
            all(b == np.rint(b) and abs(b) < 2**22 and (b or not np.signbit(b)) for b in bounds)
        )
    start, limit, step = map(int, bounds)
    require(step and (limit - start) * step >= 0)
    require(abs(limit - start) + abs(step) < 2**31)
    call.reserve([len(range(start, limit, step))])
    return (start + step * np.arange(len(range(start, limit, step)))).astype(bounds[0].dtype)


def _measure(measure: Callable[[tuple[int, ...]], Any]) -> Kernel:
    def compute(call: Call, x: Array) -> Array:
        dtype = call.node.output().dtype or ""
        require(dtype in INDEXES)
        return np.array(measure(x.shape), dtypes.BY_NAME[dtype].array)

    return _copying(compute)


KERNELS = {
    "Identity": _copying(lambda _, x: x),
    "StopGradient": _copying(lambda _, x: x),
    "Snapshot": _copying(lambda _, x: x, (*NUMBERS, "bool")),
    "Shape": _measure(list),
    "Size": _measure(math.prod),
    "Rank": _measure(len),
    "Reshape": _copying(_reshape),
    "ExpandDims": _copying(_expand_dims),
    "Squeeze": _copying(_squeeze),
    "Transpose": _copying(_transpose),
    "ReverseV2": _copying(_reverse),
    "Pack": _copying(_pack),
    "Unpack": _copying(_unpack),
    "Concat": _copying(_concat, typed=1),
    "ConcatV2": _copying(lambda call, *inputs: _concat(call, inputs[-1], *inputs[:-1])),
    "Split": _copying(_split, typed=1),
    "SplitV": _copying(_split_v),
    "Slice": _copying(_slice),
    "StridedSlice": _copying(_strided_slice),
    "Gather": _copying(_gather),
    "GatherV2": _copying(_gather),
    "Tile": _copying(_tile, tuple(dtype for dtype in ANY if dtype != "uint16")),
    "BroadcastTo": _copying(_broadcast_to),
    "Fill": _copying(_fill, typed=1),
    "Pad": _copying(_pad, (*NUMBERS, "bool")),
    "PadV2": _copying(_pad),
    "Select": _copying(_select, typed=1),
    "MatrixBandPart": _copying(_band_part, (*NUMBERS, "bool")),
    "OneHot": _copying(_one_hot, typed=2),
    "ZerosLike": _copying(lambda _, x: _zeros(x.shape, x)),
    "OnesLike": _copying(lambda _, x: np.ones_like(x), (*REALS, "bool")),
    "Range": Kernel(_range, (*WIDE_FLOATS, *INDEXES), steps=True),
}
