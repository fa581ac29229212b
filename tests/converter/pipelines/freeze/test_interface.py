"""What a frozen graph takes and gives, and how the caller chooses that."""

import shutil

import numpy as np
import pytest
import tensorflow as tf

import graphdef_ir
from graphdef_ir import InvalidError, freeze_model
from tests.support import judge, keras_models
from tests.support.checkpoints import contents, zipped
from tests.support.freezing import assert_close, ops, run, run_saved
from tests.support.saving import WORDS, X, save_session, v1_session
from tests.support.stateful_models import saved
from tests.support.training_run import trained

pytestmark = pytest.mark.slow

v1 = tf.compat.v1
NOT_TRAINING = {"edit": "set_value", "node": "is_training", "text": "false"}


def refusal(model, **options):
    with pytest.raises(InvalidError) as caught:
        freeze_model(model, **options)
    return caught.value.diagnostics[0]


def test_tensors_are_named_by_their_keys():
    frozen = freeze_model(saved("twelve_outputs").folder)
    assert frozen.outputs == {f"output_{index}": f"output_{index}:0" for index in range(12)}
    assert (frozen.signature.inputs["x"].dtype, frozen.signature.inputs["x"].shape) == (
        "float32",
        [2, 3],
    )


def test_a_key_that_cannot_be_a_name_gets_one_near_it():
    frozen = freeze_model(saved("odd_keys").folder)
    assert frozen.inputs == {"x": "x:0", "input:0": "input_0:0"}
    assert {key: frozen.outputs[key] for key in ("a_b", "y", "_z", "größe")} == {
        "a_b": "a_b:0",
        "y": "y:0",
        "_z": "x_z:0",
        "größe": "gr__e:0",
    }
    assert len({*frozen.inputs.values(), *frozen.outputs.values()}) == 8
    returned = freeze_model(saved("returned_input").folder)
    assert (returned.inputs["x"], returned.outputs["x"]) == ("x:0", "x_1:0")


def test_the_parts_of_a_sparse_input_and_a_default(tmp_path):
    with v1_session() as session:
        x, scale = v1.sparse_placeholder(tf.float32), v1.placeholder_with_default(2.0, [])
        y = tf.sparse.reduce_sum(x) * scale * v1.get_variable("w", initializer=3.0)
        save_session(tmp_path / "m", session, {"x": x, "scale": scale}, {"y": y})
    frozen = freeze_model(tmp_path / "m")
    fed = {"x/values": [5], "x/indices": [[1]], "x/dense_shape": [4]}
    assert (run(frozen, fed)["y"], run(frozen, fed | {"scale": 1})["y"]) == (30, 15)


def test_a_signature_s_default_stays_one():
    model = saved("returned_input")
    document = graphdef_ir.import_model(model.folder)
    document.signatures["serving_default"].defaults = {"x": graphdef_ir.Tensor.from_numpy(X)}
    assert_close(run(freeze_model(document, checkpoint=model.folder), {}), model.outputs)


def test_the_signature_is_the_default_or_the_only_one_or_chosen():
    model = saved("twelve_outputs")
    document = graphdef_ir.import_model(model.folder)
    document.signatures["one"] = document.signatures.pop("serving_default")
    assert len(freeze_model(document, checkpoint=model.folder).outputs) == 12
    document.signatures["two"] = document.signatures["one"]
    assert "'one', 'two'. Choose" in refusal(document).message
    assert "Did you mean 'two'?" in refusal(document, signature="twoo").message
    assert len(freeze_model(document, checkpoint=model.folder, signature="two").outputs) == 12


