"""Keeps alive what a branch or a loop puts into a list.

When a function returns, TensorFlow.js frees every tensor of it but the results, even one that a
list holds. So each such item becomes a result, which nothing reads.
"""

from graphdef_ir.converter.ir.calls import CallGraph, CallSite, call_site
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import NO_PORT, Value
from graphdef_ir.converter.ir.order import leaves_first

# The ops that store an item, with the input that is the item.
_STORING = {"TensorListSetItem": 2, "TensorListPushBack": 1, "TensorArrayWriteV3": 2}
# This op gives the array's own tensor, while the ops on lists give a copy.
_LENDING = "TensorArrayReadV3"

_Items = dict[tuple[str, int], bool]
"""For each item, whether a callee stored it. By id and port, which a copied function shares."""


def return_list_items(module: Module, graphs: list[Graph]) -> None:
    calls = CallGraph(module, graphs)
    items: dict[Graph, _Items] = {}
    for graph in leaves_first(graphs, _callees):
        found = [
            node.inputs[_STORING[node.op]] if node.op in _STORING else node.output()
            for node in graph.nodes
            if node.op == _LENDING or (node.op in _STORING and _STORING[node.op] < len(node.inputs))
        ]
        stored: dict[Value, bool] = {}
        for site in filter(None, map(call_site, graph.nodes)):
            held = [items.get(callee, {}) for callee in site.returning]
            if site.kind in ("if", "while") and any(held):
                stored |= dict.fromkeys(_return_items(site, held, calls), True)
        stored |= dict.fromkeys(found, False)
        items[graph] = {(v.producer.id, v.port): by for v, by in stored.items() if _is_freed(v)}


def _is_freed(value: Value) -> bool:
    """Return whether the value is freed when its function returns. A weight never is."""
    node = value.producer
    return node.op != "Const" and value.port != NO_PORT and node.graph.by_id.get(node.id) is node


def _return_items(site: CallSite, held: list[_Items], calls: CallGraph) -> list[Value]:
    """Make the callees return the items, and return those as values of the caller."""
    site, outside = calls.make_private(site), []
    for callee, listed in zip(site.returning, held, strict=True):
        ports = {result.value: port for port, result in enumerate(callee.results)}
        for (id, port), is_stored in listed.items():
            item = callee.by_id[id].output(port)
            # An Identity gives the very tensor once that is stored, and a copy before.
            twins = [n.output() for n in item.consumers if is_stored and n.op == "Identity"]
            item = next((twin for twin in twins if twin in ports), item)
            if isinstance(item.producer, Arg):
                outside.append(site.operands[callee.args.index(item.producer)])
            elif item in ports:
                outside.append(site.node.output(ports[item]))
            elif item.dtype is not None:
                outside.append(_add_result(site, callee, item))
    return outside


def _add_result(site: CallSite, callee: Function, item: Value) -> Value:
    def blank(graph: Graph) -> Value:
        nothing = "" if item.dtype == "string" else 0
        before = site.node if graph is site.node.graph else None
        return graph.add_constant(nothing, item.dtype, id="no_item", before=before).output()

    if site.kind == "if":
        return site.add_output([item if f is callee else blank(f) for f in site.returning], "item")
    site.add_operand(blank(site.node.graph), "item")
    callee.results[-1].set_input(0, item)
    return site.node.output(len(callee.results) - 1)


def _callees(graph: Graph) -> list[Function]:
    sites = filter(None, map(call_site, graph.nodes))
    return [callee for site in sites for callee in site.callees]
