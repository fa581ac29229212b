"""The library's conversions: one function for each route."""

from dataclasses import dataclass, field
from typing import Any, get_args

from graphdef_ir.converter.errors import GraphDefError, InvalidError
from graphdef_ir.converter.findings import MAX_LISTED, Findings, quote, suggest
from graphdef_ir.converter.ir.ops.definitions import bundled_definition, bundled_ops
from graphdef_ir.converter.protos.arguments import require_string, require_text
from graphdef_ir.converter.protos.reading import ModelSource, read_model
from graphdef_ir.converter.serde.documents.dumping import dump_json
from graphdef_ir.converter.serde.documents.loading import (
    DocumentSource,
    load_as_written,
    load_private,
)
from graphdef_ir.converter.serde.documents.sharing import unshared
from graphdef_ir.converter.serde.importing.document import import_document, read_weights
from graphdef_ir.converter.serde.regions.origins import Origins
from graphdef_ir.converter.serde.regions.raising import raise_regions
from graphdef_ir.converter.targets.tensorflow.target import ExportOptions, Outcome, export_document
from graphdef_ir.schemas.diagnostics import Diagnostic, Rename, Report
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.ops import OpDef
from graphdef_ir.schemas.options import (
    DEFAULT_LIMITS,
    ControlFlow,
    Encoding,
    Kind,
    Limits,
    Names,
    Retvals,
    ShapeChecks,
    Weights,
)


@dataclass(frozen=True, kw_only=True)
class Export:
    """What `export_model` wrote, and what it has to say."""

    model: bytes = field(repr=False)
    kind: Kind
    renames: list[Rename]
    diagnostics: list[Diagnostic]
    """The first 100 errors, which only `force` lets through, then the first 100 warnings."""
    errors: int
    warnings: int


def import_model(
    model: ModelSource,
    *,
    kind: Kind | None = None,
    encoding: Encoding | None = None,
    tags: str | None = None,
    weights: Weights = "inline",
    control_flow: ControlFlow = "functions",
    limits: Limits = DEFAULT_LIMITS,
) -> Document:
    """The document of a model: bytes, a file, a SavedModel folder or a TensorFlow message."""
    return unshared(import_shared(model, kind, encoding, tags, weights, limits, control_flow))


def import_json(
    model: ModelSource,
    *,
    kind: Kind | None = None,
    encoding: Encoding | None = None,
    tags: str | None = None,
    weights: Weights = "inline",
    control_flow: ControlFlow = "functions",
    limits: Limits = DEFAULT_LIMITS,
) -> bytes:
    """The same document as `import_model` gives, as JSON."""
    return dump_json(import_shared(model, kind, encoding, tags, weights, limits, control_flow))


