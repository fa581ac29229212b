"""How much computing one pass may do."""

from graphdef_ir.converter.analysis.evaluation.constants import array_of
from graphdef_ir.converter.analysis.evaluation.evaluator import evaluate
from graphdef_ir.converter.analysis.evaluation.kernel import TooLarge, TooSlow
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.tensor import LazyTensor
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.passes.folding.size_limit import (
    FREE_BYTES,
    bytes_in,
    constant_sizes,
    stored_bytes,
)

# It may go through this many bytes, and so many more for each byte of the model's constants.
_BYTES, _PER_STORED_BYTE = 2**28, 32


class Work:
    """Small constants cost nothing, so shapes are still folded once it is used up."""

    def __init__(self, module: Module) -> None:
        self._left = self._total = _BYTES + _PER_STORED_BYTE * sum(constant_sizes(module))

    def read(self, tensor: LazyTensor) -> Array:
        """This and the next raise `Unsure` where they cannot answer."""
        self._require_room(stored_bytes(tensor))
        return array_of(tensor)

    def evaluate(self, node: Node, inputs: list[Array]) -> list[Array]:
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
