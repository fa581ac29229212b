"""Ops that read or write at indices, and those that find indices."""

from graphdef_ir.converter.analysis.shapes.combinators import (
    RANK,
    axis_of,
    concat,
    dim_at,
    merge,
    merge_dims,
    part,
    require,
    unknown,
    with_dim,
)
from graphdef_ir.converter.analysis.shapes.context import RuleContext
from graphdef_ir.converter.analysis.shapes.dims import Dims, known, product, size_of
from graphdef_ir.converter.analysis.shapes.registry import Outputs, rule


def gathered(
    params: Dims | None, indices: Dims | None, axis: int | None, batch: int
) -> Dims | None:
    require(params != (), "a scalar has nothing to gather", RANK)
    if params is not None and axis is not None:
        axis = axis_of(axis, len(params))
    if params is None or indices is None:
        return None
    require(abs(batch) <= len(indices), f"the indices have no {batch} batch axes", RANK)
    batch += len(indices) if batch < 0 else 0
    if axis is None:
        return unknown(len(params) + len(indices) - 1 - batch)
    # The kernel takes axis 0 for the first axis after the batch.
    axis = axis or batch
    require(batch <= axis < len(params), f"axis {axis} must follow the {batch} batch axes", RANK)
    shared = merge(params[:batch], indices[:batch])
    return (*shared, *params[batch:axis], *indices[batch:], *params[axis + 1 :])


@rule("Gather")
def gather(c: RuleContext) -> Outputs:
    return gathered(c.shape(0), c.shape(1), 0, 0)


@rule("GatherV2")
def gather_along(c: RuleContext) -> Outputs:
    c.scalars(2)
    return gathered(c.shape(0), c.shape(1), c.integer(2), c.attr("batch_dims"))


def gathered_nd(params: Dims | None, indices: Dims | None) -> Dims | None:
    require(indices != (), "the indices must have rank 1 or more", RANK)
    depth = known(dim_at(indices, -1))
    if params is None or indices is None or depth is None:
        return None
    require(depth <= len(params), f"indices of {depth} axes exceed rank {len(params)}", RANK)
    return (*indices[:-1], *params[depth:])


@rule("GatherNd")
def gather_nd(c: RuleContext) -> Outputs:
    return gathered_nd(c.shape(0), c.shape(1))


def scattered_nd(c: RuleContext, target: Dims | None, indices_at: int) -> Dims | None:
    """The updates follow the indices."""
    indices, updates = c.at_least(indices_at, 1), c.shape(indices_at + 1)
    if indices is None or updates is None or 0 in indices or 0 in updates:
        return target
    if known(product(indices)) or known(product(updates)):
        require(0 not in (target or ()), "an empty tensor cannot be updated")
    if len(indices) > 1:
        merge(indices[:-1], updates[: len(indices) - 1])
        merge(gathered_nd(target, indices), updates)
    return target


@rule("ScatterNd")
def scatter_nd(c: RuleContext) -> Outputs:
    c.at_least(1, 1)
    return scattered_nd(c, c.as_shape(2), 0)


@rule("TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMin TensorScatterMax")
@rule("ScatterNdUpdate ScatterNdAdd ScatterNdSub ScatterNdMin ScatterNdMax ScatterNdNonAliasingAdd")
def scatter_nd_into(c: RuleContext) -> Outputs:
    return scattered_nd(c, c.at_least(0, 1), 1)


def scattered(c: RuleContext, target: Dims | None) -> Dims | None:
    """Whole rows, at input 1, from input 2, which may be one scalar for all."""
    if c.shape(2) != ():
        merge(c.shape(2), gathered(target, c.shape(1), 0, 0))
    return target


@rule("ScatterUpdate ScatterAdd ScatterSub ScatterMul ScatterDiv ScatterMin ScatterMax")
def scatter(c: RuleContext) -> Outputs:
    return scattered(c, c.shape(0))


@rule("InplaceUpdate InplaceAdd InplaceSub _ParallelConcatUpdate MatrixBandPart")
def like_the_first(c: RuleContext) -> Outputs:
    return c.shape(0)


def _after_prefix(c: RuleContext, index: int, prefix: Dims | None) -> Dims | None:
    shape = None if prefix is None else c.at_least(index, len(prefix))
    merge(prefix, part(shape, 0, len(prefix or ())))
    return part(shape, len(prefix or ()))


@rule("DynamicPartition")
def dynamic_partition(c: RuleContext) -> Outputs:
    row, places = _after_prefix(c, 0, c.shape(1)), c.integers(1)
    if places is None:
        return concat((None,), row)
    return [concat((places.count(port),), row) for port in range(c.output_count)]


@rule("DynamicStitch ParallelDynamicStitch")
def dynamic_stitch(c: RuleContext) -> Outputs:
    half = len(c.types) // 2
    row = merge(*(_after_prefix(c, half + index, c.shape(index)) for index in range(half)))
    rows = -1
    for index in range(half):
        if (indices := c.constant(index)) is None:
            return concat((None,), row)
        rows = max(rows, int(indices.max(initial=-1)))
    return concat((rows + 1,), row)


@rule("Where")
def where(c: RuleContext) -> Outputs:
    return None, c.rank(0)


@rule("Unique UniqueWithCounts UniqueV2 UniqueWithCountsV2")
def unique(c: RuleContext) -> Outputs:
    count = size_of(c.node_in_graph().output(), 0)
    axes = c.ranked(1, 1)[0] if len(c.types) > 1 else 0
    if axes == 0:
        shape = c.shape(0) if c.node.op == "UniqueWithCounts" else c.ranked(0, 1)
        return [(count,), shape, (count,)]
    require(known(axes) in (None, 1), "it takes at most one axis")
    shape, axis = c.shape(0), c.integer(1)
    if shape is None or axis is None:
        return [unknown(c.rank(0)), (None,), (None,)]
    count = size_of(c.node_in_graph().output(), axis_of(axis, len(shape)))
    return [with_dim(shape, axis, count), (shape[axis],), (count,)]


@rule("ListDiff")
def list_diff(c: RuleContext) -> Outputs:
    c.ranked(0, 1), c.ranked(1, 1)
    values, removed = c.integers(0), c.integers(1)
    if values is None or removed is None:
        return (size_of(c.node_in_graph().output(), 0),)
    return (sum(value not in removed for value in values),)


@rule("InvertPermutation")
def invert_permutation(c: RuleContext) -> Outputs:
    return c.ranked(0, 1)


@rule("LowerBound UpperBound")
def bound(c: RuleContext) -> Outputs:
    (rows, _), (other_rows, count) = c.ranked(0, 2), c.ranked(1, 2)
    return merge_dims(other_rows, rows), count


@rule("EditDistance")
def edit_distance(c: RuleContext) -> Outputs:
    for first in (0, 3):
        (count, rank), values, shape = c.ranked(first, 2), c.ranked(first + 1, 1), first + 2
        merge_dims(count, *values), merge_dims(rank, *c.ranked(shape, 1))
    one, other = c.integers(2), c.integers(5)
    if one is None or other is None:
        return None
    merge_dims(len(one), len(other))
    return tuple(map(max, one, other))[:-1]
