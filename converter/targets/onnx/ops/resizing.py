"""Resizing and cropping. What ONNX's Resize would round otherwise is gathered pixel by pixel."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from graphdef_ir.converter.analysis.shapes.dims import Dim, Symbol
from graphdef_ir.converter.targets.onnx import indices
from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers
from graphdef_ir.converter.targets.onnx.ops.windows import to_node_layout, to_onnx_layout

# TensorFlow looks up the bicubic weights in a table with this many steps.
_CUBIC_STEPS = 1024


class _Axis(NamedTuple):
    """The height or the width of an image with channels first. The tensors are float32."""

    number: int
    last: Tensor
    """The highest index of the input."""
    places: Tensor
    """The indexes of the output, as a column."""
    scale: Tensor
    """Input pixels for each output pixel."""


def _axes(b: NodeBuilder, x: Tensor, size: Tensor) -> Iterator[_Axis]:
    for index in (2, 3):
        old = b.cast(indices.size(b, x, index), "float32")
        new = b.cast(b.Gather(size, index - 2), "float32")
        scale = b.Div(old, new)
        if b.node.attr("align_corners"):
            scale = b.Where(b.Greater(new, 1), b.Div(b.Sub(old, 1), b.Sub(new, 1)), scale)
        yield _Axis(index, b.Sub(old, 1), b.Unsqueeze(b.Range(0, new, 1), [1]), scale)


def _pick(b: NodeBuilder, x: Tensor, axis: _Axis, pixels: Tensor) -> Tensor:
    return b.Gather(x, b.cast(b.Clip(pixels, 0, axis.last), "int64"), axis=axis.number)


def _blend(b: NodeBuilder, x: Tensor, axis: _Axis, pixels: Tensor, weights: Tensor) -> Tensor:
    """Make each output pixel a weighted sum. `pixels` and `weights` have a row for each."""
    weights = b.Unsqueeze(weights, [2]) if axis.number == 2 else weights
    # What has no weight must not count, even if it is infinite.
    terms = b.Where(b.Equal(weights, 0), 0, b.Mul(_pick(b, x, axis, pixels), weights))
    return b.ReduceSum(terms, [axis.number + 1], keepdims=0)


def _inside(b: NodeBuilder, axis: _Axis, pixels: Tensor, weights: Tensor) -> Tensor:
    """Give no weight to the pixels outside the image, and scale each row to a sum of 1."""
    weights = b.Where(b.Equal(b.Clip(pixels, 0, axis.last), pixels), weights, 0)
    total = b.ReduceSum(weights, [1])
    return b.Where(b.Less(b.Abs(total), 1000 * np.finfo("f").tiny), 0, b.Div(weights, total))


def _whole_factors(b: NodeBuilder, x: Tensor) -> list[int] | None:
    """Return by how much the height and the width grow, if those are whole numbers."""

    def factor(old: Dim, new: Dim) -> int:
        if isinstance(old, Symbol) and isinstance(new, Symbol) and old.atoms == new.atoms:
            old, new = old.factor, new.factor
        if isinstance(old, int) and isinstance(new, int) and old and new % old == 0:
            return new // old
        return 0

    factors = [*map(factor, (x.shape or ())[2:], (b.output_shape() or ())[1:3])]
    return factors if len(factors) == 2 and all(factors) else None


@lowers("ResizeNearestNeighbor")
def nearest(
    b: NodeBuilder, x: Tensor, size: Tensor, *, align_corners: bool, half_pixel_centers: bool
) -> Tensor:
    x = to_onnx_layout(b, x)
    factors = None if align_corners else _whole_factors(b, x)
    # Without the half pixel, TensorFlow's rounding is only exact for a power of two.
    is_exact = factors and (half_pixel_centers or all(n.bit_count() == 1 for n in factors))
    if factors and is_exact and x.dtype in ("float16", "float32", "int32", "int8", "uint8"):
        mode = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return to_node_layout(b, b.Resize(x, None, [1.0, 1.0, *factors], mode="nearest", **mode))
    for axis in [*_axes(b, x, size)]:
        at = b.Mul(b.Add(axis.places, 0.5 if half_pixel_centers else 0), axis.scale)
        pixels = _round_half_up(b, at) if align_corners else b.Floor(at)
        x = _pick(b, x, axis, b.reshape(pixels, -1))
    return to_node_layout(b, x)


def _round_half_up(b: NodeBuilder, x: Tensor) -> Tensor:
    """As C's `roundf`. Adding 0.5 would itself round."""
    whole = b.Floor(x)
    return b.Add(whole, b.cast(b.GreaterOrEqual(b.Sub(x, whole), 0.5), x.dtype))


