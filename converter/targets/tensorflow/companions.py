"""The files that go into a SavedModel's folder beside the graph, and whether they fit it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import Place, quote
from graphdef_ir.converter.pipelines.freeze.checkpoint_values import CheckpointValues
from graphdef_ir.converter.pipelines.freeze.handles import mark_handles, resource_of
from graphdef_ir.converter.pipelines.freeze.load_steps import ASSIGN_OPS, LoadSteps, Step
from graphdef_ir.converter.pipelines.freeze.variables import declared_dtype, declared_shape
from graphdef_ir.converter.protos.files import Files
from graphdef_ir.converter.protos.finding import SAVED_MODELS
from graphdef_ir.converter.protos.reading import Parsed, read_model
from graphdef_ir.converter.protos.sources import OpenModel
from graphdef_ir.converter.rewrite.rewriter import refusing_at
from graphdef_ir.converter.serde.checkpoints.opening import checkpoint_of
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint
from graphdef_ir.converter.serde.containers.assets import declared_assets
from graphdef_ir.converter.serde.importing.document import import_document
from graphdef_ir.converter.serde.to_core import to_core
from graphdef_ir.converter.targets.tensorflow.target import MAX_MESSAGE_BYTES
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.options import Limits

DEBUG_INFO = "debug/saved_model_debug_info.pb"
FINGERPRINT = "fingerprint.pb"
_USUAL = ("variables", "assets", "assets.extra", "debug", "keras_metadata.pb", "tfhub_module.pb")
_CURE = "Name the SavedModel folder that it belongs to with `weights`, or write only a .pb file."


@dataclass(frozen=True)
class Companions:
    """Where a SavedModel that is being written gets its variables, assets and other files."""

    model: OpenModel | None = None
    is_own: bool = False
    """Whether the graph was read from `model`, so that the variables are known to fit."""
    strips_debug_info: bool = False

    @property
    def files(self) -> Files | None:
        return self.model.saved_model if self.model else None

    def in_folder(self, folder: Path) -> "Companions":
        """The files that already lie in the folder to which a graph is about to be written."""
        model = OpenModel(bytes, Files.on_disk(folder), SAVED_MODELS[0])
        return replace(self, model=model, is_own=False)

    def listing(self) -> tuple[list[str], list[str]]:
        """The top-level folders to make, and the path of every file to copy."""
        if self.model is None or (files := self.files) is None:
            return [], []
        names, folders = files.listing()
        # A lone saved_model.pb may lie among anything, as in a folder of downloads.
        is_whole = self.model.was_found or "variables" in folders
        names, folders = (
            [name for name in held if name in _USUAL or (is_whole and not name.startswith("."))]
            for held in (names, folders)
        )
        names += [f"{folder}/{name}" for folder in folders for name in files.under(folder).walk()]
        stale = (*SAVED_MODELS, FINGERPRINT, *([DEBUG_INFO] if self.strips_debug_info else []))
        return folders, [name for name in names if name not in stale]

    def require_fit(self, saved_model: bytes, limits: Limits) -> None:
        """Refuses a graph that TensorFlow could not load with these files."""
        checkpoint = checkpoint_of(self.model) if self.model and self.files else None
        if checkpoint and self.is_own:
            return
        for document in _meta_graphs(saved_model, limits):
            meta = document.meta_graph
            assert meta is not None
            for _, name in declared_assets(meta):
                if self.files is None or f"assets/{name}" not in self.files:
                    message = f"The folder would lack the asset {quote(name)} that the graph needs."
                    raise InvalidError.of("missing-file", f"{message} {_CURE}")
            if meta.saver is None:
                continue
            if checkpoint is None:
                message = "The folder would have no variables/, which the graph restores from."
                raise InvalidError.of("no-checkpoint", f"{message} {_CURE}")
            _require_restorable(document, checkpoint)


def require_same_model(model: OpenModel, weights: OpenModel) -> None:
    """Call this where no variable comes from `weights`, which would then be ignored."""
    if weights.read() != model.read():
        raise InvalidError.of(
            "invalid-option",
            "`weights` would change nothing: the model holds its own constants, and the result "
            "takes no variables from `weights`. Leave it out, or give that model as the input.",
        )


def _meta_graphs(saved_model: bytes, limits: Limits) -> Iterator[Document]:
    model = read_model(saved_model, "saved_model", None, limits)
    for message in model.message.meta_graphs:
        yield import_document(Parsed("meta_graph", model.encoding, message), limits)


def _require_restorable(document: Document, checkpoint: Checkpoint) -> None:
    """Compares each variable that the saver restores with its entry in the checkpoint."""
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
