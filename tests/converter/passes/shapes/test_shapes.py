"""The edits that record shapes, change them, or must respect them."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import edit_document, export_model, import_json, merge_documents
from tests.support import judge, keras_models, models
from tests.support.documents import (
    by_id,
    constant,
    edited,
    exported,
    found,
    graph,
    imported,
    node,
    refused,
)
from tests.support.edited_models import assert_both_loaders_keep_the_numbers
from tests.support.generated import generate, seeds
from tests.support.tools import ROOT

pytestmark = pytest.mark.slow

REPORTS = ROOT / "tests" / "cases" / "reports"
INFER, STRIP = {"edit": "infer_shapes"}, {"edit": "strip_shapes"}


def shaped(id, shape):
    return node(id, "Placeholder", attrs={"dtype": {"type": "float32"}, "shape": {"shape": shape}})


def ones(id, *shape):
    return constant(id, [1.0] * int(np.prod(shape)), shape=list(shape))


def set_shape(id, *shape):
    return {"edit": "set_shape", "node": id, "shape": list(shape)}


def traced(compute, *shape):
    concrete = tf.function(compute, autograph=False).get_concrete_function(
        tf.TensorSpec(shape, name="x")
    )
    return imported(concrete.graph.as_graph_def(add_shapes=True))


def dense():
    return graph(shaped("x", [-1, 3]), ones("w", 3, 2), node("y", "MatMul", "x", "w"))


def test_infer_shapes_teaches_tensorflow_the_shape_behind_a_call():
    halves = tf.function(lambda x: tf.reshape(x, [tf.shape(x)[0], 2, -1]), autograph=False)
    source = traced(lambda x: halves(x) + 1, None, 6)
    stripped = edited(source, STRIP)
    assert "_output_shapes" not in json.dumps(stripped)
    assert "_input_shapes" not in json.dumps(stripped)
    shapes = [
        judge.load(exported(document).model).get_tensor_by_name("Identity:0").shape
        for document in (stripped, edited(stripped, INFER))
    ]
    assert [shape.as_list()[-1] for shape in shapes] == [None, 3]
    assert edit_document(edited(stripped, INFER), [INFER]).changes == []


@pytest.mark.parametrize("seed", seeds(4))
def test_recorded_shapes_change_no_numbers(seed):
    sample = generate(seed)
    export = exported(edited(sample.document, INFER), shapes="error")
    for batch in (1, 3):
        sample.assert_same_numbers(export.model, batch=batch)


@pytest.mark.parametrize("edits", [[INFER], [STRIP], [STRIP, INFER]])
def test_both_loaders_take_a_saved_model_after_them(edits, tmp_path):
    assert_both_loaders_keep_the_numbers(edits, tmp_path)


@pytest.mark.parametrize("edit", [INFER, STRIP])
def test_stale_records_are_reported_and_mended(edit):
    source = imported(REPORTS / "stale_shapes.meta")
    assert "shape-stale" in dict(found(source, "warning"))
    assert "shape-stale" in dict(found(source, shapes="error"))
    assert judge.refusal(exported(source, kind="graph_def").model)
    mended = edited(source, edit)
    assert "shape-stale" not in dict(found(mended, "warning"))
    assert judge.refusal(exported(mended, kind="graph_def").model) is None


def test_a_cut_gets_the_inferred_shape():
    cut = {"edit": "extract", "outputs": ["y"], "inputs": ["IteratorGetNext", "IteratorGetNext:1"]}
    document = edited(imported(REPORTS / "iterator.pbtxt"), cut)
    inputs = [n for n in document["graph"]["nodes"] if n["op"] == "Placeholder"]
    assert [n["attrs"]["shape"]["shape"] for n in inputs] == [[-1, 3], [-1]]
    cut = {"edit": "extract", "outputs": ["y"], "inputs": ["y"]}
    assert by_id(edited(dense(), cut)["graph"])["y"]["attrs"]["shape"] == {"shape": [-1, 2]}


def test_replace_uses_refuses_a_weight_that_cannot_fit():
    source = dense()
    source["graph"]["nodes"] += [ones("turned", 2, 3), ones("wider", 3, 5)]
    edits = [{"edit": "sort"}, {"edit": "replace_uses", "from": "w", "to": "turned"}]
    fault = refused(edit_document, source, edits)
    assert (fault.pointer, fault.code[:6]) == ("/edits/1", "shape-")
    assert "[?, 3] from 'x' and [2, 3] from 'turned'" in fault.message
    document = edited(source, {"edit": "replace_uses", "from": "w", "to": "wider"})
    assert judge.run(exported(document).model, "y:0", {"x:0": [[1, 1, 1]]}).shape == (1, 5)


def test_a_later_edit_may_mend_what_an_earlier_one_broke():
    source = dense()
    source["graph"]["nodes"].append(ones("taller", 4, 2))
    assert refused(edit_document, source, [set_shape("x", -1, 4)]).pointer == "/edits/0"
    swap = {"edit": "replace_uses", "from": "w", "to": "taller"}
    document = edited(source, set_shape("x", -1, 4), swap)
    assert judge.run(exported(document).model, "y:0", {"x:0": [[1] * 4]}).tolist() == [[4, 4]]


def test_a_fault_that_was_there_before_stops_no_repair():
    nodes = [shaped("x", [-1, 3]), ones("bad", 4, 2), ones("good", 3, 2), ones("also_bad", 7, 1)]
    nodes += [node("h", "MatMul", "x", "bad"), node("y", "MatMul", "h", "also_bad")]
    document = edited(graph(*nodes), {"edit": "replace_uses", "from": "bad", "to": "good"})
    assert [pointer for _, pointer in found(document, "warning")] == ["/graph/nodes/5"]


@pytest.mark.parametrize("taken", [[-1, 3], "unknown"])
def test_merge_refuses_what_only_inference_shows(taken):
    def merged(width):
        head = graph(shaped("x", [-1, width]), node("y", "Neg", "x"))
        tail = dense()
        tail["graph"]["nodes"][0] = shaped("x", taken)
        parts = [{"prefix": "a", "document": head}, {"prefix": "b", "document": tail}]
        return merge_documents(parts, [{"from": "a/y", "to": "b/x"}]).document

    fault = refused(merged, 4)
    assert (fault.pointer, fault.code[:6]) == ("/connect/0", "shape-")
    assert judge.run(export_model(merged(3)).model, "b/y:0", {"a/x:0": [[1] * 3]}).shape == (1, 2)


def reshaping(x):
    weights = tf.reshape(tf.range(24.0), [1, 24])
    rows = tf.reshape(x, [3, 8])
    inner = tf.function(lambda y: tf.reshape(y, [1, 3, 8]), autograph=False)(rows + 1)
    return tf.reshape(inner, [1, -1]) * weights + tf.reshape(x, [1, 24])


def test_a_traced_batch_size_follows_the_new_one():
    source = traced(reshaping, 1, 3, 8)
    batch = np.random.default_rng(0).normal(size=(5, 3, 8)).astype("f4")
    for size in (-1, 5):
        export = exported(edited(source, set_shape("x", size, 3, 8)), shapes="error")
        assert export.diagnostics == []
        expected = np.concatenate([reshaping(row[None]) for row in batch])
        assert judge.run(export.model, "Identity:0", {"x:0": batch}).tolist() == expected.tolist()


def test_two_inputs_get_a_new_batch_size_one_after_the_other():
    nodes = [shaped("a", [1, 4]), shaped("b", [1, 2]), constant("axis", 1, "int32")]
    nodes += [node("both", "ConcatV2", "a", "b", "axis"), constant("to", [1, 2, 3], "int32")]
    source = graph(*nodes, node("y", "Reshape", "both", "to"))
    feeds = {"a:0": np.ones([5, 4]), "b:0": np.ones([5, 2])}
    for size in (5, -1):
        result = edit_document(source, [set_shape("a", size, 4), set_shape("b", size, 2)])
        assert judge.run(export_model(result.document).model, "y:0", feeds).shape == (5, 2, 3)
    clashing = [set_shape("a", 5, 4), set_shape("b", 6, 2)]
    assert refused(edit_document, source, clashing).code == "shape-mismatch"


def test_a_keras_saved_model_gets_a_free_batch_by_its_inputs_key(tmp_path):
    saved, batch = keras_models.saved("cnn", 1), keras_models.saved("cnn")
    result = edit_document(import_json(saved.folder), [set_shape("x", -1, 12, 12, 3)])
    assert not [change for change in result.changes if "old size" in change.message]
    folder = shutil.copytree(saved.folder, tmp_path / "edited")
    (folder / "saved_model.pb").write_bytes(export_model(result.document, shapes="error").model)
    original, rows = tf.saved_model.load(str(saved.folder)), batch.inputs["x"]
    expected = np.concatenate([original.serve(row[None]) for row in rows])
    served = models.run_with_session_loader(folder, x=rows)["output_0"]
    np.testing.assert_allclose(served, expected, atol=1e-5)
    loaded = tf.saved_model.load(str(folder))
    np.testing.assert_allclose(loaded.serve(rows[:1]), expected[:1], atol=1e-5)


def test_a_key_that_stands_for_unlike_inputs_is_refused():
    def document(width):
        signatures = {id: {"inputs": {"x": {"value": id}}} for id in "ab"}
        source = graph(shaped("a", [1, 2]), shaped("b", [1, width]))
        return {**source, "kind": "saved_model", "signatures": signatures}

    assert (
        refused(edit_document, document(3), [set_shape("x", -1, 2)]).code == "ambiguous-reference"
    )
    nodes = edited(document(2), set_shape("x", -1, 2))["graph"]["nodes"]
    assert [each["attrs"]["shape"]["shape"] for each in nodes] == [[-1, 2]] * 2


def test_a_reshape_that_does_not_take_the_batch_stays():
    source = traced(lambda x: tf.reshape(tf.reduce_sum(x, 0, keepdims=True), [1, 2, 2]), 1, 4)
    assert (
        by_id(edited(source, set_shape("x", -1, 4))["graph"]).keys()
        == by_id(source["graph"]).keys()
    )
