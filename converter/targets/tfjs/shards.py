"""Writes the values of constants into the shards of a graph model."""

import contextlib

import msgspec
import numpy as np

from graphdef_ir.converter.errors import Fault, TooLargeError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.protos.tfjs import Group, Quantization, Weight
from graphdef_ir.converter.serde.tfjs import weights
from graphdef_ir.converter.serde.tfjs.reading import MAX_BYTES
from graphdef_ir.converter.targets.target import File
from graphdef_ir.converter.targets.tfjs.ops import NARROWED

SHARD_BYTES = 4 * 2**20


class Shards:
    """Collects the weights."""

    def __init__(self) -> None:
        self._weights: list[Weight] = []
        self._data = bytearray()

    def add(self, node: Node) -> None:
        constant = node.output().constant
        if constant is None or constant.record.dtype not in NARROWED:
            raise Fault("tfjs-unsupported", "No weight of TensorFlow.js can hold this constant.")
        record, dtype = constant.record, NARROWED[constant.record.dtype]
        # A `fill` is small here, and is not in a shard.
        each = 4 + len(str(record.fill)) if dtype == "string" else 1 if dtype == "bool" else 4
        if len(self._data) + constant.size * each > MAX_BYTES:
            message = f"The weights would take 2 GiB or more with the constant {quote(node.id)}."
            raise TooLargeError.of("result-too-large", message)
        # numpy has no arrays of some shapes that TensorFlow has.
        flat = constant.with_shape([constant.size])
        array = _narrowed(flat.numpy(), dtype)
        weight = Weight(node.id, record.shape, dtype, quantization_of(node, dtype, array))
        self._weights.append(weight)
        self._data += _encoded(weight, array)

    def manifest(self) -> list[Group]:
        return [Group([*self.files()], self._weights)]

    def files(self) -> dict[str, File]:
        # The loader needs a shard, even an empty one.
        data, starts = memoryview(self._data), range(0, len(self._data) or 1, SHARD_BYTES)
        return {
            f"group1-shard{number}of{len(starts)}.bin": data[start : start + SHARD_BYTES]
            for number, start in enumerate(starts, 1)
        }


def quantization_of(node: Node, dtype: str, array: Array) -> Quantization | None:
    """Return the quantization that the constant asks for, unless an edit has changed its values."""
    with contextlib.suppress(msgspec.DecodeError, RecursionError):
        asked = msgspec.json.decode(str(node.attr(weights.QUANTIZATION)), type=Quantization)
        if weights.suits(asked, dtype) and _holds_exactly(asked, dtype, array):
            return asked
    return None


def _encoded(weight: Weight, array: Array) -> bytes:
    """Return the bytes of a flat array of the weight's dtype."""
    if weight.dtype == "string":
        return b"".join(len(item).to_bytes(weights.LENGTH, "little") + item for item in array)
    if weight.quantization is not None:
        return _quantized(array, weight.quantization).tobytes()
    return array.astype(weights.STORED[weight.dtype], copy=False).tobytes()


def _holds_exactly(quantization: Quantization, dtype: str, array: Array) -> bool:
    restored = weights.dequantized(_quantized(array, quantization), quantization, dtype)
    return restored.tobytes() == array.tobytes()


def _quantized(array: Array, quantization: Quantization) -> Array:
    stored = weights.STORED[quantization.dtype]
    with np.errstate(all="ignore"):
        if quantization.dtype != "float16":
            steps = (array.astype(np.float64) - (quantization.min or 0)) / (quantization.scale or 1)
            array = np.clip(np.rint(steps), 0, 256**stored.itemsize - 1)
        return array.astype(stored)


def _narrowed(array: Array, name: str) -> Array:
    dtype = dtypes.BY_NAME[name]
    if array.dtype == dtype.array:
        return array
    with np.errstate(all="ignore"):
        narrowed = array.astype(dtype.array)
    lost = narrowed != array if dtype.family == "int" else np.isinf(narrowed) & ~np.isinf(array)
    if lost.any():
        message = f"TensorFlow.js stores this as {name}, which cannot hold {array[lost][0]}."
        raise Fault("value-out-of-range", message)
    return narrowed
