"""Ragged tensors, with empty rows and with no rows."""

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError
from tests.support.onnx_judge import check

LENGTHS, NONE = np.array([0, 3, 0, 1, 0]), np.zeros(0, "int64")


def test_ranges():
    def ranges(n):
        made = [tf.ragged.range(n), tf.ragged.range(5, n, -2), tf.ragged.range(n, 2, n + 1)]
        return [[x.row_splits, x.values] for x in made]

    check(ranges, LENGTHS, others=[[NONE]], ops="RaggedRange")


@pytest.mark.parametrize(
    "values", [np.arange(8.0).reshape(4, 2), np.array([b"a", b"b", b"", b"c"], object)]
)
def test_rows_are_gathered_padded_and_cropped(values):
    def dense(values, lengths):
        x = tf.RaggedTensor.from_row_lengths(values, lengths, validate=False)
        by_ids = tf.RaggedTensor.from_value_rowids(values, x.value_rowids(), 6, validate=False)
        inner = [None] * (values.shape.rank - 1)
        return [
            [x.to_tensor(), x.to_tensor(shape=[7, 2, *inner]), by_ids.to_tensor(values[0])],
            tf.gather(x, [1, 0, 1]).to_tensor(shape=[None, 4, *inner]),
        ]

    others = [[values[:1], [1, 0]]]
    check(dense, values, LENGTHS, others=others, ops="RaggedGather RaggedTensorToTensor")


def test_two_ragged_axes_are_refused():
    def dense(n):
        return tf.RaggedTensor.from_row_lengths(tf.ragged.range(n), [2, 3], False).to_tensor()

    with pytest.raises(InvalidError, match="one ragged axis"):
        check(dense, LENGTHS)
