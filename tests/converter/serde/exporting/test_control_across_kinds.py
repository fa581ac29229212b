"""What a result waits for still runs, whichever kind of body is written."""

import pytest
import tensorflow as tf

from tests.support import judge
from tests.support.documents import exported, found, function, graph, node

CHECK = node("ok", "Equal", "x", "x"), node("check", "Assert", "ok", "x"), node("n", "Neg", "x")
NAN = float("nan")


def test_a_graph_that_becomes_a_function_keeps_its_assertion():
    body = function("f", *CHECK, returns="n")
    results = [body["results"][0] | {"control_inputs": ["check"]}]
    model = exported(graph(*CHECK, args=body["args"], results=results), kind="function_def").model
    assert judge.call(model, 1.0) == [-1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="assertion failed"):
        judge.call(model, NAN)


def test_a_function_that_becomes_a_graph_with_named_results_keeps_its_assertion():
    f = function("f", *CHECK, returns="n", control_results=[{"name": "c", "node": "check"}])
    document = {"ir_version": 1, "kind": "function_def", "functions": [f]}
    model = judge.parse(exported(document, kind="graph_def", retvals="restore_names").model)
    assert judge.run(model, "y:0", {"x:0": 1.0}) == -1
    assert "assertion failed" in judge.refusal(model, ["y:0"], {"x:0": NAN})


def test_control_inputs_that_a_function_cannot_hold_are_refused():
    f = function("f", *CHECK, returns="n")
    document = {"ir_version": 1, "kind": "function_def", "functions": [f]}
    assert found(document) == []
    f["results"][0]["control_inputs"] = ["check"]
    assert found(document) == [("no-slot", "/functions/0/results/0/control_inputs")]
