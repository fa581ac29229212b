"""Tells whether a new file would be read in place of the model that a folder holds."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from graphdef_ir.converter.errors import GraphDefError
from graphdef_ir.converter.protos.files import Files, Listing, Parts, Store
from graphdef_ir.converter.protos.finding import find_model, version_of


def hidden_model(folder: Path, new: Mapping[Parts, bytes]) -> str | None:
    """Return the model in `folder`, if another would be found there once it held `new`."""
    store = Files.on_disk(folder).store
    try:
        before, after = (find_model(Files(_WithFiles(store, added))) for added in ({}, new))
    except (GraphDefError, OSError):
        return None  # A folder of several models is refused when it is read, so none is hidden.
    if before is None or after is None:
        return None
    (old, name), (found, found_name) = before, after
    is_next_version = version_of(found) and found.folder[:-1] == old.folder[:-1] != old.folder
    is_same_folder = found.folder == old.folder
    if found_name == name if is_same_folder else is_next_version:
        return None
    return str(folder.joinpath(*old.folder, name))


class _WithFiles(NamedTuple):
    """A store as it would be after some files were written into it."""

    store: Store
    added: Mapping[Parts, bytes]

    def size(self, parts: Parts) -> int | None:
        return len(self.added[parts]) if parts in self.added else self.store.size(parts)

    def read(self, parts: Parts, offset: int, size: int) -> bytes:
        if parts in self.added:
            return self.added[parts][offset : offset + size]
        return self.store.read(parts, offset, size)

    def head(self, parts: Parts) -> bytes:
        return self.added[parts] if parts in self.added else self.store.head(parts)

    def listing(self, parts: Parts) -> Listing:
        files, folders = map(set, self.store.listing(parts))
        for name, *below in (
            path[len(parts) :] for path in self.added if path[:-1][: len(parts)] == parts
        ):
            (folders if below else files).add(name)
        return Listing([*files], [*folders])

    def outside_target(self, parts: Parts) -> str | None:
        return None
