"""Which nodes are worth waiting for. A control edge from any other orders nothing."""

from collections.abc import Iterator

from graphdef_ir.converter.analysis.deadness import conditional_nodes
from graphdef_ir.converter.analysis.effects import Effect, Effects, written_in_place
from graphdef_ir.converter.analysis.seeds import sharing_a_sequence
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable


class Ordering:
    """Tells which nodes are worth waiting for. Valid while nodes and edges are removed."""

    def __init__(self, module: Module) -> None:
        self._calls = module.analysis(CallGraph, module)
        self.effects = Effects(module)
        graphs = module.graphs
        effects = {node: self.effects.of(node) for graph in graphs for node in graph.nodes}
        public = [f for f in module.functions if module.graph is None or f.id in module.anchored]
        # The time of a read counts only beside a write, which an unseen caller may make too.
        least = Effect.READS if public or Effect.WRITES in effects.values() else Effect.REPORTS
        starts = [n for n, effect in effects.items() if effect >= least and not _is_handle(n)]
        starts += [node for node in effects if is_check(node)]
        starts += [node for graph in graphs for node in graph.missing.values()]
        starts += written_in_place(module)
        # Their order decides which call gets which numbers.
        if sharing := sharing_a_sequence(module):
            starts += [node for node in effects if sharing.intersection(self._callees(node))]

        self.local = reachable(starts, lambda node: node.successors)
        """What comes after an effect of its own graph, or lies in a v1 branch or loop."""
        self.local.update(node for graph in graphs for node in conditional_nodes(graph))

        stateful = [f for f in public if self.effects.of_function(f)]
        receivers = (user for node in self.local for user in node.successors)
        called: list[Node | Function] = [f for user in receivers for f in self._callees(user)]
        passed_on = reachable([*called, *stateful], self._after)
        self.significant = self.local | {node for node in passed_on if isinstance(node, Node)}
        """Those, and what comes after an arg for which a caller may give one of them."""

    def _callees(self, node: Node) -> list[Function]:
        return self._calls.callees(node) if node.traits.call or node.attrs.functions else []

    def _after(self, item: Node | Function) -> Iterator[Node | Function]:
        if isinstance(item, Function):
            yield from item.args
        else:
            yield from item.successors
            yield from self._callees(item)


def is_check(node: Node) -> bool:
    """Whether it is pure, and yet waited for so that it may fail."""
    return node.op == "EnsureShape"


def _is_handle(node: Node) -> bool:
    traits = node.traits
    return traits.reads_state and not node.inputs and node.output_type(0) == "resource"
