"""Hurwitz's zeta function, at its poles and outside its domain too."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support.onnx_judge import check


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_zeta(dtype):
    x = np.array([[0.5], [1], [1.01], [2], [3], [4.5], [30]], dtype)
    # In float32, TensorFlow adds too few terms to be right far below zero.
    low = -12.25 if dtype == "float64" else -2.25
    q = np.array([low, -2, -0.3, 0, 0.1, 1, 7.5, 1e4, np.nan], dtype)
    check(tf.math.zeta, x, q, others=[[x, q[:0]]], ops="Zeta")
