"""Ops that rank, search and compare the elements of a tensor with each other."""

from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.indices import (
    append_axes,
    cut,
    filled,
    iota,
    rank_of,
    repeat,
    size,
)
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers


@lowers("TopKV2")
def top_k(b: NodeBuilder, x: Tensor, k: Tensor) -> list[Tensor]:
    """It always sorts. `refusals.py` reports the nodes for which TensorFlow would not."""
    values, indices = b.op("TopK", 2, x, b.vector(k))
    return [values, b.cast(indices, b.output_dtype(1))]


@lowers("NthElement")
def nth_element(b: NodeBuilder, x: Tensor, n: Tensor, *, reverse: bool) -> Tensor:
    first = b.op("TopK", 2, x, b.vector(b.Add(n, 1)), largest=int(reverse))[0]
    return b.Gather(first, -1, axis=-1)


@lowers("InTopK", "InTopKV2")
def in_top_k(b: NodeBuilder, scores: Tensor, targets: Tensor, k: Tensor | None = None) -> Tensor:
    """False for a target that is out of range, and for a row with a score that is not finite."""
    is_target = b.Equal(append_axes(b, b.cast(targets, "int64"), 1), iota(b, size(b, scores, 1)))
    own = b.ReduceSum(b.Where(is_target, scores, 0), [1])

    def count(flags: Tensor) -> Tensor:
        return b.ReduceSum(b.cast(flags, "int64"), [1], keepdims=0)

    limit = b.cast(b.tensor(k or b.node.attr("k"), "int64"), "int64")
    is_finite = b.Equal(count(b.Or(b.IsNaN(scores), b.IsInf(scores))), 0)
    is_valid = b.And(is_finite, b.Equal(count(is_target), 1))
    return b.And(is_valid, b.Less(count(b.Greater(scores, own)), limit))


def _groups(b: NodeBuilder, x: Tensor) -> list[Tensor]:
    """For a vector: where each distinct value first is, each element's group, and their sizes."""
    if "float" in x.dtype:  # Each NaN is a value of its own, which ONNX Runtime cannot order.
        is_nan = b.IsNaN(x)
        groups = b.op("Unique", 4, b.Where(is_nan, 0, x), sorted=0)[2]
        x = b.Where(is_nan, b.Sub(-1, iota(b, b.Size(x))), groups)
    return b.op("Unique", 4, x, sorted=0)[1:]


@lowers("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2")
def unique(b: NodeBuilder, x: Tensor, axis: Tensor | None = None) -> list[Tensor]:
    along = axis.constant("axis") if axis else []
    if not along or x.rank == 1:
        along, (first, groups, counts) = [0], _groups(b, x)
    elif "float" in x.dtype:
        raise UnsupportedError("ONNX Runtime cannot compare slices that may hold NaN.")
    else:
        first, groups, counts = b.op("Unique", 4, x, sorted=0, axis=along[0])[1:]
    numbers = [groups, counts] if "Counts" in b.node.op else [groups]
    return [b.Gather(x, first, axis=along[0]), *(b.cast(n, b.output_dtype(1)) for n in numbers)]


@lowers("ListDiff")
def list_diff(b: NodeBuilder, x: Tensor, unwanted: Tensor) -> list[Tensor]:
    """Keeps the elements that first occur after the unwanted ones, when those are put in front."""
    first, groups, _ = _groups(b, b.Concat(unwanted, x, axis=0))
    count = b.Size(unwanted)
    is_kept = b.GreaterOrEqual(b.Gather(first, cut(b, groups, count, b.Size(groups), 0)), count)
    places = b.Compress(iota(b, b.Size(x)), is_kept, axis=0)
    return [b.Gather(x, places), b.cast(places, b.output_dtype(1))]


@lowers("Bucketize")
def bucketize(b: NodeBuilder, x: Tensor, *, boundaries: list[float]) -> Tensor:
    x = x if x.dtype == "float64" else b.cast(x, "float32")
    is_past = b.Not(b.Less(append_axes(b, x, 1), b.const(boundaries, "float32").array))
    return b.ReduceSum(b.cast(is_past, "int32"), b.vector(rank_of(b, x)), keepdims=0)


@lowers("LowerBound", "UpperBound")
def search_sorted(b: NodeBuilder, rows: Tensor, values: Tensor) -> Tensor:
    """A binary search for all values at once, which halves as the C++ library does."""
    count = size(b, rows, 1)
    padded = b.Pad(rows, [0, 0, 0, 1])  # A search that is over may look one past the end.

    def halve(_: Tensor, start: Tensor, length: Tensor) -> list[Tensor]:
        half = b.Div(length, 2)
        middle = b.GatherElements(padded, b.Add(start, half), axis=1)
        is_lower = b.node.op == "LowerBound"
        is_right = b.Less(middle, values) if is_lower else b.Not(b.Less(values, middle))
        skipped = b.Where(b.And(is_right, b.Greater(length, 0)), b.Add(half, 1), 0)
        return [b.Add(start, skipped), b.Where(is_right, b.Sub(length, skipped), half)]

    steps = 32 if count.array is None else int(count.array).bit_length()
    state = [filled(b, first, "int64", b.sizes(values)) for first in (0, count)]
    return b.cast(repeat(b, steps, halve, *state)[0], b.output_dtype())
