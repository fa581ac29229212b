"""The groups of nodes that must share a device, and how tensors pass into and out of functions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from graphdef_ir.converter.ir.calls import CallGraph, CallSite, call_site
from graphdef_ir.converter.ir.devices import Device, parse_device
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Arg, Missing
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.traits import ANONYMOUS_NAME
from graphdef_ir.converter.ir.values import dtypes

_DATASET = re.compile(r"Dataset(V\d+)?$")


@dataclass(eq=False)
class Group:
    members: list[Node]
    owners: list[Node] = field(default_factory=list)
    """Those that make a resource or a ref, such as variables. Their device overrules the rest."""
    borrowed: list[Value] = field(default_factory=list)
    """Args of a function, and resources that a call returns. They lie where they came from."""

    @property
    def device(self) -> Device | None:
        """What its members ask for, which may be nothing. None if they contradict each other."""
        found: Device | None = Device()
        for name in {n.device for n in self.owners if n.device} or {n.device for n in self.members}:
            device = parse_device(name)
            found = None if found is None or device is None else found.merged(device)
        return found

    @property
    def placeable(self) -> list[Node]:
        """The members that can have a device, which a function's args and results cannot."""
        return [
            node
            for node in self.members
            if type(node) is Node or not (isinstance(node.graph, Function) or type(node) is Missing)
        ]


class Colocation:
    """The groups of nodes that must share a device. Valid while only devices change."""

    def __init__(self, module: Module) -> None:
        self.calls = CallGraph(module)
        self.calls.pin_library()
        members = [member for graph in module.graphs for member in graph.members]
        self.sites = {node: site for node in members if (site := call_site(node))}
        self.callers: dict[Graph, list[CallSite]] = defaultdict(list)
        """The calls of each function that can be seen."""
        for site in self.sites.values():
            for callee in dict.fromkeys(site.callees):
                self.callers[callee].append(site)
        self._positions: dict[Node, int] = {
            arg: index for function in module.functions for index, arg in enumerate(function.args)
        }
        self.of: dict[Node, Group] = {}
        for node in members:
            for other in _tied_to(node):
                self._join(node, other)
        for first, *others in _sharing_storage(module):
            for other in others:
                self._join(first, other)
        for node in members:
            group = self._group(node)
            if node in self._positions:
                group.borrowed.append(node.output())
            elif _owns(node):
                group.owners.append(node)
            if not _only_hands_on(node):
                group.borrowed += filter(_is_handed_on, node.inputs)
        self.groups = [*dict.fromkeys(self.of[node] for node in members)]

    def passed(self, site: CallSite, arg: Node) -> list[Value]:
        """What a call gives for an arg. A loop also gives what its body returns."""
        index = self._positions[arg]
        operand = site.node.inputs[site.first_operand + index]
        again = site.callees[1].results[index : index + 1] if site.kind == "while" else []
        return [operand, *(result.inputs[0] for result in again)]

    def returned(self, output: Value) -> list[Value]:
        """What stands behind an output of a call. A loop may not run at all."""
        site = self.sites[output.producer]
        if site.kind == "while":
            return [callee.args[output.port].output() for callee in site.returning]
        return [callee.results[output.port].inputs[0] for callee in site.returning]

    def homes(self) -> dict[Group, set[Device | None]]:
        """For each group that borrows a resource, the devices on which it is seen to lie."""
        followers: dict[Group | Value, list[Group | Value]] = defaultdict(list)
        pending = [(v, g) for g in self.groups for v in g.borrowed if v.dtype == "resource"]
        edges: list[tuple[Value, Group | Value]] = [*pending]
        while edges:
            value, follower = edges.pop()
            if value not in followers and (sources := self._sources(value)) is not None:
                edges += [(source, value) for source in sources]
            elif value not in followers and value.producer in self.of:
                followers[self.of[value.producer]].append(value)
            followers[value].append(follower)
        found: dict[Group | Value, set[Device | None]] = defaultdict(set)
        spreading: list[tuple[Group | Value, Device | None]]
        spreading = [(group, group.device) for group in self.groups if group.owners]
        while spreading:
            item, device = spreading.pop()
            if device not in found[item]:
                found[item].add(device)
                spreading += [(follower, device) for follower in followers[item]]
        return {group: found[group] for _, group in pending if found[group] and not group.owners}

    def _sources(self, value: Value) -> list[Value] | None:
        """None unless the value is only handed on."""
        node = value.producer
        if node in self._positions:
            return [given for site in self.callers[node.graph] for given in self.passed(site, node)]
        if node in self.sites:
            return self.returned(value)
        return node.inputs[value.port : value.port + 1] if _is_handed_on(value) else None

    def _group(self, node: Node) -> Group:
        if node not in self.of:
            self.of[node] = Group([node])
        return self.of[node]

    def _join(self, node: Node, other: Node) -> None:
        small, large = sorted(map(self._group, (node, other)), key=lambda g: len(g.members))
        if small is not large:
            large.members += small.members
            self.of.update(dict.fromkeys(small.members, large))


def _sharing_storage(module: Module) -> Iterable[list[Node]]:
    """A `shared_name` means one variable or table only on one device."""
    found: dict[object, list[Node]] = defaultdict(list)
    for node in module.graph.nodes if module.graph else ():
        name = node.attr("shared_name") if node.traits.variable or node.traits.table else None
        if name and name != ANONYMOUS_NAME:
            found[repr((node.op, name, node.attr("container"))), parse_device(node.device)].append(
                node
            )
    return found.values()


def _tied_to(node: Node) -> Iterator[Node]:
    yield from node.colocations
    if _DATASET.search(node.op):
        yield from (v.producer for v in node.inputs if _DATASET.search(v.producer.op))
    if _only_hands_on(node):
        return
    wanted = (node.ports and node.ports.input_types) or ()
    for index, value in enumerate(node.inputs):
        source = value.producer
        is_resource = value.dtype == "resource" and not _is_handed_on(value)
        is_ref = index < len(wanted) and dtypes.is_ref(wanted[index] or "")
        # TensorFlow moves these two to their Merge, whatever device they ask for.
        is_loop = node.traits.merge and (source.traits.enter or source.traits.next_iteration)
        if is_resource or is_ref or is_loop:
            yield source


def _only_hands_on(node: Node) -> bool:
    """Whether it may take resources from any device."""
    return node.traits.call or node.op == "IdentityN" or bool(node.attrs.functions)


def _is_handed_on(value: Value) -> bool:
    node = value.producer
    return (node.traits.call or node.op == "IdentityN") and value.dtype == "resource"


def _owns(node: Node) -> bool:
    dtype = node.output_type(0) or ""
    is_state = dtype == "resource" or dtypes.is_ref(dtype)
    return is_state and (isinstance(node, Arg) or not (node.inputs or node.traits.call))
