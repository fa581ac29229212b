"""Follows a tensor through Identities and into and out of functions."""

from collections.abc import Collection, Iterator
from functools import cache

from graphdef_ir.converter.ir.calls import CallGraph, call_site
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Arg, Result
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable


def needed_nodes(module: Module, roots: Collection[Node]) -> set[Node]:
    """Return `roots`, all that they read or wait for, and the bodies of the functions they name."""

    def before(item: Node | Function) -> list[Node | Function]:
        if isinstance(item, Function):
            return [*item.members]
        ids = [item.op, *(id for _, id in item.attrs.functions)]
        return [*item.predecessors, *(module.by_id[id] for id in ids if id in module.by_id)]

    starts: list[Node | Function] = [*roots]
    return {item for item in reachable(starts, before) if isinstance(item, Node)}


class Dataflow:
    """Finds the copies and origins of a tensor. Only the calls and readers among `nodes` count."""

    def __init__(self, module: Module, nodes: Collection[Node]) -> None:
        self._calls, self._nodes = module.analysis(CallGraph, module), nodes
        self._site, self._positions = cache(call_site), cache(_positions)

    def origins(self, value: Value, stop_at: Collection[Node] = ()) -> set[Value]:
        """Return the tensors that `value` may be a copy of, and that are no copies themselves."""

        def copied(one: Value) -> list[Value]:
            return [] if one.producer in stop_at else self._copied(one)

        return {one for one in reachable([value], copied) if not copied(one)}

    def copies(self, node: Node, index: int) -> Iterator[Value]:
        """Yield what an input of a call or of a result is known as on the other side."""
        if isinstance(node, Result) and (port := self._positions(node.graph).get(node)) is not None:
            yield from (caller.output(port) for caller in self._callers(node.graph))
        elif (site := self._site(node)) and index >= site.first_operand:
            yield from site.args_for(index)

    def _copied(self, value: Value) -> list[Value]:
        node = value.producer
        if node.op in ("Identity", "IdentityN") and 0 <= value.port < len(node.inputs):
            return [node.inputs[value.port]]
        if not isinstance(node, Arg):
            return []
        sites = [*map(self._site, self._callers(node.graph))]
        if not all(sites):
            return []
        index, found = self._positions(node.graph)[node], []
        for site in filter(None, sites):
            found.append(site.node.inputs[site.first_operand + index])
            if site.kind == "while":
                found += site.callees[1].results[index].inputs
        return found

    def _callers(self, graph: Graph) -> list[Node]:
        callers = self._calls.callers(graph) if isinstance(graph, Function) else []
        return [node for node in callers if node in self._nodes]


def _positions(graph: Graph) -> dict[Node, int]:
    return {node: i for side in (graph.args, graph.results) for i, node in enumerate(side)}
