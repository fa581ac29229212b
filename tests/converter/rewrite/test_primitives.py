"""The rules that all passes share."""

import pytest

from graphdef_ir.converter.analysis.effects import Effects
from graphdef_ir.converter.analysis.evaluation.constants import Evaluator
from graphdef_ir.converter.analysis.evaluation.kernel import Unsure
from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.rewrite.control_edges import pivot
from graphdef_ir.converter.rewrite.dead_code import erase_unused
from tests.support.core import module_of
from tests.support.documents import constant, edited, function, graph, node, placeholder

FLOAT = {"T": {"type": "float32"}}


def nodes_of(*nodes, **keys):
    return module_of(graph(*nodes, **keys)).graph.by_id


def test_erasing_unused_nodes_spares_inputs_and_effects():
    nodes = nodes_of(
        placeholder("x"),
        node("check", "CheckNumerics", "x", attrs={"message": {"string": ""}}),
        node("neg", "Neg", "check"),
        node("y", "Neg", "neg"),
        placeholder("z"),
    )
    erase_unused([nodes["y"], nodes["z"]], Effects(nodes["x"].graph.module))
    assert [*nodes] == ["x", "check", "z"]


@pytest.mark.parametrize("source", ["switch", "call"])
def test_a_switch_or_a_call_gets_one_pivot_and_a_plain_node_none(source):
    nodes = nodes_of(
        placeholder("x"),
        placeholder("p", "bool"),
        node("switch", "Switch", "x", "p"),
        node("call", "f", "x"),
        node("a", "NoOp"),
        node("b", "NoOp"),
        functions=[function("f", returns="x")],
    )
    value = nodes[source].output()
    first = pivot(value, nodes["a"])
    nodes["a"].add_control_inputs([first])
    assert (first.op, first.inputs) == ("Identity", [value])
    assert pivot(value, nodes["b"]) is first
    assert pivot(nodes["x"].output(), nodes["b"]) is nodes["x"]


def test_looking_through_identities_follows_ports_and_ends_on_a_cycle():
    nodes = nodes_of(
        placeholder("x"),
        placeholder("z"),
        node("both", "IdentityN", "x", "z"),
        node("y", "Identity", "both:1"),
        node("loop", "Identity", "loop", attrs=FLOAT),
    )
    y = nodes["y"].output()
    assert behind_identities(y).edge == "z"
    assert behind_identities(y, lambda node: node.op == "IdentityN").edge == "both:1"
    assert behind_identities(nodes["loop"].output()).edge == "loop"


def test_the_evaluator_computes_only_what_comes_from_constants():
    chain = [node(f"n{i + 1}", "Neg", f"n{i}") for i in range(1501)]
    loop = node("loop", "Neg", "loop", attrs=FLOAT)
    nodes = nodes_of(constant("n0", 2.0), *chain, placeholder("x"), node("y", "Neg", "x"), loop)
    evaluator, last = Evaluator(nodes["x"].graph.module), nodes["n1501"].output()
    assert evaluator.array(last) == -2
    assert evaluator.is_constant(last) and not evaluator.is_constant(last, max_depth=32)
    for id in ("y", "loop"):
        assert not evaluator.is_constant(nodes[id].output())
        with pytest.raises(Unsure):
            evaluator.array(nodes[id].output())


@pytest.mark.parametrize("has_other_caller", [True, False])
def test_stripping_asserts_keeps_a_function_that_an_unused_one_calls(has_other_caller):
    other = [function("other", node("call", "f", "x"), returns="call")] if has_other_caller else []
    document = graph(
        placeholder("x"),
        placeholder("p", "bool"),
        node("call", "f", "x"),
        node("check", "Assert", "p", "call"),
        node("y", "Neg", "x", control_inputs=["check"]),
        functions=[function("f", node("neg", "Neg", "x"), returns="neg"), *other],
    )
    after = edited(document, {"edit": "strip_asserts"})
    assert [member["id"] for member in after["graph"]["nodes"]] == ["x", "p", "y"]
    functions = {one["id"] for one in after.get("functions", ())}
    assert functions == ({"f", "other"} if has_other_caller else set())
