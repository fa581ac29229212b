"""Writes inferred shapes into the places where a graph records them."""

from collections.abc import Iterable

from msgspec.structs import replace

from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.analysis.shapes.types import to_recorded
from graphdef_ir.converter.ir.attrs import Attrs
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Anchor, Arg, Result
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.shapes import INPUT_SHAPES, OUTPUT_SHAPES, is_supertype_of, meet
from graphdef_ir.converter.ir.traits import CALL_KINDS
from graphdef_ir.schemas.values import AttrValue, Shape

# The number of outputs is only a number in an attr, and the record would spell each one out.
_MAX_RECORDED = 1024


def record_shapes(shapes: Shapes, nodes: Iterable[Node]) -> list[Node]:
    """Record the shapes of members and signature outputs. Return the members that changed."""
    changed = []
    # Each holds the old attrs too, so that no other object can get that id.
    known: dict[tuple[object, ...], tuple[Attrs, Attrs]] = {}
    for node in nodes:
        if isinstance(node, Anchor):
            _record_in_signature(shapes, node)
            continue
        if isinstance(node, Arg | Result):
            _record_handle_data(shapes, node)
        if (found := _output_shapes(shapes, node)) is not None:
            promised = _promised(shapes, node) if node.traits.call else []
            is_kept = len(promised) != len(found) or all(map(is_supertype_of, promised, found))
            key = id(node.attrs), is_kept, *map(tuple, found)
            if key not in known:
                known[key] = node.attrs, _with_shapes(node, found, is_kept)
            if (attrs := known[key][1]) != node.attrs:
                node.set_attrs(attrs)
                changed.append(node)
    return changed


def record_input_shapes(shapes: Shapes, function: Function) -> None:
    if function.args and all(arg.output_count == 1 for arg in function.args):
        found = [shapes.shape(arg.output()) for arg in function.args]
        function.attrs = function.attrs.updated({INPUT_SHAPES: AttrValue(shapes=found)})


def _output_shapes(shapes: Shapes, node: Node) -> list[Shape] | None:
    """Return the shapes to record, or None for a node that takes no record."""
    count = node.output_count
    if not count or count > _MAX_RECORDED:
        return None
    # TensorFlow would read that of a resource arg as the shape of its variable.
    if isinstance(node, Arg) and (count != 1 or node.spec.type == "resource"):
        return None
    return [shapes.shape(node.output(port)) for port in range(count)]


def _promised(shapes: Shapes, node: Node) -> list[Shape]:
    """Return the output shapes that TensorFlow assumes for an If, a Case or a While."""
    stated: list[Shape] = node.attr("output_shapes") or []
    is_loop = CALL_KINDS.get(node.op) == "while"
    return [*map(shapes.shape, node.inputs)] if is_loop and not stated else stated


def _with_shapes(node: Node, found: list[Shape], keeps_promise: bool) -> Attrs:
    changes = {OUTPUT_SHAPES: AttrValue(shapes=found)}
    if not keeps_promise:
        changes["output_shapes"] = changes[OUTPUT_SHAPES]
    return node.attrs.updated(changes)


def _record_handle_data(shapes: Shapes, member: Arg | Result) -> None:
    value = member.output() if isinstance(member, Arg) else member.value
    handle, held = value and shapes.type(value).handle, member.spec.handle_data
    if handle and held and len(held) == len(handle.shapes):
        pairs = zip(held, handle.shapes, strict=True)
        member.spec.handle_data = [replace(data, shape=to_recorded(dims)) for data, dims in pairs]


def _record_in_signature(shapes: Shapes, anchor: Anchor) -> None:
    info = anchor.info
    if anchor.is_signature_output and info and info.value and info.shape is not None:
        found = shapes.shape(anchor.inputs[0])
        # A signature may know more than inference does.
        info.shape = meet(found, info.shape)
