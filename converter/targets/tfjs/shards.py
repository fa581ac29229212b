"""Packs a graph model: its model.json and its shards, in a zip."""

import contextlib
import io
import zipfile
from collections.abc import Iterator

import msgspec
import numpy as np

from graphdef_ir.converter.errors import Fault, TooLargeError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.protos.tfjs import (
    FORMAT,
    MODEL_JSON,
    WRITER,
    Group,
    Json,
    Quantization,
    Weight,
)
from graphdef_ir.converter.serde.tfjs import weights
from graphdef_ir.converter.serde.tfjs.metadata import Remainder
from graphdef_ir.converter.serde.tfjs.reading import MAX_BYTES
from graphdef_ir.converter.targets.tfjs.float16 import may_halve
from graphdef_ir.converter.targets.tfjs.ops import NARROWED

SHARD_BYTES = 4 * 2**20


class Shards:
    """Collects the weights. With `float16`, those that it can hold take half the room."""

    def __init__(self, float16: bool) -> None:
        self._float16 = float16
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
        flat = constant._replace(record=msgspec.structs.replace(record, shape=[constant.size]))
        array = _narrowed(flat.numpy(), dtype)
        weight = Weight(node.id, record.shape, dtype, self._quantization(node, dtype, array))
        self._weights.append(weight)
        self._data += weights.write_weight(weight, array)

    def manifest(self) -> list[Group]:
        return [Group([name for name, _ in self.files()], self._weights)]

    def files(self) -> Iterator[tuple[str, memoryview]]:
        # The loader needs one, even if it is empty.
        starts = range(0, len(self._data) or 1, SHARD_BYTES)
        for number, start in enumerate(starts, 1):
            name = f"group1-shard{number}of{len(starts)}.bin"
            yield name, memoryview(self._data)[start : start + SHARD_BYTES]

    def _quantization(self, node: Node, dtype: str, array: Array) -> Quantization | None:
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            earlier = msgspec.json.decode(str(node.attr(weights.QUANTIZATION)), type=Quantization)
            # An edit may have changed the values since.
            if weights.holds_exactly(earlier, dtype, array):
                return earlier
        is_halved = self._float16 and dtype == "float32" and may_halve(node.output(), array)
        return weights.FLOAT16 if is_halved else None


def pack(
    topology: Json,
    initializer: Json | None,
    signature: Json | None,
    rest: Remainder,
    shards: Shards,
) -> bytes:
    metadata = dict(rest.user_defined_metadata or {})
    # The loader takes the one in the metadata first.
    if metadata.pop("signature", None) is not None and signature is not None:
        metadata["signature"], signature = signature, None
    model = {
        "format": FORMAT,
        "generatedBy": rest.generated_by,
        "convertedBy": WRITER,
        "signature": signature,
        "userDefinedMetadata": metadata or None,
        "modelTopology": topology,
        "modelInitializer": initializer,
        "weightsManifest": shards.manifest(),
    }
    text = msgspec.json.encode({key: value for key, value in model.items() if value is not None})
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in (*shards.files(), (MODEL_JSON, memoryview(text))):
            # With no date, so that equal models give equal bytes.
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data)
    return packed.getvalue()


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
