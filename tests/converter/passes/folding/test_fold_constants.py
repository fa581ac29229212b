"""What `fold_constants` replaces, and what it leaves. test_kernels.py has the arithmetic."""

import tracemalloc

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import edit_document, export_model, import_model
from graphdef_ir.converter.analysis.evaluation import budget
from graphdef_ir.converter.analysis.evaluation.kernel import ANY
from graphdef_ir.converter.passes.folding.fold_constants import KEPT_DETACHED, KEPT_LARGE, KEPT_SLOW
from tests.support import judge
from tests.support.simplifying import after, built, checked_after, control_edges, names, ops, pruned

pytestmark = pytest.mark.slow

EDIT = "fold_constants"
raw = tf.raw_ops
WEIGHTS = np.random.default_rng(0).uniform(-1, 1, (256, 256)).astype(np.float32)


def fold(model):
    """The new GraphDef, and what was said."""
    result = edit_document(import_model(model.SerializeToString()), [{"edit": EDIT}])
    return judge.parse(export_model(result.document).model), [c.message for c in result.changes]


@pytest.mark.parametrize("size", [3, 700])
@pytest.mark.parametrize("dtype", ANY)
def test_a_result_is_stored_bit_for_bit(dtype, size):
    given = np.array([b"", b"\xff\0", b"a"], object) if dtype == "string" else np.array([1, 0, 99])
    if "float" in dtype or "complex" in dtype:
        given = np.array([-0.0, 1e-42, np.nan])
    given = np.resize(given, (2, size)).astype(tf.as_dtype(dtype).as_numpy_dtype)
    new = checked_after(built(lambda: raw.Transpose(x=given, perm=[1, 0])), EDIT)
    assert set(ops(new)) == {"Const"}


def test_the_output_keeps_its_name_and_what_only_it_read_goes():
    new = checked_after(built(lambda: tf.constant(-7) // 2 + tf.range(3)), EDIT)
    assert names(new) == {"y"}


def test_known_sizes_fold_and_an_open_one_stays():
    def build(x):
        return tf.stack([raw.Shape(input=x)[1] * 2, raw.Rank(input=x), raw.Shape(input=x)[0]])

    new = checked_after(built(build, [None, 5]), EDIT)
    assert ops(new).keys().isdisjoint(["Mul", "Rank"])
    assert ops(new)["Shape"] == 1


def test_a_recorded_shape_is_not_believed():
    model = built(lambda x: raw.Shape(input=tf.sin(x)), None)
    [sine] = [node for node in model.node if node.op == "Sin"]
    sine.attr["_output_shapes"].list.shape.append(tf.TensorShape([2, 3]).as_proto())
    assert "Shape" in ops(checked_after(model, EDIT))


@pytest.mark.parametrize(("second", "folds"), [(2.0, True), (3.0, False)])
def test_an_arg_folds_if_every_caller_passes_the_same(second, folds):
    scale = tf.function(lambda x, factor: x * -factor, [tf.TensorSpec([2]), tf.TensorSpec([])])
    new = checked_after(built(lambda x: scale(x, 2.0) + scale(x, second), [2]), EDIT)
    assert ("Neg" not in ops(new)) == folds


def test_a_loop_variable_is_no_constant():
    def build(x):
        return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y - i), (0.0, x))[1]

    assert {"Less", "AddV2"} <= set(ops(checked_after(pruned(built(build, [2])), EDIT)))


def test_an_assertion_before_a_folded_node_still_runs():
    def build(x):
        with tf.control_dependencies([tf.Assert(x[0] < 2, [1])]):
            one = tf.constant(1.0)
        return x * tf.negative(one, name="minus")

    new = checked_after(built(build, [2]), EDIT)
    assert "Neg" not in ops(new)
    assert ("Assert/Assert", "minus") in control_edges(new)


