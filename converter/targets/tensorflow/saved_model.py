"""The files of a SavedModel's folder, and whether its variables and assets fit its graph."""

import re
from collections.abc import Iterator
from pathlib import Path

from graphdef_ir.converter.errors import InvalidError, OutputError, UnreadableError
from graphdef_ir.converter.findings import Place, quote
from graphdef_ir.converter.model.sources import Sources
from graphdef_ir.converter.pipelines.freeze.checkpoint_values import CheckpointValues
from graphdef_ir.converter.pipelines.freeze.handles import mark_handles, resource_of
from graphdef_ir.converter.pipelines.freeze.load_steps import ASSIGN_OPS, LoadSteps, Step
from graphdef_ir.converter.pipelines.freeze.variables import declared_dtype, declared_shape
from graphdef_ir.converter.protos.files import Files
from graphdef_ir.converter.protos.finding import SAVED_MODELS
from graphdef_ir.converter.protos.overlay import Overlay
from graphdef_ir.converter.protos.reading import Parsed, read_model
from graphdef_ir.converter.protos.sources import OpenModel
from graphdef_ir.converter.rewrite.rewriter import refusing_at
from graphdef_ir.converter.serde.checkpoints.opening import checkpoint_of
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint
from graphdef_ir.converter.serde.checkpoints.writer import (
    DATA_SUFFIX,
    INDEX_SUFFIX,
    CheckpointWriter,
)
from graphdef_ir.converter.serde.containers.assets import declared_assets
from graphdef_ir.converter.serde.exporting.message import MAX_MESSAGE_BYTES
from graphdef_ir.converter.serde.importing.document import import_document
from graphdef_ir.converter.serde.to_core import to_core
from graphdef_ir.converter.targets.target import Copied, File, Folder, Streamed, not_empty
from graphdef_ir.converter.targets.tensorflow.contents import (
    FINGERPRINT,
    GRAPH_FILES,
    PARTS,
    count_variables,
)
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.options import Encoding, Limits

_DEBUG_INFO = "debug/saved_model_debug_info.pb"
_VARIABLES = "variables/variables"
_CHECKPOINT_FILE = re.compile(rf"{_VARIABLES}(\.index|\.data-\d+-of-\d+)")
_CURE = "Name the SavedModel folder that it belongs to with `weights`, or write only a .pb file."


