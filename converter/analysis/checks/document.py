"""Runs every check on what is to be written."""

import functools

from graphdef_ir.converter.analysis.checks import hazards, references
from graphdef_ir.converter.analysis.checks.calls import PARTITIONED_CALLS
from graphdef_ir.converter.analysis.checks.context import context_of, loads_object_graph
from graphdef_ir.converter.analysis.checks.edges import EdgeChecker
from graphdef_ir.converter.analysis.checks.flow import check_flow
from graphdef_ir.converter.analysis.checks.generics import check_instances
from graphdef_ir.converter.analysis.checks.interface import (
    check_interface,
    check_interface_nodes,
    check_placeholders,
)
from graphdef_ir.converter.analysis.checks.nesting import check_nesting
from graphdef_ir.converter.analysis.checks.nodes import NodeChecker
from graphdef_ir.converter.analysis.checks.object_graph import check_loadable
from graphdef_ir.converter.findings import Findings
from graphdef_ir.converter.ir.attrs import Role
from graphdef_ir.converter.ir.ops.table import OpTable
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.shapes import versions_of
from graphdef_ir.converter.ir.traits import ARG_OPS, PLACEHOLDER_OPS, RESULT_OPS
from graphdef_ir.converter.serde.index.calls import needed_functions
from graphdef_ir.converter.serde.index.references import (
    Reference,
    body_function_references,
    outside_function_references,
    outside_references,
)
from graphdef_ir.converter.serde.index.symbol_table import SymbolTable, op_of
from graphdef_ir.schemas.document import Document


def check(
    document: Document,
    ops: OpTable,
    tables: list[SymbolTable],
    findings: Findings,
    *,
    partial: bool,
) -> None:
    """Run every check on a document, and add what they find to `findings`.

    `tables` are the bodies that are written; `partial`, that their callees may not be.
    """
    hazards.warn_of_versions(versions_of(document), findings)
    inside = [list(body_function_references(w.body, w.place, ops.functions)) for w in tables]
    _check_calls(document, ops, tables, inside, findings, partial)
    called = _directly_called(tables, inside)
    references.check_gradients(document, ops, findings)
    nodes = functools.cache(lambda context: NodeChecker(context, findings))
    for symbols in tables:
        context = context_of(
            document, in_function=symbols.as_function, called=symbols.place.function in called
        )
        ops_used = {node.op for node in symbols.body.nodes}
        edges = EdgeChecker(symbols)
        references.check_ids(symbols, findings)
        nodes(context).check(symbols, edges)
        check_interface(symbols, edges, context, findings)
        check_nesting(symbols, context, findings)
        references.check_body_references(symbols, findings)
        check_flow(symbols, ops_used, findings)
        if not symbols.as_function:
            hazards.warn_of_internal_names(symbols, findings)
            hazards.warn_of_shared_storage(symbols, ops_used, findings)
            references.check_signature_types(document, symbols, findings)
        elif not ops_used.isdisjoint((*ARG_OPS, *RESULT_OPS)):
            check_interface_nodes(symbols, findings)
        if symbols.as_function and not ops_used.isdisjoint(PLACEHOLDER_OPS):
            check_placeholders(symbols, findings)
    check_instances(document, tables, context_of(document, in_function=True), findings)
    if loads_object_graph(document):
        check_loadable(document, [symbols for symbols in tables if symbols.as_function], findings)
    by_body = {id(symbols.body): symbols for symbols in tables}
    for reference in outside_references(document):
        if id(reference.body) in by_body:
            references.check_node_reference(by_body[id(reference.body)], reference, findings)


def _directly_called(tables: list[SymbolTable], inside: list[list[Reference]]) -> set[str]:
    """The functions that the graph reaches through ops and PartitionedCalls alone."""
    callees: dict[str | None, list[str]] = {}
    for symbols, references_inside in zip(tables, inside, strict=True):
        callees[symbols.place.function if symbols.as_function else None] = [
            reference.id
            for reference in references_inside
            if reference.use is Role.CALL
            and op_of(symbols.members.get(reference.member or ""))
            in (reference.id, *PARTITIONED_CALLS)
        ]
    return reachable(callees.get(None, ()), lambda id: callees.get(id, ()))


def _check_calls(
    document: Document,
    ops: OpTable,
    tables: list[SymbolTable],
    inside: list[list[Reference]],
    findings: Findings,
    partial: bool,
) -> None:
    """Check each reference to a function, and mark the functions that nothing calls.

    A fault in such a function is only a warning.
    """
    outside = list(outside_function_references(document))
    roots = [symbols.body for symbols in tables if not symbols.as_function]
    if roots and not loads_object_graph(document):
        every = [reference for listed in [outside, *inside] for reference in listed]
        needed = needed_functions(document, every, roots)
        for symbols in tables:
            if symbols.as_function and symbols.place.function not in needed:
                symbols.place = symbols.place._replace(unreachable=True)
    checker = references.CallChecker(document.functions, ops, findings, partial=partial)
    checker.check(outside, unreachable=False)
    for symbols, listed in zip(tables, inside, strict=True):
        checker.check(listed, unreachable=symbols.place.unreachable)