def test_the_meta_graph_for_serving_is_the_default(tmp_path):
    builder = v1.saved_model.Builder(str(tmp_path / "m"))
    with v1_session() as session:
        w = v1.get_variable("w", initializer=3.0)
        session.run(w.initializer)
        one, two = (
            {
                "s": v1.saved_model.build_signature_def(
                    {}, {"y": v1.saved_model.build_tensor_info(y)}
                )
            }
            for y in (w * 1, w * 2)
        )
        builder.add_meta_graph_and_variables(session, ["train"], one)
        builder.add_meta_graph(["serve"], two)
    builder.save()
    assert run(freeze_model(tmp_path / "m"), {}) == {"y": 6}
    assert run(freeze_model(tmp_path / "m", tags="train"), {}) == {"y": 3}


def test_extract_takes_keys_and_the_nodes_that_inlining_brings_out():
    model = keras_models.saved("several_inputs_and_outputs")
    frozen = freeze_model(model.folder, extract=["score"])
    assert "Softmax" not in ops(frozen)
    assert_close(run(frozen, model.inputs), {"score": model.outputs["score"]})

    whole = freeze_model(model.folder)
    [softmax] = [node for node in judge.parse(whole.model).node if node.op == "Softmax"]
    head = freeze_model(model.folder, extract=[softmax.name], inputs=softmax.input[:1])
    assert list(head.inputs) == [softmax.input[0]]
    assert run(head, {softmax.input[0]: [[0, 0, 0]]})[softmax.name][0] == pytest.approx([1 / 3] * 3)


def test_a_cut_needs_only_the_variables_after_it():
    model = trained()
    frozen = freeze_model(
        model.folder, extract=["logits"], inputs=["hidden", "scale"], edits=[NOT_TRAINING]
    )
    assert frozen.inputs == {"hidden": "hidden:0", "scale": "scale:0"}
    assert "w1" not in {node.name for node in judge.parse(frozen.model).node}
    hidden = X @ tf.train.load_variable(str(model.folder), "w1")
    assert_close(run(frozen, {"hidden": hidden, "scale": 2}), model.outputs)


def test_outputs_are_not_guessed_where_some_are_for_training():
    found = refusal(trained().folder)
    assert (found.code, "`extract`" in found.message) == ("no-outputs", True)
    assert "gives no tensor" in refusal(trained().folder, extract=["init"]).message
    assert "Did you mean 'logits'" in refusal(trained().folder, extract=["logit"]).message


def test_edits_know_the_keys_and_keep_the_names():
    model = keras_models.saved("cnn", batch=3)
    edits = [{"edit": "set_shape", "node": "x", "shape": [-1, 12, 12, 3]}, {"edit": "simplify"}]
    frozen = freeze_model(model.folder, edits=edits)
    assert (frozen.inputs, frozen.outputs) == ({"x": "x:0"}, {"output_0": "output_0:0"})
    assert frozen.signature.outputs["output_0"].shape == [-1, 5]
    assert_close(
        run(frozen, {"x": model.inputs["x"][:2]}), {"output_0": model.outputs["output_0"][:2]}
    )


def test_values_are_set_by_key_and_for_variables_and_names_are_followed():
    model = saved("odd_keys")
    edits = [
        {"edit": "set_value", "node": "input:0", "text": "2"},
        {"edit": "rename", "from": "x", "to": "image"},
        {"edit": "rename", "from": "y", "to": "image"},
    ]
    frozen = freeze_model(model.folder, edits=edits)
    assert list(frozen.inputs) == ["image"]
    assert {frozen.inputs["image"], frozen.outputs["image"]} == {"image:0", "image_1:0"}
    expected = run_saved(model.folder, {"x": X, "input:0": 2})
    expected["image"] = expected.pop("y")
    assert_close(run(frozen, {"image": X}), expected)

    zeros = {"edit": "set_value", "node": "w2", "text": str([[0, 0]] * 4)}
    frozen = freeze_model(trained().folder, extract=["logits"], edits=[NOT_TRAINING, zeros])
    assert not run(frozen, {"x": X})["logits"].any()
    wrong = {"edit": "set_value", "node": "is_trainin", "text": "false"}
    assert (
        refusal(trained().folder, extract=["logits"], edits=[NOT_TRAINING, wrong]).pointer
        == "/edits/1/node"
    )


