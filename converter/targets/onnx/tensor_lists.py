"""A tensor list as ONNX values, and what can be done with one.

An ONNX sequence has no gaps, while a list's items may be unset and then read as zeros. So a list is
a sequence with a mask beside it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from graphdef_ir.converter.targets.onnx import kernels
from graphdef_ir.converter.targets.onnx.builder import Builder, Operand
from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.indices import (
    cut,
    filled,
    iota,
    largest,
    repeat,
    size,
    zero,
    zeros,
)


@dataclass(frozen=True)
class TensorList:
    dtype: str
    items: Tensor
    """A sequence, in a dtype that has kernels. It may be longer than the list."""
    is_set: Tensor
    """A bool for each item of the list."""
    element_shape: Tensor
    """As declared, with -1 for a free size. Any rank is [-1], which broadcasts against all."""
    stacked: Tensor | None = None
    """All items as one tensor, where that is at hand. Reading it leaves the sequence unused."""
    is_blank: bool = False
    """Whether it is sure that no item is set."""


@dataclass(frozen=True)
class FirstRows:
    """A blank list whose first items a Loop gave as one tensor, which is faster than a sequence."""

    blank: TensorList
    rows: Tensor


def from_tensor(b: Builder, x: Tensor) -> TensorList:
    is_set = filled(b, True, "bool", b.sizes(x, 0, 1))
    return TensorList(x.dtype, _pieces(b, x, keepdims=0), is_set, b.sizes(x, 1), x)


def reserve(b: Builder, dtype: str, count: Operand, element_shape: Operand) -> TensorList:
    items, is_set = _pieces(b, zeros(b, dtype, count), keepdims=0), zeros(b, "bool", count)
    return TensorList(dtype, items, is_set, b.vector(element_shape), is_blank=True)


def split(b: Builder, x: Tensor, element_shape: Operand, lengths: Tensor) -> TensorList:
    is_set = filled(b, True, "bool", b.sizes(lengths))
    return TensorList(x.dtype, _pieces(b, x, lengths), is_set, b.vector(element_shape))


def length(b: Builder, held: TensorList) -> Tensor:
    return b.Size(held.is_set) if held.stacked is None else size(b, held.stacked, 0)


def resize(b: Builder, held: TensorList, count: Tensor) -> TensorList:
    count, filler = b.cast(count, "int64"), zero(b, held.items.dtype)
    lacking = b.Sub(count, b.add("SequenceLength", [held.items], ["int64"])[0])
    [items] = repeat(b, lacking, lambda _, items: [_insert(b, items, filler)], held.items)
    is_set = cut(b, b.Concat(held.is_set, filled(b, False, "bool", count), axis=0), 0, count, 0)
    return replace(held, items=replace(items, is_sequence=True), is_set=is_set, stacked=None)


def grow_to_hold(b: Builder, held: TensorList, indices: Tensor) -> TensorList:
    return resize(b, held, largest(b, length(b, held), b.Add(indices, 1)))


def set_item(b: Builder, held: TensorList, index: Tensor, x: Tensor) -> TensorList:
    items = _insert(b, _sequence(b, "SequenceErase", held.items, index), x, index)
    is_set = b.ScatterElements(held.is_set, b.vector(index), [True])
    return TensorList(held.dtype, items, is_set, held.element_shape)


def push(b: Builder, held: TensorList, x: Tensor) -> TensorList:
    items = _insert(b, held.items, x, length(b, held))
    return TensorList(held.dtype, items, b.Concat(held.is_set, [True], axis=0), held.element_shape)


def without_last(b: Builder, held: TensorList) -> TensorList:
    items = _sequence(b, "SequenceErase", held.items, b.Sub(length(b, held), 1))
    return TensorList(held.dtype, items, cut(b, held.is_set, 0, -1, 0), held.element_shape)


def scatter(b: Builder, held: TensorList, indices: Tensor, x: Tensor) -> TensorList:
    """Sets the item at each of `indices` to a row of `x`."""
    indices = b.cast(indices, "int64")
    if held.is_blank:
        places = b.Unsqueeze(indices, [1])
        blank = zeros(b, x.dtype, length(b, held), b.sizes(x, 1))
        is_set = b.ScatterND(held.is_set, places, filled(b, True, "bool", b.sizes(indices)))
        dense = from_tensor(b, b.ScatterND(blank, places, x))
        return replace(dense, is_set=is_set, element_shape=held.element_shape)

    def step(row: Tensor, items: Tensor, is_set: Tensor) -> list[Tensor]:
        before = replace(held, items=items, is_set=is_set)
        after = set_item(b, before, b.Gather(indices, row), b.Gather(x, row))
        return [after.items, after.is_set]

    items, is_set = repeat(b, b.Size(indices), step, held.items, held.is_set)
    return TensorList(held.dtype, replace(items, is_sequence=True), is_set, held.element_shape)


def get_item(b: Builder, held: TensorList, index: Tensor, element_shape: Operand) -> Tensor:
    if held.stacked is not None:
        return b.Gather(held.stacked, index)
    branches = {
        "then_branch": b.subgraph(lambda: [_at(b, held.items, index)]),
        "else_branch": b.subgraph(lambda: [_unset_item(b, held, element_shape)]),
    }
    [item] = b.add("If", [b.Gather(held.is_set, index)], [held.items.dtype], **branches)
    return b.cast(item, held.dtype)


def gather(b: Builder, held: TensorList, indices: Tensor, element_shape: Operand) -> Tensor:
    if held.stacked is not None:
        return b.Gather(held.stacked, indices)
    items = _insert(b, held.items, _unset_item(b, held, element_shape))
    # One more row, which is cut off again, gives an empty result its shape.
    places = b.vector(b.Where(b.Gather(held.is_set, indices), indices, -1), -1)
    [rows] = repeat(b, b.Size(places), lambda row: [_at(b, items, b.Gather(places, row))])
    return b.cast(cut(b, rows, 0, -1, 0), held.dtype)


def stack(b: Builder, held: TensorList, element_shape: Operand) -> Tensor:
    return held.stacked or gather(b, held, iota(b, length(b, held)), element_shape)


def stack_rows(b: Builder, held: FirstRows, element_shape: Operand) -> Tensor:
    """After no pass at all, a Loop does not know the shape of a row."""
    rows, count = held.rows, length(b, held.blank)

    def with_zeros() -> list[Tensor]:
        return [b.Concat(rows, zeros(b, rows.dtype, b.Sub(count, made), b.sizes(rows, 1)), axis=0)]

    def only_zeros() -> list[Tensor]:
        declared = b.Max(held.blank.element_shape, b.vector(element_shape))
        return [zeros(b, rows.dtype, count, b.Max(declared, 0))]

    made = size(b, rows, 0)
    branches = {"then_branch": b.subgraph(with_zeros), "else_branch": b.subgraph(only_zeros)}
    return b.add("If", [b.Greater(made, 0)], [rows.dtype], **branches)[0]


def concat(b: Builder, held: TensorList, element_shape: Operand) -> list[Tensor]:
    """The items joined along their first axis, and the size of each in that axis."""
    unset = _unset_item(b, held, element_shape)

    def step(index: Tensor, pieces: Tensor, lengths: Tensor) -> list[Tensor]:
        piece = _at(b, items, b.Where(b.Gather(held.is_set, index), index, -1))
        return [_insert(b, pieces, piece), b.vector(lengths, b.sizes(piece, 0, 1))]

    items = _insert(b, held.items, unset)
    first = _sequence(b, "SequenceConstruct", cut(b, unset, 0, 0, 0))
    none = replace(b.const([], "int64"), shape=(None,))
    pieces, lengths = repeat(b, length(b, held), step, first, none)
    [joined] = b.add("ConcatFromSequence", [pieces], [items.dtype], axis=0)
    return [b.cast(joined, held.dtype), lengths]


def _unset_item(b: Builder, held: TensorList, element_shape: Operand) -> Tensor:
    """Zeros of the declared shape, or where that is not complete, of the first item that is set."""
    declared = b.Max(held.element_shape, b.vector(element_shape))
    nothing = zero(b, held.items.dtype)
    items = _insert(b, held.items, b.Expand(nothing, b.Max(declared, 0)))
    is_open = b.Less(b.ReduceMin(b.vector(declared, 0), keepdims=0), 0)
    first = b.ArgMax(b.vector(b.And(held.is_set, is_open), 1), keepdims=0)
    example = _at(b, items, b.Where(b.Less(first, b.Size(held.is_set)), first, -1))
    return b.Expand(nothing, b.Shape(example))


def _sequence(b: Builder, op_type: str, *inputs: Tensor, **attrs: int) -> Tensor:
    return replace(b.add(op_type, inputs, [inputs[0].dtype], **attrs)[0], is_sequence=True)


def _pieces(b: Builder, x: Tensor, *lengths: Tensor, **attrs: int) -> Tensor:
    stored = b.cast(x, kernels.kernel_dtype("SplitToSequence", "T", x.dtype))
    return _sequence(b, "SplitToSequence", stored, *lengths, **attrs)


def _insert(b: Builder, items: Tensor, x: Tensor, *index: Tensor) -> Tensor:
    return _sequence(b, "SequenceInsert", items, b.cast(x, items.dtype), *index)


def _at(b: Builder, items: Tensor, index: Tensor) -> Tensor:
    return b.add("SequenceAt", [items, index], [items.dtype])[0]
