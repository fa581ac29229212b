"""The edit `strip_debug_info`."""

from graphdef_ir.converter.edits.draft import Draft
from graphdef_ir.converter.findings import counted
from graphdef_ir.converter.graph.wiring import members_of
from graphdef_ir.schemas.edits import StripDebugInfo
from graphdef_ir.schemas.hints import NodeHints


def strip_debug_info(draft: Draft, _: StripDebugInfo) -> None:
    if draft.document.debug_info is not None:
        draft.document.debug_info = None
        draft.note("Removed the stack traces.")
    for wiring in draft.wirings:
        members = [member for member in members_of(wiring.body) if member.debug_info is not None]
        for member in members:
            member.debug_info = None
            if member.hints is not None:
                member.hints.debug_info_source = None
                member.hints = None if member.hints == NodeHints() else member.hints
        if members:
            draft.note(f"Removed the debug info of {counted(len(members), 'node')}.", wiring)
