"""Finds the functions whose calls draw from one sequence of random numbers.

A random op with a seed keeps its place in the sequence in its kernel. All calls of a function share
that kernel, whereas each copy of the op would start again and draw the same numbers.
"""

from graphdef_ir.converter.ir.calls import ORIGINAL, CallGraph
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable


def sharing_a_sequence(module: Module) -> set[Function]:
    """The functions on the ways from one graph to a seeded op, where there are several ways."""
    calls = module.analysis(CallGraph, module)
    seeded = (graph for graph in calls.reaching(_is_seeded) if isinstance(graph, Function))
    leading = calls.callers_of_any(f for f in seeded if len(calls.callers(f)) > 1)

    def onward(graph: Graph) -> list[Function]:
        return [f for node in graph.nodes for f in calls.callees(node) if f in leading]

    forks = (ways for ways in map(onward, leading) if len(ways) > 1)
    copies = {function for function in module.functions if ORIGINAL in function.attrs}
    return reachable((function for ways in forks for function in ways), onward) | copies


def _is_seeded(node: Node) -> bool:
    """Candidate samplers and dataset ops have these attrs too."""
    return not node.traits.pure and bool(node.attr("seed") or node.attr("seed2"))
