"""Moves the chosen nodes to a device, together with the nodes that are colocated with them."""

from graphdef_ir.converter.analysis.colocation import Colocation, Group
from graphdef_ir.converter.analysis.kernels import Kernels
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import counted, quote, quote_some
from graphdef_ir.converter.ir.devices import HOW_TO_WRITE, Device, parse_device
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.passes.placement.placer import Placer, why_not
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.placement import SetDevice


def set_device(rewriter: Rewriter, edit: SetDevice) -> None:
    module = rewriter.module
    mover = _Mover(rewriter, edit.to, _chosen(module, edit))
    colocation = mover.colocation
    before = colocation.homes()
    for group in colocation.groups:
        if group not in before:
            mover.move(group)
    after = colocation.homes()
    homes = {group: next(iter(seen)) if len(seen) == 1 else None for group, seen in after.items()}
    for group, home in homes.items():
        if after[group] != before[group] or not mover.chosen.isdisjoint(group.members):
            mover.follow(group, home)
    mover.settle_callees(homes)
    mover.placer.report()


class _Mover:
    def __init__(self, rewriter: Rewriter, to: str, chosen: set[Node]) -> None:
        self._rewriter, self._to, self.chosen = rewriter, _device(to, "to"), chosen
        self.placer = Placer(rewriter, to)
        self.colocation, self._kernels = Colocation(rewriter.module), Kernels(rewriter.module)

    def move(self, group: Group) -> None:
        """Move a whole group or none of it. A placed variable moves only if it was chosen."""
        if self.chosen.isdisjoint(group.members):
            return
        if any(n.device for n in group.owners) and self.chosen.isdisjoint(group.owners):
            self.follow(group, group.device)
            return
        for node in group.placeable:
            if self._kernels.can_run(node, self._to) is False:
                others = len(group.placeable) - 1
                tied = f", with {counted(others, 'colocated node')}" if others else ""
                self._rewriter.note(f"Kept{tied}: {why_not(node, self._to, False)}.", node)
                return
        self.placer.place(group.placeable, self._to)

    def follow(self, group: Group, home: Device | None) -> None:
        """Put a group on `home`, its resource's device. For None, clear the group's devices."""
        self.placer.place((node for node in group.placeable if node.device), home or Device())
        if home == self._to:
            self.placer.place(filter(self.chosen.__contains__, group.placeable), home)
        elif node := next((n for n in group.placeable if n in self.chosen), None):
            self._rewriter.note("Not moved: it must run where its variable or table is.", node)

    def settle_callees(self, homes: dict[Group, Device | None]) -> None:
        """Place the colocated nodes inside moved calls, which would inherit the call's device."""
        calls = self.colocation.calls

        def callees(nodes: list[Node]) -> list[Graph]:
            return [f for n in nodes if n.traits.call for f in calls.callees(n)]

        moved = [node for node in self.colocation.sites if node in self.placer.placed]
        functions = reachable(callees(moved), lambda function: callees(function.nodes))
        for group in self.colocation.groups:
            is_inside = len(group.members) > 1 and group.members[0].graph in functions
            if is_inside and (device := homes.get(group, group.device)):
                self.placer.place((n for n in group.placeable if not n.device), device)


def _chosen(module: Module, edit: SetDevice) -> set[Node]:
    chosen = [member for graph in module.graphs for member in graph.members]
    if edit.scope is not None:
        scope, names = edit.scope.rstrip("/"), [member.name for member in chosen]
        chosen = [member for member in chosen if f"{member.name}/".startswith(f"{scope}/")]
        if not chosen:
            scopes = dict.fromkeys(name.rpartition("/")[0] or name for name in names)
            message = f"No node is under the name scope {quote(edit.scope)}."
            raise Fault("nothing-to-edit", message, "scope", near=(scope, scopes))
    if edit.matching is not None:
        pattern, used = _device(edit.matching, "matching"), {member.device for member in chosen}
        matching = {name for name in used if (parse_device(name) or Device()).matches(pattern)}
        if not matching:
            known = quote_some(sorted(used - {""}), 5) or "none"
            holder = "The document" if edit.scope is None else "The scope"
            message = f"No device matches {quote(edit.matching)}. {holder} has {known}."
            raise Fault("nothing-to-edit", message, "matching")
        chosen = [member for member in chosen if member.device in matching]
    return set(chosen)


def _device(name: str, key: str) -> Device:
    if not (device := parse_device(name)):
        raise Fault("invalid-device", f"{quote(name)} is not a device. {HOW_TO_WRITE}", key)
    return device
