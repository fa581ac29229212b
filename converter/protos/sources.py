"""Opens whatever a caller gives as a model: its bytes, and the files that lie with it."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Protocol

from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.protos import events, foreign
from graphdef_ir.converter.protos.archives import Archive, open_archive
from graphdef_ir.converter.protos.arguments import path_of, require_limits
from graphdef_ir.converter.protos.files import Files
from graphdef_ir.converter.protos.finding import SAVED_MODELS, find_model, has_logs, version_of
from graphdef_ir.schemas.options import DEFAULT_LIMITS, Limits


class Message(Protocol):
    """One of TensorFlow's own messages."""

    def SerializeToString(self) -> bytes: ...


@dataclass(frozen=True)
class OpenModel:
    """It is a `ModelSource` itself, so that an archive is opened only once."""

    read: Callable[[], bytes]
    """Gives the model's bytes, as often as it is called."""
    files: Files | None = None
    """The folder that the model's file lies in; None if that file came alone."""
    name: str = ""
    """That of the model's file in `files`."""
    was_found: bool = False
    """Whether the caller gave a folder or an archive, and not the file itself."""
    message: Message | None = None
    version: str | None = None
    """The numbered folder that was taken, of those in the folder or archive that was given."""
    path: Path | None = None
    """The absolute path that the caller gave, if it was one."""

    @property
    def saved_model(self) -> Files | None:
        """`files`, if they are a SavedModel's."""
        return self.files if self.name in SAVED_MODELS else None


ModelSource = bytes | bytearray | memoryview | str | os.PathLike[str] | Message | OpenModel


class _WrongTypeError(UnreadableError, TypeError):
    """Callers catch either."""


def open_model(source: ModelSource, limits: Limits = DEFAULT_LIMITS) -> OpenModel:
    """Open a message, the bytes or path of a file or an archive, a folder, or a prefix."""
    opened = open_source(source, limits)
    path = path_of(source).absolute() if isinstance(source, str | os.PathLike) else None
    if isinstance(opened, OpenModel):
        return replace(opened, path=path) if path else opened
    found = find_model(opened)
    if found is None:
        raise foreign.not_a_model(_without_model(opened))
    files, name = found
    files = files.confined_to(name)
    read = partial(files.read_graph, name)
    return OpenModel(read, files, name, was_found=True, version=version_of(files), path=path)


def open_source(source: ModelSource, limits: Limits) -> OpenModel | Files:
    """The one file that `source` is, or else all that its folder or archive holds."""
    require_limits(limits)
    if isinstance(source, OpenModel):
        return source
    if isinstance(source, str | os.PathLike):
        return _open_path(path_of(source), limits)
    if isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
        archive = open_archive(data, limits)
        return Files(archive) if archive else OpenModel(lambda: data)
    if isinstance(source, type) or not hasattr(source, "DESCRIPTOR"):
        cause = f"A model is bytes, a path or a message, not {type(source).__name__}."
        raise _WrongTypeError.of("not-a-model", cause)
    return OpenModel(source.SerializeToString, message=source)


def _open_path(path: Path, limits: Limits) -> OpenModel | Files:
    if path.is_dir():
        return Files.on_disk(path)
    if limits.read_beside and not path.exists() and (meta := Path(f"{path}.meta")).is_file():
        path = meta
    if not path.is_file():
        return open_source(path.read_bytes(), limits)  # A pipe can be read only once.
    if archive := open_archive(path, limits):
        return Files(archive)
    if not limits.read_beside:
        return OpenModel(partial(_read_graph, path.absolute()))
    # A link to a saved_model.pb stands for its folder, unless it lies in such a folder itself.
    if path.name not in SAVED_MODELS and (real := path.resolve()).name in SAVED_MODELS:
        path = real
    files = Files.on_disk(path.parent).confined_to(path.name)
    return OpenModel(partial(_read_graph, path.absolute()), files, path.name)


def _read_graph(path: Path) -> bytes:
    with path.open("rb") as file:
        foreign.require_readable_size(file.read(foreign.HEAD), path.stat().st_size)
    return path.read_bytes()


def _without_model(files: Files) -> str:
    if has_logs(files):
        return events.WITHOUT_GRAPH
    if not isinstance(files.store, Archive):
        return "a folder without a saved_model.pb, a .meta file or a model.json"
    lacks = "without a saved_model.pb, a .meta file, a model.json or a graph"
    if files.store.format == "zip":
        return f"a zip archive {lacks}, such as a PyTorch or .keras model; {foreign.FROM_KERAS}"
    return f"a tar archive {lacks}"
