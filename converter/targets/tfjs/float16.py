"""Decides which float32 weights `--float16` may round."""

import numpy as np

from graphdef_ir.converter.ir.calls import call_site
from graphdef_ir.converter.ir.families import BATCH_NORMS
from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values.elements import Array

_LIMITS = np.finfo(np.float16)
# These only move the elements of their first input.
_MOVING = {
    *("BroadcastTo", "Enter", "ExpandDims", "Gather", "GatherNd", "GatherV2", "Identity"),
    *("Reshape", "Slice", "Squeeze", "StopGradient", "StridedSlice", "Switch", "Tile", "Transpose"),
}
# A small error in a mean, a threshold or an index can change the whole result.
_NEED_EXACT = {
    *BATCH_NORMS,
    *("Cast", "Ceil", "Equal", "Floor", "FloorMod", "Greater", "GreaterEqual", "Less", "LessEqual"),
    *("LowerBound", "NotEqual", "Round", "Sub", "UpperBound"),
}
# The relative error of each single element shows in the result.
_SCALING = {"Div", "DivNoNan", "Log", "Mul", "Pow", "RealDiv", "Reciprocal", "Rsqrt", "Sqrt"}


def may_halve(weight: Value, array: Array) -> bool:
    """Return whether float16 only adds rounding noise. `array` has the weight's elements."""
    sizes = np.where(np.isfinite(array), np.abs(array), 0)
    # A lone number is a setting, such as an epsilon, and would save two bytes.
    if array.size <= 1 or sizes.max() > _LIMITS.max:
        return False
    users = {node.op for value in reachable([weight], _moved) for node in value.consumers}
    if users & _NEED_EXACT:
        return np.array_equal(array.astype(np.float16), array, equal_nan=True)
    # A tensor of one sign holds magnitudes, such as variances.
    if users & _SCALING or not ((array < 0).any() and (array > 0).any()):
        return not _underflows(sizes)
    shape = weight.shape
    if not isinstance(shape, list) or len(shape) < 2:
        return not _underflows(sizes.max())
    # A tiny element is lost in a sum with its neighbours, unless its whole channel is tiny.
    matrix = sizes.reshape(-1, *shape[-2:]).max(axis=0)
    return not (_underflows(matrix.max(axis=0)) or _underflows(matrix.max(axis=1)))


def _underflows(sizes: Array) -> bool:
    return bool(((sizes > 0) & (sizes < _LIMITS.tiny)).any())


def _moved(value: Value) -> list[Value]:
    """Return the values that take their elements from `value`, also in branches and loops."""
    found: list[Value] = []
    for node, index in value.uses:
        if node.op in _MOVING and index == 0:
            found += node.outputs
        elif (site := call_site(node)) and index >= site.first_operand:
            found += [callee.args[index - site.first_operand].output() for callee in site.callees]
    return found
