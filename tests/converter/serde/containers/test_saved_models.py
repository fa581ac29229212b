"""Renames reach everything in a SavedModel that holds a name."""

import shutil

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError, export_model, import_model
from tests.support import judge, models
from tests.support.documents import (
    constant,
    exported,
    found,
    graph,
    imported,
    node,
    placeholder,
    without_hints,
)
from tests.support.models import X, run_with_session_loader

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tf2(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tf2") / "model"
    models.save_tf2_model(folder)
    return folder


@pytest.fixture(scope="module")
def tf1(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tf1") / "model"
    models.save_tf1_model(folder)
    return folder


def with_model(source, model, folder):
    copy = shutil.copytree(source, folder / "copy", ignore=shutil.ignore_patterns("fingerprint.pb"))
    (copy / "saved_model.pb").write_bytes(model)
    return copy


def all_renamed(folder, rename):
    document = import_model(folder)
    for body in [document.graph, *document.functions]:
        for named in [body, *body.args, *body.nodes, *body.results]:
            named.name = rename(named.name)
    export = export_model(document)
    assert export.diagnostics == []
    return export.model


RENAMES = pytest.mark.parametrize(
    "rename", [lambda name: f"new/{name}", lambda name: "same"], ids=["prefixed", "all alike"]
)


def assert_tf2_answers(folder):
    answer = models.tf2_answer()
    loaded = tf.saved_model.load(str(folder))
    np.testing.assert_equal(loaded(X, "two")["y"].numpy(), answer)
    served = loaded.signatures["serving_default"](x=tf.constant(X), word=tf.constant("two"))
    np.testing.assert_equal(served["y"].numpy(), answer)
    np.testing.assert_equal(run_with_session_loader(folder, x=X, word="two")["y"], answer)


@pytest.mark.parametrize("encoding", ["binary", "text"])
def test_saved_models_come_back_equal(tf1, tf2, encoding):
    for folder in (tf1, tf2):
        source = judge.parse((folder / "saved_model.pb").read_bytes(), "saved_model")
        written = exported(imported(folder), encoding=encoding).model
        judge.assert_same(exported(imported(written)).model, source)


@RENAMES
def test_a_renamed_tf2_model_works_under_both_loaders(tf2, tmp_path, rename):
    assert_tf2_answers(with_model(tf2, all_renamed(tf2, rename), tmp_path))


def test_a_tf2_model_works_without_its_hints(tf2, tmp_path):
    assert_tf2_answers(with_model(tf2, exported(without_hints(imported(tf2))).model, tmp_path))


@RENAMES
def test_a_renamed_tf1_model_works(tf1, tmp_path, rename):
    copy = with_model(tf1, all_renamed(tf1, rename), tmp_path)
    np.testing.assert_equal(run_with_session_loader(copy, x=X)["y"], 8 * (2 * X + 5))
    served = tf.saved_model.load(str(copy), ["serve"]).signatures["serving_default"]
    np.testing.assert_equal(served(x=tf.constant(X))["y"].numpy(), 8 * (2 * X + 5))


def test_signatures_are_readable(tf1):
    assert imported(tf1)["signatures"]["serving_default"] == {
        "inputs": {"x": {"value": "x", "dtype": "float32", "shape": [4]}},
        "outputs": {"y": {"value": "y", "dtype": "float32", "shape": [4]}},
        "method_name": "tensorflow/serving/predict",
    }


def test_tags_choose_a_meta_graph_and_the_others_stay(tf1):
    document = imported(tf1, tags="gpu, train")
    assert document["meta_graph"]["tags"] == ["train", "gpu"]
    source = judge.parse((tf1 / "saved_model.pb").read_bytes(), "saved_model")
    judge.assert_same(exported(document).model, source)
    with pytest.raises(InvalidError, match="The model has 'serve' and 'train,gpu'"):
        imported(tf1, tags="train")


def test_either_kind_exports_as_a_plain_graph(tf1):
    source = judge.parse((tf1 / "saved_model.pb").read_bytes(), "saved_model").meta_graphs[0]
    meta_graph = exported(imported(tf1), kind="meta_graph").model
    judge.assert_same(meta_graph, source)
    for document in (imported(tf1), imported(meta_graph)):
        judge.assert_same(exported(document, kind="graph_def").model, source.graph_def)


def test_a_name_in_bytes_that_cannot_be_understood_blocks_its_rename():
    source = judge.parse(
        """graph_def { node { name: "kept" op: "NoOp" } node { name: "free" op: "NoOp" } }
        collection_def { key: "mine" value { bytes_list { value: "\\n\\004kept" } } }""",
        "meta_graph",
    )
    document = imported(source)
    document["graph"]["nodes"][1]["name"] = "other"
    assert found(document) == []
    document["graph"]["nodes"][0]["name"] = "another"
    assert found(document) == [("rename-blocked", "/meta_graph/collections/mine/proto")]


def test_renames_reach_sparse_tensors_and_debug_info():
    source = judge.parse(
        """graph_def { node { name: "a" op: "Mine" }
                       debug_info { name_to_trace_id { key: "a@" value: 7 } } }
        signature_def { key: "s" value { inputs { key: "i" value { coo_sparse {
            values_tensor_name: "a:0" indices_tensor_name: "a:1" } } } } }""",
        "meta_graph",
    )
    document = imported(source)
    document["graph"]["nodes"][0]["name"] = "b"
    written = judge.parse(exported(document).model, "meta_graph")
    sparse = written.signature_def["s"].inputs["i"].coo_sparse
    assert (sparse.values_tensor_name, sparse.indices_tensor_name) == ("b:0", "b:1")
    assert dict(written.graph_def.debug_info.name_to_trace_id) == {"b@": 7}


def test_a_hand_written_graph_becomes_a_saved_model(tmp_path):
    document = graph(placeholder("x"), constant("two", 2.0), node("y", "Mul", "x", "two"))
    sides = {"inputs": {"x": {"value": "x"}}, "outputs": {"y": {"value": "y"}}}
    document |= {"kind": "saved_model", "signatures": {"serving_default": sides}}
    (tmp_path / "saved_model.pb").write_bytes(exported(document).model)
    np.testing.assert_equal(run_with_session_loader(tmp_path, x=X)["y"], 2 * X)


def test_custom_ops_are_known_from_the_op_list():
    source = judge.parse(
        """meta_info_def { stripped_op_list { op { name: "Mine" attr { name: "n" type: "int" } } } }
        graph_def { node { name: "a" op: "Mine" } }""",
        "meta_graph",
    )
    assert found(imported(source)) == [("missing-attr", "/graph/nodes/0/attrs")]
