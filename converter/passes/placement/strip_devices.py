"""Clears the devices of nodes."""

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import counted, quote, quote_some
from graphdef_ir.converter.passes.placement.remove_stale_colocations import remove_stale_colocations
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.edits import RemoveStaleColocations, StripDevices


def strip_devices(rewriter: Rewriter, edit: StripDevices) -> None:
    graphs = rewriter.module.graphs
    devices = {member.device for graph in graphs for member in graph.members} - {""}
    chosen = {device for device in devices if (edit.matching or "").lower() in device.lower()}
    if edit.matching and not chosen:
        known = quote_some(sorted(devices), 5) or "none"
        message = f"No device contains {quote(edit.matching)}. The document has {known}."
        raise Fault("nothing-to-edit", message, "matching")
    for graph in graphs:
        placed = [member for member in graph.members if member.device in chosen]
        for member in placed:
            member.device = ""
        if placed:
            rewriter.note(f"Cleared the device of {counted(len(placed), 'node')}.", graph)
    if not edit.matching:
        remove_stale_colocations(rewriter, RemoveStaleColocations())
