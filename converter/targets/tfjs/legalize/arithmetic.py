"""Respells the ops whose kernels in TensorFlow.js give another dtype, or round differently."""

from collections.abc import Callable

import numpy as np

from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.rewrite.builder import Builder
from graphdef_ir.converter.targets.tfjs.checks.narrowing import EXACT_IN_FLOAT32, FLOATS, WIDE_INTS
from graphdef_ir.converter.targets.tfjs.inferred import constant_of, number_of, shape_of
from graphdef_ir.schemas.values import AttrValue

_FLOAT32 = np.finfo(np.float32)


def _erfc(b: Builder, x: Value) -> None:
    b.become("Sub", 1, b.Erf(x))


def _softsign(b: Builder, x: Value) -> None:
    b.become("RealDiv", x, b.AddV2(b.Abs(x), 1))


def _arg_extreme(b: Builder, x: Value, _: Value) -> None:
    """Skip NaN, as TensorFlow does: the kernel picks a NaN that comes first."""
    if x.dtype in FLOATS:
        most = np.finfo(np.float16 if x.dtype == "float16" else np.float32).max
        beats, start = ("Greater", -most) if b.node.op == "ArgMax" else ("Less", most)
        b.node.set_input(0, b.SelectV2(b.add(beats, x, start), x, start))


def _floor_mod(b: Builder, x: Value, y: Value) -> None:
    """Give the kernel no opposite signs, for which it gives 0 or NaN if `y` is far larger."""
    if x.dtype in FLOATS:
        rest = b.Mul(b.Sign(x), b.copy(b.Abs(x), b.Abs(y)))
        b.become("SelectV2", b.Less(b.Mul(b.Sign(rest), y), 0), b.AddV2(rest, y), rest)


def _floor_div(b: Builder, x: Value, y: Value) -> None:
    """Keep floats as floats: the kernel always gives int32."""
    if x.dtype in FLOATS:
        b.become("Floor", b.RealDiv(x, y))


def _abs(b: Builder, x: Value) -> None:
    """Keep integers exact: the kernel rounds them to float32."""
    if x.dtype in WIDE_INTS:
        b.become("Maximum", x, b.Neg(x))


def _sign(b: Builder, x: Value) -> None:
    """Keep NaN, for which the kernel gives 0."""
    if x.dtype in FLOATS:
        b.become("SelectV2", b.IsNan(x), x, b.copy())


def _pow(b: Builder, x: Value, y: Value) -> None:
    """Give 1 for any power of 1: JavaScript gives NaN unless the exponent is finite."""
    base, exponent = constant_of(x), constant_of(y)
    is_finite = exponent is not None and np.isfinite(exponent).all()
    if x.dtype in FLOATS and not is_finite and (base is None or (base == 1).any()):
        b.become("SelectV2", b.NotEqual(x, 1), b.copy(), 1)


def _cast(b: Builder, x: Value) -> None:
    """Round large integers to float32: the kernel only changes the tensor's dtype."""
    if x.dtype in WIDE_INTS and b.node.attr("DstT") == "float32" and not _is_exact_in_float32(x):
        b.become("Mul", b.copy(), 1)


def _one_hot(b: Builder, indices: Value, depth: Value, on: Value, off: Value) -> None:
    """Name the last axis -1, and keep large integers out of the kernel, which rounds them."""
    if (shape := shape_of(indices)) is not None and b.node.attr("axis") == len(shape):
        b.node.update_attrs({"axis": AttrValue(int=-1)})
    if on.dtype in WIDE_INTS and not (_is_exact_in_float32(on) and _is_exact_in_float32(off)):
        is_on = b.OneHot(indices, depth, b.const(True, "bool"), False, axis=b.node.attr("axis"))
        b.become("SelectV2", is_on, on, off)


def _clip(b: Builder, x: Value, low: Value, high: Value) -> None:
    """Allow a lower bound above the upper one, for which the kernel throws."""
    lowest, highest = number_of(low), number_of(high)
    is_ordered = lowest is not None and highest is not None and lowest <= highest
    if shape_of(low) == shape_of(high) == [] and not is_ordered:
        b.become("Maximum", b.Minimum(x, high), low)


def _euclidean_norm(b: Builder, x: Value, axes: Value) -> None:
    """Allow any number of axes: the kernel takes one or two."""
    if x.dtype in FLOATS:
        b.become("Sqrt", b.Sum(b.Square(x), axes, keep_dims=b.node.attr("keep_dims")))


def _range(b: Builder, start: Value, limit: Value, step: Value) -> None:
    """Multiply the step: the kernel adds up its rounding errors, and may count one more."""
    if start.dtype in FLOATS:
        _become_steps(b, start, step, b.Ceil(b.Abs(b.RealDiv(b.Sub(limit, start), step))))


def _lin_space(b: Builder, start: Value, stop: Value, count: Value) -> None:
    """Multiply the step: the kernel adds up its rounding errors."""
    gaps = b.Maximum(b.Sub(b.cast(count, start.dtype), 1), 1)
    _become_steps(b, start, b.RealDiv(b.Sub(stop, start), gaps), count)


def _become_steps(b: Builder, start: Value, step: Value, count: Value) -> None:
    positions = b.cast(b.Range(0, b.cast(count, "int32"), 1), start.dtype)
    b.become("AddV2", start, b.Mul(positions, step))


def _bincount(b: Builder, *_: Value) -> None:
    """Cap the counts at 1: for a vector, the kernel ignores `binary_output`."""
    if b.node.attr("binary_output"):
        b.become("Minimum", b.copy(), 1)


def _non_max_suppression(b: Builder, boxes: Value, *others: Value) -> None:
    """Raise the threshold by one float: the kernel also drops a box that only reaches it."""
    threshold = others[2]
    raised = b.Maximum(b.Mul(threshold, 1 + _FLOAT32.eps), _FLOAT32.tiny)
    b.node.set_input(3, b.Minimum(raised, 1))
    if (known := number_of(threshold)) is None or known >= 1:
        # The kernel takes no threshold above 1, but boxes without an area never overlap.
        b.node.set_input(0, b.Mul(boxes, b.cast(b.Less(threshold, 1), boxes.dtype)))


def _is_exact_in_float32(value: Value) -> bool:
    known = constant_of(value)
    return known is not None and bool((np.abs(known.astype(float)) <= EXACT_IN_FLOAT32).all())


SPELLINGS: dict[str, Callable[..., None]] = {
    **{f"NonMaxSuppressionV{version}": _non_max_suppression for version in (2, 3, 4, 5)},
    **dict.fromkeys(("ArgMax", "ArgMin"), _arg_extreme),
    "Abs": _abs,
    "Cast": _cast,
    "ClipByValue": _clip,
    "DenseBincount": _bincount,
    "Erfc": _erfc,
    "EuclideanNorm": _euclidean_norm,
    "FloorDiv": _floor_div,
    "FloorMod": _floor_mod,
    "LinSpace": _lin_space,
    "OneHot": _one_hot,
    "Pow": _pow,
    "Range": _range,
    "Sign": _sign,
    "Softsign": _softsign,
}
