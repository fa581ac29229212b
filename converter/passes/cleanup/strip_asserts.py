"""The edit `strip_asserts`."""

from graphdef_ir.converter.analysis.interface import implicit_outputs
from graphdef_ir.converter.analysis.ordering import Ordering
from graphdef_ir.converter.findings import counted
from graphdef_ir.converter.ir.order import topological_order
from graphdef_ir.converter.rewrite.dead_code import Sweeper, become_no_op, removing_orphans
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.simplifying import StripAsserts


def strip_asserts(rewriter: Rewriter, _: StripAsserts) -> None:
    module = rewriter.module
    asserts = [node for graph in module.graphs for node in graph.nodes if node.op == "Assert"]
    if not asserts:
        return
    outputs = implicit_outputs(module).difference(asserts)
    significant = Ordering(module).significant
    count = sum(len(graph.nodes) for graph in module.graphs)
    with removing_orphans(rewriter):
        for node in asserts:
            rewriter.note("Removed the assertion.", node)
            become_no_op(node)
        sweeper = Sweeper(module, outputs)
        # Such as the cond that TensorFlow puts around an assertion.
        freed = (significant - sweeper.ordering.significant).union(asserts)
        order = (node for graph in module.graphs for node in topological_order(graph).members)
        sweeper.sweep([node for node in order if node in freed])
    count -= sum(len(graph.nodes) for graph in module.graphs)
    if count > len(asserts):
        rewriter.note(f"Removed {counted(count - len(asserts), 'node')} that only they needed.")
