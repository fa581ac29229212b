"""Names are made legal and unique, and every reference follows."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import judge
from tests.support.documents import (
    constant,
    exported,
    found,
    function,
    graph,
    imported,
    node,
    placeholder,
)
from tests.support.models import X
from tests.support.strategies import seeded

pytestmark = pytest.mark.slow

wishes = st.sampled_from(["a", "A", "a_1", "a_1_1", "a b", "", "n1", "y", "y_RetVal"]) | st.text(
    "a1.-/>: é^\n", max_size=4
)


def names(document, **options):
    return [node.name for node in judge.parse(exported(document, **options).model).node]


@st.composite
def sums(draw):
    """Nodes that each add two earlier ones and wait for a third, after `n0`; and their values."""
    nodes, values = [], [1.0]
    for index, name in enumerate(draw(st.lists(wishes, min_size=1, max_size=8)), 1):
        left, right, control = (draw(st.integers(0, index - 1)) for _ in range(3))
        values.append(values[left] + values[right])
        keys = {"name": name, "control_inputs": [f"n{control}"]}
        nodes.append(node(f"n{index}", "AddV2", f"n{left}", f"n{right}", **keys))
    return nodes, values


@seeded(60)
@given(sums(), wishes)
def test_any_wishes_give_the_same_wiring_and_settle(drawn, wish):
    nodes, values = drawn
    nodes = [constant("n0", 1.0, name=wish), *nodes]
    export = exported(graph(*nodes))
    written = judge.parse(export.model).node
    ids = {new.name: old["id"] for old, new in zip(nodes, written, strict=True)}
    for old, new in zip(nodes, written, strict=True):
        assert [ids[name.lstrip("^")] for name in new.input] == (
            old["inputs"] + old.get("control_inputs", [])
        )
    changed = {
        (o["id"], n.name) for o, n in zip(nodes, written, strict=True) if o["name"] != n.name
    }
    assert {(rename.id, rename.to) for rename in export.renames} == changed
    if not any(name.startswith("_") for name in ids):
        assert judge.run(export.model, [f"{name}:0" for name in ids]) == values
    second = exported(imported(export.model))
    assert (second.model, second.renames) == (export.model, [])


@seeded(60)
@given(sums(), wishes, wishes)
def test_any_wishes_in_a_function(drawn, arg_name, result_name):
    nodes, values = drawn
    body = function("f", *nodes, args=["n0"], returns=nodes[-1]["id"])
    body["args"][0]["tfg.name"], body["results"][0]["tfg.name"] = arg_name, result_name
    model = exported({"ir_version": 1, "kind": "function_def", "functions": [body]}).model
    assert judge.call(model, 1.0) == [values[-1]]
    second = exported(imported(model))
    assert (second.model, second.renames) == (model, [])


@pytest.mark.parametrize(
    ("wish", "name"),
    [("my output", "my_output"), ("-a", "xa"), ("a>-b", "a>xb"), ("é", "x"), ("a:0", "a_0")],
)
def test_refused_characters_are_replaced(wish, name):
    assert names(graph(node("n", "NoOp", name=wish))) == [name]


def test_legal_names_are_left_alone():
    document = graph(*(node(name, "NoOp") for name in ["y", "Y", "_z", ".a>b/c-d"]))
    assert exported(document).renames == []
    assert found(document, "warning") == [("internal-name", "/graph/nodes/2")]


def test_who_gets_a_name_that_all_wish_for():
    document = graph(
        node("w", "NoOp"),
        node("renamed", "NoOp", name="w"),
        constant("signed", 1.0, name="w"),
        placeholder("fed", name="w"),
        args=[{"id": "arg", "tfg.name": "w", "tfg.type": "float32"}],
        results=[{"value": "arg", "tfg.name": "w"}],
    )
    document |= {"kind": "meta_graph", "signatures": {"s": {"outputs": {"o": {"value": "signed"}}}}}
    given = {rename.id: rename.to for rename in exported(document).renames}
    assert given == {"arg": "w_1", "fed": "w_2", "signed": "w_3", "renamed": "w_4", "w": "w_5"}


def test_a_suffix_never_captures_a_dangling_reference():
    document = graph(node("a", "NoOp"), node("b", "NoOp", name="a", control_inputs=["a_1"]))
    assert names(document, force=True) == ["a", "a_2"]


def test_two_nodes_can_swap_names():
    document = graph(constant("a", 1.0, name="b"), node("b", "Neg", "a", name="a"))
    assert judge.run(exported(document).model, ["a:0", "b:0"]) == [-1.0, 1.0]


def test_a_function_cannot_take_an_ops_name():
    own = function("f", node("n", "Square", "x"), returns="n", name="Neg")
    nodes = placeholder("x"), node("own", "f", "x"), node("y", "Neg", "own")
    export = exported(graph(*nodes, functions=[own]))
    assert [(rename.id, rename.to) for rename in export.renames] == [("f", "Neg_1")]
    np.testing.assert_equal(judge.run(export.model, "y:0", {"x:0": X}), -X * X)


def test_identical_functions_may_repeat():
    twin = function("f", node("n", "Neg", "x"), returns="n")
    export = exported(graph(placeholder("x"), node("y", "f", "x"), functions=[twin, twin]))
    assert (export.renames, judge.refusal(export.model)) == ([], None)


def test_gradients_follow_a_renamed_function():
    functions = [function(id, returns="x", name="same") for id in ("f", "g")]
    document = graph(functions=functions) | {"gradients": [{"function": "f", "gradient": "g"}]}
    [entry] = judge.parse(exported(document).model).library.gradient
    assert (entry.function_name, entry.gradient_func) == ("same", "same_1")


def test_strict_refuses_any_change():
    document = graph(node("a", "NoOp", name="x"), node("b", "NoOp", name="x"), node("c d", "NoOp"))
    assert found(document, names="strict") == [
        ("name-conflict", "/graph/nodes/1"),
        ("name-conflict", "/graph/nodes/2"),
    ]


def test_two_variables_that_wish_for_one_name_stay_two():
    nodes = []
    for id, value in [("a", 1.0), ("b", 2.0)]:
        attrs = {"dtype": {"type": "float32"}, "shape": {"shape": []}}
        nodes += [node(id, "VariableV2", name="v", attrs=attrs), constant(f"{id}0", value)]
        nodes += [node(f"set_{id}", "Assign", id, f"{id}0"), node(f"get_{id}", "Identity", id)]
    model = exported(graph(*nodes)).model
    assert judge.run(model, ["get_a:0", "get_b:0"], first=["set_a", "set_b"]) == [1.0, 2.0]


def test_many_nodes_can_wish_for_one_name():
    written = names(graph(*(node(f"n{i}", "NoOp", name="a") for i in range(20_000))))
    assert written == ["a", *(f"a_{i}" for i in range(1, 20_000))]


@pytest.mark.parametrize(
    ("id", "name", "written"),
    [
        ("hidden", "out", ["x", "inner", "out_1", "out"]),
        ("hidden", "inner", ["x", "inner_1", "inner", "out"]),
        ("x", "out", ["out_1", "inner", "hidden", "out"]),
        ("out", "x", ["x", "inner", "hidden", "x_1"]),
        ("out", "inner", ["x", "inner_1", "hidden", "inner"]),
        ("x", "inner", ["inner", "inner_1", "hidden", "out"]),
    ],
)
def test_a_renamed_node_gives_way_to_an_input_or_an_output(id, name, written):
    nodes = [placeholder("x"), node("inner", "Neg", "x"), node("hidden", "Neg", "inner")]
    nodes.append(node("out", "Neg", "hidden"))
    renamed = [one | {"name": name} if one["id"] == id else one for one in nodes]
    assert names(graph(*renamed)) == written