UNSURE = {
    "FloorDiv": lambda: raw.FloorDiv(x=1, y=0),
    "Cast": lambda: raw.Cast(x=1e20, DstT=tf.int32),
    "Sum": lambda: raw.Sum(input=[0.1, 0.2, 0.3], axis=0),
    "Sqrt": lambda: raw.Sqrt(x=-1.0),
    "Exp": lambda: tf.floor(tf.exp(2.0)),
    "RandomUniform": lambda: -tf.random.uniform([2]),
    "PlaceholderWithDefault": lambda: -tf.compat.v1.placeholder_with_default(1.0, []),
}


@pytest.mark.parametrize("op", UNSURE)
def test_what_may_fail_or_vary_stays(op):
    assert op in ops(after(built(UNSURE[op]), EDIT))


GROWING = {
    "fill": lambda: raw.Fill(dims=[10**5] * 3, value=1.0),
    "range": lambda: tf.range(2**30),
    "tile": lambda: tf.tile(WEIGHTS, [2, 1]),
    "strings": lambda: tf.tile(["x" * 10**5], [10**5]),
    "dequantising": lambda: tf.cast(tf.constant((WEIGHTS > 0).astype(np.uint8)), tf.float32),
    "outer product": lambda: tf.constant(WEIGHTS[:, :1]) * WEIGHTS[0],
    "shared weights": lambda: [tf.negative(w := tf.constant(WEIGHTS)), tf.square(w)][0],
}


@pytest.mark.parametrize("name", GROWING)
def test_what_would_be_much_larger_stays_and_is_reported(name):
    model = built(GROWING[name])
    new, said = fold(model)
    assert new.ByteSize() <= model.ByteSize()
    assert KEPT_LARGE in said


def test_large_weights_fold_where_they_replace_as_much():
    new = checked_after(built(lambda: tf.transpose(WEIGHTS) * 2), EDIT)
    assert names(new) == {"y"}


def test_many_small_results_add_a_mebibyte_at_most():
    model = built(lambda: tf.concat([tf.range(10_000 + i) for i in range(60)], 0))
    new, _ = fold(model)
    assert 2**19 < new.ByteSize() - model.ByteSize() <= 2**20
    judge.assert_same(fold(new)[0].SerializeToString(), new)


def chain(length):
    def build():
        y = tf.constant(WEIGHTS)
        for _ in range(length):
            y = -y
        return y + tf.cast(tf.constant(1) + 2, tf.float32)

    return built(build)


@pytest.mark.parametrize("edit", [EDIT, "simplify"])
def test_it_stops_in_time_and_says_so(edit, monkeypatch):
    monkeypatch.setattr(budget, "_BYTES", 0)
    model = chain(50)
    skip = {"skip": ["remove_no_ops"]} if edit == "simplify" else {}
    result = edit_document(import_model(model.SerializeToString()), [{"edit": edit, **skip}])
    left = ops(judge.parse(export_model(result.document).model))
    assert (left["Neg"], left["Cast"]) == (50 - 32, 0)
    assert any(KEPT_SLOW in change.message for change in result.changes)


def test_the_steps_of_a_chain_do_not_stay_in_memory():
    document = import_model(chain(100).SerializeToString())
    tracemalloc.start()
    result = edit_document(document, [{"edit": EDIT}])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(result.document.graph.nodes) == 1
    assert peak < 25 * WEIGHTS.nbytes


@pytest.mark.parametrize("edit", [EDIT, "fold_batch_norms", "simplify"])
def test_a_detached_tensor_takes_weights_or_is_reported(edit):
    model = built(lambda x: (x @ tf.transpose(WEIGHTS)) * WEIGHTS[0], [1, 256]).SerializeToString()
    document, edits = import_model(model, weights="detach"), [{"edit": edit}]

    without = edit_document(document, edits)
    assert any(KEPT_DETACHED in change.message for change in without.changes)
    assert "Transpose" in ops(judge.parse(export_model(without.document, weights=model).model))

    given = edit_document(document, edits, weights=model)
    assert not any(KEPT_DETACHED in change.message for change in given.changes)
    inline = edit_document(import_model(model), edits).document
    assert export_model(given.document, weights=model).model == export_model(inline).model
    assert "Transpose" not in ops(judge.parse(export_model(inline).model))
