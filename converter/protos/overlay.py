"""A folder as it would be after some of its files were added, replaced or removed."""

from collections.abc import Mapping
from typing import NamedTuple

from graphdef_ir.converter.protos import foreign
from graphdef_ir.converter.protos.files import Files, Listing, Parts

NewFile = bytes | tuple[Files, str] | None
"""A file's bytes, or the folder and the name that it is copied from. None removes it."""


class Overlay(NamedTuple):
    """A store that shows `changed` in front of the folder `base`."""

    base: Files | None
    changed: Mapping[str, NewFile]

    def size(self, parts: Parts) -> int | None:
        file = self._find(parts)
        if isinstance(file, tuple):
            return file[0].size(file[1]) if file[1] in file[0] else None
        return None if file is None else len(file)

    def read(self, parts: Parts, offset: int, size: int) -> bytes:
        file = self._find(parts) or b""
        if isinstance(file, tuple):
            return file[0].read(file[1], offset, min(size, file[0].size(file[1]) - offset))
        return file[offset : offset + size]

    def head(self, parts: Parts) -> bytes:
        return self.read(parts, 0, foreign.HEAD)

    def listing(self, parts: Parts) -> Listing:
        old = self.base.under("/".join(parts)).listing() if self.base else Listing([], [])
        files, folders = set(old.files), set(old.folders)
        prefix = "".join(f"{part}/" for part in parts)
        for path, file in self.changed.items():
            name, is_deeper, _ = path.removeprefix(prefix).partition("/")
            if path.startswith(prefix) and file is not None:
                (folders if is_deeper else files).add(name)
            elif path.startswith(prefix) and not is_deeper:
                files.discard(name)
        return Listing([*files], [*folders])

    def outside_target(self, parts: Parts) -> str | None:
        return None  # Each folder that is read from refuses its own links.

    def _find(self, parts: Parts) -> NewFile:
        path = "/".join(parts)
        return self.changed.get(path, (self.base, path) if self.base else None)
