"""Arithmetic, comparisons and casts."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from graphdef_ir.converter.analysis.evaluation.kernel import (
    ANY,
    FLOATS,
    INDEXES,
    INTS,
    REALS,
    SIGNED,
    WIDE_FLOATS,
    Call,
    Kernel,
    is_float,
    require,
    require_ordered,
)
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array

_WITH_SIGN = (*FLOATS, *SIGNED)
_CASTABLE = (*REALS, "bool")
# Beyond this, TensorFlow's sine and cosine lose digits.
_MAX_ANGLE = 1e4


def _each(function: Callable[..., Any], types: tuple[str, ...], **flags: Any) -> Kernel:
    def compute(call: Call, *arrays: Array) -> Any:
        call.broadcast(*arrays)
        return function(*arrays)

    return Kernel(compute, types, **flags)


def _approximate(function: Callable[..., Any], bound: float = math.inf) -> Kernel:
    """Make a kernel that computes in float64 and rounds once, for inputs up to `bound`."""

    def compute(*arrays: Array) -> Array:
        wide = [array.astype(np.float64) for array in arrays]
        require(all((np.abs(array) < bound).all() for array in wide))
        require_ordered(*wide)
        result: Array = np.asarray(function(*wide)).astype(arrays[0].dtype)
        require(np.isfinite(result).all())
        return result

    return _each(compute, FLOATS, approximate=True)


def _ordered(function: Callable[..., Any]) -> Callable[..., Any]:
    def compute(*arrays: Array) -> Any:
        require_ordered(*arrays)
        return function(*arrays)

    return compute


def _require_divisible(x: Array, y: Array) -> None:
    """Reject an integer division by zero, and one of the lowest integer by -1."""
    require(y.all())
    if x.dtype.kind == "i":
        require(not ((x == np.iinfo(x.dtype).min) & (y == -1)).any())


def _divide(x: Array, y: Array) -> Any:
    if is_float(x):
        return x / y
    _require_divisible(x, y)
    return (x - np.fmod(x, y)) // y


def _floor_divide(x: Array, y: Array) -> Any:
    if is_float(x):
        # Not numpy's, which corrects the quotient by the remainder.
        quotient = x / y
        require(((np.abs(quotient) >= np.finfo(x.dtype).tiny) | (x == 0)).all())
        return np.floor(quotient)
    _require_divisible(x, y)
    return x // y


def _truncated_mod(x: Array, y: Array) -> Any:
    if not is_float(x):
        _require_divisible(x, y)
    return np.fmod(x, y)


def _floor_mod(x: Array, y: Array) -> Any:
    rest = _truncated_mod(x, y)
    if is_float(x):
        # TensorFlow takes a denormal remainder for zero, and hands it on.
        require(((np.abs(rest) >= np.finfo(x.dtype).tiny) | (rest == 0)).all())
    return np.where((rest != 0) & ((y < 0) != (rest < 0)), rest + y, rest)


def _power(call: Call, x: Array, y: Array) -> Any:
    if is_float(x):
        return _approximate(np.power).compute(call, x, y)
    call.broadcast(x, y)
    require((y >= 0).all())
    return np.power(x, y)


def _shift(function: Callable[..., Any]) -> Kernel:
    return _each(lambda x, y: function(x, np.clip(y, 0, 8 * y.itemsize - 1).astype(y.dtype)), INTS)


def _constant_like(x: Array, value: int) -> Array:
    return np.array(value, x.dtype)


def _relu(x: Array) -> Any:
    return np.maximum(x, _constant_like(x, 0))


def _cast(call: Call, x: Array) -> Any:
    name = call.attr("DstT")
    require(name in _CASTABLE and not call.attr("Truncate"))
    if name == "bool":
        return x != 0
    target = dtypes.BY_NAME[name].array
    if is_float(x) and name in INTS:
        # Out of range, C++ leaves the result open.
        whole, bounds = np.trunc(x.astype(np.float64)), np.iinfo(target)
        require(((whole >= float(bounds.min)) & (whole < float(bounds.max + 1))).all())
        return whole.astype(target)
    if name in ("float16", "bfloat16"):
        x = x.astype(np.float32)  # TensorFlow rounds twice too.
    return x.astype(target)


def _bias_add(call: Call, x: Array, bias: Array) -> Any:
    layout = call.attr("data_format")
    require(2 <= x.ndim <= 5 and layout in ("NHWC", "NCHW"))
    axis = 1 if layout == "NCHW" else x.ndim - 1
    require(bias.shape == (x.shape[axis],))
    return x + bias.reshape([-1] + [1] * (x.ndim - 1 - axis))


KERNELS = {
    "Add": _each(np.add, (*_WITH_SIGN, "uint8"), flushes=True),
    "AddV2": _each(np.add, REALS, flushes=True),
    "BiasAdd": Kernel(_bias_add, REALS),
    "Sub": _each(np.subtract, REALS, flushes=True),
    "Mul": _each(np.multiply, REALS, flushes=True),
    "RealDiv": _each(_divide, FLOATS),
    "Div": _each(_divide, REALS),
    "TruncateDiv": _each(_divide, INTS),
    "FloorDiv": _each(_floor_divide, (*WIDE_FLOATS, *INTS), steps=True),
    "FloorMod": _each(_floor_mod, (*WIDE_FLOATS, *INTS), steps=True),
    "Mod": _each(_truncated_mod, (*WIDE_FLOATS, *INDEXES), steps=True),
    "TruncateMod": _each(_truncated_mod, (*WIDE_FLOATS, *INDEXES), steps=True),
    "Maximum": _each(_ordered(np.maximum), REALS),
    "Minimum": _each(_ordered(np.minimum), REALS),
    "SquaredDifference": _each(lambda x, y: (x - y) * (x - y), (*FLOATS, *INDEXES)),
    "Neg": _each(np.negative, _WITH_SIGN),
    "Abs": _each(np.abs, _WITH_SIGN),
    "Sign": _each(_ordered(np.sign), _WITH_SIGN, steps=True),
    "Square": _each(lambda x: x * x, (*FLOATS, *INDEXES)),
    "Relu": _each(_ordered(_relu), REALS),
    "Relu6": _each(_ordered(lambda x: np.minimum(_relu(x), _constant_like(x, 6))), REALS),
    "Floor": _each(np.floor, FLOATS, steps=True),
    "Ceil": _each(np.ceil, FLOATS, steps=True),
    "Rint": _each(np.rint, WIDE_FLOATS, steps=True),
    "Round": _each(np.rint, WIDE_FLOATS, steps=True),
    "IsNan": _each(np.isnan, FLOATS),
    "IsInf": _each(np.isinf, FLOATS),
    "IsFinite": _each(np.isfinite, FLOATS),
    "Cast": Kernel(_cast, _CASTABLE, steps=True),
    "Equal": _each(np.equal, (*REALS, "bool", "string"), steps=True),
    "NotEqual": _each(np.not_equal, (*REALS, "bool", "string"), steps=True),
    "Less": _each(np.less, REALS, steps=True),
    "LessEqual": _each(np.less_equal, REALS, steps=True),
    "Greater": _each(np.greater, REALS, steps=True),
    "GreaterEqual": _each(np.greater_equal, REALS, steps=True),
    "LogicalAnd": _each(np.logical_and, ("bool",)),
    "LogicalOr": _each(np.logical_or, ("bool",)),
    "LogicalNot": _each(np.logical_not, ("bool",)),
    "BitwiseAnd": _each(np.bitwise_and, INTS),
    "BitwiseOr": _each(np.bitwise_or, INTS),
    "BitwiseXor": _each(np.bitwise_xor, INTS),
    "Invert": _each(np.invert, INTS),
    "LeftShift": _shift(np.left_shift),
    "RightShift": _shift(np.right_shift),
    "SelectV2": _each(np.where, ANY, typed_input=1, copies=True),
    "Pow": Kernel(_power, _WITH_SIGN, approximate=True),
    "Reciprocal": _approximate(np.reciprocal),
    "Sqrt": _approximate(np.sqrt),
    "Rsqrt": _approximate(lambda x: 1 / np.sqrt(x)),
    "Exp": _approximate(np.exp, 80),
    "Log": _approximate(np.log),
    "Log1p": _approximate(np.log1p),
    "Sin": _approximate(np.sin, _MAX_ANGLE),
    "Cos": _approximate(np.cos, _MAX_ANGLE),
    "Tanh": _approximate(np.tanh),
    "Sigmoid": _approximate(lambda x: 1 / (1 + np.exp(-x)), 8),
}
