"""Whole models, frozen and simplified, as TensorFlow and OpenCV run them."""

import cv2
import numpy as np
import pytest
import tensorflow as tf

from benchmarks.simplifying import by_grappler, frozen_by_tensorflow
from graphdef_ir import freeze_model
from tests.support import (
    command,
    generated,
    judge,
    keras_models,
    stateful_models,
    training_run,
)
from tests.support.freezing import assert_close
from tests.support.simplifying import after, all_nodes, ops

pytestmark = pytest.mark.slow

SIMPLIFY = [{"edit": "simplify"}]


def as_written(frozen, inputs):
    """With Grappler off."""
    feeds = {frozen.inputs[key]: value for key, value in inputs.items()}
    [values] = generated.run_steps(frozen.model, [*frozen.outputs.values()], [feeds])
    return dict(zip(frozen.outputs, values, strict=True))


def assert_stable(model):
    judge.assert_same(after(judge.parse(model), "simplify").SerializeToString(), judge.parse(model))


@pytest.mark.parametrize("name", [*keras_models.SMALL, *stateful_models.BUILDERS])
def test_the_numbers_and_the_names_stay_and_a_second_run_changes_nothing(name):
    model = (keras_models if name in keras_models.SMALL else stateful_models).saved(name)
    plain, simple = (freeze_model(model.folder, edits=edits) for edits in ([], SIMPLIFY))
    assert (simple.inputs, simple.outputs) == (plain.inputs, plain.outputs)
    assert_close(as_written(simple, model.inputs), as_written(plain, model.inputs))
    assert_stable(simple.model)


@pytest.mark.parametrize("resources", [False, True])
def test_a_training_graph(resources):
    model = training_run.trained(resources=resources)
    edits = [{"edit": "set_value", "node": "is_training", "text": "false"}, *SIMPLIFY]
    simple = freeze_model(f"{model.folder}.meta", extract=["logits"], edits=edits)
    assert_close(as_written(simple, model.inputs), model.outputs)
    assert_stable(simple.model)


@pytest.mark.parametrize("name", ["unet", "transformer", "lstm", "gru"])
def test_it_leaves_a_tenth_fewer_nodes_than_grappler(name):
    """The benchmark has the large models too."""
    model, [x], [y] = frozen_by_tensorflow(name)
    new, saved = after(model, "simplify"), keras_models.saved(name)
    assert len(all_nodes(new)) <= 0.9 * len(all_nodes(by_grappler(model, [y])))
    [[output]] = generated.run_steps(new, [f"{y}:0"], [{f"{x}:0": saved.inputs["x"]}])
    assert_close({"output_0": output}, saved.outputs)


def by_opencv(model, images):
    net = cv2.dnn.readNetFromTensorflow(np.frombuffer(model, np.uint8))
    net.setInput(images.transpose(0, 3, 1, 2).copy())
    return net.forward()


@pytest.mark.parametrize(("name", "batch"), [("cnn", 3), ("mobilenet_v2", 1)])
def test_opencv_gets_tensorflows_numbers(name, batch):
    """Its global Mean takes one image at a time."""
    model = keras_models.saved(name)
    simple = freeze_model(model.folder, edits=SIMPLIFY)
    expected = model.outputs["output_0"]
    for start in range(0, len(expected), batch):
        actual = by_opencv(simple.model, model.inputs["x"][start : start + batch])
        np.testing.assert_allclose(actual, expected[start : start + batch], atol=1e-4)
    assert np.ptp(expected, axis=0).max() > 1e-2
    np.testing.assert_allclose(as_written(simple, model.inputs)["output_0"], expected, atol=1e-4)
    assert_stable(simple.model)
    assert len(judge.parse(simple.model).node) <= 270


def test_opencv_refuses_what_tensorflows_own_freezer_writes_until_it_is_simplified():
    model, saved = frozen_by_tensorflow("cnn")[0], keras_models.saved("cnn")
    with pytest.raises(cv2.error):
        by_opencv(model.SerializeToString(), saved.inputs["x"])
    actual = by_opencv(after(model, "simplify").SerializeToString(), saved.inputs["x"])
    np.testing.assert_allclose(actual, saved.outputs["output_0"], atol=1e-5)


@pytest.mark.parametrize(
    "name", ["cnn", "transformer", "unet", "lstm", "masked_lstm", "bidirectional_gru"]
)
def test_one_command_frees_the_batch_size_and_names_the_output(name, tmp_path):
    folder, output = keras_models.saved(name, batch=1).folder, tmp_path / "frozen.pb"
    [_, *sizes] = (x := keras_models.saved(name).inputs["x"]).shape
    shape = ",".join(map(str, [-1, *sizes]))
    flags = f"--set-shape x={shape} --rename output_0=scores --simplify"
    command.run(f"freeze {flags}", str(folder), "-o", str(output))
    loaded = tf.saved_model.load(str(folder))
    serve = loaded.signatures["serving_default"]
    expected = np.concatenate([serve(x=row[None])["output_0"] for row in x])
    [[actual]] = generated.run_steps(output.read_bytes(), ["scores:0"], [{"x:0": x}])
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    assert not any("Call" in op for op in ops(judge.parse(output.read_bytes())))
