"""Non-maximum suppression."""

import numpy as np

from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers


@lowers("NonMaxSuppression", "NonMaxSuppressionV2", "NonMaxSuppressionV3")
def non_max_suppression(
    b: NodeBuilder,
    boxes: Tensor,
    scores: Tensor,
    count: Tensor,
    overlap: Tensor | None = None,
    least: Tensor | None = None,
) -> Tensor:
    overlap = overlap or b.const(b.node.attr("iou_threshold"), "float32")
    least = least or b.const(np.finfo("f").min, "float32")
    if boxes.dtype != "float32":
        raise UnsupportedError("ONNX compares boxes only in float32.")
    limits = [b.reshape(b.cast(one, "float32"), 1) for one in (overlap, least)]
    batch = b.Unsqueeze(boxes, [0]), b.Unsqueeze(scores, [0, 1])
    chosen = b.NonMaxSuppression(*batch, b.vector(count), *limits)
    return b.cast(b.Gather(chosen, 2, axis=1), "int32")


@lowers("NonMaxSuppressionV4")
def non_max_suppression_v4(b: NodeBuilder, *inputs: Tensor) -> list[Tensor]:
    chosen = non_max_suppression(b, *inputs)
    return [_padded(b, chosen, inputs[2]), b.cast(b.Size(chosen), "int32")]


@lowers("NonMaxSuppressionV5")
def non_max_suppression_v5(b: NodeBuilder, *inputs: Tensor) -> list[Tensor]:
    _, scores, count, _, _, sigma = inputs
    if sigma.constant("soft_nms_sigma") != 0:
        raise UnsupportedError("ONNX has no soft suppression.")
    chosen = non_max_suppression(b, *inputs[:5])
    results = [_padded(b, one, count) for one in (chosen, b.Gather(scores, chosen))]
    return [*results, b.cast(b.Size(chosen), "int32")]


def _padded(b: NodeBuilder, x: Tensor, count: Tensor) -> Tensor:
    if not b.node.attr("pad_to_max_output_size"):
        return x
    return b.Pad(x, b.vector(0, b.Sub(b.vector(count), b.Shape(x))))
