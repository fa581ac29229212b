"""Models that are more than one file: folders, archives, checkpoints and TensorFlow.js."""

import io
import shutil
import zipfile

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from playwright.sync_api import expect

from graphdef_ir import export_model, import_model
from tests.support import tfjs
from tests.support.checkpoints import save_training
from tests.support.pictures import graph_of, node
from tests.support.saving import save_tag_sets

pytestmark = pytest.mark.slow

WEIGHTS = np.arange(400, dtype=np.float32)


@pytest.fixture(scope="module")
def saved_model(tmp_path_factory):
    """`scores` is `x * WEIGHTS + 3 * WEIGHTS`: one is a variable, and the other a constant."""
    module = tf.Module()
    module.w = tf.Variable(WEIGHTS)
    serve = tf.function(lambda x: {"scores": x * module.w + 3 * WEIGHTS})
    # Longer than a tar header holds, and not ASCII.
    folder = tmp_path_factory.mktemp("page") / f"réseau{'x' * 100}"
    tf.saved_model.save(module, str(folder), serve.get_concrete_function(tf.TensorSpec([])))
    return folder


def run(model, output):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(model), name="")
        return session.run(output, {"x:0": 2})


def test_a_dropped_folder_is_frozen_as_it_is_edited_and_that_is_undone(visit, saved_model):
    visit.drop(saved_model)
    assert visit.page.inner_text(".signature .name") == "serving_default"
    visit.find("op:AddV2")
    visit.edit('"op": "AddV2"', '"op": "Sub", "metadata": 1')
    with visit.failing("freeze"):
        visit.run_job("Freeze")
    assert "cannot be reached" in visit.text("#job-outcome")
    visit.click("#start-job")
    assert "metadata is gone" in visit.text("#changes")
    expect(visit.page.locator("#freeze")).to_be_hidden()
    name, frozen = visit.download("binary")
    assert name == f"{saved_model.name}.frozen.pb"
    assert run(frozen, "scores:0").tolist() == (-WEIGHTS).tolist()
    assert export_model(visit.download("whole")[1]).model == frozen
    visit.click("#undo")
    assert visit.download("binary")[0] == "saved_model.pb"


def test_a_saved_model_comes_back_whole_with_new_keys_and_folded_weights(
    visit, saved_model, tmp_path
):
    page = visit.page
    visit.drop(saved_model)
    visit.find("op:Mul")
    visit.run_job("Add as an output", "product")
    visit.click(".signature button:has-text('serving_default')")
    page.click("button:text-is('Rename a key…')")
    page.select_option("#job select", "outputs/scores")
    page.fill("#job input", "product")
    visit.click("#start-job")
    assert "already" in visit.text("#job-outcome")
    page.fill("#job input", "logits")
    visit.click("#start-job")
    visit.run_job("Rename the signature", "score")
    visit.click("#simplify")
    visit.click("#download")
    name, whole = visit.save()
    assert name == f"{saved_model.name}.zip"
    outputs = tf.saved_model.load(str(tfjs.unpacked(whole, tmp_path))).signatures["score"](x=2.0)
    assert outputs["logits"].numpy().tolist() == (5 * WEIGHTS).tolist()
    assert outputs["product"].numpy().tolist() == (2 * WEIGHTS).tolist()

    visit.click(".signature button:has-text('score')")
    visit.run_job("Remove an output")
    assert visit.text(".signature").count("out ") == 1


def test_onnx_is_offered_after_freezing_and_verify_sees_an_edit(visit, saved_model):
    visit.drop(saved_model)
    visit.choose_format("onnx")
    expect(visit.page.locator("#save")).to_be_disabled()
    visit.click("#download-report button:text-is('Freeze')")
    visit.click("#start-job")
    name, model = visit.download("onnx")
    assert name == f"{saved_model.name}.frozen.onnx"
    [scores] = onnxruntime.InferenceSession(model).run(["scores"], {"x": np.array(2, "f4")})
    assert scores.tolist() == (5 * WEIGHTS).tolist()

    visit.run_job("Verify")
    assert "The outputs agree" in visit.text("#job-outcome")
    visit.click("#close-job")
    visit.find("op:AddV2")
    visit.edit('"op": "AddV2"', '"op": "Sub"')
    visit.run_job("Verify")
    assert "The outputs differ" in visit.text("#job-outcome")
    assert "(AddV2)" in visit.text("#job-outcome")


