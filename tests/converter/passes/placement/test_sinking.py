"""`sink_into_branches`: what one branch needs runs only with that branch."""

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import check_document, edit_document, export_model, import_json
from tests.support import models
from tests.support.documents import by_id, edited, exported, function, imported
from tests.support.placement import run_placed
from tests.support.regions import cond, constant, fed, graph, node, region

SINK = {"edit": "sink_into_branches"}


def lopsided(*nodes, reads="n", **keys):
    """`y` is `reads` if `p`, and else `x`."""
    holder = cond("if", region(returns=[reads]), region(returns=["x"]), **keys)
    return graph(*nodes, holder, node("y", "Identity", "if"))


def moved(document, *before):
    return by_id(document["graph"]).keys() - by_id(edited(document, *before, SINK)["graph"]).keys()


def traced(x, p):
    inverse = tf.linalg.inv(x @ x + 1.0)
    return tf.identity(tf.cond(p, lambda: inverse * 2.0, lambda: x), name="y")


@pytest.mark.parametrize("form", ["functions", "regions"])
@pytest.mark.parametrize("lowered", [True, False])
def test_a_costly_op_no_longer_runs_when_the_other_branch_is_taken(form, lowered):
    specs = tf.TensorSpec([2, 2], name="x"), tf.TensorSpec([], tf.bool, name="p")
    source = tf.function(traced).get_concrete_function(*specs).graph.as_graph_def()
    next(n for n in source.node if n.name == "cond").attr["_lower_using_switch_merge"].b = lowered
    sunk = edited(imported(source, control_flow=form), SINK)
    assert ("regions" in by_id(sunk["graph"])["cond"]) == (form == "regions")
    for p in (True, False):
        feeds = {"x:0": [[1, 2], [3, 5]], "p:0": p}
        before, after = (run_placed(model, ["y:0"], feeds) for model in (source, sunk))
        np.testing.assert_array_equal(after.values, before.values)
        assert {"MatMul", "MatrixInverse"} <= before.ops
        assert {"MatMul", "MatrixInverse"} & after.ops == (
            {"MatMul", "MatrixInverse"} if p else set()
        )
    singular = {"x:0": np.zeros((2, 2)), "p:0": False}
    assert not run_placed(sunk, ["y:0"], singular).values[0].any()
    with pytest.raises(tf.errors.InvalidArgumentError, match="not invertible"):
        run_placed(source, ["y:0"], singular)


def test_nodes_sink_through_nested_conds_into_one_branch_of_a_case():
    inner = cond("inner", region(returns=["square"]), region(returns=["x"]))
    branches = [
        region(inner, returns=["inner"]),
        region(returns=["both"]),
        region(returns=["both"]),
    ]
    document = graph(
        fed("i", "int32"),
        node("negated", "Neg", "x"),
        node("square", "Mul", "negated", "negated"),
        node("both", "Abs", "x"),
        node("y", "Case", "i", regions={"branches": branches}),
    )
    sunk = edited(document, SINK)
    assert list(by_id(sunk["graph"])) == ["p", "x", "i", "both", "y"]
    [holder] = by_id(sunk["graph"])["y"]["regions"]["branches"][0]["nodes"]
    assert list(by_id(holder["regions"]["then_branch"])) == ["negated", "square"]
    for i, p, expected in [(0, True, 9), (0, False, -3), (1, True, 3)]:
        run = run_placed(sunk, ["y:0"], {"x:0": -3, "p:0": p, "i:0": i})
        assert (run.values, "Mul" in run.ops) == ([expected], expected == 9)


