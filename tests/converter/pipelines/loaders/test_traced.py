"""SavedModels that have traced functions and no signature. `tf.saved_model.load` is the judge."""

import collections

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from graphdef_ir import InvalidError, diff_models, freeze_model, inspect_model, run_model
from tests.support import command, onnx_judge, tfjs
from tests.support.freezing import assert_close, assert_flat, run, run_saved

pytestmark = pytest.mark.slow

X, Y = np.float32([[1, 2], [3, 5]]), np.float32([[7, -1], [0, 2]])
ROWS = tf.TensorSpec([None, 2])
WORDS = np.array([b"b", b"z", b"a"], object)
Pair = collections.namedtuple("Pair", ["z", "a"])


def save(model, folder):
    tf.saved_model.save(model, str(folder), signatures={})
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("traced")
    (home / "words.txt").write_text("a\nb\n")
    model, constant = tf.Module(), tf.constant(np.arange(400, dtype="float32"))
    model.part, model.w = tf.Module(), tf.Variable([2.0, 3.0], name="w")
    model.part.w = tf.Variable([10.0, 20.0], name="w")
    model.file = tf.saved_model.Asset(str(home / "words.txt"))
    lines = tf.lookup.TextFileInitializer(model.file, tf.string, -2, tf.int64, -1)
    model.ids = tf.lookup.StaticHashTable(lines, -1)
    model.counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    model.counts.insert(["z"], tf.constant([9], tf.int64))

    def trace(function, *calls):
        traced = tf.function(function, autograph=False)
        for arguments in calls:
            traced.get_concrete_function(**arguments)
        return traced

    def look(words):
        found = {"id": model.ids.lookup(words), "count": model.counts.lookup(words)}
        return {**found, "text": tf.io.read_file(model.file)}

    def nested(pair, *, z, a):
        return {"y": [pair["q"] - pair["p"], None, z / a], "b": Pair(z, a + 1)}

    model.__call__ = trace(
        lambda x, training=False: x * model.w + model.part.w + constant[7] + 100 * training,
        {"x": ROWS, "training": True},
        {"x": ROWS},
    )
    model.part.__call__ = trace(lambda x: x - model.part.w, {"x": ROWS})
    model.look = trace(look, {"words": tf.TensorSpec([None], tf.string)})
    model.nested = trace(nested, {"pair": {"q": ROWS, "p": ROWS}, "z": ROWS, "a": ROWS})
    model.double = trace(lambda x: x + x, {"x": ROWS}, {"x": tf.TensorSpec([], tf.int32)})
    model.either = trace(lambda x: [*x.values()], {"x": {"a": ROWS}}, {"x": {"b": ROWS}})
    model.dense = trace(lambda s: tf.sparse.to_dense(s), {"s": tf.SparseTensorSpec([2, 2])})
    model.reset = trace(lambda: [model.w.assign([0, 0])].clear(), {})
    return save(model, home / "saved")


@pytest.fixture(scope="module")
def loaded(folder):
    return tf.saved_model.load(str(folder))


def test_the_default_is_the_trace_that_a_plain_call_runs(folder, loaded):
    frozen = freeze_model(folder)
    assert_flat(frozen)
    assert frozen.taken.signature == "__call__"
    assert_close(run(frozen, {"x": X}), {"output_0": loaded(X)})
    training = freeze_model(folder, signature="__call__.trace_0")
    assert_close(run(training, {"x": X}), {"output_0": loaded(X, True)})


@pytest.mark.parametrize("name", ["part", "part.__call__"])
def test_a_path_of_attributes_names_a_function(folder, loaded, name):
    frozen = freeze_model(folder, signature=name)
    assert_close(run(frozen, {"x": X}), {"output_0": loaded.part(X)})


def test_tables_and_assets_are_captured(folder, loaded, no_child):
    wanted = {key: value.numpy() for key, value in loaded.look(WORDS).items()}
    assert_close(run(freeze_model(folder, signature="look"), {"words": WORDS}), wanted)
    assert_close(dict(run_model(folder, signature="look", feed={"words": WORDS})), wanted)


