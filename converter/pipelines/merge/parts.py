"""Puts the parts side by side in one document."""

from graphdef_ir.converter.errors import Fault, InvalidError
from graphdef_ir.converter.findings import Place, counted, quote
from graphdef_ir.converter.ir.attrs import NO_ATTRS
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.shapes import SCALAR_PLACEHOLDERS, versions_of
from graphdef_ir.converter.passes.cleanup.sort import forget_positions
from graphdef_ir.converter.passes.interface.sign import leave_container
from graphdef_ir.converter.pipelines.merge.connections import connect
from graphdef_ir.converter.pipelines.merge.libraries import Library
from graphdef_ir.converter.pipelines.merge.prefixes import add_prefix
from graphdef_ir.converter.rewrite.rewriter import Rewriter, refusing_at
from graphdef_ir.converter.serde.from_core import from_core
from graphdef_ir.converter.serde.to_core import rebuilt, to_core
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.document import IR_VERSION, Document, Versions
from graphdef_ir.schemas.edits import Edited, MergeRequest, Part
from graphdef_ir.schemas.values import AttrValue


def merge(request: MergeRequest) -> Edited:
    """Takes `request` over."""
    if not request.parts:
        raise InvalidError.of("invalid-edit", "There is nothing to merge.", pointer="/parts")
    documents = [part.document for part in request.parts]
    versions = _versions(documents)
    changes: list[Change] = []
    library = Library(documents, changes)
    parts: list[Module] = []
    prefixes: set[str] = set()
    for index, part in enumerate(request.parts):
        with refusing_at(Place(f"/parts/{index}")):
            parts.append(_prepare(part.document, _prefix(part, prefixes), versions, changes))
            library.add(parts[-1])
    metadata = {p.prefix: p.document.metadata for p in request.parts}
    shell = Document(
        ir_version=IR_VERSION,
        versions=versions,
        gradients=library.gradients,
        registered_gradients=list(library.registered_gradients.values()),
        op_defs=[text for _, text in library.op_defs.values()],
        metadata={key: held for key, held in metadata.items() if held is not None} or None,
    )
    numbers: dict[str, int] = {}
    for index, graph in enumerate(module.graph for module in parts if module.graph):
        numbers |= dict.fromkeys(graph.by_id, index)
    are_apart = not any(module.graph and module.graph.missing for module in parts)
    rewriter = Rewriter(_join(Module(shell), parts, library))
    if request.connect:
        connect(rewriter, request.connect, numbers if are_apart else {})
    return Edited(document=from_core(rewriter.module), changes=changes + rewriter.changes)


def _versions(documents: list[Document]) -> Versions:
    """The oldest producer, which allows every op that any part may use."""
    producers = [
        versions_of(d).producer for d in [d for d in documents if d.graph] or documents[:1]
    ]
    given = [document.versions for document in documents if document.versions]
    # A newer part's scalar Placeholders must stay scalars.
    floor = min(max(producers), SCALAR_PLACEHOLDERS)
    return Versions(
        producer=max(min(producers), floor),
        min_consumer=max((versions.min_consumer for versions in given), default=0),
        bad_consumers=sorted({bad for versions in given for bad in versions.bad_consumers}),
    )


def _prefix(part: Part, taken: set[str]) -> str:
    prefix = part.prefix.removesuffix("/")
    if ":" in prefix:
        raise Fault("invalid-id", "A prefix becomes part of ids, so it cannot hold `:`.", "prefix")
    if part.document.graph is not None:
        if prefix in taken:
            message = f"An earlier part has the prefix {quote(prefix)}. Give each part its own."
            raise Fault("merge-conflict", message, "prefix")
        taken.add(prefix)
    return prefix and f"{prefix}/"


def _prepare(document: Document, prefix: str, versions: Versions, changes: list[Change]) -> Module:
    module = to_core(document)
    rewriter, nodes = Rewriter(module), module.graph.nodes if module.graph else []
    if prefix:
        add_prefix(rewriter, prefix)
    leave_container(rewriter)
    if document.meta_graph and (count := sum(node.traits.variable for node in nodes)):
        raise Fault(
            "invalid-edit",
            f"Its checkpoint holds the values of {counted(count, 'variable')}, which the result "
            "would lose. Freeze this part first. To merge the variables without their values, "
            "export the part as a graph_def.",
        )
    if document.debug_info is not None:
        rewriter.note("Left the stack traces behind.")
    for node in nodes if module.producer < SCALAR_PLACEHOLDERS <= versions.producer else ():
        if node.has_legacy_shape:
            node.update_attrs({"shape": AttrValue(shape="unknown")})
    changes += [Change(message=f"Part {quote(prefix[:-1])}: {c.message}") for c in rewriter.changes]
    return module


def _join(merged: Module, parts: list[Module], library: Library) -> Module:
    for function in library.functions.values():
        merged.enlist(function)
    graph = merged.graph = Graph(merged)
    for index, part in enumerate(parts):
        if part.graph is None:
            continue
        with refusing_at(Place(f"/parts/{index}")):
            if clashes := (part.graph.by_id.keys() & graph.by_id.keys()) - {""}:
                message = (
                    f"An earlier part has the id {quote(min(clashes))}. Choose another prefix."
                )
                raise Fault("merge-conflict", message, "prefix")
        forget_positions(part.graph)
        graph.absorb(part.graph)
    # One part may have a node, a function or an op that another one only names.
    used = [(part, part.traits.keys() - part.by_id.keys()) for part in parts]
    unknown = {op for part, ops in used for op in ops if not part.ports(op, NO_ATTRS)}
    defines_more = any(merged.ports(op, NO_ATTRS) for op in unknown)
    return rebuilt(merged) if defines_more or graph.missing else merged
