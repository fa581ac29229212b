"""Constants, and the ops that hand their inputs on."""

from dataclasses import replace

from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.lowering import Lowered, NodeBuilder, lowers


@lowers("Const", "HostConst")
def const(b: NodeBuilder) -> Tensor:
    held = b.node.output().constant
    assert held is not None
    constant = b.const(held.numpy(), b.output_dtype())
    return replace(constant, source=replace(constant.source, name=b.name))


@lowers(
    *("Identity", "IdentityN", "StopGradient", "PreventGradient", "Snapshot", "DeepCopy"),
    *("CheckNumerics", "CheckNumericsV2", "EnsureShape", "GuaranteeConst"),
    taking=object,
)
def identity(b: NodeBuilder, *inputs: Lowered) -> list[Lowered]:
    return list(inputs)
