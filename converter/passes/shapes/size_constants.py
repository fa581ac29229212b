"""Reads, finds and replaces the small constants that hold sizes."""

import math
from collections.abc import Callable, Iterable

from graphdef_ir.converter.analysis.identities import behind_identities, is_loop_invariant
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.calls import CallGraph, call_site
from graphdef_ir.converter.ir.families import SHAPE_READERS
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.rewrite.builder import Builder, v1_guards
from graphdef_ir.schemas.values import Element, Tensor

# By the names that op definitions give to inputs.
AXIS_INPUTS = {"axis", "dim", "perm", "dimension", "reduction_indices", "split_dim", "concat_dim"}
_MAX_ELEMENTS = 16
_MAX_NODES = 256


def input_name(node: Node, index: int) -> str:
    for span in node.ports.inputs if node.ports else ():
        if index < (span.size or 0):
            return span.name
        index -= span.size or 0
    return ""


def is_broadcast(node: Node) -> bool:
    """Whether `node` is an elementwise op that broadcasts its operands."""
    return node.op == "SelectV2" or (input_name(node, 1) == "y" and "MatMul" not in node.op)


def inputs_of(node: Node, calls: CallGraph) -> list[Value]:
    """Return the node's inputs. For an arg, return what each caller passes."""
    function = node.graph
    if not (isinstance(node, Arg) and isinstance(function, Function)):
        return node.inputs
    sites = filter(None, map(call_site, calls.callers(function)))
    return [site.operands[function.args.index(node)] for site in sites]


def nodes_behind(
    start: Node, follow: Callable[[Node], Iterable[Value]], limit: float = math.inf
) -> list[Node]:
    """Search backwards along the inputs that `follow` picks. Return the nearest nodes first."""
    nodes, seen = [start], {start}
    for node in nodes:
        if len(nodes) <= limit:
            new = [n for n in dict.fromkeys(v.producer for v in follow(node)) if n not in seen]
            seen.update(new)
            nodes += new
    return nodes


def constants_behind(value: Value, calls: CallGraph) -> list[Node]:
    """Return the nearest constants that `value` is computed from, except axes and indices."""

    def follow(node: Node) -> list[Value]:
        if node.op in SHAPE_READERS:
            return []
        if node.op in ("StridedSlice", "Slice", "GatherV2", "Switch"):
            return node.inputs[:1]
        inputs = enumerate(inputs_of(node, calls))
        return [one for index, one in inputs if input_name(node, index) not in AXIS_INPUTS]

    return [n for n in nodes_behind(value.producer, follow, _MAX_NODES) if n.traits.constant]


def is_from_constants(value: Value, calls: CallGraph) -> bool:
    """Whether pure nodes compute `value` from constants alone, alike in each pass of a loop."""

    def follow(node: Node) -> list[Value]:
        is_pure = node.traits.pure or node.traits.enter
        is_fixed = _is_invariant(node, calls) if isinstance(node, Arg) else is_pure
        return inputs_of(node, calls) if is_fixed else []

    nodes = nodes_behind(value.producer, follow, _MAX_NODES)
    return len(nodes) <= _MAX_NODES and all(n.traits.constant or follow(n) for n in nodes)


def _is_invariant(arg: Arg, calls: CallGraph) -> bool:
    """Whether every loop that has `arg` as a variable leaves it unchanged."""
    function = arg.graph
    sites = map(call_site, calls.callers(function)) if isinstance(function, Function) else ()
    bodies = (site.callees[1] for site in sites if site and site.kind == "while")
    return all(is_loop_invariant(body, function.args.index(arg)) for body in bodies)


def small_integers(value: Value) -> list[int] | None:
    """Return the elements of a small integer constant, which may lie behind Identities."""
    held = behind_identities(value, lambda node: node.control_inputs).constant
    if not held or value.dtype not in ("int32", "int64") or held.size > _MAX_ELEMENTS:
        return None
    try:
        return [int(size) for size in held.numpy().flat]
    except Fault:
        return None


def uniform_element(value: Value) -> Element | None:
    """Return the element of a constant whose elements are all equal, as `zeros_like` makes."""
    held = value.constant
    if held is None or value.dtype == "string":
        return None
    if held.record.fill is not None and not held.record.values:
        return held.record.fill
    try:
        flat = held.numpy().ravel()
    except Fault:
        return None  # Detached, so it is a weight.
    is_uniform = flat.size and flat[0] == flat[-1] and (flat == flat[0]).all()
    return flat[0].item() if is_uniform else None


def replacing(reader: Node, old: Value) -> Builder:
    """Return a builder for what replaces the input `old`, with its dtype and its place."""
    source = old.producer
    # A constant's control inputs put it into its v1 loop. An Enter or a Pack has none.
    others = [value for value in reader.inputs if value is not old]
    guards = [] if source.traits.constant else v1_guards(reader, others)
    return Builder(reader, dtype=old.dtype, after=[*source.control_inputs, *guards])


def replace_input(reader: Node, index: int, value: list[int] | Tensor) -> Node:
    """Make an input a new constant, and return the node that it was read from."""
    old = reader.inputs[index]
    reader.set_input(index, replacing(reader, old).const(value, name="shape"))
    return old.producer
