"""What export, freeze and edit return. Each can be saved, and is an input to every function."""

import os
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from graphdef_ir.converter.api.files import FilePath, save_model, save_written
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.model.reading import read
from graphdef_ir.converter.model.sources import Sources
from graphdef_ir.converter.output.suffixes import encoding_of
from graphdef_ir.converter.serde.documents.sharing import unshared
from graphdef_ir.converter.serde.regions.raising import raise_regions
from graphdef_ir.converter.targets.table import TARGETS, export
from graphdef_ir.converter.targets.target import Written, chunks_of
from graphdef_ir.converter.targets.tensorflow.messages import TensorFlow
from graphdef_ir.schemas import edits
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.containers import Signature
from graphdef_ir.schemas.diagnostics import Diagnostic, Quantized, Rename
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.edit_options import ChangeOptions
from graphdef_ir.schemas.frozen import FreezeReport, Taken
from graphdef_ir.schemas.options import DEFAULT_LIMITS, FORM_OPTIONS, Encoding, ExportOptions, Kind
from graphdef_ir.schemas.running import Comparison

MEDIA_TYPES = [target.media_type for target in TARGETS.values()]


@dataclass(frozen=True, kw_only=True)
class Export:
    """A written model, and what export has to say about it."""

    model: bytes = field(repr=False)
    """The model in one piece: a message, or a zip for TensorFlow.js. See also `files`."""
    kind: Kind
    renames: list[Rename]
    diagnostics: list[Diagnostic]
    """The first 100 errors, which only `force` lets through, then the first 100 warnings."""
    errors: int
    warnings: int
    quantized: Quantized | None = None
    """The sizes and the largest error, with `float16` or `int8`."""
    _written: ClassVar[Written | None] = None

    @classmethod
    def of(cls, written: Written, **more: Any) -> Self:
        found = written.findings
        made = cls(
            model=written.model,
            kind=written.kind,
            renames=written.renames,
            diagnostics=found.diagnostics,
            errors=found.errors,
            warnings=found.warnings,
            quantized=written.quantized,
            **more,
        )
        vars(made)["_written"] = written
        return made

    @property
    def files(self) -> dict[str, bytes]:
        """Every file by its path, a SavedModel's variables and assets included."""
        written = written_of(self)
        if written.product.folder is None:
            return {file_name(written): written.model}
        files = written.product.folder(None).files
        return {name: b"".join(chunks_of(file)) for name, file in files.items()}

    def save(self, path: FilePath) -> None:
        """Write a file or a folder as the command does, in the format that a suffix asks for."""
        written, asked = written_of(self), encoding_of(os.fspath(path))
        if asked is None or TARGETS[asked] is written.target or written.product.message is None:
            save_written(written, path)
        else:
            model, old = self.as_model(), written.sources
            # As `other_paths`, the inputs are protected from any result.
            paths = [one.path for one in (old.graph, old.weights) if one and one.path]
            model.sources = replace(
                old, graph=None, weights=None, other_paths=paths + old.other_paths
            )
            save_model(model, path, force=self.errors > 0)

    def as_model(self) -> Model:
        model = read(self.model, self._written.sources.limits if self._written else DEFAULT_LIMITS)
        if self._written and not isinstance(self, Frozen):
            model.sources = self._written.sources
        return model

    def __getstate__(self) -> dict[str, Any]:
        """A pickled copy has no access to the input's files."""
        return {one.name: getattr(self, one.name) for one in fields(self)}


@dataclass(frozen=True, kw_only=True)
class Frozen(Export):
    """A frozen model, and how to run it."""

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
    verified: Comparison | None = field(default=None, repr=False)
    """With `verify`, how the model agrees with its source."""

    def as_model(self, *, detach: bool = False) -> Model:
        """Read the written graph, and restore the signature for which a GraphDef has no slot."""
        limits = self._written.sources.limits if self._written else DEFAULT_LIMITS
        model = read(self.model, limits, detach=detach)
        if model.shell.graph and not model.shell.signatures:
            model.shell.signatures = {"serving_default": unshared(self.signature)}
        return model

    def report(self, document: Document | None = None) -> FreezeReport:
        """Return what `--json` prints and the route answers."""
        return FreezeReport(
            document=document,
            inputs=self.inputs,
            outputs=self.outputs,
            taken=self.taken,
            changes=self.changes,
            diagnostics=self.diagnostics or None,
            verified=self.verified,
            quantized=self.quantized,
        )


class Edited(edits.Edited, dict=True, gc=True):
    """The outcome of edits or of a merge. It keeps the variables and assets of the input."""

    _sources: ClassVar[Sources | None] = None
    _options: ClassVar[ChangeOptions] = ChangeOptions()

    @classmethod
    def of(cls, model: Model, changes: list[Change], options: ChangeOptions) -> Self:
        made = cls(document=model.document, changes=changes)
        if model.origins:  # It came with regions. What came as a function stays one.
            raise_regions(made.document, model.limits, keep=model.origins.given)
        vars(made).update(_sources=model.sources, _options=options)
        return made

    @property
    def files(self) -> dict[str, bytes]:
        """Every file of the written model by its path."""
        return Export.of(written_of(self)).files

    def save(self, path: FilePath) -> None:
        """Write a file or a folder as the command does. A `.json` path gets the document."""
        given = {name: getattr(self._options, name) for name in (*FORM_OPTIONS, "force")}
        save_model(self.as_model(), path, **given)

    def as_model(self) -> Model:
        model = read(self.document, self._options.limits)
        model.sources = sources_of(self)
        return model


def written_of(result: Export | Edited, **overrides: Any) -> Written:
    """Return what a result has written, or write it now."""
    if isinstance(result, Export):
        return result._written or export(result.as_model(), ExportOptions(force=True))
    model = result.as_model()
    return export(model, export_options(result._options, model.sources.encoding, **overrides))


def sources_of(edited: Edited) -> Sources:
    return edited._sources or Sources(edited._options.limits)


def export_options(
    options: ChangeOptions,
    like: Encoding | None = None,
    *,
    kind: Kind | None = None,
    encoding: Encoding | None = None,
) -> ExportOptions:
    """Choose how to write a changed model. `kind`, `encoding` and then `like` are the defaults."""
    if like and options.kind and not isinstance(TARGETS[like], TensorFlow):
        like = None  # A kind is one of TensorFlow's messages.
    encoding = options.encoding or encoding or like or "binary"
    form = {name: getattr(options, name) for name in FORM_OPTIONS}
    form |= {"kind": options.kind or kind, "encoding": encoding}
    return ExportOptions(**form, force=options.force)


def file_name(written: Written) -> str:
    """Name a model that is one file."""
    if written.kind == "meta_graph" and written.target.extension == "pb":
        return "model.meta"
    return (
        f"{'saved_model' if written.kind == 'saved_model' else 'model'}.{written.target.extension}"
    )
