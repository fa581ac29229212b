"""The layout, strides and padding that convolutions and pools share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphdef_ir.converter.ir.families import is_channels_first, spatial_axes
from graphdef_ir.converter.passes.layout.layout import channels_first_perm, inverse
from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder


def to_onnx_layout(b: NodeBuilder, x: Tensor, rank: int = 4) -> Tensor:
    """Put the channels first, unless the node has them there."""
    if b.node.attr("data_format") == "NCHW_VECT_C":
        raise UnsupportedError("ONNX has no layout NCHW_VECT_C.")
    return x if is_channels_first(b.node) else b.transpose(x, channels_first_perm(rank))


def to_node_layout(b: NodeBuilder, y: Tensor, rank: int = 4) -> Tensor:
    return y if is_channels_first(b.node) else b.transpose(y, inverse(channels_first_perm(rank)))


def spatial(b: NodeBuilder, numbers: Sequence[int] | None, rank: int) -> list[int]:
    """Return the entries for the spatial axes, of strides or the like. The others must be 1."""
    numbers, axes = numbers or [1] * rank, spatial_axes(b.node, rank)
    if len(numbers) != rank or any(n != 1 for axis, n in enumerate(numbers) if axis not in axes):
        raise UnsupportedError("ONNX has no window that spans the batch or the channels.")
    return [numbers[axis] for axis in axes]


def explicit_pads(b: NodeBuilder, rank: int) -> list[int]:
    """Return what the node pads before each spatial axis, and then what it pads after each."""
    given = b.node.attr("explicit_paddings") if b.node.attr("padding") == "EXPLICIT" else None
    axes = spatial_axes(b.node, rank)
    return [given[2 * axis + side] if given else 0 for side in (0, 1) for axis in axes]


def extents(kernel: Sequence[int], dilations: Sequence[int]) -> list[int]:
    return [(size - 1) * gap + 1 for size, gap in zip(kernel, dilations, strict=True)]


def padding_attrs(
    b: NodeBuilder, x: Tensor, kernel: list[int], strides: list[int], dilations: list[int]
) -> dict[str, Any] | None:
    """Return the attrs that pad as the node does, or None if only `pad_same` can."""
    rank, spans = len(kernel) + 2, extents(kernel, dilations)
    if 0 in (b.output_shape() or ())[1:]:
        raise UnsupportedError("ONNX Runtime gives no image without pixels or channels.")
    if b.node.attr("padding") != "SAME":
        return {"pads": explicit_pads(b, rank)}
    totals = []
    for size, span, stride in zip((x.shape or [None] * rank)[2:], spans, strides, strict=True):
        if isinstance(size, int):
            totals.append(max(span - 1 - (size - 1) % stride, 0))
        elif 1 in (stride, span):
            totals.append(span - 1)
    if len(totals) == len(kernel):
        return {"pads": [n // 2 for n in totals] + [n - n // 2 for n in totals]}
    # ONNX Runtime refuses `auto_pad` with dilations, and crops where a stride exceeds the window.
    is_plain = spans == kernel and all(np.greater_equal(kernel, strides))
    return {"auto_pad": "SAME_UPPER"} if is_plain else None


def pad_same(
    b: NodeBuilder, x: Tensor, spans: list[int], strides: list[int], fill: Any = None
) -> Tensor:
    """Pad an image with channels first as SAME does, whatever its size."""
    rest = b.Mod(b.Sub(b.sizes(x, 2), 1), strides)
    total = b.Relu(b.cast(b.Sub(np.subtract(spans, 1), rest), "int32"))
    before = b.Div(total, 2)
    return b.Pad(x, b.vector(0, 0, before, 0, 0, b.Sub(total, before)), fill)
