"""The steps that all targets share: select what to write, check it, and settle its names."""

from typing import NamedTuple

from msgspec.structs import replace

from graphdef_ir.converter.analysis.checks.document import check
from graphdef_ir.converter.analysis.shape_findings import report_shape_faults
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.errors import Fault, InvalidError
from graphdef_ir.converter.findings import Findings, Place, quote, quote_some
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.ops.table import OpTable
from graphdef_ir.converter.ir.signatures import DEFAULT_SIGNATURE, Signature
from graphdef_ir.converter.serde.exporting.message import write_message
from graphdef_ir.converter.serde.exporting.selection import Selection, select_bodies
from graphdef_ir.converter.serde.exporting.slots import warn_of_missing_slots
from graphdef_ir.converter.serde.index.inference import fill_in
from graphdef_ir.converter.serde.index.symbol_table import SymbolTable, members_of
from graphdef_ir.converter.serde.naming.planning import Change, plan_names
from graphdef_ir.converter.serde.naming.resources import keep_resource_identity
from graphdef_ir.converter.serde.naming.results import Restored, restore_names
from graphdef_ir.converter.serde.to_core import to_core
from graphdef_ir.converter.targets.signatures import report_unfed_inputs
from graphdef_ir.converter.targets.target import Job
from graphdef_ir.schemas import graph as records
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.options import Kind


def select(job: Job, kind: Kind) -> Selection:
    """Select the bodies that `kind` holds, and fill in the attrs that their nodes leave out."""
    document, function, origins = job.document, job.options.function, job.model.origins
    # Where regions have become functions, only those that were written as such count.
    is_one_function = origins and document.graph is None and len(origins.given) == 1
    if is_one_function and function is None and kind != "function_library":
        function = origins.given[0]
    ops = OpTable(document, job.findings)
    selection = select_bodies(document, ops, kind, function, job.findings)
    fill_in(selection.every)
    return selection


def check_selection(job: Job, selection: Selection) -> None:
    """Report what TensorFlow would refuse or miscompute."""
    document, findings, shapes = job.document, job.findings, job.options.shapes
    ops = selection.every[0].ops if selection.every else OpTable(document)
    check(document, ops, selection.written, findings, partial=document.kind == "function_def")
    for symbols in selection.written:
        warn_of_missing_slots(symbols, findings)
    report_unfed_inputs(document, findings)
    if shapes in ("warn", "error"):
        _check_shapes(document, selection, findings, as_errors=shapes == "error")


def choose_names(job: Job, selection: Selection) -> tuple[Selection, list[Change]]:
    """Return the changes that make all names legal and unique, and note them in `job.renames`."""
    restored = Restored(set(), [])
    if job.options.retvals == "restore_names":
        old = selection.main
        if old is None or old.as_function:
            message = "retvals=restore_names is for a graph; a function keeps its results."
            raise InvalidError.of("invalid-option", message)
        restored = restore_names(job.document, old)
        main = SymbolTable(old.body, old.ops, old.place)
        selection = Selection(main, selection.library, [main, *selection.every[1:]])
    changes = plan_names(job.document, selection.every, restored.ids)
    written = set(selection.written)
    reported = [change for change in changes if change.symbols in written]
    if job.options.names == "strict":
        for change in reported:
            message = (
                f"The name {quote(change.requested)} is {change.reason}. "
                f"With names=unique it would become {quote(change.name)}."
            )
            job.findings.error("name-conflict", change.place._replace(unreachable=False), message)
        changes = reported = []
    job.renames += restored.renames + [change.reported() for change in reported]
    return selection, changes


class Checked(NamedTuple):
    """A checked model on the core, in which each id is the name to write."""

    module: Module
    graph: Graph
    signature: Signature | None
    places: dict[Node, Place]
    """Where each arg, node and result stands in the caller's document."""


def checked_module(job: Job, runtime: str) -> Checked:
    """Prepare a model for a target that has one graph and one signature. Stops on errors.

    `runtime` names the target in messages.
    """
    if job.options.kind in ("function_def", "function_library"):
        message = f"A model for {runtime} is a graph, not a {job.options.kind}."
        raise InvalidError.of("invalid-option", message)
    document = job.document
    selection = select(job, "meta_graph")
    check_selection(job, selection)
    selection, changes = choose_names(job, selection)
    # Only writing finds the values that have no written form.
    write_message(document, selection, job.model.sources.detached, job.findings)
    job.stop_on_errors()
    for change in changes:
        change.item.name = change.name
    for symbols in selection.written:
        keep_resource_identity(symbols, in_saved_model=document.meta_graph is not None)
    placed = [[*map(s.place_of, members_of(s.body))] for s in selection.written]
    functions = [s.body for s in selection.library if isinstance(s.body, records.Function)]
    module = to_core(replace(document, functions=functions), job.model.sources.detached)
    places: dict[Node, Place] = {}
    for graph, found in zip(module.graphs, placed, strict=True):
        places.update(zip(graph.members, found, strict=True))
        _use_names_as_ids(graph)
    if renamed := {f.id: f.name for f in module.functions if f.id != f.name}:
        module.rename_functions(renamed)
    assert module.graph is not None
    return Checked(module, module.graph, _only_signature(module, runtime, job), places)


def _use_names_as_ids(graph: Graph) -> None:
    members = graph.members if graph is graph.module.graph else [*graph.args, *graph.nodes]
    names = {member: member.name for member in members if member.id and member.id != member.name}
    # In two rounds, since one node's name may be the id of another.
    for member in names:
        graph.set_id(member, graph.fresh_id(member.id))
    for member, name in names.items():
        graph.set_id(member, graph.fresh_id(name) if name in graph.by_id else name)


def _only_signature(module: Module, runtime: str, job: Job) -> Signature | None:
    signatures, place, findings = module.signatures, Place("/signatures"), job.findings
    if len(signatures) > 1:
        cause = f"A model for {runtime} has one signature"
        if DEFAULT_SIGNATURE not in signatures:
            cure = f"Freeze the model with one of {quote_some([*signatures], 10)}"
            findings.fatal(place, Fault(f"{job.options.encoding}-unsupported", f"{cause}. {cure}."))
        else:
            findings.warning("no-slot", place, f"{cause}: only {DEFAULT_SIGNATURE} is written.")
    return signatures.get(DEFAULT_SIGNATURE) or next(iter(signatures.values()), None)


def _check_shapes(
    document: Document, selection: Selection, findings: Findings, as_errors: bool
) -> None:
    bodies = [symbols.body for symbols in selection.every]
    graph = next((body for body in bodies if isinstance(body, records.Graph)), None)
    functions = [body for body in bodies if isinstance(body, records.Function)]
    module = to_core(replace(document, graph=graph, functions=functions))
    written = set(selection.written)
    ordered = sorted(selection.every, key=lambda symbols: symbols.as_function)
    pairs = zip(module.graphs, ordered, strict=True)
    places = {built: symbols.place for built, symbols in pairs if symbols in written}
    report_shape_faults(Shapes(module), places, findings, as_errors=as_errors)
