"""Activations, softmax and losses."""

import numpy as np

from graphdef_ir.converter.targets.onnx.builder import Builder
from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.indices import iota, size
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers
from graphdef_ir.converter.targets.onnx.ops.special_functions import expm1, log1p

_SELU = 1.7580993408473768, 1.0507009873554805


@lowers("Relu")
def relu(b: Builder, x: Tensor) -> Tensor:
    return b.Relu(x) if x.is_float else b.Max(x, 0)


@lowers("Elu", "Selu", "Softplus", "Softsign")
def smooth(b: NodeBuilder, x: Tensor) -> Tensor:
    """ONNX Runtime lacks these in float64, so there they are formulas."""
    if x.dtype != "float64":
        return b.op(b.node.op, 1, x)[0]
    if b.node.op == "Softsign":
        return b.Div(x, b.Add(b.Abs(x), 1))
    if b.node.op == "Softplus":
        return b.Add(b.Relu(x), log1p(b, b.Exp(b.Neg(b.Abs(x)))))
    below, above = _SELU if b.node.op == "Selu" else (1, 1)
    return b.Where(b.Less(x, 0), b.Mul(expm1(b, x), below), b.Mul(x, above))


@lowers("Sigmoid")
def sigmoid(b: NodeBuilder, x: Tensor) -> Tensor:
    """ONNX Runtime's Sigmoid gives 0 below 1e-7, which a logarithm would make infinite."""
    if any(user.op in ("Log", "Xlogy") for user, _ in b.node.output().uses):
        return b.Reciprocal(b.Add(b.Exp(b.Neg(x)), 1))
    return b.Sigmoid(x)


@lowers("Relu6")
def relu6(b: Builder, x: Tensor) -> Tensor:
    return b.Clip(x, 0, 6)


@lowers("LeakyRelu")
def leaky_relu(b: Builder, x: Tensor, *, alpha: float) -> Tensor:
    if x.dtype == "float64":
        return b.Where(b.Greater(x, 0), x, b.Mul(x, np.float32(alpha)))
    return b.LeakyRelu(x, alpha=float(alpha))


@lowers("L2Loss")
def l2_loss(b: Builder, x: Tensor) -> Tensor:
    return b.Mul(b.ReduceSum(b.Mul(x, x), keepdims=0), 0.5)


@lowers("SoftmaxCrossEntropyWithLogits")
def cross_entropy(b: Builder, logits: Tensor, labels: Tensor) -> list[Tensor]:
    """The loss and its gradient."""
    if logits.shape is None or logits.shape != labels.shape or None in logits.shape:
        logits = b.Expand(logits, b.sizes(labels))
    loss = b.Neg(b.ReduceSum(b.Mul(labels, b.LogSoftmax(logits)), [1], keepdims=0))
    return [loss, b.Sub(b.Softmax(logits), labels)]


@lowers("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(b: Builder, logits: Tensor, labels: Tensor) -> list[Tensor]:
    """The loss and its gradient."""
    column = b.Unsqueeze(b.cast(labels, "int64"), [1])
    loss = b.Neg(b.Squeeze(b.GatherElements(b.LogSoftmax(logits), column, axis=1), [1]))
    classes = iota(b, size(b, logits, 1))
    return [loss, b.Sub(b.Softmax(logits), b.cast(b.Equal(column, classes), logits.dtype))]
