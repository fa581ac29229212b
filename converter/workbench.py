"""The library's work on graphs: inspect, edit, merge and diff."""

import os
from pathlib import Path
from typing import Any

from graphdef_ir.converter.documents.detecting import is_document
from graphdef_ir.converter.documents.loading import load_private
from graphdef_ir.converter.documents.sharing import unshared
from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.importing.document import import_document
from graphdef_ir.converter.inspection.summary import inspect
from graphdef_ir.converter.library import require_choices
from graphdef_ir.converter.protos.reading import ModelSource, model_file, read_model
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.inspection import Inspection
from graphdef_ir.schemas.options import DEFAULT_LIMITS, Encoding, Kind, Limits


def inspect_model(
    model: ModelSource | Document | dict[str, Any],
    *,
    kind: Kind | None = None,
    encoding: Encoding | None = None,
    tags: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Inspection:
    """The inputs, likely outputs and figures of what `import_model` takes, or of a document."""
    require_choices(kind=kind, encoding=encoding)
    if isinstance(model, str | os.PathLike):
        model = model_file(Path(model)).read_bytes()
    if isinstance(model, Document | dict) or (isinstance(model, bytes) and is_document(model)):
        if (kind, encoding, tags) != (None, None, None):
            message = "`kind`, `encoding` and `tags` are for a model, and this is a document."
            raise InvalidError.of("invalid-option", message)
        return unshared(inspect(load_private(model, limits), None))
    read = read_model(model, kind, encoding)
    return unshared(inspect(import_document(read, limits, tags=tags), read.encoding))
