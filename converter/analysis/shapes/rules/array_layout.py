"""Ops that ask for a shape, make a tensor of one, or give the same elements another."""

import math
from collections import Counter

import numpy as np

from graphdef_ir.converter.analysis.shapes.combinators import (
    MISMATCH,
    RANK,
    axis_of,
    broadcast,
    concat,
    dim_at,
    divide,
    fail,
    merge,
    merge_dims,
    non_negative,
    part,
    require,
    unknown,
    with_dim,
)
from graphdef_ir.converter.analysis.shapes.constants import holding
from graphdef_ir.converter.analysis.shapes.context import RuleContext
from graphdef_ir.converter.analysis.shapes.dims import (
    Dim,
    Dims,
    Symbol,
    known,
    multiply,
    product,
    quotient,
)
from graphdef_ir.converter.analysis.shapes.registry import Outputs, rule
from graphdef_ir.converter.analysis.shapes.types import Handle, Type, spelled
from graphdef_ir.converter.ir.values import dtypes


def shape_tensor(c: RuleContext, shape: Dims | None) -> Type:
    """The vector that spells a shape."""
    if shape is None:
        return Type((None,))
    return holding((len(shape),), shape, c.node.output_type(0))


@rule("Shape ShapeN")
def shapes(c: RuleContext) -> Outputs:
    return [shape_tensor(c, shape) for shape in c.shapes()]


@rule("Size")
def size(c: RuleContext) -> Outputs:
    return holding((), product(c.shape(0)), c.node.output_type(0))


@rule("Rank")
def rank(c: RuleContext) -> Outputs:
    return holding((), c.rank(0), "int32")


def reshaped(c: RuleContext) -> Dims | None:
    """Of input 0, by input 1."""
    target, given = c.as_shape(1), c.elements(1)
    count = product(c.shape(0))
    if target is None or given is None or count is None:
        return target
    rest = product(dim for dim in target if dim is not None)
    reason = f"{spelled(c.shape(0))} cannot be reshaped to {spelled(given)}"
    if None not in target:
        # With the same symbols on both sides, only an empty tensor would fit.
        is_comparable = _atoms(count) == _atoms(rest) and rest is not None
        require(count == rest or not is_comparable, reason, MISMATCH)
        if isinstance(count, int) and count and isinstance(rest, Symbol):
            return _solved(target, count)
        return target
    if target.count(None) > 1 or rest == 0:
        return target
    if isinstance(count, int) and isinstance(rest, int):
        require(count % rest == 0, reason, MISMATCH)
    # Beside a size that may be 0, one that is merely not known could be anything.
    if given[target.index(None)] is None and not isinstance(rest, int):
        return target
    # If the target has a 0, TensorFlow leaves every 0 out of both products.
    may_be_zero = isinstance(rest, Symbol) and not c.no_empty_axes
    if may_be_zero and _maybe_zero(target) != _maybe_zero(c.shape(0) or ()):
        return target
    return with_dim(target, target.index(None), quotient(count, rest))


def _maybe_zero(shape: Dims) -> Counter[Dim]:
    return Counter(dim for dim in shape if isinstance(dim, Symbol) or dim == 0)


def _atoms(dim: Dim) -> object:
    return dim.atoms if isinstance(dim, Symbol) else ()


def _solved(target: Dims, count: int) -> Dims | None:
    """With its only symbol replaced by the size that gives this many elements."""
    axes = [axis for axis, dim in enumerate(target) if isinstance(dim, Symbol)]
    rest = product(dim for dim in target if isinstance(dim, int))
    return with_dim(target, axes[0], divide(count, rest)) if len(axes) == 1 else target


def _same_elements(c: RuleContext, shape: Dims | None) -> Type:
    elements = c.types[0].elements
    return Type(shape, elements if elements and len(elements) == product(shape) else None)


@rule("Reshape")
def reshape(c: RuleContext) -> Outputs:
    return _same_elements(c, reshaped(c))


@rule("ExpandDims")
def expand_dims(c: RuleContext) -> Outputs:
    shape, axis = c.shape(0), c.integer(1)
    require(known(product(c.shape(1))) in (None, 1), "it takes exactly one axis")
    if shape is None or axis is None:
        return None if shape is None else unknown(len(shape) + 1)
    axis = axis_of(axis, len(shape) + 1)
    return _same_elements(c, (*shape[:axis], 1, *shape[axis:]))


@rule("Squeeze")
def squeeze(c: RuleContext) -> Outputs:
    shape = c.shape(0)
    if shape is None:
        return None
    axes = {axis_of(axis, len(shape)) for axis in c.attr("squeeze_dims")}
    for axis in sorted(axes):
        require(known(shape[axis]) in (None, 1), f"axis {axis} must have size 1", MISMATCH)
    if not axes and None in map(known, shape):
        return None
    kept = [d for axis, d in enumerate(shape) if (axis not in axes if axes else d != 1)]
    return _same_elements(c, tuple(kept))


def with_one_for_each_axis(c: RuleContext, index: int, *vectors: int) -> Dims | None:
    """The shape of an input, given vectors that are as long as its rank."""
    length = known(merge_dims(*(c.ranked(vector, 1)[0] for vector in vectors)))
    return c.shape(index) if length is None else c.ranked(index, length)


