"""Ops on ragged tensors, which are a tensor of values and the places where their rows split."""

from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.indices import (
    END,
    append_axes,
    cut,
    iota,
    item,
    largest,
    length_of,
    size,
    with_rank,
)
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers
from graphdef_ir.converter.targets.onnx.ops.scatters import bins_by_row, tally

_ONE_AXIS = "ONNX is written only for a ragged tensor with one ragged axis."


def _splits(b: NodeBuilder, lengths: Tensor) -> Tensor:
    return b.CumSum(b.vector(0, lengths), 0)


def _lengths(b: NodeBuilder, splits: Tensor) -> Tensor:
    return b.Sub(cut(b, splits, 1, END, 0), cut(b, splits, 0, -1, 0))


def _coordinates(b: NodeBuilder, splits: Tensor) -> tuple[Tensor, Tensor]:
    """The row of each value, and its place in that row."""
    count = item(b, splits, -1)
    rows = b.CumSum(tally(b, cut(b, splits, 1, END, 0), count, "int64"), 0)
    return rows, b.Sub(iota(b, count), b.Gather(splits, rows))


@lowers("RaggedRange")
def ragged_range(b: NodeBuilder, starts: Tensor, limits: Tensor, deltas: Tensor) -> list[Tensor]:
    if starts.is_float:
        raise UnsupportedError("ONNX would round the steps of this range otherwise.")
    first, step = b.vector(starts), b.vector(deltas)
    span = b.Mul(b.Sub(b.vector(limits), first), b.Sign(step))
    lengths = b.Max(b.Div(b.Add(span, b.Sub(b.Abs(step), 1)), b.Abs(step)), 0)
    rows, places = _coordinates(b, splits := _splits(b, lengths))
    first, step = (b.Gather(b.Expand(x, b.Shape(lengths)), rows) for x in (first, step))
    values = b.Add(first, b.Mul(places, step))
    return [b.cast(splits, b.output_dtype()), b.cast(values, starts.dtype)]


@lowers("RaggedGather")
def ragged_gather(b: NodeBuilder, *inputs: Tensor) -> list[Tensor]:
    if len(inputs) != 3 or inputs[-1].rank != 1:
        raise UnsupportedError(_ONE_AXIS)
    given, values, indices = b.vector(inputs[0]), *inputs[1:]
    splits = _splits(b, b.Gather(_lengths(b, given), indices))
    rows, places = _coordinates(b, splits)
    picked = b.Gather(values, b.Add(b.Gather(b.Gather(given, indices), rows), places))
    return [b.cast(splits, b.output_dtype()), picked]


@lowers("RaggedTensorToTensor")
def ragged_to_dense(
    b: NodeBuilder, sizes: Tensor, values: Tensor, default: Tensor, *partition: Tensor
) -> Tensor:
    """Gathers each element from the values, after which the default is put. -1 is a free size."""
    kinds = b.node.attr("row_partition_types")
    if kinds == ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]:
        splits = _splits(b, tally(b, partition[1], partition[0], "int64"))
    elif kinds == ["ROW_SPLITS"]:
        splits = b.vector(partition[0])
    else:
        raise UnsupportedError(_ONE_AXIS)
    wanted = b.vector([-1, -1] if sizes.shape == () else sizes)
    if values.rank > 1:
        inner = wanted.constant("shape")[2:]
        if any(n not in (-1, held) for n, held in zip(inner, values.dims[1:], strict=False)):
            raise UnsupportedError("ONNX is not written for values that change their shape.")
    count = b.Sub(b.Size(splits), 1)
    longest = largest(b, _lengths(b, splits), 0)
    rows, columns = (
        iota(b, b.Where(b.Less(item(b, wanted, axis), 0), least, item(b, wanted, axis)))
        for axis, least in enumerate([count, longest])
    )
    start, end = (
        append_axes(b, b.Gather(splits, b.Min(b.Add(rows, step), count)), 1) for step in (0, 1)
    )
    places = b.Add(start, columns)
    padded = b.Concat(values, b.Expand(default, b.vector(1, b.sizes(values, 1))), axis=0)
    chosen = b.Where(b.Less(places, end), places, size(b, values, 0))
    return b.Gather(with_rank(padded, values.rank), chosen)


@lowers("RaggedBincount")
def ragged_bincount(b: NodeBuilder, splits: Tensor, *counted: Tensor) -> Tensor:
    return bins_by_row(b, b.Sub(b.sizes(splits), 1), _coordinates(b, splits)[0], *counted)


@lowers("SparseBincount")
def sparse_bincount(
    b: NodeBuilder, indices: Tensor, ids: Tensor, sizes: Tensor, count: Tensor, weights: Tensor
) -> Tensor:
    if length_of(sizes, "dense_shape") == 1:
        return bins_by_row(b, b.vector(), b.const(0, "int64"), ids, count, weights)
    return bins_by_row(b, item(b, sizes, [0]), item(b, indices, 0, 1), ids, count, weights)
