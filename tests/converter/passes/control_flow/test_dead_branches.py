"""The edits `set_value` and `remove_dead_branches`."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import edit_document
from tests.support import judge, models
from tests.support.documents import constant, edited, exported, graph, imported, node, refused
from tests.support.generated import generate, run_steps, seeds
from tests.support.races import races

pytestmark = pytest.mark.slow

v1 = tf.compat.v1
CASES = Path(__file__).parents[3] / "cases" / "reports"
REMOVE = {"edit": "remove_dead_branches"}


def set_value(name, text):
    return {"edit": "set_value", "node": name, "text": text}


def after(model, *edits):
    return judge.parse(exported(edited(imported(model), *edits)).model)


def ops(model):
    return {n.op for n in [*model.node, *(n for f in model.library.function for n in f.node_def)]}


def with_input(dtype, shape="unknown"):
    attrs = {"dtype": {"type": dtype}, "shape": {"shape": shape}}
    return graph(node("x", "Placeholder", attrs=attrs), node("y", "Identity", "x"))


@pytest.mark.parametrize(
    ("dtype", "shape", "text", "expected"),
    [
        *[("bool", [], text, False) for text in ("false", "False", "FALSE", "0", " false ")],
        ("float32", [], ".5", 0.5),
        ("float32", [-1], "[1, -inf, Infinity, NaN]", [1, -np.inf, np.inf, np.nan]),
        ("float16", [2], "1,2", [1, 2]),
        ("int64", "unknown", "[[9007199254740993], [-2]]", [[2**53 + 1], [-2]]),
        ("int32", [0], "[]", []),
        ("complex64", [], "1+2j", 1 + 2j),
        ("string", [], "[true]", b"[true]"),
        ("string", [-1], '["true", "b"]', [b"true", b"b"]),
    ],
)
def test_a_value_is_read_as_one_types_it(dtype, shape, text, expected):
    model = exported(edited(with_input(dtype, shape), set_value("x", text))).model
    np.testing.assert_array_equal(judge.run(model, "y:0"), expected)


@pytest.mark.parametrize(
    ("dtype", "keys", "code"),
    [
        ("bool", {"text": "no"}, "invalid-value"),
        ("bool", {"text": "[2, 1]"}, "invalid-value"),
        ("int32", {"text": "[1.5, 1]"}, "invalid-value"),
        ("int8", {"text": "[300, 1]"}, "value-out-of-range"),
        ("int32", {"text": "[[1], [2, 3]]"}, "invalid-value"),
        ("float32", {"text": "[{1}, 2j]"}, "invalid-value"),
        ("int32", {"text": "[" * 500}, "invalid-value"),
        ("int32", {"text": "1"}, "shape-mismatch"),
        ("int32", {"tensor": {"dtype": "int64", "shape": [2], "fill": 1}}, "dtype-mismatch"),
        ("int32", {"tensor": {"dtype": "int32", "shape": [2], "values": [1]}}, "element-count"),
        ("int32", {}, "invalid-edit"),
        ("int32", {"node": "y", "text": "[1, 2]"}, "invalid-edit"),
        ("resource", {"text": "1"}, "invalid-edit"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(dtype, keys, code):
    edit = {"edit": "set_value", "node": "x", **keys}
    assert refused(edit_document, with_input(dtype, [2]), [edit]).code == code


def test_an_arg_and_a_constant_take_a_typed_value():
    args = [{"id": "a", "tfg.type": "float32"}]
    document = graph(constant("c", 1), node("y", "Mul", "a", "c"), args=args)
    tensor = {"dtype": "float32", "shape": [2], "values": [2, 3]}
    edits = [{"edit": "set_value", "node": name, "tensor": tensor} for name in "ac"]
    assert judge.run(exported(edited(document, *edits)).model, "y:0").tolist() == [4, 9]


def test_an_input_with_a_value_leaves_the_signature(tmp_path):
    models.save_tf1_model(tmp_path / "model")
    document = edited(imported(tmp_path / "model", tags="serve"), set_value("x", "[1, 2, 3, 4]"))
    (tmp_path / "model" / "saved_model.pb").write_bytes(exported(document).model)
    assert document["signatures"]["serving_default"]["inputs"] == {}
    assert models.run_with_session_loader(tmp_path / "model")["y"].tolist() == [56, 72, 88, 104]


def test_the_training_flag_takes_its_switch_merge_and_dropout_along():
    source = judge.parse((CASES / "training_flag.pbtxt").read_text())
    model = after(source, set_value("training", "false"), REMOVE)
    assert ops(model) == {"Placeholder", "Const", "Mul", "Identity"}
    assert len(model.node) == 4
    assert judge.run(model, "y:0", {"x:0": [1, 2]}).tolist() == [1, 2]
    assert after(source, REMOVE) == source


@pytest.mark.parametrize("seed", seeds(8))
def test_generated_graphs_keep_their_numbers(seed):
    sample = generate(seed)
    document = edited(sample.document, REMOVE)
    model = judge.parse(exported(document).model)
    assert races(model, sample.outputs) == []
    sample.assert_same_numbers(model)
    assert edit_document(document, [REMOVE]).changes == []


def nested(x, flag):
    def body(i, y):
        return i + 1, v1.cond(~flag, lambda: y * 2, lambda: tf.sin(y))

    def loop():
        return v1.while_loop(lambda i, _: i < 2, body, (0, x))[1]

    return v1.cond(x > 0, loop, lambda: v1.cond(flag, loop, lambda: x - 1))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("flag", [False, True])
def test_a_flag_reaches_the_conds_inside_loops_and_branches(version, flag):
    with tf.Graph().as_default() as built:
        x, p = v1.placeholder(tf.float32, [], name="x"), v1.placeholder(tf.bool, [], name="p")
        if version == 1:
            with models.v1_control_flow():
                tf.identity(nested(x, p), name="y")
        else:
            tf.identity(nested(x, p), name="y")
    source = built.as_graph_def()
    model = after(source, set_value("p", str(flag)), REMOVE)
    assert ("Sin" in ops(model), "Mul" in ops(model)) == (flag, not flag)
    for value in (3, -3):
        expected = judge.run(source, "y:0", {"x:0": value, "p:0": flag})
        assert judge.run(model, "y:0", {"x:0": value}) == expected


@pytest.mark.parametrize(("index", "expected"), [(0, 1), (1, 2), (7, 3), (-1, 3)])
def test_a_case_takes_its_last_branch_for_an_index_out_of_range(index, expected):
    branches = [lambda n=n: tf.constant(n) for n in (1, 2, 3)]
    sample = models.traced(lambda i: tf.switch_case(i, branches), 0)
    model = after(sample.graph_def, set_value("i", str(index)), REMOVE)
    assert not model.library.function
    assert judge.run(model, sample.fetches) == [expected]


def test_a_default_that_can_be_fed_decides_nothing():
    with tf.Graph().as_default() as built:
        tf.cond(v1.placeholder_with_default(False, []), lambda: 1.0, lambda: 2.0)
    assert after(built.as_graph_def(), REMOVE) == built.as_graph_def()


def test_a_write_that_only_the_dead_branch_reads_still_happens():
    with tf.Graph().as_default() as built, models.v1_control_flow():
        count = v1.Variable(0.0, name="count", use_resource=False)
        step = count.assign_add(1.0)
        tf.identity(v1.cond(tf.constant(False), lambda: step * 2, lambda: 5.0), name="y")
    for model in (built.as_graph_def(), after(built.as_graph_def(), REMOVE)):
        assert run_steps(model, ["count:0"], [{}], first=["count/Assign", "y"]) == [[1]]
    assert "Switch" not in ops(model)


@pytest.mark.parametrize("is_needed", [False, True])
def test_in_a_meta_graph_only_a_collection_of_the_users_keeps_a_branch(is_needed):
    with tf.Graph().as_default() as built, models.v1_control_flow():
        x = v1.placeholder(tf.float32, [], name="x")
        v1.cond(v1.placeholder(tf.bool, [], name="p"), lambda: tf.sin(x, "sin"), lambda: -x)
        if is_needed:
            v1.add_to_collection("update_ops", built.get_operation_by_name("cond/sin"))
        meta = v1.train.export_meta_graph()
    document = edited(imported(meta), set_value("p", "false"), REMOVE)
    meta = judge.parse(exported(document).model, "meta_graph")
    assert ("Sin" in ops(meta.graph_def)) == is_needed
    with tf.Graph().as_default(), v1.Session() as session:
        v1.train.import_meta_graph(meta)
        assert session.run("cond/Merge:0", {"x:0": 2}) == -2


@pytest.mark.parametrize(
    ("term", "axis", "is_decided"), [(False, None, True), (True, None, False), (False, [], False)]
)
def test_one_false_term_decides_a_conjunction(term, axis, is_decided):
    """tf-keras' RandomCrop asks for `reduce_all((training, fits))`."""
    with tf.Graph().as_default() as built:
        x = v1.placeholder(tf.float32, [], "x")
        condition = tf.reduce_all((term, x > 0), axis)
        condition = condition if axis is None else condition[1]
        tf.identity(tf.cond(condition, lambda: x * 2, lambda: x + 5), "y")
    result = after(model := built.as_graph_def(), REMOVE)
    assert ops(result).isdisjoint({"StatelessIf", "Switch"}) == is_decided
    for x in (-1.0, 1.0):
        assert judge.run(result, "y:0", {"x:0": x}) == judge.run(model, "y:0", {"x:0": x})
