"""How much larger folding may make a model."""

from graphdef_ir.converter.analysis.evaluation.kernel import TooLarge
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.tensor import LazyTensor, tensor_of
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.ir.values.tensors import without_repeats
from graphdef_ir.schemas.values import Tensor

# Any fold may add this many bytes.
FREE_BYTES = 2**10
# It may add more to make a small constant, until all small constants take `_SMALL_TOTAL`. That
# is a level and not a budget, so that a second run finds it used up.
_SMALL, _SMALL_TOTAL = 2**16, 2**20


class Growth:
    def __init__(self, module: Module) -> None:
        self._room = _SMALL_TOTAL - sum(size for size in constant_sizes(module) if size <= _SMALL)

    def records(self, arrays: list[Array], freed: int) -> list[Tensor]:
        """For arrays that take the place of `freed` bytes, or else `TooLarge`."""
        # OpenCV cannot read a `fill`, so there is one only where it matters.
        is_tight = sum(map(bytes_in, arrays)) > freed + FREE_BYTES
        firsts = [_repeated(array) if is_tight else None for array in arrays]
        size = sum(bytes_in(a if f is None else f) for a, f in zip(arrays, firsts, strict=True))
        if size > freed + FREE_BYTES:
            if size > min(_SMALL, self._room):
                raise TooLarge
            self._room -= size
        return [_record(array, first) for array, first in zip(arrays, firsts, strict=True)]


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


def _repeated(array: Array) -> Array | None:
    """The one number that fills it, if there is one."""
    if array.dtype == object or array.size < 2:
        return None
    start = without_repeats(array.flatten())
    return start if len(start) == 1 and tensor_of(start).values else None


def _record(array: Array, repeated: Array | None) -> Tensor:
    if repeated is None:
        return tensor_of(array, "string" if array.dtype == object else None)
    one = tensor_of(repeated)
    assert one.values
    return Tensor(dtype=one.dtype, shape=list(array.shape), fill=one.values[0])
