"""What TensorFlow's Dequantize computes, in each mode, as `elements * scale + offset`."""

from typing import NamedTuple

import numpy as np

from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.values.elements import Array


class Affine(NamedTuple):
    """`scale` and `offset` are float32. They are scalars, or else broadcast along `axis`."""

    elements: Array
    scale: Array
    offset: Array
    axis: int | None

    def values(self) -> Array:
        return np.asarray(self.elements.astype(np.float32) * self.scale + self.offset)


def affine_of(node: Node, elements: Array, low: Array, high: Array) -> Affine | None:
    """Return None if TensorFlow would refuse these inputs, or if the result is no float32."""
    mode, axis = node.attr("mode"), node.attr("axis")
    if node.output().dtype != "float32" or not -1 <= axis < elements.ndim:
        return None
    channels = 1 if axis == -1 else elements.shape[axis]
    if not low.size == high.size == channels or (mode == "MIN_FIRST" and channels != 1):
        return None
    shape = [] if channels == 1 else [channels, *[1] * (elements.ndim - axis - 1)]
    low, high, held = low.reshape(shape), high.reshape(shape), np.iinfo(elements.dtype)
    least, most = np.float32(held.min), np.float32(held.max)
    with np.errstate(all="ignore"):
        if mode == "SCALED":
            scale, offset = high / most, np.zeros_like(low)
            if least:
                scale = np.maximum(low / (least + np.float32(node.attr("narrow_range"))), scale)
        else:
            scale = (high - low) / (most - least)
            if mode == "MIN_FIRST" and scale:
                # The range moves to a whole number of steps. Halves round away from zero.
                steps = np.float64(low / scale)
                low = np.float32(np.trunc(steps + np.copysign(0.5, steps))) * scale
            offset = low - least * scale
    return Affine(elements, np.asarray(scale), np.asarray(offset), axis if shape else None)
