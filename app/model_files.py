"""`ir.load` and `ir.save`. They write as the command does, so no input is ever lost."""

import os
import warnings
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

import graphdef_ir
from graphdef_ir.app.cli import losses, reading, suffixes, writing
from graphdef_ir.app.cli.guard import Guard, Loss
from graphdef_ir.app.cli.terminal import Trouble
from graphdef_ir.converter.protos.sources import ModelSource, OpenModel, open_model
from graphdef_ir.converter.api.ir.model import (
    Either,
    Model,
    read,
    stripped_debug_info,
    unfed_inputs,
)
from graphdef_ir.converter.targets.tensorflow.companions import Companions, require_same_model
from graphdef_ir.schemas.options import DEFAULT_LIMITS, Encoding, Kind, Limits


class _Origin(NamedTuple):
    source: str | None = None
    """The path that the model was read from."""
    model: OpenModel | None = None
    weights_source: str | None = None
    weights: OpenModel | None = None
    limits: Limits = DEFAULT_LIMITS


_ORIGINS: WeakKeyDictionary[Model, _Origin] = WeakKeyDictionary()


def load(
    source: Either,
    *,
    weights: ModelSource | None = None,
    tags: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Model:
    """Reads any model or document. `weights` is the model of a document's detached tensors."""
    held = None if weights is None else open_model(weights, limits)
    model, found = read(source, held, tags, limits)
    if found.model and held and not (held.saved_model and found.document.kind == "saved_model"):
        require_same_model(found.model, held)
    _ORIGINS[model] = _Origin(_path(source), found.model, _path(weights), held, limits)
    return model


def save(
    model: Model,
    path: str | os.PathLike[str],
    *,
    kind: Kind | None = None,
    encoding: Encoding | None = None,
    force: bool = False,
) -> None:
    """Checks the model as export does, and writes it. A `.json` path gets the document.

    A SavedModel is written as a folder, with the variables and assets that it was loaded with.
    """
    if not isinstance(model, Model):
        raise TypeError(f"`model` is an ir.Model, not a {type(model).__name__}.")
    origin, output = _ORIGINS.get(model, _Origin()), os.fspath(path)
    guard, document = Guard(origin.limits, output), model.to_document()
    try:
        _protect(guard, origin.source, origin.model, losses.of_original)
        _protect(guard, origin.weights_source, origin.weights, losses.of_weights)
        if suffixes.encoding_of(output) == "json" and not (kind or encoding):
            writing.write_file(guard, graphdef_ir.dump_document(document), "json", "document")
            return
        kind, encoding = writing.form_of(output, kind, encoding)
        done = graphdef_ir.export_model(
            document,
            kind=kind,
            encoding=encoding,
            force=force,
            weights=origin.weights,
            limits=origin.limits,
        )
        weights = origin.weights
        beside = Companions(weights or origin.model, weights is None, stripped_debug_info(model))
        writing.write_export(guard, done, encoding, beside)
    except Trouble as trouble:
        raise graphdef_ir.InvalidError.of("invalid-option", f"Not saved: {trouble}.") from None
    for found in done.diagnostics:
        warnings.warn(f"{found.code}: {found.message}", stacklevel=2)
    for message in unfed_inputs(model) if done.kind in ("saved_model", "meta_graph") else ():
        warnings.warn(message, stacklevel=2)
    for rename in done.renames:
        warnings.warn(f"Renamed {rename.from_!r} to {rename.to!r}.", stacklevel=2)


def _protect(guard: Guard, path: str | None, opened: OpenModel | None, loss: Loss) -> None:
    if path is None:
        return
    if opened is None:
        guard.protect(path, loss)
    else:
        reading.note_input(path, opened, guard, loss)


def _path(source: object) -> str | None:
    return str(Path(source).absolute()) if isinstance(source, str | os.PathLike) else None
