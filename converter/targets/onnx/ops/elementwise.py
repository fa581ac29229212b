"""Ops that work on each element by itself."""

from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers

_SAME = {
    **{op: op for op in ("Abs", "Neg", "Exp", "Log", "Sqrt", "Tanh", "Sigmoid", "Relu", "Erf")},
    **{op: op for op in ("Add", "Sub", "Mul", "Less", "Greater", "Equal")},
    "AddV2": "Add",
    "RealDiv": "Div",
    "LogicalAnd": "And",
    "LogicalOr": "Or",
}


@lowers(*_SAME)
def same_op(b: NodeBuilder, *inputs: Tensor) -> Tensor:
    return b.op(_SAME[b.node.op], 1, *inputs)[0]


@lowers("Cast")
def cast(b: NodeBuilder, x: Tensor) -> Tensor:
    return b.cast(x, b.output_dtype())
