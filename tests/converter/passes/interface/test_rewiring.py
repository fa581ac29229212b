"""`replace_uses`, `bypass` and `set_shape`."""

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
    function,
    graph,
    imported,
    node,
    placeholder,
    refused,
)
from tests.support.models import X


def replace(old, new, **keys):
    return {"edit": "replace_uses", "from": old, "to": new, **keys}


def bypass(*nodes):
    return {"edit": "bypass", "nodes": list(nodes)}


def test_a_node_is_spliced_in():
    source = graph(
        placeholder("x"),
        node("y", "AddV2", "x:0", "x"),
        node("half", "Abs", "x"),
        node("new", "Square", "half"),
    )
    assert judge.run(exported(edited(source, replace("x", "new"))).model, "y:0", {"x:0": -3}) == 18


def test_a_node_is_spliced_into_a_v1_loop():
    source = imported(models.with_v1_loop().graph_def)
    source["graph"]["nodes"].append(node("new", "Neg", "while/mul"))
    model = exported(edited(source, replace("while/mul", "new"))).model
    assert judge.run(model, "y:0", {"x:0": X}).tolist() == (-8 * X).tolist()


def test_a_replacement_must_lie_in_the_same_branch_and_loop():
    source = imported(models.v1_cond())
    fives = [5.0] * 4
    source["graph"]["nodes"] += [
        constant("outside", fives),
        constant("if_true", fives, control_inputs=["cond/switch_t"]),
        constant("if_false", fives, control_inputs=["cond/switch_f"]),
    ]
    for wrong in ("outside", "if_false"):
        assert "branch" in refused(edit_document, source, [replace("cond/twice", wrong)]).message
    # The Mul stays in its branch through its other input.
    for edit, taken in (
        (replace("cond/twice", "if_true"), fives),
        (replace("cond/mul/y", "outside"), 5 * X),
    ):
        model = exported(edited(source, edit)).model
        for p, expected in ((True, taken), (False, -X)):
            assert judge.run(model, "y:0", {"x:0": X, "p:0": p}).tolist() == list(expected)
    loop = imported(models.with_v1_loop().graph_def)
    assert "loop" in refused(edit_document, loop, [replace("while/mul/y", "x")]).message


def test_uses_in_a_function_are_replaced_whatever_their_spelling():
    halves = node("h", "Split", "axis", "x", attrs={"num_split": {"int": 2}})
    nodes = constant("axis", 0, "int32"), halves, node("new", "Neg", "h:1")
    f = function("f", *nodes, node("sum", "AddN", "h:output"), returns="sum")
    source = {"ir_version": 1, "kind": "function_def", "functions": [f]}
    model = exported(edited(source, replace("h:output:1", "new", function="f"))).model
    assert judge.call(model, X)[0].tolist() == [-2, -6]


def test_a_signature_output_follows(tmp_path):
    models.save_tf1_model(tmp_path / "model")
    source = imported(tmp_path / "model")
    source["graph"]["nodes"].append(node("new", "Neg", "y"))
    model = exported(edited(source, replace("y", "new"))).model
    (tmp_path / "model" / "saved_model.pb").write_bytes(model)
    served = models.run_with_session_loader(tmp_path / "model", x=X)
    assert served["y"].tolist() == (-8 * (2 * X + 5)).tolist()


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        (replace("x", "i"), "dtype-mismatch"),
        (replace("y", "x"), "nothing-to-edit"),
        (replace("x", "x:0"), "invalid-edit"),
        (bypass("y"), "invalid-edit"),
        (bypass("out"), "invalid-edit"),
        ({"edit": "set_shape", "node": "y", "shape": []}, "invalid-edit"),
        ({"edit": "set_shape", "node": "x", "shape": [-2]}, "invalid-shape"),
    ],
)
def test_what_would_not_do_what_it_looks_like_is_refused(edit, code):
    nodes = node("y", "Neg", "x"), node("out", "Identity", "x")
    document = graph(placeholder("x"), placeholder("i", "int32"), *nodes)
    assert refused(edit_document, document, [edit]).code == code


def test_bypass_keeps_control_order():
    variable = node("v", "VariableV2", attrs={"dtype": {"type": "float32"}, "shape": {"shape": []}})
    source = graph(
        variable,
        constant("seven", 7.0),
        node("set", "Assign", "v", "seven"),
        node("a", "Identity", "seven", control_inputs=["set"]),
        node("b", "StopGradient", "a"),
        node("y", "AddV2", "b", "v"),
        node("z", "Neg", "v", control_inputs=["b"], colocate_with=["b"]),
    )
    document = edited(source, bypass("b", "a"))
    nodes = by_id(document["graph"])
    assert set(nodes) == {"v", "seven", "set", "y", "z"}
    assert (nodes["y"]["inputs"], nodes["y"]["control_inputs"]) == (["seven", "v"], ["set"])
    assert judge.run(exported(document).model, "z:0") == -7


