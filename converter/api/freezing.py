"""The library's freezing."""

import contextlib
import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.api.conversions import import_shared, require_choices
from graphdef_ir.converter.api.shapes import parse_shape
from graphdef_ir.converter.api.sources import Either, read_for_serving
from graphdef_ir.converter.errors import InvalidError, UnreadableError
from graphdef_ir.converter.findings import Place, quote
from graphdef_ir.converter.ir.ops.edges import with_port
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.passes.interface.sign import leave_container
from graphdef_ir.converter.pipelines.edits import apply_edit
from graphdef_ir.converter.pipelines.freeze.boundary import Boundary
from graphdef_ir.converter.pipelines.freeze.checkpoint_values import CheckpointValues
from graphdef_ir.converter.pipelines.freeze.pipeline import Freezer, Request
from graphdef_ir.converter.protos.arguments import listed
from graphdef_ir.converter.protos.files import Files
from graphdef_ir.converter.protos.reading import ModelSource
from graphdef_ir.converter.protos.sources import OpenModel, open_model
from graphdef_ir.converter.rewrite.rewriter import Rewriter, refusing_at
from graphdef_ir.converter.serde.checkpoints.opening import checkpoint_of, find_checkpoint
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint
from graphdef_ir.converter.serde.documents.loading import load
from graphdef_ir.converter.serde.from_core import from_core
from graphdef_ir.converter.serde.importing.document import read_weights
from graphdef_ir.converter.serde.to_core import to_core
from graphdef_ir.converter.targets.tensorflow.companions import require_same_model
from graphdef_ir.converter.targets.tensorflow.target import (
    MAX_MESSAGE_BYTES,
    ExportOptions,
    export_document,
)
from graphdef_ir.schemas import options
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.containers import Signature
from graphdef_ir.schemas.diagnostics import Diagnostic, Rename
from graphdef_ir.schemas.document import IR_VERSION, Document
from graphdef_ir.schemas.edits import Edit, EditRequest, Extract, SetShape
from graphdef_ir.schemas.frozen import FreezeReport, Taken
from graphdef_ir.schemas.options import DEFAULT_LIMITS, Encoding, Kind, Limits
from graphdef_ir.schemas.simplifying import Unfuse

_KINDS_WITH_SIGNATURE = ("meta_graph", "saved_model")


@dataclass(frozen=True, kw_only=True)
class Frozen:
    """What `freeze_model` wrote, and how to run it."""

    model: bytes = field(repr=False)
    kind: Kind
    inputs: dict[str, str]
    """The name of the tensor to feed, such as `x:0`, by its key."""
    outputs: dict[str, str]
    """The name of the tensor to fetch, by its key."""
    signature: Signature = field(repr=False)
    """The same inputs and outputs, with their dtypes and shapes."""
    taken: Taken = field(repr=False)
    """The version, tags, signature, checkpoint and assets that were chosen and read."""
    asset_paths: list[Path] = field(repr=False)
    """The absolute paths of the embedded assets that lie on disk."""
    changes: list[Change] = field(repr=False)
    renames: list[Rename] = field(repr=False)
    diagnostics: list[Diagnostic] = field(repr=False)
    """This and the next two are as those of an `Export`."""
    errors: int
    warnings: int


def freeze_model(
    model: Either,
    *,
    checkpoint: ModelSource | None = None,
    tags: str | None = None,
    signature: str | None = None,
    extract: Iterable[str] = (),
    inputs: Iterable[str] = (),
    edits: Iterable[Mapping[str, Any]] = (),
    drop_writes: bool = False,
    kind: Kind = "graph_def",
    encoding: Encoding = "binary",
    float16: bool = False,
    force: bool = False,
    weights: ModelSource | None = None,
    verbose: bool = False,
    limits: Limits = DEFAULT_LIMITS,
) -> Frozen:
    """One flat graph that runs by itself, of a SavedModel or of a graph and its checkpoint.

    `signature` chooses what to keep, or else the edges in `extract` and `inputs` do. Of `edits`,
    `set_value` and `replace_uses` run first, and the others run on the frozen graph. `weights` is
    the model that holds a document's detached tensors, and the variables and assets to freeze.
    `force` writes the graph in spite of errors, and forces each `set_shape`.
    """
    require_choices(kind=kind, encoding=encoding)
    chosen = {"outputs": listed("extract", extract), "inputs": listed("inputs", inputs)}
    ends, rest = _split_edits(chosen | {"signature": signature}, edits, limits)
    if force:
        rest |= {i: replace(e, force=True) for i, e in rest.items() if isinstance(e, SetShape)}
    read = read_for_serving(model, limits, tags)
    meta = read.document.meta_graph
    taken_tags = [*meta.tags] if meta else None
    origin = None if weights is None else open_model(weights, limits)
    beside = _Beside(origin or read.model, checkpoint, limits)
    detached = None if origin is None else read_weights(origin, limits)
    rewriter = Rewriter(to_core(read.document, detached), verbose=verbose)
    held, is_tfjs = CheckpointValues(beside.checkpoint, MAX_MESSAGE_BYTES), encoding == "tfjs"
    with refusing_at(Place()):
        if not is_tfjs:
            apply_edit(rewriter, Unfuse())
        freezer = Freezer(rewriter, Request(ends, rest, drop_writes, held, beside.files))
        freezer.run()
        described = _describe(rewriter, freezer.boundary)
        if ends.lift:
            apply_edit(rewriter, Extract(signature=freezer.boundary.key, lift=True))
    if read.model and origin and (checkpoint is not None or held.used_checkpoint is None):
        require_same_model(read.model, origin)
    taken = Taken(
        version=next((one.version for one in (origin, read.model) if one and one.version), None),
        tags=taken_tags,
        signature=freezer.signature,
        checkpoint=_as_text(held.used_checkpoint.shown) if held.used_checkpoint else None,
        assets=[*map(_as_text, held.assets)],
    )
    document = _document(rewriter, keeps_signature=is_tfjs or kind in _KINDS_WITH_SIGNATURE)
    names = {node.id: node.name for node in rewriter.graph().members}

    export = ExportOptions(
        kind, None, encoding, "unique", "keep", force, False, "off", float16=float16
    )
    written, kind, renames, findings = export_document(document, export, rewriter.module.weights)
    if written is None:
        raise findings.refusal()
    names |= {rename.id: rename.to for rename in renames if rename.function is None}
    for info in (*described.inputs.values(), *described.outputs.values()):
        id, colon, port = (info.value or "").partition(":")
        info.value = with_port(names.get(id, id) + colon + port)
    return Frozen(
        model=written,
        kind=kind,
        inputs={key: info.value or "" for key, info in described.inputs.items()},
        outputs={key: info.value or "" for key, info in described.outputs.items()},
        signature=described,
        taken=taken,
        asset_paths=held.asset_paths,
        changes=rewriter.changes,
        renames=renames,
        diagnostics=findings.diagnostics,
        errors=findings.errors,
        warnings=findings.warnings,
    )


