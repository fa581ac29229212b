"""Arithmetic, comparisons, logic and casts."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.targets.onnx.builder import Builder
from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers
from graphdef_ir.converter.targets.onnx.ops.complex_numbers import Complex, from_real

_ALIKE = """Abs Neg Exp Log Sqrt Erf Floor Ceil Sin Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh
    Add Sub Mul Div Less Greater BitwiseAnd BitwiseOr BitwiseXor IsInf Gather Softmax LogSoftmax"""
_SAME = {
    **{op: op for op in _ALIKE.split()},
    "AddV2": "Add",
    "SelectV2": "Where",
    "RealDiv": "Div",
    "Maximum": "Max",
    "Minimum": "Min",
    "LessEqual": "LessOrEqual",
    "GreaterEqual": "GreaterOrEqual",
    "LogicalAnd": "And",
    "LogicalOr": "Or",
    "LogicalNot": "Not",
    "Invert": "BitwiseNot",
    "IsNan": "IsNaN",
}


@lowers(*_SAME)
def same_op(b: NodeBuilder, *inputs: Tensor) -> Tensor:
    is_text = _SAME[b.node.op] == "Add" and inputs[0].dtype == "string"
    lower: Callable[..., Tensor] = getattr(b, "StringConcat" if is_text else _SAME[b.node.op])
    return lower(*inputs)


@lowers("Cast")
def cast(b: NodeBuilder, x: Tensor, *, Truncate: bool) -> Tensor | Complex:
    dtype = b.output_dtype()
    if dtype.startswith("complex"):
        return from_real(b, x)
    if Truncate and x.is_float and "float" in dtype and dtype not in (x.dtype, "float64"):
        raise UnsupportedError("ONNX rounds where this cast truncates.")
    return b.cast(x, dtype)


@lowers("Equal", "NotEqual")
def equal(b: NodeBuilder, x: Tensor, y: Tensor, *, incompatible_shape_error: bool) -> Tensor:
    if not incompatible_shape_error and not _surely_broadcast(x, y):
        raise UnsupportedError("ONNX cannot compare tensors whose shapes may not broadcast.")
    return b.Equal(x, y) if b.node.op == "Equal" else b.Not(b.Equal(x, y))


def _surely_broadcast(x: Tensor, y: Tensor) -> bool:
    if () in (x.shape, y.shape):
        return True
    pairs = zip(reversed(x.dims), reversed(y.dims), strict=False)
    return all(1 in (m, n) or (m == n and m is not None) for m, n in pairs)


@lowers("ApproximateEqual")
def approximate_equal(b: Builder, x: Tensor, y: Tensor, *, tolerance: float) -> Tensor:
    return b.Less(b.Abs(b.Sub(x, y)), tolerance)


@lowers("Sign")
def sign(b: Builder, x: Tensor) -> Tensor:
    """ONNX Runtime's Sign gives 0 for a NaN of 16 bits."""
    return b.Where(b.IsNaN(x), x, b.Sign(x)) if x.dtype.endswith("float16") else b.Sign(x)


@lowers("IsFinite")
def is_finite(b: Builder, x: Tensor) -> Tensor:
    return b.Less(b.Abs(x), math.inf)


@lowers("AddN", "AccumulateNV2")
def add_n(b: Builder, *inputs: Tensor) -> Tensor:
    return reduce(b.Add, inputs)


@lowers("Square")
def square(b: Builder, x: Tensor) -> Tensor:
    return b.Mul(x, x)


