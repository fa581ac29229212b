import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf_keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from graphdef_ir import freeze_model
from tests.support.onnx_images import check_images, noise
from tests.support.onnx_judge import assert_same, check, op_types, run, session

pytestmark = pytest.mark.slow
X, (GAMMA, BETA) = noise(2, 3, 4), noise(2, 4)


@pytest.mark.parametrize(
    ("library", "epsilon"),
    # tf-keras fuses the first. The second is that of Hugging Face's BERT and ViT.
    [(tf_keras, 1e-3), (tf_keras, 1e-12), (keras, 1e-3)],
)
def test_each_layer_is_one_op(library, epsilon):
    options = [{}, {"axis": [2, 3]}, {"center": False}, {"scale": False}]
    layers = [library.layers.LayerNormalization(epsilon=epsilon, **one) for one in options]
    for layer in layers:
        layer.build((None, None, 3, 4))
        layer.set_weights([noise(2, *w.shape)[at] for at, w in enumerate(layer.weights)])
    call = tf.function(lambda x: {f"y{at}": layer(x) for at, layer in enumerate(layers)})
    traced = call.get_concrete_function(tf.TensorSpec([None, None, 3, 4], name="x"))
    plain = convert_variables_to_constants_v2(traced)
    outputs = [y.op.name for y in plain.outputs]
    frozen = freeze_model(plain.graph.as_graph_def(), extract=outputs, encoding="onnx")
    assert op_types(onnx.load_from_string(frozen.model)) == ["LayerNormalization"] * len(layers)
    runner = session(frozen.model)
    for x in (noise(2, 5, 3, 4), noise(1, 1, 3, 4), noise(0, 2, 3, 4)):
        wanted = dict(zip(outputs, call(x).values(), strict=True))
        assert_same(run(frozen, {"x": x}, runner), wanted)


def by_hand(x, axes=-1, other_axes=None, centered=None, epsilon=1e-5):
    mean = tf.reduce_mean(x, axes, keepdims=True)
    variance = tf.reduce_mean(tf.square(x - mean), other_axes or axes, keepdims=True)
    return ((x if centered is None else centered) - mean) / tf.sqrt(variance + epsilon)


def test_one_that_is_written_by_hand_keeps_its_digits_far_from_zero():
    def build(x):
        return by_hand(x) * GAMMA + BETA

    others = [[X + 1000], [np.ones_like(X)]]
    model = check(build, X, shapes=[[None, 3, 4]], others=others, tolerance=1e-3)
    assert op_types(model) == ["LayerNormalization"]


@pytest.mark.parametrize(
    "build",
    [
        lambda x: by_hand(x, 1),
        lambda x: by_hand(x, other_axes=[1, 2]),
        lambda x: by_hand(x, centered=-x),
        lambda x: by_hand(x, epsilon=abs(GAMMA)),
        lambda x: by_hand(tf.cast(x, tf.float64)),
        lambda x: x * tf.math.rsqrt(tf.nn.moments(x, -1, keepdims=True)[1] + 1e-3),
    ],
)
def test_what_only_looks_like_one_stays_as_it_is(build):
    assert "LayerNormalization" not in op_types(check(build, X, shapes=[[None, 3, 4]]))


def test_what_is_no_gamma_or_beta_stays_outside():
    def build(x):
        y = by_hand(x)
        return y * noise(3, 1), y + noise(1, 1, 1, 4), y - BETA, y * GAMMA * GAMMA, y + x, y * y

    check(build, X, shapes=[[None, 3, 4]])


def test_it_keeps_the_channels_last_between_convolutions():
    def build(x):
        x = by_hand(tf.nn.conv2d(x, noise(3, 3, 4, 4), 1, "SAME")) * GAMMA + BETA
        return tf.nn.conv2d(x, noise(1, 1, 4, 2), 1, "SAME")

    for model in check_images(build):
        ops = [op for op in op_types(model) if op != "Transpose"]
        assert ops == ["Conv", "LayerNormalization", "Conv"]
