"""Incremental shape inference, so that a series of small changes does not infer everything anew."""

from collections.abc import Callable, Iterable

from graphdef_ir.converter.analysis.shapes.dims import size_of
from graphdef_ir.converter.analysis.shapes.faults import STALE
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.analysis.shapes.propagation import Run
from graphdef_ir.converter.analysis.shapes.solver import Solver
from graphdef_ir.converter.analysis.shapes.types import Type
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.rewrite.shape_fit import HOLDING_SHAPES


class LiveShapes:
    """Keeps a module's inferred shapes current across edits.

    Create the object before an edit, and discard the object once `follow` returns None.
    """

    def __init__(self, module: Module) -> None:
        self._inferred = Shapes(module)
        self.faulty = {fault.node for fault in self._inferred.faults if fault.code != STALE}
        self._newer: dict[Value, Type] = {}
        self._solver = Solver(module, {}, use_recorded=False)

    def type(self, value: Value) -> Type:
        return self._newer.get(value) or self._inferred.type(value)

    def add(self, node: Node) -> None:
        """Infer a new node for which `is_local` holds. Raise a `Fault` if it cannot run."""
        self._newer |= self._infer(node, self.type)

    def is_alike(self, old: Value, new: Value) -> bool:
        """Whether no shape can change where `new` is read in place of `old`."""
        type = self.type(old)
        return old.dtype not in HOLDING_SHAPES and type.shape is not None and type == self.type(new)

    def follow(self, changed: Iterable[Node]) -> list[Node] | None:
        """Infer `changed` again, and return the nodes whose sizes are unknown.

        Return None if a shape may have changed: then everything must be inferred again.
        Raise a `Fault` if one of `changed` cannot run.
        """
        found: dict[Value, Type] = {}
        starts = dict.fromkeys(changed)
        pending, unsure = list(starts), []

        def type_of(value: Value) -> Type:
            return found.get(value) or self.type(value)

        while pending:
            if not is_local(node := pending.pop()) or node in self.faulty:
                return None
            try:
                outputs = self._infer(node, type_of)
            except Fault:
                if len(starts) == 1 and node in starts:
                    raise
                return None  # What it reads may be about to change as well.
            for value, new in outputs.items():
                old = type_of(value)
                if (new.shape, new.handle) != (old.shape, old.handle):
                    return None
                if new.elements != old.elements or _may_spell_a_shape(value):
                    found[value] = new
                    pending += value.consumers
                if _has_own_sizes(value, new):
                    unsure.append(node)
        self._newer |= found
        return unsure

    def _infer(self, node: Node, type_of: Callable[[Value], Type]) -> dict[Value, Type]:
        outputs = node.outputs
        run = Run(self._solver, node.graph, {})
        run.visit_alone(node, {value: type_of(value) for value in node.inputs})
        if fault := run.faults.get(node):
            raise Fault(fault.code, fault.message)
        return {value: run.type(value) for value in outputs}


def is_local(node: Node) -> bool:
    """Whether the node's shape rule reads only its inputs and sets only its outputs."""
    return type(node) is Node and not (node.traits.call or node.traits.merge)


def _may_spell_a_shape(value: Value) -> bool:
    """Rules read integer constants that are too large for a type to hold their elements."""
    return value.producer.traits.constant and value.dtype in ("int32", "int64")


def _has_own_sizes(value: Value, type: Type) -> bool:
    return type.shape is None or any(d == size_of(value, i) for i, d in enumerate(type.shape))
