"""The edit `inline`."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import TooLargeError, edit_document, export_model, import_json
from tests.support import generated, judge, models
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
from tests.support.generated import generate, seeds
from tests.support.races import races

pytestmark = pytest.mark.slow

v1 = tf.compat.v1
CASES = Path(__file__).parents[3] / "cases" / "reports"
INLINE = {"edit": "inline"}
NEGATE = function("f", node("n", "Neg", "x"), returns="n")


def ops(model):
    return Counter(n.op for n in judge.parse(model).node)


def inlined(model, **keys):
    return judge.parse(exported(edited(imported(model), INLINE | keys)).model)


def calls(model):
    functions = model.library.function
    names = {"PartitionedCall", "StatefulPartitionedCall", *(f.signature.name for f in functions)}
    nodes = [*model.node, *(n for f in functions for n in f.node_def)]
    return [n.name for n in nodes if n.op in names]


@pytest.mark.parametrize("seed", seeds(10))
def test_generated_graphs_keep_their_numbers_and_their_order_of_effects(seed):
    sample = generate(seed, written_constants=False)
    document = edited(sample.document, INLINE)
    model = judge.parse(exported(document).model)
    assert calls(model) == []
    assert races(model, sample.outputs) == []
    sample.assert_same_numbers(model)
    assert edit_document(document, [INLINE]).changes == []


def test_a_pure_call_leaves_no_identity_no_op_or_control_edge():
    inner = tf.function(lambda x, unused: (x * 2, x + 1), autograph=False)
    sample = models.traced(lambda x: inner(inner(x, x)[0], -x)[1] + sum(inner(x, x)), models.X)
    model = inlined(sample.graph_def)
    assert not model.library.function
    assert ops(model)["NoOp"] == 0 and not any(e[0] == "^" for n in model.node for e in n.input)
    np.testing.assert_array_equal(judge.run(model, sample.fetches, sample.feeds), sample.expected)


@pytest.mark.parametrize("flag", [True, False])
def test_calls_in_v1_loops_and_branches(flag):
    mixed = tf.function(lambda x, y: (x + 1.0, y, tf.constant(5.0)), autograph=False)
    with tf.Graph().as_default() as built:
        x, p = v1.placeholder(tf.float32, [], name="x"), v1.placeholder(tf.bool, [], name="p")
        with models.v1_control_flow():
            looped = v1.while_loop(lambda a, *_: a < 4, lambda a, *_: mixed(a, x), (x, x, x))
            chosen = v1.cond(p, lambda: mixed(x, x)[2], lambda: mixed(x, -x)[1])
        tf.stack([*looped, chosen], name="y")
    model = inlined(built.as_graph_def())
    assert calls(model) == []
    assert judge.run(model, "y:0", {"x:0": 1, "p:0": flag}).tolist() == [4, 1, 5, 5 if flag else -1]


def test_each_copy_of_a_v1_loop_has_a_frame_of_its_own():
    frame = {"frame_name": {"string": "loop"}}
    loop = function(
        "f",
        node("enter", "Enter", "x", attrs=frame),
        node("merge", "Merge", "enter", "next"),
        constant("limit", 10, control_inputs=["merge"]),
        node("less", "Less", "merge", "limit"),
        node("go", "LoopCond", "less"),
        node("switch", "Switch", "merge", "go"),
        node("twice", "AddV2", "switch:1", "switch:1"),
        node("next", "NextIteration", "twice"),
        node("exit", "Exit", "switch"),
        returns="exit",
    )
    nodes = node("a", "f", "x"), node("b", "Sqrt", "a"), node("y", "f", "b")
    model = exported(edited(graph(placeholder("x"), *nodes, functions=[loop]), INLINE)).model
    assert ops(model)["Enter"] == 2
    assert generated.run_steps(model, ["y:0"], [{"x:0": 1}]) == [[16]]


def test_a_write_that_feeds_an_unused_arg_still_happens():
    first = function("f", node("n", "Neg", "x"), returns="n", args=("x", "unused"))
    scalar = {"dtype": {"type": "float32"}, "shape": {"shape": []}}
    document = graph(
        constant("one", 1),
        node("v", "VariableV2", attrs=scalar),
        node("init", "Assign", "v", "one"),
        node("add", "AssignAdd", "v", "one"),
        node("call", "f", "one", "add"),
        node("y", "Abs", "call"),
        functions=[first],
    )
    model = exported(edited(document, INLINE)).model
    assert judge.run(model, "v:0", first=["init", "y"]) == 2


def test_copies_share_a_variable_that_is_known_by_its_name():
    scalar = {"dtype": {"type": "float32"}, "shape": {"shape": []}}
    variable = node("v", "VariableV2", attrs=scalar)
    keep = function("keep", variable, node("a", "Assign", "v", "x"), returns="a")
    add = function("add", variable, node("a", "AssignAdd", "v", "x"), returns="a")
    nodes = placeholder("x"), node("first", "keep", "x"), node("y", "add", "first")
    model = exported(edited(graph(*nodes, functions=[keep, add]), INLINE)).model
    assert calls(judge.parse(model)) == []
    assert judge.run(model, "y:0", {"x:0": 3}) == 6


def test_the_body_takes_the_device_of_the_call():
    body = node("a", "Neg", "x"), node("b", "Neg", "a", device="/cpu:0")
    attrs = {"f": {"func": {"function": "f"}}, "Tout": {"types": ["float32"]}}
    call = node("c", "PartitionedCall", "x", attrs=attrs, device="/cpu:1")
    document = graph(placeholder("x"), call, functions=[function("f", *body, returns="b")])
    nodes = by_id(edited(document, INLINE)["graph"])
    assert (nodes["c/a"]["device"], nodes["c/b"]["device"]) == ("/cpu:1", "/cpu:0")


def test_a_noinline_call_is_inlined_on_request():
    source = judge.parse((CASES / "noinline.pbtxt").read_text())
    assert calls(inlined(source)) == ["StatefulPartitionedCall"]
    for request in ({"noinline": True}, {"nodes": ["StatefulPartitionedCall"]}):
        model = inlined(source, **request)
        assert calls(model) == [] and not model.library.function
        assert judge.run(model, "Identity:0", {"x:0": [3]}) == [7]


@pytest.mark.parametrize(
    "mark", [{"tf._XlaMustCompile": {"bool": True}}, {"tf.api_implements": {"string": "lstm"}}]
)
def test_a_marked_call_stays_and_the_changes_say_so_once(mark):
    nodes = placeholder("x"), node("a", "f", "x"), node("y", "marked", "a")
    document = graph(*nodes, functions=[NEGATE, NEGATE | {"id": "marked", "attrs": mark}])
    result = edit_document(document, [INLINE])
    assert [c.node for c in result.changes if c.message.startswith("Kept")] == ["y"]
    assert edit_document(result.document, [INLINE]).changes == []


def test_only_the_chosen_calls_are_inlined():
    nodes = placeholder("x"), node("a", "f", "x"), node("y", "f", "a")
    document = graph(*nodes, functions=[NEGATE])
    model = judge.parse(exported(edited(document, INLINE | {"nodes": ["a"]})).model)
    assert calls(model) == ["y"]
    fault = refused(edit_document, document, [INLINE | {"nodes": ["a", "x"]}])
    assert fault.pointer == "/edits/0/nodes/1" and "no call" in fault.message


def test_a_function_that_calls_itself_stays():
    endless = function("f", node("again", "f", "x"), returns="again")
    document = graph(placeholder("x"), node("y", "f", "x"), functions=[endless])
    assert edited(document, INLINE) == edited(document)
    assert "calls itself" in refused(edit_document, document, [INLINE | {"nodes": ["y"]}]).message


def tower(height, calls_per_level):
    functions = [NEGATE | {"id": "f0"}]
    for level in range(height):
        inputs = ["x", *(f"c{index}" for index in range(calls_per_level))]
        body = [node(inputs[i + 1], f"f{level}", inputs[i]) for i in range(calls_per_level)]
        functions.append(function(f"f{level + 1}", *body, returns=inputs[-1]))
    return graph(placeholder("x"), node("y", f"f{height}", "x"), functions=functions)


def test_a_deep_chain_is_inlined_and_an_exponential_tree_is_refused():
    assert judge.run(exported(edited(tower(1100, 1), INLINE)).model, "y:0", {"x:0": 2}) == -2
    assert ops(exported(edited(tower(5, 2), INLINE)).model)["Neg"] == 32
    with pytest.raises(TooLargeError, match="1,000,000"):
        edit_document(tower(60, 2), [INLINE])


def test_a_saved_model_works_under_both_loaders(tmp_path):
    folder = tmp_path / "model"
    models.save_tf2_model(folder)
    export = export_model(edit_document(import_json(folder), [INLINE]).document)
    assert export.diagnostics == []
    (folder / "saved_model.pb").write_bytes(export.model)
    assert calls(judge.parse(export.model, "saved_model").meta_graphs[0].graph_def) == []
    loaded = tf.saved_model.load(str(folder))(tf.constant(models.X), tf.constant("two"))
    served = models.run_with_session_loader(folder, x=models.X, word="two")
    generated.assert_same_numbers([[loaded["y"].numpy()]], [[served["y"]]])
    assert served["y"].tolist() == models.tf2_answer().tolist()
