"""`read` takes any source, and a model knows where its parts came from."""

import json

import pytest

from graphdef_ir import InvalidError, Limits, UnreadableError, export_model
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.model.reading import read
from graphdef_ir.converter.targets.table import export
from graphdef_ir.schemas.options import ExportOptions
from tests.support.documents import constant, graph, node, placeholder

LIMITS = Limits()
RELU = graph(placeholder("x"), node("y", "Relu", "x"))


def ids(model):
    return [node.id for node in model.document.graph.nodes]


def test_a_string_is_json_or_else_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "{odd}.pb").write_bytes(export_model(graph(placeholder("z"))).model)
    assert ids(read("\ufeff " + json.dumps(RELU), LIMITS)) == ["x", "y"]
    model = read("{odd}.pb", LIMITS)
    assert ids(model) == ["z"]
    assert (model.sources.encoding, model.sources.graph.path) == ("binary", tmp_path / "{odd}.pb")


def test_a_plain_export_builds_no_core():
    signed = RELU | {"signatures": {"serving_default": {"outputs": {"y": {"value": "y"}}}}}
    for document in (RELU, signed):
        model = read(document, LIMITS)
        export(model, ExportOptions())
        assert not isinstance(model.content, Module)


def test_the_document_follows_the_module_and_a_copy_does_not():
    model = read(RELU, LIMITS)
    copy, main = model.copy(), model.module.graph
    main.erase([main.by_id["y"]])
    assert (ids(model), ids(copy)) == (["x"], ["x", "y"])


def test_weights_that_change_nothing_are_refused():
    one, other = (export_model(graph(constant("c", value))).model for value in (1.0, 2.0))
    read(one, LIMITS, weights=one).sources.require_weights_used()
    with pytest.raises(InvalidError, match="would change nothing"):
        read(one, LIMITS, weights=other).sources.require_weights_used()


def test_a_lone_graph_has_no_checkpoint():
    with pytest.raises(UnreadableError, match="no checkpoint lies with the model"):
        read(export_model(RELU).model, LIMITS).sources.checkpoint()
