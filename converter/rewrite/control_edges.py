"""Which effects lie before a node, and the edges that keep them there."""

from collections.abc import Iterable

from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.ir.calls import CALL_LOWERED
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.traits import CALL_KINDS
from graphdef_ir.converter.ir.values import dtypes


def own_effect(node: Node, effects: Effects) -> Effect:
    """Making a handle touches no state, so nothing needs to wait for it."""
    is_named = node.traits.variable or node.traits.table
    if is_named and not dtypes.is_ref(node.output().dtype or ""):
        return Effect.NONE
    return effects.of(node)


def upstream_effects(graph: Graph, effects: Effects) -> dict[Node, Effect]:
    """The strongest effect of each node and of all before it. Nodes with none are left out."""
    own = {node: effect for node in graph.nodes if (effect := own_effect(node, effects))}
    found: dict[Node, Effect] = {}
    for effect in sorted(set(own.values()), reverse=True):
        starts = [node for node in own if own[node] is effect and node not in found]
        later = reachable(starts, lambda node: (n for n in node.successors if n not in found))
        found.update(dict.fromkeys(later, effect))
    return found


def conflict(one: Effect, other: Effect) -> bool:
    """Whether it matters which of the two comes first."""
    weaker, stronger = sorted((one, other))
    return weaker >= Effect.REPORTS or (stronger is Effect.WRITES and weaker > Effect.NONE)


def awaited(node: Node) -> list[Node]:
    """The predecessors that have surely finished when `node` starts."""
    if node.traits.merge or _is_taken_apart(node):
        return [*node.control_inputs]
    read = (value.producer for value in node.inputs)
    return [*(other for other in read if not _is_taken_apart(other)), *node.control_inputs]


def _is_taken_apart(node: Node) -> bool:
    """Each part of a lowered If, Case, While or call waits only for what it reads."""
    return CALL_KINDS.get(node.op, "call") != "call" or CALL_LOWERED in node.attrs


def pivot(value: Value, before: Node) -> Node:
    """A node that runs exactly when `value` is there. A Switch runs whichever output is dead."""
    node = value.producer
    if not (node.traits.switch or node.traits.receives):
        return node
    plain = (n for n, _ in value.uses if n.op == "Identity" and not n.control_inputs)
    existing = next((n for n in plain if n.control_outputs and n is not before), None)
    return existing or node.graph.add("Identity", [value], id=f"{node.id}/pivot", before=before)


def joined(nodes: Iterable[Node], id: str, before: Node) -> list[Node]:
    """At most one node, which has run when all of `nodes` have."""
    distinct = [*dict.fromkeys(nodes)]
    if len(distinct) < 2:
        return distinct
    join = before.graph.add("NoOp", id=id, before=before)
    join.add_control_inputs(distinct)
    return [join]
