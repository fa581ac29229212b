"""The edit `unfuse`: replaces the fused ops of Grappler and TensorFlow.js with plain ones."""

import math
from collections.abc import Callable
from typing import NamedTuple

from graphdef_ir.converter.analysis.evaluation.kernel import FLOATS
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.families import FUSED_CONVOLUTIONS, is_channels_first
from graphdef_ir.converter.ir.node import Node, OpaqueValue, Value
from graphdef_ir.converter.ir.order import earliest_first
from graphdef_ir.converter.rewrite.builder import Builder
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.converter.serde.tfjs.patterns import to_re2
from graphdef_ir.schemas.simplifying import Unfuse
from graphdef_ir.schemas.values import AttrValue

# These take two inputs, and then the operands of their `fused_ops`.
_FIRST_OPS = {
    **FUSED_CONVOLUTIONS,
    "_FusedMatMul": "MatMul",
    "_MklFusedBatchMatMulV2": "BatchMatMulV2",
}
# These are one stage by themselves.
_LONE_STAGES = ("Prelu", "_MklSwish", "_MklFusedMish")


class _Stage(NamedTuple):
    build: Callable[..., Value]
    operands: int = 0


def _plain(op: str, operands: int = 0) -> _Stage:
    return _Stage(lambda builder, *inputs: builder.add(op, *inputs), operands)


def _bias_add(b: Builder, x: Value, bias: Value) -> Value:
    # Grappler also fuses the addition of a bias that has axes of size 1.
    is_vector = bias.shape != "unknown" and len(bias.shape) == 1
    if not is_vector and not (is_channels_first(b.node) and bias.shape == "unknown"):
        return b.AddV2(x, bias)
    return b.BiasAdd(x, bias, data_format="NCHW" if is_channels_first(b.node) else "NHWC")


def _batch_norm(b: Builder, *inputs: Value) -> Value:
    layout, epsilon = b.node.attrs.get("data_format", "NHWC"), b.node.attrs.get("epsilon", 1e-4)
    return b.FusedBatchNormV3(*inputs, data_format=layout, epsilon=epsilon, is_training=False)


def _leaky_relu(b: Builder, x: Value) -> Value:
    return b.LeakyRelu(x, alpha=b.node.attrs.get("leakyrelu_alpha", 0.2))


def _prelu(b: Builder, x: Value, alpha: Value) -> Value:
    return b.Sub(b.Relu(x), b.Mul(alpha, b.Relu(b.Neg(x))))


def _exact_gelu(b: Builder, x: Value) -> Value:
    return b.Mul(b.Mul(x, 0.5), b.AddV2(b.Erf(b.Mul(x, math.sqrt(0.5))), 1))


def _approximate_gelu(b: Builder, x: Value) -> Value:
    inner = b.AddV2(x, b.Mul(b.Mul(b.Square(x), x), 0.044715))
    return b.Mul(b.Mul(x, 0.5), b.AddV2(b.Tanh(b.Mul(inner, math.sqrt(2 / math.pi))), 1))


# In lower case, as TensorFlow.js reads them.
_STAGES = {
    **{op.lower(): _plain(op) for op in ("Relu", "Relu6", "Elu", "Tanh", "Sigmoid")},
    "noop": _Stage(lambda _, x: x),
    "linear": _Stage(lambda _, x: x),
    "add": _plain("AddV2", 1),
    "mul": _plain("Mul", 1),
    "biasadd": _Stage(_bias_add, 1),
    "fusedbatchnorm": _Stage(_batch_norm, 4),
    "leakyrelu": _Stage(_leaky_relu),
    "prelu": _Stage(_prelu, 1),
    "geluexact": _Stage(_exact_gelu),
    "geluapproximate": _Stage(_approximate_gelu),
    "_mklswish": _Stage(lambda b, x: b.Mul(x, b.Sigmoid(x))),
    "_mklfusedmish": _Stage(lambda b, x: b.Mul(x, b.Tanh(b.Softplus(x)))),
}


def unfuse(rewriter: Rewriter, _: Unfuse) -> None:
    for graph in rewriter.module.graphs:
        for node in earliest_first([*filter(_is_fused, graph.nodes)]):
            op, reason = node.op, _reason_to_stay(node)
            if not reason:
                _unfuse(node)
            rewriter.note(f"Kept: {reason}." if reason else f"Unfused a {op}.", node)
        for node in graph.nodes:
            if node.op == "StaticRegexReplace":
                _restore_pattern(rewriter, node)


def _restore_pattern(rewriter: Rewriter, node: Node) -> None:
    """Translate back a regular expression that was written for TensorFlow.js."""
    pattern = node.attr("pattern")
    if isinstance(pattern, str) and (restored := to_re2(pattern)) != pattern:
        node.update_attrs({"pattern": AttrValue(string=restored)})
        rewriter.note("Translated its pattern from JavaScript.", node)


def _is_fused(node: Node) -> bool:
    if node.op not in _FIRST_OPS and node.op not in _LONE_STAGES:
        return False
    # A function of such a name, which takes these inputs, is the model's own.
    function = node.graph.module.by_id.get(node.op)
    return function is None or len(function.args) != len(node.inputs)


def _stage_names(node: Node) -> list[str]:
    return [node.op] if node.op in _LONE_STAGES else [*map(str, node.attr("fused_ops") or ())]


def _dtype(node: Node) -> str:
    """Return the dtype. TensorFlow.js may leave it out, since its only float is float32."""
    return str(node.attr("T") or next((v.dtype for v in node.inputs if v.dtype), "float32"))


def _reason_to_stay(node: Node) -> str | None:
    names = _stage_names(node)
    if unknown := [name for name in names if name.lower() not in _STAGES]:
        return f"the fused op {quote(unknown[0])} is not known"
    wanted = (2 if node.op in _FIRST_OPS else 1) + sum(_STAGES[n.lower()].operands for n in names)
    if len(node.inputs) != wanted:
        return f"it has {len(node.inputs)} inputs, and what it fuses takes {wanted}"
    if _dtype(node) not in FLOATS or node.attr("filter_format") not in (None, "HWIO"):
        return "it is quantised, or its filter has another layout than HWIO"
    if node.id in node.graph.ambiguous or any(v.port > 0 and v.uses for v in node.values.values()):
        return "its edges are broken"
    return None


def _unfuse(node: Node) -> None:
    builder, inputs = Builder(node, dtype=_dtype(node)), iter(node.inputs)
    value = next(inputs)
    if op := _FIRST_OPS.get(node.op):
        definition = node.graph.module.ops.definition(op)
        names = [attr.name for attr in definition.attrs] if definition else []
        attrs = {name: node.attrs[name] for name in names if name in node.attrs}
        value = builder.add(op, value, next(inputs), **attrs)
    for name in _stage_names(node):
        stage = _STAGES[name.lower()]
        value = stage.build(builder, value, *(next(inputs) for _ in range(stage.operands)))
    # The fused node turns into the last one, to keep its name, its readers and its anchors.
    last = value.producer
    private = {
        key: held for key, held in node.attrs.items() if key in ("_class", "_gradient_op_type")
    }
    node.become(last.op, last.inputs, {**private, **last.attrs})
    node.graph.erase([last])
    for named in [v for v in node.values.values() if isinstance(v, OpaqueValue)]:
        named.replace_all_uses_with(node.output())
        del node.values[named.suffix]
