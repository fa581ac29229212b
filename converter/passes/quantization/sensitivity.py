"""Decides which weights may be rounded to float16 or to int8."""

import numpy as np

from graphdef_ir.converter.analysis.weights import FORWARDING, MOVING, fills_table, uses_of
from graphdef_ir.converter.ir.families import BATCH_NORMS, CONVOLUTIONS, FUSED_CONVOLUTIONS
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.values.elements import Array

_LIMITS = np.finfo(np.float16)
# A small error in a mean, a threshold or an index can change the whole result.
_NEED_EXACT = {
    *BATCH_NORMS,
    *("Cast", "Ceil", "Equal", "Floor", "FloorMod", "Greater", "GreaterEqual", "Less", "LessEqual"),
    *("LowerBound", "NotEqual", "Round", "Sub", "UpperBound"),
}
# The relative error of each single element shows in the result.
_SCALING = {"Div", "DivNoNan", "Log", "Mul", "Pow", "RealDiv", "Reciprocal", "Rsqrt", "Sqrt"}
_PRODUCTS = {"MatMul", "_FusedMatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3", "Einsum"}
# A number this far below float16's normal range still has an error of under 1%.
_HEADROOM = np.float32(16)
# The share of a row's magnitude that its error may reach.
_MAX_ROW_ERROR = 0.5


def may_halve(weight: Value, array: Array) -> bool:
    """Return whether float16 only adds rounding noise. `array` has the weight's elements."""
    sizes = np.where(np.isfinite(array), np.abs(array), 0)
    users = {node for node, _ in uses_of(weight, MOVING)}
    if sizes.max() > _LIMITS.max or any(map(fills_table, users)):
        return False
    ops = {node.op for node in users}
    if ops & _NEED_EXACT:
        return np.array_equal(array.astype(np.float16), array, equal_nan=True)
    # A tensor of one sign holds magnitudes, such as variances.
    if ops & _SCALING or not ((array < 0).any() and (array > 0).any()):
        return not _underflows(sizes)
    if array.ndim < 2:
        return not _underflows(sizes.max())
    # A tiny element is lost in a sum with its neighbours, unless its whole channel is tiny.
    matrix = sizes.reshape(-1, *array.shape[-2:]).max(axis=0) * _HEADROOM
    return not (_underflows(matrix.max(axis=0)) or _underflows(matrix.max(axis=1)))


def channel_axis(weight: Value, rank: int) -> int | None:
    """Return the axis of a kernel's outputs or of an embedding's rows. None for other tensors."""
    uses = uses_of(weight, {*MOVING, "SplitV", "Unpack"})
    if rank < 2 or any(node.op in _NEED_EXACT for node, _ in uses):
        return None
    direct = {_axis_for(node, index) for node, index in uses_of(weight, FORWARDING)}
    if axes := [axis % rank for axis in direct if axis is not None]:
        return min(axes)
    return rank - 1 if any(_axis_for(*use) is not None for use in uses) else None


def loses_a_row(array: Array, errors: Array, axis: int) -> bool:
    """Whether the weights of one input drown in the error, as those of an unscaled feature do."""
    inputs = array.ndim - (2 if axis == array.ndim - 1 else 1)
    others = tuple(other for other in range(array.ndim) if other != inputs)
    return bool((errors.sum(others) > _MAX_ROW_ERROR * np.abs(array).sum(others)).any())


def _axis_for(node: Node, index: int) -> int | None:
    if convolution := CONVOLUTIONS.get(FUSED_CONVOLUTIONS.get(node.op, node.op)):
        return convolution.output_axes[0] if index == 1 else None
    if node.op in _PRODUCTS and index < 2:
        flags = (("transpose_a", "adj_x"), ("transpose_b", "adj_y"))[index]
        return -1 if any(map(node.attr, flags)) != bool(index) else -2
    return 0 if node.op in ("Gather", "GatherV2") and index == 0 else None


def _underflows(sizes: Array) -> bool:
    return bool(((sizes > 0) & (sizes < _LIMITS.tiny)).any())
