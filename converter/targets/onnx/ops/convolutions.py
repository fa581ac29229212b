"""Convolutions of every kind, and the bias after them."""

from typing import Any

import numpy as np

from graphdef_ir.converter.analysis.shapes.dims import Dim, multiply
from graphdef_ir.converter.ir.families import CONVOLUTIONS, is_channels_first, spatial_axes
from graphdef_ir.converter.targets.onnx.graph import Op, Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers
from graphdef_ir.converter.targets.onnx.ops.windows import (
    explicit_pads,
    extents,
    pad_same,
    padding_attrs,
    spatial,
    to_node_layout,
    to_onnx_layout,
)


@lowers("Conv2D", "Conv3D", "Conv", "DepthwiseConv2dNative")
def convolution(b: NodeBuilder, x: Tensor, filter: Tensor) -> Tensor:
    if b.node.attr("batch_dims") not in (None, 1):
        raise UnsupportedError("ONNX convolves with only one batch axis.")
    rank, x = filter.rank, to_onnx_layout(b, x, filter.rank)
    weights, kernel, group = _weights(b, filter, x.shape[1] if x.shape else None)
    strides, dilations = (spatial(b, b.node.attr(name), rank) for name in ("strides", "dilations"))
    padding = padding_attrs(b, x, kernel, strides, dilations)
    if padding is None:
        x, padding = pad_same(b, x, extents(kernel, dilations), strides), {}
    attrs = {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "group": group}
    return to_node_layout(b, b.Conv(x, weights, **attrs, **padding), rank)


@lowers("Conv2DBackpropInput", "Conv3DBackpropInputV2", "DepthwiseConv2dNativeBackpropInput")
def transposed_convolution(b: NodeBuilder, sizes: Tensor, filter: Tensor, x: Tensor) -> Tensor:
    rank, x = filter.rank, to_onnx_layout(b, x, filter.rank)
    shape, axes = b.output_shape() or (None,) * rank, spatial_axes(b.node, rank)
    weights, kernel, group = _weights(b, filter, shape[1 if is_channels_first(b.node) else -1])
    strides, dilations = (spatial(b, b.node.attr(name), rank) for name in ("strides", "dilations"))
    attrs = {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "group": group}
    is_same, before = b.node.attr("padding") == "SAME", explicit_pads(b, rank)[: rank - 2]
    given, spans = (x.shape or (None,) * rank)[2:], extents(kernel, dilations)
    excess = [*map(_excess, given, (shape[axis] for axis in axes), spans, strides)]
    if len(known := [n for n in excess if n is not None]) == len(excess):
        before = [max(n, 0) // 2 for n in known] if is_same else before
        after = np.subtract(known, before)
        return to_node_layout(b, _cropped(b, x, weights, before, after.tolist(), attrs), rank)
    y = b.ConvTranspose(x, weights, **attrs)
    wanted = sizes if sizes.shape == (2,) else b.Gather(sizes, list(axes))
    over = b.Sub(b.sizes(y, 2), b.cast(wanted, "int64"))
    start = b.Div(b.Max(over, 0), 2) if is_same else b.const(before, "int64")
    # A negative pad crops.
    return to_node_layout(b, b.Pad(y, b.vector(0, 0, b.Neg(start), 0, 0, b.Sub(start, over))), rank)


def _cropped(
    b: NodeBuilder, x: Tensor, weights: Tensor, before: list[int], after: list[int], attrs: Any
) -> Tensor:
    """A ConvTranspose without its edges. OpenCV takes only pads that are equal on both sides."""
    extra = np.subtract(before, after).clip(0)
    if (extra >= attrs["strides"]).any():
        pads, extra = before + np.clip(after, 0, None).tolist(), np.negative(after).clip(0)
        return b.ConvTranspose(x, weights, pads=pads, output_padding=extra.tolist(), **attrs)
    y = b.ConvTranspose(x, weights, pads=before * 2, output_padding=extra.tolist(), **attrs)
    ends = {axis: end for axis, end in enumerate(np.subtract(before, after), 2) if end < 0}
    return b.Slice(y, [0] * len(ends), [*ends.values()], [*ends]) if ends else y


def _excess(given: Dim, wanted: Dim, span: int, stride: int) -> int | None:
    """Return by how much the uncropped result is longer than the wanted one."""
    if isinstance(given, int) and isinstance(wanted, int):
        return (given - 1) * stride + span - wanted
    return span - stride if wanted is not None and wanted == multiply(given, stride) else None


def _weights(b: NodeBuilder, filter: Tensor, channels: Dim) -> tuple[Tensor, list[int], int]:
    """Return the filter in ONNX's layout, its spatial sizes, and the number of groups."""
    sizes = [size for size in filter.dims if isinstance(size, int) and size]
    if len(sizes) != filter.rank:
        raise UnsupportedError("ONNX needs a filter whose sizes are fixed, and not 0.")
    *kernel, inputs, outputs = sizes
    group = channels // inputs if isinstance(channels, int) else 1
    if b.node.op.startswith("Depthwise"):
        filter, group = b.reshape(filter, kernel, 1, inputs * outputs), inputs
    return b.transpose(filter, [len(sizes) - 1, len(kernel), *range(len(kernel))]), kernel, group


@lowers("BiasAdd", "BiasAddV1")
def bias_add(b: NodeBuilder, x: Tensor, bias: Tensor) -> Tensor:
    if not is_channels_first(b.node):
        return b.Add(x, bias)
    given = b.node.inputs[0]
    can_join = given.producer.op in CONVOLUTIONS and len(given.uses) == 1
    joined = _with_bias(b, x, bias) if can_join else None
    return joined or b.Add(x, b.reshape(bias, -1, [1] * (x.rank - 2)))


def _with_bias(b: NodeBuilder, y: Tensor, bias: Tensor) -> Tensor | None:
    """Build the convolution that gave `y` again, with a bias, and crop it as before."""
    last = y.source
    if isinstance(last, Op) and last.op_type == "Slice" and last.inputs[0]:
        whole = _with_bias(b, last.inputs[0], bias)
        return whole and b.Slice(whole, *last.inputs[1:])
    if isinstance(last, Op) and last.op_type in ("Conv", "ConvTranspose"):
        return b.op(last.op_type, 1, *last.inputs, bias, **last.attrs)[0]
    return None
