"""Small models to run and to compare."""

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
W = np.random.default_rng(0).normal(size=(3, 3)).astype(np.float32)


def graph_of(function, **inputs):
    """Each input is a dtype and a shape. The output is `y`."""
    with tf.Graph().as_default() as graph:
        tf.identity(function(*(v1.placeholder(*spec, name) for name, spec in inputs.items())), "y")
    return graph.as_graph_def()


def layers(folder, epsilon=1e-3, second=W):
    """Two products with a normalization between them, all inside a function."""
    model = tf.Module()
    model.first, model.second = tf.Variable(W, name="first"), tf.Variable(second, name="second")
    model.variance = tf.Variable([0.01, 0.02, 0.03], name="variance")

    @tf.function
    def serve(x):
        with tf.name_scope("dense"):
            x = x @ model.first
        with tf.name_scope("norm"):
            x = x * tf.math.rsqrt(model.variance + epsilon)
        with tf.name_scope("head"):
            return {"scores": x @ model.second}

    spec = tf.TensorSpec([None, 3], name="x")
    tf.saved_model.save(model, str(folder), serve.get_concrete_function(spec))
    return folder


def scores(x):
    return x @ W / np.sqrt(np.float32([0.01, 0.02, 0.03]) + 1e-3) @ W
