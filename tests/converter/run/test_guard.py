"""Every file that these graphs name lies in the test's own folder."""

import numpy as np
import pytest
import tensorflow as tf

import graphdef_ir as g
from graphdef_ir.converter.ir.ops.definitions import bundled_ops
from graphdef_ir.converter.ir.reach import op_stays_in_memory
from tests.support import trained_models
from tests.support.running import graph_of, v1

pytestmark = pytest.mark.slow


def unsafe(model, **options):
    with pytest.raises(g.InvalidError) as raised:
        g.run_model(model, **options)
    [found] = raised.value.diagnostics
    assert found.code == "unsafe-op"
    return found.message


def after(effect):
    with tf.control_dependencies([effect]):
        return tf.constant(1.0) + 1


@pytest.mark.parametrize(
    "effect",
    [
        lambda path: tf.io.write_file(path, "x"),
        lambda path: tf.raw_ops.PrintV2(input="x", output_stream=f"file://{path}"),
        lambda path: tf.function(lambda: [tf.io.write_file(path, "x"), tf.constant(1)][1])(),
        lambda path: tf.cond(tf.constant(True), lambda: tf.io.write_file(path, "x"), tf.no_op),
    ],
)
def test_a_graph_writes_a_file_only_if_trusted(tmp_path, effect):
    model = graph_of(lambda: after(effect(str(tmp_path / "written"))))
    path = tmp_path / "written"
    assert "with `force`" in unsafe(model, fetch="y") and not path.exists()
    assert g.run_model(model, fetch="y", force=True)["y"] == 2 and path.exists()


def test_a_graph_reads_a_file_outside_the_model_only_if_trusted(tmp_path):
    (path := tmp_path / "private").write_text("words")
    model = graph_of(lambda: tf.io.read_file(str(path)))
    assert "reads a file" in unsafe(model)
    assert g.run_model(model, force=True)["y"] == b"words"


def test_what_the_outputs_do_not_need_is_left_out_and_printing_is_harmless(tmp_path):
    def function():
        tf.io.write_file(str(tmp_path / "written"), "x")
        return after(tf.print(""))

    assert g.run_model(graph_of(function), fetch="y")["y"] == 2
    assert not list(tmp_path.iterdir())


def save(folder, *, init=None, restore=None):
    with v1.Session(graph=tf.Graph()) as session:
        w = v1.get_variable("w", initializer=2.0)
        session.run(w.initializer)
        saver, y = v1.train.Saver(), w + 1
        if restore:
            own = session.graph.get_operation_by_name(saver.saver_def.restore_op_name)
            saver.saver_def.restore_op_name = tf.group(own, restore()).name
        builder = v1.saved_model.Builder(str(folder))
        signature = v1.saved_model.build_signature_def(
            {}, {"y": v1.saved_model.build_tensor_info(y)}
        )
        builder.add_meta_graph_and_variables(
            session, ["serve"], {"serving_default": signature}, main_op=init and init(), saver=saver
        )
        builder.save()
    return folder


@pytest.mark.parametrize("step", ["init", "restore"])
def test_the_init_op_and_the_saver_are_guarded(tmp_path, step):
    path = tmp_path / "written"
    model = save(tmp_path / "model", **{step: lambda: tf.io.write_file(str(path), "x")})
    assert "WriteFile" in unsafe(model) and not path.exists()
    with pytest.raises(g.InvalidError, match="WriteFile"):
        g.diff_models(model, model, run=True)
    assert not path.exists()
    assert g.run_model(model, force=True)["y"] == 3 and path.exists()


def test_a_saver_may_restore_only_from_the_models_own_checkpoint(tmp_path):
    other = f"{save(tmp_path / 'other')}/variables/variables"
    assert g.run_model(tmp_path / "other")["y"] == 3

    def restore():
        return tf.raw_ops.RestoreV2(
            prefix=other, tensor_names=["w"], shape_and_slices=[""], dtypes=["float32"]
        )

    assert "reads a file" in unsafe(save(tmp_path / "model", restore=restore))


