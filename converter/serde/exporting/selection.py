"""Selects the graph and the functions that a message of the wanted kind holds."""

from typing import NamedTuple, cast

from graphdef_ir.converter.errors import Fault, InvalidError
from graphdef_ir.converter.findings import Findings, Place, counted, quote, suggest
from graphdef_ir.converter.ir.attrs import Role
from graphdef_ir.converter.ir.ops.table import OpTable
from graphdef_ir.converter.ir.signatures import DEFAULT_SIGNATURE
from graphdef_ir.converter.ir.traits import ARG_OPS, PLACEHOLDER_OPS, RESULT_OPS
from graphdef_ir.converter.serde.documents.sharing import unshared
from graphdef_ir.converter.serde.index.references import function_references
from graphdef_ir.converter.serde.index.symbol_table import SymbolTable, members_of, symbol_tables
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.graph import ControlResult, Function, Graph
from graphdef_ir.schemas.options import Kind


class Selection(NamedTuple):
    main: SymbolTable | None
    """The top-level graph, or the one function of a `function_def`."""
    library: list[SymbolTable]
    every: list[SymbolTable]
    """Also the functions that are left out: calls to them must have their final names."""

    @property
    def written(self) -> list[SymbolTable]:
        return [self.main, *self.library] if self.main else self.library


def has_own_signature(document: Document) -> bool:
    """Whether it is a plain graph that notes its inputs and outputs, as a frozen one does."""
    is_plain = document.kind == "graph_def" and document.meta_graph is None
    return is_plain and [*document.signatures] == [DEFAULT_SIGNATURE]


def select_bodies(
    document: Document, ops: OpTable, kind: Kind, function_id: str | None, findings: Findings
) -> Selection:
    """Remove from `document` what `kind` has no slot for, with a warning."""
    is_signed = has_own_signature(document)
    document.kind = kind
    if is_signed and (kind.startswith("function") or function_id is not None):
        document.signatures = {}
    elif not is_signed and kind not in ("meta_graph", "saved_model"):
        _drop_container(document, f"A {kind} has no slot for", findings)
    elif kind == "meta_graph" and document.meta_graph and document.meta_graph.others:
        message = "A meta_graph has no slot for the SavedModel's other meta graphs."
        findings.warning("no-slot", Place("/meta_graph/others"), message)
    if kind == "function_library":
        return _library(document, ops, function_id, findings)
    index = _chosen_function(document, function_id, kind)
    if kind == "function_def":
        return _function(document, ops, index, findings)
    if index is not None:
        return _function_as_graph(document, ops, index, findings)
    document.graph = document.graph or Graph()
    main, *library = symbol_tables(document, ops)
    return Selection(main, library, [main, *library])


def _chosen_function(document: Document, function_id: str | None, kind: Kind) -> int | None:
    ids = [function.id for function in document.functions]
    if function_id is None:
        if document.graph is not None or (not ids and kind != "function_def"):
            return None
        if len(ids) != 1:
            raise InvalidError.of(
                "unknown-function",
                f"The document has no graph and {counted(len(ids), 'function')}. "
                "Say which to write with `function`, or use kind=function_library.",
                pointer="/functions",
            )
        return 0
    if function_id not in ids:
        message = f"No function has the id {quote(function_id)}.{suggest(function_id, ids, 3)}"
        raise InvalidError.of("unknown-function", message, pointer="/functions")
    first = ids.index(function_id)
    if any(f.id == function_id and f != document.functions[first] for f in document.functions):
        message = f"Several functions have the id {quote(function_id)}. Give each its own `id`."
        raise InvalidError.of("ambiguous-reference", message, pointer="/functions")
    return first


def _library(
    document: Document, ops: OpTable, function_id: str | None, findings: Findings
) -> Selection:
    if function_id is not None:
        message = "A function_library holds every function, so `function` chooses nothing."
        raise InvalidError.of("invalid-option", message)
    _drop_graph(document, "A function_library has no slot for", findings)
    library = symbol_tables(document, ops)
    return Selection(None, library, library)