def test_keys_follow_nested_arguments_and_results(folder, loaded):
    frozen = freeze_model(folder, signature="nested")
    found = loaded.nested({"p": X, "q": Y}, z=Y + 1, a=X * 3)
    wanted = {"y_0": found["y"][0], "y_2": found["y"][2], "b_z": Y + 1, "b_a": found["b"].a}
    assert_close(run(frozen, {"pair_p": X, "pair_q": Y, "z": Y + 1, "a": X * 3}), wanted)


def test_a_sparse_input_is_given_in_parts(folder):
    parts = {"s/indices": [[1, 0]], "s/values": [4], "s/dense_shape": [2, 2]}
    found = run(freeze_model(folder, signature="dense"), parts)
    assert found["output_0"].tolist() == [[0, 0], [4, 0]]


def test_every_target_takes_a_function(folder, loaded, tmp_path):
    wanted = {"output_0": loaded(X).numpy()}
    assert_close(onnx_judge.run(freeze_model(folder, encoding="onnx"), {"x": X}), wanted)
    command.run(
        "freeze --kind saved_model --signature __call__ --signature part",
        str(folder),
        "-o",
        str(tmp_path / "both"),
    )
    assert_close(run_saved(tmp_path / "both", {"x": X}, "__call__"), wanted)
    assert_close(run_saved(tmp_path / "both", {"x": X}, "part"), {"output_0": loaded.part(X)})
    web = tfjs.unpacked(freeze_model(folder, encoding="tfjs").model, tmp_path / "web")
    tfjs.assert_close(tfjs.run(web, {"x": X}), wanted)


def test_a_frozen_function_is_compared_with_its_source(folder):
    frozen = freeze_model(folder, signature="part")
    assert diff_models(
        folder, after=frozen.model, run=True, signature="part", engine="onnxruntime"
    ).same


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("lok", "No signature 'lok'.*functions '__call__', .*Did you mean 'look'"),
        ("double", r"'double.trace_0' takes \(x: float32 \[-1, 2\]\); .*\(x: int32 \[\]\)"),
        ("double.trace_2", "No signature"),
        ("either", "has 2 traces"),
        ("w", "No signature"),
        ("reset", "returns no tensor"),
    ],
)
def test_refusals_list_the_choices(folder, name, said):
    with pytest.raises(InvalidError, match=said):
        freeze_model(folder, signature=name)


def test_without_call_only_a_lone_function_is_the_default(tmp_path):
    model = tf.Module()
    model.add = model.alias = tf.function(lambda x: x + 1, input_signature=[ROWS])
    assert_close(run(freeze_model(save(model, tmp_path / "one")), {"x": X}), {"output_0": X + 1})
    model.negate = tf.function(lambda x: -x, input_signature=[ROWS])
    with pytest.raises(InvalidError, match=r"functions 'add', 'negate'\. Choose"):
        freeze_model(save(model, tmp_path / "two"))


def test_inspect_lists_functions_and_offers_no_weights(folder):
    found = inspect_model(folder)
    assert (found.inputs, found.likely_outputs) == ([], [])
    assert found.traced_functions["__call__.trace_0"].arguments == {"training": "True"}
    assert found.traced_functions["part.__call__"].inputs["x"].shape == [-1, 2]
    shown = command.run("inspect", str(folder)).stdout
    assert "Function look" in shown
    assert "part.__call__" in shown


@pytest.mark.parametrize("library", [keras, tf_keras])
def test_keras_models(library, tmp_path):
    layers = library.layers
    model = library.Sequential([library.Input((2,)), layers.Dense(3), layers.Dropout(0.5)])
    wanted = {"output_0": model(X)}
    frozen = freeze_model(save(model, tmp_path))
    [key] = frozen.inputs
    assert_close(run(frozen, {key: X}), wanted)
