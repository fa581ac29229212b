"""Random ops keep TensorFlow's dtypes, shapes and distributions."""

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError, freeze_model
from tests.support import onnx_judge

COUNT = 20_000
DRAWS = {
    "RandomUniform": lambda n: tf.random.uniform([n], -1, 3, seed=1),
    "RandomUniform in float16": lambda n: tf.random.uniform([n], dtype="float16", seed=1),
    "RandomUniformInt": lambda n: tf.random.uniform([n], -3, 4, "int64", seed=1),
    "RandomStandardNormal": lambda n: tf.random.normal([n], 1, 2, "float64", seed=1),
    "TruncatedNormal": lambda n: tf.random.truncated_normal([n], seed=1),
    "RandomShuffle": lambda n: tf.random.shuffle(tf.range(n), seed=1) - tf.range(n),
    "Multinomial": lambda n: tf.random.categorical(tf.tile([[0, -np.inf, 1.0]], [n, 1]), 2, seed=1),
    "dropout": lambda n: tf.nn.dropout(tf.ones([n]), 0.3, seed=1),
    "two draws, which the runtime must not merge": lambda n: (
        tf.random.normal([n]) - tf.random.normal([n])
    ),
}


def converted(function):
    """Two functions of a count: one runs ONNX Runtime, and the other TensorFlow."""
    graph, _, outputs = onnx_judge.traced(function, np.int32(0))
    frozen = freeze_model(graph.as_graph_def(), extract=outputs, encoding="onnx")
    runner = onnx_judge.session(frozen.model)

    def judge(count):
        with tf.compat.v1.Session(graph=graph) as session:
            return session.run("y0:0", {"x0:0": count})

    return lambda count: onnx_judge.run(frozen, {"x0": np.int32(count)}, runner)["y0"], judge


@pytest.mark.parametrize("name", DRAWS)
def test_the_distribution_is_tensorflows(name):
    ours, judge = converted(DRAWS[name])
    found, wanted = ours(COUNT), judge(COUNT)
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    assert not np.array_equal(found, ours(COUNT))
    # The Kolmogorov-Smirnov distance, which chance takes past 0.04 less than once in 10^13 times.
    ranks = [np.searchsorted(np.sort(x, None), wanted.ravel(), "right") for x in (found, wanted)]
    assert np.abs(ranks[0] - ranks[1]).max() < 0.04 * wanted.size
    assert ours(0).shape == judge(0).shape


def test_a_stateless_op_is_refused_since_its_numbers_are_fixed():
    with pytest.raises(InvalidError, match="Stateless"):
        converted(lambda n: tf.random.stateless_normal([n], [1, 2]))
