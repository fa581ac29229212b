"""Assigns devices to nodes, for the passes that choose them."""

from collections import Counter
from collections.abc import Iterable

from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir.devices import Device, parse_device, portable
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.rewrite.rewriter import Rewriter


class Placer:
    """Assigns devices in the document's own spelling, and reports how many nodes got each."""

    def __init__(self, rewriter: Rewriter, *preferred: str) -> None:
        self._rewriter = rewriter
        members = (member for graph in rewriter.module.graphs for member in graph.members)
        names = [*preferred, *dict.fromkeys(member.device for member in members)]
        self._names = {parse_device(name): portable(name) for name in reversed(names)}
        self.placed: dict[Node, None] = {}

    def name(self, device: Device) -> str:
        return self._names.get(device, str(device)) if device else ""

    def place(self, nodes: Iterable[Node], device: Device) -> None:
        for node in nodes:
            if parse_device(node.device) != device:
                node.device = self.name(device)
                self.placed[node] = None

    def report(self, noun: str = "node") -> None:
        for (graph, name), count in Counter((n.graph, n.device) for n in self.placed).items():
            what = counted(count, noun)
            message = (
                f"Placed {what} on {quote(name)}." if name else f"Cleared the device of {what}."
            )
            self._rewriter.note(message, graph)


def why_not(node: Node, device: Device, can_run: bool | None) -> str:
    """Explain why `node` cannot go on `device`, given the answer of `Kernels.can_run`."""
    what = "an op in its functions" if node.traits.call else f"this {quote(node.op)}"
    return f"{what} {'may not' if can_run is None else 'cannot'} run on a {device.type}"
