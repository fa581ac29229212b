"""Puts each unplaced constant on the device of its readers, with a copy for each device."""

from collections import defaultdict

from graphdef_ir.converter.analysis.colocation import Colocation
from graphdef_ir.converter.analysis.effects import written_in_place
from graphdef_ir.converter.analysis.kernels import Kernels
from graphdef_ir.converter.ir.devices import Device
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.passes.placement.placer import Placer, why_not
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.placement import PlaceConstants

_Uses = list[tuple[Node, int]]


def place_constants(rewriter: Rewriter, _: PlaceConstants) -> None:
    module, placer = rewriter.module, Placer(rewriter)
    colocation, kernels, written = Colocation(module), Kernels(module), written_in_place(module)
    devices = {group: group.device for group in colocation.groups}
    nodes = [node for graph in module.graphs for node in graph.nodes]
    for node in (n for n in nodes if n.traits.constant and not n.device and n.has_plain_edges):
        readers: dict[Device, _Uses] = defaultdict(list)
        for use in node.output().uses:
            if (group := colocation.of.get(use[0])) and (device := devices[group]):
                readers[device].append(use)
        if not readers:
            continue
        if node.is_anchored:
            reason = "a signature or the meta graph names it, so it may be fed"
        elif len(colocation.of[node].members) > 1:
            reason = "it is colocated"
        elif node in written:
            reason = "an op may overwrite it in place"
        else:
            reason = ""
            for device in list(readers):
                if not (can_run := kernels.can_run(node, device)):
                    reason = why_not(node, device, can_run)
                    del readers[device]
            _distribute(placer, node, readers)
        if reason:
            rewriter.note(f"Left without a device: {reason}.", node)
    placer.report("constant")


def _distribute(placer: Placer, node: Node, readers: dict[Device, _Uses]) -> None:
    """Place a copy on each device. The original is reused if no unplaced reader needs it."""
    is_free = sum(map(len, readers.values())) == len(node.output().uses)
    for position, (device, uses) in enumerate(readers.items()):
        copy = node
        if position or not is_free:
            copy = node.graph.clone([node], {}, before=node)[node]
            for reader, index in uses:
                reader.set_input(index, copy.output())
        placer.place([copy], device)
