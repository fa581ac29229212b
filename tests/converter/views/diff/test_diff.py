import copy

import pytest
import tensorflow as tf

from graphdef_ir import diff_documents, export_model, import_json
from tests.support import models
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
    without_hints,
)

pytestmark = pytest.mark.slow


def changes(before, after):
    diff = diff_documents(before, after)
    assert diff.same == (not diff.changes)
    return [(change.function, change.node, change.message) for change in diff.changes]


def trace(variable, factor):
    """With captures and gradients, whose names all get counters."""

    @tf.function(autograph=False)
    def inner(x):
        return tf.multiply(x * variable, factor, name="scaled")

    def outer(x):
        y = tf.cond(x[0] > 0, lambda: inner(x), lambda: x * variable)
        with tf.GradientTape() as tape:
            tape.watch(x)
            z = tf.while_loop(lambda i, z: i < 2, lambda i, z: (i + 1, z * variable), (0, x))[1]
        return y, tape.gradient(z, x)

    concrete = tf.function(outer, autograph=False).get_concrete_function(tf.TensorSpec([2]))
    return import_json(concrete.graph.as_graph_def())


def test_a_model_traced_twice_is_the_same_and_one_constant_is_one_change():
    variable = tf.Variable(2.0)
    first, second, other = trace(variable, 3.0), trace(variable, 3.0), trace(variable, 4.0)
    assert first != second
    assert changes(first, second) == []
    [(where, id, message)] = changes(first, other)
    assert (where.startswith("__inference_inner_"), id) == (True, "scaled/y")
    assert message == "The attr 'value' changed from float32[] [3.0] to float32[] [4.0]."


def test_a_model_saved_twice_is_the_same(tmp_path):
    module = tf.Module()
    module.v = tf.Variable(2.0)
    for name in "ab":
        module.f = tf.function(lambda x: x * module.v, input_signature=[tf.TensorSpec([])])
        tf.saved_model.save(module, str(tmp_path / name))
    before, after = imported(tmp_path / "a"), imported(tmp_path / "b")
    assert changes(before, after) == []
    after["signatures"]["serving_default"]["inputs"]["x"]["shape"] = [1]
    after["meta_graph"]["tags"] = ["train"]
    [signature, tags] = (message for *_, message in changes(before, after))
    assert signature.startswith("The input 'x' of the signature 'serving_default' changed")
    assert tags == """The meta graph's `tags` changed from ["serve"] to ["train"]."""


def test_what_has_no_meaning_is_ignored():
    source = models.frozen_layers()
    before = imported(source)
    after = without_hints(edited(before, {"edit": "strip_default_attrs"}))
    after["functions"].reverse()
    for body in (after["graph"], *after["functions"]):
        body["nodes"].reverse()
        for member in body["nodes"]:
            member["debug_info"] = {"original_node_names": ["old"]}
            member["inputs"] = [e if ":" in e else f"{e}:0" for e in member["inputs"]]
            member.get("control_inputs", []).reverse()
    assert changes(before, after) == []


def test_a_written_document_is_the_same_as_its_model_detached():
    nodes = constant("w", list(range(300))), node("id", "Neg", "w", name="y")
    document = graph(*nodes, node("z", "Abs", "id"))
    assert changes(document, import_json(exported(document).model, weights="detach")) == []


def test_order_is_ignored_among_nodes_of_one_name():
    nodes = [placeholder("x"), node("a", "Neg", "x", name="n"), node("b", "Abs", "a", name="n")]
    assert changes(graph(*nodes), graph(*reversed(nodes))) == []


def test_a_large_fill_equals_the_same_elements_in_full():
    def holding(**form):
        tensor = {"dtype": "uint8", "shape": [5_000_000], **form}
        return graph(node("c", "Const", attrs={"value": {"tensor": tensor}}))

    assert changes(holding(fill=0), holding(data=bytes(5_000_000))) == []
    assert len(changes(holding(fill=1), holding(data=bytes(5_000_000)))) == 1


BEFORE = graph(
    placeholder("x"),
    constant("c", 0.0),
    node("sub", "Sub", "x", "c"),
    node("y", "f_1", "sub"),
    functions=[
        function(f"f_{i}", node("n", op, "x"), returns="n") for i, op in enumerate(["Abs", "Neg"])
    ],
)


@pytest.mark.parametrize(
    ("id", "keys", "message"),
    [
        ("sub", {"inputs": ["c", "x"]}, '`inputs` changed from ["x", "c"] to ["c", "x"].'),
        ("sub", {"op": "Mul"}, "`op` changed from 'Sub' to 'Mul'."),
        ("sub", {"name": "minus"}, "The name changed from 'sub' to 'minus'."),
        ("sub", {"device": "/cpu:0"}, "`device` is now '/cpu:0'."),
        ("sub", {"control_inputs": ["x"]}, '`control_inputs` is now ["x"].'),
        ("sub", {"attrs": {"_a": {"bool": False}}}, "The attr '_a' is now false."),
        ("y", {"op": "f_0"}, "`op` changed from 'f_1' to 'f_0'."),
        (
            "c",
            constant("c", "-0.0"),
            "The attr 'value' changed from float32[] [0.0] to float32[] [\"-0.0\"].",
        ),
    ],
)
def test_each_kind_of_difference_is_one_change(id, keys, message):
    after = copy.deepcopy(BEFORE)
    by_id(after["graph"])[id].update(keys)
    assert changes(BEFORE, after) == [(None, id, message)]


