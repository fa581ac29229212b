"""Knows a subcommand's inputs, and refuses a write that would leave one with less than it held."""

import os
import stat
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from graphdef_ir.app.cli import layout, streams
from graphdef_ir.app.cli.streams import STREAM
from graphdef_ir.app.cli.terminal import Trouble, reporting
from graphdef_ir.schemas.options import Limits

Loss = Callable[[bytes, bytes, Limits], str | None]
"""Of an input's bytes and the result's, what replacing the one with the other would lose."""


class _Input(NamedTuple):
    name: str
    file: layout.Identity | None
    parts: set[layout.Identity]
    loss: Loss | None


class Guard:
    """A subcommand reads with one of these, and hands it to `writing`."""

    def __init__(self, limits: Limits, output: str = STREAM) -> None:
        self.output = output
        self.limits = limits
        self.piped: dict[str, bytes] = {}
        """What came through a pipe, which cannot be read again."""
        self._folders: list[Path] = []
        self._inputs: list[_Input] = []

    @property
    def is_stdout(self) -> bool:
        with reporting():
            return streams.descriptor(self.output) == 1

    def protect(self, source: str, loss: Loss | None = None, data: bytes | None = None) -> None:
        """Notes an input, and the rest of its SavedModel folder or its checkpoint.

        Without `loss`, nothing may replace it. `data` is what was read of it.
        """
        name = "standard input" if source == STREAM else source
        path = self._origin(source, data)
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
        """Notes one more file that was read, which nothing may replace."""
        self._inputs.append(_Input(path.name, None, set(layout.walk(path)), None))
        self.check_stream(streams.status_of(sys.stdout), "standard output")

    def check_stream(self, status: os.stat_result | None, name: str) -> None:
        """Before writing into a file that is already open."""
        if status and stat.S_ISREG(status.st_mode) and (found := self._holders(status)):
            raise Trouble(f"{name} is a file that is also an input ({found[0].name})")

    def check_file(self, path: Path, data: bytes, lacks: str | None = None) -> None:
        """Before `data` replaces `path`. `lacks` is a loss that the caller already knows of."""
        if not (holders := self._holders(path)):
            return
        refusal = f"{path} is an input ({holders[0].name}), and"
        rules = [held.loss for held in holders if held.file == layout.identity(path) and held.loss]
        if not rules:
            raise Trouble(f"{refusal} the result would destroy it. Write to another file")
        # A file that was read in two roles may be replaced in either.
        old = path.read_bytes()
        losses = [lacks or rule(old, data, self.limits) for rule in rules]
        if all(losses):
            raise Trouble(f"{refusal} would lose data: {losses[0]}. Write to another file")

    def check_folder(self, folder: Path) -> None:
        """Before a model is written as `folder`."""
        real = Path(os.path.realpath(folder))
        for above in (real, *real.parents):
            if holders := self._holders(above):
                raise Trouble(f"{folder} lies inside an input ({holders[0].name}). Write beside it")

    def check_hiding(self, file: Path, data: bytes) -> None:
        """Refuses a new file that would be read in place of the model in an input's folder."""
        from graphdef_ir.converter.api.files import hidden_model

        real = Path(os.path.realpath(file))
        for folder in filter(real.is_relative_to, self._folders):
            hidden = hidden_model(folder, {real.relative_to(folder).parts: data})
            # A saved_model.pb may take over from the saved_model.pbtxt that it was made of.
            if hidden and Path(hidden) != real.with_name(layout.MODEL_NAMES["text"]):
                raise Trouble(
                    f"{file} would be read in place of {hidden} from now on. Write outside {folder}"
                )

    def may_replace(self, path: Path) -> bool:
        """Whether `path` is an input for which `check_file` has a rule."""
        return any(held.loss and held.file == layout.identity(path) for held in self._holders(path))

    def _holders(self, file: Path | os.stat_result) -> list[_Input]:
        found = layout.identity(file)
        return [held for held in self._inputs if found in held.parts]

    def _origin(self, source: str, data: bytes | None) -> Path | None:
        if source == STREAM:
            status = streams.status_of(sys.stdin)
            if status and stat.S_ISREG(status.st_mode):
                return Path(os.path.realpath(f"/dev/fd/{sys.stdin.fileno()}"))
        elif Path(source).is_file() or Path(source).is_dir() or not Path(source).exists():
            return Path(source)  # One that does not exist may be a checkpoint's prefix.
        # A pipe has no name, but `cat model.pb |` gives itself away by its bytes.
        target = Path(self.output)
        for file in (target, *(target / name for name in layout.MODEL_NAMES.values())):
            is_alike = data and file.is_file() and file.stat().st_size == len(data)
            if is_alike and self.output != STREAM and file.read_bytes() == data:
                return file
        return None
