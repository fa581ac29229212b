"""Gives each unplaced node the device that its inputs agree on.

This is a dataflow analysis over colocation groups and the outputs of calls. Each goes from no
device to one device to `_NOWHERE`, so a loop settles after two rounds at most.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from graphdef_ir.converter.analysis.colocation import Colocation, Group
from graphdef_ir.converter.analysis.kernels import Kernels
from graphdef_ir.converter.ir.devices import Device, parse_device
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.passes.placement.placer import Placer, why_not
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.placement import PropagateDevices

_Cell = Group | Value
# It stands for an unplaced input as well as for a disagreement.
_NOWHERE = Device()


def propagate_devices(rewriter: Rewriter, _: PropagateDevices) -> None:
    placer, solver = Placer(rewriter), _Solver(rewriter.module)
    solver.solve()
    for group in solver.colocation.groups:
        if device := solver.found.get(group):
            for node in (node for node in group.placeable if not node.device):
                if solver.can_place(node, device):
                    placer.place([node], device)
    placer.report()
    for node, reason in solver.obstacles.items():
        rewriter.note(f"Left without a device: {reason}.", node)


class _Solver:
    def __init__(self, module: Module) -> None:
        self.colocation = Colocation(module)
        self.found: dict[_Cell, Device] = {}
        """A cell that depends only on constants has no entry, and does not affect its readers."""
        self.obstacles: dict[Node, str] = {}
        self._stated = {group: group.device for group in self.colocation.groups}
        self._module, self._kernels = module, Kernels(module)
        self._readers: dict[_Cell, list[_Cell]] = defaultdict(list)
        self._pending: list[tuple[_Cell, Device]] = []
        self._open = {
            function for function in module.functions if self._has_unknown_callers(function)
        }
        self._used = self._devices_used()

    def solve(self) -> None:
        for group in self.colocation.groups:
            self._connect(group, self._group_sources(group))
        for node in self.colocation.sites:
            for output in node.outputs:
                self._connect(output, self._output_sources(output))
        while self._pending:
            cell, device = self._pending.pop()
            old = self.found.get(cell)
            if old in (device, _NOWHERE):
                continue
            is_taken = old is None and device and self._accepts(cell, device)
            self.found[cell] = new = device if is_taken else _NOWHERE
            self._pending += [(reader, new) for reader in self._readers[cell]]
        self._used = self._devices_used()

    def can_place(self, node: Node, device: Device) -> bool:
        if not (can_run := self._kernels.can_run(node, device)):
            self.obstacles[node] = why_not(node, device, can_run)
            return False
        # A call's device would be merged into those that its functions have.
        callees = self.colocation.calls.callees(node) if node.traits.call else ()
        return not self._uses_another(callees, device)

    def _has_unknown_callers(self, function: Function) -> bool:
        callers = {site.node for site in self.colocation.callers[function]}
        return not callers or self.colocation.calls.has_other_users(function, callers)

    def _accepts(self, cell: _Cell, device: Device) -> bool:
        if isinstance(cell, Value) or self._stated[cell]:
            return True
        return all(self.can_place(node, device) for node in cell.placeable)

    def _connect(self, cell: _Cell, inputs: Iterable[Device | _Cell]) -> None:
        for given in inputs:
            if isinstance(given, Device):
                self._pending.append((cell, given))
            else:
                self._readers[given].append(cell)

    def _group_sources(self, group: Group) -> Iterator[Device | _Cell]:
        for value in group.borrowed:
            is_arg = isinstance(value.producer, Arg)
            yield from self._arg_sources(value.producer) if is_arg else [self._cell(value)]
        if (stated := self._stated[group]) != _NOWHERE or group.owners:
            yield stated or _NOWHERE
        elif not group.borrowed:
            for node in group.members:
                if node.traits.input or node.traits.optional_input or not node.has_plain_edges:
                    yield _NOWHERE
                # Every Switch of a loop reads one predicate, wherever its data lies.
                yield from (self._cell(v) for v in node.inputs if v.producer.op != "LoopCond")

    def _arg_sources(self, arg: Node) -> Iterator[Device | _Cell]:
        if arg.graph in self._open:
            yield _NOWHERE
        for site in self.colocation.callers[arg.graph]:
            # The functions of a placed call run on its device already.
            if (stated := self._stated[self.colocation.of[site.node]]) != _NOWHERE:
                yield stated or _NOWHERE
            if not stated or arg.output().dtype == "resource":
                yield from map(self._cell, self.colocation.passed(site, arg))

    def _output_sources(self, output: Value) -> Iterator[Device | _Cell]:
        """Yield the sources of a call's output: its callees' results, or else the call's group."""
        call = output.producer
        if output.dtype == "resource" or self._follows_results(call):
            yield from map(self._cell, self.colocation.returned(output))
        else:
            yield self.colocation.of[call]

    def _follows_results(self, call: Node) -> bool:
        """The results of a shared function may not tell where this call runs."""
        callees = self.colocation.sites[call].callees
        if self._uses_another(callees, self._stated[self.colocation.of[call]]):
            return True
        return not any(f in self._open or len(self.colocation.callers[f]) > 1 for f in callees)

    def _cell(self, value: Value) -> Device | _Cell:
        node = value.producer
        if node in self.colocation.sites:
            return value
        if node.op == "IdentityN" and value.dtype == "resource":
            return _NOWHERE
        return self.colocation.of.get(node, _NOWHERE)

    def _uses_another(self, callees: Iterable[Function], device: Device | None) -> bool:
        return any(used != device for callee in callees for used in self._used[callee])

    def _devices_used(self) -> dict[Graph, set[Device]]:
        """Return up to two of the devices that each function and its callees use."""
        used: dict[Graph, set[Device]] = defaultdict(set)
        pending: list[tuple[Graph, Device]] = [
            (function, device)
            for function in self._module.functions
            for node in function.nodes
            if (device := parse_device(node.device) or self.found.get(self.colocation.of[node]))
        ]
        while pending:
            graph, device = pending.pop()
            if isinstance(graph, Function) and device not in used[graph] and len(used[graph]) < 2:
                used[graph].add(device)
                pending += [(node.graph, device) for node in self.colocation.calls.callers(graph)]
        return used
