"""Removes the Switches whose predicate is known, with all that is dead behind them."""

from collections.abc import Iterable

from graphdef_ir.converter.analysis.contexts import Contexts, is_loop_merge
from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import Anchor
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import ancestors_among, reachable, topological_order
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.passes.control_flow.conditions import (
    CONTEXT_COLLECTIONS,
    Known,
    describes_context,
)
from graphdef_ir.converter.rewrite.control_edges import pivot, upstream_effects
from graphdef_ir.converter.rewrite.dead_code import erase_unused
from graphdef_ir.converter.rewrite.forwarding import forward
from graphdef_ir.converter.rewrite.rewriter import Rewriter


def remove_switches(
    rewriter: Rewriter, graph: Graph, switches: dict[Node, Known], effects: Effects
) -> dict[Node, str]:
    """Remove `switches` and their dead branches. Return the reason for each that must stay."""
    order = topological_order(graph)
    taken = {
        node: int(known.array)
        for node, known in switches.items()
        if known.array.dtype == bool and not known.array.ndim and node.output_count == 2
    }
    kept = _exclude_needed_branches(order.members, taken)
    if order.cyclic or not taken:
        return kept
    _drop_contexts(rewriter, graph)
    dead = _DeadNodes(order.members, taken)
    live = {switch: port for switch, port in taken.items() if switch not in dead.nodes}
    required = dead.effects_before(graph, effects)
    maybe_unused = [other for node in (*dead.nodes, *live) for other in node.predecessors]
    # A cond has a pivot for each branch, even for one that does not use it.
    pivots = [n for s in live if _is_pivot_switch(s) for n in s.consumers if n.op == "Identity"]

    for merge in dead.merges:
        _keep_live_inputs(merge, dead, required.get(merge, []))
    graph.erase(dead.nodes)
    for switch, port in live.items():
        _become_identity(switch, port, switches[switch])
    changed = {*live, *pivots, *dead.merges}
    for node in order.members:
        if node in changed and not node.is_erased:
            maybe_unused += node.predecessors
            _bypass_if_possible(node)
    erase_unused([*maybe_unused, *pivots, *live], effects)
    have = counted(len(live), "Switch node"), counted(len(dead.nodes), "node")
    rewriter.note(f"Removed {have[0]} with a constant predicate, and {have[1]} behind.", graph)
    return kept


class _DeadNodes:
    """The nodes that never run if each Switch in `taken` gives only that output."""

    def __init__(self, order: list[Node], taken: dict[Node, int]) -> None:
        self._taken = taken
        self.nodes: dict[Node, None] = {}
        for node in order:
            if node.traits.merge:
                entering = (v for v in node.inputs if not v.producer.traits.next_iteration)
                is_dead = all(map(self.is_dead, entering))
            else:
                waits_in_vain = not self.nodes.keys().isdisjoint(node.control_inputs)
                is_dead = waits_in_vain or any(map(self.is_dead, node.inputs))
            if is_dead:
                self.nodes[node] = None
        self.merges = [
            node
            for node in order
            if node.traits.merge and node not in self.nodes and any(map(self.is_dead, node.inputs))
        ]

    def is_dead(self, value: Value) -> bool:
        node = value.producer
        return node in self.nodes or self._taken.get(node, value.port) != value.port

    def behind(self, nodes: Iterable[Node]) -> set[Node]:
        """Return the dead nodes and the Switches that lead to `nodes`."""

        def dead_before(node: Node) -> list[Node]:
            waited = (other for other in node.control_inputs if other in self.nodes)
            return [*(value.producer for value in node.inputs if self.is_dead(value)), *waited]

        starts = (other for node in nodes for other in dead_before(node))
        return reachable(starts, lambda node: dead_before(node) if node in self.nodes else ())

    def effects_before(self, graph: Graph, effects: Effects) -> dict[Node, list[Node]]:
        """Map each Merge to the live effects that ran only because its dead branch needed them."""
        levels, contexts = upstream_effects(graph, effects), Contexts(graph)
        acting = {n for n in levels if levels[n] >= Effect.REPORTS and n not in self.nodes}
        required = {}
        for merge in self.merges if acting else ():
            region, depth = self.behind([merge]), contexts.of_node(merge).depth
            outside = {n for node in region if node in self.nodes for n in node.predecessors}
            found = {n for n in outside if contexts.of_node(n).depth <= depth} | region
            found &= acting
            for value in (value for value in merge.inputs if not self.is_dead(value)):
                found -= ancestors_among(value.producer, found)
            required[merge] = sorted(found, key=lambda node: node.id)
        return required


