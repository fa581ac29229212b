"""Weights that are stored in fewer bits."""

from graphdef_ir.converter.passes.quantization.dequantize import affine_of
from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers


@lowers("Dequantize")
def dequantize(b: NodeBuilder, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    if x.array is None or low.array is None or high.array is None:
        raise UnsupportedError("ONNX can dequantize only constants.")
    if (affine := affine_of(b.node, x.array, low.array, high.array)) is None:
        raise UnsupportedError("Its ranges do not fit its mode and axis, or it gives no float32.")
    if x.array.itemsize > 1 or not (affine.scale > 0).all():
        return b.const(affine.values(), "float32")
    scale = affine.scale if affine.axis is None else affine.scale.reshape(-1)
    inputs = [b.const(x.array, x.array.dtype.name), b.const(scale, "float32")]
    [y] = b.add("DequantizeLinear", inputs, ["float32"], axis=affine.axis)
    if x.array.ndim == 2:
        # This changes nothing, but keeps ONNX Runtime from fusing the weight into a MatMulNBits,
        # which would round the other operand to 8 bits too.
        [y] = b.add("Flatten", [y], ["float32"])
    return b.Add(y, affine.offset) if affine.offset.any() else y
