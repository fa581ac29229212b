"""What is known of a tensor: its shape, its elements if it is small, and what a handle holds."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

from graphdef_ir.converter.analysis.shapes.dims import Dim, Dims, Symbol
from graphdef_ir.schemas.values import Shape

# TensorFlow's own limit.
MAX_RANK = 254
MAX_ELEMENTS = 256

Element = Dim | float


class Handle(NamedTuple):
    """A None in here is a size that may differ from one item, or one read, to the next."""

    shapes: tuple[Dims | None, ...]
    """As declared: that of a variable or of a list's items, or one for each component."""
    length: Dim = None
    """Of a list or a TensorArray."""
    stored: tuple[Dims | None, ...] = (None,)
    """One shape that all that was put into a list has, or none while the list holds nothing."""


class Type(NamedTuple):
    shape: Dims | None = None
    """None for any rank."""
    elements: tuple[Element, ...] | None = None
    """Flat, with None for each that is not known. A bool is 0 or 1, and a float is finite."""
    handle: Handle | None = None


UNKNOWN = Type()


def from_recorded(shape: Shape | None) -> Dims | None:
    if not isinstance(shape, list) or len(shape) > MAX_RANK:
        return None
    return tuple([size if size >= 0 else None for size in shape])


def to_recorded(shape: Dims | None) -> Shape:
    return "unknown" if shape is None else [d if isinstance(d, int) else -1 for d in shape]


def spelled(shape: Sequence[Element] | None) -> str:
    """For a message: symbols are left out."""
    if shape is None:
        return "any shape"
    return f"[{', '.join('?' if d is None or isinstance(d, Symbol) else str(d) for d in shape)}]"


def join_shapes(one: Dims | None, other: Dims | None) -> Dims | None:
    """What is known of a tensor that has either shape."""
    if one is None or other is None or len(one) != len(other):
        return None
    return tuple([a if a == b else None for a, b in zip(one, other, strict=True)])


def join(one: Type, other: Type) -> Type:
    """What is known of a tensor that has either type."""
    if one == other:
        return one
    elements = None
    if one.elements and other.elements and one.shape == other.shape:
        pairs = zip(one.elements, other.elements, strict=True)
        elements = tuple([a if a == b else None for a, b in pairs])
    handle = one.handle and other.handle and _join_handles(one.handle, other.handle)
    return Type(join_shapes(one.shape, other.shape), informative(elements), handle)


def informative(elements: tuple[Element, ...] | None) -> tuple[Element, ...] | None:
    """None if nothing is known of any, so that equal knowledge is an equal type."""
    return elements if elements and elements.count(None) < len(elements) else None


def with_symbols(type: Type, change: Callable[[Symbol], Dim]) -> Type:
    """With each symbol replaced, wherever it stands."""
    if not _has_symbols(type):
        return type

    def changed(shape: Dims | None) -> Dims | None:
        return shape and tuple([change(d) if isinstance(d, Symbol) else d for d in shape])

    shape, elements, handle = changed(type.shape), type.elements, type.handle
    if elements:
        elements = informative(tuple([change(e) if isinstance(e, Symbol) else e for e in elements]))
    if handle:
        length = change(handle.length) if isinstance(handle.length, Symbol) else handle.length
        handle = Handle((*map(changed, handle.shapes),), length, (*map(changed, handle.stored),))
    return Type(shape, elements, handle)


def _has_symbols(found: Type) -> bool:
    shape, elements, handle = found
    held = (*handle.shapes, *handle.stored, (handle.length,)) if handle else ()
    return Symbol in map(type, chain(*filter(None, (shape, elements, *held))))


def _join_handles(one: Handle, other: Handle) -> Handle | None:
    if len(one.shapes) != len(other.shapes):
        return None
    stored = tuple(map(join_shapes, one.stored, other.stored)) or one.stored or other.stored
    length = one.length if one.length == other.length else None
    return Handle(tuple(map(join_shapes, one.shapes, other.shapes)), length, stored)
