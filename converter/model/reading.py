"""Reads any model or document into a `Model`."""

import os
import re
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.model.sources import Sources
from graphdef_ir.converter.model.tags import serving_tags, with_tags
from graphdef_ir.converter.progress import step
from graphdef_ir.converter.protos.reading import read_model
from graphdef_ir.converter.protos.sources import ModelSource, OpenModel, open_model
from graphdef_ir.converter.serde.documents.detecting import is_document
from graphdef_ir.converter.serde.documents.loading import DocumentSource, load_private
from graphdef_ir.converter.serde.importing.document import import_document
from graphdef_ir.converter.serde.regions.origins import Origins
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.options import Encoding, Kind, Limits

_JSON_OBJECT = re.compile(r"\ufeff?\s*\{")


@runtime_checkable
class HoldsModel(Protocol):
    """One of the library's results or handles, such as a `Frozen` or an `ir.Model`."""

    def as_model(self) -> Model:
        """Return a model that is the caller's to change."""


Source = ModelSource | Document | dict[str, Any] | Model | HoldsModel


@step("reading")
def read(
    source: Source,
    limits: Limits,
    *,
    kind: Kind | None = None,
    encoding: Encoding | None = None,
    tags: str | None = None,
    weights: ModelSource | None = None,
    checkpoint: ModelSource | None = None,
    for_serving: bool = False,
    detach: bool = False,
) -> Model:
    """Return a model that shares nothing with `source`, unless `source` is a `Model` itself.

    `weights` is the model that holds the detached tensors, the variables and the assets, and
    `checkpoint` overrides its variables. `for_serving` takes the meta graph for serving, not the
    first one, and lets `tags` choose among those of a document too. `detach` puts a digest in
    place of each large tensor of a model.
    """
    if isinstance(source, HoldsModel):
        source = source.as_model()
        source.sources = source.sources.copy()
    found = source if isinstance(source, Model) else _open(source, limits)
    if isinstance(found, OpenModel):
        parsed = read_model(found, kind, encoding, limits, tags)
        tags = None if parsed.is_logged else tags
        has_choice = parsed.kind == "saved_model" and len(parsed.message.meta_graphs) > 1
        if for_serving and has_choice and tags is None:
            tags = serving_tags(parsed.message.meta_graphs)
        document = import_document(parsed, limits, tags=tags, detached={} if detach else None)
        model = Model(document, limits, Sources(limits, found, parsed.encoding))
    elif detach or kind or encoding or (tags is not None and not for_serving):
        options = "`weights=detach` is" if detach else "`kind`, `encoding` and `tags` are"
        raise InvalidError.of("invalid-option", f"{options} for a model, and this is a document.")
    else:
        model = found
        if for_serving and (chosen := with_tags(model.shell, tags, limits)) is not model.shell:
            model.content = chosen
    if weights is not None or checkpoint is not None:
        held = model.sources.weights if weights is None else open_model(weights, limits)
        checkpoint = model.sources.given_checkpoint if checkpoint is None else checkpoint
        model.sources = replace(model.sources, weights=held, given_checkpoint=checkpoint)
    return model


def _open(source: ModelSource | Document | dict[str, Any], limits: Limits) -> Model | OpenModel:
    """Load a document, or open a model for import."""
    is_json = isinstance(source, str) and _JSON_OBJECT.match(source) and not os.path.lexists(source)
    if isinstance(source, Document | dict) or (isinstance(source, str) and is_json):
        return _load(source, limits, None)
    opened = open_model(source, limits)
    if opened.message is not None:
        return opened
    unread = [opened.read()]
    if is_document(unread[0]):
        return _load(unread[0], limits, opened)
    # Import takes these bytes over, so that the weights are neither read twice nor kept in memory.
    return replace(opened, read=lambda: unread.pop() if unread else opened.read())


def _load(source: DocumentSource, limits: Limits, opened: OpenModel | None) -> Model:
    origins = Origins()
    document = load_private(source, limits, origins=origins)
    return Model(document, limits, Sources(limits, opened), origins)
