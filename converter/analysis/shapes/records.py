"""The shapes that a graph only records. Nothing holds a tensor to them when it runs."""

from graphdef_ir.converter.analysis.shapes.combinators import compatible, merge
from graphdef_ir.converter.analysis.shapes.dims import Dims
from graphdef_ir.converter.analysis.shapes.types import Handle, Type, from_recorded
from graphdef_ir.converter.ir.attrs import Attrs
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.shapes import INPUT_SHAPES, OUTPUT_SHAPES


def declared(node: Node) -> Dims | None:
    """What an input says of its own shape."""
    return from_recorded(node.output().shape)


def adds_nothing(record: Type, found: Type) -> bool:
    """Whether `found` agrees with all that `record` says, and says as much."""
    if record.handle and not found.handle:
        return False
    if record.shape is None or record.shape == found.shape:
        return True
    if found.shape is None or len(record.shape) != len(found.shape):
        return False
    for stated, size in zip(record.shape, found.shape, strict=True):
        if stated is not None and stated != size:
            return False
    return True


class Records:
    """Nodes share their attrs, so each set is read once. The module must not change meanwhile."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, int], list[Type]] = {}
        self._of_args: dict[tuple[object, ...], list[Type]] = {}

    def of_outputs(self, node: Node) -> list[Type]:
        """Return the recorded type of each output, or an empty list."""
        if isinstance(node, Arg):
            return self._of_arg(node) if node.output_count == 1 else []
        if OUTPUT_SHAPES not in node.attrs and not node.traits.call:
            return []
        key = node.op, id(node.attrs)
        if (known := self._known.get(key)) is None:
            known = self._known[key] = _of_node(node)
        return known

    def _of_arg(self, arg: Arg) -> list[Type]:
        function, listed = arg.graph, None
        if isinstance(function, Function) and INPUT_SHAPES in function.attrs:
            listed = function.module.analysis(_input_shapes, function).get(arg)
        key = id(arg.attrs), id(arg.spec.handle_data), arg.spec.type, listed
        if (known := self._of_args.get(key)) is None:
            known = self._of_args[key] = [_of_arg(arg, listed)]
        return known


def _of_node(node: Node) -> list[Type]:
    shapes = _listed(node.attrs, OUTPUT_SHAPES)
    if node.traits.call and (own := _listed(node.attrs, "output_shapes")):
        shapes = [*map(_either, shapes, own)] if len(shapes) == len(own) else own
    if node.has_legacy_shape and shapes == [()]:
        return []
    return [*map(Type, shapes)] if node.output_count in (None, len(shapes)) else []


def _of_arg(arg: Arg, listed: Dims | None) -> Type:
    """`listed` is the shape that its function's `_input_shapes` gives it."""
    shape = _either(next(iter(_listed(arg.attrs, OUTPUT_SHAPES)), None), listed)
    held = [from_recorded(data.shape) for data in arg.spec.handle_data or ()]
    held = held or _listed(arg.attrs, "_handle_shapes")
    if arg.spec.type == "resource":
        # Some writers record the shape of the variable in place of that of its handle.
        shape = None if shape else shape
    return Type(shape, None, Handle(tuple(held)) if held else None)


def _input_shapes(function: Function) -> dict[Arg, Dims | None]:
    shapes = _listed(function.attrs, INPUT_SHAPES)
    return (
        dict(zip(function.args, shapes, strict=True)) if len(shapes) == len(function.args) else {}
    )


def _listed(attrs: Attrs, key: str) -> list[Dims | None]:
    return [*map(from_recorded, attrs[key].shapes or ())] if key in attrs else []


def _either(one: Dims | None, other: Dims | None) -> Dims | None:
    return merge(one, other) if compatible(one, other) else one
