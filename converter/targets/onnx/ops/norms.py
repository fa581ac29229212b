"""Batch norms and local response normalization."""

import numpy as np

from graphdef_ir.converter.ir.families import BATCH_NORMS, is_channels_first
from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers
from graphdef_ir.converter.targets.onnx.ops.windows import to_node_layout, to_onnx_layout


@lowers(*BATCH_NORMS)
def batch_norm(
    b: NodeBuilder,
    x: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float,
    is_training: bool,
    exponential_avg_factor: float,
    data_format: str,
) -> list[Tensor]:
    rank, is_first = len(data_format), is_channels_first(b.node)
    dtype, x, statistics = x.dtype, b.cast(x, scale.dtype), [mean, variance]
    if is_training:
        axes = [axis for axis in range(rank) if axis != data_format.index("C")]
        center = b.ReduceMean(x, axes)
        deviation = b.Sub(x, center)
        mean = b.reshape(center, -1)
        variance = b.ReduceMean(b.Mul(deviation, deviation), axes, keepdims=0)
        count = b.cast(b.ReduceProd(b.Gather(b.sizes(x), axes)), x.dtype)
        found = [mean, b.Mul(variance, b.Div(count, b.Max(b.Sub(count, 1), 1)))]
        share = exponential_avg_factor
        statistics = [
            new if share == 1 else b.Add(b.Mul(old, 1 - share), b.Mul(new, share))
            for old, new in zip(statistics, found, strict=True)
        ]
        statistics += [mean, variance]  # Only training fills the outputs 3 and 4.
    if is_first:
        y = b.BatchNormalization(x, scale, offset, mean, variance, epsilon=epsilon)
    else:
        y = b.Add(b.Mul(b.Sub(x, mean), b.Div(scale, b.Sqrt(b.Add(variance, epsilon)))), offset)
    return [b.cast(y, dtype), *statistics]


@lowers("BatchNormWithGlobalNormalization")
def global_batch_norm(b: NodeBuilder, *inputs: Tensor, variance_epsilon: float) -> Tensor:
    x, mean, variance, offset, scale = inputs
    spread = b.Sqrt(b.Add(variance, variance_epsilon))
    factor = b.Div(scale if b.node.attr("scale_after_normalization") else 1, spread)
    return b.Add(b.Mul(b.Sub(x, mean), factor), offset)


@lowers("LRN")
def local_response_norm(
    b: NodeBuilder, x: Tensor, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Tensor:
    x, size = to_onnx_layout(b, x), 2 * depth_radius + 1
    channels = x.shape[1] if x.shape else None
    # ONNX Runtime's LRN takes only these, and may not be given a window wider than the channels.
    if alpha > 0 and beta > 0 and isinstance(channels, int) and size <= channels:
        return to_node_layout(b, b.LRN(x, size=size, alpha=alpha * size, beta=beta, bias=bias))
    window = np.ones((1, 1, size, 1, 1))
    sums = b.Conv(b.Unsqueeze(b.Mul(x, x), [1]), window, pads=[depth_radius, 0, 0] * 2)
    base = b.Add(b.Mul(b.Squeeze(sums, [1]), alpha), bias)
    return to_node_layout(b, b.Mul(x, b.Pow(base, b.const(-beta, x.dtype))))
