"""Whatever message goes in comes out."""

import json

import pytest
from hypothesis import given

from graphdef_ir import dump_document, export_model, import_json, import_model
from tests.support import strategies
from tests.support.documents import through_jq, through_node
from tests.support.judge import assert_same, parse
from tests.support.strategies import seeded
from tests.support.tools import require

pytestmark = pytest.mark.slow


def holding(value):
    graph = parse('node { name: "n" op: "Custom" }')
    graph.node[0].attr["a"].CopyFrom(value)
    return graph


def assert_round_trip(message):
    document = import_json(message)
    assert_same(export_model(document, force=True).model, message)
    as_doubles = json.loads(document, parse_int=float)
    assert_same(export_model(json.dumps(as_doubles, sort_keys=True), force=True).model, message)


@seeded(150)
@given(strategies.attr_values)
def test_attr_values(value):
    assert_round_trip(holding(value))


@seeded(400)
@given(strategies.tensors())
def test_tensors(tensor):
    assert_round_trip(holding(strategies.attr_value_pb2.AttrValue(tensor=tensor)))


@seeded(40)
@given(strategies.functions("f"))
def test_functions(function):
    assert_round_trip(function)


@seeded(10)
@given(strategies.libraries)
def test_libraries(library):
    assert_round_trip(library)


@seeded(40)
@given(strategies.graphs)
def test_graphs_as_json_and_as_typed_documents(graph):
    assert_round_trip(graph)
    document = import_model(graph)
    assert dump_document(document) == import_json(graph)
    assert_same(export_model(document, force=True).model, graph)


@pytest.mark.parametrize(("tool", "through"), [("jq", through_jq), ("node", through_node)])
def test_attr_values_survive_json_tools(tool, through):
    require(tool)
    graphs = []

    @seeded(100)
    @given(strategies.attr_values)
    def collect(value):
        graphs.append(holding(value))

    collect()
    for graph, document in zip(graphs, through([*map(import_json, graphs)]), strict=True):
        assert_same(export_model(document, force=True).model, graph)
