"""`remove_dead_nodes`, and `strip_asserts`, which sweeps in the same way."""

import pytest
import tensorflow as tf

from tests.support import judge, models
from tests.support.documents import by_id, edited, function, graph, node, placeholder
from tests.support.simplifying import after, built, checked_after, control_edges, names, ops, pruned

pytestmark = pytest.mark.slow

DEAD, STRIP = {"edit": "remove_dead_nodes"}, {"edit": "strip_asserts"}
v1 = tf.compat.v1


def traced(function):
    return tf.function(function, autograph=False)


def signatures(model):
    held = (function.signature for function in model.library.function)
    return sorted((len(s.input_arg), len(s.output_arg)) for s in held)


def test_what_nothing_reads_is_an_output_unless_outputs_are_declared():
    nodes = placeholder("x"), placeholder("unread"), node("y", "Sin", "x"), node("z", "Cos", "x")
    assert edited(graph(*nodes), DEAD) == edited(graph(*nodes))
    declared = graph(*nodes, results=[{"value": "y", "tfg.name": "out"}])
    assert list(by_id(edited(declared, DEAD)["graph"])) == ["x", "unread", "y"]


def test_an_initialiser_stays_beside_declared_outputs():
    def build(x):
        y = x * tf.Variable(2.0, name="v")
        v1.global_variables_initializer()
        return y

    model = built(build, [4])
    model.node.add(name="r", op="_Retval", input=["y"], attr={"T": {"type": 1}, "index": {"i": 0}})
    new = names(after(model, DEAD))
    assert {"init", "v/Assign"} <= new
    assert "v/Read/ReadVariableOp" in names(model) - new


def test_edges_and_no_ops_that_order_nothing_go_and_leave_no_new_output():
    def build(x):
        with tf.control_dependencies([tf.group(tf.abs(x), tf.constant(1))]):
            return tf.sin(x)

    assert names(checked_after(built(build, [4]), DEAD)) == {"x0", "Sin", "y"}


def test_a_target_keeps_what_it_groups():
    model = built(lambda x: (tf.group(tf.abs(x), name="run"), x)[1], [4])
    assert control_edges(after(model, DEAD)) == [("Abs", "run")]


def test_the_order_of_a_write_and_a_read_outlives_the_nodes_between_them():
    def build(x):
        v = tf.Variable([1.0] * 4, name="v")
        write = v.assign_add(x, read_value=False, name="write")
        with tf.control_dependencies([write]):
            relay = tf.abs(x) + 1
        with tf.control_dependencies([tf.group(relay), write]):
            read = tf.raw_ops.ReadVariableOp(resource=v.handle, dtype=tf.float32, name="read")
        with tf.control_dependencies([write]):
            return tf.sin(read)

    new = checked_after(built(build, [4]), DEAD, first=["v/Assign"])
    assert control_edges(new) == [("write", "read")]
    assert "Abs" not in ops(new)


def test_an_order_that_passes_through_an_arg_stays():
    @traced
    def read_after(token, v):
        with tf.control_dependencies([token]):
            return tf.sin(v)

    def build(x, write):
        v = tf.Variable([1.0] * 4, name="v", trainable=False)
        return read_after(v.assign_add(x) if write else tf.abs(x), x)

    assert control_edges(after(built(lambda x: build(x, True), [4]), DEAD))
    assert not control_edges(after(built(lambda x: build(x, False), [4]), DEAD))


@pytest.mark.parametrize("sign", [1, -1])
def test_pivots_stay_and_edges_after_the_merge_go(sign):
    def build(x):
        with models.v1_control_flow():
            y = v1.cond(x[0] > 0, lambda: tf.constant(1.0), lambda: tf.constant(2.0))
        with tf.control_dependencies([y]):
            late = tf.sin(x)
        return late + models.v1_loop(x) + y

    model = built(build, [4])
    new = checked_after(model, DEAD, feeds={"x0:0": sign * models.X})
    assert set(control_edges(model)) - set(control_edges(new)) == {("cond/Merge", "Sin")}


def test_unused_args_and_results_go_through_nested_calls():
    inner = traced(lambda a, b: (tf.sin(a), tf.cos(b)))
    outer = traced(lambda a, b: inner(a, tf.exp(b)))
    new = checked_after(built(lambda x, z: outer(x, tf.abs(z))[0], [4], [4]), DEAD)
    assert signatures(new) == [(1, 1), (1, 1)]
    assert names(new) == {"x0", "x1", "PartitionedCall", "y"}
    assert not {"Cos", "Exp"} & set(ops(new))