def test_bypass_maps_the_ports_of_an_identity_n():
    both = node("both", "IdentityN", "x", "two")
    source = graph(placeholder("x"), constant("two", 2.0), both, node("y", "Sub", "both:1", "both"))
    assert judge.run(exported(edited(source, bypass("both"))).model, "y:0", {"x:0": 5}) == -3


def test_bypass_keeps_copies_and_custom_gradients():
    custom = node("g", "IdentityN", "x", attrs={"_gradient_op_type": {"string": "Mine"}})
    source = graph(placeholder("x"), custom, node("c", "DeepCopy", "g"), node("y", "Neg", "c"))
    assert "custom gradient" in refused(edit_document, source, [bypass("g")]).message
    assert "does not pass" in refused(edit_document, source, [bypass("c")]).message


def test_bypass_keeps_the_pivots_of_a_v1_cond():
    document = edited(imported(models.v1_cond()), {"edit": "bypass", "ops": ["Identity"]})
    assert "cond/twice" not in by_id(document["graph"])
    for p, expected in ((True, 2 * X), (False, -X)):
        y = judge.run(exported(document).model, "y:0", {"x:0": X, "p:0": p})
        assert y.tolist() == expected.tolist()


def test_bypass_hands_on_few_control_inputs_along_a_chain():
    nodes = [placeholder("n0")]
    for i in range(1, 300):
        nodes += [node(f"c{i}", "NoOp"), node(f"y{i}", "Neg", f"n{i}")]
        nodes += [node(f"n{i}", "Identity", f"n{i - 1}", control_inputs=[f"c{i}"])]
    document = edited(graph(*nodes), {"edit": "bypass", "ops": ["Identity"]})
    assert max(len(n.get("control_inputs", ())) for n in document["graph"]["nodes"]) <= 10
    needed = by_id(edited(document, {"edit": "extract", "outputs": ["y299"]})["graph"])
    assert {f"c{i}" for i in range(1, 300)} <= needed.keys()


def test_a_check_that_a_function_must_run_is_bypassed():
    check = node("c", "CheckNumerics", "x", attrs={"message": {"string": "bad"}})
    controls = [{"name": "c", "node": "c"}]
    f = function("f", check, node("n", "Neg", "c"), returns="n", control_results=controls)
    source = {"ir_version": 1, "kind": "function_def", "functions": [f]}
    model = exported(edited(source, {"edit": "bypass", "ops": ["CheckNumerics"]})).model
    assert judge.call(model, np.inf) == [-np.inf]


def shapes_of(x):
    inner = tf.function(lambda y: tf.raw_ops.Shape(input=-y), autograph=False)
    looped = tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, y * 2), (0, x))[1]
    chosen = tf.cond(tf.reduce_sum(x) > 0, lambda: x, lambda: -x)
    optional = tf.experimental.Optional.from_value(x).get_value()
    declared = optional, tf.ensure_shape(x, [1, 4]), models.v1.placeholder_with_default(x, [1, 4])
    return [inner(x), *(tf.raw_ops.Shape(input=y) for y in (x + 1, looped, chosen, *declared))]


def test_after_set_shape_tensorflow_sees_the_new_shape_everywhere():
    concrete = tf.function(shapes_of, autograph=False).get_concrete_function(tf.TensorSpec([1, 4]))
    source = imported(concrete.graph.as_graph_def(add_shapes=True))
    document = edited(source, {"edit": "set_shape", "node": "x", "shape": [-1, 4]})
    export = exported(document)
    assert export.diagnostics == []
    fetches = [tensor.name for tensor in concrete.outputs]
    shapes = judge.run(export.model, fetches, {"x:0": np.ones((5, 4))})
    assert [shape.tolist() for shape in shapes] == [[5, 4]] * 7
    assert "_output_shapes" in by_id(document["graph"])["add/y"]["attrs"]


def test_set_shape_reaches_the_signature(tmp_path):
    models.save_tf1_model(tmp_path)
    document = edited(imported(tmp_path), {"edit": "set_shape", "node": "x", "shape": [-1]})
    signature = document["signatures"]["serving_default"]
    assert [signature["inputs"]["x"]["shape"], signature["outputs"]["y"]["shape"]] == [
        [-1],
        [-1],
    ]
    (tmp_path / "saved_model.pb").write_bytes(exported(document).model)
    assert models.run_with_session_loader(tmp_path, x=[0, 1])["y"].tolist() == [40, 56]
