"""Dequantize. Its modes are tested beside TensorFlow.js's, in passes/quantization."""

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError
from tests.support.onnx_judge import check, op_types


def test_only_constant_ranges_are_dequantized():
    def dequantized(high):
        held = tf.constant(np.uint8([0, 7, 255]), tf.quint8)
        return tf.raw_ops.Dequantize(input=held, min_range=-1.0, max_range=high)

    model = check(lambda x: x + dequantized(2.0), np.float32(2))
    assert "DequantizeLinear" in op_types(model)
    with pytest.raises(InvalidError, match="only constants"):
        check(dequantized, np.float32(2))