def _exclude_needed_branches(order: list[Node], taken: dict[Node, int]) -> dict[Node, str]:
    """Remove from `taken` the conds whose dead branch is needed, and return the reasons."""
    kept: dict[Node, str] = {}
    while taken:
        dead = _DeadNodes(order, taken)
        graph = order[0].graph
        ends = [*graph.results, *graph.control_results]
        ends += [anchor for anchor in graph.anchors if not describes_context(anchor)]
        ends += [n for n in dead.nodes if n.traits.sends or n.op == "ControlTrigger"]
        ends += [node for node in dead.merges if is_loop_merge(node) or _is_index_read(node, dead)]
        blocked = {behind_identities(node.inputs[1]) for node in dead.behind(ends) if node in taken}
        if not blocked:
            break
        named = next(end for end in ends if dead.behind([end]))
        who = "the meta graph" if isinstance(named, Anchor) else quote(named.label)
        for switch in [node for node in taken if behind_identities(node.inputs[1]) in blocked]:
            predicate = behind_identities(switch.inputs[1]).producer
            kept[predicate] = f"{who} needs a branch that this never takes"
            del taken[switch]
    return kept


def _is_index_read(merge: Node, dead: _DeadNodes) -> bool:
    """Whether something reads which of several remaining inputs has come."""
    return bool(merge.output(1).uses) and sum(not dead.is_dead(v) for v in merge.inputs) > 1


def _is_pivot_switch(switch: Node) -> bool:
    return behind_identities(switch.inputs[0]) is behind_identities(switch.inputs[1])


def _drop_contexts(rewriter: Rewriter, graph: Graph) -> None:
    meta = graph.module.shell.meta_graph
    if meta and (anchors := [a for a in graph.anchors if describes_context(a)]):
        graph.erase(anchors)
        for name in CONTEXT_COLLECTIONS:
            if meta.collections.pop(name, None):
                rewriter.note(f"Dropped the collection {quote(name)}, which names dead nodes.")


def _keep_live_inputs(merge: Node, dead: _DeadNodes, required: list[Node]) -> None:
    graph, live = merge.graph, [value for value in merge.inputs if not dead.is_dead(value)]
    if merge.output(1).uses:
        position = merge.inputs.index(live[0])
        index = graph.add_constant(position, "int32", id=f"{merge.id}/index", before=merge)
        index.add_control_inputs([merge])
        merge.output(1).replace_all_uses_with(index.output())
    merge.remove_control_inputs(node for node in merge.control_inputs if node in dead.nodes)
    # A dead control input does not stop a Merge, and would stop an Identity.
    if len(live) > 1 or merge.control_inputs:
        merge.become(merge.op, live)
    else:
        merge.become(
            "RefIdentity" if dtypes.is_ref(merge.output().dtype or "") else "Identity", live
        )
    merge.add_control_inputs(required)


def _become_identity(switch: Node, port: int, predicate: Known) -> None:
    """Turn the Switch into an Identity of its data."""
    data, is_ref = switch.inputs[0], dtypes.is_ref(switch.output().dtype or "")
    if not predicate.is_free:
        switch.add_control_inputs([pivot(switch.inputs[1], switch)])
    switch.output(port).replace_all_uses_with(switch.output(0))
    switch.become("RefIdentity" if is_ref else "Identity", [data])


def _bypass_if_possible(node: Node) -> None:
    if node.traits.merge:
        return
    source = node.inputs[0].producer
    if source.traits.constant and not (source.control_inputs or node.control_inputs):
        for waiting in list(node.control_outputs):
            waiting.remove_control_inputs([node])
    if node.op != "RefIdentity":
        forward(node, node.inputs)
    elif not (node.control_inputs or node.is_anchored) and node.consumers:
        node.output().replace_all_uses_with(node.inputs[0])
        if not node.control_outputs:
            node.graph.erase([node])
