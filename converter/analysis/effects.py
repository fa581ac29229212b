"""What running a node does, beyond giving its outputs."""

import enum

from graphdef_ir.converter.ir.attrs import Role
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.traits import Traits


class Effect(enum.IntEnum):
    NONE = 0
    READS = 1
    """Its outputs depend on state, so it matters only when it runs relative to a write."""
    RANDOM = 2
    """Two such nodes give different outputs."""
    REPORTS = 3
    """It prints, or fails on purpose."""
    WRITES = 4
    """It changes state, or nothing says that it does not."""


class Effects:
    """Tells what running a node does, beyond giving its outputs.

    It stays true while nodes are added, moved or erased, unless a function gains an effect.
    """

    def __init__(self, module: Module) -> None:
        self._calls = module.analysis(CallGraph, module)
        own = {f: max(map(_own_effect, f.nodes), default=Effect.NONE) for f in module.functions}
        self._of_graph: dict[Graph, Effect] = {}
        for effect in Effect:
            starts = [function for function in own if own[function] is effect]
            self._of_graph |= dict.fromkeys(self._calls.callers_of_any(starts), effect)

    def of(self, node: Node) -> Effect:
        """With that of the functions which it calls."""
        if not (node.traits.call or node.attrs.functions):
            return _effect_of_op(node.traits)
        return max([_own_effect(node), *map(self.of_function, self._calls.callees(node))])

    def of_function(self, function: Function) -> Effect:
        return self._of_graph.get(function, Effect.WRITES)


def _own_effect(node: Node) -> Effect:
    for role, id in node.attrs.functions:
        if role is Role.CALL and id not in node.graph.module.by_id:
            return Effect.WRITES
    return _effect_of_op(node.traits)


def _effect_of_op(traits: Traits) -> Effect:
    if traits.writes_state or traits.in_place:
        return Effect.WRITES
    if traits.reports:
        return Effect.REPORTS
    if traits.random:
        return Effect.RANDOM
    return Effect.READS if traits.reads_state else Effect.NONE


def written_in_place(module: Module) -> set[Node]:
    """The nodes whose buffers an in-place op may overwrite. Many ops hand a buffer on uncopied."""
    calls = module.analysis(CallGraph, module)

    def sources(node: Node) -> list[Node]:
        if node.op == "DeepCopy":
            return []
        if isinstance(node, Arg) and isinstance(node.graph, Function):
            # Through the caller's outputs too, since a loop feeds its results back.
            return list(calls.callers(node.graph))
        returned = [result for callee in calls.callees(node) for result in callee.results]
        return [*(value.producer for value in node.inputs), *returned]

    impure = [node for graph in module.graphs for node in graph.nodes if not node.traits.pure]
    writers = filter(_writes_in_place, impure)
    return reachable((v.producer for node in writers for v in node.inputs[:1]), sources)


def _writes_in_place(node: Node) -> bool:
    """A custom op can only say so by its name or an attr, as it does to Grappler."""
    if node.traits.call:
        return False
    says_so = "inplace" in node.op.lower() or node.attr("in_place") or node.attr("inplace")
    return node.traits.in_place or bool(says_so)
