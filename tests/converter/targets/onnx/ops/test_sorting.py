"""Ranking, searching and finding distinct values."""

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError
from tests.support.onnx_judge import check

raw = tf.raw_ops
X = np.random.default_rng(0).integers(0, 5, (3, 7))


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32", "int64", "uint8"])
def test_ties_rank_by_their_place(dtype):
    def ranked(x, k):
        nth = [raw.NthElement(input=x, n=k, reverse=reverse) for reverse in (False, True)]
        return [tf.math.top_k(x, k), tf.math.top_k(x, 7), tf.sort(x, 0), tf.argsort(x), nth]

    x = X.astype(dtype)
    check(ranked, x, np.int32(3), others=[[x[:0], np.int32(2)], [x, np.int32(0)]], ops="TopKV2")


def test_unsorted_top_k_needs_force_unless_its_order_is_known():
    x = X.astype("float32")
    check(lambda x: [tf.math.top_k(x, k, sorted=False) for k in (1, 7)], x, shapes=[[None, 7]])
    with pytest.raises(InvalidError, match="With `force`, ONNX sorts") as refusal:
        check(lambda x: tf.math.top_k(x, 3, sorted=False), x)
    assert refusal.value.diagnostics[0].code == "onnx-sorted-top-k"
    check(lambda x: tf.reduce_sum(tf.math.top_k(x, 3, sorted=False).values, 1), x, force=True)


def test_in_top_k_with_ties_bad_targets_and_nan():
    scores = np.float32([[1, 2, 2], [3, 2, 1], [1, np.nan, 0], [1, 2, 3], [1, 2, np.inf]])

    def hits(x, at):
        return [op(predictions=x, targets=at, k=1) for op in (raw.InTopK, raw.InTopKV2)]

    check(hits, scores, [2, 1, 0, 3, 2])


@pytest.mark.parametrize(
    "x",
    [
        X[0].astype("int32"),
        np.float32([2, np.nan, -0.0, 2, 0, np.nan]),
        np.array([b"b", b"", b"b", b"a"], object),
    ],
)
def test_distinct_values_keep_their_order(x):
    def distinct(x):
        return [tf.unique(x), tf.unique_with_counts(x, "int64"), raw.ListDiff(x=x, y=x[:2])]

    check(distinct, x, others=[[x[:0]]], ops="Unique UniqueWithCounts")


def test_distinct_slices():
    check(
        lambda x: [op(x=x, axis=[-1]) for op in (raw.UniqueV2, raw.UniqueWithCountsV2)], X[:2] % 2
    )


@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_searches(dtype):
    def places(rows, x):
        found = [op(sorted_inputs=rows, values=x) for op in (raw.LowerBound, raw.UpperBound)]
        return [found, raw.Bucketize(input=x, boundaries=[0, 1.5, 3])]

    x = X.astype(dtype)
    check(places, np.sort(x), x - 1, others=[[x[:, :0], x], [np.sort(x), x[:, :0]]])
