"""Non-maximum suppression."""

import numpy as np

from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.indices import filled, repeat, size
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
    boxes, scores, count, _, least, sigma = inputs
    if sigma.constant("soft_nms_sigma") > 0:
        chosen, kept = _soft_suppression(b, boxes, scores, count, least, sigma)
    else:
        chosen = non_max_suppression(b, *inputs[:5])
        kept = b.Gather(scores, chosen)
    return [_padded(b, chosen, count), _padded(b, kept, count), b.cast(b.Size(chosen), "int32")]


def _soft_suppression(
    b: NodeBuilder, boxes: Tensor, scores: Tensor, count: Tensor, least: Tensor, sigma: Tensor
) -> list[Tensor]:
    """Take the best box again and again, and lower the scores of those that overlap it."""
    # A negative score would rise, and TensorFlow's result then depends on the order of its queue.
    if boxes.dtype != "float32" or least.constant("score_threshold") < 0:
        raise UnsupportedError("Soft suppression needs float32, and no negative score threshold.")
    # One more box, which is never kept, lets the loop run when there are none.
    boxes = b.Pad(boxes, [0, 0, 1, 0])
    scores = b.Pad(b.Where(b.Greater(scores, least), scores, 0), [0, 1])
    corners = b.Gather(boxes, [0, 1], axis=1), b.Gather(boxes, [2, 3], axis=1)
    low, high = b.Min(*corners), b.Max(*corners)
    areas = b.ReduceProd(b.Sub(high, low), [1], keepdims=0)

    def step(_: Tensor, left: Tensor, chosen: Tensor, kept: Tensor) -> list[Tensor]:
        score, best = b.op("TopK", 2, left, [1])
        sides = b.Sub(b.Min(high, b.Gather(high, best)), b.Max(low, b.Gather(low, best)))
        shared = b.ReduceProd(b.Relu(sides), [1], keepdims=0)
        union = b.Sub(b.Add(areas, b.Gather(areas, best)), shared)
        overlap = b.Where(b.Greater(shared, 0), b.Div(shared, union), 0)
        left = b.Mul(left, b.Exp(b.Mul(b.Mul(overlap, overlap), b.Div(-0.5, sigma))))
        taken = b.Concat(chosen, best, axis=0), b.Concat(kept, score, axis=0)
        return [b.ScatterElements(left, best, [0]), *taken]

    rounds = b.Min(b.cast(count, "int64"), b.Size(scores))
    _, chosen, kept = repeat(b, rounds, step, scores, b.const([], "int64"), b.const([], "float32"))
    is_kept = b.Greater(kept, least)
    return [b.Compress(one, is_kept, axis=0) for one in (b.cast(chosen, "int32"), kept)]


@lowers("CombinedNonMaxSuppression")
def combined_non_max_suppression(
    b: NodeBuilder,
    boxes: Tensor,
    scores: Tensor,
    per_class: Tensor,
    total: Tensor,
    overlap: Tensor,
    least: Tensor,
    *,
    pad_per_class: bool,
    clip_boxes: bool,
) -> list[Tensor]:
    boxes, scores = b.transpose(boxes, [0, 2, 1, 3]), b.transpose(scores, [0, 2, 1])
    batch, classes, anchors = (size(b, scores, axis) for axis in range(3))
    # A group is the classes of one image that share their boxes: all of them, or only one.
    sets = size(b, boxes, 1)
    groups, members = b.Mul(batch, sets), b.Div(classes, sets)
    grouped = b.reshape(boxes, groups, anchors, 4), b.reshape(scores, groups, members, anchors)
    limits = b.vector(per_class), b.reshape(overlap, 1), b.reshape(least, 1)
    chosen = b.NonMaxSuppression(*grouped, *limits)
    table = filled(b, -np.inf, "float32", groups, members, anchors)
    table = b.ScatterND(table, chosen, b.GatherND(grouped[1], chosen))

    count = b.Min(b.vector(total), b.Mul(b.vector(per_class), classes)) if pad_per_class else total
    table = b.reshape(table, batch, b.Mul(classes, anchors))
    table = b.Pad(table, b.vector(0, 0, 0, count), -np.inf)
    best, places = b.op("TopK", 2, table, b.vector(count))
    is_valid, rows = b.Greater(best, -np.inf), b.Mul(sets, anchors)
    # What is not valid reads a row of zeros after the boxes.
    boxes = b.Pad(b.reshape(boxes, batch, rows, 4), [0, 0, 0, 0, 1, 0])
    row = b.Where(is_valid, b.Mod(places, b.Max(rows, 1)), rows)
    found = b.GatherElements(boxes, b.Expand(b.Unsqueeze(row, [2]), [4]), axis=1)
    return [
        b.Clip(found, 0, 1) if clip_boxes else found,
        b.Where(is_valid, best, 0),
        b.Where(is_valid, b.cast(b.Div(places, b.Max(anchors, 1)), "float32"), 0),
        b.ReduceSum(b.cast(is_valid, "int32"), [1], keepdims=0),
    ]


def _padded(b: NodeBuilder, x: Tensor, count: Tensor) -> Tensor:
    if not b.node.attr("pad_to_max_output_size"):
        return x
    return b.Pad(x, b.vector(0, b.Sub(b.vector(count), b.Shape(x))))
