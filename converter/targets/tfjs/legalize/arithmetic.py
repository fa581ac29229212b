"""Respells the ops whose kernels in TensorFlow.js give another dtype, or round differently."""

import numpy as np

from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.targets.tfjs.checks.narrowing import EXACT_IN_FLOAT32, FLOATS, WIDE_INTS
from graphdef_ir.converter.targets.tfjs.legalize.site import Site, Spellings, is_number
from graphdef_ir.schemas.values import AttrValue

_FLOAT32 = np.finfo(np.float32)


def _erfc(site: Site, x: Value) -> None:
    site.node.become("Sub", [site.constant(1, x.dtype), site.add("Erf", x)])


def _softsign(site: Site, x: Value) -> None:
    divisor = site.add("AddV2", site.add("Abs", x), site.constant(1, x.dtype))
    site.node.become("RealDiv", [x, divisor])


def _floor_div(site: Site, x: Value, y: Value) -> None:
    """Keep floats as floats: the kernel always gives int32."""
    if x.dtype in FLOATS:
        site.node.become("Floor", [site.add("RealDiv", x, y)])


def _abs(site: Site, x: Value) -> None:
    """Keep integers exact: the kernel rounds them to float32."""
    if x.dtype in WIDE_INTS:
        site.node.become("Maximum", [x, site.add("Neg", x)])


def _sign(site: Site, x: Value) -> None:
    """Keep NaN, for which the kernel gives 0."""
    if x.dtype in FLOATS:
        site.node.become("SelectV2", [site.add("IsNan", x), x, site.copy()])


def _pow(site: Site, x: Value, _: Value) -> None:
    """Give 1 for any power of 1: JavaScript gives NaN unless the exponent is finite."""
    base, exponent = site.constants
    is_finite = exponent is not None and np.isfinite(exponent).all()
    if x.dtype in FLOATS and not is_finite and (base is None or (base == 1).any()):
        one = site.constant(1, x.dtype)
        site.node.become("SelectV2", [site.add("NotEqual", x, one), site.copy(), one])


def _cast(site: Site, x: Value) -> None:
    """Round large integers to float32: the kernel only changes the tensor's dtype."""
    is_rounded = x.dtype in WIDE_INTS and site.node.attr("DstT") == "float32"
    if is_rounded and not _is_exact_in_float32(site.constants[0]):
        site.node.become("Mul", [site.copy(), site.constant(1, "float32")])


def _one_hot(site: Site, indices: Value, depth: Value, on: Value, off: Value) -> None:
    """Name the last axis -1, and keep large integers out of the kernel, which rounds them."""
    if (shape := site.shapes[0]) is not None and site.node.attr("axis") == len(shape):
        site.node.update_attrs({"axis": AttrValue(int=-1)})
    if on.dtype in WIDE_INTS and not all(map(_is_exact_in_float32, site.constants[2:])):
        flags = site.constant(True, "bool"), site.constant(False, "bool")
        axis = AttrValue(int=site.node.attr("axis"))
        is_on = site.add("OneHot", indices, depth, *flags, axis=axis)
        site.node.become("SelectV2", [is_on, on, off])


def _clip(site: Site, x: Value, low: Value, high: Value) -> None:
    """Allow a lower bound above the upper one, for which the kernel throws."""
    lowest, highest = site.constants[1:]
    is_ordered = is_number(lowest) and is_number(highest) and lowest.item() <= highest.item()
    if site.shapes[1:] == [[], []] and not is_ordered:
        site.node.become("Maximum", [site.add("Minimum", x, high), low])


def _euclidean_norm(site: Site, x: Value, axes: Value) -> None:
    """Allow any number of axes: the kernel takes one or two."""
    if x.dtype in FLOATS:
        keep_dims = AttrValue(bool=site.node.attr("keep_dims"))
        squares = site.add("Square", x)
        site.node.become("Sqrt", [site.add("Sum", squares, axes, keep_dims=keep_dims)])


def _range(site: Site, start: Value, limit: Value, step: Value) -> None:
    """Multiply the step: the kernel adds up its rounding errors, and may count one more."""
    if start.dtype in FLOATS:
        steps = site.add("RealDiv", site.add("Sub", limit, start), step)
        _become_steps(site, start, step, site.add("Ceil", site.add("Abs", steps)))


def _lin_space(site: Site, start: Value, stop: Value, count: Value) -> None:
    """Multiply the step: the kernel adds up its rounding errors."""
    one = site.constant(1, start.dtype)
    gaps = site.add("Maximum", site.add("Sub", site.cast(count, start.dtype), one), one)
    _become_steps(site, start, site.add("RealDiv", site.add("Sub", stop, start), gaps), count)


def _become_steps(site: Site, start: Value, step: Value, count: Value) -> None:
    positions = site.cast(site.count_to(site.cast(count, "int32")), start.dtype)
    site.node.become("AddV2", [start, site.add("Mul", positions, step)])


def _bincount(site: Site, *_: Value) -> None:
    """Cap the counts at 1: for a vector, the kernel ignores `binary_output`."""
    if site.node.attr("binary_output"):
        site.node.become("Minimum", [site.copy(), site.constant(1, site.node.output_type(0))])


def _non_max_suppression(site: Site, boxes: Value, *others: Value) -> None:
    """Raise the threshold by one float: the kernel also drops a box that only reaches it."""
    threshold, known = others[2], site.constants[3]
    dtype = threshold.dtype
    one = site.constant(1, dtype)
    raised = site.add("Mul", threshold, site.constant(1 + _FLOAT32.eps, dtype))
    positive = site.add("Maximum", raised, site.constant(_FLOAT32.tiny, dtype))
    site.node.set_input(3, site.add("Minimum", positive, one))
    if not (is_number(known) and known.item() < 1):
        # The kernel takes no threshold above 1, but boxes without an area never overlap.
        scale = site.cast(site.add("Less", threshold, one), boxes.dtype)
        site.node.set_input(0, site.add("Mul", boxes, scale))


def _is_exact_in_float32(known: Array | None) -> bool:
    return known is not None and bool((np.abs(known.astype(float)) <= EXACT_IN_FLOAT32).all())


SPELLINGS: Spellings = {
    **{f"NonMaxSuppressionV{version}": _non_max_suppression for version in (2, 3, 4, 5)},
    "Abs": _abs,
    "Cast": _cast,
    "ClipByValue": _clip,
    "DenseBincount": _bincount,
    "Erfc": _erfc,
    "EuclideanNorm": _euclidean_norm,
    "FloorDiv": _floor_div,
    "LinSpace": _lin_space,
    "OneHot": _one_hot,
    "Pow": _pow,
    "Range": _range,
    "Sign": _sign,
    "Softsign": _softsign,
}