@lowers("ResizeBilinear")
def bilinear(
    b: NodeBuilder, x: Tensor, size: Tensor, *, align_corners: bool, half_pixel_centers: bool
) -> Tensor:
    x = b.cast(to_onnx_layout(b, x), "float32")
    mode = (
        "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric"
    )
    factors = _whole_factors(b, x)
    target = [[1.0, 1.0, *factors]] if factors else [None, b.vector(b.sizes(x, 0, 2), size)]
    y = b.Resize(x, None, *target, mode="linear", coordinate_transformation_mode=mode)
    return to_node_layout(b, y)


def _cubic(b: NodeBuilder, distance: Tensor, a: float) -> Tensor:
    """Keys' cubic kernel, for distances from 0 to 2."""
    near = b.Add(b.Mul(b.Sub(b.Mul(distance, a + 2), a + 3), b.Mul(distance, distance)), 1)
    far = b.Mul(b.Sub(b.Mul(b.Add(b.Mul(b.Sub(distance, 5), distance), 8), distance), 4), a)
    return b.Where(b.LessOrEqual(distance, 1), near, far)


@lowers("ResizeBicubic")
def bicubic(b: NodeBuilder, x: Tensor, size: Tensor, *, half_pixel_centers: bool) -> Tensor:
    x, shift = b.cast(to_onnx_layout(b, x), "float32"), 0.5 if half_pixel_centers else 0
    for axis in [*_axes(b, x, size)]:
        at = b.Sub(b.Mul(b.Add(axis.places, shift), axis.scale), shift)
        whole, steps = b.Floor(at), [-1, 0, 1, 2]
        rest = b.Div(b.Round(b.Mul(b.Sub(at, whole), _CUBIC_STEPS)), _CUBIC_STEPS)
        weights = _cubic(b, b.Abs(b.Sub(rest, steps)), -0.5 if half_pixel_centers else -0.75)
        pixels = b.Add(whole, steps)
        weights = _inside(b, axis, pixels, weights) if half_pixel_centers else weights
        x = _blend(b, x, axis, pixels, weights)
    return to_node_layout(b, x)


@lowers("ResizeArea")
def area(b: NodeBuilder, x: Tensor, size: Tensor) -> Tensor:
    x = b.cast(to_onnx_layout(b, x), "float32")
    for axis in [*_axes(b, x, size)]:
        start, end = b.Mul(axis.places, axis.scale), b.Mul(b.Add(axis.places, 1), axis.scale)
        pixels = b.Add(b.Floor(start), b.Range(0, b.Add(b.Ceil(axis.scale), 1), 1))
        overlap = b.Relu(b.Sub(b.Min(b.Add(pixels, 1), end), b.Max(pixels, start)))
        x = _blend(b, x, axis, pixels, b.Div(overlap, axis.scale))
    return to_node_layout(b, x)


def _lanczos(b: NodeBuilder, x: Tensor, radius: float) -> Tensor:
    angle = b.Mul(x, math.pi)
    waves = b.Mul(b.Mul(b.Sin(angle), b.Sin(b.Div(angle, radius))), radius)
    return b.Where(b.LessOrEqual(x, 1e-3), 1, b.Div(waves, b.Mul(angle, angle)))


def _mitchell(b: NodeBuilder, x: Tensor) -> Tensor:
    near = b.Add(b.Mul(b.Sub(b.Mul(x, 7 / 6), 2), b.Mul(x, x)), 8 / 9)
    far = b.Add(b.Mul(b.Sub(b.Mul(b.Add(b.Mul(x, -7 / 18), 2), x), 10 / 3), x), 16 / 9)
    return b.Where(b.Less(x, 1), near, far)


def _box(b: NodeBuilder, x: Tensor) -> Tensor:
    return b.Mul(b.Add(b.Sign(b.Sub(0.5, x)), 1), 0.5)


