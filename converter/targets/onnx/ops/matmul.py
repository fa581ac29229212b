"""Matrix products."""

from graphdef_ir.converter.targets.onnx.builder import Builder
from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers


@lowers("MatMul", "SparseMatMul")
def matmul(b: NodeBuilder, x: Tensor, y: Tensor, *, transpose_a: bool, transpose_b: bool) -> Tensor:
    x, y = (b.cast(one, b.output_dtype()) for one in (x, y))
    return b.MatMul(
        b.transpose(x, [1, 0]) if transpose_a else x, b.transpose(y, [1, 0]) if transpose_b else y
    )


@lowers("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_matmul(b: NodeBuilder, x: Tensor, y: Tensor, *, adj_x: bool, adj_y: bool) -> Tensor:
    x, y = (b.cast(one, b.output_dtype()) for one in (x, y))
    return b.MatMul(_transposed(b, x) if adj_x else x, _transposed(b, y) if adj_y else y)


def _transposed(b: Builder, x: Tensor) -> Tensor:
    return b.transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])


@lowers("Einsum")
def einsum(b: Builder, *inputs: Tensor, equation: bytes) -> Tensor:
    return b.Einsum(*inputs, equation=equation)
