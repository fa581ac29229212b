"""`ir.load` and `ir.save`."""

import warnings

from graphdef_ir.converter.api.files import FilePath, save_model
from graphdef_ir.converter.api.ir.model import Model, wrap
from graphdef_ir.converter.model.reading import Source, read
from graphdef_ir.converter.protos.sources import ModelSource
from graphdef_ir.schemas.options import DEFAULT_LIMITS, Encoding, Kind, Limits


def load(
    source: Source,
    *,
    weights: ModelSource | None = None,
    tags: str | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Model:
    """Read any model, document, `Frozen` or `Export`.

    `weights` is the model that holds the detached tensors, and the variables and assets to save.
    """
    model = read(source, limits, tags=tags, weights=weights)
    held = model.sources.weights
    if weights is not None and not (
        held and held.saved_model and model.shell.kind == "saved_model"
    ):
        model.sources.require_weights_used()
    return wrap(model)


def save(
    model: Model,
    path: FilePath,
    *,
    kind: Kind | None = None,
    encoding: Encoding | None = None,
    force: bool = False,
) -> None:
    """Check the model as export does, and write it. A `.json` path gets the document.

    A SavedModel is written as a folder or a `.zip`, with the variables and assets that it was
    loaded with.
    """
    if not isinstance(model, Model):
        raise TypeError(f"`model` is an ir.Model, not a {type(model).__name__}.")
    written = save_model(model.as_model(), path, kind=kind, encoding=encoding, force=force)
    for found in written.findings.diagnostics if written else ():
        warnings.warn(f"{found.code}: {found.message}", stacklevel=2)
    for rename in written.renames if written else ():
        warnings.warn(f"Renamed {rename.from_!r} to {rename.to!r}.", stacklevel=2)