def test_an_archive_brings_its_variables_and_a_lone_file_asks_for_them(
    visit, saved_model, tmp_path
):
    visit.drop(shutil.make_archive(tmp_path / "net", "gztar", saved_model))
    visit.run_job("Freeze")
    name, frozen = visit.download("binary")
    assert name == "net.frozen.pb"
    assert run(frozen, "scores:0").tolist() == (5 * WEIGHTS).tolist()

    visit.drop(saved_model / "saved_model.pb")
    visit.run_job("Freeze")
    assert "Choose" in visit.text("#job-outcome")
    visit.choose(saved_model, "#job :text('Choose a folder…')")
    visit.click("#start-job")
    assert visit.download("binary") == ("model.frozen.pb", frozen)


def test_a_checkpoints_files_are_frozen_at_a_renamed_output(visit, tmp_path):
    save_training(tmp_path / "model.ckpt", 5, 7)
    visit.choose(sorted(tmp_path.iterdir()))
    visit.settle()
    assert visit.text("#file-name") == "model.ckpt-1"
    visit.find("y")
    visit.edit('"name": "y"', '"name": "logits"')
    visit.run_job("Freeze")
    assert run(visit.download("binary")[1], "logits:0") == 14


def test_freeze_names_the_checkpoint_that_it_took(visit, tmp_path):
    save_training(tmp_path / "model", 5, 7)
    (tmp_path / "model-1.meta").unlink()
    visit.drop(tmp_path)
    visit.run_job("Freeze", "y")
    assert f"the checkpoint {tmp_path.name}/model-1" in visit.text("#changes")
    assert run(visit.download("binary")[1], "y:0") == 14


def test_the_checkpoint_that_is_named_is_frozen_and_another_can_be_chosen(visit, tmp_path):
    save_training(tmp_path / "model", 5, 7, 9)
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "model-1"')
    visit.drop(*sorted(tmp_path.iterdir()))
    for prefix, y in (("model-1", 14), ("model-0", 10)):
        if prefix == "model-0":
            visit.page.select_option("#choices select", prefix)
            visit.settle()
        assert visit.text("#file-name") == visit.page.input_value("#choices select") == prefix
        visit.run_job("Freeze", "y")
        name, frozen = visit.download("binary")
        assert (name, run(frozen, "y:0")) == (f"{prefix}.frozen.pb", y)


def test_the_meta_graph_for_serving_opens_and_another_can_be_chosen(visit, tmp_path):
    save_tag_sets(tmp_path / "net", [["train"], ["serve", "gpu"], []])
    visit.drop(tmp_path / "net")
    visit.run_job("Freeze")
    assert "the tags serve,gpu" in visit.text("#changes")
    visit.page.select_option("#choices select", "train")
    visit.settle()
    assert "Discard" in visit.questions.pop()
    assert visit.page.input_value("#choices select") == "serve,gpu"
    assert run(visit.download("binary")[1], "y:0") == 2
    for label, y in (("train", 0), ("no tags", 4)):
        visit.page.select_option("#choices select", label=label)
        visit.settle()
        visit.run_job("Freeze")
        assert run(visit.download("binary")[1], "y:0") == y


def test_a_tensorflow_js_model_opens_from_its_files_and_is_saved_as_one(visit, tmp_path):
    tensor = {"dtype": "float32", "shape": [400], "values": WEIGHTS.tolist()}
    nodes = [node("w", op="Const", attrs={"value": {"tensor": tensor}}), node("y", "w")]
    archive = export_model(graph_of(nodes), encoding="tfjs").model
    zipfile.ZipFile(io.BytesIO(archive)).extractall(tmp_path)
    visit.drop(tmp_path / "model.json")
    assert "shard" in visit.text("#failure")
    visit.drop(*tmp_path.iterdir())
    visit.find("y")
    visit.edit('"Neg"', '"Abs"')
    visit.click("#download")
    name, saved = visit.save()
    assert name == "model.tfjs.zip"
    w, y = import_model(saved).graph.nodes
    assert (w.attrs["value"].tensor.numpy().tolist(), y.op) == (WEIGHTS.tolist(), "Abs")
    name, binary = visit.download("binary")
    assert name == "model.pb"
    assert [one.op for one in tf.compat.v1.GraphDef.FromString(binary).node] == ["Const", "Abs"]
