"""A model: a graph with its signatures, variables and assets, and where each came from."""

from collections.abc import Mapping

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.model.sources import Sources
from graphdef_ir.converter.protos.overlay import NewFile
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint
from graphdef_ir.converter.serde.documents.sharing import share_attrs, unshared, with_nodes_apart
from graphdef_ir.converter.serde.from_core import from_core
from graphdef_ir.converter.serde.regions.origins import Origins
from graphdef_ir.converter.serde.to_core import to_core
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.options import DEFAULT_LIMITS, Limits


class Model:
    """Passes change a model in place, and export uses it up. `copy` keeps one for later."""

    def __init__(
        self,
        content: Document | Module,
        limits: Limits = DEFAULT_LIMITS,
        sources: Sources | None = None,
        origins: Origins | None = None,
    ) -> None:
        self.content = content
        """A document until the first use of `module`. Plain import and export never need one."""
        self.limits = limits
        self.sources = sources or Sources(limits)
        """The detached tensors, the variables and the assets. Each is read on first use."""
        self.origins = origins or Origins()
        """Where the functions that were regions stood in the document as it was written."""
        self.warnings: list[Fault] = []
        """What freezing has found, for export to report."""

    @property
    def module(self) -> Module:
        if isinstance(self.content, Document):
            self.content = to_core(self.content, self.sources.detached)
        return self.content

    @module.setter
    def module(self, module: Module) -> None:
        self.content = module

    @property
    def document(self) -> Document:
        """The model as it is now. The document shares its parts with the model."""
        return self.content if isinstance(self.content, Document) else from_core(self.content)

    @property
    def shell(self) -> Document:
        """For reading the kind, the signatures and the meta graph, without building a document."""
        return self.content if isinstance(self.content, Document) else self.content.shell

    def set_variables(self, checkpoint: Checkpoint) -> None:
        """Take these variables from now on. Make them with `Checkpoint.with_entries`."""
        self.sources = self.sources.copy()
        self.sources.variables, self.sources.took_variables = checkpoint, True

    def change_files(self, files: Mapping[str, NewFile]) -> None:
        """Add, replace or remove files by their paths in the folder, such as `assets/words.txt`."""
        self.sources = self.sources.copy()
        self.sources.changed_files = {**self.sources.changed_files, **files}

    def copy(self) -> "Model":
        is_document = isinstance(self.content, Document)
        document = (unshared if is_document else with_nodes_apart)(self.document)
        share_attrs(document)
        return Model(document, self.limits, self.sources, self.origins)
