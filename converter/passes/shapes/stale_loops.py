"""Finds the loops that step through an axis whose size changes, up to a constant bound."""

from collections.abc import Iterator

from graphdef_ir.converter.ir.calls import call_site
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.passes.shapes.size_changes import SizeChanges, Suspect
from graphdef_ir.converter.passes.shapes.size_constants import operands_of

_LIST_READS = ("TensorListGetItem", "TensorArrayReadV2", "TensorArrayReadV3")
_LIST_WRITES = ("TensorListSetItem", "TensorArrayWriteV2", "TensorArrayWriteV3")
_SCATTERS = ("TensorArrayScatterV2", "TensorArrayScatterV3")
_GATHERS = ("TensorListGather", "TensorArrayGatherV2", "TensorArrayGatherV3")
_SLICES = ("StridedSlice", "Slice", "Gather", "GatherV2")
_NEW_LISTS = {"TensorListReserve": 1, "TensorArrayV2": 0, "TensorArrayV3": 0}
"""With the input that holds the length."""
_COMPARISONS = ("Less", "LessEqual", "Greater", "GreaterEqual", "NotEqual", "Equal")
_UNBOUNDED = {-1, 2**31 - 1, 2**63 - 1}


def constant_bounds(changes: SizeChanges) -> Iterator[Suspect]:
    """Find the bounds of those loops, and the constant lengths and indices of their lists."""
    loops: dict[Node, Node] = {}
    for node in changes.nodes:
        if _steps(changes, node):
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
        for made in _made_by(changes, node.inputs[0]) if is_stale else ():
            length = made.inputs[_NEW_LISTS[made.op]]
            # A list of one item keeps only the last step.
            if changes.is_constant(length) and changes.fixed(length) not in ([0], [1]):
                yield Suspect(made, length)


def _steps(changes: SizeChanges, node: Node) -> bool:
    """Whether `node` reads at a computed index along an axis that changes."""
    if len(node.inputs) < 2 or node.op not in (*_LIST_READS, *_SLICES):
        return False
    data, index = node.inputs[:2]
    if node.op in _LIST_READS:
        return changes.has_new_length(data)
    fixed, axes = changes.fixed(index), changes.axes(data)
    if node.op.startswith("Gather"):
        axis = [*(changes.fixed(node.inputs[2]) if len(node.inputs) > 2 else ()), 0][0] or 0
        return axis % (len(changes.old_shape(data)) or 1) in axes and not any(fixed)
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
            return [value.producer for value in operands_of(node, changes.calls)]
        return [value.producer for value in node.inputs if value.dtype in ("int32", "int64")]

    reachable([index.producer], earlier)
    return found


def _comparisons(condition: Node) -> list[Node]:
    nodes = [condition]
    for node in nodes:
        nodes += [v.producer for v in node.inputs if v.dtype == "bool" and v.producer not in nodes]
    return [node for node in nodes if node.op in _COMPARISONS]


def _made_by(changes: SizeChanges, handle: Value) -> list[Node]:
    """Return the nodes that make the list which `handle` stands for."""
    nodes = [handle.producer]
    for node in nodes:
        earlier = operands_of(node, changes.calls) if isinstance(node, Arg) else node.inputs[:1]
        nodes += [
            v.producer for v in earlier if v.producer not in nodes and v.dtype == handle.dtype
        ]
    return [node for node in nodes if len(node.inputs) > _NEW_LISTS.get(node.op, len(node.inputs))]
