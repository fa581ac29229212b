"""Stores weights in TensorFlow.js's own float16 and uint8, which its loader widens."""

import msgspec
import numpy as np

from graphdef_ir.converter.analysis.evaluation.constants import Constants
from graphdef_ir.converter.analysis.evaluation.kernel_table import is_well_formed
from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.tensor import tensor_of
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.passes.quantization.dequantize import Affine, affine_of
from graphdef_ir.converter.passes.quantization.quantize import Rounded, quantize, store_as_nodes
from graphdef_ir.converter.protos.tfjs import Quantization
from graphdef_ir.converter.rewrite.builder import Builder, v1_guards
from graphdef_ir.converter.rewrite.dead_code import erase_unused
from graphdef_ir.converter.serde.tfjs.reading import MAX_BYTES
from graphdef_ir.converter.serde.tfjs.weights import QUANTIZATION, dequantized
from graphdef_ir.converter.targets.tfjs.checks.narrowing import FLOATS
from graphdef_ir.converter.targets.tfjs.shards import quantization_of
from graphdef_ir.schemas.diagnostics import Quantized
from graphdef_ir.schemas.options import WriteOptions
from graphdef_ir.schemas.values import AttrValue


def quantize_weights(module: Module, nodes: list[Node], options: WriteOptions) -> Quantized:
    """Apply `float16` and `int8` to the weights that are not stored as small already."""
    small = {"uint8"} if options.int8 else {"uint8", "uint16", "float16"}
    wide = [node for node in nodes if _stored_dtype(node) not in small]
    # float16 costs no node here. A lone number is a setting, such as an epsilon.
    report = quantize(module, options, wide, _store, min_halved=2, dtypes=FLOATS)
    fold_dequantize(module)
    return report


def fold_dequantize(module: Module) -> None:
    """Replace each Dequantize of constants, which TensorFlow.js lacks. 8 bits stay 8 bits."""
    nodes = [n for graph in module.graphs for n in graph.nodes if n.op == "Dequantize"]
    constants = Constants(module) if nodes else None
    for node in filter(is_well_formed, nodes):
        tensors = [constants and constants.tensor(behind_identities(v)) for v in node.inputs]
        arrays = [tensor.numpy() for tensor in tensors if tensor and 4 * tensor.size <= MAX_BYTES]
        if len(arrays) == len(tensors) and (affine := affine_of(node, *arrays)):
            before = node.predecessors
            _replace(node, affine)
            erase_unused(before)


def _replace(node: Node, affine: Affine) -> None:
    node.add_control_inputs(v1_guards(node, node.inputs))
    if affine.elements.itemsize > 1:
        _become_weight(node, affine.values(), None)
    elif affine.axis is None:
        _become_bytes(node, affine.elements, float(affine.scale), float(affine.offset))
    else:
        # A manifest has one scale for each weight, so those of the channels are multiplied in.
        b = Builder(node, dtype="float32", after=node.control_inputs)
        steps = b.const(0, name="int8")
        _become_bytes(steps.producer, affine.elements, 1, 0)
        if affine.offset.any():
            b.become("AddV2", b.Mul(steps, affine.scale), affine.offset)
        else:
            b.become("Mul", steps, affine.scale)


def _become_bytes(node: Node, elements: Array, scale: float, offset: float) -> None:
    least = np.iinfo(elements.dtype).min
    stored = Quantization("uint8", min=offset + least * scale, scale=scale)
    _become_weight(node, dequantized(elements.astype(np.int16) - least, stored, "float32"), stored)


def _become_weight(node: Node, values: Array, stored: Quantization | None) -> None:
    attrs = {"value": AttrValue(tensor=tensor_of(values, node.output().dtype))}
    if stored:
        attrs[QUANTIZATION] = AttrValue(string=msgspec.json.encode(stored).decode())
    node.become("Const", (), attrs)


def _store(node: Node, rounded: Rounded) -> None:
    if rounded.limits is None:
        _become_weight(node, rounded.elements, Quantization("float16"))
    else:
        store_as_nodes(node, rounded)


def _stored_dtype(node: Node) -> str | None:
    tensor = node.output().constant if QUANTIZATION in node.attrs else None
    if not tensor or tensor.record.dtype not in FLOATS or tensor.record.fill is not None:
        return None
    stored = quantization_of(node, "float32", tensor.numpy().astype(np.float32))
    return stored.dtype if stored else None
