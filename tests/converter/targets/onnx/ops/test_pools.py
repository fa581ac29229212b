import itertools

import numpy as np
import pytest
import tensorflow as tf

from tests.support.onnx_images import assert_refused, check_images, noise
from tests.support.onnx_judge import check

raw = tf.raw_ops
WINDOWS = [
    {"ksize": [1, *kernel, 1], "strides": [1, *strides, 1], "padding": padding}
    for kernel, strides in [((2, 2), (2, 2)), ((3, 2), (1, 2)), ((1, 1), (2, 3)), ((2, 3), (4, 5))]
    for padding in ("SAME", "VALID")
]


def test_each_window_and_padding():
    def build(x):
        for window in WINDOWS:
            yield raw.MaxPool(input=x, **window), raw.AvgPool(value=x, **window)
        yield raw.MaxPoolV2(input=x, **WINDOWS[2])
        yield tf.nn.max_pool2d(x, 3, 2, [[0, 0], [2, 0], [1, 2], [0, 0]])
        yield tf.nn.max_pool2d(x, 20, 3, "SAME"), tf.nn.avg_pool2d(x, 20, 3, "SAME")

    check_images(lambda x: [*build(x)])


def test_one_and_three_spatial_axes():
    check_images(
        lambda x: [tf.nn.max_pool1d(x, 3, 2, "SAME"), tf.nn.avg_pool1d(x, 2, 1, "SAME")], (2, 9, 3)
    )
    check_images(
        lambda x: [
            pool(input=x, ksize=[1, 2, 3, 1, 1], strides=[1, 2, 1, 2, 1], padding=padding)
            for pool in (raw.MaxPool3D, raw.AvgPool3D)
            for padding in ("SAME", "VALID")
        ],
        (2, 5, 6, 7, 2),
    )


@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "uint8"])
def test_other_dtypes(dtype):
    def build(x):
        return [raw.MaxPool(input=tf.cast(x, dtype), **window) for window in WINDOWS]

    check_images(lambda x: build(tf.abs(x) if dtype == "uint8" else x), scale=20)


@pytest.mark.parametrize("pool", [tf.nn.max_pool2d, tf.nn.avg_pool2d])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_zeros_from_a_pad_count_as_pixels(pool, padding):
    """ONNX Runtime may fuse a Pad into a pool, whose own padding does not count."""
    check_images(lambda x: pool(tf.pad(x - 3, [[0, 0], [1, 1], [1, 0], [0, 0]]), 3, 2, padding))


@pytest.mark.parametrize("with_batch", [False, True])
def test_the_places_of_the_maxima(with_batch):
    def build(x):
        options = {"input": tf.round(x), "include_batch_in_index": with_batch}
        return [[*raw.MaxPoolWithArgmax(**options, **window)] for window in WINDOWS[:6]]

    check_images(build, empty=False)


def test_dilation_and_erosion():
    def build(x):
        for stride, rate, padding in itertools.product((1, 2), (1, 2), ("SAME", "VALID")):
            steps = {"strides": [1, stride, 1, 1], "rates": [1, rate, rate, 1]}
            yield raw.Dilation2D(input=x, filter=noise(2, 3, 4), padding=padding, **steps)
        yield tf.nn.erosion2d(x, noise(2, 2, 4), [1] * 4, "SAME", "NHWC", [1] * 4)

    check_images(lambda x: [*build(x)])


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_patches(dtype):
    def build(x):
        for window, rate in itertools.product(WINDOWS, (1, 2)):
            steps = {key: window[key] for key in ("strides", "padding")}
            rates = [1, rate, 1, 1]
            yield raw.ExtractImagePatches(images=x, ksizes=window["ksize"], rates=rates, **steps)

    check_images(lambda x: [*build(x)], scale=9, dtype=dtype)


def test_patches_of_a_volume():
    window = {"ksizes": [1, 2, 1, 3, 1], "strides": [1, 2, 2, 1, 1], "padding": "SAME"}
    check_images(lambda x: raw.ExtractVolumePatches(input=x, **window), (2, 3, 4, 5, 2))


def test_a_window_across_the_channels_is_refused():
    window = {"ksize": [1, 1, 1, 2], "strides": [1, 1, 1, 2], "padding": "VALID"}
    assert_refused("the channels", lambda x: raw.MaxPool(input=x, **window), noise(1, 2, 2, 4))


def test_infinities():
    x = np.where(noise(1, 6, 6, 2) > 1, np.inf, noise(1, 6, 6, 2))
    check(lambda x: [raw.MaxPool(input=x, **WINDOWS[2]), raw.AvgPool(value=x, **WINDOWS[2])], x)
