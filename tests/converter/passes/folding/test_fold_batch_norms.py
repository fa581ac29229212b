"""Batch norms go into the weights before them, and the numbers stay."""

import itertools
from copy import deepcopy

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.support import generated, judge
from tests.support.simplifying import (
    after,
    built,
    checked_after,
    control_edges,
    names,
    ops,
    pruned,
    sample_feeds,
)

EDIT = "fold_batch_norms"
raw = tf.raw_ops
C = 4
IMAGE, VOLUME = [2, 5, 5, 2], [2, 4, 4, 4, 2]
ARITHMETIC = {"Mul", "Sub", "Add", "AddV2", "Rsqrt", "RealDiv"}
ARITHMETIC |= {"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"}


def numbers(*shape, seed=0, low=-1.0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).uniform(low, 1, shape).astype(dtype)


def statistics(size=C, dtype=np.float32):
    """Scale, offset, mean and variance."""
    return [numbers(size, seed=i, low=0.1 if i == 3 else -1, dtype=dtype) for i in range(4)]


def fused(y, op="FusedBatchNormV3", **attrs):
    given = dict(zip(("scale", "offset", "mean", "variance"), statistics(), strict=True))
    return getattr(raw, op)(x=y, **given, **{"is_training": False, "epsilon": 0.01, **attrs})[0]


def chain(y, axis=-1):
    """As Keras 3 writes it."""
    gamma, beta, mean, variance = map(tf.constant, statistics(dtype=y.dtype.as_numpy_dtype))
    return keras.ops.batch_normalization(y, mean, variance, axis, beta, gamma)


def conv(x, **keys):
    return tf.nn.conv2d(x, numbers(3, 3, 2, C), 1, "SAME", **keys)


def first(shape):
    return [shape[0], shape[-1], *shape[1:-1]]


def convolution(rank, **keys):
    return lambda x: tf.nn.convolution(x, numbers(*[2] * rank, 2, C), **keys)


def depthwise(layout):
    return lambda x: tf.nn.depthwise_conv2d(x, numbers(3, 3, 2, 2), [1] * 4, "SAME", layout)


def transposed(rank, layout):
    def build(x):
        shape = [2, *[8] * rank, C]
        shape = first(shape) if layout.startswith("NC") else shape
        return tf.nn.conv_transpose(x, numbers(*[2] * rank, C, 2), shape, 2, data_format=layout)

    return build


# How each is built, the shape of its input, and the axis of its channels.
LINEAR = {
    "conv 1-D": (convolution(1), [2, 5, 2], -1),
    "conv 1-D, channels first": (convolution(1, data_format="NCW"), [2, 2, 5], 1),
    "conv 2-D": (conv, IMAGE, -1),
    "conv 2-D, channels first": (convolution(2, data_format="NCHW"), first(IMAGE), 1),
    "conv 3-D": (convolution(3), VOLUME, -1),
    "conv 3-D, channels first": (convolution(3, data_format="NCDHW"), first(VOLUME), 1),
    "dilated": (convolution(2, dilations=2), IMAGE, -1),
    "grouped": (conv, [2, 5, 5, 4], -1),
    "depthwise": (depthwise("NHWC"), IMAGE, -1),
    "depthwise, channels first": (depthwise("NCHW"), first(IMAGE), 1),
    "transposed 1-D": (transposed(1, "NWC"), [2, 4, 2], -1),
    "transposed 1-D, channels first": (transposed(1, "NCW"), [2, 2, 4], 1),
    "transposed 2-D": (transposed(2, "NHWC"), [2, 4, 4, 2], -1),
    "transposed 2-D, channels first": (transposed(2, "NCHW"), [2, 2, 4, 4], 1),
    "transposed 3-D": (transposed(3, "NDHWC"), VOLUME, -1),
    "transposed 3-D, channels first": (transposed(3, "NCDHW"), first(VOLUME), 1),
    "matmul": (lambda x: x @ numbers(C, C), [3, C], -1),
    "matmul, transposed": (lambda x: tf.matmul(x, numbers(C, C), True, True), [C, 3], -1),
    "batch matmul": (lambda x: x @ numbers(C, C), [2, 3, C], -1),
    "batch matmul, adjoint": (lambda x: tf.matmul(x, numbers(C, C), adjoint_b=True), [2, 3, C], -1),
    "tensordot": (lambda x: tf.tensordot(x, numbers(2, C), 1), [2, 3, 2], -1),
}


