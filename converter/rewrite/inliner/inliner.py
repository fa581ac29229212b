"""Decides which calls can be inlined, and inlines them."""

import contextlib
import graphlib
from collections import defaultdict
from functools import cached_property

from graphdef_ir.converter.analysis.effects import Effects, written_in_place
from graphdef_ir.converter.analysis.pruning import Pruning, is_lowered
from graphdef_ir.converter.errors import TooLargeError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.calls import INTERFACE, CallGraph, call_site
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import topological_order
from graphdef_ir.converter.ir.traits import CALL_KINDS
from graphdef_ir.converter.rewrite.inliner.bodies import Body
from graphdef_ir.converter.rewrite.inliner.expansion import CallExpander
from graphdef_ir.converter.rewrite.inliner.marked_calls import COMPILED, MarkedCalls, is_compiled

MAX_COPIED_NODES = 1_000_000
# Each asks TensorFlow to keep the function whole.
_MARKS = ("_noinline", COMPILED, INTERFACE)
_CLUSTERS = ("_tpu_replicate", "_xla_compile_id", "_replication_info")


def is_call(node: Node) -> bool:
    return node.traits.call and CALL_KINDS.get(node.op, "call") == "call"


class Inliner:
    def __init__(self, module: Module, *, noinline: bool, is_careful: bool = False) -> None:
        """`noinline` inlines marked calls too. `is_careful` keeps those that would then differ."""
        self._module, self._noinline = module, noinline
        self._marked, self._is_careful = MarkedCalls(module), is_careful or not noinline
        self._calls, self._effects = CallGraph(module), Effects(module)
        self._pruning = Pruning(module, self._effects)
        self._written = written_in_place(module)
        self._bodies: dict[Function, dict[bool, Body]] = defaultdict(dict)
        self._copied = 0
        self.inlined: set[Node] = set()
        self.caveats: set[str] = set()
        self.kept: dict[Node, str] = {}
        """Why each of these calls stays."""
        self.callees = {graph: self._callees_in(graph) for graph in module.graphs}
        self._sizes = self._flat_sizes()

    def run(self, graph: Graph, chosen: set[Node] | None = None) -> int:
        """Inline the `chosen` calls, or else all calls, recursively. Return their number."""
        if not any(map(is_call, chosen or graph.nodes)):
            return 0
        order = topological_order(graph).members
        pending = [node for node in order if is_call(node) and (chosen is None or node in chosen)]
        self._reserve(pending, is_deep=chosen is None)
        expander, before = CallExpander(graph, self._effects), len(self.inlined)
        while pending:
            call = pending.pop()
            if call.is_erased:
                continue
            site = call_site(call)
            if site is None:
                self.kept[call] = "its function is missing or generic, or does not fit it"
            elif reason := self._reason_to_stay(call, site.callees[0], expander):
                self.kept[call] = reason
            else:
                if is_compiled(call, site.callees[0]):
                    self.caveats.add("Inlined what XLA was to compile. Last digits may differ.")
                is_lazy = is_lowered(call) and bool(self._pruning.prunes(call))
                copies = expander.expand(site, self._body(call, site.callees[0]), is_lazy=is_lazy)
                pending += filter(is_call, copies if chosen is None else ())
                self.inlined.add(call)
        if isinstance(graph, Function):
            self._bodies.pop(graph, None)
        return len(self.inlined) - before

    def _reason_to_stay(self, call: Node, function: Function, expander: CallExpander) -> str | None:
        if function not in self._sizes:
            return "it leads to a function that calls itself"
        if mark := self._mark(call, function):
            return f"it is marked `{mark}`. The option `noinline` inlines it all the same"
        if any(key in call.attrs for key in _CLUSTERS) or self._marked.needs_xla(call, function):
            return "only XLA can run its function"
        if self._is_careful and (reason := self._marked.reason_to_stay(call, function)):
            return reason
        if not self._pruning.can_inline(call, function):
            return "a branch in its function has an effect that would start or cease to run"
        body = self._body(call, function)
        if body.obstacle:
            return body.obstacle
        if not (body.has_plain_edges or isinstance(call.graph, Function)):
            return "its function reads an op that is not known. Define that op in `op_defs`"
        if call in expander.enclosed and any(node.traits.merge for node in body.sources):
            return "it lies in a v1 branch or loop, and its function merges its args"
        if function in self._sharing_written_constants:
            return "all calls of its function share a constant that an op overwrites"
        return None

    def _mark(self, call: Node, function: Function) -> str | None:
        for key in () if self._noinline else _MARKS:
            values = filter(None, (call.attrs.get(key), function.attrs.get(key)))
            if any(value.bool or value.string for value in values):
                return key
        return None

    @cached_property
    def _sharing_written_constants(self) -> set[Graph]:
        holders = {node.graph for node in self._written if node.traits.constant}
        return {g for g in holders if isinstance(g, Function) and len(self._calls.callers(g)) > 1}

    def _body(self, call: Node, function: Function) -> Body:
        bodies, is_pruned = self._bodies[function], bool(self._pruning.prunes(call))
        if is_pruned not in bodies:
            bodies[is_pruned] = Body(function, self._effects, is_pruned=is_pruned)
        return bodies[is_pruned]

    def _callees_in(self, graph: Graph) -> list[Function]:
        """Return the function of each call in `graph` that is not marked to stay."""
        return [f for node in graph.nodes if is_call(node) for f in self._unmarked_callees(node)]

    def _unmarked_callees(self, call: Node) -> list[Function]:
        return [f for f in self._calls.callees(call) if not self._mark(call, f)]

    def _flat_sizes(self) -> dict[Graph, int]:
        """Return each graph's size once inlined. One that leads to recursion is left out."""
        sorter, sizes = graphlib.TopologicalSorter[Graph](self.callees), dict[Graph, int]()
        with contextlib.suppress(graphlib.CycleError):
            sorter.prepare()
        while ready := sorter.get_ready():
            for graph in ready:
                size = len(graph.nodes) + sum(sizes[callee] for callee in self.callees[graph])
                sizes[graph] = min(size, MAX_COPIED_NODES + 1)
            sorter.done(*ready)
        return sizes

    def _reserve(self, calls: list[Node], *, is_deep: bool) -> None:
        for call in calls:
            for function in self._unmarked_callees(call):
                self._copied += self._sizes.get(function, 0) if is_deep else len(function.nodes)
            if self._copied > MAX_COPIED_NODES:
                message = (
                    f"Inlining {quote(call.id)}, with all that it calls, would bring the copied "
                    f"nodes to more than {MAX_COPIED_NODES:,}."
                )
                raise TooLargeError.of("too-many-nodes", message)
