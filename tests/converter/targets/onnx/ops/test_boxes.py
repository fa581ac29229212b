import numpy as np
import pytest
import tensorflow as tf

from tests.support.onnx_images import assert_refused, noise
from tests.support.onnx_judge import check

raw = tf.raw_ops
# Some have their corners swapped, and some lie outside the image.
BOXES = np.float32([0.2, 0.2, 0.8, 0.8]) + noise(40, 4) / 4
SCORES = noise(40)
# One box has no area, two are equal, and two overlap by exactly a half.
TIES = np.float32([[0, 0, 1, 1], [0, 0, 1, 0.5], [2, 2, 2, 2], [0, 0, 1, 1], [2, 2, 2, 2]])
OTHERS = [[BOXES[:0], SCORES[:0]], [TIES, np.float32([0.5] * 5)], [TIES, np.float32([0.25] * 5)]]


@pytest.mark.parametrize("count", [0, 3, 50])
def test_each_version(count):
    def build(boxes, scores):
        given = {"boxes": boxes, "scores": scores, "max_output_size": count, "iou_threshold": 0.5}
        yield raw.NonMaxSuppression(**given), raw.NonMaxSuppressionV2(**given)
        given["score_threshold"] = 0.25
        yield raw.NonMaxSuppressionV3(**given)
        for pads in (False, True):
            yield [*raw.NonMaxSuppressionV4(**given, pad_to_max_output_size=pads)]
            for sigma in (0.0, 0.4):
                options = {"soft_nms_sigma": sigma, "pad_to_max_output_size": pads}
                yield [*raw.NonMaxSuppressionV5(**given, **options)]

    check(lambda *xs: [*build(*xs)], BOXES, SCORES, others=OTHERS)


def test_soft_suppression_of_negative_scores_is_refused():
    def build(boxes, scores):
        return tf.image.non_max_suppression_with_scores(boxes, scores, 5, soft_nms_sigma=0.5)

    assert_refused("negative score threshold", build, BOXES, SCORES)


@pytest.mark.parametrize("sets", [1, 2])
def test_combined(sets):
    def build(boxes, scores):
        given = {"boxes": boxes, "scores": scores, "iou_threshold": 0.3, "score_threshold": -0.5}
        for per_class, total, switch in [(2, 3, False), (2, 9, True), (30, 50, False)]:
            sizes = {"max_output_size_per_class": per_class, "max_total_size": total}
            options = {"pad_per_class": switch, "clip_boxes": not switch}
            yield [*raw.CombinedNonMaxSuppression(**given, **sizes, **options)]

    boxes, scores = BOXES.reshape(2, 10, 2, 4)[:, :, :sets], SCORES.reshape(2, 10, 2)
    others = [[boxes, scores - 9], [boxes[:1, :1], scores[:1, :1]], [boxes[:0], scores[:0]]]
    check(lambda *xs: [*build(*xs)], boxes, scores, others=others)
