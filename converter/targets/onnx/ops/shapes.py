"""Ops that read or change a shape, and ops that make a tensor of a given shape."""

from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.indices import (
    filled,
    iota,
    one_int,
    ones_after,
    rank_of,
    size,
    zeros,
)
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers


@lowers("Shape", "ShapeN")
def shape(b: NodeBuilder, *inputs: Tensor) -> list[Tensor]:
    return [b.cast(b.sizes(x), b.output_dtype()) for x in inputs]


@lowers("Size")
def element_count(b: NodeBuilder, x: Tensor) -> Tensor:
    return b.cast(b.Size(x), b.output_dtype())


@lowers("Rank")
def rank(b: NodeBuilder, x: Tensor) -> Tensor:
    return b.cast(rank_of(b, x), "int32")


@lowers("Reshape")
def reshape(b: NodeBuilder, x: Tensor, sizes: Tensor) -> Tensor:
    """Writes the shape as a constant where it can: 0 copies a size, and -1 is what remains."""
    dims = b.output_shape()
    if dims is None or 0 in dims:
        return b.reshape(x, sizes)
    written = [dim if isinstance(dim, int) else -1 for dim in dims]
    if written.count(-1) <= 1:
        return b.reshape(x, written)
    for axis, (dim, given) in enumerate(zip(dims, x.shape or (), strict=False)):
        if written[axis] == -1 and dim is not None and dim == given:
            written[axis] = 0
    return b.Reshape(x, written) if written.count(-1) <= 1 else b.reshape(x, sizes)


@lowers("ExpandDims")
def expand_dims(b: NodeBuilder, x: Tensor, axis: Tensor) -> Tensor:
    return b.Unsqueeze(x, b.vector(axis))


@lowers("Squeeze")
def squeeze(b: NodeBuilder, x: Tensor, *, squeeze_dims: list[int]) -> Tensor:
    if not squeeze_dims:
        return b.Squeeze(x)
    return b.Squeeze(x, sorted({axis % x.rank if x.shape else axis for axis in squeeze_dims}))


@lowers("Transpose", "ConjugateTranspose")
def transpose(b: NodeBuilder, x: Tensor, perm: Tensor) -> Tensor:
    axes = perm.constant("perm")
    return b.transpose(x, [axis % len(axes) for axis in axes])


@lowers("BroadcastTo")
def broadcast_to(b: NodeBuilder, x: Tensor, sizes: Tensor) -> Tensor:
    return b.Expand(x, b.vector(sizes))


@lowers("BroadcastArgs")
def broadcast_args(b: NodeBuilder, one: Tensor, other: Tensor) -> Tensor:
    length = b.Max(b.sizes(one), b.sizes(other))
    one, other = (b.Pad(x, b.vector(b.Sub(length, b.sizes(x)), 0), 1) for x in (one, other))
    return b.Where(b.Equal(one, 1), other, one)


@lowers("Tile")
def tile(b: NodeBuilder, x: Tensor, multiples: Tensor) -> Tensor:
    return x if multiples.shape == (0,) else b.Tile(x, b.vector(multiples))


@lowers("Fill")
def fill(b: NodeBuilder, sizes: Tensor, value: Tensor) -> Tensor:
    return filled(b, _scalar(b, value), value.dtype, sizes)


@lowers("Empty")
def empty(b: NodeBuilder, sizes: Tensor) -> Tensor:
    return zeros(b, b.output_dtype(), sizes)


@lowers("ZerosLike")
def zeros_like(b: NodeBuilder, x: Tensor) -> Tensor:
    return zeros(b, x.dtype, b.sizes(x))


@lowers("OnesLike")
def ones_like(b: NodeBuilder, x: Tensor) -> Tensor:
    return filled(b, 1, x.dtype, b.sizes(x))


@lowers("Range")
def range_(b: NodeBuilder, *bounds: Tensor) -> Tensor:
    start, limit, delta = (_scalar(b, bound) for bound in bounds)
    if "int" in start.dtype:
        # ONNX Runtime fuses a Range and a Gather into a Slice, where a limit of -1 is the last row.
        steps, goes_up = b.Range(start, limit, delta), delta.array is not None and delta.array > 0
        return steps if goes_up else b.unfused(steps)
    # ONNX Runtime counts the elements in float64 and adds up the steps, so it rounds otherwise.
    count = b.Ceil(b.Abs(b.Div(b.Sub(limit, start), delta)))
    return b.Add(start, b.Mul(b.cast(iota(b, count), start.dtype), delta))


@lowers("LinSpace")
def lin_space(b: NodeBuilder, start: Tensor, stop: Tensor, count: Tensor) -> Tensor:
    places, last = iota(b, count), b.Max(b.Sub(b.cast(count, "int64"), 1), 1)
    step = b.Div(b.Sub(stop, start), b.cast(last, start.dtype))
    spaced = b.Add(start, b.Mul(b.cast(places, step.dtype), step))
    spaced = b.Where(b.Equal(places, 0), start, spaced)
    return b.Where(b.Equal(places, last), stop, spaced)


@lowers("OneHot")
def one_hot(
    b: NodeBuilder, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor, *, axis: int
) -> Tensor:
    """ONNX's own OneHot counts a negative index from the end, where TensorFlow turns all off."""
    classes = iota(b, depth)
    if axis != -1:
        ones = ones_after(b, b.const(axis, "int64"), rank_of(b, indices))
        classes = b.reshape(classes, depth, ones)
    return b.Where(b.Equal(b.Unsqueeze(b.cast(indices, "int64"), [axis]), classes), on, off)


@lowers("ConcatOffset")
def concat_offset(b: NodeBuilder, axis: Tensor, *shapes: Tensor) -> list[Tensor]:
    count = size(b, shapes[0], 0)
    is_axis = b.Equal(iota(b, count), b.Mod(one_int(axis, "concat_dim"), count))
    offsets = [zeros_like(b, shapes[0])]
    for sizes in shapes[:-1]:
        offsets.append(b.Add(offsets[-1], b.Where(is_axis, sizes, 0)))
    return offsets


def _scalar(b: NodeBuilder, x: Tensor) -> Tensor:
    """Some old ops take a vector of one element for a scalar."""
    return x if x.shape == () else b.reshape(x, [])
