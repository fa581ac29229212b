"""Shapes."""

import copy
import functools

from graphdef_ir.converter.ir.values.numbers import MAX_SAFE_INTEGER, NoReadableForm
from graphdef_ir.converter.protos.messages import Proto, message_class, serialize
from graphdef_ir.schemas.values import Shape

_TensorShapeProto = message_class("TensorShapeProto")
_MAX_CACHED_RANK, _MAX_CACHED_BYTES = 16, 128


def read_shape(message: Proto) -> Shape:
    """What the shape means. Names of dimensions, and sizes that JSON cannot hold, are lost."""
    if message.unknown_rank:
        return "unknown"
    sizes = [dim.size for dim in message.dim]
    return [size if abs(size) <= MAX_SAFE_INTEGER else -1 for size in sizes]


def read_exact_shape(message: Proto) -> Shape:
    source = message.SerializeToString()
    read = _read_exactly if len(source) <= _MAX_CACHED_BYTES else _read_exactly.__wrapped__
    return copy.copy(read(source))  # The cache keeps its own list.


@functools.lru_cache(maxsize=4096)
def _read_exactly(source: bytes) -> Shape:
    shape = read_shape(_TensorShapeProto.FromString(source))
    if write_shape(shape) != source:
        raise NoReadableForm
    return shape


def write_shape(shape: Shape) -> bytes:
    if shape == "unknown":
        return serialize(_TensorShapeProto(unknown_rank=True))
    write = _write_sizes if len(shape) <= _MAX_CACHED_RANK else _write_sizes.__wrapped__
    return write(tuple(shape))


@functools.lru_cache(maxsize=4096)
def _write_sizes(sizes: tuple[int, ...]) -> bytes:
    return serialize(_TensorShapeProto(dim=[{"size": size} for size in sizes]))
