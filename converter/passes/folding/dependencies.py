"""Finds what a constant must wait for, when it replaces a computed value.

Besides carrying a value, an edge may order an effect, put a node into a v1 loop, or make it dead
in a branch that is not taken. Control edges into the constant must do the same.
"""

from collections.abc import Collection, Iterable

from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.analysis.ordering import is_check
from graphdef_ir.converter.ir.attrs import NO_ATTRS
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.rewrite.control_edges import pivot
from graphdef_ir.converter.rewrite.dead_code import become_no_op, erase_unused, is_protected
from graphdef_ir.schemas.values import Tensor

Dependency = Node | Value
"""A node to wait for, or a value to wait for."""
_MAX_COPIED_EDGES = 8


class Dependencies:
    def __init__(self, module: Module, written: set[Node]) -> None:
        calls = module.analysis(CallGraph, module)
        self._effects = module.analysis(Effects, module)
        effects = {n: self._effects.of(n) for graph in module.graphs for n in graph.nodes}
        least = Effect.READS if Effect.WRITES in effects.values() else Effect.RANDOM
        starts = [node for node, effect in effects.items() if effect >= least or _may_stop(node)]
        starts += _calls_of(calls, [node for node in starts if _may_stop(node)])
        self._significant = downstream(module, [*starts, *written])
        self._redirected: dict[Node, list[Dependency]] = {}

    def of_value(self, value: Value) -> list[Dependency]:
        node = value.producer
        if node.traits.constant:
            return _few(node.control_inputs, node)
        return self._redirected.get(node, [value] if node in self._significant else [])

    def of_inputs(self, node: Node) -> list[Dependency]:
        needs = [*node.control_inputs, *(need for v in node.inputs for need in self.of_value(v))]
        return [*dict.fromkeys(needs)]

    def redirect_to_inputs(self, node: Node) -> None:
        """Redirect later dependencies on this pure node to its inputs."""
        self._redirected[node] = _few(self.of_inputs(node), node)

    def add_to(self, node: Node, needs: Iterable[Dependency]) -> None:
        """Make `node` wait for each dependency."""
        node.add_control_inputs(n if isinstance(n, Node) else pivot(n, node) for n in needs)

    def add_constant(
        self, held: Tensor | Array, node: Node, name: str, needs: list[Dependency]
    ) -> Value:
        """Add a constant before `node` and on its device, which waits for the dependencies."""
        constant = node.graph.add_constant(held, id=f"{node.id}/{name}", before=node)
        constant.device = node.device
        self.add_to(constant, needs)
        return constant.output()

    def erase_unused(self, nodes: Iterable[Node]) -> None:
        """Erase the nodes that a fold has left unused, and free their tensors."""
        for node in erase_unused(nodes, self._effects, keep=self._must_stay):
            if node.is_erased:
                # Or else every step of a chain of folds would keep its tensor in memory.
                node.graph.module.ops.forget(node.op, node.attrs)
                node.set_attrs(NO_ATTRS)
            elif node.traits.constant and not (node.is_read or is_protected(node)):
                become_no_op(node)

    def _must_stay(self, node: Node) -> bool:
        is_named = node.traits.variable or node.traits.table
        return is_named or _may_stop(node) or self._effects.of(node) > Effect.READS


def _few(needs: Collection[Dependency], node: Node) -> list[Dependency]:
    """Return `needs`, or `node` if they are many: copying them down a chain is quadratic."""
    return [*needs] if len(needs) <= _MAX_COPIED_EDGES else [node]


def downstream(module: Module, starts: list[Node]) -> set[Node]:
    """Return `starts` and all that runs after them, including the bodies of called functions."""
    calls = module.analysis(CallGraph, module)
    entered: set[Function] = set()

    def following(node: Node) -> list[Node]:
        callees = [callee for callee in calls.callees(node) if callee not in entered]
        entered.update(callees)
        return [*node.successors, *(arg for callee in callees for arg in callee.args)]

    return reachable(starts, following)


def _calls_of(calls: CallGraph, nodes: list[Node]) -> list[Node]:
    """Return the nodes that run the functions in which `nodes` lie."""
    graphs = calls.callers_of_any({node.graph for node in nodes})
    return [caller for g in graphs if isinstance(g, Function) for caller in calls.callers(g)]


def _may_stop(node: Node) -> bool:
    """Whether `node` can keep its successors from running, though it has no effect."""
    return node.traits.v1_control_flow or is_check(node)
