"""The library's edit, merge and freeze."""

from collections.abc import Iterable, Mapping
from typing import Any

from graphdef_ir.converter.api.options import require_switch, takes
from graphdef_ir.converter.api.results import Edited, Frozen, export_options
from graphdef_ir.converter.api.weights import set_weights
from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.model.reading import Source, read
from graphdef_ir.converter.pipelines.edits import run_edits, set_variables_first
from graphdef_ir.converter.pipelines.freeze.pipeline import freeze
from graphdef_ir.converter.pipelines.freeze.several import freeze_signatures
from graphdef_ir.converter.pipelines.requested_edits import (
    edits_of_freeze,
    edits_of_options,
    read_to_change,
    requested_edits,
)
from graphdef_ir.converter.pipelines.requested_merge import merge_requested
from graphdef_ir.converter.protos.arguments import listed
from graphdef_ir.converter.rewrite.rewriter import refusing_at
from graphdef_ir.converter.run.verifying import Verifier
from graphdef_ir.converter.serde.containers.loaders import require_unedited_copies
from graphdef_ir.converter.serde.documents.sharing import with_nodes_apart
from graphdef_ir.converter.targets.table import TARGETS, export
from graphdef_ir.schemas.edit_options import EditOptions, FreezeOptions, MergeOptions
from graphdef_ir.schemas.edits import Edit
from graphdef_ir.schemas.options import ToleranceOptions
from graphdef_ir.schemas.signatures import KeepSignatures

__all__ = ["edits_of_options"]


@takes(EditOptions)
def edit_document(document: Source, options: EditOptions) -> Edited:
    """Edit a copy of a document or a model.

    `edits`, such as `[{"edit": "sort"}]`, run first, and then those that other options stand for,
    such as `simplify=True`. Options such as `kind` and `float16` say how the result is saved.
    """
    return _apart(edit_shared(document, options))


def edit_shared(source: Source, options: EditOptions, first: Iterable[Edit] = ()) -> Edited:
    """Edit for a caller that only reads the result, in which equal attrs are one object."""
    edits = requested_edits(options, first)
    model = read(read_to_change(source, options), options.limits, weights=options.weights)
    changes = set_weights(model, options.set_weights)
    return Edited.of(model, changes + run_edits(model, edits, verbose=options.verbose), options)


@takes(MergeOptions)
def merge_documents(parts: Iterable[Mapping[str, Any]], options: MergeOptions) -> Edited:
    """Make one graph of all `parts`. Each has a `prefix`, and any model as its `document`."""
    return _apart(merge_shared(parts, options))


def merge_shared(parts: Iterable[Mapping[str, Any]], options: MergeOptions) -> Edited:
    """Merge for a caller that only reads the result."""
    merged, changes = merge_requested(listed("parts", parts), options)
    return Edited.of(read(merged, options.limits, weights=options.weights), changes, options)


@takes(FreezeOptions)
def freeze_model(model: Source, options: FreezeOptions) -> Frozen:
    """Make one flat graph that runs by itself, of a SavedModel or of a graph and its checkpoint.

    `signature` chooses what to keep, or else `extract` and `inputs` do. `set_value`,
    `replace_uses` and `inference` run first, and the other edits run on the frozen graph.
    """
    require_switch(options, "verify", ToleranceOptions)
    ends, edits = edits_of_freeze(options)
    held = {"weights": options.weights, "checkpoint": options.checkpoint}
    found = read(model, options.limits, tags=options.tags, for_serving=True, **held)
    with refusing_at(Place()):
        require_unedited_copies(found.module)
    assigned = set_variables_first(found, edits) + set_weights(found, options.set_weights)
    verifier = Verifier(found, ends, edits.values(), options) if options.verify else None
    rules = TARGETS[options.encoding].freezing
    how: dict[str, Any] = {"drop_writes": options.drop_writes, "verbose": options.verbose}
    if isinstance(ends, KeepSignatures):
        changes, taken = freeze_signatures(found, ends.names, edits, rules, **how)
    else:
        changes, taken = freeze(found, ends, edits, rules, kind=options.kind, **how)
    if verifier:
        verifier.keep(found, export_options(options))
    written = export(found, export_options(options))
    signature = written.signature
    return Frozen.of(
        written,
        inputs={key: info.value or "" for key, info in signature.inputs.items()},
        outputs={key: info.value or "" for key, info in signature.outputs.items()},
        signature=signature,
        taken=taken,
        verified=verifier and verifier.verify(written),
        asset_paths=[*found.sources.other_paths],
        changes=assigned + changes,
    )


def _apart(edited: Edited) -> Edited:
    edited.document = with_nodes_apart(edited.document)
    return edited
