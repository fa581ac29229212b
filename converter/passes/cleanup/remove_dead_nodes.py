"""The edits `remove_dead_nodes` and `remove_unused_functions`."""

from graphdef_ir.converter.analysis.interface import implicit_outputs
from graphdef_ir.converter.findings import counted
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.order import topological_order
from graphdef_ir.converter.passes.cleanup.unused_args import remove_unused_args
from graphdef_ir.converter.rewrite.control_edges import remove_implied_edges
from graphdef_ir.converter.rewrite.dead_code import (
    Sweeper,
    erase_unreachable,
    erase_unused_functions,
)
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.edits import RemoveUnusedFunctions
from graphdef_ir.schemas.simplifying import RemoveDeadNodes


def remove_dead_nodes(rewriter: Rewriter, _: RemoveDeadNodes) -> None:
    module = rewriter.module
    _remove_functions(rewriter)
    before = {graph: _sizes(graph) for graph in module.graphs}
    sweeper = Sweeper(module, implicit_outputs(module))
    for graph in module.graphs:
        erase_unreachable(graph, sweeper.roots(graph))
        sweeper.sweep(module.analysis(topological_order, graph).members)
        waiting = [node for node in graph.nodes if node.control_inputs]
        sweeper.sweep([source for node in waiting for source in remove_implied_edges(node)])
    remove_unused_args(rewriter, sweeper)
    for graph, sizes in before.items():
        changes = zip(sizes, _sizes(graph), ("node", "control edge"), strict=True)
        if gone := [counted(old - new, noun) for old, new, noun in changes if new < old]:
            rewriter.note(f"Removed {' and '.join(gone)}.", graph)
    _remove_functions(rewriter)


def remove_unused_functions(rewriter: Rewriter, _: RemoveUnusedFunctions) -> None:
    for function in erase_unused_functions(rewriter.graph().module):
        rewriter.note("Removed the function.", function)


def _sizes(graph: Graph) -> tuple[int, int]:
    nodes = graph.nodes
    return len(nodes), sum(len(n.control_inputs) for n in (*nodes, *graph.control_results))


def _remove_functions(rewriter: Rewriter) -> None:
    if unused := erase_unused_functions(rewriter.module):
        rewriter.note(f"Removed {counted(len(unused), 'function')}.")
