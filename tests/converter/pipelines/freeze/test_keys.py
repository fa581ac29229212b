"""A signature's key goes before a node's name, and an optional input keeps its default."""

import numpy as np
import pytest
import tensorflow as tf

import graphdef_ir
from graphdef_ir import InvalidError, edit_document, export_model, freeze_model, import_model
from tests.support import judge
from tests.support.freezing import run
from tests.support.saving import X, save_session, v1_session
from tests.support.stateful_models import saved

v1 = tf.compat.v1


@pytest.fixture(scope="module")
def namesakes(tmp_path_factory):
    """The nodes `embedding` and `x` are not the tensors with those keys. `scale` is a Const."""
    folder = tmp_path_factory.mktemp("namesakes") / "m"
    with v1_session() as session:
        v1.get_variable("unused", [])
        fed, scale = v1.placeholder(tf.float32, name="fed"), tf.constant(3.0, name="scale")
        embedded = fed * tf.constant(2.0, name="embedding") + tf.constant(1.0, name="x")
        outputs = {"embedding": embedded, "y": tf.multiply(embedded, scale, name="product")}
        save_session(folder, session, {"x": fed, "scale": scale}, outputs)
    return folder


def edited(model, *edits):
    document = edit_document(import_model(model), edits).document
    return judge.parse(export_model(document, kind="graph_def").model)


def test_freezing_takes_a_key_before_a_node(namesakes):
    assert run(freeze_model(namesakes, extract=["embedding"]), {"x": 5}) == {"embedding": 11}
    assert run(freeze_model(namesakes, extract=["embedding:0"]), {}) == {"embedding:0": 2}
    both = freeze_model(namesakes, extract=["embedding", "embedding:0"])
    assert run(both, {"x": 5}) == {"embedding": 11, "embedding:0": 2}
    head = freeze_model(namesakes, extract=["y"], inputs=["embedding"])
    assert run(head, {"embedding": 5}) == {"y": 15}
    fixed = freeze_model(namesakes, edits=[{"edit": "set_value", "node": "x", "text": "5"}])
    assert run(fixed, {}) == {"embedding": 11, "y": 33}
    rewired = freeze_model(namesakes, edits=[{"edit": "replace_uses", "from": "scale", "to": "x"}])
    assert run(rewired, {"x": 5})["y"] == 55


def test_a_key_chooses_the_signature_that_has_it(namesakes):
    document = import_model(namesakes)
    document.signatures["embed"] = import_model(namesakes).signatures["serving_default"]
    del document.signatures["serving_default"].outputs["embedding"]
    assert run(freeze_model(document, extract=["embedding"]), {"x": 5}) == {"embedding": 11}


def test_edits_take_a_key_before_a_node(namesakes):
    graph = edited(namesakes, {"edit": "extract", "outputs": ["embedding"], "inputs": ["x"]})
    assert judge.run(graph, "embedding:0", {"x:0": 5}) == 11
    graph = edited(namesakes, {"edit": "extract", "outputs": ["embedding:0"]})
    assert [node.name for node in graph.node] == ["embedding"]
    for name, feeds, expected in (("x", {}, 33), ("x:0", {"fed:0": 1}, 21)):
        graph = edited(namesakes, {"edit": "set_value", "node": name, "text": "5"})
        assert judge.run(graph, "product:0", feeds) == expected


def test_a_handle_is_never_read_as_a_key(namesakes):
    model = graphdef_ir.ir.load(namesakes)
    model.edit("extract", outputs=[model.graph.node("embedding")])
    assert [node.name for node in model.graph] == ["embedding"]


@pytest.mark.parametrize("extract", [[], ["y"], ["product"]])
def test_a_constant_that_is_an_input_keeps_its_default(namesakes, extract):
    frozen = freeze_model(namesakes, extract=extract, edits=[{"edit": "simplify"}])
    x, y = ("fed", "product") if extract == ["product"] else ("x", "y")
    assert [run(frozen, {x: 5})[y], run(frozen, {x: 5, "scale": 1})[y]] == [33, 11]


def test_extracting_a_signature_keeps_that_default_too(namesakes):
    graph = edited(namesakes, {"edit": "extract", "signature": "serving_default"})
    assert judge.run(graph, "product:0", {"fed:0": 5}) == 33


def test_extract_does_not_empty_a_mutable_table():
    with pytest.raises(InvalidError, match="would lose its entries"):
        edited(saved("checkpoint_tables").folder, {"edit": "extract", "outputs": ["scalars"]})


@pytest.mark.parametrize("shape", [[None, 3], None])
def test_without_a_signature_only_a_scalar_takes_its_default(shape):
    with v1_session() as session:
        image = v1.placeholder_with_default(np.ones([1, 3], np.float32), shape, "image")
        tf.multiply(image, v1.placeholder_with_default(2.0, shape and [], "rate"), name="y")
        frozen = freeze_model(session.graph.as_graph_def(), edits=[{"edit": "simplify"}])
    assert frozen.inputs == {"image": "image:0"}
    assert run(frozen, {"image": X})["y"].tolist() == (X * 2).tolist()
    assert run(frozen, {})["y"].tolist() == [[2, 2, 2]]


def test_a_scalar_stays_where_nothing_else_can_be_fed():
    with v1_session() as session:
        tf.strings.length(v1.placeholder_with_default("", [], "jpeg"), name="y")
        frozen = freeze_model(session.graph.as_graph_def())
    assert run(frozen, {"jpeg": "abc"}) == {"y": 3}
