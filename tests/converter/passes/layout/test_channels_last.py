"""Each model is built in both layouts. TensorFlow runs the one with channels last as the judge."""

import json

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import control_flow_util

from graphdef_ir import edit_document, export_model, import_model
from tests.support import command, judge
from tests.support.documents import imported
from tests.support.onnx_images import noise

pytestmark = pytest.mark.slow

raw, v1 = tf.raw_ops, tf.compat.v1
X = noise(2, 6, 8, 4)


class Layers:
    """Ops on images of one layout. Axes and sizes are given as for NHWC."""

    def __init__(self, layout):
        self.layout = layout

    def order(self, items):
        return [items["NHWC".index(axis)] for axis in self.layout]

    def axes(self, letters):
        return [self.layout.index(letter) for letter in letters]

    def conv(self, x, stride=1, padding="SAME"):
        weights = noise(3, 2, x.shape[self.layout.index("C")], 4) / 4
        y = tf.nn.conv2d(x, weights, [stride, 1], padding, self.layout)
        return tf.nn.bias_add(y, noise(4), self.layout)

    def norm(self, x):
        weights = abs(noise(4, 4))
        return v1.nn.fused_batch_norm(x, *weights, data_format=self.layout, is_training=False)[0]


def windows(n, x):
    x = n.norm(n.conv(x, padding=n.order([[0, 0], [2, 1], [0, 3], [0, 0]])))
    x = tf.nn.depthwise_conv2d(x, noise(2, 3, 4, 1), [1] * 4, "SAME", n.layout)
    x = tf.nn.max_pool2d(tf.nn.relu(x), [2, 3], [1, 2], "SAME", n.layout)
    x = tf.nn.avg_pool2d(x, [3, 1], 1, "VALID", n.layout)
    sizes = tf.stack(n.order([tf.shape(x)[0], 10, 5, 8]))
    x = tf.nn.conv2d_transpose(x, noise(2, 3, 8, 4), sizes, [2, 1], "SAME", n.layout)
    window = {"ksize": n.order([1, 2, 1, 1]), "strides": n.order([1, 1, 2, 1]), "padding": "SAME"}
    x = raw.MaxPoolV2(input=x, data_format=n.layout, **window)
    return tf.nn.depth_to_space(x, 2, data_format=n.layout)


def squeeze_and_excite(n, x):
    y = n.conv(x)
    pooled = tf.reshape(tf.reduce_mean(y, n.axes("HW")), n.order([-1, 1, 1, 4]))
    gates = tf.sigmoid(n.conv(pooled)), n.conv(tf.reduce_max(y, n.axes("HW"), keepdims=True))
    return n.conv(x + y * gates[0] - gates[1] * noise(4).reshape(n.order([1, 1, 1, 4])[1:]))


def arrays(n, x):
    y = tf.pad(n.conv(x), n.order([[0, 0], [1, 0], [2, 1], [0, 0]]), "REFLECT")
    y = y[tuple(n.order([slice(None), slice(1, None), slice(None, 2, -1), slice(None)]))]
    one, other = tf.split(tf.concat([y, x], *n.axes("C")), 2, *n.axes("C"))
    y = tf.tile(tf.reverse(one, n.axes("W")) * other, n.order([1, 2, 1, 1]))
    return n.conv(tf.slice(y, n.order([0, 1, 2, 0]), n.order([-1, 5, 3, 2])))


def own_transposes(n, x):
    """Keras wraps an op that has only one layout in Transposes."""
    y, back = n.conv(x), n.order(range(4))
    for _ in range(2):
        size = tf.gather(tf.shape(y), n.axes("HW")) + 1
        y = tf.transpose(tf.image.resize(tf.transpose(y, n.axes("NHWC")), size), back)
    return n.conv(y)


def classifier(n, x):
    y = tf.reduce_mean(n.conv(tf.nn.relu6(n.conv(x, 2))), n.axes("HW"), keepdims=True)
    return tf.nn.softmax(tf.squeeze(y, n.axes("HW")))


def branches(n, x):
    return n.conv(tf.cond(tf.reduce_sum(x) > 0, lambda: n.conv(x), lambda: n.norm(x)))


def loop(n, x):
    return tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, n.conv(y) * 0.5), (0, x))[1]


def variables(n, x):
    weights = v1.get_variable("w", initializer=noise(1, 1, 4, 4), use_resource=False)
    return tf.nn.conv2d(n.conv(x), weights, 1, "SAME", n.layout)


def graph_of(build, layout):
    layers = Layers(layout)
    with tf.Graph().as_default() as graph:
        tf.identity(build(layers, v1.placeholder("float", layers.order([None, 6, 8, 4]), "x")), "y")
        v1.global_variables_initializer()
    return graph.as_graph_def(add_shapes=True)


def assert_computes(model, build):
    for x in (X, -X[:1]):
        wanted = judge.run(graph_of(build, "NHWC"), "y:0", {"x:0": x}, first=["init"])
        found = judge.run(model, "y:0", {"x:0": x.transpose(0, 3, 1, 2)}, first=["init"])
        found = found.transpose(0, 2, 3, 1) if found.ndim == 4 else found
        np.testing.assert_allclose(found, wanted, 1e-5, 1e-5, strict=True)


def rewritten(graph_def):
    result = edit_document(import_model(graph_def), channels_last=True)
    model = judge.parse(export_model(result.document).model)
    return model, [change.message for change in result.changes]


@pytest.mark.parametrize(
    ("build", "transposes"),
    [
        (windows, 2),
        (squeeze_and_excite, 2),
        (arrays, 2),
        (own_transposes, 2),
        (classifier, 1),
        (variables, 2),
    ],
)
def test_a_cnn_has_transposes_only_at_its_ends(build, transposes):
    model, _ = rewritten(graph_of(build, "NCHW"))
    assert_computes(model, build)
    assert [node.op for node in model.node].count("Transpose") == transposes
    assert b"NCHW" not in model.SerializeToString()


@pytest.mark.parametrize("build", [branches, loop])
@pytest.mark.parametrize("is_v2", [False, True])
def test_control_flow(build, is_v2, monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", is_v2)
    model, _ = rewritten(graph_of(build, "NCHW"))
    assert_computes(model, build)
    assert b"NCHW" not in model.SerializeToString()


def test_a_graph_with_channels_last_stays_as_it_is():
    source = graph_of(windows, "NHWC")
    assert rewritten(source) == (source, ["Put the channels last in 0 nodes."])


def test_what_cannot_change_is_named():
    with tf.Graph().as_default() as graph:
        tf.nn.bias_add(v1.placeholder("float"), noise(4), "NCHW")
    model, [message] = rewritten(graph.as_graph_def())
    assert (model, message.startswith("Kept")) == (graph.as_graph_def(), True)


def test_the_command_makes_a_graph_that_a_cpu_runs(tmp_path):
    source, target = tmp_path / "nchw.pb", tmp_path / "nhwc.pb"
    source.write_bytes(graph_of(classifier, "NCHW").SerializeToString())
    with pytest.raises(tf.errors.OpError, match="NHWC"):
        assert_computes(source.read_bytes(), classifier)
    command.run(f"edit {source} --channels-last -o {target}")
    assert_computes(target.read_bytes(), classifier)


def test_the_service(server):
    document = imported(graph_of(classifier, "NCHW"))
    body = {"document": document, "edits": [{"edit": "channels_last"}]}
    answer = server.post("/edit", json=body).json()
    assert_computes(export_model(json.dumps(answer["document"]).encode()).model, classifier)
