"""Small models that TensorFlow builds, with what they compute."""

import contextlib
from typing import NamedTuple
from unittest import mock

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.ops import control_flow_util

v1 = tf.compat.v1
X = np.array([1.0, -2.0, 3.0, 4.0], np.float32)


class Sample(NamedTuple):
    graph_def: object
    feeds: dict
    fetches: list
    expected: list


def traced(function, *args):
    concrete = tf.function(function, autograph=False).get_concrete_function(*map(tf.constant, args))
    return Sample(
        concrete.graph.as_graph_def(),
        {tensor.name: arg for tensor, arg in zip(concrete.inputs, args, strict=True)},
        [tensor.name for tensor in concrete.outputs],
        [value.numpy() for value in tf.nest.flatten(concrete(*map(tf.constant, args)))],
    )


def with_cond():
    return traced(lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: x * 2, lambda: x - 1), X)


def with_while():
    def power(x):
        return tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * x), (0, x))[1]

    return traced(power, X)


def with_multi_output_ops():
    @tf.function(autograph=False)
    def inner(x):
        first, second = tf.split(x, 2)
        values, indices = tf.math.top_k(first * second, 2)
        unique = tf.unique_with_counts(tf.sign(x))
        return values, indices, unique.count, tf.unstack(x)[3]

    return traced(lambda x: inner(x + 1), X)


@contextlib.contextmanager
def v1_control_flow():
    with mock.patch.object(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False):
        yield


def v1_loop(x):
    """Doubles `x` three times, with Enter, Merge, Switch and their kin."""
    with v1_control_flow():
        return v1.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * 2), (0, x))[1]


def with_v1_loop():
    with tf.Graph().as_default() as graph:
        tf.identity(v1_loop(v1.placeholder(tf.float32, [4], name="x")), name="y")
    assert any(op.type == "NextIteration" for op in graph.get_operations())
    return Sample(graph.as_graph_def(), {"x:0": X}, ["y:0"], [X * 8])


SAMPLES = [with_cond, with_while, with_multi_output_ops, with_v1_loop]


def save_tf2_model(folder):
    """Variables, a constant, a lookup table, an asset, cond and while. Returns nothing."""
    words = folder.parent / "words.txt"
    words.write_text("zero\none\ntwo\n")

    class Model(tf.Module):
        def __init__(self):
            self.scale = tf.Variable(3.0)
            self.shift = tf.Variable([1.0, 2.0, 3.0, 4.0])
            self.offset = tf.constant([10.0, 20.0, 30.0, 40.0])
            self.words = tf.saved_model.Asset(str(words))
            lines = tf.lookup.TextFileInitializer(self.words, tf.string, -2, tf.int64, -1)
            self.table = tf.lookup.StaticHashTable(lines, -1)

        @tf.function(
            input_signature=[tf.TensorSpec([4]), tf.TensorSpec([], tf.string)], autograph=False
        )
        def __call__(self, x, word):
            count = self.table.lookup(word)
            y = tf.cond(count > 0, lambda: x * self.scale, lambda: -x)
            start = tf.constant(0, tf.int64), y
            _, y = tf.while_loop(
                lambda i, y: i < count, lambda i, y: (i + 1, y + self.shift), start
            )
            return {"y": y + self.offset}

    model = Model()
    tf.saved_model.save(model, str(folder), signatures=model.__call__)


def tf2_answer():
    """What that model gives for `X` and "two"."""
    return X * 3 + 2 * np.array([1, 2, 3, 4]) + [10, 20, 30, 40]


def save_tf1_model(folder):
    """Two ref variables, a saver and a v1 loop: y = 8 * (2 * x + 5)."""
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [4], name="x")
        scale = v1.Variable(2.0, name="scale", use_resource=False)
        shift = v1.Variable(5.0, name="shift", use_resource=False)
        y = tf.identity(v1_loop(x * scale + shift), name="y")
        session.run(v1.global_variables_initializer())
        signature = v1.saved_model.predict_signature_def({"x": x}, {"y": y})
        builder = v1.saved_model.Builder(str(folder))
        signatures = {"serving_default": signature}
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, main_op=tf.no_op())
        builder.add_meta_graph(["train", "gpu"])
        builder.save()


def run_with_session_loader(folder, **inputs):
    with tf.Graph().as_default(), v1.Session() as session:
        signature = v1.saved_model.load(session, ["serve"], str(folder)).signature_def[
            "serving_default"
        ]
        feeds = {signature.inputs[key].name: value for key, value in inputs.items()}
        return session.run({key: info.name for key, info in signature.outputs.items()}, feeds)


def frozen_layers():
    """Two frozen layers, with the second in a function: `h` is a Split between them."""
    first, second = tf.Variable(np.arange(16.0).reshape(4, 4), dtype=tf.float32), tf.Variable(3.0)

    def model(x):
        _, right = tf.split(tf.matmul(x, first), 2, axis=1, name="h")
        return tf.cond(tf.reduce_sum(right) > 0, lambda: right * second, lambda: -right)

    concrete = tf.function(model, autograph=False).get_concrete_function(tf.TensorSpec([1, 4]))
    frozen = convert_variables_to_constants_v2(concrete, lower_control_flow=False)
    return frozen.graph.as_graph_def(add_shapes=True)


def v1_cond():
    """y = 2x where `p`, and else -x, with Switch and Merge."""
    with tf.Graph().as_default() as graph, v1_control_flow():
        x, p = v1.placeholder(tf.float32, [4], name="x"), v1.placeholder(tf.bool, [], name="p")
        tf.identity(v1.cond(p, lambda: tf.identity(x * 2, name="twice"), lambda: -x), name="y")
    return graph.as_graph_def()
