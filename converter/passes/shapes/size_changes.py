"""Compares two runs of shape inference, to find the sizes that a new input shape changes."""

import functools
from collections import defaultdict
from typing import NamedTuple

from graphdef_ir.converter.analysis.shapes.dims import Dim, Dims, Symbol, known
from graphdef_ir.converter.analysis.shapes.faults import ShapeFault
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.passes.shapes.size_constants import is_from_constants
from graphdef_ir.converter.rewrite.stale_shapes import Downstream


class Suspect(NamedTuple):
    """A place where a constant size meets a size that changes."""

    reader: Node
    value: Value | None
    """The tensor that constants give. None if the size lies in an attr of `reader`."""
    needed: list[int] | None = None
    """The elements that `value` probably needs for the new shape. -1 may be any."""


def differ(old: Dim, new: Dim) -> bool:
    """Symbols of two runs have different names, so only their forms are compared."""
    if isinstance(old, Symbol) and isinstance(new, Symbol):
        return (old.factor, len(old.atoms)) != (new.factor, len(new.atoms))
    return old != new


class SizeChanges:
    """Tells which sizes change, from three runs of inference.

    `old` has the traced input shapes, and `new` the requested ones.
    In `free`, each input size that changes is a symbol. So a size that follows the inputs differs
    between `old` and `free`, and a size that a constant holds does not.
    """

    def __init__(self, module: Module, old: Shapes, free: Shapes, new: Shapes) -> None:
        self.module, self.old, self.free, self.new = module, old, free, new
        self.calls = module.analysis(CallGraph, module)
        self.nodes = [n for graph in module.graphs if free.covers(graph) for n in graph.members]
        self._axes: dict[Value, list[int]] = {}
        self._obscure: set[Node] = set()
        # Past an op whose output has no known rank, any unknown size may have changed.
        starts = [n for n in self.nodes if self._hides_a_change(n)]
        self._obscure, self._axes = set(Downstream(module).more(starts)), {}

    def is_obscure(self, value: Value) -> bool:
        """Whether `value` comes after an op that hides what a change does to its output."""
        return value.producer in self._obscure

    def axes(self, value: Value) -> list[int]:
        """Return the axes of `value` that change. For an unknown rank, return [0] or []."""
        if value not in self._axes:
            old, free = self.old.type(value).shape, self.free.type(value).shape
            is_obscure = value.producer in self._obscure
            if old is None or free is None or len(old) != len(free):
                self._axes[value] = [0] if is_obscure or old is not None else []
            else:
                self._axes[value] = [
                    axis
                    for axis, (was, now) in enumerate(zip(old, free, strict=True))
                    if differ(was, now) or (is_obscure and isinstance(was, Symbol))
                ]
        return self._axes[value]

    def old_shape(self, value: Value) -> Dims:
        """Return the traced shape, which is empty if the rank is unknown."""
        return self.old.type(value).shape or ()

    def new_shape(self, value: Value) -> list[int] | None:
        """Return the requested shape, with -1 for open sizes, if it has the traced rank."""
        shape = self.new.shape(value)
        return shape if shape != "unknown" and len(shape) == len(self.old_shape(value)) else None

    def old_sizes(self, value: Value) -> set[int]:
        """Return the traced sizes of the axes that change."""
        shape = self.old_shape(value)
        return {size for a in self.axes(value) if shape and (size := known(shape[a])) is not None}

    def fixed(self, value: Value) -> list[int | None]:
        """Return the elements of an integer tensor, with None for each that follows the inputs."""
        old, free = self.old.type(value).elements or (), self.free.type(value).elements or ()
        pairs = zip(old, free, strict=True) if len(old) == len(free) else ()
        return [was if isinstance(was, int) and was == now else None for was, now in pairs]

    def is_constant(self, value: Value) -> bool:
        """Whether some element of `value` is given by constants alone."""
        is_known = any(size is not None for size in self.fixed(value))
        return is_known or is_from_constants(value, self.calls)

    def gather_axis(self, node: Node) -> int:
        """Return the axis along which a Gather or a GatherV2 reads, counted from the start."""
        axes = self.fixed(node.inputs[2]) if len(node.inputs) > 2 else []
        return ((axes and axes[0]) or 0) % (len(self.old_shape(node.inputs[0])) or 1)

    def has_new_length(self, value: Value) -> bool:
        """Whether `value` is a tensor list or a TensorArray whose length changes."""
        old, free = self.old.type(value).handle, self.free.type(value).handle
        return bool(old and free and differ(old.length, free.length))

    @functools.cached_property
    def fed(self) -> set[Node]:
        """The inputs, and all that they feed."""
        inputs = [node for node in self.nodes if node.traits.input or node.traits.optional_input]
        return set(Downstream(self.module).more(inputs))

    @functools.cached_property
    def new_faults(self) -> list[ShapeFault]:
        """The faults that the new shapes bring."""
        known_faults = {fault.node for fault in self.old.faults}
        return [fault for fault in self.new.faults if fault.node not in known_faults]

    @functools.cached_property
    def changed(self) -> list[Value]:
        """The tensors whose shapes change."""
        values = (value for node in self.nodes for value in _outputs_in_use(node))
        return [value for value in values if self.old_shape(value) and self.axes(value)]

    @functools.cached_property
    def new_sizes(self) -> dict[int, set[int]]:
        """The sizes that each traced size becomes. An open or unknown one is -1."""
        found: dict[int, set[int]] = defaultdict(set)
        for value in self.changed:
            old, new = self.old_shape(value), self.new_shape(value)
            for axis in self.axes(value):
                if isinstance(size := old[axis], int):
                    found[size].add(new[axis] if new else -1)
        return dict(found)

    @functools.cached_property
    def by_old_shape(self) -> dict[Dims, Value]:
        """The first tensor of each traced shape that changes."""
        return {self.old_shape(value): value for value in reversed(self.changed)}

    def _hides_a_change(self, node: Node) -> bool:
        for value in node.values.values():
            if value.uses and self.free.type(value).shape is None:
                return not node.traits.call and any(map(self.axes, node.inputs))
        return False


def _outputs_in_use(node: Node) -> list[Value]:
    """Return the outputs that are read. An only output counts too, since it may be fetched."""
    read = [value for value in node.values.values() if value.uses]
    return read or ([node.output()] if node.output_count == 1 else [])
