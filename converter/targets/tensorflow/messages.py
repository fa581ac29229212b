"""The target for TensorFlow's own messages, in each of protobuf's encodings."""

from dataclasses import dataclass

from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.passes.quantization.quantize import quantize
from graphdef_ir.converter.pipelines.freeze.rules import FreezeRules
from graphdef_ir.converter.protos.finding import SAVED_MODELS
from graphdef_ir.converter.protos.writing import encode_model
from graphdef_ir.converter.rewrite.runner import run_pass
from graphdef_ir.converter.serde.exporting.message import (
    MAX_MESSAGE_BYTES,
    enforce_size,
    write_message,
)
from graphdef_ir.converter.serde.exporting.selection import Selection
from graphdef_ir.converter.serde.index.spelling import OutputNames, spell_edges
from graphdef_ir.converter.serde.naming.planning import Change
from graphdef_ir.converter.serde.naming.renaming import follow_renames
from graphdef_ir.converter.targets.checking import check_selection, choose_names, select
from graphdef_ir.converter.targets.signatures import written_signature
from graphdef_ir.converter.targets.target import Job, Product, Target
from graphdef_ir.converter.targets.tensorflow.loaders import keep_loaders_agreeing
from graphdef_ir.converter.targets.tensorflow.outputs import keep_outputs
from graphdef_ir.converter.targets.tensorflow.saved_model import SavedModelFolder
from graphdef_ir.schemas.graph import Result
from graphdef_ir.schemas.options import Encoding


@dataclass
class TensorFlow(Target[Selection]):
    """It works on the document, so that a plain export never builds the core."""

    encoding: Encoding
    media_type: str
    extension: str
    suffixes: tuple[str, ...] = ()
    freezing = FreezeRules(MAX_MESSAGE_BYTES)

    def __post_init__(self) -> None:
        self.is_binary = self.encoding == "binary"

    def legalize(self, job: Job) -> Selection:
        kind = job.options.kind or job.model.shell.kind
        if job.options.function is None:
            keep_outputs(job, kind)
            if kind in ("meta_graph", "saved_model"):
                keep_loaders_agreeing(job, kind)
        if job.options.quantizes:
            _quantize(job)
        return select(job, kind)

    def check(self, job: Job, subject: Selection) -> None:
        check_selection(job, subject)

    def write(self, job: Job, subject: Selection) -> Product:
        document, findings, sources = job.document, job.findings, job.model.sources
        selection, changes = choose_names(job, subject)
        # Edges are spelled before any name changes: one may name its callee's result as requested.
        output_names = _output_names(changes)
        for symbols in selection.every:
            spell_edges(symbols, output_names)
        for change in changes:
            change.item.name = change.name
        follow_renames(document, selection.every, findings)
        pieces = write_message(document, selection, sources.detached, findings)
        enforce_size(pieces, selection, sources.detached)
        job.stop_on_errors()
        if not self.is_binary:
            pieces = [encode_model(b"".join(pieces), document.kind, self.encoding, findings)]
        product = Product(document.kind, pieces, signature=written_signature(document))
        if document.kind != "saved_model":
            sources.require_unchanged_state(f"A {document.kind}")
            return product
        graph = b"".join(pieces)
        # The graph alone would lack the changed variables and assets.
        product = product._replace(message=None if sources.has_changed_state else graph)
        folder = SavedModelFolder(document, graph, self.encoding, sources)
        return product._replace(folder=folder.contents, entries=SAVED_MODELS[:2])


def _quantize(job: Job) -> None:
    module = job.model.module
    nodes = (node for graph in module.graphs for node in graph.nodes)
    if any(node.traits.variable and node.attr("dtype") == "float32" for node in nodes):
        raise InvalidError.of(
            "invalid-option",
            "`float16` and `int8` are for constants, and this model's weights are variables. "
            "Use `freeze` in place of `edit` or `export`. With `--kind saved_model`, it writes a "
            "SavedModel, and `--signature` may be repeated.",
        )
    job.quantized = run_pass(module, quantize, module, job.options)


def _output_names(changes: list[Change]) -> OutputNames:
    """Return the names of the results of each function in which a result is renamed."""
    given = {id(change.item): change.name for change in changes}
    callees = {c.symbols for c in changes if isinstance(c.item, Result) and c.symbols.as_function}
    return {
        symbols.place.function: [given.get(id(r), r.name) for r in symbols.body.results]
        for symbols in callees
        if symbols.place.function is not None
    }
