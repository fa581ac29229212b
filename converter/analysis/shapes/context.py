"""What a rule sees of a node. Inputs are taken by flat index, and -1 is the last."""

import math
from collections.abc import Callable
from typing import Any, cast

from graphdef_ir.converter.analysis.shapes.combinators import RANK, fail, non_negative, unknown
from graphdef_ir.converter.analysis.shapes.dims import Dim, Dims, known, product
from graphdef_ir.converter.analysis.shapes.types import MAX_ELEMENTS, MAX_RANK, Type, from_recorded
from graphdef_ir.converter.ir.node import Node, Operation, Value
from graphdef_ir.converter.ir.tensor import LazyTensor
from graphdef_ir.converter.ir.values.elements import Array


class RuleContext:
    __slots__ = "_constant", "_node", "is_reusable", "no_empty_axes", "node", "types"

    def __init__(
        self,
        node: Node,
        types: list[Type],
        constant: Callable[[Value, Type], Array | None],
        no_empty_axes: bool = False,
    ) -> None:
        self.node: Operation = node
        self.no_empty_axes = no_empty_axes
        self.types = types
        """Of its inputs, which are as many as its op takes."""
        self.is_reusable = True
        """Whether the rule's result holds for any node with this op, these attrs and types."""
        self._node, self._constant = node, constant

    def node_in_graph(self) -> Node:
        """Return the node with its edges. The rule's result then holds for this node alone."""
        self.is_reusable = False
        return self._node

    @property
    def tensor(self) -> LazyTensor | None:
        """The value of a Const."""
        return self._node.output().constant

    @property
    def output_count(self) -> int:
        """At most 65,536."""
        return self._node.output_count or 0

    def attr(self, name: str) -> Any:
        """As a Python value, or else its default. None if the op has no such attr."""
        return self.node.attr(name)

    def attr_shape(self, name: str) -> Dims | None:
        return from_recorded(self.attr(name))

    def attr_shapes(self, name: str) -> list[Dims | None]:
        return [from_recorded(shape) for shape in self.attr(name) or ()]

    def indices(self, name: str) -> range:
        """Where the input, or the list of inputs, of this name lies. Empty if there is none."""
        start, ports = 0, self.node.ports
        for span in ports.inputs if ports else ():
            if span.name == name:
                return range(start, start + (span.size or 0))
            start += span.size or 0
        return range(0)

    def shape(self, index: int) -> Dims | None:
        return self.types[index].shape

    def shapes(self, start: int = 0) -> list[Dims | None]:
        return [type.shape for type in self.types[start:]]

    def rank(self, index: int) -> int | None:
        shape = self.types[index].shape
        return None if shape is None else len(shape)

    def ranked(self, index: int, rank: int) -> Dims:
        """The shape of an input that must have this rank."""
        if not 0 <= rank <= MAX_RANK:
            fail(f"{self.name(index)} cannot have rank {rank}", RANK)
        shape = self.between(index, rank, rank)
        return (None,) * rank if shape is None else shape

    def at_least(self, index: int, rank: int) -> Dims | None:
        return self.between(index, rank, math.inf)

    def at_most(self, index: int, rank: int) -> Dims | None:
        return self.between(index, 0, rank)

    def between(self, index: int, low: int, high: float) -> Dims | None:
        shape = self.types[index].shape
        if shape is not None and not low <= len(shape) <= high:
            wanted = f"{low} or more" if high == math.inf else f"{low} to {high}"
            wanted = str(low) if low == high else wanted
            fail(f"{self.name(index)} must have rank {wanted}, not {len(shape)}", RANK)
        return shape

    def scalars(self, *indices: int) -> None:
        """These inputs must have rank 0."""
        for index in indices:
            self.between(index, 0, 0)

    def elements(self, index: int) -> Dims | None:
        """Return an integer or bool input's flat elements, or None if their number is unknown."""
        shape, elements, _ = self.types[index]
        if elements is not None:
            return None if float in map(type, elements) else cast(Dims, elements)
        count = known(product(shape))
        return None if count is None or count > MAX_ELEMENTS else (None,) * count

    def integers(self, index: int) -> tuple[int, ...] | None:
        """Its elements, if all are known."""
        elements = self.elements(index)
        is_known = elements is not None and all(isinstance(e, int) for e in elements)
        return cast(tuple[int, ...], elements) if is_known else None

    def element(self, index: int) -> Dim:
        """The only element of an input of any rank."""
        elements = self.elements(index)
        return elements[0] if elements and len(elements) == 1 else None

    def integer(self, index: int) -> int | None:
        return known(self.element(index))

    def size(self, index: int) -> Dim:
        """A scalar input that gives a size."""
        self.scalars(index)
        return non_negative(self.element(index))

    def as_shape(self, index: int) -> Dims | None:
        """The shape that a vector input spells. In it, -1 stands for any size."""
        (rank,) = self.ranked(index, 1)
        elements = self.elements(index)
        if elements is None or len(elements) > MAX_RANK:
            return unknown(rank)
        return tuple(None if size == -1 else non_negative(size) for size in elements)

    def constant(self, index: int) -> Array | None:
        """An input of any dtype whose elements are all known, unless it is very large."""
        return self._constant(self.node_in_graph().inputs[index], self.types[index])

    def name(self, index: int) -> str:
        """What a message calls an input."""
        index %= len(self.types)
        ports = self.node.ports
        names = (s.name for s in (ports.inputs if ports else ()) if index in self.indices(s.name))
        return f"input {index} ({next(names, '')})"
