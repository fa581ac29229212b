"""Frozen graphs, as OpenCV and tf2onnx read them."""

import cv2
import numpy as np
import pytest
import tensorflow as tf
import tf2onnx

from graphdef_ir import freeze_model
from tests.support import judge, keras_models, onnx_judge
from tests.support.freezing import assert_close, nodes, run

pytestmark = pytest.mark.slow

v1 = tf.compat.v1
LOWERED = "_lower_using_switch_merge"


def by_opencv(model, images):
    net = cv2.dnn.readNetFromTensorflow(np.frombuffer(model, np.uint8))
    net.setInput(images.transpose(0, 3, 1, 2).copy())
    return net.forward().transpose(0, 2, 3, 1)


@pytest.mark.parametrize("spelling", ["no alpha", "port 0"])
def test_opencv_reads_what_it_refused_before_freezing(spelling):
    numbers = np.random.default_rng(0)
    images, kernel = (numbers.normal(size=s).astype("f") for s in [(1, 4, 4, 2), (3, 3, 2, 2)])
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, images.shape, "x")
        tf.nn.leaky_relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "SAME"), [1.0, 2.0]), name="y")
    model = graph.as_graph_def()
    if spelling == "no alpha":
        del model.node[-1].attr["alpha"]
    else:
        for node in model.node:
            node.input[:] = [f"{edge}:0" for edge in node.input]
    with pytest.raises(cv2.error):
        by_opencv(model.SerializeToString(), images)
    frozen = freeze_model(model)
    assert_close({"y": by_opencv(frozen.model, images)}, run(frozen, {"x": images}))


def test_tf2onnx_converts_a_frozen_lstm():
    saved = keras_models.saved("lstm")
    frozen = freeze_model(saved.folder)
    assert any("While" in node.op for node in nodes(frozen))
    ends = {"input_names": ["x:0"], "output_names": ["output_0:0"]}
    model, _ = tf2onnx.convert.from_graph_def(judge.parse(frozen.model), **ends)
    [found] = onnx_judge.session(model.SerializeToString()).run(None, {"x:0": saved.inputs["x"]})
    assert_close({"output_0": found}, saved.outputs)


@pytest.mark.parametrize(
    ("step", "stays"),
    [
        (lambda x: x * 2, False),
        (lambda x: x + tf.random.uniform([], seed=1), True),
        (lambda x: tf.debugging.check_numerics(x, "x"), True),
    ],
)
def test_a_loop_with_effects_stays_marked_for_lowering(step, stays):
    def loop(x):
        return tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, step(x)), (0, x))[1]

    graph = tf.function(loop, autograph=False).get_concrete_function(tf.TensorSpec([])).graph
    frozen = freeze_model(graph.as_graph_def(), extract=["Identity"])
    assert [LOWERED in node.attr for node in nodes(frozen) if "While" in node.op] == [stays]
