"""Diagonals, bands and linear algebra."""

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError
from tests.support.onnx_judge import check

pytestmark = pytest.mark.slow
raw, la = tf.raw_ops, tf.linalg


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


@pytest.mark.parametrize("align", ["RIGHT_LEFT", "LEFT_RIGHT"])
@pytest.mark.parametrize("k", [0, -1, (-2, 1)])
def test_diagonals(k, align):
    def diagonals(x):
        part, options = la.diag_part(x, k=k, padding_value=9, align=align), {"k": k, "align": align}
        rows, columns = tf.unstack(tf.shape(x)[-2:], 2)
        sized = la.diag(part, num_rows=rows, num_cols=columns, padding_value=7, **options)
        # TensorFlow's shape function for MatrixSetDiag is wrong for a band, unless it knows less.
        band = tf.reshape(-part, tf.shape(part)[: tf.size(x) + 9])
        return [part, sized, la.diag(part, **options), la.set_diag(x, band, **options)]

    x = np.arange(24, dtype="int32").reshape(2, 3, 4)
    ops = "MatrixDiagV3 MatrixDiagPartV3 MatrixSetDiagV3"
    check(diagonals, x, others=[[x.reshape(1, 6, 4)], [x[:0]]], ops=ops)


def test_bands_and_the_older_diagonals():
    def bands(x, n):
        return [
            [la.band_part(x, *counts) for counts in [(0, -1), (1, 0), (n, 1), (-1, n)]],
            la.band_part(x > 0, -1, 0),
            raw.MatrixSetDiag(input=x, diagonal=-raw.MatrixDiagPart(input=x)),
            raw.MatrixDiag(diagonal=x),
            raw.MatrixDiagPartV2(input=x, k=[-1, 1], padding_value=5),
            raw.MatrixDiagV2(diagonal=x, k=1, num_rows=-1, num_cols=5, padding_value=5),
            raw.MatrixSetDiagV2(input=x, diagonal=x[:, 0], k=-1),
            raw.DiagPart(input=raw.Diag(diagonal=x)),
            raw.Cross(a=x, b=x[::-1]),
        ]

    x = normal(2, 4, 3)
    check(
        bands,
        x,
        np.int32(2),
        others=[[x, np.int32(-1)], [x[:0], np.int32(0)]],
        ops="MatrixBandPart",
    )


def test_solvers():
    def solved(x, right):
        flags = [False, True]
        heavy = x + 4 * tf.eye(tf.shape(x)[-1])
        return [
            [la.det(x), la.slogdet(x)],
            [[la.inv(x, adjoint), la.solve(x, right, adjoint)] for adjoint in flags],
            [la.triangular_solve(heavy, right[0], low, adj) for low in flags for adj in flags],
            la.cholesky(tf.matmul(heavy, heavy, transpose_b=True)),
        ]

    swapped = np.float32([[[0, 2], [3, 0]]])
    others = [[swapped, normal(1, 2, 1)], [normal(1, 0, 0), normal(1, 0, 2)]]
    ops = "MatrixDeterminant LogMatrixDeterminant MatrixInverse MatrixSolve "
    ops += "MatrixTriangularSolve Cholesky"
    check(solved, normal(2, 4, 4), normal(2, 4, 3), others=others, tolerance=1e-4, ops=ops)


def test_a_singular_matrix_has_a_determinant():
    check(lambda x: [la.det(x), la.slogdet(x)], np.float64([[1, 2], [2, 4]]))


def test_singular_values():
    others = [[normal(1, 5, 2)], [normal(1, 2, 6)], [np.ones((1, 3, 3), "float32")]]
    check(lambda x: la.svd(x, compute_uv=False), normal(2, 4, 4), others=others, ops="Svd")


def test_singular_vectors_are_refused():
    with pytest.raises(InvalidError, match="singular vectors"):
        check(la.svd, normal(3, 3))
