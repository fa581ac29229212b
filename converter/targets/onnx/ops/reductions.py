"""Reductions, ArgMax and cumulative ops."""

import math

from graphdef_ir.converter.targets.onnx.builder import Builder
from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers

_OPS = {"Sum": "ReduceSum", "Mean": "ReduceMean", "Prod": "ReduceProd", "Max": "ReduceMax", "Min": "ReduceMin", "Any": "ReduceMax", "All": "ReduceMin"}


@lowers(*_OPS)
def reduction(b: NodeBuilder, x: Tensor, axes: Tensor, *, keep_dims: bool) -> Tensor:
    return b.op(_OPS[b.node.op], 1, x, b.vector(axes), keepdims=int(keep_dims), noop_with_empty_axes=1)[0]


@lowers("ArgMax", "ArgMin")
def arg_extreme(b: NodeBuilder, x: Tensor, axis: Tensor) -> Tensor:
    index = b.add(b.node.op, [x], ["int64"], axis=axis.constant("dimension"), keepdims=0)[0]
    return b.cast(index, b.output_dtype())