@rule("Transpose ConjugateTranspose")
def transpose(c: RuleContext) -> Outputs:
    shape, order = with_one_for_each_axis(c, 0, 1), c.integers(1)
    if shape is None or order is None:
        return unknown(None if shape is None else len(shape))
    axes = [axis_of(axis, len(shape)) for axis in order]
    require(len(set(axes)) == len(axes), f"{spelled(order)} names an axis twice")
    return tuple(shape[axis] for axis in axes)


@rule("Tile")
def tile(c: RuleContext) -> Outputs:
    shape = with_one_for_each_axis(c, 0, 1)
    if shape is None:
        return None
    return tuple(map(multiply, shape, c.as_shape(1) or (None,) * len(shape)))


@rule("Reverse")
def reverse(c: RuleContext) -> Outputs:
    c.at_most(0, 8)
    return with_one_for_each_axis(c, 0, 1)


@rule("ReverseV2")
def reverse_axes(c: RuleContext) -> Outputs:
    shape = c.at_most(0, 8)
    c.ranked(1, 1)
    axes = [axis_of(axis, len(shape)) for axis in c.integers(1) or ()] if shape else []
    require(len(set(axes)) == len(axes), "it names an axis twice")
    return shape


@rule("ReverseSequence")
def reverse_sequence(c: RuleContext) -> Outputs:
    shape, (batch,), axis = c.shape(0), c.ranked(1, 1), c.attr("batch_dim")
    dim_at(shape, c.attr("seq_dim"))
    return with_dim(shape, axis, merge_dims(dim_at(shape, axis), batch))


@rule("Roll")
def roll(c: RuleContext) -> Outputs:
    merge(c.at_most(1, 1), c.at_most(2, 1))
    return c.at_least(0, 1)


@rule("Bitcast")
def bitcast(c: RuleContext) -> Outputs:
    kinds = [dtypes.BY_NAME[c.attr(name)] for name in ("T", "type")]
    require(all(kind.family != "string" for kind in kinds), "a string has no fixed size")
    before, after = (kind.array.itemsize for kind in kinds)
    if before >= after:
        return concat(c.shape(0), (before // after,) if before > after else ())
    shape = c.at_least(0, 1)
    merge_dims(dim_at(shape, -1), after // before)
    return part(shape, 0, -1)


@rule("Fill")
def fill(c: RuleContext) -> Outputs:
    c.scalars(1)
    for size in c.elements(0) or ():
        non_negative(size)
    return c.as_shape(0)


@rule("Empty")
def empty(c: RuleContext) -> Outputs:
    return c.as_shape(0)


@rule("ZerosLike OnesLike")
def filled_like(c: RuleContext) -> Outputs:
    shape, _, handle = c.types[0]
    if handle:
        return Type(shape, None, Handle(handle.shapes, handle.length))
    return holding(shape, int(c.node.op == "OnesLike"), c.node.output_type(0))


@rule("BroadcastTo")
def broadcast_to(c: RuleContext) -> Outputs:
    target = c.as_shape(1)
    shape = None if target is None else c.at_most(0, len(target))
    if shape is None or target is None:
        return target
    fixed = tuple(None if dim == 1 else known(dim) for dim in shape)
    return merge(target, (None,) * (len(target) - len(shape)) + fixed)


@rule("BroadcastArgs")
def broadcast_args(c: RuleContext) -> Outputs:
    return shape_tensor(c, broadcast(c.as_shape(0), c.as_shape(1)))


@rule("BroadcastGradientArgs")
def broadcast_gradient_args(c: RuleContext) -> Outputs:
    c.ranked(0, 1), c.ranked(1, 1)
    one, other = c.integers(0), c.integers(1)
    if one is None or other is None:
        return (None,)
    if one == other:
        return (0,)
    rank = max(len(one), len(other))
    padded = [(1,) * (rank - len(shape)) + shape for shape in (one, other)]
    reduced = [[axis for axis, size in enumerate(shape) if size == 1] for shape in padded]
    return [holding((len(axes),), axes, c.attr("T")) for axes in reduced]


@rule("Range")
def number_range(c: RuleContext) -> Outputs:
    c.scalars(0, 1, 2)
    if c.element(0) == 0 and c.element(2) == 1 and isinstance(c.element(1), Symbol):
        return (c.element(1),)
    start, limit, delta = (c.constant(index) for index in range(3))
    if start is None or limit is None or delta is None or start.dtype.kind not in "iuf":
        return (None,)
    require(delta != 0, "its step is 0")
    if start > limit if delta > 0 else start < limit:
        fail(f"steps of {delta} do not lead from {start} to {limit}")
    if start.dtype.kind != "f":
        return (-((int(start) - int(limit)) // int(delta)),)
    with np.errstate(all="ignore"):
        steps = float(abs((limit - start) / delta))
    return (math.ceil(steps) if math.isfinite(steps) else None,)


@rule("OneHot")
def one_hot(c: RuleContext) -> Outputs:
    shape, depth, axis = c.shape(0), c.size(1), c.attr("axis")
    require(axis >= -1, f"there is no axis {axis}", RANK)
    if shape is None:
        return None
    axis = axis_of(axis, len(shape) + 1)
    return (*shape[:axis], depth, *shape[axis:])
