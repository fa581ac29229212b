"""`checked_module` gives a target final names, and places in the caller's document."""

import pytest

from graphdef_ir import InvalidError, Limits
from graphdef_ir.converter.findings import Findings
from graphdef_ir.converter.model.reading import read
from graphdef_ir.converter.targets.checking import checked_module
from graphdef_ir.converter.targets.target import Job
from graphdef_ir.schemas.options import ExportOptions
from tests.support.documents import function, graph, node, placeholder


def checked(document):
    return checked_module(Job(read(document, Limits()), ExportOptions(), Findings()), "test")


def test_ids_become_the_names_even_where_two_swap():
    callee = function("f", node("n", "Neg", "x", name="minus"), returns="n", name="negate")
    nodes = placeholder("a", name="b"), node("b", "Relu", "a", name="a"), node("c", "f", "b")
    signature = {"inputs": {"x": {"value": "a"}}, "outputs": {"y": {"value": "b"}}}
    found = checked(graph(*nodes, functions=[callee]) | {"signatures": {"only": signature}})
    described = [(n.id, n.op, found.places[n].pointer) for n in found.graph.nodes]
    assert described == [
        ("b", "Placeholder", "/graph/nodes/0"),
        ("a", "Relu", "/graph/nodes/1"),
        ("c", "negate", "/graph/nodes/2"),
    ]
    assert [n.id for n in found.module.by_id["negate"].nodes] == ["minus"]
    assert (found.signature.inputs["x"].edge, found.signature.outputs["y"].edge) == ("b", "a")


def test_errors_stop_it():
    with pytest.raises(InvalidError, match="/graph/nodes/0"):
        checked(graph(node("y", "Relu", "missing")))
