"""Finds the handles of variables and tables, and follows them to their uses."""

from collections.abc import Iterator
from typing import NamedTuple

from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.errors import InvalidError, TooLargeError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.calls import CallGraph, CallSite, call_site
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Anchor, Result
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.ops.resources import identity_attr
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.traits import ANONYMOUS_NAME
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.rewrite.inliner.inliner import MAX_COPIED_NODES
from graphdef_ir.converter.rewrite.rewriter import needs_ref
from graphdef_ir.schemas.values import AttrValue

RESOURCE = "_frozen_resource"
"""Marks a handle until it is frozen. Unlike a name, an attr outlasts renaming and inlining."""


class Resource(NamedTuple):
    """The identity of a variable or table, which all its handles share."""

    op: str
    container: str
    name: str


class Use(NamedTuple):
    node: Node
    position: int


def refusal(node: Node, message: str, code: str = "cannot-freeze") -> InvalidError:
    function = node.graph.id if isinstance(node.graph, Function) else None
    return InvalidError.of(code, message, function=function, node=node.label)


def is_anonymous_table(node: Node) -> bool:
    return node.op.startswith("Anonymous") and "HashTable" in node.op


def mark_handles(module: Module) -> None:
    meta = module.shell.meta_graph
    names_are_shared = bool(meta and meta.object_graph)
    for graph in module.graphs:
        for node in graph.nodes:
            if node.traits.variable or node.traits.table or is_anonymous_table(node):
                name = node.attr("shared_name")
                if not (name and isinstance(name, str)) or name == ANONYMOUS_NAME:
                    is_shared = names_are_shared or identity_attr(node.op, node.attrs)
                    is_own = isinstance(graph, Function) and not is_shared
                    name = f"{graph.name}/{node.name}" if is_own else node.name
                parts = [node.op.removesuffix("V2"), str(node.attr("container") or ""), name]
                node.update_attrs({RESOURCE: AttrValue(strings=parts)})


def resource_of(handle: Node) -> Resource:
    return Resource(*handle.attr(RESOURCE))


def is_handle(node: Node) -> bool:
    is_source = node.traits.variable or node.traits.table or is_anonymous_table(node)
    return is_source and RESOURCE in node.attrs


def handed_on(node: Node, position: int) -> list[Value]:
    """Return the outputs that forward the handle at input `position`. Calls are not entered."""
    traits = node.traits
    if dtypes.is_ref(node.inputs[position].dtype or ""):
        passes = needs_ref(node, position) and (traits.v1_control_flow or node.op == "RefIdentity")
    else:
        passes = traits.v1_control_flow or traits.pass_through or node.op == "Snapshot"
    if not passes or (position and not (traits.merge or node.op == "IdentityN")):
        return []
    return node.outputs if traits.switch else [node.output(0 if traits.merge else position)]


def constant_text(value: Value) -> str | None:
    """Return the string that a constant holds, such as a path."""
    held = behind_identities(value).constant
    is_text = held and held.record.dtype == "string" and held.size == 1
    return held.numpy().item().decode(errors="replace") if held and is_text else None


class Flows:
    """Follows handles through the graph and into the functions that it runs.

    Each function that a handle reaches gets one caller, since two may give it different variables.
    """

    def __init__(self, module: Module, graph: Graph) -> None:
        self.graph = graph
        self.sites: dict[Node, CallSite] = {}
        self.site_of: dict[Graph, CallSite] = {}
        self.handles: list[Node] = []
        self._ports: dict[Node, int] = {}
        calls, copied = CallGraph(module), 0
        holders = calls.reaching(is_handle)
        pending: list[tuple[Graph, frozenset[Function]]] = [(graph, frozenset())]
        while pending:
            body, running = pending.pop()
            for node in body.nodes:
                if is_handle(node):
                    self.handles.append(node)
                elif (site := call_site(node)) and _has_state(site, holders):
                    if not running.isdisjoint(site.callees):
                        message = (
                            f"{quote(node.id)} hands a resource to a function that calls itself."
                        )
                        raise refusal(node, message)
                    copied += sum(len(callee.nodes) for callee in site.callees)
                    if copied > MAX_COPIED_NODES:
                        message = f"Freezing would copy more than {MAX_COPIED_NODES:,} nodes."
                        raise TooLargeError.of("too-many-nodes", message)
                    own = self._enter(calls.make_private(site))
                    pending += [(callee, running.union(site.callees)) for callee in own.callees]
                elif node.attrs.functions and not holders.isdisjoint(calls.callees(node)):
                    message = (
                        f"The function of {quote(node.id)}, a {node.op}, holds a variable or a "
                        "table. Only those of calls, If, Case and While can be frozen."
                    )
                    raise refusal(node, message)

    def values(self, handle: Node) -> set[Value]:
        """Return every value that may be this handle."""
        return reachable([handle.output()], self._next)

    def uses(self, handle: Node) -> list[Use]:
        """Return the uses that do more than forward the handle, in a deterministic order."""
        found = [
            Use(node, position)
            for value in self.values(handle)
            for node, position in value.uses
            if not (isinstance(node, Anchor) or self._after(node, position))
        ]
        return sorted(found, key=lambda use: (use.node.graph.name, use.node.id, use.position))

    def _enter(self, site: CallSite) -> CallSite:
        self.sites[site.node] = site
        self.site_of |= dict.fromkeys(site.callees, site)
        for callee in site.returning:
            self._ports |= {result: port for port, result in enumerate(callee.results)}
        return site

    def _next(self, value: Value) -> Iterator[Value]:
        return (after for use in value.uses for after in self._after(*use))

    def _after(self, node: Node, position: int) -> list[Value]:
        if isinstance(node, Result) and node in self._ports:
            site, port = self.site_of[node.graph], self._ports[node]
            again = site.callees if site.kind == "while" else ()
            return [site.node.output(port), *(callee.args[port].output() for callee in again)]
        if node in self.sites and node.inputs[position].dtype == "resource":
            site = self.sites[node]
            port = position - site.first_operand
            unchanged = [node.output(port)] if site.kind == "while" else []
            return [*unchanged, *(c.args[port].output() for c in site.callees if port >= 0)]
        return handed_on(node, position)


def _has_state(site: CallSite, holders: set[Graph]) -> bool:
    takes_handle = any(value.dtype == "resource" for value in site.operands)
    return takes_handle or not holders.isdisjoint(site.callees)
