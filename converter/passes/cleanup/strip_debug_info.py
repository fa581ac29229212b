"""The edit `strip_debug_info`."""

from graphdef_ir.converter.findings import counted
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.edits import StripDebugInfo


def strip_debug_info(rewriter: Rewriter, _: StripDebugInfo) -> None:
    if rewriter.module.shell.debug_info is not None:
        rewriter.module.shell.debug_info = None
        rewriter.note("Removed the stack traces.")
    for graph in rewriter.module.graphs:
        members = [member for member in graph.members if member.debug_info is not None]
        for member in members:
            member.debug_info = None
            member.update_hints(debug_info_source=None)
        if members:
            rewriter.note(f"Removed the debug info of {counted(len(members), 'node')}.", graph)
