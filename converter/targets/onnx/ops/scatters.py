"""Ops that write or accumulate rows at given places: scatters, segments, counts, sparse tensors."""

from dataclasses import replace

import numpy as np

from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.targets.onnx.builder import Operand
from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.indices import (
    END,
    append_axes,
    cut,
    filled,
    flat_indices,
    flatten,
    iota,
    item,
    largest,
    length_of,
    product,
    rank_of,
    size,
    with_rank,
    zeros,
)
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers
from graphdef_ir.converter.targets.onnx.ops.slices import strided_slice

_REDUCTIONS = {"Add": "add", "Sub": "add", "Sum": "add", "Prod": "mul", "Max": "max", "Min": "min"}


def _scatter(b: NodeBuilder, base: Tensor, places: Tensor, rows: Tensor, how: str = "") -> Tensor:
    """Writes `rows[i]` to `base[places[i]]`, or combines the two if `how` is a key of _REDUCTIONS.

    ONNX Runtime's ScatterND would lose updates to one place, since its threads race.
    """
    if how and base.dtype in ("float16", "bfloat16"):  # The kernel has these only to overwrite.
        wide = _scatter(b, b.cast(base, "float32"), places, b.cast(rows, "float32"), how)
        return b.cast(wide, base.dtype)
    places = b.Expand(append_axes(b, places, rows.rank - 1), b.sizes(rows))
    updates = b.Sub(0, rows) if how == "Sub" else rows
    return b.ScatterElements(base, places, updates, reduction=_REDUCTIONS.get(how))


def _scatter_nd(b: NodeBuilder, x: Tensor, indices: Tensor, updates: Tensor, how: str) -> Tensor:
    if indices.rank == 1 and updates.rank:  # Each element is then an index of its own.
        indices = replace(append_axes(b, indices, 1), shape=(*indices.dims, 1))
    depth = length_of(indices, "indices", -1)
    places = flat_indices(b, indices, b.sizes(x, 0, depth), b.node.attr("bad_indices_policy"))
    places, rows = b.reshape(places, -1), flatten(b, updates, indices.rank - 1)
    return b.reshape(_scatter(b, flatten(b, x, depth), places, rows, how), b.sizes(x))


