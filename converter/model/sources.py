"""What a model was read from, and so where its tensors, variables and assets are."""

import contextlib
import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from graphdef_ir.converter.errors import InvalidError, UnreadableError
from graphdef_ir.converter.protos.files import Files
from graphdef_ir.converter.protos.overlay import NewFile, Overlay
from graphdef_ir.converter.protos.sources import ModelSource, OpenModel, open_model
from graphdef_ir.converter.serde.checkpoints.opening import checkpoint_of, find_checkpoint
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint
from graphdef_ir.converter.serde.importing.document import read_weights
from graphdef_ir.schemas.options import Encoding, Limits


@dataclass(eq=False)
class Sources:
    """Variables come from `given_checkpoint`, or else from `weights`, or else from `graph`."""

    limits: Limits
    graph: OpenModel | None = None
    """The model or the document that was read. None for one that came as Python objects."""
    encoding: Encoding | None = None
    """The encoding of `graph`. None for a document."""
    weights: OpenModel | None = None
    given_checkpoint: ModelSource | None = None
    other_paths: list[Path] = field(default_factory=list)
    """More files that were read, such as a vocabulary that freezing has embedded."""
    took_variables: bool = False
    """Whether the result has taken the variables of `owner`."""
    is_embedded: bool = False
    """Whether the graph holds its variables and assets itself, as it does after freezing."""
    variables: Checkpoint | None = None
    """The variables, once they differ from those that were read. See `Model.set_variables`."""
    changed_files: Mapping[str, NewFile] = field(default_factory=dict)
    """The assets and other files that differ from those of `owner`. See `Model.change_files`."""

    def __post_init__(self) -> None:
        # At once, so that a mistyped path is noticed even where no variable is needed.
        given = self.given_checkpoint
        self._checkpoint = None if given is None else find_checkpoint(given, self.limits)

    def copy(self) -> "Sources":
        """Return a copy for another model. What has been read already is shared."""
        other = copy.copy(self)
        other.other_paths = [*self.other_paths]
        return other

    @property
    def owner(self) -> OpenModel | None:
        """The model whose folder holds the variables and assets. A document has none."""
        return self.weights or (self.graph if self.encoding else None)

    @property
    def version(self) -> str | None:
        """The numbered folder that was taken, if there was a choice."""
        return next((m.version for m in (self.weights, self.graph) if m and m.version), None)

    @cached_property
    def detached(self) -> dict[str, bytes]:
        """The large tensors of `weights`, by their SHA-256."""
        return {} if self.weights is None else read_weights(self.weights, self.limits)

    def checkpoint(self) -> Checkpoint:
        """Return the values of the variables, or refuse with the cure."""
        if self.variables is not None:
            return self.variables
        if self.given_checkpoint is not None:
            found = self._checkpoint
            cause = (
                "`checkpoint` holds no whole checkpoint. Give its folder or an archive of that, "
                "with the .index and .data files"
            )
        else:
            found, self.took_variables = checkpoint_of(self.owner) if self.owner else None, True
            cause = (
                "no checkpoint lies with the model. Give a SavedModel's whole folder or an archive "
                "of it, or name a `checkpoint`"
            )
        if not found:
            raise UnreadableError.of("no-checkpoint", f"The outputs need variables, and {cause}.")
        return found

    def files(self) -> Files | None:
        """Return the folder with the assets. A SavedModel as the checkpoint brings its own."""
        if self.given_checkpoint is not None:
            with contextlib.suppress(UnreadableError, OSError):
                files = open_model(self.given_checkpoint, self.limits).saved_model
                if files and "assets" in files.listing().folders:
                    return files
        own = self.owner.files if self.owner else None
        return Files(Overlay(own, self.changed_files)) if self.changed_files else own

    @property
    def has_changed_state(self) -> bool:
        """Whether there are new variables or files, which only a SavedModel's folder can hold."""
        return not self.is_embedded and bool(self.variables or self.changed_files)

    def require_unchanged_state(self, what: str) -> None:
        """Refuse to give `what`, such as "A document", which has no place for variables."""
        if self.has_changed_state:
            raise InvalidError.of(
                "invalid-option",
                f"{what} has no place for the changed variables and assets. Write a SavedModel's "
                "folder or a .zip of it, or use `freeze`.",
            )

    def require_weights_used(self) -> None:
        """Refuse a `weights` from which a finished result has taken nothing.

        A model holds its own constants, so only its variables can come from another.
        """
        if not (self.graph and self.encoding and self.weights) or self.took_variables:
            return
        if self.weights.read() != self.graph.read():
            raise InvalidError.of(
                "invalid-option",
                "`weights` would change nothing: the model holds its own constants, and the result "
                "takes no variables from `weights`. Leave it out, or give that model as the input.",
            )
