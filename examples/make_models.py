"""Write the small models that the guides start from into the current folder. Needs TensorFlow."""

import keras
import numpy as np
import tensorflow as tf

v1 = tf.compat.v1


def save_classifier(folder: str) -> None:
    """Save a Keras CNN that takes one 8x8 image at a time."""
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((8, 8, 3), batch_size=1, name="image"),
            keras.layers.Conv2D(8, 3, name="conv"),
            keras.layers.BatchNormalization(),
            keras.layers.ReLU(),
            keras.layers.Flatten(),
            keras.layers.Dense(4, name="dense"),
        ]
    )
    image = keras.InputSpec(shape=(1, 8, 8, 3), dtype="float32", name="image")
    model.export(folder, input_signature=[image], verbose=False)


def save_scorer(folder: str) -> None:
    """Save a SavedModel that computes y = x * weight + 1, and has a second signature."""
    model = tf.Module()
    model.weight = tf.Variable(2.0, name="weight")
    rows = [tf.TensorSpec([None], name="x")]
    model.serve = tf.function(lambda x: {"y": tf.multiply(x, model.weight, "product") + 1}, rows)
    model.debug = tf.function(lambda x: {"weight": model.weight.read_value()}, rows)
    tf.saved_model.save(model, folder, {"serving_default": model.serve, "debug": model.debug})


def save_run(prefix: str) -> None:
    """Save a TensorFlow 1 checkpoint that computes x * w, and changes w while it trains."""
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [], "x")
        is_training = v1.placeholder(tf.bool, [], "is_training")
        w = v1.get_variable("w", initializer=2.0)
        tf.identity(tf.cond(is_training, lambda: w.assign_add(x), lambda: x * w), "logits")
        session.run(w.initializer)
        v1.train.Saver().save(session, prefix, global_step=1000)


def save_gpu_run(prefix: str) -> None:
    """Save a TensorFlow 1 checkpoint that has its channels first, and always trains."""
    with tf.Graph().as_default(), v1.Session() as session:
        image = v1.placeholder(tf.float32, [None, 3, 8, 8], "image")
        kernel = v1.get_variable("kernel", initializer=np.ones((3, 3, 3, 2), np.float32))
        conv = tf.nn.conv2d(image, kernel, 1, "VALID", "NCHW", name="conv")
        normed, mean, variance = v1.nn.fused_batch_norm(
            conv, tf.ones(2), tf.zeros(2), data_format="NCHW", is_training=True, name="norm"
        )
        for name, statistic in {"moving_mean": mean, "moving_variance": variance}.items():
            moving = v1.get_variable(name, initializer=[3.0, 4.0], trainable=False)
            update = moving.assign_sub((moving - statistic) * 0.01)
            v1.add_to_collection(v1.GraphKeys.UPDATE_OPS, update)
        tf.identity(tf.nn.dropout(normed, 0.5), "features")
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, prefix)


if __name__ == "__main__":
    save_classifier("classifier")
    save_scorer("scorer")
    save_run("run/model.ckpt")
    save_gpu_run("gpu_run/model.ckpt")
