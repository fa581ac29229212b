"""Batches of matrices in compressed sparse rows. Each is a scalar whose handle has its shape."""

from graphdef_ir.converter.analysis.shapes.combinators import (
    RANK,
    broadcast,
    concat,
    dim_at,
    merge,
    part,
    require,
    unknown,
)
from graphdef_ir.converter.analysis.shapes.context import RuleContext
from graphdef_ir.converter.analysis.shapes.dims import Dims, add
from graphdef_ir.converter.analysis.shapes.registry import Outputs, rule
from graphdef_ir.converter.analysis.shapes.rules.products import product_of
from graphdef_ir.converter.analysis.shapes.rules.variables import held
from graphdef_ir.converter.analysis.shapes.types import Handle, Type


def _checked(shape: Dims | None) -> Dims | None:
    require(shape is None or len(shape) in (2, 3), "a sparse matrix must have rank 2 or 3", RANK)
    return shape


def _matrix(shape: Dims | None) -> Type:
    return Type((), handle=Handle((_checked(shape),)))


def _dense(c: RuleContext, index: int = 0) -> Dims | None:
    return _checked(held(c, index))


@rule("SparseTensorToCSRSparseMatrix")
def from_sparse(c: RuleContext) -> Outputs:
    return _matrix(merge(c.as_shape(2), unknown(c.ranked(0, 2)[1])))


@rule("DenseToCSRSparseMatrix")
def from_dense(c: RuleContext) -> Outputs:
    return _matrix(merge(c.shape(0), unknown(c.ranked(1, 2)[1])))


@rule("SparseMatrixZeros")
def zeros(c: RuleContext) -> Outputs:
    return _matrix(c.as_shape(0))


@rule("CSRSparseMatrixToDense")
def to_dense(c: RuleContext) -> Outputs:
    return _dense(c)


@rule("CSRSparseMatrixToSparseTensor")
def to_sparse(c: RuleContext) -> Outputs:
    rank = len(_dense(c) or ()) or None
    return [(None, rank), (None,), (rank,)]


@rule("CSRSparseMatrixComponents")
def components(c: RuleContext) -> Outputs:
    c.scalars(1)
    return [(add(dim_at(_dense(c), -2), 1),), (None,), (None,)]


@rule("SparseMatrixNNZ")
def count_values(c: RuleContext) -> Outputs:
    return part(_dense(c), 0, -2)


@rule("SparseMatrixOrderingAMD")
def ordering(c: RuleContext) -> Outputs:
    return part(_dense(c), 0, -1)


@rule("SparseMatrixSoftmax")
def unchanged(c: RuleContext) -> Outputs:
    return _matrix(_dense(c))


@rule("SparseMatrixMul")
def scale(c: RuleContext) -> Outputs:
    """By a scalar, or by one for each matrix of a batch."""
    shape = _dense(c)
    if c.shape(1):
        merge(c.shape(1), concat(part(merge(shape, unknown(3)), 0, 1), [1, 1]))
    return _matrix(shape)


@rule("SparseMatrixSparseCholesky")
def cholesky(c: RuleContext) -> Outputs:
    c.between(1, 1, 2)
    return _matrix(_dense(c))


@rule("SparseMatrixAdd SparseMatrixSoftmaxGrad")
def elementwise(c: RuleContext) -> Outputs:
    c.scalars(*range(2, len(c.types)))
    return _matrix(merge(_dense(c, 0), _dense(c, 1)))


@rule("SparseMatrixTranspose")
def transpose(c: RuleContext) -> Outputs:
    return _matrix(_transposed(_dense(c)))


@rule("SparseMatrixMatMul")
def times_dense(c: RuleContext) -> Outputs:
    shape = _product(c, c.shape(1))
    return _transposed(shape) if c.attr("transpose_output") else shape


@rule("SparseMatrixSparseMatMul")
def times_sparse(c: RuleContext) -> Outputs:
    return _matrix(_product(c, _dense(c, 1)))


def _transposed(shape: Dims | None) -> Dims | None:
    return shape and (*shape[:-2], shape[-1], shape[-2])


def _product(c: RuleContext, other: Dims | None) -> Dims | None:
    one, other, matrix = _dense(c), _checked(other), (None, None)
    flips = [c.attr(f"transpose_{side}") + c.attr(f"adjoint_{side}") for side in "ab"]
    require(2 not in flips, "an input cannot be both transposed and adjoint")
    sizes = product_of(one or matrix, other or matrix, *flips)
    batches = part(one, 0, -2), part(other, 0, -2)
    # A sparse matrix may be multiplied by a batch of them.
    return concat((merge if c.node.op == "SparseMatrixMatMul" else broadcast)(*batches), sizes)
