"""An edit to the top-level graph or to a signature reaches both of TensorFlow's loaders."""

import json

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import edit_document, export_model, ir
from tests.support import judge, models, trained_models
from tests.support.documents import by_id, constant, exported, found, imported, node, placeholder
from tests.support.models import X
from tests.support.trained_models import assert_both_give

pytestmark = pytest.mark.slow
FEEDS = {"x": X, "word": "two"}
MISMATCH = "object-graph-mismatch"


@pytest.fixture(scope="module")
def tf2(tmp_path_factory):
    models.save_tf2_model(folder := tmp_path_factory.mktemp("tf2") / "model")
    return folder


def saved(document, source, folder):
    export = export_model(json.dumps(document).encode(), weights=source)
    assert {one.code for one in export.diagnostics} <= {"methods-unchanged"}
    export.save(f"{folder}/")
    return folder


def served(document):
    return document["signatures"]["serving_default"]


def call_of(document):
    return by_id(document["graph"])[served(document)["outputs"]["y"]["value"]]


def negated(document):
    output = served(document)["outputs"]["y"]
    document["graph"]["nodes"].append(
        node(id := f"{output['value']}/negated", "Neg", output["value"])
    )
    output["value"] = id
    return document


def copies(document):
    own = (f for f in document["functions"] if "_as_method" not in f["id"])
    return [f for f in own if f["id"].startswith("graph_copy_of_")]


def test_a_step_in_front_in_python(tf2, tmp_path):
    model = ir.load(tf2)
    x = model.signatures["serving_default"].inputs["x"]
    x.replace_all_uses_with(model.graph.add("Neg", [x]).outputs[0])
    ir.save(model, f"{tmp_path}/new/")
    assert_both_give(tmp_path / "new", FEEDS | {"x": -X}, {"y": models.tf2_answer()})
    assert (tf2 / "fingerprint.pb").exists() and not (tmp_path / "new/fingerprint.pb").exists()
    # The method that the signature wraps follows, and TensorFlow can save the model again.
    loaded = tf.saved_model.load(str(tmp_path / "new"))
    np.testing.assert_equal(loaded(-X, "two")["y"].numpy(), models.tf2_answer())
    tf.saved_model.save(loaded, str(tmp_path / "again"), loaded.signatures)
    again = saved(negated(imported(tmp_path / "again")), tmp_path / "again", tmp_path / "last")
    assert_both_give(again, FEEDS | {"x": -X}, {"y": -models.tf2_answer()})


def test_edits_by_hand_pile_up_no_copies(tf2, tmp_path):
    once = saved(negated(imported(tf2)), tf2, tmp_path / "once")
    assert_both_give(once, FEEDS, {"y": -models.tf2_answer()})
    source = judge.parse((once / "saved_model.pb").read_bytes(), "saved_model")
    judge.assert_same(exported(imported(once)).model, source)
    document = negated(imported(once))
    del document["hints"]
    twice = saved(document, once, tmp_path / "twice")
    assert_both_give(twice, FEEDS, {"y": models.tf2_answer()})
    assert len(copies(imported(twice))) == 1

    document = imported(once)
    next(one for one in copies(document)[0]["nodes"] if one["op"] == "Neg")["op"] = "Abs"
    assert found(document) == [(MISMATCH, "/functions")]


def test_a_model_without_its_digest_stays_as_it_is(tf2):
    document = imported(tf2)
    del document["hints"]["top_level_digest"]
    judge.assert_same(
        exported(document).model, judge.parse((tf2 / "saved_model.pb").read_bytes(), "saved_model")
    )


def test_inlined_calls_are_copied_with_their_tables_and_assets(tf2, tmp_path):
    document = imported(edit_document(tf2, simplify=True).document)
    assert_both_give(
        saved(negated(document), tf2, tmp_path / "m"), FEEDS, {"y": -models.tf2_answer()}
    )


def test_swapped_variables_and_new_signatures(tmp_path):
    model = tf.Module()
    model.pair = {"a./": tf.Variable(1.0, name="same"), "b": tf.Variable(10.0, name="same")}
    serve = tf.function(lambda x: {"y": x * model.pair["a./"] - model.pair["b"]}, autograph=False)
    serve = serve.get_concrete_function(tf.TensorSpec([4], name="x"))
    tf.saved_model.save(model, str(old := tmp_path / "old"), {"serving_default": serve, "x": serve})
    document = imported(old)
    x, a, b = call_of(document)["inputs"]
    call_of(document)["inputs"] = [x, b, a]
    del document["signatures"]["x"]
    read = node("read", "ReadVariableOp", b, attrs={"dtype": {"type": "float32"}})
    document["graph"]["nodes"] += [read, placeholder("z"), node("less", "Sub", x, "z")]
    inputs = {"a/z": {"value": "z"}, "a0": {"value": x}}
    outputs = {"b": {"value": "read"}, "less": {"value": "less"}, "same": {"value": "z"}}
    document["signatures"]["new"] = {"inputs": inputs, "outputs": outputs}
    new = saved(document, old, tmp_path / "new")
    assert_both_give(new, {"x": X}, {"y": X * 10 - 1})
    assert_both_give(new, {"a/z": X, "a0": 3 * X}, {"b": 10, "less": 2 * X, "same": X}, "new")
    assert set(tf.saved_model.load(str(new)).signatures) == {"serving_default", "new"}


