"""The whole way out: fill in, check, name, write."""

import heapq
from typing import NamedTuple

from msgspec.structs import replace

from graphdef_ir.converter.analysis.checks.document import check
from graphdef_ir.converter.analysis.shape_findings import report_shape_faults
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.errors import InvalidError, TooLargeError
from graphdef_ir.converter.findings import MAX_LISTED, Findings, quote
from graphdef_ir.converter.ir.ops.table import OpTable
from graphdef_ir.converter.ir.values.attrs import AttrWriter
from graphdef_ir.converter.ir.values.tensors import Weights
from graphdef_ir.converter.protos import wire
from graphdef_ir.converter.protos.writing import encode_model
from graphdef_ir.converter.serde.containers.loaders import warn_if_loaders_differ
from graphdef_ir.converter.serde.containers.meta_graphs import write_meta_graph, write_saved_model
from graphdef_ir.converter.serde.exporting.functions import FunctionWriter
from graphdef_ir.converter.serde.exporting.graphs import write_graph
from graphdef_ir.converter.serde.exporting.nodes import NodeWriter
from graphdef_ir.converter.serde.exporting.selection import Selection as Target
from graphdef_ir.converter.serde.exporting.selection import select_bodies as choose_target
from graphdef_ir.converter.serde.exporting.slots import warn_of_missing_slots
from graphdef_ir.converter.serde.index.inference import fill_in
from graphdef_ir.converter.serde.index.spelling import OutputNames, spell_edges
from graphdef_ir.converter.serde.index.symbol_table import SymbolTable
from graphdef_ir.converter.serde.naming.planning import Change, plan_names
from graphdef_ir.converter.serde.naming.renaming import follow_renames
from graphdef_ir.converter.serde.naming.results import Restored, restore_names
from graphdef_ir.converter.serde.to_core import to_core
from graphdef_ir.converter.targets.tfjs.target import TfjsFindings, encode_tfjs, kind_for_tfjs
from graphdef_ir.schemas.diagnostics import Rename
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.graph import Function, Graph, Result
from graphdef_ir.schemas.options import Encoding, Kind, Names, Retvals, ShapeChecks

MAX_MESSAGE_BYTES = 2**31 - 1


class ExportOptions(NamedTuple):
    kind: Kind | None
    function: str | None
    encoding: Encoding
    names: Names
    retvals: Retvals
    force: bool
    fail_on_warnings: bool
    shapes: ShapeChecks
    max_diagnostics: int = MAX_LISTED
    float16: bool = False


class Outcome(NamedTuple):
    model: bytes | None
    """None if the findings forbid it."""
    kind: Kind
    renames: list[Rename]
    findings: Findings


def export_document(document: Document, options: ExportOptions, weights: Weights) -> Outcome:
    """Mutates `document`."""
    is_tfjs = options.encoding == "tfjs"
    if options.float16 and not is_tfjs:
        raise InvalidError.of("invalid-option", "`float16` is for encoding=tfjs.")
    findings = (TfjsFindings if is_tfjs else Findings)(listed=options.max_diagnostics)
    kind = kind_for_tfjs(options.kind) if is_tfjs else options.kind or document.kind
    ops = OpTable(document, findings)
    target = choose_target(document, ops, kind, options.function, findings)
    warn_if_loaders_differ(document, findings)
    fill_in(target.every)
    check(document, ops, target.written, findings, partial=kind == "function_def")
    for symbols in target.written:
        warn_of_missing_slots(symbols, findings)
    if options.shapes in ("warn", "error"):
        _check_shapes(document, target, findings, as_errors=options.shapes == "error")

    restored = Restored(set(), [])
    if options.retvals == "restore_names":
        target, restored = _restore_names(document, target)
    renames = restored.renames + _give_names(document, target, restored, options.names, findings)

    # Writing goes on after errors, since only it finds the values that cannot be written.
    pieces = _write(document, target, kind, AttrWriter(weights), findings)
    _enforce_size(pieces, target, weights)
    if findings.unwritable or (findings.errors and not options.force):
        return Outcome(None, kind, renames, findings)
    if is_tfjs:
        model = encode_tfjs(b"".join(pieces), findings, float16=options.float16)
    else:
        model = encode_model(b"".join(pieces), kind, options.encoding, findings)
    # Only now, since the encoding may add to the findings.
    is_refused = findings.unwritable or (findings.errors and not options.force)
    is_refused = is_refused or (options.fail_on_warnings and findings.warnings > 0)
    return Outcome(None if is_refused else model, kind, renames, findings)


