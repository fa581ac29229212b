"""Runs every check on what is to be written."""

from graphdef_ir.converter.checks import hazards, references
from graphdef_ir.converter.checks.edges import EdgeChecker
from graphdef_ir.converter.checks.flow import check_flow
from graphdef_ir.converter.checks.interface import check_interface
from graphdef_ir.converter.checks.nodes import NodeChecker
from graphdef_ir.converter.findings import Findings
from graphdef_ir.converter.graph.calls import needed_functions
from graphdef_ir.converter.graph.references import (
    body_function_references,
    outside_function_references,
    outside_references,
)
from graphdef_ir.converter.graph.shapes import versions_of
from graphdef_ir.converter.graph.wiring import Wiring
from graphdef_ir.converter.ops.table import OpTable
from graphdef_ir.schemas.document import Document


def check(
    document: Document, ops: OpTable, wirings: list[Wiring], findings: Findings, *, partial: bool
) -> None:
    """`wirings` are the bodies that are written; `partial`, that their callees may not be."""
    versions = versions_of(document)
    hazards.warn_of_versions(versions, findings)
    _check_calls(document, ops, wirings, findings, partial)
    nodes = NodeChecker(versions.producer, findings)
    for wiring in wirings:
        ops_used = {node.op for node in wiring.body.nodes}
        edges = EdgeChecker(wiring)
        references.check_ids(wiring, findings)
        nodes.check(wiring, edges)
        check_interface(wiring, edges, findings)
        references.check_body_references(wiring, findings)
        check_flow(wiring, ops_used, findings)
        if not wiring.as_function:
            hazards.warn_of_internal_names(wiring, findings)
            hazards.warn_of_shared_storage(wiring, ops_used, findings)
            references.check_signature_types(document, wiring, findings)
    by_body = {id(wiring.body): wiring for wiring in wirings}
    for reference in outside_references(document):
        if id(reference.body) in by_body:
            references.check_node_reference(by_body[id(reference.body)], reference, findings)


def _check_calls(
    document: Document, ops: OpTable, wirings: list[Wiring], findings: Findings, partial: bool
) -> None:
    """Also marks the functions that nothing calls, where a fault is only a warning."""
    outside = list(outside_function_references(document))
    inside = [list(body_function_references(w.body, w.place, ops.functions)) for w in wirings]
    roots = [wiring.body for wiring in wirings if not wiring.as_function]
    if roots:
        every = [reference for listed in [outside, *inside] for reference in listed]
        needed = needed_functions(document, every, roots)
        for wiring in wirings:
            if wiring.as_function and wiring.place.function not in needed:
                wiring.place = wiring.place._replace(dormant=True)
    checker = references.CallChecker(document.functions, ops, findings, partial=partial)
    checker.check(outside, dormant=False)
    for wiring, listed in zip(wirings, inside, strict=True):
        checker.check(listed, dormant=wiring.place.dormant)
