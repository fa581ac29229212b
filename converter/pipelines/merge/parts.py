"""Merging: puts the parts side by side in one graph, and connects them."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from graphdef_ir.converter.analysis.interface import (
    computed_sinks,
    data_inputs,
    has_evident_outputs,
)
from graphdef_ir.converter.errors import Fault, InvalidError
from graphdef_ir.converter.findings import Place, counted, quote
from graphdef_ir.converter.ir.attrs import NO_ATTRS
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.shapes import SCALAR_PLACEHOLDERS, versions_of
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.passes.cleanup.sort import forget_positions
from graphdef_ir.converter.passes.interface.sign import (
    Ends,
    by_name,
    default_among,
    leave_container,
    sign,
)
from graphdef_ir.converter.pipelines.merge.connections import feed, find_feeds
from graphdef_ir.converter.pipelines.merge.libraries import Library
from graphdef_ir.converter.pipelines.merge.prefixes import add_prefix
from graphdef_ir.converter.pipelines.merge.state import (
    State,
    feed_through_placeholders,
    shorten_keys,
)
from graphdef_ir.converter.rewrite.dead_code import erase_unused_functions
from graphdef_ir.converter.rewrite.lookup import read_edge
from graphdef_ir.converter.rewrite.rewriter import Rewriter, refusing_at
from graphdef_ir.converter.rewrite.runner import run_pass
from graphdef_ir.converter.serde.containers.loaders import require_unedited_copies
from graphdef_ir.converter.serde.to_core import rebuilt
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.document import IR_VERSION, Document, Versions
from graphdef_ir.schemas.edits import Connection
from graphdef_ir.schemas.options import Kind
from graphdef_ir.schemas.values import AttrValue, Tensor


class _PartEnds(NamedTuple):
    """The inputs and outputs of a part, as edges by key, since joining may rebuild the graph."""

    inputs: dict[str, str]
    outputs: dict[str, str]
    is_declared: bool = False
    """Whether they come from a signature."""
    is_evident: bool = True
    """False where results declare the outputs, or some sinks may be for training."""
    defaults: Mapping[str, Tensor] = {}


def merge(
    parts: Sequence[tuple[str, Model]], connect: Sequence[Connection] = (), kind: Kind | None = None
) -> tuple[Model, list[Change]]:
    """Make one graph of the models, each with its prefix. Uses the models up.

    Its signature has the inputs and outputs of the parts that `connect` leaves, in order.
    A `saved_model` keeps the state of the parts, and their keys where those do not clash.
    """
    if not parts:
        raise InvalidError.of("invalid-edit", "There is nothing to merge.", pointer="/parts")
    models = [model for _, model in parts]
    documents = [model.document for model in models]
    versions, changes, prefixes = _versions(documents), list[Change](), set[str]()
    library, ends = Library(documents, changes), list[_PartEnds]()
    has_state = kind == "saved_model" and any(model.shell.meta_graph for model in models)
    state, short_keys = State() if has_state else None, dict[str, str]()
    for index, (prefix, model) in enumerate(parts):
        with refusing_at(Place(f"/parts/{index}")):
            prefix = _prefix(prefix, model.module, prefixes)
            ends.append(run_pass(model.module, _prepare, model, prefix, versions, changes, state))
            keys = (*ends[-1].inputs, *ends[-1].outputs)
            short_keys |= {key: key.removeprefix(prefix) for key in keys}
            library.add(model.module)
    metadata = {prefix: model.shell.metadata for prefix, model in parts}
    shell = Document(
        ir_version=IR_VERSION,
        versions=versions,
        gradients=library.gradients,
        registered_gradients=list(library.registered_gradients.values()),
        op_defs=[text for _, text in library.op_defs.values()],
        metadata={key: held for key, held in metadata.items() if held is not None} or None,
    )
    graphs = [model.module.graph for model in models if model.module.graph]
    numbers = {id: index for index, graph in enumerate(graphs) for id in graph.by_id}
    are_apart = not any(graph.missing for graph in graphs)
    weights = ChainMap(*({**model.module.weights} for model in models))
    module = _join(Module(shell, weights), [model.module for model in models], library)
    rewriter = Rewriter(module)
    run_pass(module, _connect, rewriter, connect, ends, numbers if are_apart else {})
    merged = Model(module, models[0].limits)
    if kind == "saved_model":
        shorten_keys(module, short_keys)
    if state:
        if not module.signatures:
            message = "No output is left for the signature. Leave one unconnected."
            raise Fault("no-outputs", message)
        run_pass(module, state.install, merged)
    return merged, changes + rewriter.changes


def _connect(
    rewriter: Rewriter,
    connect: Sequence[Connection],
    ends: list[_PartEnds],
    numbers: dict[str, int],
) -> None:
    """Connect the parts, and make the ends that are left over the signature."""
    graph, keyed = rewriter.graph(), Ends({}, {})
    for part in ends:
        keyed.inputs.update((key, read_edge(graph, edge)) for key, edge in part.inputs.items())
        keyed.outputs.update((key, read_edge(graph, edge)) for key, edge in part.outputs.items())
    feeds = find_feeds(rewriter, connect, keyed)
    sources = set(feeds.values())
    inputs = {key: value for key, value in keyed.inputs.items() if value.producer not in feeds}
    outputs = {key: value for key, value in keyed.outputs.items() if value not in sources}
    is_sure = any(part.is_declared for part in ends) or all(part.is_evident for part in ends)
    if outputs and is_sure:
        record = sign(graph, Ends(inputs, outputs)).record
        record.defaults = {k: v for part in ends for k, v in part.defaults.items() if k in inputs}
    if feeds:
        feed(rewriter, feeds, numbers)


def _versions(documents: list[Document]) -> Versions:
    """Return the oldest producer, which allows every op that any part may use."""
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


def _prefix(given: str, part: Module, taken: set[str]) -> str:
    prefix = given.removesuffix("/")
    if ":" in prefix:
        raise Fault("invalid-id", "A prefix becomes part of ids, so it cannot hold `:`.", "prefix")
    if part.graph is not None:
        if prefix in taken:
            message = f"An earlier part has the prefix {quote(prefix)}. Give each part its own."
            raise Fault("merge-conflict", message, "prefix")
        taken.add(prefix)
    return prefix and f"{prefix}/"


def _prepare(
    model: Model, prefix: str, versions: Versions, changes: list[Change], state: State | None
) -> _PartEnds:
    """Put the prefix before the part's names, and take the part out of its meta graph."""
    require_unedited_copies(module := model.module)
    had_meta_graph, signatures = module.shell.meta_graph, module.signatures
    signature = signatures.get(default_among(signatures) or "")
    if state and had_meta_graph and not signature:
        message = f"It has {counted(len(signatures), 'signature')}, and no serving_default."
        message += " Keep one with `edit`, or freeze this part."
        raise Fault("unknown-signature", message)
    if state and signature:
        feed_through_placeholders(signature)
    declared = Ends(signature.inputs, signature.outputs) if signature else None
    rewriter, nodes = Rewriter(module), module.graph.nodes if module.graph else []
    if prefix:
        add_prefix(rewriter, prefix)
    if state and had_meta_graph:
        state.take(rewriter, model, prefix)
        for name in (name for name in signatures if signature and name != signature.name):
            rewriter.note(f"Left the signature {quote(name)} behind.")
    leave_container(Rewriter(module) if state else rewriter)
    if state and had_meta_graph:
        erase_unused_functions(module)  # Those of the object graph would only clash.
    if had_meta_graph and not state and (count := sum(node.traits.variable for node in nodes)):
        raise Fault(
            "invalid-edit",
            f"Its checkpoint holds the values of {counted(count, 'variable')}, which the result "
            "would lose. Freeze this part first, or keep the variables with kind=saved_model. To "
            "merge them without their values, export the part as a graph_def.",
        )
    if module.shell.debug_info is not None:
        rewriter.note("Left the stack traces behind.")
    for node in nodes if module.producer < SCALAR_PLACEHOLDERS <= versions.producer else ():
        if node.has_legacy_shape:
            node.update_attrs({"shape": AttrValue(shape="unknown")})
    changes += [Change(message=f"Part {quote(prefix[:-1])}: {c.message}") for c in rewriter.changes]
    ends = _ends_of(module.graph, prefix, declared) if module.graph else _PartEnds({}, {})
    defaults = signature.record.defaults if signature else {}
    return ends._replace(defaults={prefix + key: value for key, value in defaults.items()})


def _ends_of(graph: Graph, prefix: str, declared: Ends | None) -> _PartEnds:
    if declared:
        inputs, outputs = ({prefix + key: v.edge for key, v in side.items()} for side in declared)
        return _PartEnds(inputs, outputs, is_declared=True)
    results = {result.name: result.value for result in graph.results if result.value}
    fed = by_name(node.output() for node in data_inputs(graph))
    found = (fed, results or by_name(computed_sinks(graph)))
    inputs, outputs = ({key: value.edge for key, value in side.items()} for side in found)
    is_evident = has_evident_outputs(graph) and not (graph.args or results)
    return _PartEnds(inputs, outputs, is_evident=is_evident)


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
