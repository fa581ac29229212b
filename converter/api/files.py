"""Saves the library's results as the command does, so that no input is ever lost."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from graphdef_ir.converter.api.options import validated
from graphdef_ir.converter.errors import InvalidError, OutputError
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.model.sources import Sources
from graphdef_ir.converter.output import losses, saving, suffixes
from graphdef_ir.converter.output.guard import Guard, Loss
from graphdef_ir.converter.protos.arguments import path_of
from graphdef_ir.converter.serde.documents.dumping import dump_json
from graphdef_ir.converter.targets.table import export
from graphdef_ir.converter.targets.target import Written
from graphdef_ir.schemas.options import Encoding, ExportOptions, Kind

FilePath = str | os.PathLike[str]


def save_written(written: Written, path: FilePath, loss: Loss | None = None) -> None:
    """Write an exported model. Without `loss`, it may not replace the file that it was made of."""
    with _guarding(written.sources, path, loss) as guard:
        saving.save(written, guard)


def save_model(
    model: Model,
    path: FilePath,
    *,
    kind: Kind | None = None,
    encoding: Encoding | None = None,
    force: bool = False,
    **form: Any,
) -> Written | None:
    """Export an edited model and write it. A `.json` path gets the document, and returns None."""
    output = os.fspath(path)
    if suffixes.encoding_of(output) == "json" and not (kind or encoding or any(form.values())):
        model.sources.require_unchanged_state("A document")
        with _guarding(model.sources, path, losses.of_original) as guard:
            saving.save_bytes(dump_json(model.document), guard, "document")
        return None
    kind, encoding = suffixes.form_of(output, kind, encoding)
    given = {"kind": kind, "encoding": encoding, "force": force, **form}
    written = export(model, validated(ExportOptions, given))
    save_written(written, path, losses.of_original)
    return written


@contextmanager
def _guarding(sources: Sources, path: FilePath, loss: Loss | None) -> Iterator[Guard]:
    path_of(path)  # Refuses a name that no file can have.
    guard = Guard(sources.limits, os.fspath(path))
    try:
        guard.protect_sources(sources, loss)
        yield guard
    except OutputError as error:
        raise InvalidError.of("invalid-option", f"Not saved: {error}.") from None
