"""Finds the nodes that return a tensor bit for bit. `x * 1` does not: it flushes denormals."""

from collections.abc import Callable

from graphdef_ir.converter.analysis.shapes.dims import known
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.shapes import is_supertype_of

# Returns the value that the node's output equals. Shapes are inferred only when asked for.
Rule = Callable[[Node, Callable[[], Shapes]], Value | None]

RESHAPES = ("Reshape", "Squeeze", "ExpandDims")
GRADIENT_MARKS = ("StopGradient", "PreventGradient", "DebugGradientIdentity")
IDENTITIES = ("Identity", "IdentityN", "GuaranteeConst", *GRADIENT_MARKS)


def inner_node(node: Node, *ops: str) -> Node | None:
    """Return the producer of the first input, if it has one of `ops` and cannot be fed."""
    inner = node.inputs[0].producer
    return inner if inner.op in ops and is_well_formed(inner) and not inner.is_anchored else None


def is_well_formed(node: Node) -> bool:
    types = node.ports.input_types if node.ports else None
    is_complete = bool(types) and len(types or ()) == len(node.inputs)
    return is_complete and node.has_plain_edges


def depends_on_input_shape(reshape: Node, shapes: Shapes) -> bool:
    """Whether the target may hold both 0 and -1. The input's other sizes then decide the -1."""
    given, target = shapes.type(reshape.inputs[0]).shape, shapes.type(reshape.inputs[1])
    if given is not None and all(map(known, given)):
        return False
    if target.elements is None:
        return target.shape != (1,)
    doubtful = [size for size in target.elements if not (isinstance(size, int) and size > 0)]
    return len(doubtful) > 1 and any(size in (None, -1) for size in doubtful)


def _single(node: Node, _: Callable[[], Shapes]) -> Value | None:
    return node.inputs[0] if len(node.inputs) == 1 else None


def _same_type(node: Node, _: Callable[[], Shapes]) -> Value | None:
    given = node.inputs[0]
    return given if given.dtype and given.dtype == node.output().dtype else None


def _same_shape(node: Node, shapes: Callable[[], Shapes]) -> Value | None:
    """Return the input if the shape stays. The op must keep its elements in order."""
    return node.inputs[0] if _are_alike(node.inputs[0], node.output(), shapes()) else None


def _pad(node: Node, shapes: Callable[[], Shapes]) -> Value | None:
    """Stored paddings show that most Pads add something, with no need to infer shapes."""
    paddings = node.inputs[1].constant
    is_padded = paddings is not None and any(
        isinstance(size, int) and size > 0 for size in paddings.record.values or ()
    )
    return None if is_padded else _same_shape(node, shapes)


def _reshape(node: Node, shapes: Callable[[], Shapes]) -> Value | None:
    given = node.inputs[0]
    target = node.inputs[-1].producer
    if node.op == "Reshape" and target.op == "Shape" and target.inputs == [given]:
        return None if target.is_anchored else given
    inner = inner_node(node, *RESHAPES)
    choices = [*(inner.inputs[:1] if inner else ()), given]
    return next((value for value in choices if _are_alike(value, node.output(), shapes())), None)


def _strided_slice(node: Node, shapes: Callable[[], Shapes]) -> Value | None:
    strides = _integers(node.inputs[3], shapes())
    return _same_shape(node, shapes) if strides and min(strides) > 0 else None


def _split(node: Node, _: Callable[[], Shapes]) -> Value | None:
    return node.inputs[1 if node.op == "Split" else 0] if node.output_count == 1 else None


def _transpose(node: Node, shapes: Callable[[], Shapes]) -> Value | None:
    order = _integers(node.inputs[1], shapes())
    if order is None or sorted(order) != (plain := list(range(len(order)))):
        return None
    if order == plain:
        return node.inputs[0]
    inner = inner_node(node, "Transpose")
    first = _integers(inner.inputs[1], shapes()) if inner else None
    is_undone = first and len(first) == len(order) and [first[axis] for axis in order] == plain
    return inner.inputs[0] if inner and is_undone else None


def _ensure_shape(node: Node, shapes: Callable[[], Shapes]) -> Value | None:
    wanted, given = node.attr("shape"), node.inputs[0]
    is_proved = isinstance(wanted, list) and is_supertype_of(wanted, shapes().shape(given))
    return given if is_proved else None


def _twice(node: Node, _: Callable[[], Shapes]) -> Value | None:
    inner = inner_node(node, node.op)
    return inner.inputs[0] if inner else None


def _are_alike(one: Value, other: Value, shapes: Shapes) -> bool:
    shape = shapes.type(one).shape
    return shape is not None and None not in shape and shape == shapes.type(other).shape


def _integers(value: Value, shapes: Shapes) -> list[int] | None:
    held = None if value.producer.is_anchored else shapes.constant(value)
    return None if held is None else [int(item) for item in held.flat]


RULES: dict[str, Rule] = {
    **dict.fromkeys(("AddN", "Snapshot"), _single),
    **dict.fromkeys(("Cast", "Bitcast"), _same_type),
    **dict.fromkeys(("BroadcastTo", "Tile", "Slice"), _same_shape),
    **dict.fromkeys(("Pad", "PadV2", "MirrorPad"), _pad),
    **dict.fromkeys(RESHAPES, _reshape),
    **dict.fromkeys(("Split", "SplitV"), _split),
    **dict.fromkeys(("Neg", "LogicalNot", "Invert"), _twice),
    "StridedSlice": _strided_slice,
    "Transpose": _transpose,
    "EnsureShape": _ensure_shape,
}