def test_an_asset_cannot_lead_out_of_the_model(tmp_path):
    trained_models.vocabulary(tmp_path / "model", {"cat": "Katze"}, 2)
    document = g.import_model(tmp_path / "model")
    assert g.run_model(tmp_path / "model", feed={"x": np.array(["cat"])})["y"] == b"Katze"
    document.meta_graph.assets[0].filename = "../../model-source/words.txt"
    (tmp_path / "model/saved_model.pb").write_bytes(g.export_model(document, force=True).model)
    with pytest.raises(g.UnreadableError, match=r"words\.txt"):
        g.run_model(tmp_path / "model")


def test_a_path_in_a_variable_counts_only_if_nothing_else_is_assigned(tmp_path):
    (path := tmp_path / "private").write_text("words")
    model = tf.Module()
    model.path = tf.Variable(str(path))
    serve = tf.function(lambda: tf.io.read_file(model.path)).get_concrete_function()
    tf.saved_model.save(model, tmp_path / "model", serve)
    assert "reads a file" in unsafe(tmp_path / "model")


def test_no_op_that_names_a_file_or_a_peer_passes_for_harmless():
    words = ("file", "path", "prefix", "pattern", "directory", "url", "address", "region", "stream")
    harmless = {"ShardedFilename", "PrintV2"}  # The attr of PrintV2 is checked for each node.
    suspects = {
        name
        for name, definition in bundled_ops().items()
        for one in (*definition.input_arg, *definition.attr)
        if one.type in ("string", tf.string.as_datatype_enum)
        and any(word in one.name for word in words)
    }
    assert len(suspects) > 50
    passed = {name for name in suspects if op_stays_in_memory(name) and "Regex" not in name}
    assert passed <= harmless, passed
    assert all(map(op_stays_in_memory, ("MatMul", "AssignVariableOp", "TensorArrayV3")))
    assert not any(map(op_stays_in_memory, ("RpcCall", "EagerPyFunc", "_Send", "NoSuchOp")))


def test_a_path_that_comes_from_a_checkpoint_without_a_saver_is_refused(tmp_path):
    (path := tmp_path / "private").write_text("words")
    with v1.Session(graph=tf.Graph()) as session:
        held = v1.get_variable("path", initializer=str(path), use_resource=True)
        tf.io.read_file(held, "y")
        bare = session.graph.as_graph_def()
        session.run(held.initializer)
        options = {"checkpoint": v1.train.Saver().save(session, str(tmp_path / "m")), "fetch": "y"}
    assert "reads a file" in unsafe(bare, **options)
    assert g.run_model(bare, force=True, **options)["y"] == b"words"


def test_forcing_the_export_does_not_lift_the_guard(tmp_path):
    path = tmp_path / "written"
    model = graph_of(lambda: after(tf.io.write_file(str(path), "x")))
    with pytest.raises(g.InvalidError, match="with `trust`"):
        g.freeze_model(model, extract="y", verify=True, force=True)
    assert not path.exists()
    assert g.freeze_model(model, extract="y", verify=True, trust=True).verified.same
    assert path.exists()


def test_a_model_cannot_hide_a_write_by_redefining_its_op(tmp_path):
    (path := tmp_path / "private").write_text("words")
    with tf.Graph().as_default():
        handle = tf.raw_ops.VarHandleOp(dtype="string", shape=[])
        with tf.control_dependencies(
            [tf.raw_ops.AssignVariableOp(resource=handle, value=str(path))]
        ):
            tf.io.read_file(tf.raw_ops.ReadVariableOp(resource=handle, dtype="string"), "y")
        v1.add_to_collection("legacy_init_op", tf.no_op())
        meta = v1.train.export_meta_graph()
    assert g.run_model(meta, fetch="y", force=True)["y"] == b"words"
    [op] = (op for op in meta.meta_info_def.stripped_op_list.op if op.name == "AssignVariableOp")
    op.is_stateful = False
    op.input_arg[0].type = tf.float32.as_datatype_enum
    assert "reads a file" in unsafe(meta, fetch="y")
