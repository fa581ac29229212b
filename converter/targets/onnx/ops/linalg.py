"""Linear algebra, which ONNX lacks but for Det: each algorithm is a Loop over rows or columns."""

import numpy as np

from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.indices import (
    BEFORE_START,
    END,
    append_axes,
    cut,
    filled,
    iota,
    repeat,
    size,
    swap_last_two,
    with_rank,
)
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers

# Jacobi's method converges quadratically, and this is the limit that LAPACK gives it.
_SWEEPS = 30


@lowers("Cross")
def cross(b: NodeBuilder, x: Tensor, y: Tensor) -> Tensor:
    def term(one: list[int], other: list[int]) -> Tensor:
        return b.Mul(b.Gather(x, one, axis=-1), b.Gather(y, other, axis=-1))

    return b.Sub(term([1, 2, 0], [2, 0, 1]), term([2, 0, 1], [1, 2, 0]))


def _eliminate(b: NodeBuilder, x: Tensor, right: Tensor | None = None) -> list[Tensor]:
    """Gauss-Jordan elimination with partial pivoting, in float64.

    Returns the solution of `x @ solution = right`, and factors whose product is the determinant.
    """
    count = size(b, x, -1)
    rows = append_axes(b, iota(b, count), 1)

    def step(at: Tensor, matrix: Tensor, factors: Tensor) -> list[Tensor]:
        here, is_here = b.vector(at), b.Equal(rows, at)
        candidates = b.Where(b.Less(rows, at), -1, b.Abs(b.Gather(matrix, here, axis=-1)))
        best = b.ArgMax(candidates, axis=-2)
        swapped = b.Where(is_here, best, b.Where(b.Equal(rows, best), at, rows))
        matrix = b.GatherElements(matrix, b.Expand(swapped, b.Shape(matrix)), axis=-2)
        column = b.Gather(matrix, here, axis=-1)
        pivot = b.Gather(column, here, axis=-2)
        row = b.Div(b.Gather(matrix, here, axis=-2), b.Where(b.Equal(pivot, 0), 1, pivot))
        factors = b.Where(is_here, b.Where(b.Equal(best, at), pivot, b.Neg(pivot)), factors)
        return [b.Where(is_here, row, b.Sub(matrix, b.Mul(column, row))), factors]

    joined = b.cast(b.Concat(x, right, axis=-1) if right else x, "float64")
    ones = filled(b, 1, "float64", b.sizes(x, 0, -1), 1)
    reduced, factors = repeat(b, count, step, joined, ones)
    return [b.cast(cut(b, reduced, count, END, -1), x.dtype), factors]


@lowers("MatrixDeterminant")
def determinant(b: NodeBuilder, x: Tensor) -> Tensor:
    factors = _eliminate(b, x)[1]
    return b.cast(b.ReduceProd(factors, [x.rank - 2, x.rank - 1], keepdims=0), x.dtype)


@lowers("LogMatrixDeterminant")
def log_determinant(b: NodeBuilder, x: Tensor) -> list[Tensor]:
    """Where the logarithm is not finite, the sign is 0, and NaN becomes minus infinity."""
    factors, axes = _eliminate(b, x)[1], [x.rank - 2, x.rank - 1]
    log = b.cast(b.ReduceSum(b.Log(b.Abs(factors)), axes, keepdims=0), x.dtype)
    sign = b.cast(b.ReduceProd(b.Sign(factors), axes, keepdims=0), x.dtype)
    return [b.Where(b.Less(b.Abs(log), np.inf), sign, 0), b.Where(b.IsNaN(log), -np.inf, log)]


@lowers("MatrixSolve")
def solve(b: NodeBuilder, x: Tensor, right: Tensor, *, adjoint: bool) -> Tensor:
    return _eliminate(b, swap_last_two(b, x) if adjoint else x, right)[0]


@lowers("MatrixInverse")
def inverse(b: NodeBuilder, x: Tensor, *, adjoint: bool) -> Tensor:
    places = iota(b, size(b, x, -1))
    identity = b.cast(b.Equal(append_axes(b, places, 1), places), x.dtype)
    return solve(b, x, b.Expand(identity, b.sizes(x)), adjoint=adjoint)


