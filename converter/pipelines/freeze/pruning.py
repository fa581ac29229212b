"""Erases what a frozen graph's signature does not need. Other passes spare inputs and effects."""

from graphdef_ir.converter.pipelines.edits import apply_edit
from graphdef_ir.converter.rewrite.dead_code import erase_unreachable
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.freezing import RemoveDeadBranches
from graphdef_ir.schemas.simplifying import RemoveDeadNodes


def remove_branches(rewriter: Rewriter) -> None:
    apply_edit(rewriter, RemoveDeadBranches())
    tidy(rewriter)


def tidy(rewriter: Rewriter) -> None:
    """Erase the dead nodes of the graph and of its functions, without a note."""
    graph = rewriter.graph()
    erase_unreachable(graph, graph.anchors)
    apply_edit(Rewriter(rewriter.module), RemoveDeadNodes())
    erase_unreachable(graph, graph.anchors)
