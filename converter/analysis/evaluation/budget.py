"""Limits how many bytes one pass reads and computes."""

from graphdef_ir.converter.analysis.evaluation.kernel import (
    Detached,
    TooLarge,
    TooSlow,
    Unsure,
    require,
)
from graphdef_ir.converter.analysis.evaluation.kernel_table import KERNELS, MAX_ELEMENTS, evaluate
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.tensor import LazyTensor
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array

# An array up to this size costs nothing, so shapes are still folded once the budget is used up.
FREE_BYTES = 2**10
# The budget is this many bytes, and so many more for each byte of the model's constants.
_BYTES, _PER_STORED_BYTE = 2**28, 32
_COMPUTED_DTYPES = {dtype for kernel in KERNELS.values() for dtype in kernel.dtypes}


class Budget:
    def __init__(self, module: Module) -> None:
        self._left = self._total = _BYTES + _PER_STORED_BYTE * sum(constant_sizes(module))

    def read(self, tensor: LazyTensor) -> Array:
        """Return the elements of `tensor`, or raise `Unsure`."""
        self._require_room(stored_bytes(tensor))
        if not tensor.is_available:
            raise Detached
        if tensor.record.fill is not None and tensor.size > MAX_ELEMENTS:
            raise TooLarge
        require(tensor.record.dtype in _COMPUTED_DTYPES)
        try:
            return tensor.numpy()
        except (Fault, ValueError) as error:  # numpy allows fewer dimensions than TensorFlow.
            raise Unsure from error

    def evaluate(self, node: Node, inputs: list[Array]) -> list[Array]:
        """Return the outputs of `node`, or raise `Unsure`."""
        read = sum(map(bytes_in, inputs))
        self._spend(read)
        outputs = evaluate(node, inputs)
        self._spend(sum(map(bytes_in, outputs)) - read)
        return outputs

    def _spend(self, size: int) -> None:
        self._require_room(size)
        self._left -= size if size > FREE_BYTES else 0

    def _require_room(self, size: int) -> None:
        if size > max(self._left, FREE_BYTES):
            raise TooLarge if size > self._total else TooSlow


def constant_sizes(module: Module) -> list[int]:
    constants = (n for graph in module.graphs for n in graph.nodes if n.traits.constant)
    return [stored_bytes(tensor) for node in constants if (tensor := node.output().constant)]


def stored_bytes(tensor: LazyTensor) -> int:
    record = tensor.record
    dtype = dtypes.BY_NAME.get(record.dtype)
    if dtype is None or dtype.family == "string":
        return sum(len(str(text)) + 1 for text in (*(record.values or ()), record.fill or ""))
    count = tensor.size if record.fill is None else len(record.values or ()) + 1
    return count * dtype.array.itemsize


def bytes_in(array: Array) -> int:
    return sum(map(len, array.flat)) + array.size if array.dtype == object else array.nbytes