def test_a_mistyped_flag_is_named_before_the_writes_that_it_leaves():
    wrong = {"edit": "set_value", "node": "is_trainin", "text": "false"}
    found = refusal(trained().folder, extract=["logits"], edits=[wrong])
    assert "Did you mean 'is_training'?" in found.message


def test_a_lifted_graph_comes_and_goes():
    model = saved("twelve_outputs")
    lifted = freeze_model(model.folder, edits=[{"edit": "extract", "lift": True}])
    assert {"_Arg", "_Retval"} <= ops(lifted)
    assert_close(run(freeze_model(lifted.model), model.inputs), model.outputs)


def test_a_frozen_saved_model_keeps_its_signature(tmp_path):
    model = saved("asset_tables")
    (tmp_path / "saved_model.pb").write_bytes(freeze_model(model.folder, kind="saved_model").model)
    assert_close(run_saved(tmp_path, model.inputs), model.outputs)
    loaded = tf.saved_model.load(str(tmp_path)).signatures["serving_default"]
    assert_close(loaded(words=tf.constant(WORDS)), model.outputs)


@pytest.mark.parametrize("given", ["model.ckpt-1000", "model.ckpt-1000.index", ".", "archive"])
@pytest.mark.parametrize("resources", [False, True])
def test_a_graph_and_a_checkpoint(given, resources):
    """The graph has no saver, and restore ops for both the variables and their averages."""
    model = trained(resources=resources)
    folder = model.folder.parent
    checkpoint = zipped(contents(folder)) if given == "archive" else folder / given
    frozen = freeze_model(
        folder / "graph.pbtxt", checkpoint=checkpoint, extract=["logits"], edits=[NOT_TRAINING]
    )
    assert_close(run(frozen, model.inputs), model.outputs)


@pytest.mark.parametrize("name", ["partitioned_refs", "partitioned_resources", "jit_compiled"])
def test_without_restore_ops_a_variable_is_found_by_its_name(name):
    model = saved(name)
    document = graphdef_ir.import_model(model.folder)
    signature = document.signatures["serving_default"]
    cut = graphdef_ir.edit_document(document, [{"edit": "extract", "signature": "serving_default"}])
    edge = signature.outputs["y"].value
    frozen = freeze_model(cut.document, checkpoint=model.folder, extract=[edge])
    inputs = {signature.inputs[key].value: value for key, value in model.inputs.items()}
    assert_close({"y": run(frozen, inputs)[edge]}, model.outputs)


def test_a_document_gets_its_tensors_and_files_from_its_model(tmp_path):
    model = saved("asset_tables")
    document = graphdef_ir.import_json(model.folder, weights="detach")
    archive = zipped(contents(model.folder, "export/1/"))
    for option in ("weights", "checkpoint"):
        assert_close(run(freeze_model(document, **{option: archive}), model.inputs), model.outputs)
    alone = shutil.copy(model.folder / "saved_model.pb", tmp_path / "alone.pb")
    assert refusal(alone.read_bytes()).code == "missing-file"


def test_two_frozen_models_do_not_share_a_table():
    model = saved("constant_tables")
    other = graphdef_ir.import_model(model.folder)
    for node in (node for node in other.graph.nodes if node.op == "Const"):
        if node.attrs["value"].tensor.values == [3, 4]:
            node.attrs["value"].tensor.values = [5, 6]
    with tf.Graph().as_default(), v1.Session() as session:
        for name, source in (("a", model.folder), ("b", other)):
            tf.import_graph_def(judge.parse(freeze_model(source).model), name=name)
        ids = [session.run(f"{name}/ids:0", {f"{name}/words:0": WORDS}) for name in "ab"]
    assert np.array(ids).tolist() == [[4, -1, 3], [6, -1, 5]]
