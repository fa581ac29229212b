"""Reductions, and other ops that add up many terms.

TensorFlow adds floats in an order that depends on the processor and on its threads. So a float sum
is folded only where every order gives the same bits.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from graphdef_ir.converter.analysis.evaluation.kernel import (
    FLOATS,
    INDEXES,
    REALS,
    WIDE_FLOATS,
    Call,
    Kernel,
    axis_in,
    has_negative_zero,
    integers,
    is_float,
    require,
    require_ordered,
)
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.dtypes import float_info
from graphdef_ir.converter.ir.values.elements import Array

Axes = tuple[int, ...]
# Multiplications in a MatMul, for each element that a result may have.
_WORK_PER_ELEMENT = 16


def _unit(x: Array) -> float:
    """Return the largest power of two that divides every element."""
    wide = x[x != 0].astype(np.float64)
    require(np.isfinite(wide).all() and not has_negative_zero(x))
    fractions, exponents = np.frexp(wide)
    digits = np.ldexp(fractions, 53).astype(np.int64)
    return (
        float(np.ldexp((digits & -digits).astype(float), exponents - 53).min()) if wide.size else 1
    )


def _require_exact(magnitudes: Any, unit: float, dtype: np.dtype[Any]) -> None:
    """Require that multiples of `unit` add up to so little that no sum is rounded."""
    info = float_info(dtype)
    bound = min(unit * 2.0 ** (info.nmant + 1), float(info.max))
    require(unit >= float(info.tiny) and np.all(magnitudes < bound))


def _sum(x: Array, axes: Axes) -> Any:
    if not is_float(x):
        return x.sum(axes, x.dtype)
    wide, unit = x.astype(np.float64), _unit(x)
    if math.prod(x.shape[axis] for axis in axes) > 2:
        _require_exact(np.abs(wide).sum(axes), unit, x.dtype)
    return wide.sum(axes).astype(x.dtype)


def _mean(x: Array, axes: Axes) -> Any:
    count = math.prod(x.shape[axis] for axis in axes)
    require(0 < count < 2**24)
    if is_float(x):
        return _sum(x, axes) / np.array(count, x.dtype)
    require(np.all(np.abs(x.astype(np.float64)).sum(axes) < 2**31))
    total = x.sum(axes, np.int64)
    return (np.sign(total) * (np.abs(total) // count)).astype(x.dtype)


def _product(x: Array, axes: Axes) -> Any:
    if is_float(x) and math.prod(x.shape[axis] for axis in axes) > 2:
        wide = x.astype(np.float64)
        require((wide == np.rint(wide)).all())
        _require_exact(np.maximum(np.abs(wide), 1).prod(axes), 1, x.dtype)
    return x.prod(axes, x.dtype)


def _extreme(function: Callable[..., Any]) -> Callable[[Array, Axes], Any]:
    def reduce(x: Array, axes: Axes) -> Any:
        require_ordered(x)
        return function(x, axes)

    return reduce


def _reduction(reduce: Callable[[Array, Axes], Any], types: tuple[str, ...]) -> Kernel:
    def compute(call: Call, x: Array, given: Array) -> Any:
        axes = tuple(axis_in(axis, x.ndim) for axis in integers(given, 0, 1))
        require(len(set(axes)) == len(axes))
        call.reserve(size for axis, size in enumerate(x.shape) if axis not in axes)
        result = reduce(x, axes)
        return np.expand_dims(result, axes) if call.attr("keep_dims") else result

    return Kernel(compute, types)


def _position(function: Callable[..., Any]) -> Kernel:
    def compute(call: Call, x: Array, axis: Array) -> Any:
        require_ordered(x)
        # TensorFlow starts from the largest finite number, so it may not see past that.
        require(call.attr("output_type") in INDEXES and np.isfinite(x).all())
        found = function(x, axis_in(integers(axis, 0)[0], x.ndim))
        return found.astype(dtypes.BY_NAME[call.attr("output_type")].array)

    return Kernel(compute, REALS, steps=True)


def _add_n(call: Call, *terms: Array) -> Any:
    call.reserve([len(terms), *terms[0].shape])
    return _sum(np.stack(terms), (0,))


def _cumsum(call: Call, x: Array, given: Array) -> Any:
    axis = axis_in(integers(given, 0)[0], x.ndim)
    if is_float(x):
        _require_exact(np.abs(x.astype(np.float64)).sum(axis), _unit(x), x.dtype)
    terms = np.flip(x, axis) if call.attr("reverse") else x
    sums = np.cumsum(terms, axis, x.dtype)
    sums = sums - terms if call.attr("exclusive") else sums
    return np.flip(sums, axis) if call.attr("reverse") else sums


def _matmul(call: Call, a: Array, b: Array) -> Any:
    require(a.ndim == b.ndim == 2)
    a, b = a.T if call.attr("transpose_a") else a, b.T if call.attr("transpose_b") else b
    call.reserve([len(a), b.shape[1]])
    call.reserve([a.size * b.shape[1] // _WORK_PER_ELEMENT])
    if not is_float(a):
        return a @ b
    magnitudes = np.abs(a.astype(np.float64)) @ np.abs(b.astype(np.float64))
    _require_exact(magnitudes, _unit(a) * _unit(b), a.dtype)
    # A sum of nothing but -0.0 has the sign of whatever it starts from.
    require(magnitudes.all() or not ((a < 0).any() or (b < 0).any()))
    return a @ b


KERNELS = {
    "Sum": _reduction(_sum, REALS),
    "Mean": _reduction(_mean, (*WIDE_FLOATS, *INDEXES)),
    "Prod": _reduction(_product, REALS),
    "Max": _reduction(_extreme(np.max), REALS),
    "Min": _reduction(_extreme(np.min), REALS),
    "All": _reduction(np.all, ("bool",)),
    "Any": _reduction(np.any, ("bool",)),
    "ArgMax": _position(np.argmax),
    "ArgMin": _position(np.argmin),
    "AddN": Kernel(_add_n, REALS),
    "Cumsum": Kernel(_cumsum, (*FLOATS, *INDEXES)),
    "MatMul": Kernel(_matmul, (*WIDE_FLOATS, *INDEXES)),
}