# The radius of each kernel, and its value at a distance below that radius.
_KERNELS: dict[str, tuple[float, Callable[[NodeBuilder, Tensor], Tensor]]] = {
    "lanczos1": (1, lambda b, x: _lanczos(b, x, 1)),
    "lanczos3": (3, lambda b, x: _lanczos(b, x, 3)),
    "lanczos5": (5, lambda b, x: _lanczos(b, x, 5)),
    "gaussian": (1.5, lambda b, x: b.Exp(b.Mul(b.Mul(x, x), -2))),
    "box": (1, _box),
    "triangle": (1, lambda b, x: b.Sub(1, x)),
    "keyscubic": (2, lambda b, x: _cubic(b, x, -0.5)),
    "mitchellcubic": (2, _mitchell),
}


@lowers("ScaleAndTranslate")
def scale_and_translate(
    b: NodeBuilder,
    x: Tensor,
    size: Tensor,
    scales: Tensor,
    shifts: Tensor,
    *,
    kernel_type: str,
    antialias: bool,
) -> Tensor:
    if kernel_type.lower() not in _KERNELS:
        raise UnsupportedError("Its `kernel_type` is not known.")
    radius, kernel = _KERNELS[kernel_type.lower()]
    x = b.cast(to_onnx_layout(b, x), "float32")
    for axis in [*_axes(b, x, size)]:
        step, shift = b.Div(1, b.Gather(scales, axis.number - 2)), b.Gather(shifts, axis.number - 2)
        at = b.Sub(b.Mul(b.Add(axis.places, 0.5), step), b.Mul(step, shift))
        width = b.Max(step, 1) if antialias else b.const(1, "float32")
        reach = b.Mul(width, radius)
        offsets = b.Range(0, b.Add(b.Mul(b.Ceil(reach), 2), 1), 1)
        pixels = b.Add(b.Ceil(b.Sub(b.Sub(at, reach), 0.5)), offsets)
        distance = b.Abs(b.Mul(b.Sub(b.Add(pixels, 0.5), at), b.Div(1, width)))
        is_seen = b.And(b.Less(distance, radius), b.Equal(b.Clip(at, 0, b.Add(axis.last, 1)), at))
        weights = _inside(b, axis, pixels, b.Where(is_seen, kernel(b, distance), 0))
        x = _blend(b, x, axis, pixels, weights)
    return to_node_layout(b, x)


@lowers("CropAndResize")
def crop_and_resize(
    b: NodeBuilder,
    x: Tensor,
    boxes: Tensor,
    images: Tensor,
    size: Tensor,
    *,
    method: str,
    extrapolation_value: float,
) -> Tensor:
    (rows, has_row), (columns, has_column) = (_samples(b, x, boxes, size, axis) for axis in (0, 1))
    height, width = b.sizes(x, 1, 2), b.sizes(x, 2, 3)
    pixels = b.Flatten(x, axis=3)
    first_row = b.Mul(b.Unsqueeze(b.cast(images, "int64"), [1, 2]), height)

    def read(row: Tensor, column: Tensor) -> Tensor:
        line = b.Mul(b.Add(first_row, b.cast(row, "int64")), width)
        return b.cast(b.Gather(pixels, b.Add(line, b.cast(column, "int64"))), "float32")

    def between(at: Tensor, value: Callable[[Tensor], Tensor]) -> Tensor:
        low, share = value(b.Floor(at)), b.Unsqueeze(b.Sub(at, b.Floor(at)), [3])
        return b.Add(low, b.Mul(b.Sub(value(b.Ceil(at)), low), share))

    if method == "nearest":
        y = read(_round_half_up(b, rows), _round_half_up(b, columns))
    else:
        y = between(rows, lambda row: between(columns, lambda column: read(row, column)))
    return b.Where(b.Unsqueeze(b.And(has_row, has_column), [3]), y, extrapolation_value)


def _samples(
    b: NodeBuilder, x: Tensor, boxes: Tensor, size: Tensor, axis: int
) -> tuple[Tensor, Tensor]:
    """Return where each box samples an axis, as [box, row, column], and whether that is inside."""
    last = b.Sub(b.cast(indices.size(b, x, axis + 1), "float32"), 1)
    count = b.cast(b.Gather(size, axis), "float32")
    start, end = (b.Gather(boxes, [side], axis=1) for side in (axis, axis + 2))
    step = b.Div(b.Mul(b.Sub(end, start), last), b.Sub(count, 1))
    at = b.Add(b.Mul(start, last), b.Mul(b.Range(0, count, 1), step))
    at = b.Where(b.Greater(count, 1), at, b.Mul(b.Mul(b.Add(start, end), 0.5), last))
    at = b.Unsqueeze(at, [2 - axis])
    inside = b.Clip(at, 0, last)
    return inside, b.Equal(inside, at)