@lowers("MatrixTriangularSolve")
def triangular_solve(
    b: NodeBuilder, x: Tensor, right: Tensor, *, lower: bool, adjoint: bool
) -> Tensor:
    """Substitutes forwards or backwards. The batch axes broadcast."""
    count, is_forward = size(b, x, -1), lower != adjoint
    matrix, rows = swap_last_two(b, x) if adjoint else x, append_axes(b, iota(b, count), 1)

    def step(done: Tensor, rest: Tensor) -> list[Tensor]:
        at = b.vector(done if is_forward else b.Sub(b.Sub(count, 1), done))
        column = b.Gather(matrix, at, axis=-1)
        row = b.Div(b.Gather(rest, at, axis=-2), b.Gather(column, at, axis=-2))
        is_open = b.Greater(rows, at) if is_forward else b.Less(rows, at)
        rest = b.Where(is_open, b.Sub(rest, b.Mul(column, row)), rest)
        return [b.Where(b.Equal(rows, at), row, rest)]

    return repeat(b, count, step, b.Expand(right, b.vector(b.sizes(x, 0, -2), 1, 1)))[0]


@lowers("Cholesky")
def cholesky(b: NodeBuilder, x: Tensor) -> Tensor:
    """Reads only the lower triangle. The factor of a matrix that has none is NaN."""
    count = size(b, x, -1)
    columns = iota(b, count)

    def step(at: Tensor, matrix: Tensor, has_failed: Tensor) -> list[Tensor]:
        column = b.Gather(matrix, b.vector(at), axis=-1)
        pivot = b.Gather(column, b.vector(at), axis=-2)
        column = b.Div(column, b.Sqrt(pivot))
        rest = b.Sub(matrix, b.Mul(column, swap_last_two(b, with_rank(column, x.rank))))
        done = b.Where(b.Equal(columns, at), column, matrix)
        matrix = b.Where(b.Greater(columns, at), rest, done)
        return [matrix, b.Or(has_failed, b.LessOrEqual(pivot, 0))]

    never = filled(b, False, "bool", b.sizes(x, 0, -2), 1, 1)
    factor, has_failed = repeat(b, count, step, x, never)
    return b.Trilu(b.Where(has_failed, np.nan, factor), upper=0)


@lowers("Svd")
def singular_values(b: NodeBuilder, x: Tensor, *, compute_uv: bool) -> Tensor:
    """One-sided Jacobi: rotates pairs of rows until all are orthogonal, and takes their norms.

    Each step pairs the rows from both ends, and then shifts them by one. With an odd number of
    rows, every pair meets once in that many steps.
    """
    if compute_uv:
        raise UnsupportedError("ONNX cannot give the singular vectors with TensorFlow's signs.")
    height, width, last = size(b, x, -2), size(b, x, -1), x.rank - 1
    spare = b.Sub(1, b.Mod(height, 2))
    count = b.Add(height, spare)
    rows = iota(b, count)
    side = b.cast(append_axes(b, b.Sign(b.Sub(b.Div(count, 2), rows)), 1), "float64")

    def step(_: Tensor, own: Tensor) -> list[Tensor]:
        other = b.Slice(own, [-1], [BEFORE_START], [-2], [-1])
        overlap = b.Mul(b.ReduceSum(b.Mul(own, other), [last]), 2)
        gap = b.ReduceSum(b.Sub(b.Mul(other, other), b.Mul(own, own)), [last])
        radius = b.Sqrt(b.Add(b.Mul(gap, gap), b.Mul(overlap, overlap)))
        divisor = b.Add(gap, b.Mul(b.Where(b.Equal(gap, 0), side, b.Sign(gap)), radius))
        tangent = b.Where(b.Equal(divisor, 0), 0, b.Div(overlap, divisor))
        turned = b.Div(b.Sub(own, b.Mul(tangent, other)), b.Sqrt(b.Add(b.Mul(tangent, tangent), 1)))
        return [b.Gather(turned, b.Sub(rows, 1), axis=-2)]

    # Scaled, so that no square overflows.
    wide = b.Pad(b.cast(x, "float64"), b.vector([0] * (2 * last), spare, 0))
    scale = b.Max(b.ReduceMax(b.Abs(wide), [last - 1, last]), np.finfo("float64").tiny)
    [turned] = repeat(b, b.Mul(count, _SWEEPS), step, b.Div(wide, scale))
    norms = b.Mul(b.Sqrt(b.ReduceSum(b.Mul(turned, turned), [last])), scale)
    values = b.op("TopK", 2, b.Squeeze(norms, [last]), b.vector(b.Min(height, width)))[0]
    return b.cast(values, x.dtype)
