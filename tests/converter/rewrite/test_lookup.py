"""A node is found by a tail of its name, or by its layer's scope, also inside calls."""

import keras
import numpy as np
import pytest

from graphdef_ir import InvalidError, edit_document, export_model, freeze_model, import_model, ir
from tests.support import freezing
from tests.support.documents import constant, edited, graph, node, placeholder, refused

X = np.linspace(-1, 1, 8, dtype=np.float32).reshape(2, 4)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The folder of a Keras model, and what its two layers give for `X`."""
    x = keras.Input((4,), name="x")
    hidden = keras.layers.Dense(3, "relu", name="hidden")(x)
    model = keras.Model(x, keras.layers.Dense(2, name="head")(hidden), name="net")
    folder = tmp_path_factory.mktemp("keras") / "saved"
    model.export(folder, verbose=False)
    return folder, keras.Model(x, hidden)(X).numpy(), model(X).numpy()


def extract(*outputs):
    return {"edit": "extract", "outputs": list(outputs)}


@pytest.mark.parametrize("name", ["hidden", "hidden/Relu", "Relu"])
def test_freeze_extracts_a_layer(saved, name):
    folder, hidden, _ = saved
    frozen = freeze_model(folder, extract=[name])
    assert frozen.outputs == {name: f"{name}:0"}
    freezing.assert_close(freezing.run(frozen, {"x": X}), {name: hidden})


def test_freeze_cuts_at_a_layer(saved):
    folder, hidden, y = saved
    frozen = freeze_model(folder, inputs=["hidden"])
    assert frozen.inputs == {"hidden": "hidden:0"}
    freezing.assert_close(freezing.run(frozen, {"hidden": hidden}), {"output_0": y})


def test_edit_extracts_a_layer_from_inside_calls(saved):
    folder, hidden, _ = saved
    document = edit_document(import_model(folder), [extract("hidden")]).document
    frozen = freeze_model(export_model(document).model, checkpoint=folder, extract=["hidden"])
    assert len(frozen.inputs) == 1
    freezing.assert_close(freezing.run(frozen, dict.fromkeys(frozen.inputs, X)), {"hidden": hidden})


def test_an_edit_changes_the_function_that_holds_the_node(saved):
    model = ir.load(saved[0])
    relu = model.graph.node("hidden")
    assert (relu.op_type, model.graph.value("hidden/Relu")) == ("Relu", relu.outputs[0])
    assert relu.graph is not model.graph
    model.edit("replace_uses", from_="hidden", to="hidden/BiasAdd")
    assert relu.outputs[0].consumers() == []


def test_a_node_is_extracted_by_its_name_and_function(saved):
    folder, hidden, _ = saved
    relu = ir.load(folder).graph.node("hidden")
    name = f"{relu.name}@{relu.graph.name}"
    [given] = freezing.run(freeze_model(folder, extract=[name]), {"x": X}).values()
    np.testing.assert_allclose(given, hidden, rtol=1e-5)
    document = edit_document(import_model(folder), [extract(name)]).document
    [output] = document.signatures["serving_default"].outputs.values()
    assert output.value.endswith(f"/{relu.name}")


def test_a_suggestion_is_no_weight(saved):
    with pytest.raises(InvalidError) as caught:
        freeze_model(saved[0], extract=["hiden"])
    assert "Did you mean 'hidden'" in caught.value.diagnostics[0].message
    with pytest.raises(InvalidError) as caught:
        freeze_model(saved[0], extract=["hidden/kernal"])
    assert "kernel" not in caught.value.diagnostics[0].message


def test_several_matches_are_listed():
    document = graph(
        *(placeholder("x"), node("a/dense/Neg", "Neg", "x"), constant("a/dense/w", 1.0)),
        *(node("b/dense/Neg", "Neg", "a/dense/Neg"), node("b/dense/Abs", "Abs", "a/dense/w")),
        *(node("two/p", "Neg", "x"), node("two/q", "Abs", "two/p"), node("r", "Neg", "two/p")),
    )
    for name, matches in {
        "Neg": ["a/dense/Neg", "b/dense/Neg"],
        "dense": ["a/dense/Neg", "b/dense/Neg"],
        "two": ["two/p", "two/q"],
    }.items():
        found = refused(edited, document, extract(name))
        assert found.code == "ambiguous-reference"
        assert all(repr(match) in found.message for match in matches)
    kept = edited(document, extract("a/dense"))["graph"]["nodes"]
    assert [(n["id"], n.get("inputs")) for n in kept][-1] == ("a/dense", ["a/dense/Neg"])
    assert refused(edited, document, extract("ense/Neg")).code == "unknown-node"
