"""Knows an operation's inputs, and refuses a write that would leave one with less than it held."""

import os
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from graphdef_ir.converter.errors import OutputError
from graphdef_ir.converter.model.sources import Sources
from graphdef_ir.converter.output import layout, losses, streams
from graphdef_ir.converter.output.hiding import hidden_model
from graphdef_ir.converter.output.streams import STREAM
from graphdef_ir.converter.protos.sources import OpenModel, open_model
from graphdef_ir.converter.targets.tensorflow.contents import GRAPH_FILES
from graphdef_ir.schemas.options import Limits

Loss = Callable[[bytes, bytes, Limits], str | None]
"""Given an input's bytes and the result's, returns why overwriting would lose data, or None."""


class _Input(NamedTuple):
    name: str
    file: layout.Identity | None
    parts: set[layout.Identity]
    loss: Loss | None


class Guard:
    """Open the inputs through a guard, or tell it of them, and then hand it to `saving`."""

    def __init__(self, limits: Limits, output: str = STREAM) -> None:
        self.output = output
        self.limits = limits
        self._piped: dict[str, bytes] = {}
        """What came through a pipe, which cannot be read again."""
        self._folders: list[Path] = []
        self._inputs: list[_Input] = []

    @property
    def is_stdout(self) -> bool:
        return streams.descriptor(self.output) == 1

    def open(self, argument: str, loss: Loss | None = None) -> OpenModel:
        """Open and protect a file, a folder, an archive, a pipe, or `-` for standard input."""
        opened = open_model(self._read_pipe(argument), self.limits)
        self._protect_model(argument, opened, loss)
        return opened

    def source(self, argument: str) -> str | bytes:
        """Protect an input that need not be a model. Return its path, or a pipe's bytes."""
        source = self._read_pipe(argument)
        self.protect(argument)
        return source

    def protect_sources(self, sources: Sources, loss: Loss | None) -> None:
        """Protect all that a model was read from. `loss` is the rule for the model's own file."""
        for opened, rule in ((sources.graph, loss), (sources.weights, losses.of_weights)):
            if opened and opened.path:
                self._protect_model(str(opened.path), opened, rule)
        if isinstance(sources.given_checkpoint, str | os.PathLike):
            self.protect(os.fspath(sources.given_checkpoint))
        for path in sources.other_paths:
            self.protect_file(path)

    def protect(self, source: str, loss: Loss | None = None) -> None:
        """Note an input, and the rest of its SavedModel folder or its checkpoint.

        Without `loss`, nothing may replace it.
        """
        name = "standard input" if source == STREAM else source
        path = self._origin(source)
        if path is None:
            return
        if path.is_dir():
            real = Path(os.path.realpath(path))
            self._folders += [real, real.parent] if real.name.isdigit() else [real]
        file = layout.model_file(path)
        self._inputs.append(_Input(name, layout.identity(file), layout.parts_of(path, file), loss))
        # By now `> file` has emptied the input, but the status can still say so.
        self.check_stream(streams.status_of(sys.stdout), "standard output")

    def protect_file(self, path: Path) -> None:
        """Note one more file that was read, which nothing may replace."""
        self._inputs.append(_Input(path.name, None, set(layout.walk(path)), None))
        self.check_stream(streams.status_of(sys.stdout), "standard output")

    def check_stream(self, status: os.stat_result | None, name: str) -> None:
        """Refuse to write into an open file that is an input."""
        if status and stat.S_ISREG(status.st_mode) and (found := self._holders(status)):
            raise OutputError(f"{name} is a file that is also an input ({found[0].name})")

    def check_file(self, path: Path, data: bytes, lacks: str | None = None) -> None:
        """Refuse to replace an input if data would be lost. `lacks` is a loss that is known."""
        if not (holders := self._holders(path)):
            return
        refusal = f"{path} is an input ({holders[0].name}), and"
        rules = [held.loss for held in holders if held.file == layout.identity(path) and held.loss]
        if not rules:
            raise OutputError(f"{refusal} the result would destroy it. Write to another file")
        # A file that was read in two roles may be replaced in either.
        old = path.read_bytes()
        causes = [lacks or rule(old, data, self.limits) for rule in rules]
        if all(causes):
            raise OutputError(f"{refusal} would lose data: {causes[0]}. Write to another file")

    def check_folder(self, folder: Path) -> None:
        """Refuse a model's folder inside an input."""
        real = Path(os.path.realpath(folder))
        for above in (real, *real.parents):
            if holders := self._holders(above):
                name = holders[0].name
                raise OutputError(f"{folder} lies inside an input ({name}). Write beside it")

    def check_hiding(self, file: Path, data: bytes) -> None:
        """Refuse a new file that would be read in place of the model in an input's folder."""
        real = Path(os.path.realpath(file))
        for folder in filter(real.is_relative_to, self._folders):
            hidden = hidden_model(folder, {real.relative_to(folder).parts: data})
            # A saved_model.pb may take over from the saved_model.pbtxt that it was made of.
            if hidden and Path(hidden) != real.with_name(GRAPH_FILES["text"]):
                raise OutputError(
                    f"{file} would be read in place of {hidden} from now on. Write outside {folder}"
                )

    def may_replace(self, path: Path) -> bool:
        """Whether `path` is an input for which `check_file` has a rule."""
        return any(held.loss and held.file == layout.identity(path) for held in self._holders(path))

    def _holders(self, file: Path | os.stat_result) -> list[_Input]:
        found = layout.identity(file)
        return [held for held in self._inputs if found in held.parts]

    def _protect_model(self, source: str, opened: OpenModel, loss: Loss | None) -> None:
        is_archived = opened.files is not None and opened.files.path is None
        # No one file can stand for a model.json and its shards.
        shards = layout.shard_paths(opened, self.limits)
        self.protect(source, None if is_archived or shards is not None else loss)
        for shard in shards or ():
            self.protect(str(shard))

    def _read_pipe(self, argument: str) -> str | bytes:
        """Return the bytes of standard input or of a pipe, and any other argument as it is."""
        path = Path(argument)
        if argument not in self._piped:
            if argument == STREAM:
                if sys.stdin is None:
                    raise OSError("standard input is closed")
                self._piped[argument] = sys.stdin.buffer.read()
            elif path.exists() and not (path.is_file() or path.is_dir()):
                self._piped[argument] = path.read_bytes()
        return self._piped.get(argument, argument)

    def _origin(self, source: str) -> Path | None:
        """Return the input's path. A pipe counts as the output file if it had the same bytes."""
        if source == STREAM:
            status = streams.status_of(sys.stdin)
            if status and stat.S_ISREG(status.st_mode):
                return Path(os.path.realpath(f"/dev/fd/{sys.stdin.fileno()}"))
        elif Path(source).is_file() or Path(source).is_dir() or not Path(source).exists():
            return Path(source)  # One that does not exist may be a checkpoint's prefix.
        target, data = Path(self.output), self._piped.get(source)
        for file in (target, *(target / name for name in GRAPH_FILES.values())):
            is_alike = data and file.is_file() and file.stat().st_size == len(data)
            if is_alike and self.output != STREAM and file.read_bytes() == data:
                return file
        return None
