"""The edits that strip, add, dedupe, sort and rename."""

import base64
import hashlib
import json

import pytest

from graphdef_ir import edit_document
from tests.support import judge, models
from tests.support.documents import (
    by_id,
    constant,
    edited,
    exported,
    function,
    graph,
    imported,
    node,
    placeholder,
    refused,
)


def on_devices():
    inner = function("f", node("n", "Neg", "x", device="/device:GPU:0"), returns="n")
    arg = {"id": "a", "tfg.type": "float32", "tf.device": "/gpu:1"}
    nodes = placeholder("x", device="/cpu:0"), node("y", "f", "x", device="/GPU:0")
    results = [{"value": "y", "tf.device": "/gpu:0"}]
    return graph(*nodes, functions=[inner], args=[arg], results=results)


def test_strip_devices_leaves_none_in_any_function():
    document = edited(on_devices(), {"edit": "strip_devices"})
    assert "device" not in json.dumps(document)
    assert judge.run(exported(document).model, "y:0", {"x:0": 2}) == -2


def test_strip_devices_can_spare_some():
    text = json.dumps(edited(on_devices(), {"edit": "strip_devices", "matching": "gpu"}))
    assert ("/cpu:0" in text, "gpu" in text.lower()) == (True, False)


def test_default_attrs_go_and_come_back():
    source = imported(models.frozen_layers())
    stripped = edited(source, {"edit": "strip_default_attrs"})
    assert "transpose_a" not in by_id(stripped["graph"])["MatMul"]["attrs"]
    assert edited(stripped, {"edit": "add_default_attrs"}) == source


def test_a_default_is_not_added_where_the_inputs_say_otherwise():
    source = graph(placeholder("x"), constant("axis", 0, "int64"), node("y", "Sum", "x", "axis"))
    document = edited(source, {"edit": "add_default_attrs"})
    assert by_id(document["graph"])["y"]["attrs"] == {"keep_dims": {"bool": False}}
    assert judge.run(exported(document).model, "y:0", {"x:0": [1, 2]}) == 3


def test_strip_debug_info():
    source = judge.parse("""
        node { name: "a" op: "NoOp" experimental_debug_info { original_node_names: "b" } }
        debug_info { files: "model.py" }
    """)
    model = exported(edited(imported(source), {"edit": "strip_debug_info"})).model
    judge.assert_same(model, judge.parse('node { name: "a" op: "NoOp" }'))


def test_only_functions_that_nothing_can_reach_are_removed():
    interface = {"attrs": {"tf.api_implements": {"string": "lstm"}}}
    functions = [
        function("outer", node("n", "inner", "x"), returns="n", **interface),
        *(function(id, returns="x") for id in ("inner", "its_gradient", "idle_callee")),
        function("on_gpu", returns="x", **interface),
        function("idle", node("n", "idle_callee", "x"), returns="n"),
    ]
    gradients = [{"function": f, "gradient": "its_gradient"} for f in ("inner", "idle")]
    source = graph(placeholder("x"), node("y", "outer", "x"), functions=functions)
    document = edited(source | {"gradients": gradients}, {"edit": "remove_unused_functions"})
    assert [f["id"] for f in document["functions"]] == ["outer", "inner", "its_gradient", "on_gpu"]
    assert document["gradients"] == gradients[:1]


def test_constants_are_one_only_if_their_bits_and_their_place_are():
    filled = {"tensor": {"dtype": "float32", "shape": [2], "fill": 0.0}}
    constants = [
        constant("a", [0.0, 0.0]),
        node("same", "Const", attrs={"value": filled}),
        constant("minus", [0.0, "-0.0"]),
        constant("placed", [0.0, 0.0], device="/cpu:0"),
        constant("waiting", [0.0, 0.0], control_inputs=["minus"]),
    ]
    total = node("y", "AddN", *(c["id"] for c in constants), control_inputs=["a", "same"])
    source = graph(*constants, constant("output", [0.0, 0.0]), total)
    nodes = by_id(edited(source, {"edit": "dedupe_constants"})["graph"])
    assert list(nodes) == ["a", "minus", "placed", "waiting", "output", "y"]
    assert (nodes["y"]["inputs"][:2], nodes["y"]["control_inputs"]) == (["a", "a"], ["a"])


@pytest.mark.parametrize("form", ["data", "values", "fill", "detached"])
def test_weights_are_compared_in_full_and_across_forms(form):
    def weights(id, **held):
        tensor = {"dtype": "uint8", "shape": [300], **held}
        return node(id, "Const", attrs={"value": {"tensor": tensor}})

    def encoded(data):
        return base64.b64encode(data).decode()

    zeros = bytes(300)
    digest = hashlib.sha256(zeros).hexdigest()
    forms = {"data": encoded(zeros), "values": [*zeros], "fill": 0, "detached": digest}
    pair = [weights("a", data=encoded(zeros)), weights("same", **{form: forms[form]})]
    for others in ([], [weights("last", data=encoded(zeros[1:] + b"1"))]):
        total = node("y", "AddN", *(c["id"] for c in pair + others))
        after = edited(graph(*pair, *others, total), {"edit": "dedupe_constants"})
        assert list(by_id(after["graph"])) == ["a", *(c["id"] for c in others), "y"]


def test_sort_is_topological_and_stable():
    nodes = node("y", "Neg", "x", control_inputs=["c"]), node("b", "NoOp"), placeholder("x")
    document = edited(graph(*nodes, node("c", "NoOp"), node("a", "NoOp")), {"edit": "sort"})
    assert list(by_id(document["graph"])) == ["x", "c", "y", "b", "a"]
    assert edit_document(document, [{"edit": "sort"}]).changes == []
    assert refused(edit_document, graph(node("y", "Neg", "y")), [{"edit": "sort"}]).code == "cycle"


def test_rename_takes_nodes_results_and_functions():
    renames = {"x": "input", "output": "scores", "f": "negate"}
    edits = [{"edit": "rename", "from": old, "to": new} for old, new in renames.items()]
    model = judge.parse(exported(edited(on_devices(), *edits)).model)
    assert [(n.name, n.op, n.input) for n in model.node][1:] == [
        ("input", "Placeholder", []),
        ("y", "negate", ["input"]),
        ("scores", "_Retval", ["y"]),
    ]
