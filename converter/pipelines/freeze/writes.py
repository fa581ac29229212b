"""Finds the writes to variables and tables that the outputs wait for, and refuses or drops them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.analysis.scalars import data_ancestors
from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import MAX_LISTED, quote
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable, topological_order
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
    for handle, writer, reader in _reads_after_writes(accesses, flows):
        remark = f"It cannot be dropped, since {quote(reader.label)} reads what it wrote."
        witnesses.append((reader, reader.op, _needed(writer, handle, remark)))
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


def _reads_after_writes(
    accesses: list[Accesses], flows: Flows
) -> Iterator[tuple[Node, Node, Node]]:
    """Yield each reader that may run after a write to its resource: handle, writer and reader."""
    watched = [own for own in accesses if own.writers and own.readers]
    before = _writers_before([writer for own in watched for writer in own.writers], flows)
    first = 0
    for own in watched:
        for reader in sorted(set(own.readers), key=lambda node: node.id):
            if bits := (before.get(reader, 0) >> first) % (1 << len(own.writers)):
                yield own.handle, own.writers[(bits & -bits).bit_length() - 1], reader
        first += len(own.writers)


def _writers_before(writers: list[Node], flows: Flows) -> dict[Node, int]:
    """Map each node to a bit set of the `writers` that may run before it. One walk serves all."""
    own: dict[Node, int] = defaultdict(int)
    for index, writer in enumerate(writers):
        own[writer] |= 1 << index
        node = writer
        while site := flows.site_of.get(node.graph):
            node = site.node
            own[node] |= 1 << index
    # `site_of` lists each function after its caller.
    graphs = dict.fromkeys([flows.graph, *flows.site_of]) if writers else {}
    order = [node for graph in graphs for node in topological_order(graph).members]
    before: dict[Node, int] = defaultdict(int)
    is_settled = False
    while not is_settled:  # A v1 loop takes a further round.
        is_settled = True
        for node in order:
            bits = before[node]
            for other in node.predecessors:
                bits |= before[other] | own.get(other, 0)
            if site := flows.site_of.get(node.graph):
                bits |= before[site.node] | (own.get(site.node, 0) if site.kind == "while" else 0)
            is_settled &= bits == before[node]
            before[node] = bits
    return before


def _needed(writer: Node, handle: Node, remark: str) -> InvalidError:
    message = f"The outputs need {quote(writer.label)} ({writer.op}), which writes to"
    return refusal(writer, f"{message} {quote(handle.id)}. {remark}", "writes-variable")
