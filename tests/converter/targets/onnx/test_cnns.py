"""Whole CNNs: their channels go first once, and OpenCV reads them."""

import cv2
import keras
import numpy as np
import onnx
import pytest
from keras import layers

from graphdef_ir import freeze_model
from tests.support.onnx_images import noise
from tests.support.onnx_judge import assert_same, op_types, run

pytestmark = pytest.mark.slow
SHAPE = (12, 16, 3)


def classifier(x):
    """It has the parts of an EfficientNet."""
    x = layers.ZeroPadding2D(((0, 1), (0, 1)))(layers.Rescaling([0.5, 1.0, 2.0], 0.1)(x))
    x = layers.LeakyReLU()(layers.BatchNormalization()(layers.Conv2D(4, 3, 2)(x)))
    y = layers.DepthwiseConv2D(3, padding="same", dilation_rate=2, activation="swish")(x)
    gate = layers.Reshape((1, 1, 4))(layers.GlobalAveragePooling2D()(y))
    x = x + y * layers.Conv2D(4, 1, activation="sigmoid")(gate)
    x = layers.MaxPooling2D(3, 1)(layers.ZeroPadding2D()(x))
    x = layers.ReLU(6)(layers.BatchNormalization()(layers.AveragePooling2D(3, 2, "same")(x)))
    return layers.Dense(5, activation="softmax")(layers.GlobalAveragePooling2D()(x))


def u_net(x):
    top = layers.Conv2D(4, 3, padding="same", activation="relu")(x)
    middle = layers.Conv2D(4, 3, padding="same")(layers.MaxPooling2D()(top))
    bottom = layers.MaxPooling2D()(middle)
    ups = [layers.Conv2DTranspose(2, size, 2, "same")(bottom) for size in (1, 2, 3, 4, 5)]
    x = layers.Concatenate()([*ups, middle])
    ups = [layers.UpSampling2D(interpolation=kind)(x) for kind in ("nearest", "bilinear")]
    x = layers.Cropping2D(1)(layers.Concatenate()([*ups, top]))
    return layers.Conv2D(3, 1, activation="softmax")(x)


@pytest.fixture(scope="module", params=[classifier, u_net])
def saved(request, tmp_path_factory):
    x = keras.Input(SHAPE, name="x")
    model, folder = keras.Model(x, request.param(x)), tmp_path_factory.mktemp("saved")
    random = np.random.default_rng(0)
    for weight in model.weights:
        weight.assign(random.uniform(0.5 if "variance" in weight.name else -0.6, 0.6, weight.shape))
    model.export(folder, verbose=False)
    return model, folder


def test_there_is_at_most_one_transpose_at_each_end(saved):
    model, folder = saved
    frozen = freeze_model(folder, encoding="onnx")
    ops = op_types(onnx.load_from_string(frozen.model))
    assert ops.count("Transpose") == (2 if len(model.output_shape) == 4 else 1)
    first = freeze_model(folder, encoding="onnx", inputs_as_nchw=["x"]).model
    assert op_types(onnx.load_from_string(first)).count("Transpose") == ops.count("Transpose") - 1
    for x in (noise(1, *SHAPE), noise(3, *SHAPE)):
        assert_same(run(frozen, {"x": x}), {"output_0": model(x)})


@pytest.mark.parametrize("is_nchw", [False, True])
def test_opencv_gives_the_same_numbers(saved, is_nchw):
    model, folder = saved
    frozen = freeze_model(folder, encoding="onnx", inputs_as_nchw=["x"] * is_nchw)
    net = cv2.dnn.readNetFromONNX(np.frombuffer(frozen.model, np.uint8))
    for x in (noise(1, *SHAPE), noise(3, *SHAPE)):
        net.setInput(x.transpose(0, 3, 1, 2).copy() if is_nchw else x)
        assert_same({"y": net.forward()}, {"y": model(x)})
