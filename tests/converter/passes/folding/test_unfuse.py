"""Fused ops become plain ones that give the same numbers."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.grappler import tf_optimizer

from graphdef_ir import edit_document
from tests.support import generated, judge
from tests.support.documents import constant, edited, exported, graph, node, placeholder
from tests.support.simplifying import after, built, names, ops, sample_feeds

IMAGE = [2, 5, 5, 2]
X = np.float32([[-2, -0.5], [0.5, 7]])
W, BIAS, ALPHA = np.float32([[1, 2], [-3, 0.5]]), np.float32([0.25, -1]), np.float32([0.1, 0.3])


def numbers(*shape):
    return np.random.default_rng(shape).uniform(0.1, 1, shape).astype(np.float32)


def conv(x):
    return tf.nn.conv2d(x, numbers(3, 3, 2, 4) - 0.5, 2, [[0, 0], [1, 2], [0, 1], [0, 0]])


def dense(x):
    return tf.nn.bias_add(tf.matmul(x[0, 0], numbers(4, 2) - 0.5, transpose_b=True), -numbers(4))


def batch_norm(y):
    return tf.compat.v1.nn.fused_batch_norm(y, *[numbers(4)] * 4, 0.1, is_training=False)[0]


FUSED_BY_GRAPPLER = {
    "conv": lambda x: tf.nn.bias_add(conv(x), numbers(4)),
    "conv, relu6": lambda x: tf.nn.relu6(tf.nn.bias_add(conv(x), numbers(4))),
    "conv, elu": lambda x: tf.nn.elu(tf.nn.bias_add(conv(x), -numbers(4))),
    "conv, leaky relu": lambda x: tf.nn.leaky_relu(tf.nn.bias_add(conv(x), -numbers(4)), 0.4),
    "conv, batch norm": lambda x: tf.nn.relu(batch_norm(conv(x))),
    "matmul": dense,
    "matmul, relu": lambda x: tf.nn.relu(dense(x)),
}


def remapped(model):
    meta = tf.compat.v1.MetaGraphDef(graph_def=model)
    meta.collection_def["train_op"].node_list.value.append("y")
    for member in meta.graph_def.node:
        member.device = "/device:CPU:0"
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.optimizers.append("remap")
    config.graph_options.rewrite_options.min_graph_nodes = -1
    return tf_optimizer.OptimizeGraph(config, meta)


@pytest.mark.parametrize("name", FUSED_BY_GRAPPLER)
def test_what_grappler_fused_gives_the_numbers_from_before(name):
    model = built(FUSED_BY_GRAPPLER[name], IMAGE)
    fused = remapped(model)
    assert any(op.startswith("_Fused") for op in ops(fused))
    new, feeds = after(fused, "unfuse"), sample_feeds(model)
    assert not any(op.startswith("_") for op in ops(new))
    assert names(fused) <= names(new)
    generated.assert_same_numbers(*(generated.run(m, ["y:0"], feeds) for m in (new, model)), 1e-6)


def tensor(id, array):
    return constant(id, array.reshape(-1).tolist(), shape=list(array.shape))


def fused(op, stages, *inputs, weights=W, **attrs):
    attrs = {"T": {"type": "float32"}, "fused_ops": {"strings": stages}, **attrs}
    operands = tensor("w", weights), tensor("bias", BIAS), tensor("alpha", ALPHA)
    return graph(placeholder("x"), *operands, node("y", op, "x", *inputs, attrs=attrs))


def computed(document, x=X):
    return judge.run(exported(edited(document, {"edit": "unfuse"})).model, "y:0", {"x:0": x})


def prelu(y):
    return np.where(y < 0, ALPHA * y, y)


ACTIVATIONS = {
    "Tanh": np.tanh,
    "Sigmoid": tf.sigmoid,
    "LeakyRelu": tf.nn.leaky_relu,
    "GeluExact": tf.nn.gelu,
    "GeluApproximate": lambda y: tf.nn.gelu(y, approximate=True),
    "_MklSwish": tf.nn.silu,
    "_MklFusedMish": lambda y: y * tf.tanh(tf.nn.softplus(y)),
    "relu": tf.nn.relu,
    "linear": lambda y: y,
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_each_activation(name):
    actual = computed(fused("_FusedMatMul", ["BiasAdd", name], "w", "bias"))
    np.testing.assert_allclose(actual, ACTIVATIONS[name](X @ W + BIAS), atol=1e-6)


def test_prelu_alone_and_fused():
    np.testing.assert_allclose(computed(fused("Prelu", [], "alpha")), prelu(X))
    document = fused("_FusedMatMul", ["BiasAdd", "Prelu"], "w", "bias", "alpha")
    np.testing.assert_allclose(computed(document), prelu(X @ W + BIAS))


def test_the_depthwise_convolution_of_tensorflow_js():
    x, weights = numbers(*IMAGE), numbers(2, 2, 2, 1) - 0.6
    attrs = {"strides": {"ints": [1, 2, 2, 1]}, "padding": {"string": "SAME"}}
    op = "FusedDepthwiseConv2dNative"
    document = fused(op, ["BiasAdd", "Relu"], "w", "bias", weights=weights, **attrs)
    expected = tf.nn.relu(tf.nn.depthwise_conv2d(x, weights, [1, 2, 2, 1], "SAME") + BIAS)
    np.testing.assert_allclose(computed(document, x), expected, atol=1e-6)


def test_the_first_plain_op_waits_for_what_the_fused_one_did():
    document = fused("_FusedMatMul", ["BiasAdd", "Relu"], "w", "bias")
    document["graph"]["nodes"][-1]["control_inputs"] = ["alpha"]
    nodes = edited(document, {"edit": "unfuse"})["graph"]["nodes"]
    assert [n["control_inputs"] for n in nodes if n["op"] == "MatMul"] == [["alpha"]]


@pytest.mark.parametrize(
    ("stages", "attrs", "reason"),
    [
        (["BiasAdd", "Requantize"], {}, "Requantize"),
        (["BiasAdd", "Prelu"], {}, "it has 3 inputs, and what it fuses takes 4"),
        (["BiasAdd"], {"T": {"type": "qint8"}}, "quantised"),
    ],
)
def test_what_is_not_understood_stays_with_the_reason(stages, attrs, reason):
    result = edit_document(
        fused("_FusedMatMul", stages, "w", "bias", **attrs), [{"edit": "unfuse"}]
    )
    assert result.document.graph.nodes[-1].op == "_FusedMatMul"
    [change] = result.changes
    assert reason in change.message
