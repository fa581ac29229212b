"""What the target promises of any model: its signature, its calls, and pointers to faults."""

import json

import numpy as np
import pytest
import tensorflow as tf

import graphdef_ir
from graphdef_ir import InvalidError, export_model, freeze_model
from tests.converter.targets.tfjs.test_tfjs_ops import model_of
from tests.converter.targets.tfjs.test_tfjs_writing import constant, written
from tests.support import tfjs, tfjs_models
from tests.support.command import run
from tests.support.documents import graph, node, placeholder


def test_a_causal_mask_frozen_to_a_document_returns_only_its_output(tmp_path):
    x = tf.keras.Input((4, 6), name="x")
    model = tf.keras.Model(x, tf.keras.layers.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True))
    model.export(tmp_path / "saved", verbose=False)
    run(f"freeze {tmp_path}/saved -o {tmp_path}/frozen.json")
    run(f"export {tmp_path}/frozen.json --encoding tfjs -o {tmp_path}/web/")
    given = np.random.default_rng(0).normal(size=(2, 4, 6)).astype("f4")
    found = tfjs.run(tmp_path / "web", {"x": given})
    tfjs.assert_close(found, {"output_0": model(given)})


def test_a_respelled_node_leaves_no_stray_output_without_a_signature(tmp_path):
    bounds = constant("lower", np.int32(-1)), constant("upper", np.int32(0))
    x = constant("x", np.ones((2, 2), "f4"))
    document = graph(x, *bounds, node("y", "MatrixBandPart", "x", "lower", "upper"))
    tfjs.assert_close(tfjs.run(written(document, tmp_path), {}), {"y": [[1.0, 0], [1, 1]]})


def test_the_signature_is_written_in_its_order(tmp_path):
    nodes = [placeholder("p"), placeholder("q"), node("d", "Sub", "p", "q"), node("n", "Neg", "d")]
    ends = {"inputs": {"z": "q", "a": "p"}, "outputs": {"y": "n", "b": "d", "m": "n"}}
    signature = {side: {k: {"value": v} for k, v in held.items()} for side, held in ends.items()}
    document = graph(*nodes, node("stray", "Abs", "d")) | {"signatures": {"only": signature}}
    folder = written(document, tmp_path)
    assert [*json.loads((folder / "model.json").read_text())["signature"]["inputs"]] == ["z", "a"]
    assert [*tfjs.run(folder, {"z": 1.0, "a": 3.0}).items()] == [("y", -2), ("b", 2), ("m", -2)]


def test_an_arg_keeps_its_shape(tmp_path):
    document, _ = model_of(tf.negative)
    lift = {"edit": "extract", "outputs": ["Neg"], "lift": True}
    folder = written(graphdef_ir.edit_document(document, [lift]).document, tmp_path)
    [entry] = json.loads((folder / "model.json").read_text())["signature"]["inputs"].values()
    assert [dim["size"] for dim in entry["tensorShape"]["dim"]] == ["2", "4", "4", "2"]


def test_a_compiled_call_that_freeze_keeps_is_inlined(tmp_path):
    module = tf.Module()
    module.table = tf.Variable([[1.0, 2], [3, 4], [5, 6]])
    inner = tf.function(lambda ids: tf.gather(module.table, ids) * 2, jit_compile=True)
    serve = tf.function(lambda ids: {"y": inner(ids)}, [tf.TensorSpec([None], tf.int32, "ids")])
    tf.saved_model.save(module, tmp_path / "saved", serve)
    document = graphdef_ir.import_model(freeze_model(tmp_path / "saved", kind="meta_graph").model)
    assert document.functions
    later = written(document, tmp_path / "later")
    tfjs.assert_close(tfjs.run(later, {"ids": [2, 0]}), serve([2, 0]))
    folder = tfjs.unpacked(
        freeze_model(tmp_path / "saved", encoding="tfjs").model, tmp_path / "web"
    )
    tfjs.assert_close(tfjs.run(folder, {"ids": [2, 0]}), serve([2, 0]))


def test_a_diagnostic_points_at_the_node_in_the_document():
    document = graph(placeholder("x"), node("g", "Lgamma", "x") | {"name": "renamed"})
    [found] = graphdef_ir.check_document(document, encoding="tfjs").diagnostics
    assert (found.code, found.node, found.pointer) == ("tfjs-unknown-op", "g", "/graph/nodes/1")


def test_a_diagnostic_of_an_inlined_node_points_at_the_call():
    document, _ = model_of(tf.function(lambda x: tf.math.lgamma(x) + 1))
    [found] = graphdef_ir.check_document(document, encoding="tfjs").diagnostics
    call = document.graph.nodes[int(found.pointer.removeprefix("/graph/nodes/"))]
    assert (call.op, found.node) == ("PartitionedCall", f"{call.id}/Lgamma")


@pytest.mark.parametrize(
    "build",
    [
        lambda x, n: tf.cast(x, tf.int64) * n * n,
        lambda x, n: tf.square(tf.cast(x, tf.int64) * n),
        lambda _, n: tf.constant(2**31 - 2**16, tf.int64) + n,
    ],
)
def test_arithmetic_that_is_sure_to_pass_int32_is_refused(build):
    with pytest.raises(InvalidError, match="cannot hold this result"):
        export_model(model_of(lambda x: build(x, 2**16))[0], encoding="tfjs")
    assert export_model(model_of(lambda x: build(x, 2**10))[0], encoding="tfjs").errors == 0


def test_freezing_keeps_the_metadata_and_key_order_of_a_model_from_there(tmp_path):
    web = tfjs_models.every_storage(tmp_path / "web")
    again = tfjs.unpacked(freeze_model(web, encoding="tfjs").model, tmp_path / "again")
    metadata = json.loads((again / "model.json").read_text())["userDefinedMetadata"]
    assert metadata["labels"] == ["y", "x"]
    assert [*tfjs.run(again, {"in": [1.0]})] == [*tfjs.run(web, {"in": [1.0]})]
