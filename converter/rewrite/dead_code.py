"""Erases what nothing needs any more, and the control edges and NoOps that order nothing."""

from collections.abc import Collection, Iterable

from graphdef_ir.converter.analysis.effects import Effect
from graphdef_ir.converter.analysis.ordering import Ordering, is_check
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Anchor, ControlResult
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.rewrite.forwarding import wait_for
from graphdef_ir.converter.rewrite.outputs import is_interface

# A NoOp with more edges stays. Handing them along a chain of NoOps would be quadratic.
_MAX_EDGES = 16


class Sweeper:
    def __init__(self, module: Module, outputs: Collection[Node]) -> None:
        """`outputs` are the implicit ones, found before anything was changed."""
        self.ordering = Ordering(module)
        self.outputs = outputs

    def is_root(self, node: Node) -> bool:
        """Whether it stays though nothing reads it. A function runs every effect that it holds."""
        if is_interface(node) or node in self.outputs or node.id in node.graph.ambiguous:
            return True
        return isinstance(node.graph, Function) and self._acts(node)

    def roots(self, graph: Graph) -> list[Node]:
        """Without the results."""
        return [*filter(self.is_root, graph.nodes), *graph.control_results, *graph.anchors]

    def collect(self, graph: Graph) -> None:
        """Erases all that no root needs, loops included."""
        starts = [*graph.args, *self.roots(graph), *graph.results]
        live = reachable(starts, lambda node: node.predecessors)
        graph.erase(node for node in graph.nodes if node not in live)

    def sweep(self, starts: Iterable[Node]) -> list[Node]:
        """Looks at `starts`, last first, and at what loses a use. Returns those that stay."""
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
        """Returns the nodes to look at again."""
        if node not in self.ordering.significant:
            for waiting in [n for n in node.control_outputs if not self._requests(n, node)]:
                waiting.remove_control_inputs([node])
        if node.is_read or type(node) is not Node or self.is_root(node):
            return []
        before = node.predecessors
        if not node.control_outputs:
            node.graph.erase([node])
            return before
        if node.op == "NoOp":
            return self._dissolve(node)
        if not self._only_relays(node):
            return []
        become_no_op(node)
        return [node, *before]

    def _requests(self, waiting: Node, node: Node) -> bool:
        """Whether the edge names `node` as something to run, as in `tf.group(y)`."""
        is_target = waiting.op == "NoOp" and (waiting in self.outputs or waiting.is_anchored)
        return isinstance(waiting, Anchor) or (is_target and node.op != "NoOp")

    def _acts(self, node: Node) -> bool:
        return self.ordering.effects.of(node) >= Effect.REPORTS

    def _only_relays(self, node: Node) -> bool:
        """Whether a NoOp after its inputs would order the same."""
        if self._acts(node) or is_check(node) or node.traits.v1_control_flow:
            return False
        if any(self._requests(waiting, node) for waiting in node.control_outputs):
            return False
        # To wait for a Switch or a call is not to wait for one of its outputs.
        sources = [value.producer for value in node.inputs]
        is_partial = (source.traits.switch or source.traits.call for source in sources)
        return node.has_plain_edges and not any(is_partial)

    def _dissolve(self, no_op: Node) -> list[Node]:
        """Hands its edges on, unless that would make more of them."""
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


def become_no_op(node: Node) -> None:
    """Of a node that nothing reads. It still waits for all that it did."""
    graph, sources = node.graph, []
    for value in dict.fromkeys(node.inputs):
        if value.producer.traits.switch:
            sources.append(graph.add("Identity", [value], id=f"{node.id}/pivot", before=node))
        else:
            sources.append(value.producer)
    node.become("NoOp")
    node.add_control_inputs(sources)
    node.values = {}
