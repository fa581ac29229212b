"""After `inference`, a model that was saved in training gives what it gives outside training."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from tensorflow.python.training.moving_averages import assign_moving_average
from tf_keras.src.legacy_tf_layers.normalization import BatchNormalization as V1BatchNormalization

from graphdef_ir import InvalidError, edit_document, freeze_model
from tests.support.freezing import assert_close, assert_flat, ops, run, run_saved
from tests.support.saving import numbers, save_function, save_session, v1_session

pytestmark = pytest.mark.slow
v1 = tf.compat.v1
X = numbers(4, 2, 2, 3)
INPUTS = {"x": X}
MEAN, VARIANCE = np.float32([0.5, -1, 2]), np.float32([4, 0.25, 9])
ONES, ZEROS = np.ones(3, np.float32), np.zeros(3, np.float32)
NORMALIZED = (X - MEAN) / np.sqrt(VARIANCE + 1e-3)


def placeholder():
    return v1.placeholder(tf.float32, [None, 2, 2, 3], "x")


def moving():
    """Their names mislead, since only the update ops may tell which is which."""
    return v1.Variable(MEAN, name="moving_variance"), v1.Variable(VARIANCE, name="moving_mean")


def fused(x):
    return v1.nn.fused_batch_norm(x, ONES, ZEROS)


def unfused(x, keepdims=False):
    mean, variance = tf.nn.moments(x, [0, 1, 2], keepdims=keepdims)
    y = tf.nn.batch_normalization(x, mean, variance, None, None, 1e-3)
    return y, *(tf.reshape(one, [3]) if keepdims else one for one in (mean, variance))


def slim(x, normalize, debias=False, waits=False):
    y, *statistics = normalize(x)
    pairs = zip(moving(), statistics, strict=True)
    updates = [assign_moving_average(*pair, 0.9, zero_debias=debias) for pair in pairs]
    for update in updates:
        v1.add_to_collection(v1.GraphKeys.UPDATE_OPS, update)
    with tf.control_dependencies(updates if waits else []):
        return tf.identity(y)


def self_averaging(x):
    mean, variance = moving()
    y, *new = v1.nn.fused_batch_norm(x, ONES, ZEROS, mean, variance, exponential_avg_factor=0.1)
    with tf.control_dependencies([mean.assign(new[0]), variance.assign(new[1])]):
        return tf.identity(y)


def keras_2(x):
    y, mean, variance = fused(x)
    count = tf.cast(tf.shape(x)[0] * 4, tf.float32)
    return y, mean, variance * (count / (count - 1.001))


def layer(kind, **more):
    starts = {"moving_mean": MEAN, "moving_variance": VARIANCE}
    starts = {f"{k}_initializer": lambda *_, v=v, **__: tf.constant(v) for k, v in starts.items()}
    return kind(**starts, **more)


def v1_layer(x, **more):
    return layer(V1BatchNormalization, **more)(x, training=True)


def once(body, x):
    return tf.while_loop(lambda i, _: i < 1, lambda i, _: (i + 1, body(x)), (0, x))[1]


def in_loop(x):
    variables = moving()

    def body(x):
        y, *statistics = unfused(x)
        pairs = zip(variables, statistics, strict=True)
        with tf.control_dependencies([v1.assign_sub(v, (v - s) * 0.1) for v, s in pairs]):
            return tf.identity(y)

    return once(body, x)


NORMS = {
    "fused": lambda x: slim(x, fused),
    "unfused": lambda x: slim(x, unfused),
    "kept_dims": lambda x: slim(x, lambda x: unfused(x, keepdims=True)),
    "awaited": lambda x: slim(x, fused, waits=True),
    "debiased": lambda x: slim(x, unfused, debias=True, waits=True),
    "keras_2": lambda x: slim(x, keras_2, debias=True),
    "self_averaging": self_averaging,
    "fused_layer": lambda x: v1_layer(x, fused=True),
    "unfused_layer": lambda x: v1_layer(x, fused=False),
    "in_loop": in_loop,
}


def uniform(x):
    return tf.random.uniform(tf.shape(x))


def floor(x, keep):
    return x / keep * tf.floor(keep + uniform(x))


DROPOUTS = {
    "floor": floor,
    "floor_1_13": lambda x, keep: floor(x, 1 - (1 - keep)),
    "reciprocal": lambda x, keep: x * tf.math.reciprocal(keep) * tf.floor(uniform(x) + keep),
    "cast": lambda x, keep: x * (1 / keep) * tf.cast(uniform(x) >= 1 - keep, tf.float32),
    "select": lambda x, keep: v1.nn.dropout(x, keep_prob=keep),
    "noise_shape": lambda x, keep: tf.nn.dropout(x, 1 - keep, [tf.shape(x)[0], 1, 1, 3]),
    "stateless": lambda x, keep: tf.nn.experimental.stateless_dropout(x, 1 - keep, [1, 2]),
    "in_loop": lambda x, keep: once(lambda x: floor(x, keep), x),
    "in_branch": lambda x, keep: tf.cond(tf.size(x) > 0, lambda: floor(x, keep), lambda: -x),
}


def warnings(frozen):
    reported = frozen.report().diagnostics or []
    return [found.message for found in reported if found.code == "training-left-on"]


def named(result, words):
    return {change.node for change in result.changes if words in change.message}


@pytest.mark.parametrize("resources", [False, True])
def test_batch_norms_of_tensorflow_1(tmp_path, resources):
    with v1_session(resources=resources) as session:
        x = placeholder()
        save_session(tmp_path / "m", session, {"x": x}, {k: f(x) for k, f in NORMS.items()})
    expected = dict.fromkeys(NORMS, NORMALIZED)
    frozen = freeze_model(tmp_path / "m", inference=True)
    assert_close(run(frozen, INPUTS), expected)
    assert_flat(frozen)
    assert "Mean" not in ops(frozen)
    edit_document(tmp_path / "m", inference=True).save(tmp_path / "edited")
    assert_close(run_saved(tmp_path / "edited", INPUTS), expected)


@pytest.mark.parametrize("rate", ["constant", "input", "default"])
def test_each_spelling_of_dropout_goes_with_its_input(tmp_path, rate):
    with v1_session() as session:
        inputs, keep = {"x": placeholder()}, 0.75
        if rate == "input":
            inputs["keep"] = keep = v1.placeholder(tf.float32, [], "keep")
        elif rate == "default":
            keep = v1.placeholder_with_default(0.75, [], "keep")
        outputs = {key: f(inputs["x"], keep) for key, f in DROPOUTS.items()}
        save_session(tmp_path / "m", session, inputs, outputs)
    [warning] = warnings(freeze_model(tmp_path / "m"))
    assert f"{len(DROPOUTS)} dropouts" in warning
    assert "`inference`" in warning
    frozen = freeze_model(tmp_path / "m", inference=True)
    assert [*frozen.inputs] == ["x"]
    assert_close(run(frozen, INPUTS), dict.fromkeys(DROPOUTS, X))
    assert_flat(frozen)
    edit_document(tmp_path / "m", inference=True).save(tmp_path / "edited")
    assert_close(run_saved(tmp_path / "edited", INPUTS), dict.fromkeys(DROPOUTS, X))


def test_keras_layers_in_functions(tmp_path):
    layers = {
        "norm": layer(keras.layers.BatchNormalization),
        "half": layer(keras.layers.BatchNormalization, dtype="mixed_float16"),
        "fused": layer(tf_keras.layers.BatchNormalization, name="fused"),
        "unfused": layer(tf_keras.layers.BatchNormalization, name="unfused", fused=False),
        "dropout": keras.layers.Dropout(0.25),
        "spatial": keras.layers.SpatialDropout2D(0.5),
        "old_dropout": tf_keras.layers.Dropout(0.25, dtype="mixed_float16"),
        "generator": tf_keras.layers.Dropout(0.25, rng_type="stateful"),
    }
    expected = {key: one(tf.constant(X), training=False).numpy() for key, one in layers.items()}

    def model(x, rate):
        outputs = {key: tf.function(one)(x, training=True) for key, one in layers.items()}
        return outputs | {"fed": tf.function(tf.nn.dropout)(x, rate)}

    inputs = INPUTS | {"rate": np.float32(0.5)}
    variables = [variable for one in layers.values() for variable in one.variables]
    save_function(tmp_path / "m", model, inputs, *layers.values(), *variables)
    with pytest.raises(InvalidError, match="`inference`"):
        freeze_model(tmp_path / "m")
    frozen = freeze_model(tmp_path / "m", inference=True)
    assert [*frozen.inputs] == ["x"]
    assert_close(run(frozen, INPUTS), expected | {"fed": X})
    assert_flat(frozen)
    edit_document(tmp_path / "m", inference=True).save(tmp_path / "edited")
    loaded = tf.saved_model.load(tmp_path / "edited")
    assert_close(loaded.signatures["serving_default"](**inputs), expected | {"fed": X})


def test_an_rnn_that_only_advances_its_seed_freezes_unasked(tmp_path):
    gru, inputs = keras.layers.GRU(2, dropout=0.2), {"x": X[0]}
    expected = {"y": gru(X[0])}
    save_function(tmp_path / "m", lambda x: {"y": gru(x)}, inputs, *gru.variables)
    frozen = freeze_model(tmp_path / "m")
    assert named(frozen, "Dropped this write")
    assert_close(run(frozen, inputs), expected)


def test_a_seed_that_is_an_output_still_advances(tmp_path):
    step = tf.Variable([1, 2])

    def model(x):
        seed = step.read_value()
        step.assign(seed + 1)
        return {"y": tf.nn.experimental.stateless_dropout(x, 0.5, seed), "seed": seed}

    save_function(tmp_path / "m", model, INPUTS, step)
    with pytest.raises(InvalidError, match="which writes to"):
        freeze_model(tmp_path / "m", inference=True)
    edit_document(tmp_path / "m", inference=True).save(tmp_path / "edited")
    loaded = tf.saved_model.load(tmp_path / "edited")
    for seed in ([1, 2], [2, 3]):
        assert_close(loaded.signatures["serving_default"](x=X), {"y": X, "seed": seed})


def test_what_does_not_match_stays_and_is_named(tmp_path):
    with v1_session() as session:
        x, keep = placeholder(), v1.placeholder(tf.float32, [], "keep")
        others = {
            "gaussian": lambda: x + tf.random.normal(tf.shape(x)),
            "unscaled": lambda: x * tf.floor(0.5 + uniform(x)),
            "other_scale": lambda: x / 0.75 * tf.floor(0.5 + uniform(x)),
            "other_range": lambda: x / 0.5 * tf.floor(0.5 + 2 * uniform(x)),
            "other_fill": lambda: tf.where(uniform(x) >= 0.5, x * 2, 1.0),
            "larger_mask": lambda: x[0] / 0.5 * tf.floor(0.5 + tf.random.uniform([4, 2, 2, 3])),
            "no_updates": lambda: fused(x)[0],
            "bare_moments": lambda: unfused(x)[0],
            "renorm": lambda: v1_layer(x, renorm=True),
        }
        outputs = {"scaled": floor(x, keep) * keep}
        for key, build in others.items():
            with tf.name_scope(key):
                outputs[key] = build()
        save_session(tmp_path / "m", session, {"x": x, "keep": keep}, outputs)
    frozen = freeze_model(tmp_path / "m", inference=True, drop_writes=True)
    left = named(frozen, "noise stays") | named(frozen, "statistics of the batch")
    assert {name.split("/")[0] for name in left} == others.keys()
    assert named(frozen, "Stays an input") == {"keep"}
    assert "3 batch norms" in warnings(frozen)[0]
    found = run_saved(tmp_path / "m", INPUTS | {"keep": 0.5})
    with v1.Session(graph=tf.Graph()) as session:
        tf.import_graph_def(v1.GraphDef.FromString(frozen.model), name="")
        outputs = session.run(frozen.outputs, {"x:0": X, "keep:0": 0.5})
    np.testing.assert_allclose(outputs["scaled"], X * 0.5)
    np.testing.assert_allclose(outputs["no_updates"], found["no_updates"])


def test_layer_norms_and_instance_norms_are_no_training(tmp_path):
    def instance_norm(x):
        joined = tf.reshape(tf.transpose(x, [1, 2, 0, 3]), [2, 2, 1, -1])
        ones = tf.ones(tf.shape(joined)[-1:])
        return v1.nn.fused_batch_norm(joined, ones, ones)[0]

    with v1_session() as session:
        x = placeholder()
        outputs = {
            "layer": tf_keras.layers.LayerNormalization()(x),
            "group": tf_keras.layers.GroupNormalization(3)(x),
            "instance": instance_norm(x),
            "one_image": fused(tf.expand_dims(x[0], 0))[0],
        }
        save_session(tmp_path / "m", session, {"x": x}, outputs)
    plain, frozen = (freeze_model(tmp_path / "m", inference=on) for on in (False, True))
    assert "FusedBatchNormV3" in ops(frozen)
    assert frozen.model == plain.model
    assert plain.diagnostics == frozen.diagnostics == []
    assert_close(run(frozen, INPUTS), run_saved(tmp_path / "m", INPUTS))


def test_a_checkpoint_with_gradients(tmp_path):
    with v1_session() as session:
        x, keep = v1.placeholder(tf.float32, [1, 2, 2, 3], "x"), v1.placeholder(tf.float32)
        y = tf.identity(floor(v1_layer(x), keep), "y")
        v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(y))
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(tmp_path / "whole"))
        v1.train.Saver(v1.trainable_variables()).save(session, str(tmp_path / "part"))
    whole, part = tmp_path / "whole.meta", tmp_path / "part.meta"
    assert "1 batch norm and 1 dropout" in warnings(freeze_model(whole, extract=["y"]))[0]
    frozen = freeze_model(whole, extract=["y"], inference=True)
    assert_close(run(frozen, {"x": X[:1]}), {"y": NORMALIZED[:1]})
    # The initial values must not stand in for statistics that were never saved.
    with pytest.raises(InvalidError, match="moving_"):
        freeze_model(part, extract=["y"], inference=True)
