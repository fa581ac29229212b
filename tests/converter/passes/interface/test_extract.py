import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import edit_document
from tests.support import judge, models
from tests.support.documents import (
    by_id,
    constant,
    edited,
    exported,
    graph,
    imported,
    node,
    placeholder,
    refused,
)
from tests.support.models import X


def extract(*outputs, **keys):
    return {"edit": "extract", "outputs": list(outputs), **keys}


def large_constants(document):
    tensors = (
        n["attrs"]["value"]["tensor"] for n in document["graph"]["nodes"] if n["op"] == "Const"
    )
    return [tensor for tensor in tensors if tensor["shape"] == [4, 4]]


def test_a_cut_keeps_the_functions_and_drops_the_weights_before_it():
    source = imported(models.frozen_layers())
    assert large_constants(source)
    assert any(n["op"] == "NoOp" for n in source["graph"]["nodes"])
    document = edited(source, extract("Identity", inputs=["h:1"]))
    assert large_constants(document) == []
    assert "x" not in by_id(document["graph"])
    assert len(document["functions"]) == 2
    assert by_id(document["graph"])["h_1"]["attrs"]["shape"] == {"shape": [1, 2]}
    assert judge.run(exported(document).model, "Identity:0", {"h_1:0": [[1, 2]]}).tolist() == [
        [3, 6]
    ]


def test_an_inner_output_drops_what_comes_after_it():
    document = edited(imported(models.frozen_layers()), extract("h:1"))
    assert document["functions"] == []
    expected = (X @ np.arange(16.0).reshape(4, 4))[2:].tolist()
    assert judge.run(exported(document).model, "h:1", {"x:0": [X]}).tolist() == [expected]


def test_a_cut_node_keeps_its_name_unless_another_output_is_needed():
    halves = node("h", "Split", "axis", "x", attrs={"num_split": {"int": 2}})
    nodes = placeholder("x"), constant("axis", 0, "int32"), halves
    source = graph(*nodes, node("y", "Neg", "h"), node("z", "AddV2", "h", "h:1"))
    model = exported(edited(source, extract("y", inputs=["h:0"]))).model
    assert judge.run(model, "y:0", {"h:0": 2}) == -2
    model = exported(edited(source, extract("z", inputs=["h"]))).model
    assert judge.run(model, "z:0", {"h_0:0": [10, 20], "x:0": X}).tolist() == [13, 24]


def test_a_write_that_only_a_no_op_holds_is_kept():
    variable = node("v", "VariableV2", attrs={"dtype": {"type": "float32"}, "shape": {"shape": []}})
    source = graph(
        variable,
        constant("seven", 7.0),
        node("set", "Assign", "v", "seven"),
        constant("idle", 1.0),
        node("wait", "NoOp", control_inputs=["set", "idle"]),
        node("y", "Identity", "v", control_inputs=["wait"], colocate_with=["idle"]),
    )
    document = edited(source, extract("y"))
    assert "idle" not in by_id(document["graph"])
    assert judge.run(exported(document).model, "y:0") == 7


def test_an_assertion_is_kept_unless_its_input_is_cut_off():
    source = graph(
        placeholder("x"),
        constant("zero", 0.0),
        node("positive", "Greater", "x", "zero"),
        node("assert", "Assert", "positive", "x"),
        node("h", "Neg", "x"),
        node("y", "Square", "h", control_inputs=["assert"]),
    )
    model = exported(edited(source, extract("y"))).model
    assert "assertion failed" in judge.refusal(model, ["y:0"], {"x:0": -1})
    done = edit_document(source, [extract("y", inputs=["h"])])
    assert any("No longer waits for 'assert'" in change.message for change in done.changes)
    model = exported(edited(source, extract("y", inputs=["h"]))).model
    assert judge.run(model, "y:0", {"h:0": 3}) == 9


def test_a_v1_loop_can_be_cut_before_and_not_inside():
    source = imported(models.with_v1_loop().graph_def)
    function = exported(edited(source, extract("y", inputs=["x"], lift=True)), kind="function_def")
    assert judge.call(function.model, X)[0].tolist() == (X * 8).tolist()
    for edit in (extract("while/mul"), extract("y", inputs=["while/mul"])):
        assert "inside the loop" in refused(edit_document, source, [edit]).message


def test_a_v1_cond_cannot_be_cut_in_a_branch():
    source = imported(models.v1_cond())
    fault = refused(edit_document, source, [extract("y", inputs=["cond/twice"])])
    assert (fault.pointer, "branch" in fault.message) == ("/edits/0/inputs/0", True)
    model = exported(edited(source, extract("y"))).model
    assert judge.run(model, "y:0", {"x:0": X, "p:0": False}).tolist() == (-X).tolist()


def test_a_signature_with_lift_is_a_callable_function(tmp_path):
    module = tf.Module()
    module.f = tf.function(
        lambda b, a: {"sum": a + b, "ratio": a / b}, input_signature=[tf.TensorSpec([4])] * 2
    )
    tf.saved_model.save(module, str(tmp_path), signatures=module.f)
    edit = {"edit": "extract", "signature": "serving_default", "lift": True}
    document = edited(imported(tmp_path), edit)
    paths = [
        [member["tf_saved_model.index_path"] for member in document["graph"][key]]
        for key in ("args", "results")
    ]
    assert (document["kind"], paths) == ("graph_def", [[["a"], ["b"]], [["ratio"], ["sum"]]])
    function = exported(document, kind="function_def").model
    library = exported(document, kind="function_library").model
    ratio, total = judge.call(function, X, 2 * X, library=library)
    assert (ratio.tolist(), total.tolist()) == ([0.5] * 4, (3 * X).tolist())


def test_results_are_named_as_outputs_and_the_others_go():
    results = [{"tfg.name": "minus", "value": "n"}, {"tfg.name": "squared", "value": "s"}]
    args = [{"id": id, "tfg.type": "float32"} for id in "ab"]
    source = graph(node("n", "Neg", "a"), node("s", "Square", "b"), args=args, results=results)
    document = edited(source, extract("squared"))
    assert judge.call(exported(document, kind="function_def").model, 3.0) == [9]


@pytest.mark.parametrize("defined", [True, False])
def test_a_cut_at_a_custom_op_needs_its_definition(defined):
    source = graph(node("c", "Mine"), node("y", "Neg", "c"))
    edit = extract("y", inputs=["c"])
    if defined:
        source["op_defs"] = ['name: "Mine" output_arg { name: "o" type: DT_INT32 }']
        assert judge.run(exported(edited(source, edit)).model, "y:0", {"c:0": 2}) == -2
    else:
        assert "op_defs" in refused(edit_document, source, [edit]).message
