"""Erases the nodes, functions and control edges that nothing needs."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager

from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.analysis.interface import is_interface
from graphdef_ir.converter.analysis.ordering import Ordering, is_check
from graphdef_ir.converter.analysis.reachability import unreachable_functions
from graphdef_ir.converter.findings import counted
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Anchor, ControlResult
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.rewrite.control_edges import needs_pivot, pivot, wait_for
from graphdef_ir.converter.rewrite.rewriter import Rewriter

# A NoOp with more edges stays. Copying them along a chain of NoOps would be quadratic.
_MAX_EDGES = 16


def erase_unused(
    nodes: Iterable[Node],
    effects: Effects | None = None,
    keep: Callable[[Node], bool] = lambda _: False,
) -> list[Node]:
    """Erase those of `nodes` that nothing uses, and then what only they used.

    Left in place, they would look like outputs. The graph's interface stays, and so does a node
    that writes or reports; without `effects`, any that is not pure. Return every node looked at.
    """
    pending, seen = list(nodes), dict[Node, None]()
    while pending:
        if (node := pending.pop()).is_erased:
            continue
        seen[node] = None
        if node.control_outputs or node.is_read or is_protected(node) or keep(node):
            continue
        is_harmless = effects and (node.traits.v1_control_flow or effects.of(node) <= Effect.RANDOM)
        if is_harmless or (effects is None and node.traits.pure):
            pending += node.predecessors
            node.graph.erase([node])
    return list(seen)


def is_protected(node: Node) -> bool:
    """Whether `node` is part of its graph's interface, or shares its id, so that it must stay."""
    return type(node) is not Node or is_interface(node) or node.id in node.graph.ambiguous


def erase_unreachable(graph: Graph, roots: Iterable[Node]) -> None:
    """Erase every node that neither `roots` nor the graph's results need, loops included."""
    live = reachable([*roots, *graph.args, *graph.results], lambda node: node.predecessors)
    graph.erase(node for node in graph.nodes if node not in live)


def erase_unused_functions(module: Module) -> list[Function]:
    """Erase and return the functions that nothing can call."""
    if unused := unreachable_functions(module):
        module.erase(unused)
    return unused


@contextmanager
def removing_orphans(rewriter: Rewriter) -> Iterator[None]:
    """Erase the functions that lose their last caller during the block."""
    module = rewriter.module
    unused_before, version = unreachable_functions(module), module.version
    yield
    if module.version == version:
        return
    calls, by_id = module.analysis(CallGraph, module), module.by_id
    staying = reachable(
        unused_before, lambda f: (by_id[id] for _, id in calls.mentions(f) if id in by_id)
    )
    if orphans := [f for f in unreachable_functions(module) if f not in staying]:
        module.erase(orphans)
        rewriter.note(f"Removed {counted(len(orphans), 'function')} that nothing calls any more.")


class Sweeper:
    """Erases unused nodes, and also the control edges and NoOps that order nothing."""

    def __init__(self, module: Module, outputs: Collection[Node]) -> None:
        """`outputs` are the implicit ones, found before anything was changed."""
        self.ordering = Ordering(module)
        self.outputs = outputs

    def is_root(self, node: Node) -> bool:
        """Whether `node` stays even if unread. A function runs every effect that it holds."""
        if is_protected(node) or node in self.outputs:
            return True
        return isinstance(node.graph, Function) and self._has_effect(node)

    def roots(self, graph: Graph) -> list[Node]:
        """Return the nodes that stay even if unread, except the args and results."""
        return [*filter(self.is_root, graph.nodes), *graph.control_results, *graph.anchors]

    def sweep(self, starts: Iterable[Node]) -> list[Node]:
        """Sweep `starts`, last first, and each node that loses a use. Return those that stay."""
        pending, seen = list(starts), dict[Node, None]()
        while pending:
            if not (node := pending.pop()).is_erased:
                seen[node] = None
                pending += self._visit(node)
        for graph in {node.graph for node in seen}:
            idle = [c for c in graph.control_results if not (c.control_inputs or c.is_unbound)]
            graph.erase(idle)
        return [node for node in seen if not node.is_erased]

    def _visit(self, node: Node) -> list[Node]:
        """Erase or reduce `node` if possible. Return the nodes to look at again."""
        if node.control_outputs and node not in self.ordering.significant:
            for waiting in [n for n in node.control_outputs if not self._is_run_target(n, node)]:
                waiting.remove_control_inputs([node])
        if node.is_read or self.is_root(node):
            return []
        before = node.predecessors
        if not node.control_outputs:
            node.graph.erase([node])
            return before
        if node.op == "NoOp":
            return self._bypass_no_op(node)
        if not self._can_be_no_op(node):
            return []
        become_no_op(node)
        return [node, *before]

    def _is_run_target(self, waiting: Node, node: Node) -> bool:
        """Whether the edge names `node` as something to run, as in `tf.group(y)`."""
        is_target = waiting.op == "NoOp" and (waiting in self.outputs or waiting.is_anchored)
        return isinstance(waiting, Anchor) or (is_target and node.op != "NoOp")

    def _has_effect(self, node: Node) -> bool:
        return self.ordering.effects.of(node) >= Effect.REPORTS

    def _can_be_no_op(self, node: Node) -> bool:
        """Whether a NoOp that waits for the inputs of `node` would keep the same order."""
        if self._has_effect(node) or is_check(node) or node.traits.v1_control_flow:
            return False
        if any(self._is_run_target(waiting, node) for waiting in node.control_outputs):
            return False
        return node.has_plain_edges and not any(needs_pivot(v.producer) for v in node.inputs)

    def _bypass_no_op(self, no_op: Node) -> list[Node]:
        """Replace a NoOp with direct control edges, unless that would make more edges."""
        ins, outs = len(no_op.control_inputs), len(no_op.control_outputs)
        if ins * outs > ins + outs or (ins and ins + outs > _MAX_EDGES):
            return []
        before = list(no_op.control_inputs)
        needed = [other for other in before if other in self.ordering.significant]
        for waiting in no_op.control_outputs:
            if isinstance(waiting, ControlResult):
                waiting.add_control_inputs(needed)
            else:
                wait_for(waiting, needed)
        no_op.graph.erase([no_op])
        return before


def become_no_op(node: Node, waits: Iterable[Node] | None = None) -> None:
    """Turn an unread node into a NoOp that waits for `waits`, or else for what the node read."""
    if waits is None:
        waits = [pivot(value, node) for value in dict.fromkeys(node.inputs)]
    node.become("NoOp")
    node.add_control_inputs(waits)
    node.values = {}
