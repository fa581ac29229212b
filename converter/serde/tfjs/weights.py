"""Reads the weights from the shards of a graph model."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.protos.files import Files, parts_of
from graphdef_ir.converter.protos.tfjs import GraphModel, Group, Quantization, Weight, malformed

QUANTIZATION = "_tfjs_quantization"
"""The attr in which a Const remembers how its weight was stored."""

STORED: dict[str, np.dtype[Any]] = {
    "float32": np.dtype("<f4"),
    "int32": np.dtype("<i4"),
    "bool": np.dtype("u1"),
    "complex64": np.dtype("<c8"),
    "uint8": np.dtype("u1"),
    "uint16": np.dtype("<u2"),
    "float16": np.dtype("<f2"),
}
LENGTH = 4
"""The size in bytes of the length that precedes each string."""
_MAX_NAMED = 5


def read_weights(model: GraphModel) -> dict[str, tuple[Weight, Array]]:
    """Return the flat arrays by name. Of two with one name the last counts, as in TensorFlow.js."""
    for path, count in Counter(parts_of(path) for path in model.shards).items():
        if path and count > 1:
            raise malformed(f"The manifest lists the shard {quote('/'.join(path))} twice.")
    groups = model.contents.weights_manifest or ()
    return {w.name: (w, array) for group in groups for w, array in _read_group(group, model.files)}


def _read_group(group: Group, files: Files | None) -> Iterator[tuple[Weight, Array]]:
    shards = [_read_shard(path, files) for path in group.paths]
    data, sizes = b"".join(shards), [*map(len, shards)]
    del shards
    end = 0
    for weight in group.weights:
        quantization, count = weight.quantization, math.prod(weight.shape)
        if quantization is not None and not suits(quantization, weight.dtype):
            raise malformed(
                f"The {weight.dtype} weight {quote(weight.name)} cannot have this quantization. "
                "float16 is for float32; uint8 and uint16 are for float32 and int32, and need "
                "`min` and `scale`."
            )
        if weight.dtype == "string":
            array, end = _read_strings(data, end, count)
        else:
            stored = STORED[quantization.dtype if quantization else weight.dtype]
            start, end = end, end + count * stored.itemsize
            array = np.frombuffer(memoryview(data)[start:end] if end <= len(data) else b"", stored)
        if end > len(data):
            how = f"is cut short: the weight {quote(weight.name)} does not fit in"
            raise _wrong_size(group, files, sizes, how)
        yield weight, dequantized(array, quantization, weight.dtype) if quantization else array
    if end < len(data):
        # One weight or one shard that is not the model's would shift all those after it.
        how = f"does not belong to this manifest: its weights take {end:,} of"
        raise _wrong_size(group, files, sizes, how, is_short=False)


def _read_shard(path: str, files: Files | None) -> bytes:
    if parts_of(path) is None:
        raise malformed(f"The shard {quote(path)} lies outside the model's folder.")
    if files is None:
        raise UnreadableError.of(
            "missing-file",
            f"The shard {quote(path)} is missing: this TensorFlow.js model came without its "
            "weights. Give its folder, or an archive of that.",
        )
    return files.read(path)


def _read_strings(data: bytes, end: int, count: int) -> tuple[Array, int]:
    """Return the strings and their end, which lies past `data` if that is too short."""
    strings: list[bytes] = []
    while len(strings) < count and end <= len(data):
        start = end + LENGTH
        end = start + int.from_bytes(data[end:start], "little")
        strings.append(data[start:end])
    return np.array(strings, object), end


def _wrong_size(
    group: Group, files: Files | None, sizes: list[int], how: str, *, is_short: bool = True
) -> UnreadableError:
    if files is None or not sizes:
        return malformed("The manifest has a group of weights without shards.")
    # Every writer makes all shards but the last of one size, a number of kibibytes.
    whole = sizes[:-1]
    usual = max((size for size in whole if size % 1024 == 0), default=None)
    if usual is None and len(whole) > 1:
        usual = max(whole) if is_short else min(whole)
    odd = [path for path, size in zip(group.paths, whole, strict=False) if size != usual]
    suspects = group.paths if usual is None else odd or group.paths[-1:]
    named = " or ".join(map(files.show, suspects[:_MAX_NAMED]))
    message = f"The shard {named} {how} the {sum(sizes):,} bytes of its group."
    return UnreadableError.of("damaged-file", message)


def suits(quantization: Quantization, dtype: str) -> bool:
    if quantization.dtype == "float16":
        return dtype == "float32"
    return dtype in ("float32", "int32") and None not in (quantization.min, quantization.scale)


def dequantized(stored: Array, quantization: Quantization, dtype: str) -> Array:
    """Return the values of a quantized weight: computed in doubles, as JavaScript does."""
    with np.errstate(all="ignore"):
        if quantization.dtype != "float16":
            stored = stored.astype(np.float64) * (quantization.scale or 0) + (quantization.min or 0)
        if dtype == "int32":
            stored = np.floor(stored + 0.5)
        return stored.astype(STORED[dtype])
