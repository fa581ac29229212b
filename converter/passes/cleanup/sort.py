"""The edit `sort`."""

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import topological_order
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.edits import Sort


def sort(rewriter: Rewriter, _: Sort) -> None:
    for graph in rewriter.module.graphs:
        order = topological_order(graph)
        for node in order.cyclic:
            where = f" in {quote(graph.id)}" if isinstance(graph, Function) else ""
            raise Fault("cycle", f"{quote(node.id)}{where} depends on itself, so no order fits.")
        nodes = [member for member in order.members if type(member) is Node]
        if forget_positions(graph) or nodes != graph.nodes:
            graph.reorder(nodes)
            rewriter.note("Sorted the nodes.", graph)


def forget_positions(graph: Graph) -> bool:
    """Let export write the args first and the results last. Return whether any will move."""
    placed = [m for m in (*graph.args, *graph.results) if m.hints and m.hints.position is not None]
    for member in placed:
        member.update_hints(position=None)
    return bool(placed)
