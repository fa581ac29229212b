"""Finds the writes to variables and tables that the outputs wait for, and refuses or drops them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.analysis.scalars import data_ancestors
from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import MAX_LISTED, quote
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.pipelines.freeze.handles import Flows, Resource, refusal, resource_of
from graphdef_ir.converter.pipelines.freeze.tables import is_fill
from graphdef_ir.converter.pipelines.freeze.variables import READS
from graphdef_ir.converter.rewrite.builder import Builder
from graphdef_ir.converter.rewrite.dead_code import become_no_op
from graphdef_ir.converter.rewrite.rewriter import Rewriter, needs_ref

_TABLE_WRITES = ("LookupTableInsert", "LookupTableInsertV2", "LookupTableRemoveV2")


class Accesses(NamedTuple):
    """The nodes that use one variable or table."""

    handle: Node
    writers: list[Node]
    readers: list[Node]
    strangers: list[Node]
    """The nodes that take the variable's handle, and are not known to read or to write it."""


def find_accesses(rewriter: Rewriter, flows: Flows, handles: list[Node]) -> list[Accesses]:
    module, found = rewriter.module, dict[Resource, Accesses]()
    effects, calls = Effects(module), module.analysis(CallGraph, module)
    for handle in handles:
        own = found.setdefault(resource_of(handle), Accesses(handle, [], [], []))
        is_ref = dtypes.is_ref(handle.output().dtype or "")
        for node, position in flows.uses(handle):
            if not handle.traits.variable:
                inside = map(effects.of_function, calls.callees(node))
                is_write = _writes_table(node) or Effect.WRITES in inside
                (own.writers if is_write else own.readers).append(node)
            elif node.op in READS:
                own.readers.append(node)
            elif is_ref and not needs_ref(node, position):
                own.readers.extend(reachable([node], _sharing_its_buffer))
            elif node.traits.writes_state and node.ports and not node.attrs.functions:
                own.writers.append(node)
            else:
                own.strangers.append(node)
    return list(found.values())


def only_advances(own: Accesses) -> bool:
    """Whether the variable is read only to compute its own next value, as an unused seed is."""
    if own.strangers or {writer.op for writer in own.writers} != {"AssignVariableOp"}:
        return False
    written = [value.producer for writer in own.writers for value in writer.inputs[1:]]
    sources, readers = data_ancestors(written, "ReadVariableOp"), set(own.readers)
    is_closed = {node for node in sources if not node.traits.pure} <= readers
    later = reachable(readers, lambda node: node.consumers)
    is_unseen = later <= sources.union(readers, own.writers)
    return is_closed and is_unseen and not readers.isdisjoint(sources)


def refuse_writes(accesses: list[Accesses], advice: str) -> None:
    errors = (_needed(writer, own.handle, advice) for own in accesses for writer in own.writers)
    if found := [error.diagnostics[0] for error in errors]:
        raise InvalidError(found[:MAX_LISTED], len(found))


def refuse_strangers(accesses: list[Accesses]) -> None:
    for own in accesses:
        for node in own.strangers:
            message = (
                f"{quote(node.label)} ({node.op}) takes the variable {quote(own.handle.id)} "
                "itself, and has no form that takes a constant."
            )
            raise refusal(node, message)


def drop_writes(
    rewriter: Rewriter, flows: Flows, accesses: list[Accesses], tidy: Callable[[], None]
) -> None:
    """Drop the writes. Refuse if a reader sees one, once `tidy` has removed what they needed."""
    witnesses: list[tuple[Node, str, InvalidError]] = []
    writers = {writer: own.handle for own in accesses for writer in own.writers}
    for own in (own for own in accesses if own.writers):
        later = _nodes_after(own.writers, flows)
        for reader in sorted(later.keys() & own.readers, key=lambda node: node.id):
            remark = f"It cannot be dropped, since {quote(reader.label)} reads what it wrote."
            witnesses.append((reader, reader.op, _needed(later[reader], own.handle, remark)))
    enclosed = {n for graph in {w.graph for w in writers} for n in Contexts(graph).enclosed}
    for writer, handle in writers.items():
        rewriter.note(f"Dropped this write to {quote(handle.id)}.", writer)
        for value in (value for value in writer.outputs if value.uses):
            stand_in = Builder(writer, after=[writer]).Const(dtype=dtypes.base(value.dtype or ""))
            value.replace_all_uses_with(stand_in)
            remark = "It cannot be dropped, since its result is read."
            witnesses.append((stand_in.producer, "Const", _needed(writer, handle, remark)))
    for writer in writers:
        if writer not in enclosed:
            writer.set_inputs(())
        become_no_op(writer)
    tidy()
    graphs = set(rewriter.module.graphs)
    for node, op, error in witnesses:
        if not node.is_erased and node.graph in graphs and node.op == op:
            raise error


def _writes_table(node: Node) -> bool:
    return (node.traits.initializes_table or node.op in _TABLE_WRITES) and not is_fill(node)


def _sharing_its_buffer(node: Node) -> list[Node]:
    """Return the readers of a forwarded ref variable, which see later writes to it too."""
    return node.consumers if node.traits.pass_through or node.traits.v1_control_flow else []


def _nodes_after(writers: list[Node], flows: Flows) -> dict[Node, Node]:
    """Map each node that may run after one of `writers` to that writer."""
    found: dict[Node, Node] = {}

    def inside(node: Node) -> list[Node]:
        site = flows.sites.get(node)
        return [member for callee in site.callees for member in callee.nodes] if site else []

    def first_after(node: Node) -> Iterator[Node]:
        yield from node.successors
        while site := flows.site_of.get(node.graph):
            node = site.node
            yield from node.successors
            yield from inside(node) if site.kind == "while" else ()

    def next_after(node: Node) -> list[Node]:
        return [] if node in found else [*node.successors, *inside(node)]

    for writer in writers:
        later = reachable(first_after(writer), next_after)
        found.update(dict.fromkeys(later.difference(found), writer))
    return found


def _needed(writer: Node, handle: Node, remark: str) -> InvalidError:
    message = f"The outputs need {quote(writer.label)} ({writer.op}), which writes to"
    return refusal(writer, f"{message} {quote(handle.id)}. {remark}", "writes-variable")
