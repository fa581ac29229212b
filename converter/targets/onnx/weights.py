"""Puts the constants into an ONNX model, or into a file beside it if they pass 2 GiB."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import onnx
from onnx import external_data_helper, helper

from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.protos.wire import MAX_MESSAGE_BYTES, enclose
from graphdef_ir.converter.targets.target import File, Streamed

# Shape inference reads small constants and lists of sizes, so these always stay in the model.
_MIN_BYTES, _MIN_INT64_BYTES = 2**10, 2**20
# onnx's checker does not look for a file whose name starts with `#`.
_IN_MEMORY = "#weights"
# A runtime can map a large tensor into memory if it starts at a multiple of this.
_ALIGNMENT = 2**16
_GRAPH, _INITIALIZER = onnx.ModelProto.GRAPH_FIELD_NUMBER, onnx.GraphProto.INITIALIZER_FIELD_NUMBER
_RAW_DATA = onnx.TensorProto.RAW_DATA_FIELD_NUMBER
_CHUNK = 2**24
_ONNX_NAMES = {"float32": "FLOAT", "float64": "DOUBLE", "object": "STRING"}


class Weights:
    """Keeps large constants out of the model until it is written, so that checks copy none."""

    def __init__(self) -> None:
        self._large: dict[str, Array] = {}

    def message(self, array: Array, name: str) -> onnx.TensorProto:
        """The initializer for a constant. That of a large one only points to its data."""
        least = _MIN_INT64_BYTES if array.dtype == np.int64 else _MIN_BYTES
        if array.dtype == object or array.nbytes < least:
            return tensor_message(array, name)
        self._large[name] = array
        tensor = _without_data(array, name)
        _point_to(tensor, _IN_MEMORY)
        return tensor

    def fit_into(self, model: onnx.ModelProto) -> bool:
        return model.ByteSize() + sum(a.nbytes for a in self._large.values()) <= MAX_MESSAGE_BYTES

    def embedded_in(self, model: onnx.ModelProto) -> bytes:
        """Serializes the model with all its constants. Mutates `model`.

        Serialized messages merge when they are joined. That saves several copies of the weights.
        """
        initializers = []
        for tensor in model.graph.initializer:
            if (array := self._large.get(tensor.name)) is None:
                pieces = [tensor.SerializeToString()]
            else:
                head = _without_data(array, tensor.name).SerializeToString()
                pieces = [head, *enclose(_RAW_DATA, [array.tobytes()])]
            initializers += enclose(_INITIALIZER, pieces)
        model.graph.ClearField("initializer")
        graph = enclose(_GRAPH, [model.graph.SerializeToString(), *initializers])
        model.ClearField("graph")
        return b"".join([model.SerializeToString(), *graph])

    def files(self, model: onnx.ModelProto, name: str) -> Mapping[str, File]:
        """The data file and the model, for a model that is called `name`."""
        location, end = f"{name}.data", 0
        padded: list[tuple[int, Array]] = []
        for tensor in model.graph.initializer:
            if (array := self._large.get(tensor.name)) is not None:
                padding = -end % (_ALIGNMENT if array.nbytes >= _ALIGNMENT else array.itemsize)
                _point_to(tensor, location, end + padding, array.nbytes)
                padded.append((padding, array))
                end += padding + array.nbytes
        return {location: Streamed(end, partial(_chunks, padded)), name: model.SerializeToString()}


def element_type(layout: np.dtype[np.generic]) -> int:
    """Older releases of onnx cannot map ml_dtypes' bfloat16 themselves."""
    return int(onnx.TensorProto.DataType.Value(_ONNX_NAMES.get(layout.name, layout.name.upper())))


def tensor_message(array: Array, name: str = "") -> onnx.TensorProto:
    if array.dtype != object:
        return helper.make_tensor(
            name, element_type(array.dtype), array.shape, array.tobytes(), True
        )
    # `make_tensor` would drop the zero bytes at the end of a string.
    items = [item.encode() if isinstance(item, str) else item for item in array.flat]
    string = onnx.TensorProto.STRING
    return onnx.TensorProto(name=name, data_type=string, dims=array.shape, string_data=items)


def _without_data(array: Array, name: str) -> onnx.TensorProto:
    return onnx.TensorProto(name=name, data_type=element_type(array.dtype), dims=array.shape)


def _point_to(tensor: onnx.TensorProto, location: str, offset: int = 0, length: int = 0) -> None:
    tensor.raw_data = b""  # The helper wants the field to be there.
    external_data_helper.set_external_data(tensor, location, offset, length)
    tensor.ClearField("raw_data")


def _chunks(padded: list[tuple[int, Array]]) -> Iterator[bytes]:
    """The arrays in C order, without a whole copy of one that is transposed."""
    for padding, array in padded:
        yield bytes(padding)
        size = _CHUNK // array.itemsize
        for piece in np.nditer(array, ["external_loop", "buffered"], order="C", buffersize=size):
            yield np.asarray(piece).tobytes()
