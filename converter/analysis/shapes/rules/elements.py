"""The elements of small tensors, through the ops that compute shapes. Some may be unknown."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from graphdef_ir.converter.analysis.evaluation.kernel import WIDE_FLOATS
from graphdef_ir.converter.analysis.shapes import dims
from graphdef_ir.converter.analysis.shapes.constants import as_objects
from graphdef_ir.converter.analysis.shapes.context import RuleContext
from graphdef_ir.converter.analysis.shapes.dims import Dim, Symbol
from graphdef_ir.converter.analysis.shapes.registry import evaluator
from graphdef_ir.converter.analysis.shapes.rules.array_slices import split_sizes, strided_spans
from graphdef_ir.converter.ir.values.elements import Array

Binary = Callable[[Dim, Dim], Dim]


def _arrays(c: RuleContext, indices: range | None = None) -> list[Array]:
    """Empty unless all of these inputs, by default all there are, are small."""
    types = c.types if indices is None else [c.types[index] for index in indices]
    arrays = [array for array in map(as_objects, types) if array is not None]
    return arrays if len(arrays) == len(types) else []


def _moving(ops: str, move: Callable[..., Any], source: int = 0) -> None:
    """For an op that moves the elements of one input, as its other inputs say."""

    @evaluator(ops)
    def evaluate(c: RuleContext) -> Any:
        array = as_objects(c.types[source])
        others = [c.constant(index) for index in range(len(c.types)) if index != source]
        if array is None or any(other is None for other in others):
            return None
        return move(c, array, *others)


def _take(c: RuleContext, array: Array, indices: Array, axis: Any = 0) -> Any:
    is_inside = ((indices >= 0) & (indices < array.shape[axis])).all()
    return np.take(array, indices, int(axis)) if is_inside and not c.attr("batch_dims") else None


def _slice(c: RuleContext, array: Array, starts: Array, sizes: Array) -> Any:
    pairs = zip(starts.tolist(), sizes.tolist(), strict=True)
    return array[tuple(slice(start, None if size < 0 else start + size) for start, size in pairs)]


def _strided(c: RuleContext, array: Array, *_: Array) -> Any:
    spans = strided_spans(c, array.ndim) or ()
    key: Any = tuple(s.start if s.is_index else s.as_slice() for s in spans if s is not None)
    return array[key]


def _split(c: RuleContext, array: Array, _: Array, axis: Array) -> Any:
    sizes: Any = split_sizes(c, array.shape[axis])
    return np.split(array, np.cumsum(sizes)[:-1], int(axis))


def _pad(c: RuleContext, array: Array, margins: Array) -> Any:
    zero = 0.0 if c.attr("T") in WIDE_FLOATS else 0
    padded = np.full(array.shape + margins.sum(1), zero, object)
    padded[tuple(map(slice, margins[:, 0], margins[:, 0] + array.shape))] = array
    return padded


def _reduction(ops: str, combine: Binary, start: int | None = None) -> None:
    def reduce(c: RuleContext, array: Array, axes: Array) -> Any:
        if c.attr("T") in WIDE_FLOATS or not array.ndim or (start is None and not array.size):
            return None
        gone = sorted({axis % array.ndim for axis in axes.ravel().tolist()})
        rows = np.moveaxis(array, gone, range(len(gone)))
        rows = rows.reshape(int(np.prod(rows.shape[: len(gone)])), *rows.shape[len(gone) :])
        first = () if start is None else (start,)
        return functools.reduce(np.frompyfunc(combine, 2, 1), rows, *first)

    _moving(ops, reduce)


def _elementwise(ops: str, on_sizes: Callable[..., Dim] | None, on_floats: Any = None) -> None:
    @evaluator(ops)
    def evaluate(c: RuleContext) -> Any:
        if c.attr("T") not in WIDE_FLOATS:
            # Equal may give one False for shapes that do not broadcast.
            arrays = _arrays(c) if c.attr("incompatible_shape_error") is not False else []
            return np.frompyfunc(on_sizes, len(arrays), 1)(*arrays) if arrays and on_sizes else None
        if on_floats is None or not all(type.elements for type in c.types):
            return None
        numbers = [c.constant(index) for index in range(len(c.types))]
        with np.errstate(all="ignore"):
            return None if any(n is None for n in numbers) else np.asarray(on_floats(*numbers))


def _numbers_only(function: Callable[..., int]) -> Callable[..., Dim]:
    return lambda *args: function(*args) if all(isinstance(a, int) for a in args) else None


def _floor_divide(one: Dim, other: Dim) -> Dim:
    if isinstance(one, int) and isinstance(other, int) and other:
        return one // other
    return dims.quotient(one, other)


def _truncating_divide(one: Dim, other: Dim) -> Dim:
    if isinstance(one, int) and isinstance(other, int) and (one < 0) != (other < 0):
        return dims.multiply(-1, _floor_divide(abs(one), abs(other)))
    return _floor_divide(one, other)


def _remainder(divide: Binary) -> Binary:
    return lambda one, other: dims.subtract(one, dims.multiply(divide(one, other), other))


def _less(one: Dim, other: Dim) -> Dim:
    if isinstance(one, int) and isinstance(other, int):
        return int(one < other)
    if isinstance(one, Symbol) and (one == other or (isinstance(other, int) and other <= 0)):
        return 0
    return 1 if isinstance(one, int) and one < 0 and other is not None else None


def _equal(one: Dim, other: Dim) -> Dim:
    if one is not None and one == other:
        return 1
    return 0 if _less(one, other) or _less(other, one) else None


def _not(truth: Dim) -> Dim:
    return dims.subtract(1, truth)


def _and(one: Dim, other: Dim) -> Dim:
    return dims.multiply(one, other)


def _or(one: Dim, other: Dim) -> Dim:
    return _not(_and(_not(one), _not(other)))


def _select(truth: Dim, one: Dim, other: Dim) -> Dim:
    return one if truth == 1 or one == other else other if truth == 0 else None


def _maximum(one: Dim, other: Dim) -> Dim:
    return one if _less(one, other) == 0 else other if _less(other, one) == 0 else None


def _minimum(one: Dim, other: Dim) -> Dim:
    return other if _less(one, other) == 0 else one if _less(other, one) == 0 else None


_moving("Gather GatherV2", _take)
_moving("Slice", _slice)
_moving("StridedSlice", _strided)
_moving("SplitV", _split)
_moving("Split", lambda c, array, axis: np.split(array, c.output_count, int(axis)), source=1)
_moving("Unpack", lambda c, array: list(np.moveaxis(array, c.attr("axis"), 0)))
_moving("Transpose", lambda c, array, order: array.transpose(order.tolist()))
_moving("ReverseV2", lambda c, array, axes: np.flip(array, axes.tolist()))
_moving("Tile", lambda c, array, times: np.tile(array, times.tolist()))
_moving("BroadcastTo", lambda c, array, shape: np.broadcast_to(array, shape.tolist()))
_moving("Fill", lambda c, array, shape: array, source=1)
_moving("Pad", _pad)
_moving("DynamicPartition", lambda c, array, to: [array[to == n] for n in range(c.output_count)])

_reduction("Prod", dims.multiply, 1)
_reduction("Sum", dims.add, 0)
_reduction("Max", _maximum)
_reduction("Min", _minimum)
_reduction("All", _and, 1)
_reduction("Any", _or, 0)

_elementwise("Add AddV2", dims.add, np.add)
_elementwise("Sub", dims.subtract, np.subtract)
_elementwise("Mul", dims.multiply, np.multiply)
_elementwise("Div TruncateDiv", _truncating_divide)
_elementwise("RealDiv", None, np.divide)
_elementwise("FloorDiv", _floor_divide)
_elementwise("FloorMod", _remainder(_floor_divide))
_elementwise("Mod TruncateMod", _remainder(_truncating_divide))
_elementwise("Neg", _numbers_only(operator.neg), np.negative)
_elementwise("Abs", lambda size: abs(size) if isinstance(size, int) else size, np.abs)
_elementwise("Square", lambda size: dims.multiply(size, size), np.square)
_elementwise("Floor", None, np.floor)
_elementwise("Ceil", None, np.ceil)
_elementwise("Maximum", _maximum, np.maximum)
_elementwise("Minimum", _minimum, np.minimum)
_elementwise("Equal", _equal)
_elementwise("NotEqual", lambda one, other: _not(_equal(one, other)))
_elementwise("Less", _less)
_elementwise("Greater", lambda one, other: _less(other, one))
_elementwise("LessEqual", lambda one, other: _not(_less(other, one)))
_elementwise("GreaterEqual", lambda one, other: _not(_less(one, other)))
_elementwise("LogicalAnd", _and)
_elementwise("LogicalOr", _or)
_elementwise("LogicalNot", _not)


@evaluator("Select SelectV2")
def select(c: RuleContext) -> Any:
    arrays = _arrays(c)
    # The first version lines a vector up with the first axis, and not with the last.
    if not arrays or (c.node.op == "Select" and 0 < arrays[0].ndim < arrays[1].ndim):
        return None
    return np.frompyfunc(_select, 3, 1)(*arrays)


@evaluator("Cast")
def cast(c: RuleContext) -> Any:
    source, target = c.attr("SrcT"), c.attr("DstT")
    if target != "bool" and source not in WIDE_FLOATS and target not in WIDE_FLOATS:
        return as_objects(c.types[0])
    numbers = c.constant(0)
    if numbers is None or c.attr("Truncate"):
        return None
    if target == "bool" or target in WIDE_FLOATS:
        with np.errstate(all="ignore"):
            return numbers.astype(target)
    return np.frompyfunc(int, 1, 1)(numbers) if np.isfinite(numbers).all() else None


@evaluator("Pack")
def pack(c: RuleContext) -> Any:
    shape = next(type.shape for type in c.types if type.elements)
    arrays: Any = [as_objects(type._replace(shape=shape)) for type in c.types]
    return np.stack(arrays, c.attr("axis"))


@evaluator("Concat ConcatV2")
def concatenate(c: RuleContext) -> Any:
    arrays, axis = _arrays(c, c.indices("values")), c.integer(0 if c.node.op == "Concat" else -1)
    return np.concatenate(arrays, axis) if arrays and axis is not None else None


@evaluator("Range")
def number_range(c: RuleContext) -> Any:
    bounds = [bound for bound in map(c.integer, range(3)) if bound is not None]
    return np.array(range(*bounds), object) if len(bounds) == 3 else None


@evaluator("InvertPermutation")
def invert_permutation(c: RuleContext) -> Any:
    order = c.integers(0)
    return np.argsort(order) if order and sorted(order) == [*range(len(order))] else None


@evaluator("ListDiff")
def list_diff(c: RuleContext) -> Any:
    values, removed = c.integers(0), c.integers(1)
    if values is None or removed is None or c.attr("T") != c.attr("out_idx"):
        return None
    kept = [at for at, value in enumerate(values) if value not in removed]
    return [np.array(values)[kept], np.array(kept)]


@evaluator("DynamicStitch")
def dynamic_stitch(c: RuleContext) -> Any:
    arrays, rows = _arrays(c), dict[int, Any]()
    half = len(arrays) // 2
    for indices, data in zip(arrays[:half], arrays[half:], strict=True):
        if indices.shape != data.shape:
            return None
        rows.update(zip(indices.ravel().tolist(), data.ravel().tolist(), strict=True))
    return np.array([rows.get(row) for row in range(max(rows) + 1)], object) if rows else None
