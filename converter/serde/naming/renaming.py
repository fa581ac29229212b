"""Turns ids into names, in every reference. After this, a document is only fit to be written."""

from collections.abc import Set

from graphdef_ir.converter.findings import Findings, Place, quote
from graphdef_ir.converter.ir.names import names_in
from graphdef_ir.converter.serde.index.opaque import opaque_attrs, opaque_container_bytes
from graphdef_ir.converter.serde.index.references import function_references, node_references
from graphdef_ir.converter.serde.index.symbol_table import SymbolTable
from graphdef_ir.converter.serde.naming.resources import keep_resource_identity
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.graph import Function


def follow_renames(document: Document, tables: list[SymbolTable], findings: Findings) -> None:
    """Point every reference to a renamed node or function at its new name.

    `document` holds just the bodies of `tables`, whose members have their final names.
    """
    functions = [w.body for w in tables if w.as_function and isinstance(w.body, Function)]
    function_names = {function.id: function.name for function in reversed(functions)}
    function_names = {old: name for old, name in function_names.items() if old != name}
    node_names = {
        id(symbols.body): {old: m.name for old, m in symbols.members.items() if old != m.name}
        for symbols in tables
    }
    if not function_names and not any(node_names.values()):
        return
    for symbols in tables:
        keep_resource_identity(symbols, in_saved_model=document.meta_graph is not None)
    _refuse_opaque_names(document, tables, node_names, function_names, findings)

    # Both lists come first: debug info finds a function's nodes by the function's id.
    nodes = list(node_references(document)) if any(node_names.values()) else []
    calls = list(function_references(document)) if function_names else []
    for reference in nodes:
        name = node_names.get(id(reference.body), {}).get(reference.id)
        if name is not None:
            reference.point_at(name)
    for reference in calls:
        if reference.id in function_names:
            reference.point_at(function_names[reference.id])


def _refuse_opaque_names(
    document: Document,
    tables: list[SymbolTable],
    node_names: dict[int, dict[str, str]],
    function_names: dict[str, str],
    findings: Findings,
) -> None:
    renamed = function_names.keys() | node_names.get(id(document.graph), {}).keys()
    suspects: list[tuple[bytes, Place, Set[str]]]
    suspects = [(data, place, renamed) for data, place in opaque_container_bytes(document)]
    for symbols in tables if function_names else ():
        suspects += [(data, place, function_names.keys()) for data, place in opaque_attrs(symbols)]
    for data, place, names in suspects:
        for name in sorted(name for name in names_in(data) if name in names):
            findings.error(
                "rename-blocked",
                place,
                f"{quote(name)} is renamed, but that name occurs in these bytes, which cannot be "
                "understood and so cannot follow. Keep the name, or delete them.",
            )
