"""Finds what has run before a node, and adds or removes the control edges that order it."""

from collections import deque
from collections.abc import Callable, Iterable

from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.ir.calls import CALL_LOWERED
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.traits import CALL_KINDS
from graphdef_ir.converter.ir.values import dtypes

# How many edges to follow in search of another path, so that the time stays linear.
_MAX_SEARCHED = 64


def own_effect(node: Node, effects: Effects) -> Effect:
    """Return the effect of `node`, or none if it only makes a handle, which touches no state."""
    is_named = node.traits.variable or node.traits.table
    if is_named and not dtypes.is_ref(node.output().dtype or ""):
        return Effect.NONE
    return effects.of(node)


def upstream_effects(graph: Graph, effects: Effects) -> dict[Node, Effect]:
    """Map each node to the strongest effect at or before it. Nodes with none are left out."""
    own = {node: effect for node in graph.nodes if (effect := own_effect(node, effects))}
    found: dict[Node, Effect] = {}
    for effect in sorted(set(own.values()), reverse=True):
        starts = [node for node in own if own[node] is effect and node not in found]
        later = reachable(starts, lambda node: (n for n in node.successors if n not in found))
        found.update(dict.fromkeys(later, effect))
    return found


def conflict(one: Effect, other: Effect) -> bool:
    """Whether it matters which of two effects comes first."""
    weaker, stronger = sorted((one, other))
    return weaker >= Effect.REPORTS or (stronger is Effect.WRITES and weaker > Effect.NONE)


def awaited(node: Node) -> list[Node]:
    """Return the predecessors that have surely finished when `node` starts."""
    return [*_awaited_inputs(node, _is_lowered), *node.control_inputs]


def _awaited_inputs(
    node: Node, is_split: Callable[[Node], bool], limit: int | None = None
) -> list[Node]:
    """Return the producers of the first `limit` inputs that have finished when `node` starts.

    A Merge starts when one input has come. Where TensorFlow splits a call into its parts, each
    part waits only for what it reads, and one output may come before the rest has run.
    """
    if node.traits.merge or is_split(node):
        return []
    return [value.producer for value in node.inputs[:limit] if not is_split(value.producer)]


def _is_lowered(node: Node) -> bool:
    return CALL_KINDS.get(node.op, "call") != "call" or CALL_LOWERED in node.attrs


def _may_be_split(node: Node) -> bool:
    """An edge that is left out must stay needless if an optimiser inlines any call later."""
    return node.traits.call


def wait_for(node: Node, others: Iterable[Node]) -> None:
    """Add control edges from `others` to `node`, except those that its inputs imply."""
    implied = _awaited_inputs(node, _may_be_split, _MAX_SEARCHED)
    node.add_control_inputs(other for other in others if other not in implied)


def remove_implied_edges(node: Node) -> list[Node]:
    """Remove the control inputs that the other edges of `node` imply, and return them."""
    if not node.control_inputs or node.traits.merge:
        return []
    read = _live_before(node, data_only=True)
    pending, earlier = deque([*node.control_inputs, *read]), set(read)
    budget = _MAX_SEARCHED + len(pending)
    while pending and budget > 0:
        found = [other for other in _live_before(pending.popleft()) if other not in earlier]
        earlier.update(found)
        pending += found
        budget -= 1 + len(found)
    implied = [other for other in node.control_inputs if other in earlier]
    if implied:
        node.remove_control_inputs(implied)
    return implied


def _live_before(node: Node, *, data_only: bool = False) -> list[Node]:
    """Return some predecessors that have run, and were not dead, whenever `node` has run."""
    traits = node.traits
    may_be_fed = traits.optional_input or (node.is_anchored and not data_only)
    if may_be_fed or traits.call or (traits.v1_control_flow and not traits.switch):
        return []
    read = _awaited_inputs(node, _may_be_split, _MAX_SEARCHED)
    if data_only or len(node.control_inputs) > _MAX_SEARCHED:
        return read
    return [*read, *node.control_inputs]


def may_give_dead_output(node: Node) -> bool:
    """Whether `node` runs even when one of its outputs is dead."""
    return node.traits.switch or node.traits.receives


def needs_pivot(node: Node) -> bool:
    """Whether waiting for `node` differs from waiting for one of its outputs."""
    return may_give_dead_output(node) or _may_be_split(node)


def pivot(value: Value, before: Node) -> Node:
    """Return a node that runs exactly when `value` is there, for `before` to wait for.

    That is the value's producer where it will do, and otherwise an Identity of the value.
    """
    node = value.producer
    if not needs_pivot(node):
        return node
    # Newest first, so that a pivot which was just added is found at once.
    for reader, _ in reversed(value.uses):
        is_pivot = reader.op == "Identity" and reader.control_outputs and not reader.control_inputs
        if is_pivot and reader is not before and not reader.is_anchored:
            return reader
    return node.graph.add("Identity", [value], id=f"{node.id}/pivot", before=before)


def joined(nodes: Iterable[Node], id: str, before: Node) -> list[Node]:
    """Return at most one node that has run when all of `nodes` have. Adds a NoOp if needed."""
    distinct = [*dict.fromkeys(nodes)]
    if len(distinct) < 2:
        return distinct
    join = before.graph.add("NoOp", id=id, before=before)
    join.add_control_inputs(distinct)
    return [join]
