"""A method follows the edited signature that wraps it, or export names it."""

import json

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError, edit_document, export_model, freeze_model, merge_documents
from tests.support.documents import by_id, found, imported, node
from tests.support.trained_models import assert_both_give

pytestmark = pytest.mark.slow
A, B = np.float32([1, 2]), np.float32([5, 3])
MISMATCH = "object-graph-mismatch"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    model, spec = tf.Module(), tf.TensorSpec([None])
    model.w = tf.Variable(2.0)

    def trace(function, count):
        return tf.function(function, input_signature=[spec] * count, autograph=False)

    # The method orders its inputs and outputs in another way than the signature does.
    model.__call__ = trace(lambda b, a: (tf.multiply(a, model.w, "hidden") - b, a + b), 2)
    model.other = trace(lambda x: x * model.w, 1)
    model.spare = trace(lambda x: x + model.w, 1)
    serve = trace(lambda a, b: dict(zip("zy", model.__call__(b, a), strict=True)), 2)
    folder = tmp_path_factory.mktemp("methods") / "model"
    tf.saved_model.save(model, str(folder), {"serving_default": serve, "other": model.other})
    return folder


def negated(document, key, signature="serving_default", op="Neg"):
    output = document["signatures"][signature]["outputs"][key]
    nodes = document["graph"]["nodes"]
    nodes.append(node(id := f"new_{len(nodes)}", op, output["value"]))
    output["value"] = id
    return document


def save(document, source, folder):
    """Return the loaded model and the messages of the warnings."""
    export = export_model(json.dumps(document).encode(), weights=source)
    export.save(f"{folder}/")
    return tf.saved_model.load(str(folder)), [one.message for one in export.diagnostics]


def test_a_method_follows_each_edit_and_still_trains(source, tmp_path):
    loaded, [warning] = save(negated(imported(source), "z"), source, once := tmp_path / "once")
    assert "but not the loaded object's 'spare'." in warning
    with tf.GradientTape() as tape:
        z, y = loaded(B, A)
    np.testing.assert_equal([z, y], [B - 2 * A, A + B])
    assert tape.gradient(z, loaded.w) == -A.sum()
    np.testing.assert_equal(loaded.other(A).numpy(), 2 * A)

    edit_document(once, rename="signatures/other=new").save(f"{tmp_path}/renamed/")
    document = negated(imported(tmp_path / "renamed"), "y")
    loaded, _ = save(document, once, twice := tmp_path / "twice")
    np.testing.assert_equal([*loaded(B, A)], [B - 2 * A, -A - B])
    assert_both_give(twice, {"a": A, "b": B}, {"z": B - 2 * A, "y": -A - B})
    ids = [function["id"] for function in imported(twice)["functions"]]
    assert sum(id.startswith("graph_copy_of_serving") for id in ids) == 2
    tf.saved_model.save(loaded, str(tmp_path / "again"))


def test_a_method_stays_and_is_named_if_its_dtype_would_change(source, tmp_path):
    document = negated(imported(source), "z", op="IsNan")
    document["signatures"]["serving_default"]["outputs"]["z"]["dtype"] = "bool"
    loaded, [warning] = save(document, source, tmp_path / "new")
    assert "'__call__'" in warning and "'other'" not in warning
    np.testing.assert_equal([*loaded(B, A)], [2 * A - B, A + B])


def test_edits_that_change_no_value_need_no_warning(source, tmp_path):
    edits = {"rename": "inputs/a=in", "add_output": "h=hidden", "remove_output": "y"}
    edited = edit_document(source, simplify=True, **edits)
    loaded, warnings = save(imported(edited.document), source, tmp_path / "new")
    assert not warnings
    np.testing.assert_equal([*loaded(B, A)], [2 * A - B, A + B])
    assert_both_give(tmp_path / "new", {"in": A, "b": B}, {"z": 2 * A - B, "h": 2 * A})


@pytest.mark.parametrize(("key", "codes"), [("in", ["unloadable-key"]), ("into", [])])
def test_a_keyword_is_no_key_without_an_object_graph(source, tmp_path, key, codes):
    frozen = freeze_model(source, kind="saved_model", rename=f"inputs/a={key}")
    assert [one.code for one in frozen.diagnostics] == codes
    frozen.save(f"{tmp_path}/new/")
    if codes:
        with pytest.raises(ValueError, match="not a valid parameter"):
            tf.saved_model.load(f"{tmp_path}/new")


def test_an_edit_inside_a_copy_is_never_lost(source, tmp_path):
    save(negated(imported(source), "z"), source, once := tmp_path / "once")
    document = negated(imported(once), "y")
    assert MISMATCH not in dict(found(document))
    copy = by_id({"nodes": document["functions"]})["graph_copy_of_serving_default"]
    inner = next(one for one in copy["nodes"] if one["op"] == "Neg")
    edit = {"edit": "replace_uses", "from": inner["id"], "to": "a", "function": copy["id"]}
    with pytest.raises(InvalidError, match="would be lost"):
        edit_document(document, edits=[edit])
    inner["op"] = "Abs"
    assert found(document) == [(MISMATCH, "/functions")]
    assert found(imported(edit_document(document, simplify=True).document)) == found(document)
    with pytest.raises(InvalidError, match="would be lost"):
        freeze_model(document, weights=once)
    with pytest.raises(InvalidError, match="would be lost"):
        merge_documents([{"prefix": "a", "document": document}], kind="saved_model", weights=once)
    del document["hints"]["top_level_digest"]
    assert MISMATCH not in dict(found(document))