def _check_shapes(document: Document, target: Target, findings: Findings, as_errors: bool) -> None:
    bodies = [symbols.body for symbols in target.every]
    graph = next((body for body in bodies if isinstance(body, Graph)), None)
    functions = [body for body in bodies if isinstance(body, Function)]
    module = to_core(replace(document, graph=graph, functions=functions))
    written = set(target.written)
    ordered = sorted(target.every, key=lambda symbols: symbols.as_function)
    pairs = zip(module.graphs, ordered, strict=True)
    places = {built: symbols.place for built, symbols in pairs if symbols in written}
    report_shape_faults(Shapes(module), places, findings, as_errors=as_errors)


def _restore_names(document: Document, target: Target) -> tuple[Target, Restored]:
    old = target.main
    if old is None or old.as_function:
        message = "retvals=restore_names is for a graph; a function keeps its results."
        raise InvalidError.of("invalid-option", message)
    restored = restore_names(document, old)
    main = SymbolTable(old.body, old.ops, old.place)
    return Target(main, target.library, [main, *target.every[1:]]), restored


def _give_names(
    document: Document, target: Target, restored: Restored, names: Names, findings: Findings
) -> list[Rename]:
    changes = plan_names(document, target.every, restored.ids)
    written = set(target.written)
    reported = [change for change in changes if change.symbols in written]
    if names == "strict":
        for change in reported:
            message = (
                f"The name {quote(change.requested)} is {change.reason}. "
                f"With names=unique it would become {quote(change.name)}."
            )
            findings.error("name-conflict", change.place._replace(unreachable=False), message)
        changes = reported = []
    # Edges are spelled before any name changes: one may name its callee's result as requested.
    output_names = _output_names(changes)
    for symbols in target.every:
        spell_edges(symbols, output_names)
    for change in changes:
        change.item.name = change.name
    follow_renames(document, target.every, findings)
    return [change.reported() for change in reported]


def _output_names(changes: list[Change]) -> OutputNames:
    given = {id(change.item): change.name for change in changes}
    callees = {c.symbols for c in changes if isinstance(c.item, Result) and c.symbols.as_function}
    return {
        symbols.place.function: [given.get(id(r), r.name) for r in symbols.body.results]
        for symbols in callees
        if symbols.place.function is not None
    }


def _write(
    document: Document, target: Target, kind: Kind, attrs: AttrWriter, findings: Findings
) -> wire.Pieces:
    nodes = NodeWriter(attrs)
    functions = FunctionWriter(attrs, nodes, findings)
    if target.main is None:
        return functions.library(document, target.library)
    if kind == "function_def":
        return functions.write(target.main)
    library = functions.library(document, target.library)
    pieces = write_graph(document, target.main, library, nodes, findings)
    if kind != "graph_def":
        pieces = write_meta_graph(document, pieces, attrs, findings)
    return write_saved_model(document, pieces, findings) if kind == "saved_model" else pieces


def _enforce_size(pieces: wire.Pieces, target: Target, weights: Weights) -> None:
    size = sum(map(len, pieces))
    if size <= MAX_MESSAGE_BYTES:
        return
    tensors = [
        (len(value.tensor.data or weights.get(value.tensor.detached or "", b"")), node.id)
        for symbols in target.written
        for node in symbols.body.nodes
        for value in node.attrs.values()
        if value.tensor is not None
    ]
    largest = ", ".join(f"{quote(id)} ({size:,} bytes)" for size, id in heapq.nlargest(5, tensors))
    raise TooLargeError.of(
        "result-too-large",
        f"The model would take {size:,} bytes, and a protobuf message holds less than 2 GiB. "
        f"The largest tensors are {largest}.",
    )
