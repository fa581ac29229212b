"""Constants, and the ops that hand their inputs on."""

from dataclasses import replace

from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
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
    *("PlaceholderWithDefault", "DebugGradientIdentity", "DebugIdentityV2"),
    taking=object,
)
def identity(b: NodeBuilder, *inputs: Lowered) -> list[Lowered]:
    return list(inputs)


@lowers("Print", taking=object)
def print_(b: NodeBuilder, x: Lowered, *printed: Lowered) -> Lowered:
    return x


@lowers("Placeholder", "PlaceholderV2")
def unlisted_input(b: NodeBuilder) -> Tensor:
    raise UnsupportedError("The signature lacks this input. Give it a value with `set_value`.")