def test_a_shared_function_keeps_what_any_caller_reads():
    f = traced(lambda a, b, c: (tf.sin(a), tf.cos(b), tf.exp(c)))
    new = checked_after(built(lambda x: f(x, x, x)[0] + f(x, -x, x)[2], [4]), DEAD)
    assert signatures(new) == [(2, 2)]


@pytest.mark.parametrize("sign", [1, -1])
def test_both_branches_lose_the_same(sign):
    def build(x, z):
        return tf.cond(x[0] > 0, lambda: (x * 2, z * 2), lambda: (-x, -z))[0]

    feeds = {"x0:0": sign * models.X, "x1:0": models.X}
    assert (
        signatures(checked_after(pruned(built(build, [4], [4])), DEAD, feeds=feeds)) == [(1, 1)] * 2
    )


def test_loop_variables_that_only_feed_each_other_go():
    def build(x):
        def body(i, y, feeds_y, a, b):
            return i + 1, y + feeds_y, feeds_y * 2, tf.cos(b), tf.cos(a)

        return tf.while_loop(lambda i, *_: i < 3, body, (0, x, x, x, x))[1]

    new = checked_after(pruned(built(build, [4])), DEAD)
    assert signatures(new) == [(3, 1), (3, 3)]
    assert "Cos" not in ops(new)


def test_a_loop_whose_outputs_are_unread_still_writes():
    def build(x):
        v = tf.Variable([1.0] * 4, name="v")

        @traced
        def add_thrice(x):
            tf.while_loop(lambda i: i < 3, lambda i: (v.assign_add(x), i + 1)[1:], (0,))
            return v.read_value()

        return add_thrice(x)

    new = checked_after(built(build, [4]), DEAD, first=["v/Assign"])
    assert ops(new)["AssignAddVariableOp"] == 1


def test_a_library_keeps_its_signatures():
    f = function("f", node("n", "Neg", "x"), node("dead", "Sin", "u"), returns="n", args="xu")
    [new] = edited({"ir_version": 1, "kind": "function_def", "functions": [f]}, DEAD)["functions"]
    assert (len(new["args"]), list(by_id(new))) == (2, ["n"])


def guarded(x):
    with tf.control_dependencies([tf.debugging.assert_positive(x)]):
        return tf.sin(x)


def in_a_loop(x):
    return tf.while_loop(lambda i, y: i < 1, lambda i, y: (i + 1, guarded(y)), (0, x))[1]


def in_v1(build):
    def wrapped(x):
        with models.v1_control_flow():
            return build(x)

    return wrapped


@pytest.mark.parametrize(
    "build", [guarded, traced(guarded), in_a_loop, in_v1(guarded), in_v1(in_a_loop)]
)
def test_assertions_go_only_on_request(build):
    model, bad = built(build, [4]), {"x0:0": models.X}
    assert "assertion failed" in judge.refusal(after(model, DEAD), ["y:0"], bad)
    new = checked_after(model, STRIP, feeds={"x0:0": abs(models.X)})
    assert "Assert" not in ops(new)
    assert judge.refusal(new, ["y:0"], bad) is None


@pytest.mark.parametrize("build", [guarded, traced(guarded)])
def test_the_condition_and_the_cond_around_an_assertion_go_too(build):
    new = after(pruned(built(build, [4])), DEAD, STRIP)
    assert set(ops(new)) <= {"Placeholder", "Sin", "Identity", "StatefulPartitionedCall"}


def test_an_assertion_hands_on_the_order_of_a_write():
    def build(x):
        v = tf.Variable([1.0] * 4, name="v")
        with tf.control_dependencies([v.assign_add(x, read_value=False, name="write")]):
            check = tf.Assert(x[0] > -5, [1])
        with tf.control_dependencies([check]):
            return tf.raw_ops.ReadVariableOp(resource=v.handle, dtype=tf.float32, name="read")

    new = checked_after(pruned(built(build, [4]), "v/Assign"), STRIP, first=["v/Assign"])
    assert control_edges(new) == [("write", "read")]
