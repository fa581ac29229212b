"""The edit `remove_dead_nodes`."""

from collections import deque

from graphdef_ir.converter.analysis.reachability import unreachable_functions
from graphdef_ir.converter.findings import counted
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import topological_order
from graphdef_ir.converter.passes.cleanup.remove_dead_nodes_signatures import trim_signatures
from graphdef_ir.converter.rewrite.dead_code import Sweeper
from graphdef_ir.converter.rewrite.outputs import implicit_outputs, pinning
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.simplifying import RemoveDeadNodes

# How many edges to follow in search of another path, so that the time stays linear.
_MAX_SEARCHED = 64


def remove_dead_nodes(rewriter: Rewriter, _: RemoveDeadNodes) -> None:
    module = rewriter.module
    _remove_functions(rewriter)
    before = {graph: _sizes(graph) for graph in module.graphs}
    outputs = implicit_outputs(module)
    with pinning(rewriter.outputs):
        sweeper = Sweeper(module, outputs)
        for graph in module.graphs:
            sweeper.collect(graph)
            sweeper.sweep(topological_order(graph).members)
            sweeper.sweep([source for node in graph.nodes for source in _drop_implied_edges(node)])
        trim_signatures(rewriter, sweeper)
    for graph, sizes in before.items():
        changes = zip(sizes, _sizes(graph), ("node", "control edge"), strict=True)
        if gone := [counted(old - new, noun) for old, new, noun in changes if new < old]:
            rewriter.note(f"Removed {' and '.join(gone)}.", graph)
    _remove_functions(rewriter)


def _sizes(graph: Graph) -> tuple[int, int]:
    nodes = graph.nodes
    return len(nodes), sum(len(n.control_inputs) for n in (*nodes, *graph.control_results))


def _remove_functions(rewriter: Rewriter) -> None:
    if unused := unreachable_functions(rewriter.module):
        rewriter.module.erase(unused)
        rewriter.note(f"Removed {counted(len(unused), 'function')}.")


def _drop_implied_edges(node: Node) -> list[Node]:
    """Those from nodes that it waits for anyway, through its other edges. Returns these nodes."""
    if not node.control_inputs or node.traits.merge:
        return []
    read = _surely_before(node, data_only=True)
    pending, earlier = deque([*node.control_inputs, *read]), set(read)
    budget = _MAX_SEARCHED + len(pending)
    while pending and budget > 0:
        found = [other for other in _surely_before(pending.popleft()) if other not in earlier]
        earlier.update(found)
        pending += found
        budget -= 1 + len(found)
    implied = [other for other in node.control_inputs if other in earlier]
    if implied:
        node.remove_control_inputs(implied)
    return implied


def _surely_before(node: Node, *, data_only: bool = False) -> list[Node]:
    """Some nodes that have run, and were not dead, whenever this one has."""
    traits = node.traits
    may_be_fed = traits.optional_input or (node.is_anchored and not data_only)
    if may_be_fed or traits.call or (traits.v1_control_flow and not traits.switch):
        return []
    # TensorFlow takes a call apart, so one of its outputs may come before the rest has run.
    read = [v.producer for v in node.inputs[:_MAX_SEARCHED] if not v.producer.traits.call]
    if data_only or len(node.control_inputs) > _MAX_SEARCHED:
        return read
    return [*read, *node.control_inputs]
