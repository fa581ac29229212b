"""Moves the nodes that only one branch of an If or a Case needs into that branch."""

from collections import defaultdict

from graphdef_ir.converter.analysis.effects import Effect, Effects, written_in_place
from graphdef_ir.converter.analysis.kernels import Kernels
from graphdef_ir.converter.analysis.ordering import is_check
from graphdef_ir.converter.analysis.seeds import sharing_a_sequence
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir.calls import (
    LOWERED,
    CallGraph,
    CallSite,
    call_site,
    remove_from_signature,
)
from graphdef_ir.converter.ir.devices import parse_device, portable
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import leaves_first
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.rewrite.dead_code import removing_orphans
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.placement import SinkIntoBranches

_BRANCHING = ("if", "case")


def sink_into_branches(rewriter: Rewriter, _: SinkIntoBranches) -> None:
    with removing_orphans(rewriter):
        _Sinker(rewriter).run()


class _Sinker:
    def __init__(self, rewriter: Rewriter) -> None:
        self._rewriter, module = rewriter, rewriter.module
        self._calls = CallGraph(module)
        self._calls.pin_library()
        self._effects, self._kernels = Effects(module), Kernels(module)
        members = (member for graph in module.graphs for member in graph.members)
        self._colocated = {
            n for node in members for o in node.colocations if o is not node for n in (node, o)
        }
        self._written = written_in_place(module)
        self._sharing = sharing_a_sequence(module)
        self._non_recursive = dict.fromkeys(leaves_first(module.functions, self._callees))

    def run(self) -> None:
        # Callees come first, so that a copy of a callee has been processed already.
        graphs = dict.fromkeys([*self._non_recursive, *self._rewriter.module.graphs])
        pending: list[Graph] = list(reversed(graphs))
        while pending:
            graph = pending.pop()
            if isinstance(graph, Function) and graph.is_generic:
                continue
            for site in filter(None, map(call_site, graph.nodes)):
                # Into a function that calls itself, nodes would sink for ever.
                is_finite = all(callee in self._non_recursive for callee in site.callees)
                can_sink = (
                    site.kind in _BRANCHING
                    and is_finite
                    and not self._would_split_random_sequence(site)
                )
                if can_sink and (plan := self._plan(site)):
                    pending += self._sink(site, plan)

    def _would_split_random_sequence(self, site: CallSite) -> bool:
        """Whether a branch would be copied, and so no longer share its random numbers."""
        shared = self._sharing.intersection(site.callees)
        return any(self._calls.has_other_users(branch, [site.node]) for branch in shared)

    def _callees(self, function: Function) -> list[Function]:
        return [callee for node in function.nodes for callee in self._calls.callees(node)]

    def _plan(self, site: CallSite) -> dict[Node, int]:
        """Return the nodes to move, last first, each with the index of its branch."""
        plan: dict[Node, int] = {}
        needed_by: dict[Node, set[int]] = defaultdict(set)
        unseen: dict[Node, int] = {}
        uses = [(value, _branches_reading(site, i)) for i, value in enumerate(site.operands)]
        while uses:
            value, branches = uses.pop()
            node = value.producer
            if node not in unseen:
                unseen[node] = sum(len(output.uses) for output in node.values.values())
            unseen[node] -= 1
            needed_by[node] |= branches
            if not unseen[node] and len(needed_by[node]) == 1 and self._may_move(node, site.node):
                [plan[node]] = needed_by[node]
                uses += [(given, needed_by[node]) for given in node.inputs]
        return plan

    def _may_move(self, node: Node, holder: Node) -> bool:
        is_ordered = node.control_inputs or node.control_outputs
        if (
            type(node) is not Node
            or is_ordered
            or node in self._colocated
            or not node.has_plain_edges
        ):
            return False
        if node in self._written or any(value.producer in self._written for value in node.inputs):
            return False
        edges = (*node.inputs, *node.outputs)
        return self._is_pure(node) and all(map(_is_data, edges)) and self._device_fits(node, holder)

    def _is_pure(self, node: Node) -> bool:
        # TensorFlow finds the parts of a TPU computation by looking at the outer graph.
        if is_check(node) or "TPU" in node.op or "_tpu_replicate" in node.attrs:
            return False
        if node.traits.call:
            site = call_site(node)
            # A chain of conds would end up nested as deep as it is long.
            if site is None or site.kind in _BRANCHING or node.ports is None:
                return False
            return not node.ports.definition.is_stateful and self._effects.of(node) is Effect.NONE
        return node.traits.pure and not node.attrs.functions

    def _device_fits(self, node: Node, holder: Node) -> bool:
        """Whether the node may run on the device that it would get inside a branch."""
        own, outer = parse_device(node.device), parse_device(holder.device)
        if own is None or outer is None:
            return False
        if not own:
            return bool(self._kernels.can_run(node, outer))
        # Unless TensorFlow lowers a cond, all of it runs on one device.
        return own == outer or (bool(holder.attr(LOWERED)) and not outer)

    def _sink(self, site: CallSite, plan: dict[Node, int]) -> list[Function]:
        """Move the nodes of `plan`, and return the branches that gained nodes."""
        site = self._private(site)
        holder, operands = site.node, site.operands
        moved = {index: value for index, value in enumerate(operands) if value.producer in plan}
        positions = {value: index for index, value in enumerate(operands)}
        for value in (v for node in reversed(plan) for v in node.inputs if v.producer not in plan):
            if value not in positions:
                positions[value] = len(operands)
                operands.append(value)
                for callee in site.callees:
                    callee.add_arg(value.producer.id, value.dtype)
        holder.set_inputs([*holder.inputs[:1], *operands])
        by_branch: dict[Function, list[Node]] = defaultdict(list)
        for node in reversed(plan):
            by_branch[site.callees[plan[node]]].append(node)
        copies: dict[Node, Node] = {}
        for branch, nodes in by_branch.items():
            copies |= self._copy(nodes, branch, positions, moved)
            message = f"Moved {counted(len(nodes), 'node')} into the branch {quote(branch.id)}."
            self._rewriter.note(message, holder)
        remove_from_signature([site], moved.keys(), ())
        holder.graph.erase(plan)
        for node, copy in copies.items():
            # The arg that stood for a node often had its id.
            if node.id not in copy.graph.by_id and node.id not in copy.graph.missing:
                copy.graph.set_id(copy, node.id)
        return list(by_branch)

    def _copy(
        self,
        nodes: list[Node],
        branch: Function,
        positions: dict[Value, int],
        moved: dict[int, Value],
    ) -> dict[Node, Node]:
        inside = set(nodes)
        outer = (value for node in nodes for value in node.inputs if value.producer not in inside)
        values = {value: branch.args[positions[value]].output() for value in outer}
        copies = branch.clone(nodes, values, before=branch.args[0])
        for copy in copies.values():
            copy.device = portable(copy.device)
            self._calls.note(copy)
        for index, value in moved.items():
            if value.producer in inside:
                arg, heir = branch.args[index], values[value]
                arg.output().replace_all_uses_with(heir)
                for waiting in list(arg.control_outputs):
                    waiting.add_control_inputs([heir.producer])
                arg.replacement = heir.producer
                if arg in self._colocated:
                    self._colocated.add(heir.producer)
        return copies

    def _private(self, site: CallSite) -> CallSite:
        private = self._calls.make_private(site)
        for old, new in zip(site.callees, private.callees, strict=True):
            self._non_recursive[new] = None
            for marked in (self._colocated, self._written) if new is not old else ():
                twins = zip(old.members, new.members, strict=True)
                marked.update([twin for member, twin in twins if member in marked])
        return private


def _branches_reading(site: CallSite, index: int) -> set[int]:
    args = (callee.args[index] for callee in site.callees)
    return {position for position, arg in enumerate(args) if arg.successors}


def _is_data(value: Value) -> bool:
    """Whether `value` can be an arg. A ref would be read later, and a handle lose its shape."""
    return value.dtype not in (None, "resource", "variant") and not dtypes.is_ref(value.dtype or "")
