"""Ops that pick elements, by index or by a condition."""

from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.indices import (
    append_axes,
    flat_indices,
    flatten,
    iota,
    length_of,
    move_axis,
    one_int,
    ones_after,
    product,
    rank_of,
    size,
)
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers


@lowers("GatherV2")
def gather(b: NodeBuilder, x: Tensor, indices: Tensor, axis: Tensor, *, batch_dims: int) -> Tensor:
    along = one_int(axis, "axis")
    batch = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    if not batch:
        return b.Gather(x, indices, axis=along)
    # The batch axes and the gathered axis become one, in which each batch starts at an offset.
    along, sizes = along % x.rank, b.sizes(x, 0, batch)
    offsets = b.Mul(iota(b, product(b, sizes)), size(b, x, along))
    offsets = b.reshape(offsets, sizes, [1] * (indices.rank - batch))
    rows = flatten(b, move_axis(b, x, along, batch), batch + 1)
    picked = b.Gather(rows, b.Add(b.cast(indices, "int64"), offsets))
    axes = list(range(indices.rank + x.rank - batch - 1))
    inner, end = indices.rank, indices.rank + along - batch
    return b.transpose(picked, axes[:batch] + axes[inner:end] + axes[batch:inner] + axes[end:])


@lowers("GatherNd")
def gather_nd(b: NodeBuilder, x: Tensor, indices: Tensor, *, bad_indices_policy: str) -> Tensor:
    """ONNX Runtime's GatherND cannot take every empty tensor, and its Gather can."""
    depth = length_of(indices, "indices", -1)
    places = flat_indices(b, indices, b.sizes(x, 0, depth), bad_indices_policy)
    return b.Gather(flatten(b, x, depth), places)


@lowers("Select")
def select_v1(b: NodeBuilder, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """A vector of conditions picks whole rows."""
    full = y if x.shape is None else x
    if condition.shape is None or (condition.rank == 1 and full.shape is None):
        ones = ones_after(b, rank_of(b, condition), rank_of(b, full))
        condition = b.reshape(condition, b.sizes(condition), ones)
    elif condition.rank == 1:
        condition = append_axes(b, condition, full.rank - 1)
    return b.Where(condition, x, y)


@lowers("Where")
def where(b: NodeBuilder, x: Tensor) -> Tensor:
    return b.transpose(b.NonZero(b.cast(x, "bool")), [1, 0])


@lowers("DynamicPartition")
def dynamic_partition(
    b: NodeBuilder, x: Tensor, partitions: Tensor, *, num_partitions: int
) -> list[Tensor]:
    rows, partitions = flatten(b, x, partitions.rank), b.reshape(partitions, -1)
    return [b.Compress(rows, b.Equal(partitions, part), axis=0) for part in range(num_partitions)]
