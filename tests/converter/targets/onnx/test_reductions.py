"""Reductions, cumulative ops and matrix products, as TensorFlow computes them."""

from itertools import product

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError
from tests.support.onnx_judge import check, op_types

pytestmark = pytest.mark.slow
raw = tf.raw_ops
AXES = [[], 0, -1, [0, -1], [2, 1, 0]]


def numbers(dtype, shape=(2, 3, 10)):
    """Integers reach the ends of their range."""
    random = np.random.default_rng(0)
    if "int" in dtype:
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    return (
        random.random(shape) < 0.7 if dtype == "bool" else random.normal(size=shape).astype(dtype)
    )


def empties(x):
    return [[x[:0]], [x[:, :, :0]]]


def reductions(ops, axes=AXES):
    def function(x):
        cases = product(ops.split(), enumerate(axes))
        return [
            getattr(raw, op)(input=x, axis=tf.constant(axis, "int32"), keep_dims=index % 2 == 1)
            for op, (index, axis) in cases
        ]

    return function


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats(dtype):
    x, odd = numbers(dtype), numbers(dtype)
    odd[0, 0, 0], odd[1, 1, 9], odd[1, 2, :2] = np.nan, np.nan, [np.inf, -np.inf]
    check(reductions("Sum Mean Prod Max Min"), x, others=[[odd], *empties(x)])
    check(reductions("EuclideanNorm", AXES[1:]), x, others=empties(x))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "uint32", "int64"])
def test_integers_are_exact(dtype):
    x = numbers(dtype) | 1
    small = (x % 2**33 if dtype == "int64" else x // 3).astype(dtype)
    check(reductions("Sum Mean Prod Max Min"), x, others=[[small], *empties(x)])


def test_bools():
    x = numbers("bool")
    check(reductions("Any All"), x, others=empties(x))
    counted = check(lambda x: tf.reduce_sum(tf.cast(x, "int64"), -1), x)
    assert op_types(counted) == ["Cast", "ReduceSum"]


def test_axes_and_ranks_that_are_known_only_at_run_time():
    def function(x, axes):
        return [f(x, axes) for f in (tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_prod)]

    x = numbers("float32")
    others = [[x, np.int32([])], [x[:0], np.int32([-1])]]
    check(function, x, np.int32([0, -1]), shapes=[[None] * 3, [None]], others=others)
    check(lambda x: function(x, None) + function(x, -1), x, shapes=[None], others=[[x[0]]])


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64", "uint8", "bool"])
def test_argmax_takes_the_first_of_equals_and_passes_over_nan(dtype):
    def function(x):
        return [
            [op(input=x, dimension=axis, output_type=kind) for op in (raw.ArgMax, raw.ArgMin)]
            for axis, kind in [(1, tf.int32), (-1, tf.int64)]
        ]

    x = np.tile(numbers(dtype), 2)
    if "float" in dtype:
        x[0, 0, 0] = x[1, 1, 3] = x[1, 2] = np.nan
    check(function, x, others=[[x[:0]]])


@pytest.mark.parametrize("dtype", ["float32", "int8", "int64"])
def test_cumulative_ops(dtype):
    def function(x):
        ops = [raw.Cumsum, raw.Cumprod] + [raw.CumulativeLogsumexp] * (dtype == "float32")
        forms = [(0, False, False), (-1, True, False), (1, False, True), (-1, True, True)]
        return [op(x=x, axis=a, exclusive=e, reverse=r) for op in ops for a, e, r in forms]

    x = numbers(dtype)
    check(function, x, others=empties(x))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32", "int64"])
def test_matrix_products(dtype):
    def function(x, y):
        return [
            raw.MatMul(a=x[0], b=y[0], transpose_b=True),
            raw.MatMul(a=x[0], b=y[0], transpose_a=True),
            raw.BatchMatMul(x=x, y=y, adj_y=True),
            raw.BatchMatMulV2(x=x, y=y[0], adj_x=True),
            raw.BatchMatMulV3(x=x[:, None], y=y, Tout=dtype, adj_y=True)
            if dtype != "float16"
            else x,
            raw.Einsum(inputs=[x, y], equation="bij,bkj->bik"),
            [raw.SparseMatMul(a=x[0], b=y[0], transpose_a=True)] if dtype == "float32" else [],
        ]

    x = numbers(dtype)
    check(function, x, x[::-1], others=[[x[:, :0]] * 2, [x[:, :, :0]] * 2])


def test_einsum():
    def function(x, y):
        two = ["...ij,...jk->...ik", "aAb,bB->BAa", "...j,kj->...k", "ijk,lm->", "i...,...->i..."]
        two += ["abc,bc->a", "abb,bb->ab", "abc,de->eacbd"]
        one = ["ii->i", "ii->", "ij->ji", "...i->..."]
        both = [raw.Einsum(inputs=[x, y], equation=equation) for equation in two]
        return both, [raw.Einsum(inputs=[y], equation=equation) for equation in one]

    x, y = numbers("float32", (2, 3, 3)), numbers("float32", (3, 3))
    check(function, x, y, others=[[x[:0], y]])
    with pytest.raises(InvalidError, match="no label twice"):
        check(lambda x: raw.Einsum(inputs=[x], equation="ij->iij"), y)
