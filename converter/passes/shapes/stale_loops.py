"""Finds the loops that step through an axis whose size changes, up to a constant bound."""

from collections.abc import Iterator

from graphdef_ir.converter.ir.calls import call_site
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.passes.shapes.size_changes import SizeChanges, Suspect
from graphdef_ir.converter.passes.shapes.size_constants import inputs_of, nodes_behind

_LIST_READS = ("TensorListGetItem", "TensorArrayReadV2", "TensorArrayReadV3")
_LIST_WRITES = ("TensorListSetItem", "TensorArrayWriteV2", "TensorArrayWriteV3")
_SCATTERS = ("TensorArrayScatterV2", "TensorArrayScatterV3")
_GATHERS = ("TensorListGather", "TensorArrayGatherV2", "TensorArrayGatherV3")
_SLICES = ("StridedSlice", "Slice", "Gather", "GatherV2")
_NEW_LISTS = {"TensorListReserve": 1, "TensorArrayV2": 0, "TensorArrayV3": 0}
"""The ops that make a list, with the input that holds its length."""
_COMPARISONS = ("Less", "LessEqual", "Greater", "GreaterEqual", "NotEqual", "Equal")
_UNBOUNDED = {-1, 2**31 - 1, 2**63 - 1}


def constant_bounds(changes: SizeChanges) -> Iterator[Suspect]:
    """Find the bounds of those loops, and the constant lengths and indices of their lists."""
    loops: dict[Node, Node] = {}
    for node in changes.nodes:
        if _steps_through_changed_axis(changes, node):
            loops |= dict.fromkeys(_conditions(changes, node.inputs[1]), node)
    for condition, reader in loops.items():
        for test in _comparisons(condition):
            for bound in test.inputs:
                if changes.is_constant(bound) and not _UNBOUNDED & {*changes.fixed(bound)}:
                    yield Suspect(reader, bound)
    for node in (node for node in changes.nodes if len(node.inputs) > 2):
        if node.op in (*_LIST_READS, *_GATHERS) and changes.has_new_length(node.inputs[0]):
            index = node.inputs[1]
            if changes.is_constant(index) and changes.fixed(index) != [0]:
                yield Suspect(node, index)
        if node.op in _LIST_WRITES:
            is_stale = not loops.keys().isdisjoint(_conditions(changes, node.inputs[1]))
        else:
            is_stale = node.op in _SCATTERS and 0 in changes.axes(node.inputs[2])
        for made in _list_makers(changes, node.inputs[0]) if is_stale else ():
            length = made.inputs[_NEW_LISTS[made.op]]
            # A list of one item keeps only the last step.
            if changes.is_constant(length) and changes.fixed(length) not in ([0], [1]):
                yield Suspect(made, length)


def _steps_through_changed_axis(changes: SizeChanges, node: Node) -> bool:
    """Whether `node` reads at a computed index along an axis that changes."""
    if len(node.inputs) < 2 or node.op not in (*_LIST_READS, *_SLICES):
        return False
    data, index = node.inputs[:2]
    if node.op in _LIST_READS:
        return changes.has_new_length(data)
    fixed, axes = changes.fixed(index), changes.axes(data)
    if node.op.startswith("Gather"):
        return changes.gather_axis(node) in axes and not any(fixed)
    if not fixed or node.attr("ellipsis_mask") or node.attr("new_axis_mask"):
        return bool(axes) and (not fixed or None in fixed)
    return any(axis < len(fixed) and fixed[axis] is None for axis in axes)


def _conditions(changes: SizeChanges, index: Value) -> list[Node]:
    """Return the nodes that end the loops whose variables `index` is computed from."""
    found: list[Node] = []

    def earlier(node: Node) -> list[Node]:
        if node.traits.switch and node.inputs[1:] and node.inputs[1].producer.op == "LoopCond":
            found.append(node.inputs[1].producer)
            return []
        if isinstance(node, Arg) and isinstance(node.graph, Function):
            sites = filter(None, map(call_site, changes.calls.callers(node.graph)))
            if conditions := [s.callees[0].results[0] for s in sites if s.kind == "while"]:
                found.extend(conditions)
                return []
            return [value.producer for value in inputs_of(node, changes.calls)]
        return [value.producer for value in node.inputs if value.dtype in ("int32", "int64")]

    reachable([index.producer], earlier)
    return found


def _comparisons(condition: Node) -> list[Node]:
    nodes = nodes_behind(condition, lambda node: (v for v in node.inputs if v.dtype == "bool"))
    return [node for node in nodes if node.op in _COMPARISONS]


def _list_makers(changes: SizeChanges, handle: Value) -> list[Node]:
    """Return the nodes that make the list which `handle` stands for."""

    def follow(node: Node) -> list[Value]:
        earlier = node.inputs[:1] or inputs_of(node, changes.calls)
        return [value for value in earlier if value.dtype == handle.dtype]

    nodes = nodes_behind(handle.producer, follow)
    return [node for node in nodes if len(node.inputs) > _NEW_LISTS.get(node.op, len(node.inputs))]