def export_model(
    document: DocumentSource,
    *,
    kind: Kind | None = None,
    function: str | None = None,
    encoding: Encoding = "binary",
    float16: bool = False,
    names: Names = "unique",
    retvals: Retvals = "keep",
    force: bool = False,
    fail_on_warnings: bool = False,
    shapes: ShapeChecks = "off",
    weights: ModelSource | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Export:
    """The model of a document, typed or in JSON. Raises `InvalidError` with every error found.

    `weights` is a model that holds the document's detached tensors. With `fail_on_warnings`, a
    warning is reason enough to raise, even with `force`. With `encoding="tfjs"` the model is a
    zip, and `float16` halves its weights.
    """
    options = ExportOptions(
        kind, function, encoding, names, retvals, force, fail_on_warnings, shapes, float16=float16
    )
    model, kind, renames, findings = _export(document, options, weights, limits)
    if model is None:
        raise findings.refusal()
    return Export(
        model=model,
        kind=kind,
        renames=renames,
        diagnostics=findings.diagnostics,
        errors=findings.errors,
        warnings=findings.warnings,
    )


def check_document(
    document: DocumentSource,
    *,
    kind: Kind | None = None,
    function: str | None = None,
    encoding: Encoding = "binary",
    float16: bool = False,
    names: Names = "unique",
    retvals: Retvals = "keep",
    force: bool = False,
    fail_on_warnings: bool = False,
    shapes: ShapeChecks = "warn",
    max_diagnostics: int = MAX_LISTED,
    weights: ModelSource | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Report:
    """What `export_model` would find and do. Raises only for unreadable or too large input.

    It lists `max_diagnostics` errors at most, and as many warnings.
    """
    options = ExportOptions(
        kind, function, encoding, names, retvals, force, fail_on_warnings, shapes, float16=float16
    )
    try:
        if type(max_diagnostics) is not int or max_diagnostics < 1:
            message = f"`max_diagnostics` is a positive integer, not {quote(max_diagnostics)}."
            raise InvalidError.of("invalid-option", message)
        options = options._replace(max_diagnostics=max_diagnostics)
        model, _, renames, findings = _export(document, options, weights, limits)
    except InvalidError as refusal:
        return _report(False, refusal, [])
    return _report(model is not None, findings, renames)


def load_document(document: DocumentSource, *, limits: Limits = DEFAULT_LIMITS) -> Document:
    """The typed document of JSON bytes, JSON text, a path object or plain dicts and lists."""
    return unshared(load_as_written(document, limits))


def dump_document(document: Document) -> bytes:
    """A typed document as JSON, one node to a line."""
    return dump_json(document)


def op_definition(name: str) -> OpDef:
    """The definition of a bundled op."""
    require_string("name", name)
    definition = bundled_definition(name)
    if definition is None:
        message = f"No bundled op is named {quote(name)}.{suggest(name, bundled_ops(), 3)}"
        raise InvalidError.of("unknown-op", message)
    return unshared(definition)


def import_shared(
    model: ModelSource,
    kind: Kind | None,
    encoding: Encoding | None,
    tags: str | None,
    weights: Weights,
    limits: Limits,
    control_flow: ControlFlow = "functions",
) -> Document:
    """A document whose equal attrs are one object, for callers that only read it."""
    require_choices(kind=kind, encoding=encoding, weights=weights, control_flow=control_flow)
    detached: dict[str, bytes] | None = {} if weights == "detach" else None
    document = import_document(
        read_model(model, kind, encoding, limits), limits, tags=tags, detached=detached
    )
    if control_flow == "regions":
        raise_regions(document, limits)
    return document


def _export(
    document: DocumentSource, options: ExportOptions, weights: ModelSource | None, limits: Limits
) -> Outcome:
    require_choices(
        kind=options.kind, encoding=options.encoding, names=options.names, retvals=options.retvals
    )
    require_choices(shapes=options.shapes)
    require_text(function=options.function)
    origins = Origins()
    private = load_private(document, limits, origins=origins)
    held = {} if weights is None else read_weights(weights, limits)
    is_one_function = origins and private.graph is None and len(origins.given) == 1
    writes_library = (options.kind or private.kind) == "function_library"
    if is_one_function and options.function is None and not writes_library:
        options = options._replace(function=origins.given[0])
    with origins.relocating():
        outcome = export_document(private, options, held)
    origins.relocate(outcome.findings.diagnostics)
    return outcome


def _report(ok: bool, found: Findings | GraphDefError, renames: list[Rename]) -> Report:
    return Report(
        ok=ok,
        errors=found.errors,
        warnings=found.warnings,
        diagnostics=found.diagnostics,
        renames=renames,
    )


_CHOICES = {
    "kind": Kind,
    "encoding": Encoding,
    "weights": Weights,
    "control_flow": ControlFlow,
    "shapes": ShapeChecks,
    "names": Names,
    "retvals": Retvals,
}


def require_choices(**options: Any) -> None:
    """A mistyped option must not quietly act as the default."""
    for name, value in options.items():
        choices = get_args(_CHOICES[name])
        if value is not None and value not in choices:
            message = f"`{name}` is one of {', '.join(choices)}, not {quote(value)}."
            raise InvalidError.of("invalid-option", message)
