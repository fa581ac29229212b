"""Computes an operand from the constants before it, and leaves the graph as it is."""

from graphdef_ir.converter.analysis.evaluation.budget import Work
from graphdef_ir.converter.analysis.evaluation.constants import Constants
from graphdef_ir.converter.analysis.evaluation.kernel import require
from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.passes.folding.dependencies import Ties
from graphdef_ir.converter.passes.folding.size_limit import FREE_BYTES, stored_bytes

# A batch norm is about six ops deep.
_MAX_DEPTH = 32


class Operands:
    def __init__(self, constants: Constants, ties: Ties, work: Work) -> None:
        self._constants, self._ties, self._work = constants, ties, work
        self._is_constant: dict[Value, bool] = {}
        self._arrays: dict[Value, Array] = {}

    def is_constant(self, value: Value, depth: int = 0) -> bool:
        if value not in self._is_constant:
            node, constants = value.producer, self._constants
            self._is_constant[value] = False
            self._is_constant[value] = constants.held(value) is not None or (
                depth < _MAX_DEPTH
                and constants.can_compute(node)
                and all(self.is_constant(other, depth + 1) for other in node.inputs)
            )
        return self._is_constant[value]

    def array(self, value: Value, depth: int = 0) -> Array:
        """Or else `Unsure`."""
        require(self.is_constant(value) and depth <= _MAX_DEPTH)
        if held := self._constants.held(value):
            return self._work.read(held)
        if value not in self._arrays:
            node = value.producer
            inputs = [self.array(other, depth + 1) for other in node.inputs]
            outputs = self._work.evaluate(node, inputs)
            self._arrays.update(zip(node.outputs, outputs, strict=True))
            self._ties.look_through(node)
        return self._arrays[value]

    def forget(self) -> None:
        """Frees the arrays that were computed."""
        self._arrays.clear()

    def source(self, value: Value) -> tuple[int, int]:
        """The bytes that the model stores for a constant, and the most readers that they have."""
        held = self._constants.held

        def before(one: Value) -> list[Value]:
            return [] if held(one) else one.producer.inputs

        values = reachable([value], before)
        sizes = {one: stored_bytes(tensor) for one in values if (tensor := held(one))}
        # Small ones, such as a permutation, are shared by all layers.
        path = [value, *(one for one in values if sizes.get(one, FREE_BYTES) >= FREE_BYTES)]
        return sum(sizes.values()), max(len(one.uses) for one in path)