def test_a_signature_that_trains_still_writes_its_state(tmp_path):
    trained_models.module(old := tmp_path / "old")
    document = imported(old)
    fit = document["signatures"]["fit"]
    fit["outputs"] = {"cost": fit["outputs"]["loss"]}
    new = saved(document, old, tmp_path / "new")
    before, after = (tf.saved_model.load(str(folder)) for folder in (old, new))
    for _ in range(2):
        expected = before.signatures["fit"](x=tf.constant(trained_models.X))["loss"]
        assert after.signatures["fit"](tf.constant(trained_models.X))["cost"] == expected
    assert (
        after.step.numpy()
        == tf.raw_ops.LookupTableSizeV2(table_handle=after.seen.resource_handle)
        == 3
    )


def test_a_keras_3_model_whose_saver_restores_copies_of_its_weights(tmp_path):
    trained_models.keras3(old := tmp_path / "old")
    [y] = trained_models.by_objects(old, {"inputs": trained_models.X}).values()
    edit_document(old, rename=["inputs=x", "output_0=y"], inline=True).save(f"{tmp_path}/new/")
    assert_both_give(tmp_path / "new", {"x": trained_models.X}, {"y": y})


def test_sparse_and_ragged_outputs(tmp_path):
    @tf.function(input_signature=[tf.TensorSpec([None], name="x")], autograph=False)
    def serve(x):
        return {"s": tf.sparse.from_dense(x), "r": tf.RaggedTensor.from_row_lengths(x, [1, 3])}

    tf.saved_model.save(tf.Module(), str(old := tmp_path / "old"), serve)
    edit_document(old, rename=["s=a", "serving_default=new"]).save(f"{tmp_path}/new/")
    given = tf.saved_model.load(str(tmp_path / "new")).signatures["new"](x=tf.constant(X))
    np.testing.assert_equal(tf.sparse.to_dense(given["a"]).numpy(), X)
    assert given["r"].to_list() == [[1], [-2, 3, 4]]


def test_a_table_is_filled_as_the_init_op_says(tmp_path):
    model = tf.Module()
    entries = tf.lookup.KeyValueTensorInitializer([1, 2], [10, 20])
    model.table = tf.lookup.StaticHashTable(entries, 0)
    serve = tf.function(lambda x: {"y": model.table.lookup(x)}, autograph=False)
    serve = serve.get_concrete_function(tf.TensorSpec([], tf.int32, "x"))
    tf.saved_model.save(model, str(old := tmp_path / "old"), serve)
    document = imported(old)
    nodes = by_id(document["graph"])
    init = nodes[nodes["NoOp"]["control_inputs"][0]]
    document["graph"]["nodes"].append(node("negated", "Neg", init["inputs"][-1]))
    init["inputs"][-1] = "negated"
    assert_both_give(saved(document, old, tmp_path / "new"), {"x": 2}, {"y": -20})


def _scale(nodes):
    handles = (one for one in nodes.values() if one["op"] == "VarHandleOp")
    scalars = (one for one in handles if one["attrs"]["shape"]["shape"] == [])
    return next(one for one in scalars if one["attrs"]["dtype"]["type"] == "float32")


def _new_variable(document, nodes):
    scale, inputs = _scale(nodes), call_of(document)["inputs"]
    inputs[inputs.index(scale["id"])] = "other"
    attrs = scale["attrs"] | {"shared_name": {"string": "other"}}
    document["graph"]["nodes"].append(node("other", "VarHandleOp", attrs=attrs))


def _new_init_step(document, nodes):
    write = node("set", "AssignVariableOp", _scale(nodes)["id"], "one")
    document["graph"]["nodes"] += [constant("one", 1.0), write]
    nodes["NoOp"]["control_inputs"].append("set")


def _keys_of_one_parameter(document, _):
    inputs = served(document)["inputs"]
    served(document)["inputs"] = {"a/b": inputs["x"], "a_b": inputs["word"]}


def _computed_constant(document, nodes):
    offset = next(n for n in nodes.values() if "[4]" in str(n.get("attrs", {}).get("value")))
    document["graph"]["nodes"].append(constant("ones", [1.0] * 4))
    offset |= node(offset["id"], "Neg", "ones", attrs={})


@pytest.mark.parametrize(
    ("change", "pointer"),
    [
        (_new_variable, "/signatures/serving_default"),
        (_new_init_step, "/signatures/__saved_model_init_op"),
        (_keys_of_one_parameter, "/signatures/serving_default/inputs/a_b"),
        (_computed_constant, "/graph"),
    ],
)
def test_what_the_object_graph_cannot_follow_is_refused(tf2, change, pointer):
    document = imported(tf2)
    change(document, by_id(document["graph"]))
    assert found(document, force=True) == [(MISMATCH, pointer)]
    del document["meta_graph"]["object_graph"]
    assert found(document) == []


def test_an_error_in_the_edit_is_reported_once(tf2):
    document = negated(imported(tf2))
    document["graph"]["nodes"][-1]["op"] = "Mul"
    assert {pointer.split("/")[1] for _, pointer in found(document)} == {"graph"}
