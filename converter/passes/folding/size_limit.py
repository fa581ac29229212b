"""Limits how much larger folding makes a model."""

from graphdef_ir.converter.analysis.evaluation.budget import FREE_BYTES, bytes_in, constant_sizes
from graphdef_ir.converter.analysis.evaluation.kernel import TooLarge
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.tensor import tensor_of
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.ir.values.tensors import without_repeats
from graphdef_ir.schemas.values import Tensor

# Any fold may add `FREE_BYTES`. It may add more for a small constant, until all small constants
# take `_SMALL_TOTAL`. That counts those already in the model, so a second run adds no more.
_SMALL, _SMALL_TOTAL = 2**16, 2**20


class SizeLimit:
    def __init__(self, module: Module) -> None:
        self._room = _SMALL_TOTAL - sum(size for size in constant_sizes(module) if size <= _SMALL)

    def records(self, arrays: list[Array], freed: int) -> list[Tensor]:
        """Return tensors for `arrays`, which replace `freed` bytes, or raise `TooLarge`."""
        # OpenCV cannot read a `fill`, so one is used only where size matters.
        is_tight = sum(map(bytes_in, arrays)) > freed + FREE_BYTES
        firsts = [_repeated(array) if is_tight else None for array in arrays]
        size = sum(bytes_in(a if f is None else f) for a, f in zip(arrays, firsts, strict=True))
        if size > freed + FREE_BYTES:
            if size > min(_SMALL, self._room):
                raise TooLarge
            self._room -= size
        return [_record(array, first) for array, first in zip(arrays, firsts, strict=True)]


def _repeated(array: Array) -> Array | None:
    """Return the one number that fills `array`, or None."""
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
