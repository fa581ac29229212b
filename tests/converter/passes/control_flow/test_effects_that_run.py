"""Inlining runs the effects that TensorFlow ran, which depend on the kind of call."""

import itertools

import pytest
import tensorflow as tf

from tests.support import generated, judge
from tests.support.documents import constant, exported, function, graph, node, placeholder
from tests.support.simplifying import after, ops

pytestmark = pytest.mark.slow

KINDS = ("by_op", "partitioned", "whole_if", "lowered_if")
FLOATS = {"types": ["float32"]}


def call(kind, callee):
    """The nodes that make `c` a call of `callee` with `x`."""
    if kind == "by_op":
        return [node("c", callee, "x")]
    if kind == "partitioned":
        attrs = {"f": {"func": {"function": callee}}, "Tout": FLOATS}
        return [node("c", "StatefulPartitionedCall", "x", attrs=attrs)]
    attrs = {
        "then_branch": {"func": {"function": callee}},
        "else_branch": {"func": {"function": "other"}},
        "Tout": FLOATS,
        "_lower_using_switch_merge": {"bool": kind == "lowered_if"},
    }
    return [constant("true", True, "bool"), node("c", "If", "true", "x", attrs=attrs)]


def model(kinds, *, is_control_result, is_awaited):
    """Calls, each inside the one before, of a function with an assertion that always fails.

    If the innermost call `is_awaited`, a control edge or a control result names it.
    """
    controls = [{"name": "check", "node": "check"}] if is_control_result else []
    failing = node("never", "Less", "x", "x"), node("check", "Assert", "never", "x")
    negated = node("n", "Neg", "x")
    functions = [
        function("other", negated, returns="n"),
        function("f", negated, *failing, returns="n", is_stateful=True, control_results=controls),
    ]
    for kind in reversed(kinds[1:]):
        callee = functions[-1]["id"]
        awaited = [{"name": "done", "node": "c"}] if is_awaited else []
        keys = {"is_stateful": True, "control_results": awaited}
        functions.append(function(f"to_{callee}", *call(kind, callee), returns="c", **keys))
    y = node("y", "Abs", "c", control_inputs=["c"] if is_awaited and len(kinds) == 1 else [])
    nodes = placeholder("x"), *call(kinds[0], functions[-1]["id"]), y
    return judge.parse(exported(graph(*nodes, functions=functions)).model)


def outcome(graph_def):
    try:
        return generated.run_steps(graph_def, ["y:0"], [{"x:0": 1.0}])[0][0].tolist()
    except tf.errors.InvalidArgumentError as error:
        assert "assertion failed" in error.message
        return "fails"


@pytest.mark.parametrize("kinds", [*zip(KINDS), *itertools.product(KINDS, repeat=2)], ids="-".join)
def test_the_same_assertions_run(kinds):
    for is_control_result, is_awaited in itertools.product((False, True), repeat=2):
        old = model(kinds, is_control_result=is_control_result, is_awaited=is_awaited)
        wanted = outcome(old)
        for edit in ("simplify", "inline", "remove_dead_branches"):
            assert outcome(after(old, edit)) == wanted, (is_control_result, is_awaited, edit)


@pytest.mark.parametrize(
    ("kind", "fails"),
    [("by_op", True), ("partitioned", False), ("whole_if", True), ("lowered_if", False)],
)
def test_a_call_with_an_effect_that_nothing_awaits_is_inlined(kind, fails):
    new = after(model([kind], is_control_result=False, is_awaited=False), "simplify")
    assert not new.library.function
    assert (outcome(new) == "fails") == bool(ops(new)["Assert"]) == fails


def test_an_effect_before_a_result_that_nothing_reads_still_runs():
    checked = node(
        "checked", "CheckNumerics", "x", attrs={"message": {"string": "assertion failed"}}
    )
    f = function("f", checked, node("n", "Neg", "x"), returns="n", is_stateful=True)
    f["results"].append({"value": "checked", "tfg.name": "unread", "tfg.type": "float32"})
    attrs = {"f": {"func": {"function": "f"}}, "Tout": {"types": ["float32"] * 2}}
    nodes = node("c", "StatefulPartitionedCall", "x", attrs=attrs), node("y", "Abs", "c")
    old = judge.parse(exported(graph(placeholder("x"), *nodes, functions=[f])).model)
    for each in (old, after(old, "remove_dead_nodes")):
        with pytest.raises(tf.errors.InvalidArgumentError, match="assertion failed"):
            generated.run(each, ["y:0"], {"x:0": float("nan")})
