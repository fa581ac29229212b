"""Scatters, segments, counts and sparse tensors."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support.onnx_judge import check

pytestmark = pytest.mark.slow
raw = tf.raw_ops
X = np.random.default_rng(0).integers(-9, 9, (5, 3))
DTYPES = ["float32", "float64", "float16", "int32", "int64"]


def ints(*values):
    return np.array(values, "int32")


@pytest.mark.parametrize("dtype", DTYPES)
def test_scatters_combine_the_updates_to_one_place(dtype):
    def scatters(x, at, rows):
        ways = (
            raw.TensorScatterAdd,
            raw.TensorScatterSub,
            raw.TensorScatterMax,
            raw.TensorScatterMin,
        )
        return [
            [scatter(tensor=x, indices=at[:, :1], updates=rows) for scatter in ways],
            raw.ScatterNd(indices=at, updates=rows[:, 0], shape=tf.shape(x)),
            raw.ScatterNdNonAliasingAdd(input=x, indices=at, updates=rows[:, 2]),
            raw.TensorScatterUpdate(tensor=x, indices=at, updates=rows[:, 1]),
        ]

    x, at = X.astype(dtype), ints([4, 0], [1, 2], [4, 1])
    shapes = [[None, 3], [None, 2], [None, 3]]
    check(scatters, x, at, x[:3], shapes=shapes, others=[[x, at[:0], x[:0]]])


def test_scatters_of_booleans():
    def scatters(x):
        at = [[1], [1], [0]]
        return [tf.scatter_nd(at, x[:3], [2, 3]), tf.tensor_scatter_nd_update(x, [[2]], x[:1])]

    check(scatters, X > 0)


def test_slice_update_stitch_and_inverse_permutation():
    def written(x, order):
        return [
            raw.TensorStridedSliceUpdate(
                input=x, begin=[4, 1], end=[0, 2], strides=[-2, 1], value=x[:2, :1]
            ),
            tf.dynamic_stitch([order, 1], [x, x[0]]),
            raw.ParallelDynamicStitch(indices=[order], data=[x]),
            raw.InvertPermutation(x=order),
        ]

    check(written, X, ints(3, 0, 4, 2, 1), ops="DynamicStitch")


@pytest.mark.parametrize("dtype", DTYPES)
def test_segments_with_gaps(dtype):
    def segments(x, ids):
        hows = ("sum", "prod", "max", "min", "mean")
        return [
            [getattr(tf.math, f"segment_{how}")(x, ids) for how in hows],
            [getattr(tf.math, f"unsorted_segment_{how}")(x, 2 - ids, 4) for how in hows[:4]],
        ]

    x, ids = X.astype(dtype), ints(0, 0, 2, 2, 3)
    ops = "SegmentSum SegmentProd SegmentMax SegmentMin SegmentMean "
    ops += "UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin"
    check(segments, x, ids, others=[[x[:0], ids[:0]]], ops=ops)


def test_segment_ids_of_any_rank():
    def sums(x, ids):
        return tf.math.unsorted_segment_sum(x, ids, 3)

    check(sums, X, X % 3)
    check(sums, X, X % 3, shapes=[None, None], others=[[X, X[:, 0] % 3], [X, 1], [X[0, 0], 2]])


def test_the_largest_of_a_segment_with_nan_and_infinity():
    def extremes(x):
        ids = [0, 0, 1, 1, 2, 3]
        return [tf.math.segment_max(x, ids), tf.math.unsorted_segment_min(x, ids, 4)]

    check(extremes, np.float32([1, np.nan, np.nan, 1, -np.inf, np.inf]))


def test_sparse_segments():
    def segments(x, at, ids):
        ops = tf.sparse.segment_sum, tf.sparse.segment_mean, tf.sparse.segment_sqrt_n
        return [op(x, at, ids, num_segments=count) for op in ops for count in (None, 5)]

    x = X.astype("float32")
    ops = "SparseSegmentSum SparseSegmentSumWithNumSegments SparseSegmentMean SparseSegmentSqrtN "
    ops += "SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments"
    check(segments, x, ints(4, 0, 4), ints(0, 2, 2), others=[[x, ints(), ints()]], ops=ops)


def test_counts():
    def counts(ids, weights):
        none = tf.zeros([0])
        return [
            [raw.Bincount(arr=ids, size=4, weights=w) for w in (weights, none)],
            [raw.DenseBincount(input=ids, size=4, weights=w) for w in (weights, none)],
            raw.DenseBincount(input=ids[0], size=9, weights=none, binary_output=True),
            tf.histogram_fixed_width(weights, [-3.0, 6.0], 3),
            tf.histogram_fixed_width(ids, [1, 8], 4),
        ]

    ids, weights = np.abs(X).astype("int32"), X.astype("float32")
    check(counts, ids, weights, others=[[ids[:1, :0], weights[:1, :0]]], ops="HistogramFixedWidth")


def test_sparse_tensors():
    def sparse(at, values, x):
        held = tf.SparseTensor(at, values, [5, 3])
        filled, is_empty = tf.sparse.fill_empty_rows(held, 7.0)
        return [
            tf.sparse.to_dense(held, -1.0),
            tf.sparse.to_dense(tf.sparse.reshape(held, [3, -1, 1])),
            tf.sparse.add(held, x),
            tf.sparse.sparse_dense_matmul(held, x, adjoint_a=True),
            tf.sparse.sparse_dense_matmul(held, x, adjoint_b=True),
            [filled.indices, filled.values, is_empty],
        ]

    at, values, x = np.array([[1, 0], [1, 2], [3, 1]]), np.float32([2, 3, 4]), X.astype("float32")
    shapes = [[None, 2], [None], [5, 3]]
    ops = "SparseToDense SparseReshape SparseTensorDenseAdd SparseTensorDenseMatMul "
    ops += "SparseFillEmptyRows"
    check(sparse, at, values, x, shapes=shapes, others=[[at[:0], values[:0], x]], ops=ops)
