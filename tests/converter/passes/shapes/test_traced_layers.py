"""`set_shape` frees the batch size in more than Reshapes by a constant."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support import generated, judge
from tests.support.saving import v1_session
from tests.support.simplifying import after, built, pruned

X = np.random.default_rng(0).uniform(-1, 1, (3, 2, 2, 2)).astype(np.float32)
FREE = {"edit": "set_shape", "node": "x0", "shape": [-1, 2, 2, 2]}


def recurrence(x, rows, step):
    steps = tf.TensorArray(tf.float32, 2, element_shape=[x.shape[0], 2])
    steps = steps.unstack(tf.transpose(x[:, 0], [1, 0, 2]))
    loop = (0, tf.zeros([rows, 2]))
    return tf.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, step(h, steps.read(i))), loop)[1]


LAYERS = {
    "transposed": lambda x: tf.nn.conv2d_transpose(x, X[:2], [x.shape[0], 4, 4, 2], 2),
    "repeat": lambda x: tf.repeat(x, 2, axis=1),
    "recurrence": lambda x: recurrence(x, x.shape[0], lambda h, row: tf.sin(h + row)),
    "sum over the batch": lambda x: recurrence(x, 1, lambda h, row: h + tf.reduce_sum(row, 0)),
}


def run(model, x):
    return generated.run_steps(model, ["y:0"], [{"x0:0": x}])


@pytest.mark.parametrize("name", LAYERS)
def test_it_gives_what_tracing_for_the_new_size_gives(name):
    traced = pruned(built(LAYERS[name], X[:1].shape))
    new = after(traced, FREE)
    generated.assert_same_numbers(run(new, X[:1]), run(traced, X[:1]))
    generated.assert_same_numbers(run(new, X), run(built(LAYERS[name], X.shape), X), 1e-6)
    read = {edge.partition(":")[0] for node in new.node for edge in node.input}
    assert {node.name for node in new.node} - read == {"y"}


def test_a_shape_that_is_computed_from_an_input_stays():
    model = pruned(
        built(lambda x, sizes: tf.reshape(x, tf.cast(sizes, tf.int32)), [1, 2, 2, 2], [2])
    )
    assert [node.op for node in after(model, FREE).node] == [node.op for node in model.node]


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_reshape_in_a_v1_loop_follows_the_batch_if_its_shape_enters_from_outside(is_packed):
    with v1_session() as session:
        x = tf.compat.v1.placeholder(tf.float32, X[:1].shape, name="x0")
        outer = tf.constant([1, 8])

        def body(total):
            shape = tf.raw_ops.Pack(values=[1, 8]) if is_packed else outer
            return [total + tf.reduce_sum(tf.abs(tf.reshape(x, shape)))]

        tf.identity(tf.while_loop(lambda total: total < 1, body, [0.0])[0], name="y")
    assert judge.run(after(session.graph_def, FREE), "y:0", {"x0:0": np.ones(X.shape)}) == X.size
