"""The ONNX graph while it is built. Nothing has a final name, and unread nodes cost nothing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from graphdef_ir.converter.analysis.shapes.dims import Dims
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.values.elements import Array

UNSUPPORTED = "onnx-unsupported"


class UnsupportedError(Fault):
    """A node that ONNX cannot compute as TensorFlow does. `reason` is a whole sentence."""

    def __init__(self, reason: str) -> None:
        super().__init__(UNSUPPORTED, reason)


@dataclass(eq=False)
class Source:
    """Where tensors come from. A plain `Source` is an input of a graph."""

    name: str
    """The name that it asks for."""


@dataclass(eq=False)
class Input(Source):
    """An input of the model."""

    default: Array | None = None


@dataclass(eq=False)
class Constant(Source):
    array: Array


@dataclass(eq=False)
class Op(Source):
    op_type: str
    inputs: list[Tensor | None]
    attrs: dict[str, Any]
    output_count: int

    def reads(self) -> Iterator[Tensor]:
        """Its inputs, and the outputs of its subgraphs."""
        yield from filter(None, self.inputs)
        for graph in self.attrs.values():
            if isinstance(graph, Graph):
                yield from graph.outputs


@dataclass(frozen=True)
class Tensor:
    """One output of a source. Two are equal if they are the same output."""

    source: Source
    dtype: str
    """As TensorFlow names it. For a sequence, that of the items."""
    index: int = 0
    shape: Dims | None = field(default=None, compare=False)
    """Known for what stands for a TensorFlow tensor, as far as shape inference knows it."""
    is_sequence: bool = False

    @property
    def array(self) -> Array | None:
        """Its value, if it is a constant."""
        return self.source.array if isinstance(self.source, Constant) else None

    @property
    def is_float(self) -> bool:
        return "float" in self.dtype

    @property
    def dims(self) -> Dims:
        """Its shape, for a lowering that cannot do without the rank."""
        if self.shape is None:
            raise UnsupportedError("The rank of an input is not known. Fix it with `set_shape`.")
        return self.shape

    @property
    def rank(self) -> int:
        return len(self.dims)

    def constant(self, role: str) -> Any:
        """Its value as a number or a list, for a lowering that cannot do without it."""
        if self.array is None:
            raise UnsupportedError(f"ONNX needs a constant for the input `{role}`.")
        return self.array.tolist()


@dataclass(eq=False)
class Graph:
    """The main graph, a branch or a loop's body. It may read the tensors of those around it."""

    inputs: list[Tensor] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