class SavedModelFolder:
    """A written graph, with the other files of the SavedModel that it came from."""

    def __init__(
        self, document: Document, graph: bytes, encoding: Encoding, sources: Sources
    ) -> None:
        self._graph, self._name, self._sources = graph, GRAPH_FILES.get(encoding), sources
        # A graph that is frozen, or has left its meta graph, needs none of its old files.
        owner = sources.owner if document.meta_graph else sources.weights
        self._owner = owner if owner and owner.saved_model and not sources.is_embedded else None
        self._has_saver = bool(document.meta_graph and document.meta_graph.saver)
        is_stripped = document.hints and document.hints.stripped_debug_info
        self._stale = [FINGERPRINT, _DEBUG_INFO] if is_stripped else [FINGERPRINT]

    def contents(self, existing: Path | None) -> Folder:
        if self._name is None:
            raise OutputError("TensorFlow loads a SavedModel folder only in binary or text")
        if self._owner and self._has_saver:
            self._sources.took_variables = True
        if existing is not None:
            return self._in_place(existing, self._name)
        self._require_fit(self._owner)
        folders, files = self._other_files()
        return Folder({**files, self._name: self._graph}, folders)

    def _other_files(self) -> tuple[dict[str, Copied], dict[str, File]]:
        """Return the inner folders and the files beside the graph, with their changes."""
        folders, files = self._old_files()
        if not self._sources.has_changed_state:
            return folders, files
        new = self._sources.changed_files
        changed = Files(Overlay(None, new))
        files = {name: file for name, file in files.items() if name not in new}
        files |= {name: Copied(changed, name) for name in changed.walk()}
        if checkpoint := self._sources.variables:
            files = {n: file for n, file in files.items() if not _CHECKPOINT_FILE.fullmatch(n)}
            writer = CheckpointWriter(checkpoint)
            files[_VARIABLES + DATA_SUFFIX] = Streamed(writer.data_size, writer.data)
            files[_VARIABLES + INDEX_SUFFIX] = Streamed(0, lambda: iter([writer.index]))
        above = {up.as_posix() for name in files for up in Path(name).parents[:-1]}
        folders = {name: Copied(changed, name) for name in above} | folders
        return dict(sorted(folders.items())), files

    def _old_files(self) -> tuple[dict[str, Copied], dict[str, File]]:
        if self._owner is None or (source := self._owner.files) is None:
            return {}, {}
        names, folders = source.listing()
        # A lone saved_model.pb may lie among anything, as in a folder of downloads.
        is_whole = self._owner.was_found or "variables" in folders
        names, folders = (
            [name for name in held if name in PARTS or (is_whole and not name.startswith("."))]
            for held in (names, folders)
        )
        names += [f"{folder}/{name}" for folder in folders for name in source.under(folder).walk()]
        names = [name for name in names if name not in (*SAVED_MODELS, *self._stale)]
        folders += [up.as_posix() for name in names for up in Path(name).parents[:-1]]
        inner = {name: Copied(source, name) for name in sorted(folders)}
        return inner, {name: Copied(source, name) for name in names}

    def _in_place(self, folder: Path, name: str) -> Folder:
        """Replace only what has changed, in the folder of the model that the graph belongs to."""
        own = self._owner.files if self._owner else None
        if self._sources.is_embedded or (self._sources.has_changed_state and not own):
            raise OutputError(f"{not_empty(folder)}. Write to a new folder")
        if own and not (own.path and folder.samefile(own.path)):
            raise OutputError(f"{not_empty(folder)}. Write to a new folder, or to the model's own")
        old = next((held for held in GRAPH_FILES.values() if (folder / held).exists()), None)
        if old == GRAPH_FILES["binary"] != name:
            raise OutputError(f"TensorFlow would load the {old} in {folder}, and not {name}")
        has_state = any(any((folder / part).glob("*")) for part in ("variables", "assets"))
        if old and not own and has_state and not self._has_same_state((folder / old).read_bytes()):
            raise OutputError(
                f"{folder} is not empty, and its variables and assets are another model's. "
                f"Write to a new folder, or say that they belong with --weights {folder}"
            )
        self._require_fit(self._owner or OpenModel(bytes, Files.on_disk(folder), SAVED_MODELS[0]))
        superseded = [old] if old and old != name else []
        swapped = {path.partition("/")[0] for path in self._sources.changed_files}
        swapped |= {"variables"} if self._sources.variables else set()
        folders, files = self._other_files() if swapped else ({}, {})
        folders = {path: one for path, one in folders.items() if path.split("/")[0] in swapped}
        files = {path: one for path, one in files.items() if path.split("/")[0] in swapped}
        replaced = [name, *self._stale]
        return Folder({**files, name: self._graph}, folders, replaced, superseded, sorted(swapped))

    def _has_same_state(self, other: bytes) -> bool:
        """Whether two SavedModels describe the same objects, variables and assets."""

        def state(graph: bytes) -> Iterator[object]:
            for document in _meta_graphs(graph, self._sources.limits):
                if meta := document.meta_graph:
                    yield meta.object_graph, meta.saver, meta.assets, meta.collections
                yield count_variables(document)

        try:
            return [*state(other)] == [*state(self._graph)]
        except UnreadableError:
            return False

    def _require_fit(self, owner: OpenModel | None) -> None:
        """Refuse a graph that TensorFlow could not load with the files of `owner`."""
        sources, files = self._sources, owner.files if owner else None
        if is_changed := sources.has_changed_state:
            files = Files(Overlay(files, sources.changed_files))
        checkpoint = (is_changed and sources.variables) or (checkpoint_of(owner) if owner else None)
        if checkpoint and owner is sources.graph and not is_changed:
            return
        for document in _meta_graphs(self._graph, self._sources.limits):
            meta = document.meta_graph
            assert meta is not None
            for _, name in declared_assets(meta):
                if not (files and f"assets/{name}" in files):
                    message = f"The folder would lack the asset {quote(name)} that the graph needs."
                    raise InvalidError.of("missing-file", f"{message} {_CURE}")
            if meta.saver is None:
                continue
            if checkpoint is None:
                message = "The folder would have no variables/, which the graph restores from."
                raise InvalidError.of("no-checkpoint", f"{message} {_CURE}")
            _require_restorable(document, checkpoint)


def _meta_graphs(saved_model: bytes, limits: Limits) -> Iterator[Document]:
    model = read_model(saved_model, "saved_model", None, limits)
    for message in model.message.meta_graphs:
        yield import_document(Parsed("meta_graph", model.encoding, message), limits)


def _require_restorable(document: Document, checkpoint: Checkpoint) -> None:
    """Compare each variable that the saver restores with its entry in the checkpoint."""
    module, weights = to_core(document), CheckpointValues(lambda: checkpoint, MAX_MESSAGE_BYTES)
    if module.graph is None:
        return
    try:
        with refusing_at(Place()):
            mark_handles(module)
            loading = LoadSteps(module.graph)
            loading.copy_aside()
            for node in [node for node in module.graph.nodes if node.traits.variable]:
                writers = loading.writers(Step.RESTORE, resource_of(node))
                assigned = (w.inputs[-1] for w in writers if w.op in ASSIGN_OPS)
                for held in filter(None, map(weights.restored, assigned)):
                    weights.request(node, held, declared_dtype(node), declared_shape(node))
    except InvalidError as error:
        cause = error.diagnostics[0].message
        message = f"The checkpoint {quote(checkpoint.shown)} does not fit the graph. {cause}"
        raise InvalidError.of("checkpoint-mismatch", f"{message} {_CURE}") from None
