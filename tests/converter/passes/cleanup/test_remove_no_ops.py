import functools

import numpy as np
import pytest
import tensorflow as tf

from tests.support import models
from tests.support.simplifying import after, built, checked_after, control_edges, names, ops, pruned

raw = tf.raw_ops
EDIT = "remove_no_ops"
EDGE_VALUES = np.float32([[[-0.0, 1e-42, np.inf], [np.nan, 7, -1]]] * 2)

EXACT = {
    "identities": lambda x: tf.stop_gradient(tf.identity(raw.PreventGradient(input=x))),
    "identity_n": lambda x: tf.identity_n([x, tf.sin(x)])[0],
    "custom gradient": tf.custom_gradient(lambda x: (x, lambda dy: 2 * dy)),
    "snapshot": lambda x: raw.Snapshot(input=x),
    "cast": lambda x: raw.Cast(x=x, DstT=tf.float32),
    "bitcast": lambda x: tf.bitcast(x, tf.float32),
    "reshape": lambda x: tf.reshape(x, [-1, 2, 3]),
    "reshape to its own shape": lambda x: tf.reshape(x, tf.shape(x)),
    "there and back": lambda x: tf.reshape(tf.reshape(x, [-1]), [-1, 2, 3]),
    "expand and squeeze": lambda x: tf.squeeze(tf.expand_dims(x, 1), [1]),
    "transpose": lambda x: tf.transpose(x, [0, 1, 2]),
    "transpose undone": lambda x: tf.transpose(tf.transpose(x, [1, 2, 0]), [2, 0, 1]),
    "tile": lambda x: tf.tile(x, [1, 1, 1]),
    "pad": lambda x: tf.pad(x, [[0, 0]] * 3),
    "slice": lambda x: tf.slice(x, [0, 0, 0], [-1, 2, 3]),
    "strided slice": lambda x: x[:, :2],
    "split": lambda x: tf.split(x, 1)[0],
    "add_n": lambda x: raw.AddN(inputs=[x]),
    "double negation": lambda x: tf.negative(-x),
    "ensure shape": lambda x: tf.ensure_shape(x, [None, 2, None]),
}
INEXACT = {
    "times zero": lambda x: x * 0,
    "times one": lambda x: x * 1,
    "plus zero": lambda x: x + 0.0,
    "double reciprocal": lambda x: tf.math.reciprocal(tf.math.reciprocal(x)),
    "cast and back": lambda x: tf.cast(tf.cast(x, tf.float16), tf.float32),
    "reshape": lambda x: tf.reshape(x, [-1, 3, 2]),
    "transpose twice": lambda x: tf.transpose(tf.transpose(x, [1, 2, 0]), [1, 2, 0]),
    "reversal": lambda x: x[:, ::-1],
    "unproved shape": lambda x: tf.ensure_shape(x, [2, 2, 3]),
    "check": lambda x: tf.debugging.check_numerics(tf.zeros_like(x), "bad"),
}


@pytest.mark.parametrize("name", EXACT)
def test_what_is_exact_goes_with_all_that_only_it_read(name):
    model = pruned(built(EXACT[name], [None, 2, 3]))
    new = checked_after(model, EDIT, feeds={"x0:0": EDGE_VALUES})
    assert names(new) == {"x0", "y"}


def test_all_of_it_goes_inside_a_function_too():
    def chain(x):
        return functools.reduce(lambda y, step: step(y), EXACT.values(), x)

    model = built(tf.function(chain, autograph=False), [None, 2, 3])
    [function] = checked_after(model, EDIT).library.function
    assert list(function.node_def) == []


@pytest.mark.parametrize("name", INEXACT)
def test_what_is_not_exact_stays(name):
    model = built(INEXACT[name], [None, 2, 3])
    new = checked_after(model, EDIT, feeds={"x0:0": EDGE_VALUES})
    assert set(ops(model) - ops(new)) <= {"Identity"}


def test_a_reshape_of_a_reshape_reads_the_first_input():
    model = built(lambda x: tf.reshape(tf.expand_dims(tf.reshape(x, [-1]), 0), [3, -1]), None)
    new = checked_after(model, EDIT, feeds={"x0:0": EDGE_VALUES})
    assert ops(new) == {"Placeholder": 1, "Const": 1, "Reshape": 1, "Identity": 1}


def test_a_stale_record_proves_nothing():
    model = built(lambda x: tf.reshape(tf.sin(x), [2, 3]), None)
    [sine] = [node for node in model.node if node.op == "Sin"]
    sine.attr["_output_shapes"].list.shape.append(tf.TensorShape([2, 3]).as_proto())
    assert ops(after(model, EDIT))["Reshape"] == 1


def test_an_output_keeps_its_name():
    model = built(lambda x: raw.Cast(x=tf.sin(x), DstT=tf.float32, name="out"), [4])
    del model.node[-1]
    assert names(checked_after(model, EDIT, fetches=["out:0"])) == {"x0", "Sin", "out"}


def test_a_copy_of_a_ref_variable_stays():
    def build(x):
        v = tf.compat.v1.Variable([1.0] * 4, name="v", use_resource=False)
        copies = [raw.Snapshot(input=tf.identity(v)), tf.negative(-v)]
        with tf.control_dependencies(copies):
            write = v.assign_add(x)
        with tf.control_dependencies([write]):
            return tf.stack(copies)

    new = checked_after(built(build, [4]), EDIT, first=["v/Assign"])
    assert (ops(new)["Snapshot"], ops(new)["Neg"]) == (1, 2)


def test_an_assertion_before_a_dropped_operand_still_runs():
    def build(x):
        with tf.control_dependencies([tf.Assert(x[0] > 0, [1])]):
            shape = tf.constant([4])
        return tf.sin(tf.reshape(x, shape))

    new = checked_after(built(build, [4]), EDIT, feeds={"x0:0": models.X})
    assert "Reshape" not in ops(new)
    assert control_edges(new) == [("Assert/Assert", "Sin")]


def test_a_symbolic_gradient_still_stops():
    model = built(tf.function(lambda x: x * tf.stop_gradient(x)), [4])
    floats = {"list": {"type": [tf.float32.as_datatype_enum]}}
    attrs = {"f": {"func": {"name": model.library.function[0].signature.name}}, "Tout": floats}
    attrs["Tin"] = {"list": {"type": floats["list"]["type"] * 2}}
    assert "StopGradient" not in ops(after(model, EDIT))
    model.node.add(name="dx", op="SymbolicGradient", input=["x0", "x0"], attr=attrs)
    assert "StopGradient" in ops(checked_after(model, EDIT, fetches=["dx:0"]))


@pytest.mark.parametrize(
    ("build", "shape", "fed"),
    [
        (lambda x: tf.reshape(x, [tf.shape(x)[0], -1, 2]), [None, None, 2], (0, 0, 2)),
        (lambda x: tf.reshape(x, [tf.shape(x)[0] * 3, -1]), [None, 3, 2], (0, 3, 2)),
        (lambda x: tf.reshape(tf.reshape(x, [-1, 2]), [tf.shape(x)[0], -1]), [None, 6], (0, 6)),
    ],
    ids=["same_rank", "multiple", "two_reshapes"],
)
def test_a_reshape_of_an_empty_tensor_keeps_its_shape(build, shape, fed):
    checked_after(built(build, shape), "simplify", feeds={"x0:0": np.zeros(fed, np.float32)})
