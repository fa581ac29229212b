"""Reads a whole model into a document."""

from google.protobuf.message import DecodeError

from graphdef_ir.converter.errors import Fault, InvalidError, UnreadableError
from graphdef_ir.converter.findings import Findings, Place, quote
from graphdef_ir.converter.ir.ops.table import OpTable
from graphdef_ir.converter.ir.values.attrs import AttrReader
from graphdef_ir.converter.ir.values.numbers import read_int
from graphdef_ir.converter.ir.values.spelling import unknown_field_hints
from graphdef_ir.converter.protos.arguments import require_limits, require_text
from graphdef_ir.converter.protos.binary import damaged
from graphdef_ir.converter.protos.messages import Proto, unknown_fields
from graphdef_ir.converter.protos.reading import Parsed, read_model
from graphdef_ir.converter.protos.sources import ModelSource
from graphdef_ir.converter.serde.containers.loaders import agreement_digest
from graphdef_ir.converter.serde.containers.meta_graphs import choose_meta_graph, read_meta_graph
from graphdef_ir.converter.serde.containers.packed import pack
from graphdef_ir.converter.serde.containers.unfed import unfed_inputs
from graphdef_ir.converter.serde.documents.limits import enforce_limits, enforce_node_count
from graphdef_ir.converter.serde.importing import identity
from graphdef_ir.converter.serde.importing.functions import FunctionReader
from graphdef_ir.converter.serde.importing.graphs import lift_interface
from graphdef_ir.converter.serde.importing.nodes import NodeReader
from graphdef_ir.converter.serde.index.inference import note_absent
from graphdef_ir.converter.serde.index.spelling import flatten_edges
from graphdef_ir.converter.serde.index.symbol_table import SymbolTable, symbol_tables
from graphdef_ir.converter.serde.naming.planning import plan_names
from graphdef_ir.converter.serde.tfjs.reading import to_meta_graph
from graphdef_ir.schemas.document import (
    IR_VERSION,
    Document,
    Gradient,
    RegisteredGradient,
    Versions,
)
from graphdef_ir.schemas.hints import DocumentHints
from graphdef_ir.schemas.options import Limits


def import_document(
    model: Parsed,
    limits: Limits,
    *,
    tags: str | None = None,
    detached: dict[str, bytes] | None = None,
) -> Document:
    """A document to read: equal attrs and empty lists are shared. It mutates `model.message`.

    With `detached`, the bytes of large tensors go there instead of into the document.
    """
    require_limits(limits)
    require_text(tags=tags)
    try:
        return _Importer(model, limits, AttrReader(detached)).run(tags)
    except DecodeError as error:
        # The thin parse leaves attrs unread, so damage inside one shows only now.
        raise damaged(error, model.kind, model.binary()) from None
    except Fault as fault:
        raise UnreadableError.of(fault.code, fault.message) from None


def read_weights(source: ModelSource, limits: Limits) -> dict[str, bytes]:
    """The bytes of every large tensor, by their SHA-256."""
    weights: dict[str, bytes] = {}
    try:
        model = read_model(source, limits=limits)
    except UnreadableError as error:
        raise UnreadableError.of(error.diagnostics[0].code, f"`weights`: {error}") from None
    parts = [model]
    if model.kind == "saved_model":
        parts = [Parsed("meta_graph", model.encoding, meta) for meta in model.message.meta_graphs]
    for part in parts:
        import_document(part, limits, detached=weights)
    return weights


