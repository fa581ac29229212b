import numpy as np
import pytest
import tensorflow as tf

from tests.support import generated, models
from tests.support.documents import by_id, edited, graph, node, placeholder
from tests.support.simplifying import after, built, checked_after, names, ops

DEDUPE = {"edit": "dedupe_nodes"}


def test_equal_chains_are_joined_in_one_run_and_inside_functions():
    def twice(x):
        return tf.sin(x * 2) - tf.sin(2 * x) * 3

    inner = tf.function(twice, autograph=False)
    new = checked_after(built(lambda x: twice(x) + inner(x) * inner(x), [4]), DEDUPE)
    assert [ops(new)[op] for op in ("Sin", "Const", "PartitionedCall")] == [2, 4, 1]


@pytest.mark.parametrize(
    ("build", "op"),
    [
        (lambda x: (x - tf.sin(x)) * (tf.sin(x) - x), "Sub"),
        (lambda x: tf.nn.leaky_relu(x, 0.1) + tf.nn.leaky_relu(x, 0.2), "LeakyRelu"),
        (lambda x: 1 / tf.maximum(x * 0, 0.0) + 1 / tf.maximum(0.0, x * 0), "Maximum"),
    ],
)
def test_nodes_that_differ_in_order_or_attrs_stay(build, op):
    assert ops(after(built(build, [4]), DEDUPE))[op] == 2


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_two_random_nodes_stay_two(wrap):
    noise = wrap(lambda x: tf.random.uniform(tf.shape(x)))
    new = after(built(lambda x: noise(x) - noise(x), [4]), DEDUPE)
    [[y], _] = generated.run(new, ["y:0"], {"x0:0": models.X})
    assert np.all(y != 0)


def test_reads_on_either_side_of_a_write_stay():
    def build(x):
        v = tf.Variable([1.0] * 4, name="v")
        before = v.read_value()
        with tf.control_dependencies([before]):
            write = v.assign_add(x)
        with tf.control_dependencies([write]):
            return before * v.read_value()

    model = built(build, [4])
    assert ops(checked_after(model, DEDUPE, first=["v/Assign"])) == ops(model)


def test_a_buffer_that_is_written_in_place_is_not_shared():
    def build(x):
        twin, written = tf.sin(x), tf.raw_ops.InplaceAdd(x=tf.sin(x), i=[0], v=[1.0])
        return written * twin

    assert ops(checked_after(built(build, [4]), DEDUPE))["Sin"] == 2


def test_outputs_and_inputs_keep_their_names_and_stay_unread():
    document = graph(
        placeholder("x"),
        placeholder("other"),
        node("a", "Sin", "x"),
        node("b", "Sin", "x"),
        node("inner", "Sin", "x"),
        node("c", "Mul", "inner", "other"),
    )
    assert edited(document, DEDUPE) == edited(document)


def test_an_output_of_extract_keeps_its_name_though_it_is_read():
    nodes = node("a", "Sin", "x"), node("b", "Sin", "x"), node("y", "Sub", "a", "b")
    document = graph(placeholder("x"), *nodes)
    assert "b" not in by_id(edited(document, DEDUPE)["graph"])
    extract = {"edit": "extract", "outputs": ["b", "y"]}
    assert "b" in by_id(edited(document, extract, DEDUPE)["graph"])


def test_constants_of_two_v1_branches_stay_in_their_branches():
    def build(x):
        with models.v1_control_flow():
            return tf.compat.v1.cond(x[0] > 0, lambda: x * 2, lambda: x + 2)

    model = built(build, [4])
    for x in (models.X, -models.X):
        new = checked_after(model, DEDUPE, feeds={"x0:0": x})
    assert {"cond/mul/y", "cond/add/y"} <= names(new)