def run(model, feeds):
    try:
        return generated.run_steps(model, ["y:0"], [feeds])
    except (tf.errors.UnimplementedError, tf.errors.InvalidArgumentError) as error:
        # Without oneDNN, the CPU has few kernels for channels first. XLA has them all.
        if "only" not in error.message:
            raise
    fed = deepcopy(model)
    [x] = [node for node in fed.node if node.name == "x0"]
    x.op = "Const"
    x.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(feeds["x0:0"]))
    del x.attr["shape"]
    call = tf.function(
        lambda: tf.import_graph_def(fed, {}, ["y:0"]), autograph=False, jit_compile=True
    )
    return [[y.numpy() for y in call()]]


def folded(model, *edits, tolerance=2e-5):
    new, feeds = after(model, *edits or [EDIT]), sample_feeds(model)
    generated.assert_same_numbers(run(new, feeds), run(model, feeds), tolerance)
    return new


def assert_one_bias_add(model):
    assert ops(model)["BiasAdd"] == 1
    assert not ARITHMETIC & set(ops(model))


@pytest.mark.parametrize("name", LINEAR)
def test_a_keras_chain_and_a_bias_become_one_bias_add(name):
    linear, shape, axis = LINEAR[name]

    def build(x):
        y = linear(x)
        bias = numbers(C, seed=9).reshape([C] + [1] * (y.shape.rank - 2) * (axis == 1))
        return chain(y + bias, axis)

    assert_one_bias_add(folded(built(build, shape)))


@pytest.mark.parametrize(
    ("op", "name"),
    [
        *itertools.product(["FusedBatchNorm", "FusedBatchNormV2"], ["conv 2-D", "depthwise"]),
        *(("FusedBatchNormV3", name) for name, case in LINEAR.items() if len(case[1]) > 3),
    ],
)
def test_a_fused_batch_norm_becomes_a_bias_add(op, name):
    linear, shape, axis = LINEAR[name]
    spatial = "DHW"[5 - len(shape) :]
    layout = f"NC{spatial}" if axis == 1 else f"N{spatial}C"
    assert_one_bias_add(folded(built(lambda x: fused(linear(x), op, data_format=layout), shape)))


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(tf.float16, 2e-2), (tf.float64, 1e-12)], ids=["float16", "float64"]
)
def test_the_weights_keep_their_dtype(dtype, tolerance):
    weights = numbers(3, C, dtype=dtype.as_numpy_dtype)
    model = built(lambda x: chain(x @ weights), [2, 3], dtype=dtype)
    assert_one_bias_add(folded(model, tolerance=tolerance))


def test_shared_weights_are_copied_first():
    def build(x):
        weights = tf.constant(numbers(3, C), name="w")
        return tf.stack([chain(x @ weights), x @ weights, (x @ weights) * numbers(C)])

    model = built(build, [2, 3])
    new = folded(model)
    assert not ARITHMETIC & set(ops(new))
    assert len({node.input[1] for node in new.node if node.op == "MatMul"}) == 3


@pytest.mark.parametrize(("readers", "left"), [(8, 0), (9, 9)])
def test_weights_are_not_copied_for_many_readers(readers, left):
    def build(x):
        weights = tf.constant(numbers(32, 32))
        return tf.stack([(x @ weights) * numbers(32, seed=i) for i in range(readers)])

    assert ops(folded(built(build, [2, 32])))["Mul"] == left


@pytest.mark.parametrize(("stored", "folds"), [(np.float16, False), (np.float64, True)])
def test_weights_that_are_stored_small_stay_small(stored, folds):
    def build(x):
        return (x @ tf.cast(tf.constant(numbers(32, 32, dtype=stored)), x.dtype)) * numbers(32)

    assert ("Cast" not in ops(folded(built(build, [2, 32])))) == folds


def test_it_works_inside_a_function_whose_weights_are_passed_in():
    layer = tf.function(lambda x, weights: chain(x @ weights), autograph=False)
    assert_one_bias_add(folded(built(lambda x: layer(x, tf.constant(numbers(3, C))), [2, 3])))


