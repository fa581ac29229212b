"""Reductions, ArgMax and cumulative ops."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.targets.onnx.builder import Builder, Operand
from graphdef_ir.converter.targets.onnx.graph import Op, Tensor
from graphdef_ir.converter.targets.onnx.indices import (
    END,
    cut,
    filled,
    move_axis,
    one_int,
    product,
    repeat,
    size,
)
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers

# ONNX Runtime sums integers as float64, in which 2**31 digits of this base add up exactly.
_BASE = 2**22
_MAX_UNROLLED = 8


def total(b: Builder, x: Tensor, axes: Operand, keep: bool = False) -> Tensor:
    """The sum over `axes`. That of integers is exact, and wraps around as in TensorFlow."""
    if x.is_float:
        return _reduce(b, "ReduceSum", x, axes, keep)
    rest, sums = b.cast(x, "int64"), []
    for _ in range((_significant_bytes(x) - 1) // 3):
        digit = b.Mod(rest, _BASE)
        sums.append(_reduce(b, "ReduceSum", replace(digit, shape=x.shape), axes, keep))
        rest = b.Div(b.Sub(rest, digit), _BASE)
    result = _reduce(b, "ReduceSum", replace(rest, shape=x.shape), axes, keep)
    for digits in reversed(sums):
        result = b.Add(b.Mul(result, _BASE), digits)
    return b.cast(result, x.dtype)


def extreme(b: Builder, which: str, x: Tensor, axes: Operand, keep: bool = False) -> Tensor:
    """The "Max" or "Min" over `axes`. It is NaN wherever an element is, as in TensorFlow."""
    if x.dtype in ("int16", "uint16", "uint32"):
        # The extreme of nothing must be that of this dtype, and not that of a wider one.
        limits = np.iinfo(x.dtype)
        wide = extreme(b, which, b.cast(x, "int64"), axes, keep)
        wide = b.Where(b.Less(wide, limits.min), limits.min, wide)
        return b.cast(b.Where(b.Greater(wide, limits.max), limits.max, wide), x.dtype)
    result = _reduce(b, f"Reduce{which}", x, axes, keep)
    if not x.is_float:
        return result
    norm = _reduce(b, "ReduceL1", x, axes, keep)
    return b.Where(b.Equal(norm, norm), result, norm)


@lowers("Sum")
def sum_(b: Builder, x: Tensor, axes: Tensor, *, keep_dims: bool) -> Tensor:
    return total(b, x, axes, keep_dims)


@lowers("Max", "Min", "Any", "All")
def max_or_min(b: NodeBuilder, x: Tensor, axes: Tensor, *, keep_dims: bool) -> Tensor:
    return extreme(b, "Max" if b.node.op in ("Max", "Any") else "Min", x, axes, keep_dims)


@lowers("Mean")
def mean(b: Builder, x: Tensor, axes: Tensor, *, keep_dims: bool) -> Tensor:
    """The mean of no floats is NaN, where ReduceMean gives 0."""
    axes = _from_the_front(b, x, axes)
    if x.is_float and x.shape is not None and axes.array is not None:
        counts = [x.shape[axis] for axis in axes.array]
        if all(isinstance(count, int) and count for count in counts):
            return _reduce(b, "ReduceMean", x, axes, keep_dims)
    count = product(b, b.Gather(b.sizes(x), axes))
    wide = b.cast(x, "int64" if not x.is_float else x.dtype if x.dtype == "float64" else "float32")
    count = b.cast(count, wide.dtype) if x.is_float else b.Max(count, 1)
    return b.cast(b.Div(total(b, wide, axes, keep_dims), count), x.dtype)


@lowers("Prod")
def prod(b: Builder, x: Tensor, axes: Tensor, *, keep_dims: bool) -> Tensor:
    """Integers are multiplied one by one, since ReduceProd takes them through float64."""
    if x.is_float:
        return _reduce(b, "ReduceProd", x, axes, keep_dims)
    axes = _from_the_front(b, x, axes)
    for axis in axes.constant("reduction_indices"):
        length = x.dims[axis]
        if isinstance(length, int) and 0 < length <= _MAX_UNROLLED:
            result = cut(b, x, 0, 1, axis)
            for at in range(1, length):
                result = b.Mul(result, cut(b, x, at, at + 1, axis))
        else:
            result = cut(b, _running(b, x, axis, b.Mul, 1), -1, END, axis)
        x = replace(result, shape=(*x.dims[:axis], 1, *x.dims[axis + 1 :]))
    return x if keep_dims or axes.shape == (0,) else b.Squeeze(x, axes)


@lowers("EuclideanNorm")
def euclidean_norm(b: Builder, x: Tensor, axes: Tensor, *, keep_dims: bool) -> Tensor:
    squares = total(b, replace(b.Mul(x, x), shape=x.shape), axes, keep_dims)
    return b.Sqrt(squares) if x.is_float else b.cast(b.Sqrt(b.cast(squares, "float64")), x.dtype)


@lowers("ArgMax", "ArgMin")
def arg_extreme(b: NodeBuilder, x: Tensor, axis: Tensor) -> Tensor:
    """TensorFlow passes over NaN."""
    at = one_int(axis, "dimension")
    at = at if x.shape is None else at % x.rank
    if x.is_float:
        x = b.Where(b.Equal(x, x), x, -math.inf if b.node.op == "ArgMax" else math.inf)
    return b.cast(b.op(b.node.op, 1, x, axis=at, keepdims=0)[0], b.output_dtype())


@lowers("Cumsum")
def cumsum(b: Builder, x: Tensor, axis: Tensor, *, exclusive: bool, reverse: bool) -> Tensor:
    return b.CumSum(x, axis, exclusive=int(exclusive), reverse=int(reverse))


@lowers("Cumprod", "CumulativeLogsumexp")
def cumulative(
    b: NodeBuilder, x: Tensor, axis: Tensor, *, exclusive: bool, reverse: bool
) -> Tensor:
    def log_add_exp(x: Tensor, y: Tensor) -> Tensor:
        gap = b.Where(b.Equal(x, y), 0, b.Abs(b.Sub(x, y)))
        return b.Add(b.Max(x, y), b.Log(b.Add(b.Exp(b.Neg(gap)), 1)))

    def turned(y: Tensor) -> Tensor:
        return replace(b.Slice(y, [-1], [-END], [at], [-1]), shape=x.shape) if reverse else y

    at = one_int(axis, "axis") % x.rank
    step, start = (b.Mul, 1) if b.node.op == "Cumprod" else (log_add_exp, -math.inf)
    results = _running(b, turned(x), at, step, start)
    return turned(cut(b, results, 0, -1, at) if exclusive else cut(b, results, 1, END, at))


def _running(
    b: Builder, x: Tensor, axis: int, step: Callable[[Tensor, Tensor], Tensor], start: float
) -> Tensor:
    """`start`, and then the result of `step` after each element along `axis`."""

    def body(index: Tensor, held: Tensor) -> list[Tensor]:
        return [step(held, b.Gather(padded, index, axis=axis))] * 2

    first = filled(b, start, x.dtype, b.sizes(x, 0, axis), b.sizes(x, axis + 1))
    padded = b.Concat(b.Unsqueeze(first, [axis]), x, axis=axis)
    _, stacked = repeat(b, b.Add(size(b, x, axis), 1), body, first)
    return move_axis(b, replace(stacked, shape=(None,) * x.rank), 0, axis)


def _reduce(b: Builder, op_type: str, x: Tensor, axes: Operand, keep: bool) -> Tensor:
    axes = _from_the_front(b, x, axes)
    if axes.shape == (0,):
        return x
    may_be_empty = None if axes.array is not None else 1
    return b.op(op_type, 1, x, axes, keepdims=int(keep), noop_with_empty_axes=may_be_empty)[0]


def _from_the_front(b: Builder, x: Tensor, axes: Operand) -> Tensor:
    """The axes as a vector with none negative: ONNX Runtime misreads those of an empty tensor."""
    vector = b.vector(axes)
    if vector.array is not None and vector.array.min(initial=0) >= 0:
        return vector
    if vector.array is not None and x.shape:
        return b.const(vector.array % x.rank, "int64")
    return b.Mod(vector, b.Max(b.Size(b.sizes(x)), 1))


def _significant_bytes(x: Tensor) -> int:
    """Fewer than its dtype has if it was cast from a narrower integer, as a mask is."""
    found = [x.dtype]
    if isinstance(x.source, Op) and x.source.op_type == "Cast":
        found += [one.dtype for one in x.source.reads() if not one.is_float]
    return min(dtypes.BY_NAME[dtype].array.itemsize for dtype in found if dtype != "string")
