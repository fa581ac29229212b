"""Chooses the weights that `float16` and `int8` apply to, and rounds them for any target."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from graphdef_ir.converter.analysis.evaluation.constants import Constants
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.tensor import LazyTensor
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.passes.quantization import sensitivity
from graphdef_ir.converter.rewrite.builder import Builder
from graphdef_ir.schemas.diagnostics import Quantized
from graphdef_ir.schemas.options import WriteOptions

MIN_ELEMENTS = 256
"""A smaller tensor saves too little to pay for the nodes that restore it."""
# Small kernels, such as a first convolution, suffer most from 8 bits.
_MIN_INT8 = 1024
# A shorter channel saves too little to pay for its scale.
_MIN_CHANNEL = 8
_STEPS = np.float32(127)
# The scale of a smaller channel could be a denormal, which TensorFlow takes for zero.
_MIN_LIMIT = 1e-35


class Rounded(NamedTuple):
    """A weight as float16, or as int8 in which 127 stands for the limit of its channel."""

    elements: Array
    limits: Array | None = None
    axis: int = -1


def store_as_nodes(node: Node, rounded: Rounded) -> None:
    """Turn a constant into a Cast or a Dequantize of a smaller one. It keeps its name."""
    b = Builder(node, after=node.control_inputs)
    if rounded.limits is None:
        b.become("Cast", b.const(rounded.elements, "float16", name="float16"), DstT="float32")
        return
    elements = b.const(rounded.elements, "qint8", name="int8")
    low = b.const(-rounded.limits, "float32", name="min")
    high = b.const(rounded.limits, "float32", name="max")
    b.become("Dequantize", elements, low, high, mode="SCALED", narrow_range=True, axis=rounded.axis)


def quantize(
    module: Module,
    options: WriteOptions,
    nodes: Iterable[Node] | None = None,
    store: Callable[[Node, Rounded], None] = store_as_nodes,
    min_halved: int = MIN_ELEMENTS,
    dtypes: tuple[str, ...] = ("float32",),
) -> Quantized:
    """Round the constants among `nodes`, by default all, and give each result to `store`.

    `dtypes` are those that the target would otherwise write as float32.
    """
    report, constants = Quantized(), Constants(module)
    nodes = [n for graph in module.graphs for n in graph.nodes] if nodes is None else nodes
    for node in nodes:
        tensor = node.output().constant if node.traits.constant else None
        if not tensor or tensor.record.dtype not in dtypes or tensor.record.fill is not None:
            continue
        rounding = None
        # `tf.saved_model.load` reads the value of an anchored constant out of the node.
        is_free = constants.tensor(node.output()) and not node.is_anchored
        if is_free and tensor.size >= min_halved and (array := _elements(tensor)) is not None:
            rounding = _as_int8(node, array) if options.int8 else None
            rounding = rounding or (_as_float16(node, array) if options.float16 else None)
        report.bytes_before += 4 * tensor.size
        if rounding is None:
            report.kept += 1
            report.bytes_after += 4 * tensor.size
            continue
        rounded, error = rounding
        report.rounded += 1
        report.bytes_after += sum(part.nbytes for part in rounded[:2] if part is not None)
        if error > report.largest_error:
            report.largest_error, report.node = error, node.id
        store(node, rounded)
    return report


def _elements(tensor: LazyTensor) -> Array | None:
    """Return None for a broken or missing tensor, which export reports later."""
    try:
        return tensor.numpy()
    except (Fault, ValueError):
        return None


def _as_float16(node: Node, array: Array) -> tuple[Rounded, float] | None:
    if not sensitivity.may_halve(node.output(), array):
        return None
    halved, is_finite = array.astype(np.float16), np.isfinite(array)
    return Rounded(halved), float(np.abs(halved[is_finite] - array[is_finite]).max(initial=0))


def _as_int8(node: Node, array: Array) -> tuple[Rounded, float] | None:
    if array.size < _MIN_INT8 or array.dtype != np.float32 or not np.isfinite(array).all():
        return None
    axis = sensitivity.channel_axis(node.output(), array.ndim)
    if axis is None or array.size < _MIN_CHANNEL * array.shape[axis]:
        return None
    others = tuple(other for other in range(array.ndim) if other != axis)
    limits = np.maximum(np.abs(array).max(others, keepdims=True), np.float32(_MIN_LIMIT))
    steps = np.rint(array / (limits / _STEPS))
    errors = np.abs(steps * (limits / _STEPS) - array)
    if sensitivity.loses_a_row(array, errors, axis):
        return None
    return Rounded(steps.astype(np.int8), limits.reshape(-1), axis), float(errors.max())
