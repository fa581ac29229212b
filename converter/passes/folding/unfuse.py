"""The edit `unfuse`."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from graphdef_ir.converter.analysis.evaluation.kernel import FLOATS
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.attrs import NO_ATTRS
from graphdef_ir.converter.ir.node import Node, OpaqueValue, Value
from graphdef_ir.converter.ir.order import earliest_first
from graphdef_ir.converter.protos.tfjs import PAIR_OR_NONE_OF
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.simplifying import Unfuse
from graphdef_ir.schemas.values import AttrValue

# These take two inputs, and then the operands of their `fused_ops`.
_FIRST_OPS = {
    "_FusedConv2D": "Conv2D",
    "_FusedConv3D": "Conv3D",
    "_FusedMatMul": "MatMul",
    "_FusedDepthwiseConv2dNative": "DepthwiseConv2dNative",
    "FusedDepthwiseConv2dNative": "DepthwiseConv2dNative",
    "_MklFusedBatchMatMulV2": "BatchMatMulV2",
}
# These are one stage by themselves.
_LONE_STAGES = ("Prelu", "_MklSwish", "_MklFusedMish")


class _Builder:
    """Adds the plain nodes before a fused one."""

    def __init__(self, fused: Node, dtype: str, has_v1_flow: bool) -> None:
        self.fused, self.dtype, self.has_v1_flow = fused, dtype, has_v1_flow
        self.made: list[Node] = []

    def add(self, op: str, *inputs: Value, attrs: Mapping[str, AttrValue] = NO_ATTRS) -> Value:
        # Stated, since the output of an op that only TensorFlow.js knows has no type.
        typed = {**attrs, "T": AttrValue(type=self.dtype)}
        fused = self.fused
        return self._placed(fused.graph.add(op, inputs, typed, id=f"{fused.id}/{op}", before=fused))

    def number(self, number: float, near: Value) -> Value:
        """In the loop that `near` lies in."""
        fused = self.fused
        node = fused.graph.add_constant(number, self.dtype, id=f"{fused.id}/Const", before=fused)
        if self.has_v1_flow:
            node.add_control_inputs([near.producer])
        return self._placed(node)

    def _placed(self, node: Node) -> Value:
        node.device = self.fused.device
        self.made.append(node)
        return node.output()

    @property
    def is_channels_first(self) -> bool:
        return str(self.fused.attr("data_format")).startswith("NC")

    def float_attr(self, name: str, default: float) -> AttrValue:
        return self.fused.attrs.get(name) or AttrValue(float=default)


class _Stage(NamedTuple):
    build: Callable[..., Value]
    operands: int = 0


def _plain(op: str, operands: int = 0) -> _Stage:
    return _Stage(lambda builder, *inputs: builder.add(op, *inputs), operands)


def _bias_add(b: _Builder, x: Value, bias: Value) -> Value:
    # Grappler also fuses the addition of a bias that has axes of size 1.
    is_vector = bias.shape != "unknown" and len(bias.shape) == 1
    if not is_vector and not (b.is_channels_first and bias.shape == "unknown"):
        return b.add("AddV2", x, bias)
    layout = AttrValue(string="NCHW" if b.is_channels_first else "NHWC")
    return b.add("BiasAdd", x, bias, attrs={"data_format": layout})


def _batch_norm(b: _Builder, *inputs: Value) -> Value:
    attrs = {
        "data_format": b.fused.attrs.get("data_format") or AttrValue(string="NHWC"),
        "epsilon": b.float_attr("epsilon", 1e-4),
        "is_training": AttrValue(bool=False),
    }
    return b.add("FusedBatchNormV3", *inputs, attrs=attrs)


def _leaky_relu(b: _Builder, x: Value) -> Value:
    return b.add("LeakyRelu", x, attrs={"alpha": b.float_attr("leakyrelu_alpha", 0.2)})


def _prelu(b: _Builder, x: Value, alpha: Value) -> Value:
    return b.add("Sub", b.add("Relu", x), b.add("Mul", alpha, b.add("Relu", b.add("Neg", x))))


def _gelu(b: _Builder, x: Value, odd: Value) -> Value:
    half = b.add("Mul", x, b.number(0.5, x))
    return b.add("Mul", half, b.add("AddV2", odd, b.number(1, x)))


def _exact_gelu(b: _Builder, x: Value) -> Value:
    return _gelu(b, x, b.add("Erf", b.add("Mul", x, b.number(math.sqrt(0.5), x))))


def _approximate_gelu(b: _Builder, x: Value) -> Value:
    cube = b.add("Mul", b.add("Square", x), x)
    inner = b.add("AddV2", x, b.add("Mul", cube, b.number(0.044715, x)))
    return _gelu(b, x, b.add("Tanh", b.add("Mul", inner, b.number(math.sqrt(2 / math.pi), x))))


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
    "_mklswish": _Stage(lambda b, x: b.add("Mul", x, b.add("Sigmoid", x))),
    "_mklfusedmish": _Stage(lambda b, x: b.add("Mul", x, b.add("Tanh", b.add("Softplus", x)))),
}


def unfuse(rewriter: Rewriter, _: Unfuse) -> None:
    for graph in rewriter.module.graphs:
        has_v1_flow = any(node.traits.v1_control_flow for node in graph.nodes)
        for node in earliest_first([*filter(_is_fused, graph.nodes)]):
            op, reason = node.op, _reason_to_stay(node)
            if not reason:
                _unfuse(_Builder(node, _dtype(node), has_v1_flow))
            rewriter.note(f"Kept: {reason}." if reason else f"Unfused a {op}.", node)
        for node in graph.nodes:
            if node.op == "StaticRegexReplace":
                _restore_pattern(rewriter, node)


def _restore_pattern(rewriter: Rewriter, node: Node) -> None:
    """Translate back a regular expression that was written for TensorFlow.js."""
    pattern = node.attr("pattern")
    if isinstance(pattern, str) and PAIR_OR_NONE_OF in pattern:
        node.update_attrs({"pattern": AttrValue(string=pattern.replace(PAIR_OR_NONE_OF, "(?:[^"))})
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
    """TensorFlow.js has no other floats than float32, and may not say so."""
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


def _unfuse(builder: _Builder) -> None:
    node, inputs = builder.fused, iter(builder.fused.inputs)
    value = next(inputs)
    if op := _FIRST_OPS.get(node.op):
        definition = node.graph.module.ops.definition(op)
        names = [attr.name for attr in definition.attrs] if definition else []
        attrs = {name: node.attrs[name] for name in names if name in node.attrs}
        value = builder.add(op, value, next(inputs), attrs=attrs)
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
    builder.made[0].add_control_inputs(node.control_inputs if builder.made[0] is not last else ())
    for named in [v for v in node.values.values() if isinstance(v, OpaqueValue)]:
        named.replace_all_uses_with(node.output())
        del node.values[named.suffix]
