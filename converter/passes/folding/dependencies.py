"""What an edge does besides carrying a value, which a constant in its place must do too.

It may order an effect, put a node into a v1 loop, or make it dead in a branch that is not taken.
"""

from collections.abc import Iterable

from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.ir.attrs import NO_ATTRS
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable

Tie = Node | Value
"""A node to wait for, or a value to wait for."""
# Past this, a node stands for its own ties. Handing them down a chain would be quadratic.
_MAX_HANDED_ON = 8


class Ties:
    def __init__(self, module: Module, written: set[Node]) -> None:
        calls = module.analysis(CallGraph, module)
        self._effects = module.analysis(Effects, module)
        effects = {n: self._effects.of(n) for graph in module.graphs for n in graph.nodes}
        least = Effect.READS if Effect.WRITES in effects.values() else Effect.RANDOM
        starts = [node for node, effect in effects.items() if effect >= least or _may_stop(node)]
        starts += _calls_of(calls, [node for node in starts if _may_stop(node)])
        self._tied = downstream(module, [*starts, *written])
        self._handed_on: dict[Node, list[Tie]] = {}
        self._pivots: dict[Value, Node] = {}

    def of_value(self, value: Value) -> list[Tie]:
        node = value.producer
        if node.traits.constant:
            return [*node.control_inputs] if len(node.control_inputs) <= _MAX_HANDED_ON else [node]
        return self._handed_on.get(node, [value] if node in self._tied else [])

    def of_inputs(self, node: Node) -> list[Tie]:
        ties = [*node.control_inputs, *(tie for v in node.inputs for tie in self.of_value(v))]
        return [*dict.fromkeys(ties)]

    def look_through(self, node: Node) -> None:
        """From now on, a tie to this pure node is one to what lies before it."""
        ties = self.of_inputs(node)
        self._handed_on[node] = ties if len(ties) <= _MAX_HANDED_ON else [node]

    def bind(self, node: Node, ties: Iterable[Tie]) -> None:
        node.add_control_inputs(t if isinstance(t, Node) else self._pivot(t) for t in ties)

    def _pivot(self, value: Value) -> Node:
        """A node that runs exactly when `value` is there."""
        node = value.producer
        if not (node.traits.switch or node.traits.receives or node.traits.call):
            return node
        if value not in self._pivots:
            pivot = node.graph.add("Identity", [value], id=f"{node.id}/pivot")
            self._pivots[value] = pivot
        return self._pivots[value]

    def sweep(self, nodes: Iterable[Node]) -> None:
        """Erases those that have lost their last use, which would else look like outputs."""
        pending = list(nodes)
        while pending:
            node = pending.pop()
            if not self._is_spare(node):
                continue
            if not node.control_outputs:
                pending += node.predecessors
                node.graph.erase([node])
                # Or else every step of a chain of folds would keep its tensor in memory.
                node.graph.module.ops.forget(node.op, node.attrs)
                node.set_attrs(NO_ATTRS)
            elif node.traits.constant:
                become_bare_no_op(node)

    def _is_spare(self, node: Node) -> bool:
        traits = node.traits
        if node.is_read or node.is_erased or node.is_anchored:
            return False
        is_named = traits.input or traits.optional_input or traits.variable or traits.table
        is_plain = type(node) is Node and node.id not in node.graph.ambiguous
        return is_plain and not (
            is_named or _may_stop(node) or self._effects.of(node) > Effect.READS
        )


def downstream(module: Module, starts: list[Node]) -> set[Node]:
    """`starts`, and what runs after them, in the functions that it calls too."""
    calls = module.analysis(CallGraph, module)
    entered: set[Function] = set()

    def following(node: Node) -> list[Node]:
        callees = [callee for callee in calls.callees(node) if callee not in entered]
        entered.update(callees)
        return [*node.successors, *(arg for callee in callees for arg in callee.args)]

    return reachable(starts, following)


def _calls_of(calls: CallGraph, nodes: list[Node]) -> list[Node]:
    """The nodes that run the functions in which `nodes` lie."""
    graphs = calls.callers_of_any({node.graph for node in nodes})
    return [caller for g in graphs if isinstance(g, Function) for caller in calls.callers(g)]


def _may_stop(node: Node) -> bool:
    """Whether what follows it may not run, though it has no effect."""
    return node.traits.v1_control_flow or node.op == "EnsureShape"


def become_bare_no_op(node: Node) -> None:
    """Unlike `sweeping.become_no_op`, it no longer waits for what it read."""
    node.become("NoOp")
    node.values = {}
