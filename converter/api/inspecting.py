"""The library's inspect and diff."""

from graphdef_ir.converter.api.sources import Either, read_either
from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.protos.sources import OpenModel
from graphdef_ir.converter.serde.checkpoints.assets import assets_of
from graphdef_ir.converter.serde.checkpoints.opening import checkpoint_of
from graphdef_ir.converter.serde.documents.dumping import dump_json
from graphdef_ir.converter.serde.documents.loading import (
    DocumentSource,
    JsonSource,
    load_private,
)
from graphdef_ir.converter.serde.documents.requests import load_request
from graphdef_ir.converter.serde.documents.sharing import unshared
from graphdef_ir.converter.views.diff.documents import diff
from graphdef_ir.converter.views.diff.state import Side
from graphdef_ir.converter.views.inspect.summary import inspect
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.edits import (
    Diff,
    DiffRequest,
)
from graphdef_ir.schemas.inspection import Inspection
from graphdef_ir.schemas.options import DEFAULT_LIMITS, Encoding, Kind, Limits

_Opened = tuple[DocumentSource, OpenModel | None]
"""A document, and the model that it was imported from."""


def inspect_model(
    model: Either,
    *,
    kind: Kind | None = None,
    encoding: Encoding | None = None,
    tags: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Inspection:
    """The inputs, likely outputs and figures of what `import_model` takes, or of a document."""
    read = read_either(model, limits, kind, encoding, tags)
    return unshared(inspect(read.document, read.encoding))


def diff_documents(
    before: DocumentSource, after: DocumentSource, *, limits: Limits = DEFAULT_LIMITS
) -> Diff:
    """How two documents differ in meaning."""
    return diff_opened((before, None), (after, None), limits)


def diff_models(
    before: Either, after: Either, *, tags: str | None = None, limits: Limits = DEFAULT_LIMITS
) -> Diff:
    """How two models differ in meaning, in their variables and in their assets.

    Each is what `inspect_model` takes. `not_compared` says so if one comes without its files.
    """
    old, new = (read_either(given, limits, tags=tags) for given in (before, after))
    return diff(_side(old.document, old.model), _side(new.document, new.model))


def diff_opened(before: _Opened, after: _Opened, limits: Limits) -> Diff:
    old, new = (_side(load_private(source, limits), model) for source, model in (before, after))
    return diff(old, new)


def answer_diff(request: JsonSource, limits: Limits) -> bytes:
    typed = load_request(request, DiffRequest, limits)
    return dump_json(diff(Side(typed.before), Side(typed.after)))


def _side(document: Document, model: OpenModel | None) -> Side:
    if model is None:
        return Side(document)
    try:
        checkpoint = checkpoint_of(model)
    except UnreadableError as error:
        return Side(document, error, assets_of(model))
    found_at = model.files.show(model.name) if model.files and model.was_found else None
    return Side(document, checkpoint, assets_of(model), found_at)
