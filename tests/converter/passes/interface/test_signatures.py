"""Chosen inputs and outputs stay what they are, in this command and the next."""

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import (
    InvalidError,
    edit_document,
    export_model,
    freeze_model,
    import_model,
    ir,
    merge_documents,
)
from graphdef_ir.converter.rewrite import runner
from tests.support import freezing, judge
from tests.support.documents import constant, edited, graph, node, placeholder, refused

v1 = tf.compat.v1
IMAGE = np.arange(8, dtype=np.float32).reshape(1, 2, 2, 2)
SIMPLIFY = {"edit": "simplify"}


def extract(*outputs, **keys):
    return {"edit": "extract", "outputs": list(outputs), **keys}


def rename(old, new):
    return {"edit": "rename", "from": old, "to": new}


def keys(document):
    [signature] = document.signatures.values()
    return list(signature.inputs), list(signature.outputs)


def fetch(model, *names):
    with v1.Session(graph=judge.load(model)) as session:
        return session.run([f"{name}:0" for name in names], {"x:0": IMAGE})


@pytest.fixture(scope="module")
def model():
    """A batch norm that could be folded into `features`, which is an output too."""
    with tf.Graph().as_default() as built:
        x = v1.placeholder(tf.float32, [1, 2, 2, 2], name="x")
        features = tf.nn.conv2d(x, np.ones((1, 1, 2, 2), np.float32), 1, "SAME", name="features")
        two = [2.0, 2.0]
        normed = v1.nn.fused_batch_norm(features, two, two, two, two, is_training=False)[0]
        tf.nn.relu(normed, name="y")
    return built.as_graph_def().SerializeToString()


def test_a_chosen_output_keeps_its_value_in_this_command_and_the_next(model):
    expected = fetch(model, "y", "features")
    fold = {"edit": "fold_batch_norms"}
    at_once = edit_document(import_model(model), [extract("y", "features"), fold]).document
    first = edit_document(import_model(model), [extract("y", "features")]).document
    later = edit_document(first, [SIMPLIFY]).document
    for document in (at_once, later):
        assert keys(document) == (["x"], ["y", "features"])
        np.testing.assert_allclose(fetch(export_model(document).model, "y", "features"), expected)

    folded = edit_document(import_model(model), [extract("y"), fold]).document
    assert not any(n.op.startswith("FusedBatchNorm") for n in folded.graph.nodes)


def test_a_frozen_graph_def_keeps_its_outputs_through_a_later_simplify(model):
    frozen = freeze_model(model, extract=["y", "features"])
    assert list(frozen.outputs) == ["y", "features"]
    later = export_model(edit_document(import_model(frozen.model), [SIMPLIFY]).document).model
    np.testing.assert_allclose(fetch(later, "y", "features"), fetch(model, "y", "features"))


def test_an_extracted_target_survives_beside_the_outputs():
    document = graph(placeholder("x"), node("y", "Neg", "x"), node("group", "NoOp"))
    later = edited(edited(document, extract("y", "group")), SIMPLIFY)
    assert {n["id"] for n in later["graph"]["nodes"]} == {"x", "y", "group"}


def test_freeze_renames_the_key_with_the_tensor(model):
    frozen = freeze_model(model, edits=[rename("y", "scores"), rename("x", "image")])
    assert (frozen.inputs, frozen.outputs) == ({"image": "image:0"}, {"scores": "scores:0"})
    freezing.assert_close(freezing.run(frozen, {"image": IMAGE}), {"scores": fetch(model, "y")[0]})


def test_a_renamed_key_keeps_its_place_and_takes_no_other_key(model):
    document = edit_document(import_model(model), [extract("y", "features")]).document
    renamed = edit_document(document, [rename("y", "scores")]).document
    assert keys(renamed) == (["x"], ["scores", "features"])
    assert keys(edit_document(renamed, [extract("scores")]).document) == (["x"], ["scores"])
    assert "already" in refused(edit_document, document, [rename("y", "features")]).message


def test_merge_keeps_the_ends_that_are_left_in_order(model):
    first = edit_document(import_model(model), [extract("y", "features")]).document
    second = graph(
        *(placeholder("x"), placeholder("bias"), node("sum", "AddV2", "x", "bias")),
        node("negated", "Neg", "x"),
    )
    parts = [{"document": first, "prefix": "a"}, {"document": second, "prefix": "b"}]
    merged = merge_documents(parts, [{"from": "a/y", "to": "b/x"}]).document
    assert keys(merged) == (["a/x", "b/bias"], ["a/features", "b/sum", "b/negated"])

    written = export_model(edit_document(merged, [SIMPLIFY]).document).model
    with v1.Session(graph=judge.load(written)) as session:
        given = session.run(["b/negated:0", "a/features:0"], {"a/x:0": IMAGE})
    y, features = fetch(model, "y", "features")
    np.testing.assert_allclose(given, [-y, features])


def test_ir_maps_keys_to_values(model):
    loaded = ir.load(model)
    assert dict(loaded.signatures) == {}
    y, x = loaded.graph.value("y"), loaded.graph.value("x")
    loaded.edit("extract", outputs=[y])
    signature = loaded.signatures["serving_default"]
    assert (dict(signature.inputs), dict(signature.outputs)) == ({"x": x}, {"y": y})


def test_an_edit_that_is_refused_half_way_leaves_no_trace():
    chain = graph(constant("c", 1.0), node("a", "Identity", "c"), node("b", "Identity", "a"))
    loaded = ir.load(edited(chain, extract("b")))
    a, value, before = loaded.graph.node("a"), loaded.graph.value("a"), loaded.to_document()
    with pytest.raises(InvalidError, match="must stay"):
        loaded.edit("bypass", nodes=["a", "b"])
    assert loaded.to_document() == before
    assert (loaded.graph.node("a"), loaded.graph.node("b").inputs[0]) == (a, value)
    loaded.edit("bypass", nodes=[a])
    assert "a" not in loaded.graph


def test_every_pass_of_freezing_is_observed(model, monkeypatch):
    seen = []
    observers = [*runner.OBSERVERS, lambda _, step: seen.append(getattr(step, "__name__", ""))]
    monkeypatch.setattr(runner, "OBSERVERS", observers)
    freeze_model(model)
    assert {"_cut", "inline", "_freeze_state", "remove_dead_branches"} <= set(seen)
