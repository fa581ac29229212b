"""SavedModels and checkpoints of any size, built with TensorFlow and kept in build/benchmarks."""

import functools
import multiprocessing
import shutil

from benchmarks.models import FOLDER


def folder_of(build, *args):
    folder = FOLDER / "_".join([build.__name__, *map(str, args)])
    if not folder.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(unfinished := folder.with_suffix(".unfinished"), ignore_errors=True)
        apart(build, unfinished, *args)
        unfinished.rename(folder)
    return folder


def apart(job, *args):
    """Run `job` in a new process. A child's peak memory starts at its parent's size."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(job, args)


def resnet(folder):
    import keras

    x = keras.Input((224, 224, 3), name="x")
    model = keras.applications.ResNet50(weights=None, input_tensor=x, classifier_activation=None)
    model.export(folder, verbose=False)


def keras_model(folder, name):
    """One of the tests' models, whose output depends on its input."""
    from tests.support import keras_models

    shutil.copytree(keras_models.saved(name).folder, folder)


def variables_in_a_loop(folder, count):
    """One While reads all the variables, as a decoding loop does."""
    import tensorflow as tf

    def compute(x, weights):
        def body(index, y):
            for weight in weights:
                y *= weight
            return index + 1, y

        return tf.while_loop(lambda index, _: index < 2, body, (0, x))[1]

    _save(folder, compute, count)


def chained_conds(folder, count):
    """Each If gives the next its constant condition."""
    import tensorflow as tf

    def step(level, y):
        return tf.cond(level > 0, lambda: (level - 3, -y), lambda: (level + 2, tf.tanh(y)))

    def compute(x, weights):
        level, y = tf.constant(1.0), x * weights[0]
        for _ in range(count):
            level, y = step(level, y)
        return y

    _save(folder, compute, 1)


def conds_and_loops(folder, count):
    """Each variable is read in an If and in a While of its own, which the input decides."""
    import tensorflow as tf

    def step(y, weight):
        y = tf.cond(y[0] > 0, lambda: y * weight, lambda: y - weight)
        return tf.while_loop(lambda y: y[0] > 1, lambda y: [y - tf.exp(weight)], [y])[0]

    _save(folder, lambda x, weights: functools.reduce(step, weights, x), count)


def chained_writes(folder, count):
    """Each write reads the one before it, and the output reads none of them."""
    import tensorflow as tf

    def compute(x, weights):
        y, written = x * tf.add_n(weights), x
        for weight in weights:
            written = weight.assign_add(written)
        return y

    _save(folder, compute, count)


def partitions(folder, count):
    """A graph with no saver, and a checkpoint of its one partitioned variable."""
    import tensorflow.compat.v1 as tf

    with tf.Graph().as_default() as graph, tf.Session() as session:
        split = tf.fixed_size_partitioner(count)
        table = tf.get_variable("table", [count], partitioner=split)
        tf.multiply(tf.placeholder(tf.float32, [count], name="x"), table, name="y")
        tf.io.write_graph(graph, str(folder), "graph.pb", as_text=False)
        session.run(tf.global_variables_initializer())
        tf.train.Saver().save(session, str(folder / "model"), write_meta_graph=False)


def trained_layers(folder, count):
    """Dense layers of two variables each, with an optimizer's slots and a step that trains."""
    import tensorflow as tf
    import tf_keras as keras

    layers = [keras.layers.Dense(4, "tanh", name=f"layer_{index}") for index in range(count)]
    model = keras.Sequential([keras.Input([4], name="x"), *layers])
    model.compile(keras.optimizers.legacy.Adam(), "mse")
    model.optimizer._create_all_weights(model.trainable_variables)
    spec = tf.TensorSpec([None, 4], name="x")
    tf.saved_model.save(model, folder, tf.function(lambda x: {"y": model(x)}, [spec]))


def wide_layers(folder, count):
    """Products with matrices of 64 MiB each."""
    import tensorflow as tf

    def compute(x, weights):
        for weight in weights:
            x = tf.tanh(x @ weight)
        return x

    _save(folder, compute, count, [4096, 4096])


def _save(folder, compute, count, shape=(4,)):
    """Save `y = compute(x, weights)`, with `count` random weights."""
    import tensorflow as tf

    module = tf.Module()
    module.weights = [
        tf.Variable(tf.random.normal(shape, stddev=shape[-1] ** -0.5), name=f"w{index}")
        for index in range(count)
    ]
    serve = tf.function(lambda x: {"y": compute(x, module.weights)}, autograph=False)
    spec = tf.TensorSpec([shape[-1]] if len(shape) == 1 else [None, shape[-1]], name="x")
    tf.saved_model.save(module, folder, serve.get_concrete_function(spec))
