"""Takes a graph out of its meta graph or SavedModel."""

from graphdef_ir.converter.ir.ops.definitions import listed_op_defs
from graphdef_ir.converter.rewrite.rewriter import Rewriter


def leave_container(rewriter: Rewriter) -> None:
    """Makes the document a `graph_def`, which still knows its custom ops."""
    module, shell = rewriter.module, rewriter.module.shell
    for graph in module.graphs:
        graph.erase(graph.anchors)
    module.anchored = set()
    if shell.meta_graph and shell.meta_graph.op_list:
        shell.op_defs = listed_op_defs(shell.meta_graph.op_list) + shell.op_defs
    if shell.meta_graph or shell.signatures:
        rewriter.note("Left the signatures and the rest of the meta graph behind.")
    shell.kind, shell.meta_graph, shell.signatures = "graph_def", None, {}
    if shell.hints is not None:
        shell.hints.top_level_digest = ""
