"""Symbols, and the elements of the small tensors that compute shapes."""

import itertools
import random

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir.converter.analysis.shapes.registry import EVALUATORS
from tests.support import judge
from tests.support.inferred import Inferred, traced

pytestmark = pytest.mark.slow

v1, raw = tf.compat.v1, tf.raw_ops


def size(x, axis=0):
    return raw.Shape(input=x)[axis]


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: tf.reshape(x, [size(x), -1]), ["x.0", "x.1*6"]),
        (lambda x: tf.reshape(x, [-1, size(x, 1), 3, 2]), ["x.0", "x.1", 3, 2]),
        (lambda x: tf.reshape(x, [-1, 6]), ["x.0*x.1", 6]),
        (lambda x: tf.reshape(tf.reshape(x, [-1, 3]), [size(x), -1, 6]), ["x.0", "x.1", 6]),
        (lambda x: tf.reshape(x, [tf.reduce_prod(tf.shape(x)[:2]), -1]), ["x.0*x.1", 6]),
        (lambda x: tf.reshape(x, [-1, 4]), ["Reshape.0", 4]),
        (lambda x: tf.zeros([tf.size(x) // size(x, 1), size(x) * 2]), ["x.0*6", "x.0*2"]),
        (lambda x: tf.fill([size(x) + 1, size(x) - size(x)], 0.0), ["Fill.0", 0]),
        (lambda x: tf.concat([x, x], 0), ["x.0*2", "x.1", 6]),
        (lambda x: tf.split(tf.tile(x, [2, 1, 1]), 2)[1], ["x.0", "x.1", 6]),
        (lambda x: x[::-1, None, ..., 1::2], ["x.0", 1, "x.1", 3]),
        (lambda x: x[1:, : size(x, 1)], ["strided_slice_1.0", "x.1", 6]),
        (lambda x: tf.range(size(x)), ["x.0"]),
        (lambda x: tf.tensordot(x, tf.ones([6, 4]), 1), ["x.0", "x.1", 4]),
        (lambda x: tf.ones([tf.cast(tf.cast(size(x, 2), tf.float32) * 1.5, tf.int32)]), [9]),
        (lambda x: x + tf.transpose(x, [1, 0, 2]), ["add.0", "add.1", 6]),
        (lambda x: x + x[:, :, :1], ["x.0", "x.1", 6]),
    ],
)
def test_what_follows_from_a_batch_and_a_length(function, expected):
    inferred = traced(function, [None, None, 6], no_empty_axes=True)
    assert (inferred.dims("y"), inferred.faults) == (expected, [])


def test_passes_get_no_symbol_that_an_empty_tensor_would_contradict():
    def flatten(x):
        return tf.reshape(x, [size(x), -1])

    assert flatten(tf.zeros([0, 0, 6])).shape == (0, 6)
    assert traced(flatten, [None, None, 6]).dims("y") == ["x.0", "Reshape.1"]


def test_an_unknown_element_is_not_solved_for_beside_a_size_that_may_be_zero():
    def reshape(first):
        return lambda x: tf.reshape(x, [first(x), v1.placeholder(tf.int32, [])])

    assert traced(reshape(size), [None, 6]).dims("y") == ["x.0", "Reshape.1"]
    assert traced(reshape(lambda x: 2), [None, 6]).dims("y") == [2, "x.0*3"]


def test_given_inputs_replace_the_declared_shape():
    inferred = traced(lambda x: tf.reshape(x, [size(x), -1]), [1, 2, 3], inputs={"x": [-1, 4, 3]})
    assert inferred.dims("y") == ["x.0", 12]


def test_what_can_be_fed_has_no_known_value():
    def model(source):
        inferred = traced(lambda: tf.fill(source([2, 3]), 1.0))
        return inferred.dims("y"), inferred.shapes.constant(inferred.value("y")) is None

    assert model(tf.constant) == ([2, 3], False)
    assert model(lambda held: v1.placeholder_with_default(held, [2])) == (
        ["Fill.0", "Fill.1"],
        True,
    )


def test_a_signature_may_feed_a_constant_with_any_shape_that_it_states():
    with tf.Graph().as_default():
        sizes = tf.constant([2, 3], name="sizes")
        tf.fill(sizes, 1.0, name="y")
        meta, fed = v1.train.export_meta_graph(), v1.saved_model.build_tensor_info(sizes)
    assert Inferred(meta).dims("y") == [2, 3]
    info = meta.signature_def["s"].inputs["sizes"]
    info.CopyFrom(fed)
    inferred = Inferred(meta, use_recorded=False)
    assert inferred.dims("y") == ["y.0", "y.1"]
    assert inferred.shapes.constant(inferred.value("sizes")) is None
    info.tensor_shape.dim[0].size = -1
    assert Inferred(meta, use_recorded=False).dims("y") is None


def test_a_sum_that_overflows_is_not_known():
    def total(dtype):
        inferred = traced(lambda: tf.constant(2**31 - 1, dtype) + 1)
        return inferred.shapes.constant(inferred.value("y"))

    assert (total(tf.int32), total(tf.int64)) == (None, 2**31)


def computations(numbers):
    """Tensors of every op that has an evaluator."""
    a, b = (tf.constant(numbers.integers(-9, 9, [2, 3]), tf.int32) for _ in range(2))
    b = b * 2 + 1
    f, g = (tf.constant(numbers.uniform(-9, 9, [2, 3]), tf.float32) for _ in range(2))
    p, q = a < b, a > 0
    for op in ["Add", "AddV2", "Sub", "Mul", "Maximum", "Minimum"]:
        yield from (getattr(raw, op)(x=x, y=y) for x, y in [(a, b[0]), (f, g)])
    for op in [
        "Div",
        "TruncateDiv",
        "FloorDiv",
        "FloorMod",
        "Mod",
        "TruncateMod",
        "Less",
        "Greater",
    ]:
        yield getattr(raw, op)(x=a, y=b)
    for op in ["Equal", "NotEqual", "LessEqual", "GreaterEqual"]:
        yield getattr(raw, op)(x=a // 4, y=b // 8)
    for op, axis in itertools.product(
        ["Prod", "Sum", "Max", "Min", "All", "Any"], [0, -1, [0, 1], []]
    ):
        yield getattr(raw, op)(input=p if op[0] == "A" else a, axis=tf.constant(axis, tf.int32))
    yield from (op(x) for op in (tf.negative, tf.abs, tf.square) for x in (a, f))
    yield from (f / g, tf.floor(f), tf.math.ceil(tf.abs(f)), p & q, p | q, ~p)
    yield from (tf.where(p, a, b[0]), v1.where(q, a, b))
    yield from (tf.cast(x, t) for x in (a, f, p) for t in (tf.int64, tf.float64, tf.bool))
    yield from (tf.gather(a, [2, 0], axis=1), raw.Gather(params=a, indices=1))
    yield from (tf.slice(a, [1, 1], [1, -1]), a[::-1, None, -2], a[1, 2], tf.transpose(a))
    yield from (*tf.split(a, [1, -1], 1), *tf.split(a, 3, -1), *tf.unstack(a, axis=1))
    yield from (*tf.unstack(a[0]), tf.reverse(a, [-1]), tf.tile(a, [2, 1]))
    yield from (tf.broadcast_to(a[0], [2, 3]), tf.fill([2], a[0, 0]), tf.pad(a, [[1, 0], [0, 2]]))
    yield from (tf.stack([a, b], -1), tf.concat([a, b], 1), raw.Concat(concat_dim=0, values=[a, b]))
    yield from (tf.range(12, a[0, 0], -2), tf.math.invert_permutation([2, 0, 1]))
    yield from raw.ListDiff(x=a[0], y=a[0, 1:2])
    yield from raw.BroadcastGradientArgs(s0=[2, 1, 1], s1=[1, 3])
    yield from tf.dynamic_partition(a[0], [1, 0, 1], 2)
    yield tf.dynamic_stitch([[0, 2, 1], 1], [a[0], b[0, 0]])


@pytest.mark.parametrize("seed", range(3))
def test_known_elements_are_those_that_tensorflow_computes(seed):
    with tf.Graph().as_default() as graph:
        names = [tensor.name for tensor in computations(np.random.default_rng(seed))]
    assert {op.type for op in graph.get_operations()} >= set(EVALUATORS)
    inferred = Inferred(graph.as_graph_def())
    assert not inferred.shapes.malformed
    for name, real in zip(names, judge.run(graph.as_graph_def(), names), strict=True):
        ours = inferred.shapes.constant(inferred.value(name))
        assert ours is not None, name
        np.testing.assert_array_equal(ours, real, name, strict=True)


def test_strided_slices_of_every_kind():
    choice = random.Random(0).choice
    ends = [None, -7, -2, -1, 0, 1, 2, 7]

    def key():
        span = slice(choice(ends), choice(ends), choice([None, 1, 2, -1, -3]))
        return choice([span, span, None, choice([-2, 0, 1])])

    array = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    keys = [[key() for _ in range(choice([1, 2, 3]))] for _ in range(150)]
    for each in keys[::2]:
        each.insert(choice(range(4)), ...)
    with tf.Graph().as_default() as graph:
        names = [tf.constant(array)[tuple(each)].name for each in keys]
    inferred = Inferred(graph.as_graph_def())
    for name, each in zip(names, keys, strict=True):
        ours = inferred.shapes.constant(inferred.value(name))
        np.testing.assert_array_equal(ours, array[tuple(each)], str(each), strict=True)


@pytest.mark.parametrize(("op", "function"), [("Unique", tf.unique), ("Where", tf.where)])
def test_nodes_that_are_alike_have_sizes_of_their_own(op, function):
    def twice(x, other):
        function(x)
        function(other)
        return x

    inferred = traced(twice, [4], [4])
    assert [inferred.dims(id)[0] for id in (op, f"{op}_1")] == [f"{op}.0", f"{op}_1.0"]
