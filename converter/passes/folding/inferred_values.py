"""Finds the values that shape inference knows, though they are computed from inputs."""

import functools

from graphdef_ir.converter.analysis.evaluation.kernel import INDEXES
from graphdef_ir.converter.analysis.shapes.inference import Shapes, computed_shapes
from graphdef_ir.converter.ir.families import SHAPE_READERS
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.tensor import tensor_of
from graphdef_ir.converter.passes.folding.dependencies import downstream
from graphdef_ir.schemas.values import Shape, Tensor


class InferredValues:
    """Inference runs when it is first needed."""

    def __init__(self, module: Module, written: set[Node]) -> None:
        self._module = module
        # Inference takes a constant at its word, and an in-place op may have changed it.
        sizes = [n for n in written if n.traits.constant and n.output().dtype in INDEXES]
        self._doubtful = downstream(module, sizes)

    @functools.cached_property
    def _shapes(self) -> Shapes:
        return self._module.analysis(computed_shapes, self._module)

    def shape(self, value: Value) -> Shape:
        return "unknown" if value.producer in self._doubtful else self._shapes.shape(value)

    def outputs(self, node: Node) -> dict[Value, Tensor]:
        """Return the known outputs of a node that reads a shape or computes with sizes."""
        is_on_sizes = node.op in SHAPE_READERS or all(v.dtype in INDEXES for v in node.inputs)
        if not is_on_sizes or node in self._doubtful:
            return {}
        wanted = node.outputs if node.output_count == 1 else [v for v in node.outputs if v.uses]
        arrays = {v: self._shapes.constant(v) for v in wanted if v.dtype in (*INDEXES, "bool")}
        return {v: tensor_of(array, v.dtype) for v, array in arrays.items() if array is not None}

    def reshape_target(self, node: Node) -> Tensor | None:
        """Return a constant target that gives the Reshape the same result. It may hold one -1."""
        shape = self.shape(node.output())
        if (
            shape == "unknown"
            or shape.count(-1) > 1
            or 0 in shape
            or max(shape, default=0) >= 2**31
        ):
            return None
        return tensor_of(shape, node.inputs[1].dtype)
