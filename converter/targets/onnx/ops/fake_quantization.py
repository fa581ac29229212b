"""Rounds floats to the values that a quantized model could hold.

QuantizeLinear would round ties to even, and knows only 8 bits. So these are plain arithmetic.
"""

import numpy as np

from graphdef_ir.converter.targets.onnx.builder import Builder
from graphdef_ir.converter.targets.onnx.graph import Tensor
from graphdef_ir.converter.targets.onnx.indices import append_axes, one_int
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers
from graphdef_ir.converter.targets.onnx.ops.reductions import extreme


@lowers("FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def fake_quant(
    b: NodeBuilder, x: Tensor, *limits: Tensor, num_bits: int, narrow_range: bool
) -> Tensor:
    """The range is first moved, so that 0 is one of its steps."""
    low, high = limits or (b.const(b.node.attr(name), x.dtype) for name in ("min", "max"))
    first, last, width = int(narrow_range), 2**num_bits - 1, b.Sub(high, low)
    step, per_unit = b.Div(width, last - first), b.Div(last - first, width)
    zero = _round_half_up(b, b.Clip(b.Sub(first, b.Div(low, step)), first, last))
    start, end = b.Mul(b.Sub(first, zero), step), b.Mul(b.Sub(last, zero), step)
    steps = b.Mul(b.Sub(b.Max(b.Min(x, end), start), start), per_unit)
    result = b.Mul(_round_half_up(b, b.Sub(steps, b.Sub(zero, first))), step)
    if low.array is not None and high.array is not None and (low.array < high.array).all():
        return result
    return b.Where(b.And(b.Equal(low, 0), b.Equal(high, 0)), 0, result)


@lowers("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3", "QuantizeAndDequantizeV4")
def quantize_and_dequantize(
    b: NodeBuilder,
    x: Tensor,
    low: Tensor,
    high: Tensor,
    bits: Tensor | None = None,
    *,
    signed_input: bool,
    range_given: bool,
    narrow_range: bool,
    axis: int,
) -> Tensor:
    """The end of the range that needs the larger step decides it. The axis -1 means none."""
    count = 2 ** (one_int(bits, "num_bits") if bits else b.node.attr("num_bits"))
    first, last = (narrow_range - count // 2, count // 2 - 1) if signed_input else (0, count - 1)
    if not range_given:
        others = [other for other in range(x.rank) if other != axis]
        low, high = (extreme(b, which, x, others) for which in ("Min", "Max"))
    if axis != -1:
        low, high = (append_axes(b, end, x.rank - axis - 1) for end in (low, high))
    largest = np.finfo("float16" if x.dtype == "float16" else "float32").max
    by_low = b.Where(b.Greater(b.Mul(low, first), 0), b.Div(first, low), largest)
    by_high = b.Where(b.Greater(b.Mul(high, last), 0), b.Div(last, high), largest)
    is_by_low = b.Less(by_low, by_high)
    step = b.Where(is_by_low, b.Div(low, first), b.Div(high, last))
    if range_given:
        x = b.Min(x, b.Where(is_by_low, b.Mul(step, last), high))
        x = b.Max(x, b.Where(is_by_low, low, b.Mul(step, first)))
    steps = b.Mul(x, b.Min(by_low, by_high))
    is_half_up = bits is None and b.node.attr("round_mode") == "HALF_UP"
    return b.Mul(_round_half_up(b, steps) if is_half_up else b.Round(steps), step)


def _round_half_up(b: Builder, x: Tensor) -> Tensor:
    return b.Floor(b.Add(x, 0.5))
