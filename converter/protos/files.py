"""A read-only view of the files that lie with a model, be they in a folder or in an archive.

A name is relative, with `/` between its parts. One that would lead out of the view, because it is
absolute or has a `..`, names no file. So a name may come straight from a model. A file that
links out of the model is refused, so a model from a stranger cannot bring in the user's own files.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.protos import foreign

# What macOS and Windows leave in folders and archives.
_LITTER = re.compile(r"__MACOSX|\._.*|\.DS_Store|Thumbs\.db|desktop\.ini", re.S)
_MAX_SHOWN = 200
_MAX_POINTER = 1024

Parts = tuple[str, ...]


class Listing(NamedTuple):
    files: list[str]
    folders: list[str]


class Store(Protocol):
    """Where the files are."""

    def size(self, parts: Parts) -> int | None: ...

    def read(self, parts: Parts, offset: int, size: int) -> bytes: ...

    def head(self, parts: Parts) -> bytes:
        """The first bytes of a file, without the cost of unpacking it."""

    def listing(self, parts: Parts) -> Listing: ...

    def outside_target(self, parts: Parts) -> str | None:
        """Where the file or folder links to, if that is outside the model."""


class Disk(NamedTuple):
    root: Path
    """Absolute, so that a change of the working directory does not move it."""
    typed: Path
    """`root` as the caller spelled it, for messages."""
    homes: tuple[Path, ...] = ()
    """The folders that links may lead into. Empty while the model is still being looked for."""

    def size(self, parts: Parts) -> int | None:
        path = self.root.joinpath(*parts)
        # Unlike `Path.is_file`, this has an answer for a name that is too long.
        return path.stat().st_size if os.path.isfile(path) else None  # noqa: PTH113

    def read(self, parts: Parts, offset: int, size: int) -> bytes:
        with self.root.joinpath(*parts).open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def head(self, parts: Parts) -> bytes:
        return self.read(parts, 0, foreign.HEAD)

    def outside_target(self, parts: Parts) -> str | None:
        if not self.homes:
            return None
        target = _real(self.root.joinpath(*parts))
        for home in filter(target.is_relative_to, self.homes):
            # A graph may lie in a folder such as the user's home, above `.ssh`.
            hidden = {part for part in target.relative_to(home).parts if part.startswith(".")}
            if hidden.issubset(parts):
                return None
        return str(target)

    def listing(self, parts: Parts) -> Listing:
        try:
            entries = list(os.scandir(self.root.joinpath(*parts)))
        except (FileNotFoundError, NotADirectoryError):
            entries = []
        # Most entries know what they are, but for a link that may raise.
        files = [e for e in entries if (os.path.isfile(e) if e.is_symlink() else e.is_file())]  # noqa: PTH113
        folders = [e for e in entries if (os.path.isdir(e) if e.is_symlink() else e.is_dir())]  # noqa: PTH112
        return Listing([entry.name for entry in files], [entry.name for entry in folders])


@dataclass(frozen=True)
class Files:
    """One folder of a store, and all below it."""

    store: Store
    folder: Parts = ()

    @classmethod
    def on_disk(cls, folder: Path) -> "Files":
        return cls(Disk(folder.absolute(), folder))

    def confined_to(self, graph: str) -> "Files":
        """This view as the folder of the model whose graph is the file `graph`.

        Links may then lead only into this folder, or into the one where `graph` really lies, as
        they do in a cache of links. A view that is already a model's stays as it is.
        """
        path = self.path
        if path is None or not isinstance(self.store, Disk) or self.store.homes:
            return self
        homes = _real(path), _real(path / graph).parent
        return Files(self.store._replace(homes=homes), self.folder)

    @property
    def path(self) -> Path | None:
        """The folder's absolute path, if it is on disk."""
        return self.store.root.joinpath(*self.folder) if isinstance(self.store, Disk) else None

    def __contains__(self, name: str) -> bool:
        """True also of a link that reading will refuse, so that the refusal can name it."""
        return self._size(name) is not None or self._outside_target(name) is not None

    def size(self, name: str) -> int:
        self._require_inside(name)
        size = self._size(name)
        if size is None:
            raise UnreadableError.of("missing-file", f"The file {self.show(name)} is missing.")
        return size

    def read(self, name: str, offset: int = 0, size: int | None = None) -> bytes:
        """The whole file, or exactly `size` bytes of it. A pointer in its place is refused."""
        held = self.size(name)
        parts = self.folder + (parts_of(name) or ())
        if held < _MAX_POINTER and (what := foreign.as_pointer(self.store.read(parts, 0, held))):
            raise UnreadableError.of("missing-file", f"The file {self.show(name)} is {what}.")
        size = held - offset if size is None else size
        end = offset + size
        data = self.store.read(parts, offset, size) if 0 <= offset <= end <= held else None
        if data is None or len(data) < size:
            raise self.damaged(name, f"is cut short: it has {held:,} bytes, and needs {end:,}")
        return data

    def read_graph(self, name: str) -> bytes:
        """A file of `listing`. A pointer is let through, to be named by whoever parses it."""
        parts, size = (*self.folder, name), self.size(name)
        foreign.require_readable_size(self.store.head(parts), size)
        return self.store.read(parts, 0, size)

    def listing(self) -> Listing:
        """What lies directly in the folder, sorted."""
        files, folders = (
            sorted(name for name in names if not _LITTER.fullmatch(name))
            for names in self.store.listing(self.folder)
        )
        return Listing(files, folders)

    def walk(self) -> Iterator[str]:
        """The name of every file in the folder and below it."""
        pending: list[Parts] = [()]
        while pending:
            parts = pending.pop()
            inner = Files(self.store, self.folder + parts)
            files, folders = inner.listing()
            for name in ("", *files, *folders):
                inner._require_inside(name)
            yield from ("/".join((*parts, name)) for name in files)
            pending += [(*parts, name) for name in reversed(folders) if not inner._loops(name)]

    def under(self, name: str) -> "Files":
        """The view of an inner folder, which is empty if there is none."""
        parts = parts_of(name)
        if parts is None:
            raise UnreadableError.of("missing-file", f"The folder {self.show(name)} is missing.")
        return Files(self.store, self.folder + parts)

    def spell(self, name: str = "") -> str:
        """A file's path as the user knows it: from the folder as typed, or within the archive."""
        text = "/".join(filter(None, (*self.folder, name))) or "."
        if isinstance(self.store, Disk):
            return str(self.store.typed / text) if parts_of(name) is not None else name
        return text

    def show(self, name: str = "") -> str:
        """A file for a message, quoted."""
        return _quote_path(self.spell(name))

    def damaged(self, name: str, how: str) -> UnreadableError:
        return UnreadableError.of("damaged-file", f"The file {self.show(name)} {how}.")

    def _size(self, name: str) -> int | None:
        parts = parts_of(name)
        return self.store.size(self.folder + parts) if parts else None

    def _outside_target(self, name: str) -> str | None:
        parts = parts_of(name)
        return None if parts is None else self.store.outside_target(self.folder + parts)

    def _require_inside(self, name: str) -> None:
        if (target := self._outside_target(name)) is None:
            return
        where, cure = (
            ("outside the model", "copy it into the model's folder, as `cp -rL` does")
            if self.path
            else ("which is no file in the archive", "pack the file itself, as `tar -h` does")
        )
        message = f"{self.show(name)} links to {_quote_path(target)}, {where}."
        raise UnreadableError.of("outside-link", f"{message} If it belongs to the model, {cure}.")

    def _loops(self, name: str) -> bool:
        """Whether the inner folder is a link to one that holds it."""
        path = self.path
        return path is not None and any(
            (path / name).samefile(above) for above in (path, *path.parents)
        )


def parts_of(name: str) -> Parts | None:
    """None for a name that leads outside."""
    parts = name.replace(os.sep, "/").split("/")
    is_absolute = bool(name and not parts[0]) or any(map(_has_drive, parts))
    if is_absolute or ".." in parts or "\0" in name:
        return None
    return tuple(part for part in parts if part not in ("", "."))


def _real(path: Path) -> Path:
    """Unlike `Path.resolve`, this does not raise for a loop of links."""
    return Path(os.path.realpath(path))


def _quote_path(text: str) -> str:
    """Keeps the end of a long path, since that tells it from the others."""
    return repr(text if len(text) <= _MAX_SHOWN else f"…{text[-_MAX_SHOWN:]}")


def _has_drive(part: str) -> bool:
    return bool(os.path.splitdrive(part)[0])