@lowers(*(f"TensorScatter{how}" for how in ("Update", "Add", "Sub", "Max", "Min")))
@lowers("ScatterNdNonAliasingAdd")
def tensor_scatter(b: NodeBuilder, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    how = next((how for how in _REDUCTIONS if b.node.op.endswith(how)), "")
    return _scatter_nd(b, x, indices, updates, how)


@lowers("ScatterNd")
def scatter_nd(b: NodeBuilder, indices: Tensor, updates: Tensor, sizes: Tensor) -> Tensor:
    return _scatter_nd(b, zeros(b, updates.dtype, sizes), indices, updates, "Add")


@lowers("TensorStridedSliceUpdate")
def strided_slice_update(
    b: NodeBuilder, x: Tensor, begin: Tensor, end: Tensor, strides: Tensor, value: Tensor
) -> Tensor:
    """Slices a tensor of the elements' places, to learn which of them to write."""
    numbered = replace(b.reshape(iota(b, b.Size(x)), b.sizes(x)), shape=x.shape)
    places = strided_slice(b, numbered, begin, end, strides)
    values = with_rank(b.reshape(b.Expand(value, b.Shape(places)), -1), 1)
    return b.reshape(_scatter(b, b.reshape(x, -1), b.reshape(places, -1), values), b.sizes(x))


@lowers("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(b: NodeBuilder, *inputs: Tensor) -> Tensor:
    pairs = list(zip(inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :], strict=True))
    places = b.vector(*(indices for indices, _ in pairs))
    parts = [flatten(b, data, indices.rank) for indices, data in pairs]
    rows = with_rank(b.Concat(*parts, axis=0), parts[0].rank)
    base = zeros(b, rows.dtype, _count(b, places), b.sizes(rows, 1))
    return _scatter(b, base, places, rows)


@lowers("InvertPermutation")
def invert_permutation(b: NodeBuilder, x: Tensor) -> Tensor:
    return b.ScatterElements(x, x, b.cast(iota(b, size(b, x, 0)), x.dtype))


def _count(b: NodeBuilder, ids: Tensor) -> Tensor:
    """One more than the largest id, or 0 if there is none."""
    return b.Add(largest(b, ids, -1), 1)


def _segments(
    b: NodeBuilder, x: Tensor, ids: Tensor, count: Tensor, how: str, start: Operand = 0
) -> Tensor:
    """Reduces the rows that share an id. Those whose id is out of range go to a spare row."""
    if x.shape is None or ids.shape is None:
        inner = cut(b, b.Shape(x), rank_of(b, ids), END, 0)
        matrix = with_rank(b.reshape(x, b.Size(ids), product(b, inner)), 2)
        reduced = _segments(b, matrix, with_rank(b.vector(ids), 1), count, how, start)
        return b.reshape(reduced, count, inner)
    rows, count, places = flatten(b, x, ids.rank), b.cast(count, "int64"), b.vector(ids)
    places = b.Where(b.Less(places, 0), count, b.Min(places, count))
    base = filled(b, start, x.dtype, b.Add(count, 1), b.sizes(rows, 1))
    return cut(b, _scatter(b, base, places, rows, how), 0, -1, 0)


def tally(b: NodeBuilder, ids: Tensor, count: Tensor, dtype: str) -> Tensor:
    """How often each id below `count` occurs."""
    ids = with_rank(b.vector(ids), 1)
    ones = with_rank(filled(b, 1, "int64", b.sizes(ids)), 1)
    return b.cast(_segments(b, ones, ids, count, "Sum"), dtype)


def neutral(dtype: str, how: str, is_finite: bool = False) -> Operand:
    """The value that a Sum, Prod, Max or Min starts from."""
    if how not in ("Max", "Min"):
        return int(how == "Prod")
    held = dtypes.BY_NAME[dtype]
    if held.family == "float" and not is_finite:
        return -np.inf if how == "Max" else np.inf
    limits = dtypes.float_info(held.array) if held.family == "float" else np.iinfo(held.array)
    return limits.min if how == "Max" else limits.max


@lowers(*(f"UnsortedSegment{how}" for how in ("Sum", "Prod", "Max", "Min")))
def unsorted_segment(b: NodeBuilder, x: Tensor, ids: Tensor, count: Tensor) -> Tensor:
    how = b.node.op.removeprefix("UnsortedSegment")
    return _segments(b, x, ids, count, how, neutral(x.dtype, how, is_finite=True))


@lowers(*(f"Segment{how}" for how in ("Sum", "Prod", "Max", "Min", "Mean")))
def segment(b: NodeBuilder, x: Tensor, ids: Tensor) -> Tensor:
    how = b.node.op.removeprefix("Segment")
    return _sorted_segments(b, x, with_rank(ids, 1), _count(b, ids), how)


@lowers(
    *(f"SparseSegment{how}" for how in ("Sum", "Mean", "SqrtN")),
    *(f"SparseSegment{how}WithNumSegments" for how in ("Sum", "Mean", "SqrtN")),
)
def sparse_segment(
    b: NodeBuilder, x: Tensor, indices: Tensor, ids: Tensor, count: Tensor | None = None
) -> Tensor:
    how = b.node.op.removeprefix("SparseSegment").removesuffix("WithNumSegments")
    rows = with_rank(b.Gather(x, indices), x.rank)
    return _sorted_segments(b, rows, with_rank(ids, 1), count or _count(b, ids), how)


def _sorted_segments(b: NodeBuilder, x: Tensor, ids: Tensor, count: Tensor, how: str) -> Tensor:
    reduction = how if how in _REDUCTIONS else "Sum"
    reduced = _segments(b, x, ids, count, reduction, neutral(x.dtype, how))
    if how in ("Sum", "Prod"):
        return reduced
    members = append_axes(b, tally(b, ids, count, "int64"), x.rank - 1)
    if how in ("Max", "Min"):
        return b.Where(b.Equal(members, 0), 0, reduced)
    divisor = b.cast(b.Max(members, 1), x.dtype)
    return b.Div(reduced, divisor if how == "Mean" else b.Sqrt(divisor))


@lowers("Bincount")
def bincount(b: NodeBuilder, ids: Tensor, count: Tensor, weights: Tensor) -> Tensor:
    """Empty weights stand for ones."""
    if 0 in (weights.shape or ()):
        return tally(b, ids, count, weights.dtype)
    ids, weights = with_rank(b.vector(ids), 1), b.reshape(weights, -1)
    weights = b.Pad(weights, b.vector(0, b.Sub(b.Size(ids), b.Size(weights))), 1)
    return _segments(b, with_rank(weights, 1), ids, count, "Sum")


@lowers("DenseBincount")
def dense_bincount(b: NodeBuilder, ids: Tensor, count: Tensor, weights: Tensor) -> Tensor:
    """Each row of a matrix has bins of its own."""
    rows = b.sizes(ids, 0, max(ids.rank - 1, 0))
    row_ids = b.reshape(iota(b, product(b, rows)), rows, 1)
    return bins_by_row(b, rows, row_ids, ids, count, weights)


def bins_by_row(
    b: NodeBuilder, rows: Tensor, row_ids: Tensor, ids: Tensor, count: Tensor, weights: Tensor
) -> Tensor:
    """`count` bins for each row. `rows` has the sizes of the result's other axes."""
    ids, count = b.cast(ids, "int64"), b.cast(count, "int64")
    places = b.Where(b.Less(ids, count), b.Add(ids, b.Mul(row_ids, count)), -1)
    total = b.Mul(product(b, rows), count)
    if b.node.attr("binary_output"):
        bins = b.cast(b.Greater(tally(b, places, total, "int64"), 0), weights.dtype)
    else:
        bins = bincount(b, places, total, weights)
    return b.reshape(bins, rows, count)


@lowers("HistogramFixedWidth")
def histogram(b: NodeBuilder, x: Tensor, bounds: Tensor, count: Tensor) -> Tensor:
    low, high, bins = b.Gather(bounds, 0), b.Gather(bounds, 1), b.cast(count, "float64")
    step = b.Sub(b.Div(b.cast(high, "float64"), bins), b.Div(b.cast(low, "float64"), bins))
    above = b.Sub(b.cast(b.Max(x, low), "float64"), b.cast(low, "float64"))
    places = b.cast(b.Min(b.Div(above, step), b.Sub(bins, 1)), "int64")
    return tally(b, places, count, b.output_dtype())


@lowers("SparseToDense")
def sparse_to_dense(
    b: NodeBuilder, indices: Tensor, sizes: Tensor, values: Tensor, default: Tensor
) -> Tensor:
    sizes = b.vector(sizes)
    places = b.vector(indices if indices.rank < 2 else _sparse_places(b, indices, sizes))
    values = with_rank(b.Expand(values, b.sizes(places)), 1)
    base = filled(b, default, default.dtype, product(b, sizes))
    return b.reshape(_scatter(b, base, places, values), sizes)


@lowers("SparseTensorDenseAdd")
def sparse_dense_add(
    b: NodeBuilder, indices: Tensor, values: Tensor, sizes: Tensor, x: Tensor
) -> Tensor:
    places = _sparse_places(b, indices, b.vector(sizes))
    return b.reshape(_scatter(b, b.reshape(x, -1), places, with_rank(values, 1), "Add"), sizes)


@lowers("SparseTensorDenseMatMul")
def sparse_dense_mat_mul(
    b: NodeBuilder, indices: Tensor, values: Tensor, sizes: Tensor, x: Tensor
) -> Tensor:
    outer = int(b.node.attr("adjoint_a"))
    x = b.transpose(x, [1, 0]) if b.node.attr("adjoint_b") else x
    terms = b.Mul(b.Gather(x, item(b, indices, 1 - outer, 1)), append_axes(b, values, 1))
    ids = with_rank(item(b, indices, outer, 1), 1)
    return _segments(b, with_rank(terms, 2), ids, item(b, sizes, outer), "Sum")


@lowers("SparseReshape")
def sparse_reshape(b: NodeBuilder, indices: Tensor, sizes: Tensor, wanted: Tensor) -> list[Tensor]:
    is_free = b.Less(wanted, 0)
    rest = b.Div(product(b, sizes), b.Max(product(b, b.Abs(wanted)), 1))
    new_sizes = b.Where(is_free, rest, wanted)
    places, coordinates = append_axes(b, _sparse_places(b, indices, sizes), 1), []
    for axis in reversed(range(length_of(wanted, "new_shape"))):
        count = b.Max(item(b, new_sizes, axis), 1)
        coordinates.append(b.Mod(places, count))
        places = b.Div(places, count)
    return [b.Concat(*reversed(coordinates), axis=1), new_sizes]


@lowers("SparseFillEmptyRows")
def sparse_fill_empty_rows(
    b: NodeBuilder, indices: Tensor, values: Tensor, sizes: Tensor, default: Tensor
) -> list[Tensor]:
    """Appends an entry for each empty row, and sorts all entries by row, keeping their order."""
    row_count = item(b, sizes, 0)
    is_empty = b.Equal(tally(b, item(b, indices, 0, 1), row_count, "int64"), 0)
    empty = b.Compress(iota(b, row_count), is_empty, axis=0)
    added = b.Mul(append_axes(b, empty, 1), b.cast(b.Equal(iota(b, b.Size(sizes)), 0), "int64"))
    all_indices = b.Concat(indices, added, axis=0)
    all_values = b.Concat(values, b.Expand(default, b.sizes(empty)), axis=0)
    rows = item(b, all_indices, 0, 1)
    order = b.op("TopK", 2, rows, b.sizes(rows), largest=0)[1]
    moved_to = cut(b, invert_permutation(b, order), 0, b.Size(values), 0)
    return [b.Gather(all_indices, order), b.Gather(all_values, order), is_empty, moved_to]


def _sparse_places(b: NodeBuilder, indices: Tensor, sizes: Tensor) -> Tensor:
    """Either the indices or the dense shape may be what tells the rank."""
    depth = sizes.shape[0] if sizes.shape else None
    shaped = replace(indices, shape=(None, depth)) if isinstance(depth, int) else indices
    return flat_indices(b, shaped, sizes)
