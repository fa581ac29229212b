"""What shape inference knows of a value."""

from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.analysis.shapes.types import Type
from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.ir.values.elements import Array


def type_of(value: Value) -> Type:
    return _shapes(value).type(value)


def shape_of(value: Value) -> list[int] | None:
    """Return the sizes, with -1 for an unknown one, or None if the rank is unknown."""
    shape = _shapes(value).shape(value)
    return shape if isinstance(shape, list) else None


def constant_of(value: Value) -> Array | None:
    return _shapes(value).constant(value)


def number_of(value: Value) -> float | None:
    """Return the element of a constant that has exactly one."""
    known = constant_of(value)
    return known.item() if known is not None and known.size == 1 else None


def _shapes(value: Value) -> Shapes:
    module = value.producer.graph.module
    return module.analysis(Shapes, module)