class _Importer:
    def __init__(self, model: Parsed, limits: Limits, attrs: AttrReader) -> None:
        self._model = model
        self._limits = limits
        self._attrs = attrs
        self._findings = Findings()
        self._hints = DocumentHints()
        self._document = Document(ir_version=IR_VERSION, kind=model.kind, hints=self._hints)

    def run(self, tags: str | None) -> Document:
        document = self._document
        graph_def, function_defs = self._unwrap(tags)
        node_count = len(graph_def.node) if graph_def is not None else 0
        enforce_node_count(node_count + sum(len(f.node_def) for f in function_defs), self._limits)
        tables = self._read_bodies(graph_def, function_defs)
        enforce_limits(document, self._limits, Place())
        self._warn_of_renames(tables)
        identity.drop_unused_result_ids(document)
        if document.meta_graph is not None and document.meta_graph.object_graph is not None:
            self._hints.top_level_digest = agreement_digest(document)
        self._hints.unfed_inputs = sorted({id for _, id in unfed_inputs(document)})
        self._hints.unknown_fields = {k: v for k, v in self._hints.unknown_fields.items() if v}
        if self._hints == DocumentHints():
            document.hints = None
        document.diagnostics = self._findings.diagnostics
        return document

    def _unwrap(self, tags: str | None) -> tuple[Proto | None, list[Proto]]:
        """Reads what holds the graph and the functions, and returns those."""
        kind, message = self._model.kind, self._model.message
        if self._model.encoding == "tfjs":
            message = to_meta_graph(message, self._limits, self._findings)
        if kind in ("saved_model", "meta_graph"):
            meta_graphs = message.meta_graphs[:] if kind == "saved_model" else [message]
            position = choose_meta_graph(meta_graphs, tags)
            read_meta_graph(self._document, meta_graphs, position, self._attrs)
            if kind == "saved_model":
                self._read_saved_model(message)
            message = meta_graphs[position].graph_def
        elif tags is not None:
            raise InvalidError.of("unknown-tags", f"A {kind} has no tags to choose by.")
        if kind == "function_def":
            return None, [message]
        if kind == "function_library":
            return None, self._read_library(message)
        self._read_graph_fields(message)
        return message, self._read_library(message.library)

    def _read_saved_model(self, message: Proto) -> None:
        assert self._document.meta_graph is not None
        self._document.meta_graph.schema_version = read_int(message.saved_model_schema_version)
        self._hints.unknown_fields["SavedModel"] = unknown_fields(message)

    def _read_graph_fields(self, message: Proto) -> None:
        versions, hints = message.versions, self._hints
        self._document.versions = Versions(
            producer=versions.producer,
            min_consumer=versions.min_consumer,
            bad_consumers=versions.bad_consumers[:],
        )
        if message.HasField("debug_info"):
            self._document.debug_info = pack(message.debug_info)
        hints.no_versions = not message.HasField("versions")
        hints.empty_library = message.HasField("library") and not message.library.ListFields()
        hints.legacy_version = message.version
        hints.unknown_fields["GraphDef"] = unknown_fields(message)
        hints.unknown_fields["VersionDef"] = unknown_fields(versions)

    def _read_library(self, library: Proto) -> list[Proto]:
        self._document.gradients = [
            Gradient(
                function=entry.function_name,
                gradient=entry.gradient_func,
                hints=unknown_field_hints(entry),
            )
            for entry in library.gradient
        ]
        self._document.registered_gradients = [
            RegisteredGradient(
                op_type=entry.registered_op_type,
                gradient=entry.gradient_func,
                hints=unknown_field_hints(entry),
            )
            for entry in library.registered_gradients
        ]
        self._hints.unknown_fields["FunctionDefLibrary"] = unknown_fields(library)
        return list(library.function)

    def _read_bodies(
        self, graph_def: Proto | None, function_defs: list[Proto]
    ) -> list[SymbolTable]:
        document, findings = self._document, self._findings
        document.functions = [*map(FunctionReader(self._attrs).read, function_defs)]
        identity.invent_function_ids(document)
        ops = OpTable(document)
        nodes = NodeReader(self._attrs, ops, findings)
        if graph_def is not None:
            document.graph = lift_interface(nodes.read(graph_def.node, Place("/graph")), findings)
        for index, function in enumerate(document.functions):
            place = Place(f"/functions/{index}", function.id)
            function.nodes = nodes.read(function_defs[index].node_def, place)
        identity.invent_member_ids(document)
        tables = symbol_tables(document, ops)
        for symbols in tables:
            flatten_edges(symbols)
            if nodes.some_lack_attrs or symbols.body.results:
                note_absent(symbols)
        return tables

    def _warn_of_renames(self, tables: list[SymbolTable]) -> None:
        for change in plan_names(self._document, tables):
            self._findings.warning(
                "not-preserved",
                change.place,
                f"The name {quote(change.requested)} is {change.reason}, which TensorFlow refuses. "
                f"Export will write {quote(change.name)}.",
            )