def report_of(frozen: Frozen, document: Document | None = None) -> FreezeReport:
    """What `--json` prints, and the route gives."""
    return FreezeReport(
        document=document,
        inputs=frozen.inputs,
        outputs=frozen.outputs,
        taken=frozen.taken,
        changes=frozen.changes,
    )


def document_of(frozen: Frozen, limits: Limits, weights: options.Weights = "inline") -> Document:
    """For callers that only read it."""
    return import_shared(frozen.model, frozen.kind, None, None, weights, limits)


def edits_of_text(set_value: str, set_shape: str) -> list[dict[str, Any]]:
    """Of the route's parameters, such as `training=false;rate=0` and `x=-1,4`."""
    edits: list[dict[str, Any]] = []
    for name, entries in (("set_value", set_value), ("set_shape", set_shape)):
        for entry in filter(str.strip, entries.split(";")):
            node, equals, text = map(str.strip, entry.partition("="))
            if not equals:
                raise InvalidError.of("invalid-option", f"In `{name}`, {quote(entry)} has no `=`.")
            value = {"text": text} if name == "set_value" else {"shape": parse_shape(text)}
            edits.append({"edit": name, "node": node, **value})
    return edits


def _split_edits(
    chosen: dict[str, Any], edits: Iterable[Mapping[str, Any]], limits: Limits
) -> tuple[Extract, dict[int, Edit]]:
    """An `extract` among the edits says what to keep, as the arguments do."""
    given = listed("edits", edits)
    if any(chosen.values()) or chosen["signature"] is not None:
        given.append({"edit": "extract", **chosen})
    request = {"document": Document(ir_version=IR_VERSION), "edits": given}
    typed = load(request, EditRequest, limits).edits
    ends = [edit for edit in typed if isinstance(edit, Extract)]
    if len(ends) > 1:
        raise InvalidError.of(
            "invalid-option", "What to keep is given twice: drop the `extract` edit."
        )
    rest: dict[int, Edit] = {
        index: edit for index, edit in enumerate(typed) if not isinstance(edit, Extract)
    }
    return ends[0] if ends else Extract(), rest


def _as_text(path: str) -> str:
    """A file's name may be any bytes, and JSON holds only text."""
    return path.encode(errors="surrogateescape").decode(errors="backslashreplace")


class _Beside:
    """Finds a model's checkpoint and its asset files."""

    def __init__(
        self, model: OpenModel | None, checkpoint: ModelSource | None, limits: Limits
    ) -> None:
        self._model = model
        self._source, self._limits = checkpoint, limits
        # At once, so that a mistyped one is noticed even where no variable is needed.
        self._given = None if checkpoint is None else find_checkpoint(checkpoint, limits)

    def checkpoint(self) -> Checkpoint:
        found = checkpoint_of(self._model) if self._model and self._source is None else self._given
        if found:
            return found
        cause = (
            "no checkpoint lies with the model. Give a SavedModel's whole folder or an archive of "
            "it, or name a `checkpoint`"
            if self._source is None
            else "`checkpoint` holds no whole checkpoint. Give its folder or an archive of that, "
            "with the .index and .data files"
        )
        raise UnreadableError.of("no-checkpoint", f"The outputs need variables, and {cause}.")

    def files(self) -> Files | None:
        """A `checkpoint` that is a whole SavedModel has the vocabularies of its variables."""
        if self._source is not None:
            with contextlib.suppress(UnreadableError, OSError):
                files = open_model(self._source, self._limits).saved_model
                if files and "assets" in files.listing().folders:
                    return files
        return self._model.files if self._model else None


def _describe(rewriter: Rewriter, boundary: Boundary) -> Signature:
    """Completes the frozen graph's signature, and returns a copy."""
    module = rewriter.module
    for side in ("inputs", "outputs"):
        for anchor in boundary.anchors(side).values():
            value, info = anchor.inputs[0], anchor.info
            assert info is not None
            info.value, info.dtype = value.edge, dtypes.base(value.dtype or "") or info.dtype
            if info.shape == "unknown":
                info.shape = module.analysis(Shapes, module).shape(value)
    return copy.deepcopy(module.shell.signatures.get(boundary.key) or Signature())


def _document(rewriter: Rewriter, *, keeps_signature: bool) -> Document:
    if not keeps_signature:
        leave_container(Rewriter(rewriter.module))
    # The hints and the stack traces are those of a graph that is gone.
    return replace(from_core(rewriter.module), hints=None, debug_info=None)
