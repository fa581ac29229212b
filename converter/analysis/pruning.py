"""Which effects of a function TensorFlow runs. That depends on how the function is called.

A PartitionedCall prunes its function: it runs only what the results and control results need. A
call by op, or a whole If, Case or While, runs every stateful node. A node that is marked for
lowering becomes part of the graph around it, and is pruned if that graph is.
"""

from collections.abc import Iterable
from functools import cached_property

from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.ir.calls import CALL_LOWERED, LOWERED, CallGraph
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.traits import CALL_KINDS


def is_lowered(node: Node) -> bool:
    return node.traits.call and bool(node.attr(LOWERED) or node.attr(CALL_LOWERED))


class Pruning:
    def __init__(self, module: Module, effects: Effects) -> None:
        self._module, self._effects = module, effects
        self._calls = module.analysis(CallGraph, module)
        self._safe: dict[tuple[Function, Graph, bool | None], bool] = {}

    def prunes(self, call: Node) -> bool | None:
        """Whether the call prunes its function. None if that differs from one run to another."""
        return self._is_pruned(call.graph) if is_lowered(call) else _is_partitioned(call)

    def can_inline(self, call: Node, function: Function) -> bool:
        """Whether the same effects would run with the function's body in place of the call."""
        key = function, call.graph, self.prunes(call)
        if key not in self._safe:
            self._safe[key] = not self._changes_effects(*key)
        return self._safe[key]

    def _changes_effects(self, function: Function, graph: Graph, is_pruned: bool | None) -> bool:
        if self._effects.of_function(function) < Effect.REPORTS:
            return False
        if is_pruned is None and self._has_effects_beside(function, function.results):
            return True
        is_alike = is_pruned is not None and is_pruned == self._is_pruned(graph)
        parts = reachable([] if is_alike else self._lowered_in(function), self._lowered_in)
        if any(self._has_effects_beside(f, [*f.results, *f.control_results]) for f in parts):
            return True
        # Inlining adds control edges from the function's own nodes, which matters if it is pruned.
        holders = [] if is_alike and not is_pruned else [function, *parts]
        return any(self._has_unawaited_effects(node) for f in holders for node in f.nodes)

    def _has_unawaited_effects(self, node: Node) -> bool:
        """The control results of a lowered branch run only for a control edge from its node."""
        if not is_lowered(node) or node.control_outputs or CALL_KINDS.get(node.op) == "while":
            return False
        return any(
            self._has_effects(_needed(callee.control_results) - _needed(callee.results))
            for callee in self._calls.callees(node)
        )

    def _has_effects_beside(self, function: Function, ends: Iterable[Node]) -> bool:
        return self._has_effects(set(function.nodes) - _needed(ends))

    def _has_effects(self, nodes: set[Node]) -> bool:
        acting = (n for n in nodes if type(n) is Node and not (n.traits.table or n.traits.in_place))
        return any(self._effects.of(node) >= Effect.REPORTS for node in acting)

    def _is_pruned(self, graph: Graph) -> bool | None:
        if not isinstance(graph, Function) or graph not in self._run_by[False]:
            return True
        return None if graph in self._run_by[True] else False

    @cached_property
    def _run_by(self) -> dict[bool, set[Graph]]:
        """The graphs that are run pruned, and those that are run whole."""
        module = self._module
        # The functions of a library by itself may be called in either way.
        unseen: list[Graph] = [] if module.graph else [*module.functions]
        public = [f for f in module.functions if f.id in module.anchored]
        starts = {True: [*unseen, *public, *filter(None, [module.graph])], False: unseen}
        for node in (node for graph in module.graphs for node in graph.nodes):
            if (node.traits.call or node.attrs.functions) and not is_lowered(node):
                starts[_is_partitioned(node)] += self._calls.callees(node)
        return {key: reachable(graphs, self._lowered_in) for key, graphs in starts.items()}

    def _lowered_in(self, graph: Graph) -> list[Function]:
        return [f for node in graph.nodes if is_lowered(node) for f in self._calls.callees(node)]


def _is_partitioned(node: Node) -> bool:
    return CALL_KINDS.get(node.op) == "call"


def _needed(ends: Iterable[Node]) -> set[Node]:
    return reachable(ends, lambda node: node.predecessors)