def test_a_rename_is_one_change_after_export_too():
    renamed = export_model(edited(BEFORE, {"edit": "rename", "from": "x", "to": "input"})).model
    assert changes(BEFORE, import_json(renamed)) == [
        (None, "input", "The name changed from 'x' to 'input'.")
    ]


def test_what_is_added_and_removed():
    after = graph(*BEFORE["graph"]["nodes"], node("z", "NoOp"), functions=BEFORE["functions"][1:])
    assert changes(BEFORE, after) == [
        (None, "z", "Added this 'NoOp'."),
        ("f_0", None, "Removed this function."),
    ]


def test_a_number_that_is_negative_zero_is_not_zero():
    assert len(changes(graph(constant("c", 0.0)), graph(constant("c", -0.0)))) == 1


def containers(key, edge):
    """Each place where a user's text is a key, holding `edge`."""
    info = {"value": edge, "dtype": "float32"}
    return {
        "signature": {"signatures": {key: {"outputs": {"y": info}}}},
        "output": {"signatures": {"s": {"outputs": {key: info}}}},
        "input": {"signatures": {"s": {"inputs": {key: info}}}},
        "collection": {"meta_graph": {"collections": {key: {"tensors": [edge]}}}},
        "gradient": {"gradients": [{"function": key, "gradient": edge}]},
    }


@pytest.mark.parametrize("place", containers("", ""))
def test_keys_that_differ_only_far_in_are_told_apart(place):
    one, other = (BEFORE | containers("k" * 300 + end, "x")[place] for end in "ab")
    assert changes(one, one) == []
    assert len(changes(one, other)) >= 2


@pytest.mark.parametrize("place", ["signature", "collection"])
def test_the_spelling_of_an_edge_outside_the_graph_is_ignored(place):
    plain, spelled, other = (
        BEFORE | containers("a/{b}", edge)[place] for edge in ("sub", "sub:z:0", "x")
    )
    assert changes(plain, spelled) == []
    assert len(changes(plain, other)) == 1


@pytest.mark.parametrize(
    "broken",
    [
        node("b", "Neg", "gone:1"),
        node("b", "Neg", "x:9", "x:", ":", ""),
        node("b", "Neg", "b"),
        node("x", "Neg", "x"),
        node("b", "Neg", "x", control_inputs=["x:0", "^x", "gone"]),
        node("b", "Neg", "x", colocate_with=["x:0"]),
        node("b", "Neg", "x", attrs={"_class": {"strings": ["loc:@x:0", "x:output"]}}),
    ],
)
def test_a_broken_document_is_the_same_as_itself(broken):
    f = function("f", broken, returns="b:0", control_results=[{"name": "c", "node": "x:0"}])
    document = graph(placeholder("x"), broken, functions=[f, f])
    assert changes(document, document) == []
    assert changes(document, graph(placeholder("x"), functions=[f, f])) != []


def test_the_second_function_of_one_id_is_compared():
    f, g = (function("f", node("n", op, "x"), returns="n") for op in ("Abs", "Neg"))
    assert len(changes(graph(functions=[f, f]), graph(functions=[f, g]))) == 1


def calling(callees, size, op="Neg"):
    nodes = [node(f"n{index}", op, "x") for index in range(size)]
    return graph(
        placeholder("x"),
        *(node(f"call{index}", f"f_{id}", "x") for index, id in enumerate(callees)),
        functions=[function(f"f_{id}", *nodes, returns="n0") for id in dict.fromkeys(callees)],
    )


def test_one_large_function_against_many_small_ones_is_listed_once():
    large, small = calling([0] * 100, 100), calling(range(1, 101), 1)
    assert len(changes(large, small)) == len(changes(small, large)) == 99 + 99


def test_each_function_against_each_is_not_listed_for_every_pair():
    rows = calling([row for row in range(10) for _ in range(10)], 10)
    columns = calling([*range(10, 20)] * 10, 10, "Abs")
    assert len(changes(rows, columns)) == 19 * 10


def test_copies_of_a_function_are_the_same_as_it_until_one_changes():
    shared, copies = calling([0] * 5, 20), calling(range(1, 6), 20)
    assert changes(shared, copies) == []
    copies["functions"][3]["nodes"] = [*copies["functions"][3]["nodes"], node("more", "NoOp")]
    assert changes(shared, copies) == [("f_4", "more", "Added this 'NoOp'.")]


def test_of_many_inputs_only_those_that_differ_are_named():
    def adding(inputs):
        return graph(placeholder("a"), placeholder("b"), node("sum", "AddN", *inputs))

    [(_, _, message)] = changes(adding("a" * 99), adding("a" * 98 + "b"))
    assert message == "Input 98 changed from 'a' to 'b'."
    [(_, _, message)] = changes(adding("aaaaaa"), adding("abbbbb"))
    assert message.endswith("; input 3 changed from 'a' to 'b'; 2 more inputs changed.")
