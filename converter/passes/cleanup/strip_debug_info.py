"""The edit `strip_debug_info`."""

from msgspec.structs import replace

from graphdef_ir.converter.findings import counted
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.edits import StripDebugInfo
from graphdef_ir.schemas.hints import DocumentHints


def strip_debug_info(rewriter: Rewriter, _: StripDebugInfo) -> None:
    shell = rewriter.module.shell
    if shell.meta_graph is not None:  # A SavedModel has more in a file, which export leaves out.
        shell.hints = replace(shell.hints or DocumentHints(), stripped_debug_info=True)
    if shell.debug_info is not None:
        shell.debug_info = None
        rewriter.note("Removed the stack traces.")
    for graph in rewriter.module.graphs:
        members = [member for member in graph.members if member.debug_info is not None]
        for member in members:
            member.debug_info = None
            member.update_hints(debug_info_source=None)
        if members:
            rewriter.note(f"Removed the debug info of {counted(len(members), 'node')}.", graph)
