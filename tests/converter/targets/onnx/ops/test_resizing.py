import numpy as np
import pytest
import tensorflow as tf

from tests.support.onnx_images import check_images, noise
from tests.support.onnx_judge import check, op_types

pytestmark = pytest.mark.slow

raw = tf.raw_ops
GRIDS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
RESIZES = [raw.ResizeNearestNeighbor, raw.ResizeBilinear, raw.ResizeBicubic]
BOXES = np.float32(
    [[0, 0, 1, 1], [0.1, 0.2, 0.7, 0.9], [0.9, 0.8, 0.2, 0.1], [-0.3, 0.4, 1.2, 1.6], [0.5] * 4]
)


def sizes(x):
    own = tf.shape(x)[1:3]
    return [[1, 1], [3, 13], own * [2, 3]]


@pytest.mark.parametrize("resize", RESIZES)
def test_each_grid(resize):
    check_images(lambda x: [resize(images=x, size=n, **grid) for n in sizes(x) for grid in GRIDS])


def test_nearest_rounds_as_tensorflow_does_at_every_size():
    others = [[noise(1, a, 14, 1), np.int32([b, a])] for a in range(1, 30) for b in range(1, 50, 3)]
    check(
        lambda x, size: [raw.ResizeNearestNeighbor(images=x, size=size, **g) for g in GRIDS],
        *others[0],
        shapes=[[1, None, None, 1], [2]],
        others=others,
    )


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float16", "float64"])
def test_other_dtypes(dtype):
    x = abs(noise(1, 3, 4, 2) * 50).astype(dtype)
    check(
        lambda x: [resize(images=x, size=n) for resize in RESIZES[:2] for n in ([6, 8], [2, 5])],
        x,
        tolerance=1e-4,
    )


def test_area():
    check_images(
        lambda x: [raw.ResizeArea(images=x, size=n, **g) for n in sizes(x) for g in GRIDS[:2]],
        tolerance=1e-4,
    )


@pytest.mark.parametrize(
    "kernel",
    [
        "lanczos1",
        "lanczos3",
        "lanczos5",
        "gaussian",
        "box",
        "triangle",
        "keyscubic",
        "mitchellcubic",
    ],
)
def test_scale_and_translate(kernel):
    def build(x, antialias):
        moves = {"size": [5, 11], "scale": [0.6, 1.5], "translation": [0.7, -1.2]}
        return raw.ScaleAndTranslate(images=x, kernel_type=kernel, antialias=antialias, **moves)

    x = noise(2, 7, 8, 2)
    check(lambda x: [build(x, False), build(x, True)], x, shapes=[[None] * 4], others=[[x[:0]]])


def test_crop_and_resize():
    def build(x, boxes, images):
        given = {"image": x, "boxes": boxes, "box_ind": images, "extrapolation_value": -7}
        return [
            raw.CropAndResize(**given, crop_size=size, method=method)
            for size in ([1, 1], [4, 5])
            for method in ("bilinear", "nearest")
        ]

    x, images = noise(2, 7, 9, 3), np.int32([1, 0, 1, 1, 0])
    check(build, x, BOXES, images, others=[[x, BOXES[:0], images[:0]]])
    check(build, abs(x * 50).astype("uint8"), BOXES, images, tolerance=1e-4)


def test_repeated_rows_and_columns_are_one_resize():
    for model in check_images(lambda x: tf.repeat(tf.repeat(x, 2, 1), 3, 2)):
        assert op_types(model) == ["Transpose", "Resize", "Transpose"]


def test_other_repeats_are_no_resize():
    def build(x):
        tiled = tf.tile(x[:, None], [1, 2, 1, 1, 1])
        rows = tf.tile(tf.expand_dims(x, 2), [1, 1, 2, 1, 1])
        return tf.repeat(x, 2, 3), tf.reshape(tiled, [2, 6, 4, 5]), tf.reshape(rows, [2, 3, 8, 5])

    assert "Resize" not in op_types(check(build, noise(2, 3, 4, 5), shapes=[[2, 3, 4, 5]]))
