"""Marks functions and their calls as stateful when they gain a node with state or effects."""

from msgspec.structs import replace

from graphdef_ir.converter.ir.calls import CallGraph, readers_to_wait
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import ControlResult
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.traits import STATEFUL_TWINS


def mark_state(node: Node) -> None:
    """Mark all that calls `node`. Otherwise random calls could be merged, and Asserts pruned."""
    graph, ports = node.graph, node.ports
    callees = CallGraph(graph.module, []).callees(node)
    has_state = bool(ports and ports.definition.is_stateful)
    if any(callee.spec.is_stateful for callee in callees):
        has_state = True
        _make_stateful(node)
    if not (has_state and isinstance(graph, Function)):
        return
    acts = node.traits.writes_state or node.traits.reports
    acts = acts or any(callee.control_results for callee in callees)
    calls, running = CallGraph(graph.module), [node]
    for function in calls.callers_of_any([graph]):
        if isinstance(function, Function):
            function.spec = replace(function.spec, is_stateful=True)
            function.forget_ports()
            running += calls.callers(function)
    for each in running:
        _make_stateful(each)
        if acts:
            _wait_for(each, calls)


def _wait_for(node: Node, calls: CallGraph) -> None:
    graph = node.graph
    if not isinstance(graph, Function):
        for reader in readers_to_wait(node):
            reader.add_control_inputs([node])
    elif not any(isinstance(other, ControlResult) for other in node.control_outputs):
        graph.add_control_result(node)
        for result in graph.results if calls.is_loop_condition(graph) else ():
            gate = graph.add("Identity", result.inputs, id="after_effects")
            gate.add_control_inputs([node])
            result.set_input(0, gate.output())


def _make_stateful(node: Node) -> None:
    if node.op in STATEFUL_TWINS:
        node.become(STATEFUL_TWINS[node.op], node.inputs, node.attrs)