def test_it_works_inside_a_v1_loop():
    def build(x):
        def step(i, y):
            return i + 1, tf.sin(chain(y @ numbers(C, C)))

        return tf.while_loop(lambda i, _: i < 3, step, (0, x))[1]

    tf.compat.v1.disable_control_flow_v2()
    try:
        model = pruned(built(build, [2, C]))
    finally:
        tf.compat.v1.enable_control_flow_v2()
    assert "Enter" in ops(model)
    assert "Mul" not in ops(folded(model, "simplify"))


def test_the_last_node_keeps_its_name_and_its_wait():
    def build(x):
        y, scale = conv(x), tf.constant(numbers(C))
        with tf.control_dependencies([tf.Assert(tf.reduce_all(x < 2), [1])]):
            y *= scale
        return tf.add(y, numbers(C, seed=1), name="out")

    new = folded(built(build, IMAGE))
    assert_one_bias_add(new)
    assert ("Assert/Assert", "out") in control_edges(new)


def twice(y, norm):
    return tf.stack([y, norm(y)])


STAYING = {
    "training": lambda x: fused(conv(x), is_training=True),
    "a second reader": lambda x: twice(conv(x), fused),
    "an activation between": lambda x: fused(tf.nn.relu(conv(x))),
    "a norm before": lambda x: conv(x * numbers(2)),
    "computed weights": lambda x: fused(
        tf.nn.conv2d(x, numbers(1, 1, 2, C) * x[0, 0, 0, 0], 1, "SAME")
    ),
    "another axis": lambda x: chain(conv(x[:, :C]), axis=1),
    "another format": lambda x: fused(conv(x[:, :C]), data_format="NCHW"),
    "a broadcast": lambda x: conv(x) * numbers(1, 1, 1, 1, C),
    "an overflow": lambda x: (
        tf.nn.conv2d(x * 1e-30, numbers(1, 1, 2, C) * 1e30, 1, "SAME") * (numbers(C) * 1e30)
    ),
    "an epsilon": lambda x: (
        (tf.nn.bias_add(conv(x), numbers(C)) - numbers(C)) + np.full(C, 1e-8, "f")
    ),
    "a difference": lambda x: numbers(C) - conv(x),
}


@pytest.mark.parametrize("name", STAYING)
def test_what_is_no_batch_norm_of_a_linear_op_stays(name):
    model = built(STAYING[name], IMAGE)
    judge.assert_same(after(model, EDIT).SerializeToString(), model)


def test_a_tensor_that_is_asked_for_keeps_its_numbers():
    model = built(lambda x: fused(conv(x, name="features")), IMAGE)
    assert "BiasAdd" in ops(after(model, "simplify"))
    new = after(model, {"edit": "simplify", "keep": ["features"]})
    assert "features" in names(new)
    assert "FusedBatchNormV3" in ops(new)


@pytest.mark.parametrize(
    ("dtype", "x", "weight", "mean", "scale"),
    [
        (np.float16, 1e4, 1e-3, 0, 1e-4),
        (np.float16, 700, 1, 600, 100),
        (np.float32, 1.7e9 + 256, 1, 1.7e9, 1 / 300),
    ],
)
def test_a_fold_that_would_lose_the_digits_is_left(dtype, x, weight, mean, scale):
    weights, means, scales = np.eye(2) * weight, np.full(2, mean), np.full(2, scale)
    model = built(
        lambda x: (tf.matmul(x, dtype(weights)) - dtype(means)) * dtype(scales),
        [1, 2],
        dtype=tf.as_dtype(dtype),
    )
    checked_after(model, EDIT, feeds={"x0:0": np.full([1, 2], x, dtype)})


def test_a_bias_along_the_rows_of_a_square_product_is_no_bias_of_the_channels():
    def build(x):
        product = tf.transpose(x @ np.float32([[1, 2], [3, 4], [5, 6]]))
        return tf.transpose(tf.nn.bias_add(product, [10.0, 20.0])) * [1.0, 2.0]

    checked_after(built(build, [2, 3]), "fold_batch_norms")
