"""The library's import, export and check."""

from graphdef_ir.converter.api.options import takes
from graphdef_ir.converter.api.results import Export
from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import quote, suggest
from graphdef_ir.converter.ir.ops.definitions import bundled_definition, bundled_ops
from graphdef_ir.converter.model.reading import Source, read
from graphdef_ir.converter.protos.arguments import require_string
from graphdef_ir.converter.serde.documents.dumping import dump_json
from graphdef_ir.converter.serde.documents.loading import DocumentSource, load_as_written
from graphdef_ir.converter.serde.documents.sharing import unshared
from graphdef_ir.converter.serde.regions.raising import raise_regions
from graphdef_ir.converter.targets.table import dry_run, export
from graphdef_ir.converter.targets.target import Written
from graphdef_ir.schemas.diagnostics import Report
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.ops import OpDef
from graphdef_ir.schemas.options import (
    DEFAULT_LIMITS,
    CheckOptions,
    ExportOptions,
    ImportOptions,
    Limits,
)


@takes(ImportOptions)
def import_model(model: Source, options: ImportOptions) -> Document:
    """Return the document of a model: bytes, a file, a folder, an archive or a message."""
    return unshared(import_shared(model, options))


@takes(ImportOptions)
def import_json(model: Source, options: ImportOptions) -> bytes:
    """Return the same document as `import_model`, as JSON."""
    return dump_json(import_shared(model, options))


def import_shared(source: Source, options: ImportOptions) -> Document:
    """Return a document whose equal attrs are one object, for callers that only read it."""
    model = read(
        source,
        options.limits,
        kind=options.kind,
        encoding=options.encoding,
        tags=options.tags,
        detach=options.weights == "detach",
    )
    document = model.document
    if options.control_flow == "regions":
        raise_regions(document, options.limits, keep=model.origins.given)
    return document


@takes(ExportOptions)
def export_model(document: Source, options: ExportOptions) -> Export:
    """Check a document or a model, and write it. Raises `InvalidError` with every error found."""
    return Export.of(export_written(document, options))


def export_written(source: Source, options: ExportOptions) -> Written:
    """Return the model before its pieces are joined, for callers that only send it on."""
    model = read(source, options.limits, tags=options.tags, weights=options.weights)
    return export(model, options)


def _refused(error: InvalidError) -> Report:
    return Report(
        ok=False,
        errors=error.errors,
        warnings=error.warnings,
        diagnostics=error.diagnostics,
        renames=[],
    )


@takes(CheckOptions, if_invalid=_refused)
def check_document(document: Source, options: CheckOptions) -> Report:
    """Report what `export_model` would find and do. Raises only for unreadable or large input."""
    model = read(document, options.limits, tags=options.tags, weights=options.weights)
    return dry_run(model, options)


def load_document(document: DocumentSource, *, limits: Limits = DEFAULT_LIMITS) -> Document:
    """Return the typed document of JSON bytes, JSON text, a path object or dicts and lists."""
    return unshared(load_as_written(document, limits))


def dump_document(document: Document) -> bytes:
    """Return a typed document as JSON, one node to a line."""
    return dump_json(document)


def op_definition(name: str) -> OpDef:
    """Return the definition of a bundled op."""
    require_string("name", name)
    definition = bundled_definition(name)
    if definition is None:
        message = f"No bundled op is named {quote(name)}.{suggest(name, bundled_ops(), 3)}"
        raise InvalidError.of("unknown-op", message)
    return unshared(definition)