@lowers("SquaredDifference")
def squared_difference(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    return square(b, b.Sub(x, y))


@lowers("Reciprocal", "Inv")
def reciprocal(b: Builder, x: Tensor) -> Tensor:
    return b.Reciprocal(x) if x.is_float else b.Div(1, x)


@lowers("Rsqrt")
def rsqrt(b: Builder, x: Tensor) -> Tensor:
    return b.Reciprocal(b.Sqrt(x))


@lowers("Round", "Rint")
def round_half_to_even(b: Builder, x: Tensor) -> Tensor:
    return b.Round(x) if x.is_float else x


@lowers("ClipByValue")
def clip_by_value(b: Builder, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return b.Max(b.Min(x, high), low)


@lowers("Pow")
def power(b: NodeBuilder, x: Tensor, y: Tensor) -> Tensor:
    """Integers are squared and multiplied, since ONNX Runtime's Pow takes them through float64."""
    if x.is_float:
        # ONNX Runtime takes the mean of any power for the variance of a layer norm.
        is_averaged = any(user.op == "Mean" for user in b.node.consumers)
        return b.unfused(b.Pow(x, y)) if is_averaged and np.any(y.array != 2) else b.Pow(x, y)
    steps = _bits(y) - 1 if y.array is None else int(y.array.max(initial=1)).bit_length()
    result = b.const(1, x.dtype)
    for _ in range(steps):
        result = b.Mul(result, b.Where(b.cast(b.BitwiseAnd(y, 1), "bool"), x, 1))
        x, y = b.Mul(x, x), b.Div(y, 2)
    return result


@lowers("TruncateDiv")
def truncate_div(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    quotient = b.Div(x, y)
    if not x.is_float:
        return quotient
    return b.Where(b.Less(quotient, 0), b.Ceil(quotient), b.Floor(quotient))


@lowers("FloorDiv")
def floor_div(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    quotient = b.Div(x, y)
    if x.is_float:
        return b.Floor(quotient)
    was_rounded_up = b.Not(b.Equal(b.Sub(x, b.Mul(quotient, y)), b.Mod(x, y)))
    return b.Sub(quotient, b.cast(was_rounded_up, x.dtype))


@lowers("Mod", "TruncateMod")
def truncate_mod(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    return b.Mod(x, y, fmod=1) if x.is_float else b.Sub(x, b.Mul(b.Div(x, y), y))


@lowers("FloorMod")
def floor_mod(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    if not x.is_float:
        return b.Mod(x, y)
    rest = b.Mod(x, y, fmod=1)
    has_other_sign = b.Less(b.Mul(b.Sign(rest), b.Sign(y)), 0)
    return b.Where(has_other_sign, b.Add(rest, y), rest)


@lowers("DivNoNan")
def div_no_nan(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    return b.Where(b.Equal(y, 0), 0, b.Div(x, y))


@lowers("MulNoNan")
def mul_no_nan(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    return b.Where(b.Equal(y, 0), 0, b.Mul(x, y))


@lowers("Xdivy")
def xdivy(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    return b.Where(b.Equal(x, 0), 0, b.Div(x, y))


@lowers("LeftShift", "RightShift")
def shift(b: NodeBuilder, x: Tensor, y: Tensor) -> Tensor:
    """ONNX shifts only unsigned integers. TensorFlow clamps the distance to the width."""
    distance = b.cast(b.Min(b.Max(y, 0), _bits(x) - 1), "uint64")
    way = b.node.op.removesuffix("Shift").upper()
    if way == "LEFT" or x.dtype.startswith("u"):
        return b.cast(b.BitShift(b.cast(x, "uint64"), distance, direction=way), x.dtype)
    # Inverting a negative number before and after the shift fills it with ones.
    sign = b.Sub(0, b.cast(b.Less(x, 0), x.dtype))
    shifted = b.BitShift(b.cast(b.BitwiseXor(x, sign), "uint64"), distance, direction="RIGHT")
    return b.BitwiseXor(b.cast(shifted, x.dtype), sign)


@lowers("PopulationCount")
def population_count(b: Builder, x: Tensor) -> Tensor:
    masks = np.uint64(1) << np.arange(_bits(x), dtype=np.uint64)
    is_set = b.cast(b.BitwiseAnd(b.Unsqueeze(x, [-1]), masks), "bool")
    last = [x.rank]  # ONNX Runtime misreads a negative axis of an empty tensor.
    return b.cast(b.ReduceSum(b.cast(is_set, "int32"), last, keepdims=0), "uint8")


def _bits(x: Tensor) -> int:
    return 8 * dtypes.BY_NAME[x.dtype].array.itemsize