def _function(document: Document, ops: OpTable, index: int | None, findings: Findings) -> Selection:
    graph, document.graph, document.debug_info = document.graph, None, None
    every = symbol_tables(document, ops)
    if index is None:
        assert graph is not None
        main = _graph_as_function(graph, ops, findings)
        # Where the graph stood, so that the walks over references find it.
        document.graph = cast(Graph, main.body)
        every = [main, *every]
    else:
        main = every[index]
    callees = {
        reference.id
        for reference in function_references(document)
        if reference.body is main.body and reference.use is Role.CALL
    }
    callees = (callees & ops.functions.keys()) - {main.place.function}
    if callees:
        findings.warning(
            "no-slot",
            main.place,
            f"A function_def has no slot for the {counted(len(callees), 'function')} that it "
            f"calls, such as {quote(min(callees))}. Export those with kind=function_library.",
        )
    if document.gradients or document.registered_gradients:
        findings.warning(
            "no-slot", Place("/gradients"), "A function_def has no slot for gradients."
        )
    document.gradients, document.registered_gradients = [], []
    return Selection(main, [], every)


def _graph_as_function(graph: Graph, ops: OpTable, findings: Findings) -> SymbolTable:
    function = Function(name=graph.name, args=graph.args, nodes=graph.nodes, results=graph.results)
    # A function has its own way to say what must run before it returns.
    awaited = dict.fromkeys(id for result in graph.results for id in result.control_inputs)
    function.control_results = [
        ControlResult(name=f"control_{index}", node=id) for index, id in enumerate(awaited)
    ]
    for result in function.results:
        result.control_inputs = []
    symbols = SymbolTable(function, ops, Place("/graph"))
    _forget_spellings(symbols)
    for node, ports in zip(function.nodes, symbols.node_ports, strict=True):
        function.is_stateful |= ports is None or ports.definition.is_stateful
        if node.op in (*PLACEHOLDER_OPS, *ARG_OPS, *RESULT_OPS):
            message = (
                f"A function cannot hold a {node.op}. The `extract` edit with `lift` turns "
                "inputs into args and outputs into results."
            )
            findings.fatal(symbols.place_of(node), Fault("not-a-function", message))
    return symbols


def _function_as_graph(
    document: Document, ops: OpTable, index: int, findings: Findings
) -> Selection:
    _drop_container(document, "A function written as the graph has no slot for", findings)
    document.graph = document.debug_info = None
    library = symbol_tables(document, ops)
    function, place = document.functions[index], library[index].place
    if function.func_attrs:
        message = "A generic function cannot be a graph: nothing would give its attrs values."
        findings.fatal(place, Fault("not-a-graph", message, "tfg.func_attrs"))
    for key in ("description", "attrs", *(() if function.results else ["control_results"])):
        if getattr(function, key):
            findings.warning(
                "no-slot", place.at(key), f"A graph has no slot for a function's `{key}`."
            )
    # A copy, since the library keeps the function if anything there calls it.
    document.graph = unshared(
        Graph(args=function.args, nodes=function.nodes, results=function.results)
    )
    awaited = [control.node for control in function.control_results if control.node]
    for result in document.graph.results:
        result.control_inputs = [*dict.fromkeys([*result.control_inputs, *awaited])]
    main = SymbolTable(document.graph, ops, place)
    _forget_spellings(main)
    _drop_lost_colocations(main, findings)
    uses = (
        reference for reference in function_references(document) if reference.use is not Role.LABEL
    )
    called = any(reference.id == function.id for reference in uses)
    kept = [symbols for symbols in library if called or symbols.body is not function]
    return Selection(main, kept, [main, *library])


def _forget_spellings(symbols: SymbolTable) -> None:
    """Drop the recorded spellings of edges, which are those of the other kind of body."""
    for member in members_of(symbols.body):
        if member.hints is not None:
            member.hints.source_inputs = []


def _drop_lost_colocations(symbols: SymbolTable, findings: Findings) -> None:
    for node in symbols.body.nodes:
        kept = [id for id in node.colocate_with if id in symbols.members]
        if kept != node.colocate_with:
            message = "A graph has no slot for colocation with a node outside the function."
            findings.warning("no-slot", symbols.place_of(node).at("colocate_with"), message)
            node.colocate_with = kept


def _drop_container(document: Document, reason: str, findings: Findings) -> None:
    if document.meta_graph is not None or document.signatures:
        key = "meta_graph" if document.meta_graph else "signatures"
        message = f"{reason} signatures and the rest of a meta graph. They are left out."
        findings.warning("no-slot", Place().at(key), message)
    document.meta_graph, document.signatures = None, {}


def _drop_graph(document: Document, reason: str, findings: Findings) -> None:
    graph = document.graph
    if graph is not None and (graph.args or graph.nodes or graph.results):
        findings.warning("no-slot", Place("/graph"), f"{reason} the graph. It is left out.")
    document.graph = document.debug_info = None
