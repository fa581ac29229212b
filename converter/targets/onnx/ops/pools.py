"""Pools, and the other ops that slide a window over an image."""

import itertools
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from graphdef_ir.converter.targets.onnx.graph import Op, Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.indices import END, filled
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers
from graphdef_ir.converter.targets.onnx.ops.scatters import neutral
from graphdef_ir.converter.targets.onnx.ops.windows import (
    extents,
    pad_same,
    padding_attrs,
    spatial,
    to_node_layout,
    to_onnx_layout,
)


@lowers("MaxPool", "MaxPool3D")
def max_pool(b: NodeBuilder, x: Tensor, *, ksize: list[int], strides: list[int]) -> Tensor:
    rank, x = len(ksize), to_onnx_layout(b, x, len(ksize))
    kernel, strides = spatial(b, ksize, rank), spatial(b, strides, rank)
    padding = _padding(b, x, kernel, strides)
    if padding is None:
        x, padding = pad_same(b, x, kernel, strides, neutral(x.dtype, "Max")), {}
    return to_node_layout(b, b.MaxPool(x, kernel_shape=kernel, strides=strides, **padding), rank)


@lowers("MaxPoolV2")
def max_pool_v2(b: NodeBuilder, x: Tensor, ksize: Tensor, strides: Tensor) -> Tensor:
    return max_pool(b, x, ksize=ksize.constant("ksize"), strides=strides.constant("strides"))


@lowers("MaxPoolWithArgmax")
def max_pool_with_argmax(
    b: NodeBuilder, x: Tensor, *, ksize: list[int], strides: list[int], include_batch_in_index: bool
) -> list[Tensor]:
    x, kernel, strides = to_onnx_layout(b, x), spatial(b, ksize, 4), spatial(b, strides, 4)
    padding = _padding(b, x, kernel, strides)
    if padding is None:
        raise UnsupportedError("With a stride larger than the window, ONNX needs fixed sizes.")
    y, index = b.op("MaxPool", 2, x, kernel_shape=kernel, strides=strides, **padding)
    # ONNX counts the elements with channels first, and TensorFlow with channels last.
    channels, area = b.sizes(x, 1, 2), b.Mul(b.sizes(x, 2, 3), b.sizes(x, 3, 4))
    plane, pixel = b.Div(index, area), b.Mod(index, area)
    if include_batch_in_index:
        pixel = b.Add(pixel, b.Mul(b.Div(plane, channels), area))
    index = b.Add(b.Mul(pixel, channels), b.Mod(plane, channels))
    return [to_node_layout(b, y), to_node_layout(b, b.cast(index, b.output_dtype(1)))]


@lowers("AvgPool", "AvgPool3D")
def average_pool(b: NodeBuilder, x: Tensor, *, ksize: list[int], strides: list[int]) -> Tensor:
    rank, x = len(ksize), to_onnx_layout(b, x, len(ksize))
    kernel, strides = spatial(b, ksize, rank), spatial(b, strides, rank)
    window = {"kernel_shape": kernel, "strides": strides}
    if padding := _padding(b, x, kernel, strides):
        return to_node_layout(b, b.AveragePool(x, **window, **padding), rank)
    # The padding does not count, so divide by the share of each window that lies in the image.
    ones = filled(b, 1, x.dtype, 1, 1, b.sizes(x, 2))
    y, share = (b.AveragePool(pad_same(b, one, kernel, strides), **window) for one in (x, ones))
    return to_node_layout(b, b.Div(y, share), rank)


def _padding(
    b: NodeBuilder, x: Tensor, kernel: list[int], strides: list[int]
) -> dict[str, Any] | None:
    """`auto_pad` keeps older ONNX Runtimes from fusing a Pad into the pool, which is not exact."""
    attrs = padding_attrs(b, x, kernel, strides, [1] * len(kernel))
    follows_pad = isinstance(x.source, Op) and x.source.op_type == "Pad"
    return {"auto_pad": "VALID"} if follows_pad and b.node.attr("padding") == "VALID" else attrs


@lowers("Dilation2D")
def dilation(
    b: NodeBuilder, x: Tensor, filter: Tensor, *, strides: list[int], rates: list[int]
) -> Tensor:
    kernel = [size for size in filter.dims[:2] if isinstance(size, int)]
    if len(kernel) != 2:
        raise UnsupportedError("ONNX needs a filter whose height and width are fixed.")
    heights = b.reshape(filter, kernel[0] * kernel[1], -1, 1, 1)
    taps = _taps(b, x, kernel, strides, rates, neutral(x.dtype, "Max"))
    if "int" in x.dtype and b.node.attr("padding") == "SAME":
        raise UnsupportedError("ONNX can pad for this op only with floats.")
    sums = (b.Add(tap, b.Gather(heights, index)) for index, tap in enumerate(taps))
    return to_node_layout(b, reduce(b.Max, sums))


@lowers("ExtractImagePatches", "ExtractVolumePatches")
def patches(b: NodeBuilder, x: Tensor, *, ksizes: list[int], strides: list[int]) -> Tensor:
    taps = _taps(b, x, spatial(b, ksizes, len(ksizes)), strides, b.node.attr("rates"), None)
    return to_node_layout(b, b.Concat(*taps, axis=1), len(ksizes))


def _taps(
    b: NodeBuilder,
    x: Tensor,
    kernel: list[int],
    strides: list[int],
    rates: list[int] | None,
    fill: float | None,
) -> Iterator[Tensor]:
    """Yield, for each place in the window, the image of what all windows have there."""
    rank, x = len(strides), to_onnx_layout(b, x, len(strides))
    strides, rates = spatial(b, strides, rank), spatial(b, rates, rank)
    spans = extents(kernel, rates)
    if b.node.attr("padding") == "SAME":
        x = pad_same(b, x, spans, strides, fill)
    for place in itertools.product(*map(range, kernel)):
        starts = np.multiply(place, rates)
        ends = [end or END for end in starts + 1 - spans]
        yield b.Slice(x, starts, ends, [*range(2, rank)], strides)