NEG = node("n", "Neg", "x")
SCALAR = {"dtype": {"type": "float32"}, "shape": {"shape": []}}
LOWERED = {"attrs": {"_lower_using_switch_merge": {"bool": True}}}
TEXT = [node("s", "AsString", "x"), node("n", "StringToNumber", "s")]
ROWS = {"value": {"tensor": {"dtype": "int32", "shape": [1], "values": [0]}}}


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (lopsided(NEG), "n"),
        (lopsided(constant("c", 2), node("n", "Mul", "c", "c")), "c n"),
        (lopsided(node("a", "Abs", "x"), node("n", "Neg", "a"), node("z", "Neg", "a")), "n"),
        (lopsided(NEG, node("after", "NoOp", control_inputs=["n"])), ""),
        (lopsided(node("first", "NoOp"), NEG | {"control_inputs": ["first"]}), ""),
        (lopsided(NEG | {"colocate_with": ["x"]}), ""),
        (lopsided(NEG, node("z", "Neg", "x", colocate_with=["n"])), ""),
        (lopsided(NEG | {"device": "/cpu:1"}), ""),
        (lopsided(NEG | {"device": "/cpu:1"}, **LOWERED), "n"),
        (lopsided(NEG | {"device": "/cpu:1"}, device="/device:CPU:1"), "n"),
        (lopsided(*TEXT), "s n"),
        (lopsided(*TEXT, device="/gpu:0"), ""),
        (lopsided(node("n", "CheckNumerics", "x", attrs={"message": {"string": ""}})), ""),
        (lopsided(node("n", "EnsureShape", "x", attrs={"shape": {"shape": []}})), ""),
        (
            lopsided(
                node("s", "Shape", "x"),
                node("n", "RandomUniform", "s", attrs={"dtype": {"type": "float32"}}),
            ),
            "",
        ),
        (lopsided(node("v", "VariableV2", attrs=SCALAR), node("n", "Neg", "v")), ""),
        (lopsided(NEG, node("i", "Const", attrs=ROWS), node("z", "InplaceAdd", "x", "i", "x")), ""),
        (
            lopsided(
                node("c", "Custom", "x"), node("n", "Neg", "c", attrs={"T": {"type": "float32"}})
            ),
            "",
        ),
        (lopsided(node("n", "f", "x")) | {"functions": [function("f", NEG, returns="n")]}, "n"),
        (
            lopsided(
                cond("n", region(NEG, returns=["n"]), region(returns=["x"]), op="StatelessIf")
            ),
            "",
        ),
    ],
)
def test_only_what_is_pure_and_tied_to_nothing_moves(document, expected):
    assert moved(document) == set(expected.split())


def test_an_output_that_an_earlier_edit_chose_stays():
    assert moved(lopsided(NEG), {"edit": "extract", "outputs": ["y", "n"]}) == set()


def branches(then, otherwise):
    return {
        "Tout": {"types": ["float32"]},
        "then_branch": {"func": {"function": then}},
        "else_branch": {"func": {"function": otherwise}},
    }


def picking(*nodes):
    functions = [function(id, returns=id, args="ab") for id in "ab"]
    return graph(*nodes, functions=functions)


def test_a_shared_branch_is_copied():
    document = picking(
        NEG,
        node("first", "If", "p", "n", "x", attrs=branches("a", "b")),
        node("square", "Square", "x"),
        node("second", "If", "p", "x", "square", attrs=branches("a", "b")),
    )
    sunk = edited(document, SINK)
    assert list(by_id(sunk["graph"])) == ["p", "x", "first", "second"]
    for p, expected in [(True, [-3, 3]), (False, [3, 9])]:
        assert run_placed(sunk, ["first:0", "second:0"], {"x:0": 3, "p:0": p}).values == expected


def test_a_function_that_is_its_own_branch_is_left_alone():
    again = node("if", "If", "p", "n", "b", attrs=branches("f", "b"))
    f = function(
        "f", constant("p", False, "bool"), node("n", "Neg", "a"), again, returns="if", args="ab"
    )
    document = picking()
    document["functions"].append(f)
    assert edit_document(document, [SINK]).changes == []


def test_the_functions_of_a_library_keep_their_signatures():
    library = picking()
    holder = node("if", "If", "p", "n", "x", attrs=branches("a", "b"))
    library["functions"].append(
        function("f", constant("p", True, "bool"), NEG, holder, returns="if")
    )
    del library["graph"]
    sunk = edited(library | {"kind": "function_library"}, SINK)
    assert sunk["functions"][:2] == edited(library)["functions"][:2]
    assert "n" not in by_id(sunk["functions"][2])
    assert exported(sunk).errors == 0


def test_a_saved_model_works_under_both_loaders(tmp_path):
    model = tf.Module()
    model.w = tf.Variable(3.0)

    def serve(x):
        costly = tf.exp(x * model.w)
        return {"y": tf.cond(x > 0, lambda: costly, lambda: -x)}

    model.serve = tf.function(serve, [tf.TensorSpec([])])
    tf.saved_model.save(model, str(tmp_path), signatures=model.serve)
    sunk = edit_document(import_json(tmp_path), [SINK])
    assert "Moved 2 nodes" in sunk.changes[0].message
    assert check_document(sunk.document).diagnostics == []
    (tmp_path / "saved_model.pb").write_bytes(export_model(sunk.document).model)
    loaded = tf.saved_model.load(str(tmp_path))
    for x in (0.5, -2.0):
        served = models.run_with_session_loader(tmp_path, x=x)["y"]
        assert loaded.serve(x)["y"] == served == model.serve(x)["y"]
