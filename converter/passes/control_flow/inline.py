"""The edit `inline`."""

from graphdef_ir.converter.analysis.reachability import unreachable_functions
from graphdef_ir.converter.errors import Fault, faults_under
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.rewrite.dead_code import removing_orphans
from graphdef_ir.converter.rewrite.inliner.inliner import Inliner, is_call
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.freezing import Inline


def inline(rewriter: Rewriter, edit: Inline) -> None:
    graphs = rewriter.bodies(edit.function)
    if not edit.nodes and not any(is_call(node) for graph in graphs for node in graph.nodes):
        return
    with removing_orphans(rewriter):
        inliner = Inliner(rewriter.module, noinline=edit.noinline or bool(edit.nodes))
        if edit.nodes:
            _inline_chosen(rewriter, inliner, edit)
        else:
            _inline_all(rewriter, inliner, graphs)


def _inline_chosen(rewriter: Rewriter, inliner: Inliner, edit: Inline) -> None:
    graph, indexes = rewriter.body(edit.function, edit.nodes), {}
    for index, key in enumerate(edit.nodes):
        with faults_under("nodes", index):
            indexes[rewriter.node(graph, key)] = index
    inliner.run(graph, set(indexes))
    for node, index in indexes.items():
        reason = inliner.kept.get(node)
        if reason or not (node in inliner.inlined or node.is_erased):
            reason = reason or f"its op is {quote(node.op)}, which is no call"
            message = f"{quote(node.id)} cannot be inlined: {reason}."
            raise Fault("invalid-edit", message, "nodes", index)
        rewriter.note("Inlined.", node)


def _inline_all(rewriter: Rewriter, inliner: Inliner, graphs: list[Graph]) -> None:
    """Inline every call in `graphs`, except in functions that thereby lose their last caller."""
    module = rewriter.module
    unused_before = set(unreachable_functions(module))
    called = {f for g in graphs for f in inliner.callees[g]}
    counts = {graph: inliner.run(graph) for graph in graphs if graph not in called}
    if rest := [graph for graph in graphs if graph not in counts]:
        orphans = set(unreachable_functions(module)) - unused_before
        counts |= {graph: inliner.run(graph) for graph in rest if graph not in orphans}
    for graph, count in counts.items():
        if count:
            rewriter.note(f"Inlined {counted(count, 'call')}.", graph)
    # A run that changes nothing is silent, so that `simplify` can repeat it.
    for node, reason in inliner.kept.items() if inliner.inlined else ():
        if not node.is_erased:
            rewriter.note(f"Kept: {reason}.", node)
