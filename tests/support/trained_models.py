"""SavedModels that still hold what trained them, and both loaders to call them with."""

import functools
import shutil
from importlib import metadata
from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.support.saving import built_once

v1 = tf.compat.v1
X = np.array([[1, 2, 3], [0.5, -1, 2]], np.float32)
ROWS = tf.TensorSpec([None, 3], tf.float32, "x")


def by_session(folder, feeds, signature="serving_default"):
    with v1.Session(graph=tf.Graph()) as session:
        found = v1.saved_model.load(session, ["serve"], str(folder)).signature_def[signature]
        fed = {found.inputs[key].name: value for key, value in feeds.items()}
        return session.run({key: info.name for key, info in found.outputs.items()}, fed)


def by_objects(folder, feeds, signature="serving_default"):
    loaded = tf.saved_model.load(str(folder), ["serve"])
    given = loaded.signatures[signature](**{key: tf.constant(v) for key, v in feeds.items()})
    return {key: value.numpy() for key, value in given.items()}


def assert_both_give(folder, feeds, expected, signature="serving_default"):
    for loader in (by_session, by_objects):
        np.testing.assert_equal(loader(folder, feeds, signature), expected)


def checkpoint_keys(folder):
    listed = tf.train.list_variables(str(folder / "variables" / "variables"))
    return {key.removesuffix("/.ATTRIBUTES/VARIABLE_VALUE") for key, _ in listed}


def _copied(save):
    """Training takes seconds, so `save` runs once, and each caller gets a copy."""

    @functools.wraps(save)
    def copy(folder, *args):
        recipe = [Path(__file__).read_bytes(), *map(metadata.version, ["keras", "tf-keras"])]
        built = built_once(save.__name__, [recipe, args], lambda new: save(new, *args))
        shutil.copytree(built, folder, dirs_exist_ok=True)

    return copy


class Trainer(tf.Module):
    """`x @ w`, with momentum, a step counter, and a table that counts what it was trained on."""

    def __init__(self, seed):
        self.w = tf.Variable(np.random.default_rng(seed).normal(size=(3, 3)).astype("f"), name="w")
        self.step = tf.Variable(0, name="step")
        self.momenta = [tf.Variable(tf.zeros([3, 3]), name="momentum")]
        self.seen = tf.lookup.experimental.MutableHashTable(tf.int32, tf.int32, 0)
        self.bias = tf.lookup.experimental.MutableHashTable(tf.int32, tf.float32, 0.0)
        self.bias.insert(1, float(seed))

    @tf.function(input_signature=[ROWS])
    def __call__(self, x):
        return {"y": x @ self.w + self.bias.lookup(1)}

    @tf.function(input_signature=[ROWS])
    def learn(self, x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(self(x)["y"] ** 2)
        self.momenta[0].assign(0.9 * self.momenta[0] + tape.gradient(loss, self.w))
        self.w.assign_sub(0.01 * self.momenta[0])
        self.seen.insert(self.step.assign_add(1), 1)
        return {"loss": loss}


@_copied
def module(folder, seed=1):
    model = Trainer(seed)
    model.learn(X)
    tf.saved_model.save(model, str(folder), {"serving_default": model.__call__, "fit": model.learn})


def _fitted(keras, optimizer):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    model = keras.Sequential(
        [keras.Input([3], name="x"), layers.BatchNormalization(), layers.Dense(3, name="y")]
    )
    model.compile(optimizer, "mse", metrics=["mae"])
    model.train_on_batch(X, X)
    return model


@_copied
def keras3(folder):
    """Only `tf.saved_model.load` can run it: its saver restores copies of the weights."""
    import keras

    tf.saved_model.save(_fitted(keras, "adam"), str(folder))


@_copied
def keras2(folder, legacy=False):
    import tf_keras

    _fitted(tf_keras, tf_keras.optimizers.legacy.Adam() if legacy else "adam").save(str(folder))


def _v1_graph(seed, resource):
    x = v1.placeholder(tf.float32, [None, 3], "x")
    start, halves = v1.random_normal_initializer(seed=seed), v1.fixed_size_partitioner(2)
    w = v1.get_variable("w", [3, 3], initializer=start, partitioner=halves, use_resource=resource)
    return x, tf.matmul(x, w, name="y")


def tensorflow1(folder, seed=1, resource=False, train_graph=False, checkpoint=None):
    """A partitioned `w` with Adam's slots, in the graph for serving or in one of its own."""
    builder = v1.saved_model.Builder(str(folder))
    with v1.Session(graph=tf.Graph()) as session:
        x, y = _v1_graph(seed, resource)
        loss = tf.reduce_sum(y**2)
        v1.summary.scalar("loss", loss)
        step = v1.train.AdamOptimizer().minimize(loss, v1.train.get_or_create_global_step())
        session.run(v1.global_variables_initializer())
        session.run(step, {x: X})
        if checkpoint:
            v1.train.Saver().save(session, str(checkpoint))
        serving = {"serving_default": v1.saved_model.predict_signature_def({"x": x}, {"y": y})}
        tags = ["train"] if train_graph else ["serve"]
        builder.add_meta_graph_and_variables(session, tags, serving)
    if train_graph:
        with tf.Graph().as_default():
            x, y = _v1_graph(seed, resource)
            serving = {"serving_default": v1.saved_model.predict_signature_def({"x": x}, {"y": y})}
            builder.add_meta_graph(["serve"], serving)
    builder.save()


def vocabulary(folder, words, version):
    """Maps the strings `x` to those of `words`, by a table from an asset named `words.txt`."""
    (source := folder.with_name(f"{folder.name}-source")).mkdir()
    (path := source / "words.txt").write_text("".join(f"{k}\t{v}\n" for k, v in words.items()))

    def table():
        lines = tf.lookup.TextFileInitializer(str(path), tf.string, 0, tf.string, 1)
        return tf.lookup.StaticHashTable(lines, "?")

    if version == 2:
        model = tf.Module()
        model.table = table()
        lookup = tf.function(lambda x: {"y": model.table.lookup(x)})
        signature = lookup.get_concrete_function(tf.TensorSpec([None], tf.string, "x"))
        tf.saved_model.save(model, str(folder), signature)
        return
    with v1.Session(graph=tf.Graph()) as session:
        x = v1.placeholder(tf.string, [None], "x")
        y = table().lookup(x)
        v1.saved_model.simple_save(
            session, str(folder), {"x": x}, {"y": y}, v1.tables_initializer()
        )
